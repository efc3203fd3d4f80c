//! Makes edits to an agent's draft, and holds each of them to the role's grant and the task's paths.

use anyhow::Result;
use remit_core::journal::Record;
use remit_core::types::{ObjectId, Refusal, RepoPath, text};
use remit_exec::checks::Written;
use remit_store::workspace::{File, MAX_FILE_BYTES, Mode};

use super::context::AgentContext;
use super::paths::{FinalLink, ResolvedPath};

/// The longest name of a file or folder that common file systems allow.
const MAX_NAME_BYTES: usize = 255;
/// How many of the files that a command wrote, and that were not kept, get a line of their own.
const MAX_LEFT_OUT_LISTED: usize = 20;

/// What became of a command's writes.
pub(super) struct Kept {
    /// The view with those that were kept.
    pub tree: ObjectId,
    pub bytes: usize,
    /// Tells the role what was kept, and what was not.
    pub notes: String,
    /// A sentence for each change that was not kept, and that no ignore rule covers.
    pub left_out: Vec<String>,
}

impl AgentContext {
    /// Makes the tree that an edit produced the agent's view.
    ///
    /// That tree is the call's journaled result, so a resume or a replay doesn't need to make the edit again.
    pub(super) fn update_view(&mut self, tree: ObjectId) {
        if tree == self.view {
            return;
        }
        self.view = tree;
        self.commands_run.clear();
        if !self.call_log.is_repeating() {
            self.run.journal.record(Record::Edited { agent: self.assignment.agent, head: self.assignment.head, tree });
        }
    }

    /// Refuses a path that the role's grant or the task's paths don't allow it to write.
    pub(super) fn check_writable(&self, path: &RepoPath) -> Result<(), Refusal> {
        self.paths().check_readable(path)?;
        if let Some(place) = self.grant.write.policy_against(path.as_str()) {
            return Err(Refusal::OutsidePolicy { path: path.clone(), place: place.to_owned() });
        }
        if !self.grant.write.allows(path.as_str()) {
            return Err(Refusal::WriteNotGranted { path: path.clone(), role: self.role().to_owned() });
        }
        match self.assignment.scopes.iter().find(|scope| !scope.matches(path.as_str())) {
            Some(scope) => Err(Refusal::OutsideTaskPaths { path: path.clone(), patterns: scope.patterns().to_vec() }),
            None => Ok(()),
        }
    }

    /// Returns the real path behind `path`. The role must be allowed to write to both.
    pub(super) fn resolve_writable(&self, path: &str, final_link: FinalLink) -> Result<RepoPath> {
        let ResolvedPath { given, real } = self.paths().resolve_readable(path, final_link)?;
        self.check_writable(&given)?;
        self.check_writable(&real)?;
        Ok(real)
    }

    /// Checks that a file can be put at `path` in `tree`. Returns the file that is there already, if any.
    pub(super) fn check_destination(&self, tree: ObjectId, path: &RepoPath) -> Result<Option<File>> {
        let name = path.as_str();
        if name.split('/').any(|part| part.len() > MAX_NAME_BYTES) {
            return Err(Refusal::NameTooLong { limit: MAX_NAME_BYTES }.into());
        }
        for (slash, _) in name.match_indices('/') {
            let parent = &name[..slash];
            if self.workspace().entry(tree, parent)?.is_some_and(|entry| entry.mode != Mode::Folder) {
                return Err(Refusal::NotAFolder { path: parent.to_owned() }.into());
            }
        }
        match self.workspace().entry(tree, name)? {
            Some(file) if matches!(file.mode, Mode::Folder | Mode::Submodule) => {
                Err(Refusal::NotAFile { path: path.clone() }.into())
            }
            found => Ok(found),
        }
    }

    /// Stores `bytes` as the content of `path`. An existing file keeps its mode, and a new script is executable.
    pub(super) fn file_with(&self, path: &RepoPath, bytes: &[u8]) -> Result<File> {
        if bytes.len() > MAX_FILE_BYTES {
            return Err(Refusal::FileTooLargeToWrite { limit: MAX_FILE_BYTES }.into());
        }
        // `#![…]` starts a Rust file, and is no script.
        let is_script = bytes.strip_prefix(b"#!").is_some_and(|rest| rest.trim_ascii_start().starts_with(b"/"));
        let mode = match self.check_destination(self.view, path)? {
            Some(existing) => existing.mode,
            None if is_script => Mode::Executable,
            None => Mode::Plain,
        };
        let mut file = [File { path: path.to_string(), object: self.workspace().store_blob(bytes)?, mode }];
        self.workspace().normalise_line_ends(self.view, &mut file)?;
        let [file] = file;
        Ok(file)
    }

    /// Puts what a command wrote into a copy of the view, as far as the role could have made those edits itself.
    pub(super) fn keep(&self, written: Written) -> Result<Kept> {
        let mut left_out: Vec<_> = written.left_out.iter().map(|(path, why)| (path.clone(), why.to_string())).collect();
        let mut is_allowed =
            |path: &str, checked: Result<()>| match checked.map_err(|error| error.downcast::<Refusal>()) {
                Ok(()) => Ok(true),
                Err(refusal) => {
                    left_out.push((path.to_owned(), refusal?.to_string()));
                    anyhow::Ok(false)
                }
            };
        let check_writable = |path: &str| -> Result<RepoPath> {
            let path = path.parse()?;
            self.check_writable(&path)?;
            Ok(path)
        };

        let mut removed = Vec::new();
        for path in written.removed {
            if is_allowed(&path, check_writable(&path).map(drop))? {
                removed.push(path);
            }
        }
        let without_removed = self.workspace().edit(self.view, &removed, &[])?;
        let mut files = Vec::new();
        for file in written.files {
            let checked = check_writable(&file.path).and_then(|path| self.check_destination(without_removed, &path));
            if is_allowed(&file.path, checked.map(drop))? {
                files.push(file);
            }
        }

        self.workspace().normalise_line_ends(self.view, &mut files)?;

        let mut notes = String::new();
        if !files.is_empty() {
            notes += &format!("[remit kept in your draft: {}]\n", text::list(files.iter().map(|file| &file.path)));
        }
        if !removed.is_empty() {
            notes += &format!("[remit removed from your draft: {}]\n", text::list(&removed));
        }
        if !written.ignored.is_empty() {
            notes +=
                &format!("[remit did not keep what the base's .gitignore covers: {}]\n", text::list(&written.ignored));
        }
        let describe = |(path, why): &(String, String)| format!("did not keep `{}`: {why}", text::one_line(path, 200));
        let mut sentences: Vec<_> = left_out.iter().take(MAX_LEFT_OUT_LISTED).map(describe).collect();
        if left_out.len() > MAX_LEFT_OUT_LISTED {
            sentences.push(format!("did not keep {} more", left_out.len() - MAX_LEFT_OUT_LISTED));
        }
        notes.extend(sentences.iter().map(|sentence| format!("[remit {sentence}]\n")));
        let tree = self.workspace().edit(without_removed, &[], &files)?;
        Ok(Kept { tree, bytes: written.bytes, notes, left_out: sentences })
    }
}
