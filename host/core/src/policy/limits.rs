//! Lists the limits that a team file and its policies set, each with the line that sets it.

use serde::Serialize;
use serde_json::Value;

use super::Policy;
use crate::consent::Matter;
use crate::keys::PublicKey;
use crate::team::{Team, TeamFile, default_freeze, default_protect};
use crate::types::{json, text};

/// One limit, as `remit audit` and `remit doctor` show it.
#[derive(Clone, Debug, Serialize)]
pub struct Limit {
    /// Its key, such as `budget.money`.
    pub key: String,
    pub value: String,
    /// The file and the line, or else `built in`.
    pub set_by: String,
}

/// A key's path, and its value in words.
type Setting = (Vec<String>, String);

fn path(parts: &[&str]) -> Vec<String> {
    text::strings(parts)
}

/// A value in a few words. A key is shown by its fingerprint.
fn describe(value: &Value) -> String {
    match value {
        Value::String(text) => text.parse::<PublicKey>().map_or_else(|_| text.clone(), |key| key.fingerprint()),
        Value::Array(values) if values.is_empty() => "none".to_owned(),
        Value::Array(values) => values.iter().map(describe).collect::<Vec<_>>().join(", "),
        Value::Object(fields) if fields.is_empty() => "none".to_owned(),
        Value::Object(fields) => {
            let set = fields.iter().filter(|(_, value)| !value.is_null());
            set.map(|(key, value)| format!("{key}: {}", describe(value))).collect::<Vec<_>>().join("; ")
        }
        other => other.to_string(),
    }
}

/// Adds a setting for each value that is `depth` tables below `key`, or that is not a table.
fn flatten(key: Vec<String>, value: &Value, depth: usize, settings: &mut Vec<Setting>) {
    match value {
        Value::Null => {}
        Value::Object(fields) if depth > 0 && !fields.is_empty() => {
            for (name, inner) in fields {
                flatten([&key[..], std::slice::from_ref(name)].concat(), inner, depth - 1, settings);
            }
        }
        _ => settings.push((key, describe(value))),
    }
}

/// The number in `require.0` only finds the line.
fn key_name(key: &[String]) -> String {
    if key[0] == "require" { key[0].clone() } else { key.join(".") }
}

impl Policy {
    pub fn limits(&self) -> Vec<Limit> {
        let mut settings = Vec::new();
        for (index, requirement) in self.spec.require.iter().enumerate() {
            settings.push((path(&["require", &index.to_string()]), requirement.to_string()));
        }
        // The text is read again, so that only what it sets is shown. It has been parsed once, so this can't fail.
        let written: serde_json::Map<String, Value> = self.source.parse().unwrap_or_default();
        for (key, value) in written.iter().filter(|(key, _)| !["format", "require"].contains(&key.as_str())) {
            let depth = match key.as_str() {
                "jobs" => 3,
                "roles" => 2,
                _ => 1,
            };
            flatten(path(&[key]), value, depth, &mut settings);
        }
        let limit = |(key, value): Setting| {
            let is_unlimited_job = key.len() == 2 && key[0] == "jobs";
            let value = if is_unlimited_job { "no limit".to_owned() } else { value };
            Limit { key: key_name(&key), value, set_by: self.place_of(&key) }
        };
        settings.into_iter().map(limit).chain(self.implied_consent_limits()).collect()
    }

    /// The limits on consent that come from keys other than `[consent]`.
    fn implied_consent_limits(&self) -> impl Iterator<Item = Limit> {
        Matter::ALL.into_iter().filter(|matter| self.spec.consent.owner(*matter).is_none()).filter_map(|matter| {
            let (owner, key) = self.consent_limit(matter)?;
            let value = format!("{owner}, because the policy has `{}`", key.join("."));
            Some(Limit { key: format!("consent.{}", matter.name()), value, set_by: self.place_of(&key) })
        })
    }
}

impl Team {
    /// The limits of the team's own file, and then those of each policy. All of them apply.
    pub fn all_limits(&self, file: &TeamFile) -> Vec<Limit> {
        let limit = |(key, value): Setting| {
            let place = file.place_of(&key.iter().map(String::as_str).collect::<Vec<_>>());
            Limit { key: key_name(&key), value, set_by: place.unwrap_or_else(|| "built in".to_owned()) }
        };
        self.own_limits().into_iter().map(limit).chain(self.policies.iter().flat_map(Policy::limits)).collect()
    }

    fn own_limits(&self) -> Vec<Setting> {
        let spec = &self.spec_with_defaults;
        let mut settings = Vec::new();
        for (index, requirement) in spec.require.iter().flatten().enumerate() {
            settings.push((path(&["require", &index.to_string()]), requirement.to_string()));
        }
        flatten(path(&["people"]), &json::value(&spec.people), 1, &mut settings);
        let lists = [
            ("protect", &spec.protect, default_protect(self.rules)),
            ("freeze", &spec.freeze, default_freeze(self.rules)),
        ];
        for (key, own, default) in lists.into_iter().filter(|_| self.makes_changes()) {
            let is_default = own.as_ref() == Some(&default);
            let value =
                if is_default { text::count(default.len(), "default pattern") } else { describe(&json::value(own)) };
            settings.push((path(&[key]), value));
        }
        for (key, list) in [("also-protect", &spec.also_protect), ("also-freeze", &spec.also_freeze)] {
            flatten(path(&[key]), &json::value(list), 0, &mut settings);
        }
        for (name, check) in &spec.checks {
            flatten(path(&["checks", name, "when"]), &json::value(&check.when), 0, &mut settings);
            flatten(path(&["checks", name, "known-failing"]), &json::value(&check.known_failing), 0, &mut settings);
        }
        for (name, job) in &spec.jobs {
            flatten(path(&["jobs", name, "budget"]), &json::value(&job.budget), 0, &mut settings);
        }
        for (name, role) in &spec.roles {
            flatten(path(&["roles", name, "budget", "money"]), &json::value(role.budget.money), 0, &mut settings);
            flatten(path(&["roles", name, "digest"]), &json::value(role.digest), 0, &mut settings);
        }
        for (name, model) in &spec.models {
            flatten(path(&["models", name, "prices"]), &json::value(model.prices), 0, &mut settings);
        }
        if self.spec.limits != Default::default() {
            flatten(path(&["limits"]), &json::value(&self.spec.limits), 1, &mut settings);
        }
        settings
    }
}
