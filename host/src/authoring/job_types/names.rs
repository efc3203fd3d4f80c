//! Makes identifiers out of a schema's names, which can be any text.

use std::collections::BTreeSet;

use heck::{ToSnakeCase, ToUpperCamelCase};

/// How many characters of a name go into an identifier.
const MAX_LENGTH: usize = 48;

/// The ASCII letters and digits of a name, like `TicketId`. It may be empty, or start with a digit.
pub fn pascal_case(name: &str) -> String {
    ascii_words(name).to_upper_camel_case()
}

/// The ASCII letters and digits of a name, like `ticket_id`. It may be empty, or start with a digit.
pub fn snake_case(name: &str) -> String {
    ascii_words(name).to_snake_case()
}

fn ascii_words(name: &str) -> String {
    name.chars().take(MAX_LENGTH).map(|letter| if letter.is_ascii_alphanumeric() { letter } else { ' ' }).collect()
}

/// Whether a name is an identifier in the C family of languages, unless it is a keyword.
pub fn is_plain(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_ascii_digit())
        && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_')
}

/// The identifiers that are taken in one scope.
pub struct Names {
    taken: BTreeSet<String>,
}

impl Names {
    pub fn new(reserved: &[&str]) -> Self {
        Self { taken: reserved.iter().map(|name| (*name).to_owned()).collect() }
    }

    /// Takes this name, or else the first free one that adds a number to it.
    pub fn claim(&mut self, wanted: &str) -> String {
        let mut name = wanted.to_owned();
        let mut number = 1;
        while !self.taken.insert(name.clone()) {
            number += 1;
            name = format!("{wanted}{number}");
        }
        name
    }
}

/// Distinct identifiers like `ticket_id`, one for each key. A keyword gets a `_` at its end.
pub fn snake_case_fields<'a>(keys: impl Iterator<Item = &'a str>, keywords: &str) -> Vec<String> {
    let convert = |key| match snake_case(key) {
        name if name.is_empty() => "field".to_owned(),
        name if !is_plain(&name) => format!("field_{name}"),
        name if is_among(&name, keywords) => format!("{name}_"),
        name => name,
    };
    let wanted: Vec<_> = keys.map(|key| (key, convert(key))).collect();

    // A key that needs no conversion keeps its name, whichever other keys convert to the same.
    let unchanged: Vec<_> = wanted.iter().filter(|(key, name)| key == name).map(|(key, _)| *key).collect();
    let mut names = Names::new(&unchanged);
    wanted.iter().map(|(key, name)| if key == name { name.clone() } else { names.claim(name) }).collect()
}

/// Distinct identifiers like `TicketId`, one for each name. One that has no letter first gets `prefix`.
pub fn pascal_case_members<'a>(members: impl Iterator<Item = &'a str>, prefix: &str) -> Vec<String> {
    let mut names = Names::new(&[]);
    let convert = |member| match pascal_case(member) {
        // Of all the languages' keywords, only Rust's `Self` starts with a capital.
        name if is_plain(&name) && name != "Self" => name,
        name => format!("{prefix}{name}"),
    };
    members.map(|member| names.claim(&convert(member))).collect()
}

/// Whether a name is one of some words that have spaces between them.
pub fn is_among(name: &str, words: &str) -> bool {
    words.split_whitespace().any(|word| word == name)
}
