//! How a fleet's server tells the workers about a repository. The JSON of [`SharedRepo`] is part of the database's format.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use remit_core::ledger::Budget;
use remit_core::policy::PolicyText;
use remit_core::types::{Hint, problem};
use remit_runtime::Host;
use remit_runtime::setup::{ModelOptions, StoredTeam, TeamOptions, policies};
use remit_services::forge::ForgeKind;
use remit_store::blocking;
use remit_store::workspace::Checkout;
use serde::{Deserialize, Serialize};

use crate::app::App;
use crate::backend::Backend;
use crate::repo::{Repo, is_url};
use crate::settings::RepoSettings;

const SHARE_INTERVAL: Duration = Duration::from_secs(5);

/// A repository's settings, in a form that needs none of the server's files. It holds no secret.
#[derive(Serialize, Deserialize)]
pub struct SharedRepo {
    source: String,
    base: Option<String>,
    trusts_base: bool,
    forge: Option<ForgeKind>,
    /// Whether the server has a token for the forge. A worker then needs one too.
    pub uses_forge: bool,
    pub server_url: String,
    budget: Budget,
    team: Option<String>,
    stored_team: Option<StoredTeam>,
    checks: Vec<String>,
    agents: Vec<String>,
    model: ModelOptions,
    /// Those of the server's machine too.
    policies: Vec<PolicyText>,
}

/// What the workers are told of `--repo`: a URL as it is, and a folder by a path that means the same in any process.
pub fn source_to_share(source: &str) -> Result<String> {
    if url::Url::parse(source).is_ok_and(|url| url.scheme().starts_with("http") && !url.username().is_empty()) {
        return Err(problem(
            "its URL has a user's name or a token in it, which a fleet would store in its database",
            "leave it out, and set GITHUB_TOKEN, GITLAB_TOKEN or GITEA_TOKEN, or use SSH or a credential helper",
        ));
    }
    if is_url(source) {
        return Ok(source.to_owned());
    }
    let checkout = Checkout::repository(source.as_ref())
        .or_problem(format!("`{source}` is no repository"), "give a git URL that every worker can reach")?;
    Ok(checkout.root.to_str().context("its path is not UTF-8")?.to_owned())
}

/// In a fleet, tells the workers how a repository is served, with the operator's team file and policies as they are now.
pub async fn share(backend: &Backend, repo: &Repo) -> Result<()> {
    let Some(fleet) = &backend.fleet else { return Ok(()) };
    let settings = serde_json::to_string(&SharedRepo::of(&backend.host, repo).await?)?;
    blocking(|| fleet.store_repo(repo.name(), &settings))
}

/// So that a change to a policy reaches the tickets that are queued, and the runs that are taken over.
pub async fn keep_sharing(app: App) {
    let mut failing = BTreeSet::new();
    loop {
        tokio::time::sleep(SHARE_INTERVAL).await;
        for (name, repo) in &app.repos {
            match share(&app, repo).await {
                Ok(()) => drop(failing.remove(name)),
                Err(error) if failing.insert(name) => {
                    tracing::warn!(repo = name, "the workers keep the settings that they had: {error:#}");
                }
                Err(_) => {}
            }
        }
    }
}

impl SharedRepo {
    /// This stores the components that the operator's team file names.
    async fn of(host: &Host, repo: &Repo) -> Result<Self> {
        let RepoSettings { source, base, team, trusts_base, forge, budget, .. } = repo.settings.clone();
        Ok(Self {
            source,
            base,
            trusts_base,
            forge,
            uses_forge: repo.forge().is_some(),
            server_url: repo.server_url.clone(),
            budget,
            stored_team: team.store_team(host).await?,
            policies: blocking(|| policies::load(host.env(), &team.policies))?.texts(),
            team: team.team,
            checks: team.checks,
            agents: team.agents,
            model: team.model,
        })
    }

    /// The settings for a worker, whose own `policies` apply too.
    pub fn into_settings(self, name: &str, policies: Vec<PathBuf>) -> RepoSettings {
        let Self { source, base, trusts_base, forge, budget, team, stored_team, checks, agents, model, .. } = self;
        let policy_texts = self.policies;
        let team =
            TeamOptions { team, stored_team, checks, agents, model, policies, policy_texts, ..TeamOptions::default() };
        RepoSettings { name: name.to_owned(), source, base, team, trusts_base, forge, budget }
    }
}
