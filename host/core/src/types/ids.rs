//! The ids of runs, tasks and agents.

use std::fmt;
use std::str::FromStr;

use super::serde_as_text;

/// A run's id, like `20261225-142301-3f9a07c2`. Ids sort by when their runs began.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct RunId(String);

impl RunId {
    /// The fewest digits from the end of an id that can name its run.
    const MIN_SUFFIX_DIGITS: usize = 4;

    pub fn new(started: jiff::Timestamp, salt: u32) -> Self {
        Self(format!("{}-{salt:08x}", started.strftime("%Y%m%d-%H%M%S")))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Whether `name` is the start of the id, or enough of its end.
    pub fn matches(&self, name: &str) -> bool {
        (!name.is_empty() && self.0.starts_with(name))
            || (name.len() >= Self::MIN_SUFFIX_DIGITS && self.random_suffix().ends_with(name))
    }

    /// The random part, which also ends the name of the run's branch.
    pub fn random_suffix(&self) -> &str {
        self.0.rsplit('-').next().unwrap_or(&self.0)
    }
}

impl fmt::Display for RunId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

impl FromStr for RunId {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let valid = !text.is_empty() && text.bytes().all(|b| b.is_ascii_hexdigit() || b == b'-');
        valid.then(|| Self(text.to_owned())).ok_or_else(|| "not a run's id".to_owned())
    }
}
serde_as_text!(RunId);

/// Like [`fmt::Formatter::pad`], but it makes a string only if a width is asked for.
fn pad(f: &mut fmt::Formatter<'_>, text: fmt::Arguments<'_>) -> fmt::Result {
    if f.width().is_some() { f.pad(&text.to_string()) } else { f.write_fmt(text) }
}

/// A task's id. Tasks are called `t1`, `t2` and so on, in the order in which they were opened.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TaskId(u32);

impl TaskId {
    pub const FIRST: Self = Self(0);

    /// The id of the task with this index. Index 0 is `t1`.
    pub fn at(index: usize) -> Self {
        Self(u32::try_from(index).unwrap_or(u32::MAX))
    }

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

impl fmt::Display for TaskId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        pad(f, format_args!("t{}", u64::from(self.0) + 1))
    }
}

impl FromStr for TaskId {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        // Each id has one spelling, so `t03` and `t+3` are refused.
        text.strip_prefix('t')
            .filter(|digits| !digits.starts_with(['0', '+']))
            .and_then(|digits| digits.parse::<u32>().ok()?.checked_sub(1))
            .map(Self)
            .ok_or_else(|| "a task's id looks like `t3`".to_owned())
    }
}
serde_as_text!(TaskId);

/// An agent's id. `t3.2` is the second attempt at the task `t3`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AgentId {
    pub task: TaskId,
    pub attempt: u32,
}

impl fmt::Display for AgentId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        pad(f, format_args!("{}.{}", self.task, self.attempt))
    }
}

impl FromStr for AgentId {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.split_once('.')
            .and_then(|(task, attempt)| Some(Self { task: task.parse().ok()?, attempt: attempt.parse().ok()? }))
            .ok_or_else(|| "an agent's id looks like `t3.1`".to_owned())
    }
}
serde_as_text!(AgentId);
