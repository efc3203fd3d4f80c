//! `eval` and `verdict`.

use serde_json::{Value, json};

use super::fields;
use crate::{Brief, Fields, Step, Tool, eval as host, verdict as ruling};

pub fn eval<'a>() -> [Tool<'a>; 3] {
    let told =
        |check: host::Check| format!("{}: {}\n{}\n", check.name, check.detail, super::files::printed(check.output));
    [
        Tool::new("diff", "Show the change that you are to judge.", fields(&[]), |_| host::diff().into()),
        Tool::new("touch_points", "Show where the change meets other work that has landed.", fields(&[]), |_| {
            host::touch_points().into()
        }),
        Tool::new("run_checks", "Have the host run the acceptance checks on the change.", fields(&[]), move |_| {
            host::run_checks().map(|checks| checks.into_iter().map(told).collect::<String>()).into()
        }),
    ]
}

impl Brief {
    /// Approves the subject, and gives the output that says so. Imports `verdict`.
    pub fn approve(&self, reason: &str) -> Result<Value, crate::Error> {
        ruling::approve(reason)?;
        Ok(json!({ "ticket_id": self.ticket_id(), "verdict": "approved", "reason": reason }))
    }

    /// Rejects the subject, and gives the output that says so. Imports `verdict`.
    pub fn reject(
        &self,
        decision: &str,
        failing_check: &str,
        what_would_settle_it: &str,
    ) -> Result<Value, crate::Error> {
        ruling::reject(decision, failing_check, what_would_settle_it)?;
        Ok(json!({
            "ticket_id": self.ticket_id(), "verdict": "rejected", "decision": decision,
            "failing_check": failing_check, "what_would_settle_it": what_would_settle_it,
        }))
    }
}

pub fn verdict(brief: &Brief) -> [Tool<'_>; 2] {
    let end = |given: Result<Value, crate::Error>| {
        given.map_or_else(|error| Step::Refuse(error.message), |output| Step::End(Ok(output)))
    };
    let mut rejection = fields(&[
        (
            "decision",
            "string",
            "acceptance: the work is wrong or incomplete. facts: it rests on a wrong diagnosis. feasibility: it can't be done this way.",
        ),
        ("failing_check", "string", "Each fault, with its file and line."),
        ("what_would_settle_it", "string", "What the author must do for you to approve."),
    ]);
    rejection["properties"]["decision"]["enum"] = brief.context["decisions"].clone();
    [
        Tool::new(
            "approve",
            "End your task by approving the delivery.",
            fields(&[("reason", "string", "What you checked, in a sentence or two.")]),
            move |arguments| end(brief.approve(arguments.text("reason"))),
        ),
        Tool::new("reject", "End your task by sending the delivery back.", rejection, move |arguments| {
            end(brief.reject(
                arguments.text("decision"),
                arguments.text("failing_check"),
                arguments.text("what_would_settle_it"),
            ))
        }),
    ]
}

impl Brief {
    /// Whether the subject delivered a change, and not only an output.
    pub fn judges_a_change(&self) -> bool {
        !self.context["subject"].list("paths").is_empty()
    }

    /// Why a check's result is not good enough. One part of a ticket may leave tests red for the others.
    pub fn fault_in(&self, check: &host::Check) -> Option<String> {
        let (subject, detail) = (&self.context["subject"], crate::parse(&check.detail));
        let is_whole_ticket = subject["goal"] == self.context["ticket"] && subject["reproduction"] != true;
        let still_red = detail.texts("still_red");
        match check.passed {
            false => Some(format!("`{}`: {}", check.name, detail.texts("faults").join("; "))),
            true => (is_whole_ticket && !still_red.is_empty())
                .then(|| format!("`{}`: these still fail: {}", check.name, still_red.join(", "))),
        }
    }
}
