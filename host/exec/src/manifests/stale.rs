//! Tells whether a lock file has kept up with a change to its manifest.
//!
//! Only the dependencies that the change touches are looked at, so a lock file that was out of date before is not the
//! change's fault. Where a format leaves doubt, the lock file counts as up to date.

use serde_json::Value;

use super::python::normalized;
use super::{Contents, Dependency, changed_entries, json, parse_toml};

/// Declarations that a lock file doesn't record.
const NEVER_LOCKED: [&str; 6] = ["build-system.", "overrides.", "resolutions.", "pnpm.", "patch.", "replace"];

/// The names of the lock files that may belong to a manifest.
pub fn lock_names(manifest: &str) -> &'static [&'static str] {
    match manifest.rsplit('/').next().unwrap_or(manifest) {
        "package.json" => &["npm-shrinkwrap.json", "package-lock.json", "yarn.lock", "pnpm-lock.yaml"],
        "Cargo.toml" => &["Cargo.lock"],
        "pyproject.toml" => &["uv.lock", "poetry.lock"],
        "Gemfile" => &["Gemfile.lock"],
        "go.mod" => &["go.sum"],
        _ => &[],
    }
}

/// A manifest before and after a change.
pub struct ManifestChange<'a> {
    pub old: &'a Contents,
    pub new: &'a Contents,
    /// The manifest's folder, relative to the lock file's. It is empty if they are the same.
    pub folder: &'a str,
    /// The names of the repository's own packages, which Yarn doesn't lock.
    pub own_packages: &'a [String],
}

impl ManifestChange<'_> {
    /// Whether the lock file called `name`, which now holds `text`, misses some of the change.
    pub fn leaves_stale(&self, name: &str, text: &str, is_edited: bool) -> bool {
        let mut changes = changed_entries(&self.old.dependencies, &self.new.dependencies)
            .filter(|(key, ..)| !NEVER_LOCKED.iter().any(|start| key.starts_with(start)));
        match name {
            "package-lock.json" | "npm-shrinkwrap.json" => {
                json::parse(text).is_ok_and(|lock| changes.any(|(key, _, new)| self.npm_misses(&lock, key, new)))
            }
            "Cargo.lock" => parse_toml(text)
                .is_ok_and(|lock| changes.any(|(key, old, new)| self.cargo_misses(&lock, key, old, new))),
            // For the other formats, it can't be told whether a lock file in a folder above covers this manifest.
            _ if !self.folder.is_empty() => false,
            _ => changes.filter(|(key, ..)| !key.starts_with("peerDependencies.")).any(|(_, old, new)| {
                match (name, new) {
                    ("yarn.lock" | "go.sum", None) => false,
                    ("yarn.lock", Some(new)) => {
                        !["@", "@npm:"]
                            .iter()
                            .any(|separator| text.contains(&format!("{}{separator}{}", new.name, new.version)))
                            && new.sources.is_empty()
                            && !self.own_packages.contains(&new.name)
                    }
                    ("go.sum", Some(new)) => {
                        let is_replaced = self.new.dependencies.contains_key(&format!("replace {}", new.name));
                        !is_replaced && !text.contains(&format!("{} {}/go.mod", new.name, new.version))
                    }
                    (_, Some(new)) if old.is_none() && !normalized(text).contains(&normalized(&new.name)) => true,
                    _ => !is_edited && old.map(|old| &old.version) != new.map(|new| &new.version),
                }
            }),
        }
    }

    /// npm copies each of the manifest's ranges into the lock file, and lists each package that it installs.
    fn npm_misses(&self, lock: &Value, key: &str, new: Option<&Dependency>) -> bool {
        let Some((table, name)) = key.split_once('.') else { return false };
        let is_required = new.is_some() && ["dependencies", "devDependencies"].contains(&table);
        let Some(packages) = lock["packages"].as_object() else {
            return is_required && self.folder.is_empty() && lock["dependencies"].get(name).is_none();
        };
        let Some(own) = packages.get(self.folder) else { return false };
        let is_installed = packages.keys().any(|folder| folder.ends_with(&format!("node_modules/{name}")));
        let wanted = new.map(|new| new.version.as_str());
        // If a range is narrowed to the very version that is locked, npm accepts the lock file as it is.
        let locked = packages.get(&format!("node_modules/{name}")).and_then(|package| package["version"].as_str());
        let is_pinned_to_locked = wanted.is_some() && wanted == locked && own[table][name].is_string();
        (own[table][name].as_str() != wanted && !is_pinned_to_locked) || (is_required && !is_installed)
    }

    /// Cargo lists the names that each package depends on, and the version that it chose for each.
    fn cargo_misses(&self, lock: &Value, key: &str, old: Option<&Dependency>, new: Option<&Dependency>) -> bool {
        let packages = || lock["package"].as_array().into_iter().flatten();
        let own_name = self.new.settings.get("package.name").map(|name| name.trim_matches('"'));
        let own = packages().find(|package| package["source"].is_null() && package["name"].as_str() == own_name);
        let Some(name) = new.or(old).map(|dependency| dependency.name.as_str()) else { return false };
        let versions = packages()
            .filter(|package| package["name"] == name)
            .filter_map(|package| package["version"].as_str()?.parse().ok());
        let versions: Vec<semver::Version> = versions.collect();
        let required = new.and_then(|new| new.version.parse::<semver::VersionReq>().ok());
        let is_other_version =
            required.is_some_and(|required| !versions.iter().any(|version| required.matches(version)));

        // A workspace's entry is locked only if a member uses it.
        if key.starts_with("workspace.") {
            return self.folder.is_empty() && old.is_some() && !versions.is_empty() && is_other_version;
        }
        let Some(own) = own else { return false };
        let mut listed = own["dependencies"].as_array().into_iter().flatten().filter_map(Value::as_str);
        let is_listed = listed.any(|entry| entry.split(' ').next() == Some(name));
        match new {
            // A dependency that is inherited from the workspace may be renamed there.
            Some(new) if new.details.contains("\"workspace\":true") => !is_listed && !versions.is_empty(),
            Some(_) => !is_listed || is_other_version,
            None => {
                let is_declared =
                    |(key, other): (&String, &Dependency)| other.name == name && !key.starts_with("workspace.");
                is_listed && !self.new.dependencies.iter().any(is_declared)
            }
        }
    }
}
