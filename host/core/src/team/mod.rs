//! Parses a team file into a [`Team`].
//!
//! [`TeamFile`] reads the text into a [`TeamSpec`], in which every key is optional. [`TeamFile::build`] then fills in
//! the defaults and validates the result, so a `Team` is valid once it exists.

mod agents;
mod declaration;
mod defaults;
mod file;
mod grant;
mod load;
mod loosening;
mod model;
mod outside;
mod references;
mod require;
mod review;
mod rules;
mod schema;
mod source;
mod units;
mod validate;
mod validate_outside;
mod warnings;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use agents::{AgentProgram, AgentSpec, Preset};
pub use declaration::{Declaration, ItemsWanted};
pub use defaults::{default_freeze, default_protect};
pub use file::{
    BudgetSpec, CheckSpec, CommandSpec, ConsentSpec, JobSpec, Limits, RoleBudgetSpec, RoleSpec, SandboxKind,
    SandboxSpec, TeamSpec, file_schema,
};
pub use grant::{Grant, Names, PathCap, PathFilter, PathPatterns};
pub use load::{IncludedSchema, Includes, TeamFile};
pub use loosening::{BUILTIN_PREFIX, HIDDEN_BY_DEFAULT};
pub use model::{KeySource, ModelSpec};
pub(crate) use outside::origin_of;
pub use outside::{DeploySpec, INSTALL_FOLDERS, McpSpec, SetupSpec};
pub use require::{Approver, RequireSpec, Requirement, UnmatchedPattern};
pub use review::is_added_for_review;
pub use rules::Rules;
pub use schema::Schema;
pub(crate) use source::nearest;
pub use source::{TeamError, TomlSource};
pub use units::Time;
pub use validate::validate_name;
pub(crate) use validate::{build_check, build_globs, build_table, check_required_roles};
pub(crate) use validate_outside::{validate_origin, validate_prices};

use crate::consent::{ConsentOwner, Matter};
use crate::ledger::Budget;
use crate::people::People;
use crate::policy::Policies;
pub use crate::tools::{Setting, ToolsSpec};
use crate::types::{Globs, Millis, Money, Provider, Tool};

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

/// A validated team, with every default filled in, and as its policies have tightened it.
#[derive(Debug)]
pub struct Team {
    /// The team as it was written, merged with the team that it extends and with its schemas inlined. Policies add
    /// their checks to it, and may choose its kind of sandbox.
    pub spec: TeamSpec,
    /// The team as it was written, with every default filled in and no policy applied. A run's header stores this.
    pub spec_with_defaults: TeamSpec,
    pub rules: Rules,
    pub checks: BTreeMap<String, Check>,
    pub commands: BTreeMap<String, ExecCommand>,
    pub models: BTreeMap<String, Model>,
    pub agents: BTreeMap<String, AgentProgram>,
    /// The job of a run's first task.
    pub start: String,
    pub jobs: BTreeMap<String, Job>,
    pub roles: BTreeMap<String, Role>,
    pub topics: BTreeMap<String, Topic>,
    /// The job that owns each decision. `None` means that a person owns it.
    pub decides: BTreeMap<String, Option<String>>,
    /// The tests and their data: all that `own_protect` and `added_protect` cover.
    pub protect: Globs,
    /// The team's `protect` key alone.
    pub own_protect: Globs,
    /// More sets of files to restore, each in a run of its own. Restoring them together with `own_protect` would check
    /// less if one of them covered source code, since the old tests would then run on the old code.
    pub added_protect: Vec<Globs>,
    /// The files that decide how tests run.
    pub freeze: Globs,
    /// The part of `freeze` that is not the default. In a manifest that it matches, even the version is frozen.
    pub frozen_whole: Globs,
    /// The files that `[setup]`'s command sees.
    pub setup_inputs: Globs,
    pub consent: BTreeMap<Matter, ConsentOwner>,
    /// Whether a ticket that has must-pass tests may leave the base's other red tests red.
    pub must_pass_excuses_others: bool,
    pub limits: Limits,
    pub requirements: Vec<Requirement>,
    /// `None` if anyone who can use the home may answer.
    pub people: Option<People>,
    /// The most that the policies let a run use, whatever its flags say.
    pub run_budget: Budget,
    /// The policies that have been applied.
    pub policies: Policies,
    /// In a review, the roles that the branch's author stands for. See [`Team::writers`].
    replaced_writers: BTreeMap<String, Role>,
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
    /// What a task may spend, counting all of its attempts and subtasks.
    pub money: Option<Money>,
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
    /// What all of its agents may spend in one run.
    pub money: Option<Money>,
}

/// The schemas for one kind of mail.
#[derive(Debug)]
pub struct Topic {
    pub payload: Schema,
    /// The schema of a response. It is the same as `payload` unless the team file gives one.
    pub reply: Schema,
}

impl Team {
    /// Whether a run of this team with these items is a survey.
    pub fn is_survey_of(&self, items: &[String]) -> bool {
        self.rules >= Rules::V5 && !items.is_empty() && !self.makes_changes()
    }

    /// The roles that do a job, with their names.
    pub fn roles_for<'a>(&'a self, job: &'a str) -> impl Iterator<Item = (&'a String, &'a Role)> {
        self.roles.iter().filter(move |(_, role)| role.job == job)
    }

    /// The roles that are granted a tool, with their names.
    pub fn holders(&self, tool: Tool) -> impl Iterator<Item = (&String, &Role)> {
        self.roles.iter().filter(move |(_, role)| role.grant.holds(tool))
    }

    /// Only such a file is a survey's source, or may leave its repository in an export or a pack.
    pub fn any_role_may_read(&self, path: &str) -> bool {
        self.roles.values().any(|role| role.grant.readable.allows(path))
    }

    /// Whether a run of this team is judged by what lands, and not by its output alone.
    pub fn makes_changes(&self) -> bool {
        self.holders(Tool::Write).chain(self.holders(Tool::Merge)).next().is_some()
    }

    /// Each set of files that the gate restores to run the tests as they were.
    pub fn protected_sets(&self) -> impl Iterator<Item = &Globs> {
        std::iter::once(&self.own_protect).chain(&self.added_protect)
    }

    /// Whether a file counts as a test or its data, which excuses it from some rules. Every set must say so, or else a
    /// wide pattern in one of them would excuse source code and scripts too.
    pub fn is_test_file(&self, path: &str) -> bool {
        self.protected_sets().all(|set| set.matches(path))
    }

    /// The most that a run may use, given what its caller `asked` for.
    pub fn budget_of_run(&self, asked: Budget) -> Budget {
        // A job's time is for each attempt, so it doesn't limit the run.
        let first_job =
            self.jobs.get(&self.start).map(|job| Budget { millis: None, tokens: job.tokens, money: job.money });
        asked.within(self.run_budget).within(first_job.unwrap_or_default())
    }

    /// The outside agent that a grant names, with its name.
    pub fn agent_of(&self, grant: &Grant) -> Option<(&String, &AgentProgram)> {
        self.agents.get_key_value(grant.agent.listed().first()?)
    }

    /// The model of a role that holds `model`.
    pub fn model_of(&self, role: &Role) -> Option<&Model> {
        self.models.get(role.grant.model.as_ref()?)
    }
}
