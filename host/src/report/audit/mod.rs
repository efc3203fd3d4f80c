//! Who can do what in a team, on one screen.

mod authority;
mod flows;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

pub use authority::added;
use remit_core::team::{Grant, HUMAN, Names, PathFilter, SandboxKind, Team};
use remit_core::types::{Tool, text};
use remit_runtime::scheduler::Component;
use serde_json::{Value, json};

use super::table;

pub struct Audit<'a> {
    pub name: &'a str,
    pub team: &'a Team,
    pub components: &'a BTreeMap<String, Component>,
    /// What is in force here and what it can't stop, or why none is. `None` for a team with no commands.
    pub sandbox: Option<Result<Confinement, String>>,
}

pub struct Confinement {
    pub kind: SandboxKind,
    pub gaps: &'static [&'static str],
    /// What commands can read that is the user's own, and not the system's.
    pub lent: Vec<PathBuf>,
}

/// One line for each folder that they are in.
fn by_folder(paths: &[PathBuf]) -> Vec<String> {
    let mut folders = BTreeMap::<_, Vec<_>>::new();
    for (folder, name) in paths.iter().map(|path| (path.parent().unwrap_or(path), path.file_name().unwrap_or_default()))
    {
        folders.entry(folder).or_default().push(name.to_string_lossy());
    }
    let line = |(folder, names): (&Path, Vec<_>)| match &names[..] {
        [only] => folder.join(format!("{only}")).display().to_string(),
        _ => folder.join(format!("{{{}}}", names.join(","))).display().to_string(),
    };
    folders.into_iter().map(line).collect()
}

/// The roles that `name` may give orders to, and those that it may write to.
fn reaches<'a>(team: &'a Team, name: &str, grant: &Grant) -> (Vec<&'a str>, Vec<&'a str>) {
    let those = |keep: &dyn Fn(&str, &str) -> bool| {
        team.roles.iter().filter(|(other, role)| keep(other, &role.job)).map(|(other, _)| other.as_str()).collect()
    };
    (those(&|_, job| grant.delegate.allows(job)), those(&|other, _| other != name && grant.mail.allows(other)))
}

fn paths(readable: &PathFilter) -> Vec<String> {
    let allowed = readable.paths.as_ref().map_or_else(|| vec!["all".to_owned()], |paths| paths.patterns().to_vec());
    allowed.into_iter().chain(readable.deny.patterns().iter().map(|pattern| format!("not {pattern}"))).collect()
}

/// What a held tool reaches, with every `true` spelled out.
fn limits(team: &Team, name: &str, grant: &Grant, tool: Tool) -> Vec<String> {
    let among = |names: &Names, all: Vec<&String>| all.into_iter().filter(|name| names.allows(name)).cloned().collect();
    let owned = |names: Vec<&str>| names.into_iter().map(str::to_owned).collect();
    match tool {
        Tool::Read => paths(&grant.readable),
        Tool::Write => paths(&grant.write),
        Tool::Exec if grant.exec.is_all() && team.spec.commands.is_empty() => vec!["the checks".into()],
        Tool::Exec => among(&grant.exec, team.spec.commands.keys().collect()),
        Tool::Deploy => among(&grant.deploy, team.spec.deploys.keys().collect()),
        Tool::Delegate => owned(reaches(team, name, grant).0),
        Tool::Mail => owned(reaches(team, name, grant).1),
        Tool::Model => grant.model.iter().filter_map(|model| team.spec.models.get(model)?.name.clone()).collect(),
        Tool::Fetch => grant.fetch.listed().to_vec(),
        Tool::Mcp => grant.mcp.listed().to_vec(),
        // A tool whose grant is only `true` has no limits to show.
        _ => Vec::new(),
    }
}

impl Audit<'_> {
    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = [self.team.warnings(), flows::warnings(self.team)].concat();
        warnings.extend(match &self.sandbox {
            Some(Ok(Confinement { kind: SandboxKind::None, .. })) => {
                Some("the sandbox is off: commands can do all that you can".to_owned())
            }
            Some(Err(fault)) => Some(fault.clone()),
            _ => None,
        });
        warnings
    }

    pub fn as_json(&self) -> Value {
        let team = self.team;
        let role = |(name, role): (&String, &remit_core::team::Role)| {
            let manifest = self.components.get(name).map(|component| &component.manifest);
            let (orders, messages) = reaches(team, name, &role.grant);
            let described = json!({
                "job": role.job,
                "component": role.component,
                "digest": manifest.map(|manifest| manifest.digest),
                "tools": role.grant.tools().collect::<Vec<_>>(),
                "imports": manifest.map(|manifest| &manifest.tools),
                "limits": role.grant.tools().map(|tool| (tool.name(), limits(team, name, &role.grant, tool))).collect::<Value>(),
                "orders": orders,
                "messages": messages,
            });
            (name.clone(), described)
        };
        json!({
            "team": self.name,
            "roles": team.roles.iter().map(role).collect::<Value>(),
            "decides": team.decides.iter().map(|(decision, owner)| (decision.as_str(), owner.as_deref().unwrap_or(HUMAN))).collect::<Value>(),
            "checks": team.spec.checks,
            "sandbox": self.sandbox.as_ref().and_then(|found| found.as_ref().ok()).map(|found| json!({ "kind": found.kind, "gaps": found.gaps, "readable": found.lent.iter().map(|path| path.to_string_lossy()).collect::<Vec<_>>() })),
            "setup": team.spec.setup,
            "outside": team.spec.needs_trust(),
            "warnings": self.warnings(),
        })
    }

    pub fn text(&self) -> String {
        let team = self.team;
        let mut roles: Vec<_> = team.roles.iter().collect();
        roles.sort_by_key(|(_, role)| role.job != team.start);
        let row = |head: &str, cell: &dyn Fn(&str, &remit_core::team::Role) -> String| {
            std::iter::once(head.to_owned())
                .chain(roles.iter().map(|(name, role)| text::line(&cell(name, role), 400)))
                .collect::<Vec<_>>()
        };
        let mut rows = vec![
            row("", &|name, _| name.to_owned()),
            row("job", &|_, role| role.job.clone()),
            row("component", &|_, role| {
                if role.component.contains("://") {
                    role.component.clone()
                } else {
                    role.component.rsplit('/').next().unwrap_or_default().to_owned()
                }
            }),
            row("digest", &|name, _| {
                self.components.get(name).map(|component| component.manifest.digest.short()).unwrap_or_default()
            }),
            Vec::new(),
        ];
        let mut any_unused = false;
        for tool in Tool::ALL.iter().copied().filter(|tool| team.holders(*tool).next().is_some()) {
            let unused = |name: &str| {
                self.components.get(name).is_some_and(|component| !component.manifest.tools.contains(&tool))
            };
            any_unused |= team.holders(tool).any(|(name, _)| unused(name));
            let lines = |name: &str, role: &remit_core::team::Role| {
                let mut lines = if role.grant.holds(tool) {
                    limits(team, name, &role.grant, tool)
                } else {
                    return vec!["-".to_owned()];
                };
                lines.extend(lines.is_empty().then(|| if tool.has_limits() { "none" } else { "yes" }.to_owned()));
                lines[0].extend(unused(name).then_some('*'));
                lines
            };
            for line in 0..roles.iter().map(|(name, role)| lines(name, role).len()).max().unwrap_or(0) {
                rows.push(row(if line == 0 { tool.name() } else { "" }, &|name, role| {
                    lines(name, role).get(line).cloned().unwrap_or_default()
                }));
            }
        }
        let mut facts = Vec::new();
        let mut section =
            |label: &str, entries: Vec<String>| {
                facts.extend(entries.iter().enumerate().map(|(index, entry)| {
                    vec![if index == 0 { label } else { "" }.to_owned(), text::line(entry, 400)]
                }));
            };
        section(
            "Ties",
            vec![
                team.decides
                    .iter()
                    .map(|(decision, owner)| format!("{decision}: {}", owner.as_deref().unwrap_or("a person")))
                    .collect::<Vec<_>>()
                    .join("; "),
            ],
        );
        section(
            "Checks",
            team.spec
                .checks
                .iter()
                .map(|(name, check)| format!("{name}: {}", check.command.as_deref().unwrap_or_default()))
                .collect(),
        );
        section(
            "Commands",
            team.spec
                .commands
                .iter()
                .map(|(name, spec)| {
                    format!(
                        "{name}: {}{}",
                        spec.command.as_deref().unwrap_or_default(),
                        if spec.args == Some(true) { " ARGS" } else { "" }
                    )
                })
                .collect(),
        );
        section(
            "Sandbox",
            match &self.sandbox {
                None => vec!["none is needed: the team runs no commands".into()],
                Some(Ok(Confinement { kind, gaps, .. })) => {
                    std::iter::once(kind.to_string()).chain(gaps.iter().map(|gap| format!("but {gap}"))).collect()
                }
                Some(Err(_)) => vec!["none works here".into()],
            },
        );
        section("Can read", self.sandbox.iter().flatten().flat_map(|found| by_folder(&found.lent)).collect());
        section("Setup", [&team.spec.setup.command, &team.spec.setup.build].into_iter().flatten().cloned().collect());
        section("Outside", team.spec.needs_trust());
        section(
            "Signers",
            team.spec
                .signers
                .iter()
                .flatten()
                .map(|signer| format!("{} {}", signer.0.fingerprint(Default::default()), signer.0.comment()))
                .collect(),
        );
        let legend = if any_unused { "\n\n* granted, but this component doesn't import it" } else { "" };
        format!("Who can do what in {}\n\n{}{legend}\n\n{}", self.name, table(&rows), table(&facts))
    }
}
