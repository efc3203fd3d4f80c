//! What a verifier needs besides the tools themselves.

use serde_json::{Value, json};

use crate::{Brief, Fields, eval, verdict};

impl Brief {
    /// Approves the subject, and returns an output for the task that says so. Imports `verdict`.
    pub fn approve(&self, reason: &str) -> Result<Value, crate::Error> {
        verdict::approve(reason)?;
        Ok(json!({ "ticket_id": self.ticket_id(), "verdict": "approved", "reason": reason }))
    }

    /// Rejects the subject, and returns an output for the task that says so. Imports `verdict`.
    pub fn reject(
        &self,
        decision: &str,
        failing_check: &str,
        what_would_settle_it: &str,
    ) -> Result<Value, crate::Error> {
        verdict::reject(decision, failing_check, what_would_settle_it)?;
        Ok(json!({
            "ticket_id": self.ticket_id(), "verdict": "rejected", "decision": decision,
            "failing_check": failing_check, "what_would_settle_it": what_would_settle_it,
        }))
    }

    /// Whether the subject delivered a change, and not only an output.
    pub fn judges_a_change(&self) -> bool {
        !self.context["subject"].list("paths").is_empty()
    }

    /// The reason to reject the subject over this check's result, if there is one.
    ///
    /// A change that covers the whole ticket must leave none of the ticket's tests failing. A change that covers only
    /// one part may leave some for the other parts. One that is plainly about something else may leave the tests that
    /// were red on the base, and the host then asks a person.
    pub fn fault_in(&self, check: &eval::Check) -> Option<String> {
        let detail = crate::parse(&check.detail);
        let unopened = detail.texts("unopened");
        let is_unopened = self.context["subject"].texts("paths").iter().all(|path| unopened.contains(path));
        let only_adds_tests = !detail.list("added").is_empty() && detail.list("turned_green").is_empty();
        self.fault_among(check, if is_unopened || only_adds_tests { "must_turn_green" } else { "still_red" })
    }

    /// Like [`Self::fault_in`], for a verifier that can judge by itself whether a test that was red on the base has
    /// anything to do with the ticket.
    pub fn certain_fault_in(&self, check: &eval::Check) -> Option<String> {
        self.fault_among(check, "must_turn_green")
    }

    /// `key` names the list of red tests that count against a change for the whole ticket.
    fn fault_among(&self, check: &eval::Check, key: &str) -> Option<String> {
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

impl eval::ChangedFile {
    /// The file's path after the change or, if the change removes it, before.
    pub fn path(&self) -> &str {
        self.new_path.as_deref().or(self.old_path.as_deref()).unwrap_or_default()
    }

    /// The lines that the change adds, each with its number in the new file.
    pub fn added(&self) -> impl Iterator<Item = (u32, &str)> {
        let lines = self.hunks.iter().flat_map(|hunk| &hunk.lines).filter(|line| line.old_number.is_none());
        lines.filter_map(|line| Some((line.new_number?, line.text.as_str())))
    }

    /// The lines that the change removes, each with its number on the base.
    pub fn removed(&self) -> impl Iterator<Item = (u32, &str)> {
        let lines = self.hunks.iter().flat_map(|hunk| &hunk.lines).filter(|line| line.new_number.is_none());
        lines.filter_map(|line| Some((line.old_number?, line.text.as_str())))
    }
}
