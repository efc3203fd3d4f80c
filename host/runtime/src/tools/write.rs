//! `write`: edits an agent's private draft.

use anyhow::Result;
use remit_core::types::{Digest, FileText, Matches, ObjectId, Refusal, RepoPath, ToolError};
use remit_store::workspace::{File, Mode};

use super::bindings::wit::types;
use super::bindings::wit::write::{self, Replacements};
use super::context::AgentContext;
use super::paths::{FinalLink, parse_glob};
use super::{Agent, Reply};

impl write::Host for Agent {
    async fn write_file(&mut self, path: String, bytes: Vec<u8>) -> Reply<()> {
        let context = self.context()?;
        // The call's arguments hold only a digest of the content, so its size is counted here.
        context.call_log.count_bytes(bytes.len());
        let work = async { context.view_with(&context.resolve_writable(&path, FinalLink::Follow)?, &bytes) };
        let edited = context.call("write.write-file", &path, (&path, Digest::of(&bytes)), work).await?;
        Ok(context.apply(edited))
    }

    async fn write_text(&mut self, path: String, text: String) -> Reply<()> {
        let context = self.context()?;
        context.call_log.count_bytes(text.len());
        let work = async {
            let real = context.resolve_writable(&path, FinalLink::Follow)?;
            let old = match context.check_destination(context.view, &real)? {
                Some(file) => context.workspace().blob_of_any_size(file.object)?,
                None => Vec::new(),
            };
            let old = FileText::decode(&old);
            let bytes = if old.is_binary() { text.as_bytes().to_vec() } else { old.overwritten(&text, real.as_str())? };
            context.view_with(&real, &bytes)
        };
        let edited = context.call("write.write-text", &path, (&path, Digest::of(&text)), work).await?;
        Ok(context.apply(edited))
    }

    async fn replace(&mut self, path: String, old_text: String, new_text: String) -> Reply<()> {
        let context = self.context()?;
        let work = async {
            let real = context.resolve_writable(&path, FinalLink::Follow)?;
            let before = context.workspace().blob(context.paths().existing_file(&real)?.object)?;
            let (after, _) = FileText::decode(&before).replaced(&old_text, &new_text, Matches::One, real.as_str())?;
            Ok((context.view_with(&real, &after)?, after.len()))
        };
        let edited = context.call("write.replace", &path, (&path, &old_text, &new_text), work).await?;
        // Even a small edit stores a whole new file, so all of it counts against the agent's limit.
        if let Ok((_, stored_bytes)) = &edited {
            context.call_log.count_bytes(*stored_bytes);
        }
        Ok(context.apply(edited.map(|(tree, _)| tree)))
    }

    async fn replace_all(
        &mut self,
        glob: String,
        old_text: String,
        new_text: String,
        whole_words: bool,
    ) -> Reply<Vec<Replacements>> {
        let context = self.context()?;
        let matches = if whole_words { Matches::WholeWords } else { Matches::All };
        let work = async { remit_store::blocking(|| context.replace_all(&glob, &old_text, &new_text, matches)) };
        let edited = context.call("write.replace-all", &glob, (&glob, &old_text, &new_text, whole_words), work).await?;
        Ok(edited.map_err(Into::into).map(|(tree, stored_bytes, replacements)| {
            context.call_log.count_bytes(stored_bytes);
            context.update_view(tree);
            replacements
        }))
    }

    async fn set_executable(&mut self, path: String, executable: bool) -> Reply<()> {
        let context = self.context()?;
        let work = async {
            let file = context.paths().existing_file(&context.resolve_writable(&path, FinalLink::Follow)?)?;
            let mode = if executable { Mode::Executable } else { Mode::Plain };
            context.workspace().edit(context.view, &[], &[File { mode, ..file }])
        };
        let edited = context.call("write.set-executable", &path, (&path, executable), work).await?;
        Ok(context.apply(edited))
    }

    async fn rename(&mut self, old_path: String, new_path: String) -> Reply<()> {
        let context = self.context()?;
        let work = async {
            let source = context.resolve_writable(&old_path, FinalLink::Keep)?;
            let file = context.paths().existing_file(&source)?;
            let destination = context.resolve_writable(&new_path, FinalLink::Keep)?;
            if context.check_destination(context.view, &destination)?.is_some() {
                return Err(Refusal::FileExists { path: destination }.into());
            }
            let renamed = File { path: destination.to_string(), object: file.object, mode: file.mode };
            context.workspace().edit(context.view, &[file.path], &[renamed])
        };
        let edited = context.call("write.rename", &new_path, (&old_path, &new_path), work).await?;
        Ok(context.apply(edited))
    }

    async fn remove(&mut self, path: String) -> Reply<()> {
        let context = self.context()?;
        let work = async {
            let real = context.resolve_writable(&path, FinalLink::Keep)?;
            let file = context.paths().existing_file(&real)?;
            context.workspace().edit(context.view, &[file.path], &[])
        };
        let edited = context.call("write.remove", &path, &path, work).await?;
        Ok(context.apply(edited))
    }
}

impl AgentContext {
    /// Makes the tree that an edit produced the agent's view, or passes on the edit's refusal.
    fn apply(&mut self, edited: Result<ObjectId, ToolError>) -> Result<(), types::Error> {
        self.update_view(edited?);
        Ok(())
    }

    /// Returns a copy of the view in which `path` holds `bytes`.
    fn view_with(&self, path: &RepoPath, bytes: &[u8]) -> Result<ObjectId> {
        self.workspace().edit(self.view, &[], &[self.file_with(path, bytes)?])
    }

    /// Returns the edited view, the size of the files that it stored, and how many replacements each of them had.
    fn replace_all(
        &self,
        glob: &str,
        old: &str,
        new: &str,
        matches: Matches,
    ) -> Result<(ObjectId, usize, Vec<Replacements>)> {
        let globs = parse_glob(glob, &self.paths())?;
        let files = self.workspace().files(self.view)?;
        let is_wanted =
            |file: &&File| file.mode.is_file() && globs.matches(&file.path) && self.grant.readable.allows(&file.path);
        let mut edited = Vec::new();
        let mut stored_bytes = 0;
        let mut replacements = Vec::new();
        for file in files.iter().filter(is_wanted) {
            let before = self.workspace().blob_of_any_size(file.object)?;
            let text = FileText::decode(&before);
            let (after, count) = match text.replaced(old, new, matches, &file.path) {
                Err(Refusal::OldTextNotFound) => continue,
                _ if text.is_binary() => continue,
                replaced => replaced?,
            };
            let path = file.path.parse()?;
            self.check_writable(&path)?;
            edited.push(self.file_with(&path, &after)?);
            stored_bytes += after.len();
            replacements.push(Replacements { path: file.path.clone(), count: u32::try_from(count)? });
        }
        if edited.is_empty() {
            return Err(Refusal::OldTextInNoFile { glob: glob.to_owned() }.into());
        }
        Ok((self.workspace().edit(self.view, &[], &edited)?, stored_bytes, replacements))
    }
}
