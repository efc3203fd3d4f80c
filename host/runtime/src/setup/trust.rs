//! Which team files, merely found in a repository, may reach beyond the sandbox.

use std::path::Path;

use anyhow::Result;
use remit_core::team::TeamFile;
use remit_core::types::problem;
use remit_store::home::Home;

pub fn grant(home: &Home, path: &Path, file: &TeamFile) -> Result<()> {
    home.store_trust(path, file.digest)
}

pub fn check(home: &Home, path: &Path, file: &TeamFile) -> Result<()> {
    let (needs, trusted) = (file.needs_trust(), home.trusted(path));
    if needs.is_empty() || trusted == Some(file.digest) {
        return Ok(());
    }
    let state = if trusted.is_some() { "has changed since you trusted it" } else { "is not trusted" };
    let message = format!("`{}` {state}, and it\n  {}", path.display(), needs.join("\n  "));
    Err(problem(message, "read it, then run `remit trust` in that repository"))
}
