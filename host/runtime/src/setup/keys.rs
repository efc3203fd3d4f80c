//! Reads SSH keys from files, and makes sure that no role can get at a signing key.

use std::path::Path;

use anyhow::Result;
use remit_core::journal::KeyFile;
use remit_core::keys::{HOW_TO_MAKE_A_KEY, SigningKey};
use remit_core::proof::AllowedSigners;
use remit_core::team::{SandboxKind, Team};
use remit_core::types::{Hint, ObjectId, problem};
use remit_exec::checks::carried_from_checkout;
use remit_store::files;
use remit_store::workspace::{Workspace, is_dependency_folder};
use ssh_key::PrivateKey;

use crate::Host;
use crate::scheduler::try_sandbox;

const MAX_FILE_BYTES: usize = 1 << 20;

/// Asks a person for the passphrase of the key at this path.
pub type AskPassphrase = fn(&Path) -> std::io::Result<String>;

/// A private key, and where it was read from.
#[derive(Clone, Debug)]
pub struct LoadedKey {
    pub key: SigningKey,
    pub file: KeyFile,
}

/// Reads an OpenSSH private key. Without `ask_passphrase`, it must not have a passphrase.
pub fn read_private(path: &Path, ask_passphrase: Option<AskPassphrase>) -> Result<LoadedKey> {
    let shown = path.display();
    let hint = format!("name a private key, and not its `.pub` file; {HOW_TO_MAKE_A_KEY}");
    let mut key = PrivateKey::from_openssh(files::read_text(path, "key", MAX_FILE_BYTES)?.trim())
        .map_err(|_| problem(format!("`{shown}` is not an OpenSSH private key"), hint))?;
    if key.is_encrypted() {
        let ask = ask_passphrase.ok_or_else(|| {
            let message = format!("the key `{shown}` has a passphrase, and there is no terminal to ask at");
            problem(message, "sign at a terminal, or use a key without one")
        })?;
        key = key.decrypt(ask(path)?).or_problem("that passphrase doesn't open the key", "try again")?;
    }
    let key = SigningKey::new(key)?;
    // A pipe has no real path.
    let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    Ok(LoadedKey { file: KeyFile { path, fingerprint: key.public().fingerprint() }, key })
}

/// Reads the key that a run has recorded.
pub fn read_recorded(file: &KeyFile, ask_passphrase: Option<AskPassphrase>) -> Result<LoadedKey> {
    let read = || {
        // A pipe or a device of that name is no longer the key, and reading it could block.
        anyhow::ensure!(file.path.is_file(), "it is no longer at `{}`", file.path.display());
        let loaded = read_private(&file.path, ask_passphrase)?;
        anyhow::ensure!(loaded.file.fingerprint == file.fingerprint, "`{}` is now another key", file.path.display());
        Ok(loaded)
    };
    read().or_problem(
        format!("the run is to be signed, and its key {} can't be used", file.fingerprint),
        "name a key with `--sign-key FILE`",
    )
}

/// Reads public keys, or git's allowed-signers file.
pub fn read_public(path: &Path) -> Result<AllowedSigners> {
    AllowedSigners::parse(&path.display().to_string(), &files::read_text(path, "public key", MAX_FILE_BYTES)?)
}

/// The error for a signing key that is given to a team which lands nothing.
pub(crate) fn nothing_to_sign() -> anyhow::Error {
    problem("this team changes nothing, so it makes no commit to sign", "leave out `--sign-key`")
}

/// Refuses a signing key that the run's roles or tests could read, and then sign anything with.
pub(crate) async fn check_out_of_reach(
    host: &Host,
    key: &KeyFile,
    team: &Team,
    (root, workspace, base): (&Path, &Workspace, ObjectId),
) -> Result<()> {
    let refuse = |why: &str| {
        let message = format!("the signing key `{}` {why}, so the code under test could read it", key.path.display());
        Err(problem(message, "keep the key outside the repository and the toolchains' folders, such as in ~/.ssh"))
    };
    if let Ok(inside) = key.path.strip_prefix(root) {
        let tree = workspace.tree_of(base)?;
        if workspace.entry(tree, &inside.to_string_lossy())?.is_some() {
            return refuse("is among the files that the run starts from");
        }
        let carried = carried_from_checkout(team, root, &workspace.files(tree)?)?;
        let is_in_dependencies = inside.ancestors().any(|folder| is_dependency_folder(&root.join(folder)));
        if is_in_dependencies || carried.iter().any(|path| inside.starts_with(path)) {
            return refuse("is among the untracked files that commands are given");
        }
    }
    if key.path.is_file() {
        let (sandbox, environment) = try_sandbox(host.env(), team, root).await?;
        let open_it = format!("true < {}", shlex::try_quote(&key.path.to_string_lossy())?);
        // With no sandbox nothing is out of reach, which the statement says.
        if sandbox.kind() != SandboxKind::None && sandbox.try_line(&environment, &open_it).await?.exit_code == Some(0) {
            return refuse("is in a folder that the sandbox shows");
        }
    }
    Ok(())
}
