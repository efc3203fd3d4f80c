//! The audit of a team: what each role may do, and what is risky about that.

mod authority;
mod flows;
mod html;
mod load;
mod screen;
mod settings;

use std::collections::BTreeMap;
use std::path::PathBuf;

pub use authority::added;
pub use flows::warnings_about_issues;
pub use load::{LoadedTeam, load, probe_sandbox};
use remit_core::policy::Limit;
use remit_core::team::{Grant, HUMAN, Names, PathFilter, Role, SandboxKind, Team};
use remit_core::types::Tool;
use remit_runtime::scheduler::Component;
use serde_json::{Value, json};

/// A loaded team, and what was found out about it on this machine.
pub struct Audit<'a> {
    pub name: &'a str,
    pub team: &'a Team,
    /// Each role's component, by the role's name.
    pub components: &'a BTreeMap<String, Component>,
    /// The repository's files, to compare with `[[require]]`.
    pub files: &'a [String],
    pub sandbox: SandboxStatus,
    pub limits: Vec<Limit>,
    /// Whether its tickets come from a forge's issues, which anyone may have written.
    pub takes_issues: bool,
}

/// Whether the team's commands can be confined on this machine.
pub enum SandboxStatus {
    /// The team runs no commands, so no sandbox was tried.
    NotNeeded,
    Available(Confinement),
    /// No sandbox works here, for this reason.
    Unavailable(String),
}

/// The sandbox that commands would run in.
pub struct Confinement {
    pub kind: SandboxKind,
    /// What this kind of sandbox can't prevent.
    pub gaps: &'static [&'static str],
    /// The user's own paths that commands can read. The system's paths are not listed.
    pub readable_paths: Vec<PathBuf>,
}

impl Audit<'_> {
    /// What is allowed, but is risky or probably a mistake.
    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = [self.team.warnings(self.files), flows::warnings(self.team)].concat();
        if self.takes_issues {
            warnings.extend(warnings_about_issues(self.team));
        }
        match &self.sandbox {
            SandboxStatus::Available(Confinement { kind: SandboxKind::None, .. }) => {
                warnings.push("the sandbox is off: commands can do all that you can".to_owned());
            }
            SandboxStatus::Unavailable(reason) => warnings.push(reason.clone()),
            SandboxStatus::Available(_) | SandboxStatus::NotNeeded => {}
        }
        warnings
    }

    /// The object that `remit audit --json` prints.
    pub fn as_json(&self) -> Value {
        let team = self.team;
        let roles: Value = team.roles.iter().map(|(name, role)| (name.as_str(), self.role_json(name, role))).collect();
        let decides: Value = team
            .decides
            .iter()
            .map(|(decision, owner)| (decision.as_str(), owner.as_deref().unwrap_or(HUMAN)))
            .collect();
        let sandbox = self.confinement().map(|Confinement { kind, gaps, readable_paths }| {
            let readable: Vec<_> = readable_paths.iter().map(|path| path.to_string_lossy()).collect();
            json!({ "kind": kind, "gaps": gaps, "readable": readable })
        });
        json!({
            "team": self.name,
            "roles": roles,
            "decides": decides,
            "consent": team.consent.iter().map(|(matter, owner)| (matter.name(), owner.name())).collect::<Value>(),
            "commands": team.spec.commands,
            "checks": team.spec.checks,
            "sandbox": sandbox,
            "setup": team.spec.setup,
            "outside": team.spec.trust_reasons(),
            "protect": team.protect.patterns(),
            "freeze": team.freeze.patterns(),
            "require": team.requirements.iter().map(|requirement| &requirement.spec).collect::<Vec<_>>(),
            "people": team.people,
            "policies": team.policies.iter().map(|one| json!({ "file": one.name(), "digest": one.digest() })).collect::<Value>(),
            "limits": self.limits,
            "warnings": self.warnings(),
        })
    }

    fn role_json(&self, name: &str, role: &Role) -> Value {
        let manifest = self.components.get(name).map(|component| &component.manifest);
        let grant = &role.grant;
        let limits: Value = grant.tools().map(|tool| (tool.name(), limits(self.team, name, grant, tool))).collect();
        json!({
            "job": role.job,
            "component": role.component,
            "config": role.config,
            "digest": manifest.map(|manifest| manifest.digest),
            "tools": grant.tools().collect::<Vec<_>>(),
            "imports": manifest.map(|manifest| &manifest.tools),
            "limits": limits,
            "orders": order_recipients(self.team, grant),
            "messages": mail_recipients(self.team, name, grant),
        })
    }

    fn confinement(&self) -> Option<&Confinement> {
        match &self.sandbox {
            SandboxStatus::Available(confinement) => Some(confinement),
            SandboxStatus::NotNeeded | SandboxStatus::Unavailable(_) => None,
        }
    }
}

/// What the role `name` can reach with a tool that it holds. A grant of `true` is expanded to all that it allows.
fn limits(team: &Team, name: &str, grant: &Grant, tool: Tool) -> Vec<String> {
    match tool {
        Tool::Read => [path_patterns(&grant.readable), extras(grant)].concat(),
        Tool::Write => path_patterns(&grant.write),
        Tool::Exec if grant.exec.is_all() && team.spec.commands.is_empty() => vec!["the checks".into()],
        Tool::Exec => allowed_names(&grant.exec, team.spec.commands.keys()),
        Tool::Deploy => allowed_names(&grant.deploy, team.spec.deploys.keys()),
        Tool::Delegate => order_recipients(team, grant),
        Tool::Mail => mail_recipients(team, name, grant),
        Tool::Model => grant.model.iter().filter_map(|model| team.spec.models.get(model)?.name.clone()).collect(),
        Tool::Fetch => grant.fetch.listed().to_vec(),
        Tool::Mcp => grant.mcp.listed().to_vec(),
        Tool::Agent => grant.agent.listed().to_vec(),
        // The other tools are granted whole, so they have no limits to show.
        _ => Vec::new(),
    }
}

/// What a role may read besides the files.
fn extras(grant: &Grant) -> Vec<String> {
    let extras = [(grant.reads_history, "+ history"), (grant.reads_dependencies, "+ dependencies")];
    extras.into_iter().filter(|(is_granted, _)| *is_granted).map(|(_, name)| name.to_owned()).collect()
}

/// The roles that the holder of `grant` may give orders to.
fn order_recipients(team: &Team, grant: &Grant) -> Vec<String> {
    team.roles.iter().filter(|(_, role)| grant.delegate.allows(&role.job)).map(|(name, _)| name.clone()).collect()
}

/// The other roles that `sender` may send mail to.
fn mail_recipients(team: &Team, sender: &str, grant: &Grant) -> Vec<String> {
    allowed_names(&grant.mail, team.roles.keys().filter(|name| *name != sender))
}

fn allowed_names<'a>(granted: &Names, all: impl Iterator<Item = &'a String>) -> Vec<String> {
    all.filter(|name| granted.allows(name)).cloned().collect()
}

/// The patterns that a filter allows, followed by those that it denies.
fn path_patterns(filter: &PathFilter) -> Vec<String> {
    let mut patterns = Vec::new();
    for (index, list) in filter.allowed_patterns().into_iter().enumerate() {
        let prefix = if index == 0 { "" } else { "within " };
        patterns.extend(list.iter().map(|pattern| format!("{prefix}{pattern}")));
    }
    if filter.allowed_patterns().is_empty() {
        patterns.push("all".to_owned());
    }
    let mut denied = filter.denied_patterns();
    denied.dedup();
    patterns.extend(denied.iter().map(|pattern| format!("not {pattern}")));
    patterns
}
