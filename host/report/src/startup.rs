//! Describes what happens before a run's first task, such as setup and the checks on the base.

use remit_core::checks::{EXIT, TestState};
use remit_core::team::SandboxKind;
use remit_core::types::text;
use remit_exec::checks::{is_runner, shell};
use remit_runtime::gate::Baseline;
use remit_runtime::scheduler::StartupStep;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Something to tell the person who waits for a run to begin.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", content = "text", rename_all = "kebab-case")]
pub enum Message {
    Progress(String),
    Note(String),
    Warning(String),
}

pub fn describe(step: StartupStep) -> Vec<Message> {
    use Message::{Note, Progress, Warning};
    vec![match step {
        StartupStep::Note(note) => Note(note.into()),
        StartupStep::Warning(warning) => Warning(warning.into()),
        StartupStep::Compiling(component) if component.bytes.len() > 2 << 20 => {
            Progress(format!("Compiling {}, which takes some seconds and is only done once", component.name))
        }
        StartupStep::Compiling(_) => return Vec::new(),
        StartupStep::Driving(run) => Progress(format!("Run {run}")),
        StartupStep::Checking(SandboxKind::None) => {
            Warning("the team turns the sandbox off: its commands can do all that you can".into())
        }
        StartupStep::Checking(kind) => Progress(format!("Running the checks on the base, under {kind}")),
        StartupStep::SettingUp(command) => {
            Progress(format!("Setting up with `{}`, unless an earlier run has done so", text::one_line(command, 200)))
        }
        StartupStep::RerunningFailures(count) => {
            Progress(format!("  running {} again, in case of flakiness", text::count(count, "failure")))
        }
        StartupStep::StillRunning(time, line) => {
            let printed = if line.is_empty() { "nothing printed yet".to_owned() } else { text::one_line(line, 100) };
            Progress(format!("  still running after {}s: {printed}", time.as_secs()))
        }
        StartupStep::Checked(base) => return describe_baseline(base),
        StartupStep::MayNeedInstall(lines) => Note(format!(
            "if the project's dependencies are missing, install them, or have Remit do so: `remit init` writes this in remit.toml\n\n{lines}"
        )),
        StartupStep::MayNeedBuild(line) => Note(format!(
            "git doesn't track what this project builds, so tests that need it may be skipped. To build it on each tree, `remit init` writes this in remit.toml\n\n[setup]\n{line}\n"
        )),
    }]
}

/// The result of one check on the base, and anything about it that could get in the ticket's way.
fn describe_baseline(base: &Baseline) -> Vec<Message> {
    let outcome = &base.outcome;
    let [passed, failed, skipped, unloaded] =
        [TestState::Passed, TestState::Failed, TestState::Skipped, TestState::Broken]
            .map(|wanted| outcome.count(|state| state == wanted));
    let mut result = if outcome.reported {
        format!("{passed} pass, {failed} fail")
    } else {
        format!("exit status {}", outcome.exit_code.map_or("none".into(), |code| code.to_string()))
    };
    for (count, label) in [(unloaded, "can't load"), (skipped, "skipped"), (outcome.flaky.len(), "flaky")] {
        if count > 0 {
            result += &format!(", {count} {label}");
        }
    }
    let mut messages = vec![Message::Progress(format!("  {}: {result}", text::one_line(&base.command, 100)))];

    // If nothing passes and failing tests don't explain that, the check itself is probably broken.
    let looks_broken =
        passed == 0 && outcome.exit_code != Some(0) && (failed == 0 || unloaded > 0) && outcome.flaky.is_empty();
    if let Some(limit) = outcome.stopped {
        let test = if outcome.still_running.is_empty() {
            "the test after those".to_owned()
        } else {
            text::list(&outcome.still_running)
        };
        messages.push(Message::Warning(format!(
            "{} hangs on the base, and must end for the ticket to be done: {limit}",
            text::one_line(&test, 2000)
        )));
    } else if looks_broken {
        let symptom = match (outcome.reported, failed + skipped) {
            (false, _) => "the check fails, and names no test",
            (true, 0) => "no test ran",
            (true, _) => "no test passed",
        };
        messages.push(Message::Warning(format!(
            "{symptom}. Unless the ticket is meant to fix that, fix the check first: it sees only committed files, and those listed under `carry` in [sandbox]. It ended with:{}",
            last_lines(&outcome.text)
        )));
    } else if outcome.reported && outcome.tests.get(EXIT).is_some_and(|state| state.is_red()) {
        messages.push(Message::Warning(format!(
            "the check fails though no test does, and the ticket isn't done until it passes. It ended with:{}",
            last_lines(&outcome.text)
        )));
    }
    if !outcome.flaky.is_empty() {
        messages.push(Message::Note(format!(
            "these are flaky, and count neither for a change nor against it: {}",
            text::one_line(&text::list(&outcome.flaky), 2000)
        )));
    }
    if !outcome.reported && !shell::parse(&base.command).iter().any(is_runner) {
        messages.push(Message::Note(
            "that check named no tests, so only its exit status counts. This is weaker: a deleted test goes unnoticed. See `report` in docs/checks.md".into(),
        ));
    }
    messages
}

/// The last ten lines of output that are not blank, each quoted on a new line.
fn last_lines(output: &str) -> String {
    let lines: Vec<_> = output.lines().filter(|line| !line.trim().is_empty()).collect();
    lines[lines.len().saturating_sub(10)..].iter().map(|line| format!("\n  | {}", text::one_line(line, 160))).collect()
}
