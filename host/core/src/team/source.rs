//! Parses TOML, and reports errors with the line that caused them.

use std::ops::Range;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use toml::de::{DeTable, DeValue};

use crate::types::{problem, text};

/// A longer line is not quoted in an error. A generated file can have a line of a megabyte.
const MAX_QUOTED_LINE_BYTES: usize = 2000;
const MAX_MESSAGE_CHARS: usize = 600;
/// The most edits by which a misspelling may differ from the name that is suggested for it.
const MAX_EDIT_DISTANCE: usize = 2;

/// What is wrong with a team, and under which key.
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
#[derive(Clone, Debug)]
pub struct TomlSource {
    /// What error messages call the file.
    pub name: String,
    pub text: String,
}

impl TomlSource {
    pub fn parse<T: serde::de::DeserializeOwned>(&self) -> anyhow::Result<T> {
        toml::from_str(&self.text).map_err(|error| {
            let message = error.message();
            let hint = match nearest_key(message) {
                Some(key) => format!("did you mean `{key}`?"),
                None if message.starts_with("unknown field") => {
                    "remove it, or move it: a key belongs to the nearest [table] above it".to_owned()
                }
                None => "fix that line; numbers have no quotes, but times and sizes do, like \"60s\"".to_owned(),
            };
            self.error(error.span(), &without_rust_types(message), &hint)
        })
    }

    /// Turns a [`TeamError`] into an error that shows the line of its key.
    pub fn explain(&self, error: &TeamError) -> anyhow::Error {
        self.error(self.locate(&error.key), &error.message, &error.hint)
    }

    /// Finds `key` in the text. If the file has only the start of that path, it finds the last part that the file has.
    fn locate(&self, key: &[String]) -> Option<Range<usize>> {
        let document = DeTable::parse(&self.text).ok()?;
        let mut table = Some(document.get_ref());
        let mut found = None;
        for part in key {
            let Some((name, value)) = table.and_then(|table| table.iter().find(|(name, _)| name.get_ref() == part))
            else {
                break;
            };
            found = Some(name.span());
            table = if let DeValue::Table(inner) = value.get_ref() { Some(inner) } else { None };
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
