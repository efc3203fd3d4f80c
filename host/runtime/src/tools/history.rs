//! The part of `read` that reaches the commits before the run's base, for a grant with `history = true`.
//!
//! A file that the role may not read is left out of every commit, and so is a commit that changed only such files.

use std::collections::HashSet;

use anyhow::Result;
use remit_core::team::PathFilter;
use remit_core::types::{EvidenceSource, FileText, MAX_FILE_BYTES, Refusal, RepoPath, text};
use remit_store::workspace::{Delta, File, Mode, PastCommit, Workspace};

use super::bindings::wit::read::{Commit, Commits, Span};
use super::context::AgentContext;
use super::read::RecordedExcerpt;

const MAX_COMMITS: usize = 30;
pub(super) const MAX_PATHS: usize = 50;
/// How much of a message is listed. `show` gives all of it.
const MAX_MESSAGE_BYTES: usize = 2000;

/// What a commit changed among the files that a role may read, or `None` if it changed only others.
fn visible_deltas(workspace: &Workspace, commit: &PastCommit, readable: &PathFilter) -> Result<Option<Vec<Delta>>> {
    let parent = commit.parent_tree.map_or_else(|| workspace.empty_tree(), Ok)?;
    let (visible, hidden): (Vec<_>, Vec<_>) = workspace
        .deltas(parent, commit.tree)?
        .into_iter()
        .partition(|delta| delta.valid_path().is_some_and(|path| readable.allows(path.as_str())));
    Ok((!visible.is_empty() || hidden.is_empty()).then_some(visible))
}

impl AgentContext {
    /// Checks that the role may read the history, and this path in it.
    fn check_history(&self, path: Option<&str>) -> Result<Option<RepoPath>, Refusal> {
        if !self.grant.reads_history {
            return Err(Refusal::HistoryNotGranted { role: self.role().to_owned() });
        }
        let Some(path) = path.map(|path| path.trim_end_matches('/')).filter(|path| !path.is_empty()) else {
            return Ok(None);
        };
        let path = path.parse()?;
        self.paths().check_readable(&path)?;
        Ok(Some(path))
    }

    pub(super) async fn log(&self, path: Option<String>, after: Option<String>) -> Result<Commits> {
        let path = self.check_history(path.as_deref())?;
        let (base, grant) = (self.run.header.info.base, self.grant.clone());
        let list = move |workspace: &Workspace| {
            let mut commits = Vec::new();
            workspace.visit_history(base, path.as_ref().map(RepoPath::as_str), after.as_deref(), |commit| {
                // A commit that changed only hidden files under `path` would give away that they changed.
                let touches_path = |deltas: &Vec<Delta>| {
                    path.as_ref().is_none_or(|path| deltas.iter().any(|delta| delta.path.starts_with(path.as_str())))
                };
                if let Some(deltas) = visible_deltas(workspace, &commit, &grant.readable)?.filter(touches_path) {
                    commits.push(Commit {
                        id: commit.id.to_string(),
                        author: commit.author,
                        date: commit.at.to_string(),
                        message: text::head_and_tail(commit.message.trim_end(), MAX_MESSAGE_BYTES),
                        paths: deltas.iter().take(MAX_PATHS).map(Delta::name).collect(),
                    });
                }
                Ok(commits.len() <= MAX_COMMITS)
            })?;
            let truncated = commits.len() > MAX_COMMITS;
            commits.truncate(MAX_COMMITS);
            Ok(Commits { commits, truncated })
        };
        self.workspace().search_in_turn(move |workspace| workspace.in_history(list)).await
    }

    pub(super) async fn show(
        &self,
        name: String,
        path: Option<String>,
        lines: Option<Span>,
    ) -> Result<RecordedExcerpt> {
        let path = self.check_history(path.as_deref())?;
        let (base, grant) = (self.run.header.info.base, self.grant.clone());
        let read = move |workspace: &Workspace| {
            let commit = workspace.past_commit(base, name.trim())?;
            let (shown, files, bytes) = match path {
                Some(path) => {
                    let file = workspace
                        .entry(commit.tree, path.as_str())?
                        .filter(|file| file.mode.is_file() || file.mode == Mode::Link);
                    let file = file.ok_or_else(|| Refusal::NoSuchFile { path: path.clone() })?;
                    let bytes = FileText::decode(&workspace.blob(file.object)?).utf8.into_owned();
                    (format!("{}/{path}", commit.id.short()), vec![file], bytes)
                }
                None => {
                    let deltas =
                        visible_deltas(workspace, &commit, &grant.readable)?.ok_or(Refusal::NoSuchCommit { name })?;
                    let (files, bytes) = describe(workspace, &commit, &deltas)?;
                    (commit.id.short(), files, bytes)
                }
            };
            let source = EvidenceSource::History { name: shown, tree: workspace.tree_with(&files)? };
            Ok((source, workspace.store_blob(&bytes)?, bytes))
        };
        let (source, object, bytes) =
            self.workspace().search_in_turn(move |workspace| workspace.in_history(read)).await?;
        self.make_excerpt(source, object, &bytes, lines)
    }
}

/// A commit's message and the diff of these deltas, with the files that the diff shows.
fn describe(workspace: &Workspace, commit: &PastCommit, deltas: &[Delta]) -> Result<(Vec<File>, Vec<u8>)> {
    // The evidence lists the files that a reader must be allowed, and can't hold a file and a folder of the same name.
    let folders: HashSet<_> = deltas.iter().flat_map(|delta| delta.path.ancestors().skip(1)).collect();
    let (left_out, deltas): (Vec<_>, Vec<_>) = deltas.iter().partition(|delta| folders.contains(delta.path.as_path()));
    let files = |side: fn(&Delta) -> Option<_>| -> Vec<_> {
        deltas
            .iter()
            .filter_map(|delta| side(delta).map(|(object, mode)| File { path: delta.name(), object, mode }))
            .collect()
    };
    let (old, new) = (files(|delta| delta.old), files(|delta| delta.new));
    let PastCommit { id, author, at, message, .. } = commit;
    let mut bytes = format!("commit {id}\nAuthor: {author}\nDate: {at}\n\n{}\n\n", message.trim_end()).into_bytes();
    for delta in left_out {
        bytes
            .extend(format!("The file {:?} is not shown, because a folder has that name too.\n", delta.name()).bytes());
    }
    bytes.extend(workspace.readable_patch(workspace.tree_with(&old)?, workspace.tree_with(&new)?)?);
    if bytes.len() > MAX_FILE_BYTES {
        return Err(Refusal::FileTooLargeToRead { bytes: bytes.len(), limit: MAX_FILE_BYTES }.into());
    }
    Ok(([old, new].concat(), bytes))
}
