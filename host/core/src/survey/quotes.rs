//! Checks that a quote is in its source.
//!
//! A quote must have the same words, numbers and signs, in the same order, with nothing left out. It may differ in case,
//! spacing, punctuation, ligatures, and hyphens inside words.

use std::sync::OnceLock;

use unicode_normalization::char::{decompose_compatible, is_combining_mark};

use super::ranking::MAX_QUOTE_BYTES;
use super::words::{end_word, is_ignored, is_mark, is_superscript, is_unspaced};

/// These only separate words. Any other sign is a word of its own.
const PUNCTUATION: &str = ".,:;!?¡¿'‘’‚‛\"“”„‟«»‹›()[]{}|¦#*_`\\/•·・●○■▪◦‣—―、。「」『』،؛؟\u{fffd}";
const DASHES: &str = "-‐‑‒–−";

/// A quote may be copied as it stands, or as it reads. Both texts are read in the same way.
#[derive(Clone, Copy, PartialEq)]
enum Reading {
    AsItStands,
    /// With no hyphen inside a word, and without the `>` that starts each line of a Markdown or email quotation.
    Rejoined,
    /// In a line that is a row of CSV, with every comma between two cells, and none inside a number.
    Cells,
}

const READINGS: [Reading; 3] = [Reading::AsItStands, Reading::Rejoined, Reading::Cells];
/// No number has this many commas.
const MIN_CELL_COMMAS: usize = 8;
const LENGTHS: [&str; 5] = [" m", " cm", " mm", " km", " ft"];

/// The words of a text, each with a space on both sides.
struct Words {
    text: String,
    /// Where in `text` each line after the first begins.
    line_starts: Vec<usize>,
}

/// Adds a text's characters in lower case, with ligatures and accents taken apart. Marks are left as they are.
fn add_characters(characters: &mut Vec<char>, text: &str) {
    for character in text.chars().filter(|character| !is_ignored(*character)) {
        if character.is_ascii() || is_mark(character) || character == '⁻' {
            characters.push(character.to_ascii_lowercase());
        } else {
            // Otherwise `1½` would begin with `11`.
            if matches!(character, '¼'..='¾' | '⅐'..='⅞') {
                characters.push(' ');
            }
            decompose_compatible(character, |part| characters.extend(part.to_lowercase()));
        }
    }
}

fn is_currency(character: &char) -> bool {
    matches!(character, '$' | '£' | '¥' | '\u{20a0}'..='\u{20cf}')
}

/// Whether the character before these is part of a number: a minus sign, a decimal point with no zero, or the bracket of
/// an account's negative amount.
fn starts_number(character: char, after: &[char]) -> bool {
    let amount = after.split_first().filter(|(first, _)| is_currency(first)).map_or(after, |(_, rest)| rest);
    let is_closed = || amount.iter().take(30).find(|c| !c.is_ascii_digit() && !".,".contains(**c)) == Some(&')');
    let is_sign = DASHES.contains(character) || (character == '(' && is_closed());
    if character == '.' {
        after.first().is_some_and(char::is_ascii_digit)
    } else {
        is_sign && amount.first().is_some_and(char::is_ascii_digit)
    }
}

/// After a unit of length, a raised 2 or 3 is no footnote's mark.
fn ends_with_length(words: &str) -> bool {
    LENGTHS.iter().any(|unit| words.ends_with(unit))
        || words.strip_suffix(" in").is_some_and(|rest| rest.ends_with(char::is_numeric))
}

fn is_row_of_csv(line: &str) -> bool {
    line.split_whitespace().any(|run| run.matches(',').count() >= MIN_CELL_COMMAS)
}

/// Whether a `[` before these characters makes a box that is not ticked.
fn ends_empty_box(after: &[char]) -> bool {
    after.iter().position(|c| !c.is_whitespace()).is_some_and(|end| end > 0 && after[end] == ']')
}

impl Words {
    fn new(text: &str, reading: Reading) -> Self {
        let mut characters = Vec::with_capacity(text.len());
        for line in text.split_inclusive('\n') {
            if reading == Reading::Cells && is_row_of_csv(line) {
                add_characters(&mut characters, &line.replace(',', " "));
            } else {
                add_characters(&mut characters, line);
            }
        }
        let mut words = String::from(" ");
        let mut line_starts = Vec::new();
        let mut is_joining = false;
        let mut is_line_empty = true;
        for (index, &character) in characters.iter().enumerate() {
            let before = index.checked_sub(1).map_or(' ', |index| characters[index]);
            let after = &characters[index + 1..];
            let digits_after = || after.iter().take(4).take_while(|c| c.is_ascii_digit()).count();
            let follows_word = (before.is_alphanumeric() && !is_unspaced(before)) || is_combining_mark(before);
            if character == '\n' {
                line_starts.push(words.len());
                is_line_empty = true;
            }
            match character {
                _ if character.is_whitespace()
                    || (character == '>' && is_line_empty && reading == Reading::Rejoined) =>
                {
                    if !is_joining {
                        end_word(&mut words);
                    }
                    continue;
                }
                // After a number, it may be a power.
                _ if (is_superscript(character) || character == '⁻')
                    && words.ends_with(|c: char| c.is_numeric() || c == '⁻') =>
                {
                    words.push(character)
                }
                '²' | '³' if ends_with_length(&words) => words.push(if character == '²' { '2' } else { '3' }),
                '[' if ends_empty_box(after) => {
                    end_word(&mut words);
                    words.push_str("☐ ");
                }
                _ if is_mark(character) => end_word(&mut words),
                _ if (character.is_alphanumeric() && !is_unspaced(character)) || is_combining_mark(character) => {
                    words.push(character)
                }
                // `can't` is not `can`.
                '\'' | '’' if before == 'n' && after.first() == Some(&'t') => {}
                ',' if before.is_ascii_digit() && digits_after() == 3 => {}
                '.' | ',' if before.is_ascii_digit() && digits_after() > 0 => words.push(character),
                _ if !follows_word && before != '.' && starts_number(character, after) => {
                    end_word(&mut words);
                    words.push(if DASHES.contains(character) { '-' } else { character });
                }
                _ if is_currency(&character) && words.ends_with(['-', '(']) => words.push(character),
                _ if DASHES.contains(character)
                    && reading == Reading::Rejoined
                    && follows_word
                    && !before.is_numeric() =>
                {
                    is_joining = true;
                    continue;
                }
                _ if DASHES.contains(character) || PUNCTUATION.contains(character) || character.is_control() => {
                    end_word(&mut words)
                }
                _ => {
                    end_word(&mut words);
                    words.extend([character, ' ']);
                }
            }
            is_joining = false;
            is_line_empty = false;
        }
        end_word(&mut words);
        Self { text: words, line_starts }
    }

    /// The lines of the quote's first occurrence from a line on, or else of its first of all.
    fn find(&self, quote: &str, from_line: u32) -> Option<(u32, u32)> {
        let from = from_line.checked_sub(2).and_then(|index| self.line_starts.get(index as usize));
        let from = self.text.floor_char_boundary(from.map_or(0, |start| start.saturating_sub(1)));
        let start = self.text[from..].find(quote).map(|at| from + at).or_else(|| self.text.find(quote))?;
        let line_of = |offset: usize| self.line_starts.partition_point(|start| *start <= offset) as u32 + 1;
        Some((line_of(start + 1), line_of(start + quote.trim_end().len() - 1)))
    }
}

/// A source in which to look for quotes.
pub struct QuoteFinder {
    source: String,
    /// Its words in each of the readings, once a quote has needed them.
    words: [OnceLock<Words>; READINGS.len()],
}

impl QuoteFinder {
    pub fn new(source: &str) -> Self {
        Self { source: source.to_owned(), words: Default::default() }
    }

    /// The first and last line of a quote, counted from 1. If it occurs several times, one from `from_line` on is preferred.
    pub fn find(&self, quote: &str, from_line: u32) -> Option<(u32, u32)> {
        READINGS.into_iter().zip(&self.words).find_map(|(reading, words)| {
            let pattern = pattern(quote, reading)?;
            words.get_or_init(|| Words::new(&self.source, reading)).find(&pattern, from_line)
        })
    }
}

/// Like [`QuoteFinder::find`], for one quote.
pub fn lines_of_quote(quote: &str, source: &str) -> Option<(u32, u32)> {
    QuoteFinder::new(source).find(quote, 1)
}

/// What to look for. It is `None` if the quote has no words, or can't be read in this way.
fn pattern(quote: &str, reading: Reading) -> Option<String> {
    if reading == Reading::Cells && !is_row_of_csv(quote) {
        return None;
    }
    // Only the source has lines, so a quote's `>` always counts.
    let mut words = Words::new(&format!("|{}", quote.replace('\n', " ")), reading).text;
    if words == " " {
        return None;
    }
    // A quote that was cut for its length may end inside a word.
    if quote.ends_with('…') && quote.len() > MAX_QUOTE_BYTES - 50 {
        words.pop();
    }
    Some(words)
}

#[cfg(test)]
mod tests {
    use super::*;

    const SOURCE: &str = "Acme’s oﬃce does not keep\r\nrecords for 17 years. Its interna-\ntional loss was -5.5% of $1,200.\n| Bolt | 3 |\n";

    #[test]
    fn a_true_quote_is_found_however_it_is_typed() {
        for (quote, lines) in [
            ("acme's office", (1, 1)),
            ("“does not keep records”", (1, 2)),
            ("… its international loss was −5.5 % of $1200", (2, 3)),
            ("Its interna- tional", (2, 3)),
            ("Bolt 3", (4, 4)),
        ] {
            assert_eq!(lines_of_quote(quote, SOURCE), Some(lines), "{quote}");
        }
    }

    #[test]
    fn a_quote_with_another_meaning_is_not() {
        for quote in [
            "does keep records",
            "does … keep",
            "7 years",
            "for 1 …",
            "was 5.5%",
            "-55%",
            "of $1",
            "of €1,200",
            "",
            "…",
        ] {
            assert_eq!(lines_of_quote(quote, SOURCE), None, "{quote}");
        }
    }

    #[test]
    fn signs_count_and_marks_do_not() {
        for (source, quote) in [
            ("income was -$5 million", "$5 million"),
            ("income was $5 million", "was -$5 million"),
            ("< 50 staff", "> 50 staff"),
            ("a result of (1,200)", "a result of 1,200"),
            ("☐ Yes ☒ No", "☒ Yes ☐ No"),
            ("Certified: [ ] yes [x] no", "Certified: yes"),
            ("with 1,200 staff", ",,,,,,,,200 staff"),
            ("lost $5,000,000", "lost $5,,,,,,,,"),
            ("5 in² wide", "5 in³ wide"),
            ("10⁶ users", "106 users"),
            ("10⁶ users", "10 users"),
            ("10⁻⁶ grams", "10⁻³ grams"),
            ("50 m² wide", "50 m³ wide"),
            ("for 1½ years", "for 11"),
            ("₹500", "₽500"),
            ("Acme can’t share", "Acme can"),
            ("and cannot share", "and can…"),
        ] {
            assert!(lines_of_quote(source, source).is_some() && lines_of_quote(quote, source).is_none(), "{quote}");
        }
        for source in ["Acme™ has 12 staff¹ here", "> Acme has\n> 12 staff", "**Acme** has (12 staff)"] {
            assert!(lines_of_quote("Acme has 12 staff", source).is_some(), "{source}");
        }
        assert!(lines_of_quote("opt in before", "opt in² before").is_some());
        assert!(lines_of_quote("Signed: [ ] yes", "Signed: [   ] yes").is_some());
    }

    #[test]
    fn the_occurrence_that_was_cited_is_preferred() {
        let finder = QuoteFinder::new("same words\nother\nsame words\nother\n");
        assert_eq!([1, 2, 3, 4].map(|from| finder.find("same words", from).unwrap().0), [1, 3, 3, 1]);
    }
}
