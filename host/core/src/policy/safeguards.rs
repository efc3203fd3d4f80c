//! All that a run is held to, in the form that policies are checked against.
//!
//! A signed statement includes this, so its JSON is part of that format. Free text that could hold a secret or a path
//! of the host is here only as a digest.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::file::PinnedModel;
use super::surroundings::Surrounding;
use crate::consent::Matter;
use crate::ledger::Budget;
use crate::team::{
    Check, Grant, Model, Names, PathPatterns, RequireSpec, Role, SandboxKind, Team, default_freeze, default_protect,
};
use crate::types::{Digest, Globs, Millis, Money, Prices, Provider, Tool};

/// The fields of a request that decide its size and its price, and how it is counted. `options` could overwrite them.
const COSTLY_FIELDS: [&str; 15] = [
    "model",
    "models",
    "service_tier",
    "n",
    "max_tokens",
    "max_completion_tokens",
    "max_output_tokens",
    "system",
    "instructions",
    "messages",
    "input",
    "prompt",
    "tools",
    "stream",
    "stream_options",
];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Safeguards {
    pub require: Vec<RequireSpec>,
    /// Each matter's owner: `human`, `never` or a job.
    pub consent: BTreeMap<Matter, String>,
    pub must_pass_excuses_others: bool,
    /// The fingerprint of each person's key. It is `None` if answers are not signed.
    pub people: Option<BTreeMap<String, String>>,
    /// For each set of protected files that has all the default patterns, its other patterns.
    pub protect: Vec<BTreeSet<String>>,
    /// Whether all the default patterns of `freeze` apply.
    pub has_default_freeze: bool,
    /// The patterns that cover whole files.
    pub freeze: Vec<String>,
    /// The digest of each check's settings.
    pub checks: Vec<Digest>,
    /// The timeout of each of `checks`, in the same order.
    #[serde(default)]
    pub timeouts: Vec<Millis>,
    pub surroundings: Vec<Surrounding>,
    /// The kinds of sandbox that the run may use.
    pub sandboxes: Vec<SandboxKind>,
    pub budget: Budget,
    pub roles: BTreeMap<String, RoleFacts>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RoleFacts {
    pub job: String,
    /// Every component that the role has had, with the current one last.
    pub components: Vec<ComponentFacts>,
    pub config: Digest,
    pub model: Option<ModelFacts>,
    pub money: Option<Money>,
    pub grant: GrantFacts,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ComponentFacts {
    pub digest: Digest,
    /// Its name, such as `builtin:checker`, if it is built in.
    pub builtin: Option<String>,
    /// The fingerprint of the key that signed it.
    pub signer: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ModelFacts {
    pub provider: Provider,
    /// For people to read. A local model's name can be a path, which a statement then leaves out.
    pub name: String,
    pub name_digest: Digest,
    pub server: String,
    /// The digest of its provider, name, URL, options, query and headers.
    pub settings: Digest,
    pub prices: Option<Prices>,
    /// Those of its `options` that could change what a request costs.
    pub costly_options: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GrantFacts {
    pub tools: Vec<Tool>,
    pub read: PathPatterns,
    pub history: bool,
    pub dependencies: bool,
    pub write: PathPatterns,
    /// For each tool that is limited to a list of names, that list.
    pub names: BTreeMap<Tool, Vec<String>>,
}

impl Safeguards {
    /// `budget` is that of the run's first order, and `components` has each role's.
    pub fn of(team: &Team, budget: Budget, components: &BTreeMap<String, Vec<ComponentFacts>>) -> Self {
        let role = |(name, role): (&String, &Role)| {
            let facts = RoleFacts {
                job: role.job.clone(),
                components: components.get(name).cloned().unwrap_or_default(),
                config: digest_of(&role.config),
                model: team.model_of(role).map(ModelFacts::of),
                money: role.money,
                grant: GrantFacts::of(&role.grant),
            };
            (name.clone(), facts)
        };
        Self {
            require: team.requirements.iter().map(|requirement| requirement.spec.clone()).collect(),
            consent: team.consent.iter().map(|(matter, owner)| (*matter, owner.name().to_owned())).collect(),
            must_pass_excuses_others: team.must_pass_excuses_others,
            people: (team.people.as_ref())
                .map(|people| people.0.iter().map(|(name, key)| (name.clone(), key.fingerprint())).collect()),
            protect: team.protected_sets().filter_map(|set| beyond(set, default_protect(team.rules))).collect(),
            has_default_freeze: beyond(&team.freeze, default_freeze(team.rules)).is_some(),
            freeze: team.frozen_whole.patterns().to_vec(),
            checks: team.checks.values().map(check_digest).collect(),
            timeouts: team.checks.values().map(|check| check.timeout).collect(),
            surroundings: Surrounding::all_of(team),
            sandboxes: possible_sandboxes(team),
            budget: team.budget_of_run(budget),
            roles: team.roles.iter().map(role).collect(),
        }
    }
}

impl ModelFacts {
    fn of(model: &Model) -> Self {
        let pinned = PinnedModel {
            provider: model.provider,
            name: model.name.clone(),
            base_url: model.spec.base_url.clone(),
            options: model.spec.options.clone(),
            query: model.spec.query.clone(),
            headers: model.spec.headers.clone(),
            headers_env: model.spec.headers_env.clone(),
        };
        Self {
            provider: model.provider,
            name: model.name.clone(),
            name_digest: Digest::of(&model.name),
            server: model.spec.origin(),
            settings: pinned.digest(),
            prices: model.spec.prices,
            costly_options: pinned.options.into_keys().filter(|key| COSTLY_FIELDS.contains(&key.as_str())).collect(),
        }
    }
}

impl PinnedModel {
    pub(super) fn digest(&self) -> Digest {
        let url = self.base_url.as_deref().map(|url| url.trim_end_matches('/'));
        let mut settings = vec![json!(self.provider), json!(self.name), json!(url), json!(self.options)];
        // Statements hold this digest, so that of a model with none of these must stay as it is.
        let extras = [&self.query, &self.headers, &self.headers_env];
        if extras.iter().any(|table| !table.is_empty()) {
            settings.push(json!(extras));
        }
        digest_of(&settings.into())
    }
}

impl GrantFacts {
    fn of(grant: &Grant) -> Self {
        let listed = |(tool, names): (Tool, &Names)| match names {
            Names::Only(names) if grant.holds(tool) => Some((tool, names.clone())),
            _ => None,
        };
        Self {
            tools: grant.tools().collect(),
            read: grant.readable.patterns(),
            history: grant.reads_history,
            dependencies: grant.reads_dependencies,
            write: grant.write.patterns(),
            names: grant.named_limits().into_iter().filter_map(listed).collect(),
        }
    }
}

/// The patterns of a set that are not defaults, or `None` if it lacks one of those.
fn beyond(set: &Globs, defaults: Vec<String>) -> Option<BTreeSet<String>> {
    let (own, defaults) = (BTreeSet::from_iter(set.patterns().iter().cloned()), BTreeSet::from_iter(defaults));
    own.is_superset(&defaults).then(|| &own - &defaults)
}

pub(super) fn digest_of(value: &Value) -> Digest {
    Digest::of(value.to_string())
}

/// Identifies all that decides a check's result. Its timeout is kept apart, because a shorter one will do.
pub(super) fn check_digest(check: &Check) -> Digest {
    let when = check.when.as_ref().map(Globs::patterns);
    digest_of(&json!([check.command, check.cwd, check.report, check.known_failing, when, check.retries]))
}

pub(super) fn possible_sandboxes(team: &Team) -> Vec<SandboxKind> {
    team.spec.sandbox.kind.map_or_else(|| vec![SandboxKind::Bubblewrap, SandboxKind::Landlock], |kind| vec![kind])
}
