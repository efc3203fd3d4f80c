//! Prepares a run for its first task: sets up the environment, and runs the checks on the base.

use std::convert::Infallible;
use std::time::{Duration, Instant};

use anyhow::Result;
use remit_exec::checks::Runner;

use super::{Observer, StartupStep};
use crate::gate::{Baseline, Checker};

/// The shortest and the longest time between two reports that the work is still going on.
const MIN_PROGRESS_INTERVAL: Duration = Duration::from_secs(3);
const MAX_PROGRESS_INTERVAL: Duration = Duration::from_secs(60);

/// Sets up the environment and runs the checks on the base, while keeping `observer` informed.
pub async fn check(checker: &Checker, must_pass: &[String], observer: &Observer) -> Result<Vec<Baseline>> {
    let Some(runner) = &checker.runner else { return Ok(Vec::new()) };
    let baselines = tokio::select! {
        baselines = set_up_and_check(checker, runner, must_pass, observer) => baselines?,
        never = report_progress(runner, observer) => match never {},
    };
    report_results(checker, &baselines, observer)?;
    Ok(baselines)
}

async fn set_up_and_check(
    checker: &Checker,
    runner: &Runner,
    must_pass: &[String],
    observer: &Observer,
) -> Result<Vec<Baseline>> {
    let setup = &checker.team.spec.setup;
    if runner.would_run(setup)
        && let Some(command) = &setup.command
    {
        observer.notify(StartupStep::SettingUp(command));
    }
    checker.environment().await?;
    if !checker.team.checks.is_empty() {
        observer.notify(StartupStep::Checking(runner.sandbox.kind()));
    }
    checker.baseline(must_pass, |count| observer.notify(StartupStep::RerunningFailures(count))).await
}

/// Reports the latest output until it is dropped: often at first, and then once a minute.
async fn report_progress(runner: &Runner, observer: &Observer) -> Infallible {
    let started = Instant::now();
    loop {
        tokio::time::sleep(started.elapsed().clamp(MIN_PROGRESS_INTERVAL, MAX_PROGRESS_INTERVAL)).await;
        observer.notify(StartupStep::StillRunning(started.elapsed(), &runner.latest_output()));
    }
}

/// Reports each check's result, and suggests `[setup]` lines if the tests seem to need an install or a build.
fn report_results(checker: &Checker, baselines: &[Baseline], observer: &Observer) -> Result<()> {
    for baseline in baselines {
        observer.notify(StartupStep::Checked(baseline));
        if baseline.may_lack_dependencies()
            && let Some(check) = checker.team.checks.get(&baseline.name)
            && let Some(lines) = checker.proposed_install(check)?
        {
            observer.notify(StartupStep::MayNeedInstall(&lines));
        }
    }
    let may_need_build =
        baselines.iter().any(|baseline| baseline.has_skipped_tests() || baseline.may_lack_dependencies());
    if may_need_build && let Some(line) = checker.proposed_build()? {
        observer.notify(StartupStep::MayNeedBuild(&line));
    }
    Ok(())
}
