//! `read`: lists, reads and searches the files in an agent's view, and opens evidence.

use anyhow::Result;
use regex::bytes::{Regex, RegexBuilder};
use remit_core::types::{Evidence, EvidenceSource, Globs, ObjectId, Refusal};
use remit_store::workspace::Workspace;
use serde::{Deserialize, Serialize};

use super::bindings::Bytes;
use super::bindings::wit::read::{self, Excerpt, Hit, Hits, Listing, Span};
use super::context::AgentContext;
use super::paths::FinalLink;
use super::{Agent, Reply};

const MAX_EXCERPT_BYTES: usize = 1 << 20;
const MAX_PATHS: usize = 5000;
const MAX_HITS: usize = 1000;
const MAX_REGEX_BYTES: usize = 8192;
const MAX_COMPILED_REGEX_BYTES: usize = 4 << 20;

/// An excerpt as it is journaled.
#[derive(Serialize, Deserialize)]
struct RecordedExcerpt {
    path: Option<String>,
    first_line: u32,
    total_lines: u32,
    bytes: Bytes,
    truncated: bool,
    uri: String,
}

impl read::Host for Agent {
    async fn list_files(&mut self, glob: String, after: Option<String>) -> Reply<Listing> {
        let context = &*self.context()?;
        let work = context.list_files(&glob, after.as_deref());
        let listing = context.call("read.list-files", &glob, (&glob, &after), work).await?;
        Ok(listing.map_err(Into::into))
    }

    async fn read_file(&mut self, path: String, lines: Option<Span>) -> Reply<Excerpt> {
        let context = &*self.context()?;
        let work = context.read_file(&path, lines);
        let excerpt = context.call("read.read-file", &path, (&path, lines), work).await?;
        Ok(excerpt.map(|excerpt| context.serve(excerpt)).map_err(Into::into))
    }

    async fn search(&mut self, regex: String, glob: Option<String>) -> Reply<Hits> {
        let context = &*self.context()?;
        let work = context.search(&regex, glob.as_deref());
        let hits = context.call("read.search", &regex, (&regex, &glob), work).await?;
        Ok(hits.map_err(Into::into))
    }

    async fn open(&mut self, uri: String, lines: Option<Span>) -> Reply<Excerpt> {
        let context = &*self.context()?;
        let evidence = context.run.secret().verify(&uri);
        let about = evidence.as_ref().map(Evidence::location).unwrap_or_default();
        let work = async { context.open_evidence(evidence?, lines) };
        let excerpt = context.call("read.open", &about, (&uri, lines), work).await?;
        Ok(excerpt.map(|excerpt| context.serve(excerpt)).map_err(Into::into))
    }
}

/// Parses a role's glob. An empty one matches every path, and one like `*.py` matches in any folder.
fn parse_glob(glob: &str) -> Result<Globs, Refusal> {
    let glob = glob.trim();
    let is_file_name_pattern = glob.contains(['*', '?']) && !glob.contains('/') && !glob.contains("**");
    let pattern = if glob.is_empty() {
        "**".to_owned()
    } else if is_file_name_pattern {
        format!("**/{glob}")
    } else {
        glob.to_owned()
    };
    Globs::allowing(&[pattern]).map_err(|problem| Refusal::BadPattern { problem })
}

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

impl AgentContext {
    async fn read_file(&self, path: &str, lines: Option<Span>) -> Result<RecordedExcerpt> {
        let paths = self.paths();
        let path = path.to_owned();
        let read = move |workspace: &Workspace| {
            let path = paths.resolve_readable(&path, FinalLink::Follow)?;
            let file = paths.existing_file(&path.real)?;
            let bytes = workspace.blob(file.object)?;
            Ok((file, bytes))
        };
        let (file, bytes) = self.workspace().read_in_turn(read).await?;
        self.make_excerpt(EvidenceSource::File(file.path.parse()?), file.object, &bytes, lines)
    }

    async fn list_files(&self, glob: &str, after: Option<&str>) -> Result<Listing> {
        let globs = parse_glob(glob)?;
        let view = self.view;
        let files = self.workspace().read_in_turn(move |workspace| workspace.files(view)).await?;
        let start = after.map_or(0, |after| files.partition_point(|file| file.path.as_str() <= after));
        let mut matching = files[start..]
            .iter()
            .map(|file| &file.path)
            .filter(|path| globs.matches(path) && self.grant.readable.allows(path));
        let paths = matching.by_ref().take(MAX_PATHS).cloned().collect();
        Ok(Listing { paths, truncated: matching.next().is_some() })
    }

    async fn search(&self, pattern: &str, glob: Option<&str>) -> Result<Hits> {
        let regex = parse_regex(pattern)?;
        let globs = parse_glob(glob.unwrap_or_default())?;
        let grant = self.grant.clone();
        let view = self.view;
        let should_search = move |path: &str| globs.matches(path) && grant.readable.allows(path);
        // Asking for one extra hit shows whether the list is truncated.
        let found = self
            .workspace()
            .search_in_turn(move |workspace| workspace.search(view, &regex, MAX_HITS + 1, should_search))
            .await?;

        let truncated = found.len() > MAX_HITS;
        let mut hits = Vec::new();
        for hit in found.into_iter().take(MAX_HITS) {
            let source = EvidenceSource::File(hit.file.path.parse()?);
            let uri = self.cite(source, hit.file.object, Some((hit.line, hit.line)));
            hits.push(Hit { path: hit.file.path, line: hit.line, text: hit.text, uri });
        }
        Ok(Hits { hits, truncated })
    }

    /// Returns the given lines of a piece of evidence or, by default, the lines that it cites.
    fn open_evidence(&self, evidence: Evidence, lines: Option<Span>) -> Result<RecordedExcerpt> {
        if !self.may_open(&evidence)? {
            return Err(Refusal::EvidenceNotReadable { place: evidence.location() }.into());
        }
        let cited_lines = evidence.lines.map(|(first_line, last_line)| Span { first_line, last_line });
        let bytes = self.workspace().evidence(&evidence)?;
        self.make_excerpt(evidence.source, evidence.object, &bytes, lines.or(cited_lines))
    }

    /// Whether the role's own grant covers the source of the evidence. Holding the link is not enough.
    fn may_open(&self, evidence: &Evidence) -> Result<bool> {
        Ok(match &evidence.source {
            EvidenceSource::File(path) => self.paths().check_readable(path).is_ok(),
            EvidenceSource::Output { tree, .. } => self.may_read_all_of(*tree)?,
            EvidenceSource::Change(_) => {
                let (before, after) = self.workspace().trees_before_and_after(evidence.object)?;
                let deltas = self.workspace().deltas(before, after)?;
                deltas.iter().all(|delta| self.grant.readable.allows(&delta.name()))
            }
            EvidenceSource::Page(url) => {
                url.parse().is_ok_and(|url| remit_services::fetch::is_allowed(self.grant.fetch.listed(), &url))
            }
            EvidenceSource::Mcp(tool) => self.grant.mcp.allows(tool),
        })
    }

    /// Cuts the lines in `span` out of `bytes`, up to the size limit, and cites the lines that it returns.
    fn make_excerpt(
        &self,
        source: EvidenceSource,
        object: ObjectId,
        bytes: &[u8],
        span: Option<Span>,
    ) -> Result<RecordedExcerpt> {
        let lines = || bytes.split_inclusive(|byte| *byte == b'\n');
        let total_lines = u32::try_from(lines().count())?;
        let (first_line, last_line) = match span {
            Some(span) => (span.first_line.max(1), span.last_line.min(total_lines)),
            None => (1, total_lines),
        };
        // Line 1 of an empty file may be asked for, and is empty.
        if first_line > last_line.max(1) {
            return Err(Refusal::NoSuchLines { total: total_lines }.into());
        }

        let mut content = Vec::new();
        let mut last_included = first_line;
        let mut truncated = false;
        for (number, line) in (first_line..=last_line).zip(lines().skip(first_line as usize - 1)) {
            if content.len() + line.len() > MAX_EXCERPT_BYTES {
                truncated = true;
                // An excerpt holds whole lines, unless its first line alone is too long.
                if content.is_empty() {
                    content.extend_from_slice(&line[..MAX_EXCERPT_BYTES]);
                }
                break;
            }
            content.extend_from_slice(line);
            last_included = number;
        }

        let path = match &source {
            EvidenceSource::File(path) => Some(path.to_string()),
            _ => None,
        };
        let uri = self.cite(source, object, (total_lines > 0).then_some((first_line, last_included)));
        Ok(RecordedExcerpt { path, first_line, total_lines, bytes: content.into(), truncated, uri })
    }

    /// Converts an excerpt for the role, and marks its file as read. This also runs for an excerpt from the journal,
    /// so a resumed agent has the same set of files read.
    fn serve(&self, excerpt: RecordedExcerpt) -> Excerpt {
        let RecordedExcerpt { path, first_line, total_lines, bytes, truncated, uri } = excerpt;
        if let Some(path) = &path {
            self.mark_as_read(path);
        }
        Excerpt { path, first_line, total_lines, bytes: bytes.into(), truncated, uri }
    }
}
