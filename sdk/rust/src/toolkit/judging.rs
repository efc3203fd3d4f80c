//! `eval` and `verdict`.

use serde_json::{Value, json};

use super::shared::standard;
use crate::{Brief, Fields, Step, Tool, eval as host, verdict as ruling};

pub fn eval<'a>() -> [Tool<'a>; 3] {
    let told =
        |check: host::Check| format!("{}: {}\n{}\n", check.name, check.detail, super::files::printed(check.output));
    [
        standard("diff", |_| host::diff()),
        standard("touch_points", |_| host::touch_points()),
        standard("run_checks", move |_| {
            host::run_checks().map(|checks| checks.into_iter().map(told).collect::<String>())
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
    [
        standard("approve", move |arguments| end(brief.approve(arguments.text("reason")))),
        standard("reject", move |arguments| {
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
