//! The version of the rules that a run keeps from its start to its end.

use serde::{Deserialize, Serialize};

/// The version of the ledger's and the gate's decisions, and of the team's defaults. It doesn't cover the sandbox, or
/// how a test runner's output is parsed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "u32", into = "u32")]
pub enum Rules {
    /// A test that fails and then passes counts as passed. Tests are matched by their exact names.
    V1 = 1,
    /// A test must be steadily red or green to count, and more files are frozen.
    V2 = 2,
    /// Consent is given by matter, a test may be renamed, and a person can steer the run.
    V3 = 3,
    /// The host orders required reviews, a swap voids the old component's approvals, and a run can be signed.
    V4 = 4,
    /// A survey reads documents, lists the sources that it couldn't read, has fields, and has its quotes checked.
    V5 = 5,
}

impl Rules {
    /// The rules of a new run.
    pub const CURRENT: Self = Self::V5;

    /// The rules of a run whose header names no version.
    pub fn first() -> Self {
        Self::V1
    }
}

impl TryFrom<u32> for Rules {
    type Error = String;

    fn try_from(version: u32) -> Result<Self, String> {
        match version {
            1 => Ok(Self::V1),
            2 => Ok(Self::V2),
            3 => Ok(Self::V3),
            4 => Ok(Self::V4),
            5 => Ok(Self::V5),
            _ => Err(format!(
                "it runs under rules version {version}, and this Remit knows up to {}",
                Self::CURRENT as u32
            )),
        }
    }
}

impl From<Rules> for u32 {
    fn from(rules: Rules) -> Self {
        rules as Self
    }
}
