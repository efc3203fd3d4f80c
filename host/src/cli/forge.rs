//! `--issue` and `--pr`: takes a ticket from a forge, and gives the branch back as a pull request.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use remit_core::journal::{ForgePlan, Header};
use remit_core::types::{Hint, ObjectId, problem};
use remit_report::Place;
use remit_report::audit::warnings_about_issues;
use remit_report::markdown::Proposal;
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
/// returns where. The request gets a `forge` if it has to do with one, even through the run that it follows.
pub async fn prepare(
    host: &Host,
    request: &mut RunRequest,
    issue: Option<&str>,
    flags: &PullArgs,
) -> Result<Option<Origin>> {
    let earlier =
        request.from.as_deref().map(|run| Reader::open(&host.storage().find_run(run)?)?.header()).transpose()?;
    if issue.is_none() && !flags.pr && earlier.as_ref().is_none_or(|header| header.forge.is_none()) {
        return Ok(None);
    }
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
        plan.pull_into = Some(match earlier.as_ref().filter(|_| request.base.is_none()) {
            Some(earlier) => target_of_run(found, earlier, &root).await?,
            None => target_of_request(found, request, &root).await?,
        });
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

/// The branch of the remote that a new run's pull request is to go into.
async fn target_of_request(origin: &Origin, request: &RunRequest, root: &Path) -> Result<String> {
    if request.dirty {
        let message = "no verifier sees the edits that `--dirty` takes along, so they can't go in Remit's pull request";
        return Err(problem(message, "commit and push them first, or leave out `--pr`"));
    }
    let name = request.base.as_deref().unwrap_or("HEAD");
    let base = Checkout::repository(root)?.commit(name)?.context("the folder is not a repository")?;
    let target = branch_or_default(origin, root, name).await?;
    check_is_pushed(origin, root, base, &target, &format!("`{name}`")).await.map(|()| target)
}

/// The same for a run that exists, and so for its follow-ups.
pub async fn target_of_run(origin: &Origin, header: &Header, root: &Path) -> Result<String> {
    let target = match header.forge.as_ref().and_then(|plan| plan.pull_into.clone()) {
        Some(branch) => branch,
        None => branch_or_default(origin, root, "HEAD").await?,
    };
    let what = format!("the base of {}", header.info.run);
    check_is_pushed(origin, root, header.start_of_series(), &target, &what).await.map(|()| target)
}

/// The branch that `name` leads to if the remote has it, and else the forge's default.
async fn branch_or_default(origin: &Origin, root: &Path, name: &str) -> Result<String> {
    let full = Checkout::repository(root)?.full_ref(name).unwrap_or_default();
    match ["refs/heads/", "refs/remotes/origin/"].iter().find_map(|prefix| full.strip_prefix(prefix)) {
        Some(branch) if origin.remote.tip(branch).await?.is_some() => Ok(branch.to_owned()),
        _ => origin.require_forge(None)?.api.default_branch().await,
    }
}

/// A base that the target lacks would put unchecked commits, or `--dirty`'s edits, in the pull request.
async fn check_is_pushed(origin: &Origin, root: &Path, base: ObjectId, target: &str, what: &str) -> Result<()> {
    let tip = origin.remote.tip(target).await?;
    let checkout = Checkout::repository(root)?;
    // The remote may have moved on since the last fetch.
    let last_fetched = || checkout.commit(&format!("refs/remotes/origin/{target}")).ok()?;
    let tip = tip.filter(|tip| checkout.has_commit(*tip)).or_else(last_fetched);
    if tip.map_or(Ok(false), |tip| checkout.contains(tip, base))? {
        return Ok(());
    }
    Err(problem(
        format!("{what} has commits that `origin/{target}` lacks, which would be in the pull request unchecked"),
        format!("push them first; or run `git fetch`, and give `remit run` `--base origin/{target}`"),
    ))
}

/// An issue is anyone's text, so the team may have a way to leak that `remit audit` alone doesn't show.
pub fn warn_of_leaks(run: &RunHandle) -> Result<()> {
    let team = run.with_history(|header, _| header.restore_team())??;
    warnings_about_issues(&team).into_iter().for_each(ui::warn);
    Ok(())
}

/// Pushes the run's branch, and returns the address of its pull request. It is `None` if the run made no branch.
pub async fn propose(host: &Host, origin: &Origin, stored: &RunRef) -> Result<Option<String>> {
    let (header, history) = Reader::open(stored)?.history(Select::Notes)?;
    let published = history.outcome.as_ref().and_then(|outcome| outcome.published.as_ref());
    let Some(published) = published.filter(|_| header.reviewed.is_none()) else { return Ok(None) };
    let base = target_of_run(origin, &header, &header.root).await?;
    origin.push(&header, published, Destination { branch: &published.branch, may_move_from: Vec::new() }).await?;
    let proposal =
        Proposal { header: &header, history: &history, published, place: Place::HERE, others: None, env: host.env() };
    Ok(Some(origin.require_forge(None)?.propose(&proposal, &published.branch, &base).await?.url))
}
