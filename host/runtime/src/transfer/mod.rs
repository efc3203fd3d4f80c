//! Moves runs between machines, and decides what may be done with one that came from elsewhere.
//!
//! Whoever made an export could have written anything into its journal, including a team with no sandbox. So an imported
//! run can always be read and replayed, which runs only WebAssembly, but nothing more unless its signer is trusted.

mod secrets;

use std::io::BufWriter;
use std::path::Path;

use anyhow::{Context, Result};
use remit_core::journal::KeyFile;
use remit_core::keys::{PublicKey, Purpose};
use remit_core::policy::Policies;
use remit_core::proof::AllowedSigners;
use remit_core::types::{Hint, ObjectId, problem, text};
use remit_store::export::{self, CheckedExport, Contents};
use remit_store::journal::{Reader, Select};
use remit_store::storage::{ImportRecord, RunLock, RunRef};
use remit_store::workspace::{Checkout, Workspace};

use self::secrets::Secrets;
use crate::Host;
use crate::scheduler::RunOptions;

/// Writes a run to a file, and returns the key that signed it. The run's own key signs it unless `options` has one.
pub fn export(
    host: &Host,
    stored: &RunRef,
    file: &Path,
    policies: &Policies,
    options: &RunOptions,
) -> Result<Option<PublicKey>> {
    let lock = stored.lock()?;
    let (header, history) = Reader::open(stored)?.history(Select::Notes)?;
    let team = header.restore_team()?;
    // Signing an export that isn't trusted would turn it into one that is.
    if options.sign_key.is_some() {
        check_trusted(stored, policies)?;
    }
    let is_at_hand = |key: &&KeyFile| key.path.is_file() && check_trusted(stored, policies).is_ok();
    let key = options.read_sign_key(history.sign_keys(&header).last().filter(is_at_hand))?.map(|loaded| loaded.key);

    let secrets = Secrets::of(host, history.sign_keys(&header), &team, key.as_ref());

    let message = format!("can't write `{}`", file.display());
    let hint = "name a plain file in a folder that you may write";
    let folder = file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    if file.exists() && !file.is_file() {
        return Err(problem(message, hint));
    }
    let partial = tempfile::NamedTempFile::new_in(folder).or_problem(&message, hint)?;
    let components = history.components(&header);
    let contents = Contents { storage: host.storage(), lock: &*lock, header: &header, team: &team, components };
    export::write(BufWriter::new(partial.as_file()), &contents, key.as_ref(), |part| secrets.refuse_in(part))?;
    partial.as_file().sync_data()?;
    partial.persist(file).or_problem(message, hint)?;
    Ok(key.map(|key| key.public()))
}

/// Stores the run that a file holds. With `keys`, one of them must have signed it.
pub fn import(
    host: &Host,
    file: &Path,
    keys: Option<&AllowedSigners>,
    policies: &Policies,
    repo: Option<&Path>,
) -> Result<RunRef> {
    let export = CheckedExport::open(file)?;
    let now = jiff::Timestamp::now().as_second();
    // A key that git trusts to sign a run's commits is trusted with the run too.
    let is_named = |signer: &PublicKey| {
        let purposes = [Purpose::Export, Purpose::Commit];
        keys.is_some_and(|keys| purposes.iter().any(|purpose| keys.keys(purpose.namespace(), now).contains(&signer)))
    };
    if keys.is_some() && !export.signer().is_some_and(is_named) {
        let (why, hint) = match export.signer() {
            Some(key) => (format!("is signed by another key ({})", key.fingerprint()), "give that host's public key"),
            None => ("is not signed".to_owned(), "have it exported with `--sign-key`"),
        };
        return Err(problem(
            format!("`{}` {why}, so nothing was imported", file.display()),
            format!("{hint}, or leave out `--key` to only read and replay it"),
        ));
    }
    let named_checkout = repo.map(|folder| checkout_with_base(folder, export.base())).transpose()?;
    let is_trusted = export.signer().is_some_and(|signer| is_named(signer) || policies.has_signer(signer));
    let lock = export.store(host.storage(), is_trusted)?;
    // With no repository here, the run can still be read, and `resume` looks for one again.
    let found = || export.base().and_then(|base| checkout_with_base(Path::new("."), Some(base)).ok());
    if let Some(checkout) = named_checkout.or_else(found) {
        attach(&*lock, &checkout)?;
    }
    Ok(lock.run())
}

/// Refuses an imported run unless its export was signed by a key that is trusted.
pub fn check_trusted(stored: &RunRef, policies: &Policies) -> Result<()> {
    let run = stored.id();
    let (why, hint) = match stored.import_record()? {
        None | Some(ImportRecord { is_trusted: true, .. }) => return Ok(()),
        Some(ImportRecord { signer: Some(key), .. }) if policies.has_signer(&key) => return Ok(()),
        Some(ImportRecord { signer: Some(key), .. }) => (
            format!("its signer {} is not trusted", key.fingerprint()),
            format!(
                "if you trust it, run `remit prune {run}` and import it again with `--key PUBLIC`, or have it added to \
                 the policy's `signers`"
            ),
        ),
        Some(_) => (
            "nobody signed it".to_owned(),
            format!(
                "have it exported with `--sign-key`; then run `remit prune {run}`, and import that with `--key PUBLIC`"
            ),
        ),
    };
    Err(problem(format!("{run} came from an export, and {why}, so it can only be read and replayed"), hint))
}

/// Makes sure that new work may be based on a run, and that its repository is at hand.
pub fn check_may_go_on(stored: &RunRef, policies: &Policies, repo: Option<&Path>) -> Result<()> {
    check_trusted(stored, policies)?;
    match stored.import_record()? {
        Some(_) => attach_repository(&*stored.lock()?, repo),
        None => Ok(()),
    }
}

/// Refuses an imported run that could never be published here, because `--dirty` took along a file that no role may
/// read, and an export leaves those out.
pub(crate) fn check_base_is_whole(stored: &RunRef, base: ObjectId) -> Result<()> {
    let Some(borrowed) = stored.import_record()?.and_then(|record| record.base) else { return Ok(()) };
    let missing = Workspace::open_run(stored)?.missing_since(borrowed, base)?;
    if missing.is_empty() {
        return Ok(());
    }
    Err(problem(
        format!("`--dirty` took along {}, which no role may read, so the export left it out", text::list(&missing)),
        "go on where the run began; or copy each such file here, and store it with `git hash-object -w FILE`",
    ))
}

/// Gives an imported run its repository: `repo`, or else the one that it has, or else the current one.
pub(crate) fn attach_repository(lock: &dyn RunLock, repo: Option<&Path>) -> Result<()> {
    match (lock.run().import_record()?, repo) {
        (None, None) => Ok(()),
        (None, Some(_)) => {
            Err(problem("the run was not imported, so it stays in its own repository", "leave out `--repo`"))
        }
        (Some(record), _) => {
            let folder = repo.or(record.root.as_deref().filter(|root| root.exists())).unwrap_or(Path::new("."));
            attach(lock, &checkout_with_base(folder, record.base)?)
        }
    }
}

fn checkout_with_base(folder: &Path, base: Option<ObjectId>) -> Result<Checkout> {
    let Some(base) = base else { return Checkout::folder(folder) };
    let checkout = Checkout::repository(folder).or_problem(
        "an imported run needs a clone to go on in",
        "name one with `--repo DIR`; to go on elsewhere, write your answer to a file with `remit answer --output`",
    )?;
    if !checkout.has_commit(base) {
        return Err(problem(
            format!("the repository at `{}` doesn't have the run's base, {base}", checkout.root.display()),
            "fetch that commit, or name a clone that has it with `--repo DIR`",
        ));
    }
    Ok(checkout)
}

fn attach(lock: &dyn RunLock, checkout: &Checkout) -> Result<()> {
    let run = lock.run();
    let record = run.import_record()?.context("the run was not imported")?;
    Workspace::open_run(&run)?.attach(checkout)?;
    lock.set_import_record(&ImportRecord { root: Some(checkout.root.clone()), ..record })
}
