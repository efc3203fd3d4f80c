//! Gets each question answered, and acts on the ruling.
//!
//! A dispute is a question together with the tasks that depend on its answer. If a job owns the question's decision,
//! the ledger opens a task of that job, called the judge, to rule on it. The question goes to a person if a person
//! owns the decision, if no judge can be opened, or if the judge fails.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::endings::Reporting;
use super::question::{ALLOW, LIFT};
use super::task::Terms;
use super::{Budget, Ledger, Note, Question, Ruling, Status};
use crate::contract::GateRefusal;
use crate::team::Schema;
use crate::types::{Item, Reason, TaskId, text};

/// The most that is kept of each text in a judge's ruling.
const MAX_RULING_BYTES: usize = 20_000;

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
pub enum Matter {
    /// An agent has asked a question, and gets the ruling as its reply.
    Escalation,
    /// The findings that `reporter` gave for an item disagree about `key`. No task waits for the ruling, which is
    /// added to the run's output.
    ConflictingFindings { item: Item, key: String, reporter: TaskId, findings: Vec<Value> },
    /// Tasks are waiting for each other. The ruling names the one that stops waiting.
    Deadlock,
    /// The gate needs a person's permission to land a change, for the reason in this refusal.
    Consent(Box<GateRefusal>),
    /// A review task is blocked until a person lifts the rejection of its subject.
    Appeal,
}

struct Dispute {
    question: Question,
    matter: Matter,
    /// The tasks that are waiting for the ruling.
    parties: Vec<TaskId>,
    /// The roles that are involved in the dispute, and so may not rule on it.
    barred_roles: BTreeSet<String>,
    /// The task that is to rule on it, or `None` if a person is.
    judge: Option<TaskId>,
    ruling: Option<Ruling>,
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
            if let Matter::ConflictingFindings { item, key, reporter, findings } = &dispute.matter {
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
        matter: Matter,
        parties: Vec<TaskId>,
        owner_job: Option<String>,
    ) {
        let id = DisputeId(self.disputes.all.len());
        question.id = id.question_id();
        let barred_roles = self.roles_involved(&matter, &parties);
        // A task that asks a question pays for its judge. The host's own questions have no creditor.
        let creditor = match matter {
            Matter::Escalation => parties.first().copied(),
            _ => None,
        };
        let judge_job = owner_job.filter(|job| self.can_open_judge(job, creditor, &barred_roles));

        self.disputes.all.push(Dispute { question, matter, parties, barred_roles, judge: None, ruling: None });
        self.disputes.open.insert(id);
        match judge_job {
            Some(job) => self.ask_judge(id, job, creditor),
            None => self.ask_person(id),
        }
    }

    /// The roles of a dispute's parties, and of the task whose findings are disputed.
    fn roles_involved(&self, matter: &Matter, parties: &[TaskId]) -> BTreeSet<String> {
        let reporter = match matter {
            Matter::ConflictingFindings { reporter, .. } => Some(reporter),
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
            goal: question.text.clone(),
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
        let dispute = self.disputes.get_mut(id);
        dispute.judge = None;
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
    pub(super) fn handle_human_ruling(&mut self, question_id: &str, ruling: Ruling) {
        let is_answered = |id: &DisputeId| {
            let dispute = self.disputes.get(*id);
            dispute.judge.is_none()
                && dispute.question.id == question_id
                && dispute.question.accepts(ruling.choice.as_deref())
        };
        if let Some(id) = self.disputes.open.iter().copied().find(is_answered) {
            self.apply_ruling(id, ruling);
        }
    }

    fn apply_ruling(&mut self, id: DisputeId, ruling: Ruling) {
        self.close_dispute(id);
        let dispute = self.disputes.get_mut(id);
        dispute.ruling = Some(ruling.clone());
        let question = dispute.question.id.clone();
        let matter = dispute.matter.clone();
        // Only a deadlock has more than one party, and only conflicting findings have none.
        let party = dispute.parties.first().copied();
        self.note(Note::Ruled { question, ruling: ruling.clone() });

        let Some(party) = party else { return };
        let choice = ruling.choice.as_deref();
        match matter {
            Matter::ConflictingFindings { .. } => {}
            Matter::Escalation => self.end_wait(party, Ok(ruling.into())),
            Matter::Consent(_) if choice == Some(ALLOW) => self.grant_consent(party, ruling),
            Matter::Consent(refusal) => self.deny_consent(party, *refusal, ruling),
            Matter::Deadlock => {
                if let Some(name) = choice
                    && let Ok(chosen) = self.find_task(name)
                {
                    self.break_deadlock(chosen, &ruling.by);
                }
            }
            Matter::Appeal if choice == Some(LIFT) => self.grant_appeal(party),
            Matter::Appeal => {
                let reason = Reason::RejectionUpheld { reason: ruling.reason };
                self.end_task(party, Status::Failed, reason, Reporting::ToCreditor);
            }
        }
    }

    /// Lifts the rejections of a review task's subject, and lets the review go ahead.
    fn grant_appeal(&mut self, review_task: TaskId) {
        let terms = &mut self.task_mut(review_task).terms;
        terms.appeal = None;
        if let Some(subject) = terms.subject {
            self.lift_rejections(subject);
        }
        self.check_dependencies(review_task);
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
        let is_deadlock = |id: &DisputeId| matches!(self.disputes.get(*id).matter, Matter::Deadlock);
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
