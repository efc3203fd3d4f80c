//! The comments that Remit posts on an issue or a pull request. `page` is the address of the run's page.

use remit_core::env::HostEnv;
use remit_core::journal::Header;
use remit_core::ledger::{Question, Verdict};

use super::pull_request::{person, results};
use super::{Facts, block, code};
use crate::History;
use crate::review::{Finding, PlacedComment};

const MAX_QUOTED_BYTES: usize = 4000;

/// Says that a question waits, and where to answer it.
pub fn question(question: &Question, page: &str) -> String {
    let whom = question.person.as_deref().map_or_else(|| "a person".to_owned(), person);
    let mut matters = Facts::default();
    for raised in &question.matters {
        let concerns = raised.concerns.iter().map(|concern| code(&format!("{concern} ({})", concern.cause), 400));
        matters.add(raised.matter.name(), concerns);
    }
    let asked = if question.matters.is_empty() { &question.text } else { question.headline() };
    let parts = [
        format!("Remit has a question for {whom}."),
        block(asked, MAX_QUOTED_BYTES),
        matters.text(),
        format!("[See the change and answer it]({page}). A reply here is not read."),
    ];
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n")
}

/// Says how a run ended or why it stopped. `headline` is Remit's own Markdown.
pub fn ending(headline: &str, reason: Option<&str>, page: &str) -> String {
    let reason = reason.map(|reason| block(reason, MAX_QUOTED_BYTES) + "\n\n").unwrap_or_default();
    format!("{headline}\n\n{reason}[See the run]({page}).")
}

/// A review that has ended.
pub struct EndedReview<'a> {
    pub header: &'a Header,
    pub history: &'a History,
    pub findings: &'a [Finding<'a>],
    /// The end of what each failing check printed.
    pub outputs: &'a [String],
    pub env: &'a HostEnv,
}

/// Sums a review up. With `with_comments`, it has the comments on lines too.
pub fn review(ended: &EndedReview, with_comments: bool, page: &str) -> String {
    let EndedReview { header, history, findings, outputs, env } = *ended;
    let outcome = history.outcome.as_ref();
    let commit = header.reviewed.as_ref().map(|branch| branch.commit.to_string()).unwrap_or_default();
    let verdict = if outcome.is_some_and(|end| end.status.is_success()) { "passed" } else { "did not pass" };
    let mut parts = vec![format!("{commit} **{verdict}** [Remit's review]({page}).")];
    for Finding { review, comments } in findings {
        if let Verdict::Rejected { failing_check, what_would_settle_it, .. } = &review.verdict {
            parts.push(format!("`{}` rejects it:", review.role));
            parts.push(block(&format!("{failing_check}\n\nTo settle it: {what_would_settle_it}"), MAX_QUOTED_BYTES));
        }
        for comment in comments.iter().filter(|_| with_comments) {
            parts.push(format!(
                "At {}, {}",
                code(&format!("{}:{}", comment.path, comment.line), 300),
                review_comment(&review.role, comment)
            ));
        }
    }
    match outcome.map(|end| (&end.published, &end.reason)) {
        Some((Some(published), _)) => parts.push(results(header, history, published, None, env)),
        Some((None, reason)) if findings.iter().all(|finding| finding.review.is_approval()) => {
            parts.push(block(&reason.to_string(), MAX_QUOTED_BYTES));
        }
        _ => {}
    }
    parts.extend(outputs.iter().filter(|_| history.landed.is_empty()).map(|output| block(output, MAX_QUOTED_BYTES)));
    parts.join("\n\n")
}

/// A verifier's comment on a line.
pub fn review_comment(role: &str, comment: &PlacedComment) -> String {
    let about =
        if comment.removed { format!(", of the removed line {}", code(comment.code, 200)) } else { String::new() };
    format!("`{role}` says{about}:\n\n{}", block(comment.text, MAX_QUOTED_BYTES))
}
