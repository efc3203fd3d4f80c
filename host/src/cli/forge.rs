//! `--issue` and `--pr`: takes a ticket from a forge, and gives the branch back as a pull request.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use remit_core::journal::{ForgePlan, Header};
use remit_core::types::{Hint, problem};
use remit_report::Place;
use remit_report::audit::warnings_about_issues;
use remit_runtime::setup::RunRequest;
use remit_runtime::{Host, RunHandle};
use remit_server::origin::{Destination, Origin, goal_of};
use remit_services::forge::{ForgeKind, Issue, Project};
use remit_services::remote::Remote;
use remit_store::journal::{Reader, Select};
use remit_store::storage::RunRef;
use remit_store::workspace::Checkout;

use super::flags::PullArgs;
use super::ui;

/// Fills in the request from the issue. With `--pr`, checks before any work is paid for that it can be proposed, and
/// returns where.
pub async fn prepare(
    host: &Host,
    request: &mut RunRequest,
    issue: Option<&str>,
    flags: &PullArgs,
) -> Result<Option<Origin>> {
    if issue.is_none() && !flags.pr {
        return Ok(None);
    }
    let earlier =
        request.from.as_deref().map(|run| Reader::open(&host.storage().find_run(run)?)?.header()).transpose()?;
    let root: PathBuf = match (&request.team.repo, &earlier) {
        (None, Some(earlier)) => earlier.root.clone(),
        _ => request.team.folder().to_owned(),
    };
    let mut plan = ForgePlan::default();
    if let Some(address) = issue {
        let issue = fetch_issue(host, &root, address, flags.forge).await?;
        request.goal = Some(goal_of(&issue, request.given_goal()?.as_deref()));
        request.goal_file = None;
        plan.issue = Some(issue.url);
    }
    let mut origin = None;
    if flags.pr {
        let found = origin.insert(connect(host, &root, flags.forge).await?);
        if earlier.is_none() || request.base.is_some() {
            plan.pull_into = Some(find_target(found, &root, request, earlier.as_ref()).await?);
        }
    }
    request.forge = Some(plan);
    Ok(origin)
}

/// The forge of the repository's `origin`, with a token that works.
pub async fn connect(host: &Host, root: &Path, kind: Option<ForgeKind>) -> Result<Origin> {
    let root = Checkout::repository(root)?.root;
    let origin = Origin::connect(Remote::origin_of(&root, host.env()).await?, kind, host.env()).await?;
    origin.require_forge(kind)?.api.default_branch().await?;
    Ok(origin)
}

/// A token goes only to a well-known forge or to the one that `origin` is on, and not to any address that is pasted.
async fn fetch_issue(host: &Host, root: &Path, address: &str, kind: Option<ForgeKind>) -> Result<Issue> {
    let (project, number) = Project::of_issue(address, kind)?;
    let origin = Remote::origin_of(root, host.env()).await.ok();
    let own = origin.and_then(|remote| Project::of_remote(remote.url(), Some(project.kind)).ok()?);
    let well_known = Project::of_remote(&format!("{}{}", project.site, project.path), None).ok().flatten();
    let is_trusted = [own, well_known]
        .iter()
        .flatten()
        .any(|known| known.site.origin() == project.site.origin() && known.kind == project.kind);
    let token = host.env().text(project.kind.token_variable());
    let issue = project.connect(token.filter(|_| is_trusted), host.env()).await?.issue(number).await;
    if token.is_some() && !is_trusted {
        return issue.or_problem(
            "the issue can't be read without a token, and none is sent to a forge that `origin` is not on",
            "run this in a clone of the issue's repository, or give its text with `--goal-file`",
        );
    }
    issue
}

/// The remote's branch that the base belongs to. A base that it lacks would put unchecked commits in the pull request.
async fn find_target(origin: &Origin, root: &Path, request: &RunRequest, earlier: Option<&Header>) -> Result<String> {
    if request.dirty {
        let message = "no verifier sees the edits that `--dirty` takes along, so they can't go in Remit's pull request";
        return Err(problem(message, "commit and push them first, or leave out `--pr`"));
    }
    let base_name = request.base.as_deref().unwrap_or("HEAD");
    let named = Checkout::repository(root)?.full_ref(base_name).and_then(|full| {
        ["refs/heads/", "refs/remotes/origin/"].iter().find_map(|prefix| full.strip_prefix(prefix)).map(str::to_owned)
    });
    let mut target = None;
    if let Some(branch) = named {
        target = origin.remote.tip(&branch).await?.map(|tip| (branch, Some(tip)));
    }
    let (branch, tip) = match target {
        Some(target) => target,
        None => {
            let branch = default_target(origin, earlier).await?;
            (branch.clone(), origin.remote.tip(&branch).await?)
        }
    };
    let checkout = Checkout::repository(root)?;
    let base = checkout.commit(base_name)?.context("the folder is not a repository")?;
    // The remote may have moved on since the last fetch.
    let tip = tip
        .filter(|tip| checkout.has_commit(*tip))
        .or_else(|| checkout.commit(&format!("refs/remotes/origin/{branch}")).ok()?);
    if !tip.map_or(Ok(false), |tip| checkout.contains(tip, base))? {
        return Err(problem(
            format!(
                "`{base_name}` has commits that `origin/{branch}` lacks, which would be in the pull request unchecked"
            ),
            format!("push them first, or run `git fetch` and add `--base origin/{branch}`"),
        ));
    }
    Ok(branch)
}

/// The branch that a run's pull request was meant for, or else the forge's default.
async fn default_target(origin: &Origin, header: Option<&Header>) -> Result<String> {
    match header.and_then(|header| header.forge.as_ref()?.pull_into.clone()) {
        Some(branch) => Ok(branch),
        None => origin.require_forge(None)?.api.default_branch().await,
    }
}

/// An issue is anyone's text, so the team may have a way to leak that `remit audit` alone doesn't show.
pub fn warn_of_leaks(run: &RunHandle) -> Result<()> {
    let team = run.with_history(|header, _| header.restore_team())??;
    warnings_about_issues(&team).into_iter().for_each(ui::warn);
    Ok(())
}

/// Pushes the run's branch, and returns the address of its pull request. It is `None` if the run made no branch.
pub async fn propose(origin: &Origin, stored: &RunRef) -> Result<Option<String>> {
    let (header, history) = Reader::open(stored)?.history(Select::Notes)?;
    let published = history.outcome.as_ref().and_then(|outcome| outcome.published.as_ref());
    let Some(published) = published.filter(|_| header.reviewed.is_none()) else { return Ok(None) };
    let base = default_target(origin, Some(&header)).await?;
    origin.push(&header, published, Destination { branch: &published.branch, may_replace: None }).await?;
    let pull = origin.require_forge(None)?.propose(&header, &history, &published.branch, &base, Place::HERE).await?;
    Ok(Some(pull.url))
}
