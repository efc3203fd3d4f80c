//! Questions with a named owner: a job, and where that fails, a person.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::task::Terms;
use super::waits::Wait;
use super::{Budget, CommandRejected, Ledger, LedgerReply, Note, Status, Verdict};
use crate::contract::GateRefusal;
use crate::team::{ACCEPTANCE, ESCALATION, FACTS, HUMAN, Schema};
use crate::types::{Item, Reason, Refusal, TaskId, text};

const MAX_CHOICES: usize = 20;
const ALLOW: &str = "allow";
pub const REPEAT: &str = "repeat";
const LIFT: &str = "lift";

#[derive(Clone, Debug, Default, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Question {
    pub id: String,
    pub decision: String,
    /// The role whose words `text` is; `None` where the host wrote it.
    pub asked_by: Option<String>,
    pub text: String,
    /// Empty for a question that is answered in words.
    pub choices: Vec<String>,
    pub evidence: Vec<String>,
}

impl Question {
    pub fn accepts(&self, choice: Option<&str>) -> bool {
        choice.map_or(self.choices.is_empty(), |choice| self.choices.iter().any(|known| known == choice))
    }

    /// A person's answer. `choice` matches in any case, and is itself the answer to a question with no choices.
    pub fn human_ruling(&self, choice: &str, reason: &str) -> Result<Ruling, CommandRejected> {
        const MAX_CHARACTERS: usize = 20_000;
        let (by, choice) = (HUMAN.to_owned(), choice.trim());
        if self.choices.is_empty() {
            let reason = text::clip(format!("{choice} {reason}").trim(), MAX_CHARACTERS);
            return if reason.is_empty() {
                Err(CommandRejected::EmptyAnswer)
            } else {
                Ok(Ruling { by, choice: None, reason })
            };
        }
        let exact = self.choices.iter().find(|known| *known == choice);
        match exact.or_else(|| self.choices.iter().find(|known| known.trim().eq_ignore_ascii_case(choice))) {
            Some(choice) => {
                Ok(Ruling { by, choice: Some(choice.clone()), reason: text::clip(reason.trim(), MAX_CHARACTERS) })
            }
            None => Err(CommandRejected::NoSuchChoice { question: self.id.clone(), choices: self.choices.clone() }),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ruling {
    /// A role, or `human`.
    pub by: String,
    pub choice: Option<String>,
    pub reason: String,
}

/// What hangs on the ruling.
#[derive(Clone, Debug)]
enum Matter {
    Escalation,
    Figures { item: Item, key: String, from: TaskId, findings: Vec<Value> },
    Deadlock,
    Consent(Box<GateRefusal>),
    Appeal,
}

struct Dispute {
    question: Question,
    matter: Matter,
    /// The tasks that wait on it.
    parties: Vec<TaskId>,
    /// The roles that may not rule on it.
    barred: BTreeSet<String>,
    /// The task that is ruling; `None` once it is a person's.
    judge: Option<TaskId>,
    ruling: Option<Ruling>,
}

#[derive(Default)]
pub struct Disputes {
    all: Vec<Dispute>,
    open: BTreeSet<usize>,
}

impl Disputes {
    pub fn any_open(&self) -> bool {
        !self.open.is_empty()
    }

    pub fn question(&self, index: usize) -> &Question {
        &self.all[index].question
    }

    fn involving(&self, id: TaskId) -> impl Iterator<Item = usize> {
        self.open.iter().copied().filter(move |index| self.all[*index].parties.contains(&id))
    }

    /// Each dispute over figures with its ruling, by item and by the task that reported them.
    pub fn over_figures(&self) -> BTreeMap<(Item, TaskId), Vec<Value>> {
        let mut found: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for dispute in &self.all {
            if let Matter::Figures { item, key, from, findings } = &dispute.matter {
                found
                    .entry((item.clone(), *from))
                    .or_default()
                    .push(json!({ "key": key, "findings": findings, "ruling": dispute.ruling }));
            }
        }
        found
    }
}

impl Ledger {
    /// The questions that wait for a person, oldest first.
    pub fn questions(&self) -> impl Iterator<Item = &Question> {
        let open = self.disputes.open.iter().map(|index| &self.disputes.all[*index]);
        open.filter(|dispute| dispute.judge.is_none()).map(|dispute| &dispute.question)
    }

    pub(super) fn owner_of(&self, decision: &str) -> Result<Option<String>, Refusal> {
        self.team.decides.get(decision).cloned().ok_or_else(|| Refusal::NoSuchDecision {
            decision: decision.to_owned(),
            known: text::strings(self.team.decides.keys()),
        })
    }

    pub(super) fn escalate(
        &mut self,
        id: TaskId,
        decision: String,
        text: String,
        choices: Vec<String>,
        evidence: Vec<String>,
    ) -> Result<(), Refusal> {
        let owner = self.owner_of(&decision)?;
        if text.len() > 20_000
            || choices.len() > MAX_CHOICES
            || choices.iter().any(|choice| choice.len() > 200)
            || evidence.len() > 100
        {
            return Err(Refusal::QuestionTooLarge);
        }
        evidence.iter().try_for_each(|uri| self.info.secret.open(uri).map(drop))?;
        let asked_by = self.task(id).role().cloned();
        self.wait(id, Wait::Host);
        self.open_dispute(
            Question { decision, asked_by, text, choices, evidence, ..Question::default() },
            Matter::Escalation,
            vec![id],
            owner,
        );
        Ok(())
    }

    pub(super) fn doubt(&mut self, id: TaskId, what: &str) -> Option<LedgerReply> {
        let question = Question {
            decision: ESCALATION.into(),
            text: format!(
                "The host stopped as {id} went to {what}, so that may or may not have happened. Find out: should it be done again?"
            ),
            choices: vec![REPEAT.into(), "skip".into()],
            ..Question::default()
        };
        let waiting = self.wait(id, Wait::Host);
        self.open_dispute(question, Matter::Escalation, vec![id], None);
        waiting
    }

    /// Opens a dispute over facts for each key to which a result's findings give two values.
    pub(super) fn compare_findings(&mut self, from: TaskId, item: &Item, result: &Value) {
        let mut by_key: BTreeMap<Item, Vec<&Value>> = BTreeMap::new();
        for finding in result["findings"].as_array().into_iter().flatten() {
            if let Some(key) = finding["key"].as_str().and_then(|key| key.parse().ok()) {
                by_key.entry(key).or_default().push(finding);
            }
        }
        for (key, findings) in by_key {
            let values: BTreeMap<_, _> = findings.iter().rev().map(|finding| figure(&finding["value"])).collect();
            if values.len() < 2 {
                continue;
            }
            let choices: Vec<_> = values.into_values().take(MAX_CHOICES).collect();
            let question = Question {
                decision: FACTS.into(),
                text: format!(
                    "The sources disagree on `{key}` for `{item}`: {}. Which is right?",
                    text::list(&choices)
                ),
                choices,
                evidence: findings
                    .iter()
                    .filter_map(|finding| finding["evidence"].as_str())
                    .map(str::to_owned)
                    .collect(),
                ..Question::default()
            };
            let matter = Matter::Figures {
                item: item.clone(),
                key: key.to_string(),
                from,
                findings: findings.into_iter().cloned().collect(),
            };
            self.open_dispute(question, matter, Vec::new(), self.team.decides[FACTS].clone());
        }
    }

    /// Asks which of the tasks that wait on each other is to stop waiting. False if that is asked already.
    pub(super) fn deadlock(&mut self, deadlocked: BTreeSet<TaskId>) -> bool {
        let waiting = self.waiting_for_mail(&deadlocked);
        if waiting.is_empty() || deadlocked.iter().any(|id| self.disputes.involving(*id).next().is_some()) {
            return false;
        }
        let named = deadlocked.iter().map(|id| format!("{id} ({})", self.task(*id).role().map_or("", String::as_str)));
        let question = Question {
            decision: ESCALATION.into(),
            text: format!(
                "Deadlock: {} wait on each other. Which is to go on without the mail that it waits for?",
                text::list(named)
            ),
            choices: waiting.iter().take(MAX_CHOICES).map(TaskId::to_string).collect(),
            ..Question::default()
        };
        self.open_dispute(
            question,
            Matter::Deadlock,
            deadlocked.into_iter().collect(),
            self.team.decides[ESCALATION].clone(),
        );
        true
    }

    /// A task has woken, so any deadlock that it was part of is none.
    pub(super) fn dissolve_deadlock(&mut self, id: TaskId) {
        let found =
            self.disputes.involving(id).find(|index| matches!(self.disputes.all[*index].matter, Matter::Deadlock));
        found.into_iter().for_each(|index| self.withdraw(index));
    }

    pub(super) fn ask_consent(&mut self, asker: TaskId, task: TaskId, refused: GateRefusal) {
        let question = Question {
            decision: ACCEPTANCE.into(),
            text: format!(
                "The change of {task} is approved and passes the checks, but {}. May it land?",
                refused.reason
            ),
            choices: vec![ALLOW.into(), "refuse".into()],
            evidence: self.diff_uri(task).into_iter().collect(),
            ..Question::default()
        };
        self.open_dispute(question, Matter::Consent(Box::new(refused)), vec![asker], None);
    }

    pub(super) fn appeal(&mut self, id: TaskId) {
        let terms = &self.task(id).terms;
        let Some(subject) = terms.subject else { return };
        let mut text = String::new();
        for review in self.rejections_of(subject) {
            if let Verdict::Rejected { failing_check, .. } = &review.verdict {
                text += &format!("`{}` rejected {subject}: {:?}. ", review.role, text::clip(failing_check, 500));
            }
        }
        let plea = text::clip(terms.appeal.as_deref().unwrap_or_default(), 1000);
        let question = Question {
            decision: ACCEPTANCE.into(),
            text: format!("{text}Its creditor appeals: {plea:?}. Lift the rejection, so that it is reviewed again?"),
            choices: vec![LIFT.into(), "uphold".into()],
            evidence: self.diff_uri(subject).into_iter().collect(),
            ..Question::default()
        };
        self.open_dispute(question, Matter::Appeal, vec![id], None);
    }

    fn open_dispute(&mut self, question: Question, matter: Matter, parties: Vec<TaskId>, owner: Option<String>) {
        let index = self.disputes.all.len();
        let question = Question { id: format!("q{}", index + 1), ..question };
        let reporter = if let Matter::Figures { from, .. } = &matter { Some(*from) } else { None };
        let barred: BTreeSet<_> =
            parties.iter().chain(&reporter).filter_map(|id| self.task(*id).role().cloned()).collect();
        let creditor = parties.first().copied().filter(|_| matches!(matter, Matter::Escalation));
        let limits = self.team.limits;
        let has_room = self.tasks.len() < limits.tasks && creditor.is_none_or(|id| self.task(id).depth < limits.depth);
        let job = owner.filter(|job| has_room && self.team.roles_for(job).any(|(name, _)| !barred.contains(name)));
        self.disputes.all.push(Dispute {
            question: question.clone(),
            matter,
            parties,
            barred,
            judge: None,
            ruling: None,
        });
        self.disputes.open.insert(index);
        let Some(job) = job else { return self.ask_person(index) };

        let choice =
            if question.choices.is_empty() { json!({ "type": "null" }) } else { json!({ "enum": question.choices }) };
        let required = if question.choices.is_empty() { json!(["reason"]) } else { json!(["choice", "reason"]) };
        let returns = json!({ "type": "object", "required": required, "properties": { "choice": choice, "reason": { "type": "string" } } });
        let terms = Terms {
            job,
            goal: question.text.clone(),
            constraints: self.task(creditor.unwrap_or(TaskId::FIRST)).terms.constraints.clone(),
            budget: if creditor.is_some() { Budget::default() } else { self.budget_for_ruling() },
            returns: Schema::new(Some(&returns)).ok(),
            ..Terms::default()
        };
        let judge = self.open_task(creditor, terms, Some(index));
        self.disputes.all[index].judge = Some(judge);
        self.note(Note::Asked { question, of: Some(judge) });
    }

    fn ask_person(&mut self, index: usize) {
        let dispute = &mut self.disputes.all[index];
        dispute.judge = None;
        let (question, parties) = (dispute.question.clone(), dispute.parties.clone());
        parties.into_iter().for_each(|id| self.pause(id, index));
        self.note(Note::Asked { question, of: None });
    }

    pub(super) fn bar_from_ruling(&self, id: TaskId, role: &str) -> Option<Reason> {
        let barred = self.disputes.all[self.task(id).dispute?].barred.contains(role);
        barred.then(|| Reason::PartyToDispute { role: role.to_owned() })
    }

    /// The task that was to rule has ended.
    pub(super) fn ruling_ended(&mut self, index: usize, judge: TaskId) {
        let task = self.task(judge);
        if !self.disputes.open.contains(&index) {
            return;
        }
        let Some(by) = task.role().filter(|_| task.is_achieved()).cloned() else { return self.ask_person(index) };
        let text = |key: &str| task.output[key].as_str().map(|text| text::head_and_tail(text, 20_000));
        self.rule(index, Ruling { by, choice: text("choice"), reason: text("reason").unwrap_or_default() });
    }

    pub(super) fn ruled(&mut self, question: &str, ruling: Ruling) {
        let asked = |index: &usize| {
            let dispute = &self.disputes.all[*index];
            dispute.judge.is_none()
                && dispute.question.id == question
                && dispute.question.accepts(ruling.choice.as_deref())
        };
        if let Some(index) = self.disputes.open.iter().copied().find(asked) {
            self.rule(index, ruling);
        }
    }

    fn rule(&mut self, index: usize, ruling: Ruling) {
        self.settle_dispute(index);
        let dispute = &mut self.disputes.all[index];
        dispute.ruling = Some(ruling.clone());
        let (question, matter, party) =
            (dispute.question.id.clone(), dispute.matter.clone(), dispute.parties.first().copied());
        self.note(Note::Ruled { question, ruling: ruling.clone() });
        let Some(party) = party else { return };
        let choice = ruling.choice.as_deref().unwrap_or_default();
        match matter {
            Matter::Figures { .. } => {}
            Matter::Escalation => self.answer(party, Ok(ruling.into())),
            Matter::Consent(refused) => self.consent_ruled(party, *refused, choice == ALLOW, &ruling),
            Matter::Deadlock => {
                if let Ok(id) = self.find(choice) {
                    self.stop_waiting(id, &ruling.by);
                }
            }
            Matter::Appeal if choice == LIFT => {
                let terms = &mut self.task_mut(party).terms;
                terms.appeal = None;
                terms.subject.into_iter().for_each(|subject| self.lift(subject));
                self.unblock(party);
            }
            Matter::Appeal => {
                self.end(party, Status::Failed, Reason::RejectionUpheld { reason: ruling.reason.clone() }, true)
            }
        }
    }

    fn settle_dispute(&mut self, index: usize) {
        self.disputes.open.remove(&index);
        for party in self.disputes.all[index].parties.clone() {
            self.unpause(party, index);
        }
    }

    fn withdraw(&mut self, index: usize) {
        if !self.disputes.open.contains(&index) {
            return;
        }
        self.settle_dispute(index);
        self.note(Note::Withdrawn { question: self.disputes.question(index).id.clone() });
        if let Some(judge) = self.disputes.all[index].judge {
            self.end(judge, Status::Cancelled, Reason::QuestionWithdrawn, false);
        }
    }

    pub(super) fn withdraw_disputes(&mut self, party: TaskId) {
        self.disputes.involving(party).collect::<Vec<_>>().into_iter().for_each(|index| self.withdraw(index));
    }

    pub(super) fn withdraw_all_disputes(&mut self) {
        self.disputes.open.clone().into_iter().for_each(|index| self.withdraw(index));
    }
}

/// A finding's value, as compared and as shown: `310`, `"310"` and `"310.0"` are one figure.
fn figure(value: &Value) -> (String, String) {
    let shown = text::clip(value.as_str().map_or_else(|| value.to_string(), str::to_owned).trim(), 150);
    (shown.parse::<f64>().map_or_else(|_| shown.to_lowercase(), |number| number.to_string()), shown)
}
