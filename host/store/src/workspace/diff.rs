//! What differs between two trees.

use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use anyhow::{Context, Result};
use git2::{Diff, DiffFile, DiffFormat, DiffOptions, Repository};
use remit_core::types::{Digest, ObjectId};

use super::{MISSING, Mode, Workspace, id, oid};

#[derive(Clone, Debug)]
pub struct Delta {
    /// As git has it, which need not be UTF-8.
    pub path: PathBuf,
    pub old: Option<(ObjectId, Mode)>,
    pub new: Option<(ObjectId, Mode)>,
}

impl Delta {
    pub fn name(&self) -> String {
        self.path.to_string_lossy().into_owned()
    }

    /// Of each path's content before and after.
    pub fn digest(deltas: &[Self]) -> Digest {
        let side = |side: Option<(ObjectId, Mode)>| {
            side.map(|(object, mode)| format!("{object}:{}", mode as i32)).unwrap_or_default()
        };
        let parts: Vec<_> = deltas.iter().flat_map(|delta| [delta.name(), side(delta.old), side(delta.new)]).collect();
        Digest::of_parts(&parts.iter().map(String::as_bytes).collect::<Vec<_>>())
    }
}

/// The lines that one file lost and gained.
#[derive(Clone, Debug, Default)]
pub struct Lines {
    pub path: String,
    pub removed: Vec<String>,
    pub added: Vec<String>,
}

impl Workspace {
    pub fn deltas(&self, old: ObjectId, new: ObjectId) -> Result<Vec<Delta>> {
        let side = |file: DiffFile| file.exists().then(|| (id(file.id()), Mode::of(i32::from(file.mode()))));
        let delta = |delta: git2::DiffDelta| Delta {
            path: std::ffi::OsStr::from_bytes(delta.new_file().path_bytes().unwrap_or_default()).into(),
            old: side(delta.old_file()),
            new: side(delta.new_file()),
        };
        self.with(|repository| Ok(diff(repository, old, new, true)?.deltas().map(delta).collect()))
    }

    /// A unified diff that `git apply` takes.
    pub fn patch(&self, old: ObjectId, new: ObjectId) -> Result<Vec<u8>> {
        let mut patch = Vec::new();
        self.with(|repository| {
            Ok(diff(repository, old, new, false)?.print(DiffFormat::Patch, |_, _, line| {
                patch.extend(matches!(line.origin(), '+' | '-' | ' ').then_some(line.origin() as u8));
                patch.extend(line.content());
                true
            })?)
        })?;
        Ok(patch)
    }

    pub fn lines(&self, old: ObjectId, new: ObjectId) -> Result<Vec<Lines>> {
        let mut files: Vec<Lines> = Vec::new();
        self.with(|repository| {
            Ok(diff(repository, old, new, false)?.print(DiffFormat::Patch, |delta, _, line| {
                let text = || String::from_utf8_lossy(line.content()).trim_end().to_owned();
                match (line.origin(), files.last_mut()) {
                    ('F', _) => {
                        let path =
                            String::from_utf8_lossy(delta.new_file().path_bytes().unwrap_or_default()).into_owned();
                        files.push(Lines { path, ..Lines::default() });
                    }
                    ('+', Some(file)) => file.added.push(text()),
                    ('-', Some(file)) => file.removed.push(text()),
                    _ => {}
                }
                true
            })?)
        })?;
        Ok(files)
    }
}

/// With `whole`, a file that became a link is one delta and not two.
fn diff(repository: &Repository, old: ObjectId, new: ObjectId, whole: bool) -> Result<Diff<'_>> {
    let (old, new) =
        (repository.find_tree(oid(old)?).context(MISSING)?, repository.find_tree(oid(new)?).context(MISSING)?);
    let mut options = DiffOptions::new();
    // One NUL in a comment must not hide a source file from its verifier.
    options.force_text(!whole).include_typechange(whole).skip_binary_check(whole).old_prefix("a/").new_prefix("b/");
    Ok(repository.diff_tree_to_tree(Some(&old), Some(&new), Some(&mut options))?)
}
