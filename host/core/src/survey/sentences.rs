//! Divides a passage into the statements that it makes.

use std::ops::Range;

use super::ItemNames;
use super::words::is_superscript;

/// A sentence of several lines that is longer than this, and has no end, is more likely to be a list.
const MAX_SENTENCE_BYTES: usize = 400;
const MAX_LABEL_BYTES: usize = 60;
const MAX_NUMBERING_DIGITS: usize = 2;
const ABBREVIATIONS: [&str; 7] = ["approx", "ca", "cf", "est", "excl", "incl", "vs"];

/// Whether a text ends with the end of a sentence, and not with an abbreviation such as `Inc.` or `J.`
pub fn ends_sentence(text: &str) -> bool {
    let text = text.trim_end().trim_end_matches(|c| is_superscript(c) || "\"”’)".contains(c));
    let Some(rest) = text.strip_suffix('.') else { return text.ends_with(['!', '?', '。']) };
    let word = rest.rsplit(char::is_whitespace).next().unwrap_or_default();
    let is_abbreviation = ABBREVIATIONS.contains(&word)
        || (word.len() <= 4 && word.starts_with(char::is_uppercase))
        || (word.contains('.') && word.ends_with(char::is_alphabetic));
    !is_abbreviation
}

/// The offsets in a text at which a sentence other than the first begins.
pub fn sentence_starts(text: &str) -> impl Iterator<Item = usize> {
    text.match_indices(['.', '!', '?', '。']).filter_map(|(at, stop)| {
        let after_marks = text[at + stop.len()..].trim_start_matches(is_superscript);
        let rest = after_marks.trim_start();
        let space = &after_marks[..after_marks.len() - rest.len()];
        // What comes before a small letter or a number is more likely to be an abbreviation.
        let is_start = space.contains('\n')
            || stop == "。"
            || !(space.is_empty() || rest.starts_with(|c: char| c.is_lowercase() || c.is_numeric()));
        let line_start = text[..at].trim_end_matches(|c: char| c.is_ascii_digit());
        let is_numbering = (line_start.is_empty() || line_start.ends_with('\n'))
            && after_numbering(&text[line_start.len()..]).is_some();
        (!rest.is_empty() && is_start && !is_numbering && ends_sentence(&text[..at + stop.len()]))
            .then_some(text.len() - rest.len())
    })
}

/// The rest of a line that starts like `2. `.
fn after_numbering(line: &str) -> Option<&str> {
    let rest = line.trim_start_matches(|c: char| c.is_ascii_digit());
    rest.strip_prefix(". ").filter(|_| (1..=MAX_NUMBERING_DIGITS).contains(&(line.len() - rest.len())))
}

/// Splits a text such as `Staff: 12`.
pub fn split_label(text: &str) -> Option<(&str, &str)> {
    text.split_once(": ").filter(|(label, _)| label.len() <= MAX_LABEL_BYTES)
}

/// Whether a line is like `Staff:` or `2. Staff: ___`, as in a form that was left blank.
pub fn is_bare_label(line: &str) -> bool {
    let label = after_numbering(line).unwrap_or(line).trim_end_matches(is_blank);
    label.len() <= MAX_LABEL_BYTES && label.starts_with(char::is_uppercase) && label.ends_with(':')
}

/// Whether a character is part of the room that a form leaves for an answer.
pub fn is_blank(character: char) -> bool {
    character == '_' || character.is_whitespace()
}

fn between(starts: impl Iterator<Item = usize>, whole: Range<usize>) -> Vec<Range<usize>> {
    let bounds: Vec<_> = std::iter::once(0).chain(starts).chain([whole.len()]).map(|at| whole.start + at).collect();
    bounds.windows(2).map(|pair| pair[0]..pair[1]).filter(|part| !part.is_empty()).collect()
}

/// A passage's sentences. One that is really a list is divided into its entries.
pub fn statements(text: &str, items: &ItemNames) -> Vec<Range<usize>> {
    let divide = |range: Range<usize>| {
        let sentence = &text[range.clone()];
        let is_list = sentence.len() > MAX_SENTENCE_BYTES && !ends_sentence(sentence);
        let starts_entry = |at: &usize| {
            let line = sentence[*at..].lines().next().unwrap_or_default();
            let has_label = split_label(line).is_some() || is_bare_label(line);
            is_list || has_label || after_numbering(line).is_some() || items.starts(line)
        };
        let line_starts = std::iter::once(0).chain(sentence.match_indices('\n').map(|(at, _)| at + 1));
        let entries: Vec<_> = line_starts.filter(starts_entry).collect();
        if entries.len() > 1 { between(entries.into_iter(), range) } else { vec![range] }
    };
    between(sentence_starts(text), 0..text.len()).into_iter().flat_map(divide).collect()
}
