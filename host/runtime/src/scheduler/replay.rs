//! Replays a run: applies its events to a new ledger, and runs each component against its recorded calls.
//!
//! A replay uses no model, network or command, and journals nothing. It compares what was decided, and ignores the
//! host's wording, which may change between releases.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use anyhow::Result;
use remit_core::journal::{Entry, Header, Record};
use remit_core::ledger::{Assignment, Brief, Effect, Event, Failure, Finish, Ledger, Note, OldWording, RecordedBrief};
use remit_core::team::{Rules, Team};
use remit_core::types::{AgentId, Digest, Millis, Reason, StopCause, TaskId, ToolError, json, text};
use remit_services::Services;
use remit_store::blocking;
use remit_store::journal::{Journal, Reader, Select};
use remit_store::storage::RunRef;
use remit_store::workspace::Workspace;
use serde_json::{Value, json};

use super::driver::read_old_wording;
use super::published::ClaimedCommit;
use super::{BranchState, ComponentSet};
use crate::Host;
use crate::gate::Checker;
use crate::tools::{AgentMode, Bid, RecordedWork, RunContext};

/// How much of each of two differing values is quoted.
const MAX_QUOTED_LENGTH: usize = 600;

/// The result of a replay.
#[derive(Default, serde::Serialize)]
pub struct Replayed {
    /// How many records the journal has.
    pub records: u64,
    /// Whether the journal was also verified against the anchor in the very commit that the run published.
    pub anchored_in_branch: bool,
    /// `None` if no branch was found that names the run.
    pub branch: Option<BranchState>,
    /// How many bids were replayed.
    pub bids: usize,
    /// How many agents were replayed.
    pub agents: usize,
    /// How many recorded calls those agents had.
    pub calls: usize,
    pub divergence: Option<Divergence>,
}

/// The place where a replay differs from the journal.
#[derive(serde::Serialize)]
pub struct Divergence {
    /// The record's number.
    pub record: u64,
    /// A description of the difference.
    pub how: String,
}

/// One instance to run again: what it was given, and what the journal says that it did.
struct ReplayCase {
    /// The number of the record at which the instance ended.
    end_record: u64,
    instance: RecordedInstance,
}

enum RecordedInstance {
    Bid(RecordedBid),
    Attempt(Box<RecordedAttempt>),
}

struct RecordedBid {
    role: String,
    invitation: Invitation,
    bid: Bid,
}

/// What a role was given when it was invited to bid.
struct Invitation {
    /// The digest of the role's component.
    digest: Digest,
    brief: Box<Brief>,
}

struct RecordedAttempt {
    assignment: Arc<Assignment>,
    work: RecordedWork,
    /// How the attempt ended. It is `None` if the agent was stopped before it finished.
    finish: Option<Finish>,
}

/// A record that the ledger's effects say must come next in the journal.
enum Expected {
    Note(Box<Note>),
    Answer(Box<Result<Value, ToolError>>),
}

/// Checks a journal against a new ledger, one record at a time, and collects the instances to run again.
struct LedgerReplay {
    ledger: Ledger,
    /// The invitations that have had no bid yet, by task and role.
    invitations: HashMap<(TaskId, String), Invitation>,
    /// The attempts that have not finished.
    attempts: HashMap<AgentId, RecordedAttempt>,
    /// The notes and answers that must follow the last event.
    expected: VecDeque<Expected>,
    old_wording: Option<OldWording>,
    cases: Vec<ReplayCase>,
}

impl LedgerReplay {
    fn new(ledger: Ledger, old_wording: Option<OldWording>) -> Self {
        Self {
            ledger,
            invitations: HashMap::new(),
            attempts: HashMap::new(),
            expected: VecDeque::new(),
            old_wording,
            cases: Vec::new(),
        }
    }

    /// Takes the journal's next entry. Returns a divergence if it is not what the ledger expects.
    fn add_entry(&mut self, entry: Entry) -> Result<Option<Divergence>> {
        if let Some(how) = self.compare_with_expected(&entry.record) {
            return Ok(Some(Divergence { record: entry.seq, how }));
        }
        match entry.record {
            Record::Call(call) => {
                if let Some(attempt) = self.attempts.get_mut(&call.agent) {
                    attempt.work.calls.push_back(call);
                }
            }
            Record::Brief { agent, brief } => {
                if let Some(attempt) = self.attempts.get_mut(&agent) {
                    attempt.work.brief = Some(brief);
                }
            }
            Record::BidBrief { task, role, brief } => {
                if let Some(invitation) = self.invitations.get_mut(&(task, role)) {
                    invitation.brief.restore(*brief);
                }
            }
            Record::Event(event) => {
                if let Some(instance) = self.take_instance_ended_by(&event) {
                    self.cases.push(ReplayCase { end_record: entry.seq, instance });
                }
                self.apply_event(entry.at, *event)?;
            }
            _ => {}
        }
        Ok(None)
    }

    /// Compares the decisions in a record with those in the next expected one, and describes any difference.
    fn compare_with_expected(&mut self, record: &Record) -> Option<String> {
        let call_name = match record {
            Record::Call(call) => call.name.as_str(),
            _ => "",
        };
        let expected = self.expected.pop_front().map(|expected| match expected {
            Expected::Note(note) => self.ledger.decisions_in_note(&note),
            Expected::Answer(answer) => Ledger::decisions_in_answer(call_name, &answer),
        });
        let found = match record {
            Record::Note(note) => Some(self.ledger.decisions_in_note(note)),
            // If nothing is expected, this is a call that a tool answered without the ledger.
            Record::Call(call) if expected.is_some() => {
                serde_json::from_str(&call.result).ok().map(|answer| Ledger::decisions_in_answer(call_name, &answer))
            }
            _ => None,
        };
        if found == expected {
            return None;
        }
        Some(describe_difference("by the team's rules, the ledger", &json::value(expected), &json::value(found)))
    }

    /// If the event is the result of a bid or an attempt, returns all that is recorded about that instance.
    fn take_instance_ended_by(&mut self, event: &Event) -> Option<RecordedInstance> {
        match event {
            Event::Bid { task, role, offer, stopped } => {
                let invitation = self.invitations.remove(&(*task, role.clone()))?;
                let bid = Bid { offer: offer.clone(), stopped: *stopped };
                Some(RecordedInstance::Bid(RecordedBid { role: role.clone(), invitation, bid }))
            }
            Event::Finished { agent, finish } => {
                let mut attempt = self.attempts.remove(agent)?;
                attempt.finish = Some(finish.clone());
                Some(RecordedInstance::Attempt(Box::new(attempt)))
            }
            _ => None,
        }
    }

    fn apply_event(&mut self, at: Millis, event: Event) -> Result<()> {
        for effect in self.ledger.apply(at, event)? {
            match effect {
                Effect::Invite { role, digest, mut brief } => {
                    if let Some(old_brief) = self.old_brief(&brief) {
                        brief.restore(old_brief);
                    }
                    self.invitations.insert((brief.id, role), Invitation { digest, brief });
                }
                Effect::Start(assignment) => {
                    let work = RecordedWork {
                        brief: self.old_brief(&assignment.brief).map(Box::new),
                        ..RecordedWork::default()
                    };
                    self.attempts.insert(assignment.agent, RecordedAttempt { assignment, work, finish: None });
                }
                Effect::Note(note) => {
                    if let Some(wording) = &mut self.old_wording {
                        wording.add_replayed_note(&note);
                    }
                    self.expected.push_back(Expected::Note(Box::new(note)));
                }
                Effect::Reply(_, reply) => {
                    let as_recorded = reply.map(json::value).map_err(ToolError::from);
                    self.expected.push_back(Expected::Answer(Box::new(as_recorded)));
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Returns the brief in its original wording, if the journal is too old to have recorded its briefs.
    fn old_brief(&self, brief: &Brief) -> Option<RecordedBrief> {
        self.old_wording.as_ref().map(|wording| wording.recorded_brief(brief))
    }

    /// Returns the instances to run again. The agents that never finished come last, and end at `last_record`.
    fn into_cases(mut self, last_record: u64) -> Vec<ReplayCase> {
        let mut unfinished: Vec<_> = self.attempts.into_values().collect();
        unfinished.sort_by_key(|attempt| attempt.assignment.agent);
        for attempt in unfinished {
            let instance = RecordedInstance::Attempt(Box::new(attempt));
            self.cases.push(ReplayCase { end_record: last_record, instance });
        }
        self.cases
    }
}

fn describe_difference(who: &str, replayed: &Value, recorded: &Value) -> String {
    let replayed = text::clip(&replayed.to_string(), MAX_QUOTED_LENGTH);
    let recorded = text::clip(&recorded.to_string(), MAX_QUOTED_LENGTH);
    format!("{who} now gives {replayed}, where the journal has {recorded}")
}

/// The result of the first half of a replay, in which only the ledger runs.
struct ReplayedLedger {
    header: Header,
    team: Arc<Team>,
    summary: Replayed,
    /// The instances for the second half to run again.
    cases: Vec<ReplayCase>,
}

fn replay_ledger(stored: &RunRef) -> Result<ReplayedLedger> {
    let reader = Reader::open(stored)?;
    let header = reader.header()?;
    let team = Arc::new(header.restore_team()?);
    // An imported journal names a folder of another machine until the run has a repository here. And one that has no
    // outcome may be a copy from before the run went on elsewhere, so no branch is about it.
    let is_comparable = match stored.import_record()? {
        Some(record) => record.root.is_some() && reader.outcome().is_some(),
        None => true,
    };
    let claimed = if is_comparable { ClaimedCommit::find(&header) } else { None };
    let anchor = claimed.as_ref().map(|claimed| claimed.anchor);
    let ledger = Ledger::new(team.clone(), header.info.clone())?;
    let mut replay = LedgerReplay::new(ledger, read_old_wording(&reader, &header)?);

    // Reading continues after a divergence, so that the whole journal is still checked against its anchors.
    let mut divergence = None;
    let last = reader.read(Select::All, anchor.as_slice(), |entry| {
        if divergence.is_none() {
            divergence = replay.add_entry(entry)?;
        }
        Ok(())
    })?;

    let branch = match claimed {
        Some(claimed) => claimed.compare(replay.ledger.outcome(), &Workspace::open_run(stored)?)?,
        None => None,
    };
    let anchored_in_branch = matches!(branch, Some(BranchState::AsPublished { .. }));
    let cases = replay.into_cases(divergence.as_ref().map_or(last.seq, |divergence| divergence.record));
    let summary = Replayed { records: last.seq, anchored_in_branch, branch, divergence, ..Replayed::default() };
    Ok(ReplayedLedger { header, team, summary, cases })
}

/// Replays a stored run, and reports the first place where it differs from its journal.
pub async fn replay(host: &Host, stored: &RunRef) -> Result<Replayed> {
    let ReplayedLedger { header, team, mut summary, cases } = blocking(|| replay_ledger(stored))?;
    let workspace = Arc::new(blocking(|| Workspace::open_run(stored))?);
    let checker = Checker::new(team.clone(), workspace, header.info.base, host.env().clone())?;
    let (run, ..) = RunContext::new(host, header, Journal::discarding(), checker, Services::default());
    let components = Arc::new(ComponentSet::new(host, team));
    for case in cases {
        let difference = match case.instance {
            RecordedInstance::Bid(bid) => replay_bid(&run, &components, bid, &mut summary).await?,
            RecordedInstance::Attempt(attempt) => replay_attempt(&run, &components, *attempt, &mut summary).await?,
        };
        if let Some(how) = difference {
            summary.divergence = Some(Divergence { record: case.end_record, how });
            break;
        }
    }
    Ok(summary)
}

/// Asks a role for its bid again, and describes any difference from the recorded one.
async fn replay_bid(
    run: &RunContext,
    components: &Arc<ComponentSet>,
    recorded: RecordedBid,
    summary: &mut Replayed,
) -> Result<Option<String>> {
    let RecordedBid { role, invitation, bid } = recorded;
    let rules = run.header.rules;
    if let Err(reason) = &bid.offer
        && timed_out(rules, bid.stopped, &reason.to_string())
    {
        return Ok(None);
    }
    summary.bids += 1;
    let linked = components.get(&role, invitation.digest).await?;
    let replayed = linked.bid(run, &role, &invitation.brief).await?;
    let who = format!("`{role}`, bidding on {},", invitation.brief.id);
    Ok(compare(&who, &decisions_in_bid(rules, replayed), &decisions_in_bid(rules, bid)))
}

/// Runs an agent against its recorded calls, and describes any difference from what it did before.
async fn replay_attempt(
    run: &Arc<RunContext>,
    components: &Arc<ComponentSet>,
    recorded: RecordedAttempt,
    summary: &mut Replayed,
) -> Result<Option<String>> {
    let RecordedAttempt { assignment, mut work, mut finish } = recorded;
    let rules = run.header.rules;
    summary.agents += 1;
    summary.calls += work.calls.len();
    if let Some(Finish::GaveUp { failure: Failure::Failed(reason), stopped, .. }) = &finish
        && timed_out(rules, *stopped, reason)
    {
        // The agent is replayed like one that was stopped from outside.
        finish = None;
    }
    work.mode = if finish.is_some() { AgentMode::ReplayFinished } else { AgentMode::ReplayStopped };

    let linked = components.get(&assignment.role, assignment.digest).await?;
    let replayed = linked.work(run.clone(), assignment.clone(), work).await?;
    let who = format!("{} (`{}`)", assignment.agent, assignment.role);
    if let Finish::GaveUp { failure: Failure::Failed(reason), stopped: Some(StopCause::Diverged), .. } = &replayed {
        return Ok(Some(format!("{who}: {reason}")));
    }
    let Some(finish) = finish else { return Ok(None) };
    Ok(compare(&who, &decisions_in_finish(rules, replayed), &decisions_in_finish(rules, finish)))
}

fn compare(who: &str, replayed: &Value, recorded: &Value) -> Option<String> {
    (replayed != recorded).then(|| describe_difference(who, replayed, recorded))
}

/// Returns the parts of a bid that a replay must reproduce.
fn decisions_in_bid(rules: Rules, bid: Bid) -> Value {
    let comparable = |reason: Reason| comparable_reason(rules, bid.stopped, reason.to_string());
    json::value(bid.offer.map_err(comparable))
}

/// Returns the parts of an attempt's result that a replay must reproduce.
fn decisions_in_finish(rules: Rules, finish: Finish) -> Value {
    match finish {
        Finish::GaveUp { failure: Failure::Failed(reason), change, stopped } => {
            json!({ "failed": comparable_reason(rules, stopped, reason), "change": change })
        }
        other => json::value(other),
    }
}

/// Returns a failure's reason without any of the host's wording: the role's own words, or why the host stopped it.
fn comparable_reason(rules: Rules, stopped: Option<StopCause>, reason: String) -> Value {
    match (rules, stopped) {
        // The first rules didn't record whether the words were the role's or the host's.
        (Rules::V1, _) => Value::Null,
        (_, Some(cause)) => json!({ "stopped": cause }),
        (_, None) => reason.into(),
    }
}

/// Whether the host stopped an instance for taking too long. A replay can't reproduce that, as it depends on timing.
fn timed_out(rules: Rules, stopped: Option<StopCause>, reason: &str) -> bool {
    /// Under the first rules, only the reason's text shows a timeout. These are part of that journal format, so they
    /// must not be reworded.
    const V1_PREFIXES: [&str; 2] = ["it made no bid within", "it was quiet for"];
    let is_v1_timeout = rules == Rules::V1 && V1_PREFIXES.iter().any(|prefix| reason.starts_with(prefix));
    stopped == Some(StopCause::Slow) || is_v1_timeout
}
