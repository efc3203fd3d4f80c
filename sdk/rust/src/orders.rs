//! Building orders, and waiting for one.

use serde_json::Value;

pub use crate::delegate::Order;
use crate::delegate::{self, Delivery, News};
use crate::{Budget, Failure};

impl Order {
    pub fn new(job: &str, goal: &str) -> Self {
        Self {
            job: job.to_owned(),
            goal: goal.to_owned(),
            input: "{}".into(),
            items: Vec::new(),
            paths: Vec::new(),
            constraints: Vec::new(),
            budget: Budget { seconds: None, tokens: None },
            after: Vec::new(),
            subject: None,
            options: "{}".into(),
        }
    }

    pub fn input(self, input: &Value) -> Self {
        Self { input: input.to_string(), ..self }
    }

    pub fn items(self, items: &[String]) -> Self {
        Self { items: items.to_vec(), ..self }
    }

    pub fn subject(self, task: &str) -> Self {
        Self { subject: Some(task.to_owned()), ..self }
    }

    /// See `wit/schemas/order-options.json`.
    pub fn options(self, options: &Value) -> Self {
        Self { options: options.to_string(), ..self }
    }
}

/// Waits for one task, for a role that has no other under way.
pub fn report_of(task: &str) -> Result<Delivery, Failure> {
    loop {
        match delegate::wait(None) {
            News::Report(report) if report.task == task => return report.outcome,
            News::Idle => return Err(Failure::Failed(format!("{task} will send no report"))),
            _ => {}
        }
    }
}
