//! What a component declares about itself: which settings it reads, and whether it takes items.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Deserialize;
use serde_json::Value;

use super::source::nearest;
use super::{TeamFile, TomlSource};
use crate::types::{problem, text};

const FORMAT: u32 = 1;

/// A role's `declare.toml`, which its component carries in a custom section.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Declaration {
    /// `parse` checks this beforehand. The field is here so that the key is not rejected as unknown.
    #[serde(rename = "format")]
    _format: u32,
    /// The keys of `config` that the component reads. If this is absent, any key is accepted.
    settings: Option<BTreeMap<String, SettingType>>,
    /// Keys that the component accepts but doesn't read.
    #[serde(default)]
    ignored_settings: Vec<String>,
    #[serde(default)]
    pub items: ItemsWanted,
    /// A message to show to a user who didn't choose the team.
    pub note: Option<String>,
}

/// The type of a setting's value.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum SettingType {
    Number,
    /// A whole number of 0 or more.
    Count,
    Text,
    Flag,
}

/// Whether a run that starts with the role must have items.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ItemsWanted {
    Required,
    Refused,
    #[default]
    Optional,
}

impl SettingType {
    fn accepts(self, value: &Value) -> bool {
        match self {
            Self::Number => value.is_number(),
            Self::Count => value.is_u64(),
            Self::Text => value.is_string(),
            Self::Flag => value.is_boolean(),
        }
    }

    fn description(self) -> &'static str {
        match self {
            Self::Number => "a number",
            Self::Count => "a whole number, with no quotes",
            Self::Text => "text in quotes",
            Self::Flag => "true or false",
        }
    }
}

impl Declaration {
    /// The name of the custom section.
    pub const SECTION: &str = "remit-declaration";
    pub const MAX_BYTES: usize = 64 << 10;

    /// Parses a declaration. `name` is what error messages call it.
    pub fn parse(name: &str, bytes: &[u8]) -> Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            format: Option<u32>,
        }
        if bytes.len() > Self::MAX_BYTES {
            return Err(problem(
                format!("{name} is over the limit of {}", text::size(Self::MAX_BYTES as u64)),
                "shorten it",
            ));
        }
        let source = TomlSource::new(name.to_owned(), text::decode(bytes, name)?);
        match source.parse::<Versioned>()?.format {
            Some(FORMAT) => source.parse(),
            Some(other) => Err(problem(
                format!("{name} is in format {other}, and this Remit reads format {FORMAT}"),
                "upgrade Remit",
            )),
            None => {
                Err(problem(format!("{name} doesn't say which format it is in"), "make `format = 1` its first line"))
            }
        }
    }

    /// Checks the `config` that a team file gives a role. `component` is the name of the role's component.
    pub fn check_settings(&self, file: &TeamFile, role: &str, component: &str) -> Result<()> {
        let (Some(settings), Some(spec)) = (&self.settings, file.spec.roles.get(role)) else { return Ok(()) };
        for (key, value) in spec.config.iter().filter(|(key, _)| !self.ignored_settings.contains(key)) {
            let key_path = ["roles", role, "config", key];
            let Some(setting_type) = settings.get(key) else {
                let hint = match nearest(key, settings.keys().map(String::as_str)) {
                    Some(near) => format!("did you mean `{near}`?"),
                    None => format!("its settings are {}", text::list(settings.keys())),
                };
                return Err(file.error_at(&key_path, format!("`{component}` has no setting `{key}`"), hint));
            };
            if !setting_type.accepts(value) {
                return Err(file.error_at(
                    &key_path,
                    format!("the setting `{key}` has the wrong type"),
                    format!("give {}", setting_type.description()),
                ));
            }
        }
        Ok(())
    }
}
