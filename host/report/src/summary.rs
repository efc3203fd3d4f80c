//! The few lines that say how a run ended, or what it is waiting for.

use anyhow::Result;
use remit_core::journal::{Header, ReviewedBranch};
use remit_core::ledger::{Participant, Published, Question, Review, RunOutcome, Status, Verdict, Verification};
use remit_core::proof::NOTES_REF;
use remit_core::types::text::{self, one_line};
use remit_core::types::{Millis, ObjectId};
use remit_store::workspace::Workspace;
use serde_json::Value;

use super::review::{Finding, PlacedComment, findings};
use super::{History, Place, cost, elapsed, grouped, question, shell_word, tested, title_of};

/// The most entries under one label. The rest are only counted.
const MAX_LISTED: usize = 12;
/// A change of up to this many lines can be judged at a glance, so the summary shows it.
const MAX_EDITS_SHOWN: usize = 4;

/// The body of a summary: labels, each with a list of entries beside it.
#[derive(Default)]
struct Sections {
    lines: Vec<String>,
}

impl Sections {
    /// Adds nothing if there are no entries.
    fn add(&mut self, label: &str, entries: impl IntoIterator<Item = String>) {
        let mut entries: Vec<_> = entries.into_iter().collect();
        if entries.len() > MAX_LISTED {
            let omitted = entries.len() - MAX_LISTED;
            entries.truncate(MAX_LISTED);
            entries.push(format!("and {omitted} more"));
        }
        for (index, entry) in entries.iter().enumerate() {
            self.lines.push(labelled(if index == 0 { label } else { "" }, entry));
        }
    }

    /// Adds names of tests or files.
    fn add_names<'a>(&mut self, label: &str, names: impl IntoIterator<Item = &'a String>) {
        self.add(label, text::distinct(names).into_iter().map(|name| one_line(name, 200)));
    }
}

fn labelled(label: &str, entry: &str) -> String {
    format!("  {label:<14}{entry}")
}

/// The summary that `remit run` and `remit resume` print. Its last line is the command to run next.
pub fn text(header: &Header, history: &History, workspace: &Workspace, place: Place) -> Result<String> {
    let run = header.info.run.as_str();
    let flags = place.flags_to_go_on(header);
    let Some(outcome) = &history.outcome else {
        let questions: Vec<_> = history.questions().map(|open| question::text(header, open, place) + "\n\n").collect();
        let state = match history.questions().map(Question::is_settled_by_resuming).min() {
            None if history
                .tasks
                .iter()
                .any(|task| task.is_working() && header.team.agent_name(task.role()).is_some()) =>
            {
                "Stopped; the outside agent will start its task again, and nothing else is lost."
            }
            None => "Stopped; nothing is lost.",
            Some(true) => "Waiting for a required review; the work is kept.",
            Some(false) => "Waiting for a person.",
        };
        let mut sections = Sections::default();
        if let Some(branch) = &header.reviewed {
            add_review(&mut sections, branch, header, history, workspace)?;
        }
        let state = [vec![state.to_owned()], sections.lines].concat().join("\n");
        return Ok(format!("{state}\n\n{}Next: remit resume {run}{flags}", questions.concat()));
    };
    let verification = history.tested(header);
    let mut sections = Sections::default();
    if let Some(branch) = &header.reviewed {
        add_review(&mut sections, branch, header, history, workspace)?;
    } else if let Some(published) = &outcome.published {
        sections.add("Branch", [format!("{} ({})", published.branch, published.commit.short())]);
        let why_new = published.new_branch_because.iter();
        sections
            .add("", why_new.map(|reason| format!("It is a new one, because {}", one_line(&reason.to_string(), 400))));
        add_changes(&mut sections, header, outcome.head, workspace)?;
        add_approvals(&mut sections, history);
        if let Some(key) = &published.signed_by {
            let push = format!("git push --atomic origin {} {NOTES_REF}", shell_word(&published.branch, usize::MAX));
            sections.add("Signed by", [key.clone()]);
            if flags.is_empty() {
                sections.add("", [format!("`remit verify` needs the notes too: {push}")]);
            }
        }
        add_test_results(&mut sections, published);
        if verification.is_none() && published.results.passing > 0 {
            sections.add("Passing", [text::count(published.results.passing, "test")]);
        }
    } else {
        sections.add("Reason", outcome.reason.to_string().lines().map(|reason| one_line(reason, 1500)));
        if outcome.status == Status::Achieved {
            sections.add("Output", output_lines(&outcome.output));
        }
        if outcome.status == Status::AlreadyDone {
            let caveat = "only that the checks pass; if none of them covers the goal, it is the team's word";
            sections.add("Checked", [caveat.to_owned()]);
        }
        sections.add("Branch", ["none was made".to_owned()]);
        if !outcome.status.is_success() && history.tasks.iter().any(|task| task.change.is_some()) {
            sections.add("Work", [format!("is kept; carry on with `remit run --from {run}{flags}`")]);
        }
    }
    let lifted = history.disputes.iter().filter_map(|dispute| dispute.question.lifted_by(dispute.ruling.as_ref()?));
    sections.add("Lifted", lifted.map(|task| format!("the rejection of {task}")));
    sections.add("Told", history.told.iter().map(|told| one_line(told, 200)));
    if let Some(verification) = &verification {
        add_verification(&mut sections, outcome, verification);
    }
    sections.add("Policy", header.policies.iter().map(|policy| one_line(&policy.name, 200)));
    sections.add("Agent", outside_agents(header, history));
    sections.add("Took", [took(history, history.now)]);
    sections.add("Cost", cost::lines(header, history));

    let title = title(header, outcome, verification.as_ref());
    let next = place.page(&header.info.run).unwrap_or_else(|| next_command(header, history, outcome, place));
    Ok(format!("{title}\n{}\nNext: {next}", sections.lines.join("\n")))
}

/// The start of each field of a run's output. `--json` has all of it.
pub fn output_lines(output: &Value) -> Vec<String> {
    let show = |value: &Value| one_line(&value.as_str().map_or_else(|| value.to_string(), str::to_owned), 1000);
    match output {
        Value::Null => Vec::new(),
        Value::Object(fields) => {
            fields.iter().map(|(key, value)| format!("{}: {}", one_line(key, 80), show(value))).collect()
        }
        other => vec![show(other)],
    }
}

/// A line for each role that has run an outside agent.
pub fn outside_agents(header: &Header, history: &History) -> Vec<String> {
    let describe = |role: &String| {
        let agent = header.team.agent_name(role)?;
        let tasks: Vec<_> = history.tasks.iter().filter(|task| task.role() == role).collect();
        let turns = tasks.iter().map(|task| task.turns).sum();
        (!tasks.is_empty()).then(|| format!("{agent}, as {role}, in {}", text::count(turns, "turn")))
    };
    header.team.roles.keys().filter_map(describe).collect()
}

/// The status and the goal. If a branch holds untested source, the warning comes before the goal.
fn title(header: &Header, outcome: &RunOutcome, verification: Option<&Verification>) -> String {
    let mut status = outcome.status.to_string();
    status[..1].make_ascii_uppercase();
    let mut goal = title_of(&header.info.goal, 100);
    let mut label = "Ticket";
    if let Some(branch) = &header.reviewed {
        status = if outcome.status.is_success() { "Passed" } else { "Not passed" }.to_owned();
        (label, goal) = ("Branch", format!("{} ({})", one_line(&branch.name, 100), branch.commit.short()));
    }
    match verification.and_then(|verification| verification.untested.as_ref()) {
        Some(untested) if outcome.published.is_some() => {
            format!("{status}, but {}\n{}", one_line(&tested::warning(untested), 3000), labelled(label, &goal))
        }
        _ => format!("{status}: {goal}"),
    }
}

/// Adds what the verifiers and the gate made of a reviewed branch.
fn add_review(
    sections: &mut Sections,
    branch: &ReviewedBranch,
    header: &Header,
    history: &History,
    workspace: &Workspace,
) -> Result<()> {
    sections.add("Base", [format!("{} ({})", one_line(&branch.base_name, 100), header.info.base.short())]);
    if let Some(merged) = &header.info.draft {
        add_changes(sections, header, merged.commit, workspace)?;
    }
    add_approvals(sections, history);
    let lines = |text: &str| text.lines().map(|line| one_line(line, 1500)).collect::<Vec<_>>();
    for Finding { review, comments } in findings(header, history, workspace)? {
        if let Verdict::Rejected { failing_check, what_would_settle_it, .. } = &review.verdict {
            sections
                .add("Rejected by", lines(&format!("{} ({}): {failing_check}", review.role, review.digest.short())));
            sections.add("To settle it", lines(what_would_settle_it));
        }
        for PlacedComment { path, line, removed, code, text } in comments {
            let place = format!("{}:{line}, by {}", one_line(&path, 200), review.role);
            let code = format!("{} {}", if removed { '-' } else { '|' }, one_line(code, 120));
            sections.add("Comment", [place, code].into_iter().chain(lines(text)));
        }
    }
    match history.outcome.as_ref().map(|outcome| (&outcome.published, &outcome.reason)) {
        Some((Some(published), _)) => add_test_results(sections, published),
        Some((None, reason)) if history.reviews.iter().all(Review::is_approval) => {
            sections.add("Reason", lines(&reason.to_string()))
        }
        _ => {}
    }
    Ok(())
}

fn add_changes(sections: &mut Sections, header: &Header, head: ObjectId, workspace: &Workspace) -> Result<()> {
    let files = workspace.changed_lines(workspace.tree_of(header.info.branch_point())?, workspace.tree_of(head)?)?;
    let counts = files
        .iter()
        .map(|file| format!("{} (+{} -{})", one_line(&file.path, 200), file.added.len(), file.removed.len()));
    sections.add("Changed", counts);

    let edited_lines: usize = files.iter().map(|file| file.removed.len() + file.added.len()).sum();
    if edited_lines <= MAX_EDITS_SHOWN {
        for file in &files {
            sections.add("", file.removed.iter().map(|text| format!("  - {}", one_line(text, 100))));
            sections.add("", file.added.iter().map(|text| format!("  + {}", one_line(text, 100))));
        }
    }
    Ok(())
}

/// Each approval on which a change landed, with its reason. That of a component which was then swapped didn't count,
/// and nor did one that its role had to give again.
pub(crate) fn approvals(history: &History) -> impl Iterator<Item = (&Review, &String)> {
    let counted = |review: &Review| {
        let is_reviewer = |one: &Participant| one.name == review.role && one.component == Some(review.digest);
        let landed = history.landed.iter().find(|landed| landed.task == Some(review.subject));
        landed.is_some_and(|landed| landed.participants.is_empty() || landed.participants.iter().any(is_reviewer))
    };
    let is_last = |review: &Review| {
        let last = history
            .reviews
            .iter()
            .rfind(|other| other.is_approval() && (&other.role, other.subject) == (&review.role, review.subject));
        last.is_some_and(|last| last.task == review.task)
    };
    history.reviews.iter().filter_map(move |review| match &review.verdict {
        Verdict::Approved { reason } if counted(review) && is_last(review) => Some((review, reason)),
        _ => None,
    })
}

/// Adds the verifiers that approved the landed changes, and the people who gave permission for them.
fn add_approvals(sections: &mut Sections, history: &History) {
    let by_roles = approvals(history)
        .map(|(review, reason)| format!("{} ({}): {}", review.role, review.digest.short(), one_line(reason, 160)));
    sections.add("Approved by", by_roles.chain(history.people_who_approved().iter().map(|name| one_line(name, 80))));
    // A run under earlier rules has consents that name no matter.
    let for_whole_changes = history.landed.iter().filter(|landed| landed.consents.is_empty());
    let for_whole_changes =
        for_whole_changes.filter_map(|landed| Some((landed.consent.clone()?, landed.task?.to_string())));
    let for_matters = history.consents_used().into_iter().map(|(matter, by)| (by, matter.to_string()));
    sections.add(
        "Allowed by",
        for_whole_changes.chain(for_matters).map(|(by, what)| format!("{}, for {what}", one_line(&by, 80))),
    );
}

fn add_test_results(sections: &mut Sections, published: &Published) {
    sections.add_names("Turned green", &published.results.turned_green);
    sections.add_names("New tests", &published.results.added);
    sections.add_names("Removed tests", &published.results.removed);
    sections.add_names("Still red", &published.results.excused);
    sections.add_names("Flaky", &published.results.flaky);
}

/// Adds what the checks showed, and what they could not show.
fn add_verification(sections: &mut Sections, outcome: &RunOutcome, verification: &Verification) {
    sections.add("Checks", verification.checks.iter().map(tested::counts));
    // A published run lists its flaky tests with its other test results.
    if outcome.published.is_none() {
        sections.add_names("Flaky", verification.checks.iter().flat_map(|check| &check.flaky));
    }
    match &verification.unopened {
        Some(paths) => sections.add_names("Not opened", paths),
        None => sections.add("Not opened", [tested::UNOPENED_UNKNOWN.to_owned()]),
    }
    sections.add("Assumed", verification.assumptions.iter().map(|assumption| one_line(assumption, 400)));
}

/// The command that shows the most about an ended run's work.
fn next_command(header: &Header, history: &History, outcome: &RunOutcome, place: Place) -> String {
    let run = &header.info.run;
    match &outcome.published {
        _ if header.reviewed.is_some() => format!("remit report {run}"),
        Some(published) => {
            let in_repository = matches!(place, Place::Here { folder: Some(own) } if own.starts_with(&header.root));
            let git = if in_repository {
                "git".to_owned()
            } else {
                format!("git -C {}", shell_word(&header.root.to_string_lossy(), 1000))
            };
            format!(
                "{git} log -p {}..{}",
                header.info.branch_point().short(),
                shell_word(&published.branch, usize::MAX)
            )
        }
        None if history.tasks.iter().any(|task| task.change.is_some()) => {
            format!("remit diff {run}, or remit log {run}")
        }
        None => format!("remit log {run}"),
    }
}

/// The time, tasks, tokens and cost so far, such as `12s, 4 tasks, 1,788 tokens`.
pub fn took(history: &History, now: Millis) -> String {
    let usage = history.usage();
    let tokens = if usage.tokens() == 0 { String::new() } else { format!(", {} tokens", grouped(usage.tokens())) };
    let cost = usage.cost.map(|cost| format!(" costing {}", cost::amount(cost))).unwrap_or_default();
    format!("{}, {}{tokens}{cost}", elapsed(now), text::count(history.tasks.len(), "task"))
}
