//! `write`: edits an agent's private draft.
//!
//! Edits work on bytes, so the rest of a file keeps its encoding and its line endings.

use anyhow::Result;
use remit_core::types::{Digest, ObjectId, Refusal, RepoPath, ToolError};
use remit_store::workspace::{File, MAX_FILE_BYTES, Mode};

use super::bindings::wit::{types, write};
use super::context::AgentContext;
use super::paths::{FinalLink, ResolvedPath};
use super::{Agent, Reply};

/// The longest name of a file or folder that common file systems allow.
const MAX_NAME_BYTES: usize = 255;
/// How many matches are listed when the text to replace is ambiguous.
const MAX_MATCHES: usize = 10;

impl write::Host for Agent {
    async fn write_file(&mut self, path: String, bytes: Vec<u8>) -> Reply<()> {
        let context = self.context()?;
        // The call's arguments hold only a digest of the content, so its size is counted here.
        context.call_log.count_bytes(bytes.len());
        let work = async {
            let real = context.resolve_writable(&path, FinalLink::Follow)?;
            context.tree_with_file(&real, &bytes)
        };
        let edited = context.call("write.write-file", &path, (&path, Digest::of(&bytes)), work).await?;
        Ok(context.update_view(edited))
    }

    async fn replace(&mut self, path: String, old_text: String, new_text: String) -> Reply<()> {
        let context = self.context()?;
        let work = async {
            let real = context.resolve_writable(&path, FinalLink::Follow)?;
            let before = context.workspace().blob(context.paths().existing_file(&real)?.object)?;
            let after = replace_once(&before, &old_text, &new_text)?;
            Ok((context.tree_with_file(&real, &after)?, after.len()))
        };
        let edited = context.call("write.replace", &path, (&path, &old_text, &new_text), work).await?;
        // Even a small edit stores a whole new file, so all of it counts against the agent's limit.
        if let Ok((_, stored_bytes)) = &edited {
            context.call_log.count_bytes(*stored_bytes);
        }
        Ok(context.update_view(edited.map(|(tree, _)| tree)))
    }

    async fn rename(&mut self, old_path: String, new_path: String) -> Reply<()> {
        let context = self.context()?;
        let work = async {
            let source = context.resolve_writable(&old_path, FinalLink::Keep)?;
            let file = context.paths().existing_file(&source)?;
            let destination = context.resolve_writable(&new_path, FinalLink::Keep)?;
            if context.check_destination(&destination)?.is_some() {
                return Err(Refusal::FileExists { path: destination }.into());
            }
            let renamed = File { path: destination.to_string(), object: file.object, mode: file.mode };
            context.workspace().edit(context.view, &[file.path], &[renamed])
        };
        let edited = context.call("write.rename", &new_path, (&old_path, &new_path), work).await?;
        Ok(context.update_view(edited))
    }

    async fn remove(&mut self, path: String) -> Reply<()> {
        let context = self.context()?;
        let work = async {
            let real = context.resolve_writable(&path, FinalLink::Keep)?;
            let file = context.paths().existing_file(&real)?;
            context.workspace().edit(context.view, &[file.path], &[])
        };
        let edited = context.call("write.remove", &path, &path, work).await?;
        Ok(context.update_view(edited))
    }
}

impl AgentContext {
    /// Makes the tree that an edit produced the agent's view, or passes on the edit's refusal.
    ///
    /// That tree is the call's journaled result, so a resume or a replay doesn't need to make the edit again.
    fn update_view(&mut self, edited: Result<ObjectId, ToolError>) -> Result<(), types::Error> {
        let tree = edited?;
        if tree != self.view {
            self.view = tree;
            self.commands_run.clear();
        }
        Ok(())
    }

    /// Returns the real path behind `path`. The role's grant and the task's paths must allow writing to both.
    fn resolve_writable(&self, path: &str, final_link: FinalLink) -> Result<RepoPath> {
        let ResolvedPath { given, real } = self.paths().resolve_readable(path, final_link)?;
        for path in [&given, &real] {
            if !self.grant.write.allows(path.as_str()) {
                return Err(Refusal::WriteNotGranted { path: path.clone(), role: self.role().to_owned() }.into());
            }
            if let Some(scope) = self.assignment.scopes.iter().find(|scope| !scope.matches(path.as_str())) {
                let patterns = scope.patterns().to_vec();
                return Err(Refusal::OutsideTaskPaths { path: path.clone(), patterns }.into());
            }
        }
        Ok(real)
    }

    /// Checks that a file can be put at `path`. Returns the file that is there already, if any.
    fn check_destination(&self, path: &RepoPath) -> Result<Option<File>> {
        let name = path.as_str();
        if name.split('/').any(|part| part.len() > MAX_NAME_BYTES) {
            return Err(Refusal::NameTooLong { limit: MAX_NAME_BYTES }.into());
        }
        for (slash, _) in name.match_indices('/') {
            let parent = &name[..slash];
            if self.workspace().entry(self.view, parent)?.is_some_and(|entry| entry.mode != Mode::Folder) {
                return Err(Refusal::NotAFolder { path: parent.to_owned() }.into());
            }
        }
        if self.workspace().entry(self.view, name)?.is_none() {
            return Ok(None);
        }
        Ok(Some(self.paths().existing_file(path)?))
    }

    /// Returns a copy of the view in which `path` holds `bytes`. An existing file keeps its mode.
    fn tree_with_file(&self, path: &RepoPath, bytes: &[u8]) -> Result<ObjectId> {
        if bytes.len() > MAX_FILE_BYTES {
            return Err(Refusal::FileTooLargeToWrite { limit: MAX_FILE_BYTES }.into());
        }
        let mode = self.check_destination(path)?.map_or(Mode::Plain, |existing| existing.mode);
        let file = File { path: path.to_string(), object: self.workspace().store_blob(bytes)?, mode };
        self.workspace().edit(self.view, &[], &[file])
    }
}

/// Replaces `old`, which must occur exactly once in `bytes`, with `new`.
///
/// Text that was written with LF also matches lines that end in CRLF. Its replacement then gets CRLF too.
fn replace_once(bytes: &[u8], old: &str, new: &str) -> Result<Vec<u8>, Refusal> {
    if old.is_empty() {
        return Err(Refusal::EmptyOldText);
    }
    let is_lf_edit_to_crlf_file = uses_only_crlf(bytes) && !old.contains('\r') && !new.contains('\r');
    let (old, new) = if is_lf_edit_to_crlf_file || find_matches(bytes, old).is_empty() {
        (to_crlf(old), to_crlf(new))
    } else {
        (old.to_owned(), new.to_owned())
    };
    match find_matches(bytes, &old).as_slice() {
        [] => Err(Refusal::OldTextNotFound),
        &[start] => Ok([&bytes[..start], new.as_bytes(), &bytes[start + old.len()..]].concat()),
        several => {
            let lines = several.iter().map(|start| count_newlines(&bytes[..*start]) + 1).collect();
            Err(Refusal::OldTextAmbiguous { lines })
        }
    }
}

/// Returns the offsets of the first few matches of `text`, including matches that overlap. `text` must not be empty.
fn find_matches(bytes: &[u8], text: &str) -> Vec<usize> {
    let finder = memchr::memmem::Finder::new(text);
    let mut offsets = Vec::new();
    let mut from = 0;
    while offsets.len() < MAX_MATCHES
        && let Some(distance) = finder.find(&bytes[from..])
    {
        offsets.push(from + distance);
        from += distance + 1;
    }
    offsets
}

/// Whether there are line breaks, and all of them are CRLF.
fn uses_only_crlf(bytes: &[u8]) -> bool {
    let newlines = count_newlines(bytes);
    newlines > 0 && memchr::memmem::find_iter(bytes, b"\r\n").count() == newlines
}

fn count_newlines(bytes: &[u8]) -> usize {
    memchr::memchr_iter(b'\n', bytes).count()
}

fn to_crlf(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\n', "\r\n")
}
