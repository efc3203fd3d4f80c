//! The team file, parsed into a value that is valid by construction.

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

use crate::types::{Globs, Millis, Provider, Tool};

/// The owner of a decision that no job rules on.
pub const HUMAN: &str = "human";
pub const FACTS: &str = "facts";
pub const ACCEPTANCE: &str = "acceptance";
pub const ESCALATION: &str = "escalation";
/// The decisions that every team has.
const DECISIONS: [&str; 4] = [FACTS, "feasibility", ACCEPTANCE, ESCALATION];

#[derive(Debug)]
pub struct Team {
    /// What the team was made from, with its base and its schemas folded in.
    pub spec: TeamSpec,
    /// `spec` with every default filled in, which is what a run's header holds.
    pub complete: TeamSpec,
    pub rules: Rules,
    pub checks: BTreeMap<String, Check>,
    pub commands: BTreeMap<String, ExecCommand>,
    pub models: BTreeMap<String, Model>,
    pub start: String,
    pub jobs: BTreeMap<String, Job>,
    pub roles: BTreeMap<String, Role>,
    pub topics: BTreeMap<String, Topic>,
    /// Each decision's owning job; `None` is a person.
    pub decides: BTreeMap<String, Option<String>>,
    pub protect: Globs,
    pub freeze: Globs,
    pub limits: Limits,
}

#[derive(Debug)]
pub struct Job {
    pub takes: Schema,
    pub returns: Schema,
    /// For each role, before the next bidder.
    pub attempts: u32,
    pub quiet: Millis,
    /// For each attempt.
    pub time: Millis,
    /// For the task, with all its attempts and subtasks.
    pub tokens: Option<u64>,
}

#[derive(Clone, Debug)]
pub struct Check {
    pub command: String,
    pub cwd: Option<String>,
    pub report: Option<String>,
    pub known_failing: Vec<String>,
    pub when: Option<Globs>,
    pub timeout: Millis,
    /// How often a test that failed is run again.
    pub retries: u32,
}

/// A command that roles can run with `exec`.
#[derive(Clone, Debug)]
pub struct ExecCommand {
    pub line: String,
    pub about: String,
    pub takes_args: bool,
    pub cwd: Option<String>,
    pub report: Option<String>,
    pub timeout: Millis,
}

#[derive(Clone, Debug)]
pub struct Model {
    /// Its key in `[models]`.
    pub key: String,
    pub provider: Provider,
    /// What the provider calls it.
    pub name: String,
    /// The most tokens in one reply.
    pub max_output: u64,
    pub spec: ModelSpec,
}

#[derive(Clone, Debug)]
pub struct Role {
    pub job: String,
    pub component: String,
    pub config: serde_json::Value,
    pub grant: Arc<Grant>,
}

#[derive(Debug)]
pub struct Topic {
    pub payload: Schema,
    pub reply: Schema,
}

impl Team {
    pub fn roles_for<'a>(&'a self, job: &'a str) -> impl Iterator<Item = (&'a String, &'a Role)> {
        self.roles.iter().filter(move |(_, role)| role.job == job)
    }

    pub fn holders(&self, tool: Tool) -> impl Iterator<Item = (&String, &Role)> {
        self.roles.iter().filter(move |(_, role)| role.grant.holds(tool))
    }

    /// Whether a run of this team is judged by what lands, and not by its output alone.
    pub fn makes_changes(&self) -> bool {
        self.holders(Tool::Write).chain(self.holders(Tool::Merge)).next().is_some()
    }

    /// What is legal but probably not meant.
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
        warnings
    }
}
