//! The team file's keys, exactly as they are written. Unknown keys are errors.

use std::collections::BTreeMap;
use std::num::{NonZeroU32, NonZeroUsize};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::outside::{DeploySpec, McpSpec, ModelSpec, SetupSpec};
use super::units::{Signer, Size, Time};
use crate::tools::ToolsSpec;
use crate::types::Digest;

pub const FORMAT: u32 = 1;

/// The team file's JSON Schema, for editors.
pub fn file_schema() -> Value {
    let settings = schemars::generate::SchemaSettings::draft07();
    let mut schema = settings.into_generator().into_root_schema_for::<TeamSpec>().to_value();
    (schema["title"], schema["required"]) = ("Remit team file".into(), serde_json::json!(["format"]));
    schema["properties"]["format"] = serde_json::json!({ "const": FORMAT });
    schema
}

/// Declares a table whose keys are all optional, and how it lies over the same table of a base team.
macro_rules! table {
    ($(#[$doc:meta])* $name:ident { $($(#[$field_doc:meta])* $field:ident: $type:ty,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
        #[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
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

pub(super) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// How a file's settings combine with those of the team that it extends.
pub trait Overlay {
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
    format: Option<u32>,
    /// A built-in team to start from.
    extends: Option<String>,
    /// The job that a run begins with.
    start: Option<String>,
    /// Tests and their data.
    protect: Option<Vec<String>>,
    /// Files that decide how tests run; a change to one needs a person.
    freeze: Option<Vec<String>>,
    /// SSH public keys. Every component that is not built in must be signed by one.
    signers: Option<Vec<Signer>>,
    /// For each kind of dispute, the job that rules on it, or "human".
    decides: BTreeMap<String, String>,
    jobs: BTreeMap<String, JobSpec>,
    checks: BTreeMap<String, CheckSpec>,
    commands: BTreeMap<String, CommandSpec>,
    setup: SetupSpec,
    sandbox: SandboxSpec,
    limits: LimitsSpec,
    /// A schema for every envelope on the topic, or a table of `payload` and `reply`.
    topics: BTreeMap<String, Value>,
    models: BTreeMap<String, ModelSpec>,
    mcp: BTreeMap<String, McpSpec>,
    deploys: BTreeMap<String, DeploySpec>,
    roles: BTreeMap<String, RoleSpec>,
});

table!(JobSpec {
    /// A path, `builtin:NAME`, or the schema itself; once loaded, always the last.
    takes: Option<Value>,
    returns: Option<Value>,
    attempts: Option<NonZeroU32>,
    quiet: Option<Time>,
    budget: BudgetSpec,
});

table!(BudgetSpec {
    time: Option<Time>,
    tokens: Option<u64>,
});

table!(CheckSpec {
    command: Option<String>,
    /// The JUnit XML or TAP files that the command writes: a file, a folder or a pattern.
    report: Option<String>,
    known_failing: Option<Vec<String>>,
    cwd: Option<String>,
    /// Skipped for a change that touches none of these paths.
    when: Option<Vec<String>>,
    timeout: Option<Time>,
    /// How often a test that fails is run again, to tell whether it is flaky.
    retries: Option<u8>,
});

table!(CommandSpec {
    command: Option<String>,
    about: Option<String>,
    args: Option<bool>,
    report: Option<String>,
    cwd: Option<String>,
    timeout: Option<Time>,
});

table!(SandboxSpec {
    kind: Option<SandboxKind>,
    read: Option<Vec<String>>,
    carry: Option<Vec<String>>,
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
    component: Option<String>,
    digest: Option<Digest>,
    job: Option<String>,
    config: BTreeMap<String, Value>,
    /// Replaces the base team's table whole, so that one table always shows a role's whole grant.
    tools: Option<ToolsSpec>,
});

table!(LimitsSpec {
    agents: Option<NonZeroUsize>,
    tasks: Option<NonZeroUsize>,
    depth: Option<NonZeroUsize>,
    memory: Option<Size>,
    calls: Option<NonZeroUsize>,
    journal: Option<Size>,
    envelopes: Option<NonZeroUsize>,
    command_memory: Option<Size>,
    command_processes: Option<NonZeroUsize>,
    command_output: Option<Size>,
    command_disk: Option<Size>,
    caches: Option<Size>,
});

/// `[limits]`, with the defaults filled in.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Limits {
    /// Agents at work at once; one that waits on the team doesn't count.
    pub agents: usize,
    pub tasks: usize,
    pub depth: usize,
    /// All of one agent's linear memories and tables.
    pub memory: u64,
    /// One agent's host calls.
    pub calls: usize,
    /// The bytes of one agent's arguments and results.
    pub journal: u64,
    /// What one agent may send.
    pub envelopes: usize,
    pub command_memory: u64,
    pub command_processes: usize,
    pub command_output: u64,
    /// What one command may write.
    pub command_disk: u64,
    /// All of the home's build caches and environments.
    pub caches: u64,
}

impl LimitsSpec {
    /// `None` unless the defaults have been filled in.
    pub(super) fn complete(&self) -> Option<Limits> {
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
