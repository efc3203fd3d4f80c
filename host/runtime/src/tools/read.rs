//! `read`: an agent's view, less what its grant denies.

use anyhow::Result;
use regex::bytes::RegexBuilder;
use remit_core::types::{Evidence, EvidenceSource, Globs, ObjectId, Refusal, RepoPath};
use remit_store::workspace::{File, Mode};
use serde::{Deserialize, Serialize};

use super::bindings::Bytes;
use super::bindings::wit::read::{self, Excerpt, Hit, Hits, Listing, Span};
use super::context::AgentContext;
use super::{Agent, Reply};

const MAX_EXCERPT_BYTES: usize = 1 << 20;
const MAX_PATHS: usize = 5000;
const MAX_HITS: usize = 1000;
const MAX_REGEX_BYTES: usize = 8192;

/// An excerpt as the journal keeps it.
#[derive(Serialize, Deserialize)]
struct Served {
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
        Ok(context
            .call("read.list-files", &glob, (&glob, &after), context.list(&glob, after.as_deref()))
            .await?
            .map_err(Into::into))
    }

    async fn read_file(&mut self, path: String, lines: Option<Span>) -> Reply<Excerpt> {
        let context = &*self.context()?;
        let act = async {
            let file = context.readable(&path)?;
            context.excerpt(
                EvidenceSource::File(file.path.parse()?),
                file.object,
                context.workspace().blob(file.object)?,
                lines,
            )
        };
        Ok(context
            .call("read.read-file", &path, (&path, lines), act)
            .await?
            .map(|served| context.serve(served))
            .map_err(Into::into))
    }

    async fn search(&mut self, regex: String, glob: Option<String>) -> Reply<Hits> {
        let context = &*self.context()?;
        Ok(context
            .call("read.search", &regex, (&regex, &glob), context.search(&regex, glob.as_deref()))
            .await?
            .map_err(Into::into))
    }

    async fn open(&mut self, uri: String, lines: Option<Span>) -> Reply<Excerpt> {
        let context = &*self.context()?;
        let opened = context.run.secret().open(&uri);
        let about = opened.as_ref().map(Evidence::place).unwrap_or_default();
        let act = async { context.open(opened?, lines) };
        Ok(context
            .call("read.open", &about, (&uri, lines), act)
            .await?
            .map(|served| context.serve(served))
            .map_err(Into::into))
    }
}

/// An empty glob is every path, and one like `*.py` matches in any folder.
fn matcher(glob: &str) -> Result<Globs, Refusal> {
    let patterns = match glob.trim() {
        "" => vec!["**".to_owned()],
        bare if !bare.contains('/') && bare.contains(['*', '?']) && !bare.contains("**") => vec![format!("**/{bare}")],
        glob => vec![glob.to_owned()],
    };
    Globs::allowing(&patterns).map_err(|problem| Refusal::BadPattern { problem })
}

impl AgentContext {
    /// The same answer whether or not the file exists, so that a denial tells nothing.
    pub(super) fn check_readable(&self, path: &RepoPath) -> Result<(), Refusal> {
        if self.grant.readable.allows(path.as_str()) {
            return Ok(());
        }
        Err(Refusal::ReadNotGranted { path: path.clone(), role: self.role().to_owned() })
    }

    /// Both the path as given and the path that its links lead to must be in sight.
    pub(super) fn resolve(&self, path: &str, follow: bool) -> Result<(RepoPath, RepoPath)> {
        let given: RepoPath = path.parse()?;
        self.check_readable(&given)?;
        let real = self.workspace().resolve(self.view, &given, follow)?;
        self.check_readable(&real).map_err(|_| Refusal::LinkToUnreadable { path: given.clone() })?;
        Ok((given, real))
    }

    pub(super) fn existing(&self, path: &RepoPath) -> Result<File> {
        match self.workspace().entry(self.view, path.as_str())? {
            Some(file) if matches!(file.mode, Mode::Folder | Mode::Submodule) => {
                Err(Refusal::NotAFile { path: path.clone() }.into())
            }
            Some(file) => Ok(file),
            None => Err(Refusal::NoSuchFile { path: path.clone() }.into()),
        }
    }

    fn readable(&self, path: &str) -> Result<File> {
        self.existing(&self.resolve(path, true)?.1)
    }

    async fn list(&self, glob: &str, after: Option<&str>) -> Result<Listing> {
        let (globs, view) = (matcher(glob)?, self.view);
        let files = self.workspace().off_thread(move |workspace| workspace.files(view)).await?;
        let start = after.map_or(0, |after| files.partition_point(|file| file.path.as_str() <= after));
        let mut paths = files[start..]
            .iter()
            .map(|file| &file.path)
            .filter(|path| globs.matches(path) && self.grant.readable.allows(path));
        Ok(Listing { paths: paths.by_ref().take(MAX_PATHS).cloned().collect(), truncated: paths.next().is_some() })
    }

    async fn search(&self, pattern: &str, glob: Option<&str>) -> Result<Hits> {
        if pattern.len() > MAX_REGEX_BYTES {
            return Err(Refusal::RegexTooLong { limit: MAX_REGEX_BYTES }.into());
        }
        let regex = RegexBuilder::new(pattern).multi_line(true).crlf(true).size_limit(4 << 20).build();
        let regex = regex.map_err(|error| Refusal::BadRegex { error: error.to_string() })?;
        let (globs, grant, view) = (matcher(glob.unwrap_or_default())?, self.grant.clone(), self.view);
        let keep = move |path: &str| globs.matches(path) && grant.readable.allows(path);
        let found =
            self.workspace().off_thread(move |workspace| workspace.search(view, &regex, MAX_HITS + 1, keep)).await?;
        let mut hits = Hits { truncated: found.len() > MAX_HITS, hits: Vec::new() };
        for hit in found.into_iter().take(MAX_HITS) {
            let uri =
                self.cite(EvidenceSource::File(hit.file.path.parse()?), hit.file.object, Some((hit.line, hit.line)));
            hits.hits.push(Hit { path: hit.file.path, line: hit.line, text: hit.text, uri });
        }
        Ok(hits)
    }

    fn open(&self, evidence: Evidence, lines: Option<Span>) -> Result<Served> {
        let workspace = self.workspace();
        let allowed = match &evidence.source {
            EvidenceSource::File(path) => self.check_readable(path).is_ok(),
            EvidenceSource::Output { tree, .. } => self.may_know(*tree)?,
            EvidenceSource::Change(_) => {
                let (before, after) = workspace.sides(evidence.object)?;
                workspace.deltas(before, after)?.iter().all(|delta| self.grant.readable.allows(&delta.name()))
            }
            EvidenceSource::Page(url) => {
                url.parse().is_ok_and(|url| remit_services::fetch::is_allowed(self.grant.fetch.listed(), &url))
            }
            EvidenceSource::Mcp(tool) => self.grant.mcp.allows(tool),
        };
        if !allowed {
            return Err(Refusal::EvidenceNotReadable { place: evidence.place() }.into());
        }
        let lines = lines.or(evidence.lines.map(|(first_line, last_line)| Span { first_line, last_line }));
        self.excerpt(evidence.source.clone(), evidence.object, workspace.evidence(&evidence)?, lines)
    }

    fn excerpt(&self, source: EvidenceSource, object: ObjectId, bytes: Vec<u8>, span: Option<Span>) -> Result<Served> {
        let all = || bytes.split_inclusive(|byte| *byte == b'\n');
        let total_lines = u32::try_from(all().count())?;
        let (first, last) =
            span.map_or((1, total_lines), |span| (span.first_line.max(1), span.last_line.min(total_lines)));
        if span.is_some() && first > last.max(1) {
            return Err(Refusal::NoSuchLines { total: total_lines }.into());
        }
        let (mut served, mut end, mut truncated) = (Vec::new(), first, false);
        for (line, number) in all().zip(1..).skip(first as usize - 1).take_while(|(_, number)| *number <= last) {
            truncated = served.len() + line.len() > MAX_EXCERPT_BYTES;
            if truncated && !served.is_empty() {
                break;
            }
            served.extend(&line[..line.len().min(MAX_EXCERPT_BYTES)]);
            end = number;
            if truncated {
                break;
            }
        }
        let path = if let EvidenceSource::File(path) = &source { Some(path.to_string()) } else { None };
        let uri = self.cite(source, object, (total_lines > 0).then_some((first, end)));
        Ok(Served { path, first_line: first, total_lines, bytes: served.into(), truncated, uri })
    }

    fn serve(&self, Served { path, first_line, total_lines, bytes, truncated, uri }: Served) -> Excerpt {
        path.iter().for_each(|path| self.note_read(path));
        Excerpt { path, first_line, total_lines, bytes: bytes.into(), truncated, uri }
    }
}
