//! Running the dev tests on the draft, with no more patience than an edit that doesn't hang needs.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use remit_sdk::{Brief, Failure, Fields, exec, parse};

/// An edit that mends something, and leaves at most this many tests red, may owe those to chance.
const MOST_SUSPECTS: usize = 3;
/// How often such tests are then run with the edit and without it.
const ROUNDS: usize = 12;

type Names = BTreeSet<String>;

pub struct Trial {
    commands: Vec<String>,
    /// Red tests that need not turn green: those that the brief excuses, and those that have proved flaky.
    ignored: Names,
    /// Red before any edit.
    targets: Names,
    /// These have proved to be red for a reason.
    steady: Names,
    /// How many tests ran before any edit.
    ran: u64,
    /// The first run may have had to build everything, so a later one that ran the tests replaces it.
    first: Option<Duration>,
    slowest: Option<Duration>,
}

impl Trial {
    /// `None` if no test fails.
    pub fn begin(brief: &Brief) -> Result<Option<Self>, Failure> {
        let mut commands: Vec<_> = exec::commands().into_iter().map(|command| command.name).collect();
        if commands.iter().any(|name| name.starts_with("dev-")) {
            commands.retain(|name| name.starts_with("dev-"));
        }
        let listed =
            |key| brief.context.list("checks").iter().flat_map(|check| check.texts(key)).map(str::to_owned).collect();
        let (ignored, failing): (Names, Names) = (listed("excused"), listed("failing"));
        // The host has run these many times. What fails here besides is flaky, unless an earlier task added it.
        let builds_on_others = !brief.context.list("after").is_empty();
        if failing.is_empty() && !builds_on_others {
            return Ok(None);
        }
        let mut trial =
            Self { commands, ignored, targets: Names::new(), steady: Names::new(), ran: 0, first: None, slowest: None };
        let Some(red) = trial.run()? else { return Ok(Some(Self { targets: failing, ..trial })) };
        trial.targets = if red.is_disjoint(&failing) { red } else { &red & &failing };
        Ok(Some(trial).filter(|trial| !trial.targets.is_empty()))
    }

    pub fn patience(&self) -> Duration {
        // A base that hangs is given up on after two minutes.
        self.slowest.or(self.first).map_or(Duration::from_secs(120), |usual| usual * 3 + Duration::from_secs(2))
    }

    /// Whether the tests pass with the edit that is in the draft. `set` takes it out, and puts it back.
    pub fn passes(&mut self, set: impl Fn(bool) -> Result<(), Failure>) -> Result<bool, Failure> {
        let Some(mut red) = self.run()? else { return Ok(false) };
        for _ in 0..ROUNDS {
            if red.is_empty()
                || self.targets.is_subset(&red)
                || red.len() > MOST_SUSPECTS
                || !red.is_disjoint(&self.steady)
            {
                return Ok(red.is_empty());
            }
            set(false)?;
            let without = self.run()?;
            set(true)?;
            let Some(with) = self.run()? else { return Ok(false) };
            let was_unusual =
                |test: &String| without.as_ref().is_some_and(|red| red.contains(test) != self.targets.contains(test));
            let flaky: Vec<_> = red.extract_if(.., |test| was_unusual(test) || !with.contains(test)).collect();
            self.ignored.extend(flaky);
        }
        let passes = red.is_empty();
        self.steady.extend(red);
        Ok(passes)
    }

    /// The red tests that count. `None` if it hung, or fewer tests ran than at first.
    fn run(&mut self) -> Result<Option<Names>, Failure> {
        let (started, mut red, mut ran, mut reported) = (Instant::now(), Names::new(), 0, false);
        for command in &self.commands {
            let output = exec::exec_within(command, &[], self.patience().as_millis() as u64)?;
            let tests = parse(&output.tests);
            if output.timed_out {
                self.first.get_or_insert(Duration::from_secs(5));
                return Ok(None);
            }
            red.extend(tests.texts("failed").into_iter().chain(tests.texts("broken")).map(str::to_owned));
            if tests["reported"] == true {
                ran += tests["passed"].as_u64().unwrap_or_default() + tests.list("failed").len() as u64;
                reported |= tests.list("broken").is_empty();
            }
        }
        let elapsed = started.elapsed();
        match self.first {
            None => (self.first, self.ran) = (Some(elapsed), ran),
            Some(_) if reported => self.slowest = self.slowest.max(Some(elapsed)),
            Some(_) => {}
        }
        Ok((ran >= self.ran).then(|| &red - &self.ignored))
    }
}
