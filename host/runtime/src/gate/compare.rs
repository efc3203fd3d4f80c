//! One check on two trees, with what differs by chance taken out: names that vary, and flaky tests.

use std::collections::BTreeSet;

use anyhow::Result;
use remit_core::checks::{CommandResult, EXIT, Tallies, Tally, TestState};
use remit_core::team::Rules;
use remit_core::types::text;
use remit_exec::checks::{is_script, unnumbered};

use super::Checker;
use super::baseline::is_named;
use super::checker::{CheckRun, Target};
use super::flaky::{Side, Until, failures, green_runs, red_runs};
use super::identity::{Names, vanished};

/// A test that is red in all its runs on one tree, and flaky on the other, gets this many times its runs.
const IN_DOUBT: u32 = 3;

/// Which of the base's red tests the ticket is about.
pub struct Wanted<'a> {
    /// Red on the base, and may stay so.
    pub excused: &'a BTreeSet<String>,
    pub must_pass: &'a [String],
}

pub struct Comparison {
    /// A flaky test is in neither's `tests`, and is named in `after.flaky`.
    pub before: CommandResult,
    pub after: CommandResult,
    pub excused: BTreeSet<String>,
    /// These were taken to be steadily red, and have turned out to be flaky.
    pub by_chance: Vec<String>,
    /// What the result rests on that was not shown.
    pub assumptions: Vec<String>,
}

/// What running a test again has shown.
#[derive(Clone, Copy, PartialEq)]
enum Finding {
    /// It is as the first runs had it.
    Steady,
    Flaky,
    /// It seemed steadily red before, and is flaky.
    ByChance,
    /// It passes only at times, and the change is to answer for that.
    Unreliable,
    /// It was flaky, the ticket names it, and it no longer is.
    Steadied,
}

impl Checker {
    pub(super) async fn compare(
        &self,
        name: &str,
        before: Target,
        after: Target,
        wanted: &Wanted<'_>,
    ) -> Result<Comparison> {
        let (old, new) = (self.check_run(name, before)?, self.check_run(name, after)?);
        let mut has_looked_further = false;
        loop {
            let mut before = self.run_past_flaky_obstacles(old, wanted.excused).await?;
            let mut after = self.run_past_flaky_obstacles(new, wanted.excused).await?;
            let mut excused = wanted.excused.clone();
            if self.team.rules == Rules::V1 {
                return Ok(Comparison { before, after, excused, by_chance: Vec::new(), assumptions: Vec::new() });
            }
            let names = self.names(old, new, &before, &after).await?;
            (before.tests, after.tests) = (names.apply(&before.tests), names.apply(&after.tests));
            let renamed: BTreeSet<_> = excused.iter().filter_map(|test| names.standing_for(test)).collect();
            excused.extend(
                before.with_state(TestState::is_red).filter(|test| renamed.contains(unnumbered(test))).cloned(),
            );
            let assumptions = Vec::from_iter(allow_for_the_unseen(&mut before, &after));

            let old_side = Side { check_run: old, outcome: &before, names: &names };
            let new_side = Side { check_run: new, outcome: &after, names: &names };
            let (then, now) = self.sample_alike(old_side, new_side, &Wanted { excused: &excused, ..*wanted }).await?;
            // A test that is flaky on either tree can have held up this run.
            let known: Tallies = then
                .iter()
                .chain(&now)
                .filter(|(_, tally)| tally.is_flaky())
                .map(|(test, tally)| (test.clone(), *tally))
                .collect();
            if !std::mem::replace(&mut has_looked_further, true) && self.pass_flaky_failures(new_side, &known).await? {
                continue;
            }
            let only_before: Vec<_> = before.flaky.iter().filter(|name| !after.flaky.contains(name)).cloned().collect();
            after.flaky.extend(only_before);
            let compared = Comparison { before, after, excused, by_chance: Vec::new(), assumptions };
            return Ok(compared.settled(&then, &now, red_runs(new.check), wanted.must_pass));
        }
    }

    /// Where tests seem to have vanished, second runs show whether their names vary by themselves.
    async fn names(
        &self,
        old: CheckRun<'_>,
        new: CheckRun<'_>,
        before: &CommandResult,
        after: &CommandResult,
    ) -> Result<Names> {
        let mut names = Names::default();
        let has_new_names =
            after.tests.iter().any(|(test, state)| *state != TestState::Broken && !before.tests.contains_key(test));
        if !has_new_names || after.stopped.is_some() {
            return Ok(names);
        }
        names.learn_places(&before.tests, &after.tests);
        for (check_run, first) in [(old, before), (new, after)].into_iter().filter(|(_, first)| first.stopped.is_none())
        {
            if vanished(&names.apply(&before.tests), &names.apply(&after.tests)).any(|test| test != EXIT) {
                names.learn_values(&first.tests, &self.run_again(check_run).await?.tests);
            }
        }
        Ok(names)
    }

    /// A test that needs whole runs on one side gets them on the other too, or its rates can't be compared.
    async fn sample_alike(&self, old: Side<'_>, new: Side<'_>, wanted: &Wanted<'_>) -> Result<(Tallies, Tallies)> {
        let (then, now) = self.sample_both(old, new, wanted).await?;
        let whole = then.iter().chain(&now).filter(|(_, tally)| tally.needs_whole_runs());
        let whole: BTreeSet<_> = whole.map(|(test, _)| test.clone()).collect();
        if whole.is_empty() {
            return Ok((then, now));
        }
        self.count_only_whole_runs(old, &whole).await?;
        self.count_only_whole_runs(new, &whole).await?;
        self.sample_both(old, new, wanted).await
    }

    /// Runs again each test whose result would count for or against the change.
    async fn sample_both(&self, old: Side<'_>, new: Side<'_>, wanted: &Wanted<'_>) -> Result<(Tallies, Tallies)> {
        let (red, green) = (red_runs(new.check_run.check), green_runs(new.check_run.check));
        let passes = |side: Side, test: &String| side.outcome.tests.get(test) == Some(&TestState::Passed);
        let tally = |tallies: &Tallies, test: &String| tallies.get(test).copied().unwrap_or_default();
        let those = |tests: &BTreeSet<String>, keep: &(dyn Fn(&String) -> bool + Sync)| {
            tests.iter().filter(|test| keep(test)).cloned().collect::<BTreeSet<_>>()
        };

        let failing = those(&failures(new.outcome), &|test| !wanted.excused.contains(test));
        let mut mended = those(&failures(old.outcome), &|test| passes(new, test));
        self.sample(old, &mended, red, Until::Flaky).await?;
        let then = self.sample(old, &those(&failing, &|test| passes(old, test)), green, Until::Flaky).await?;

        // What is new, or hung or could not load before, has passed only once.
        let has_come_to_light = new.outcome.broken() < old.outcome.broken();
        let is_untried = |test: &&String| match old.outcome.tests.get(*test) {
            Some(state) => has_come_to_light && state.is_red(),
            None => *test != EXIT,
        };
        mended.extend(new.outcome.with_state(|state| state == TestState::Passed).filter(is_untried).cloned());
        self.sample(new, &those(&mended, &|test| !tally(&then, test).is_flaky()), green, Until::Flaky).await?;
        let now = self.sample(new, &failing, red, Until::Flaky).await?;

        // It passed at least at times, and now mostly fails: that takes both rates to judge.
        let may_be_worse = those(&failing, &|test| {
            let (then, now) = (tally(&then, test), tally(&now, test));
            then.passed > 0
                && (then.is_flaky() || now.is_flaky())
                && now.passed <= now.failed
                && !(then.is_flaky() && now.is_flaky())
        });
        let then = self.sample(old, &may_be_worse, red, Until::Counted).await?;
        self.sample(new, &may_be_worse, red, Until::Counted).await?;

        let may_be_broken = those(&failing, &|test| tally(&then, test).is_flaky() && tally(&now, test).passed == 0);
        let now = self.sample(new, &may_be_broken, red * IN_DOUBT, Until::Flaky).await?;

        let in_doubt = those(&failures(old.outcome), &|test| tally(&now, test).is_flaky());
        let then = self.sample(old, &in_doubt, red * IN_DOUBT, Until::Flaky).await?;
        let to_steady = then.iter().filter(|(test, tally)| tally.is_flaky() && is_named(wanted.must_pass, test));
        let now =
            self.sample(new, &to_steady.map(|(test, _)| test.clone()).collect(), red * IN_DOUBT, Until::Flaky).await?;
        Ok((then, now))
    }
}

/// Fills in what a run could not show, so that the change gets neither credit nor blame for it. Returns what
/// that takes for granted.
fn allow_for_the_unseen(before: &mut CommandResult, after: &CommandResult) -> Option<String> {
    let is_new = |test: &String| !before.tests.contains_key(test);
    let new: Vec<_> = after.tests.iter().filter(|(test, state)| is_new(test) && !state.is_red()).collect();
    // Node counts a file with no tests as one, until it has some.
    if !new.is_empty() {
        before
            .tests
            .retain(|test, state| !(is_script(test) && *state == TestState::Passed) || after.tests.contains_key(test));
    }
    // These waited behind a test that hung. Where only its file is known, any that now passes may be that test.
    if !before.hung {
        return None;
    }
    let is_named = before.unended.iter().any(|test| before.tests.get(test) == Some(&TestState::Failed));
    let waited = new.iter().filter(|(_, state)| is_named || **state == TestState::Skipped);
    before.tests.extend(waited.map(|(test, state)| ((*test).clone(), **state)));
    let skipped: Vec<_> = new.iter().filter(|(_, state)| **state == TestState::Skipped).map(|(test, _)| test).collect();
    (!skipped.is_empty()).then(|| {
        format!(
            "These waited behind a test that hung, and the change is not why they are skipped: {}.",
            text::list(skipped)
        )
    })
}

impl Comparison {
    fn settled(mut self, then: &Tallies, now: &Tallies, red_runs: u32, must_pass: &[String]) -> Self {
        let mut cut_short = Vec::new();
        let mut never_passed = Vec::new();
        for test in then.keys().chain(now.keys()).collect::<BTreeSet<_>>() {
            let [then, now] = [then, now].map(|tallies| tallies.get(test).copied().unwrap_or_default());
            let finding = self.finding(test, then, now, red_runs, is_named(must_pass, test));
            match finding {
                Finding::Steady => {}
                Finding::Flaky | Finding::ByChance => {
                    self.before.tests.remove(test);
                    self.after.tests.remove(test);
                }
                Finding::Unreliable => {
                    let red = if test == EXIT { TestState::Broken } else { TestState::Failed };
                    self.after.tests.insert(test.clone(), red);
                    // One that passed at times before has been made worse, unless the ticket is to make it steady.
                    if then.passed > 0 {
                        self.before
                            .tests
                            .insert(test.clone(), if is_named(must_pass, test) { red } else { TestState::Passed });
                    }
                }
                Finding::Steadied => _ = self.before.tests.insert(test.clone(), TestState::Failed),
            }
            self.by_chance.extend((finding == Finding::ByChance).then(|| test.clone()));
            self.after.flaky.extend((!matches!(finding, Finding::Steady | Finding::Steadied)).then(|| test.clone()));
            cut_short.extend((finding == Finding::Steady && (then.is_cut_short || now.is_cut_short)).then_some(test));
            never_passed.extend((finding == Finding::Flaky && now.failed > 0 && now.passed == 0).then_some(test));
        }
        if !never_passed.is_empty() {
            let tests = text::list(never_passed);
            self.assumptions.push(format!(
                "These flaky tests are not broken, though they passed in none of the runs that there was time for: {tests}."
            ));
        }
        if !cut_short.is_empty() {
            let tests = text::list(cut_short);
            self.assumptions.push(format!(
                "These are not flaky, though the check is too slow to run them as often as `retries` asks: {tests}."
            ));
        }
        self
    }

    fn finding(&self, test: &String, then: Tally, now: Tally, red_runs: u32, must_pass: bool) -> Finding {
        let has_result = matches!(self.after.tests.get(test), Some(TestState::Passed | TestState::Failed))
            || (test == EXIT && !self.after.reported);
        let is_added = !self.before.tests.contains_key(test) && self.after.broken() >= self.before.broken();
        let was_red = self.before.tests.get(test).is_some_and(|state| state.is_red());
        match (then.is_flaky(), now.is_flaky()) {
            (false, false) => Finding::Steady,
            _ if !has_result || self.after.stopped.is_some() || self.after.build_failed => Finding::Steady,
            (true, false) if must_pass && now.failed == 0 => Finding::Steadied,
            _ if must_pass || is_added || now.is_worse_than(then) => Finding::Unreliable,
            // It passed at times, and now never does. Where that is the whole check, no run of it has passed.
            (true, false) if now.passed == 0 && (now.failed > red_runs || (test == EXIT && now.failed > 0)) => {
                Finding::Unreliable
            }
            (false, true) if was_red => Finding::Unreliable,
            (true, _) if was_red && then.runs() > red_runs => Finding::ByChance,
            _ => Finding::Flaky,
        }
    }
}
