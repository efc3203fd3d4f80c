//! An index of the words in a set of files, so that finding what is said about a name reads only those passages.

use std::collections::{BTreeSet, HashMap};
use std::hash::{DefaultHasher, Hasher};
use std::ops::Range;

use super::names::{ItemNames, Name};
use super::passages::{self, Passage};
use super::words::{fold, fold_passage};

/// The most entries in an index. Each is one word of one passage, and takes eight bytes.
const MAX_ENTRIES: usize = 200_000_000;
/// A passage takes as much memory as this many entries.
const PASSAGE_COST: usize = size_of::<Passage>() / 8;

/// A word's hash in the upper half, and a passage's number in the lower. A hit is always checked against the text.
type Entry = u64;

fn hash(word: &str) -> Entry {
    let mut hasher = DefaultHasher::new();
    hasher.write(word.as_bytes());
    hasher.finish() << 32
}

/// What one file adds to an index. Several threads can make these at once.
pub struct FileEntries {
    passages: Vec<Passage>,
    entries: Vec<Entry>,
}

impl FileEntries {
    pub fn new(path: &str, text: &str, items: &ItemNames) -> Self {
        let is_table = [".csv", ".tsv"].iter().any(|extension| path.to_lowercase().ends_with(extension));
        let passages = passages::divide(text, is_table, items);
        let mut entries = Vec::new();
        for (passage, number) in passages.iter().zip(0..) {
            let mut hashes: Vec<_> = fold_passage(&text[passage.bytes()]).split_whitespace().map(hash).collect();
            hashes.sort_unstable();
            hashes.dedup();
            entries.extend(hashes.into_iter().map(|hash| hash | number));
        }
        Self { passages, entries }
    }
}

struct IndexedFile {
    path: String,
    passages: Range<usize>,
}

/// Files are numbered in the order in which they were added.
#[derive(Default)]
pub struct Index {
    files: Vec<IndexedFile>,
    passages: Vec<Passage>,
    /// Sorted, once [`Self::finish`] has been called.
    entries: Vec<Entry>,
    paths: PathIndex,
}

/// The passages of one file that may be about a name.
pub(super) struct Candidates<'a> {
    pub file: usize,
    pub passages: &'a [Passage],
    /// Those that have the name's words. It is `None` if the file is named after it, so that all are about it.
    pub hits: Option<Vec<usize>>,
}

impl Index {
    /// Returns false, and adds nothing, if the index has no room for the file.
    pub fn add(&mut self, path: &str, file: FileEntries) -> bool {
        let passages = self.passages.len()..self.passages.len() + file.passages.len();
        if self.entries.len() + file.entries.len() + PASSAGE_COST * passages.end > MAX_ENTRIES {
            return false;
        }
        self.entries.extend(file.entries.into_iter().map(|entry| entry + passages.start as u64));
        self.passages.extend(file.passages);
        self.paths.add(path);
        self.files.push(IndexedFile { path: path.to_owned(), passages });
        true
    }

    pub fn finish(&mut self) {
        self.entries.sort_unstable();
        self.entries.shrink_to_fit();
    }

    fn candidates(&self, file: usize, hits: Option<Vec<usize>>) -> Candidates<'_> {
        Candidates { file, passages: &self.passages[self.files[file].passages.clone()], hits }
    }

    /// The files that are named after something, and whether one of them, or of their folders, is called only that.
    pub(super) fn own_files(&self, name: &Name, may_read: impl Fn(&str) -> bool) -> (Vec<Candidates<'_>>, bool) {
        let (files, is_exact) = self.paths.named_after(name, may_read);
        (files.into_iter().map(|file| self.candidates(file, None)).collect(), is_exact)
    }

    /// The files whose text may have a name.
    pub(super) fn mentions(&self, name: &Name, may_read: impl Fn(&str) -> bool) -> Vec<Candidates<'_>> {
        let hits: BTreeSet<_> = name.spellings.iter().flat_map(|words| self.passages_with(words)).collect();
        let located: Vec<_> =
            hits.into_iter().map(|hit| (self.files.partition_point(|file| file.passages.end <= hit), hit)).collect();
        let by_file =
            located.chunk_by(|one, other| one.0 == other.0).filter(|hits| may_read(&self.files[hits[0].0].path));
        by_file
            .map(|hits| {
                let file = hits[0].0;
                self.candidates(file, Some(hits.iter().map(|(_, hit)| hit - self.files[file].passages.start).collect()))
            })
            .collect()
    }

    /// The passages that have all of these words.
    fn passages_with(&self, words: &str) -> Vec<usize> {
        let entries_of = |word| {
            let first = hash(word);
            let from_first = &self.entries[self.entries.partition_point(|entry| *entry < first)..];
            &from_first[..from_first.partition_point(|entry| entry >> 32 == first >> 32)]
        };
        let mut lists: Vec<_> = words.split_whitespace().map(entries_of).collect();
        lists.sort_by_key(|list| list.len());
        let Some((rarest, others)) = lists.split_first() else { return Vec::new() };
        let is_in_all =
            |passage: &u32| others.iter().all(|list| list.binary_search_by_key(passage, |entry| *entry as u32).is_ok());
        rarest.iter().map(|entry| *entry as u32).filter(is_in_all).map(|passage| passage as usize).collect()
    }
}

/// Finds the paths that are named after an item.
#[derive(Default)]
pub(super) struct PathIndex {
    paths: Vec<String>,
    by_word: HashMap<String, Vec<usize>>,
}

impl PathIndex {
    pub fn add(&mut self, path: &str) {
        // An extension says nothing about whose file it is.
        let stem =
            path.rsplit_once('.').filter(|(_, extension)| !extension.contains('/')).map_or(path, |(stem, _)| stem);
        for word in fold(stem).split_whitespace().collect::<BTreeSet<_>>() {
            self.by_word.entry(word.to_owned()).or_default().push(self.paths.len());
        }
        self.paths.push(path.to_owned());
    }

    /// The numbers of the paths that have the name in them, as separate words or run together, and whether any has nothing else.
    pub fn named_after(&self, name: &Name, keep: impl Fn(&str) -> bool) -> (Vec<usize>, bool) {
        let with_word = |word: &str| self.by_word.get(word).map_or(&[][..], Vec::as_slice);
        let with_rarest = |words: &String| words.split_whitespace().map(with_word).min_by_key(|paths| paths.len());
        let possible = name.spellings.iter().filter_map(with_rarest).flatten();
        let joined: String = name.words().collect();
        let spelled_out = possible.filter(|number| name.is_in(&fold(&self.paths[**number])));
        let mut found: Vec<_> =
            spelled_out.chain(with_word(&joined).iter().filter(|_| name.words().count() > 1)).copied().collect();
        found.retain(|number| keep(&self.paths[*number]));
        found.sort_unstable();
        found.dedup();

        // If there is an `acme.md`, then `acme-2024.md` is probably about Acme too, but `acme-labs.md` is not.
        let is_exact = |number: &usize| {
            let mut stems =
                self.paths[*number].split('/').map(|part| part.rsplit_once('.').map_or(part, |(stem, _)| stem));
            stems.any(|stem| fold(stem).replace(' ', "") == joined)
        };
        let is_dated = |number: &usize| {
            let file_name = self.paths[*number].rsplit('/').next().unwrap_or_default();
            fold(file_name).split(' ').any(|word| word.starts_with(|c: char| c.is_ascii_digit()))
        };
        let has_exact = found.iter().any(is_exact);
        if has_exact {
            found.retain(|number| is_exact(number) || is_dated(number));
        }
        (found, has_exact)
    }
}
