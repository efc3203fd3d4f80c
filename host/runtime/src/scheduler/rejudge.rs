//! Putting a run's past deliveries before another verifier. The ledger is rebuilt as it was at each review,
//! and thrown away after it: nothing lands and nothing is recorded.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use remit_core::journal::Record;
use remit_core::ledger::{Answer, Assignment, Effect, Event, Ledger, Note, Request, Review, Verdict};
use remit_core::team::Team;
use remit_core::types::{Millis, Refusal, Tool};
use remit_store::blocking;
use remit_store::journal::{Journal, Reader, Select};
use remit_store::storage::RunRef;
use remit_store::workspace::Workspace;

use super::{Component, ComponentSet, Observer};
use crate::Host;
use crate::gate::RecordedResults;
use crate::tools::{LedgerRequest, RecordedWork, RunContext};

pub struct Rejudged {
    pub then: Review,
    /// The new verdict, or why there is none.
    pub now: Result<Verdict, String>,
    pub tokens: u64,
}

/// `team` is the run's own, or that with another grant or model for the role.
pub async fn rejudge(
    host: &Host,
    stored: &RunRef,
    team: Team,
    role: &str,
    component: &Component,
) -> Result<Vec<Rejudged>> {
    let reader = blocking(|| Reader::open(stored))?;
    let (header, team) = (blocking(|| reader.header())?, Arc::new(team));
    let (mut events, mut reviews, mut checked) = (Vec::new(), Vec::new(), RecordedResults::default());
    blocking(|| {
        reader.read(Select::All, &[], |entry| {
            match entry.record {
                Record::Event(event) => events.push((entry.at, *event)),
                Record::Note(note) => match *note {
                    Note::Reviewed { review } if review.role == role => reviews.push(review),
                    _ => {}
                },
                record => checked.add(record),
            }
            Ok(())
        })
    })?;
    let loaded = blocking(|| ComponentSet::new(host, team.clone()).load(role, component, &Observer::default()))?;
    if reviews.is_empty() {
        return Ok(Vec::new());
    }
    // A second opinion must not act on the world.
    if let Some(tool) = [Tool::Deploy, Tool::Mcp].iter().find(|tool| component.manifest.tools.contains(tool)) {
        return Err(remit_core::types::problem(
            format!("`{}` imports `{tool}`, which can act outside the host", component.name),
            "rejudge with a verifier that doesn't",
        ));
    }
    let checker = super::run::new_checker(
        host,
        team.clone(),
        Arc::new(blocking(|| Workspace::of(stored))?),
        &header.root,
        header.info.base,
        false,
    )
    .await?;
    checker.restore_results(checked);
    let services = host
        .connect(&team, &header.root, |name| name == role && component.manifest.tools.contains(&Tool::Model))
        .await?;
    let recorded = Arc::new(header.restore_team()?);
    let (run, mut signals) = RunContext::new(header.clone(), Journal::nowhere(), checker, services);

    let mut all = Vec::new();
    for then in reviews {
        let mut ledger = Ledger::new(recorded.clone(), header.info.clone())?;
        let (at, assignment) = rewind(&mut ledger, &events, &then)?;
        let (agent, limit) =
            (assignment.agent, Duration::from_millis(assignment.brief.budget.millis.unwrap_or(Millis::MAX)));
        let mut work =
            std::pin::pin!(tokio::time::timeout(limit, loaded.work(run.clone(), assignment, RecordedWork::default())));
        let mut rejudged = Rejudged { then, now: Err("it ran out of time".into()), tokens: 0 };
        loop {
            tokio::select! {
                Some(ask) = signals.requests.recv() => answer(&mut ledger, at, ask, &mut rejudged)?,
                Some(pause) = signals.pauses.recv() => return Err(pause.error),
                finish = &mut work => {
                    if let Ok(finish) = finish {
                        for effect in ledger.apply(at, Event::Finished { agent, finish: finish? })? {
                            observe(&effect, &mut rejudged);
                        }
                    }
                    break;
                }
            }
        }
        all.push(rejudged);
    }
    Ok(all)
}

/// Applies events up to the one that gave the review's task to its role.
fn rewind(ledger: &mut Ledger, events: &[(Millis, Event)], review: &Review) -> Result<(Millis, Arc<Assignment>)> {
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

fn answer(
    ledger: &mut Ledger,
    at: Millis,
    LedgerRequest { agent, request, reply, .. }: LedgerRequest,
    rejudged: &mut Rejudged,
) -> Result<()> {
    let mut answer = match request {
        Request::Receive { timeout: Some(_) } => Ok(Answer::Received(None)),
        _ => Err(Refusal::NoTeamInRejudge),
    };
    for effect in ledger.apply(at, Event::Request { agent, request })? {
        observe(&effect, rejudged);
        if let Effect::Reply(to, given) = effect
            && to == agent
        {
            answer = given;
        }
    }
    reply.send((answer, 0)).ok();
    Ok(())
}

fn observe(effect: &Effect, rejudged: &mut Rejudged) {
    let own = rejudged.then.task;
    match effect {
        Effect::Note(Note::Reviewed { review }) => rejudged.now = Ok(review.verdict.clone()),
        Effect::Note(Note::Spent { usage, .. }) => rejudged.tokens += usage.tokens(),
        Effect::Note(
            Note::AttemptFailed { agent: remit_core::types::AgentId { task, .. }, reason }
            | Note::Ended { task, reason, .. },
        ) if *task == own && rejudged.now.is_err() => {
            rejudged.now = Err(reason.to_string());
        }
        _ => {}
    }
}
