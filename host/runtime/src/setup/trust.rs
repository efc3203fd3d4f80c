//! Trust in a repository's own team file. A file that the user didn't name may reach beyond the sandbox only after
//! `remit trust`.

use std::path::Path;

use anyhow::Result;
use remit_core::team::TeamFile;
use remit_core::types::problem;
use remit_store::home::Home;

/// Records that the user trusts the file, with its present contents.
pub fn grant(home: &Home, path: &Path, file: &TeamFile) -> Result<()> {
    home.store_trust(path, file.digest)
}

/// Refuses a file that needs trust and doesn't have it.
pub fn check(home: &Home, path: &Path, file: &TeamFile) -> Result<()> {
    let needs = file.trust_reasons();
    let trusted = home.trusted(path);
    if needs.is_empty() || trusted == Some(file.digest) {
        return Ok(());
    }
    let state = if trusted.is_some() { "has changed since you trusted it" } else { "is not trusted" };
    let message = format!("`{}` {state}, and it\n  {}", path.display(), needs.join("\n  "));
    Err(problem(message, "read it, then run `remit trust` in that repository"))
}
