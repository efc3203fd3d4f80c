//! The `config` keys that the built-in roles read. Any other component's settings are its own affair.

use serde_json::Value;

use super::TeamSpec;
use super::source::{TeamError, nearest};
use crate::types::text;

/// What a value must be, in words and as a test.
type Kind = (&'static str, fn(&Value) -> bool);
const NUMBER: Kind = ("a number", Value::is_number);
const COUNT: Kind = ("a whole number, with no quotes", Value::is_u64);
const TEXT: Kind = ("text in quotes", Value::is_string);

const SETTINGS: [(&str, Kind); 8] = [
    ("cost", NUMBER),
    ("confidence", NUMBER),
    ("revisions", COUNT),
    ("max-edits", COUNT),
    ("width", COUNT),
    ("items-per-worker", COUNT),
    ("instructions", TEXT),
    ("max-turns", COUNT),
];

/// Its settings are a whole case of `remit role test`.
const STAGEHAND: &str = "stagehand";

pub fn check(team: &TeamSpec) -> Result<(), TeamError> {
    let known = || SETTINGS.iter().map(|(key, _)| *key);
    for (name, role) in &team.roles {
        let component = role.component.as_deref().unwrap_or_default();
        if component.strip_prefix("builtin:").is_none_or(|short| short == STAGEHAND) {
            continue;
        }
        for (key, value) in &role.config {
            let at = ["roles", name, "config", key];
            let Some((_, (kind, fits))) = SETTINGS.iter().find(|(known, _)| known == key) else {
                let hint = nearest(key, known()).map_or_else(
                    || format!("the built-in roles read {}", text::list(known())),
                    |near| format!("did you mean `{near}`?"),
                );
                return Err(TeamError::new(&at, format!("`{component}` has no setting `{key}`"), hint));
            };
            if !fits(value) {
                return Err(TeamError::new(
                    &at,
                    format!("the setting `{key}` has the wrong type"),
                    format!("give {kind}"),
                ));
            }
        }
    }
    Ok(())
}
