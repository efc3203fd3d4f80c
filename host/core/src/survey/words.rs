//! Compares words without regard to case, accents, ligatures, punctuation or line breaks.

use unicode_normalization::char::{decompose_compatible, is_combining_mark};

use crate::types::text;

const STOP_WORDS: &str = "a about all an and any are as at be by can did do does each every for from has have how in is it its many \
    much of on one or said say says that the their them there they this to was were what when where which who why with";

/// Whether a letter is of a script that puts no spaces between words. Each such letter counts as a word.
pub fn is_unspaced(letter: char) -> bool {
    matches!(letter, '\u{e00}'..='\u{eff}' | '\u{2e80}'..='\u{9fff}' | '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{3ffff}')
}

/// Whether a character is not seen, and doesn't end a word.
pub fn is_ignored(character: char) -> bool {
    character == '\u{ad}' || (text::is_invisible(character) && !character.is_whitespace())
}

pub fn is_superscript(character: char) -> bool {
    matches!(character, '¹' | '²' | '³' | '⁰' | '⁴'..='⁹')
}

/// Whether a character is a footnote's or a trade name's mark.
pub fn is_mark(character: char) -> bool {
    is_superscript(character) || matches!(character, '™' | '℠' | '®' | '©' | '†' | '‡')
}

pub fn has_words(text: &str) -> bool {
    text.contains(|character: char| character.is_alphanumeric() && !is_mark(character))
}

/// Ends the last word, if it has not been ended.
pub fn end_word(words: &mut String) {
    if !words.ends_with(' ') {
        words.push(' ');
    }
}

/// The words of a text, in lower case and without accents, each with a space on both sides.
pub fn fold(text: &str) -> String {
    let mut words = String::with_capacity(text.len() + 2);
    words.push(' ');
    for character in text.chars() {
        if character.is_ascii_alphanumeric() {
            words.push(character.to_ascii_lowercase());
        } else if character.is_ascii() || is_mark(character) {
            // Those marks would otherwise become letters and digits of the word before them.
            end_word(&mut words);
        } else {
            decompose_compatible(character, |part| part.to_lowercase().for_each(|part| push_folded(&mut words, part)));
        }
    }
    end_word(&mut words);
    words
}

fn push_folded(words: &mut String, character: char) {
    match character {
        'ß' => words.push_str("ss"),
        'æ' => words.push_str("ae"),
        'œ' => words.push_str("oe"),
        'ø' => words.push('o'),
        'ł' => words.push('l'),
        'đ' => words.push('d'),
        'ı' => words.push('i'),
        'ς' => words.push('σ'),
        _ if is_combining_mark(character) || is_ignored(character) => {}
        _ if !character.is_alphanumeric() => end_word(words),
        _ if is_unspaced(character) => {
            end_word(words);
            words.extend([character, ' ']);
        }
        _ => words.push(character),
    }
}

/// XML, Markdown and HTML inside a text file write some characters like `&amp;` or `&#233;`.
fn with_references_decoded(text: &str) -> String {
    let mut parts = text.split('&');
    let mut decoded = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let reference = part.split_once(';').and_then(|(name, rest)| {
            let character = match name.strip_prefix('#') {
                Some(number) => char::from_u32(
                    number.strip_prefix('x').map_or(number.parse(), |hex| u32::from_str_radix(hex, 16)).ok()?,
                )?,
                None if ["amp", "nbsp", "apos", "quot", "lt", "gt"].contains(&name) => ' ',
                None => return None,
            };
            Some((character, rest))
        });
        let (character, rest) = reference.unwrap_or(('&', part));
        decoded.push(character);
        decoded.push_str(rest);
    }
    decoded
}

/// Like [`fold`]. A word that a hyphen breaks across lines may be one word or two, so a text with one is given both ways.
pub fn fold_passage(text: &str) -> String {
    let text = with_references_decoded(text);
    let mut words = fold(&text);
    if text.contains("-\n") || text.contains("-\r\n") {
        let rejoin =
            |line: &str| line.trim().strip_suffix('-').map_or_else(|| format!("{} ", line.trim()), str::to_owned);
        words += &fold(&text.lines().map(rejoin).collect::<String>());
    }
    words
}

/// A rough stem, good enough for `retention` to match `retained`, and `policies` to match `policy`.
pub fn stem(word: &str) -> &str {
    let known = [("retention", "retain"), ("detention", "detain")].into_iter().find(|(noun, _)| word.starts_with(noun));
    let word = known.map_or(word, |(_, verb)| verb);
    let endings = ["ies", "ing", "ed", "es", "s", "e", "y"];
    let stem =
        endings.iter().find_map(|ending| word.strip_suffix(ending).filter(|stem| stem.len() > 2)).unwrap_or(word);
    stem.char_indices().nth(6).map_or(stem, |(end, _)| &stem[..end])
}

/// The words of a question that say what it is about, folded.
pub fn keywords(question: &str) -> Vec<String> {
    let is_keyword = |word: &&str| STOP_WORDS.split(' ').all(|stop_word| stop_word != *word);
    fold(question).split_whitespace().filter(is_keyword).map(str::to_owned).collect()
}
