//! Cutting code into tokens, well enough for Python and for the languages with braces.

use std::ops::Range;

const OPERATORS: [&str; 24] = [
    "===", "!==", "..=", "//=", "**", "//", "==", "!=", "<=", ">=", "&&", "||", "+=", "-=", "*=", "/=", "->", "=>",
    "::", "..", "++", "--", "<<", ">>",
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Word,
    Number,
    Text,
    Sign,
}

#[derive(Clone, Debug)]
pub struct Token<'a> {
    pub kind: Kind,
    /// Empty for a string that isn't UTF-8.
    pub text: &'a str,
    pub range: Range<usize>,
    pub line: usize,
}

/// Comments and spaces are left out.
pub fn cut<'a>(bytes: &'a [u8], path: &str) -> Vec<Token<'a>> {
    let hashes = [".py", ".rb", ".sh"].iter().any(|end| path.ends_with(end));
    let (mut tokens, mut at, mut line) = (Vec::new(), 0, 1);
    while at < bytes.len() {
        let rest = &bytes[at..];
        let run = |keep: fn(&u8) -> bool| rest.iter().take_while(|byte| keep(byte)).count();
        let through = |from: usize, end: &[u8]| {
            rest[from..]
                .windows(end.len())
                .position(|window| window == end)
                .map_or(rest.len(), |found| from + found + end.len())
        };
        // In Rust a lone quote starts a lifetime.
        let is_lifetime = path.ends_with(".rs") && rest.get(1) != Some(&b'\\') && rest.get(2) != Some(&b'\'');
        let (kind, length) = match rest {
            [b'#', ..] if hashes => (None, run(|byte| *byte != b'\n')),
            [b'/', b'/', ..] if !hashes => (None, run(|byte| *byte != b'\n')),
            [b'/', b'*', ..] if !hashes => (None, through(2, b"*/")),
            [quote @ (b'"' | b'\''), second, third, ..] if hashes && second == quote && third == quote => {
                (Some(Kind::Text), through(3, &rest[..3]))
            }
            [b'"' | b'`', ..] => (Some(Kind::Text), quoted(rest)),
            [b'\'', ..] if !is_lifetime => (Some(Kind::Text), quoted(rest)),
            [b'0'..=b'9', ..] => {
                let whole = run(|byte| byte.is_ascii_digit() || *byte == b'_');
                let fraction = rest
                    .get(whole + 1..)
                    .filter(|_| rest[whole] == b'.')
                    .map_or(0, |after| after.iter().take_while(|byte| byte.is_ascii_digit()).count());
                (Some(Kind::Number), if fraction > 0 { whole + 1 + fraction } else { whole })
            }
            [first, ..] if first.is_ascii_whitespace() => (None, 1),
            [first, ..] if is_wordy(first) => (Some(Kind::Word), run(is_wordy)),
            _ => (
                Some(Kind::Sign),
                OPERATORS
                    .iter()
                    .find(|operator| rest.starts_with(operator.as_bytes()))
                    .map_or(1, |operator| operator.len()),
            ),
        };
        let text = std::str::from_utf8(&rest[..length]).unwrap_or_default();
        tokens.extend(kind.map(|kind| Token { kind, text, range: at..at + length, line }));
        line += rest[..length].iter().filter(|byte| **byte == b'\n').count();
        at += length;
    }
    tokens
}

fn is_wordy(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || *byte == b'_' || *byte >= 0x80
}

/// A quote that its line doesn't close, as in a regular expression, ends with the line.
fn quoted(rest: &[u8]) -> usize {
    let mut at = 1;
    while at < rest.len() && rest[at] != rest[0] && (rest[at] != b'\n' || rest[0] == b'`') {
        at += if rest[at] == b'\\' { 2 } else { 1 };
    }
    (at + 1).min(rest.len())
}
