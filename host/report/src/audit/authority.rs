//! Lists what one version of a team allows that another didn't. A change that might add authority is listed too.

use std::collections::BTreeSet;

use remit_core::consent::ConsentOwner;
use remit_core::team::{HIDDEN_BY_DEFAULT, HUMAN, PathFilter, Role, Team};
use remit_core::types::{Tool, text};

use super::{Audit, extras, limits, settings};

/// One line for each piece of authority that `new` has and `old` lacks, and for each safeguard that it has lost.
pub fn added(old: &Audit, new: &Audit) -> Vec<String> {
    let mut added = Vec::new();
    for (name, role) in &new.team.roles {
        added.extend(added_to_role(old, new, name, role));
    }
    let mut old_powers = team_powers(old.team);
    // Where anyone could answer before, naming people only takes authority away.
    if old.team.people.is_none() {
        old_powers.extend(people(new.team));
    }
    added.extend(difference(team_powers(new.team), old_powers));
    added.extend(settings::loosened(old.team, new.team));
    for safeguard in difference(safeguards(old.team), safeguards(new.team)) {
        added.push(format!("gone: {safeguard}"));
    }
    added
}

/// What a role of the new team has that the old team's role of that name lacks.
fn added_to_role(old: &Audit, new: &Audit, name: &str, role: &Role) -> Vec<String> {
    let mut added = Vec::new();
    let old_role = old.team.roles.get(name);
    if old_role.is_none_or(|old_role| old_role.job != role.job) {
        added.push(format!("`{name}` does the job `{}`", role.job));
    }
    let digest_in = |audit: &Audit| audit.components.get(name).map(|component| component.manifest.digest);
    if let Some(digest) = digest_in(new)
        && digest_in(old) != Some(digest)
    {
        added.push(format!("`{name}` runs `{}` ({})", role.component, digest.short()));
    }
    for tool in role.grant.tools() {
        let new_limits = limits(new.team, name, &role.grant, tool);
        let Some(old_grant) = old_role.map(|old_role| &old_role.grant).filter(|grant| grant.holds(tool)) else {
            let separator = if new_limits.is_empty() { "" } else { ": " };
            added.push(format!("`{name}` holds `{tool}`{separator}{}", new_limits.join(", ")));
            continue;
        };
        let gained = match tool {
            Tool::Read => [
                gained_paths(&old_grant.readable, &role.grant.readable),
                difference(extras(&role.grant), extras(old_grant)),
            ]
            .concat(),
            Tool::Write => gained_paths(&old_grant.write, &role.grant.write),
            _ => difference(new_limits, limits(old.team, name, old_grant, tool)),
        };
        if !gained.is_empty() {
            added.push(format!("`{name}`'s `{tool}` also reaches {}", gained.join(", ")));
        }
    }
    // Checks run without the files that a writer may not read.
    if let Some(old_role) = old_role.filter(|_| role.grant.holds(Tool::Write)) {
        let (old_read, new_read) = (&old_role.grant.readable, &role.grant.readable);
        let lost = difference(gained_paths(new_read, old_read), text::strings(HIDDEN_BY_DEFAULT));
        if let (None, Some(paths)) = (&old_read.paths, &new_read.paths) {
            added.push(format!("`{name}` can now read only {}, which could hide a test", paths.patterns().join(", ")));
        } else if !lost.is_empty() {
            added.push(format!("`{name}` can no longer read {}, which could hide a test", lost.join(", ")));
        }
    }
    added
}

/// The entries of `all` that are not in `excluded`, in their order.
fn difference(all: Vec<String>, excluded: Vec<String>) -> Vec<String> {
    let excluded = BTreeSet::from_iter(excluded);
    all.into_iter().filter(|entry| !excluded.contains(entry)).collect()
}

/// The patterns that are newly allowed, and those that are no longer denied.
fn gained_paths(old: &PathFilter, new: &PathFilter) -> Vec<String> {
    let newly_allowed = match (&old.paths, &new.paths) {
        (None, _) => Vec::new(),
        (Some(_), None) => vec!["all paths".to_owned()],
        (Some(old), Some(new)) => difference(new.patterns().to_vec(), old.patterns().to_vec()),
    };
    let no_longer_denied = difference(old.deny.patterns().to_vec(), new.deny.patterns().to_vec());
    [newly_allowed, no_longer_denied].concat()
}

fn people(team: &Team) -> impl Iterator<Item = String> {
    let people = team.people.iter().flat_map(|people| &people.0);
    people.map(|(name, key)| format!("`{name}` may answer, with the key {}", key.fingerprint()))
}

/// What the team as a whole may do.
fn team_powers(team: &Team) -> Vec<String> {
    let spec = &team.spec;
    let mut powers: Vec<_> = spec.trust_reasons().into_iter().map(|need| format!("the team {need}")).collect();
    powers.push(format!("a run starts with the job `{}`", team.start));
    for (decision, owner) in &team.decides {
        if let Some(job) = owner.as_ref().filter(|owner| *owner != HUMAN) {
            powers.push(format!("the job `{job}` decides on {decision}"));
        }
    }
    powers.extend(people(team));
    powers.extend(team.own_protect.patterns().iter().map(|glob| format!("`{glob}` counts as tests, and not as code")));
    for (name, value) in &spec.sandbox.env {
        powers.push(format!("commands get {name}={value}"));
    }
    for (server, mcp) in &spec.mcp {
        for (name, value) in &mcp.env {
            powers.push(format!("the MCP server `{server}` gets {name}={value}"));
        }
    }
    for signer in spec.signers.iter().flatten() {
        powers.push(format!("{} may sign components", signer.fingerprint()));
    }
    powers
}

/// The settings that restrict the team, so that removing one adds authority.
fn safeguards(team: &Team) -> Vec<String> {
    let spec = &team.spec;
    let mut safeguards: Vec<_> = spec.checks.keys().map(|name| format!("the check `{name}`")).collect();
    safeguards.extend(team.holders(Tool::Verdict).map(|(name, _)| format!("the verifier `{name}`")));
    if team.people.is_some() {
        safeguards.push("answers must be signed".to_owned());
    }
    for (matter, _) in team.consent.iter().filter(|(_, owner)| **owner == ConsentOwner::Never) {
        safeguards.push(format!("nobody may give consent to `{matter}`"));
    }
    for (name, role) in &spec.roles {
        if role.digest.is_some() {
            safeguards.push(format!("`{name}` is pinned"));
        }
    }
    let deploys = spec.deploys.iter().map(|(name, deploy)| (name, &deploy.ask));
    let servers = spec.mcp.iter().map(|(name, server)| (name, &server.ask));
    for (name, ask) in deploys.chain(servers) {
        if let Some(decision) = ask {
            safeguards.push(format!("`{name}` waits for a ruling on {decision}"));
        }
    }
    if spec.signers.is_some() {
        safeguards.push("components must be signed".to_owned());
    }
    // Patterns come last, since dropping the defaults lists a hundred of them.
    safeguards.extend(team.protect.patterns().iter().map(|glob| format!("`{glob}` is protected")));
    safeguards.extend(team.freeze.patterns().iter().map(|glob| format!("`{glob}` is frozen")));
    safeguards
        .extend(team.frozen_whole.patterns().iter().map(|glob| format!("all of `{glob}` is frozen, even a version")));
    safeguards
}
