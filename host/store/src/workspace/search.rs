//! Searches the text files of a tree, on several threads.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use anyhow::{Result, anyhow};
use regex::bytes::Regex;
use remit_core::types::{FileText, ObjectId};

use super::{File, MAX_FILE_BYTES, Workspace, oid};

/// How many files a thread takes at a time.
const BATCH_FILES: usize = 256;
const MAX_THREADS: usize = 8;
/// A longer line is cut down to the part around its first match.
pub const MAX_LINE_BYTES: usize = 500;

/// What to search for.
#[derive(Clone)]
pub struct Query {
    pub regex: Regex,
    /// How many lines to give on each side of a match.
    pub context: usize,
    /// The most matching lines to give.
    pub limit: usize,
}

/// A line that matches.
pub struct Hit<Source = File> {
    pub file: Source,
    /// The line's number, counting from 1.
    pub line: u32,
    pub text: String,
    pub before: Vec<String>,
    pub after: Vec<String>,
}

/// What a search of many files finds.
pub struct Found<Source = File> {
    pub hits: Vec<Hit<Source>>,
    /// Whether there may be more, in a file that is too large for a role to read.
    pub has_oversized_file: bool,
}

impl Workspace {
    /// Returns the first matching lines of the files that `keep` accepts, ordered by path.
    pub fn search(&self, tree: ObjectId, query: &Query, keep: impl Fn(&str) -> bool + Sync) -> Result<Found> {
        let limit = query.limit;
        let files = self.files(tree)?;
        let batches: Vec<_> = files.chunks(BATCH_FILES).collect();
        let next_batch = AtomicUsize::new(0);
        let hit_count = AtomicUsize::new(0);
        let has_oversized_file = AtomicBool::new(false);
        // Batches are taken in order and always finished, so the first hits don't depend on timing.
        let work = || {
            self.with(|repository| {
                let objects = repository.odb()?;
                // Threads that share one `Regex` contend for its scratch space.
                let query = query.clone();
                let mut hits = Vec::new();
                while hit_count.load(Ordering::Relaxed) < limit
                    && let Some(batch) = batches.get(next_batch.fetch_add(1, Ordering::Relaxed))
                {
                    let hits_before_batch = hits.len();
                    for file in batch.iter().filter(|file| file.mode.is_file() && keep(&file.path)) {
                        let blob = objects.read(oid(file.object)?)?;
                        if blob.len() <= MAX_FILE_BYTES {
                            let room = limit - (hits.len() - hits_before_batch);
                            hits.extend(query.hits_in(file, blob.data(), room));
                        } else if query.matches(blob.data()) {
                            has_oversized_file.store(true, Ordering::Relaxed);
                        }
                    }
                    hit_count.fetch_add(hits.len() - hits_before_batch, Ordering::Relaxed);
                }
                Ok(hits)
            })
        };
        let threads = std::thread::available_parallelism().map_or(1, usize::from).min(batches.len()).min(MAX_THREADS);
        let mut hits = std::thread::scope(|scope| {
            let others: Vec<_> = (1..threads).map(|_| scope.spawn(work)).collect();
            let mut hits = work()?;
            for other in others {
                hits.extend(other.join().map_err(|_| anyhow!("a search thread failed"))??);
            }
            anyhow::Ok(hits)
        })?;
        hits.sort_by(|one, other| (&one.file.path, one.line).cmp(&(&other.file.path, other.line)));
        hits.truncate(limit);
        Ok(Found { hits, has_oversized_file: has_oversized_file.into_inner() })
    }
}

impl Query {
    fn matches(&self, bytes: &[u8]) -> bool {
        let text = FileText::decode(bytes);
        !text.is_binary() && self.regex.is_match(&text.utf8)
    }

    /// Finds the first `limit` matching lines of one file. A binary file has none.
    pub fn hits_in<Source: Clone>(&self, file: &Source, bytes: &[u8], limit: usize) -> Vec<Hit<Source>> {
        let text = FileText::decode(bytes);
        if text.is_binary() { Vec::new() } else { self.hits_in_text(file, &text.utf8, limit) }
    }

    pub fn hits_in_text<Source: Clone>(&self, file: &Source, text: &[u8], limit: usize) -> Vec<Hit<Source>> {
        // Most files have no match, and one search of the whole file is the fastest way to find that out.
        if !self.regex.is_match(text) {
            return Vec::new();
        }
        let lines: Vec<_> = text.split_inclusive(|byte| *byte == b'\n').map(without_line_end).collect();
        let shortened = |lines: &[&[u8]]| lines.iter().map(|line| shorten(line, 0)).collect();
        let hit_at = |(index, number): (usize, u32)| {
            let start = self.regex.find(lines[index])?.start();
            Some(Hit {
                file: file.clone(),
                line: number,
                text: shorten(lines[index], start),
                before: shortened(&lines[index.saturating_sub(self.context)..index]),
                after: shortened(&lines[index + 1..lines.len().min(index + 1 + self.context)]),
            })
        };
        (0..lines.len()).zip(1..).filter_map(hit_at).take(limit).collect()
    }
}

fn without_line_end(line: &[u8]) -> &[u8] {
    let line = line.strip_suffix(b"\n").unwrap_or(line);
    line.strip_suffix(b"\r").unwrap_or(line)
}

/// Cuts a long line down to the part around an offset. That part is exact, so that a role can look for it in the file.
fn shorten(line: &[u8], offset: usize) -> String {
    let from = offset.saturating_sub(MAX_LINE_BYTES / 3).min(line.len().saturating_sub(MAX_LINE_BYTES));
    let to = line.len().min(from + MAX_LINE_BYTES);
    // Both ends move outwards to a whole character, which in UTF-8 has at most three bytes after its first.
    let is_inside_character = |at: &usize| line.get(*at).is_some_and(|byte| byte & 0xc0 == 0x80);
    let from = from - (1..=from).rev().take(3).take_while(is_inside_character).count();
    let to = to + (to..).take(3).take_while(is_inside_character).count();
    String::from_utf8_lossy(&line[from..to]).into_owned()
}
