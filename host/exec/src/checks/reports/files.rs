//! Reading reports from folders that a command could write, where no link leads out.

use std::io::Read;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use cap_std::fs::Dir;
use remit_core::types::{Globs, problem, text};

use super::File;

const MAX_FILE_BYTES: u64 = 64 << 20;
const MAX_BYTES: u64 = 1 << 30;

fn open(folder: &Path) -> Option<Dir> {
    let is_folder = folder.symlink_metadata().is_ok_and(|found| found.is_dir());
    is_folder.then(|| Dir::open_ambient_dir(folder, cap_std::ambient_authority()).ok()).flatten()
}

/// The plain files below a folder, by their paths in it.
fn walk(top: &Dir) -> Vec<String> {
    let (mut files, mut folders) = (Vec::new(), vec![String::new()]);
    while let Some(folder) = folders.pop() {
        for entry in top.read_dir(format!("./{folder}")).into_iter().flatten().flatten() {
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

fn read_all(top: &Dir, names: impl IntoIterator<Item = String>) -> Result<Vec<File>> {
    let (mut files, mut total) = (Vec::new(), 0);
    for name in names {
        let (mut bytes, mut file) = (Vec::new(), File { name, text: String::new() });
        let read = top.open(&file.name).and_then(|opened| opened.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes));
        let size = read.map_err(|error| file.unreadable(error))? as u64;
        total += size;
        if size > MAX_FILE_BYTES || total > MAX_BYTES {
            let (name, one, all) = (text::line(&file.name, 300), text::size(MAX_FILE_BYTES), text::size(MAX_BYTES));
            return Err(problem(
                format!("the report `{name}` is over the limit of {one} a file, or {all} for all of a command's"),
                "divide the tests among several checks, or keep what they print out of the report",
            ));
        }
        file.text = encoding_rs::UTF_8.decode(&bytes).0.into_owned();
        files.push(file);
    }
    Ok(files)
}

/// The files below a folder whose paths are wanted.
pub fn find(folder: &Path, wanted: impl Fn(&str) -> bool) -> Result<Vec<File>> {
    let Some(top) = open(folder) else { return Ok(Vec::new()) };
    read_all(&top, walk(&top).into_iter().filter(|path| wanted(path)))
}

/// What the hooks wrote.
pub fn hooked(folder: &Path) -> Result<Vec<File>> {
    find(folder, |name| [".jsonl", ".xml", ".list"].iter().any(|ending| name.ends_with(ending)))
}

/// What a check's `report` names: one file, or those in a folder or under a pattern that end in `.xml` or `.tap`.
pub fn named(folder: &Path, cwd: Option<&str>, report: &str, is_fresh: impl Fn(&Path) -> bool) -> Result<Vec<File>> {
    let path = cwd.map_or_else(|| report.to_owned(), |cwd| format!("{cwd}/{report}"));
    if let Some(top) = open(folder).filter(|top| top.symlink_metadata(&path).is_ok_and(|found| found.is_file())) {
        return read_all(&top, is_fresh(path.as_ref()).then_some(path));
    }
    let Ok(pattern) = Globs::allowing(&[path]) else { return Ok(Vec::new()) };
    find(folder, |path| {
        (path.ends_with(".xml") || path.ends_with(".tap")) && pattern.matches(path) && is_fresh(path.as_ref())
    })
}

/// What the runners printed in a later round of running tests again.
pub fn output(round: &Path) -> String {
    find(round, |name| name == "output")
        .ok()
        .and_then(|mut files| files.pop())
        .map(|file| file.text)
        .unwrap_or_default()
}

/// Whether any runner took up the list of tests to run.
pub fn was_narrowed(round: &Path) -> bool {
    open(round).is_some_and(|top| walk(&top).iter().any(|name| name.ends_with(".again") || name.ends_with(".narrowed")))
}

/// How long ago a test last began or ended; `None` if no runner says when they do.
pub fn unchanged_for(folder: &Path) -> Option<Duration> {
    let top = open(folder)?;
    let events = walk(&top).into_iter().filter(|name| name.ends_with(".jsonl"));
    events.filter_map(|name| top.metadata(name).ok()?.modified().ok()?.into_std().elapsed().ok()).min()
}
