//! Keeping the team's keys out of what comes back from outside, as an error page may quote one.

use anyhow::Result;
use remit_core::env::HostEnv;
use remit_core::team::TeamSpec;
use remit_core::types::problem;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// A local server takes any word as its key, and blanking that word everywhere would garble replies.
pub const SHORTEST_KEY: usize = 12;

#[derive(Clone, Default)]
pub struct Secrets(Vec<String>);

/// The key in a variable.
pub fn key(env: &HostEnv, name: &str, required: bool) -> Result<Option<String>> {
    match env.text(name).map(str::to_owned) {
        Some(key) if !key.bytes().all(|byte| byte.is_ascii_graphic()) => {
            Err(problem(format!("the key in {name} holds a space or a character that no key has"), "copy it again"))
        }
        None if required => Err(problem(format!("there is no key in {name}"), format!("run `export {name}=…` first"))),
        key => Ok(key),
    }
}

impl Secrets {
    pub fn of(team: &TeamSpec, env: &HostEnv) -> Self {
        Self(
            team.key_variables()
                .filter_map(|name| env.text(name))
                .filter(|key| key.len() >= SHORTEST_KEY)
                .map(str::to_owned)
                .collect(),
        )
    }

    pub fn blank(&self, text: &str) -> String {
        self.0.iter().fold(text.to_owned(), |text, key| text.replace(key, "[key]"))
    }

    pub fn blank_all<T: Serialize + DeserializeOwned>(&self, value: T) -> Result<T> {
        let json = serde_json::to_string(&value)?;
        if self.0.iter().any(|key| json.contains(key)) {
            Ok(serde_json::from_str(&self.blank(&json))?)
        } else {
            Ok(value)
        }
    }
}
