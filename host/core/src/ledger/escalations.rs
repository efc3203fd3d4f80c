//! Writes the question for each situation that needs a ruling, and opens a dispute over it.
//!
//! Deadlocks are in `deadlocks`, and consent is in `consents`. What happens to an open dispute is in `disputes`.

use std::collections::BTreeMap;

use serde_json::Value;

use super::disputes::DisputeKind;
use super::question::{ALLOW, LIFT, MAX_CHOICES, REFUSE, REPEAT};
use super::waits::Wait;
use super::{Ledger, Question, Verdict};
use crate::contract::GateRefusal;
use crate::team::{ACCEPTANCE, ESCALATION, FACTS};
use crate::types::{Item, Refusal, TaskId, text};

// The limits on a question that a role asks.
const MAX_QUESTION_BYTES: usize = 20_000;
const MAX_CHOICE_BYTES: usize = 200;
const MAX_EVIDENCE_LINKS: usize = 100;

// How much of a role's text is quoted in a question that the host asks.
const QUOTED_VALUE_CHARACTERS: usize = 150;
const QUOTED_REJECTION_CHARACTERS: usize = 500;
const QUOTED_APPEAL_CHARACTERS: usize = 1000;

impl Ledger {
    /// The job that owns a decision, or `None` if a person does.
    pub(super) fn owner_of(&self, decision: &str) -> Result<Option<String>, Refusal> {
        self.team.decides.get(decision).cloned().ok_or_else(|| Refusal::NoSuchDecision {
            decision: decision.to_owned(),
            known: text::strings(self.team.decides.keys()),
        })
    }

    /// Handles `escalate.escalate`. Unless the question is refused, the agent waits for the ruling.
    pub(super) fn escalate(
        &mut self,
        id: TaskId,
        decision: String,
        text: String,
        choices: Vec<String>,
        evidence: Vec<String>,
    ) -> Result<(), Refusal> {
        let owner = self.owner_of(&decision)?;
        if text.len() > MAX_QUESTION_BYTES
            || choices.len() > MAX_CHOICES
            || choices.iter().any(|choice| choice.len() > MAX_CHOICE_BYTES)
            || evidence.len() > MAX_EVIDENCE_LINKS
        {
            return Err(Refusal::QuestionTooLarge);
        }
        for uri in &evidence {
            // This refuses a link that the host did not sign.
            self.info.secret.verify(uri)?;
        }
        let asked_by = self.task(id).role().cloned();
        let question = Question { decision, asked_by, text, choices, evidence, ..Question::default() };
        self.begin_wait(id, Wait::Host);
        self.open_dispute(question, DisputeKind::Escalation, vec![id], owner);
        Ok(())
    }

    /// Asks a person whether to repeat a call during which the host stopped. The agent waits for the ruling.
    pub(super) fn ask_whether_to_repeat(&mut self, id: TaskId, action: &str) {
        let question = Question {
            decision: ESCALATION.into(),
            text: format!(
                "The host stopped as {id} went to {action}, so that may or may not have happened. \
                 Find out: should it be done again?"
            ),
            choices: vec![REPEAT.into(), "skip".into()],
            ..Question::default()
        };
        self.begin_wait(id, Wait::Host);
        self.open_dispute(question, DisputeKind::Escalation, vec![id], None);
    }

    /// Opens a dispute for each key to which the findings in an item's result give different values.
    pub(super) fn dispute_conflicting_findings(&mut self, reporter: TaskId, item: &Item, result: &Value) {
        for (key, findings) in findings_by_key(result) {
            let choices = distinct_values(&findings);
            if choices.len() < 2 {
                continue;
            }
            let values = text::list(&choices);
            let evidence = findings.iter().filter_map(|finding| finding["evidence"].as_str());
            let question = Question {
                decision: FACTS.into(),
                text: format!("The sources disagree on `{key}` for `{item}`: {values}. Which is right?"),
                choices,
                evidence: evidence.map(str::to_owned).collect(),
                ..Question::default()
            };
            let kind = DisputeKind::ConflictingFindings {
                item: item.clone(),
                key: key.to_string(),
                reporter,
                findings: findings.into_iter().cloned().collect(),
            };
            let owner = self.team.decides[FACTS].clone();
            self.open_dispute(question, kind, Vec::new(), owner);
        }
    }

    /// Asks a person whether the change of `task` may land, although it breaks a rule of the gate. This is how consent
    /// works before version 3 of the rules.
    pub(super) fn ask_for_waiver(&mut self, asker: TaskId, task: TaskId, refusal: GateRefusal) {
        let reason = &refusal.reason;
        let question = Question {
            decision: ACCEPTANCE.into(),
            text: format!("The change of {task} is approved and passes the checks, but {reason}. May it land?"),
            choices: vec![ALLOW.into(), REFUSE.into()],
            evidence: self.diff_uri(task).into_iter().collect(),
            ..Question::default()
        };
        self.open_dispute(question, DisputeKind::Waiver(Box::new(refusal)), vec![asker], None);
    }

    /// If a new review task comes with an appeal, asks a person whether to lift the rejection of its subject.
    pub(super) fn ask_about_appeal(&mut self, id: TaskId) {
        let terms = &self.task(id).terms;
        let (Some(subject), Some(appeal)) = (terms.subject, &terms.appeal) else { return };
        let mut rejections = String::new();
        for review in self.rejections_of(subject) {
            if let Verdict::Rejected { failing_check, .. } = &review.verdict {
                let failing_check = text::clip(failing_check, QUOTED_REJECTION_CHARACTERS);
                rejections += &format!("`{}` rejected {subject}: {failing_check:?}. ", review.role);
            }
        }
        let appeal = text::clip(appeal, QUOTED_APPEAL_CHARACTERS);
        let question = Question {
            decision: ACCEPTANCE.into(),
            text: format!(
                "{rejections}Its creditor appeals: {appeal:?}. Lift the rejection, so that it is reviewed again?"
            ),
            choices: vec![LIFT.into(), "uphold".into()],
            evidence: self.diff_uri(subject).into_iter().collect(),
            ..Question::default()
        };
        self.open_dispute(question, DisputeKind::Appeal, vec![id], None);
    }
}

/// Groups a result's findings by key. Keys are parsed as items are, so they are compared in the same way.
fn findings_by_key(result: &Value) -> BTreeMap<Item, Vec<&Value>> {
    let mut by_key: BTreeMap<Item, Vec<&Value>> = BTreeMap::new();
    let Some(findings) = result["findings"].as_array() else {
        return by_key;
    };
    for finding in findings {
        if let Some(key) = finding["key"].as_str()
            && let Ok(key) = key.parse()
        {
            by_key.entry(key).or_default().push(finding);
        }
    }
    by_key
}

/// The different values that these findings give, up to [`MAX_CHOICES`]. Each is shown as it was first written.
///
/// Numbers are compared by value and text without regard to case, so `310`, `"310"` and `"310.0"` are the same.
fn distinct_values(findings: &[&Value]) -> Vec<String> {
    let mut by_normal_form = BTreeMap::new();
    for finding in findings {
        let written = match &finding["value"] {
            Value::String(text) => text.clone(),
            other => other.to_string(),
        };
        let shown = text::clip(written.trim(), QUOTED_VALUE_CHARACTERS);
        let normal_form = match shown.parse::<f64>() {
            Ok(number) => number.to_string(),
            Err(_) => shown.to_lowercase(),
        };
        by_normal_form.entry(normal_form).or_insert(shown);
    }
    by_normal_form.into_values().take(MAX_CHOICES).collect()
}
