//! Taking files from the disk: a plain folder, or a repository's uncommitted edits.

use std::io::Read;

use anyhow::{Context, Result};
use cap_std::fs::{Dir, PermissionsExt};
use remit_core::types::{ObjectId, RepoPath, problem, text};

use super::status::LineEnds;
use super::{Authorship, Checkout, File, Mode, Start, Workspace};

const MAX_FILES: usize = 500_000;
const MAX_FILE_BYTES: u64 = 256 << 20;
const MAX_TOTAL_BYTES: u64 = 4 << 30;

pub fn base(workspace: &Workspace, checkout: &Checkout, start: &Start, by: &Authorship) -> Result<ObjectId> {
    if let (Some(commit), false) = (start.commit, start.dirty) {
        return Ok(commit);
    }
    // The one place where the user's files are opened. cap-std keeps every read inside the folder.
    let root = Dir::open_ambient_dir(&checkout.root, cap_std::ambient_authority())?;
    let (tree, paths, title) = match start.commit {
        Some(commit) => (workspace.tree_of(commit)?, checkout.uncommitted()?, "Take along uncommitted edits"),
        None => (workspace.empty_tree()?, walk(&root)?, "Take a snapshot of the folder"),
    };
    check_count(paths.len())?;
    let (mut gone, mut files, mut total) = (Vec::new(), Vec::new(), 0);
    for path in paths.into_iter().filter(|path| path.parse::<RepoPath>().is_ok()) {
        let old = workspace.entry(tree, &path)?.filter(|old| old.mode != Mode::Folder);
        let Some((mut bytes, mode)) = read(&root, &path).with_context(|| format!("can't read `{path}`"))? else {
            gone.extend(old.map(|old| old.path));
            continue;
        };
        total += bytes.len() as u64;
        if total > MAX_TOTAL_BYTES {
            return Err(too_much(&text::size(MAX_TOTAL_BYTES)));
        }
        let had_crs = || old.is_some_and(|old| workspace.whole_blob(old.object).is_ok_and(|old| old.contains(&b'\r')));
        let converts = match checkout.line_ends(&path) {
            LineEnds::Kept => false,
            LineEnds::Converted => true,
            LineEnds::Guessed => !bytes.contains(&0) && !had_crs(),
        };
        if converts && mode.is_file() {
            let is_kept = |at: &usize| !bytes[*at..].starts_with(b"\r\n");
            bytes = (0..bytes.len()).filter(is_kept).map(|at| bytes[at]).collect();
        }
        files.push(File { path, object: workspace.store(&bytes)?, mode });
    }
    let edited = workspace.edit(tree, &gone, &files)?;
    match start.commit {
        Some(commit) if edited == tree => Ok(commit),
        parent => workspace.commit(edited, parent, title, by),
    }
}

fn check_count(files: usize) -> Result<()> {
    if files > MAX_FILES { Err(too_much("500,000 files")) } else { Ok(()) }
}

fn too_much(limit: &str) -> anyhow::Error {
    problem(
        format!("the files to take from the disk are over the limit of {limit}"),
        "name a smaller folder with `--repo`, or commit them",
    )
}

fn walk(root: &Dir) -> Result<Vec<String>> {
    let (mut files, mut folders) = (Vec::new(), vec![String::new()]);
    while let Some(folder) = folders.pop() {
        for entry in root.read_dir(format!("./{folder}")).with_context(|| format!("can't list `./{folder}`"))? {
            let entry = entry?;
            let Some(path) = entry.file_name().to_str().map(|name| format!("{folder}{name}")) else { continue };
            match entry.file_type()?.is_dir() {
                true if path.parse::<RepoPath>().is_ok() => folders.push(path + "/"),
                true => {}
                false => files.push(path),
            }
        }
        check_count(files.len())?;
    }
    Ok(files)
}

/// `None` for what is gone, and for what git can't hold, such as a socket.
fn read(root: &Dir, path: &str) -> Result<Option<(Vec<u8>, Mode)>> {
    let Ok(metadata) = root.symlink_metadata(path) else { return Ok(None) };
    if metadata.is_symlink() {
        return Ok(Some((root.read_link_contents(path)?.into_os_string().into_encoded_bytes(), Mode::Link)));
    }
    if !metadata.is_file() {
        return Ok(None);
    }
    if metadata.len() > MAX_FILE_BYTES {
        return Err(too_much(&format!("{} a file", text::size(MAX_FILE_BYTES))));
    }
    let mut bytes = Vec::new();
    root.open(path)?.take(MAX_FILE_BYTES).read_to_end(&mut bytes)?;
    Ok(Some((bytes, if metadata.permissions().mode() & 0o100 == 0 { Mode::Plain } else { Mode::Executable })))
}
