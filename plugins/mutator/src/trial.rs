//! Running the dev tests on the draft, with no more patience than an edit that doesn't hang needs.

use std::time::{Duration, Instant};

use remit_sdk::{Brief, Failure, Fields, exec, parse};

pub struct Trial {
    commands: Vec<String>,
    /// Red tests that need not turn green.
    excused: Vec<String>,
    /// How many tests each command passed before any edit.
    passed: Vec<u64>,
    /// The first run may have had to build everything, so a later one that ran the tests replaces it.
    first: Option<Duration>,
    slowest: Option<Duration>,
}

impl Trial {
    pub fn new(brief: &Brief) -> Self {
        let mut commands: Vec<_> = exec::commands().into_iter().map(|command| command.name).collect();
        if commands.iter().any(|name| name.starts_with("dev-")) {
            commands.retain(|name| name.starts_with("dev-"));
        }
        let excused =
            brief.context.list("checks").iter().flat_map(|check| check.texts("excused")).map(str::to_owned).collect();
        Self { commands, excused, passed: Vec::new(), first: None, slowest: None }
    }

    pub fn patience(&self) -> Duration {
        // A base that hangs is given up on after two minutes.
        self.slowest.or(self.first).map_or(Duration::from_secs(120), |usual| usual * 3 + Duration::from_secs(2))
    }

    pub fn passes(&mut self) -> Result<bool, Failure> {
        let (started, mut all, mut reported) = (Instant::now(), true, false);
        for (index, command) in self.commands.iter().enumerate() {
            let output = exec::exec_within(command, &[], self.patience().as_millis() as u64)?;
            let tests = parse(&output.tests);
            if output.timed_out {
                self.first.get_or_insert(Duration::from_secs(5));
                return Ok(false);
            }
            let passed = tests["passed"].as_u64().unwrap_or_default();
            self.passed.extend((self.passed.len() == index).then_some(passed));
            let mut red = tests.texts("failed").into_iter().chain(tests.texts("broken"));
            all &= red.all(|test| self.excused.iter().any(|excused| excused == test))
                && self.passed.get(index).is_none_or(|before| passed >= *before);
            reported |= tests["reported"] == true && tests.list("broken").is_empty();
        }
        let elapsed = started.elapsed();
        match self.first {
            None => self.first = Some(elapsed),
            Some(_) if reported => self.slowest = self.slowest.max(Some(elapsed)),
            Some(_) => {}
        }
        Ok(all)
    }
}
