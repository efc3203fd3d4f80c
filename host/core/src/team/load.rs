//! From a file or a built-in name to a spec that stands alone: its base and its schemas folded in.

use anyhow::Result;
use serde::Deserialize;
use serde_json::Value;

use super::file::{FORMAT, Overlay, TeamSpec};
use super::source::{TeamError, TomlSource};
use super::{Rules, Team};
use crate::types::{Digest, Tool, json, problem, text};

/// What a team file can refer to. The caller supplies it, as this crate reads no files.
pub trait Includes {
    /// The built-in team that `extends` names.
    fn base_team(&self, name: &str) -> Option<Result<TeamFile>>;

    /// The names that `extends` accepts.
    fn base_teams(&self) -> Vec<&str>;

    /// A schema that the file names by a path or as `builtin:NAME`.
    fn schema(&self, name: &str) -> Result<IncludedSchema>;

    /// The name under which a component that the file names can be loaded from any folder.
    fn locate_component(&self, name: &str) -> String;
}

pub struct IncludedSchema {
    pub text: String,
    /// Whether it lies outside the team file's folder, which needs trust.
    pub is_outside: bool,
}

/// A team that flags may still adjust, with the text that errors point into.
pub struct TeamFile {
    pub spec: TeamSpec,
    /// The digest of the file's own text.
    pub digest: Digest,
    /// The schemas that it names outside its own folder. Roles are shown a schema, whatever the file holds.
    outside_schemas: Vec<String>,
    source: TomlSource,
}

impl TeamFile {
    /// `name` is what errors call the file.
    pub fn parse(name: String, text: String, includes: &dyn Includes) -> Result<Self> {
        let source = TomlSource { name, text };
        check_format(&source)?;
        let mut file =
            Self { spec: source.parse()?, digest: Digest::of(&source.text), outside_schemas: Vec::new(), source };
        file.resolve(includes).map_err(|error| file.source.explain(&error))?;
        if let Some(name) = file.spec.extends.take() {
            let hint = format!("extend one of {}", text::list(includes.base_teams()));
            let unknown = || file.refuse(&["extends"], format!("no built-in team is called `{name}`"), hint);
            let mut base = includes.base_team(&name).ok_or_else(unknown)??.spec;
            base.overlay(file.spec);
            file.spec = base;
        }

        Ok(file)
    }

    /// Whether any role is granted this tool.
    pub fn grants(&self, tool: Tool) -> bool {
        self.spec.roles.values().filter_map(|role| role.tools.as_ref()).any(|tools| tools.grants(tool))
    }

    /// What it does that a file which nobody named may do only once it is trusted.
    pub fn needs_trust(&self) -> Vec<String> {
        let read = |name: &String| format!("reads `{}`, which is outside its folder", text::line(name, 300));
        self.spec.needs_trust().into_iter().chain(self.outside_schemas.iter().map(read)).collect()
    }

    pub fn name(&self) -> &str {
        &self.source.name
    }

    pub fn build(&self) -> Result<Team> {
        Team::validate(self.spec.clone(), Rules::CURRENT).map_err(|fault| self.source.explain(&fault))
    }

    /// An error that points at the line where `key` is set.
    pub fn refuse(&self, key: &[&str], message: impl Into<String>, hint: impl Into<String>) -> anyhow::Error {
        self.source.explain(&TeamError::new(key, message, hint))
    }

    fn resolve(&mut self, includes: &dyn Includes) -> Result<(), TeamError> {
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
            job.takes.iter_mut().try_for_each(|schema| inline(&["jobs", name, "takes"], schema))?;
            job.returns.iter_mut().try_for_each(|schema| inline(&["jobs", name, "returns"], schema))?;
        }
        for (name, topic) in &mut self.spec.topics {
            if topic.get("payload").is_none() {
                *topic = serde_json::json!({ "payload": topic.take() });
            }
            for (key, schema) in topic.as_object_mut().into_iter().flatten() {
                inline(&["topics", name, key], schema)?;
            }
        }
        for component in self.spec.roles.values_mut().filter_map(|role| role.component.as_mut()) {
            *component = includes.locate_component(component);
        }
        Ok(())
    }
}

impl Team {
    /// The team that a journal recorded.
    pub fn restore(spec: TeamSpec, rules: Rules) -> Result<Self> {
        Self::validate(spec, rules)
            .map_err(|fault| problem(format!("the run's team is not valid: {}", fault.message), fault.hint))
    }
}

/// Comes first, so that a newer file is refused for its version and not for its new keys.
fn check_format(source: &TomlSource) -> Result<()> {
    #[derive(Deserialize)]
    struct Versioned {
        format: Option<u32>,
    }
    let fault = match source.parse::<Versioned>()?.format {
        Some(FORMAT) => return Ok(()),
        Some(other) => {
            TeamError::new(&["format"], format!("this Remit reads format {FORMAT}, not {other}"), "upgrade Remit")
        }
        None => {
            TeamError::new(&[], "the team file doesn't say which format it is in", "make `format = 1` its first line")
        }
    };
    Err(source.explain(&fault))
}
