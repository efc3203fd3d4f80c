//! Lays out an audit for a terminal: a table with a column for each role, and then facts about the whole team.

use std::collections::BTreeMap;
use std::path::PathBuf;

use remit_core::consent::ConsentOwner;
use remit_core::team::Role;
use remit_core::types::{Tool, json, text};

use super::{Audit, Confinement, SandboxStatus, limits};
use crate::table;

const MAX_CELL_CHARS: usize = 400;

type Row = Vec<String>;

impl Audit<'_> {
    /// The text that `remit audit` prints.
    pub fn text(&self) -> String {
        let roles = self.roles();
        let mut rows = self.heading_rows(&roles);
        let mut legend = String::new();
        for &tool in Tool::ALL.iter().filter(|tool| self.team.holders(**tool).next().is_some()) {
            rows.extend(self.tool_rows(&roles, tool));
            if self.team.holders(tool).any(|(name, _)| self.is_unused(name, tool)) {
                legend = "\n\n* granted, but this component doesn't import it".into();
            }
        }
        if self.team.holders(Tool::Agent).next().is_some() {
            legend +=
                "\n\n`agent` counts as `exec` of any command: an outside agent runs what it likes, in the sandbox";
        }
        let sections =
            [format!("{}{legend}", table(&rows)), table(&self.fact_rows()), crate::limits::text(&self.limits)];
        format!("Who can do what in {}\n\n{}", self.name, sections.join("\n\n"))
    }

    /// The roles that can take the run's first task come first.
    pub(super) fn roles(&self) -> Vec<(&str, &Role)> {
        let mut roles: Vec<_> = self.team.roles.iter().map(|(name, role)| (name.as_str(), role)).collect();
        roles.sort_by_key(|(_, role)| role.job != self.team.start);
        roles
    }

    /// Each role's name, job, component and digest, followed by a blank row.
    fn heading_rows(&self, roles: &[(&str, &Role)]) -> Vec<Row> {
        let digest = |name: &str| self.components.get(name).map(|component| component.manifest.digest.short());
        vec![
            row("", roles.iter().map(|(name, _)| name)),
            row("job", roles.iter().map(|(_, role)| &role.job)),
            row("component", roles.iter().map(|(_, role)| short_component_name(&role.component))),
            row("digest", roles.iter().map(|(name, _)| digest(name).unwrap_or_default())),
            Row::new(),
        ]
    }

    /// The rows for one tool: as many as the longest list of limits needs.
    fn tool_rows(&self, roles: &[(&str, &Role)], tool: Tool) -> Vec<Row> {
        let columns: Vec<_> = roles.iter().map(|(name, role)| self.tool_column(name, role, tool)).collect();
        let height = columns.iter().map(Vec::len).max().unwrap_or(0);
        let row_at = |index: usize| {
            let label = if index == 0 { tool.name() } else { "" };
            row(label, columns.iter().map(|column| column.get(index).map_or("", String::as_str)))
        };
        (0..height).map(row_at).collect()
    }

    /// What one role can do with one tool, with one limit on each line.
    pub(super) fn tool_column(&self, name: &str, role: &Role, tool: Tool) -> Vec<String> {
        if !role.grant.holds(tool) {
            return vec!["-".to_owned()];
        }
        let mut lines = limits(self.team, name, &role.grant, tool);
        if lines.is_empty() {
            lines.push(if tool.has_limits() { "none" } else { "yes" }.to_owned());
        }
        if self.is_unused(name, tool) {
            lines[0].push('*');
        }
        lines
    }

    /// Whether the role's component doesn't import the tool, and runs no outside agent that would use it.
    fn is_unused(&self, role: &str, tool: Tool) -> bool {
        let Some(imports) = self.components.get(role).map(|component| &component.manifest.tools) else { return false };
        let is_used_by_agent = imports.contains(&Tool::Agent) && [Tool::Read, Tool::Write, Tool::Model].contains(&tool);
        !imports.contains(&tool) && !is_used_by_agent
    }

    /// The facts about the whole team. A label with no entries is left out.
    pub(super) fn fact_rows(&self) -> Vec<Row> {
        let spec = &self.team.spec;
        let owners = self.team.decides.iter();
        let owners: Vec<_> =
            owners.map(|(decision, owner)| format!("{decision}: {}", owner.as_deref().unwrap_or("a person"))).collect();
        let checks =
            spec.checks.iter().map(|(name, check)| format!("{name}: {}", check.command.as_deref().unwrap_or_default()));
        let commands = spec.commands.iter().map(|(name, command)| {
            let args = if command.args == Some(true) { " ARGS" } else { "" };
            let keeps =
                command.keeps.as_ref().map(|keeps| format!(" (keeps {})", keeps.join(", "))).unwrap_or_default();
            let online = if command.online == Some(true) { " (online)" } else { "" };
            format!("{name}: {}{args}{keeps}{online}", command.command.as_deref().unwrap_or_default())
        });
        let consent = self.team.consent.iter().map(|(matter, owner)| match owner {
            ConsentOwner::Human => format!("{matter}: a person"),
            ConsentOwner::Never => format!("{matter}: nobody"),
            ConsentOwner::Job(job) => format!("{matter}: {job}"),
        });
        let consent = self.team.makes_changes().then(|| consent.collect::<Vec<_>>().join("; "));
        let readable = self.confinement().map(|confinement| group_by_folder(&confinement.readable_paths));
        let signers = spec.signers.iter().flatten();
        let signers = signers.map(|signer| format!("{} {}", signer.fingerprint(), signer.comment()));
        let with_settings = spec.roles.iter().filter(|(_, role)| !role.config.is_empty());
        let settings = with_settings.map(|(name, role)| format!("{name}: {}", json::value(&role.config)));
        let facts = [
            ("Settings", settings.collect()),
            ("Decides", vec![owners.join("; ")]),
            ("Consent", Vec::from_iter(consent)),
            ("Checks", checks.collect()),
            ("Commands", commands.collect()),
            ("Sandbox", self.sandbox_lines()),
            ("Can read", readable.unwrap_or_default()),
            ("Setup", [&spec.setup.command, &spec.setup.build].into_iter().flatten().cloned().collect()),
            ("Outside", spec.trust_reasons()),
            ("Signers", signers.collect()),
        ];

        let mut rows = Vec::new();
        for (label, entries) in facts {
            for (index, entry) in entries.iter().enumerate() {
                rows.push(row(if index == 0 { label } else { "" }, [entry]));
            }
        }
        rows
    }

    fn sandbox_lines(&self) -> Vec<String> {
        match &self.sandbox {
            SandboxStatus::NotNeeded => vec!["none is needed: the team runs no commands".into()],
            SandboxStatus::Available(Confinement { kind, gaps, .. }) => {
                std::iter::once(kind.to_string()).chain(gaps.iter().map(|gap| format!("but {gap}"))).collect()
            }
            SandboxStatus::Unavailable(_) => vec!["none works here".into()],
        }
    }
}

/// A label, followed by cells that may hold outside text.
fn row(label: &str, cells: impl IntoIterator<Item = impl AsRef<str>>) -> Row {
    let cells = cells.into_iter().map(|cell| text::one_line(cell.as_ref(), MAX_CELL_CHARS));
    std::iter::once(label.to_owned()).chain(cells).collect()
}

/// Shortens a path to its file name. A registry reference is kept whole.
pub(super) fn short_component_name(component: &str) -> &str {
    match component.rsplit_once('/') {
        Some((_, file_name)) if !component.contains("://") => file_name,
        _ => component,
    }
}

/// One line for each folder, such as `/home/me/{.cargo,.rustup}`.
fn group_by_folder(paths: &[PathBuf]) -> Vec<String> {
    let mut folders = BTreeMap::<_, Vec<_>>::new();
    for path in paths {
        let folder = path.parent().unwrap_or(path);
        folders.entry(folder).or_default().push(path.file_name().unwrap_or_default().to_string_lossy());
    }
    let mut lines = Vec::new();
    for (folder, names) in folders {
        let names = match &names[..] {
            [only] => only.to_string(),
            _ => format!("{{{}}}", names.join(",")),
        };
        lines.push(folder.join(names).display().to_string());
    }
    lines
}
