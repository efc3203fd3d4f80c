//! Reads and edits a file as text, keeping its encoding, its byte order mark and its line ends.

use std::borrow::Cow;
use std::collections::{HashMap, VecDeque};

use encoding_rs::{Encoding, UTF_8, UTF_16LE};

use super::Refusal;

/// The largest file that a role can read or write.
pub const MAX_FILE_BYTES: usize = 16 << 20;
/// How many matches are listed when the text to replace is ambiguous.
const MAX_MATCHES_LISTED: usize = 10;

/// A file's content, and how it is encoded.
pub struct FileText<'a> {
    /// The content as UTF-8, with no byte order mark. Bytes that are not UTF-8 are left as they are.
    pub utf8: Cow<'a, [u8]>,
    encoding: &'static Encoding,
    byte_order_mark: &'a [u8],
}

/// Which occurrences of a text to replace.
#[derive(Clone, Copy, PartialEq)]
pub enum Matches {
    /// There must be exactly one.
    One,
    All,
    /// All that are not part of a longer word.
    WholeWords,
}

impl<'a> FileText<'a> {
    /// As in git, a file is binary if it has a NUL within this many bytes of its start.
    pub const BINARY_PROBE_BYTES: usize = 8000;

    /// Decodes a file as its byte order mark says, or else as UTF-8. No other encoding is guessed.
    pub fn decode(bytes: &'a [u8]) -> Self {
        let (encoding, mark) = Encoding::for_bom(bytes).unwrap_or((UTF_8, 0));
        let (byte_order_mark, content) = bytes.split_at(mark);
        if encoding == UTF_8 {
            return Self { utf8: content.into(), encoding, byte_order_mark };
        }
        match encoding.decode_without_bom_handling_and_without_replacement(content) {
            Some(text) => Self { utf8: text.into_owned().into_bytes().into(), encoding, byte_order_mark },
            None => Self { utf8: bytes.into(), encoding: UTF_8, byte_order_mark: &[] },
        }
    }

    pub fn is_binary(&self) -> bool {
        self.utf8[..self.utf8.len().min(Self::BINARY_PROBE_BYTES)].contains(&0)
    }

    /// Whether the file's own bytes are UTF-8 already.
    pub fn is_utf8(&self) -> bool {
        self.encoding == UTF_8
    }

    pub fn encoding_name(&self) -> &'static str {
        self.encoding.name()
    }

    fn has_undecoded_bytes(&self) -> bool {
        std::str::from_utf8(&self.utf8).is_err()
    }

    /// Encodes new content as this file is encoded.
    fn encode(&self, utf8: &[u8]) -> Vec<u8> {
        let mut bytes = self.byte_order_mark.to_vec();
        if self.is_utf8() {
            bytes.extend_from_slice(utf8);
        } else {
            let to_bytes = if self.encoding == UTF_16LE { u16::to_le_bytes } else { u16::to_be_bytes };
            bytes.extend(String::from_utf8_lossy(utf8).encode_utf16().flat_map(to_bytes));
        }
        bytes
    }

    /// The file's bytes once its whole content is `text`. `path` is what a refusal calls the file.
    ///
    /// If `text` differs only in its line ends or its byte order mark, then changing those is what was meant.
    pub fn overwritten(&self, text: &str, path: &str) -> Result<Vec<u8>, Refusal> {
        let without_mark = text.strip_prefix('\u{feff}').filter(|_| !self.byte_order_mark.is_empty()).unwrap_or(text);
        let rewritten = keep_line_ends(&self.utf8, without_mark, usual_line_end(&self.utf8));
        if self.has_undecoded_bytes() {
            // The writer saw the same mark for each of those bytes, so it can keep all of them or none.
            let beyond_ascii = |bytes: &[u8]| Vec::from_iter(bytes.iter().copied().filter(|byte| !byte.is_ascii()));
            if !rewritten.is_ascii() && beyond_ascii(&rewritten) != beyond_ascii(&self.utf8) {
                return Err(Refusal::UnknownEncoding { path: path.to_owned() });
            }
        } else if rewritten == *self.utf8 && self.is_utf8() {
            return Ok(text.as_bytes().to_vec());
        }
        Ok(self.encode(&rewritten))
    }

    /// The file's bytes with `old` replaced by `new`, and the number of replacements.
    ///
    /// A line break in `old` matches any line end, and those in `new` become the file's own. Text that has a carriage
    /// return is taken as it is.
    pub fn replaced(&self, old: &str, new: &str, matches: Matches, path: &str) -> Result<(Vec<u8>, usize), Refusal> {
        if old.is_empty() {
            return Err(Refusal::EmptyOldText);
        }
        if old.contains(char::REPLACEMENT_CHARACTER)
            && self.has_undecoded_bytes()
            && String::from_utf8_lossy(&self.utf8).contains(old)
        {
            return Err(Refusal::UnknownEncoding { path: path.to_owned() });
        }
        let searched =
            if old.contains('\r') { Searched::exact(&self.utf8) } else { Searched::with_plain_line_ends(&self.utf8) };
        let starts = searched.find(old.as_bytes(), matches)?;
        // New UTF-8 would leave the file with two encodings.
        if !new.is_ascii() && self.has_undecoded_bytes() {
            return Err(Refusal::UnknownEncoding { path: path.to_owned() });
        }
        let mut edited = Vec::with_capacity(self.utf8.len());
        let mut copied = 0;
        for start in &starts {
            let (from, to) = (searched.offset_in_file(*start), searched.offset_in_file(start + old.len()));
            edited.extend_from_slice(&self.utf8[copied..from]);
            if old.contains('\r') || !new.contains('\n') {
                edited.extend_from_slice(new.as_bytes());
            } else {
                edited.extend(keep_line_ends(&self.utf8[from..to], new, line_end_at(&self.utf8, from)));
            }
            copied = to;
            // Many short texts that become a long one could otherwise fill the host's memory.
            if edited.len() > MAX_FILE_BYTES {
                return Err(Refusal::FileTooLargeToWrite { limit: MAX_FILE_BYTES });
            }
        }
        edited.extend_from_slice(&self.utf8[copied..]);
        Ok((self.encode(&edited), starts.len()))
    }
}

/// A file's text as it is searched.
struct Searched {
    text: Vec<u8>,
    /// The offsets in `text` of the line feeds that had a carriage return before them.
    dropped_returns: Vec<usize>,
}

impl Searched {
    fn exact(file: &[u8]) -> Self {
        Self { text: file.to_vec(), dropped_returns: Vec::new() }
    }

    fn with_plain_line_ends(file: &[u8]) -> Self {
        let mut searched = Self { text: Vec::with_capacity(file.len()), dropped_returns: Vec::new() };
        for (content, end) in lines(file) {
            searched.text.extend_from_slice(content);
            if end == b"\r\n" {
                searched.dropped_returns.push(searched.text.len());
            }
            if !end.is_empty() {
                searched.text.push(b'\n');
            }
        }
        searched
    }

    fn offset_in_file(&self, offset: usize) -> usize {
        offset + self.dropped_returns.partition_point(|dropped| *dropped < offset)
    }

    /// The offsets of the matches to replace. There is at least one.
    fn find(&self, old: &[u8], matches: Matches) -> Result<Vec<usize>, Refusal> {
        let finder = memchr::memmem::Finder::new(old);
        let mut starts = Vec::new();
        let mut from = 0;
        while let Some(distance) = finder.find(&self.text[from..]) {
            let start = from + distance;
            from = start + 1;
            match matches {
                // Matches that overlap make the text ambiguous too.
                Matches::One if starts.len() == MAX_MATCHES_LISTED => break,
                Matches::One => {}
                Matches::WholeWords if self.splits_word(start) || self.splits_word(start + old.len()) => continue,
                Matches::All | Matches::WholeWords => from = start + old.len(),
            }
            starts.push(start);
        }
        match starts.len() {
            0 => Err(Refusal::OldTextNotFound),
            2.. if matches == Matches::One => {
                let line_of = |start: &usize| memchr::memchr_iter(b'\n', &self.text[..*start]).count() + 1;
                Err(Refusal::OldTextAmbiguous { lines: starts.iter().map(line_of).collect() })
            }
            _ => Ok(starts),
        }
    }

    /// Whether there is a letter, a digit or `_` on both sides of an offset. A byte that isn't UTF-8 may be a letter.
    fn splits_word(&self, offset: usize) -> bool {
        const MAX_CHARACTER_BYTES: usize = 4;
        let before = String::from_utf8_lossy(&self.text[offset.saturating_sub(MAX_CHARACTER_BYTES)..offset]);
        let after = String::from_utf8_lossy(&self.text[offset..self.text.len().min(offset + MAX_CHARACTER_BYTES)]);
        let is_in_word =
            |character: char| character.is_alphanumeric() || matches!(character, '_' | char::REPLACEMENT_CHARACTER);
        before.ends_with(is_in_word) && after.starts_with(is_in_word)
    }
}

/// Splits text into lines, each with its line end. A lone carriage return ends a line only where there is no line feed.
fn lines(text: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> {
    let last_byte = if text.contains(&b'\n') { b'\n' } else { b'\r' };
    text.split_inclusive(move |byte| *byte == last_byte).map(move |line| {
        let end_length = if line.ends_with(b"\r\n") { 2 } else { usize::from(line.ends_with(&[last_byte])) };
        line.split_at(line.len() - end_length)
    })
}

/// The line end that most of the lines have.
fn usual_line_end(text: &[u8]) -> &'static [u8] {
    let count = |wanted: &[u8]| lines(text).filter(|(_, end)| *end == wanted).count();
    // Of equal counts the last is taken, so a file with no line end gets a line feed.
    [&b"\r"[..], b"\r\n", b"\n"].into_iter().max_by_key(|end| count(end)).unwrap_or(b"\n")
}

/// The end of the line that holds an offset.
fn line_end_at(text: &[u8], offset: usize) -> &'static [u8] {
    match memchr::memchr(b'\n', &text[offset..]) {
        Some(distance) if text[..offset + distance].ends_with(b"\r") => b"\r\n",
        Some(_) => b"\n",
        None => usual_line_end(text),
    }
}

/// Gives each line of `new` the bytes and the line end that it has in `old`, or else `new_end`.
fn keep_line_ends(old: &[u8], new: &str, new_end: &[u8]) -> Vec<u8> {
    if new.contains('\r') {
        return new.as_bytes().to_vec();
    }
    let mut unchanged: HashMap<Cow<str>, VecDeque<_>> = HashMap::new();
    for (content, end) in lines(old) {
        unchanged.entry(String::from_utf8_lossy(content)).or_default().push_back((content, end));
    }
    let mut bytes = Vec::with_capacity(new.len());
    // If no line is added or removed, an edited line keeps the end of the one that it replaces.
    let mut old_ends: Vec<_> = lines(old).map(|(_, end)| end).collect();
    if old_ends.len() != new.split_inclusive('\n').count() {
        old_ends.clear();
    }
    for (index, line) in new.split_inclusive('\n').enumerate() {
        let text = line.strip_suffix('\n').unwrap_or(line);
        let (content, end) = unchanged
            .get_mut(text)
            .and_then(VecDeque::pop_front)
            .unwrap_or((text.as_bytes(), old_ends.get(index).copied().unwrap_or_default()));
        bytes.extend_from_slice(content);
        if line.ends_with('\n') {
            bytes.extend_from_slice(if end.is_empty() { new_end } else { end });
        }
    }
    bytes
}

#[cfg(test)]
mod tests {
    use super::*;

    fn utf16(text: &str, to_bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
        format!("\u{feff}{text}").encode_utf16().flat_map(to_bytes).collect()
    }

    /// The same text in each way that people save it.
    fn saved_forms(text: &str) -> Vec<Vec<u8>> {
        let mut forms = Vec::new();
        for text in ["\n", "\r\n", "\r"].map(|end| text.replace('\n', end)) {
            forms.push(format!("\u{feff}{text}").into_bytes());
            forms.extend([utf16(&text, u16::to_le_bytes), utf16(&text, u16::to_be_bytes)]);
            forms.push(text.into_bytes());
        }
        forms
    }

    fn replace(file: &[u8], old: &str, new: &str, matches: Matches) -> Result<Vec<u8>, Refusal> {
        FileText::decode(file).replaced(old, new, matches, "f").map(|(bytes, _)| bytes)
    }

    #[test]
    fn an_edit_keeps_the_encoding_and_the_line_ends() {
        let after = "café\nun\nà deux\nend";
        for (before, expected) in saved_forms("café\none\ntwo\nend").iter().zip(saved_forms(after)) {
            assert_eq!(replace(before, "é\none\ntwo", "é\nun\nà deux", Matches::One).unwrap(), expected);
            assert_eq!(FileText::decode(before).overwritten(after, "f").unwrap(), expected);
        }
    }

    #[test]
    fn each_line_of_a_mixed_file_keeps_its_own_end_and_its_stray_bytes() {
        let file = b"\xc3\xa9\r\nb \xff\nc\r\nd\n";
        assert_eq!(replace(file, "c\nd\n", "c\nx\nd\n", Matches::One).unwrap(), b"\xc3\xa9\r\nb \xff\nc\r\nx\r\nd\n");
        let overwritten = FileText::decode(file).overwritten("é\nb \u{fffd}\nc\nd\ne\n", "f").unwrap();
        assert_eq!(overwritten, b"\xc3\xa9\r\nb \xff\nc\r\nd\ne\n");
    }

    #[test]
    fn line_ends_change_when_nothing_else_does() {
        assert_eq!(FileText::decode(b"a\r\nb\r\n").overwritten("a\nb\n", "f").unwrap(), b"a\nb\n");
        assert_eq!(FileText::decode(b"a\nb\n").overwritten("a\r\nb\r\n", "f").unwrap(), b"a\r\nb\r\n");
        assert_eq!(replace(b"a\r\nb\r\n", "\r\n", "\n", Matches::All).unwrap(), b"a\nb\n");
    }

    #[test]
    fn a_file_in_an_unknown_encoding_takes_only_edits_in_ascii() {
        let file = b"caf\xe9 one\r\ntwo\r\n";
        assert_eq!(replace(file, "one", "1", Matches::One).unwrap(), b"caf\xe9 1\r\ntwo\r\n");
        assert_eq!(FileText::decode(file).overwritten("caf\u{fffd} one\n2\n", "f").unwrap(), b"caf\xe9 one\r\n2\r\n");
        assert_eq!(replace(b"caf\xe9 caf", "caf", "tea", Matches::WholeWords).unwrap(), b"caf\xe9 tea");
        let refused = [
            replace(file, "one", "é", Matches::One),
            replace(file, "caf\u{fffd}", "tea", Matches::One),
            FileText::decode(file).overwritten("caf\u{fffd} 1\ntwo\n", "f"),
            FileText::decode(b"\xe9\n\xe8\n").overwritten("\u{fffd}\n", "f"),
            FileText::decode(b"\xc3\xa9\n\xe9 a\n").overwritten("\u{fffd} b\n", "f"),
        ];
        for result in refused {
            assert!(matches!(result, Err(Refusal::UnknownEncoding { .. })), "{result:?}");
        }
    }

    #[test]
    fn all_matches_or_only_whole_words_can_be_replaced() {
        let file = "sum(a)\nsummary éa_sum “sum”\n".as_bytes();
        assert_eq!(replace(file, "sum", "add", Matches::All).unwrap(), "add(a)\naddmary éa_add “add”\n".as_bytes());
        assert_eq!(
            replace(file, "sum", "add", Matches::WholeWords).unwrap(),
            "add(a)\nsummary éa_sum “add”\n".as_bytes()
        );
        assert!(matches!(replace(file, "sum", "add", Matches::One), Err(Refusal::OldTextAmbiguous { .. })));
        assert!(matches!(replace(b"aaa", "aa", "b", Matches::One), Err(Refusal::OldTextAmbiguous { .. })));
    }

    #[test]
    fn replacing_a_text_with_itself_changes_no_byte() {
        let mut random = fastrand::Rng::with_seed(14);
        let pieces: [&[u8]; 8] = [b"a", b"b", b"\n", b"\r\n", b"\r", b"\xe9", b"\xc3\xa9", b"\xff\xfe"];
        for _ in 0..5000 {
            let file: Vec<u8> = (0..random.usize(..12)).flat_map(|_| pieces[random.usize(..8)]).copied().collect();
            for text in ["a", "a\n", "\nb", "a\nb", "é"] {
                if let Ok(edited) = replace(&file, text, text, Matches::All) {
                    assert_eq!(edited, file, "{text:?}");
                }
            }
        }
    }
}
