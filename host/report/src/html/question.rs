//! An open question, with all that a person needs to answer it: the reason, the diff and the tests' results.

use anyhow::Result;
use maud::{Markup, html};
use remit_core::consent::RaisedMatter;
use remit_core::ledger::Question;
use remit_core::types::EvidenceSource;

use super::Page;
use super::diff::render_patch;
use super::widgets::{code, lines, plain, prose};
use crate::work;

/// How many of the latest runs of the checks are shown.
const CHECK_RUNS: usize = 6;

impl Page<'_> {
    pub fn open_question(&self, question: &Question) -> Result<Markup> {
        let mut changes = Vec::new();
        let mut other_evidence = Vec::new();
        for uri in &question.evidence {
            match self.header.info.secret.verify(uri) {
                Ok(evidence) if matches!(evidence.source, EvidenceSource::Change(_)) => {
                    changes.push(self.workspace.evidence(&evidence)?);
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
                // A person must see all of what they answer, so this is not shortened.
                p class="asked" { (plain(&question.text)) }
            } @else {
                p class="asked" { (prose(question.headline())) }
                (matters(&question.matters))
            }
            @for evidence in other_evidence { (evidence) }
            @if !changes.is_empty() { h3 { "Diff" } }
            @for patch in &changes { (render_patch(patch)) }
            @if let Some(checks) = self.checks(CHECK_RUNS) { h3 { "Test results" } (checks) }
        })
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
