//! Picks, from the passages about a name, those that share the most words with a question.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::ops::Range;

use super::Document;
use super::index::Candidates;
use super::passages::{Kind, Passage, sentence_starts};
use super::words::{self, Name, fold_passage, stem};

const MAX_QUOTE_BYTES: usize = 800;
/// A sentence of several lines that is longer than this is more likely to be a list.
const MAX_SENTENCE_BYTES: usize = 400;

/// A passage, with its spaces and line breaks made into single spaces.
pub struct Quote {
    pub file: usize,
    pub lines: (u32, u32),
    pub score: u32,
    /// If the passage is long, this is the part of it around `sentence`, with `…` where it was cut.
    pub text: String,
    /// The sentence or row that fits the question best.
    pub sentence: String,
    /// The cell whose column fits the question, or what follows a label that does, or else the sentence.
    pub value: String,
}

pub struct Ranking {
    name: Name,
    pub keywords: Vec<String>,
    stems: BTreeSet<String>,
    limit: usize,
    /// Whether any passage is about the name.
    pub is_mentioned: bool,
    /// The best so far, best first.
    pub quotes: Vec<Quote>,
}

impl Ranking {
    pub fn new(name: &str, question: &str, limit: usize) -> Self {
        let keywords = words::keywords(question);
        let stems = keywords.iter().map(|word| stem(word).to_owned()).collect();
        Self { name: Name::new(name), keywords, stems, limit, is_mentioned: false, quotes: Vec::new() }
    }

    /// Looks through one file's candidates. `document` must be the text that was indexed.
    pub fn add(&mut self, Candidates { file, passages, hits }: &Candidates, document: &Document) {
        let text_of = |passage: &Passage| document.text.get(passage.bytes()).unwrap_or_default();
        let scopes: Vec<_> = match hits {
            Some(hits) => {
                let mentions = hits.iter().filter(|hit| self.name.is_in(&fold_passage(text_of(&passages[**hit]))));
                mentions.map(|hit| *hit..passages[*hit].scope_end as usize).collect()
            }
            None => std::iter::once(0..passages.len()).collect(),
        };
        let mut seen_up_to = 0;
        for scope in scopes {
            self.is_mentioned = true;
            for passage in passages.get(scope.start.max(seen_up_to)..scope.end).unwrap_or_default() {
                let heading = passage.heading.map_or("", |heading| text_of(&passages[heading as usize]));
                let score = self.score(passage.kind, text_of(passage), heading);
                let rank = self.quotes.partition_point(|better| better.score >= score);
                if score > 0 && rank < self.limit {
                    let lines = document.lines_of(&passage.bytes());
                    let (text, sentence, value) = self.excerpts(passage.kind, text_of(passage), heading);
                    self.quotes.insert(rank, Quote { file: *file, lines, score, text, sentence, value });
                    self.quotes.truncate(self.limit);
                }
            }
            seen_up_to = seen_up_to.max(scope.end);
        }
    }

    /// How many of the question's words a text has.
    fn matches(&self, text: &str) -> u32 {
        let words = fold_passage(text);
        let found: BTreeSet<_> = words.split(' ').map(stem).filter(|stem| self.stems.contains(*stem)).collect();
        found.len() as u32
    }

    fn score(&self, kind: Kind, text: &str, heading: &str) -> u32 {
        match kind {
            _ if !text.contains(char::is_alphanumeric) => 0,
            Kind::Title => 0,
            // A heading is quoted only if there is nothing better.
            Kind::Heading => self.matches(text).min(1),
            Kind::Text | Kind::Row => {
                3 * self.matches(text) + 2 * self.matches(heading) + u32::from(self.stems.is_empty())
            }
        }
    }

    /// Of these parts of a text, the first that has most of the question's words, and then the name.
    fn best(&self, text: &str, starts: impl Iterator<Item = usize>) -> Range<usize> {
        let bounds: Vec<_> = std::iter::once(0).chain(starts).chain([text.len()]).collect();
        let fit = |part: &Range<usize>| {
            let part = &text[part.clone()];
            Reverse((self.matches(part), self.name.is_in(&fold_passage(part)), part.contains(char::is_alphanumeric)))
        };
        bounds.windows(2).map(|pair| pair[0]..pair[1]).min_by_key(fit).unwrap_or(0..text.len())
    }

    /// A quote's text, sentence and value.
    fn excerpts(&self, kind: Kind, text: &str, heading: &str) -> (String, String, String) {
        let mut sentence = if kind == Kind::Row { 0..text.len() } else { self.best(text, sentence_starts(text)) };
        let whole = &text[sentence.clone()];
        if whole.len() > MAX_SENTENCE_BYTES || whole.lines().filter(|line| line.contains(": ")).count() > 1 {
            let line = self.best(whole, whole.match_indices('\n').map(|(at, _)| at));
            sentence = sentence.start + line.start..sentence.start + line.end;
        }
        let start = sentence.start + self.first_of_interest(&text[sentence.clone()]);
        let shown = shorten(&text[sentence.clone()], start - sentence.start);
        let labelled = || shown.split_once(": ").filter(|(label, _)| label.len() < 60 && self.matches(label) > 0);
        let value = self.cell(text, heading).filter(|_| kind == Kind::Row).or_else(|| Some(labelled()?.1));
        (shorten(text, start), shown.clone(), value.unwrap_or(&shown).to_owned())
    }

    /// Where to start showing a sentence: at its start or, if it is long, a little before the name or a keyword.
    fn first_of_interest(&self, sentence: &str) -> usize {
        if sentence.len() <= MAX_QUOTE_BYTES {
            return 0;
        }
        let spaces = sentence.match_indices(' ').map(|(at, _)| at).step_by(40);
        let best = self.best(sentence, spaces).start;
        sentence[..sentence.floor_char_boundary(best.saturating_sub(MAX_QUOTE_BYTES / 4))].rfind(' ').unwrap_or(0)
    }

    /// In a row, the cell under the heading that fits the question, or the one beside such a label.
    fn cell<'a>(&self, row: &'a str, first_row: &str) -> Option<&'a str> {
        let separator = ['|', '\t'].into_iter().find(|separator| row.contains(*separator));
        // Quotes would hide a separator.
        let separator =
            separator.or_else(|| [';', ','].into_iter().find(|one| row.contains(*one) && !row.contains('"')))?;
        let cells: Vec<_> = row.split(separator).map(str::trim).collect();
        let headings: Vec<_> = first_row.split(separator).collect();
        if let ["", label, value, ""] = cells[..]
            && self.matches(label) > 0
        {
            return Some(value).filter(|value| !value.is_empty());
        }
        let fits: Vec<_> = headings.iter().map(|heading| self.matches(heading)).collect();
        let best = fits.iter().max().filter(|best| **best > 0 && headings.len() == cells.len())?;
        match cells.iter().zip(&fits).filter(|(_, fit)| *fit == best).collect::<Vec<_>>()[..] {
            [(cell, _)] if !cell.is_empty() => Some(cell),
            _ => None,
        }
    }
}

/// Puts a text on one line. A long one is cut down to the part from `start` on.
fn shorten(text: &str, start: usize) -> String {
    let one_line = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    let whole = one_line(text);
    if whole.len() <= MAX_QUOTE_BYTES {
        return whole;
    }
    let rest = one_line(&text[start..]);
    let before = if start > 0 { "… " } else { "" };
    if rest.len() <= MAX_QUOTE_BYTES {
        return format!("{before}{rest}");
    }
    let kept = &rest[..rest.floor_char_boundary(MAX_QUOTE_BYTES)];
    let last_space = kept.rfind(' ').filter(|at| *at > MAX_QUOTE_BYTES / 2);
    format!("{before}{} …", &kept[..last_space.unwrap_or(kept.len())])
}
