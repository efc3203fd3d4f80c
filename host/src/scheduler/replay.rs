//! Running a journal again: the ledger on its events, and each component on its record. No model, network
//! or command is used, and nothing is written.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use anyhow::Result;
use serde_json::Value;

use super::Cast;
use crate::gate::{Acceptance, Gate};
use crate::journal::{Anchor, Call, Entry, Header, Home, Journal, Reader, Record, RunDir, Select};
use crate::ledger::{Assignment, Brief, Effect, Event, Failure, Finish, Ledger, Offer};
use crate::services::Services;
use crate::team::Team;
use crate::tools::{Past, Shared, Until};
use crate::types::{AgentId, Digest, TaskId, json, text};
use crate::workspace::{Origin, Workspace};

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
enum Trial {
    Bid {
        role: String,
        digest: Digest,
        brief: Box<Brief>,
        offer: Result<Offer, String>,
    },
    /// `finish` is `None` for an agent that was stopped.
    Work {
        assignment: Arc<Assignment>,
        calls: VecDeque<Call>,
        finish: Option<Finish>,
    },
}

struct Fold {
    ledger: Ledger,
    invited: HashMap<(TaskId, String), (Digest, Box<Brief>)>,
    working: HashMap<AgentId, (Arc<Assignment>, VecDeque<Call>)>,
    /// The notes and answers that the last event must be followed by.
    expected: VecDeque<Value>,
    trials: Vec<(u64, Trial)>,
}

impl Fold {
    /// Says how a record differs from what the ledger gives.
    fn take(&mut self, Entry { seq, at, record }: Entry) -> Option<String> {
        let found = match &record {
            Record::Note(note) => Some(json::value(note)),
            Record::Call(call) if !self.expected.is_empty() => serde_json::from_str(&call.result).ok(),
            _ => None,
        };
        let expected = self.expected.pop_front();
        if found != expected {
            return Some(differs(
                "by the team's rules, the ledger",
                expected.unwrap_or_default(),
                found.unwrap_or_default(),
            ));
        }
        match record {
            Record::Call(call) => {
                self.working.get_mut(&call.agent).into_iter().for_each(|(_, calls)| calls.push_back(call.clone()))
            }
            Record::Event(event) => self.apply(seq, at, *event),
            _ => {}
        }
        None
    }

    fn apply(&mut self, seq: u64, at: u64, event: Event) {
        let trial = match &event {
            Event::Bid { task, role, offer } => self
                .invited
                .remove(&(*task, role.clone()))
                .map(|(digest, brief)| Trial::Bid { role: role.clone(), digest, brief, offer: offer.clone() }),
            Event::Finished { agent, finish } => self.working.remove(agent).map(|(assignment, calls)| Trial::Work {
                assignment,
                calls,
                finish: Some(finish.clone()),
            }),
            _ => None,
        };
        self.trials.extend(trial.map(|trial| (seq, trial)));
        for effect in self.ledger.apply(at, event) {
            match effect {
                Effect::Invite { role, digest, brief } => _ = self.invited.insert((brief.id, role), (digest, brief)),
                Effect::Start(assignment) => _ = self.working.insert(assignment.agent, (assignment, VecDeque::new())),
                Effect::Note(note) => self.expected.push_back(json::value(note)),
                Effect::Reply(_, answer) => self.expected.push_back(json::value(answer)),
                _ => {}
            }
        }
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
    let run = &header.charter.run;
    let message =
        Origin::repository(&header.root).ok()?.message_on_branch(run.salt(), &format!("\nRemit-Run: {run}\n"))?;
    let (seq, hash) = message.lines().rev().find_map(|line| line.strip_prefix("Remit-Journal: "))?.split_once(' ')?;
    Some(Anchor { seq: seq.parse().ok()?, hash: hash.parse().ok()? })
}

pub async fn replay(home: &Home, dir: &RunDir) -> Result<Replayed> {
    let reader = Reader::open(dir)?;
    let header = reader.header()?;
    let (team, anchor) = (Arc::new(Team::restore(header.team.clone())?), published_anchor(&header));
    let (invited, working, expected, trials) = Default::default();
    let mut fold =
        Fold { ledger: Ledger::new(team.clone(), header.charter.clone()), invited, working, expected, trials };
    let mut replayed = Replayed { anchored_in_branch: anchor.is_some(), ..Replayed::default() };
    replayed.records = reader
        .read(Select::All, anchor.as_slice(), |entry| {
            if replayed.divergence.is_none() {
                let record = entry.seq;
                replayed.divergence = fold.take(entry).map(|how| Divergence { record, how });
            }
            Ok(())
        })?
        .seq;
    let mut stopped = Vec::from_iter(fold.working);
    stopped.sort_by_key(|(agent, _)| *agent);
    let end = replayed.divergence.as_ref().map_or(replayed.records, |divergence| divergence.record);
    fold.trials.extend(
        stopped.into_iter().map(|(_, (assignment, calls))| (end, Trial::Work { assignment, calls, finish: None })),
    );

    let acceptance = Acceptance::new(team.clone(), Arc::new(Workspace::open(&dir.git())), None, header.charter.base)?;
    let (shared, ..) = Shared::new(Gate { acceptance, header, journal: Journal::nowhere() }, Services::default());
    let cast = Arc::new(Cast::new(home, team)?);
    for (seq, trial) in fold.trials {
        if let Some(difference) = try_again(&shared, &cast, trial, &mut replayed).await? {
            replayed.divergence = Some(Divergence { record: seq, how: difference });
            break;
        }
    }
    Ok(replayed)
}

async fn try_again(
    shared: &Arc<Shared>,
    cast: &Arc<Cast>,
    trial: Trial,
    counts: &mut Replayed,
) -> Result<Option<String>> {
    let compare = |who: String, now: Value, recorded: Value| (now != recorded).then(|| differs(&who, now, recorded));
    match trial {
        // What the host's clock cut short can't be timed again.
        Trial::Bid { offer: Err(reason), .. } if reason.starts_with(crate::tools::NO_BID) => Ok(None),
        Trial::Bid { role, digest, brief, offer } => {
            counts.bids += 1;
            let now = cast.get(&role, digest).await?.bid(shared, &role, &brief).await;
            Ok(compare(format!("`{role}`, bidding on {},", brief.id), json::value(now), json::value(offer)))
        }
        Trial::Work { assignment, calls, finish } => {
            (counts.agents, counts.calls) = (counts.agents + 1, counts.calls + calls.len());
            let was_quiet = |finish: &Finish| matches!(finish, Finish::Gave { failure: Failure::Failed(reason), .. } if reason.starts_with(crate::tools::QUIET));
            let finish = finish.filter(|finish| !was_quiet(finish));
            let past =
                Past { calls, pending: None, until: if finish.is_some() { Until::ItsEnd } else { Until::EndOfRecord } };
            let now = cast
                .get(&assignment.role, assignment.digest)
                .await?
                .work(shared.clone(), assignment.clone(), past)
                .await;
            let who = format!("{} (`{}`)", assignment.agent, assignment.role);
            Ok(match (now, finish) {
                (Finish::Gave { failure: Failure::Failed(reason), .. }, None)
                    if reason.starts_with(crate::tools::DIVERGED) =>
                {
                    Some(format!("{who}: {reason}"))
                }
                (_, None) => None,
                (now, Some(recorded)) => compare(who, json::value(now), json::value(recorded)),
            })
        }
    }
}
