//! Loads a team for an audit, without running it.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use remit_core::env::HostEnv;
use remit_core::ledger::Budget;
use remit_core::policy::Policies;
use remit_core::team::{ModelSpec, Team, TeamFile};
use remit_core::types::{Provider, Tool};
use remit_runtime::Host;
use remit_runtime::scheduler::{Component, Observer, StartupStep};
use remit_runtime::setup::{self, TeamOptions, policies, trust};
use remit_store::workspace::{Checkout, Start};

use super::{Audit, Confinement, SandboxStatus};

/// A team with its components, which have not been compiled.
pub struct LoadedTeam {
    pub file: TeamFile,
    pub team: Arc<Team>,
    pub components: BTreeMap<String, Component>,
    /// Whether its default model only stands in for one that `--model` is to give.
    lacks_model: bool,
    /// The repository's files, if there is one and `[[require]]` has patterns.
    pub files: Vec<String>,
}

impl LoadedTeam {
    pub fn audit(&self, sandbox: SandboxStatus) -> Audit<'_> {
        let limits = self.team.all_limits(&self.file);
        Audit {
            name: self.file.name(),
            team: &self.team,
            components: &self.components,
            files: &self.files,
            sandbox,
            limits,
            takes_issues: false,
        }
    }

    /// Fails if a run of this team would be refused for its policies or its budgets.
    pub fn check(&self) -> Result<()> {
        let mut safeguards = policies::safeguards_of_team(&self.team, Budget::default(), &self.components);
        for (facts, role) in safeguards.roles.values_mut().zip(self.team.roles.values()) {
            facts.model.take_if(|_| self.lacks_model && role.grant.model.as_deref() == Some("default"));
        }
        policies::check(&self.team, &safeguards)
    }
}

pub async fn load(host: &Host, args: &TeamOptions, policies: &Policies, observer: &Observer) -> Result<LoadedTeam> {
    let mut chosen = args.choose(host.env(), |path, file| match trust::check(host.home(), path, file) {
        // An untrusted file can be audited unless it pulls components, as that would contact an address of its choice.
        Err(_) if file.spec.registry_references().next().is_none() => {
            observer.notify(StartupStep::Note("this team file won't run until `remit trust`"));
            Ok(())
        }
        checked => checked,
    })?;
    let file = &mut chosen.file;
    // A team that needs a model can be audited before one is chosen.
    let lacks_model = file.grants(Tool::Model) && !file.spec.models.contains_key("default");
    if lacks_model {
        let preset = file.spec.agents.values().find_map(|agent| agent.preset);
        let provider = preset.map_or(Provider::Anthropic, |preset| preset.provider());
        let placeholder = ModelSpec {
            // A preset is refused with a model of another kind.
            provider: Some(provider),
            base_url: (provider == Provider::Compatible).then(|| "http://localhost".into()),
            name: Some("from --model".into()),
            ..ModelSpec::default()
        };
        file.spec.models.insert("default".into(), placeholder);
    }
    let repository = Checkout::repository(args.folder()).ok();
    let start = Start { commit: repository.as_ref().and_then(|found| found.commit("HEAD").ok()?), ..Start::default() };
    chosen.complete(host.env(), repository.as_ref().map(|checkout| (checkout, &start)))?;
    let team = Arc::new(policies.tighten(chosen.file.build()?)?);
    let components = setup::load_components(host, &chosen, &team).await?;
    let files = repository.map(|checkout| policies::files_to_guard(&team, &checkout, start.commit)).transpose()?;
    Ok(LoadedTeam { file: chosen.file, team, components, lacks_model, files: files.unwrap_or_default() })
}

/// Starts the sandbox to see whether it works here, if the team needs one.
pub async fn probe_sandbox(env: HostEnv, team: Arc<Team>, root: PathBuf) -> SandboxStatus {
    let runs_commands = !team.spec.commands.is_empty() || team.holders(Tool::Agent).next().is_some();
    if !team.makes_changes() && !runs_commands && team.spec.checks.is_empty() {
        return SandboxStatus::NotNeeded;
    }
    match remit_runtime::scheduler::try_sandbox(&env, &team, root.components().as_path()).await {
        Ok((sandbox, environment)) => SandboxStatus::Available(Confinement {
            kind: sandbox.kind(),
            gaps: sandbox.gaps(),
            readable_paths: environment.readable_user_paths().to_vec(),
        }),
        Err(error) => SandboxStatus::Unavailable(error.to_string()),
    }
}
