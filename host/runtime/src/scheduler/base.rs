//! What comes before the first task: making the environment, and checking the base.

use std::time::{Duration, Instant};

use anyhow::Result;

use super::{Observer, StartupStep};
use crate::gate::{Baseline, Checker};

/// Makes the environment, and runs the checks on the base.
pub async fn check(checker: &Checker, must_pass: &[String], observer: &Observer) -> Result<Vec<Baseline>> {
    let Some(runner) = &checker.runner else { return Ok(Vec::new()) };
    let work = async {
        if let Some(command) =
            checker.team.spec.setup.command.as_ref().filter(|_| runner.would_run(&checker.team.spec.setup))
        {
            observer.tell(StartupStep::SettingUp(command));
        }
        checker.environment().await?;
        if !checker.team.checks.is_empty() {
            observer.tell(StartupStep::Checking(runner.sandbox.kind()));
        }
        checker.baseline(must_pass, |count| observer.tell(StartupStep::RunningAgain(count))).await
    };
    let started = Instant::now();
    let keep_telling = async {
        loop {
            // Often at first, and then once a minute.
            tokio::time::sleep(started.elapsed().clamp(Duration::from_secs(3), Duration::from_secs(60))).await;
            observer.tell(StartupStep::Waiting(started.elapsed(), &runner.latest_output()));
        }
    };
    let baselines = tokio::select! {
        baselines = work => baselines?,
        never = keep_telling => never,
    };
    for baseline in &baselines {
        observer.tell(StartupStep::Checked(baseline));
        let check = checker.team.checks.get(&baseline.name).filter(|_| baseline.may_lack_dependencies());
        if let Some(lines) = check.map(|check| checker.proposed_install(check)).transpose()?.flatten() {
            observer.tell(StartupStep::MayNeedInstall(&lines));
        }
    }
    if baselines.iter().any(|baseline| baseline.has_skipped_tests() || baseline.may_lack_dependencies()) {
        checker.proposed_build()?.iter().for_each(|line| observer.tell(StartupStep::MayNeedBuild(line)));
    }
    Ok(baselines)
}
