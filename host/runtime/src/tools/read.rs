//! `read`: lists and reads the files in an agent's view, and opens evidence. Searching, documents, history, dependencies
//! and the overview have files of their own.

use anyhow::Result;
use remit_core::survey;
use remit_core::types::{Evidence, EvidenceSource, FileText, ObjectId, Refusal};
use remit_store::workspace::Workspace;
use serde::{Deserialize, Serialize};

use super::bindings::Bytes;
use super::bindings::wit::read::{
    self, Commits, Document, Excerpt, Extras, Hits, Listing, Passages, Quotes, Span, UnreadList,
};
use super::context::AgentContext;
use super::documents::RecordedDocument;
use super::paths::{FinalLink, parse_glob};
use super::{Agent, Reply};

const MAX_EXCERPT_BYTES: usize = 1 << 20;
const MAX_PATHS: usize = 5000;

/// How a file's content is given to a role.
#[derive(Clone, Copy, PartialEq)]
enum Form {
    ExactBytes,
    Utf8,
}

/// An excerpt as it is journaled.
#[derive(Serialize, Deserialize)]
pub(super) struct RecordedExcerpt {
    path: Option<String>,
    first_line: u32,
    total_lines: u32,
    bytes: Bytes,
    truncated: bool,
    pub uri: String,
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
        let work = context.read_file(&path, lines, Form::ExactBytes);
        let excerpt = context.call("read.read-file", &path, (&path, lines), work).await?;
        Ok(excerpt.map(|excerpt| context.serve(excerpt)).map_err(Into::into))
    }

    async fn read_text(&mut self, path: String, lines: Option<Span>) -> Reply<Excerpt> {
        let context = &*self.context()?;
        let work = context.read_file(&path, lines, Form::Utf8);
        let excerpt = context.call("read.read-text", &path, (&path, lines), work).await?;
        Ok(excerpt.map(|excerpt| context.serve(excerpt)).map_err(Into::into))
    }

    async fn read_base(&mut self, path: String, lines: Option<Span>) -> Reply<Excerpt> {
        let context = &*self.context()?;
        let work = async {
            let (source, object, bytes) = context.file_in(context.base_tree()?, &path).await?;
            context.make_excerpt(source, object, &FileText::decode(&bytes).utf8, lines)
        };
        let excerpt = context.call("read.read-base", &path, (&path, lines), work).await?;
        Ok(excerpt.map(|excerpt| context.serve(excerpt)).map_err(Into::into))
    }

    async fn overview(&mut self, glob: String) -> Reply<String> {
        let context = &*self.context()?;
        Ok(context.call("read.overview", &glob, &glob, context.overview(&glob)).await?.map_err(Into::into))
    }

    async fn guidance(&mut self) -> wasmtime::Result<String> {
        let context = &*self.context()?;
        Ok(context.call("read.guidance", "", (), context.guidance()).await??)
    }

    async fn search(&mut self, regex: String, glob: Option<String>) -> Reply<Hits> {
        let context = &*self.context()?;
        let work = async {
            let Passages { passages, truncated } = context.search(&regex, glob.as_deref(), 0).await?;
            Ok(Hits { hits: passages.into_iter().map(|passage| passage.hit).collect(), truncated })
        };
        let hits = context.call("read.search", &regex, (&regex, &glob), work).await?;
        Ok(hits.map_err(Into::into))
    }

    async fn search_with_context(&mut self, regex: String, glob: Option<String>, lines: u32) -> Reply<Passages> {
        let context = &*self.context()?;
        let work = context.search(&regex, glob.as_deref(), lines);
        let passages = context.call("read.search-with-context", &regex, (&regex, &glob, lines), work).await?;
        Ok(passages.map_err(Into::into))
    }

    async fn read_document(&mut self, path: String, lines: Option<Span>) -> Reply<Document> {
        let context = &*self.context()?;
        let work = context.read_document(&path, lines);
        let document = context.call("read.read-document", &path, (&path, lines), work).await?;
        let serve =
            |RecordedDocument { excerpt, place, unread }| Document { excerpt: context.serve(excerpt), place, unread };
        Ok(document.map(serve).map_err(Into::into))
    }

    async fn search_documents(&mut self, regex: String, glob: Option<String>, lines: u32) -> Reply<Passages> {
        let context = &*self.context()?;
        let work = context.search_documents(&regex, glob.as_deref(), lines);
        let passages = context.call("read.search-documents", &regex, (&regex, &glob, lines), work).await?;
        Ok(passages.map_err(Into::into))
    }

    async fn find_quotes(&mut self, name: String, question: String, limit: u32) -> Reply<Quotes> {
        let context = &*self.context()?;
        let work = context.find_quotes(name.clone(), question.clone(), limit);
        Ok(context.call("read.find-quotes", &name, (&name, &question, limit), work).await?.map_err(Into::into))
    }

    async fn unread_sources(&mut self) -> Reply<UnreadList> {
        let context = &*self.context()?;
        Ok(context.call("read.unread-sources", "", (), context.unread_sources()).await?.map_err(Into::into))
    }

    async fn granted_extras(&mut self) -> wasmtime::Result<Extras> {
        let context = &*self.context()?;
        let work = async {
            Ok(Extras {
                history: context.grant.reads_history,
                dependencies: context.dependency_sources().await.top_folders(),
            })
        };
        Ok(context.call("read.granted-extras", "", (), work).await??)
    }

    async fn log(&mut self, path: Option<String>, after: Option<String>) -> Reply<Commits> {
        let context = &*self.context()?;
        let work = context.log(path.clone(), after.clone());
        let commits = context.call("read.log", path.as_deref().unwrap_or_default(), (&path, &after), work).await?;
        Ok(commits.map_err(Into::into))
    }

    async fn show(&mut self, commit: String, path: Option<String>, lines: Option<Span>) -> Reply<Excerpt> {
        let context = &*self.context()?;
        let work = context.show(commit.clone(), path.clone(), lines);
        let excerpt = context.call("read.show", &commit, (&commit, &path, lines), work).await?;
        Ok(excerpt.map(|excerpt| context.serve(excerpt)).map_err(Into::into))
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

fn page<'a>(mut paths: impl Iterator<Item = &'a str>) -> Listing {
    Listing { paths: paths.by_ref().take(MAX_PATHS).map(str::to_owned).collect(), truncated: paths.next().is_some() }
}

impl AgentContext {
    async fn read_file(&self, path: &str, lines: Option<Span>, form: Form) -> Result<RecordedExcerpt> {
        let (source, object, bytes) = match self.read_dependency(path).await? {
            Some(found) => found,
            None => self.file_in(self.view, path).await?,
        };
        match form {
            Form::ExactBytes => self.make_excerpt(source, object, &bytes, lines),
            Form::Utf8 => self.make_excerpt(source, object, &FileText::decode(&bytes).utf8, lines),
        }
    }

    /// Reads a file that the role may read, and returns its real path, its blob and its bytes.
    pub(super) async fn file_in(&self, tree: ObjectId, path: &str) -> Result<(EvidenceSource, ObjectId, Vec<u8>)> {
        let paths = self.paths_in(tree);
        let path = path.to_owned();
        let read = move |workspace: &Workspace| {
            let path = paths.resolve_readable(&path, FinalLink::Follow)?;
            let file = paths.existing_file(&path.real)?;
            Ok((EvidenceSource::File(path.real), file.object, workspace.blob(file.object)?))
        };
        self.workspace().read_in_turn(read).await
    }

    pub(super) async fn list_files(&self, glob: &str, after: Option<&str>) -> Result<Listing> {
        let globs = parse_glob(glob, &self.paths())?;
        if let Some(found) = self.dependency_files(glob, &globs).await {
            return Ok(page(found.paths.iter().map(|path| path.as_str()).filter(|path| Some(*path) > after)));
        }
        let view = self.view;
        let files = self.workspace().read_in_turn(move |workspace| workspace.files(view)).await?;
        let start = after.map_or(0, |after| files.partition_point(|file| file.path.as_str() <= after));
        let paths = files[start..].iter().map(|file| file.path.as_str());
        Ok(page(paths.filter(|path| globs.matches(path) && self.grant.readable.allows(path))))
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
    pub(super) fn may_open(&self, evidence: &Evidence) -> Result<bool> {
        Ok(match &evidence.source {
            EvidenceSource::File(path) | EvidenceSource::Document { path, .. } => {
                self.paths().check_readable(path).is_ok()
            }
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
            EvidenceSource::Dependency(path) => self.may_read_dependency(path),
            EvidenceSource::History { tree, .. } => self.grant.reads_history && self.may_read_all_of(*tree)?,
        })
    }

    /// Cuts the lines in `span` out of `bytes`, up to the size limit, and cites the lines that it returns.
    pub(super) fn make_excerpt(
        &self,
        mut source: EvidenceSource,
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

        if let EvidenceSource::Document { place, .. } = &mut source {
            let document = survey::Document::new(String::from_utf8_lossy(bytes).into_owned(), Some(place.unit));
            *place = document.place_of((first_line, last_included)).unwrap_or(*place);
        }
        let path = match &source {
            EvidenceSource::File(path) | EvidenceSource::Dependency(path) | EvidenceSource::Document { path, .. } => {
                Some(path.to_string())
            }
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
