//! A repository that the server was given: where it is, its base branch, and its team.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use remit_core::env::HostEnv;
use remit_core::types::{Digest, Hint, ObjectId, RunId, problem, text};
use remit_report::audit::{self, LoadedTeam};
use remit_runtime::Host;
use remit_runtime::scheduler::Observer;
use remit_runtime::setup::{FILE_NAME, TeamOptions, policies, trust};
use remit_services::remote::Remote;
use remit_store::blocking;
use remit_store::workspace::Checkout;
use tokio::sync::Mutex;

use crate::backend::Backend;
use crate::clones::Clones;
use crate::origin::{ForgeLink, Origin};
use crate::settings::RepoSettings;

/// Where a clone keeps the remote's branches. Refs are always given in full, so that no branch can pass for another.
const REMOTE_BRANCHES: &str = "refs/remotes/origin/";

pub struct Repo {
    pub settings: RepoSettings,
    /// The operator's folder, or the server's own bare clone.
    pub root: PathBuf,
    /// `None` for a folder that is worked on in place.
    pub origin: Option<Origin>,
    base_ref: String,
    fetching: Arc<Mutex<()>>,
    delivering: Arc<Mutex<()>>,
    /// The address at which people reach the server, for links.
    pub server_url: String,
}

/// The base branch, as it is at one moment.
pub struct Base {
    pub branch: String,
    pub commit: ObjectId,
}

/// Whether git would take this for a URL, which may be like `git@host:path`.
pub fn is_url(source: &str) -> bool {
    source.split_once(':').is_some_and(|(before, _)| !before.contains('/'))
}

impl Repo {
    /// `env` has the forge's token, which the host's doesn't.
    pub async fn open(
        clones: &Clones,
        host: &Host,
        env: &HostEnv,
        settings: RepoSettings,
        server_url: &str,
    ) -> Result<Self> {
        let RepoSettings { name, source, base, forge: kind, .. } = &settings;
        let kind = *kind;
        let base = base.as_deref().unwrap_or("HEAD");
        let (root, origin, base_ref) = if is_url(source) || clones.has_folders {
            if url::Url::parse(source).is_ok_and(|url| url.password().is_some()) {
                let hint = "leave it out, and set GITHUB_TOKEN, GITLAB_TOKEN or GITEA_TOKEN, or use SSH";
                return Err(problem("its URL has a password in it", hint));
            }
            let origin = Origin::connect(Remote::new(source, host.env()), kind, env).await?;
            if kind.is_some() && is_url(source) && !source.starts_with("file:") {
                origin.require_forge(kind)?;
            }
            let folder = format!("{name}-{}.git", &Digest::of(source).hex()[..8]);
            let root = clones.folder.join(folder);
            (root, Some(origin), format!("{REMOTE_BRANCHES}{base}"))
        } else {
            let hint = format!("give its folder or its git URL, like `--repo {name}=./{name}`");
            let checkout =
                Checkout::repository(source.as_ref()).or_problem(format!("`{source}` is no repository"), hint)?;
            checkout.commit(base)?;
            let hint = || problem(format!("`{base}` is not a branch"), format!("name one with `--base {name}=BRANCH`"));
            let base_ref = checkout.full_ref(base).ok_or_else(hint)?;
            (checkout.root, None, base_ref)
        };
        let server_url = server_url.to_owned();
        Ok(Self { settings, root, origin, base_ref, fetching: Arc::default(), delivering: Arc::default(), server_url })
    }

    /// For a repository that is opened again, with new settings, while runs still use it as it was.
    pub fn take_turns_with(&mut self, earlier: &Self) {
        (self.fetching, self.delivering) = (earlier.fetching.clone(), earlier.delivering.clone());
    }

    /// Held while the remote and the forge are told of a run.
    pub async fn lock_deliveries(&self, backend: &Backend) -> Result<impl Send + Sync> {
        let in_process = self.delivering.lock().await;
        Ok((backend.lock_in_fleet(&format!("deliveries to {}", self.name())).await?, in_process))
    }

    pub fn page_of(&self, run: &RunId) -> String {
        remit_report::page_of_run(&self.server_url, run)
    }

    pub fn name(&self) -> &str {
        &self.settings.name
    }

    pub fn is_folder(&self) -> bool {
        !is_url(&self.settings.source)
    }

    pub fn forge(&self) -> Option<&ForgeLink> {
        self.origin.as_ref()?.forge.as_ref()
    }

    /// Brings the clone up to date, with this pull request too. It does nothing for a folder.
    pub async fn fetch(&self, pull: Option<u64>) -> Result<()> {
        let Some(origin) = &self.origin else { return Ok(()) };
        let pull_ref = self.forge().zip(pull).map(|(forge, number)| forge.project.kind.pull_ref(number));
        let _turn = self.fetching.lock().await;
        origin.remote.fetch_into(&self.root, pull_ref.as_deref()).await
    }

    pub fn base(&self) -> Result<Base> {
        blocking(|| {
            let checkout = Checkout::repository(&self.root)?;
            let full = checkout.full_ref(&self.base_ref).ok_or_else(|| {
                let message = format!("`{}` has no branch `{}`", self.name(), short_name(&self.base_ref));
                problem(message, format!("start the server with `--base {}=BRANCH`", self.name()))
            })?;
            let commit = checkout.commit(&full)?.context("the folder is not a repository")?;
            Ok(Base { branch: short_name(&full).to_owned(), commit })
        })
    }

    pub fn has_commit(&self, commit: ObjectId) -> bool {
        blocking(|| Checkout::repository(&self.root).is_ok_and(|clone| clone.has_commit(commit)))
    }

    /// The commit of one of the remote's branches, as of the last fetch.
    pub fn remote_branch(&self, name: &str) -> Option<ObjectId> {
        blocking(|| Checkout::repository(&self.root).ok()?.commit(&Self::remote_ref(name)).ok()?)
    }

    pub fn remote_ref(branch: &str) -> String {
        format!("{REMOTE_BRANCHES}{branch}")
    }

    /// The operator's team, or else the base's. It never comes from the working tree.
    pub fn team(&self, host: &Host, base: &Base) -> Result<TeamOptions> {
        let mut options = TeamOptions { repo: Some(self.root.clone()), ..self.settings.team.clone() };
        if options.team.is_some() {
            return Ok(options);
        }
        blocking(|| {
            let checkout = Checkout::repository(&self.root)?;
            if checkout.file_at(base.commit, FILE_NAME.as_ref()).is_none() {
                options.team = Some(options.default_team().to_owned());
                return Ok(options);
            }
            let commit = base.commit.to_string();
            if !self.settings.trusts_base {
                trust::check_in_commit(host, &checkout, &commit, &self.how_to_trust(base))?;
            }
            Ok(TeamOptions { team_from: Some(commit), ..options })
        })
    }

    fn how_to_trust(&self, base: &Base) -> String {
        let (name, branch) = (self.name(), text::one_line(&base.branch, 100));
        let locally = if self.origin.is_none() { "run `remit trust` in that repository, or " } else { "" };
        format!(
            "whoever runs the server can {locally}start it with `--team {name}=FILE`, or with `--trust {name}` to trust all \
             who can merge to `{branch}`"
        )
    }

    /// Loads the team that a run would have now.
    pub async fn load_team(&self, host: &Host) -> Result<LoadedTeam> {
        let options = self.team(host, &self.base()?)?;
        let policies = blocking(|| policies::load(host.env(), &options.policies))?;
        audit::load(host, &options, &policies, &Observer::default()).await
    }
}

fn short_name(full_ref: &str) -> &str {
    [REMOTE_BRANCHES, "refs/heads/"].iter().find_map(|prefix| full_ref.strip_prefix(prefix)).unwrap_or(full_ref)
}
