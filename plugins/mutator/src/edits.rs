//! Lists the small edits that could fix a typing mistake, each with a weight for how likely it is to be the fix.

use std::collections::BTreeSet;
use std::ops::Range;

use crate::tokens::{Kind, Token, tokenize};

/// Any member of a family may have been typed in place of another. Members that are closer are confused more often.
const FAMILIES: [&[&str]; 29] = [
    &["<", "<=", ">", ">=", "==", "!="],
    &["===", "!==", "<=", ">="],
    &["+", "-", "*", "/", "//", "%"],
    &["*", "**"],
    &["+=", "-=", "*=", "/=", "="],
    &["&&", "||"],
    &["&", "|", "^"],
    &["<<", ">>"],
    &["++", "--"],
    &["..", "..="],
    &["and", "or"],
    &["True", "False"],
    &["true", "false"],
    &["min", "max"],
    &["any", "all"],
    &["some", "every"],
    &["floor", "ceil", "round"],
    &["break", "continue"],
    &["lower", "upper"],
    &["toLowerCase", "toUpperCase"],
    &["to_lowercase", "to_uppercase"],
    &["startswith", "endswith"],
    &["startsWith", "endsWith"],
    &["starts_with", "ends_with"],
    &["first", "last"],
    &["pop", "shift"],
    &["push", "unshift"],
    &["is_some", "is_none"],
    &["strip", "lstrip", "rstrip"],
];
const KEYWORDS: &str = "and as async await bool break class const continue def elif else enum except export f32 f64 false False \
    finally float fn for from func function i32 i64 if impl import in int is lambda let loop match mod mut new None not null of or \
    pass pub raise return self Self static str struct this throw true True try u8 u32 u64 undefined use usize var while with yield";
const DECLARATIONS: [&str; 10] = ["def", "fn", "func", "function", "class", "struct", "import", "use", "from", "impl"];
/// How many lines away a variable still counts as a neighbour.
const NEIGHBOURHOOD: usize = 12;
const MAX_NEIGHBOURS: usize = 8;

/// Replaces the bytes in `range` with `text`.
#[derive(Clone, Debug)]
pub struct Edit {
    pub line: usize,
    pub range: Range<usize>,
    pub text: String,
    pub likelihood: f64,
}

impl Edit {
    pub fn apply(&self, bytes: &[u8]) -> Vec<u8> {
        [&bytes[..self.range.start], self.text.as_bytes(), &bytes[self.range.end..]].concat()
    }
}

/// A file's tokens, and the edits found so far. Its methods take `at`, the index of a token.
struct Code<'a> {
    bytes: &'a [u8],
    tokens: Vec<Token<'a>>,
    is_python: bool,
    edits: Vec<Edit>,
}

/// Every edit to the lines for which `is_suspect` is true, without duplicates.
pub fn candidates(bytes: &[u8], path: &str, is_suspect: impl Fn(usize) -> bool) -> Vec<Edit> {
    let mut code = Code { bytes, tokens: tokenize(bytes, path), is_python: path.ends_with(".py"), edits: Vec::new() };
    let declaration_lines: BTreeSet<_> =
        code.tokens.iter().filter(|token| DECLARATIONS.contains(&token.text)).map(|token| token.line).collect();
    for at in 0..code.tokens.len() {
        let line = code.tokens[at].line;
        if !is_suspect(line) {
            continue;
        }
        code.change_number(at);
        // A declaration is left alone, but a one-line function has its body on the same line.
        let is_body = || {
            code.tokens[..at]
                .iter()
                .rev()
                .take_while(|token| token.line == line)
                .any(|token| ["{", "=>", "return"].contains(&token.text))
        };
        if !declaration_lines.contains(&line) || is_body() {
            code.swap_operator(at);
            code.toggle_negation(at);
            code.change_value(at);
            code.swap_operands(at);
        }
    }
    let mut seen = BTreeSet::new();
    code.edits.retain(|edit| seen.insert((edit.range.start, edit.range.end, edit.text.clone())));
    code.edits
}

impl<'a> Code<'a> {
    /// The token at an offset from `at`; empty past either end.
    fn text(&self, at: usize, offset: isize) -> &'a str {
        at.checked_add_signed(offset).and_then(|at| self.tokens.get(at)).map_or("", |token| token.text)
    }

    fn add(&mut self, at: usize, range: Range<usize>, text: impl Into<String>, likelihood: f64) {
        self.edits.push(Edit { line: self.tokens[at].line, range, text: text.into(), likelihood });
    }

    fn replace(&mut self, at: usize, text: impl Into<String>, likelihood: f64) {
        self.add(at, self.tokens[at].range.clone(), text, likelihood);
    }

    fn is_name(&self, at: usize) -> bool {
        self.tokens.get(at).is_some_and(|token| {
            token.kind == Kind::Word && !KEYWORDS.split_whitespace().any(|word| word == token.text)
        })
    }

    fn ends_a_value(&self, at: usize) -> bool {
        self.is_name(at)
            || [")", "]"].contains(&self.text(at, 0))
            || self.tokens.get(at).is_some_and(|token| matches!(token.kind, Kind::Number | Kind::String))
    }

    /// Replaces an operator or a word with each other member of its family.
    fn swap_operator(&mut self, at: usize) {
        let old = self.text(at, 0);
        let is_generic = ["<", ">"].contains(&old)
            && self.text(at, -1).starts_with(char::is_uppercase)
            && self.tokens[at - 1].range.end == self.tokens[at].range.start;
        let is_binding =
            old == "=" && [-2, -3].iter().any(|back| ["let", "const", "var", "mut"].contains(&self.text(at, *back)));
        let is_prefix =
            self.tokens[at].kind == Kind::Punctuation && old != "++" && !self.ends_a_value(at.wrapping_sub(1));
        if is_generic || is_binding || is_prefix {
            return;
        }
        for family in FAMILIES.iter().filter(|family| family.contains(&old)) {
            let place = |word: &str| family.iter().position(|other| *other == word).unwrap_or_default();
            for new in family.iter() {
                if *new == old || (*new == "//" && !self.is_python) {
                    continue;
                }
                let likelihood = match place(old).abs_diff(place(new)) {
                    _ if old == "=" => 0.15,
                    1 => 1.0,
                    2 => 0.7,
                    _ => 0.45,
                };
                self.replace(at, *new, likelihood);
            }
        }
    }

    /// Replaces an integer with nearby or common values.
    fn change_number(&mut self, at: usize) {
        if self.tokens[at].kind != Kind::Number {
            return;
        }
        let Ok(number) = self.text(at, 0).replace('_', "").parse::<i64>() else { return };
        let others = [
            (number.saturating_add(1), 0.9),
            (number - 1, 0.9),
            (0, 0.4),
            (1, 0.4),
            (number.saturating_mul(10), 0.2),
            (number / 10, 0.2),
        ];
        // Try removing `- 1` or `+ 1` first, so that the fix is `n` and not `n - 0`.
        if number == 1 && ["+", "-"].contains(&self.text(at, -1)) && self.ends_a_value(at.wrapping_sub(2)) {
            self.add(at, self.tokens[at - 2].range.end..self.tokens[at].range.end, "", 1.1);
        }
        let is_index = self.text(at, -1) == "[";
        for (other, likelihood) in others {
            if other != number && (other >= 0 || is_index) {
                self.replace(at, other.to_string(), likelihood);
            }
        }
    }

    /// Adds or removes a negation.
    fn toggle_negation(&mut self, at: usize) {
        let token = self.tokens[at].clone();
        let next = self.tokens.get(at + 1).map_or(self.bytes.len(), |next| next.range.start);
        match token.text {
            "not" => self.add(at, token.range.start..next, "", 0.8),
            "!" | "-" if !self.ends_a_value(at.wrapping_sub(1)) => self.replace(at, "", 0.7),
            "if" | "elif" | "while" | "is" if self.is_python && self.text(at, 1) != "not" => {
                self.add(at, next..next, "not ", 0.35)
            }
            "in" if self.is_python && !["for", "not"].contains(&self.text(at, -2)) && self.text(at, -1) != "not" => {
                self.replace(at, "not in", 0.5)
            }
            "if" | "while" if !self.is_python => {
                let start = if self.text(at, 1) == "(" { next + 1 } else { next };
                self.add(at, start..start, "!", 0.3);
            }
            _ => {}
        }
    }

    /// Adds or subtracts one from a value, or replaces it with a nearby variable.
    fn change_value(&mut self, at: usize) {
        let token = self.tokens[at].clone();
        let after = self.text(at, 1);
        let is_call_end = token.text == ")" && (self.text(at, -1) == "(" || self.text(at, -3) == "len");
        let is_value = (self.is_name(at) || is_call_end) && !["(", ".", "::", "!", "="].contains(&after);
        let is_binding = ["let", "const", "var", "mut", "for", "as", "|"].contains(&self.text(at, -1));
        let is_type = token.text.starts_with(char::is_uppercase) && token.text.contains(char::is_lowercase);
        if !is_value || is_binding || is_type {
            if self.is_name(at)
                && !is_binding
                && [".", "="].contains(&after)
                && token.text.starts_with(char::is_lowercase)
            {
                self.swap_variable(at, 0.2);
            }
            return;
        }
        if ![".", "[", "in", "+", "-"].contains(&after) {
            let likelihood =
                if ["]", ")", ":", ",", ";", "{", ".."].contains(&after) || is_call_end { 0.4 } else { 0.25 };
            for term in [" + 1", " - 1"] {
                self.add(at, token.range.end..token.range.end, term, likelihood);
            }
        }
        if self.is_name(at) {
            self.swap_variable(at, 0.5);
        }
    }

    /// Replaces a variable or a field with each of the nearest others.
    fn swap_variable(&mut self, at: usize, likelihood: f64) {
        let original = self.tokens[at].clone();
        let is_field = self.text(at, -1) == ".";
        let in_function = |other: usize| {
            !self.tokens[other.min(at) + 1..=other.max(at)].iter().any(|token| DECLARATIONS[..4].contains(&token.text))
        };
        let is_candidate = |other: &usize| {
            let token = &self.tokens[*other];
            let is_constant = !token.text.contains(char::is_lowercase);
            let is_near =
                is_field || is_constant || (token.line.abs_diff(original.line) <= NEIGHBOURHOOD && in_function(*other));
            let is_type = token.text.starts_with(char::is_uppercase) && !is_constant;
            token.text != original.text
                && self.is_name(*other)
                && !is_type
                && !["(", "::", "!"].contains(&self.text(*other, 1))
                && (self.text(*other, -1) == ".") == is_field
                && is_near
        };
        let mut near: Vec<_> =
            (at.saturating_sub(2000)..self.tokens.len().min(at + 500)).filter(is_candidate).collect();
        near.sort_by_key(|other| other.abs_diff(at));
        let mut seen = BTreeSet::new();
        let names: Vec<_> = near
            .into_iter()
            .map(|other| self.text(other, 0))
            .filter(|name| seen.insert(*name))
            .take(MAX_NEIGHBOURS)
            .collect();
        for (rank, name) in names.into_iter().enumerate() {
            self.replace(at, name, likelihood / (1.0 + 0.1 * rank as f64));
        }
    }

    /// The byte ranges of the comma-separated parts inside the bracket that opens at `at`.
    fn bracketed_parts(&self, at: usize) -> Vec<Range<usize>> {
        let mut parts = Vec::new();
        let mut depth = 0;
        let mut start = at + 1;
        for (index, token) in self.tokens.iter().enumerate().skip(at).take(200) {
            match token.text {
                "(" | "[" | "{" => depth += 1,
                ")" | "]" | "}" => depth -= 1,
                _ => {}
            }
            if depth == 0 || (depth == 1 && token.text == ",") {
                if start < index {
                    parts.push(self.tokens[start].range.start..self.tokens[index - 1].range.end);
                }
                start = index + 1;
            }
            if depth == 0 {
                break;
            }
        }
        parts
    }

    /// Swaps two arguments, or the two sides of an operator.
    fn swap_operands(&mut self, at: usize) {
        let parts = match self.text(at, 0) {
            "-" | "/" | "//" | "%" | "**" if self.is_name(at.wrapping_sub(1)) && self.is_name(at + 1) => {
                vec![self.tokens[at - 1].range.clone(), self.tokens[at + 1].range.clone()]
            }
            "(" | "[" => self.bracketed_parts(at),
            _ => return,
        };
        for (index, one) in parts.iter().enumerate().take(4) {
            for other in parts.iter().take(4).skip(index + 1) {
                let swapped =
                    [other.clone(), one.end..other.start, one.clone()].map(|range| &self.bytes[range]).concat();
                if let Ok(text) = String::from_utf8(swapped) {
                    self.add(at, one.start..other.end, text, 0.6);
                }
            }
        }
    }
}
