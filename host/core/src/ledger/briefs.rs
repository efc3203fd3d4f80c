//! Builds what the host tells an agent: its brief, and the run's plan.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::task::{Attempt, Revises, Task};
use super::{Budget, Change, HeadState, Ledger, Review, assumptions_in};
use crate::contract::{
    BriefContext, EarlierAttempt, EarlierTask, Plan, PlanRow, Revision, RunFacts, SubjectFacts, TaskFacts,
};
use crate::team::{HUMAN, Rules, Schema};
use crate::types::{AgentId, Digest, Evidence, EvidenceSource, Globs, ObjectId, TaskId, json, text};

/// How many earlier rejections a verifier's brief includes.
const MAX_REJECTIONS_SHOWN: usize = 20;
/// How much of each task's goal the plan shows.
const GOAL_IN_PLAN_CHARACTERS: usize = 200;

/// What a role is given when it bids for a task or works on it.
#[derive(Clone, Debug)]
pub struct Brief {
    pub id: TaskId,
    pub job: String,
    pub creditor: Option<TaskId>,
    pub subject: Option<TaskId>,
    pub goal: String,
    pub input: Value,
    pub items: Vec<String>,
    /// Patterns for the paths that the task may change. It is empty if no order has limited them.
    pub paths: Vec<String>,
    pub constraints: Vec<String>,
    /// The JSON Schema that the output must meet.
    pub returns: Arc<Value>,
    pub budget: Budget,
    pub context: BriefContext,
}

/// The parts of a brief that the host wrote.
///
/// The journal stores them, so that a resumed or replayed agent gets the same brief even if a later release would word
/// it differently. The rest of a brief comes from its order, which the journal already has as an event.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RecordedBrief {
    pub budget: Budget,
    pub context: TaskFacts,
}

impl Brief {
    pub fn to_record(&self) -> RecordedBrief {
        RecordedBrief { budget: self.budget, context: self.context.task.clone() }
    }

    /// Replaces the parts that the host wrote with those from the journal.
    pub fn restore(&mut self, recorded: RecordedBrief) {
        // The goal of a task that rules on a dispute is the text of the question.
        if let Some(question) = &recorded.context.question {
            self.goal = question.goal_for_judge().to_owned();
        }
        self.budget = recorded.budget;
        self.context.task = recorded.context;
    }
}

/// Everything that is needed to start one attempt.
#[derive(Clone, Debug)]
pub struct Assignment {
    pub agent: AgentId,
    pub role: String,
    /// The digest of the component to run.
    pub digest: Digest,
    pub brief: Brief,
    /// The run's head when the attempt began.
    pub head: ObjectId,
    /// The task may change a path only if all of these allow it.
    pub scopes: Vec<Globs>,
    /// For a revision, the newest earlier draft. The attempt starts from it.
    pub draft: Option<Change>,
    pub subject: Option<Box<Subject>>,
}

/// The change that a task is to review.
#[derive(Clone, Debug)]
pub struct Subject {
    pub change: Change,
    /// The role that made the change.
    pub author: String,
    /// Whether the change must add a failing test.
    pub reproduction: bool,
    pub assumptions: Vec<String>,
    pub head_state: HeadState,
}

impl Ledger {
    /// The schema that a task's output must meet.
    pub(super) fn output_schema(&self, id: TaskId) -> &Schema {
        let task = self.task(id);
        task.terms.returns.as_ref().unwrap_or(&self.job_of(task).returns)
    }

    /// An evidence link to the change that a task delivered.
    pub(super) fn diff_uri(&self, id: TaskId) -> Option<String> {
        let object = self.task(id).delivered_change()?.commit;
        Some(self.info.secret.sign(&Evidence { source: EvidenceSource::Change(id.to_string()), object, lines: None }))
    }

    pub(super) fn assignment(&self, agent: AgentId, role: &str, digest: Digest) -> Assignment {
        let task = self.task(agent.task);
        Assignment {
            agent,
            role: role.to_owned(),
            digest,
            brief: self.brief(agent.task, role),
            head: self.head,
            scopes: task.terms.scopes.clone(),
            draft: self
                .earlier_drafts(task)
                .find_map(|old| old.change.as_ref())
                .or(self.inherited_draft(task))
                .cloned(),
            subject: self.subject_of(task).and_then(|id| self.change_to_review(id)).map(Box::new),
        }
    }

    /// The task that this one is to review, or whose change it is to consent to.
    fn subject_of(&self, task: &Task) -> Option<TaskId> {
        task.terms.subject.or_else(|| self.change_awaiting(task.dispute?))
    }

    /// Hands an earlier run's draft to this task, unless another has it or `role` may not write all of it here.
    pub(super) fn offer_inherited_draft(&mut self, id: TaskId, role: &str) {
        let (Some(draft), Some(role)) = (&self.info.draft, self.team.roles.get(role)) else { return };
        let task = self.task(id);
        let may_write =
            |path: &String| role.grant.may_write(path) && task.terms.scopes.iter().all(|scope| scope.matches(path));
        // A holder that ended with nothing to land, and was not revised, passes the draft on.
        let is_taken = self.draft_holder.is_some_and(|holder| {
            let latest = self.task(self.latest_revision(holder));
            latest.is_open() || (latest.is_achieved() && !self.rejected.contains(&latest.id))
        });
        if !is_taken && !task.is_judge() && !task.terms.reproduction && draft.paths.iter().all(may_write) {
            self.draft_holder = Some(id);
        }
    }

    /// The earlier run's draft, if this task or one that it revises has taken it over.
    fn inherited_draft(&self, task: &Task) -> Option<&Change> {
        self.info.draft.as_ref().filter(|_| self.revision_history(task).any(|task| Some(task.id) == self.draft_holder))
    }

    /// Returns `None` if the subject delivered only an output, such as a finding.
    fn change_to_review(&self, subject: TaskId) -> Option<Subject> {
        let subject = self.task(subject);
        Some(Subject {
            change: subject.delivered_change()?.clone(),
            author: subject.role()?.clone(),
            reproduction: subject.terms.reproduction,
            assumptions: assumptions_in(&subject.output),
            head_state: self.head_state(),
        })
    }

    /// The tasks that this one revises, newest first.
    fn earlier_drafts<'a>(&'a self, task: &'a Task) -> impl Iterator<Item = &'a Task> {
        self.revision_history(task).skip(1)
    }

    pub(super) fn brief(&self, id: TaskId, role: &str) -> Brief {
        let task = self.task(id);
        let terms = &task.terms;
        let mut brief = Brief {
            id,
            job: terms.job.clone(),
            creditor: task.creditor,
            subject: terms.subject,
            goal: terms.goal.clone(),
            input: terms.input.clone(),
            items: terms.items.iter().map(ToString::to_string).collect(),
            paths: terms.scopes.last().map(|scope| scope.patterns().to_vec()).unwrap_or_default(),
            constraints: terms.constraints.clone(),
            returns: self.output_schema(id).source.clone(),
            budget: self.remaining(id),
            context: self.brief_context(task, role),
        };
        self.use_host_terms(&mut brief, role);
        brief
    }

    fn brief_context(&self, task: &Task, role: &str) -> BriefContext {
        let terms = &task.terms;
        let subject = self.subject_of(task).map(|id| self.task(id));
        let earlier_attempt =
            |attempt: &Attempt| EarlierAttempt { role: attempt.role.clone(), failure: attempt.failure.clone() };
        let earlier_task = |id: &TaskId| {
            let earlier = self.task(self.latest_revision(*id));
            EarlierTask { task: earlier.id, goal: earlier.terms.goal.clone(), output: earlier.output.clone() }
        };
        // There is no entry if the team has no checks.
        let checks = self.info.checks.get(role).cloned().unwrap_or_default();
        // A journal of the first rules has no briefs, so they must come out as they did.
        let reader = self.team.roles.get(role).filter(|_| self.team.rules >= Rules::V3);
        let owner = |(decision, job): (&String, &Option<String>)| {
            (decision.clone(), job.as_deref().unwrap_or(HUMAN).to_owned())
        };
        BriefContext {
            run: RunFacts { ticket: self.info.goal.clone(), checks },
            task: TaskFacts {
                ticket_id: self.info.run.clone(),
                role: role.to_owned(),
                decisions: self.team.decides.keys().cloned().collect(),
                reproduction: terms.reproduction,
                attempts: task.attempts.iter().map(earlier_attempt).collect(),
                done_items: terms.items.iter().filter(|item| self.coverage.has_result(item)).cloned().collect(),
                fields: self.fields().to_vec(),
                after: terms.after.iter().map(earlier_task).collect(),
                question: task.dispute.map(|dispute| Box::new(self.disputes.question(dispute).clone())),
                revision: terms.revises.as_ref().map(|revises| Box::new(self.revision_facts(revises, role))),
                subject: subject.map(|subject| Box::new(self.subject_facts(subject))),
                rejections: subject.map_or_else(Vec::new, |subject| self.earlier_rejections(subject)),
                owners: reader.map(|_| self.team.decides.iter().map(owner).collect()),
                rulings: reader.map_or_else(Vec::new, |reader| self.rulings_for(reader)),
                told: self.instructions.clone(),
                inherited_draft: self.inherited_draft(task).map(|draft| draft.paths.clone()),
            },
        }
    }

    /// What `role` is told about the task that it is to revise.
    fn revision_facts(&self, revises: &Revises, role: &str) -> Revision {
        let old = self.task(revises.task);
        let is_author = old.role().is_some_and(|author| author == role);
        Revision {
            of: old.id,
            note: revises.note.clone(),
            output: old.output.clone(),
            failure: old.ending().filter(|_| !old.is_achieved()).map(|ending| ending.reason.clone()),
            rejection: self.rejections_of(old.id).last().cloned(),
            refusal: old.gate_refusal.as_ref().map(|refusal| refusal.for_reviser(is_author)),
        }
    }

    /// What a verifier is told about the task that it is to review.
    fn subject_facts(&self, subject: &Task) -> SubjectFacts {
        // Every evidence link in an output was verified when the output was accepted.
        let label = |uri| Some(self.info.secret.verify(uri).ok()?.label(uri));
        let links = json::strings(&subject.output).into_iter().filter(|text| text.starts_with(Evidence::SCHEME));
        SubjectFacts {
            task: subject.id,
            job: subject.terms.job.clone(),
            role: subject.role().cloned(),
            goal: subject.terms.goal.clone(),
            input: subject.terms.input.clone(),
            constraints: subject.terms.constraints.clone(),
            reproduction: subject.terms.reproduction,
            output: subject.output.clone(),
            evidence: links.filter_map(label).collect(),
            ran: subject.commands_run.clone(),
            paths: subject.delivered_change().map(|change| change.paths.clone()),
            diff_uri: self.diff_uri(subject.id),
        }
    }

    /// The latest rejections of the subject's earlier drafts, and of other changes to any of the same paths.
    fn earlier_rejections(&self, subject: &Task) -> Vec<Review> {
        fn paths(task: &Task) -> &[String] {
            task.delivered_change().map_or(&[], |change| &change.paths)
        }
        let is_related = |old: &Task| {
            paths(old).iter().any(|path| paths(subject).contains(path))
                || self.earlier_drafts(subject).any(|draft| draft.id == old.id)
        };
        let all: Vec<_> = self.standing_rejections().filter(|review| is_related(self.task(review.subject))).collect();
        let left_out = all.len().saturating_sub(MAX_REJECTIONS_SHOWN);
        all.into_iter().skip(left_out).cloned().collect()
    }

    /// Handles `board.plan`.
    pub(super) fn plan(&self) -> Plan {
        let row = |task: &Task| PlanRow {
            id: task.id,
            job: task.terms.job.clone(),
            goal: text::clip(&task.terms.goal, GOAL_IN_PLAN_CHARACTERS),
            creditor: task.creditor,
            holder: task.role().cloned(),
            state: task.phase(),
            step: task.step.clone(),
            waits_on: self.blockers_of(task.id),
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
