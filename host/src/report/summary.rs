//! How a run stands, in a few lines or as the object that `--json` prints.

use anyhow::Result;
use remit_core::journal::Header;
use remit_core::ledger::{Question, Status, Verdict};
use remit_core::types::Millis;
use remit_core::types::text::{self, line};
use remit_store::workspace::Workspace;

use super::{History, elapsed, grouped, tested};

const MAX_LISTED: usize = 12;

/// A question, and the command that answers it.
pub fn question(run: &str, question: &Question) -> String {
    let asker = question.asked_by.as_ref().map_or(String::new(), |role| format!(" from `{role}`"));
    let answer = match &question.choices[..] {
        [] => "--reason TEXT".to_owned(),
        choices => choices
            .iter()
            .map(|choice| shlex::try_quote(&line(choice, 200)).unwrap_or_default().into_owned())
            .collect::<Vec<_>>()
            .join("|"),
    };
    let evidence: String = question
        .evidence
        .iter()
        .take(5)
        .map(|uri| format!("\n  see:    remit evidence {run} '{}'", line(uri, 2000)))
        .collect();
    format!(
        "{} ({}){asker}: {}{evidence}\n  answer: remit answer {run} --question {} {answer}",
        question.id,
        question.decision,
        line(&question.text, usize::MAX),
        question.id
    )
}

pub fn text(header: &Header, history: &History, workspace: &Workspace) -> Result<String> {
    let run = header.info.run.as_str();
    let mut lines = Vec::new();
    let mut section = |label: &str, entries: Vec<String>| {
        let more = entries.len().saturating_sub(MAX_LISTED);
        let shown = entries.into_iter().take(MAX_LISTED).chain((more > 0).then(|| format!("and {more} more")));
        lines.extend(
            shown.enumerate().map(|(index, entry)| format!("  {:<14}{entry}", if index == 0 { label } else { "" })),
        );
    };
    let each = |names: &[String]| names.iter().map(|name| line(name, 200)).collect::<Vec<_>>();
    let Some(outcome) = &history.outcome else {
        let questions: Vec<_> = history.questions().map(|asked| question(run, asked) + "\n\n").collect();
        let state = if questions.is_empty() { "Stopped; nothing is lost." } else { "Waiting for a person." };
        return Ok(format!("{state}\n\n{}Next: remit resume {run}", questions.concat()));
    };
    let (mut next, tested) = (format!("remit log {run}"), history.tested());
    if let Some(published) = &outcome.published {
        section("Branch", vec![format!("{} ({})", published.branch, published.commit.short())]);
        let files = workspace.lines(workspace.tree_of(header.info.fork())?, workspace.tree_of(outcome.head)?)?;
        section(
            "Changed",
            files
                .iter()
                .map(|file| format!("{} (+{} -{})", line(&file.path, 200), file.added.len(), file.removed.len()))
                .collect(),
        );
        // A change this small can be judged at a glance.
        let edits = files
            .iter()
            .flat_map(|file| file.removed.iter().map(|old| ('-', old)).chain(file.added.iter().map(|new| ('+', new))));
        let edits: Vec<_> = edits.take(5).map(|(mark, text)| format!("  {mark} {}", line(text, 100))).collect();
        section("", if edits.len() < 5 { edits } else { Vec::new() });
        let landed = |review: &&remit_core::ledger::Review| {
            history.landed.iter().any(|landed| landed.task == Some(review.subject))
        };
        let approvals = history.reviews.iter().filter(landed).filter_map(|review| match &review.verdict {
            Verdict::Approved { reason } => {
                Some(format!("{} ({}): {}", review.role, review.digest.short(), line(reason, 160)))
            }
            Verdict::Rejected { .. } => None,
        });
        section("Approved by", approvals.collect());
        section(
            "Allowed by",
            history
                .landed
                .iter()
                .filter_map(|landed| Some(format!("{}, for {}", line(landed.consent.as_ref()?, 80), landed.task?)))
                .collect(),
        );
        section("Turned green", each(&published.results.turned_green));
        section("New tests", each(&published.results.added));
        section("Still red", each(&published.results.excused));
        section("Flaky", each(&published.results.flaky));
        if tested.is_none() && published.results.passing > 0 {
            section("Passing", vec![text::count(published.results.passing, "test")]);
        }
        let here = std::env::current_dir().is_ok_and(|here| here.starts_with(&header.root));
        let root = header.root.to_string_lossy();
        let place = if here {
            String::new()
        } else {
            format!("-C {} ", shlex::try_quote(&line(&root, 1000)).unwrap_or_default())
        };
        next = format!("git {place}log -p {}..{}", header.info.fork().short(), published.branch);
    } else {
        section("Reason", outcome.reason.to_string().lines().map(|reason| line(reason, 1500)).collect());
        if outcome.status == Status::AlreadyDone {
            section(
                "Checked",
                vec!["only that the checks pass; if none of them covers the goal, it is the team's word".into()],
            );
        }
        section("Branch", vec!["none was made".into()]);
        if history.tasks.iter().any(|task| task.change.is_some()) {
            next = format!("remit diff {run}, or {next}");
        }
    }
    if let Some(tested) = &tested {
        section("Checks", tested.checks.iter().map(tested::counts).collect());
        if outcome.published.is_none() {
            section("Flaky", tested.checks.iter().flat_map(|check| each(&check.flaky)).collect());
        }
        section(
            "Not opened",
            tested.unopened.as_deref().map_or_else(|| vec!["can't be known on this machine".into()], each),
        );
        section("Assumed", tested.assumptions.iter().map(|assumption| line(assumption, 400)).collect());
    }
    section("Took", vec![took(history, history.now)]);
    let status = outcome.status.to_string();
    let (status, goal) = (format!("{}{}", status[..1].to_uppercase(), &status[1..]), line(&header.info.goal, 100));
    let title = match tested.and_then(|tested| tested.untested).filter(|_| outcome.published.is_some()) {
        Some(untested) => {
            format!("{status}, but {}\n  {:<14}{goal}", line(&tested::warning(&untested), 3000), "Ticket")
        }
        None => format!("{status}: {goal}"),
    };
    Ok(format!("{title}\n{}\nNext: {next}", lines.join("\n")))
}

pub fn took(history: &History, now: Millis) -> String {
    let usage = history.usage();
    let tokens = if usage.tokens() == 0 { String::new() } else { format!(", {} tokens", grouped(usage.tokens())) };
    let cost = usage.cost.map(|cost| format!(" costing {cost:.2}")).unwrap_or_default();
    format!("{}, {}{tokens}{cost}", elapsed(now), text::count(history.tasks.len(), "task"))
}
