//! The team file's keys, exactly as they are written. Unknown keys are errors.

use std::collections::BTreeMap;
use std::num::{NonZeroU32, NonZeroUsize};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::agents::AgentSpec;
use super::model::ModelSpec;
use super::outside::{DeploySpec, McpSpec, SetupSpec};
use super::require::RequireSpec;
use super::units::{Size, Time};
use crate::consent::Matter;
use crate::keys::PublicKey;
use crate::people::People;
use crate::tools::ToolsSpec;
use crate::types::{Digest, Money};

/// The version of the team file's format.
pub const FORMAT: u32 = 1;

/// The team file's JSON Schema, for editors.
pub fn file_schema() -> Value {
    let settings = schemars::generate::SchemaSettings::draft07();
    let mut schema = settings.into_generator().into_root_schema_for::<TeamSpec>().to_value();
    schema["title"] = "Remit team file".into();
    schema["required"] = serde_json::json!(["format"]);
    schema["properties"]["format"] = serde_json::json!({ "const": FORMAT });
    schema
}

/// Declares a struct for a table whose keys are all optional, and implements [`Overlay`] for it key by key.
macro_rules! table {
    ($(#[$doc:meta])* $name:ident { $($(#[$field_doc:meta])* $field:ident: $type:ty,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
        #[serde(default, deny_unknown_fields, rename_all = "kebab-case", expecting = "a table")]
        pub struct $name {
            $($(#[$field_doc])* #[serde(skip_serializing_if = "is_default")] pub $field: $type,)*
        }

        impl Overlay for $name {
            fn overlay(&mut self, over: Self) {
                $(self.$field.overlay(over.$field);)*
            }
        }
    };
}

pub(super) use table;

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Merges a file's settings into those of the team that it extends.
pub trait Overlay {
    /// Replaces whatever `over` sets, and keeps the rest.
    fn overlay(&mut self, over: Self);
}

impl<T> Overlay for Option<T> {
    fn overlay(&mut self, over: Self) {
        if over.is_some() {
            *self = over;
        }
    }
}

impl<T: Overlay + Default> Overlay for BTreeMap<String, T> {
    fn overlay(&mut self, over: Self) {
        for (key, value) in over {
            self.entry(key).or_default().overlay(value);
        }
    }
}

impl Overlay for String {
    fn overlay(&mut self, over: Self) {
        *self = over;
    }
}

impl Overlay for Value {
    fn overlay(&mut self, over: Self) {
        *self = over;
    }
}

table!(TeamSpec {
    /// The version of the file's format. It must be 1.
    format: Option<u32>,
    /// The built-in team to start from.
    extends: Option<String>,
    /// The job of a run's first task.
    start: Option<String>,
    /// Tests and their data. A change that passes only because it edits these needs consent.
    protect: Option<Vec<String>>,
    /// Files that decide how tests run. A change that adds, edits or removes one needs consent.
    freeze: Option<Vec<String>>,
    /// Patterns to add to `protect`, whose defaults are then kept.
    also_protect: Option<Vec<String>>,
    /// Patterns to add to `freeze`, whose defaults are then kept.
    also_freeze: Option<Vec<String>>,
    /// The approvals that changes need. Every entry that matches a change must be met.
    require: Option<Vec<RequireSpec>>,
    /// The only people who may answer questions or use `--allow`, each with their SSH public key.
    people: Option<People>,
    /// SSH public keys. Every component that is not built in must be signed by one of them.
    signers: Option<Vec<PublicKey>>,
    /// For each decision, the job that rules on it, or "human".
    decides: BTreeMap<String, String>,
    /// Who may allow a change that the gate can't accept by itself.
    consent: ConsentSpec,
    /// The kinds of work.
    jobs: BTreeMap<String, JobSpec>,
    /// The commands that decide whether work is done.
    checks: BTreeMap<String, CheckSpec>,
    /// Whether each check is also a command, called `dev-NAME`. If this is not set, that is so only for a team that has
    /// no other commands.
    dev_commands: Option<bool>,
    /// The commands that roles may run.
    commands: BTreeMap<String, CommandSpec>,
    /// How to install dependencies and build the project.
    setup: SetupSpec,
    /// What checks and commands can see.
    sandbox: SandboxSpec,
    /// Limits on agents, tasks and commands.
    limits: LimitsSpec,
    /// The kinds of mail that roles may send. Each is a schema for every envelope on the topic, or a table of `payload`
    /// and `reply`.
    topics: BTreeMap<String, Value>,
    /// The models that roles may use.
    models: BTreeMap<String, ModelSpec>,
    /// The outside coding agents that roles may run.
    agents: BTreeMap<String, AgentSpec>,
    /// The MCP servers that roles may call.
    mcp: BTreeMap<String, McpSpec>,
    /// The deploy commands that roles may run.
    deploys: BTreeMap<String, DeploySpec>,
    /// Who does the work, and with which tools.
    roles: BTreeMap<String, RoleSpec>,
});

table!(ConsentSpec {
    /// Who may allow old tests to fail or be removed: "human", "never", or a job.
    tests: Option<String>,
    /// Who may allow a change to a frozen file, or an unusual source for a dependency: "human", "never", or a job.
    config: Option<String>,
    /// Who may allow other changes to the dependencies: "human", "never", or a job.
    dependencies: Option<String>,
    /// Who may allow a ticket to end with tests that were red on the base: "human" or "never".
    red: Option<String>,
});

impl ConsentSpec {
    /// The owner of a matter, as it is written.
    pub fn owner(&self, matter: Matter) -> Option<&str> {
        match matter {
            Matter::Tests => self.tests.as_deref(),
            Matter::Config => self.config.as_deref(),
            Matter::Dependencies => self.dependencies.as_deref(),
            Matter::Red => self.red.as_deref(),
        }
    }
}

table!(JobSpec {
    /// The JSON Schema that a task's input must meet: a path, `builtin:NAME`, or an inline table.
    takes: Option<Value>,
    /// The JSON Schema that a task's output must meet: a path, `builtin:NAME`, or an inline table.
    returns: Option<Value>,
    /// How many attempts each role gets before the task goes to the next bidder.
    attempts: Option<NonZeroU32>,
    /// How long an agent may go without calling a tool before its attempt fails.
    quiet: Option<Time>,
    /// The most that each task of this job may use.
    budget: BudgetSpec,
});

table!(BudgetSpec {
    /// How long each attempt may take.
    time: Option<Time>,
    /// How many tokens the task may use, counting all of its attempts and subtasks.
    tokens: Option<u64>,
    /// What the task may spend on models, counting all of its attempts and subtasks.
    money: Option<Money>,
});

table!(RoleBudgetSpec {
    /// What all of the role's agents may spend on its model in one run.
    money: Option<Money>,
});

table!(CheckSpec {
    /// The shell command to run.
    command: Option<String>,
    /// The JUnit XML or TAP that the command writes: a file, a folder or a pattern, relative to `cwd`.
    report: Option<String>,
    /// Tests that fail on the base and may go on failing. Give a test's full name, the end of its name, or its file or
    /// suite.
    known_failing: Option<Vec<String>>,
    /// The folder to run it in.
    cwd: Option<String>,
    /// Run this check only for changes to these paths. It always runs before publishing.
    when: Option<Vec<String>>,
    /// How long the command may run.
    timeout: Option<Time>,
    /// How many times a failing test is run again, to tell whether it is flaky.
    retries: Option<u8>,
});

table!(CommandSpec {
    /// The shell command to run.
    command: Option<String>,
    /// The description that a role, and its model, is shown.
    about: Option<String>,
    /// Whether a role may add arguments. They are passed as they are, and no shell interprets them.
    args: Option<bool>,
    /// The JUnit XML or TAP that the command writes, relative to `cwd`.
    report: Option<String>,
    /// The folder to run it in.
    cwd: Option<String>,
    /// How long the command may run.
    timeout: Option<Time>,
    /// What the command writes to these paths goes into the role's draft, as far as the role may write them.
    keeps: Option<Vec<String>>,
    /// Run it as `[setup]`'s command is run: it sees only setup's `inputs`, and can reach setup's `origins`.
    online: Option<bool>,
});

table!(SandboxSpec {
    /// Which sandbox to use. With `"none"`, commands can do anything that you can.
    kind: Option<SandboxKind>,
    /// More folders that commands can read. Each starts with `/` or `~/`.
    read: Option<Vec<String>>,
    /// The untracked files and folders of your checkout that commands get. It replaces the default, and each entry must
    /// match something.
    carry: Option<Vec<String>>,
    /// Environment variables to set for checks and commands.
    env: BTreeMap<String, String>,
});

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum SandboxKind {
    Bubblewrap,
    Landlock,
    /// Commands can do all that the user can.
    None,
}

impl std::fmt::Display for SandboxKind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(match self {
            Self::Bubblewrap => "bubblewrap",
            Self::Landlock => "Landlock",
            Self::None => "no sandbox",
        })
    }
}

table!(RoleSpec {
    /// The role's code: `builtin:NAME`, a path, or an `oci://` reference.
    component: Option<String>,
    /// Refuse the component unless it has this digest. `remit inspect` shows a component's digest.
    digest: Option<Digest>,
    /// The job that the role does.
    job: Option<String>,
    /// Settings for the component.
    config: BTreeMap<String, Value>,
    /// The tools that the role may use. This table replaces the base team's completely, so it always shows the role's
    /// whole grant.
    tools: Option<ToolsSpec>,
    /// The most that the role may use in one run.
    budget: RoleBudgetSpec,
});

table!(LimitsSpec {
    /// The most agents working at once. Agents that are waiting for the team don't count.
    agents: Option<NonZeroUsize>,
    /// The most tasks in a run.
    tasks: Option<NonZeroUsize>,
    /// The most levels of tasks. A run's first task is at level 1.
    depth: Option<NonZeroUsize>,
    /// The most memory that one agent may use.
    memory: Option<Size>,
    /// The most calls that one agent may make to the host, including readings of the clock.
    calls: Option<NonZeroUsize>,
    /// The most that one agent's arguments and results may add up to.
    journal: Option<Size>,
    /// The most pieces of mail that one agent may send.
    envelopes: Option<NonZeroUsize>,
    /// The most resident memory that one command may use.
    command_memory: Option<Size>,
    /// The most processes that one command may have.
    command_processes: Option<NonZeroUsize>,
    /// The most that one command may print. Remit keeps 256 KiB of it.
    command_output: Option<Size>,
    /// The most that one command may write, including to `/tmp` and `/dev/shm`.
    command_disk: Option<Size>,
    /// The size to which the home's builds and environments are trimmed when this team's run ends.
    caches: Option<Size>,
});

/// `[limits]`, with the defaults filled in. Sizes are in bytes.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Limits {
    /// The most agents working at once. Agents that are waiting for the team don't count.
    pub agents: usize,
    /// The most tasks in a run.
    pub tasks: usize,
    /// The most levels of tasks. A run's first task is at level 1.
    pub depth: usize,
    /// The most that one agent's linear memories and tables may add up to.
    pub memory: u64,
    /// The most calls that one agent may make to the host.
    pub calls: usize,
    /// The most that one agent's arguments and results may add up to.
    pub journal: u64,
    /// The most pieces of mail that one agent may send.
    pub envelopes: usize,
    /// The most resident memory that one command may use.
    pub command_memory: u64,
    /// The most processes that one command may have.
    pub command_processes: usize,
    /// The most that one command may print.
    pub command_output: u64,
    /// The most that one command may write.
    pub command_disk: u64,
    /// The size to which the home's builds and environments are trimmed.
    pub caches: u64,
}

impl Limits {
    /// Each limit's value, by its key in `[limits]`.
    pub fn by_key(&self) -> BTreeMap<String, u64> {
        let Value::Object(fields) = crate::types::json::value(self) else { return BTreeMap::new() };
        fields.into_iter().filter_map(|(name, value)| Some((name.replace('_', "-"), value.as_u64()?))).collect()
    }
}

impl LimitsSpec {
    /// Returns `None` if the defaults have not been filled in.
    pub(super) fn to_limits(&self) -> Option<Limits> {
        Some(Limits {
            agents: self.agents?.get(),
            tasks: self.tasks?.get(),
            depth: self.depth?.get(),
            memory: self.memory?.0,
            calls: self.calls?.get(),
            journal: self.journal?.0,
            envelopes: self.envelopes?.get(),
            command_memory: self.command_memory?.0,
            command_processes: self.command_processes?.get(),
            command_output: self.command_output?.0,
            command_disk: self.command_disk?.0,
            caches: self.caches?.0,
        })
    }
}
