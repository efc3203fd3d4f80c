//! Which tools a role holds, and with which limits.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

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

    /// Keeps only the names that `limit` allows too.
    pub fn narrow_to(&mut self, limit: &Self) {
        match self {
            Self::All => *self = limit.clone(),
            Self::Only(names) => names.retain(|name| limit.allows(name)),
        }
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
    /// The policies' limits. A path must be within each of them too.
    pub caps: Vec<PathCap>,
}

/// The paths that a policy lets a tool be used on.
#[derive(Clone, Debug)]
pub struct PathCap {
    pub filter: PathFilter,
    /// The policy's file and line.
    pub place: String,
}

impl PathFilter {
    fn new(setting: &Setting<PathsSpec>) -> Result<Self, String> {
        let (paths, deny) = match setting {
            Setting::Switch(true) => (None, Globs::default()),
            Setting::Switch(false) => (Some(Globs::default()), Globs::default()),
            Setting::Limited(spec) => {
                (spec.paths.as_deref().map(Globs::allowing).transpose()?, Globs::forbidding(&spec.deny)?)
            }
        };
        Ok(Self { paths, deny, caps: Vec::new() })
    }

    /// This filter, and then those of the policies.
    fn layers(&self) -> impl Iterator<Item = &Self> {
        std::iter::once(self).chain(self.caps.iter().map(|cap| &cap.filter))
    }

    /// The lists of allowed patterns. A path must match one pattern of each list.
    pub fn allowed_patterns(&self) -> Vec<&[String]> {
        self.layers().filter_map(|layer| layer.paths.as_ref()).map(Globs::patterns).collect()
    }

    pub fn denied_patterns(&self) -> Vec<&String> {
        self.layers().flat_map(|layer| layer.deny.patterns()).collect()
    }

    pub fn allows(&self, path: &str) -> bool {
        !self.denies(path) && self.layers().all(|layer| layer.paths.as_ref().is_none_or(|paths| paths.matches(path)))
    }

    /// Whether this may allow something in a folder whose contents are not known. In doubt, it does.
    pub fn may_allow_in(&self, folder: &str) -> bool {
        let folder = folder.trim_end_matches('/');
        let contents = format!("{}/**", Globs::escape(folder));
        let may_reach = |pattern: &String| Globs::may_overlap(pattern, &contents);
        // Only a pattern for all that is in the folder matches such a name.
        !self.denies(&format!("{folder}/\u{1}"))
            && self.allowed_patterns().iter().all(|list| list.iter().any(may_reach))
    }

    /// The same for a link or a submodule, which may stand for a folder, and which can be denied by its own name.
    pub fn may_allow_through(&self, path: &str) -> bool {
        self.may_allow_in(path) && !self.denies(path)
    }

    /// Whether a `deny` pattern matches the path.
    pub fn denies(&self, path: &str) -> bool {
        self.layers().any(|layer| layer.deny.matches(path))
    }

    /// The line of a policy that rules out this path, if any does.
    pub fn policy_against(&self, path: &str) -> Option<&str> {
        self.caps.iter().find(|cap| !cap.filter.allows(path)).map(|cap| cap.place.as_str())
    }

    pub fn allows_all(&self) -> bool {
        self.layers().all(|layer| layer.paths.is_none() && layer.deny.is_empty())
    }

    pub fn patterns(&self) -> PathPatterns {
        PathPatterns {
            within: self.allowed_patterns().into_iter().map(<[String]>::to_vec).collect(),
            deny: self.denied_patterns().into_iter().cloned().collect(),
        }
    }

    /// Whether this is sure to allow every path that `other` does. Patterns are compared as text, so `src/**` is not
    /// known to cover `src/a/**`.
    pub fn covers(&self, other: &PathPatterns) -> bool {
        let has_narrower_list =
            |own: &[String]| other.within.iter().any(|list| list.iter().all(|pattern| own.contains(pattern)));
        let other_allows_nothing = other.within.iter().any(Vec::is_empty);
        other_allows_nothing
            || (self.allowed_patterns().into_iter().all(has_narrower_list)
                && self.denied_patterns().into_iter().all(|pattern| other.deny.contains(pattern)))
    }
}

/// A [`PathFilter`] as text. A signed statement includes this, so its JSON is part of that format.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PathPatterns {
    /// A path must match one pattern of each list.
    within: Vec<Vec<String>>,
    deny: Vec<String>,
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
    /// The outside agent that it may run. In a team that has been built, this has at most one name.
    pub agent: Names,
}

impl Grant {
    /// Fails if a path pattern is invalid. The error has the tool that the pattern belongs to, and a message.
    pub(crate) fn new(spec: &ToolsSpec) -> Result<Self, (Tool, String)> {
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
            agent: match &spec.agent {
                Setting::Switch(on) => (&Setting::Switch(*on)).into(),
                Setting::Limited(name) => Names::Only(vec![name.clone()]),
            },
        })
    }

    /// Whether the role may edit this path. It must be allowed to read it too.
    pub fn may_write(&self, path: &str) -> bool {
        self.write.allows(path) && self.readable.allows(path)
    }

    /// Each tool that is limited by a list of names, with that list.
    pub fn named_limits(&self) -> [(Tool, &Names); 7] {
        [
            (Tool::Exec, &self.exec),
            (Tool::Delegate, &self.delegate),
            (Tool::Mail, &self.mail),
            (Tool::Deploy, &self.deploy),
            (Tool::Fetch, &self.fetch),
            (Tool::Mcp, &self.mcp),
            (Tool::Agent, &self.agent),
        ]
    }

    pub fn holds(&self, tool: Tool) -> bool {
        self.tools.contains(&tool)
    }

    pub fn tools(&self) -> impl Iterator<Item = Tool> {
        self.tools.iter().copied()
    }
}
