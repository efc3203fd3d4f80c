//! Divides a text into passages, and works out which of them each heading is over.

use std::ops::Range;

use super::ItemNames;
use super::sentences::{ends_sentence, is_bare_label, sentence_starts, split_label};
use super::words::is_unspaced;
use crate::types::Item;

const MAX_LINES: usize = 12;
const MAX_BYTES: usize = 2000;
/// A row that is cut no longer has its cells under their headings.
const MAX_ROW_BYTES: usize = 64 << 10;
const MAX_LABEL_WORDS: usize = 6;
/// Where a passage has to be cut inside a sentence, the next repeats this much of it, so that no name is cut in two.
const OVERLAP_BYTES: usize = 200;
/// An item's name that stands alone is taken for a heading below all those that `#` marks, and any other short line for one
/// below that.
const ITEM_LEVEL: usize = 7;
const SHORT_LINE_LEVEL: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Text,
    /// One row of a table.
    Row,
    /// Part of a row that is too long to be one passage. It doesn't show which heading each of its cells is under.
    PartOfRow,
    Heading,
    /// The start of the file, if that looks like a title. It is an ordinary passage too.
    Title,
}

/// Its numbers are those of passages in the same file.
#[derive(Clone, Debug)]
pub struct Passage {
    pub kind: Kind,
    start: u32,
    end: u32,
    /// Its nearest heading or, for a row, its table's first row.
    pub heading: Option<u32>,
    /// The first passage after this one that is not under it.
    pub scope_end: u32,
}

impl Passage {
    pub fn bytes(&self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

/// The paragraphs of a text, without the space around them. A heading and a row each stand alone.
fn paragraphs(text: &str, is_table: bool) -> Vec<Range<usize>> {
    let mut paragraphs: Vec<Range<usize>> = Vec::new();
    let mut offset = 0;
    let mut is_open = false;
    for line in text.split_inclusive('\n') {
        let content = line.trim();
        let start = offset + line.len() - line.trim_start().len();
        offset += line.len();
        let stands_alone = is_table || content.starts_with(['#', '|']);
        match paragraphs.last_mut() {
            _ if content.is_empty() => {}
            Some(open) if is_open && !stands_alone && !content.starts_with("- ") => open.end = start + content.len(),
            _ => paragraphs.push(start..start + content.len()),
        }
        is_open = !content.is_empty() && !stands_alone;
    }
    paragraphs
}

/// Joins a paragraph that is only a label, such as `Staff:`, to the next one, if that can be its value. An item's name is
/// left alone, since it heads a section.
fn join_labels(text: &str, paragraphs: &mut Vec<Range<usize>>, is_item: impl Fn(&str) -> bool) {
    paragraphs.dedup_by(|next, previous| {
        let (label, value) = (&text[previous.clone()], &text[next.clone()]);
        let first_line = value.lines().next().unwrap_or_default();
        let is_pair = is_bare_label(label)
            && label.ends_with(':')
            && label.split_whitespace().count() <= MAX_LABEL_WORDS
            && !is_item(label)
            && !value.starts_with(['#', '|'])
            && !value.ends_with(['?', ':'])
            && !(is_bare_label(first_line) || split_label(first_line).is_some() || is_item(value));
        if is_pair {
            previous.end = next.end;
        }
        is_pair
    });
}

/// Cuts a long paragraph, between sentences if it can.
fn parts(text: &str, paragraph: Range<usize>) -> Vec<Range<usize>> {
    let mut parts = Vec::new();
    let mut start = paragraph.start;
    loop {
        let rest = &text[start..paragraph.end];
        let window = &rest[..rest.floor_char_boundary(MAX_BYTES)];
        let window = window.match_indices('\n').nth(MAX_LINES - 1).map_or(window, |(end, _)| &window[..end]);
        if window.len() == rest.len() {
            parts.push(start..paragraph.end);
            return parts;
        }
        let (length, step) = match sentence_starts(window).last() {
            Some(next) => (window[..next].trim_end().len(), next),
            None => cut_in_sentence(window, rest),
        };
        parts.extend((length > 0).then_some(start..start + length));
        start += step;
    }
}

/// Whether a text may be cut before this character without cutting a word or a number.
pub fn is_break(character: char) -> bool {
    character.is_whitespace() || is_unspaced(character) || "\"{[;".contains(character)
}

/// How much of `window`, which is the start of `rest`, to take, and where the next part begins, which is never 0.
fn cut_in_sentence(window: &str, rest: &str) -> (usize, usize) {
    let after = &rest[window.len()..];
    // A list may have nothing but commas or other signs between its words.
    let is_break: fn(char) -> bool =
        if window.chars().skip(1).any(is_break) { is_break } else { |c| ",|/:".contains(c) };
    let last_break = if after.starts_with(is_break) { Some(window.len()) } else { window.rfind(is_break) };
    let Some(end) = last_break.filter(|end| *end > 0) else {
        // This is longer than any word or name. It is encoded data, or the like.
        return (0, window.len() + after.find(is_break).unwrap_or(after.len()));
    };
    let taken = &window[..end];
    if end <= OVERLAP_BYTES && !after.starts_with(is_break) {
        return (end, end);
    }
    let earliest = taken.ceil_char_boundary(end.saturating_sub(OVERLAP_BYTES).max(1));
    let tail = &taken[earliest..];
    (end, tail.rfind('\n').or_else(|| tail.find(is_break)).map_or(end, |at| earliest + at))
}

/// The level of a heading, or `None` if the paragraph is not one.
fn heading_level(paragraph: &str, is_item: bool, is_last: bool) -> Option<usize> {
    let marks = paragraph.len() - paragraph.trim_start_matches('#').len();
    if marks > 0 && paragraph.len() <= MAX_BYTES {
        return Some(marks.min(ITEM_LEVEL - 1));
    }
    if is_item {
        return Some(ITEM_LEVEL);
    }
    let is_unmarked = !is_last
        && paragraph.len() < 100
        && paragraph.split_whitespace().count() <= 3
        && !paragraph.contains([':', '|', '\n'])
        && (paragraph.ends_with(char::is_alphabetic) || (paragraph.ends_with('.') && !ends_sentence(paragraph)));
    is_unmarked.then_some(SHORT_LINE_LEVEL)
}

/// The part of a file's first paragraph that is its title.
fn title(first: &str) -> Option<&str> {
    let whole = (first.len() < 200 && first.lines().count() <= 2).then_some(first);
    let title = whole.or_else(|| first.lines().next().filter(|line| line.len() < 50))?;
    (!ends_sentence(title) && !title.starts_with('|')).then_some(title)
}

/// With `is_table`, each line is a row.
pub fn divide(text: &str, is_table: bool, items: &ItemNames) -> Vec<Passage> {
    let is_item = |text: &str| text.len() <= Item::MAX_BYTES && items.is_one(text);
    let mut paragraphs = paragraphs(text, is_table);
    if !is_table {
        join_labels(text, &mut paragraphs, is_item);
    }
    let mut passages: Vec<Passage> = Vec::new();
    let add = |passages: &mut Vec<Passage>, kind, bytes: Range<usize>, heading| {
        let scope_end = if matches!(kind, Kind::Heading | Kind::Title) { u32::MAX } else { passages.len() as u32 + 1 };
        passages.push(Passage { kind, start: bytes.start as u32, end: bytes.end as u32, heading, scope_end });
    };
    // If a file starts with one item's name and has another's as a heading, the first was not its title.
    let mut is_title_an_item = false;
    if let Some(first) = paragraphs.first().filter(|_| !is_table)
        && let Some(title) = title(&text[first.clone()])
    {
        add(&mut passages, Kind::Title, first.start..first.start + title.len(), None);
        is_title_an_item = is_item(title);
    }

    // The headings that are open, with their levels.
    let mut headings: Vec<(u32, usize)> = Vec::new();
    let mut first_row = None;
    let mut title_level = ITEM_LEVEL;
    let mut follows_item = false;
    for (index, bytes) in paragraphs.iter().enumerate() {
        let paragraph = &text[bytes.clone()];
        let number = passages.len() as u32;
        let is_row = is_table || paragraph.starts_with('|');
        if !is_row {
            first_row = None;
        }
        // Several names in a row are a list, and what comes after them is not about the last.
        let is_name = is_item(paragraph);
        let is_in_list = std::mem::replace(&mut follows_item, is_name);
        if let Some(level) =
            heading_level(paragraph, is_name && !is_in_list, index + 1 == paragraphs.len()).filter(|_| !is_row)
        {
            while let Some((ended, _)) = headings.pop_if(|(_, open)| *open >= level) {
                passages[ended as usize].scope_end = number;
            }
            if index == 0 {
                title_level = level;
            } else if is_title_an_item && level <= title_level && is_name {
                passages[0].scope_end = number;
                is_title_an_item = false;
            }
            headings.push((number, level));
            add(&mut passages, Kind::Heading, bytes.clone(), None);
            continue;
        }
        let heading = first_row.or(headings.last().map(|(heading, _)| *heading));
        if is_row && bytes.len() <= MAX_ROW_BYTES {
            add(&mut passages, Kind::Row, bytes.clone(), heading);
        } else {
            for part in parts(text, bytes.clone()) {
                add(&mut passages, if is_row { Kind::PartOfRow } else { Kind::Text }, part, heading);
            }
        }
        if is_row {
            first_row.get_or_insert(number);
        }
    }
    let count = passages.len() as u32;
    passages.iter_mut().for_each(|passage| passage.scope_end = passage.scope_end.min(count));
    passages
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_two_neighbouring_words_are_in_one_passage_that_is_not_too_long() {
        let mut random = fastrand::Rng::with_seed(20);
        for _ in 0..200 {
            let separators = [[" ", " "], [" ", "\n"], ["\n", "\r\n"], [" ", "\u{a0}"]][random.usize(..4)];
            let words: Vec<_> = (0..random.usize(1..900)).map(|number| format!("é{number}")).collect();
            let text: String = words.iter().map(|word| format!("{word}{}", separators[random.usize(..2)])).collect();
            let passages = divide(&text, false, &ItemNames::default());
            assert!(passages.iter().all(|passage| passage.bytes().len() <= MAX_BYTES));
            let pairs: std::collections::HashSet<_> = passages
                .iter()
                .flat_map(|passage| {
                    let words = text[passage.bytes()].split_whitespace();
                    words.clone().zip(words.skip(1))
                })
                .collect();
            assert!(words.windows(2).all(|pair| pairs.contains(&(&pair[0], &pair[1]))), "{text}");
        }
    }
}
