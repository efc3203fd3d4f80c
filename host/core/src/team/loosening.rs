//! Finds what a team file loosens, compared with the built-in teams. A file that was merely found needs trust for that.

use super::file::LimitsSpec;
use super::outside::quote;
use super::{Approver, Grant, RoleSpec, Rules, TeamSpec, default_freeze, default_protect};
use crate::types::{Tool, json, text};

/// Starts the name of a component that is part of the binary.
pub const BUILTIN_PREFIX: &str = "builtin:";
/// The files that the built-in teams hide from every role.
pub const HIDDEN_BY_DEFAULT: [&str; 2] = [".env", ".env.local"];
/// The most that a built-in team lets a run use.
const MOST_BUILTIN_TOKENS: u64 = 50_000_000;
/// What the built-in survey, which has no limit for a run, lets each item use.
const SURVEY_TOKENS_PER_TASK: u64 = 500_000;
/// The one built-in verifier that uses no model, even if it is granted one.
const CHECKER: &str = "builtin:checker";

/// The default patterns that a team's own `freeze` or `protect` lacks.
pub(super) struct DroppedDefaults {
    pub key: &'static str,
    pub patterns: Vec<String>,
    /// Whether the file has the `also-` form of the key too.
    pub has_additions: bool,
}

impl RoleSpec {
    fn holds(&self, tool: Tool) -> bool {
        self.tools.as_ref().is_some_and(|tools| tools.grants(tool))
    }

    /// Its component, if that is not built in, and can approve changes or spend money.
    pub fn own_component_with_power(&self) -> Option<&str> {
        let has_power = self.holds(Tool::Verdict) || self.holds(Tool::Model);
        self.component.as_deref().filter(|name| has_power && !name.starts_with(BUILTIN_PREFIX))
    }
}

impl TeamSpec {
    pub(super) fn dropped_defaults(&self, rules: Rules) -> Vec<DroppedDefaults> {
        let lists = [
            ("protect", &self.protect, &self.also_protect, default_protect(rules)),
            ("freeze", &self.freeze, &self.also_freeze, default_freeze(rules)),
        ];
        let mut dropped = Vec::new();
        for (key, own, also, mut patterns) in lists {
            patterns.retain(|default| own.is_some() && !own.iter().chain(also).flatten().any(|kept| kept == default));
            if !patterns.is_empty() {
                dropped.push(DroppedDefaults { key, patterns, has_additions: also.is_some() });
            }
        }
        dropped
    }

    /// Describes each way in which this team checks less, or spends more, than a built-in one would.
    pub(super) fn loosenings(&self) -> Vec<String> {
        let mut found = Vec::new();
        for DroppedDefaults { key, patterns, .. } in self.dropped_defaults(Rules::CURRENT) {
            found.push(format!("drops {} from `{key}`", text::count(patterns.len(), "default pattern")));
        }
        // With source code among the protected files, the old tests would run on the old code.
        let defaults = default_protect(Rules::CURRENT);
        let added: Vec<_> = self.protect.iter().flatten().filter(|pattern| !defaults.contains(pattern)).collect();
        if !added.is_empty() {
            found.push(format!(
                "counts {} as tests, and not as the code that they test",
                text::one_line(&text::list(added), 300)
            ));
        }
        for (name, check) in &self.checks {
            if check.known_failing.as_ref().is_some_and(|tests| !tests.is_empty()) {
                found.push(format!("lets tests of the check {} stay red, and asks nobody", quote(name)));
            }
        }
        for (name, role) in &self.roles {
            found.extend(role_loosenings(&quote(name), role));
        }
        found.extend(self.model_loosenings());
        found.extend(raised_limits(&self.limits).map(|name| format!("raises `limits.{name}`")));
        found
    }

    fn model_loosenings(&self) -> Vec<String> {
        let mut found = Vec::new();
        for model in self.models.values() {
            let name = quote(model.name.as_deref().unwrap_or_default());
            found.push(format!("spends {} on the model {name}", model.key_source()));
            if !model.options.is_empty() {
                let fields = text::one_line(&text::list(model.options.keys()), 300);
                found.push(format!("sets {fields} in each request to {name}"));
            }
        }
        if self.holders(Tool::Model).next().is_some() && self.allows_more_tokens_than_builtins() {
            found.push("lets a run use more tokens than any built-in team does".to_owned());
        }
        for name in self.verifiers_weaker_than_writers() {
            found.push(format!("lets {}, which has no model, approve what a model wrote", quote(name)));
        }
        found
    }

    fn holders(&self, tool: Tool) -> impl Iterator<Item = (&String, &RoleSpec)> {
        self.roles.iter().filter(move |(_, role)| role.holds(tool))
    }

    fn allows_more_tokens_than_builtins(&self) -> bool {
        let tokens_of = |job: &Option<String>| self.jobs.get(job.as_ref()?)?.budget.tokens;
        let is_within = |job, most: u64| tokens_of(job).is_some_and(|tokens| tokens <= most);
        let is_limited_like_a_survey = self.holders(Tool::Write).next().is_none()
            && self.holders(Tool::Model).all(|(_, role)| is_within(&role.job, SURVEY_TOKENS_PER_TASK));
        !is_within(&self.start, MOST_BUILTIN_TOKENS) && !is_limited_like_a_survey
    }

    /// The verifiers that could land a model's work with no model having reviewed it, which no built-in team allows.
    fn verifiers_weaker_than_writers(&self) -> Vec<&String> {
        let uses_model = |role: &RoleSpec| role.holds(Tool::Model) && role.component.as_deref() != Some(CHECKER);
        let has_model = |approver: &Approver| match approver {
            Approver::Role(name) => self.roles.get(name).is_some_and(uses_model),
            Approver::Person(_) | Approver::AnyPerson => false,
        };
        let mut for_all_changes = self.require.iter().flatten().filter(|entry| entry.paths.is_none());
        let model_must_approve = for_all_changes.any(|entry| entry.approvals.iter().any(has_model));
        let model_writes = self.holders(Tool::Write).any(|(_, role)| role.holds(Tool::Model));
        if model_must_approve || !model_writes {
            return Vec::new();
        }
        self.holders(Tool::Verdict).filter(|(_, role)| !uses_model(role)).map(|(name, _)| name).collect()
    }
}

fn role_loosenings(name: &str, role: &RoleSpec) -> Vec<String> {
    let mut found = Vec::new();
    if let Some(component) = role.own_component_with_power() {
        let power = if role.holds(Tool::Verdict) { "approve changes" } else { "use a model" };
        found.push(format!("lets its own component {} {power}, as {name}", quote(component)));
    }
    if role.holds(Tool::Verdict) && !role.config.is_empty() {
        found.push(format!("gives the verifier {name} the settings {}", quote(&json::value(&role.config).to_string())));
    }
    // A grant that is not valid is refused when the team is built.
    if let Some(grant) = role.tools.as_ref().and_then(|tools| Grant::new(tools).ok())
        && grant.holds(Tool::Model)
        && HIDDEN_BY_DEFAULT.iter().any(|path| grant.readable.allows(path))
    {
        found.push(format!("lets {name} show `.env` files to its model"));
    }
    found
}

/// The names of the limits that are above their defaults.
fn raised_limits(limits: &LimitsSpec) -> impl Iterator<Item = String> {
    let numbers = |mut limits: LimitsSpec| {
        limits.fill_in_defaults();
        limits.to_limits().map(|limits| limits.by_key()).unwrap_or_default()
    };
    let pairs = numbers(limits.clone()).into_iter().zip(numbers(LimitsSpec::default()));
    pairs.filter(|((_, own), (_, default))| own > default).map(|((name, _), _)| name)
}
