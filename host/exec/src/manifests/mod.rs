//! Reads manifests and lock files, to tell a version bump from a new dependency, and either from a change to how the
//! tests run.
//!
//! Whatever a reader doesn't recognise counts as a setting, and so needs consent.

mod cargo;
mod json;
mod lines;
mod linters;
mod locks;
mod maven;
mod npm;
mod python;
mod stale;

use std::collections::{BTreeMap, BTreeSet};

use remit_core::consent::{Cause, Difference};
use remit_core::types::{Globs, text};
use serde_json::Value;
pub use stale::{ManifestChange, lock_names};

/// What a manifest or a lock file says, without its version, description and other fields that only describe it.
#[derive(Default)]
pub struct Contents {
    /// By a key that says where each is declared, such as `devDependencies.jest`.
    pub(crate) dependencies: BTreeMap<String, Dependency>,
    /// Everything else, by its dotted key. The key is empty for text that is not made of settings.
    settings: BTreeMap<String, String>,
}

#[derive(Clone, Default, PartialEq)]
pub(crate) struct Dependency {
    /// The package's name.
    pub name: String,
    /// The version that is required or locked.
    pub version: String,
    sources: BTreeSet<Source>,
    checksum: Option<String>,
    /// All else that is said about it.
    details: String,
}

/// Where a dependency comes from, if its file says so.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Source {
    /// A registry at this origin serves it under its own name.
    Registry(String),
    /// A path, a git repository, a URL, an alias, a patch or an override.
    Other(String),
}

/// A kind of file that can be read.
#[derive(Clone, Copy)]
pub struct Format {
    read: fn(&str) -> Result<Contents, String>,
    is_lock: bool,
}

impl Format {
    /// The format of a file, by its name.
    pub fn of(path: &str) -> Option<Self> {
        let manifest = |read| Some(Self { read, is_lock: false });
        let lock = |read| Some(Self { read, is_lock: true });
        match path.rsplit('/').next()? {
            "package.json" => manifest(npm::manifest),
            "Cargo.toml" => manifest(cargo::manifest),
            "pyproject.toml" => manifest(python::pyproject),
            "pom.xml" => manifest(maven::pom),
            "go.mod" => manifest(lines::go_mod),
            "Gemfile" => manifest(lines::gemfile),
            "setup.py" => manifest(lines::setup_py),
            "setup.cfg" => manifest(lines::setup_cfg),
            "build.gradle" | "build.gradle.kts" | "gradle.properties" => manifest(lines::gradle),
            "CMakeLists.txt" => manifest(lines::cmake),
            "package-lock.json" | "npm-shrinkwrap.json" => lock(npm::lock),
            "yarn.lock" => lock(npm::yarn_lock),
            "Cargo.lock" | "uv.lock" | "poetry.lock" => lock(locks::toml_packages),
            "pnpm-lock.yaml" => lock(locks::pnpm),
            "Gemfile.lock" => lock(locks::bundler),
            "go.sum" => lock(locks::go_sum),
            _ if path.contains("requirements") && (path.ends_with(".txt") || path.ends_with(".in")) => {
                manifest(python::requirements)
            }
            _ => None,
        }
    }

    /// Reads a file. The error says why it can't be understood.
    pub fn read(self, bytes: &[u8]) -> Result<Contents, String> {
        let text = text::decode(bytes, "it").map_err(|_| "it is not UTF-8 text".to_owned())?;
        (self.read)(&text)
    }

    /// Lists what differs between two versions of a file, each with the reason why it needs consent. `registries` are
    /// the origins that a lock file may name, besides those that it named before.
    pub fn differences(self, old: &Contents, new: &Contents, registries: &[String]) -> Vec<(Cause, Difference)> {
        let old_sources: BTreeSet<_> = old.dependencies.values().flat_map(|dependency| &dependency.sources).collect();
        let is_usual = |source: &Source| match source {
            Source::Registry(origin) => old_sources.contains(source) || registries.contains(origin),
            Source::Other(_) => false,
        };
        let (dependency_cause, setting_cause) = if self.is_lock {
            (Cause::LockedVersion, Cause::LockedVersion)
        } else {
            (Cause::Dependency, Cause::Frozen)
        };

        let mut found = Vec::new();
        for (key, old, new) in changed_entries(&old.dependencies, &new.dependencies) {
            let is_new = |source: &&Source| old.is_none_or(|old| !old.sources.contains(source));
            let unusual = new.into_iter().flat_map(|new| &new.sources).filter(is_new).find(|source| !is_usual(source));
            let old_version = old.map(|old| old.version.as_str());
            found.push(match (unusual, old, new) {
                (Some(Source::Registry(source) | Source::Other(source)), ..) => {
                    (Cause::UnusualSource, Difference::new(key, old_version, Some(source)))
                }
                (None, Some(old), Some(new)) if old.has_other_content_than(new) => {
                    let key = format!("the checksum of {key}");
                    (Cause::UnusualSource, Difference::new(&key, old.checksum.as_deref(), new.checksum.as_deref()))
                }
                (None, Some(old), Some(new)) if old.version == new.version => {
                    (dependency_cause, Difference::remark(&format!("details of {key}")))
                }
                _ => (dependency_cause, Difference::new(key, old_version, new.map(|new| new.version.as_str()))),
            });
        }
        for (key, old, new) in changed_entries(&old.settings, &new.settings) {
            let difference = if key.is_empty() {
                Difference::remark("is edited")
            } else {
                Difference::new(key, old.map(String::as_str), new.map(String::as_str))
            };
            found.push((setting_cause, difference));
        }
        found
    }
}

/// Each key whose value differs, with its old and new values.
fn changed_entries<'a, T: PartialEq>(
    old: &'a BTreeMap<String, T>,
    new: &'a BTreeMap<String, T>,
) -> impl Iterator<Item = (&'a String, Option<&'a T>, Option<&'a T>)> {
    let keys: BTreeSet<_> = old.keys().chain(new.keys()).collect();
    keys.into_iter().map(|key| (key, old.get(key), new.get(key))).filter(|(_, old, new)| old != new)
}

impl Dependency {
    fn new(name: &str, version: &str) -> Self {
        Self { name: name.to_owned(), version: version.to_owned(), ..Self::default() }
    }

    /// Marks it as coming from `source`, which is not a registry.
    fn with_source(mut self, source: Option<impl ToString>) -> Self {
        self.sources.extend(source.map(|source| Source::Other(source.to_string())));
        self
    }

    /// Whether the same version has another checksum.
    fn has_other_content_than(&self, other: &Self) -> bool {
        self.version == other.version && self.checksum.is_some() && self.checksum != other.checksum
    }
}

impl Contents {
    /// The package's own name.
    pub fn name(&self) -> Option<String> {
        serde_json::from_str(self.settings.get("name")?).ok()
    }

    /// Whether this is a workspace that has the package in `folder` as a member.
    pub fn has_member(&self, folder: &str) -> bool {
        let patterns = |keys: &[&str]| -> Vec<String> {
            let lists =
                keys.iter().filter_map(|key| serde_json::from_str::<Vec<String>>(self.settings.get(*key)?).ok());
            lists.flatten().map(|pattern| pattern.trim_start_matches("./").to_owned()).collect()
        };
        let members =
            patterns(&["workspaces", "workspaces.packages", "workspace.members", "tool.uv.workspace.members"]);
        let mut excluded = patterns(&["workspace.exclude", "tool.uv.workspace.exclude"]);
        excluded.extend(members.iter().filter_map(|pattern| Some(pattern.strip_prefix('!')?.to_owned())));
        let covers = |pattern: &String, path: &str| {
            Globs::allowing(std::slice::from_ref(pattern)).is_ok_and(|globs| globs.matches(path))
        };
        // A pattern covers all that is below a folder, but only that folder is a member.
        let parent = folder.rsplit_once('/').map(|(parent, _)| parent);
        members.iter().any(|pattern| covers(pattern, folder) && !parent.is_some_and(|parent| covers(pattern, parent)))
            && !excluded.iter().any(|pattern| covers(pattern, folder))
    }

    /// Adds a dependency. One whose key is taken gets a number, so that neither hides the other.
    fn add(&mut self, key: String, dependency: Dependency) {
        let numbered = (2..).map(|number| format!("{key} ({number})"));
        if let Some(key) = std::iter::once(key.clone()).chain(numbered).find(|key| !self.dependencies.contains_key(key))
        {
            self.dependencies.insert(key, dependency);
        }
    }

    /// Adds what is left of a document as settings.
    fn with_settings(mut self, document: Value) -> Self {
        let mut pending = vec![(String::new(), document)];
        while let Some((key, value)) = pending.pop() {
            let fields = match value {
                // An empty table is a setting too, as it can switch a tool on.
                Value::Object(fields) if !fields.is_empty() || key.is_empty() => fields,
                other => {
                    self.settings.insert(key, other.to_string());
                    continue;
                }
            };
            for (name, field) in fields {
                // A name with a dot is quoted, so that it can't be mistaken for two.
                let name = if name.is_empty() || name.contains(['.', '"']) { format!("{name:?}") } else { name };
                pending.push((if key.is_empty() { name } else { format!("{key}.{name}") }, field));
            }
        }
        self
    }
}

/// Removes the values at a dotted path, in which `*` stands for any key. Returns each with its own path.
fn take(document: &mut Value, path: &str) -> Vec<(String, Value)> {
    let Some(fields) = document.as_object_mut() else { return Vec::new() };
    let (first, rest) = path.split_once('.').map_or((path, None), |(first, rest)| (first, Some(rest)));
    let keys: Vec<_> = fields.keys().filter(|key| first == "*" || *key == first).cloned().collect();
    let mut taken = Vec::new();
    for key in keys {
        let (Some(rest), Some(field)) = (rest, fields.get_mut(&key)) else {
            taken.extend(fields.remove(&key).map(|value| (key, value)));
            continue;
        };
        let inner = take(field, rest);
        // A table that held only these is not a setting of its own.
        if !inner.is_empty() && field.as_object().is_some_and(|table| table.is_empty()) {
            fields.remove(&key);
        }
        taken.extend(inner.into_iter().map(|(inner_path, value)| (format!("{key}.{inner_path}"), value)));
    }
    taken
}

/// Removes the entries of the tables at a path. Returns each with its path and its own key.
fn take_entries(document: &mut Value, path: &str) -> Result<Vec<(String, String, Value)>, String> {
    let mut entries = Vec::new();
    for (table_path, table) in take(document, path) {
        let Value::Object(fields) = table else { return Err(format!("`{table_path}` is not a table")) };
        entries.extend(fields.into_iter().map(|(name, value)| (format!("{table_path}.{name}"), name, value)));
    }
    Ok(entries)
}

/// Reads a dependency that is a version, or a table with one. Any of `source_keys` gives it an unusual source.
fn table_dependency(name: &str, mut value: Value, source_keys: &[&str]) -> Dependency {
    if let Value::String(version) = &value {
        return Dependency::new(name, version);
    }
    let version = take(&mut value, "version").pop().map(|(_, version)| plain(&version));
    // A package of the same workspace is released along with this one, so its version is no new dependency.
    let version = version.filter(|_| value.get("path").is_none()).unwrap_or_default();
    let alternatives = value.as_array().map_or(std::slice::from_ref(&value), Vec::as_slice);
    let source_in = |table: &Value| {
        source_keys.iter().filter_map(|key| Some(format!("{key} {}", table.get(key)?))).collect::<Vec<_>>()
    };
    let source = alternatives.iter().flat_map(source_in).collect::<Vec<_>>().join(", ");
    let name = value["package"].as_str().unwrap_or(name);
    Dependency { details: value.to_string(), ..Dependency::new(name, &version) }
        .with_source(Some(source).filter(|source| !source.is_empty()))
}

/// A value as text, with no quotes around a string.
fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

fn parse_toml(text: &str) -> Result<Value, String> {
    toml::from_str(text).map_err(|error| error.message().to_owned())
}

/// The origin of a registry's address, or `None` if it is not an HTTP one.
fn origin_of(address: &str) -> Option<String> {
    let url = url::Url::parse(address).ok().filter(|url| ["http", "https"].contains(&url.scheme()))?;
    Some(url.origin().ascii_serialization())
}

#[cfg(test)]
mod tests;
