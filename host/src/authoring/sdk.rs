//! Reads the SDKs, templates and cases that are embedded in the binary, and writes them out.

use std::path::Path;

use anyhow::Result;
use remit_builtins::SDK;
use remit_core::types::{Hint, problem};

/// The content of a file of the embedded SDK.
pub fn sdk_file(path: &str) -> Result<&'static str> {
    remit_builtins::find(SDK, path).ok_or_else(|| missing_from_sdk(path))
}

/// The relative path and the content of each embedded file below `folder`, which must end in a slash.
///
/// Every folder that is asked for should have files, so an empty one is an error.
pub fn sdk_files(folder: &str) -> Result<Vec<(&'static str, &'static str)>> {
    let files: Vec<_> = SDK.iter().filter_map(|(path, content)| Some((path.strip_prefix(folder)?, *content))).collect();
    if files.is_empty() { Err(missing_from_sdk(folder)) } else { Ok(files) }
}

fn missing_from_sdk(path: &str) -> anyhow::Error {
    problem(format!("`{path}` is missing from the SDK that is built into this Remit"), "rebuild or reinstall Remit")
}

/// Writes a file and creates its folder. A file that already has this content is not touched, so that a compiler
/// doesn't rebuild it.
pub fn write_if_changed(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    if std::fs::read(path).is_ok_and(|existing| existing == content.as_ref()) {
        return Ok(());
    }
    let written = path.parent().map_or(Ok(()), std::fs::create_dir_all).and_then(|()| std::fs::write(path, content));
    written.or_problem(format!("can't write `{}`", path.display()), "use a folder that you can write to")
}
