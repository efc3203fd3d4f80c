//! Which tools a role holds, and with which limits.

use std::collections::BTreeSet;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use crate::types::{Globs, Tool};

/// `[roles.NAME.tools]`. A tool that is absent or `false` is not held.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ToolsSpec {
    pub read: Setting<PathsSpec>,
    pub write: Setting<PathsSpec>,
    pub exec: Setting<Vec<String>>,
    pub eval: bool,
    pub verdict: bool,
    pub merge: bool,
    pub deploy: Setting<Vec<String>>,
    pub delegate: Setting<Vec<String>>,
    pub mail: Setting<Vec<String>>,
    pub board: bool,
    pub escalate: bool,
    pub model: Setting<String>,
    pub fetch: Setting<Vec<String>>,
    pub mcp: Setting<Vec<String>>,
}

impl ToolsSpec {
    pub fn names(&self, tool: Tool) -> bool {
        match tool {
            Tool::Read => self.read.is_on(),
            Tool::Write => self.write.is_on(),
            Tool::Exec => self.exec.is_on(),
            Tool::Eval => self.eval,
            Tool::Verdict => self.verdict,
            Tool::Merge => self.merge,
            Tool::Deploy => self.deploy.is_on(),
            Tool::Delegate => self.delegate.is_on(),
            Tool::Mail => self.mail.is_on(),
            Tool::Board => self.board,
            Tool::Escalate => self.escalate,
            Tool::Model => self.model.is_on(),
            Tool::Fetch => self.fetch.is_on(),
            Tool::Mcp => self.mcp.is_on(),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "true, or a table like { paths = [\"src/**\"], deny = [\".env\"] }")]
pub struct PathsSpec {
    pub paths: Option<Vec<String>>,
    pub deny: Vec<String>,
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

impl<T> Setting<T> {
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

/// The names that a tool may be used on.
#[derive(Clone, Debug, PartialEq)]
pub enum Names {
    All,
    Only(Vec<String>),
}

impl Names {
    pub fn allows(&self, name: &str) -> bool {
        match self {
            Self::All => true,
            Self::Only(names) => names.iter().any(|allowed| allowed == name),
        }
    }

    pub fn is_all(&self) -> bool {
        *self == Self::All
    }

    pub fn listed(&self) -> &[String] {
        match self {
            Self::All => &[],
            Self::Only(names) => names,
        }
    }
}

impl From<&Setting<Vec<String>>> for Names {
    fn from(setting: &Setting<Vec<String>>) -> Self {
        match setting {
            Setting::Switch(true) => Self::All,
            Setting::Switch(false) => Self::Only(Vec::new()),
            Setting::Limited(names) => Self::Only(names.clone()),
        }
    }
}

/// The paths that a tool reaches.
#[derive(Clone, Debug)]
pub struct PathFilter {
    /// `None` is every path.
    pub paths: Option<Globs>,
    pub deny: Globs,
}

impl PathFilter {
    fn new(setting: &Setting<PathsSpec>) -> Result<Self, String> {
        Ok(match setting {
            Setting::Switch(on) => Self { paths: (!on).then(Globs::default), deny: Globs::default() },
            Setting::Limited(spec) => Self {
                paths: spec.paths.as_deref().map(Globs::allowing).transpose()?,
                deny: Globs::forbidding(&spec.deny)?,
            },
        })
    }

    pub fn allows(&self, path: &str) -> bool {
        self.paths.as_ref().is_none_or(|paths| paths.matches(path)) && !self.deny.matches(path)
    }

    pub fn allows_all(&self) -> bool {
        self.paths.is_none() && self.deny.is_empty()
    }
}

#[derive(Clone, Debug)]
pub struct Grant {
    tools: BTreeSet<Tool>,
    /// What the role may learn the content of: its `read` paths or, without that tool, its `write` paths.
    pub readable: PathFilter,
    pub write: PathFilter,
    pub exec: Names,
    pub delegate: Names,
    pub mail: Names,
    pub deploy: Names,
    pub fetch: Names,
    pub mcp: Names,
    /// A key of `[models]`.
    pub model: Option<String>,
}

impl Grant {
    pub(super) fn new(spec: &ToolsSpec) -> Result<Self, (Tool, String)> {
        let read = PathFilter::new(&spec.read).map_err(|fault| (Tool::Read, fault))?;
        let write = PathFilter::new(&spec.write).map_err(|fault| (Tool::Write, fault))?;
        Ok(Self {
            tools: Tool::ALL.iter().copied().filter(|tool| spec.names(*tool)).collect(),
            readable: if spec.read.is_on() { read } else { write.clone() },
            write,
            exec: (&spec.exec).into(),
            delegate: (&spec.delegate).into(),
            mail: (&spec.mail).into(),
            deploy: (&spec.deploy).into(),
            fetch: (&spec.fetch).into(),
            mcp: (&spec.mcp).into(),
            model: if let Setting::Limited(name) = &spec.model { Some(name.clone()) } else { None },
        })
    }

    pub fn holds(&self, tool: Tool) -> bool {
        self.tools.contains(&tool)
    }

    pub fn tools(&self) -> impl Iterator<Item = Tool> {
        self.tools.iter().copied()
    }
}
