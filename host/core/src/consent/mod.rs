//! Consent: a named owner's permission for a change that the gate can't accept by itself.
//!
//! The gate finds [`Concern`]s and groups them by [`Matter`]. The ledger puts them to their owner, and records each
//! [`Consent`]. The journal stores all of these, so their JSON is part of its format.

mod concern;

use std::collections::{BTreeMap, HashSet};
use std::fmt;
use std::str::FromStr;

pub use concern::{Cause, Concern, Difference};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::team::{HUMAN, NEVER};
use crate::types::{Digest, ObjectId, text};

/// A kind of change that needs consent. Each has its own owner, under `[consent]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Matter {
    /// The old tests don't all pass on the new code, or there are fewer tests.
    Tests,
    /// A frozen file changes, or a dependency gets an unusual source.
    Config,
    /// The dependencies change.
    Dependencies,
    /// Tests that were red on the base are still red.
    Red,
}

impl Matter {
    pub const ALL: [Self; 4] = [Self::Tests, Self::Config, Self::Dependencies, Self::Red];

    /// Its key under `[consent]`, and its name in `--allow`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Tests => "tests",
            Self::Config => "config",
            Self::Dependencies => "dependencies",
            Self::Red => "red",
        }
    }
}

impl fmt::Display for Matter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Matter {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let found = Self::ALL.into_iter().find(|matter| matter.name().eq_ignore_ascii_case(name.trim()));
        found.ok_or_else(|| {
            format!("no matter is called `{}`; the matters are {}", text::clip(name, 60), text::list(Self::ALL))
        })
    }
}

/// Who gives consent to a matter.
#[derive(Clone, Debug, PartialEq)]
pub enum ConsentOwner {
    Human,
    /// Nobody is asked, and the change goes back for revision.
    Never,
    Job(String),
}

impl ConsentOwner {
    /// As it is written under `[consent]`.
    pub fn name(&self) -> &str {
        match self {
            Self::Human => HUMAN,
            Self::Never => NEVER,
            Self::Job(job) => job,
        }
    }
}

/// A matter as it is shown to its owner.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct RaisedMatter {
    pub matter: Matter,
    pub concerns: Vec<Concern>,
    /// For `tests`, the protected files that the change edits. With consent, they become the standard that later
    /// changes are held to.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<String>,
}

/// The bytes that a consent is bound to.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct ConsentScope {
    /// The digest of the change. It is `None` for a draft that is still being written.
    pub change: Option<Digest>,
    /// The tree of `[setup]`'s inputs, if the change alters them.
    pub inputs: Option<ObjectId>,
}

impl ConsentScope {
    /// The scope of a consent to publish this commit.
    pub fn of_head(head: ObjectId) -> Self {
        Self { change: Some(Digest::of(head.0)), inputs: None }
    }
}

/// All that one change needs consent for.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ConsentRequest {
    pub scope: ConsentScope,
    pub matters: Vec<RaisedMatter>,
}

/// The record that someone has allowed a matter.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Consent {
    /// The role that gave it, one of `[people]` as `@NAME`, or `human`.
    pub by: String,
    pub scope: ConsentScope,
    #[serde(flatten)]
    pub shown: RaisedMatter,
}

impl Consent {
    /// The concerns that this consent settles for a change. If the change is not the one that was shown, those can
    /// only be concerns about `[setup]`'s inputs, and all of the inputs must be the same.
    fn settles(&self, scope: ConsentScope) -> impl Iterator<Item = &Concern> {
        let is_same_change = scope.change.is_some() && scope.change == self.scope.change;
        let has_same_inputs = scope.inputs.is_some() && scope.inputs == self.scope.inputs;
        let applies = move |concern: &&Concern| if concern.is_setup_input { has_same_inputs } else { is_same_change };
        self.shown.concerns.iter().filter(applies)
    }
}

impl ConsentRequest {
    /// Groups concerns by their matter. `test_files` are the protected files that the change edits.
    pub fn new(scope: ConsentScope, concerns: impl IntoIterator<Item = Concern>, test_files: &[String]) -> Self {
        let mut by_matter: BTreeMap<Matter, Vec<Concern>> = BTreeMap::new();
        for concern in concerns {
            by_matter.entry(concern.cause.matter()).or_default().push(concern);
        }
        let raise = |(matter, concerns)| {
            let files = if matter == Matter::Tests { test_files.to_vec() } else { Vec::new() };
            RaisedMatter { matter, concerns, files }
        };
        Self { scope, matters: by_matter.into_iter().map(raise).collect() }
    }

    pub fn is_empty(&self) -> bool {
        self.matters.is_empty()
    }

    pub fn concerns(&self) -> impl Iterator<Item = &Concern> {
        self.matters.iter().flat_map(|raised| &raised.concerns)
    }

    /// The part of this request that `consents` don't settle.
    pub fn without(&self, consents: &[Consent]) -> Self {
        let settled: HashSet<_> = consents.iter().flat_map(|consent| consent.settles(self.scope)).collect();
        let mut rest = self.clone();
        for raised in &mut rest.matters {
            raised.concerns.retain(|concern| !settled.contains(concern));
        }
        rest.matters.retain(|raised| !raised.concerns.is_empty());
        rest
    }

    /// Those of `consents` that settle some part of this request.
    pub fn settled_by(&self, consents: &[Consent]) -> Vec<Consent> {
        let raised: HashSet<_> = self.concerns().collect();
        let is_used = |consent: &&Consent| consent.settles(self.scope).any(|concern| raised.contains(concern));
        consents.iter().filter(is_used).cloned().collect()
    }
}

/// Describes matters in one sentence. `name` gives the words for each concern.
pub fn describe(matters: &[RaisedMatter], name: impl Fn(&Concern) -> String) -> String {
    let mut parts = Vec::new();
    for raised in matters {
        let mut by_cause: BTreeMap<Cause, Vec<String>> = BTreeMap::new();
        for concern in &raised.concerns {
            by_cause.entry(concern.cause).or_default().push(name(concern));
        }
        for (cause, mut names) in by_cause {
            names.dedup();
            parts.push(format!("({}) {cause}: {}", raised.matter, text::list(names)));
        }
    }
    parts.join("; ")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn request(change: &str, inputs: u8, concerns: &[Concern]) -> ConsentRequest {
        let scope = ConsentScope { change: Some(Digest::of(change)), inputs: Some(ObjectId([inputs; 20])) };
        ConsentRequest::new(scope, concerns.to_vec(), &[])
    }

    fn allow(request: &ConsentRequest) -> Vec<Consent> {
        let consent = |shown: &RaisedMatter| Consent { by: "human".into(), scope: request.scope, shown: shown.clone() };
        request.matters.iter().map(consent).collect()
    }

    #[test]
    fn consent_covers_only_what_was_shown_of_the_same_change() {
        let makefile = [Concern::new(Cause::Frozen, "Makefile")];
        let given = allow(&request("a", 0, &makefile));
        assert!(request("a", 0, &makefile).without(&given).is_empty());
        assert!(!request("b", 0, &makefile).without(&given).is_empty());

        let merged = [Concern { content: Some(ObjectId([1; 20])), ..makefile[0].clone() }];
        assert!(!request("a", 0, &merged).without(&given).is_empty());

        let more = request("a", 0, &[makefile[0].clone(), Concern::new(Cause::OldTestFails, "test_a")]);
        let rest: Vec<_> = more.without(&given).matters.iter().map(|raised| raised.matter).collect();
        assert_eq!(rest, [Matter::Tests]);
    }

    #[test]
    fn consent_to_the_inputs_of_setup_follows_their_bytes_and_not_the_change() {
        let input = [Concern { is_setup_input: true, ..Concern::new(Cause::SetupInput, "requirements.txt") }];
        let given = allow(&request("a", 1, &input));
        assert!(request("b", 1, &input).without(&given).is_empty());
        assert!(!request("a", 2, &input).without(&given).is_empty());
    }
}
