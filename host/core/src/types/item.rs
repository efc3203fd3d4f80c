//! A named thing that a task must cover.

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

use unicode_normalization::UnicodeNormalization;

use super::{Refusal, serde_as_text, text};

/// An item. Two are equal if their names differ only in case, spacing or Unicode form.
#[derive(Clone, Debug)]
pub struct Item {
    /// The name as it is shown.
    name: String,
    /// The normalized name, by which items are compared.
    key: String,
}

impl Item {
    pub const MAX_IN_A_RUN: usize = 100_000;
    pub const MAX_BYTES: usize = 512;

    pub fn name(&self) -> &str {
        &self.name
    }
}

impl FromStr for Item {
    type Err = Refusal;

    fn from_str(given: &str) -> Result<Self, Refusal> {
        const BYTE_ORDER_MARK: char = '\u{feff}';
        let words: Vec<_> =
            given.split(|c: char| c.is_whitespace() || c == BYTE_ORDER_MARK).filter(|word| !word.is_empty()).collect();
        let name: String = words.join(" ").nfc().collect();
        let key: String = name.nfkc().filter(|&c| !text::is_invisible(c)).flat_map(char::to_lowercase).collect();
        if key.is_empty() || name.len() > Self::MAX_BYTES || name.contains(char::is_control) {
            return Err(Refusal::BadItemName { name: given.to_owned() });
        }
        Ok(Self { name, key })
    }
}

impl fmt::Display for Item {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.name)
    }
}
serde_as_text!(Item);

impl PartialEq for Item {
    fn eq(&self, other: &Self) -> bool {
        self.key == other.key
    }
}

impl Eq for Item {}

impl PartialOrd for Item {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Item {
    fn cmp(&self, other: &Self) -> Ordering {
        self.key.cmp(&other.key)
    }
}
