//! Which tools a role holds, and with which limits.

use std::collections::BTreeSet;

use crate::tools::{PathsSpec, Setting, Tool, ToolSetting, ToolsSpec};
use crate::types::Globs;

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
            tools: Tool::ALL.iter().copied().filter(|tool| spec.grants(*tool)).collect(),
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
