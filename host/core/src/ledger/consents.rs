//! Puts the matters that a change raises to their owners, and records each consent.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::disputes::DisputeKind;
use super::question::{ALLOW, REFUSE};
use super::waits::Wait;
use super::{Ledger, LedgerReply, Note, Phase, Question, Ruling, Status};
use crate::consent::{self, Consent, ConsentOwner, ConsentRequest, Matter, RaisedMatter};
use crate::contract::GateRefusal;
use crate::team::{ACCEPTANCE, HUMAN, is_added_for_review};
use crate::types::{ObjectId, Reason, TaskId, Tool};

/// What waits for consent.
#[derive(Clone, Debug)]
pub enum Purpose {
    /// `asker` has asked for the change of `task` to land. Without consent it gets `refusal`.
    Landing { asker: TaskId, task: TaskId, refusal: Box<GateRefusal> },
    /// An agent's call needs `[setup]` or an online command to run on altered inputs. `diff` is evidence of them.
    Installing { asker: TaskId, diff: Option<String> },
    /// The run is ready to publish its branch.
    Publishing,
}

/// A request, and what waits for it.
#[derive(Clone, Debug)]
pub struct PendingConsent {
    request: ConsentRequest,
    purpose: Purpose,
}

/// The answer to [`Request::Consent`](super::Request::Consent).
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ConsentAnswer {
    Given,
    /// Nobody has been asked.
    Missing,
    Refused(Reason),
}

impl Purpose {
    fn asker(&self) -> Option<TaskId> {
        match self {
            Self::Landing { asker, .. } | Self::Installing { asker, .. } => Some(*asker),
            Self::Publishing => None,
        }
    }
}

impl Ledger {
    /// Handles [`Request::Consent`](super::Request::Consent). With `may_ask`, the agent waits for the owner's answer.
    pub(super) fn request_consent(
        &mut self,
        asker: TaskId,
        request: ConsentRequest,
        diff: Option<String>,
        may_ask: bool,
    ) -> Option<LedgerReply> {
        if self.missing_consent(&request).is_empty() {
            return Some(Ok(ConsentAnswer::Given.into()));
        }
        // A judge may be ruling on this very request.
        if !may_ask || self.task(asker).is_judge() {
            return Some(Ok(ConsentAnswer::Missing.into()));
        }
        self.begin_wait(asker, Wait::Host);
        self.seek_consent(request, Purpose::Installing { asker, diff });
        None
    }

    /// Extends the consent to one set of inputs to what an online command made of them, such as a new lock file.
    /// `config` is left out, so that an unusual source in that file is still shown to someone.
    pub(super) fn extend_consent(&mut self, from: ObjectId, to: ConsentRequest) {
        let earlier: Vec<_> = self.consents.iter().filter(|given| given.scope.inputs == Some(from)).cloned().collect();
        for mut shown in to.matters {
            let mut same_matter = earlier.iter().filter(|given| given.shown.matter == shown.matter);
            if shown.matter != Matter::Dependencies {
                let was_shown = |concern: &_| same_matter.clone().any(|given| given.shown.concerns.contains(concern));
                shown.concerns.retain(was_shown);
            }
            if let Some(given) = same_matter.next_back().filter(|_| !shown.concerns.is_empty()) {
                self.consents.push(Consent { by: given.by.clone(), scope: to.scope, shown });
            }
        }
    }

    /// Gives consent to the matters that `--allow` names, and returns what is left of the request.
    fn missing_consent(&mut self, request: &ConsentRequest) -> ConsentRequest {
        let mut missing = request.without(&self.consents);
        let is_allowed = |raised: &mut RaisedMatter| self.info.allowed.contains(&raised.matter);
        let matters = missing.matters.extract_if(.., is_allowed).collect();
        let by = self.info.allowed_by.as_ref().map_or(HUMAN, |allowance| &allowance.by).to_owned();
        self.record_consent(ConsentRequest { scope: request.scope, matters }, &by);
        missing
    }

    fn record_consent(&mut self, request: ConsentRequest, by: &str) {
        for shown in request.matters {
            let consent = Consent { by: by.to_owned(), scope: request.scope, shown };
            self.consents.push(consent.clone());
            self.note(Note::Consented { consent });
        }
    }

    /// Takes a request's next step: lets its purpose go ahead, refuses it, or asks an owner.
    pub(super) fn seek_consent(&mut self, request: ConsentRequest, purpose: Purpose) {
        let missing = self.missing_consent(&request);
        if missing.is_empty() {
            return self.go_ahead(purpose);
        }
        let owned_by = |owner: &ConsentOwner| -> Vec<_> {
            missing.matters.iter().filter(|raised| self.owner_of_matter(raised) == *owner).cloned().collect()
        };
        let forbidden = owned_by(&ConsentOwner::Never);
        if !forbidden.is_empty() {
            return self.refuse(purpose, Reason::ConsentNever { matters: forbidden });
        }
        // If a person has to be asked at all, one question shows them everything.
        let (job, matters) = match self.owner_of_matter(&missing.matters[0]) {
            ConsentOwner::Job(job) if owned_by(&ConsentOwner::Human).is_empty() => {
                let matters = owned_by(&ConsentOwner::Job(job.clone()));
                (Some(job), matters)
            }
            _ => (None, missing.matters),
        };
        let question = self.consent_question(matters, &purpose);
        let parties = Vec::from_iter(purpose.asker());
        self.open_dispute(question, DisputeKind::Consent(Box::new(PendingConsent { request, purpose })), parties, job);
    }

    fn owner_of_matter(&self, raised: &RaisedMatter) -> ConsentOwner {
        let needs_a_person = raised.concerns.iter().any(|concern| concern.cause.needs_a_person());
        match self.team.consent.get(&raised.matter) {
            Some(ConsentOwner::Never) => ConsentOwner::Never,
            Some(job @ ConsentOwner::Job(_)) if !needs_a_person => job.clone(),
            _ => ConsentOwner::Human,
        }
    }

    fn consent_question(&self, matters: Vec<RaisedMatter>, purpose: &Purpose) -> Question {
        let is_review = is_added_for_review(&self.team.start);
        let (headline, evidence) = match purpose {
            Purpose::Landing { task, .. } if is_review => {
                ("The branch is approved, and needs consent. May it pass?".to_owned(), self.diff_uri(*task))
            }
            Purpose::Publishing if is_review => {
                ("The checks can't show that the branch is right. May it pass all the same?".to_owned(), None)
            }
            Purpose::Landing { task, .. } => {
                (format!("The change of {task} is approved, and needs consent. May it land?"), self.diff_uri(*task))
            }
            Purpose::Installing { asker, diff } => {
                let author = self.task(*asker).terms.subject.unwrap_or(*asker);
                let question = "May they be installed, and land as they are shown or as a lock command completes them?";
                (format!("The work of {author} changes what [setup] installs from. {question}"), diff.clone())
            }
            Purpose::Publishing => ("The work has landed, and needs consent. May it be published?".to_owned(), None),
        };
        Question {
            decision: ACCEPTANCE.into(),
            text: format!("{headline}\n{}.", consent::describe(&matters, ToString::to_string)),
            choices: vec![ALLOW.into(), REFUSE.into()],
            evidence: Vec::from_iter(evidence),
            matters,
            ..Question::default()
        }
    }

    /// Acts on the answer to a question that showed the matters in `shown`.
    pub(super) fn apply_consent_ruling(&mut self, pending: PendingConsent, shown: Vec<RaisedMatter>, ruling: Ruling) {
        let PendingConsent { request, purpose } = pending;
        if ruling.choice.as_deref() == Some(ALLOW) {
            self.record_consent(ConsentRequest { scope: request.scope, matters: shown }, &ruling.by);
            self.seek_consent(request, purpose);
        } else {
            self.refuse(purpose, Reason::ConsentNotGiven { matters: shown, by: ruling.by, answer: ruling.reason });
        }
    }

    fn go_ahead(&mut self, purpose: Purpose) {
        match purpose {
            Purpose::Landing { asker, .. } => self.return_to_gate(asker, None),
            Purpose::Installing { asker, .. } => self.end_wait(asker, Ok(ConsentAnswer::Given.into())),
            // The run publishes again as soon as no question is open.
            Purpose::Publishing => {}
        }
    }

    fn refuse(&mut self, purpose: Purpose, reason: Reason) {
        match purpose {
            Purpose::Landing { asker, refusal, .. } => {
                self.refuse_waiting_change(asker, GateRefusal { reason, ..*refusal })
            }
            Purpose::Installing { asker, .. } => self.end_wait(asker, Ok(ConsentAnswer::Refused(reason).into())),
            Purpose::Publishing => self.end_run(Status::Failed, reason, None),
        }
    }

    /// Holds back the branch until the matters in `request` are allowed.
    pub(super) fn handle_publishing_needs_consent(&mut self, request: ConsentRequest) {
        if self.is_publishing() {
            self.phase = Phase::Running;
            self.seek_consent(request, Purpose::Publishing);
        }
    }

    /// The task whose work a request is about.
    pub(super) fn author_awaiting(&self, pending: &PendingConsent) -> Option<TaskId> {
        match &pending.purpose {
            Purpose::Landing { task, .. } => Some(*task),
            Purpose::Installing { asker, .. } => Some(self.task(*asker).terms.subject.unwrap_or(*asker)),
            Purpose::Publishing => None,
        }
    }

    /// The roles that may not give consent (guarantee 3): those that can write, those that had a part in the work or
    /// ordered it, and those that may not read all that it changes.
    pub(super) fn roles_barred_from_consent(&self, pending: &PendingConsent) -> BTreeSet<String> {
        let authors = match self.author_awaiting(pending) {
            Some(author) => vec![author],
            None => self.landings.landed_tasks().collect(),
        };
        let inputs = pending.request.concerns().filter(|concern| concern.is_setup_input).map(|input| &input.subject);
        let changes = authors.iter().filter_map(|author| self.task(*author).delivered_change());
        let paths: Vec<_> = changes.flat_map(|change| &change.paths).chain(inputs).collect();

        let mut barred = BTreeSet::new();
        for author in &authors {
            let involved = self.revision_history(self.task(*author)).chain(self.lineage(*author));
            barred.extend(involved.flat_map(|task| &task.attempts).map(|attempt| attempt.role.clone()));
        }
        for (name, role) in &self.team.roles {
            if role.grant.holds(Tool::Write) || !paths.iter().all(|path| role.grant.readable.allows(path)) {
                barred.insert(name.clone());
            }
        }
        barred
    }
}
