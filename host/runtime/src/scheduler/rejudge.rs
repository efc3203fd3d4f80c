//! Repeats a past run's reviews with another verifier.
//!
//! For each review, the ledger is rebuilt as it was when the review began, and is discarded afterwards. Nothing lands,
//! and nothing is journaled.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use remit_core::consent::Consent;
use remit_core::journal::Record;
use remit_core::ledger::{Answer, Assignment, ConsentAnswer, Effect, Event, Ledger, Note, Request, Review, Verdict};
use remit_core::team::Team;
use remit_core::types::{AgentId, Millis, Refusal, Tool};
use remit_store::blocking;
use remit_store::journal::{Journal, Reader, Select};
use remit_store::storage::RunRef;
use remit_store::workspace::Workspace;

use super::run::{BaseCommit, connect_again, new_checker};
use super::{Component, ComponentSet, Observer};
use crate::Host;
use crate::gate::RecordedResults;
use crate::tools::{LedgerRequest, LinkedRole, RecordedWork, RunContext, RunSignals, SizedReply};

/// One review from the run, with the other verifier's result.
pub struct Rejudged {
    /// The review that was given in the run.
    pub original: Review,
    /// The new verdict, or why there is none.
    pub new_verdict: Result<Verdict, String>,
    /// How many tokens the new review used.
    pub tokens: u64,
}

/// Has `component` repeat each review that `role` gave in a stored run.
///
/// `team` is the run's own team, in which the role may have been given another grant, model, commands or servers.
pub async fn rejudge(
    host: &Host,
    stored: &RunRef,
    team: Team,
    role: &str,
    component: &Component,
) -> Result<Vec<Rejudged>> {
    let reader = blocking(|| Reader::open(stored))?;
    let header = blocking(|| reader.header())?;
    let team = Arc::new(team);
    let History { events, reviews, consents, check_results } = blocking(|| read_history(&reader, role))?;
    let verifier = blocking(|| ComponentSet::new(host, team.clone()).load(role, component, &Observer::default()))?;
    if reviews.is_empty() {
        return Ok(Vec::new());
    }

    let workspace = Arc::new(blocking(|| Workspace::open_run(stored))?);
    let base = BaseCommit { was_named: false, ..BaseCommit::of(&header) };
    let checker = new_checker(host, team.clone(), workspace, &header.root, base).await?;
    checker.restore_results(check_results);
    let uses_services = [Tool::Model, Tool::Mcp].iter().any(|tool| component.manifest.tools.contains(tool));
    let services = connect_again(host, &team, &header, |name| name == role && uses_services).await?;
    // The ledger needs the original team, so that the journal's events have the same effects.
    let original_team = Arc::new(header.restore_team()?);
    let (run, mut signals) = RunContext::new(host, header.clone(), Journal::discarding(), checker, services);

    let mut results = Vec::new();
    for review in reviews {
        let ledger = Ledger::new(original_team.clone(), header.info.clone())?;
        results.push(repeat_review(&verifier, &run, &mut signals, ledger, &events, &consents, review).await?);
    }
    Ok(results)
}

/// The parts of a journal that are needed to repeat one role's reviews.
#[derive(Default)]
struct History {
    /// Every event, with its time on the run's clock.
    events: Vec<(Millis, Event)>,
    reviews: Vec<Review>,
    /// Every consent that was given, even after a review had begun.
    consents: Vec<Consent>,
    check_results: RecordedResults,
}

fn read_history(reader: &Reader, role: &str) -> Result<History> {
    let mut history = History::default();
    reader.read(Select::All, &[], |entry| {
        match entry.record {
            Record::Event(event) => history.events.push((entry.at, *event)),
            Record::Note(note) => match *note {
                Note::Reviewed { review } if review.role == role => history.reviews.push(review),
                Note::Consented { consent } => history.consents.push(consent),
                _ => {}
            },
            record => history.check_results.add(record),
        }
        Ok(())
    })?;
    Ok(history)
}

/// Brings a new ledger up to the start of `review`, and runs the verifier on that task.
async fn repeat_review(
    verifier: &LinkedRole,
    run: &Arc<RunContext>,
    signals: &mut RunSignals,
    mut ledger: Ledger,
    events: &[(Millis, Event)],
    consents: &[Consent],
    review: Review,
) -> Result<Rejudged> {
    let (at, assignment) = advance_to_review(&mut ledger, events, &review)?;
    let agent = assignment.agent;
    let time_limit = Duration::from_millis(assignment.brief.budget.millis.unwrap_or(Millis::MAX));
    let work = verifier.work(run.clone(), assignment, RecordedWork::default());
    let mut work = std::pin::pin!(tokio::time::timeout(time_limit, work));

    // This reason stands unless the ledger reports a verdict or another failure.
    let mut rejudged = Rejudged { original: review, new_verdict: Err("it ran out of time".into()), tokens: 0 };
    let finished = loop {
        tokio::select! {
            Some(request) = signals.requests.recv() => answer_request(&mut ledger, at, request, consents, &mut rejudged)?,
            Some(pause) = signals.pauses.recv() => return Err(pause.error),
            finished = &mut work => break finished,
        }
    };
    if let Ok(finish) = finished {
        for effect in ledger.apply(at, Event::Finished { agent, finish: finish? })? {
            rejudged.update(&effect);
        }
    }
    Ok(rejudged)
}

/// Applies events up to the one that gave the review's task to its role. Returns that event's time, and the assignment.
fn advance_to_review(
    ledger: &mut Ledger,
    events: &[(Millis, Event)],
    review: &Review,
) -> Result<(Millis, Arc<Assignment>)> {
    for (at, event) in events {
        for effect in ledger.apply(*at, event.clone())? {
            if let Effect::Start(assignment) = effect
                && assignment.agent.task == review.task
                && assignment.role == review.role
            {
                return Ok((*at, assignment));
            }
        }
    }
    bail!("the journal doesn't show how a review began")
}

/// Passes the verifier's request to the ledger, and replies at once.
fn answer_request(
    ledger: &mut Ledger,
    at: Millis,
    request: LedgerRequest,
    consents: &[Consent],
    rejudged: &mut Rejudged,
) -> Result<()> {
    let LedgerRequest { agent, request, reply: sender, .. } = request;
    // No other agent is running, so a request that the ledger doesn't answer at once would wait for ever. It gets this
    // reply instead.
    let mut reply = match &request {
        Request::Consent { request, .. } if request.without(consents).is_empty() => Ok(ConsentAnswer::Given.into()),
        Request::Receive { timeout: Some(_) } => Ok(Answer::Received(None)),
        _ => Err(Refusal::NoTeamInRejudge),
    };
    for effect in ledger.apply(at, Event::Request { agent, request })? {
        rejudged.update(&effect);
        if let Effect::Reply(recipient, ledger_reply) = effect
            && recipient == agent
            && !matches!(reply, Ok(Answer::Consent(_)))
        {
            reply = ledger_reply;
        }
    }
    sender.send(SizedReply { reply, journaled_bytes: 0 }).ok();
    Ok(())
}

impl Rejudged {
    /// Takes the new verdict, the tokens spent, or the reason for a failure from one of the ledger's effects.
    fn update(&mut self, effect: &Effect) {
        let Effect::Note(note) = effect else { return };
        match note {
            Note::Reviewed { review } => self.new_verdict = Ok(review.verdict.clone()),
            Note::Spent { usage, .. } => self.tokens += usage.tokens(),
            Note::AttemptFailed { agent: AgentId { task, .. }, reason } | Note::Ended { task, reason, .. }
                if *task == self.original.task && self.new_verdict.is_err() =>
            {
                self.new_verdict = Err(reason.to_string());
            }
            _ => {}
        }
    }
}
