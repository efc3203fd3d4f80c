//! Finds the policies that apply, and holds a team to them.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::Result;
use remit_core::env::HostEnv;
use remit_core::journal::Header;
use remit_core::keys::PublicKey;
use remit_core::ledger::Budget;
use remit_core::policy::{ComponentFacts, Policies, PolicyText, Safeguards};
use remit_core::team::{BUILTIN_PREFIX, PathFilter, Team};
use remit_core::types::{Digest, ObjectId, problem, text};
use remit_store::files;
use remit_store::workspace::{Checkout, Workspace};

use crate::Host;
use crate::scheduler::Component;
use crate::wasm::signature;

/// The policy of everyone on the machine.
const SYSTEM_POLICY: &str = "/etc/remit/policy.toml";
const MAX_FILE_BYTES: usize = 1 << 20;

/// Reads the policies that the caller names, the one in `$REMIT_POLICY`, and the machine's.
pub fn load(env: &HostEnv, named: &[PathBuf]) -> Result<Policies> {
    // Only a file that is certainly absent is skipped. A broken link, or a folder that can't be entered, is an error.
    let is_absent = Path::new(SYSTEM_POLICY).symlink_metadata().is_err_and(|error| error.kind() == ErrorKind::NotFound);
    let of_machine = env.path("REMIT_POLICY").into_iter().chain((!is_absent).then(|| SYSTEM_POLICY.into()));
    let paths = named.iter().map(|path| (path.clone(), true)).chain(of_machine.map(|path| (path, false)));
    let read = |(path, was_named): (PathBuf, bool)| {
        let text = files::read_text(&path, "policy", MAX_FILE_BYTES)?;
        Ok(PolicyText { name: path.display().to_string(), text, was_named })
    };
    Policies::parse(paths.map(read).collect::<Result<Vec<_>>>()?)
}

/// Like [`load`], with policies that were read on another machine too.
pub fn load_with(env: &HostEnv, named: &[PathBuf], texts: &[PolicyText]) -> Result<Policies> {
    let own = load(env, named)?;
    if texts.is_empty() { Ok(own) } else { Policies::parse(texts.iter().cloned().chain(own.texts())) }
}

/// The name under which the binary has a component with these bytes.
pub fn builtin_name(bytes: &[u8]) -> Option<String> {
    let (name, _) = remit_builtins::COMPONENTS.iter().find(|(_, builtin)| *builtin == bytes)?;
    Some(format!("{BUILTIN_PREFIX}{name}"))
}

pub fn facts_about(component: &Component) -> ComponentFacts {
    facts(component.manifest.digest, &component.bytes)
}

fn facts(digest: Digest, bytes: &[u8]) -> ComponentFacts {
    let signer = signature::signer(bytes).ok().flatten().map(|key| PublicKey::from(key).fingerprint());
    ComponentFacts { digest, builtin: builtin_name(bytes), signer }
}

/// The files of `commit`, if the team has a `[[require]]` to compare with them. Listing a large repository is slow.
pub fn files_to_guard(team: &Team, checkout: &Checkout, commit: Option<ObjectId>) -> Result<Vec<String>> {
    let has_patterns = team.requirements.iter().any(|entry| entry.spec.paths.is_some());
    if has_patterns { checkout.tracked(commit) } else { Ok(Vec::new()) }
}

/// The safeguards of a team that is about to run.
pub fn safeguards_of_team(team: &Team, budget: Budget, components: &BTreeMap<String, Component>) -> Safeguards {
    let facts = components.iter().map(|(role, component)| (role.clone(), vec![facts_about(component)])).collect();
    Safeguards::of(team, budget, &facts)
}

/// The safeguards of a run that has begun. `components` has every component that each role has had.
pub fn safeguards_of_run(
    host: &Host,
    header: &Header,
    team: &Team,
    components: &BTreeMap<String, Vec<Digest>>,
) -> Result<Safeguards> {
    let mut all = BTreeMap::new();
    for (name, digests) in components {
        let stored = |digest: &Digest| Ok(facts(*digest, &host.storage().component(*digest)?));
        let mut of_role = digests.iter().map(stored).collect::<Result<Vec<_>>>()?;
        // The run may have begun with the built-in component of an earlier release.
        if let (Some(first), Some(role)) = (of_role.first_mut(), team.roles.get(name))
            && role.component.starts_with(BUILTIN_PREFIX)
        {
            first.builtin = Some(role.component.clone());
        }
        all.insert(name.clone(), of_role);
    }
    let mut safeguards = Safeguards::of(team, header.order.budget, &all);
    safeguards.must_pass_excuses_others &= !header.must_pass.is_empty();
    Ok(safeguards)
}

/// Refuses a team that its policies forbid, or that has a budget in money which can't be counted.
pub fn check(team: &Team, safeguards: &Safeguards) -> Result<()> {
    team.policies.check(safeguards)?;
    let limits_all = safeguards.budget.money.is_some() || team.jobs.values().any(|job| job.money.is_some());
    for (name, role) in &safeguards.roles {
        let Some(model) = role.model.as_ref().filter(|_| limits_all || role.money.is_some()) else { continue };
        if !model.costly_options.is_empty() {
            let fields = text::list(&model.costly_options);
            let message =
                format!("the `options` of `{}` set {fields}, and so could get around the budget in money", model.name);
            return Err(problem(message, "remove that from `options`; `max-output` limits a reply"));
        }
        if model.prices.is_none() {
            let key = team.roles.get(name).and_then(|role| role.grant.model.as_deref()).unwrap_or_default();
            return Err(problem(
                format!("the run has a budget in money, and `{}`, the model of `{name}`, has no price", model.name),
                format!(
                    "add `prices = {{ input = 3, output = 15 }}`, in dollars for a million tokens, under [models.{key}] \
                     in the team file or as [prices.{:?}] in a policy; or give the budget in tokens",
                    model.name
                ),
            ));
        }
    }
    Ok(())
}

/// The checks on a role's changes run without the files that it may not read, so a policy that hides files from a writer
/// can let a regression land. This refuses one that hides a test, and returns a warning about any other file.
pub(crate) fn check_hidden_files(team: &Team, workspace: &Workspace, base: ObjectId) -> Result<Vec<String>> {
    let mut warnings = Vec::new();
    for (name, role) in team.writers().into_iter().filter(|(_, role)| !role.grant.readable.caps.is_empty()) {
        let own = PathFilter { caps: Vec::new(), ..role.grant.readable.clone() };
        let files = workspace.files(workspace.tree_of(base)?)?;
        let readable = files.iter().map(|file| &file.path).filter(|path| own.allows(path));
        let (tests, others): (Vec<_>, Vec<_>) = readable
            .filter_map(|path| Some((path, role.grant.readable.policy_against(path)?)))
            .partition(|(path, _)| team.protect.matches(path));
        let [about_tests, about_others] = [tests, others].map(|hidden| {
            let (_, place) = hidden.first()?;
            Some(format!("{place} keeps `{name}` from reading {}", text::list(hidden.iter().map(|(path, _)| path))))
        });
        if let Some(cause) = about_tests {
            return Err(problem(
                format!("{cause}, so the checks would run without those tests"),
                format!(
                    "have that limit narrowed or, to accept this, give `read` under [roles.{name}.tools] the same limit"
                ),
            ));
        }
        warnings.extend(about_others.map(|cause| format!("{cause}, so the checks run without those files")));
    }
    Ok(warnings)
}
