//! Parses a team file into a [`Team`].
//!
//! [`TeamFile`] reads the text into a [`TeamSpec`], in which every key is optional. [`TeamFile::build`] then fills in
//! the defaults and validates the result, so a `Team` is valid once it exists.

mod declaration;
mod defaults;
mod file;
mod grant;
mod load;
mod outside;
mod references;
mod rules;
mod schema;
mod source;
mod units;
mod validate;
mod validate_outside;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use declaration::{Declaration, ItemsWanted};
pub use file::{CheckSpec, CommandSpec, Limits, SandboxKind, SandboxSpec, TeamSpec, file_schema};
pub use grant::{Grant, Names, PathFilter};
pub use load::{IncludedSchema, Includes, TeamFile};
pub use outside::{DeploySpec, McpSpec, ModelSpec, SetupSpec};
pub use rules::Rules;
pub use schema::Schema;
pub use source::TomlSource;
pub use units::Time;

use crate::consent::{ConsentOwner, Matter};
use crate::types::{Globs, Millis, Provider, Tool};

/// In `[decides]`, the owner of a decision that a person rules on.
pub const HUMAN: &str = "human";
/// In `[consent]`, the owner of a matter that nobody may allow.
pub const NEVER: &str = "never";
/// The decision about what is true.
pub const FACTS: &str = "facts";
/// The decision about whether work is good enough.
pub const ACCEPTANCE: &str = "acceptance";
/// The decision about what to do when the team is stuck.
pub const ESCALATION: &str = "escalation";
/// The decisions that every team has.
const DECISIONS: [&str; 4] = [FACTS, "feasibility", ACCEPTANCE, ESCALATION];

/// A validated team, with every default filled in.
#[derive(Debug)]
pub struct Team {
    /// The team as it was written, merged with the team that it extends and with its schemas inlined.
    pub spec: TeamSpec,
    /// `spec` with every default filled in. A run's header stores this.
    pub spec_with_defaults: TeamSpec,
    pub rules: Rules,
    pub checks: BTreeMap<String, Check>,
    pub commands: BTreeMap<String, ExecCommand>,
    pub models: BTreeMap<String, Model>,
    /// The job of a run's first task.
    pub start: String,
    pub jobs: BTreeMap<String, Job>,
    pub roles: BTreeMap<String, Role>,
    pub topics: BTreeMap<String, Topic>,
    /// The job that owns each decision. `None` means that a person owns it.
    pub decides: BTreeMap<String, Option<String>>,
    /// The tests and their data.
    pub protect: Globs,
    /// The files that decide how tests run.
    pub freeze: Globs,
    /// Whether `freeze` is the default one, under which a manifest's version and description are not frozen.
    pub has_default_freeze: bool,
    /// The files that `[setup]`'s command sees.
    pub setup_inputs: Globs,
    pub consent: BTreeMap<Matter, ConsentOwner>,
    pub limits: Limits,
}

/// A kind of work.
#[derive(Debug)]
pub struct Job {
    /// The schema of a task's input.
    pub takes: Schema,
    /// The schema of a task's output.
    pub returns: Schema,
    /// How many attempts each role gets before the task goes to the next bidder.
    pub attempts: u32,
    /// How long an agent may go without calling a tool.
    pub quiet: Millis,
    /// How long each attempt may take.
    pub time: Millis,
    /// How many tokens a task may use, counting all of its attempts and subtasks.
    pub tokens: Option<u64>,
}

/// A command that decides whether work is done. [`CheckSpec`] describes the fields.
#[derive(Clone, Debug)]
pub struct Check {
    pub command: String,
    pub cwd: Option<String>,
    pub report: Option<String>,
    pub known_failing: Vec<String>,
    pub when: Option<Globs>,
    pub timeout: Millis,
    /// How many times a failing test is run again.
    pub retries: u32,
}

/// A command that roles can run with `exec`.
#[derive(Clone, Debug)]
pub struct ExecCommand {
    /// The shell command.
    pub line: String,
    /// The description that roles are shown.
    pub about: String,
    pub takes_args: bool,
    pub cwd: Option<String>,
    pub report: Option<String>,
    pub timeout: Millis,
    /// The paths at which what it writes goes into the draft.
    pub keeps: Option<Globs>,
    /// Whether it sees only `[setup]`'s inputs, and can reach its origins.
    pub is_online: bool,
}

/// A model that roles may use.
#[derive(Clone, Debug)]
pub struct Model {
    /// Its key in `[models]`.
    pub key: String,
    pub provider: Provider,
    /// The provider's name for the model.
    pub name: String,
    /// The most tokens in one reply.
    pub max_output: u64,
    pub spec: ModelSpec,
}

/// A member of the team.
#[derive(Clone, Debug)]
pub struct Role {
    pub job: String,
    /// Where its code is: `builtin:NAME`, a path, or an `oci://` reference.
    pub component: String,
    pub config: serde_json::Value,
    pub grant: Arc<Grant>,
}

/// The schemas for one kind of mail.
#[derive(Debug)]
pub struct Topic {
    pub payload: Schema,
    /// The schema of a response. It is the same as `payload` unless the team file gives one.
    pub reply: Schema,
}

impl Team {
    /// The roles that do a job, with their names.
    pub fn roles_for<'a>(&'a self, job: &'a str) -> impl Iterator<Item = (&'a String, &'a Role)> {
        self.roles.iter().filter(move |(_, role)| role.job == job)
    }

    /// The roles that are granted a tool, with their names.
    pub fn holders(&self, tool: Tool) -> impl Iterator<Item = (&String, &Role)> {
        self.roles.iter().filter(move |(_, role)| role.grant.holds(tool))
    }

    /// Whether a run of this team is judged by what lands, and not by its output alone.
    pub fn makes_changes(&self) -> bool {
        self.holders(Tool::Write).chain(self.holders(Tool::Merge)).next().is_some()
    }

    /// Describes the settings that are valid, but are probably a mistake.
    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        for (index, (name, role)) in self.roles.iter().enumerate() {
            for (other_name, other) in self.roles.iter().skip(index + 1) {
                if role.job != other.job && self.spec.roles[name].tools == self.spec.roles[other_name].tools {
                    warnings.push(format!(
                        "`{name}` and `{other_name}` do different jobs with the same tools: neither can see what the other can't"
                    ));
                }
            }
        }
        for (matter, owner) in &self.consent {
            if let ConsentOwner::Job(job) = owner
                && self.roles_for(job).all(|(_, role)| role.grant.holds(Tool::Write) || !role.grant.holds(Tool::Read))
            {
                warnings.push(format!(
                    "a person will be asked about `{matter}`, because the job `{job}` has no role that can read and can't write"
                ));
            }
        }
        warnings.extend(self.warning_about_dev_commands());
        warnings
    }

    /// Naming any command takes away the `dev-NAME` commands, which is easy to miss.
    fn warning_about_dev_commands(&self) -> Option<String> {
        if self.spec.dev_commands.is_some() || self.checks.is_empty() {
            return None;
        }
        let runs_tests = |(name, command): (&String, &ExecCommand)| {
            name.contains("test") || self.checks.values().any(|check| check.command == command.line)
        };
        let (role, _) = self.holders(Tool::Write).find(|(_, role)| role.grant.exec.is_all())?;
        (!self.commands.is_empty() && !self.commands.iter().any(runs_tests)).then(|| {
            format!(
                "`{role}` has no command that runs the checks, because the team names commands of its own; \
                 put `dev-commands = true` at the top of the team file to have both, or `false` to leave it so"
            )
        })
    }
}
