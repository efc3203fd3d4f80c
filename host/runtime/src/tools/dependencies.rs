//! The part of `read` that reaches the source of installed dependencies, for a grant with `dependencies = true`.
//!
//! The grant's `deny` applies to these files. Its `paths` doesn't, as that lists parts of the repository.

use std::path::Path;

use anyhow::Result;
use remit_core::types::{EvidenceSource, Globs, ObjectId, Refusal, RepoPath};
use remit_exec::checks::DependencySources;
use remit_store::blocking;
use remit_store::workspace::{Found, Hit, Query, Workspace};

use super::context::AgentContext;

/// Some files of the dependencies, and where to read them.
pub(super) struct DependencyFiles {
    sources: DependencySources,
    pub paths: Vec<RepoPath>,
}

impl AgentContext {
    pub(super) fn may_read_dependency(&self, path: &RepoPath) -> bool {
        self.grant.reads_dependencies && !self.grant.readable.denies(path.as_str())
    }

    /// The dependencies that the agent's commands use. There are none without the grant.
    pub(super) async fn dependency_sources(&self) -> DependencySources {
        if !self.grant.reads_dependencies || self.run.checker.runner.is_none() {
            return DependencySources::default();
        }
        let (view, head, installed_draft) = (self.view, self.assignment.head, self.installed_draft);
        self.run
            .spawn_and_wait(move |run| {
                Box::pin(async move {
                    let installed_from = run.checker.environment_for_role(head, installed_draft)?;
                    run.checker.make_environment(installed_from).await?;
                    run.checker.runner()?.dependency_sources(view, installed_from).await
                })
            })
            .await
    }

    /// Reads a dependency's file, and stores it as evidence. Returns `None` if the path names no such file.
    pub(super) async fn read_dependency(&self, path: &str) -> Result<Option<(EvidenceSource, ObjectId, Vec<u8>)>> {
        let Some(path) = path.parse().ok().filter(|path| self.may_read_dependency(path)) else { return Ok(None) };
        if self.workspace().entry(self.view, path.as_str())?.is_some() {
            return Ok(None);
        }
        let sources = self.dependency_sources().await;
        let Some((real, bytes)) = blocking(|| sources.read(&path))? else { return Ok(None) };
        if !self.may_read_dependency(&real) {
            return Err(Refusal::LinkToUnreadable { path }.into());
        }
        Ok(Some((EvidenceSource::Dependency(real), self.workspace().store_blob(&bytes)?, bytes)))
    }

    /// The files that a glob matches, if it starts with a folder of dependencies.
    pub(super) async fn dependency_files(&self, glob: &str, globs: &Globs) -> Option<DependencyFiles> {
        let parts = glob
            .trim()
            .trim_start_matches("./")
            .split('/')
            .take_while(|part| !part.is_empty() && !part.contains(['*', '?', '[', '{']));
        let start: RepoPath = parts.collect::<Vec<_>>().join("/").parse().ok()?;
        let sources = self.dependency_sources().await;
        sources.top_folders().iter().find(|top| Path::new(start.as_str()).starts_with(top))?;
        let mut paths = blocking(|| sources.files_below(start.as_str()));
        paths.retain(|path| globs.matches(path.as_str()) && self.may_read_dependency(path));
        Some(DependencyFiles { sources, paths })
    }

    /// Searches these files, and stores each that has a hit as evidence.
    pub(super) async fn search_dependencies(
        &self,
        files: DependencyFiles,
        query: Query,
    ) -> Result<Found<(RepoPath, ObjectId)>> {
        let grant = self.grant.clone();
        let search = move |workspace: &Workspace| {
            let mut hits = Vec::new();
            let mut has_oversized_file = false;
            for path in files.paths {
                let read = files.sources.read(&path);
                // Such a file may be of any size, so it isn't read to find out whether it does match.
                if let Err(Refusal::FileTooLargeToRead { .. }) = read
                    && let Some(real) = files.sources.resolve_if_text(&path)
                {
                    has_oversized_file |= !grant.readable.denies(real.as_str());
                }
                let Ok(Some((real, bytes))) = read else { continue };
                let found = query.hits_in(&(), &bytes, query.limit - hits.len());
                if found.is_empty() || grant.readable.denies(real.as_str()) {
                    continue;
                }
                let file = (path, workspace.store_blob(&bytes)?);
                hits.extend(found.into_iter().map(|Hit { line, text, before, after, .. }| Hit {
                    file: file.clone(),
                    line,
                    text,
                    before,
                    after,
                }));
                if hits.len() == query.limit {
                    break;
                }
            }
            Ok(Found { hits, has_oversized_file })
        };
        self.workspace().search_in_turn(search).await
    }
}
