//! From a file or a built-in name to a spec that stands alone: its base and its schemas folded in.

use std::path::Path;

use anyhow::Result;
use serde::Deserialize;
use serde_json::Value;

use super::file::{FORMAT, Overlay, TeamSpec};
use super::source::{TeamError, TomlSource};
use super::{Rules, Team, builtin};
use crate::types::{Digest, Tool, json, problem, text};

const MAX_FILE_BYTES: usize = 1 << 20;

/// A team that flags may still adjust, with the text that errors point into.
pub struct TeamFile {
    pub spec: TeamSpec,
    /// Of the file's own text.
    pub digest: Digest,
    /// The schemas that it names outside its own folder. Roles are shown a schema, whatever the file holds.
    strays: Vec<String>,
    /// Holds the files that it names, where they came from a commit.
    _folder: Option<tempfile::TempDir>,
    source: TomlSource,
}

impl TeamFile {
    pub fn builtin(name: &str) -> Option<Result<Self>> {
        let text = builtin::find(builtin::TEAMS, name)?;
        Some(Self::parse(format!("the built-in team `{name}`"), text.to_owned(), Path::new("")))
    }

    pub fn read(path: &Path) -> Result<Self> {
        let text = text::read_file(path, "team file", MAX_FILE_BYTES)?;
        Self::parse(path.display().to_string(), text, path.parent().unwrap_or(Path::new("")))
    }

    /// Paths in the text are relative to `folder`.
    pub fn parse(name: String, text: String, folder: &Path) -> Result<Self> {
        let source = TomlSource { name, text };
        check_format(&source)?;
        let mut file =
            Self { spec: source.parse()?, digest: Digest::of(&source.text), strays: Vec::new(), _folder: None, source };
        file.resolve_paths(folder).map_err(|fault| file.source.explain(&fault))?;
        if let Some(name) = file.spec.extends.take() {
            let hint = format!("extend one of {}", builtin::names(builtin::TEAMS));
            let unknown = || file.refuse(&["extends"], format!("no built-in team is called `{name}`"), hint);
            let mut base = Self::builtin(&name).ok_or_else(unknown)??.spec;
            base.overlay(file.spec);
            file.spec = base;
        }
        // Before `--role`, which may put a built-in component in the place of one that had other settings.
        super::settings::check(&file.spec).map_err(|fault| file.source.explain(&fault))?;
        Ok(file)
    }

    pub fn keeping(self, folder: tempfile::TempDir) -> Self {
        Self { _folder: Some(folder), ..self }
    }

    /// Whether any role is granted this tool.
    pub fn grants(&self, tool: Tool) -> bool {
        self.spec.roles.values().filter_map(|role| role.tools.as_ref()).any(|tools| tools.names(tool))
    }

    /// What it does that a file which nobody named may do only once it is trusted.
    pub fn needs_trust(&self) -> Vec<String> {
        let read = |name: &String| format!("reads `{}`, which is outside its folder", text::line(name, 300));
        self.spec.needs_trust().into_iter().chain(self.strays.iter().map(read)).collect()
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

    fn resolve_paths(&mut self, folder: &Path) -> Result<(), TeamError> {
        let real = |name: &str| Path::new(".").join(folder).join(name).canonicalize().ok();
        let mut inline = |key: &[&str], schema: &mut Value| {
            if let Value::String(name) = schema {
                if real(name).zip(real(".")).is_some_and(|(file, folder)| !file.starts_with(folder)) {
                    self.strays.push(name.clone());
                }
                let hint = "name a JSON Schema file, from the team file's folder, or write the schema as a table";
                *schema = read_schema(name, folder).map_err(|error| TeamError::new(key, format!("{error:#}"), hint))?;
            }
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
            if !component.starts_with(builtin::PREFIX) && !component.contains("://") {
                *component = folder.join(&component).display().to_string();
            }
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

fn read_schema(name: &str, folder: &Path) -> Result<Value> {
    let text = match name.strip_prefix(builtin::PREFIX) {
        Some(name) => builtin::find(builtin::SCHEMAS, name)
            .ok_or_else(|| anyhow::anyhow!("the built-in schemas are {}", builtin::names(builtin::SCHEMAS)))?
            .to_owned(),
        None => text::read_file(&folder.join(name), "schema", MAX_FILE_BYTES)?,
    };
    Ok(json::parse(&format!("the schema `{name}`"), &text)?)
}
