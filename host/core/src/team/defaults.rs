//! The default values of the team file's keys.
//!
//! A stored run uses the defaults of the rules that it began with. So a released default must never change: a new
//! value needs a new version of the [`Rules`].

use std::num::{NonZeroU32, NonZeroUsize};

use super::file::{CheckSpec, ConsentSpec, LimitsSpec};
use super::units::{Size, Time};
use super::{HUMAN, Rules, TeamSpec};
use crate::types::Millis;

const MINUTE: Millis = 60_000;
const MIB: u64 = 1 << 20;
const GIB: u64 = 1 << 30;

const QUIET: Time = Time(MINUTE);
const ATTEMPT_TIME: Time = Time(60 * MINUTE);
const COMMAND_TIMEOUT: Time = Time(10 * MINUTE);
const SETUP_TIMEOUT: Time = Time(30 * MINUTE);
const RETRIES_IN_V1: u8 = 1;
const RETRIES: u8 = 15;

impl TeamSpec {
    /// Fills in every unset key that has a default under these rules.
    pub(super) fn with_defaults(mut self, rules: Rules) -> Self {
        self.protect.get_or_insert_with(|| default_protect(rules));
        self.freeze.get_or_insert_with(|| default_freeze(rules));
        if rules >= Rules::V3 {
            let ConsentSpec { tests, config, dependencies, red } = &mut self.consent;
            for owner in [tests, config, dependencies, red] {
                owner.get_or_insert_with(|| HUMAN.to_owned());
            }
        }
        for job in self.jobs.values_mut() {
            job.attempts.get_or_insert(NonZeroU32::MIN);
            job.quiet.get_or_insert(QUIET);
            job.budget.time.get_or_insert(ATTEMPT_TIME);
        }
        for check in self.checks.values_mut() {
            check.fill_in_defaults(rules);
        }
        for command in self.commands.values_mut() {
            command.timeout.get_or_insert(COMMAND_TIMEOUT);
        }
        for deploy in self.deploys.values_mut() {
            deploy.timeout.get_or_insert(COMMAND_TIMEOUT);
        }
        if self.setup.command.is_some() {
            self.setup.timeout.get_or_insert(SETUP_TIMEOUT);
        }
        self.limits.fill_in_defaults();
        self
    }
}

impl CheckSpec {
    pub(crate) fn fill_in_defaults(&mut self, rules: Rules) {
        self.retries.get_or_insert(if rules == Rules::V1 { RETRIES_IN_V1 } else { RETRIES });
        self.timeout.get_or_insert(COMMAND_TIMEOUT);
    }
}

impl LimitsSpec {
    pub(super) fn fill_in_defaults(&mut self) {
        self.agents = self.agents.or(NonZeroUsize::new(16));
        self.tasks = self.tasks.or(NonZeroUsize::new(25_000));
        self.depth = self.depth.or(NonZeroUsize::new(8));
        self.calls = self.calls.or(NonZeroUsize::new(200_000));
        self.envelopes = self.envelopes.or(NonZeroUsize::new(20_000));
        self.command_processes = self.command_processes.or(NonZeroUsize::new(512));
        self.memory.get_or_insert(Size(256 * MIB));
        self.journal.get_or_insert(Size(512 * MIB));
        self.command_memory.get_or_insert(Size(8 * GIB));
        self.command_output.get_or_insert(Size(32 * MIB));
        self.command_disk.get_or_insert(Size(32 * GIB));
        self.caches.get_or_insert(Size(20 * GIB));
    }
}

/// The most tokens in a reply, for a model that sets no `max-output`. A model that thinks needs room for that too.
pub(super) fn max_output(rules: Rules) -> u64 {
    if rules < Rules::V4 { 16_000 } else { 32_000 }
}

/// Joins the lists of patterns that these rules have. Each list comes with the version that added it.
fn patterns(rules: Rules, lists: &[(Rules, &[&str])]) -> Vec<String> {
    let known = lists.iter().filter(|(since, _)| *since <= rules);
    known.flat_map(|(_, list)| list.iter().map(|pattern| (*pattern).to_owned())).collect()
}

pub fn default_protect(rules: Rules) -> Vec<String> {
    patterns(rules, &[(Rules::V1, PROTECT), (Rules::V2, PROTECT_SINCE_V2)])
}

pub fn default_freeze(rules: Rules) -> Vec<String> {
    patterns(rules, &[(Rules::V1, FREEZE), (Rules::V2, FREEZE_SINCE_V2), (Rules::V3, FREEZE_SINCE_V3)])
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

/// The files that decide how tests are found, built and run, and files that could replace a test runner.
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

/// Lock files, and the files of more CI services.
const FREEZE_SINCE_V3: &[&str] = &[
    "package-lock.json",
    "npm-shrinkwrap.json",
    "yarn.lock",
    "pnpm-lock.yaml",
    "Cargo.lock",
    "uv.lock",
    "poetry.lock",
    "go.sum",
    "Gemfile.lock",
    ".circleci",
    ".buildkite",
    ".gitea",
    ".forgejo",
    ".travis.yml",
    "azure-pipelines.yml",
    "Jenkinsfile",
];
