//! Runs the dev tests on the draft, with a timeout short enough that an edit which hangs costs little.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use remit_sdk::{Brief, Failure, Fields, exec, parse};

/// If an edit fixes some tests and leaves at most this many red, those may be flaky.
const MAX_FLAKY_SUSPECTS: usize = 3;
/// How many times such tests are then run with and without the edit, to find out.
const FLAKY_ROUNDS: usize = 12;

type TestNames = BTreeSet<String>;

/// Tries edits against the tests, and learns along the way which tests are flaky.
pub struct Trial {
    commands: Vec<String>,
    /// Red tests that need not turn green: those that the brief excuses, and those that have proved flaky.
    ignored: TestNames,
    /// The tests that were red before any edit.
    targets: TestNames,
    /// Tests that stayed red through all the rounds, so they are not checked for flakiness again.
    not_flaky: TestNames,
    /// How many tests ran before any edit.
    ran: u64,
    /// How long the first run took. It may have had to build everything, so it is used only until there is another.
    first_duration: Option<Duration>,
    /// The longest of the later runs that got as far as running the tests.
    slowest_duration: Option<Duration>,
}

impl Trial {
    /// Runs the tests before any edit. Returns `None` if no test fails.
    pub fn begin(brief: &Brief) -> Result<Option<Self>, Failure> {
        let mut commands: Vec<_> = exec::commands().into_iter().map(|command| command.name).collect();
        if commands.iter().any(|name| name.starts_with("dev-")) {
            commands.retain(|name| name.starts_with("dev-"));
        }
        let listed =
            |key| brief.context.list("checks").iter().flat_map(|check| check.texts(key)).map(str::to_owned).collect();
        let ignored: TestNames = listed("excused");
        let failing: TestNames = listed("failing");
        // The host has run the tests many times, so any other test that fails here is flaky, unless an earlier task
        // added it.
        let builds_on_others = !brief.context.list("after").is_empty();
        if failing.is_empty() && !builds_on_others {
            return Ok(None);
        }
        let mut trial = Self {
            commands,
            ignored,
            targets: TestNames::new(),
            not_flaky: TestNames::new(),
            ran: 0,
            first_duration: None,
            slowest_duration: None,
        };
        let Some(red) = trial.run()? else { return Ok(Some(Self { targets: failing, ..trial })) };
        trial.targets = if red.is_disjoint(&failing) { red } else { &red & &failing };
        Ok(Some(trial).filter(|trial| !trial.targets.is_empty()))
    }

    /// How long one test command may run before it counts as hanging.
    pub fn timeout(&self) -> Duration {
        // Until a run has been timed, allow two minutes.
        self.slowest_duration
            .or(self.first_duration)
            .map_or(Duration::from_secs(120), |usual| usual * 3 + Duration::from_secs(2))
    }

    /// Whether the tests pass with the edit that is in the draft. To check for flaky tests, this calls
    /// `set_edit(false)` to take the edit out, and `set_edit(true)` to put it back.
    pub fn passes(&mut self, set_edit: impl Fn(bool) -> Result<(), Failure>) -> Result<bool, Failure> {
        let Some(mut red) = self.run()? else { return Ok(false) };
        for _ in 0..FLAKY_ROUNDS {
            if red.is_empty()
                || self.targets.is_subset(&red)
                || red.len() > MAX_FLAKY_SUSPECTS
                || !red.is_disjoint(&self.not_flaky)
            {
                return Ok(red.is_empty());
            }
            set_edit(false)?;
            let without = self.run()?;
            set_edit(true)?;
            let Some(with) = self.run()? else { return Ok(false) };
            let was_unusual =
                |test: &String| without.as_ref().is_some_and(|red| red.contains(test) != self.targets.contains(test));
            let flaky: Vec<_> = red.extract_if(.., |test| was_unusual(test) || !with.contains(test)).collect();
            self.ignored.extend(flaky);
        }
        let passes = red.is_empty();
        self.not_flaky.extend(red);
        Ok(passes)
    }

    /// Runs the tests, and returns the red ones that are not ignored. Returns `None` if a command hung, or if fewer
    /// tests ran than before any edit.
    fn run(&mut self) -> Result<Option<TestNames>, Failure> {
        let started = Instant::now();
        let mut red = TestNames::new();
        let mut ran = 0;
        let mut reported = false;
        for command in &self.commands {
            let output = exec::exec_within(command, &[], self.timeout().as_millis() as u64)?;
            let tests = parse(&output.tests);
            if output.timed_out {
                self.first_duration.get_or_insert(Duration::from_secs(5));
                return Ok(None);
            }
            red.extend(tests.texts("failed").into_iter().chain(tests.texts("broken")).map(str::to_owned));
            if tests["reported"] == true {
                ran += tests["passed"].as_u64().unwrap_or_default() + tests.list("failed").len() as u64;
                reported |= tests.list("broken").is_empty();
            }
        }
        let elapsed = started.elapsed();
        match self.first_duration {
            None => {
                self.first_duration = Some(elapsed);
                self.ran = ran;
            }
            Some(_) if reported => self.slowest_duration = self.slowest_duration.max(Some(elapsed)),
            Some(_) => {}
        }
        Ok((ran >= self.ran).then(|| &red - &self.ignored))
    }
}
