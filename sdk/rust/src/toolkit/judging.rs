//! What a verifier needs: a model's tools for `eval` and `verdict`, and helpers on the brief.

use serde_json::{Value, json};

use super::shared::standard;
use crate::{Brief, Fields, Step, Tool, eval as host_eval, verdict as host_verdict};

/// Tools to inspect the subject's change and run the checks on it. Imports `eval`.
pub fn eval<'a>() -> [Tool<'a>; 3] {
    let describe = |check: host_eval::Check| {
        format!("{}: {}\n{}\n", check.name, check.detail, super::files::format_output(check.output))
    };
    [
        standard("diff", |_| host_eval::diff()),
        standard("touch_points", |_| host_eval::touch_points()),
        standard("run_checks", move |_| {
            host_eval::run_checks().map(|checks| checks.into_iter().map(describe).collect::<String>())
        }),
    ]
}

impl Brief {
    /// Approves the subject, and returns an output for the task that says so. Imports `verdict`.
    pub fn approve(&self, reason: &str) -> Result<Value, crate::Error> {
        host_verdict::approve(reason)?;
        Ok(json!({ "ticket_id": self.ticket_id(), "verdict": "approved", "reason": reason }))
    }

    /// Rejects the subject, and returns an output for the task that says so. Imports `verdict`.
    pub fn reject(
        &self,
        decision: &str,
        failing_check: &str,
        what_would_settle_it: &str,
    ) -> Result<Value, crate::Error> {
        host_verdict::reject(decision, failing_check, what_would_settle_it)?;
        Ok(json!({
            "ticket_id": self.ticket_id(), "verdict": "rejected", "decision": decision,
            "failing_check": failing_check, "what_would_settle_it": what_would_settle_it,
        }))
    }
}

/// The `approve` and `reject` tools, each of which ends the task.
pub fn verdict(brief: &Brief) -> [Tool<'_>; 2] {
    let end = |result: Result<Value, crate::Error>| match result {
        Ok(output) => Step::End(Ok(output)),
        Err(error) => Step::Refuse(error.message),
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

    /// The reason to reject the subject over this check's result, if there is one.
    ///
    /// A change that covers the whole ticket must leave none of the ticket's tests failing. A change that covers only
    /// one part may leave some for the other parts. One that is plainly about something else may leave the tests that
    /// were red on the base, and the host then asks a person.
    pub fn fault_in(&self, check: &host_eval::Check) -> Option<String> {
        let detail = crate::parse(&check.detail);
        let unopened = detail.texts("unopened");
        let is_unopened = self.context["subject"].texts("paths").iter().all(|path| unopened.contains(path));
        let only_adds_tests = !detail.list("added").is_empty() && detail.list("turned_green").is_empty();
        self.fault_among(check, if is_unopened || only_adds_tests { "must_turn_green" } else { "still_red" })
    }

    /// Like [`Self::fault_in`], for a verifier that can judge by itself whether a test that was red on the base has
    /// anything to do with the ticket.
    pub fn certain_fault_in(&self, check: &host_eval::Check) -> Option<String> {
        self.fault_among(check, "must_turn_green")
    }

    /// `key` names the list of red tests that count against a change for the whole ticket.
    fn fault_among(&self, check: &host_eval::Check, key: &str) -> Option<String> {
        let detail = crate::parse(&check.detail);
        if !check.passed {
            return Some(format!("`{}`: {}", check.name, detail.texts("faults").join("; ")));
        }
        let subject = &self.context["subject"];
        let is_whole_ticket = subject["goal"] == self.context["ticket"] && subject["reproduction"] != true;
        // A run under earlier rules has no `must_turn_green`.
        let red = detail.texts(if detail[key].is_array() { key } else { "still_red" });
        (is_whole_ticket && !red.is_empty()).then(|| format!("`{}`: these still fail: {}", check.name, red.join(", ")))
    }
}
