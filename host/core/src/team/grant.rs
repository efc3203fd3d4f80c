//! Which tools a role holds, and with which limits.

use std::collections::BTreeSet;

use crate::tools::{PathsSpec, ReadSpec, Setting, Tool, ToolSetting, ToolsSpec};
use crate::types::Globs;

/// The things that a tool may be used on, such as the commands of `exec` or the jobs of `delegate`.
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

    /// The names that are listed explicitly. It is empty for [`Names::All`].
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

/// The paths that a tool may be used on.
#[derive(Clone, Debug)]
pub struct PathFilter {
    /// The allowed paths. `None` allows every path.
    pub paths: Option<Globs>,
    /// The paths that are denied even if `paths` matches them.
    pub deny: Globs,
}

impl PathFilter {
    fn new(setting: &Setting<PathsSpec>) -> Result<Self, String> {
        Ok(match setting {
            Setting::Switch(true) => Self { paths: None, deny: Globs::default() },
            Setting::Switch(false) => Self { paths: Some(Globs::default()), deny: Globs::default() },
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

    /// Whether this is sure to allow every path that `other` does.
    pub fn covers(&self, other: &Self) -> bool {
        let has_all =
            |all: &Globs, some: &Globs| some.patterns().iter().all(|pattern| all.patterns().contains(pattern));
        let allows_as_much = match (&self.paths, &other.paths) {
            (None, _) => true,
            (Some(own), Some(others)) => has_all(own, others),
            (Some(_), None) => false,
        };
        let other_allows_nothing = other.paths.as_ref().is_some_and(Globs::is_empty);
        other_allows_nothing || (allows_as_much && has_all(&other.deny, &self.deny))
    }
}

/// The tools that a role may use, and the limits on each.
#[derive(Clone, Debug)]
pub struct Grant {
    tools: BTreeSet<Tool>,
    /// The files whose content the role may see. These are its `read` paths, or its `write` paths if it doesn't hold
    /// `read`.
    pub readable: PathFilter,
    /// Whether it may read the commits that led to the base.
    pub reads_history: bool,
    /// Whether it may read the source of the installed dependencies.
    pub reads_dependencies: bool,
    pub write: PathFilter,
    /// The commands that it may run.
    pub exec: Names,
    /// The jobs that it may order.
    pub delegate: Names,
    /// The roles that it may write to.
    pub mail: Names,
    /// The deploys that it may run.
    pub deploy: Names,
    /// The origins that it may fetch from.
    pub fetch: Names,
    /// The MCP tools that it may call, each as `SERVER.TOOL`.
    pub mcp: Names,
    /// Its model, as a key of `[models]`.
    pub model: Option<String>,
}

impl Grant {
    /// Fails if a path pattern is invalid. The error has the tool that the pattern belongs to, and a message.
    pub(super) fn new(spec: &ToolsSpec) -> Result<Self, (Tool, String)> {
        let (read_paths, reads_history, reads_dependencies) = match spec.read.clone() {
            Setting::Switch(on) => (Setting::Switch(on), false, false),
            Setting::Limited(ReadSpec { paths, deny, history, dependencies }) => {
                (Setting::Limited(PathsSpec { paths, deny }), history, dependencies)
            }
        };
        let read = PathFilter::new(&read_paths).map_err(|error| (Tool::Read, error))?;
        let write = PathFilter::new(&spec.write).map_err(|error| (Tool::Write, error))?;
        Ok(Self {
            tools: Tool::ALL.iter().copied().filter(|tool| spec.grants(*tool)).collect(),
            readable: if spec.read.is_on() { read } else { write.clone() },
            reads_history,
            reads_dependencies,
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

    /// Whether the role may edit this path. It must be allowed to read it too.
    pub fn may_write(&self, path: &str) -> bool {
        self.write.allows(path) && self.readable.allows(path)
    }

    pub fn holds(&self, tool: Tool) -> bool {
        self.tools.contains(&tool)
    }

    pub fn tools(&self) -> impl Iterator<Item = Tool> {
        self.tools.iter().copied()
    }
}
