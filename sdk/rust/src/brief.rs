//! The brief, with its JSON parsed.

use serde_json::Value;

use crate::bindings::remit::role::types;
use crate::{Budget, Offer};

/// What a role is told about its task. See `brief` in `wit/role.wit`, and `wit/schemas/context.json`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Brief {
    pub id: String,
    pub job: String,
    pub creditor: Option<String>,
    pub subject: Option<String>,
    pub goal: String,
    pub input: Value,
    pub items: Vec<String>,
    pub paths: Vec<String>,
    pub constraints: Vec<String>,
    pub returns: Value,
    pub budget: Budget,
    pub config: Value,
    pub context: Value,
}

/// Parses JSON that came from the host. Invalid JSON gives `Value::Null`.
pub fn parse(json: &str) -> Value {
    serde_json::from_str(json).unwrap_or_default()
}

impl From<types::Brief> for Brief {
    fn from(brief: types::Brief) -> Self {
        let types::Brief {
            id,
            job,
            creditor,
            subject,
            goal,
            input,
            items,
            paths,
            constraints,
            returns,
            budget,
            config,
            context,
        } = brief;
        let [input, returns, config, context] = [input, returns, config, context].map(|json| parse(&json));
        Self { id, job, creditor, subject, goal, input, items, paths, constraints, returns, budget, config, context }
    }
}

impl From<&Brief> for types::Brief {
    fn from(brief: &Brief) -> Self {
        Self {
            id: brief.id.clone(),
            job: brief.job.clone(),
            creditor: brief.creditor.clone(),
            subject: brief.subject.clone(),
            goal: brief.goal.clone(),
            input: brief.input.to_string(),
            items: brief.items.clone(),
            paths: brief.paths.clone(),
            constraints: brief.constraints.clone(),
            returns: brief.returns.to_string(),
            budget: brief.budget,
            config: brief.config.to_string(),
            context: brief.context.to_string(),
        }
    }
}

impl Brief {
    /// The brief in words, as a [`Conversation`](crate::Conversation) tells it to a model.
    pub fn in_words(&self) -> String {
        crate::task::in_words(&self.into())
    }

    /// Makes an offer. `cost` and `confidence` in the role's `config` override the arguments.
    pub fn offer(&self, cost: f64, confidence: f64) -> Offer {
        Offer {
            cost: self.config["cost"].as_f64().unwrap_or(cost),
            confidence: self.config["confidence"].as_f64().unwrap_or(confidence),
        }
    }

    /// The id of the ticket that the run is working on.
    pub fn ticket_id(&self) -> &str {
        self.context.text("ticket_id")
    }

    /// Whether this task is to rule on `context.question`, instead of doing the role's usual work.
    pub fn is_ruling(&self) -> bool {
        self.context.get("question").is_some()
    }
}

/// Reads the fields of a JSON object. A field that is missing, or has another type, reads as empty.
pub trait Fields {
    /// A field that holds a string.
    fn text(&self, key: &str) -> &str;
    /// A field that holds an array.
    fn list(&self, key: &str) -> &[Value];
    /// The strings in a field that holds an array.
    fn texts(&self, key: &str) -> Vec<&str>;
}

impl Fields for Value {
    fn text(&self, key: &str) -> &str {
        self[key].as_str().unwrap_or_default()
    }

    fn list(&self, key: &str) -> &[Value] {
        self[key].as_array().map_or(&[], Vec::as_slice)
    }

    fn texts(&self, key: &str) -> Vec<&str> {
        self.list(key).iter().filter_map(Value::as_str).collect()
    }
}
