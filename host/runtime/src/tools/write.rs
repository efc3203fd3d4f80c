//! `write`: an agent's private draft. Edits are on bytes, so all that an edit doesn't name survives it.

use anyhow::Result;
use remit_core::types::{Digest, ObjectId, Refusal, RepoPath, ToolError};
use remit_store::workspace::{File, MAX_FILE_BYTES, Mode};

use super::bindings::wit::write;
use super::context::AgentContext;
use super::{Agent, Reply};

/// What file systems allow.
const MAX_NAME_BYTES: usize = 255;

impl write::Host for Agent {
    async fn write_file(&mut self, path: String, bytes: Vec<u8>) -> Reply<()> {
        let context = self.context()?;
        context.call_log.charge(bytes.len());
        let act = async { context.put(&context.writable(&path, true)?, &bytes) };
        let edited = context.call("write.write-file", &path, (&path, Digest::of(&bytes)), act).await?;
        Ok(context.take(edited))
    }

    async fn replace(&mut self, path: String, old_text: String, new_text: String) -> Reply<()> {
        let context = self.context()?;
        let act = async {
            let real = context.writable(&path, true)?;
            let bytes = replace(&context.workspace().blob(context.existing(&real)?.object)?, &old_text, &new_text)?;
            Ok((context.put(&real, &bytes)?, bytes.len()))
        };
        let edited = context.call("write.replace", &path, (&path, &old_text, &new_text), act).await?;
        // A small edit stores a whole new file.
        edited.iter().for_each(|(_, stored)| context.call_log.charge(*stored));
        Ok(context.take(edited.map(|(tree, _)| tree)))
    }

    async fn rename(&mut self, old_path: String, new_path: String) -> Reply<()> {
        let context = self.context()?;
        let act = async {
            let (file, new) =
                (context.existing(&context.writable(&old_path, false)?)?, context.writable(&new_path, false)?);
            if context.room_for(&new)?.is_some() {
                return Err(Refusal::FileExists { path: new }.into());
            }
            context.workspace().edit(
                context.view,
                std::slice::from_ref(&file.path),
                &[File { path: new.to_string(), ..file.clone() }],
            )
        };
        let edited = context.call("write.rename", &new_path, (&old_path, &new_path), act).await?;
        Ok(context.take(edited))
    }

    async fn remove(&mut self, path: String) -> Reply<()> {
        let context = self.context()?;
        let act = async {
            context.workspace().edit(context.view, &[context.existing(&context.writable(&path, false)?)?.path], &[])
        };
        let edited = context.call("write.remove", &path, &path, act).await?;
        Ok(context.take(edited))
    }
}

impl AgentContext {
    /// The record holds the draft after each edit, so running an agent again edits nothing.
    fn take(&mut self, edited: Result<ObjectId, ToolError>) -> Result<(), super::bindings::wit::types::Error> {
        let tree = edited?;
        if std::mem::replace(&mut self.view, tree) != tree {
            self.ran.clear();
        }
        Ok(())
    }

    fn writable(&self, path: &str, follow: bool) -> Result<RepoPath> {
        let (given, real) = self.resolve(path, follow)?;
        for path in [&given, &real] {
            if !self.grant.write.allows(path.as_str()) {
                return Err(Refusal::WriteNotGranted { path: path.clone(), role: self.role().to_owned() }.into());
            }
            if let Some(scope) = self.assignment.scopes.iter().find(|scope| !scope.matches(path.as_str())) {
                return Err(
                    Refusal::OutsideTaskPaths { path: path.clone(), patterns: scope.patterns().to_vec() }.into()
                );
            }
        }
        Ok(real)
    }

    /// Checks that a file can stand at this path, and gives the one that does.
    fn room_for(&self, path: &RepoPath) -> Result<Option<File>> {
        let name = path.as_str();
        if name.split('/').any(|part| part.len() > MAX_NAME_BYTES) {
            return Err(Refusal::NameTooLong { limit: MAX_NAME_BYTES }.into());
        }
        for (end, _) in name.match_indices('/') {
            if self.workspace().entry(self.view, &name[..end])?.is_some_and(|above| above.mode != Mode::Folder) {
                return Err(Refusal::NotAFolder { path: name[..end].to_owned() }.into());
            }
        }
        self.workspace().entry(self.view, name)?.map(|_| self.existing(path)).transpose()
    }

    fn put(&self, path: &RepoPath, bytes: &[u8]) -> Result<ObjectId> {
        if bytes.len() > MAX_FILE_BYTES {
            return Err(Refusal::FileTooLargeToWrite { limit: MAX_FILE_BYTES }.into());
        }
        let mode = self.room_for(path)?.map_or(Mode::Plain, |old| old.mode);
        self.workspace().edit(
            self.view,
            &[],
            &[File { path: path.to_string(), object: self.workspace().store(bytes)?, mode }],
        )
    }
}

/// Text that was written with LF still finds its place in lines that end in CRLF, and takes their endings.
fn replace(bytes: &[u8], old: &str, new: &str) -> Result<Vec<u8>, Refusal> {
    if old.is_empty() {
        return Err(Refusal::EmptyOldText);
    }
    let crlf = |text: &str| text.replace("\r\n", "\n").replace('\n', "\r\n");
    let places = |needle: &str| {
        let finder = memchr::memmem::Finder::new(needle);
        let next = |at: &usize| Some(at + 1 + finder.find(&bytes[at + 1..])?);
        std::iter::successors(finder.find(bytes), next).take(10).collect::<Vec<_>>()
    };
    let breaks = memchr::memchr_iter(b'\n', bytes).count();
    let all_crlf = breaks > 0 && memchr::memmem::find_iter(bytes, b"\r\n").count() == breaks;
    let convert = (all_crlf && !old.contains('\r') && !new.contains('\r')) || places(old).is_empty();
    let (old, new) = if convert { (crlf(old), crlf(new)) } else { (old.to_owned(), new.to_owned()) };
    match places(&old)[..] {
        [at] => Ok([&bytes[..at], new.as_bytes(), &bytes[at + old.len()..]].concat()),
        [] => Err(Refusal::OldTextNotFound),
        ref several => {
            let lines = several.iter().map(|at| memchr::memchr_iter(b'\n', &bytes[..*at]).count() + 1).collect();
            Err(Refusal::OldTextAmbiguous { lines })
        }
    }
}
