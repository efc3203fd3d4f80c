//! Writes the message of a landed commit. Text from a ticket or a role is quoted where it could pass for a trailer.

use std::collections::BTreeSet;

use remit_core::checks::{CommandResult, TestState};
use remit_core::consent::Consent;
use remit_core::journal::Header;
use remit_core::ledger::{ApprovedChange, Landed};
use remit_core::types::text;

use super::CheckVerdict;

const WIDTH: usize = 72;

/// Returns the message: a title, the author's explanation, the tests that turned green, and trailers.
pub fn write(header: &Header, approval: &ApprovedChange, verdicts: &[CheckVerdict], landed: &Landed) -> String {
    let output_field = |key: &str| approval.output[key].as_str().filter(|text| !text.trim().is_empty());
    let goal_line = || approval.goal.lines().find(|line| !line.trim().is_empty());
    let title = output_field("title").or_else(goal_line).unwrap_or("Change");
    let title = text::one_line(&inert(header, title.trim_start_matches(['#', ' '])), WIDTH - 1);
    let mut paragraphs = vec![quote_if_special(&title)];
    paragraphs.extend(
        ["root_cause", "summary"].into_iter().filter_map(output_field).map(|field| wrap(&inert(header, field))),
    );

    let reporting = verdicts.iter().filter(|check| check.outcome.reported);
    let green = text::distinct(reporting.flat_map(|check| &check.turned_green));
    if !green.is_empty() {
        paragraphs.push(wrap(&inert(header, &format!("Turns green: {}.", text::list(green)))));
    }

    paragraphs.push(inert(header, &trailers(header, approval, verdicts, landed).join("\n")));
    paragraphs.join("\n\n")
}

/// Part of a commit's message. If the commit is for a forge, it is made to mention nobody and close nothing.
pub fn inert(header: &Header, words: &str) -> String {
    if header.forge.is_some() { text::without_references(words) } else { words.to_owned() }
}

fn trailers(header: &Header, approval: &ApprovedChange, verdicts: &[CheckVerdict], landed: &Landed) -> Vec<String> {
    let mut trailers = vec![
        format!("Remit-Run: {}", header.info.run),
        format!("Remit-Author: {} {}", approval.author, approval.author_digest),
    ];
    trailers.extend(header.team.agent_name(&approval.author).map(|agent| format!("Remit-Agent: {agent}")));
    for review in &approval.approvals {
        trailers.push(format!("Remit-Approved-By: {} {}", review.role, review.digest));
    }
    trailers.extend(approval.people.iter().map(|person| format!("Remit-Approved-By: {person}")));
    if let Some(person) = &landed.consent {
        trailers.push(format!("Remit-Allowed-By: {}", text::one_line(person, 100)));
    }
    trailers.extend(BTreeSet::from_iter(landed.consents.iter().map(consent_trailer)));
    for check in verdicts {
        trailers.push(format!("Remit-Check: {} ({})", check.name, summarize(&check.outcome)));
    }
    trailers
}

pub fn consent_trailer(consent: &Consent) -> String {
    format!("Remit-Consent: {} by {}", consent.shown.matter, consent.by)
}

/// Counts a check's tests, as in `12 passed, 1 skipped`.
fn summarize(outcome: &CommandResult) -> String {
    let passed = outcome.with_state(|state| state == TestState::Passed).count();
    let red = outcome.with_state(TestState::is_red).count();
    let skipped = outcome.with_state(|state| state == TestState::Skipped).count();
    let mut summary = match (outcome.reported, red) {
        (false, 0) => "exit status 0".to_owned(),
        (true, 0) => format!("{passed} passed"),
        _ => format!("{passed} passed, {red} still red"),
    };
    for (count, label) in [(skipped, "skipped"), (outcome.flaky.len(), "flaky")] {
        if count > 0 {
            summary.push_str(&format!(", {count} {label}"));
        }
    }
    summary
}

/// Outside text as one paragraph of a message, in which no line can pass for a trailer.
pub fn wrap(prose: &str) -> String {
    let options = textwrap::Options::new(WIDTH).break_words(false).word_splitter(textwrap::WordSplitter::NoHyphenation);
    textwrap::wrap(&text::one_line(prose, 2000), options)
        .iter()
        .map(|line| quote_if_special(line))
        .collect::<Vec<_>>()
        .join("\n")
}

/// Quotes a line that git or a reader would take for a trailer, or for the start of a patch.
fn quote_if_special(line: &str) -> String {
    let key = line.split_once(':').map(|(key, _)| key.trim()).filter(|key| key.contains('-') && !key.contains(' '));
    if key.is_some() || ["---", "diff -", "Index: "].iter().any(|start| line.starts_with(start)) {
        format!("> {line}")
    } else {
        line.to_owned()
    }
}
