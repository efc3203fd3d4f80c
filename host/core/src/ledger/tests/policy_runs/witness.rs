//! Decides for itself whether each landing had all that it needs. It keeps its own account of who said what, from the
//! events that go in, and calls none of the ledger's rules.

use std::collections::{BTreeMap, BTreeSet};

use super::super::super::*;
use super::Tally;
use super::actors::{causes_in, is_red};
use super::policy::{PEOPLE, Requirements};
use crate::consent::Cause;

/// What must each happen in at least one run of a hundred.
pub const COUNTED: [&str; 9] = [
    "runs that reached publishing",
    "branches",
    "landings with a required role",
    "landings with a required person",
    "landings with a person's consent",
    "landings with a job's consent",
    "landings after a swap",
    "landings after an instruction",
    "branches with consent to red tests",
];

/// A verifier's approval of a change.
struct Approval {
    change: ObjectId,
    role: String,
    component: Digest,
    /// How many instructions it had been given.
    instructions: usize,
}

/// An answer of `allow`.
struct Permission {
    by: String,
    /// `None` if it is about publishing.
    change: Option<ObjectId>,
    /// What was shown. It is empty for an approval.
    causes: Vec<Cause>,
}

pub struct Witness<'a> {
    requirements: &'a Requirements,
    seed: u64,
    tally: &'a mut Tally,
    secret: RunSecret,
    components: BTreeMap<String, Digest>,
    has_swapped: bool,
    instructions: usize,
    /// Each agent, and how many instructions it has been given.
    agents: BTreeMap<AgentId, (Arc<Assignment>, usize)>,
    changes: BTreeMap<TaskId, Change>,
    /// An approval counts once its verifier has delivered.
    undelivered: BTreeMap<AgentId, Approval>,
    approvals: Vec<Approval>,
    rejected: BTreeSet<ObjectId>,
    questions: BTreeMap<String, Question>,
    permissions: Vec<Permission>,
    head: Option<ObjectId>,
    is_publishing: bool,
}

impl<'a> Witness<'a> {
    pub fn new(requirements: &'a Requirements, ledger: &Ledger, seed: u64, tally: &'a mut Tally) -> Self {
        Self {
            requirements,
            seed,
            tally,
            secret: ledger.info.secret,
            components: ledger.components().clone(),
            has_swapped: false,
            instructions: 0,
            agents: BTreeMap::new(),
            changes: BTreeMap::new(),
            undelivered: BTreeMap::new(),
            approvals: Vec::new(),
            rejected: BTreeSet::new(),
            questions: BTreeMap::new(),
            permissions: Vec::new(),
            head: None,
            is_publishing: false,
        }
    }

    fn count(&mut self, what: &'static str, has_happened: bool) {
        *self.tally.entry(what).or_default() += u64::from(has_happened);
    }

    pub fn see_event(&mut self, event: &Event) {
        match event {
            Event::Told { .. } => self.instructions += 1,
            Event::Swap { role, digest } => {
                self.components.insert(role.clone(), *digest);
                self.has_swapped = true;
            }
            Event::Request { agent, request } => self.see_request(*agent, request),
            Event::Finished { agent, finish: Finish::Delivered { output, change, .. } } => {
                self.changes.extend(change.clone().map(|change| (agent.task, change)));
                self.approvals.extend(self.undelivered.remove(agent));
                let assignment = self.agents[agent].0.clone();
                if let Some(question) = &assignment.brief.context.task.question {
                    self.see_answer(question, &assignment.role, output["choice"].as_str());
                }
            }
            Event::Ruled { question, ruling, token_of: Some(name), .. } if PEOPLE.contains(&name.as_str()) => {
                let question = self.questions[question].clone();
                self.see_answer(&question, &format!("@{name}"), ruling.choice.as_deref());
            }
            _ => {}
        }
    }

    fn see_request(&mut self, agent: AgentId, request: &Request) {
        let (assignment, instructions) = self.agents.get_mut(&agent).unwrap();
        let change = assignment.brief.subject.map(|subject| self.changes[&subject].commit);
        match (request, change) {
            (Request::Instructions { .. }, _) => *instructions = self.instructions,
            (Request::Approve { .. }, Some(change)) => {
                let (role, component) = (assignment.role.clone(), assignment.digest);
                self.undelivered.insert(agent, Approval { change, role, component, instructions: *instructions });
            }
            _ => {}
        }
    }

    fn see_answer(&mut self, question: &Question, by: &str, choice: Option<&str>) {
        let evidence = question.evidence.first().map(|uri| self.secret.verify(uri).unwrap().object);
        if choice == Some("allow") {
            let causes = question.matters.iter().flat_map(|raised| &raised.concerns).map(|one| one.cause).collect();
            self.permissions.push(Permission { by: by.to_owned(), change: evidence, causes });
        }
        let is_person = by.starts_with('@');
        if is_person && choice.is_none_or(|choice| choice == LIFT) {
            let lifted = question.lifts.map(|task| self.changes[&task].commit).or(evidence);
            self.rejected.retain(|change| Some(*change) != lifted);
        }
    }

    pub fn see_effect(&mut self, effect: &Effect) {
        let seed = self.seed;
        match effect {
            Effect::Start(assignment) => {
                assert_eq!(assignment.digest, self.components[&assignment.role], "seed {seed}");
                self.agents.insert(assignment.agent, (assignment.clone(), self.instructions));
            }
            Effect::Note(Note::Asked { question, .. }) => {
                drop(self.questions.insert(question.id.clone(), question.clone()))
            }
            Effect::Note(Note::Reviewed { review }) if !review.is_approval() => {
                self.rejected.insert(self.changes[&review.subject].commit);
            }
            Effect::Note(Note::Landed { landed }) => self.check_landing(landed),
            Effect::Publish(head_state) => {
                assert_eq!(Some(head_state.head), self.head, "seed {seed}: what is published is not the last landing");
                let is_first_try = !std::mem::replace(&mut self.is_publishing, true);
                self.count("runs that reached publishing", is_first_try);
            }
            Effect::Note(Note::Over { outcome }) => {
                let Some(published) = &outcome.published else { return };
                assert_eq!(Some(published.commit), self.head, "seed {seed}");
                let is_allowed = |one: &Permission| one.by.starts_with('@') && one.causes == [Cause::StillRed];
                let is_red = is_red(published.commit);
                assert!(!is_red || self.permissions.iter().any(is_allowed), "seed {seed}: no person allowed red tests");
                self.count("branches", true);
                self.count("branches with consent to red tests", is_red);
            }
            _ => {}
        }
    }

    fn check_landing(&mut self, landed: &Landed) {
        let seed = self.seed;
        let change = self.changes[&landed.task.unwrap()].clone();
        assert!(!self.is_publishing, "seed {seed}: a change lands after publishing began");
        assert!(!self.rejected.contains(&change.commit), "seed {seed}: a rejected change lands");

        let is_current = |approval: &&Approval| {
            approval.change == change.commit
                && approval.component == self.components[&approval.role]
                && approval.instructions == self.instructions
        };
        let mut approvers: Vec<_> = self.approvals.iter().filter(is_current).map(|one| one.role.clone()).collect();
        assert!(!approvers.is_empty(), "seed {seed}: no current component has approved, knowing every instruction");
        let is_approval = |one: &&Permission| one.change == Some(change.commit) && one.causes.is_empty();
        approvers.extend(self.permissions.iter().filter(is_approval).map(|one| one.by.clone()));

        let required = self.requirements.approvers_of(&change.paths);
        for wanted in &required {
            let is_wanted = |name: &String| name == wanted || (*wanted == "human" && name.starts_with('@'));
            assert!(approvers.iter().any(is_wanted), "seed {seed}: `{wanted}` has not approved {landed:?}");
            let is_named = landed.participants.iter().any(|participant| is_wanted(&participant.name));
            assert!(is_named, "seed {seed}: the record leaves out `{wanted}`: {landed:?}");
        }
        for cause in causes_in(&change) {
            self.check_consent(&change, *cause);
        }

        self.head = Some(landed.commit);
        let is_person = |name: &&str| *name == "human" || name.starts_with('@');
        self.count("landings with a required role", !required.iter().all(is_person));
        self.count("landings with a required person", required.iter().any(is_person));
        self.count("landings after a swap", self.has_swapped);
        self.count("landings after an instruction", self.instructions > 0);
    }

    /// A person may stand in for the job that owns a matter, but no job may allow a change to CI's files.
    fn check_consent(&mut self, change: &Change, cause: Cause) {
        let Requirements { tests_owner, config_owner, .. } = *self.requirements;
        let owner = if cause == Cause::OldTestFails { tests_owner } else { config_owner };
        let may_allow = |by: &str| match owner {
            "never" => false,
            _ if by.starts_with('@') => true,
            "review" => by == "judge" || by == "critic",
            "audit" => by == "security" && cause != Cause::Ci,
            _ => false,
        };
        let is_consent =
            |one: &&Permission| one.change == Some(change.commit) && one.causes.contains(&cause) && may_allow(&one.by);
        let Some(consent) = self.permissions.iter().find(is_consent) else {
            panic!("seed {}: {change:?} lands, and `{owner}` has not allowed {cause:?}", self.seed);
        };
        let is_by_person = consent.by.starts_with('@');
        self.count("landings with a person's consent", is_by_person);
        self.count("landings with a job's consent", !is_by_person);
    }
}
