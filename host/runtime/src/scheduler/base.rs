//! What comes before the first task: making the environment, and checking the base.

use std::time::{Duration, Instant};

use anyhow::Result;
use remit_core::team::SandboxKind;

use super::Component;
use crate::gate::{Baseline, Checker};

/// What is going on before the first task.
pub enum Step<'a> {
    Compiling(&'a Component),
    SettingUp(&'a str),
    Checking(SandboxKind),
    /// So many tests failed, and are run again to see whether they do so steadily.
    RunningAgain(usize),
    /// It takes a while, and this is the last line that a command printed.
    Waiting(Duration, &'a str),
    Checked(&'a Baseline),
    /// These lines of a team file would install what the tests seem to lack.
    MayNeedInstall(&'a str),
    /// This line of `[setup]` would build what some tests may have been skipped for.
    MayNeedBuild(&'a str),
}

pub async fn check(
    checker: &Checker,
    must_pass: &[String],
    tell: &(impl Fn(Step) + Sync + ?Sized),
) -> Result<Vec<Baseline>> {
    let Some(runner) = &checker.runner else { return Ok(Vec::new()) };
    let work = async {
        if let Some(command) =
            checker.team.spec.setup.command.as_ref().filter(|_| runner.would_run(&checker.team.spec.setup))
        {
            tell(Step::SettingUp(command));
        }
        checker.environment().await?;
        if !checker.team.checks.is_empty() {
            tell(Step::Checking(runner.sandbox.kind()));
        }
        checker.baseline(must_pass, |count| tell(Step::RunningAgain(count))).await
    };
    let started = Instant::now();
    let keep_telling = async {
        loop {
            // Often at first, and then once a minute.
            tokio::time::sleep(started.elapsed().clamp(Duration::from_secs(3), Duration::from_secs(60))).await;
            tell(Step::Waiting(started.elapsed(), &runner.latest_output()));
        }
    };
    let baselines = tokio::select! {
        baselines = work => baselines?,
        never = keep_telling => never,
    };
    for baseline in &baselines {
        tell(Step::Checked(baseline));
        let check = checker.team.checks.get(&baseline.name).filter(|_| baseline.may_lack_dependencies());
        if let Some(lines) = check.map(|check| checker.proposed_install(check)).transpose()?.flatten() {
            tell(Step::MayNeedInstall(&lines));
        }
    }
    if baselines.iter().any(|baseline| baseline.has_skipped_tests() || baseline.may_lack_dependencies()) {
        checker.proposed_build()?.iter().for_each(|line| tell(Step::MayNeedBuild(line)));
    }
    Ok(baselines)
}
