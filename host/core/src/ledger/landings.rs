//! The queue at the gate. Changes land one at a time, in the order that they arrive (guarantee 4).

use std::collections::{BTreeMap, VecDeque};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::waits::Wait;
use super::{Change, Effect, Ledger, LedgerReply, Note, Review, Verification};
use crate::contract::{CheckDetail, GateCheck, GateRefusal, HostNotice, RefusalDetail};
use crate::types::{AgentId, Digest, Globs, Millis, ObjectId, Reason, Refusal, TaskId};

/// The right to be put to the gate. Only the ledger can make one.
#[derive(Clone, Debug)]
pub struct Approval {
    pub task: TaskId,
    pub goal: String,
    pub output: Value,
    pub change: Change,
    pub scopes: Vec<Globs>,
    pub reproduction: bool,
    pub author: String,
    pub author_digest: Digest,
    pub approvals: Vec<Review>,
    /// The person who allowed what the gate would not allow alone.
    pub consent: Option<String>,
    pub at: Millis,
    pub head_state: HeadState,
    asker: TaskId,
}

/// The run's head, and all that has landed on it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HeadState {
    pub head: ObjectId,
    pub landed: Vec<Landed>,
}

impl HeadState {
    /// Those of all the changes that have landed.
    pub fn assumptions(&self) -> Vec<String> {
        self.landed.iter().flat_map(|landed| landed.assumptions.clone()).collect()
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum GateResult {
    Landed(Box<Landed>),
    Refused(Box<GateRefusal>),
    /// Everything else holds, but this is for a person to allow.
    NeedsConsent(Box<GateRefusal>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Landed {
    pub task: Option<TaskId>,
    pub commit: ObjectId,
    pub paths: Vec<String>,
    pub author: String,
    pub approvers: Vec<String>,
    pub consent: Option<String>,
    /// By check, the tests that it added in order that they fail.
    pub reproductions: BTreeMap<String, Vec<String>>,
    /// What each check said. `None` where the same edit had landed already, so that none ran.
    pub checks: Option<BTreeMap<String, CheckDetail>>,
    /// Of the head with this change, and of all changes so far. The first release kept none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tested: Option<Verification>,
    /// Its author's own.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub assumptions: Vec<String>,
}

/// The answer to `merge.land`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Landing {
    Landed(ObjectId),
    Refused(Box<GateRefusal<RefusalDetail>>),
}

/// The branch that a run made.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Published {
    pub branch: String,
    pub commit: ObjectId,
    #[serde(flatten)]
    pub results: FinalResults,
}

/// What the checks show of the run's head, compared with its base.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct FinalResults {
    pub turned_green: Vec<String>,
    pub added: Vec<String>,
    pub passing: usize,
    /// Red on the base and still, and excused by `--must-pass` or `known-failing`.
    pub excused: Vec<String>,
    pub flaky: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tested: Option<Verification>,
}

struct LandingRequest {
    asker: TaskId,
    task: TaskId,
    consent: Option<String>,
}

#[derive(Default)]
pub struct Landings {
    queue: VecDeque<LandingRequest>,
    at_gate: Option<Approval>,
    /// The gate's answer is for nobody, as its asker has gone.
    abandoned: bool,
    /// By asker, the tasks that wait for a person's consent.
    consenting: BTreeMap<TaskId, TaskId>,
    landed: Vec<Landed>,
}

impl Landings {
    pub fn at_gate(&self) -> Option<&Approval> {
        self.at_gate.as_ref()
    }

    fn commit_of(&self, id: TaskId) -> Option<ObjectId> {
        self.landed.iter().find(|landed| landed.task == Some(id)).map(|landed| landed.commit)
    }

    pub fn has_landed(&self, id: TaskId) -> bool {
        self.commit_of(id).is_some()
    }

    /// Whether a task has landed or is on its way.
    pub fn concerns(&self, id: TaskId) -> bool {
        self.has_landed(id)
            || self.at_gate.as_ref().is_some_and(|approval| approval.task == id && !self.abandoned)
            || self.queue.iter().any(|ticket| ticket.task == id)
            || self.consenting.values().any(|task| *task == id)
    }

    pub fn withdraw(&mut self, asker: TaskId) {
        self.queue.retain(|ticket| ticket.asker != asker);
        self.consenting.remove(&asker);
        self.abandoned |= self.at_gate.as_ref().is_some_and(|approval| approval.asker == asker);
    }
}

impl Ledger {
    pub(super) fn land(&mut self, asker: TaskId, name: &str) -> Option<LedgerReply> {
        let task = match self.find_below(asker, name) {
            Ok(task) => task,
            Err(refusal) => return Some(Err(refusal)),
        };
        self.landings.queue.push_back(LandingRequest { asker, task, consent: None });
        self.wait(asker, Wait::Host)
    }

    pub(super) fn head_state(&self) -> HeadState {
        HeadState { head: self.head, landed: self.landings.landed.clone() }
    }

    pub(super) fn has_landed_below(&self, id: TaskId) -> bool {
        self.landings
            .landed
            .iter()
            .filter_map(|landed| landed.task)
            .any(|task| self.lineage(task).any(|above| above.id == id))
    }

    pub(super) fn feed_gate(&mut self) {
        while self.landings.at_gate.is_none()
            && let Some(ticket) = self.landings.queue.pop_front()
        {
            let (asker, task) = (ticket.asker, ticket.task);
            if let Some(commit) = self.landings.commit_of(task) {
                self.answer(asker, Ok(Landing::Landed(commit).into()));
                continue;
            }
            match self.approval(ticket) {
                Ok(approval) => {
                    (self.landings.at_gate, self.landings.abandoned) = (Some(approval.clone()), false);
                    self.effects.push(Effect::Gate(approval));
                }
                Err(refused) => self.refuse(asker, task, *refused),
            }
        }
    }

    fn approval(&self, LandingRequest { asker, task, consent }: LandingRequest) -> Result<Approval, Box<GateRefusal>> {
        let task = self.task(task);
        let id = task.id;
        let (change, attempt) = task
            .delivered_change()
            .zip(task.attempts.last())
            .ok_or_else(|| GateRefusal::new(GateCheck::Change, Reason::NoChangeDelivered { task: id }))?;
        if let Some(newer) = task.revised_as {
            return Err(Box::new(GateRefusal::new(GateCheck::Change, Reason::Revised { task: id, newer })));
        }
        self.rejection(id).map_or(Ok(()), Err)?;
        if let Some(open) = task.reviewers.iter().find(|reviewer| self.task(**reviewer).is_open()) {
            return Err(Box::new(GateRefusal::new(
                GateCheck::Approval,
                Reason::StillInReview { reviewer: *open, task: id },
            )));
        }
        let approvals: Vec<_> = task
            .reviews
            .iter()
            .filter(|review| review.is_approval() && review.subject_digest == change.digest)
            .cloned()
            .collect();
        if approvals.is_empty() {
            return Err(Box::new(GateRefusal::new(GateCheck::Approval, Reason::NotApproved { task: id })));
        }
        Ok(Approval {
            task: id,
            goal: task.terms.goal.clone(),
            output: task.output.clone(),
            change: change.clone(),
            scopes: task.terms.scopes.clone(),
            reproduction: task.terms.reproduction,
            author: attempt.role.clone(),
            author_digest: attempt.digest,
            approvals,
            consent,
            at: self.now,
            head_state: self.head_state(),
            asker,
        })
    }

    fn rejection(&self, id: TaskId) -> Option<Box<GateRefusal>> {
        let review = Box::new(self.rejections_of(id).next()?.clone());
        let detail = RefusalDetail { rejection: Some(review.clone()), ..RefusalDetail::default() };
        Some(Box::new(GateRefusal::new(GateCheck::Rejected, Refusal::Rejected { review }.into()).with(detail)))
    }

    pub(super) fn gated(&mut self, task: TaskId, gated: GateResult, readers: &[AgentId]) {
        let Some(Approval { asker, .. }) = self.landings.at_gate.take_if(|approval| approval.task == task) else {
            return;
        };
        // The same diff may have been rejected under another task's name while the checks ran.
        match self.rejection(task).map_or(gated, GateResult::Refused) {
            _ if self.landings.abandoned => {}
            GateResult::Refused(refused) => self.refuse(asker, task, *refused),
            GateResult::NeedsConsent(refused) => {
                self.landings.consenting.insert(asker, task);
                self.ask_consent(asker, task, *refused);
            }
            GateResult::Landed(landed) => {
                let landed = Landed { task: Some(task), ..*landed };
                self.head = landed.commit;
                self.answer(asker, Ok(Landing::Landed(landed.commit).into()));
                for reader in readers {
                    let Some(role) = self.holder_if_current(*reader) else { continue };
                    let paths = landed.paths.iter().filter(|path| role.grant.readable.allows(path)).cloned().collect();
                    self.notify(reader.task, "landed", &HostNotice::Landed { task, commit: landed.commit, paths });
                }
                self.landings.landed.push(landed.clone());
                self.note(Note::Landed { landed });
                self.recheck.extend(self.tasks[task.index()].dependants.iter().copied());
            }
        }
    }

    fn holder_if_current(&self, agent: AgentId) -> Option<&crate::team::Role> {
        self.is_current(agent).then(|| self.holder(agent.task)).flatten()
    }

    pub(super) fn consent_ruled(
        &mut self,
        asker: TaskId,
        mut refused: GateRefusal,
        allowed: bool,
        ruling: &super::Ruling,
    ) {
        let Some(task) = self.landings.consenting.remove(&asker) else { return };
        if allowed {
            return self.landings.queue.push_back(LandingRequest { asker, task, consent: Some(ruling.by.clone()) });
        }
        refused.reason = Reason::ConsentRefused { asked: Box::new(refused.reason), answer: ruling.reason.clone() };
        self.refuse(asker, task, refused);
    }

    fn refuse(&mut self, asker: TaskId, task: TaskId, refused: GateRefusal) {
        self.note(Note::Refused { task, refused: refused.clone() });
        self.answer(asker, Ok(Landing::Refused(Box::new(refused.public())).into()));
        self.task_mut(task).refused = Some(refused);
    }
}
