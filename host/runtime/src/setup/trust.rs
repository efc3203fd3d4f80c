//! Trust in a repository's own team file. A file that the user didn't name may reach beyond the sandbox, or check less
//! than a built-in team does, only after `remit trust`.

use std::path::Path;

use anyhow::Result;
use remit_core::team::{RoleSpec, TeamFile};
use remit_core::types::{Digest, problem};
use remit_store::files;
use remit_store::home::Home;
use remit_store::workspace::Checkout;

use super::{FILE_NAME, team_files};
use crate::Host;
use crate::wasm::MAX_COMPONENT_BYTES;

/// The digest of the file together with its own verifiers and its components that use a model, since trusting it means
/// trusting them. It is the file's own digest if it has none on disk.
fn digest_with_components(file: &TeamFile) -> Digest {
    let paths = file.spec.roles.values().filter_map(RoleSpec::own_component_with_power);
    paths.filter(|name| !name.contains("://")).fold(file.digest, |digest, path| {
        // One that can't be read is reported when the team is loaded.
        let bytes = files::read_bytes(Path::new(path), "component", MAX_COMPONENT_BYTES).unwrap_or_default();
        Digest::of_parts(&[&digest.0, &bytes])
    })
}

/// Records that the user trusts the file, with its present contents.
pub fn grant(home: &Home, path: &Path, file: &TeamFile) -> Result<()> {
    home.store_trust(path, digest_with_components(file))
}

/// Refuses a file that needs trust and doesn't have it.
pub fn check(home: &Home, path: &Path, file: &TeamFile) -> Result<()> {
    let needs = file.trust_reasons();
    let trusted = home.trusted(path);
    // The first release recorded the digest of the file alone.
    if needs.is_empty() || trusted.is_some_and(|digest| digest == file.digest || digest == digest_with_components(file))
    {
        return Ok(());
    }
    let state = match trusted {
        None => "is not trusted",
        Some(_) if digest_with_components(file) == file.digest => "has changed since you trusted it",
        Some(_) => "or one of its components has changed since you trusted it",
    };
    let message = format!("`{}` {state}, and it\n  {}", path.display(), needs.join("\n  "));
    Err(problem(message, "read it, then run `remit trust` in that repository"))
}

/// Like [`check`], for the team file in a commit of the repository. `hint` says how to come to trust it.
pub fn check_in_commit(host: &Host, checkout: &Checkout, commit: &str, hint: &str) -> Result<()> {
    let folder = tempfile::tempdir_in(host.env().temp_dir())?;
    let file = team_files::from_commit(checkout, commit, &folder)?;
    team_files::check_has_components(&file, commit, &folder)?;
    check(host.home(), &checkout.root.join(FILE_NAME), &file).map_err(|error| {
        // The file's components are named by their copies, which the user has never seen.
        let cause = error.to_string().replace(&format!("{}/", folder.path().display()), "");
        problem(format!("the team of `{commit}` needs your trust: {cause}"), hint)
    })
}
