//! Splits code into tokens, well enough for Python and for languages that use braces.

use std::ops::Range;

const OPERATORS: [&str; 24] = [
    "===", "!==", "..=", "//=", "**", "//", "==", "!=", "<=", ">=", "&&", "||", "+=", "-=", "*=", "/=", "->", "=>",
    "::", "..", "++", "--", "<<", ">>",
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Word,
    Number,
    String,
    Punctuation,
}

#[derive(Clone, Debug)]
pub struct Token<'a> {
    pub kind: Kind,
    /// Empty for a string that isn't UTF-8.
    pub text: &'a str,
    pub range: Range<usize>,
    pub line: usize,
}

/// Splits a file into tokens, leaving out comments and white space. `path` decides the language.
pub fn tokenize<'a>(bytes: &'a [u8], path: &str) -> Vec<Token<'a>> {
    let has_hash_comments = [".py", ".rb", ".sh"].iter().any(|end| path.ends_with(end));
    let mut tokens = Vec::new();
    let mut at = 0;
    let mut line = 1;
    while at < bytes.len() {
        let rest = &bytes[at..];
        let length_while = |keep: fn(&u8) -> bool| rest.iter().take_while(|byte| keep(byte)).count();
        let length_through = |from: usize, end: &[u8]| {
            rest[from..]
                .windows(end.len())
                .position(|window| window == end)
                .map_or(rest.len(), |found| from + found + end.len())
        };
        // In Rust a lone quote starts a lifetime.
        let is_lifetime = path.ends_with(".rs") && rest.get(1) != Some(&b'\\') && rest.get(2) != Some(&b'\'');
        let (kind, length) = match rest {
            [b'#', ..] if has_hash_comments => (None, length_while(|byte| *byte != b'\n')),
            [b'/', b'/', ..] if !has_hash_comments => (None, length_while(|byte| *byte != b'\n')),
            [b'/', b'*', ..] if !has_hash_comments => (None, length_through(2, b"*/")),
            [quote @ (b'"' | b'\''), second, third, ..] if has_hash_comments && second == quote && third == quote => {
                (Some(Kind::String), length_through(3, &rest[..3]))
            }
            [b'"' | b'`', ..] => (Some(Kind::String), string_length(rest)),
            [b'\'', ..] if !is_lifetime => (Some(Kind::String), string_length(rest)),
            [b'0'..=b'9', ..] => (Some(Kind::Number), number_length(rest)),
            [first, ..] if first.is_ascii_whitespace() => (None, 1),
            [first, ..] if is_word_byte(first) => (Some(Kind::Word), length_while(is_word_byte)),
            _ => (Some(Kind::Punctuation), operator_length(rest)),
        };
        let text = std::str::from_utf8(&rest[..length]).unwrap_or_default();
        if let Some(kind) = kind {
            tokens.push(Token { kind, text, range: at..at + length, line });
        }
        line += rest[..length].iter().filter(|byte| **byte == b'\n').count();
        at += length;
    }
    tokens
}

fn is_word_byte(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || *byte == b'_' || *byte >= 0x80
}

/// The length of the number that `rest` starts with, including any decimal fraction.
fn number_length(rest: &[u8]) -> usize {
    let whole = rest.iter().take_while(|byte| byte.is_ascii_digit() || **byte == b'_').count();
    let fraction = match &rest[whole..] {
        [b'.', after @ ..] => after.iter().take_while(|byte| byte.is_ascii_digit()).count(),
        _ => 0,
    };
    if fraction > 0 { whole + 1 + fraction } else { whole }
}

/// The length of the operator that `rest` starts with, or 1 for any other punctuation.
fn operator_length(rest: &[u8]) -> usize {
    OPERATORS.iter().find(|operator| rest.starts_with(operator.as_bytes())).map_or(1, |operator| operator.len())
}

/// The length of the string that `rest` starts with. A quote that isn't closed, as in a regular expression, ends
/// with its line. Only a string in backticks can span lines.
fn string_length(rest: &[u8]) -> usize {
    let mut at = 1;
    while at < rest.len() && rest[at] != rest[0] && (rest[at] != b'\n' || rest[0] == b'`') {
        at += if rest[at] == b'\\' { 2 } else { 1 };
    }
    (at + 1).min(rest.len())
}
