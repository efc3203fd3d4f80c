//! The ledger and the journal in step: an event, its notes and its answers are one record-keeping act.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;
use remit_core::journal::{Call, Entry, Header, Record};
use remit_core::ledger::{Effect, Event, Ledger, Note, OldWording};
use remit_core::team::{Rules, Team};
use remit_core::types::{AgentId, Digest, Millis};
use remit_store::blocking;
use remit_store::journal::{Journal, OnCommit, Reader, Select};
use remit_store::storage::RunLock;
use tokio::sync::oneshot;

use crate::gate::RecordedResults;
use crate::tools::{Answered, LedgerRequest, RecordedWork, measure};

/// A request that the ledger has not answered yet.
struct Waiting {
    name: &'static str,
    args: Digest,
    reply: oneshot::Sender<Answered>,
}

pub struct LedgerDriver {
    pub ledger: Ledger,
    pub journal: Journal,
    waiting: HashMap<AgentId, Waiting>,
    pub restored: u64,
}

pub struct Restored {
    pub driver: LedgerDriver,
    pub header: Header,
    pub team: Arc<Team>,
    pub recorded_work: HashMap<AgentId, RecordedWork>,
    pub results: RecordedResults,
}

fn brief_record(effect: &Effect) -> Option<Record> {
    match effect {
        Effect::Invite { role, brief, .. } => {
            Some(Record::BidBrief { task: brief.id, role: role.clone(), told: Box::new(brief.to_record()) })
        }
        Effect::Start(assignment) => {
            Some(Record::Brief { agent: assignment.agent, told: Box::new(assignment.brief.to_record()) })
        }
        _ => None,
    }
}

/// Only ids go into the log, as a note's text can quote files.
fn log_note(note: &Note) {
    match note {
        Note::Awarded { agent, role, .. } => tracing::info!(%agent, role, "an agent starts"),
        Note::AttemptFailed { agent, .. } => tracing::info!(%agent, "an attempt failed"),
        Note::Ended { task, status, .. } => tracing::info!(%task, %status, "a task ended"),
        Note::Landed { landed } => tracing::info!(commit = %landed.commit, "a change landed"),
        Note::Refused { task, refused } => {
            tracing::info!(%task, check = refused.check.name(), "the gate refused a change")
        }
        Note::Asked { question, .. } => tracing::info!(question = question.id, "a question is open"),
        _ => {}
    }
}

/// `None` for a journal that holds all its briefs.
pub fn old_wording(reader: &Reader, header: &Header) -> Result<Option<OldWording>> {
    if header.rules != Rules::V1 {
        return Ok(None);
    }
    let mut wording = OldWording::default();
    reader.read(Select::Notes, &[], |entry| {
        if let Record::Note(note) = entry.record {
            wording.recorded(&note);
        }
        Ok(())
    })?;
    Ok(Some(wording))
}

impl LedgerDriver {
    pub fn new(ledger: Ledger, journal: Journal) -> Self {
        Self { ledger, journal, waiting: HashMap::new(), restored: 0 }
    }

    /// Folds the journal. Only the agents still at work keep their records: tasks that ended aren't run again.
    ///
    /// The ledger makes its notes again as it goes, and `on_note` gets them.
    pub fn restore(lock: &dyn RunLock, mut on_note: impl FnMut(Millis, Note), on_commit: OnCommit) -> Result<Restored> {
        let reader = Reader::open(&lock.run())?;
        let header = reader.header()?;
        let team = Arc::new(header.restore_team()?);
        let mut wording = old_wording(&reader, &header)?;
        let mut ledger = Ledger::new(team.clone(), header.info.clone())?;
        let mut recorded_work = HashMap::<AgentId, RecordedWork>::new();
        let mut asked = HashMap::new();
        let mut results = RecordedResults::default();
        let mut now = 0;
        let last = reader.read(Select::AllButNotes, &[], |Entry { at, record, .. }| {
            now = at.max(now);
            match record {
                Record::Event(event) => {
                    if let Event::Request { agent, request } = &*event {
                        asked.insert(*agent, request.clone());
                    }
                    for effect in ledger.apply(at, *event)? {
                        match effect {
                            Effect::Start(assignment) => {
                                let brief = wording.as_ref().map(|wording| wording.recorded_brief(&assignment.brief));
                                recorded_work
                                    .insert(assignment.agent, RecordedWork { brief, ..RecordedWork::default() });
                            }
                            Effect::Stop(agent) => drop(recorded_work.remove(&agent)),
                            Effect::Reply(agent, _) => drop(asked.remove(&agent)),
                            Effect::Note(note) => {
                                wording.iter_mut().for_each(|wording| wording.remade(&note));
                                on_note(at, note);
                            }
                            _ => {}
                        }
                    }
                }
                Record::Call(call) => {
                    if let Some(recorded) = recorded_work.get_mut(&call.agent) {
                        recorded.calls.push_back(call);
                    }
                }
                Record::Brief { agent, told } => {
                    if let Some(recorded) = recorded_work.get_mut(&agent) {
                        recorded.brief = Some(*told);
                    }
                }
                Record::Checked { .. } | Record::Repeated { .. } => results.add(record),
                Record::Setup(_)
                | Record::Header(_)
                | Record::Note(_)
                | Record::BidBrief { .. }
                | Record::Log { .. }
                | Record::Draft { .. } => {}
            }
            Ok(())
        })?;
        let mut driver = Self { restored: last.seq, ..Self::new(ledger, Journal::reopen(lock, last, now, on_commit)?) };
        for (agent, request) in asked {
            let Some(recorded) = recorded_work.get_mut(&agent) else { continue };
            let (args, _) = measure(&request)?;
            let (reply, answer) = oneshot::channel();
            driver.waiting.insert(agent, Waiting { name: request.name(), args, reply });
            recorded.pending = Some((args, answer));
        }
        Ok(Restored { driver, header, team, recorded_work, results })
    }

    /// What a resumed run starts with. A bid begins afresh, and an agent goes on with the brief that it had.
    pub fn outstanding(&self) -> Vec<Effect> {
        let effects = self.ledger.outstanding();
        let invitations = effects.iter().filter(|effect| matches!(effect, Effect::Invite { .. }));
        self.journal.append(self.journal.now(), invitations.filter_map(brief_record));
        effects
    }

    pub fn ask(&mut self, LedgerRequest { agent, request, args, reply }: LedgerRequest) -> Result<Vec<Effect>> {
        // A replaced agent gets no answer: its sender is dropped here.
        if self.ledger.is_current(agent) {
            self.waiting.insert(agent, Waiting { name: request.name(), args, reply });
        }
        self.step(Event::Request { agent, request })
    }

    /// Applies and journals an event, answers agents, and returns what is left to carry out.
    pub fn step(&mut self, event: Event) -> Result<Vec<Effect>> {
        if self.ledger.outcome().is_some() {
            return Ok(Vec::new());
        }
        let at = self.journal.now();
        let mut records = vec![Record::Event(Box::new(event.clone()))];
        let mut replies = Vec::new();
        let mut rest = Vec::new();
        for effect in self.ledger.apply(at, event)? {
            match effect {
                Effect::Note(note) => {
                    log_note(&note);
                    records.push(Record::Note(Box::new(note)));
                }
                Effect::Reply(agent, answer) => {
                    let Some(Waiting { name, args, reply }) = self.waiting.remove(&agent) else { continue };
                    let result = serde_json::to_string(&answer)?;
                    replies.push((reply, (answer, result.len())));
                    records.push(Record::Call(Call {
                        agent,
                        name: name.to_owned(),
                        args,
                        about: String::new(),
                        millis: 0,
                        result,
                    }));
                }
                Effect::Stop(agent) => {
                    self.waiting.remove(&agent);
                    rest.push(effect);
                }
                effect => rest.push(effect),
            }
        }
        records.extend(rest.iter().filter_map(brief_record));
        // Queued before any agent hears, so that its next call comes after these.
        self.journal.append(at, records);
        replies.into_iter().for_each(|(reply, answer)| drop(reply.send(answer)));
        Ok(rest)
    }

    /// Applies the commands that have been posted. Whoever posted one hears of it only once its event is on the disk.
    pub async fn take_commands(&mut self, lock: &dyn RunLock) -> Result<Vec<Effect>> {
        let mut effects = Vec::new();
        for (id, command) in blocking(|| lock.posted())? {
            let reply = match self.ledger.admit(command) {
                Ok(event) => {
                    effects.extend(self.step(event)?);
                    self.journal.sync().await?;
                    Ok(())
                }
                Err(rejected) => Err(rejected),
            };
            blocking(|| lock.settle(&id, reply))?;
        }
        Ok(effects)
    }
}
