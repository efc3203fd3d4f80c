//! The part of `read` that gives the text of documents.

use std::sync::Arc;

use anyhow::Result;
use remit_core::survey::{Cause, Unread, find_quotes};
use remit_core::types::{Evidence, EvidenceSource, Refusal, json};
use remit_store::workspace::Workspace;
use serde::{Deserialize, Serialize};

use super::bindings::wit::read::{Passages, Quote, Quotes, Span, UnreadList, UnreadSource};
use super::context::AgentContext;
use super::paths::{FinalLink, parse_glob};
use super::read::RecordedExcerpt;
use super::search::{page, parse_query};
use crate::documents::Corpus;
use crate::scheduler::Observer;

const MAX_QUOTES: u32 = 100;
const MAX_UNREAD_LISTED: usize = 1000;
/// A name is at most an item's length, and a question a goal's.
const MAX_QUESTION_BYTES: usize = 1 << 20;

/// A document as it is journaled.
#[derive(Serialize, Deserialize)]
pub(super) struct RecordedDocument {
    pub excerpt: RecordedExcerpt,
    pub place: Option<String>,
    pub unread: Option<UnreadSource>,
}

impl From<Unread> for UnreadSource {
    fn from(Unread { path, flaw }: Unread) -> Self {
        Self { path, cause: json::value(flaw.cause).as_str().unwrap_or_default().to_owned(), detail: flaw.detail }
    }
}

impl AgentContext {
    async fn corpus(&self) -> Result<Arc<Corpus>> {
        self.run.documents.corpus(self.view, Observer::default()).await
    }

    pub(super) async fn read_document(&self, path: &str, lines: Option<Span>) -> Result<RecordedDocument> {
        let paths = self.paths();
        let documents = self.run.documents.clone();
        let path = path.to_owned();
        let read = move |workspace: &Workspace| {
            let file = paths.existing_file(&paths.resolve_readable(&path, FinalLink::Follow)?.real)?;
            let source = documents.read(&file.path, file.object)?;
            Ok((source.evidence(workspace, (1, 1))?, source))
        };
        let (Evidence { source: kind, object, .. }, source) = self.workspace().search_in_turn(read).await?;
        let excerpt = self.make_excerpt(kind, object, source.document.text.as_bytes(), lines)?;
        let place = match self.run.secret().verify(&excerpt.uri)?.source {
            EvidenceSource::Document { place, .. } => Some(place.to_string()),
            _ => None,
        };
        Ok(RecordedDocument {
            excerpt,
            place,
            unread: source.flaw.clone().map(|flaw| flaw.at(source.path.as_str()).into()),
        })
    }

    pub(super) async fn search_documents(&self, pattern: &str, glob: Option<&str>, context: u32) -> Result<Passages> {
        let query = parse_query(pattern, context)?;
        let globs = parse_glob(glob.unwrap_or_default(), &self.paths())?;
        let corpus = self.corpus().await?;
        let documents = self.run.documents.clone();
        let grant = self.grant.clone();
        let search = move |workspace: &Workspace| {
            let mut found = Vec::new();
            for file in
                corpus.files.iter().filter(|file| globs.matches(&file.path) && grant.readable.allows(&file.path))
            {
                let source = documents.read(&file.path, file.object)?;
                for hit in query.hits_in_text(&file.path, source.document.text.as_bytes(), query.limit - found.len()) {
                    found.push((source.evidence(workspace, (hit.line, hit.line))?, hit));
                }
                if found.len() == query.limit {
                    break;
                }
            }
            Ok(found)
        };
        let found = self.workspace().search_in_turn(search).await?.into_iter();
        Ok(page(
            found
                .map(|(evidence, hit)| self.passage(hit.file.clone(), evidence.source, evidence.object, hit))
                .collect(),
        ))
    }

    pub(super) async fn find_quotes(&self, name: String, question: String, limit: u32) -> Result<Quotes> {
        if limit > MAX_QUOTES || name.len() + question.len() > MAX_QUESTION_BYTES {
            return Err(Refusal::TooManyQuotes { limit: MAX_QUOTES }.into());
        }
        let corpus = self.corpus().await?;
        let documents = self.run.documents.clone();
        let grant = self.grant.clone();
        let secret = *self.run.secret();
        let find = move |workspace: &Workspace| {
            let source_of = |file: usize| documents.read(&corpus.files[file].path, corpus.files[file].object);
            let may_read = |path: &str| grant.readable.allows(path);
            let found =
                find_quotes((&corpus.index, &corpus.items), (&name, &question), limit as usize, may_read, |file| {
                    Ok::<_, anyhow::Error>(source_of(file)?.document.clone())
                })?;
            let mut quotes = Vec::new();
            for remit_core::survey::Quote { file, lines, score, text, sentence, value, .. } in found.quotes {
                let uri = secret.sign(&source_of(file)?.evidence(workspace, lines)?);
                quotes.push(Quote { path: corpus.files[file].path.clone(), text, sentence, value, score, uri });
            }
            Ok(Quotes { quotes, is_mentioned: found.is_mentioned, keywords: found.keywords })
        };
        self.workspace().search_in_turn(find).await
    }

    pub(super) async fn unread_sources(&self) -> Result<UnreadList> {
        let corpus = self.corpus().await?;
        let readable = &self.grant.readable;
        let (visible, hidden): (Vec<_>, Vec<_>) =
            corpus.sources.unread.iter().partition(|unread| readable.allows(&unread.path));
        // A folder or a link may hold files that the role may read, even if its own name is outside the grant.
        let may_hold_sources =
            |unread: &&Unread| unread.flaw.cause == Cause::Inaccessible && readable.may_allow_through(&unread.path);
        let count = u32::try_from(visible.len() + hidden.into_iter().filter(may_hold_sources).count())?;
        Ok(UnreadList {
            sources: visible.into_iter().take(MAX_UNREAD_LISTED).cloned().map(Into::into).collect(),
            count,
        })
    }
}
