//! The sections that are simple tables: questions, verdicts, the gate, denials and roles.

use std::collections::BTreeSet;

use maud::{Markup, html};
use remit_core::contract::CheckDetail;
use remit_core::ledger::{Landed, Verdict};
use remit_core::team::Rules;
use remit_core::types::json;

use super::Page;
use super::widgets::{Tone, badge, code, excerpt, plain, prose, table, task_link};
use crate::{elapsed, grouped};

impl Page<'_> {
    pub(super) fn questions(&self) -> Option<Markup> {
        let rows = self.history.disputes.iter().map(|dispute| {
            let question = &dispute.question;
            let ruling = match &dispute.ruling {
                Some(ruling) => html! {
                    b { (plain(ruling.choice.as_deref().unwrap_or_default())) }
                    " by " (plain(&ruling.by)) ". " (prose(&ruling.reason))
                },
                None if dispute.withdrawn => badge(Tone::Plain, "withdrawn"),
                None => badge(Tone::Plain, "open"),
            };
            let evidence = self.all_evidence(&json::value(&question.evidence));
            [plain(&question.id), html! { (prose(&question.text)) (evidence) }, ruling]
        });
        table(["", "Question", "Ruling"], rows)
    }

    pub(super) fn verdicts(&self) -> Option<Markup> {
        let rows = self.history.reviews.iter().map(|review| {
            let (verdict, reason) = match &review.verdict {
                Verdict::Approved { reason } => (badge(Tone::Good, "approved"), prose(reason)),
                Verdict::Rejected { failing_check, what_would_settle_it, .. } => {
                    let reason = html! {
                        (prose(failing_check))
                        div class="dim" { "To settle it: " (prose(what_would_settle_it)) }
                    };
                    (badge(Tone::Bad, "rejected"), reason)
                }
            };
            let verifier = html! { (plain(&review.role)) " " (code(&review.digest.short())) };
            [task_link(review.subject), verdict, verifier, reason]
        });
        table(["On", "Verdict", "By", "Why"], rows)
    }

    /// What the gate refused and what it landed, in the order of the tasks.
    pub(super) fn gate(&self) -> Option<Markup> {
        let mut results = Vec::new();
        for (task, refusal) in &self.history.refused {
            let details = html! {
                (prose(&refusal.reason.to_string()))
                @if let Some(output) = &refusal.detail.output { (excerpt("output", output)) }
            };
            results.push((*task, badge(Tone::Bad, "refused"), details));
        }
        for landed in &self.history.landed {
            if let Some(task) = landed.task {
                results.push((task, badge(Tone::Good, "landed"), landing_details(landed, self.header.rules)));
            }
        }
        results.sort_by_key(|(task, ..)| *task);
        let rows = results.into_iter().map(|(task, result, details)| [task_link(task), result, details]);
        table(["Change", "Result", "Checks"], rows)
    }

    pub(super) fn denials(&self) -> Option<Markup> {
        let denials = self.history.denials.iter();
        let rows =
            denials.map(|denial| [task_link(denial.agent.task), code(&denial.call), prose(&denial.refusal.message)]);
        table(["Task", "Call", "Why"], rows)
    }

    pub(super) fn roles(&self) -> Option<Markup> {
        let history = self.history;
        let usage_by_role = history.usage_by_role();
        let rows = self.header.info.digests.iter().map(|(role, first_digest)| {
            let all_attempts = history.tasks.iter().flat_map(|task| &task.attempts);
            let attempts: Vec<_> = all_attempts.filter(|attempt| attempt.role == *role).collect();
            // A role that was swapped has run more than one component.
            let mut digests: BTreeSet<_> = attempts.iter().map(|attempt| attempt.digest.short()).collect();
            digests.insert(first_digest.short());
            let time =
                attempts.iter().map(|attempt| attempt.ended.unwrap_or(history.now).saturating_sub(attempt.started));
            let usage = usage_by_role.get(role.as_str()).copied().unwrap_or_default();
            [
                plain(role),
                code(&Vec::from_iter(digests).join(" ")),
                plain(&grouped(attempts.len() as u64)),
                plain(&elapsed(time.sum())),
                plain(&grouped(usage.input_tokens)),
                plain(&grouped(usage.cached_tokens)),
                plain(&grouped(usage.output_tokens)),
                plain(&usage.cost.map_or("–".into(), |cost| format!("{cost:.4}"))),
            ]
        });
        table(["Role", "Component", "Attempts", "Time", "Tokens in", "Cached", "Tokens out", "Cost"], rows)
    }
}

/// The result of each check on a landed change, and who allowed the change if it needed permission.
fn landing_details(landed: &Landed, rules: Rules) -> Markup {
    let count = |check: &CheckDetail, list: &str, tests: &[String]| {
        match check.left_out.as_ref().and_then(|counts| counts.get(list)) {
            Some(rest) => (tests.len() + rest).to_string(),
            // A run that was stored by the first release doesn't say whether a full list was cut.
            None if rules == Rules::V1 && tests.len() == CheckDetail::MAX_TESTS => format!("{} or more", tests.len()),
            None => tests.len().to_string(),
        }
    };
    html! {
        @for (name, check) in landed.checks.iter().flatten() {
            (code(name)) ": "
            (check.passed) " pass, "
            (count(check, "turned_green", &check.turned_green)) " turned green, "
            (count(check, "added", &check.added)) " new, "
            (count(check, "still_red", &check.still_red)) " still red. "
        }
        @if let Some(person) = &landed.consent { "Allowed by " (plain(person)) "." }
    }
}
