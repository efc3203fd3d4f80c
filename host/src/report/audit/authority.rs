//! What one version of a team allows that another didn't. Where that is hard to tell, it is listed.

use std::collections::BTreeSet;

use remit_core::team::{HUMAN, PathFilter, Team};
use remit_core::types::{Tool, json};

use super::{Audit, limits};

pub fn added(old: &Audit, new: &Audit) -> Vec<String> {
    let mut added = Vec::new();
    for (name, role) in &new.team.roles {
        let before = old.team.roles.get(name);
        added.extend(
            before.is_none_or(|before| before.job != role.job).then(|| format!("`{name}` does the job `{}`", role.job)),
        );
        let digest = |audit: &Audit| audit.components.get(name).map(|component| component.manifest.digest);
        added.extend(
            digest(new)
                .filter(|_| digest(old) != digest(new))
                .map(|digest| format!("`{name}` runs `{}` ({})", role.component, digest.short())),
        );
        for tool in role.grant.tools() {
            let reach = limits(new.team, name, &role.grant, tool);
            let more = match (before.map(|before| &before.grant).filter(|grant| grant.holds(tool)), tool) {
                (None, _) => {
                    added.push(format!(
                        "`{name}` holds `{tool}`{}{}",
                        if reach.is_empty() { "" } else { ": " },
                        reach.join(", ")
                    ));
                    continue;
                }
                (Some(grant), Tool::Read) => wider(&grant.readable, &role.grant.readable),
                (Some(grant), Tool::Write) => wider(&grant.write, &role.grant.write),
                (Some(grant), _) => not_in(reach, limits(old.team, name, grant, tool)),
            };
            added.extend((!more.is_empty()).then(|| format!("`{name}`'s `{tool}` also reaches {}", more.join(", "))));
        }
    }
    added.extend(not_in(powers(new.team), powers(old.team)));
    added.extend(
        not_in(safeguards(old.team), safeguards(new.team)).into_iter().map(|safeguard| format!("gone: {safeguard}")),
    );
    added
}

fn not_in(all: Vec<String>, known: Vec<String>) -> Vec<String> {
    let known = BTreeSet::from_iter(known);
    all.into_iter().filter(|one| !known.contains(one)).collect()
}

fn wider(old: &PathFilter, new: &PathFilter) -> Vec<String> {
    let allowed = match (&old.paths, &new.paths) {
        (None, _) => Vec::new(),
        (Some(_), None) => vec!["all paths".to_owned()],
        (Some(old), Some(new)) => not_in(new.patterns().to_vec(), old.patterns().to_vec()),
    };
    [allowed, not_in(old.deny.patterns().to_vec(), new.deny.patterns().to_vec())].concat()
}

/// What the team as a whole may do.
fn powers(team: &Team) -> Vec<String> {
    let spec = &team.spec;
    let mut powers: Vec<_> = spec.needs_trust().into_iter().map(|need| format!("the team {need}")).collect();
    powers.push(format!("a run starts with the job `{}`", team.start));
    powers.extend(team.decides.iter().filter_map(|(decision, owner)| {
        Some(format!("the job `{}` decides on {decision}", owner.as_ref().filter(|owner| *owner != HUMAN)?))
    }));
    powers.extend(
        spec.commands.iter().map(|(name, command)| format!("the command `{name}` is {}", json::value(command))),
    );
    powers.extend(
        spec.models.iter().map(|(name, model)| format!("the model `{name}` is from {}", json::value(model.provider))),
    );
    powers.extend((spec.setup != Default::default()).then(|| format!("[setup] is {}", json::value(&spec.setup))));
    powers.extend(spec.sandbox.env.iter().map(|(name, value)| format!("commands get {name}={value}")));
    powers.extend(spec.mcp.iter().flat_map(|(server, mcp)| {
        mcp.env.iter().map(move |(name, value)| format!("the MCP server `{server}` gets {name}={value}"))
    }));
    powers.extend(
        spec.signers
            .iter()
            .flatten()
            .map(|signer| format!("{} may sign components", signer.0.fingerprint(Default::default()))),
    );
    powers
}

/// What holds the team back.
fn safeguards(team: &Team) -> Vec<String> {
    let spec = &team.spec;
    let mut safeguards: Vec<_> =
        spec.checks.iter().map(|(name, check)| format!("the check `{name}` as {}", json::value(check))).collect();
    safeguards.extend(
        [("protected", &team.protect), ("frozen", &team.freeze)]
            .iter()
            .flat_map(|(how, globs)| globs.patterns().iter().map(move |glob| format!("`{glob}` is {how}"))),
    );
    safeguards.extend(
        spec.roles.iter().filter(|(_, role)| role.digest.is_some()).map(|(name, _)| format!("`{name}` is pinned")),
    );
    let asks = spec
        .deploys
        .iter()
        .map(|(name, deploy)| (name, &deploy.ask))
        .chain(spec.mcp.iter().map(|(name, server)| (name, &server.ask)));
    safeguards.extend(asks.filter_map(|(name, ask)| Some(format!("`{name}` waits for a ruling on {}", ask.as_ref()?))));
    safeguards.extend(spec.signers.is_some().then(|| "components must be signed".to_owned()));
    safeguards
}
