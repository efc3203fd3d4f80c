//! Parses TOML, and reports errors with the line that caused them.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use toml::de::{DeTable, DeValue};

use crate::keys::{NOT_A_PUBLIC_KEY, PRIVATE_KEY_MARK};
use crate::types::{Tool, problem, text};

/// A longer line is not quoted in an error. A generated file can have a line of a megabyte.
const MAX_QUOTED_LINE_BYTES: usize = 2000;
const MAX_MESSAGE_CHARS: usize = 600;
/// The most edits by which a misspelling may differ from the name that is suggested for it.
const MAX_EDIT_DISTANCE: usize = 2;

/// What is wrong with a team, and under which key of its file or of a policy.
#[derive(Debug)]
pub struct TeamError {
    /// The path to the key, such as `["roles", "coder", "job"]`. If it is empty, the error points to no line.
    pub key: Vec<String>,
    pub message: String,
    pub hint: String,
}

impl TeamError {
    pub fn new(key: &[&str], message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { key: key.iter().map(|part| (*part).to_owned()).collect(), message: message.into(), hint: hint.into() }
    }
}

/// The text of a TOML file.
#[derive(Clone, Debug, Default)]
pub struct TomlSource {
    /// What error messages call the file.
    pub name: String,
    pub text: String,
    /// Made when a key is first looked up. An audit looks up every one, so it can't parse the text for each.
    index: OnceLock<Arc<Index>>,
}

/// Where the keys and the lines of a text are.
#[derive(Debug)]
struct Index {
    top: Place,
    line_ends: Vec<usize>,
}

/// Where a key or an element of a list is, and where those under it are.
#[derive(Debug, Default)]
struct Place {
    span: Range<usize>,
    children: HashMap<String, Place>,
}

impl Place {
    fn of(span: Range<usize>, value: &DeValue) -> Self {
        let children = match value {
            DeValue::Table(table) => table
                .iter()
                .map(|(name, child)| (name.get_ref().to_string(), Self::of(name.span(), child.get_ref())))
                .collect(),
            DeValue::Array(list) => list
                .iter()
                .enumerate()
                .map(|(index, child)| (index.to_string(), Self::of(child.span(), child.get_ref())))
                .collect(),
            _ => HashMap::new(),
        };
        Self { span, children }
    }
}

impl TomlSource {
    pub fn new(name: String, text: String) -> Self {
        Self { name, text, index: OnceLock::new() }
    }

    pub fn parse<T: serde::de::DeserializeOwned>(&self) -> anyhow::Result<T> {
        toml::from_str(&self.text).map_err(|error| {
            if error.span().is_some_and(|span| self.is_in_private_key(&span)) {
                return self.error(None, "this holds a private key", "remove it, and paste its `.pub` file instead");
            }
            let message = error.message();
            let hint = match nearest_key(message) {
                Some(key) => format!("did you mean `{key}`?"),
                None if message.starts_with("unknown field") => {
                    "remove it, or move it: a key belongs to the nearest [table] above it".to_owned()
                }
                None if message == "invalid type: map, expected a sequence" => {
                    "a list of tables has double brackets, like [[require]], and any other list is like [\"a\", \"b\"]"
                        .to_owned()
                }
                None if message.starts_with("invalid type: sequence") => {
                    "give one value, or move the line up: a key belongs to the nearest [table] above it".to_owned()
                }
                None if message == NOT_A_PUBLIC_KEY => "paste the content of the key's `.pub` file".to_owned(),
                None if message.starts_with("no tool is called") => {
                    let names: Vec<_> = Tool::ALL.iter().map(|tool| tool.name()).collect();
                    format!("the tools are {}", names.join(", "))
                }
                None if message.starts_with("unknown variant") => "use one of those".to_owned(),
                // Pasting a key from a file with Windows line ends does this.
                None if self.text.lines().any(|line| line.trim() == "\"") => {
                    "move the quote that is alone on a line to the end of the line above".to_owned()
                }
                None if message.starts_with("unclosed") || message.contains(" string, expected `") => {
                    "close the quote or the bracket; a text of several lines goes between three quotes".to_owned()
                }
                None => {
                    "fix that line; numbers have no quotes, but times, sizes and money do, like \"60s\" or \"5usd\""
                        .to_owned()
                }
            };
            self.error(error.span(), &without_rust_types(message), &hint)
        })
    }

    /// Whether quoting the text at `span` would show part of a private key.
    fn is_in_private_key(&self, span: &Range<usize>) -> bool {
        let (first, last) = (self.text.find(PRIVATE_KEY_MARK), self.text.rfind(PRIVATE_KEY_MARK));
        first.zip(last).is_some_and(|(first, last)| span.start <= last + PRIVATE_KEY_MARK.len() && span.end >= first)
    }

    /// Checks the `format` key. Call this first, so that a newer file is refused for its version and not for its new
    /// keys. `what` is the kind of file.
    pub fn check_format(&self, what: &str, known: u32) -> anyhow::Result<()> {
        #[derive(serde::Deserialize)]
        struct Versioned {
            format: Option<u32>,
        }
        let error = match self.parse::<Versioned>()?.format {
            Some(format) if format == known => return Ok(()),
            Some(other) => {
                TeamError::new(&["format"], format!("this Remit reads format {known}, not {other}"), "upgrade Remit")
            }
            None => {
                let hint = format!("make `format = {known}` its first line");
                TeamError::new(&[], format!("the {what} doesn't say which format it is in"), hint)
            }
        };
        Err(self.explain(&error))
    }

    /// Turns a [`TeamError`] into an error that shows the line of its key.
    pub fn explain(&self, error: &TeamError) -> anyhow::Error {
        self.error(self.locate(&error.key).map(|(span, _)| span), &error.message, &error.hint)
    }

    /// The file and the line at which `key` is set, like `remit.toml:12`, or `None` if the file doesn't set it.
    pub fn place_of(&self, key: &[&str]) -> Option<String> {
        let (span, _) = self.locate(key).filter(|(_, parts)| *parts == key.len())?;
        Some(format!("{}:{}", self.name, self.index().line_ends.partition_point(|end| *end < span.start) + 1))
    }

    fn index(&self) -> &Index {
        self.index.get_or_init(|| {
            let top = DeTable::parse(&self.text).map(|table| Place::of(0..0, &DeValue::Table(table.into_inner())));
            let line_ends = self.text.match_indices('\n').map(|(at, _)| at).collect();
            Arc::new(Index { top: top.unwrap_or_default(), line_ends })
        })
    }

    /// Finds `key` in the text, or else the last part of that path that the file has. Also returns how many parts it
    /// has. A number in the path is an index into a list.
    fn locate(&self, key: &[impl AsRef<str>]) -> Option<(Range<usize>, usize)> {
        let mut place = &self.index().top;
        let mut found = None;
        for (depth, part) in key.iter().enumerate() {
            let Some(child) = place.children.get(part.as_ref()) else { break };
            found = Some((child.span.clone(), depth + 1));
            place = child;
        }
        found
    }

    /// Builds an error that quotes the line at `span`, if there is one.
    fn error(&self, span: Option<Range<usize>>, message: &str, hint: &str) -> anyhow::Error {
        let Some(span) = span.filter(|span| self.text.get(span.clone()).is_some()) else {
            return problem(format!("{}: {message}", self.name), hint);
        };
        let message = text::clip(message, MAX_MESSAGE_CHARS);
        let before = &self.text[..span.start];
        let line_start = before.rfind('\n').map_or(0, |newline| newline + 1);
        let line = self.text[line_start..].lines().next().unwrap_or_default();
        let hint = match text::odd_space_hint(line) {
            Some(odd_space) => format!("{odd_space}. If that is meant: {hint}"),
            None => hint.to_owned(),
        };
        if line.len() > MAX_QUOTED_LINE_BYTES {
            let line_number = before.matches('\n').count() + 1;
            return problem(format!("{}:{line_number}: {message}", self.name), hint);
        }
        let snippet = Snippet::source(&self.text).path(&self.name).annotation(AnnotationKind::Primary.span(span));
        let report = [Level::ERROR.no_name().primary_title(message).element(snippet)];
        problem(Renderer::plain().render(&report), hint)
    }
}

/// Serde's messages end with the Rust type that was expected. This says it in the terms of someone who writes TOML.
fn without_rust_types(message: &str) -> String {
    let Some((found, expected)) = message.rsplit_once(", expected ") else { return message.to_owned() };
    let expected = match expected {
        "u8" => "a whole number from 0 to 255",
        "u32" | "u64" | "usize" => "a whole number, 0 or more",
        "a nonzero u32" | "a nonzero u64" | "a nonzero usize" => "a whole number, 1 or more",
        "f64" => "a number",
        "a boolean" => "true or false",
        "a sequence" => "a list",
        "a map" => "a table",
        other if other.starts_with("struct ") => "a table",
        other => other,
    };
    format!("{found}, expected {expected}")
}

/// Given serde's message "unknown field `x`, expected one of `a`, `b`", returns the known key that is most like the
/// unknown one.
fn nearest_key(message: &str) -> Option<&str> {
    let mut quoted = message.strip_prefix("unknown ")?.split('`').skip(1).step_by(2);
    nearest(quoted.next()?, quoted)
}

/// Returns the name that `given` is most likely a misspelling of, if any is close enough.
pub fn nearest<'a>(given: &str, names: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    names
        .map(|known| (strsim::damerau_levenshtein(given, known), known))
        .filter(|(distance, _)| *distance <= MAX_EDIT_DISTANCE)
        .min()
        .map(|(_, known)| known)
}
