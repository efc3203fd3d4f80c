//! Errors that point at a line of the team file.

use std::ops::Range;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use toml::de::{DeTable, DeValue};

use crate::types::{problem, text};

/// What is wrong with a team, and under which key.
#[derive(Debug)]
pub struct TeamError {
    pub key: Vec<String>,
    pub message: String,
    pub hint: String,
}

impl TeamError {
    pub fn new(key: &[&str], message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { key: key.iter().map(|part| (*part).to_owned()).collect(), message: message.into(), hint: hint.into() }
    }
}

#[derive(Clone, Debug)]
pub struct TomlSource {
    pub name: String,
    pub text: String,
}

impl TomlSource {
    pub fn parse<T: serde::de::DeserializeOwned>(&self) -> anyhow::Result<T> {
        toml::from_str(&self.text).map_err(|error| {
            let hint = nearest_key(error.message()).map_or_else(
                || {
                    "mend that line; times and sizes are strings, like \"60s\", and docs/team-file.md lists every key"
                        .to_owned()
                },
                |key| format!("did you mean `{key}`?"),
            );
            self.error(error.span(), error.message(), &hint)
        })
    }

    pub fn explain(&self, fault: &TeamError) -> anyhow::Error {
        self.error(self.locate(&fault.key), &fault.message, &fault.hint)
    }

    /// The deepest part of `key` that this file spells out.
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

    fn error(&self, span: Option<Range<usize>>, message: &str, hint: &str) -> anyhow::Error {
        let Some(span) = span.filter(|span| self.text.get(span.clone()).is_some()) else {
            return problem(format!("{}: {message}", self.name), hint);
        };
        let before = &self.text[..span.start];
        let line = self.text[before.rfind('\n').map_or(0, |at| at + 1)..].lines().next().unwrap_or_default();
        let hint = text::odd_space_hint(line)
            .map_or_else(|| hint.to_owned(), |odd| format!("{odd}. If that is meant: {hint}"));
        // A line that a program wrote can be a megabyte long.
        if line.len() > 2000 {
            return problem(
                format!("{}:{}: {}", self.name, before.matches('\n').count() + 1, text::clip(message, 600)),
                hint,
            );
        }
        let snippet = Snippet::source(&self.text).path(&self.name).annotation(AnnotationKind::Primary.span(span));
        let report = [Level::ERROR.no_name().primary_title(text::clip(message, 600)).element(snippet)];
        problem(Renderer::plain().render(&report), hint)
    }
}

/// From serde's "unknown field `x`, expected one of `a`, `b`", the known key most like the unknown one.
fn nearest_key(message: &str) -> Option<&str> {
    let mut quoted = message.strip_prefix("unknown ")?.split('`').skip(1).step_by(2);
    nearest(quoted.next()?, quoted)
}

/// The name that `given` may be a misspelling of.
pub fn nearest<'a>(given: &str, names: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    names
        .map(|known| (strsim::damerau_levenshtein(given, known), known))
        .filter(|(distance, _)| *distance <= 2)
        .min()
        .map(|(_, known)| known)
}
