//! What the host tells an agent: its brief, and the plan.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::task::{Attempt, Task};
use super::{Budget, Change, HeadState, Ledger, Review, assumptions_in};
use crate::contract::{
    BriefContext, EarlierAttempt, EarlierTask, Plan, PlanRow, Revision, RunFacts, SubjectFacts, TaskFacts,
};
use crate::team::Schema;
use crate::types::{AgentId, Digest, Evidence, EvidenceSource, Globs, ObjectId, TaskId, json, text};

const MAX_REJECTIONS_SHOWN: usize = 20;

#[derive(Clone, Debug)]
pub struct Brief {
    pub id: TaskId,
    pub job: String,
    pub creditor: Option<TaskId>,
    pub subject: Option<TaskId>,
    pub goal: String,
    pub input: Value,
    pub items: Vec<String>,
    pub paths: Vec<String>,
    pub constraints: Vec<String>,
    pub returns: Arc<Value>,
    pub budget: Budget,
    pub context: BriefContext,
}

/// The parts of a brief that the host wrote. The journal keeps them, so that a role which is run again is told
/// the same, however a later release would put it. The rest of a brief is its order, which is an event.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RecordedBrief {
    pub budget: Budget,
    pub context: TaskFacts,
}

impl Brief {
    pub fn to_record(&self) -> RecordedBrief {
        RecordedBrief { budget: self.budget, context: self.context.task.clone() }
    }

    /// Makes the brief say what it said when it was recorded.
    pub fn restore(&mut self, recorded: RecordedBrief) {
        // A ruling's goal is its question.
        if let Some(question) = &recorded.context.question {
            self.goal = question.text.clone();
        }
        self.budget = recorded.budget;
        self.context.task = recorded.context;
    }
}

/// All that one attempt starts from.
#[derive(Clone, Debug)]
pub struct Assignment {
    pub agent: AgentId,
    pub role: String,
    pub digest: Digest,
    pub brief: Brief,
    pub head: ObjectId,
    pub scopes: Vec<Globs>,
    /// The draft of the task that this one revises.
    pub draft: Option<Change>,
    pub subject: Option<Subject>,
}

/// The change that a task is to judge.
#[derive(Clone, Debug)]
pub struct Subject {
    pub change: Change,
    pub author: String,
    pub reproduction: bool,
    pub assumptions: Vec<String>,
    pub head_state: HeadState,
}

impl Ledger {
    pub(super) fn returns(&self, id: TaskId) -> &Schema {
        let task = self.task(id);
        task.terms.returns.as_ref().unwrap_or(&self.job_of(task).returns)
    }

    pub(super) fn diff_uri(&self, id: TaskId) -> Option<String> {
        let object = self.task(id).delivered_change()?.commit;
        Some(self.info.secret.sign(&Evidence { source: EvidenceSource::Change(id.to_string()), object, lines: None }))
    }

    pub(super) fn assignment(&self, agent: AgentId, role: &str, digest: Digest) -> Assignment {
        let task = self.task(agent.task);
        let subject = task.terms.subject.map(|id| self.task(id)).and_then(|subject| {
            let (change, author) = (subject.delivered_change()?.clone(), subject.role()?.clone());
            Some(Subject {
                change,
                author,
                reproduction: subject.terms.reproduction,
                assumptions: assumptions_in(&subject.output),
                head_state: self.head_state(),
            })
        });
        Assignment {
            agent,
            role: role.to_owned(),
            digest,
            brief: self.brief(agent.task, role),
            head: self.head,
            scopes: task.terms.scopes.clone(),
            draft: self.revised(task).find_map(|old| old.change.clone()),
            subject,
        }
    }

    /// The tasks that this one revises, the newest first.
    fn revised<'a>(&'a self, task: &'a Task) -> impl Iterator<Item = &'a Task> {
        std::iter::successors(Some(task), |task| task.terms.revises.as_ref().map(|(id, _)| self.task(*id))).skip(1)
    }

    pub(super) fn brief(&self, id: TaskId, role: &str) -> Brief {
        let task = self.task(id);
        let terms = &task.terms;
        Brief {
            id,
            job: terms.job.clone(),
            creditor: task.creditor,
            subject: terms.subject,
            goal: terms.goal.clone(),
            input: terms.input.clone(),
            items: terms.items.iter().map(ToString::to_string).collect(),
            paths: terms.scopes.last().map(|scope| scope.patterns().to_vec()).unwrap_or_default(),
            constraints: terms.constraints.clone(),
            returns: self.returns(id).source.clone(),
            budget: self.remaining(id),
            context: self.context(task, role),
        }
    }

    fn context(&self, task: &Task, role: &str) -> BriefContext {
        let terms = &task.terms;
        let subject = terms.subject.map(|id| self.task(id));
        let attempt =
            |attempt: &Attempt| EarlierAttempt { role: attempt.role.clone(), failure: attempt.failure.clone() };
        let earlier = |id: &TaskId| {
            let earlier = self.task(self.latest(*id));
            EarlierTask { task: earlier.id, goal: earlier.terms.goal.clone(), output: earlier.output.clone() }
        };
        // A team with no checks has none to tell of.
        let checks = self.info.checks.get(role).cloned().unwrap_or_default();
        BriefContext {
            run: RunFacts { ticket: self.info.goal.clone(), checks },
            task: TaskFacts {
                ticket_id: self.info.run.clone(),
                role: role.to_owned(),
                decisions: self.team.decides.keys().cloned().collect(),
                reproduction: terms.reproduction,
                attempts: task.attempts.iter().map(attempt).collect(),
                done_items: terms.items.iter().filter(|item| self.coverage.has_result(item)).cloned().collect(),
                after: terms.after.iter().map(earlier).collect(),
                question: task.dispute.map(|dispute| self.disputes.question(dispute).clone()),
                revision: terms.revises.as_ref().map(|(old, note)| self.revision(self.task(*old), note, role)),
                subject: subject.map(|subject| self.subject(subject)),
                rejections: subject.map_or_else(Vec::new, |subject| self.earlier_rejections(subject)),
            },
        }
    }

    fn revision(&self, old: &Task, note: &str, role: &str) -> Revision {
        let is_author = old.role().is_some_and(|author| author == role);
        Revision {
            of: old.id,
            note: note.to_owned(),
            output: old.output.clone(),
            failure: old.ending().filter(|_| !old.is_achieved()).map(|ending| ending.reason.clone()),
            rejection: self.rejections_of(old.id).last().cloned(),
            refusal: old.refused.as_ref().map(|refused| refused.for_reviser(is_author)),
        }
    }

    fn subject(&self, subject: &Task) -> SubjectFacts {
        let label = |uri| Some(self.info.secret.open(uri).ok()?.label(uri));
        SubjectFacts {
            task: subject.id,
            job: subject.terms.job.clone(),
            role: subject.role().cloned(),
            goal: subject.terms.goal.clone(),
            input: subject.terms.input.clone(),
            constraints: subject.terms.constraints.clone(),
            reproduction: subject.terms.reproduction,
            output: subject.output.clone(),
            evidence: json::strings(&subject.output)
                .into_iter()
                .filter(|text| text.starts_with(Evidence::SCHEME))
                .filter_map(label)
                .collect(),
            ran: subject.ran.clone(),
            paths: subject.delivered_change().map(|change| change.paths.clone()),
            diff_uri: self.diff_uri(subject.id),
        }
    }

    /// The latest rejections of this delivery's earlier drafts, and of any change to the same paths.
    fn earlier_rejections(&self, subject: &Task) -> Vec<Review> {
        fn paths(task: &Task) -> &[String] {
            task.delivered_change().map_or(&[], |change| &change.paths)
        }
        let is_related = |old: &Task| {
            paths(old).iter().any(|path| paths(subject).contains(path))
                || self.revised(subject).any(|draft| draft.id == old.id)
        };
        let all: Vec<_> = self.standing_rejections().filter(|review| is_related(self.task(review.subject))).collect();
        let left_out = all.len().saturating_sub(MAX_REJECTIONS_SHOWN);
        all.into_iter().skip(left_out).cloned().collect()
    }

    pub(super) fn plan(&self) -> Plan {
        let row = |task: &Task| PlanRow {
            id: task.id,
            job: task.terms.job.clone(),
            goal: text::clip(&task.terms.goal, 200),
            creditor: task.creditor,
            holder: task.role().cloned(),
            state: task.phase(),
            step: task.step.clone(),
            waits_on: self.held_up_by(task.id),
            after: task.terms.after.clone(),
            needs: task.terms.needs.clone(),
            items: self.items_of(task.id).count(),
            landed: self.landings.has_landed(task.id),
        };
        Plan {
            tasks: self.tasks.iter().map(row).collect(),
            questions: self.questions().map(|question| question.id.clone()).collect(),
        }
    }
}
