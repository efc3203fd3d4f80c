//! Where a repository's work goes: a git remote and, if that is on a forge, the forge's API. `--pr` and the server both
//! publish through this.

use std::sync::Arc;

use anyhow::{Context, Result};
use remit_core::env::HostEnv;
use remit_core::journal::Header;
use remit_core::ledger::Published;
use remit_core::types::{ObjectId, problem};
use remit_report::markdown::{Proposal, mark};
use remit_runtime::Host;
use remit_services::forge::{Forge, ForgeKind, Issue, NewPull, Project, Pull};
use remit_services::remote::{Push, Remote};
use remit_store::blocking;
use remit_store::workspace::{BranchReader, Checkout};

/// The variable that holds the secret with which a forge signs its webhooks.
pub(crate) const WEBHOOK_SECRET: &str = "REMIT_WEBHOOK_SECRET";

pub struct Origin {
    pub remote: Remote,
    pub forge: Option<ForgeLink>,
}

pub struct ForgeLink {
    pub project: Project,
    pub api: Arc<dyn Forge>,
}

/// A host like this one, whose environment has none of the forge's secrets. No team file can then pass one on.
pub fn without_forge_secrets(host: &Host) -> Host {
    let secrets = ForgeKind::ALL.map(ForgeKind::token_variable);
    host.without_variables(|name| name == WEBHOOK_SECRET || secrets.contains(&name))
}

/// An issue as a run's goal. `more` is what a person added to it.
pub fn goal_of(issue: &Issue, more: Option<&str>) -> String {
    let parts = [issue.title.trim(), issue.body.trim(), more.unwrap_or_default().trim()];
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n")
}

/// Where a run's commit is to go on the remote.
pub struct Destination<'a> {
    pub branch: &'a str,
    /// The commits that the branch may be at, besides those of the runs that led to this one.
    pub may_move_from: Vec<ObjectId>,
}

impl Origin {
    /// The remote is taken to be on a forge if its host is well known or `kind` is given, and there is a token for it.
    pub async fn connect(mut remote: Remote, kind: Option<ForgeKind>, env: &HostEnv) -> Result<Self> {
        let project = Project::of_remote(remote.url(), kind)?;
        let token = project.as_ref().and_then(|project| env.text(project.kind.token_variable()));
        let Some((project, token)) = project.zip(token) else { return Ok(Self { remote, forge: None }) };
        let api = project.connect(Some(token), env).await?;
        remote.use_token(project.kind.git_user(), token);
        Ok(Self { remote, forge: Some(ForgeLink { project, api }) })
    }

    /// The forge, or an error that says why there is none. `kind` is as it was given to [`Self::connect`].
    pub fn require_forge(&self, kind: Option<ForgeKind>) -> Result<&ForgeLink> {
        if let Some(forge) = &self.forge {
            return Ok(forge);
        }
        Err(match Project::of_remote(self.remote.url(), kind)? {
            Some(Project { kind, path, .. }) => problem(
                format!("there is no token in {}", kind.token_variable()),
                format!("set it to a {kind} token that may push to `{path}` and open pull requests"),
            ),
            None => problem(
                "the remote is not on a forge that Remit recognises",
                "give it an HTTPS or SSH address; for a forge of your own, add `--forge github`, `gitlab` or `gitea`",
            ),
        })
    }

    /// Pushes what a run published, with the proof of each run that led to it.
    pub async fn push(&self, header: &Header, published: &Published, to: Destination<'_>) -> Result<()> {
        let mut push = Push {
            branch: to.branch.to_owned(),
            commit: published.commit,
            may_move_from: to.may_move_from,
            notes: Vec::new(),
        };
        let git_folder = blocking(|| {
            let checkout = Checkout::repository(&header.root)?;
            let reader = BranchReader::new(&checkout)?;
            for commit in reader.commits_since(header.start_of_series(), push.commit)? {
                push.may_move_from.push(commit.id);
                if reader.has_note(commit.id) {
                    push.notes.push((commit.id, reader.note(commit.id)?.context("a statement is too large")?));
                }
            }
            checkout.git_folder().context("the folder is not a repository")
        })?;
        self.remote.push(&git_folder, &push).await
    }
}

impl ForgeLink {
    /// Reads one of this project's own issues.
    pub(crate) async fn issue_at(&self, address: &str) -> Result<Issue> {
        let (project, number) = Project::of_issue(address, Some(self.project.kind))?;
        if !project.is(&self.project) {
            return Err(problem(
                format!("that is not an issue of `{}`", self.project.path),
                "give its text as the goal",
            ));
        }
        self.api.issue(number).await
    }

    /// Opens a pull request from a branch that has been pushed, or adds this run to the description of its open one.
    pub async fn propose(&self, proposal: &Proposal<'_>, branch: &str, base: &str) -> Result<Pull> {
        let Some(pull) = self.api.find_pull(branch).await? else {
            let new = NewPull {
                branch: branch.into(),
                base: base.into(),
                title: proposal.title(),
                body: proposal.body(None),
            };
            return self.api.open_pull(&new).await;
        };
        if !pull.body.contains(mark(&proposal.header.info.run).trim_end()) {
            self.api.set_pull_body(pull.number, &proposal.body(Some(&pull.body))).await?;
        }
        Ok(pull)
    }
}
