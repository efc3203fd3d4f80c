//! Searches the text files of a tree, on several threads.

use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Result, anyhow};
use regex::bytes::Regex;
use remit_core::types::ObjectId;

use super::{File, MAX_FILE_BYTES, Workspace, oid};

/// How many files a thread takes at a time.
const BATCH_FILES: usize = 256;
const MAX_THREADS: usize = 8;
/// A longer line is cut down to the part around its first match.
const MAX_LINE_BYTES: usize = 500;
/// As in git, a file is binary if it has a NUL within this many bytes of its start.
const BINARY_PROBE_BYTES: usize = 8000;
const UTF8_BOM: &[u8] = b"\xef\xbb\xbf";

/// A line that matches.
pub struct Hit {
    pub file: File,
    /// The line's number, counting from 1.
    pub line: u32,
    pub text: String,
}

impl Workspace {
    /// Returns the first `limit` matching lines of the files that `keep` accepts, ordered by path.
    pub fn search(
        &self,
        tree: ObjectId,
        regex: &Regex,
        limit: usize,
        keep: impl Fn(&str) -> bool + Sync,
    ) -> Result<Vec<Hit>> {
        let files = self.files(tree)?;
        let batches: Vec<_> = files.chunks(BATCH_FILES).collect();
        let next_batch = AtomicUsize::new(0);
        let hit_count = AtomicUsize::new(0);
        // Batches are taken in order and always finished, so the first hits don't depend on timing.
        let work = || {
            self.with(|repository| {
                let objects = repository.odb()?;
                // Threads that share one `Regex` contend for its scratch space.
                let regex = regex.clone();
                let mut hits = Vec::new();
                while hit_count.load(Ordering::Relaxed) < limit
                    && let Some(batch) = batches.get(next_batch.fetch_add(1, Ordering::Relaxed))
                {
                    let hits_before_batch = hits.len();
                    for file in batch.iter().filter(|file| file.mode.is_file() && keep(&file.path)) {
                        let room = limit - (hits.len() - hits_before_batch);
                        hits.extend(matching_lines(file, objects.read(oid(file.object)?)?.data(), &regex).take(room));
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
        Ok(hits)
    }
}

/// Finds the matching lines of one file. A binary or oversized file has none.
fn matching_lines<'a>(file: &'a File, bytes: &'a [u8], regex: &'a Regex) -> impl Iterator<Item = Hit> + 'a {
    let is_text = bytes.len() <= MAX_FILE_BYTES && !bytes[..bytes.len().min(BINARY_PROBE_BYTES)].contains(&0);
    let bytes = bytes.strip_prefix(UTF8_BOM).unwrap_or(bytes);
    // Most files have no match, and one search of the whole file is the fastest way to find that out.
    let searched = if is_text && regex.is_match(bytes) { bytes } else { &[] };
    searched.split_inclusive(|byte| *byte == b'\n').zip(1..).filter_map(move |(line, number)| {
        let line = line.strip_suffix(b"\n").unwrap_or(line);
        let line = line.strip_suffix(b"\r").unwrap_or(line);
        let start = regex.find(line)?.start();
        let from = if line.len() > MAX_LINE_BYTES { start.saturating_sub(MAX_LINE_BYTES / 3) } else { 0 };
        let text = String::from_utf8_lossy(&line[from..line.len().min(from + MAX_LINE_BYTES)]).into_owned();
        Some(Hit { file: file.clone(), line: number, text })
    })
}
