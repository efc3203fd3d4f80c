//! Lays out a question for a person: what is asked, and then the commands that answer it.

use remit_core::consent::RaisedMatter;
use remit_core::journal::Header;
use remit_core::ledger::{LIFT, Question};
use remit_core::types::RunId;
use remit_core::types::text::one_line;

use super::{Place, shell_word, table};

const MAX_EVIDENCE: usize = 5;
/// A longer entry of what changed gets a line to itself, so that it doesn't push every reason off the screen.
const MAX_COLUMN_CHARS: usize = 60;

pub fn text(header: &Header, question: &Question, place: Place) -> String {
    let needs_key =
        matches!(place, Place::Here { .. }) && header.restore_team().is_ok_and(|team| team.people.is_some());
    lay_out(&header.info.run, question, place, needs_key)
}

/// For a run on the server at `url`, whose journal the caller doesn't have.
pub fn text_on_server(run: &RunId, question: &Question, url: &str) -> String {
    lay_out(run, question, Place::Server(url), false)
}

fn lay_out(run: &RunId, question: &Question, place: Place, needs_key: bool) -> String {
    let Question { id, decision, .. } = question;
    let asker = question.asked_by.as_ref().map_or(String::new(), |role| format!(" from `{role}`"));
    let mut lines = Vec::new();
    if question.matters.is_empty() {
        lines.push(format!("{id} ({decision}){asker}: {}", one_line(&question.text, usize::MAX)));
    } else {
        lines.push(format!("{id} ({decision}): {}\n", one_line(question.headline(), usize::MAX)));
        lines.extend(matters_table(&question.matters).lines().map(|row| format!("  {row}")));
        lines.push(String::new());
    }

    if let Some(page) = place.page(run) {
        lines.push(format!("  To see it, and answer it there:\n    {page}"));
    } else if !question.evidence.is_empty() {
        lines.push("  To see it:".to_owned());
        let evidence = question.evidence.iter().take(MAX_EVIDENCE);
        lines.extend(evidence.map(|uri| format!("    remit evidence {run} '{}'", one_line(uri, 2000))));
    } else if !question.matters.is_empty() {
        lines.push(format!("  To see it:\n    remit diff {run}"));
    }
    let flag = if needs_key { " --identity YOUR_KEY".into() } else { place.flag() };
    let command = format!("    remit answer {run} --question {id}{flag}");
    if question.choices.is_empty() {
        lines.push("  To answer:".to_owned());
        lines.push(format!("{command} --reason 'YOUR ANSWER'"));
    } else {
        lines.push("  To answer, with --reason TEXT if you like:".to_owned());
    }
    for choice in question.choices.iter().filter(|choice| question.lifts.is_none() || *choice != LIFT) {
        // A choice must not be taken for a flag.
        let separator = if choice.starts_with('-') { " --" } else { "" };
        lines.push(format!("{command}{separator} {}", shell_word(choice, usize::MAX)));
    }
    if let Some(task) = question.lifts {
        lines.push(format!("  To lift the rejection of {task}, and have it reviewed again:"));
        lines.push(format!("{command} {LIFT}"));
    }
    lines.join("\n")
}

/// What changed, beside why it needs consent. Consent covers only what is shown, so no row is left out.
fn matters_table(matters: &[RaisedMatter]) -> String {
    let mut rows = vec![["Matter", "What changed", "Why it needs a person"].map(str::to_owned).to_vec()];
    for raised in matters {
        let mut matter = raised.matter.to_string();
        let mut concerns: Vec<_> = raised.concerns.iter().collect();
        concerns.sort_by_key(|concern| concern.cause);
        for group in concerns.chunk_by(|a, b| a.cause == b.cause) {
            let mut why = Some(group[0].cause.to_string());
            for concern in group {
                let what = one_line(&concern.to_string(), usize::MAX);
                let fits = what.chars().count() <= MAX_COLUMN_CHARS;
                rows.push([std::mem::take(&mut matter), what].into_iter().chain(why.take_if(|_| fits)).collect());
            }
            rows.extend(why.map(|why| vec![String::new(), String::new(), why]));
        }
        let mut why = Some("with consent, later changes are held to these".to_owned());
        for file in &raised.files {
            rows.push(
                [String::new(), format!("edits {}", one_line(file, usize::MAX))]
                    .into_iter()
                    .chain(why.take())
                    .collect(),
            );
        }
    }
    table(&rows)
}
