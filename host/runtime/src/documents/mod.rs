//! Gives the text of a run's files, whatever their format, and says what could not be read.

mod corpus;
mod extractor;
mod formats;

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use anyhow::Result;
pub use corpus::Corpus;
pub use extractor::{Extractor, Format};
pub use formats::{by_name as format_by_name, decode_text};
use lru::LruCache;
use remit_core::journal::Header;
use remit_core::survey::{Cause, Document, Flaw, Sources, Unit};
use remit_core::team::Team;
use remit_core::types::{Digest, Evidence, EvidenceSource, ObjectId, RepoPath, lock, text};
use remit_store::home::{ExtractedText, TextCache};
use remit_store::workspace::Workspace;

use self::extractor::Parsed;
use crate::Host;

const MAX_DOCUMENT_BYTES: usize = 256 << 20;
/// How much text a run keeps in memory.
const KEPT_BYTES: usize = 256 << 20;

/// One file, as text.
pub struct Source {
    pub path: RepoPath,
    pub document: Arc<Document>,
    pub flaw: Option<Flaw>,
    original: ObjectId,
    /// The blob that holds the extracted text. It is stored when it is first cited.
    stored_text: OnceLock<ObjectId>,
}

impl Source {
    /// Evidence of these lines. For extracted text it names the original file, and holds the text.
    pub fn evidence(&self, workspace: &Workspace, lines: (u32, u32)) -> Result<Evidence> {
        let path = self.path.clone();
        let Some(place) = self.document.place_of(lines) else {
            return Ok(Evidence { source: EvidenceSource::File(path), object: self.original, lines: Some(lines) });
        };
        let object = match self.stored_text.get() {
            Some(object) => *object,
            None => workspace.store_blob(self.document.text.as_bytes())?,
        };
        self.stored_text.set(object).ok();
        Ok(Evidence { source: EvidenceSource::Document { path, place }, object, lines: Some(lines) })
    }
}

/// The sources that were used last.
struct Recent {
    sources: LruCache<(String, ObjectId), Arc<Source>>,
    bytes: usize,
}

/// The documents of one run.
pub struct Documents {
    host: Host,
    header: Arc<Header>,
    team: Arc<Team>,
    workspace: Arc<Workspace>,
    /// It is made for the first file that is not in the cache.
    extractor: Mutex<Option<Arc<Extractor>>>,
    stop: Arc<AtomicBool>,
    recent: Mutex<Recent>,
    /// The latest that was asked for. The lock is held while one is made.
    corpus: Arc<tokio::sync::Mutex<Option<Arc<Corpus>>>>,
    /// The paths that the survey's journal lists as not read whole, once it has that list.
    listed_unread: OnceLock<HashSet<String>>,
}

impl Documents {
    pub fn new(host: &Host, header: Arc<Header>, team: &Arc<Team>, workspace: Arc<Workspace>) -> Self {
        Self {
            host: host.clone(),
            header,
            team: team.clone(),
            workspace,
            extractor: Mutex::default(),
            stop: Arc::default(),
            recent: Mutex::new(Recent { sources: LruCache::unbounded(), bytes: 0 }),
            corpus: Arc::default(),
            listed_unread: OnceLock::new(),
        }
    }

    /// Ends any reading that is under way.
    pub fn stop(&self) {
        self.stop.store(true, Ordering::Relaxed);
    }

    /// From now on, a source that this account has as read gets all the time that it needs. So the account stays true if
    /// the run is resumed on a slower machine.
    pub fn keep_to(&self, sources: &Sources) {
        self.listed_unread.get_or_init(|| sources.unread.iter().map(|unread| unread.path.clone()).collect());
    }

    /// Reads one file. This blocks. An error is the host's: whatever is wrong with the file is in [`Source::flaw`].
    pub fn read(&self, path: &str, original: ObjectId) -> Result<Arc<Source>> {
        let key = (path.to_owned(), original);
        if let Some(source) = lock(&self.recent).sources.get(&key) {
            return Ok(source.clone());
        }
        let (ExtractedText { text, flaw }, unit) = self.text_of(path, original)?;
        let document = Arc::new(Document::new(text, unit));
        let source = Arc::new(Source { path: path.parse()?, document, flaw, original, stored_text: OnceLock::new() });

        let mut recent = lock(&self.recent);
        if recent.sources.put(key, source.clone()).is_none() {
            recent.bytes += source.document.size();
        }
        while recent.bytes > KEPT_BYTES
            && let Some((_, oldest)) = recent.sources.pop_lru()
        {
            recent.bytes = recent.bytes.saturating_sub(oldest.document.size());
        }
        Ok(source)
    }

    fn text_of(&self, path: &str, original: ObjectId) -> Result<(ExtractedText, Option<Unit>)> {
        let not_read = |flaw| ExtractedText { text: String::new(), flaw: Some(flaw) };
        if self.workspace.blob_size(original)? > MAX_DOCUMENT_BYTES {
            let detail = format!("it is over {}", text::size(MAX_DOCUMENT_BYTES as u64));
            return Ok((not_read(Flaw::new(Cause::TooLarge, detail)), None));
        }
        let bytes = self.workspace.blob_of_any_size(original)?;
        let Some(format) = formats::of(path, &bytes) else { return Ok((formats::decode_text(path, &bytes), None)) };
        let unit = Some(if format == Format::Pdf { Unit::Page } else { Unit::Paragraph });

        let cache = TextCache(self.host.home().clone());
        let key = Digest::of_parts(&[&extractor::DIGEST.0, &[format as u8], &bytes]);
        if let Some(cached) = cache.get(key) {
            return Ok((cached, unit));
        }
        let was_read = self.listed_unread.get().is_some_and(|unread| !unread.contains(path));
        let limit = if was_read { Duration::MAX } else { extractor::time_limit(bytes.len()) };
        let extracted = match self.extractor()?.extract(format, &bytes, limit)? {
            Parsed::Done(extracted) => extracted,
            Parsed::Failed(flaw) => not_read(flaw),
            // That depends on the machine and its load, so it is not cached.
            Parsed::TimedOut(flaw) => return Ok((not_read(flaw), unit)),
        };
        if let Err(error) = cache.put(key, &extracted) {
            tracing::warn!(%error, "couldn't cache a document's text");
        }
        Ok((extracted, unit))
    }

    fn extractor(&self) -> Result<Arc<Extractor>> {
        let mut made = lock(&self.extractor);
        let extractor = match made.take() {
            Some(extractor) => extractor,
            None => Arc::new(Extractor::new(self.host.wasm()?, self.stop.clone())?),
        };
        Ok(made.insert(extractor).clone())
    }
}
