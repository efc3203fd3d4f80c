//! Reads the files that a person names, within a size limit.

use std::io::{ErrorKind, Read};
use std::path::Path;

use anyhow::Result;
use remit_core::types::text::{decode, size};
use remit_core::types::{Hint, problem};

/// Reads a file or a pipe of at most `limit` bytes. `what` is what error messages call it.
pub fn read_bytes(path: &Path, what: &str, limit: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    // Reading one byte more than the limit shows whether the file is too large.
    std::fs::File::open(path).and_then(|file| file.take(limit as u64 + 1).read_to_end(&mut bytes)).or_problem(
        format!("can't read the {what} `{}`", path.display()),
        "check the path, and that it is a file you may read",
    )?;
    if bytes.len() > limit {
        let message = format!("the {what} `{}` is over the limit of {}", path.display(), size(limit as u64));
        return Err(problem(message, "check that this is the file you meant"));
    }
    Ok(bytes)
}

/// Reads a file that a person saved: UTF-8, or UTF-16 with a BOM, with any line endings.
pub fn read_text(path: &Path, what: &str, limit: usize) -> Result<String> {
    decode(&read_bytes(path, what, limit)?, path.display())
}

/// Turns the error for a path that doesn't exist into `None`. Any other error, such as a lack of permission, remains.
pub(crate) fn unless_missing<T>(result: std::io::Result<T>) -> std::io::Result<Option<T>> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        Err(error) => Err(error),
    }
}
