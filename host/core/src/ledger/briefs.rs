//! What the host tells an agent: its brief, and the plan.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::task::Task;
use super::{Budget, Change, HeadState, Ledger, assumptions_in};
use crate::team::Schema;
use crate::types::{AgentId, Digest, Evidence, EvidenceSource, Globs, ObjectId, TaskId};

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
    /// See `wit/schemas/context.json`.
    pub context: Value,
}

/// The keys of a brief's context that every task has alike, straight from the journal's first records.
const RUN_WIDE: [&str; 2] = ["ticket", "checks"];

/// The parts of a brief that the host wrote. The journal keeps them, so that a role which is run again is told
/// the same, however a later release would put it. The rest of a brief is its order, which is an event.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RecordedBrief {
    pub budget: Budget,
    pub context: Value,
}

impl Brief {
    pub fn told(&self) -> RecordedBrief {
        let own = self.context.as_object().into_iter().flatten().filter(|(key, _)| !RUN_WIDE.contains(&key.as_str()));
        RecordedBrief { budget: self.budget, context: own.map(|(key, value)| (key.clone(), value.clone())).collect() }
    }

    pub fn restore(&mut self, RecordedBrief { budget, mut context }: RecordedBrief) {
        if let Some(fields) = context.as_object_mut() {
            fields.extend(RUN_WIDE.iter().filter_map(|key| Some(((*key).to_owned(), self.context.get(key)?.clone()))));
        }
        // A ruling's goal is its question.
        if let Some(question) = context["question"]["text"].as_str() {
            self.goal = question.to_owned();
        }
        (self.budget, self.context) = (budget, context);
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
    pub(super) fn returns(&self, id: TaskId) -> Option<&Schema> {
        let terms = &self.task(id).terms;
        terms.returns.as_ref().or_else(|| Some(&self.team.jobs.get(&terms.job)?.returns))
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
            returns: self.returns(id).map(|schema| schema.source.clone()).unwrap_or_default(),
            budget: self.remaining(id),
            context: self.context(task, role),
        }
    }

    fn context(&self, task: &Task, role: &str) -> Value {
        let mut context = Map::new();
        let mut add = |key: &str, value: Value| {
            if !value.is_null() && value.as_array().is_none_or(|values| !values.is_empty()) {
                context.insert(key.to_owned(), value);
            }
        };
        add("ticket_id", json!(self.info.run));
        add("ticket", json!(self.info.goal));
        add("role", json!(role));
        add("decisions", json!(self.team.decides.keys().collect::<Vec<_>>()));
        add("checks", json!(self.info.checks.get(role)));
        add("reproduction", json!(task.terms.reproduction.then_some(true)));
        add(
            "attempts",
            task.attempts.iter().map(|attempt| json!({ "role": attempt.role, "failure": attempt.failure })).collect(),
        );
        add(
            "done_items",
            task.terms.items.iter().filter(|item| self.coverage.has_result(item)).map(|item| json!(item)).collect(),
        );
        let earlier = task.terms.after.iter().map(|id| self.task(self.latest(*id)));
        add(
            "after",
            earlier
                .map(|earlier| json!({ "task": earlier.id, "goal": earlier.terms.goal, "output": earlier.output }))
                .collect(),
        );
        if let Some(dispute) = task.dispute {
            add("question", json!(self.disputes.question(dispute)));
        }
        if let Some((old, note)) = &task.terms.revises {
            add("revision", self.revision(self.task(*old), note, role));
        }
        if let Some(subject) = task.terms.subject.map(|id| self.task(id)) {
            add("subject", self.subject(subject));
            add("rejections", self.earlier_rejections(subject));
        }
        Value::Object(context)
    }

    fn revision(&self, old: &Task, note: &str, role: &str) -> Value {
        let mut refusal = old.refused.clone();
        // A check's output may show whatever the author could read.
        if let Some(detail) = refusal
            .as_mut()
            .and_then(|refused| refused.detail.as_object_mut())
            .filter(|_| old.role().is_none_or(|author| author != role))
        {
            detail.remove("output");
        }
        json!({
            "of": old.id,
            "note": note,
            "output": old.output,
            "failure": old.ending().filter(|_| !old.is_achieved()).map(|ending| &ending.reason),
            "rejection": self.rejections_of(old.id).last(),
            "refusal": refusal,
        })
    }

    fn subject(&self, subject: &Task) -> Value {
        let cited = self.info.secret.open_all(&subject.output).unwrap_or_default();
        json!({
            "task": subject.id,
            "job": subject.terms.job,
            "role": subject.role(),
            "goal": subject.terms.goal,
            "input": subject.terms.input,
            "constraints": subject.terms.constraints,
            "reproduction": subject.terms.reproduction,
            "output": subject.output,
            "evidence": cited.iter().map(|(uri, evidence)| evidence.label(uri)).collect::<Vec<_>>(),
            "ran": subject.ran,
            "paths": subject.delivered_change().map(|change| &change.paths),
            "diff_uri": self.diff_uri(subject.id),
        })
    }

    /// The rejections of this delivery's earlier drafts, and of any change to the same paths.
    fn earlier_rejections(&self, subject: &Task) -> Value {
        let paths = |task: &Task| task.delivered_change().map(|change| change.paths.clone()).unwrap_or_default();
        let own = paths(subject);
        let related = |old: &Task| {
            paths(old).iter().any(|path| own.contains(path)) || self.revised(subject).any(|draft| draft.id == old.id)
        };
        let all: Vec<_> = self.standing_rejections().filter(|review| related(self.task(review.subject))).collect();
        json!(all[all.len().saturating_sub(MAX_REJECTIONS_SHOWN)..])
    }

    pub(super) fn plan(&self) -> Value {
        let row = |task: &Task| {
            json!({
                "id": task.id,
                "job": task.terms.job,
                "goal": crate::types::text::clip(&task.terms.goal, 200),
                "creditor": task.creditor,
                "holder": task.role(),
                "state": task.state_name(),
                "step": task.step,
                "waits_on": self.held_up_by(task.id),
                "after": task.terms.after,
                "needs": task.terms.needs,
                "items": self.items_of(task.id).count(),
                "landed": self.landings.has_landed(task.id),
            })
        };
        json!({ "tasks": self.tasks.iter().map(row).collect::<Vec<_>>(), "questions": self.questions().map(|question| &question.id).collect::<Vec<_>>() })
    }
}
