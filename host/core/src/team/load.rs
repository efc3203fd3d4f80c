//! Loads a team file into a self-contained spec, by merging it with the team that it extends and inlining its schemas.

use anyhow::Result;
use serde_json::Value;

use super::defaults::{default_freeze, default_protect};
use super::file::{FORMAT, Overlay, TeamSpec};
use super::outside::quote;
use super::source::{TeamError, TomlSource};
use super::{Rules, Team};
use crate::types::{Digest, Tool, json, problem, text};

/// Looks up the things that a team file refers to. The caller implements it, because this crate reads no files.
pub trait Includes {
    /// The built-in team that `extends` names.
    fn base_team(&self, name: &str) -> Option<Result<TeamFile>>;

    /// The names that `extends` accepts.
    fn base_teams(&self) -> Vec<&str>;

    /// A schema that the file names by a path or as `builtin:NAME`.
    fn schema(&self, name: &str) -> Result<IncludedSchema>;

    /// Turns a component's name, which may be relative to the team file, into one that works from any folder.
    fn locate_component(&self, name: &str) -> String;
}

/// A schema that a team file names.
pub struct IncludedSchema {
    pub text: String,
    /// Whether it is outside the team file's folder. Reading it then needs the user's trust.
    pub is_outside: bool,
}

/// A parsed team file that has not been validated yet, so that flags can still adjust it. It keeps its text, so that
/// errors can point to a line.
pub struct TeamFile {
    pub spec: TeamSpec,
    /// The digest of the file's own text.
    pub digest: Digest,
    /// The schemas that it names outside its own folder. These need trust because schemas are shown to roles, so naming
    /// one could reveal any JSON file.
    outside_schemas: Vec<String>,
    source: TomlSource,
}

impl TeamFile {
    /// Parses a team file. `name` is what error messages call it.
    pub fn parse(name: String, text: String, includes: &dyn Includes) -> Result<Self> {
        let source = TomlSource::new(name, text);
        source.check_format("team file", FORMAT)?;
        let mut file =
            Self { spec: source.parse()?, digest: Digest::of(&source.text), outside_schemas: Vec::new(), source };
        file.inline_schemas(includes).map_err(|error| file.source.explain(&error))?;
        for component in file.spec.roles.values_mut().filter_map(|role| role.component.as_mut()) {
            *component = includes.locate_component(component);
        }
        if let Some(name) = file.spec.extends.take() {
            let Some(base) = includes.base_team(&name) else {
                let hint = format!("extend one of {}", text::list(includes.base_teams()));
                return Err(file.error_at(&["extends"], format!("no built-in team is called `{name}`"), hint));
            };
            let mut merged = base?.spec;
            merged.overlay(file.spec);
            file.spec = merged;
        }
        Ok(file)
    }

    /// A team that an earlier run recorded, so that a follow-up can adjust it and use it again.
    pub fn from_spec(name: String, mut spec: TeamSpec, recorded_under: Rules) -> Self {
        // A list that was a default stays one, so that the new run gets that of its own rules.
        spec.protect.take_if(|protect| *protect == default_protect(recorded_under));
        spec.freeze.take_if(|freeze| *freeze == default_freeze(recorded_under));
        let source = TomlSource::new(name, String::new());
        Self { spec, digest: Digest::of(&source.text), outside_schemas: Vec::new(), source }
    }

    /// Lays the settings of another kind of file over these. From here on, errors point into `source`.
    pub fn overlay_from(&mut self, spec: TeamSpec, source: TomlSource, includes: &dyn Includes) -> Result<()> {
        let mut over = Self { spec, digest: self.digest, outside_schemas: Vec::new(), source };
        over.inline_schemas(includes).map_err(|error| over.source.explain(&error))?;
        self.spec.overlay(over.spec);
        self.source = over.source;
        Ok(())
    }

    /// Whether any role is granted this tool.
    pub fn grants(&self, tool: Tool) -> bool {
        self.spec.roles.values().filter_map(|role| role.tools.as_ref()).any(|tools| tools.grants(tool))
    }

    /// Describes each thing that the file does which needs the user's trust, if the user didn't name the file.
    pub fn trust_reasons(&self) -> Vec<String> {
        let read = |name: &String| format!("reads {}, which is outside its folder", quote(name));
        [self.spec.trust_reasons(), self.outside_schemas.iter().map(read).collect(), self.spec.loosenings()].concat()
    }

    pub fn name(&self) -> &str {
        &self.source.name
    }

    /// Validates the team, under the current rules.
    pub fn build(&self) -> Result<Team> {
        Team::validate(self.spec.clone(), Rules::CURRENT).map_err(|error| self.source.explain(&error))
    }

    /// See [`TomlSource::place_of`].
    pub fn place_of(&self, key: &[&str]) -> Option<String> {
        self.source.place_of(key)
    }

    /// An error that points at the line where `key` is set.
    pub fn error_at(&self, key: &[&str], message: impl Into<String>, hint: impl Into<String>) -> anyhow::Error {
        self.source.explain(&TeamError::new(key, message, hint))
    }

    /// Replaces each schema that is given by name with its content.
    fn inline_schemas(&mut self, includes: &dyn Includes) -> Result<(), TeamError> {
        let mut inline = |key: &[&str], schema: &mut Value| {
            let Value::String(name) = schema else { return Ok(()) };
            let mut read = || {
                let included = includes.schema(name)?;
                if included.is_outside {
                    self.outside_schemas.push(name.clone());
                }
                anyhow::Ok(json::parse(&format!("the schema `{name}`"), &included.text)?)
            };
            let hint = "name a JSON Schema file, from the team file's folder, or write the schema as a table";
            *schema = read().map_err(|error| TeamError::new(key, format!("{error:#}"), hint))?;
            Ok(())
        };
        for (name, job) in &mut self.spec.jobs {
            if let Some(schema) = &mut job.takes {
                inline(&["jobs", name, "takes"], schema)?;
            }
            if let Some(schema) = &mut job.returns {
                inline(&["jobs", name, "returns"], schema)?;
            }
        }
        for (name, topic) in &mut self.spec.topics {
            // A topic may be written as just the schema of its payload.
            if topic.get("payload").is_none() {
                *topic = serde_json::json!({ "payload": topic.take() });
            }
            if let Value::Object(schemas) = topic {
                for (key, schema) in schemas {
                    inline(&["topics", name, key], schema)?;
                }
            }
        }
        Ok(())
    }
}

impl Team {
    /// Rebuilds the team that a journal recorded.
    pub fn restore(spec: TeamSpec, rules: Rules) -> Result<Self> {
        Self::validate(spec, rules)
            .map_err(|error| problem(format!("the run's team is not valid: {}", error.message), error.hint))
    }
}
