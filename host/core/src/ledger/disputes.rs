//! Gets each question answered, and acts on the ruling.
//!
//! A dispute is a question together with the tasks that depend on its answer. If a job owns the question's decision,
//! the ledger opens a task of that job, called the judge, to rule on it. The question goes to a person if a person
//! owns the decision, if no judge can be opened, or if the judge fails.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::consents::PendingConsent;
use super::endings::Reporting;
use super::question::{ALLOW, LIFT};
use super::task::Terms;
use super::{Budget, Ledger, Note, Question, Review, Ruling, Status};
use crate::contract::{EarlierRuling, GateRefusal};
use crate::people::Credential;
use crate::team::{Role, Schema};
use crate::types::{Item, Reason, TaskId, text};

/// The most that is kept of each text in a judge's ruling.
const MAX_RULING_BYTES: usize = 20_000;
/// How many of the run's latest rulings a brief includes, and how much of each one's question.
const MAX_RULINGS_IN_BRIEF: usize = 100;
const QUESTION_IN_BRIEF_BYTES: usize = 4000;

/// A dispute's position among all of the run's disputes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct DisputeId(usize);

impl DisputeId {
    /// The id by which people and roles know the dispute's question, such as `q1`.
    fn question_id(self) -> String {
        format!("q{}", self.0 + 1)
    }
}

/// What a dispute is about. This decides what its ruling does.
#[derive(Clone, Debug)]
pub enum DisputeKind {
    /// An agent has asked a question, and gets the ruling as its reply.
    Escalation,
    /// The findings that `reporter` gave for an item disagree about `key`. No task waits for the ruling, which is
    /// added to the run's output.
    ConflictingFindings { item: Item, key: String, reporter: TaskId, findings: Vec<Value> },
    /// Tasks are waiting for each other. The ruling names the one that stops waiting.
    Deadlock,
    /// A change needs consent to the question's matters.
    Consent(Box<PendingConsent>),
    /// Before version 3 of the rules, a person is asked to waive all of the gate's objections, which are in this
    /// refusal.
    Waiver(Box<GateRefusal>),
    /// A review task is blocked until a person lifts the rejection of its subject.
    Appeal,
    /// A required review gave no verdict. The party is that review.
    StalledReview,
    /// The change of `task` needs a person's approval. The party is the task that asked for it to land.
    Approval { task: TaskId },
}

struct Dispute {
    question: Question,
    kind: DisputeKind,
    /// The tasks that are waiting for the ruling.
    parties: Vec<TaskId>,
    /// The roles that are involved in the dispute, and so may not rule on it.
    barred_roles: BTreeSet<String>,
    /// The task that is to rule on it, or `None` if a person is.
    judge: Option<TaskId>,
    ruling: Option<Ruling>,
    /// The rejection that the ruling lifted.
    lifted: Option<Review>,
}

/// All of a run's disputes.
#[derive(Default)]
pub struct Disputes {
    all: Vec<Dispute>,
    /// Those that have been neither ruled on nor withdrawn.
    open: BTreeSet<DisputeId>,
}

impl Disputes {
    fn get(&self, id: DisputeId) -> &Dispute {
        &self.all[id.0]
    }

    fn get_mut(&mut self, id: DisputeId) -> &mut Dispute {
        &mut self.all[id.0]
    }

    pub fn has_open(&self) -> bool {
        !self.open.is_empty()
    }

    pub fn question(&self, id: DisputeId) -> &Question {
        &self.get(id).question
    }

    /// Whether a task is waiting for the ruling on any dispute.
    pub fn is_party(&self, task: TaskId) -> bool {
        self.involving(task).next().is_some()
    }

    /// The open disputes to which a task is a party.
    fn involving(&self, task: TaskId) -> impl Iterator<Item = DisputeId> {
        self.open.iter().copied().filter(move |id| self.get(*id).parties.contains(&task))
    }

    /// The disputes over conflicting findings, as the run's output shows them, by item and reporter.
    pub fn finding_conflicts(&self) -> BTreeMap<(Item, TaskId), Vec<Value>> {
        let mut conflicts: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for dispute in &self.all {
            if let DisputeKind::ConflictingFindings { item, key, reporter, findings } = &dispute.kind {
                let conflict = json!({ "key": key, "findings": findings, "ruling": dispute.ruling });
                conflicts.entry((item.clone(), *reporter)).or_default().push(conflict);
            }
        }
        conflicts
    }
}

impl Ledger {
    /// The questions that are waiting for a person, oldest first.
    pub fn questions(&self) -> impl Iterator<Item = &Question> {
        let open = self.disputes.open.iter().map(|id| self.disputes.get(*id));
        open.filter(|dispute| dispute.judge.is_none()).map(|dispute| &dispute.question)
    }

    /// Gives the question its id, and puts it to `owner_job`. If that is `None` or can't take it, a person is asked.
    pub(super) fn open_dispute(
        &mut self,
        mut question: Question,
        kind: DisputeKind,
        parties: Vec<TaskId>,
        owner_job: Option<String>,
    ) {
        let id = DisputeId(self.disputes.all.len());
        question.id = id.question_id();
        let barred_roles = self.roles_involved(&kind, &parties);
        // A task that asks a question pays for its judge. The host's own questions have no creditor.
        let creditor = match kind {
            DisputeKind::Escalation => parties.first().copied(),
            _ => None,
        };
        let judge_job = owner_job.filter(|job| self.can_open_judge(job, creditor, &barred_roles));

        self.disputes.all.push(Dispute {
            question,
            kind,
            parties,
            barred_roles,
            judge: None,
            ruling: None,
            lifted: None,
        });
        self.disputes.open.insert(id);
        match judge_job {
            Some(job) => self.ask_judge(id, job, creditor),
            None => self.ask_person(id),
        }
    }

    /// The roles of a dispute's parties, and of the task whose work is disputed.
    fn roles_involved(&self, kind: &DisputeKind, parties: &[TaskId]) -> BTreeSet<String> {
        let reporter = match kind {
            DisputeKind::Consent(pending) => return self.roles_barred_from_consent(pending),
            DisputeKind::ConflictingFindings { reporter, .. } => Some(reporter),
            _ => None,
        };
        parties.iter().chain(reporter).filter_map(|id| self.task(*id).role().cloned()).collect()
    }

    /// Whether the team's limits allow one more task, and the job has a role that is not involved in the dispute.
    fn can_open_judge(&self, job: &str, creditor: Option<TaskId>, barred_roles: &BTreeSet<String>) -> bool {
        let limits = &self.team.limits;
        self.tasks.len() < limits.tasks
            && creditor.is_none_or(|id| self.task(id).depth < limits.depth)
            && self.team.roles_for(job).any(|(name, _)| !barred_roles.contains(name))
    }

    /// Opens a task to rule on a dispute.
    fn ask_judge(&mut self, id: DisputeId, job: String, creditor: Option<TaskId>) {
        let question = self.disputes.question(id).clone();
        let terms = Terms {
            job,
            goal: question.goal_for_judge().to_owned(),
            constraints: self.task(creditor.unwrap_or(TaskId::FIRST)).terms.constraints.clone(),
            budget: if creditor.is_some() { Budget::default() } else { self.budget_for_judge() },
            returns: Schema::new(Some(&ruling_schema(&question))).ok(),
            ..Terms::default()
        };
        let judge = self.open_task(creditor, terms, Some(id));
        self.disputes.get_mut(id).judge = Some(judge);
        self.note(Note::Asked { question, judge: Some(judge) });
    }

    /// Puts a dispute to a person. The parties' clocks are paused, as a person may take any amount of time.
    fn ask_person(&mut self, id: DisputeId) {
        let Dispute { question, parties, .. } = self.disputes.get(id);
        let asker = parties.first().filter(|_| question.asked_by.is_some());
        let rejected = asker.and_then(|asker| self.rejection_concerning(*asker));
        let dispute = self.disputes.get_mut(id);
        dispute.judge = None;
        if let Some(task) = rejected {
            dispute.question.offer_to_lift(task);
        }
        let question = dispute.question.clone();
        for party in dispute.parties.clone() {
            self.pause_clocks(party, id);
        }
        self.note(Note::Asked { question, judge: None });
    }

    /// Checks that a role is not involved in the dispute that `task` is to rule on. Any role passes if there is none.
    pub(super) fn check_may_rule(&self, task: TaskId, role: &str) -> Result<(), Reason> {
        if let Some(id) = self.task(task).dispute
            && self.disputes.get(id).barred_roles.contains(role)
        {
            return Err(Reason::PartyToDispute { role: role.to_owned() });
        }
        Ok(())
    }

    /// Takes the output of a judge that has ended as the ruling. If the judge was not achieved, asks a person.
    pub(super) fn handle_judge_ended(&mut self, id: DisputeId, judge: TaskId) {
        if !self.disputes.open.contains(&id) {
            return;
        }
        let judge = self.task(judge);
        match judge.role() {
            Some(role) if judge.is_achieved() => {
                let field = |key: &str| judge.output[key].as_str().map(|s| text::head_and_tail(s, MAX_RULING_BYTES));
                let reason = field("reason").unwrap_or_default();
                let ruling = Ruling { by: role.clone(), choice: field("choice"), reason };
                self.apply_ruling(id, ruling);
            }
            _ => self.ask_person(id),
        }
    }

    /// Applies a person's ruling, if the question is still waiting for a person and offers that choice.
    pub(super) fn handle_human_ruling(&mut self, question_id: &str, ruling: Ruling, credential: Option<Credential>) {
        let is_answered = |id: &DisputeId| {
            let dispute = self.disputes.get(*id);
            dispute.judge.is_none()
                && dispute.question.id == question_id
                && dispute.question.accepts(ruling.choice.as_deref())
                // This is checked again here, so that a replay verifies each signature.
                && self.identify(&dispute.question, &ruling, credential).is_ok_and(|by| by == ruling.by)
        };
        if let Some(id) = self.disputes.open.iter().copied().find(is_answered) {
            self.apply_ruling(id, ruling);
        }
    }

    fn apply_ruling(&mut self, id: DisputeId, ruling: Ruling) {
        self.close_dispute(id);
        let dispute = self.disputes.get_mut(id);
        dispute.ruling = Some(ruling.clone());
        let question = dispute.question.clone();
        let kind = dispute.kind.clone();
        // Only a deadlock has more than one party.
        let party = dispute.parties.first().copied();
        self.note(Note::Ruled { question: question.id.clone(), ruling: ruling.clone() });

        let choice = ruling.choice.as_deref();
        let (kind, party) = match (kind, party) {
            (DisputeKind::Consent(pending), _) => return self.apply_consent_ruling(*pending, question.matters, ruling),
            (_, None) => return,
            (kind, Some(party)) => (kind, party),
        };
        match kind {
            DisputeKind::ConflictingFindings { .. } | DisputeKind::Consent(_) => {}
            DisputeKind::Escalation => match question.lifted_by(&ruling) {
                Some(subject) => {
                    self.remember_lifted(id, subject);
                    self.lift_and_review_again(subject, party, ruling);
                }
                None => self.end_wait(party, Ok(ruling.into())),
            },
            DisputeKind::Waiver(_) if choice == Some(ALLOW) => self.return_to_gate(party, Some(ruling.by)),
            DisputeKind::Waiver(mut refusal) => {
                refusal.reason = Reason::ConsentRefused { asked: Box::new(refusal.reason), answer: ruling.reason };
                self.refuse_waiting_change(party, *refusal);
            }
            DisputeKind::StalledReview => self.apply_ruling_on_stalled_review(party, ruling),
            DisputeKind::Approval { task } => self.apply_approval_ruling(party, task, ruling),
            DisputeKind::Deadlock => {
                if let Some(name) = choice
                    && let Ok(chosen) = self.find_task(name)
                {
                    self.break_deadlock(chosen, &ruling.by);
                }
            }
            DisputeKind::Appeal if choice == Some(LIFT) => {
                if let Some(subject) = self.task(party).terms.subject {
                    self.remember_lifted(id, subject);
                }
                self.grant_appeal(party);
            }
            DisputeKind::Appeal => {
                let reason = Reason::RejectionUpheld { reason: ruling.reason };
                self.end_task(party, Status::Failed, reason, Reporting::ToCreditor);
            }
        }
    }

    /// Keeps the rejection that a ruling is about to lift, so that the next review can be shown both.
    fn remember_lifted(&mut self, id: DisputeId, subject: TaskId) {
        self.disputes.get_mut(id).lifted = self.rejections_of(subject).last().cloned();
    }

    /// The run's latest rulings on its work, for the brief of a task that `reader` may take.
    pub(super) fn rulings_for(&self, reader: &Role) -> Vec<EarlierRuling> {
        let describe = |dispute: &Dispute| {
            use DisputeKind::{ConflictingFindings, Deadlock, StalledReview};
            if matches!(dispute.kind, ConflictingFindings { .. } | Deadlock | StalledReview) {
                return None;
            }
            let Ruling { by, choice, reason } = dispute.ruling.clone()?;
            let Question { decision, asked_by, text, matters, .. } = &dispute.question;
            // A question can quote any file that its asker may read.
            let asker = asked_by.as_ref().and_then(|name| self.team.roles.get(name));
            let question = match asker {
                Some(asker) if !reader.grant.readable.covers(&asker.grant.readable.patterns()) => None,
                _ if matters.is_empty() => Some(text::head_and_tail(text, QUESTION_IN_BRIEF_BYTES)),
                _ => Some(format!("{} {}", dispute.question.headline(), Reason::NeedsConsent(matters.clone()))),
            };
            let lifted = dispute.lifted.clone();
            Some(EarlierRuling { decision: decision.clone(), question, by, choice, reason, lifted })
        };
        let latest = self.disputes.all.iter().rev().filter_map(describe).take(MAX_RULINGS_IN_BRIEF);
        let mut rulings: Vec<_> = latest.collect();
        rulings.reverse();
        rulings
    }

    /// The task whose delivered change a judge is asked to consent to.
    pub(super) fn change_awaiting(&self, id: DisputeId) -> Option<TaskId> {
        let DisputeKind::Consent(pending) = &self.disputes.get(id).kind else { return None };
        self.author_awaiting(pending).filter(|author| self.task(*author).delivered_change().is_some())
    }

    fn close_dispute(&mut self, id: DisputeId) {
        self.disputes.open.remove(&id);
        for party in self.disputes.get(id).parties.clone() {
            self.resume_clocks(party, id);
        }
    }

    /// Closes a dispute that no longer needs a ruling, and cancels its judge.
    fn withdraw_dispute(&mut self, id: DisputeId) {
        if !self.disputes.open.contains(&id) {
            return;
        }
        self.close_dispute(id);
        self.note(Note::Withdrawn { question: self.disputes.question(id).id.clone() });
        if let Some(judge) = self.disputes.get(id).judge {
            self.end_task(judge, Status::Cancelled, Reason::QuestionWithdrawn, Reporting::Silent);
        }
    }

    /// Withdraws the question about a deadlock when one of its tasks wakes, because it is then no longer a deadlock.
    pub(super) fn withdraw_deadlock_dispute(&mut self, woken: TaskId) {
        let is_deadlock = |id: &DisputeId| matches!(self.disputes.get(*id).kind, DisputeKind::Deadlock);
        let deadlock = self.disputes.involving(woken).find(is_deadlock);
        if let Some(id) = deadlock {
            self.withdraw_dispute(id);
        }
    }

    pub(super) fn withdraw_disputes_of(&mut self, party: TaskId) {
        let disputes: Vec<_> = self.disputes.involving(party).collect();
        for id in disputes {
            self.withdraw_dispute(id);
        }
    }

    pub(super) fn withdraw_all_disputes(&mut self) {
        for id in self.disputes.open.clone() {
            self.withdraw_dispute(id);
        }
    }
}

/// The JSON Schema for a judge's output: a reason, and one of the question's choices if it has any.
fn ruling_schema(question: &Question) -> Value {
    let (required, choice) = if question.choices.is_empty() {
        (json!(["reason"]), json!({ "type": "null" }))
    } else {
        (json!(["choice", "reason"]), json!({ "enum": question.choices }))
    };
    json!({
        "type": "object",
        "required": required,
        "properties": { "choice": choice, "reason": { "type": "string" } },
    })
}
