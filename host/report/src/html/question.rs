//! An open question, with all that a person needs to answer it: the reason, the diff and the tests' results.

use anyhow::Result;
use maud::{Markup, html};
use remit_core::consent::RaisedMatter;
use remit_core::history::Task;
use remit_core::ledger::{Question, Verdict};
use remit_core::types::{Evidence, EvidenceSource};

use super::Page;
use super::diff::render_patch;
use super::widgets::{Tone, badge, code, lines, plain, prose, whole_prose};
use crate::work;

/// How many of the latest runs of the checks are shown.
const CHECK_RUNS: usize = 6;

impl Page<'_> {
    pub fn open_question(&self, question: &Question) -> Result<Markup> {
        let mut changes = Vec::new();
        let mut accounts = Vec::new();
        let mut other_evidence = Vec::new();
        for uri in &question.evidence {
            match self.header.info.secret.verify(uri) {
                Ok(ref evidence @ Evidence { source: EvidenceSource::Change(ref task), .. }) => {
                    changes.push(self.workspace.evidence(evidence)?);
                    accounts.extend(
                        task.parse().ok().and_then(|id| self.history.task(id)).map(|task| self.account_of(task)),
                    );
                }
                _ => other_evidence.push(self.evidence(uri)),
            }
        }
        if changes.is_empty() {
            let work = work::so_far(self.header, self.history, self.workspace)?;
            changes.push(self.workspace.patch(work.before, work.after)?);
        }
        changes.retain(|patch| !patch.is_empty());
        Ok(html! {
            @if let Some(role) = &question.asked_by { p class="dim" { (code(role)) " asks:" } }
            @if question.matters.is_empty() {
                p class="asked" { (whole_prose(&question.text)) }
            } @else {
                p class="asked" { (prose(question.headline())) }
                (matters(&question.matters))
            }
            @for part in other_evidence.iter().chain(&accounts) { (part) }
            @if !changes.is_empty() { h3 { "Diff" } }
            @for patch in &changes { (render_patch(patch)) }
            @if let Some(checks) = self.checks(CHECK_RUNS) { h3 { "Test results" } (checks) }
        })
    }

    /// What a change's author and its verifiers have said of it.
    fn account_of(&self, task: &Task) -> Markup {
        let explanation = ["root_cause", "summary"].into_iter().filter_map(|key| task.output[key].as_str());
        let explanation: Vec<_> = explanation.map(prose).collect();
        html! {
            h3 { "What the team says" }
            dl {
                @if !explanation.is_empty() { dt { (plain(task.role())) } dd { (lines(explanation.into_iter())) } }
                @for review in self.history.reviews.iter().filter(|review| review.subject == task.id) {
                    dt { (plain(&review.role)) }
                    dd {
                        @match &review.verdict {
                            Verdict::Approved { reason } => { (badge(Tone::Good, "approved")) " " (prose(reason)) }
                            Verdict::Rejected { failing_check, .. } => { (badge(Tone::Bad, "rejected")) " " (prose(failing_check)) }
                        }
                        @for comment in &review.comments {
                            br; (code(&format!("{}:{}", comment.path, comment.line))) " " (prose(&comment.text))
                        }
                    }
                }
            }
        }
    }
}

/// What changed, under why it needs consent. Consent covers only what is shown, so nothing is left out.
fn matters(matters: &[RaisedMatter]) -> Markup {
    html! {
        dl class="matters" {
            @for raised in matters {
                @let concerns = { let mut sorted = raised.concerns.clone(); sorted.sort_by_key(|one| one.cause); sorted };
                @for group in concerns.chunk_by(|one, other| one.cause == other.cause) {
                    dt { (raised.matter) }
                    dd { (group[0].cause) ":" br; (lines(group.iter().map(|concern| code(&concern.to_string())))) }
                }
                @if !raised.files.is_empty() {
                    dt { (raised.matter) }
                    dd { "with consent, later changes are held to these:" br; (lines(raised.files.iter().map(|file| code(file)))) }
                }
            }
        }
    }
}
