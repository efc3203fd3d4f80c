//! Compares two trees.

use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use anyhow::{Context, Result};
use git2::{Diff, DiffFile, DiffFindOptions, DiffFormat, DiffOptions, Repository};
use remit_core::types::{Digest, FileText, ObjectId, RepoPath};

use super::{File, MISSING, Mode, Workspace, id, oid};

/// The origin that libgit2 gives to the header of each file in a patch, and to that of each hunk.
const FILE_HEADER: char = 'F';
const HUNK_HEADER: char = 'H';

/// One path that differs between two trees.
#[derive(Clone, Debug)]
pub struct Delta {
    /// The path as git stores it, which may not be UTF-8.
    pub path: PathBuf,
    /// `None` if the file was added.
    pub old: Option<(ObjectId, Mode)>,
    /// `None` if the file was removed.
    pub new: Option<(ObjectId, Mode)>,
}

impl Delta {
    /// The path as text.
    pub fn name(&self) -> String {
        self.path.to_string_lossy().into_owned()
    }

    /// The path, if it is one that a role can name.
    pub fn valid_path(&self) -> Option<RepoPath> {
        self.path.to_str()?.parse().ok()
    }

    /// A digest of every path, with its content and mode before and after.
    pub fn digest(deltas: &[Self]) -> Digest {
        let describe = |side: Option<(ObjectId, Mode)>| match side {
            Some((object, mode)) => format!("{object}:{}", mode as i32),
            None => String::new(),
        };
        let parts: Vec<_> =
            deltas.iter().flat_map(|delta| [delta.name(), describe(delta.old), describe(delta.new)]).collect();
        Digest::of_parts(&parts.iter().map(String::as_bytes).collect::<Vec<_>>())
    }
}

/// The lines that were removed from one file, and those that were added to it.
#[derive(Clone, Debug, Default)]
pub struct ChangedLines {
    pub path: String,
    pub removed: Vec<String>,
    pub added: Vec<String>,
}

/// How one file differs between two trees.
#[derive(Clone, Debug)]
pub struct FileDiff {
    /// `None` if the file was added.
    pub old_path: Option<String>,
    /// `None` if the file was removed.
    pub new_path: Option<String>,
    pub hunks: Vec<Vec<DiffLine>>,
}

/// A line of a hunk, without its line end. It has a number on each side that it is on.
#[derive(Clone, Debug)]
pub struct DiffLine {
    pub old_number: Option<u32>,
    pub new_number: Option<u32>,
    pub text: String,
}

/// A file as UTF-8, and the encoding that it really has.
struct Converted {
    file: File,
    encoding: &'static str,
}

impl Workspace {
    /// Lists the paths that differ between two trees.
    pub fn deltas(&self, old: ObjectId, new: ObjectId) -> Result<Vec<Delta>> {
        let side = |file: DiffFile| file.exists().then(|| (id(file.id()), Mode::from_bits(i32::from(file.mode()))));
        let delta = |delta: git2::DiffDelta| Delta {
            path: std::ffi::OsStr::from_bytes(delta.new_file().path_bytes().unwrap_or_default()).into(),
            old: side(delta.old_file()),
            new: side(delta.new_file()),
        };
        self.with(|repository| Ok(diff(repository, old, new, Detail::Paths)?.deltas().map(delta).collect()))
    }

    /// Like [`Self::patch`], for someone to read: a UTF-16 file is shown as UTF-8, and a line at the top says so.
    pub fn readable_patch(&self, old: ObjectId, new: ObjectId) -> Result<Vec<u8>> {
        let (old, new, notes) = self.readable_trees(old, new)?;
        Ok([notes.into_bytes(), self.patch(old, new)?].concat())
    }

    /// The same difference as [`Self::readable_patch`], as data.
    pub fn readable_hunks(&self, old: ObjectId, new: ObjectId) -> Result<Vec<FileDiff>> {
        let (old, new, _notes) = self.readable_trees(old, new)?;
        let mut files: Vec<FileDiff> = Vec::new();
        self.with(|repository| {
            Ok(diff_with_renames(repository, old, new)?.print(DiffFormat::Patch, |delta, _, line| {
                let path = |file: DiffFile| {
                    file.path_bytes().filter(|_| file.exists()).map(|path| String::from_utf8_lossy(path).into_owned())
                };
                match (line.origin(), files.last_mut()) {
                    (FILE_HEADER, _) => {
                        let (old_path, new_path) = (path(delta.old_file()), path(delta.new_file()));
                        files.push(FileDiff { old_path, new_path, hunks: Vec::new() });
                    }
                    (HUNK_HEADER, Some(file)) => file.hunks.push(Vec::new()),
                    ('+' | '-' | ' ', Some(file)) => {
                        let text =
                            String::from_utf8_lossy(line.content()).lines().next().unwrap_or_default().to_owned();
                        if let Some(hunk) = file.hunks.last_mut() {
                            hunk.push(DiffLine { old_number: line.old_lineno(), new_number: line.new_lineno(), text });
                        }
                    }
                    _ => {}
                }
                true
            })?)
        })?;
        Ok(files)
    }

    /// The two trees with their changed UTF-16 files in UTF-8, and a line about each such file.
    fn readable_trees(&self, old: ObjectId, new: ObjectId) -> Result<(ObjectId, ObjectId, String)> {
        let (mut old_files, mut new_files) = (Vec::new(), Vec::new());
        let mut notes = String::new();
        for delta in self.deltas(old, new)? {
            let (old_text, new_text) = (self.as_utf8(&delta, delta.old)?, self.as_utf8(&delta, delta.new)?);
            let [old_encoding, new_encoding] = [&old_text, &new_text].map(|text| Some(text.as_ref()?.encoding));
            // A change of the encoding itself must stay visible.
            let keeps_encoding = old_encoding == new_encoding || delta.old.is_none() || delta.new.is_none();
            if let Some(encoding) = old_encoding.or(new_encoding).filter(|_| keeps_encoding) {
                notes += &format!("{:?} is in {encoding}, and is shown as UTF-8.\n", delta.name());
                old_files.extend(old_text.map(|text| text.file));
                new_files.extend(new_text.map(|text| text.file));
            }
        }
        if notes.is_empty() {
            return Ok((old, new, notes));
        }
        Ok((self.edit(old, &[], &old_files)?, self.edit(new, &[], &new_files)?, notes))
    }

    /// One side of a delta converted to UTF-8, or `None` if it needs no converting or is not text.
    fn as_utf8(&self, delta: &Delta, side: Option<(ObjectId, Mode)>) -> Result<Option<Converted>> {
        let (Some((object, mode)), Some(path)) = (side.filter(|(_, mode)| mode.is_file()), delta.valid_path()) else {
            return Ok(None);
        };
        let bytes = self.blob_of_any_size(object)?;
        let text = FileText::decode(&bytes);
        if text.is_utf8() || text.is_binary() {
            return Ok(None);
        }
        let file = File { path: path.to_string(), object: self.store_blob(&text.utf8)?, mode };
        Ok(Some(Converted { file, encoding: text.encoding_name() }))
    }

    /// Returns a unified diff that `git apply` accepts. A file that has moved is shown as a rename.
    pub fn patch(&self, old: ObjectId, new: ObjectId) -> Result<Vec<u8>> {
        let mut patch = Vec::new();
        self.with(|repository| {
            Ok(diff_with_renames(repository, old, new)?.print(DiffFormat::Patch, |_, _, line| {
                // The other origins mark headers, which have no prefix.
                if matches!(line.origin(), '+' | '-' | ' ') {
                    patch.push(line.origin() as u8);
                }
                patch.extend(line.content());
                true
            })?)
        })?;
        Ok(patch)
    }

    /// Lists the removed and added lines of each file that differs between two trees.
    pub fn changed_lines(&self, old: ObjectId, new: ObjectId) -> Result<Vec<ChangedLines>> {
        let mut files: Vec<ChangedLines> = Vec::new();
        self.with(|repository| {
            Ok(diff(repository, old, new, Detail::Lines)?.print(DiffFormat::Patch, |delta, _, line| {
                let text = || String::from_utf8_lossy(line.content()).trim_end().to_owned();
                match (line.origin(), files.last_mut()) {
                    (FILE_HEADER, _) => {
                        let path =
                            String::from_utf8_lossy(delta.new_file().path_bytes().unwrap_or_default()).into_owned();
                        files.push(ChangedLines { path, ..ChangedLines::default() });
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

/// How much a diff must show.
#[derive(Clone, Copy)]
enum Detail {
    Paths,
    Lines,
}

fn diff_with_renames(repository: &Repository, old: ObjectId, new: ObjectId) -> Result<Diff<'_>> {
    let mut diff = diff(repository, old, new, Detail::Lines)?;
    diff.find_similar(Some(DiffFindOptions::new().renames(true)))?;
    Ok(diff)
}

fn diff(repository: &Repository, old: ObjectId, new: ObjectId, detail: Detail) -> Result<Diff<'_>> {
    let old = repository.find_tree(oid(old)?).context(MISSING)?;
    let new = repository.find_tree(oid(new)?).context(MISSING)?;
    let mut options = DiffOptions::new();
    options.old_prefix("a/").new_prefix("b/");
    match detail {
        // A file that became a link is one delta, instead of a removal and an addition.
        Detail::Paths => options.include_typechange(true).skip_binary_check(true),
        // Every file is treated as text, so that a NUL in a comment can't hide a source file from the verifier.
        Detail::Lines => options.force_text(true),
    };
    Ok(repository.diff_tree_to_tree(Some(&old), Some(&new), Some(&mut options))?)
}
