//! Reads reports from folders that a command could write to, without following any link out of them.

use std::io::Read;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use cap_std::fs::Dir;
use remit_core::types::{Globs, problem, text};

use super::File;

const MAX_FILE_BYTES: u64 = 64 << 20;
const MAX_BYTES: u64 = 1 << 30;

/// Opens a folder, unless it is missing or is itself a link.
fn open(folder: &Path) -> Option<Dir> {
    let is_folder = folder.symlink_metadata().is_ok_and(|metadata| metadata.is_dir());
    is_folder.then(|| Dir::open_ambient_dir(folder, cap_std::ambient_authority()).ok()).flatten()
}

/// The relative paths of the regular files below a folder, in sorted order.
fn walk(root: &Dir) -> Vec<String> {
    let mut files = Vec::new();
    let mut folders = vec![String::new()];
    while let Some(folder) = folders.pop() {
        for entry in root.read_dir(format!("./{folder}")).into_iter().flatten().flatten() {
            let (Ok(name), Ok(kind)) = (entry.file_name().into_string(), entry.file_type()) else { continue };
            if kind.is_dir() {
                folders.push(format!("{folder}{name}/"));
            } else if kind.is_file() {
                files.push(format!("{folder}{name}"));
            }
        }
    }
    files.sort();
    files
}

fn read_all(root: &Dir, names: impl IntoIterator<Item = String>) -> Result<Vec<File>> {
    let mut files = Vec::new();
    let mut total = 0;
    for name in names {
        let mut bytes = Vec::new();
        let mut file = File { name, text: String::new() };
        let read = root.open(&file.name).and_then(|opened| opened.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes));
        let size = read.map_err(|error| file.unreadable(error))? as u64;
        total += size;
        if size > MAX_FILE_BYTES || total > MAX_BYTES {
            let name = text::one_line(&file.name, 300);
            let file_limit = text::size(MAX_FILE_BYTES);
            let total_limit = text::size(MAX_BYTES);
            return Err(problem(
                format!(
                    "the report `{name}` is over the limit of {file_limit} a file, or {total_limit} for all of a command's reports"
                ),
                "divide the tests among several checks, or keep what they print out of the report",
            ));
        }
        file.text = encoding_rs::UTF_8.decode(&bytes).0.into_owned();
        files.push(file);
    }
    Ok(files)
}

/// Reads the files below a folder whose relative paths `wanted` accepts.
pub fn find(folder: &Path, wanted: impl Fn(&str) -> bool) -> Result<Vec<File>> {
    let Some(root) = open(folder) else { return Ok(Vec::new()) };
    read_all(&root, walk(&root).into_iter().filter(|path| wanted(path)))
}

/// Reads the reports that the hooks wrote.
pub fn hook_reports(folder: &Path) -> Result<Vec<File>> {
    find(folder, |name| [".jsonl", ".xml", ".list"].iter().any(|ending| name.ends_with(ending)))
}

/// Reads what a check's `report` names: one file, or the `.xml` and `.tap` files in a folder or matching a pattern.
pub fn check_reports(
    folder: &Path,
    cwd: Option<&str>,
    report: &str,
    is_fresh: impl Fn(&Path) -> bool,
) -> Result<Vec<File>> {
    let path = cwd.map_or_else(|| report.to_owned(), |cwd| format!("{cwd}/{report}"));
    if let Some(root) =
        open(folder).filter(|root| root.symlink_metadata(&path).is_ok_and(|metadata| metadata.is_file()))
    {
        return read_all(&root, is_fresh(path.as_ref()).then_some(path));
    }
    let Ok(pattern) = Globs::allowing(&[path]) else { return Ok(Vec::new()) };
    find(folder, |path| {
        (path.ends_with(".xml") || path.ends_with(".tap")) && pattern.matches(path) && is_fresh(path.as_ref())
    })
}

/// What the runners printed in one round of a rerun. The first round has no such file.
pub fn output(round: &Path) -> String {
    find(round, |name| name == "output")
        .ok()
        .and_then(|mut files| files.pop())
        .map(|file| file.text)
        .unwrap_or_default()
}

/// Whether any runner could limit itself to the listed tests.
pub fn was_narrowed(round: &Path) -> bool {
    open(round)
        .is_some_and(|root| walk(&root).iter().any(|name| name.ends_with(".again") || name.ends_with(".narrowed")))
}

/// How long ago a test last began or ended, or `None` if no runner reports those events.
pub fn unchanged_for(folder: &Path) -> Option<Duration> {
    let root = open(folder)?;
    let events = walk(&root).into_iter().filter(|name| name.ends_with(".jsonl"));
    events.filter_map(|name| root.metadata(name).ok()?.modified().ok()?.into_std().elapsed().ok()).min()
}
