//! Compares the settings of two versions of a team that are not grants: requirements, budgets, models and the like.

use std::collections::BTreeMap;
use std::fmt::Display;

use remit_core::team::{BudgetSpec, CommandSpec, JobSpec, ModelSpec, RoleSpec, SandboxKind, SetupSpec, Team, TeamSpec};
use remit_core::types::json;
use serde::Serialize;
use serde_json::Value;

/// Collects a line for each setting that is looser than it was, or that has changed in a way that can't be ranked.
#[derive(Default)]
struct Changes(Vec<String>);

impl Changes {
    /// A limit is looser if it is higher, or gone.
    fn limit<T: PartialOrd + Display>(&mut self, key: impl Display, old: Option<T>, new: Option<T>) {
        match (old, new) {
            (Some(old), Some(new)) if new > old => self.0.push(format!("`{key}` rises from {old} to {new}")),
            (Some(old), None) => self.0.push(format!("gone: `{key}` is {old}")),
            _ => {}
        }
    }

    /// Any change may be a loosening.
    fn setting<T: Serialize>(&mut self, key: impl Display, old: &T, new: &T) {
        let show = |value: &Value| if value.is_null() { "unset".to_owned() } else { value.to_string() };
        let (old, new) = (json::value(old), json::value(new));
        if old != new {
            self.0.push(format!("`{key}` is {}, and was {}", show(&new), show(&old)));
        }
    }

    fn table(&mut self, key: &str, old: &BTreeMap<String, Value>, new: &BTreeMap<String, Value>) {
        for name in new.keys().chain(old.keys().filter(|name| !new.contains_key(*name))) {
            self.setting(format!("{key}.{name}"), &old.get(name), &new.get(name));
        }
    }

    /// Any change to any key of a table of the team file may be a loosening.
    fn each_key<T: Serialize>(&mut self, key: &str, old: &T, new: &T) {
        let keys_of = |table: &T| json::value(table).as_object().cloned().into_iter().flatten().collect();
        self.table(key, &keys_of(old), &keys_of(new));
    }

    fn job(&mut self, key: &str, old: &JobSpec, new: &JobSpec) {
        let JobSpec { takes, returns, attempts, quiet, budget: BudgetSpec { time, tokens, money } } = old;
        self.setting(format!("{key}.takes"), takes, &new.takes);
        self.setting(format!("{key}.returns"), returns, &new.returns);
        self.limit(format!("{key}.attempts"), *attempts, new.attempts);
        self.limit(format!("{key}.quiet"), *quiet, new.quiet);
        self.limit(format!("{key}.budget.time"), *time, new.budget.time);
        self.limit(format!("{key}.budget.tokens"), *tokens, new.budget.tokens);
        self.limit(format!("{key}.budget.money"), *money, new.budget.money);
    }

    fn role(&mut self, key: &str, old: &RoleSpec, new: &RoleSpec) {
        let RoleSpec { config, budget, component: _, digest: _, job: _, tools: _ } = old;
        self.table(&format!("{key}.config"), config, &new.config);
        self.limit(format!("{key}.budget.money"), budget.money, new.budget.money);
    }

    fn model(&mut self, key: &str, old: &ModelSpec, new: &ModelSpec) {
        let ModelSpec {
            provider,
            name,
            base_url,
            query,
            headers,
            headers_env,
            key_env,
            key_command,
            key_header,
            prices,
            max_output,
            options,
            timeout: _,
        } = old;
        self.setting(format!("{key}.provider"), provider, &new.provider);
        self.setting(format!("{key}.name"), name, &new.name);
        self.setting(format!("{key}.base-url"), base_url, &new.base_url);
        self.setting(format!("{key}.key-env"), key_env, &new.key_env);
        self.setting(format!("{key}.key-command"), key_command, &new.key_command);
        self.setting(format!("{key}.key-header"), key_header, &new.key_header);
        self.each_key(&format!("{key}.query"), query, &new.query);
        self.each_key(&format!("{key}.headers"), headers, &new.headers);
        self.each_key(&format!("{key}.headers-env"), headers_env, &new.headers_env);
        self.setting(format!("{key}.max-output"), max_output, &new.max_output);
        self.table(&format!("{key}.options"), options, &new.options);
        if prices.is_some_and(|old| new.prices.is_none_or(|new| !new.are_at_least(old))) {
            self.setting(format!("{key}.prices"), prices, &new.prices);
        }
    }

    fn requirements(&mut self, old: &Team, new: &Team) {
        let in_force: Vec<_> = new.requirements.iter().map(|requirement| requirement.spec.clone()).collect();
        for (approver, paths) in old.requirements.iter().flat_map(|requirement| requirement.spec.gaps_in(&in_force)) {
            self.0.push(format!("gone: `{approver}` must approve {paths}"));
        }
    }
}

/// The entries that both tables have.
fn in_both<'a, T>(
    old: &'a BTreeMap<String, T>,
    new: &'a BTreeMap<String, T>,
) -> impl Iterator<Item = (&'a String, &'a T, &'a T)> {
    new.iter().filter_map(|(name, new)| Some((name, old.get(name)?, new)))
}

pub fn loosened(old_team: &Team, new_team: &Team) -> Vec<String> {
    // Every key is named, so that a new one can't be added to the team file and forgotten here.
    let TeamSpec {
        jobs,
        roles,
        models,
        agents,
        topics,
        mcp,
        deploys,
        sandbox,
        decides,
        checks,
        commands,
        setup,
        require: _,
        limits: _,
        // `authority` compares these.
        start: _,
        protect: _,
        freeze: _,
        also_protect: _,
        also_freeze: _,
        people: _,
        signers: _,
        consent: _,
        // These take effect through the other keys.
        dev_commands: _,
        format: _,
        extends: _,
    } = &old_team.spec_with_defaults;
    let new = &new_team.spec_with_defaults;
    let mut changes = Changes::default();
    changes.requirements(old_team, new_team);
    for (name, old, new) in in_both(checks, &new.checks) {
        changes.each_key(&format!("checks.{name}"), old, new);
    }
    for (name, command) in &new.commands {
        changes.each_key(&format!("commands.{name}"), commands.get(name).unwrap_or(&CommandSpec::default()), command);
    }
    for (name, old, new) in in_both(jobs, &new.jobs) {
        changes.job(&format!("jobs.{name}"), old, new);
    }
    for (name, role) in &new.roles {
        changes.role(&format!("roles.{name}"), roles.get(name).unwrap_or(&RoleSpec::default()), role);
    }
    for (name, model) in &new.models {
        changes.model(&format!("models.{name}"), models.get(name).unwrap_or(&ModelSpec::default()), model);
    }
    for (name, old, new) in in_both(&old_team.roles, &new_team.roles) {
        if old.grant.model.is_some() && new.grant.model.is_some() {
            changes.setting(format!("roles.{name}.tools.model"), &old.grant.model, &new.grant.model);
        }
    }
    for (name, topic) in &new.topics {
        changes.setting(format!("topics.{name}"), &topics.get(name), &Some(topic));
    }
    for (name, old, new) in in_both(agents, &new.agents) {
        changes.each_key(&format!("agents.{name}"), old, new);
    }
    for (name, old, new) in in_both(mcp, &new.mcp) {
        changes.each_key(&format!("mcp.{name}"), old, new);
    }
    for (name, old, new) in in_both(deploys, &new.deploys) {
        changes.each_key(&format!("deploys.{name}"), old, new);
    }
    for decision in new.decides.keys().filter(|decision| !old_team.decides.contains_key(*decision)) {
        changes.setting(format!("decides.{decision}"), &decides.get(decision), &new.decides.get(decision));
    }
    for (name, old, new) in in_both(&old_team.limits.by_key(), &new_team.limits.by_key()) {
        changes.limit(format!("limits.{name}"), Some(old), Some(new));
    }
    if new.sandbox.kind != Some(SandboxKind::Bubblewrap) && sandbox.kind != Some(SandboxKind::None) {
        changes.setting("sandbox.kind", &sandbox.kind, &new.sandbox.kind);
    }
    // Without `carry`, commands get the checkout's usual dependencies.
    if new.sandbox.carry.is_none() {
        changes.setting("sandbox.carry", &sandbox.carry, &None);
    }
    for name in sandbox.env.keys().filter(|name| !new.sandbox.env.contains_key(*name)) {
        changes.setting(format!("sandbox.env.{name}"), &sandbox.env.get(name), &None);
    }
    if new.setup == SetupSpec::default() {
        // Dropping `[setup]` takes authority away, except that its build is part of what the checks test.
        changes.setting("setup.build", &setup.build, &None);
    } else {
        changes.each_key("setup", setup, &new.setup);
    }
    changes.0
}
