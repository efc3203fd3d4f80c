//! A landed commit's message. Text from a ticket or a role stays inert, and can't pose as a trailer.

use remit_core::checks::TestState;
use remit_core::journal::Header;
use remit_core::ledger::Approval;
use remit_core::types::text;

use super::CheckVerdict;

const WIDTH: usize = 72;

pub fn write(header: &Header, approval: &Approval, judged: &[CheckVerdict]) -> String {
    let said = |key: &str| approval.output[key].as_str().filter(|text| !text.trim().is_empty());
    let title =
        said("title").or_else(|| approval.goal.lines().find(|line| !line.trim().is_empty())).unwrap_or("Change");
    let mut paragraphs = vec![harmless(&text::line(title.trim_start_matches(['#', ' ']), WIDTH - 1))];
    paragraphs.extend(["root_cause", "summary"].into_iter().filter_map(said).map(wrap));
    let green: Vec<_> =
        judged.iter().filter(|check| check.outcome.reported).flat_map(|check| &check.turned_green).collect();
    paragraphs.extend((!green.is_empty()).then(|| wrap(&format!("Turns green: {}.", text::list(green)))));

    let mut trailers = vec![
        format!("Remit-Run: {}", header.info.run),
        format!("Remit-Author: {} {}", approval.author, approval.author_digest),
    ];
    trailers.extend(
        approval.approvals.iter().map(|review| format!("Remit-Approved-By: {} {}", review.role, review.digest)),
    );
    trailers.extend(approval.consent.iter().map(|person| format!("Remit-Allowed-By: {}", text::line(person, 100))));
    trailers.extend(judged.iter().map(|check| {
        let count = |wanted: fn(TestState) -> bool| check.outcome.with_state(wanted).count();
        let mut result = match (check.outcome.reported, count(TestState::is_red)) {
            (false, 0) => "exit status 0".to_owned(),
            (true, 0) => format!("{} passed", count(|state| state == TestState::Passed)),
            (_, red) => format!("{} passed, {red} still red", count(|state| state == TestState::Passed)),
        };
        let others = [(count(|state| state == TestState::Skipped), "skipped"), (check.outcome.flaky.len(), "flaky")];
        result.extend(others.iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!(", {count} {what}")));
        format!("Remit-Check: {} ({result})", check.name)
    }));
    paragraphs.push(trailers.join("\n"));
    paragraphs.join("\n\n")
}

fn wrap(prose: &str) -> String {
    let options = textwrap::Options::new(WIDTH).break_words(false).word_splitter(textwrap::WordSplitter::NoHyphenation);
    textwrap::wrap(&text::line(prose, 2000), options).iter().map(|line| harmless(line)).collect::<Vec<_>>().join("\n")
}

/// Quotes a line that git or a reader would take for a trailer, or for the start of a patch.
fn harmless(line: &str) -> String {
    let key = line.split_once(':').map(|(key, _)| key.trim()).filter(|key| key.contains('-') && !key.contains(' '));
    if key.is_some() || ["---", "diff -", "Index: "].iter().any(|start| line.starts_with(start)) {
        format!("> {line}")
    } else {
        line.to_owned()
    }
}
