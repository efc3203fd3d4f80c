//! Tells the remote and the forge how a run stands. This is safe to repeat: each post starts with a mark, and is made
//! only if the thread lacks that mark.

use anyhow::Result;
use remit_core::ledger::Status;
use remit_core::summary::RunStatus;
use remit_core::types::{Digest, RunId};
use remit_report::markdown::{self, EndedReview, mark};
use remit_report::review;
use remit_services::forge::{CommitState, CommitStatus, Forge, ForgeError, LineComment, Pull, Thread};
use remit_store::blocking;
use remit_store::journal::Select;
use remit_store::workspace::Workspace;

use super::publish::{is_lasting, publish};
use super::{POLL_INTERVAL, next_try};
use crate::app::App;
use crate::backend::{Backend, Journal};
use crate::repo::Repo;
use crate::ticket::{Delivery, Fault, Ticket};

/// Delivers what a worker has left for later, and tries again what has failed.
pub async fn deliver_when_due(app: App) {
    loop {
        for due in app.database.due_for_delivery().unwrap_or_default() {
            if let Err(error) = deliver_stored(&app, &due.run).await {
                tracing::error!(run = %due.run, "can't record a delivery: {error:#}");
            }
        }
        tokio::time::sleep(POLL_INTERVAL).await;
    }
}

pub async fn deliver_stored(app: &App, run: &RunId) -> Result<()> {
    let Some(repo) = app.database.ticket(run)?.and_then(|ticket| app.repos.get(&ticket.repo)) else { return Ok(()) };
    let _delivering = repo.lock_deliveries(app).await?;
    // A worker or another server may have delivered it meanwhile.
    let Some(mut ticket) = app.database.ticket(run)? else { return Ok(()) };
    let was_due = ticket.delivery.due;
    if was_due.is_none() && !ticket.is_undelivered() {
        return Ok(());
    }
    deliver(app, repo, &mut ticket).await;
    app.update(run, |stored| {
        // A worker may have asked for another delivery meanwhile.
        let due = if stored.delivery.due == was_due { ticket.delivery.due } else { stored.delivery.due };
        stored.delivery = Delivery { due, ..ticket.delivery };
        if ticket.commit.is_some() {
            (stored.pull, stored.target) = (ticket.pull, ticket.target);
        }
    })
}

/// Notes in `ticket` how that went. The caller must hold [`Repo::lock_deliveries`].
pub async fn deliver(backend: &Backend, repo: &Repo, ticket: &mut Ticket) {
    ticket.delivery = match try_to_deliver(backend, repo, ticket).await {
        Ok(()) => Delivery::default(),
        Err(error) => {
            tracing::warn!(run = %ticket.run, "can't deliver a run: {error:#}");
            let failures = ticket.delivery.failures + 1;
            Delivery {
                due: next_try(failures, &error).filter(|_| !is_lasting(&error)),
                failures,
                fault: Some(Fault::from(&error)),
            }
        }
    };
}

async fn try_to_deliver(backend: &Backend, repo: &Repo, ticket: &mut Ticket) -> Result<()> {
    let journal = backend.journal(ticket, Select::Notes)?;
    if ticket.status.is_final() && ticket.commit.is_some() {
        match publish(backend, repo, ticket, journal.as_ref()).await {
            Err(error) if is_lasting(&error) => {
                tell_of_unpublished(repo, ticket, &error).await?;
                return Err(error);
            }
            published => published?,
        }
    }
    post_news(backend, repo, ticket, journal).await
}

async fn tell_of_unpublished(repo: &Repo, ticket: &Ticket, error: &anyhow::Error) -> Result<()> {
    let (Some(forge), Some(thread)) = (repo.forge(), ticket.thread()) else { return Ok(()) };
    let headline = "Remit's work is done and kept, but is not pushed. A follow-up carries it on.";
    let body = markdown::ending(headline, Some(&error.root_cause().to_string()), &repo.page_of(&ticket.run));
    Posts::read(&*forge.api, thread, ticket).await?.comment("unpublished", &body).await
}

/// Posts the run's questions and its end, and sets the status of a commit that it reviews.
async fn post_news(backend: &Backend, repo: &Repo, ticket: &Ticket, journal: Option<Journal>) -> Result<()> {
    let (Some(forge), Some(mut thread)) = (repo.forge(), ticket.thread()) else { return Ok(()) };
    let page = repo.page_of(&ticket.run);
    if let Some(pull) = &ticket.reviews {
        forge.api.set_status(pull.head, &status_of_review(ticket, &page)).await?;
    }
    let is_follow_up = backend.database.work(&ticket.run)?.from.is_some();
    if ticket.commit.is_some() && !is_follow_up {
        // The pull request is new, and says it all. Only those who watch the issue need to hear of it.
        let Some(issue) = &ticket.issue else { return Ok(()) };
        thread = Thread::Issue(issue.number);
    }
    let posts = Posts::read(&*forge.api, thread, ticket).await?;
    for question in journal.iter().flat_map(|journal| journal.history.questions()).filter(|_| !ticket.status.is_final())
    {
        posts.comment(&question.id, &markdown::question(question, &page)).await?;
    }
    let ended = journal.as_ref().filter(|journal| journal.history.outcome.is_some());
    match (ticket.status, &ticket.reviews, ended) {
        // A review is cancelled when its pull request gets a new commit, which needs no comment.
        (RunStatus::Ended(Status::Cancelled), Some(_), _) => Ok(()),
        (RunStatus::Ended(_), Some(pull), Some(journal)) => posts.review(backend, pull, journal, &page).await,
        (RunStatus::Ended(status), ..) => posts.comment("end", &describe_end(ticket, status, ended, &page)).await,
        // The cause may name the server's own files and addresses, so it stays on the page.
        (RunStatus::Refused, ..) => {
            posts.comment("end", &markdown::ending("Remit can't start this run.", None, &page)).await
        }
        _ => match &ticket.fault {
            Some(fault) => {
                let topic = format!("pause-{}", &Digest::of(&fault.message).hex()[..8]);
                let body = markdown::ending("A fault has paused Remit's run. Its work is kept.", None, &page);
                posts.comment(&topic, &body).await
            }
            None => Ok(()),
        },
    }
}

fn status_of_review(ticket: &Ticket, page: &str) -> CommitStatus {
    let (state, description) = match ticket.status {
        RunStatus::Queued | RunStatus::Running => (CommitState::Pending, "Being reviewed"),
        RunStatus::Waiting => (CommitState::Pending, "Waiting for a person"),
        RunStatus::Refused => (CommitState::Failure, "Can't be reviewed"),
        RunStatus::Ended(Status::Cancelled) => (CommitState::Failure, "The review was cancelled"),
        RunStatus::Ended(status) if status.is_success() => (CommitState::Success, "Passed"),
        RunStatus::Ended(_) => (CommitState::Failure, "Not passed"),
    };
    CommitStatus { state, description: description.to_owned(), url: page.to_owned() }
}

fn describe_end(ticket: &Ticket, status: Status, journal: Option<&Journal>, page: &str) -> String {
    match (ticket.commit, &ticket.pull, &ticket.branch) {
        (Some(commit), Some(pull), _) => {
            markdown::ending(&format!("Remit has pushed {commit} to <{}>.", pull.url), None, page)
        }
        (Some(_), None, Some(branch)) => {
            markdown::ending(&format!("Remit has pushed the branch {}.", markdown::code(branch, 300)), None, page)
        }
        _ => {
            let reason = journal.and_then(|journal| journal.history.outcome.as_ref()).map(|end| end.reason.to_string());
            let reason = reason.or_else(|| ticket.fault.as_ref().map(Fault::sentence)).filter(|text| !text.is_empty());
            markdown::ending(&format!("Remit's run has ended with no commit: **{status}**."), reason.as_deref(), page)
        }
    }
}

/// One run's posts in one thread.
struct Posts<'a> {
    api: &'a dyn Forge,
    thread: Thread,
    ticket: &'a Ticket,
    made: Vec<String>,
}

impl<'a> Posts<'a> {
    async fn read(api: &'a dyn Forge, thread: Thread, ticket: &'a Ticket) -> Result<Self> {
        Ok(Self { api, thread, ticket, made: api.own_posts(thread).await? })
    }

    /// The mark for a post on this topic, unless one has been made.
    fn new_mark(&self, topic: &str) -> Option<String> {
        let mark = mark(format!("{} {topic}", self.ticket.run));
        (!self.made.iter().any(|post| post.starts_with(mark.trim_end()))).then_some(mark)
    }

    async fn comment(&self, topic: &str, body: &str) -> Result<()> {
        let Some(mark) = self.new_mark(topic) else { return Ok(()) };
        self.api.comment(self.thread, &markdown::fit(&(mark + body))).await
    }

    async fn review(
        &self,
        backend: &Backend,
        pull: &Pull,
        Journal { stored, header, history }: &Journal,
        page: &str,
    ) -> Result<()> {
        let Some(start) = self.new_mark("end") else { return Ok(()) };
        let findings = blocking(|| review::findings(header, history, &Workspace::open_run(stored)?))?;
        let outputs = blocking(|| review::failing_output(stored))?;
        let ended = EndedReview { header, history, findings: &findings, outputs: &outputs, env: backend.host.env() };
        let mut comments = Vec::new();
        for finding in &findings {
            comments.extend(finding.comments.iter().map(|comment| LineComment {
                path: comment.path.clone(),
                line: comment.line,
                body: mark(&self.ticket.run) + &markdown::review_comment(&finding.review.role, comment),
            }));
        }
        let body = markdown::fit(&(start + &markdown::review(&ended, false, page)));
        match self.api.post_review(pull.number, pull.head, &body, &comments).await {
            // A verifier may comment on any line, and a forge takes only those in the diff.
            Err(error) if matches!(error.downcast_ref(), Some(ForgeError::Invalid(_))) => {
                self.comment("end", &markdown::review(&ended, true, page)).await
            }
            posted => posted,
        }
    }
}
