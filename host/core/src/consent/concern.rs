//! One thing that needs consent, and why it does. All of the wording is in this file.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Matter;
use crate::types::{ObjectId, text};

/// How much of a value is shown. Consent is still bound to all of it, through [`Concern::content`].
const MAX_VALUE_CHARACTERS: usize = 200;

/// One row of a question about consent.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Concern {
    pub cause: Cause,
    /// A file's path, a test's name or a check's name.
    pub subject: String,
    /// What changes in it, where that can be said in a few words.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub difference: Option<Difference>,
    /// The git object that the file would have.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub content: Option<ObjectId>,
    /// Whether the file is one of `[setup]`'s inputs.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_setup_input: bool,
}

/// A value before and after a change. A side is null where there is no such value.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Difference {
    /// What has the value, such as a dependency or a setting.
    pub key: String,
    pub old: Option<String>,
    pub new: Option<String>,
}

/// Why something needs consent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Cause {
    OldTestFails,
    OldTestGone,
    FewerTests,
    TestRemoved,
    NeverRun,
    OnlyFlaky,
    TeamFile,
    Ci,
    Frozen,
    CheckScript,
    ShadowsRunner,
    InCarriedFolder,
    UnusualSource,
    UnreadableManifest,
    Dependency,
    LockedVersion,
    SetupInput,
    StillRed,
}

impl Cause {
    pub fn matter(self) -> Matter {
        use Cause::*;
        match self {
            OldTestFails | OldTestGone | FewerTests | TestRemoved | NeverRun | OnlyFlaky => Matter::Tests,
            TeamFile | Ci | Frozen | CheckScript | ShadowsRunner | InCarriedFolder | UnusualSource
            | UnreadableManifest => Matter::Config,
            Dependency | LockedVersion | SetupInput => Matter::Dependencies,
            StillRed => Matter::Red,
        }
    }

    /// Whether a job may not allow it, whatever `[consent]` says.
    pub fn needs_a_person(self) -> bool {
        matches!(self, Self::TeamFile | Self::Ci | Self::StillRed)
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::OldTestFails => "with the tests as they were, these don't pass",
            Self::OldTestGone => "these passed, and the code now skips or lacks them",
            Self::FewerTests => "fewer tests pass than with the tests as they were",
            Self::TestRemoved => "these are removed or skipped",
            Self::NeverRun => "these failed to load before, and are now skipped",
            Self::OnlyFlaky => "it turns no test green, as these pass and fail by chance",
            Self::TeamFile => "the team file decides what later runs may do",
            Self::Ci => "CI's files decide what runs with the repository's secrets",
            Self::Frozen => "a frozen file can decide how the checks run",
            Self::CheckScript => "a check or its build runs this script",
            Self::ShadowsRunner => "a test runner could import this in place of its own module",
            Self::InCarriedFolder => "the checks can't see this, because its folder is carried in from elsewhere",
            Self::UnusualSource => "a dependency is not the registry's own package of that name",
            Self::UnreadableManifest => "Remit can't tell what this manifest means",
            Self::Dependency => "a dependency is other people's code, which will run",
            Self::LockedVersion => "a lock file decides which code is installed",
            Self::SetupInput => "[setup] runs on this file, with a way to the network",
            Self::StillRed => "these were red on the base, and still are",
        })
    }
}

impl Concern {
    pub fn new(cause: Cause, subject: impl Into<String>) -> Self {
        Self { cause, subject: subject.into(), difference: None, content: None, is_setup_input: false }
    }

    pub fn with(self, difference: Difference) -> Self {
        Self { difference: Some(difference), ..self }
    }
}

/// Shows what changed, like `package.json: left-pad: ^1.2.0 -> ^1.3.0`.
impl fmt::Display for Concern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.subject)?;
        let Some(Difference { key, old, new }) = &self.difference else { return Ok(()) };
        match (old, new) {
            (Some(old), Some(new)) => write!(f, ": {key}: {old} -> {new}"),
            (None, Some(new)) => write!(f, ": adds {}", format!("{key} {new}").trim_end()),
            (Some(old), None) => write!(f, ": removes {}", format!("{key} {old}").trim_end()),
            (None, None) => write!(f, ": {key}"),
        }
    }
}

impl Difference {
    pub fn new(key: &str, old: Option<&str>, new: Option<&str>) -> Self {
        let clip = |value: &str| text::clip(value, MAX_VALUE_CHARACTERS);
        Self { key: clip(key), old: old.map(clip), new: new.map(clip) }
    }

    /// A few words that are not about one value, such as `is removed`.
    pub fn remark(words: &str) -> Self {
        Self::new(words, None, None)
    }
}
