//! A policy's keys, exactly as they are written. Unknown keys are errors.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::keys::PublicKey;
use crate::people::People;
use crate::team::{BudgetSpec, CheckSpec, ConsentSpec, RequireSpec, RoleBudgetSpec, SandboxKind};
use crate::tools::ToolsSpec;
use crate::types::{Digest, Prices, Provider};

/// The version of the policy's format.
pub const FORMAT: u32 = 1;
/// In `[jobs]`, the entry for every job that has none of its own.
pub const OTHER_JOBS: &str = "*";

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct PolicySpec {
    pub format: u32,
    pub require: Vec<RequireSpec>,
    pub consent: ConsentSpec,
    pub people: Option<People>,
    /// The keys that may sign components, and exports that are to be resumed.
    pub signers: Option<Vec<PublicKey>>,
    /// Patterns to add to the team's.
    pub freeze: Vec<String>,
    /// Patterns to add to the team's.
    pub protect: Vec<String>,
    /// The only origins at which a model may be.
    pub model_servers: Option<Vec<String>>,
    /// The only commands that a model's `key-command` may be.
    pub key_commands: Vec<String>,
    /// The least that each model costs, by the provider's name for it.
    pub prices: BTreeMap<String, Prices>,
    /// The most that a run may use.
    pub budget: BudgetSpec,
    pub sandbox: SandboxPolicy,
    /// The checks that every run has, besides its team's.
    pub checks: BTreeMap<String, CheckSpec>,
    pub setup: SetupPolicy,
    pub jobs: BTreeMap<String, JobPolicy>,
    pub roles: BTreeMap<String, RolePolicy>,
}

/// `read`, `carry` and `env` are the only entries that a team may have under those keys.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SandboxPolicy {
    pub kinds: Option<Vec<SandboxKind>>,
    pub read: Option<Vec<String>>,
    pub carry: Option<Vec<String>>,
    pub env: Option<BTreeMap<String, String>>,
}

/// The only values that a team's `[setup]` may have.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SetupPolicy {
    pub command: Option<String>,
    pub build: Option<String>,
    pub origins: Option<Vec<String>>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct JobPolicy {
    /// The most that a role of this job may be granted. `None` sets no limit.
    pub tools: Option<ToolsSpec>,
}

/// What a role of this name must be.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RolePolicy {
    /// A built-in component. Any other is pinned by its digest.
    pub component: Option<String>,
    pub digest: Option<Digest>,
    pub config: Option<BTreeMap<String, Value>>,
    pub model: Option<PinnedModel>,
    pub budget: RoleBudgetSpec,
}

/// All of a model's settings that decide what answers a request.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct PinnedModel {
    pub provider: Provider,
    pub name: String,
    pub base_url: Option<String>,
    #[serde(default)]
    pub options: BTreeMap<String, Value>,
    #[serde(default)]
    pub query: BTreeMap<String, String>,
    #[serde(default)]
    pub headers: BTreeMap<String, String>,
    #[serde(default)]
    pub headers_env: BTreeMap<String, String>,
}
