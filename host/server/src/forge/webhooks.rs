//! Acts on the webhooks that have been stored, oldest first. Only people with write access start or steer a run.

use std::time::Duration;

use anyhow::{Result, bail};
use remit_core::ledger::Status;
use remit_core::summary::RunStatus;
use remit_core::types::{Digest, text};
use remit_report::markdown::{is_marked, run_in_mark};
use remit_services::forge::{Action, Event, Forge, Issue, Pull, Remark, ReviewNotice, Thread, User};

use super::{POLL_INTERVAL, next_try};
use crate::app::App;
use crate::backend::Phase;
use crate::database::{Added, IdempotencyKey, PendingWebhook, now};
use crate::origin::goal_of;
use crate::repo::Repo;
use crate::shared_repo::share;
use crate::steer;
use crate::ticket::{IssueLink, Ticket, Work};

/// The longest that a webhook waits between tries when it is too early for it. Each try uses up the token's rate limit.
const LONGEST_BUSY_DELAY: Duration = Duration::from_secs(300);
/// How long to wait after the database has failed.
const RETRY_DELAY: Duration = Duration::from_secs(5);

enum Outcome {
    /// A few words, which the forge shows in its log of deliveries.
    Done(String),
    /// It is too early to act.
    Later,
}

fn ignored(why: impl std::fmt::Display) -> Result<Outcome> {
    Ok(Outcome::Done(format!("ignored: {why}")))
}

pub async fn act_on_webhooks(app: App) {
    while app.phase() < Phase::Stopping {
        match act_on_next(&app).await {
            Ok(true) => continue,
            Ok(false) => {}
            Err(error) => {
                tracing::error!("can't look for webhooks, or record one: {error:#}");
                tokio::time::sleep(RETRY_DELAY).await;
            }
        }
        tokio::time::timeout(POLL_INTERVAL, app.webhook_received.notified()).await.ok();
    }
}

/// Returns false if none is due.
async fn act_on_next(app: &App) -> Result<bool> {
    if app.database.next_webhook()?.is_none() {
        return Ok(false);
    }
    // A fleet's servers take turns, so that webhooks are still acted on one at a time and in order.
    let _in_fleet = app.lock_in_fleet("webhooks").await?;
    let Some(pending) = app.database.next_webhook()? else { return Ok(false) };
    let PendingWebhook { digest, failures, .. } = &pending;
    match act_on(app, &pending).await {
        Ok(Outcome::Done(outcome)) => {
            tracing::info!(repo = pending.repo, sender = pending.event.sender.login, outcome, "a webhook is done");
            app.database.settle_webhook(digest, &outcome)?;
        }
        Ok(Outcome::Later) => {
            let wait = LONGEST_BUSY_DELAY.min(Duration::from_secs(1 << (*failures).min(9)));
            app.database.postpone_webhook(digest, now() + wait.as_millis() as i64, (failures + 1).min(9))?;
        }
        Err(error) => {
            tracing::warn!(repo = pending.repo, "can't act on a webhook: {error:#}");
            match next_try(failures + 1, &error) {
                Some(due) => app.database.postpone_webhook(digest, due, failures + 1)?,
                None => app.database.settle_webhook(digest, &format!("failed: {error:#}"))?,
            }
        }
    }
    Ok(true)
}

async fn act_on(app: &App, pending: &PendingWebhook) -> Result<Outcome> {
    let repo = app.repos.get(&pending.repo);
    let Some((repo, forge)) = repo.and_then(|repo| Some((repo, repo.forge()?))) else {
        return ignored("the repository is no longer served from a forge");
    };
    let Event { mut sender, action } = pending.event.clone();
    let action = &action.for_label(&app.settings.label);
    let mut key = format!("webhook {}", pending.digest);
    let labelled = match action {
        Action::IssueLabelled { issue, labels } => Some((Thread::Issue(issue.number), labels)),
        Action::PullLabelled { pull, labels, .. } => Some((Thread::Pull(pull.number), labels)),
        Action::PullChanged { .. } | Action::PullClosed { .. } | Action::Reviewed { .. } => None,
    };
    if let Some((thread, labels)) = labelled {
        let Some(label) = labels.iter().find(|label| label.eq_ignore_ascii_case(&app.settings.label)) else {
            return ignored(format!("the label is not `{}`", app.settings.label));
        };
        if let Some(labelling) = forge.api.last_labelling(thread, label, labels).await? {
            if !labelling.is_news {
                return ignored(format!("`{label}` is not the label that has changed"));
            }
            (sender, key) = (labelling.by, format!("labelling {} {}", repo.name(), labelling.id));
        }
    }
    let key = IdempotencyKey { key, request: Digest::ZERO };
    if let Some(Added::Queued(run)) = app.database.added_before(&key)? {
        return ignored(format!("this has started {run} already"));
    }
    // Anyone may close a pull request of their own, and that starts nothing.
    if !matches!(action, Action::PullClosed { .. }) && !forge.api.can_write(&sender).await? {
        return ignored(format!("`{}` has no write access", text::one_line(&sender.login, 80)));
    }
    let by = format!("{}:{}", forge.project.kind.to_string().to_lowercase(), text::one_line(&sender.login, 80));
    share(app, repo).await?;
    let handler = Handler { app, repo, api: &*forge.api, by, key };
    match action {
        Action::IssueLabelled { issue, .. } => handler.start_issue(issue),
        Action::PullChanged { pull } => handler.review(pull, false).await,
        Action::PullLabelled { pull, .. } => handler.review(pull, true).await,
        Action::PullClosed { number } => handler.stop_reviewing(*number).await,
        Action::Reviewed { pull, review } => handler.follow_up(pull, review, &sender).await,
    }
}

/// Acts on one webhook, once its sender has been checked.
struct Handler<'a> {
    app: &'a App,
    repo: &'a Repo,
    api: &'a dyn Forge,
    by: String,
    /// Keeps one act on the forge from making two tickets, as when the server is killed before it has recorded the outcome.
    key: IdempotencyKey,
}

impl Handler<'_> {
    /// The goal is the text that was labelled, even if its author has changed it since.
    fn start_issue(&self, issue: &Issue) -> Result<Outcome> {
        let earlier = self.app.database.in_thread(self.repo.name(), Thread::Issue(issue.number))?;
        if let Some(open) = earlier.iter().find(|ticket| !ticket.status.is_final()) {
            return ignored(format!("{} is still at work on this issue", open.run));
        }
        let goal = goal_of(issue, None);
        let mut ticket = Ticket::new(self.repo.name(), &goal, &self.by);
        ticket.issue = Some(IssueLink { number: issue.number, url: issue.url.clone() });
        ticket.wants_pull = true;
        self.enqueue(&ticket, &Work { goal: Some(goal), ..Work::default() })
    }

    /// With `again`, even a commit that has been reviewed before is.
    async fn review(&self, pull: &Pull, again: bool) -> Result<Outcome> {
        // A pull request's target decides what its changes are, and anyone who can push can make a branch to be one.
        let base = self.repo.base()?.branch;
        if pull.base != base {
            return ignored(format!("the pull request is not into `{base}`"));
        }
        let Some(earlier) = self.tickets_of(pull).await? else { return Ok(Outcome::Later) };
        if earlier.iter().any(|ticket| ticket.commit == Some(pull.head) && ticket.has_pushed_only_own_work()) {
            return ignored("Remit made this commit");
        }
        let counts = |ticket: &&Ticket| {
            let gave_up = matches!(ticket.status, RunStatus::Refused | RunStatus::Ended(Status::Cancelled));
            let is_of_head = ticket.reviews.as_ref().is_some_and(|reviewed| reviewed.head == pull.head);
            is_of_head && !gave_up && !(again && ticket.status.is_final())
        };
        if let Some(same) = earlier.iter().find(counts) {
            return ignored(format!("{} reviews this commit", same.run));
        }
        // Webhooks can come out of order.
        if self.api.pull(pull.number).await?.head != pull.head {
            return ignored("the pull request has another commit now");
        }
        self.cancel_reviews(&earlier, "the pull request has a new commit").await;
        let title = format!("Review pull request {} at {}", pull.number, pull.head.short());
        let mut ticket = Ticket::new(self.repo.name(), &title, &self.by);
        ticket.reviews = Some(Pull { body: String::new(), ..pull.clone() });
        ticket.delivery.due = Some(now());
        self.enqueue(&ticket, &Work::default())
    }

    async fn stop_reviewing(&self, number: u64) -> Result<Outcome> {
        let tickets = self.app.database.in_thread(self.repo.name(), Thread::Pull(number))?;
        if !tickets.iter().any(Ticket::is_unfinished_review) || self.api.pull(number).await?.is_open {
            return ignored("no review of a closed pull request is under way");
        }
        self.cancel_reviews(&tickets, "the pull request was closed").await;
        Ok(Outcome::Done("its reviews are cancelled".to_owned()))
    }

    /// One that has just ended can't be, which does no harm.
    async fn cancel_reviews(&self, tickets: &[Ticket], reason: &str) {
        for old in tickets.iter().filter(|ticket| ticket.is_unfinished_review()) {
            steer::cancel(self.app, &old.run, &self.by, reason).await.ok();
        }
    }

    /// If a follow-up is under way already, the review is told to that one.
    async fn follow_up(&self, pull: &Pull, review: &ReviewNotice, sender: &User) -> Result<Outcome> {
        if is_marked(&review.body) {
            return ignored("Remit wrote this review");
        }
        if review.author.id != sender.id {
            return ignored("someone else wrote this review");
        }
        let Some(mut earlier) = self.tickets_of(pull).await? else { return Ok(Outcome::Later) };
        earlier.retain(|ticket| ticket.reviews.is_none());
        let Some(last) = earlier.last() else { return ignored("this server didn't open the pull request") };
        let mut remarks = self.api.review_remarks(pull.number, review).await?;
        remarks.retain(|remark| !remark.text.trim().is_empty() && !is_marked(&remark.text));
        if remarks.is_empty() {
            return ignored("the review has no comments");
        }
        let goal = goal_of_review(&remarks);
        if !last.status.is_final() {
            return Ok(match steer::tell(self.app, &last.run, &self.by, &goal).await {
                Ok(()) => Outcome::Done(format!("told to {}", last.run)),
                Err(_) => Outcome::Later,
            });
        }
        let has_work = |ticket: &&Ticket| {
            ticket.status != RunStatus::Refused && matches!(self.app.stored(&ticket.run), Ok(Some(_)))
        };
        let from = earlier.iter().rfind(has_work).unwrap_or(last);
        let mut ticket = Ticket::new(self.repo.name(), &goal, &self.by);
        ticket.follow(from);
        self.enqueue(&ticket, &Work { goal: Some(goal), from: Some(from.run.clone()), ..Work::default() })
    }

    /// A pull request's tickets. It is `None` if the ticket that opened it has yet to find that out, as after a kill.
    async fn tickets_of(&self, pull: &Pull) -> Result<Option<Vec<Ticket>>> {
        // The webhook for Remit's own push can come before its ticket has been saved.
        let _delivering = self.repo.lock_deliveries(self.app).await?;
        let opener = run_in_mark(&pull.body).map(|run| self.app.database.ticket(&run)).transpose()?.flatten();
        let is_pending = |ticket: &Ticket| ticket.status.is_active() || ticket.delivery.due.is_some();
        let tickets = self.app.database.in_thread(self.repo.name(), Thread::Pull(pull.number))?;
        Ok((!tickets.is_empty() || !opener.as_ref().is_some_and(is_pending)).then_some(tickets))
    }

    fn enqueue(&self, ticket: &Ticket, work: &Work) -> Result<Outcome> {
        match self.app.enqueue(ticket, work, Some(&self.key))? {
            Added::Queued(run) => Ok(Outcome::Done(format!("queued as {run}"))),
            Added::QueueIsFull => Ok(Outcome::Later),
            Added::KeyHadAnotherRequest => bail!("Remit has a bug: two webhooks have one digest"),
        }
    }
}

fn goal_of_review(remarks: &[Remark]) -> String {
    let describe = |Remark { path, line, text }: &Remark| match (path, line) {
        (Some(path), Some(line)) => format!("On {path}, line {line}:\n{}", text.trim()),
        (Some(path), None) => format!("On {path}:\n{}", text.trim()),
        (None, _) => text.trim().to_owned(),
    };
    let first = remarks.first().map(|remark| remit_report::title_of(remark.text.trim(), 50)).unwrap_or_default();
    format!("Answer a review: {first}\n\n{}", remarks.iter().map(describe).collect::<Vec<_>>().join("\n\n"))
}
