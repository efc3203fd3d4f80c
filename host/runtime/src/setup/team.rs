//! Chooses a team file, and applies the caller's changes to it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use remit_core::env::HostEnv;
use remit_core::policy::PolicyText;
use remit_core::team::{Rules, TeamFile, TeamSpec};
use remit_core::types::{Digest, Tool, problem, text};
use remit_store::blocking;
use remit_store::workspace::{Checkout, Start};
use serde::{Deserialize, Serialize};

use super::checks::{project, set_checks};
use super::commands::{add_dev_commands, coder_commands, forget_dev_commands};
use super::team_files::{self, FILE_NAME, named};
use super::{ModelOptions, agents, find_component, use_gateways};
use crate::Host;

/// The built-in team for a ticket, where a model is named.
const DEFAULT_TEAM: &str = "develop";

/// Which team to use, and what to change in it.
#[derive(Clone, Debug, Default)]
pub struct TeamOptions {
    /// The repository or, for a team that changes nothing, any folder. `None` is the current folder.
    pub repo: Option<PathBuf>,
    /// A team file or a built-in team. `None` is the repository's own, or else a built-in one.
    pub team: Option<String>,
    /// The commit to take the repository's team file from.
    pub team_from: Option<String>,
    /// Roles, each with the component to use instead of the team's.
    pub roles: Vec<(String, String)>,
    /// Outside agents, each as `NAME` for the coder's seat or as `ROLE=NAME`.
    pub agents: Vec<String>,
    /// Commands that replace the team's checks.
    pub checks: Vec<String>,
    pub model: ModelOptions,
    /// Policies that apply besides the machine's.
    pub policies: Vec<PathBuf>,
    /// More of those, which were read on another machine.
    pub policy_texts: Vec<PolicyText>,
    /// The file that `team` names, if it was read on another machine.
    pub stored_team: Option<StoredTeam>,
    /// Whether `team` stands for the team of a repository that has no team file. See [`ChosenTeam::is_default`].
    pub stands_for_no_file: bool,
}

/// A team file in a form that needs no other file. The storage has its components.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StoredTeam {
    spec: TeamSpec,
    /// By role. The built-in ones are left out.
    components: BTreeMap<String, Digest>,
}

/// A team file, with the options applied.
pub struct ChosenTeam {
    pub file: TeamFile,
    /// The roles whose component the caller replaced. The file's settings for them were written for the old component,
    /// so they aren't checked against the new one.
    pub replaced_roles: Vec<String>,
    /// The roles that use a component from storage, as an earlier run had it.
    pub(super) stored: BTreeMap<String, Digest>,
    /// Whether no team file has a say in it. Its coder then gets a shell and the project's formatter.
    pub is_default: bool,
    /// Holds the components that the file names, if they came from a commit.
    from_commit: Option<tempfile::TempDir>,
}

impl TeamOptions {
    pub fn folder(&self) -> &Path {
        self.repo.as_deref().unwrap_or(Path::new("."))
    }

    /// Where the repository's own team file is, or would be.
    pub fn own_file(&self) -> Result<PathBuf> {
        Ok(Checkout::repository(self.folder()).or_else(|_| Checkout::folder(self.folder()))?.root.join(FILE_NAME))
    }

    /// Finds the team file, and applies the options to it.
    ///
    /// If the caller named no team and the repository has its own file, `on_found` is first given that file, unchanged,
    /// and may refuse it.
    pub fn choose(&self, env: &HostEnv, on_found: impl FnOnce(&Path, &TeamFile) -> Result<()>) -> Result<ChosenTeam> {
        let mut from_commit = None;
        let own = self.own_file()?;
        let has_model = self.model.model.is_some();
        if let Some((name, StoredTeam { spec, components })) = self.team.clone().zip(self.stored_team.clone()) {
            let mut file = TeamFile::from_spec(name, TeamSpec::default(), Rules::CURRENT);
            file.spec = spec;
            return self.apply_to(ChosenTeam { stored: components, ..file.into() });
        }
        let file = match (self.team.as_deref(), &self.team_from) {
            (Some("survey"), _) if has_model => named("survey-model")?,
            (Some(name), _) => named(name)?,
            (None, Some(commit)) => {
                let folder = from_commit.insert(tempfile::tempdir_in(env.temp_dir())?);
                team_files::from_commit(&Checkout::repository(self.folder())?, commit, folder)?
            }
            (None, None) if own.exists() => {
                let file = team_files::read(&own)?;
                on_found(&own, &file)?;
                file
            }
            (None, None) => named(self.default_team())?,
        };
        let has_no_file = self.team.is_none() && self.team_from.is_none() && !own.exists();
        let is_default = has_no_file || self.stands_for_no_file || self.team.as_deref() == Some(DEFAULT_TEAM);
        let chosen = self.apply_to(ChosenTeam { is_default, from_commit, ..file.into() })?;
        if let Some((commit, folder)) = self.team_from.as_ref().zip(chosen.from_commit.as_ref()) {
            team_files::check_has_components(&chosen.file, commit, folder)?;
        }
        Ok(chosen)
    }

    /// If `team` names a file, reads it and stores its components, for machines that don't have them.
    pub async fn store_team(&self, host: &Host) -> Result<Option<StoredTeam>> {
        let is_file = |name: &&str| remit_builtins::find(remit_builtins::TEAMS, name).is_none();
        let Some(path) = self.team.as_deref().filter(is_file) else { return Ok(None) };
        let spec = blocking(|| named(path))?.spec;
        let mut components = BTreeMap::new();
        for (name, role) in &spec.roles {
            let Some(source) = role.component.as_ref().filter(|source| !source.starts_with(remit_builtins::PREFIX))
            else {
                continue;
            };
            let component = find_component(host, source, role.digest).await?;
            blocking(|| host.storage().store_component(component.manifest.digest, &component.bytes))?;
            components.insert(name.clone(), component.manifest.digest);
        }
        Ok(Some(StoredTeam { spec, components }))
    }

    /// The built-in team that is used where there is no team file.
    pub fn default_team(&self) -> &'static str {
        if self.model.model.is_some() || !self.agents.is_empty() { DEFAULT_TEAM } else { "offline" }
    }

    /// Makes the changes that the options ask for.
    pub(super) fn apply_to(&self, mut chosen: ChosenTeam) -> Result<ChosenTeam> {
        let file = &mut chosen.file;
        for agent in &self.agents {
            let role = agents::seat(&mut file.spec, agent)?;
            chosen.stored.remove(&role);
            chosen.replaced_roles.push(role);
        }
        for (name, component) in &self.roles {
            let hint = format!("`--role` takes one of {}", text::list(file.spec.roles.keys()));
            let role =
                file.spec.roles.get_mut(name).ok_or_else(|| problem(format!("the team has no role `{name}`"), hint))?;
            role.component = Some(component.clone());
            chosen.stored.remove(name);
            chosen.replaced_roles.push(name.clone());
        }
        if !self.checks.is_empty() {
            forget_dev_commands(&mut file.spec);
            set_checks(file, &self.checks);
        }
        if self.model.model.is_some() && !file.grants(Tool::Model) {
            return Err(problem(
                format!("no role of {} holds `model`, so `--model` would do nothing", file.name()),
                "use `--team develop`, or `extends = \"develop\"` in the team file",
            ));
        }
        self.model.apply(file)?;
        Ok(chosen)
    }
}

impl From<TeamFile> for ChosenTeam {
    fn from(file: TeamFile) -> Self {
        Self { file, replaced_roles: Vec::new(), stored: BTreeMap::new(), is_default: false, from_commit: None }
    }
}

impl ChosenTeam {
    pub fn makes_commits(&self) -> bool {
        self.file.grants(Tool::Write) || self.file.grants(Tool::Merge)
    }

    /// Adds what the team has without naming it: commands, and the gateways that the environment names. Call this once its
    /// checks are known.
    pub fn complete(&mut self, env: &HostEnv, repository: Option<(&Checkout, &Start)>) -> Result<()> {
        use_gateways(&mut self.file.spec, env)?;
        if !self.file.grants(Tool::Exec) {
            return Ok(());
        }
        let spec = &mut self.file.spec;
        if self.is_default {
            let project = repository.map(|(checkout, start)| project(env, checkout, start)).transpose()?;
            spec.dev_commands = Some(true);
            spec.commands.extend(coder_commands(project.as_ref()));
        }
        add_dev_commands(spec);
        Ok(())
    }
}
