//! Helpers for building an order and waiting for its report.

use serde_json::Value;

pub use crate::delegate::Order;
use crate::delegate::{self, Delivery, News};
use crate::{Budget, Failure};

impl Order {
    /// An order with no input, items or limits of its own.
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

    /// Sets the task's input, which must match its `takes` schema.
    pub fn input(self, input: &Value) -> Self {
        Self { input: input.to_string(), ..self }
    }

    /// Sets the items that the task must cover.
    pub fn items(self, items: &[String]) -> Self {
        Self { items: items.to_vec(), ..self }
    }

    /// Sets the finished task that the new one is to review.
    pub fn subject(self, task: &str) -> Self {
        Self { subject: Some(task.to_owned()), ..self }
    }

    /// Sets the order's options. See `wit/schemas/order-options.json`.
    pub fn options(self, options: &Value) -> Self {
        Self { options: options.to_string(), ..self }
    }
}

/// Waits for one task's report. Other reports are discarded, so use this only when no other subtask is running.
pub fn report_of(task: &str) -> Result<Delivery, Failure> {
    loop {
        match delegate::wait(None) {
            News::Report(report) if report.task == task => return report.outcome,
            News::Idle => return Err(Failure::Failed(format!("{task} will send no report"))),
            _ => {}
        }
    }
}
