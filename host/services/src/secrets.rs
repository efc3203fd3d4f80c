//! Reads the team's keys, and redacts them from what outside services send back. An error page may quote a key.

use std::sync::{Arc, Mutex};

use anyhow::Result;
use remit_core::env::HostEnv;
use remit_core::team::TeamSpec;
use remit_core::types::{lock, problem};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// Shorter keys are not redacted. A local server accepts any word as its key, and redacting an ordinary word
/// everywhere would garble replies.
pub const SHORTEST_KEY: usize = 12;

/// The keys to redact. Clones share them, because a `key-command` brings new ones during a run.
#[derive(Clone, Default)]
pub struct Secrets(Arc<Mutex<Vec<String>>>);

/// Reads a key from the environment variable `name`. Returns `None` if it is not set and not `required`.
pub fn key(env: &HostEnv, name: &str, required: bool) -> Result<Option<String>> {
    match env.text(name).map(str::to_owned) {
        Some(key) if !key.bytes().all(|byte| byte.is_ascii_graphic()) => Err(problem(
            format!("the key in {name} contains a space or another character that a key can't have"),
            "copy the key again",
        )),
        None if required => Err(problem(format!("there is no key in {name}"), format!("run `export {name}=…` first"))),
        key => Ok(key),
    }
}

impl Secrets {
    /// Collects the values of all the key variables that the team names.
    pub fn of(team: &TeamSpec, env: &HostEnv) -> Self {
        let secrets = Self::default();
        for value in team.key_variables().filter_map(|name| env.text(name)) {
            // A header's value may be a scheme and then a key, and a server may quote the key alone.
            std::iter::once(value).chain(value.split(' ')).for_each(|key| secrets.add(key));
        }
        secrets
    }

    pub(crate) fn add(&self, key: &str) {
        let mut keys = lock(&self.0);
        // In JSON, a key's quotes and backslashes are escaped. That form is longer, so it is replaced first.
        for spelling in [key.replace('\\', r"\\").replace('"', r#"\""#), key.to_owned()] {
            if key.len() >= SHORTEST_KEY && !keys.contains(&spelling) {
                keys.push(spelling);
            }
        }
    }

    /// Replaces each key in `text` with `[key]`.
    pub fn redact(&self, text: &str) -> String {
        lock(&self.0).iter().fold(text.to_owned(), |text, key| text.replace(key, "[key]"))
    }

    /// Replaces each key with `[key]` in all of a value's strings.
    pub fn redact_all<T: Serialize + DeserializeOwned>(&self, value: T) -> Result<T> {
        let json = serde_json::to_string(&value)?;
        let holds_a_key = lock(&self.0).iter().any(|key| json.contains(key));
        if holds_a_key { Ok(serde_json::from_str(&self.redact(&json))?) } else { Ok(value) }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_key_with_characters_that_json_escapes_is_redacted_in_text_and_in_values() -> Result<()> {
        let key = r#"a"quoted\key-0123"#;
        let team: TeamSpec = serde_json::from_value(json!({ "mcp": { "docs": { "key-env": "DOCS_KEY" } } }))?;
        let secrets = Secrets::of(&team, &HostEnv::from_iter([("DOCS_KEY", key)]));

        assert_eq!(secrets.redact(&format!("bad key {key}")), "bad key [key]");
        assert_eq!(secrets.redact_all(json!({ "error": key }))?, json!({ "error": "[key]" }));
        Ok(())
    }
}
