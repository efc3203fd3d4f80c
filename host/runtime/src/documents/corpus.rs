//! Reads every source in a tree once, and indexes it.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use rayon::ThreadPoolBuilder;
use rayon::iter::{IndexedParallelIterator, IntoParallelRefIterator, ParallelIterator};
use remit_core::survey::{Cause, FileEntries, Flaw, Index, ItemNames, Sources, Unread};
use remit_core::types::{ObjectId, Refusal, lock, text};
use remit_store::home::TextCache;
use remit_store::workspace::{File, Mode};

use super::{Documents, formats};
use crate::scheduler::{Observer, StartupStep};

/// Each thread may need all the memory that the extractor is allowed.
const MAX_THREADS: usize = 4;
/// How many files are read before they are added to the index, which is done in the order of their paths.
const BATCH_FILES: usize = 64;
const PROGRESS_INTERVAL: Duration = Duration::from_secs(10);

/// All the sources of one tree that any of the team's roles may read.
pub struct Corpus {
    tree: ObjectId,
    /// The files that have text, by their numbers in `index`.
    pub files: Vec<File>,
    pub index: Index,
    pub items: ItemNames,
    pub sources: Sources,
}

impl Documents {
    pub async fn corpus(self: &Arc<Self>, tree: ObjectId, observer: Observer) -> Result<Arc<Corpus>> {
        let mut latest = self.corpus.clone().lock_owned().await;
        if let Some(corpus) = latest.as_ref().filter(|corpus| corpus.tree == tree) {
            return Ok(corpus.clone());
        }
        let documents = self.clone();
        let make = move || Ok(latest.insert(Arc::new(documents.read_all(tree, &observer)?)).clone());
        tokio::task::spawn_blocking(make).await?
    }

    fn is_source(&self, path: &str) -> bool {
        let is_own = self.header.survey.iter().flat_map(|plan| &plan.own_files).any(|own| own == path);
        !is_own && !formats::is_litter(path) && self.team.any_role_may_read(path)
    }

    /// The regular files among the sources, and the sources that can't be opened at all.
    fn list(&self, tree: ObjectId) -> Result<(Vec<File>, Vec<Unread>)> {
        let mut unread = self.workspace.unlisted(tree)?;
        unread.extend(self.header.survey.iter().flat_map(|plan| &plan.not_taken).cloned());
        // What is in a folder that can't be listed may be a source, whatever the folder is called.
        unread.retain(|unread| unread.path.ends_with('/') || self.is_source(&unread.path));
        let may_hold_sources = |file: &File| {
            matches!(file.mode, Mode::Link | Mode::Submodule)
                && self.team.roles.values().any(|role| role.grant.readable.may_allow_through(&file.path))
                && !formats::is_litter(&file.path)
        };
        let mut files = Vec::new();
        for file in
            self.workspace.files(tree)?.iter().filter(|file| self.is_source(&file.path) || may_hold_sources(file))
        {
            let why_not = match file.mode {
                Mode::Link if self.leads_to_a_file(tree, &file.path)? => continue,
                Mode::Link => "it is a link that leads out of the folder, or to nothing",
                Mode::Submodule => "it is a submodule",
                _ => {
                    files.push(file.clone());
                    continue;
                }
            };
            unread.push(Flaw::new(Cause::Inaccessible, why_not).at(&file.path));
        }
        Ok((files, unread))
    }

    /// Whether a link leads to something in the tree, which is then read under its own name.
    fn leads_to_a_file(&self, tree: ObjectId, link: &str) -> Result<bool> {
        match self.workspace.resolve(tree, &link.parse()?, true) {
            Ok(target) => Ok(self.workspace.entry(tree, target.as_str())?.is_some()),
            Err(error) if error.is::<Refusal>() => Ok(false),
            Err(error) => Err(error),
        }
    }

    fn read_all(&self, tree: ObjectId, observer: &Observer) -> Result<Corpus> {
        let (files, unread) = self.list(tree)?;
        // A file that is listed already, and is in the tree too, has edits that the run lacks.
        let edited: HashMap<_, _> = unread.iter().map(|unread| (unread.path.clone(), unread.flaw.clone())).collect();
        let items = ItemNames::new(&self.header.order.items);
        let read = |file: &File| {
            ensure!(!self.stop.load(Ordering::Relaxed), "the run has stopped");
            let source = self.read(&file.path, file.object)?;
            let text = &source.document.text;
            Ok(((!text.trim().is_empty()).then(|| FileEntries::new(&file.path, text, &items)), source.flaw.clone()))
        };
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let threads = ThreadPoolBuilder::new().num_threads(cores.min(MAX_THREADS)).build()?;

        let mut corpus = Corpus {
            tree,
            files: Vec::new(),
            index: Index::default(),
            items: ItemNames::default(),
            sources: Sources { read: 0, unread },
        };
        let mut last_report = Instant::now();
        for (number, batch) in files.chunks(BATCH_FILES).enumerate() {
            if last_report.elapsed() > PROGRESS_INTERVAL {
                last_report = Instant::now();
                let note = format!("read {} of {}", number * BATCH_FILES, text::count(files.len(), "source"));
                observer.notify(StartupStep::Note(&note));
            }
            let results = threads.install(|| batch.par_iter().with_max_len(1).map(read).collect::<Result<Vec<_>>>())?;
            for (file, (entries, flaw)) in batch.iter().zip(results) {
                corpus.add(file, entries, flaw.or_else(|| edited.get(&file.path).cloned()));
            }
        }
        corpus.index.finish();
        corpus.items = items;
        corpus.sources.unread.sort_by(|one, other| one.path.cmp(&other.path));
        corpus.sources.unread.dedup_by(|one, other| one.path == other.path);
        if self.header.survey.is_some() {
            self.keep_to(&corpus.sources);
        }
        if lock(&self.extractor).is_some() {
            TextCache(self.host.home().clone()).prune(Duration::MAX);
        }
        Ok(corpus)
    }
}

impl Corpus {
    fn add(&mut self, file: &File, entries: Option<FileEntries>, mut flaw: Option<Flaw>) {
        if let Some(entries) = entries {
            if self.index.add(&file.path, entries) {
                self.files.push(file.clone());
            } else {
                flaw = Some(Flaw::new(Cause::TooLarge, "the sources before it fill the limit of 200 million words"));
            }
        }
        match flaw {
            Some(flaw) => self.sources.unread.push(flaw.at(&file.path)),
            None => self.sources.read += 1,
        }
    }
}
