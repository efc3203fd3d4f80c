//! Checks that a quote is in its source.
//!
//! A quote must have the same words, numbers and signs, in the same order, with nothing left out. It may differ in case,
//! spacing, punctuation, ligatures, and hyphens inside words.

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use super::words::{end_word, is_ignored, is_unspaced};

/// A hyphen may join two words, or break one across lines. Both texts are read in the same way.
#[derive(Clone, Copy, PartialEq)]
enum Hyphens {
    Separate,
    Join,
}

/// The words of a text, each with a space on both sides.
struct Words {
    text: String,
    /// Where in `text` each line after the first begins.
    line_starts: Vec<usize>,
}

impl Words {
    fn new(text: &str, hyphens: Hyphens) -> Self {
        let characters: Vec<_> = text.chars().filter(|c| !is_ignored(*c)).nfkc().flat_map(char::to_lowercase).collect();
        let mut words = String::from(" ");
        let mut line_starts = Vec::new();
        let mut is_joining = false;
        for (index, &character) in characters.iter().enumerate() {
            let before = index.checked_sub(1).map_or(' ', |index| characters[index]);
            let after = &characters[index + 1..];
            let digits_after = || after.iter().take(4).take_while(|c| c.is_ascii_digit()).count();
            let is_hyphen = matches!(character, '-' | '\u{2010}' | '−' | '–');
            if character == '\n' {
                line_starts.push(words.len());
            }
            match character {
                _ if is_joining && character.is_whitespace() => continue,
                _ if (is_unspaced(character) && character.is_alphanumeric()) || "%$€£¥".contains(character) => {
                    end_word(&mut words);
                    words.extend([character, ' ']);
                }
                _ if character.is_alphanumeric() || is_combining_mark(character) => words.push(character),
                ',' if before.is_ascii_digit() && digits_after() == 3 => {}
                '.' | ',' if before.is_ascii_digit() && digits_after() > 0 => words.push(character),
                // A minus sign, or a decimal point with no zero before it.
                _ if (is_hyphen || character == '.')
                    && (before.is_whitespace() || "(|$€£¥".contains(before))
                    && digits_after() > 0 =>
                {
                    end_word(&mut words);
                    words.push(if is_hyphen { '-' } else { '.' });
                }
                _ if is_hyphen && hyphens == Hyphens::Join && before.is_alphabetic() => {
                    is_joining = true;
                    continue;
                }
                _ => end_word(&mut words),
            }
            is_joining = false;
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
pub struct QuoteFinder([(Hyphens, Words); 2]);

impl QuoteFinder {
    pub fn new(source: &str) -> Self {
        Self([Hyphens::Separate, Hyphens::Join].map(|hyphens| (hyphens, Words::new(source, hyphens))))
    }

    /// The first and last line of a quote, counted from 1. If it occurs several times, one from `from_line` on is preferred.
    pub fn find(&self, quote: &str, from_line: u32) -> Option<(u32, u32)> {
        self.0.iter().find_map(|(hyphens, source)| source.find(&pattern(quote, *hyphens)?, from_line))
    }
}

/// Like [`QuoteFinder::find`], for one quote.
pub fn lines_of_quote(quote: &str, source: &str) -> Option<(u32, u32)> {
    [Hyphens::Separate, Hyphens::Join]
        .into_iter()
        .find_map(|hyphens| Words::new(source, hyphens).find(&pattern(quote, hyphens)?, 1))
}

/// What to look for. It is `None` if the quote has no words.
fn pattern(quote: &str, hyphens: Hyphens) -> Option<String> {
    let mut words = Words::new(quote, hyphens).text;
    if words == " " {
        return None;
    }
    // A quote that says it was cut may end inside a word, but not inside a number.
    if quote.trim_end().ends_with('…') && words.trim_end().ends_with(char::is_alphabetic) {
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
            ("for 17 ye …", (2, 2)),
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
    fn the_occurrence_that_was_cited_is_preferred() {
        let finder = QuoteFinder::new("same words\nother\nsame words\nother\n");
        assert_eq!([1, 2, 3, 4].map(|from| finder.find("same words", from).unwrap().0), [1, 3, 3, 1]);
    }
}
