//! Commits files from the disk: a plain folder, or a repository's uncommitted edits.

use std::io::{ErrorKind, Read};

use anyhow::{Context, Result};
use cap_std::fs::{Dir, PermissionsExt};
use rayon::iter::{IntoParallelIterator, ParallelIterator};
use remit_core::survey::{Cause, Flaw, Unread};
use remit_core::types::{ObjectId, problem, text};

use super::status::LineEndings;
use super::trees::valid_path;
use super::{Authorship, Checkout, File, Mode, Start, Workspace};

/// The message of the commit that holds the edits which `--dirty` takes along.
pub const DIRTY_TITLE: &str = "Take along uncommitted edits";

const MAX_FILES: usize = 500_000;
const MAX_FILE_BYTES: u64 = 256 << 20;
const MAX_TOTAL_BYTES: u64 = 4 << 30;
/// How much is read before it is stored.
const BATCH_BYTES: usize = 16 << 20;
const OWNER_EXECUTE: u32 = 0o100;

/// What a run starts from.
pub struct Snapshot {
    pub commit: ObjectId,
    /// What is on the disk and is not in the commit.
    pub left_out: Vec<Unread>,
}

/// If the run starts from files on disk, this commits them.
pub fn take(workspace: &Workspace, checkout: &Checkout, start: &Start, by: &Authorship) -> Result<Snapshot> {
    let mut left_out = Vec::new();
    if let Some(commit) = start.commit
        && !start.dirty
    {
        return Ok(Snapshot { commit, left_out });
    }
    // This is the only place where the user's files are opened. cap-std keeps every read inside the folder.
    let root = Dir::open_ambient_dir(&checkout.root, cap_std::ambient_authority())?;
    let (tree, paths, title) = match start.commit {
        Some(commit) => (workspace.tree_of(commit)?, checkout.uncommitted()?, DIRTY_TITLE),
        None => (workspace.empty_tree()?, list_files(&root, start, &mut left_out)?, "Take a snapshot of the folder"),
    };
    check_file_count(paths.len())?;
    let mut removed = Vec::new();
    let mut written = Vec::new();
    let mut total_bytes = 0;
    let mut batch = Vec::new();
    let mut batch_bytes = 0;
    for path in paths {
        let Some(path) = valid_path("", path.as_bytes(), &mut left_out) else { continue };
        let committed = workspace.entry(tree, &path)?.filter(|entry| entry.mode != Mode::Folder);
        let content = match read(&root, &path) {
            Ok(None) if start.commit.is_none() => {
                left_out.push(Flaw::new(Cause::Inaccessible, "it has gone, or is not a regular file").at(&path));
                None
            }
            Err(error) if start.may_leave_out_files => {
                left_out.push(flaw_of(&error).at(&path));
                None
            }
            content => content.with_context(|| format!("can't read `{path}`"))?,
        };
        let Some((mut bytes, mode)) = content else {
            if let Some(committed) = committed {
                removed.push(committed.path);
            }
            continue;
        };
        total_bytes += bytes.len() as u64;
        if total_bytes > MAX_TOTAL_BYTES {
            return Err(over_limit(&text::size(MAX_TOTAL_BYTES)));
        }
        let converts_crlf = match checkout.line_endings(&path) {
            LineEndings::Keep => false,
            LineEndings::Convert => true,
            LineEndings::Auto => {
                !bytes.contains(&0) && !committed.is_some_and(|file| has_carriage_return(workspace, &file))
            }
        };
        if converts_crlf && mode.is_file() {
            bytes = crlf_to_lf(&bytes);
        }
        batch_bytes += bytes.len();
        batch.push((path, bytes, mode));
        if batch_bytes > BATCH_BYTES {
            written.extend(store_all(workspace, std::mem::take(&mut batch))?);
            batch_bytes = 0;
        }
    }
    written.extend(store_all(workspace, batch)?);
    let edited = workspace.edit(tree, &removed, &written)?;
    let commit = match start.commit {
        Some(commit) if edited == tree => commit,
        parent => workspace.commit(edited, parent, title, by)?,
    };
    Ok(Snapshot { commit, left_out })
}

/// Hashing and compressing the files takes most of a snapshot's time, so every core does some.
fn store_all(workspace: &Workspace, files: Vec<(String, Vec<u8>, Mode)>) -> Result<Vec<File>> {
    files
        .into_par_iter()
        .map(|(path, bytes, mode)| Ok(File { path, object: workspace.store_blob(&bytes)?, mode }))
        .collect()
}

/// Why [`read`] or a listing failed. The only error that is not the system's is the limit on a file's size.
fn flaw_of(error: &anyhow::Error) -> Flaw {
    match error.downcast_ref::<std::io::Error>() {
        Some(error) => Flaw::new(Cause::Inaccessible, format!("it can't be opened: {}", error.kind())),
        None => Flaw::new(Cause::TooLarge, format!("it is over {}", text::size(MAX_FILE_BYTES))),
    }
}

/// A submodule has no blob, and so has no carriage return.
fn has_carriage_return(workspace: &Workspace, file: &File) -> bool {
    workspace.blob_of_any_size(file.object).is_ok_and(|bytes| bytes.contains(&b'\r'))
}

fn crlf_to_lf(bytes: &[u8]) -> Vec<u8> {
    (0..bytes.len()).filter(|at| !bytes[*at..].starts_with(b"\r\n")).map(|at| bytes[at]).collect()
}

fn check_file_count(files: usize) -> Result<()> {
    if files > MAX_FILES { Err(over_limit("500,000 files")) } else { Ok(()) }
}

fn over_limit(limit: &str) -> anyhow::Error {
    problem(
        format!("the files to take from the disk are over the limit of {limit}"),
        "name a smaller folder with `--repo`, or commit them",
    )
}

/// Lists everything under `root` that is not a folder. It doesn't enter `.git`, or follow links.
fn list_files(root: &Dir, start: &Start, left_out: &mut Vec<Unread>) -> Result<Vec<String>> {
    let mut files = Vec::new();
    let mut folders = vec![String::new()];
    while let Some(folder) = folders.pop() {
        let entries = match root.read_dir(format!("./{folder}")) {
            Err(error) if start.may_leave_out_files && !folder.is_empty() => {
                left_out.push(flaw_of(&error.into()).at(folder));
                continue;
            }
            entries => entries.with_context(|| format!("can't list `./{folder}`"))?,
        };
        for entry in entries {
            let entry = entry?;
            let Some(path) = valid_path(&folder, entry.file_name().as_encoded_bytes(), left_out) else { continue };
            if !entry.file_type()?.is_dir() {
                files.push(path);
            } else {
                folders.push(path + "/");
            }
        }
        check_file_count(files.len())?;
    }
    Ok(files)
}

/// Reads a file or a link. Returns `None` if it is missing, or is something that git can't store, such as a socket.
fn read(root: &Dir, path: &str) -> Result<Option<(Vec<u8>, Mode)>> {
    let metadata = match root.symlink_metadata(path) {
        Ok(metadata) => metadata,
        // The system refused, so the file may well be there. cap-std's own refusals have no system error.
        Err(error) if error.kind() == ErrorKind::PermissionDenied && error.raw_os_error().is_some() => {
            return Err(error.into());
        }
        // The file is gone, or its folder has been replaced by a file or a link.
        Err(_) => return Ok(None),
    };
    if metadata.is_symlink() {
        return Ok(Some((root.read_link_contents(path)?.into_os_string().into_encoded_bytes(), Mode::Link)));
    }
    if !metadata.is_file() {
        return Ok(None);
    }
    if metadata.len() > MAX_FILE_BYTES {
        return Err(over_limit(&format!("{} a file", text::size(MAX_FILE_BYTES))));
    }
    let mut bytes = Vec::new();
    root.open(path)?.take(MAX_FILE_BYTES).read_to_end(&mut bytes)?;
    let mode = if metadata.permissions().mode() & OWNER_EXECUTE == 0 { Mode::Plain } else { Mode::Executable };
    Ok(Some((bytes, mode)))
}
