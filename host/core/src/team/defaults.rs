//! What holds where a team's file doesn't say. A stored run has the defaults of its own rules, so a released
//! value never changes: a new one comes with a new version.

use std::num::{NonZeroU32, NonZeroUsize};

use super::units::{Size, Time};
use super::{Rules, TeamSpec};
use crate::types::Millis;

const COMMAND_TIMEOUT: Millis = 600_000;

impl TeamSpec {
    pub(super) fn with_defaults(mut self, rules: Rules) -> Self {
        let patterns = |first: &[&str], second: &[&str]| {
            let added = if rules == Rules::V1 { &[] } else { second };
            first.iter().chain(added).map(|pattern| (*pattern).to_owned()).collect()
        };
        self.protect.get_or_insert_with(|| patterns(PROTECT, PROTECT_SINCE_V2));
        self.freeze.get_or_insert_with(|| patterns(FREEZE, FREEZE_SINCE_V2));
        for job in self.jobs.values_mut() {
            job.attempts.get_or_insert(NonZeroU32::MIN);
            job.quiet.get_or_insert(Time(60_000));
            job.budget.time.get_or_insert(Time(3_600_000));
        }
        for check in self.checks.values_mut() {
            check.retries.get_or_insert(if rules == Rules::V1 { 1 } else { 15 });
        }
        let timeouts = (self.checks.values_mut().map(|check| &mut check.timeout))
            .chain(self.commands.values_mut().map(|command| &mut command.timeout))
            .chain(self.deploys.values_mut().map(|deploy| &mut deploy.timeout));
        for timeout in timeouts {
            timeout.get_or_insert(Time(COMMAND_TIMEOUT));
        }
        if self.setup.command.is_some() {
            self.setup.timeout.get_or_insert(Time(3 * COMMAND_TIMEOUT));
        }
        let limits = &mut self.limits;
        for (limit, default) in [
            (&mut limits.agents, 16),
            (&mut limits.tasks, 25_000),
            (&mut limits.depth, 8),
            (&mut limits.calls, 200_000),
            (&mut limits.envelopes, 20_000),
            (&mut limits.command_processes, 512),
        ] {
            *limit = limit.or(NonZeroUsize::new(default));
        }
        for (limit, default) in [
            (&mut limits.memory, 256 << 20),
            (&mut limits.journal, 512 << 20),
            (&mut limits.command_memory, 8 << 30),
            (&mut limits.command_output, 32 << 20),
            (&mut limits.command_disk, 32 << 30),
            (&mut limits.caches, 20 << 30),
        ] {
            limit.get_or_insert(Size(default));
        }
        self
    }
}

/// Tests and their data.
const PROTECT: &[&str] = &[
    "tests",
    "test",
    "__tests__",
    "spec",
    "testdata",
    "fixtures",
    "__fixtures__",
    "__snapshots__",
    "snapshots",
    "__mocks__",
    "test_*.py",
    "*_test.py",
    "tests.py",
    "test.py",
    "*.test.*",
    "*.spec.*",
    "*_test.{js,mjs,cjs,ts}",
    "*-test.{js,mjs,cjs,ts}",
    "test-*.{js,mjs,cjs,ts}",
    "test.{js,mjs,cjs,ts}",
    "tests.rs",
    "*_test.rs",
    "*_tests.rs",
    "*.snap",
    "*_test.go",
    "*.golden",
];

const PROTECT_SINCE_V2: &[&str] = &["test_*.{rb,c,cc,cpp}", "*_test.{rb,c,cc,cpp}", "{test,tests}.{c,cc,cpp}"];

/// What decides how tests are found, built and run, and files that could stand in for a runner.
const FREEZE: &[&str] = &[
    "remit.toml",
    "Makefile",
    "GNUmakefile",
    "*.mk",
    "justfile",
    ".github",
    ".gitlab-ci.yml",
    ".gitmodules",
    ".gitattributes",
    "conftest.py",
    "pytest.ini",
    ".pytest.ini",
    "pytest.toml",
    ".pytest.toml",
    "pyproject.toml",
    "setup.cfg",
    "setup.py",
    "tox.ini",
    "noxfile.py",
    "sitecustomize*",
    "usercustomize*",
    "*.pth",
    "*.pyc",
    "*.dist-info",
    "*.egg-info",
    ".python-version",
    ".venv",
    "venv",
    "/{pytest,_pytest,pluggy,unittest}",
    "/{pytest,_pytest,pluggy,unittest}.*",
    "package.json",
    ".npmrc",
    "node_modules",
    "{jest,vitest,vite,babel}.config.*",
    "{jest,vitest}.{setup,workspace}.*",
    ".mocharc*",
    ".babelrc",
    "tsconfig*.json",
    "Cargo.toml",
    ".cargo",
    "rust-toolchain",
    "rust-toolchain.toml",
    "nextest.toml",
    "go.mod",
    "go.work",
];

const FREEZE_SINCE_V2: &[&str] = &[
    "CMakeLists.txt",
    "CMakePresets.json",
    "*.cmake",
    "Rakefile",
    "*.rake",
    "Gemfile",
    "pom.xml",
    ".mvn",
    "mvnw",
    "*.gradle",
    "*.gradle.kts",
    "gradle.properties",
    "gradlew",
    "gradle-wrapper.*",
];
