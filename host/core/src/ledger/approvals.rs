//! Asks for the approvals of people that `[[require]]` names, and checks who has answered a question.

use super::disputes::DisputeKind;
use super::question::{ALLOW, REFUSE};
use super::{CommandRejected, Ledger, Question, Ruling};
use crate::contract::{GateCheck, GateRefusal};
use crate::people::{self, Credential};
use crate::team::{ACCEPTANCE, Approver};
use crate::types::{Reason, TaskId, text};

impl Ledger {
    /// The people who have approved a task's change, each as `@NAME` or `human`.
    pub(super) fn people_who_approved(&self, id: TaskId) -> Vec<String> {
        let people = self.task(id).delivered_change().and_then(|change| self.approvals_by_people.get(&change.digest));
        people.into_iter().flatten().cloned().collect()
    }

    /// The next person whose approval a change lacks. Named people come first, because any of them does for `human`.
    pub(super) fn missing_person(&self, id: TaskId) -> Option<Approver> {
        let approved: Vec<Approver> = self.people_who_approved(id).iter().map(|by| by.as_str().into()).collect();
        let mut people = self.required_of(self.task(id)).into_iter().filter(|one| !matches!(one, Approver::Role(_)));
        people.find(|wanted| !approved.iter().any(|given| wanted.is_met_by(given)))
    }

    /// Asks a person about a change that has passed the gate. `paths` are those that it would alter.
    pub(super) fn ask_for_approval(&mut self, asker: TaskId, task: TaskId, approver: Approver, paths: &[String]) {
        let person = if let Approver::Person(name) = approver { Some(name) } else { None };
        let mut verifiers = text::strings(self.approvals_of(task).iter().map(|review| &review.role));
        verifiers.dedup();
        let question = Question {
            decision: ACCEPTANCE.into(),
            text: format!(
                "The change of {task} passes the checks, and is approved by {}. It changes {}, and needs the \
                 approval of {} too. May it land?",
                text::list(verifiers),
                text::list(paths),
                person.as_deref().unwrap_or("a person"),
            ),
            choices: vec![ALLOW.into(), REFUSE.into()],
            evidence: Vec::from_iter(self.diff_uri(task)),
            person,
            ..Question::default()
        };
        self.open_dispute(question, DisputeKind::Approval { task }, vec![asker], None);
    }

    pub(super) fn apply_approval_ruling(&mut self, asker: TaskId, task: TaskId, ruling: Ruling) {
        match self.task(task).delivered_change().filter(|_| ruling.choice.as_deref() == Some(ALLOW)) {
            Some(change) => {
                self.approvals_by_people.entry(change.digest).or_default().insert(ruling.by);
                self.return_to_gate(asker, None);
            }
            None => {
                let reason = Reason::ApprovalNotGiven { by: ruling.by, answer: ruling.reason };
                self.refuse_waiting_change(asker, GateRefusal::new(GateCheck::Approval, reason));
            }
        }
    }

    /// See [`people::identify`].
    pub(super) fn identify(
        &self,
        question: &Question,
        ruling: &Ruling,
        credential: Option<Credential>,
    ) -> Result<String, CommandRejected> {
        people::identify(self.team.people.as_ref(), &self.info.run, question, ruling, credential)
    }
}
