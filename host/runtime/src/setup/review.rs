//! Prepares a run that judges a branch which was made elsewhere. Nothing that judges it is read from that branch.

use std::path::Path;

use anyhow::{Context, Result};
use remit_core::journal::ReviewedBranch;
use remit_core::ledger::Change;
use remit_core::team::{Role, Team};
use remit_core::types::{ObjectId, problem, text};
use remit_services::Services;
use remit_store::blocking;
use remit_store::workspace::{Authorship, Checkout, Delta, Workspace};
use tempfile::TempDir;

use super::{FILE_NAME, RunRequest, trust};
use crate::Host;
use crate::scheduler::StartupStep;

/// How much of the branch's commit messages its verifiers are shown.
const MAX_COMMITS: usize = 50;
const MAX_ACCOUNT_BYTES: usize = 16_000;

impl RunRequest {
    /// Finds the branch, and fills in what the request leaves out: the base, the goal, and the base's team.
    pub(super) fn find_reviewed(&mut self, host: &Host, name: &str) -> Result<ReviewedBranch> {
        let checkout = Checkout::repository(self.team.folder())?;
        let commit_of = |name: &str| checkout.commit(name)?.context("the folder is not a repository");
        let commit = commit_of(name)?;
        let Some(base_name) = self.base.clone().or_else(|| checkout.default_branch()) else {
            let hint = "name the branch that this one is to be merged into, with `--base REF`";
            return Err(problem("the repository has no `main`, `master` or `origin/HEAD`", hint));
        };
        let base_name = checkout.prefer_branch(&base_name);
        let base = commit_of(&base_name)?;
        let Some(fork) = checkout.fork_point(base, commit)? else {
            let hint = "name its base with `--base REF`; in a shallow clone, run `git fetch --unshallow` first";
            return Err(problem(format!("`{name}` and `{base_name}` have no commit in common"), hint));
        };
        if fork == commit {
            let hint = "commit the work first; or name the commit from before it, as in `--base HEAD~1`";
            return Err(problem(format!("`{name}` has no commit that `{base_name}` lacks"), hint));
        }
        self.base = Some(base.to_string());
        if self.goal.is_none() && self.goal_file.is_none() {
            self.goal = Some(default_goal(commit));
        }
        self.team.team_from = self.team.team_from.take().map(|name| checkout.prefer_branch(&name));
        if self.team.team.is_none() && self.team.team_from.is_none() {
            self.use_team_of_base(host, &checkout, base, &base_name)?;
        }
        let account = account_of(&checkout, base, commit)?;
        Ok(ReviewedBranch { name: name.to_owned(), commit, base_name, fork, account })
    }

    fn use_team_of_base(&mut self, host: &Host, checkout: &Checkout, base: ObjectId, base_name: &str) -> Result<()> {
        if checkout.file_at(base, FILE_NAME.as_ref()).is_none() {
            let team = self.team.default_team();
            if self.team.own_file()?.exists() {
                self.options.observer.notify(StartupStep::Note(&format!(
                    "`{base_name}` has no {FILE_NAME}, so the team is `{team}`. A review doesn't use the one that is here \
                     until it is committed on `{base_name}`; if you wrote it yourself, add `--team {FILE_NAME}`"
                )));
            }
            self.team.team = Some(team.to_owned());
            return Ok(());
        }
        let hint = format!(
            "read it there, then run `remit trust` with `{base_name}` checked out, or add `--team-from {base_name}`"
        );
        trust::check_in_commit(host, checkout, base_name, &hint)?;
        self.team.team_from = Some(base_name.to_owned());
        Ok(())
    }
}

/// The branch's name and messages are its author's words, so they are not part of the goal, which roles obey.
fn default_goal(commit: ObjectId) -> String {
    format!(
        "Review the branch at {}\n\nIt has no ticket. Its commit messages are given as its author's `root_cause`, and are \
         claims to be checked. It is right if it does what they say, breaks nothing, and weakens no test.",
        commit.short()
    )
}

/// The branch's commit messages, oldest first.
fn account_of(checkout: &Checkout, base: ObjectId, commit: ObjectId) -> Result<String> {
    let commits = checkout.commits_since(base, commit, MAX_COMMITS + 1)?;
    let left_out = (commits.len() > MAX_COMMITS).then_some("[Older commits are left out.]");
    let messages = commits.iter().take(MAX_COMMITS).rev().map(|commit| commit.message.trim());
    let account = left_out.into_iter().chain(messages).collect::<Vec<_>>().join("\n\n");
    Ok(if account.trim().is_empty() {
        "The commits have no message.".into()
    } else {
        text::head_and_tail(&account, MAX_ACCOUNT_BYTES)
    })
}

/// Finds the keys and starts the servers for a run. If it is a review, `reviewed_base` is what the branch is held against.
///
/// A `key-command` and an MCP server's command run outside the sandbox, so they must not meet the branch's files. If the
/// checkout has any commit that the base lacks, they start in a copy of the base.
pub async fn connect(
    host: &Host,
    team: &Team,
    root: &Path,
    reviewed_base: Option<ObjectId>,
    wanted: impl Fn(&str) -> bool,
) -> Result<Services> {
    let has_commands = team.models.values().any(|model| model.spec.key_command.is_some())
        || team.spec.mcp.values().any(|server| server.command.is_some());
    let copy = match reviewed_base.filter(|_| has_commands) {
        Some(base) => blocking(|| copy_of_base(host, root, base))?,
        None => None,
    };
    let Some(copy) = copy else { return host.connect(team, root, wanted).await };
    let connected = host.connect(team, copy.path(), wanted).await;
    let services = connected.context(
        "the base is not checked out, so the team's commands start in a copy of it, which has only its committed files",
    )?;
    Ok(services.started_in(copy))
}

/// Returns `None` if the checkout will do.
fn copy_of_base(host: &Host, root: &Path, base: ObjectId) -> Result<Option<TempDir>> {
    let checkout = Checkout::repository(root)?;
    if checkout.commit("HEAD")?.map_or(Ok(false), |head| checkout.contains(base, head))? {
        return Ok(None);
    }
    let copy = tempfile::tempdir_in(host.env().temp_dir())?;
    checkout.copy_to(base, copy.path())?;
    Ok(Some(copy))
}

/// Refuses a branch that changes a file which a job's verifiers may not read, as none of them could judge it.
pub fn check_readable(team: &Team, change: &Change) -> Result<()> {
    for job in team.spec.review_jobs() {
        let hidden_from = |(name, role): (&String, &Role)| {
            let paths: Vec<_> = change.paths.iter().filter(|path| !role.grant.readable.allows(path)).collect();
            (!paths.is_empty()).then(|| (name.clone(), text::list(paths)))
        };
        let hidden: Option<Vec<_>> = team.roles_for(&job).map(hidden_from).collect();
        if let Some((role, paths)) = hidden.iter().flatten().next() {
            return Err(problem(
                format!("the branch changes {paths}, which `{role}` may not read"),
                format!(
                    "put that in a branch of its own; or use a team that allows it under [roles.{role}.tools] `read`"
                ),
            ));
        }
    }
    Ok(())
}

/// The branch, merged with the base, as one change.
pub fn as_draft(workspace: &Workspace, branch: &ReviewedBranch, base: ObjectId, by: &Authorship) -> Result<Change> {
    let ReviewedBranch { name, base_name, .. } = branch;
    let merged = workspace.merge_following_renames(branch.fork, branch.commit, base)?;
    if !merged.conflicts.is_empty() {
        return Err(problem(
            format!("`{name}` conflicts with `{base_name}` in {}", text::list(&merged.conflicts)),
            format!(
                "rebase it or merge `{base_name}` into it; or review it where it began, with `--base {}`",
                branch.fork.short()
            ),
        ));
    }
    let deltas = workspace.deltas(workspace.tree_of(base)?, merged.tree)?;
    if deltas.is_empty() {
        let message = format!("merging `{name}` would change nothing in `{base_name}`");
        return Err(problem(
            message,
            "if it has been merged already, name the commit from before that with `--base REF`",
        ));
    }
    let commit = workspace.commit(merged.tree, Some(base), "The branch under review", by)?;
    let paths = deltas.iter().map(Delta::name).collect();
    Ok(Change { commit, base, paths, digest: Delta::digest(&deltas), read: Vec::new() })
}
