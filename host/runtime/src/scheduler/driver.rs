//! Keeps the ledger and the journal in step. Each event is journaled together with the notes and replies it causes.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;
use remit_core::journal::{Call, Entry, Header, KeyFile, Record};
use remit_core::ledger::{Effect, Event, Ledger, Note, OldWording, Request};
use remit_core::team::{Rules, Team};
use remit_core::types::{AgentId, Digest, Millis};
use remit_store::blocking;
use remit_store::journal::{Journal, OnCommit, Reader, Select};
use remit_store::storage::RunLock;
use tokio::sync::oneshot;

use crate::gate::RecordedResults;
use crate::tools::{LedgerRequest, PendingRequest, RecordedWork, SizedReply, digest_and_size};

/// A request that the ledger has not answered yet.
struct OpenRequest {
    /// The call's name and the digest of its arguments, which are journaled with the reply.
    name: &'static str,
    args: Digest,
    reply: oneshot::Sender<SizedReply>,
}

/// Applies events to a run's ledger, journals them, and sends the ledger's replies to agents.
pub struct LedgerDriver {
    pub ledger: Ledger,
    pub journal: Journal,
    open_requests: HashMap<AgentId, OpenRequest>,
    /// How many records the journal had when this driver was restored from it.
    pub restored_records: u64,
}

/// The state of a run, rebuilt from its journal.
pub struct Restored {
    pub driver: LedgerDriver,
    pub header: Header,
    pub team: Arc<Team>,
    /// What the journal holds about each agent that was still working.
    pub recorded_work: HashMap<AgentId, RecordedWork>,
    /// The results of the checks that have already been run.
    pub results: RecordedResults,
    /// The latest signing key that the run was given.
    pub sign_key: Option<KeyFile>,
}

/// Returns the record of the brief that an effect gives to a role, if it gives one.
fn brief_record(effect: &Effect) -> Option<Record> {
    match effect {
        Effect::Invite { role, brief, .. } => {
            Some(Record::BidBrief { task: brief.id, role: role.clone(), brief: Box::new(brief.to_record()) })
        }
        Effect::Start(assignment) => {
            Some(Record::Brief { agent: assignment.agent, brief: Box::new(assignment.brief.to_record()) })
        }
        _ => None,
    }
}

/// Logs the main events of a run. Only ids are logged, because a note's text can quote the repository's files.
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

/// Reads the wording of a journal's notes, from which its briefs can be rebuilt as the roles first saw them.
///
/// Only the first rules need this. Under later ones the briefs themselves are journaled, and this returns `None`.
pub fn read_old_wording(reader: &Reader, header: &Header) -> Result<Option<OldWording>> {
    if header.rules != Rules::V1 {
        return Ok(None);
    }
    let mut wording = OldWording::default();
    reader.read(Select::Notes, &[], |entry| {
        if let Record::Note(note) = entry.record {
            wording.add_recorded_note(&note);
        }
        Ok(())
    })?;
    Ok(Some(wording))
}

/// Rebuilds a run's state from its journal, one record at a time.
struct Restorer<OnNote> {
    ledger: Ledger,
    old_wording: Option<OldWording>,
    recorded_work: HashMap<AgentId, RecordedWork>,
    /// Each agent's request that the ledger has not replied to.
    unanswered: HashMap<AgentId, Request>,
    results: RecordedResults,
    sign_key: Option<KeyFile>,
    /// The latest time in any record so far.
    now: Millis,
    on_note: OnNote,
}

impl<OnNote: FnMut(Millis, Note)> Restorer<OnNote> {
    fn add_entry(&mut self, entry: Entry) -> Result<()> {
        self.now = self.now.max(entry.at);
        match entry.record {
            Record::Event(event) => self.apply_event(entry.at, *event)?,
            Record::Call(call) => {
                if let Some(recorded) = self.recorded_work.get_mut(&call.agent) {
                    recorded.calls.push_back(call);
                }
            }
            Record::Brief { agent, brief } => {
                if let Some(recorded) = self.recorded_work.get_mut(&agent) {
                    recorded.brief = Some(brief);
                }
            }
            record @ (Record::Checked { .. } | Record::Repeated { .. }) => self.results.add(record),
            Record::SignKey(key) => self.sign_key = Some(key),
            Record::Setup(_)
            | Record::Header(_)
            | Record::Note(_)
            | Record::BidBrief { .. }
            | Record::Log { .. }
            | Record::Edited { .. }
            | Record::Draft { .. } => {}
        }
        Ok(())
    }

    fn apply_event(&mut self, at: Millis, event: Event) -> Result<()> {
        if let Event::Request { agent, request } = &event {
            self.unanswered.insert(*agent, request.clone());
        }
        for effect in self.ledger.apply(at, event)? {
            match effect {
                Effect::Start(assignment) => {
                    let brief =
                        self.old_wording.as_ref().map(|wording| Box::new(wording.recorded_brief(&assignment.brief)));
                    self.recorded_work.insert(assignment.agent, RecordedWork { brief, ..RecordedWork::default() });
                }
                // An agent that has ended is not run again, so its calls need not be kept.
                Effect::Stop(agent) => {
                    self.recorded_work.remove(&agent);
                }
                Effect::Reply(agent, _) => {
                    self.unanswered.remove(&agent);
                }
                Effect::Note(note) => {
                    if let Some(wording) = &mut self.old_wording {
                        wording.add_replayed_note(&note);
                    }
                    (self.on_note)(at, note);
                }
                _ => {}
            }
        }
        Ok(())
    }
}

impl LedgerDriver {
    pub fn new(ledger: Ledger, journal: Journal) -> Self {
        Self { ledger, journal, open_requests: HashMap::new(), restored_records: 0 }
    }

    /// Rebuilds a run's state by applying its journal's events to a new ledger.
    ///
    /// The ledger makes its notes again as it goes, and `on_note` gets each of them.
    pub fn restore(lock: &dyn RunLock, on_note: impl FnMut(Millis, Note), on_commit: OnCommit) -> Result<Restored> {
        let reader = Reader::open(&lock.run())?;
        let header = reader.header()?;
        let team = Arc::new(header.restore_team()?);
        let mut restorer = Restorer {
            old_wording: read_old_wording(&reader, &header)?,
            ledger: Ledger::new(team.clone(), header.info.clone())?,
            recorded_work: HashMap::new(),
            unanswered: HashMap::new(),
            results: RecordedResults::default(),
            sign_key: header.sign_key.clone(),
            now: 0,
            on_note,
        };
        let last = reader.read(Select::AllButNotes, &[], |entry| restorer.add_entry(entry))?;
        let Restorer { ledger, mut recorded_work, unanswered, results, sign_key, now, .. } = restorer;

        let restored_records = last.seq;
        let journal = Journal::reopen(lock, last, now, on_commit)?;
        let mut driver = Self { restored_records, ..Self::new(ledger, journal) };
        // The ledger already has these requests, so each agent waits for the reply instead of sending its own again.
        for (agent, request) in unanswered {
            let Some(recorded) = recorded_work.get_mut(&agent) else { continue };
            let (args, _size) = digest_and_size(&request)?;
            let (sender, receiver) = oneshot::channel();
            driver.open_requests.insert(agent, OpenRequest { name: request.name(), args, reply: sender });
            recorded.pending = Some(PendingRequest { args, reply: receiver });
        }
        Ok(Restored { driver, header, team, recorded_work, results, sign_key })
    }

    /// Returns the effects that were still in progress when the run stopped, so that they can be started again.
    ///
    /// A bid starts from scratch, so its brief is journaled again. An agent continues with the brief that it had.
    pub fn restart_outstanding(&self) -> Vec<Effect> {
        let effects = self.ledger.outstanding_effects();
        let invitations = effects.iter().filter(|effect| matches!(effect, Effect::Invite { .. }));
        self.journal.append(self.journal.now(), invitations.filter_map(brief_record));
        effects
    }

    /// Applies an agent's request. The reply is sent when the ledger gives it, which may be after a later event.
    pub fn apply_request(&mut self, request: LedgerRequest) -> Result<Vec<Effect>> {
        let LedgerRequest { agent, request, args, reply } = request;
        // An agent that has been replaced gets no reply. Its sender is dropped here.
        if self.ledger.is_current(agent) {
            self.open_requests.insert(agent, OpenRequest { name: request.name(), args, reply });
        }
        self.apply(Event::Request { agent, request })
    }

    /// Applies an event, journals it, and sends the ledger's replies. Returns the effects that are left to carry out.
    pub fn apply(&mut self, event: Event) -> Result<Vec<Effect>> {
        if self.ledger.outcome().is_some() {
            return Ok(Vec::new());
        }
        let at = self.journal.now();
        let mut records = vec![Record::Event(Box::new(event.clone()))];
        let mut replies = Vec::new();
        let mut remaining = Vec::new();
        for effect in self.ledger.apply(at, event)? {
            match effect {
                Effect::Note(note) => {
                    log_note(&note);
                    records.push(Record::Note(Box::new(note)));
                }
                Effect::Reply(agent, answer) => {
                    let Some(OpenRequest { name, args, reply }) = self.open_requests.remove(&agent) else { continue };
                    let result = serde_json::to_string(&answer)?;
                    replies.push((reply, SizedReply { reply: answer, journaled_bytes: result.len() }));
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
                    self.open_requests.remove(&agent);
                    remaining.push(effect);
                }
                effect => remaining.push(effect),
            }
        }
        records.extend(remaining.iter().filter_map(brief_record));
        // The records are queued before any reply is sent, so that an agent's next call is journaled after them.
        self.journal.append(at, records);
        for (sender, reply) in replies {
            // If the receiver is gone, the agent has been stopped.
            sender.send(reply).ok();
        }
        Ok(remaining)
    }

    /// Applies the commands that have been posted to the run. Each is acknowledged only once its event is on disk.
    pub async fn apply_posted_commands(&mut self, lock: &dyn RunLock) -> Result<Vec<Effect>> {
        let mut effects = Vec::new();
        for (id, command) in blocking(|| lock.posted())? {
            let reply = match self.ledger.admit_command(command) {
                Ok(event) => {
                    effects.extend(self.apply(event)?);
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
