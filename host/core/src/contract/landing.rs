//! Why a change did not land. The change's author is told more than other roles are.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::CheckDetail;
use crate::ledger::Review;
use crate::types::Reason;

/// Which of the gate's checks refused a change.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum GateCheck {
    Change,
    Rejected,
    Approval,
    Paths,
    Conflict,
    TouchPoints,
    Tests,
    Reproduction,
    Frozen,
    Protected,
    LockFile,
    /// Only older journals have this. An error in the host pauses the run instead.
    Host,
}

impl GateCheck {
    /// The name that roles see in `refusal.check`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Change => "change",
            Self::Rejected => "rejected",
            Self::Approval => "approval",
            Self::Paths => "paths",
            Self::Conflict => "conflict",
            Self::TouchPoints => "touch-points",
            Self::Tests => "tests",
            Self::Reproduction => "reproduction",
            Self::Frozen => "frozen",
            Self::Protected => "protected",
            Self::LockFile => "lock-file",
            Self::Host => "host",
        }
    }
}

/// The gate's refusal of a change.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct GateRefusal<Detail = AuthorDetail> {
    pub check: GateCheck,
    pub reason: Reason,
    pub detail: Detail,
}

/// The details of a refusal that any role may see.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct RefusalDetail {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub paths: Option<Vec<String>>,
    /// The check that failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tests: Option<RefusedTests>,
    /// The landed tasks that the change overlaps.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tasks: Option<Vec<String>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rejection: Option<Box<Review>>,
}

/// The tests that caused a refusal: either their names, or the details of their check.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum RefusedTests {
    Names(Vec<String>),
    Check(Box<CheckDetail>),
}

/// The details of a refusal that the change's author may see.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct AuthorDetail {
    #[serde(flatten)]
    pub public: RefusalDetail,
    /// What the check printed. It can show any file that the author may read, so no other role gets it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output: Option<String>,
}

/// `refusal.detail` of `merge.land`. The refusal's `check` is one of change, rejected, approval, paths, conflict,
/// touch-points, tests, reproduction, frozen, protected or lock-file.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct RefusalForAsker {
    pub reason: Reason,
    #[serde(flatten)]
    pub detail: RefusalDetail,
}

impl GateRefusal {
    pub fn new(check: GateCheck, reason: Reason) -> Self {
        Self { check, reason, detail: AuthorDetail { public: RefusalDetail::default(), output: None } }
    }

    /// Sets the details that any role may see.
    pub fn with(mut self, detail: RefusalDetail) -> Self {
        self.detail.public = detail;
        self
    }

    pub fn with_paths(self, paths: Vec<String>) -> Self {
        self.with(RefusalDetail { paths: Some(paths), ..RefusalDetail::default() })
    }

    /// The refusal as it is shown to a role other than the change's author.
    pub fn public(&self) -> GateRefusal<RefusalDetail> {
        GateRefusal { check: self.check, reason: self.reason.clone(), detail: self.detail.public.clone() }
    }

    /// The refusal as it is shown to the role that revises the change.
    pub fn for_reviser(&self, is_author: bool) -> Self {
        if is_author {
            self.clone()
        } else {
            Self::new(self.check, self.reason.clone()).with(self.detail.public.clone())
        }
    }
}
