//! Prepares a run that judges a branch which was made elsewhere. Nothing that judges it is read from that branch.

use anyhow::{Context, Result};
use remit_core::journal::ReviewedBranch;
use remit_core::ledger::Change;
use remit_core::team::Team;
use remit_core::types::{ObjectId, problem, text};
use remit_store::workspace::{Authorship, Checkout, Delta, Workspace};

use super::{FILE_NAME, RunRequest, team_files, trust};
use crate::Host;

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
        if self.team.team.is_none() && self.team.team_from.is_none() {
            self.use_team_of_base(host, &checkout, base, &base_name)?;
        }
        let account = account_of(&checkout, base, commit)?;
        Ok(ReviewedBranch { name: name.to_owned(), commit, base_name, fork, account })
    }

    fn use_team_of_base(&mut self, host: &Host, checkout: &Checkout, base: ObjectId, base_name: &str) -> Result<()> {
        if checkout.file_at(base, FILE_NAME.as_ref()).is_none() {
            self.team.team = Some(self.team.default_team().to_owned());
            return Ok(());
        }
        let folder = tempfile::tempdir_in(host.env().temp_dir())?;
        let file = team_files::from_commit(checkout, base_name, &folder)?;
        trust::check(host.home(), &self.team.own_file()?, &file).map_err(|error| {
            // The file's components are named by their copies, which the user has never seen.
            let cause = error.to_string().replace(&format!("{}/", folder.path().display()), "");
            let hint = format!(
                "read it there, then run `remit trust` with `{base_name}` checked out, or add `--team-from {base_name}`"
            );
            problem(format!("the team of `{base_name}` needs your trust: {cause}"), hint)
        })?;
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

/// An MCP server's command runs in the checkout, outside the sandbox. So the branch must not be checked out there.
pub(super) fn check_servers(team: &Team, checkout: &Checkout, base: ObjectId) -> Result<()> {
    let mut granted = team.roles.values().flat_map(|role| role.grant.mcp.listed());
    let has_command = |server: &&str| team.spec.mcp.get(*server).is_some_and(|spec| spec.command.is_some());
    let Some(server) = granted.find_map(|tool| tool.split('.').next().filter(has_command)) else { return Ok(()) };
    match checkout.commit("HEAD")? {
        Some(head) if !checkout.contains(base, head)? => Err(problem(
            format!(
                "the MCP server `{server}` starts in the checkout, whose files are not the base's and could change it"
            ),
            "check out the base, and name the branch to review",
        )),
        _ => Ok(()),
    }
}

/// The branch, merged with the base, as one change.
pub fn as_draft(workspace: &Workspace, branch: &ReviewedBranch, base: ObjectId, by: &Authorship) -> Result<Change> {
    let ReviewedBranch { name, base_name, .. } = branch;
    let merged = workspace.merge(branch.fork, branch.commit, base)?;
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
