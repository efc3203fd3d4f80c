//! The table of tools: each one's name, and how a team file grants it.

use std::fmt;
use std::str::FromStr;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use crate::types::serde_as_text;

/// Makes [`Tool`] and [`ToolsSpec`] from one table, so that they can't disagree.
macro_rules! tools {
    ($($variant:ident, $key:ident: $setting:ty = $example:literal;)*) => {
        /// An interface of the contract that a role may import only if its team grants it.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Tool { $($variant),* }

        impl Tool {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// Its interface in the contract, and its key in a team file.
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => stringify!($key)),* }
            }

            /// A line of a team file that grants this tool.
            pub fn example_grant(self) -> &'static str {
                match self { $(Self::$variant => concat!(stringify!($key), " = ", $example)),* }
            }

            /// Whether a grant can limit it, or only switch it on.
            pub fn has_limits(self) -> bool {
                match self { $(Self::$variant => <$setting>::HAS_LIMITS),* }
            }
        }

        /// `[roles.NAME.tools]`. A tool that is absent or `false` is not held.
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
        #[serde(default, deny_unknown_fields)]
        pub struct ToolsSpec { $(pub $key: $setting),* }

        impl ToolsSpec {
            pub fn grants(&self, tool: Tool) -> bool {
                match tool { $(Tool::$variant => self.$key.is_on()),* }
            }
        }
    };
}

// Each row: the variant of `Tool`, its key in a team file, the type of that key, and an example of a value.
tools! {
    Read, read: Setting<ReadSpec> = "true";
    Write, write: Setting<PathsSpec> = r#"{ paths = ["src/**"] }"#;
    Exec, exec: Setting<Vec<String>> = r#"["dev-tests"]"#;
    Eval, eval: bool = "true";
    Verdict, verdict: bool = "true";
    Merge, merge: bool = "true";
    Deploy, deploy: Setting<Vec<String>> = r#"["NAME"]"#;
    Delegate, delegate: Setting<Vec<String>> = r#"["JOB"]"#;
    Mail, mail: Setting<Vec<String>> = r#"["ROLE"]"#;
    Board, board: bool = "true";
    Escalate, escalate: bool = "true";
    Model, model: Setting<String> = "true";
    Fetch, fetch: Setting<Vec<String>> = r#"["https://example.com"]"#;
    Mcp, mcp: Setting<Vec<String>> = r#"["SERVER.TOOL"]"#;
    Agent, agent: Setting<String> = r#""NAME""#;
}

impl fmt::Display for Tool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Tool {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        Self::ALL.iter().copied().find(|tool| tool.name() == name).ok_or_else(|| format!("no tool is called `{name}`"))
    }
}
serde_as_text!(Tool);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "true, or a table like { paths = [\"src/**\"], deny = [\".env\"] }")]
pub struct PathsSpec {
    pub paths: Option<Vec<String>>,
    pub deny: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "true, or a table like { paths = [\"src/**\"], deny = [\".env\"] }")]
pub struct ReadSpec {
    pub paths: Option<Vec<String>>,
    pub deny: Vec<String>,
    /// Whether the role may read the commits that led to the run's base.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub history: bool,
    /// Whether the role may read the source of the installed dependencies.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub dependencies: bool,
}

/// `true`, `false`, or the limits with which a tool is held.
#[derive(Clone, Debug, PartialEq, Serialize, schemars::JsonSchema)]
#[serde(untagged)]
pub enum Setting<T> {
    Switch(bool),
    Limited(T),
}

impl<T> Default for Setting<T> {
    fn default() -> Self {
        Self::Switch(false)
    }
}

/// What a team file may write for a tool.
pub(crate) trait ToolSetting {
    const HAS_LIMITS: bool;

    fn is_on(&self) -> bool;
}

impl ToolSetting for bool {
    const HAS_LIMITS: bool = false;

    fn is_on(&self) -> bool {
        *self
    }
}

impl<T> ToolSetting for Setting<T> {
    const HAS_LIMITS: bool = true;

    fn is_on(&self) -> bool {
        !matches!(self, Self::Switch(false))
    }
}

// By hand, because `untagged` hides which key was wrong.
impl<'de, T: serde::de::DeserializeOwned> Deserialize<'de> for Setting<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Value::deserialize(deserializer)? {
            Value::Bool(on) => Ok(Self::Switch(on)),
            limits => T::deserialize(limits).map(Self::Limited).map_err(D::Error::custom),
        }
    }
}
