//! Policies: an organisation's limits on every team and flag.
//!
//! A policy works in two steps. First it *tightens* a team, by adding to what the team must do and taking from what
//! it may do. Then the team's [`Safeguards`] are *checked* against it, which refuses whatever tightening can't settle.
//! The same check decides whether a stopped run may be resumed, and whether a signed run meets a policy.

mod check;
mod file;
mod limits;
mod safeguards;
mod surroundings;
mod tighten;
mod warnings;

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use file::{FORMAT, OTHER_JOBS, PolicySpec};
pub use limits::Limit;
pub use safeguards::{ComponentFacts, ModelFacts, RoleFacts, Safeguards};
use serde::{Deserialize, Serialize};

use crate::consent::Matter;
use crate::keys::PublicKey;
use crate::team::{
    BUILTIN_PREFIX, Check, Grant, HUMAN, NEVER, Requirement, Rules, Team, TeamError, TomlSource, build_check,
    build_globs, build_table, validate_origin, validate_prices,
};
use crate::types::{Digest, Millis};

/// A policy's file, as a run's header stores it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PolicyText {
    /// What messages call it.
    pub name: String,
    pub text: String,
    /// Whether the run's caller named it. If not, it is the machine's.
    pub was_named: bool,
}

/// A policy that has been validated.
#[derive(Debug)]
pub struct Policy {
    spec: PolicySpec,
    source: TomlSource,
    was_named: bool,
    requirements: Vec<Requirement>,
    checks: BTreeMap<String, Check>,
    /// The `timeout` of each check that sets one. The default is no limit on a team's own check.
    timeouts: BTreeMap<String, Millis>,
    /// The most that each job may be granted. `None` sets no limit.
    caps: BTreeMap<String, Option<Grant>>,
}

impl Policy {
    pub fn parse(PolicyText { name, text, was_named }: PolicyText) -> Result<Self> {
        let source = TomlSource::new(name, text);
        source.check_format("policy", FORMAT)?;
        if source.place_of(&["extends"]).is_some() {
            let hint = "a policy has no `extends`; name a team file with `--team`";
            return Err(source.explain(&TeamError::new(&["extends"], "this is a team file, and not a policy", hint)));
        }
        Self::validate(source.parse()?, source.clone(), was_named).map_err(|error| source.explain(&error))
    }

    fn validate(mut spec: PolicySpec, source: TomlSource, was_named: bool) -> Result<Self, TeamError> {
        build_globs(&["freeze"], &spec.freeze)?;
        build_globs(&["protect"], &spec.protect)?;
        for server in spec.model_servers.iter().flatten() {
            validate_origin(&["model-servers"], server)?;
        }
        for (model, prices) in &spec.prices {
            validate_prices(&["prices", model], *prices)?;
        }
        if spec.consent.red.as_deref().is_some_and(|owner| ![HUMAN, NEVER].contains(&owner)) {
            let message = "only a person can allow a ticket to end with red tests";
            return Err(TeamError::new(&["consent", "red"], message, "write \"human\" or \"never\""));
        }
        build_table("roles", &spec.roles, |name, role| match &role.component {
            Some(component) if !component.starts_with(BUILTIN_PREFIX) => Err(TeamError::new(
                &["roles", name, "component"],
                "a path or a reference says nothing about what is there",
                "write a built-in one as `builtin:NAME`, and pin any other with `digest`, which `remit inspect` shows",
            )),
            _ => Ok(()),
        })?;
        let timeouts = spec.checks.iter().filter_map(|(name, check)| Some((name.clone(), check.timeout?.0))).collect();
        // These are the defaults of the policy's format 1, so they don't follow the rules.
        spec.checks.values_mut().for_each(|check| check.fill_in_defaults(Rules::V4));

        let mut caps = BTreeMap::new();
        for (job, limits) in &spec.jobs {
            let cap = limits.tools.as_ref().map(Grant::new).transpose().map_err(|(tool, error)| {
                TeamError::new(&["jobs", job, "tools", tool.name()], error, "fix the pattern")
            })?;
            caps.insert(job.clone(), cap);
        }
        Ok(Self {
            requirements: Requirement::build_all(&spec.require, spec.people.as_ref())?,
            checks: build_table("checks", &spec.checks, build_check)?,
            timeouts,
            caps,
            spec,
            source,
            was_named,
        })
    }

    pub fn name(&self) -> &str {
        &self.source.name
    }

    /// The digest of its text.
    pub fn digest(&self) -> Digest {
        Digest::of(&self.source.text)
    }

    pub fn requirements(&self) -> &[Requirement] {
        &self.requirements
    }

    /// The file and the line at which a key is set.
    pub fn place_of(&self, key: &[impl AsRef<str>]) -> String {
        let key: Vec<_> = key.iter().map(AsRef::as_ref).collect();
        let mut places = (1..=key.len()).rev().filter_map(|length| self.source.place_of(&key[..length]));
        places.next().unwrap_or_else(|| self.name().to_owned())
    }

    /// Turns a violation into an error that shows the policy's line.
    pub fn explain(&self, violation: &TeamError) -> anyhow::Error {
        self.source.explain(violation)
    }

    /// The entry of `[jobs]` that applies to a job, with its name.
    fn cap_for(&self, job: &str) -> Option<(&String, &Option<Grant>)> {
        self.caps.get_key_value(job).or_else(|| self.caps.get_key_value(OTHER_JOBS))
    }
}

/// Policies that all apply together.
#[derive(Clone, Debug, Default)]
pub struct Policies(Vec<Arc<Policy>>);

impl Policies {
    /// A text that is given twice counts once.
    pub fn parse(texts: impl IntoIterator<Item = PolicyText>) -> Result<Self> {
        let mut policies = Self::default();
        for text in texts {
            if policies.iter().all(|known| known.source.text != text.text) {
                policies.0.push(Arc::new(Policy::parse(text)?));
            }
        }
        Ok(policies)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Policy> {
        self.0.iter().map(Arc::as_ref)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn texts(&self) -> Vec<PolicyText> {
        let text = |policy: &Policy| PolicyText {
            name: policy.source.name.clone(),
            text: policy.source.text.clone(),
            was_named: policy.was_named,
        };
        self.iter().map(text).collect()
    }

    /// Tightens a team. Its safeguards must still pass [`Self::check`] before it runs.
    pub fn tighten(&self, mut team: Team) -> Result<Team> {
        for policy in self.iter() {
            policy.tighten(&mut team).map_err(|error| policy.explain(&error))?;
        }
        // One policy's timeout also holds for a check that a later policy adds.
        for policy in self.iter() {
            policy.shorten_timeouts(&mut team);
        }
        team.policies.0.extend(self.0.iter().cloned());
        Ok(team)
    }

    /// Fails, naming the line, unless these safeguards meet every policy.
    pub fn check(&self, safeguards: &Safeguards) -> Result<()> {
        self.each(|policy| policy.check(safeguards))
    }

    /// Like [`Self::check`], for only what a team can reach and spend. It is for work that lands nothing.
    pub fn check_reach(&self, safeguards: &Safeguards) -> Result<()> {
        self.each(|policy| policy.check_reach(safeguards))
    }

    /// Like [`Self::check`], for only the models. It is for a trial on made-up code.
    pub fn check_models(&self, safeguards: &Safeguards) -> Result<()> {
        self.each(|policy| policy.check_models(safeguards))
    }

    /// Fails unless a role may run this component.
    pub fn check_component(&self, role: &str, component: &ComponentFacts) -> Result<()> {
        self.each(|policy| policy.check_component(role, component))
    }

    /// Like [`Self::check_component`], without the pins.
    pub fn check_signer(&self, role: &str, component: &ComponentFacts) -> Result<()> {
        self.each(|policy| policy.check_signer(role, component))
    }

    /// Fails if `--allow` names a matter that nobody may allow.
    pub fn check_allowed(&self, allowed: &[Matter]) -> Result<()> {
        self.each(|policy| policy.check_allowed(allowed))
    }

    /// Whether some policy has `signers`, and this key is in all of those that do.
    pub fn has_signer(&self, key: &PublicKey) -> bool {
        let lists: Vec<_> = self.iter().filter_map(|policy| policy.spec.signers.as_ref()).collect();
        !lists.is_empty() && lists.iter().all(|signers| signers.contains(key))
    }

    fn each(&self, check: impl Fn(&Policy) -> Result<(), TeamError>) -> Result<()> {
        self.iter().try_for_each(|policy| check(policy).map_err(|violation| policy.explain(&violation)))
    }
}
