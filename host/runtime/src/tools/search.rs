//! The part of `read` that searches files.

use anyhow::Result;
use regex::bytes::{Regex, RegexBuilder};
use remit_core::types::{EvidenceSource, ObjectId, Refusal};
use remit_store::workspace::{self, Query};

use super::bindings::wit::read::{Hit, Passage, Passages};
use super::context::AgentContext;
use super::paths::parse_glob;

const MAX_HITS: usize = 1000;
const MAX_CONTEXT_LINES: u32 = 20;
const MAX_REGEX_BYTES: usize = 8192;
const MAX_COMPILED_REGEX_BYTES: usize = 4 << 20;

fn parse_regex(pattern: &str) -> Result<Regex, Refusal> {
    if pattern.len() > MAX_REGEX_BYTES {
        return Err(Refusal::RegexTooLong { limit: MAX_REGEX_BYTES });
    }
    RegexBuilder::new(pattern)
        .multi_line(true)
        .crlf(true)
        .size_limit(MAX_COMPILED_REGEX_BYTES)
        .build()
        .map_err(|error| Refusal::BadRegex { error: error.to_string() })
}

/// Asking for one hit more than is given shows whether the list is truncated.
pub(super) fn parse_query(pattern: &str, context: u32) -> Result<Query, Refusal> {
    if context > MAX_CONTEXT_LINES {
        return Err(Refusal::TooMuchContext { limit: MAX_CONTEXT_LINES });
    }
    Ok(Query { regex: parse_regex(pattern)?, context: context as usize, limit: MAX_HITS + 1 })
}

pub(super) fn page(mut passages: Vec<Passage>) -> Passages {
    let truncated = passages.len() > MAX_HITS;
    passages.truncate(MAX_HITS);
    Passages { passages, truncated }
}

impl AgentContext {
    /// Finds the matching lines, each with `context` lines on either side.
    pub(super) async fn search(&self, pattern: &str, glob: Option<&str>, context: u32) -> Result<Passages> {
        let query = parse_query(pattern, context)?;
        let glob = glob.unwrap_or_default();
        let globs = parse_glob(glob, &self.paths())?;

        let mut passages = Vec::new();
        let has_oversized_file;
        if let Some(files) = self.dependency_files(glob, &globs).await {
            let found = self.search_dependencies(files, query).await?;
            has_oversized_file = found.has_oversized_file;
            for hit in found.hits {
                let (path, object) = hit.file.clone();
                passages.push(self.passage(path.to_string(), EvidenceSource::Dependency(path), object, hit));
            }
        } else {
            let grant = self.grant.clone();
            let view = self.view;
            let should_search = move |path: &str| globs.matches(path) && grant.readable.allows(path);
            let found =
                self.workspace().search_in_turn(move |workspace| workspace.search(view, &query, should_search)).await?;
            has_oversized_file = found.has_oversized_file;
            for hit in found.hits {
                let source = EvidenceSource::File(hit.file.path.parse()?);
                passages.push(self.passage(hit.file.path.clone(), source, hit.file.object, hit));
            }
        }
        let mut page = page(passages);
        page.truncated |= has_oversized_file;
        Ok(page)
    }

    pub(super) fn passage<T>(
        &self,
        path: String,
        source: EvidenceSource,
        object: ObjectId,
        hit: workspace::Hit<T>,
    ) -> Passage {
        let workspace::Hit { line, text, before, after, .. } = hit;
        Passage { hit: Hit { path, line, text, uri: self.cite(source, object, Some((line, line))) }, before, after }
    }
}
