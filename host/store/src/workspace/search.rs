//! Searching the text files of a tree.

use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Result, anyhow};
use regex::bytes::Regex;
use remit_core::types::ObjectId;

use super::{File, MAX_FILE_BYTES, Workspace, oid};

/// Files that one thread takes at a time.
const BATCH: usize = 256;
const MAX_LINE_BYTES: usize = 500;

pub struct Hit {
    pub file: File,
    pub line: u32,
    pub text: String,
}

impl Workspace {
    /// The first `limit` matching lines, in the order of their paths.
    pub fn search(
        &self,
        tree: ObjectId,
        regex: &Regex,
        limit: usize,
        keep: impl Fn(&str) -> bool + Sync,
    ) -> Result<Vec<Hit>> {
        let files = self.files(tree)?;
        let batches: Vec<_> = files.chunks(BATCH).collect();
        let (next, found) = (AtomicUsize::new(0), AtomicUsize::new(0));
        // Batches are taken in order and always finished, so the first hits don't depend on timing.
        let work = || {
            self.with(|repository| {
                let (objects, regex, mut hits) = (repository.odb()?, regex.clone(), Vec::new());
                while found.load(Ordering::Relaxed) < limit
                    && let Some(batch) = batches.get(next.fetch_add(1, Ordering::Relaxed))
                {
                    let before = hits.len();
                    for file in batch.iter().filter(|file| file.mode.is_file() && keep(&file.path)) {
                        let room = limit - (hits.len() - before);
                        hits.extend(matches(file, objects.read(oid(file.object)?)?.data(), &regex).take(room));
                    }
                    found.fetch_add(hits.len() - before, Ordering::Relaxed);
                }
                Ok(hits)
            })
        };
        let threads = std::thread::available_parallelism().map_or(1, usize::from).min(batches.len()).min(8);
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

fn matches<'a>(file: &'a File, bytes: &'a [u8], regex: &'a Regex) -> impl Iterator<Item = Hit> + 'a {
    let is_text = bytes.len() <= MAX_FILE_BYTES && !bytes[..bytes.len().min(8000)].contains(&0);
    let bytes = bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(bytes);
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
