//! What a survey reads, how it finds passages and checks quotes, and the table that it makes of its results.

mod document;
mod index;
mod names;
mod passages;
mod quotes;
mod ranking;
mod rows;
mod sentences;
mod table;
mod words;

use std::collections::BTreeSet;
use std::fmt;

pub use document::{Document, Place, Unit};
pub use index::{FileEntries, Index};
pub use names::ItemNames;
pub use quotes::{QuoteFinder, lines_of_quote};
pub use ranking::{Quote, Quotes, find_quotes};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub use table::{Cell, ItemOutcome, Row, Table, elements, unquoted};

use crate::types::{Item, Refusal, text};

pub const MAX_FIELDS: usize = 100;

/// Why a source was not read whole.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[schemars(rename = "UnreadCause")]
pub enum Cause {
    /// It has pictures of text.
    Scanned,
    Encrypted,
    Damaged,
    /// It is over a limit on size, depth, memory or time.
    TooLarge,
    /// Its bytes or its fonts don't say which letters they are.
    Undecodable,
    /// It is of a kind that Remit doesn't read.
    Unsupported,
    /// Its name, its permissions or a link keeps Remit from opening it.
    Inaccessible,
}

impl Cause {
    /// What a person can do about such a source.
    pub fn remedy(self) -> &'static str {
        match self {
            Self::Scanned => "add a text layer with an OCR program",
            Self::Encrypted => "save a copy without a password",
            Self::Damaged => "fetch it again",
            Self::TooLarge => "divide it",
            Self::Undecodable => "save it as UTF-8, or use OCR",
            Self::Unsupported => "unpack it, or save it as PDF, DOCX, HTML, CSV or text",
            Self::Inaccessible => "copy it into the folder, rename it, or commit it",
        }
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Scanned => "scanned",
            Self::Encrypted => "encrypted",
            Self::Damaged => "damaged",
            Self::TooLarge => "too large",
            Self::Undecodable => "undecodable",
            Self::Unsupported => "unsupported",
            Self::Inaccessible => "inaccessible",
        })
    }
}

/// What kept a file from being read whole.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Flaw {
    pub cause: Cause,
    /// A few words on it, such as which pages.
    pub detail: String,
}

impl Flaw {
    pub fn new(cause: Cause, detail: impl Into<String>) -> Self {
        Self { cause, detail: detail.into() }
    }

    pub fn at(self, path: impl Into<String>) -> Unread {
        Unread { path: path.into(), flaw: self }
    }
}

impl fmt::Display for Flaw {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.cause, self.detail)
    }
}

/// A source that was not read whole. Any part of it that could be read was used.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Unread {
    pub path: String,
    #[serde(flatten)]
    pub flaw: Flaw,
}

/// How the reading of a survey's sources went.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Sources {
    /// How many were read whole.
    pub read: usize,
    /// All the others, in the order of their paths.
    pub unread: Vec<Unread>,
}

impl Sources {
    /// Such as `3 sources were not read whole`. It is `None` if all were.
    pub fn warning(&self) -> Option<String> {
        let verb = if self.unread.len() == 1 { "was" } else { "were" };
        (!self.unread.is_empty()).then(|| format!("{} {verb} not read whole", text::count(self.unread.len(), "source")))
    }
}

/// What is set about a survey before it begins.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SurveyPlan {
    /// The fields that the user named.
    pub fields: Vec<Item>,
    /// The survey's own list of items and its table, if they are among the files. They are not sources.
    pub own_files: Vec<String>,
    /// The files on the disk that could not be taken into the base.
    pub not_taken: Vec<Unread>,
}

/// What the ledger knows of a survey, besides each item's result.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SurveyFacts {
    pub fields: Vec<Item>,
    pub sources: Sources,
    /// The items that have a gap because no worker finished with them.
    pub uncovered: Vec<Item>,
}

/// Checks the names of a table's fields. They are compared as items are.
pub fn parse_fields(names: &[String]) -> Result<Vec<Item>, Refusal> {
    if names.len() > MAX_FIELDS {
        return Err(Refusal::TooManyFields { limit: MAX_FIELDS });
    }
    let mut seen = BTreeSet::new();
    let parse = |name: &String| match name.parse::<Item>() {
        Ok(field) if seen.insert(field.clone()) => Ok(field),
        _ => Err(Refusal::BadField { name: name.clone() }),
    };
    names.iter().map(parse).collect()
}
