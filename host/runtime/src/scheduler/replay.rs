//! Running a journal again: the ledger on its events, and each component on its record. No model, network
//! or command is used, and nothing is written. What was decided is compared, and never the words that the host put it in.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use anyhow::Result;
use remit_core::journal::{Anchor, Entry, Header, Record};
use remit_core::ledger::{Assignment, Brief, Effect, Event, Failure, Finish, Ledger, Note, OldWording, RecordedBrief};
use remit_core::team::{Rules, Team};
use remit_core::types::{AgentId, Digest, Reason, StopCause, TaskId, ToolError, json, text};
use remit_services::Services;
use remit_store::blocking;
use remit_store::journal::{Journal, Reader, Select};
use remit_store::storage::RunRef;
use remit_store::workspace::{Checkout, Workspace};
use serde_json::{Value, json};

use super::ComponentSet;
use super::driver::old_wording;
use crate::Host;
use crate::gate::Checker;
use crate::tools::{Bid, RecordedWork, RunContext, Until};

#[derive(Default, serde::Serialize)]
pub struct Replayed {
    pub records: u64,
    /// Whether the published commit vouches for the journal too.
    pub anchored_in_branch: bool,
    pub bids: usize,
    pub agents: usize,
    pub calls: usize,
    pub divergence: Option<Divergence>,
}

/// The first record that running again does not give.
#[derive(serde::Serialize)]
pub struct Divergence {
    pub record: u64,
    pub how: String,
}

/// What one instance was given, and what the journal says that it did.
enum ReplayCase {
    Bid {
        role: String,
        digest: Digest,
        brief: Box<Brief>,
        bid: Bid,
    },
    /// `finish` is `None` for an agent that was stopped.
    Work {
        assignment: Arc<Assignment>,
        recorded: Box<RecordedWork>,
        finish: Option<Finish>,
    },
}

/// Each with the number of the record that it ended at.
type Cases = Vec<(u64, ReplayCase)>;

enum Expected {
    Note(Box<Note>),
    Answer(Box<Result<Value, ToolError>>),
}

struct Fold {
    ledger: Ledger,
    invited: HashMap<(TaskId, String), (Digest, Box<Brief>)>,
    working: HashMap<AgentId, (Arc<Assignment>, RecordedWork)>,
    /// The notes and answers that the last event must be followed by.
    expected: VecDeque<Expected>,
    wording: Option<OldWording>,
    cases: Cases,
}

impl Fold {
    /// Says how a record differs from what the ledger gives.
    fn take(&mut self, Entry { seq, at, record }: Entry) -> Result<Option<String>> {
        let call = if let Record::Call(call) = &record { call.name.as_str() } else { "" };
        let expected = self.expected.pop_front().map(|expected| match expected {
            Expected::Note(note) => self.ledger.decisions_in_note(&note),
            Expected::Answer(answer) => Ledger::decisions_in_answer(call, &answer),
        });
        let found = match &record {
            Record::Note(note) => Some(self.ledger.decisions_in_note(note)),
            Record::Call(made) if expected.is_some() => {
                serde_json::from_str(&made.result).ok().map(|answer| Ledger::decisions_in_answer(call, &answer))
            }
            _ => None,
        };
        if found != expected {
            return Ok(Some(differs("by the team's rules, the ledger", json::value(expected), json::value(found))));
        }
        match record {
            Record::Call(call) => {
                if let Some((_, recorded)) = self.working.get_mut(&call.agent) {
                    recorded.calls.push_back(call);
                }
            }
            Record::Brief { agent, told } => {
                if let Some((_, recorded)) = self.working.get_mut(&agent) {
                    recorded.brief = Some(*told);
                }
            }
            Record::BidBrief { task, role, told } => {
                if let Some((_, brief)) = self.invited.get_mut(&(task, role)) {
                    brief.restore(*told);
                }
            }
            Record::Event(event) => self.apply(seq, at, *event)?,
            _ => {}
        }
        Ok(None)
    }

    fn apply(&mut self, seq: u64, at: u64, event: Event) -> Result<()> {
        let case = match &event {
            Event::Bid { task, role, offer, stopped } => {
                let bid = Bid { offer: offer.clone(), stopped: *stopped };
                let invited = self.invited.remove(&(*task, role.clone()));
                invited.map(|(digest, brief)| ReplayCase::Bid { role: role.clone(), digest, brief, bid })
            }
            Event::Finished { agent, finish } => self.working.remove(agent).map(|(assignment, recorded)| {
                ReplayCase::Work { assignment, recorded: Box::new(recorded), finish: Some(finish.clone()) }
            }),
            _ => None,
        };
        self.cases.extend(case.map(|case| (seq, case)));
        for effect in self.ledger.apply(at, event)? {
            match effect {
                Effect::Invite { role, digest, mut brief } => {
                    if let Some(told) = self.old_brief(&brief) {
                        brief.restore(told);
                    }
                    self.invited.insert((brief.id, role), (digest, brief));
                }
                Effect::Start(assignment) => {
                    let recorded = RecordedWork { brief: self.old_brief(&assignment.brief), ..RecordedWork::default() };
                    self.working.insert(assignment.agent, (assignment, recorded));
                }
                Effect::Note(note) => {
                    self.wording.iter_mut().for_each(|wording| wording.remade(&note));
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

    fn old_brief(&self, brief: &Brief) -> Option<RecordedBrief> {
        self.wording.as_ref().map(|wording| wording.recorded_brief(brief))
    }
}

fn differs(who: &str, now: Value, recorded: Value) -> String {
    format!(
        "{who} now gives {}, where the journal has {}",
        text::clip(&now.to_string(), 600),
        text::clip(&recorded.to_string(), 600)
    )
}

/// The anchor in the commit that the run published, looked for without the journal's help.
fn published_anchor(header: &Header) -> Option<Anchor> {
    let run = &header.info.run;
    let message =
        Checkout::repository(&header.root).ok()?.message_on_branch(run.salt(), &format!("\nRemit-Run: {run}\n"))?;
    let (seq, hash) = message.lines().rev().find_map(|line| line.strip_prefix("Remit-Journal: "))?.split_once(' ')?;
    Some(Anchor { seq: seq.parse().ok()?, hash: hash.parse().ok()? })
}

/// Runs the ledger through the journal. Returns what it found, and the instances that are still to be run again.
fn replay_ledger(stored: &RunRef) -> Result<(Header, Arc<Team>, Replayed, Cases)> {
    let reader = Reader::open(stored)?;
    let header = reader.header()?;
    let (team, anchor) = (Arc::new(header.restore_team()?), published_anchor(&header));
    let (invited, working, expected, cases) = Default::default();
    let (ledger, wording) = (Ledger::new(team.clone(), header.info.clone())?, old_wording(&reader, &header)?);
    let mut fold = Fold { ledger, invited, working, expected, wording, cases };
    let mut replayed = Replayed { anchored_in_branch: anchor.is_some(), ..Replayed::default() };
    replayed.records = reader
        .read(Select::All, anchor.as_slice(), |entry| {
            if replayed.divergence.is_none() {
                let record = entry.seq;
                replayed.divergence = fold.take(entry)?.map(|how| Divergence { record, how });
            }
            Ok(())
        })?
        .seq;
    let mut stopped = Vec::from_iter(fold.working);
    stopped.sort_by_key(|(agent, _)| *agent);
    let end = replayed.divergence.as_ref().map_or(replayed.records, |divergence| divergence.record);
    fold.cases.extend(stopped.into_iter().map(|(_, (assignment, recorded))| {
        (end, ReplayCase::Work { assignment, recorded: Box::new(recorded), finish: None })
    }));

    Ok((header, team, replayed, fold.cases))
}

pub async fn replay(host: &Host, stored: &RunRef) -> Result<Replayed> {
    let (header, team, mut replayed, cases) = blocking(|| replay_ledger(stored))?;
    let workspace = Arc::new(blocking(|| Workspace::of(stored))?);
    let checker = Checker::new(team.clone(), workspace, header.info.base, host.env().clone())?;
    let (run, ..) = RunContext::new(header, Journal::nowhere(), checker, Services::default());
    let component_set = Arc::new(ComponentSet::new(host, team));
    for (seq, case) in cases {
        if let Some(difference) = try_again(&run, &component_set, case, &mut replayed).await? {
            replayed.divergence = Some(Divergence { record: seq, how: difference });
            break;
        }
    }
    Ok(replayed)
}

async fn try_again(
    run: &Arc<RunContext>,
    component_set: &Arc<ComponentSet>,
    case: ReplayCase,
    counts: &mut Replayed,
) -> Result<Option<String>> {
    let compare = |who: String, now: Value, recorded: Value| (now != recorded).then(|| differs(&who, now, recorded));
    let rules = run.header.rules;
    match case {
        ReplayCase::Bid { bid, .. }
            if was_slow(rules, bid.stopped, bid.offer.as_ref().err().map(Reason::to_string).as_ref()) =>
        {
            Ok(None)
        }
        ReplayCase::Bid { role, digest, brief, bid } => {
            counts.bids += 1;
            let now = component_set.get(&role, digest).await?.bid(run, &role, &brief).await?;
            let decided = |bid: Bid| bid.offer.map_err(|reason| why(rules, bid.stopped, reason.to_string()));
            let who = format!("`{role}`, bidding on {},", brief.id);
            Ok(compare(who, json::value(decided(now)), json::value(decided(bid))))
        }
        ReplayCase::Work { assignment, mut recorded, finish } => {
            (counts.agents, counts.calls) = (counts.agents + 1, counts.calls + recorded.calls.len());
            let finish = finish.filter(|finish| match finish {
                Finish::GaveUp { failure: Failure::Failed(reason), stopped, .. } => {
                    !was_slow(rules, *stopped, Some(reason))
                }
                _ => true,
            });
            recorded.until = if finish.is_some() { Until::ItsEnd } else { Until::EndOfRecord };
            let loaded = component_set.get(&assignment.role, assignment.digest).await?;
            let now = loaded.work(run.clone(), assignment.clone(), *recorded).await?;
            let who = format!("{} (`{}`)", assignment.agent, assignment.role);
            let decided = |finish| match finish {
                Finish::GaveUp { failure: Failure::Failed(reason), change, stopped } => {
                    json!({ "failed": why(rules, stopped, reason), "change": change })
                }
                other => json::value(other),
            };
            Ok(match (now, finish) {
                (Finish::GaveUp { failure: Failure::Failed(reason), stopped: Some(StopCause::Diverged), .. }, _) => {
                    Some(format!("{who}: {reason}"))
                }
                (_, None) => None,
                (now, Some(recorded)) => compare(who, decided(now), decided(recorded)),
            })
        }
    }
}

/// A role's own reason, or the cause for which the host stopped it. The first rules didn't record whose it was.
fn why(rules: Rules, stopped: Option<StopCause>, reason: String) -> Value {
    match (rules, stopped) {
        (Rules::V1, _) => Value::Null,
        (_, Some(cause)) => json!({ "stopped": cause }),
        (_, None) => reason.into(),
    }
}

/// What the host's clock cut short can't be timed again.
fn was_slow(rules: Rules, stopped: Option<StopCause>, reason: Option<&String>) -> bool {
    /// How the first release wrote it down. These are part of its format, and no message of today's.
    const V1_MARKS: [&str; 2] = ["it made no bid within", "it was quiet for"];
    let is_marked = reason.is_some_and(|reason| V1_MARKS.iter().any(|mark| reason.starts_with(mark)));
    stopped == Some(StopCause::Slow) || (rules == Rules::V1 && is_marked)
}
