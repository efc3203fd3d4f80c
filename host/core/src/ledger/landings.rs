//! Queues approved changes for the gate. They land one at a time, in the order that they arrive (guarantee 4).

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::consents::Purpose;
use super::waits::Wait;
use super::{Change, Effect, Ledger, LedgerReply, Note, Review, Verification};
use crate::consent::{Consent, ConsentRequest, ConsentScope};
use crate::contract::{CheckDetail, GateCheck, GateRefusal, HostNotice, RefusalDetail};
use crate::team::Rules;
use crate::types::{AgentId, Digest, Globs, Millis, ObjectId, Reason, Refusal, TaskId};

/// An approved change, with all that the gate needs to check it. Only the ledger can make one, so the gate never sees
/// a change that wasn't approved.
#[derive(Clone, Debug)]
pub struct ApprovedChange {
    pub task: TaskId,
    pub goal: String,
    pub output: Value,
    pub change: Change,
    /// The change may touch a path only if all of these allow it.
    pub scopes: Vec<Globs>,
    /// Whether the change must add a failing test.
    pub reproduction: bool,
    pub author: String,
    /// The digest of the author's component.
    pub author_digest: Digest,
    /// The reviews that approve this exact change. There is at least one.
    pub approvals: Vec<Review>,
    /// The roles that had to approve it. Each of them must have seen all the work that overlaps it.
    pub required_roles: Vec<String>,
    /// The people who have approved it.
    pub people: Vec<String>,
    /// Before version 3 of the rules, the person who has waived the gate's objections.
    pub waived_by: Option<String>,
    /// Whether its task's goal is the run's own, so that no later change is expected.
    pub is_whole_ticket: bool,
    /// When the change went to the gate.
    pub at: Millis,
    pub head_state: HeadState,
    /// The task that asked for the change to land.
    asker: TaskId,
}

/// The run's head, and all that has landed on it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HeadState {
    pub head: ObjectId,
    pub landed: Vec<Landed>,
    /// Every consent that has been given in the run.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub consents: Vec<Consent>,
}

impl HeadState {
    /// The consents that were given to publish the head, and not to land a change.
    pub fn consents_to_publish(&self) -> impl Iterator<Item = &Consent> {
        let scope = ConsentScope::of_head(self.head);
        self.consents.iter().filter(move |given| given.scope.change == scope.change)
    }

    /// The assumptions of all the changes that have landed.
    pub fn assumptions(&self) -> Vec<String> {
        self.landed.iter().flat_map(|landed| landed.assumptions.clone()).collect()
    }
}

/// The gate's decision on a change.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum GateResult {
    Landed(Box<Landed>),
    Refused(Box<GateRefusal>),
    /// The change raises matters that have no consent yet. If that is not given, the change gets `refusal`.
    Raised {
        request: ConsentRequest,
        refusal: Box<GateRefusal>,
    },
    /// Before version 3 of the rules: the change passes the checks, but breaks a rule that only a person can waive.
    #[serde(rename = "needs-consent")]
    NeedsWaiver(Box<GateRefusal>),
}

/// The record of a change that has landed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Landed {
    /// The task whose change this is. The gate leaves it empty, and the ledger fills it in.
    pub task: Option<TaskId>,
    pub commit: ObjectId,
    pub paths: Vec<String>,
    pub author: String,
    pub approvers: Vec<String>,
    /// The author, and then each role and person that approved it. It is recorded from version 4 of the rules.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub participants: Vec<Participant>,
    /// Who allowed it, if it needed consent.
    pub consent: Option<String>,
    /// The consent to each matter that it raised.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub consents: Vec<Consent>,
    /// For each check, the failing tests that the change added to reproduce a bug.
    pub reproductions: BTreeMap<String, Vec<String>>,
    /// Each check's result. It is `None` if the same edit had already landed, in which case no check ran.
    pub checks: Option<BTreeMap<String, CheckDetail>>,
    /// How well the head was tested with this change, covering all changes so far. Journals from the first release
    /// don't have it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tested: Option<Verification>,
    /// The assumptions that the change's author listed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub assumptions: Vec<String>,
}

impl Landed {
    /// The roles that approved it, without the people.
    pub fn approving_roles(&self) -> impl Iterator<Item = &Participant> {
        self.participants.iter().skip(1).filter(|participant| participant.component.is_some())
    }
}

/// A role or a person that had a part in a change.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Participant {
    /// A role, one of `[people]` as `@NAME`, or `human`.
    pub name: String,
    /// The component that a role ran.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub component: Option<Digest>,
}

impl ApprovedChange {
    /// See [`Landed::participants`].
    pub fn participants(&self) -> Vec<Participant> {
        let role = |name: &String, digest| Participant { name: name.clone(), component: Some(digest) };
        let verifiers = self.approvals.iter().map(|review| role(&review.role, review.digest));
        let people = self.people.iter().map(|name| Participant { name: name.clone(), component: None });
        let mut participants = vec![role(&self.author, self.author_digest)];
        for approver in verifiers.chain(people) {
            if !participants.contains(&approver) {
                participants.push(approver);
            }
        }
        participants
    }
}

impl Landed {
    /// Records the consents that the change relies on.
    pub fn set_consents(&mut self, consents: Vec<Consent>) {
        let givers: BTreeSet<_> = consents.iter().map(|given| given.by.as_str()).collect();
        self.consent = (!givers.is_empty()).then(|| Vec::from_iter(givers).join(", "));
        self.consents = consents;
    }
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
    /// Why the branch is not the one that the run was meant to publish to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub new_branch_because: Option<Reason>,
    /// The fingerprint of the key that signed the commits and the run's statement.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub signed_by: Option<String>,
    /// The blob that holds that statement, so that another machine can push it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub statement: Option<ObjectId>,
    #[serde(flatten)]
    pub results: FinalResults,
}

/// The results of the checks on the run's head, compared with its base.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct FinalResults {
    /// The tests that fail on the base and pass on the head.
    pub turned_green: Vec<String>,
    /// The tests that the base doesn't have.
    pub added: Vec<String>,
    /// The base's tests that are skipped or gone.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub removed: Vec<String>,
    pub passing: usize,
    /// The tests that fail on both the base and the head, and that `--must-pass`, `known-failing` or a person
    /// allows to fail.
    pub excused: Vec<String>,
    pub flaky: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tested: Option<Verification>,
}

/// A call to `merge.land` that is waiting for its turn at the gate.
struct LandingRequest {
    /// The task that made the call.
    asker: TaskId,
    /// The task whose change is to land.
    task: TaskId,
    /// See [`ApprovedChange::waived_by`].
    waived_by: Option<String>,
}

/// The changes that have landed, and those that are on their way.
#[derive(Default)]
pub struct Landings {
    queue: VecDeque<LandingRequest>,
    /// The change that the gate is checking.
    at_gate: Option<ApprovedChange>,
    /// Whether the agent that asked for the change at the gate has stopped. If so, the gate's result is ignored.
    is_abandoned: bool,
    /// For each asker, the task whose change is waiting for consent, a required review or a person's approval.
    held: BTreeMap<TaskId, TaskId>,
    /// The changes that have landed, oldest first.
    landed: Vec<Landed>,
}

impl Landings {
    pub fn at_gate(&self) -> Option<&ApprovedChange> {
        self.at_gate.as_ref()
    }

    /// Whether the gate is free, and a change is waiting for it.
    pub fn has_next(&self) -> bool {
        self.at_gate.is_none() && !self.queue.is_empty()
    }

    /// The commit as which a task's change landed.
    fn commit_of(&self, id: TaskId) -> Option<ObjectId> {
        self.landed.iter().find(|landed| landed.task == Some(id)).map(|landed| landed.commit)
    }

    /// The tasks whose changes have landed.
    pub fn landed_tasks(&self) -> impl Iterator<Item = TaskId> {
        self.landed.iter().filter_map(|landed| landed.task)
    }

    pub fn has_landed(&self, id: TaskId) -> bool {
        self.commit_of(id).is_some()
    }

    /// Whether a task's change has landed, is queued, is at the gate, or is held.
    pub fn is_landing_or_landed(&self, id: TaskId) -> bool {
        self.has_landed(id)
            || self.at_gate.as_ref().is_some_and(|approval| approval.task == id && !self.is_abandoned)
            || self.queue.iter().any(|request| request.task == id)
            || self.held.values().any(|task| *task == id)
    }

    /// Drops the request of a task whose agent has stopped.
    pub fn withdraw_request(&mut self, asker: TaskId) {
        self.queue.retain(|request| request.asker != asker);
        self.held.remove(&asker);
        if self.at_gate.as_ref().is_some_and(|approval| approval.asker == asker) {
            self.is_abandoned = true;
        }
    }
}

impl Ledger {
    /// Handles `merge.land`. The asker waits until the change has landed or been refused.
    pub(super) fn request_landing(&mut self, asker: TaskId, name: &str) -> Option<LedgerReply> {
        let task = match self.find_descendant(asker, name) {
            Ok(task) => task,
            Err(refusal) => return Some(Err(refusal)),
        };
        self.landings.queue.push_back(LandingRequest { asker, task, waived_by: None });
        self.reply_or_wait(asker, Wait::Host)
    }

    pub(super) fn head_state(&self) -> HeadState {
        HeadState { head: self.head, landed: self.landings.landed.clone(), consents: self.consents.clone() }
    }

    /// Whether a change from this task, or from any task below it, has landed.
    pub(super) fn has_landed_below(&self, id: TaskId) -> bool {
        self.landings.landed_tasks().any(|task| self.lineage(task).any(|ancestor| ancestor.id == id))
    }

    /// If the gate is free, sends it the next approved change. Requests that don't need the gate are answered here.
    pub(super) fn send_next_to_gate(&mut self) {
        while self.landings.at_gate.is_none()
            && let Some(request) = self.landings.queue.pop_front()
        {
            let LandingRequest { asker, task, .. } = request;
            if let Some(commit) = self.landings.commit_of(task) {
                self.end_wait(asker, Ok(Landing::Landed(commit).into()));
                continue;
            }
            if let Err(refusal) = self.check_may_land(task) {
                self.refuse_landing(asker, task, *refusal);
                continue;
            }
            if let Some(role) = self.missing_roles(task).into_iter().next() {
                self.landings.held.insert(asker, task);
                self.order_required_review(asker, task, role);
                continue;
            }
            match self.check_approved(request) {
                Ok(approval) => {
                    self.landings.at_gate = Some(approval.clone());
                    self.landings.is_abandoned = false;
                    self.effects.push(Effect::Gate(approval));
                }
                Err(refusal) => self.refuse_landing(asker, task, *refusal),
            }
        }
    }

    /// Checks that the task has delivered a change, which no revision, rejection or open review holds back.
    fn check_may_land(&self, id: TaskId) -> Result<(), Box<GateRefusal>> {
        let task = self.task(id);
        let refuse = |check, reason| Err(Box::new(GateRefusal::new(check, reason)));
        if task.delivered_change().is_none() {
            return refuse(GateCheck::Change, Reason::NoChangeDelivered { task: id });
        }
        // A revision that came to nothing doesn't displace the draft that it was to replace.
        let latest = self.task(self.latest_revision(id));
        let is_displaced = self.team.rules < Rules::V3 || latest.is_open() || latest.is_achieved();
        if let Some(newer) = task.revised_as.filter(|_| is_displaced) {
            return refuse(GateCheck::Change, Reason::Revised { task: id, newer });
        }
        if let Some(refusal) = self.refusal_if_rejected(id) {
            return Err(refusal);
        }
        if let Some(&reviewer) = task.reviewers.iter().find(|reviewer| self.task(**reviewer).is_open()) {
            return refuse(GateCheck::Approval, Reason::StillInReview { reviewer, task: id });
        }
        // Asking again could never change this, so the lead is told, and can divide the change.
        match self.required_roles(id).iter().find_map(|role| self.check_may_judge(id, role).err()) {
            Some(barred) => refuse(GateCheck::Approval, Reason::RequiredRoleBarred(barred)),
            None => Ok(()),
        }
    }

    /// The reviews that approve exactly the change of this task, and whose components have not been swapped since.
    pub(super) fn approvals_of(&self, id: TaskId) -> Vec<Review> {
        let task = self.task(id);
        let digest = task.delivered_change().map(|change| change.digest);
        let counts = |review: &&Review| {
            review.is_approval() && Some(review.subject_digest) == digest && self.is_by_current_component(review)
        };
        task.reviews.iter().filter(counts).cloned().collect()
    }

    /// Checks that a change has an approval that is up to date, and gathers what the gate needs.
    fn check_approved(&self, request: LandingRequest) -> Result<ApprovedChange, Box<GateRefusal>> {
        let LandingRequest { asker, task: id, waived_by } = request;
        let task = self.task(id);
        let approvals = self.approvals_of(id);
        let (Some(change), Some(attempt), false) =
            (task.delivered_change(), task.attempts.last(), approvals.is_empty())
        else {
            return Err(Box::new(GateRefusal::new(GateCheck::Approval, Reason::NotApproved { task: id })));
        };
        if let Some(refusal) = self.refusal_if_told_since(&approvals) {
            return Err(refusal);
        }
        Ok(ApprovedChange {
            task: id,
            goal: task.terms.goal.clone(),
            output: task.output.clone(),
            change: change.clone(),
            scopes: task.terms.scopes.clone(),
            reproduction: task.terms.reproduction,
            author: attempt.role.clone(),
            author_digest: attempt.digest,
            approvals,
            required_roles: self.required_roles(id),
            people: self.people_who_approved(id),
            waived_by,
            is_whole_ticket: task.terms.goal == self.info.goal && !task.terms.reproduction,
            at: self.now,
            head_state: self.head_state(),
            asker,
        })
    }

    fn refusal_if_rejected(&self, id: TaskId) -> Option<Box<GateRefusal>> {
        let review = Box::new(self.rejections_of(id).next()?.clone());
        let detail = RefusalDetail { rejection: Some(review.clone()), ..RefusalDetail::default() };
        Some(Box::new(GateRefusal::new(GateCheck::Rejected, Refusal::Rejected { review }.into()).with(detail)))
    }

    /// Asks for another review if a person has given an instruction since the approvals. It is refused as an overlap is,
    /// because every lead answers that with a new review.
    fn refusal_if_told_since(&self, approvals: &[Review]) -> Option<Box<GateRefusal>> {
        let is_outdated = !approvals.iter().any(|review| self.knew_all_instructions(review));
        is_outdated.then(|| Box::new(GateRefusal::new(GateCheck::TouchPoints, Reason::ToldSinceReview)))
    }

    pub(super) fn handle_gate_result(&mut self, task: TaskId, result: GateResult, readers: &[AgentId]) {
        let Some(ApprovedChange { asker, approvals, people, .. }) =
            self.landings.at_gate.take_if(|approval| approval.task == task)
        else {
            return;
        };
        if self.landings.is_abandoned {
            return;
        }
        // While the checks ran, a verifier may have rejected the same change from another task, or a person may have
        // given an instruction.
        if let Some(refusal) = self.refusal_if_rejected(task).or_else(|| self.refusal_if_told_since(&approvals)) {
            self.refuse_landing(asker, task, *refusal);
            return;
        }
        match result {
            GateResult::Refused(refusal) => {
                if refusal.check == GateCheck::TouchPoints {
                    self.outdate_reviews_of(task);
                }
                self.refuse_landing(asker, task, *refusal)
            }
            // The commit would name the wrong approvals. While the checks ran, a role was swapped or told something, or
            // a person approved the same change for another task.
            _ if !self.missing_roles(task).is_empty()
                || people != self.people_who_approved(task)
                || !approvals.iter().all(|review| self.is_by_current_component(review)) =>
            {
                self.landings.queue.push_front(LandingRequest { asker, task, waived_by: None })
            }
            GateResult::Raised { request, refusal } => {
                self.landings.held.insert(asker, task);
                self.seek_consent(request, Purpose::Landing { asker, task, refusal });
            }
            GateResult::NeedsWaiver(refusal) => {
                self.landings.held.insert(asker, task);
                self.ask_for_waiver(asker, task, *refusal);
            }
            GateResult::Landed(landed) => match self.missing_person(task) {
                Some(person) => {
                    self.landings.held.insert(asker, task);
                    self.ask_for_approval(asker, task, person, &landed.paths);
                }
                None => self.record_landing(asker, task, *landed, readers),
            },
        }
    }

    /// Moves the head to a change that has landed, and tells the tasks that it affects.
    fn record_landing(&mut self, asker: TaskId, task: TaskId, mut landed: Landed, readers: &[AgentId]) {
        landed.task = Some(task);
        self.head = landed.commit;
        self.end_wait(asker, Ok(Landing::Landed(landed.commit).into()));
        for &reader in readers {
            if self.is_current(reader)
                && let Some(role) = self.role_of(reader.task)
            {
                // The notice must not reveal a path that the role isn't allowed to read.
                let paths = landed.paths.iter().filter(|path| role.grant.readable.allows(path)).cloned().collect();
                self.send_notice(reader.task, "landed", &HostNotice::Landed { task, commit: landed.commit, paths });
            }
        }
        self.landings.landed.push(landed.clone());
        self.note(Note::Landed { landed });
        self.to_recheck.extend(&self.tasks[task.index()].dependants);
    }

    /// Queues a change that was held. The gate checks it again, because the head may have moved.
    pub(super) fn return_to_gate(&mut self, asker: TaskId, waived_by: Option<String>) {
        if let Some(task) = self.landings.held.remove(&asker) {
            self.landings.queue.push_back(LandingRequest { asker, task, waived_by });
        }
    }

    /// Refuses a change that was held.
    pub(super) fn refuse_waiting_change(&mut self, asker: TaskId, refusal: GateRefusal) {
        if let Some(task) = self.landings.held.remove(&asker) {
            self.refuse_landing(asker, task, refusal);
        }
    }

    /// Tells the asker the public part of a refusal. The whole of it is kept for the brief of a revision.
    fn refuse_landing(&mut self, asker: TaskId, task: TaskId, refusal: GateRefusal) {
        self.note(Note::Refused { task, refused: refusal.clone() });
        self.end_wait(asker, Ok(Landing::Refused(Box::new(refusal.public())).into()));
        self.task_mut(task).gate_refusal = Some(Box::new(refusal));
    }
}
