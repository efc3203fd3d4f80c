//! `package.json`, and the lock files of npm and Yarn.

use serde_json::Value;

use super::{Contents, Dependency, Source, json, origin_of, plain, take, take_entries};

const DESCRIPTIVE: [&str; 10] = [
    "version",
    "description",
    "author",
    "contributors",
    "maintainers",
    "license",
    "licenses",
    "keywords",
    "homepage",
    "repository",
];
const DEPENDENCY_TABLES: [&str; 4] = ["dependencies", "devDependencies", "optionalDependencies", "peerDependencies"];
const OVERRIDE_TABLES: [&str; 4] = ["overrides", "resolutions", "pnpm.overrides", "pnpm.patchedDependencies"];
const INSTALL_FOLDER: &str = "node_modules/";

pub(super) fn manifest(text: &str) -> Result<Contents, String> {
    let mut document = json::parse(text)?;
    let mut contents = Contents::default();
    for key in DESCRIPTIVE {
        take(&mut document, key);
    }
    for table in DEPENDENCY_TABLES {
        for (key, name, range) in take_entries(&mut document, table)? {
            contents.add(key, ranged(&name, &plain(&range)));
        }
    }
    for table in OVERRIDE_TABLES {
        for (key, name, value) in take_entries(&mut document, table)? {
            contents.add(key, Dependency::new(&name, &plain(&value)).with_source(Some(plain(&value))));
        }
    }
    Ok(contents.with_settings(document))
}

/// A dependency on a range of versions or a tag. Anything else names a source.
fn ranged(name: &str, range: &str) -> Dependency {
    let is_range = range.chars().all(|c| c.is_ascii_alphanumeric() || " .^~<>=|*+-".contains(c))
        && !range.trim_start().starts_with('.')
        && ![".tgz", ".tar", ".tar.gz"].iter().any(|ending| range.to_lowercase().trim_end().ends_with(ending));
    Dependency::new(name, range).with_source((!is_range).then_some(range))
}

/// Tells a registry's own archive of this package and version from any other address.
fn archive_source(name: &str, version: &str, address: &str) -> Source {
    let path =
        url::Url::parse(address).map(|url| url.path().replace("%2f", "/").replace("%2F", "/")).unwrap_or_default();
    // In `/@other/name/…`, the name belongs to another scope.
    let is_own = path.split_once(&format!("/{name}/")).is_some_and(|(before, after)| {
        let scope = before.rsplit('/').next().unwrap_or(before);
        !scope.starts_with('@') && !scope.starts_with("%40") && after.contains(version)
    });
    match origin_of(address) {
        Some(origin) if is_own => Source::Registry(origin),
        _ => Source::Other(address.to_owned()),
    }
}

fn locked(name: &str, entry: &Value) -> Dependency {
    let version = entry["version"].as_str().unwrap_or_default();
    let alias = entry["name"].as_str().filter(|real| *real != name).map(|real| format!("the package {real}"));
    let mut dependency = ranged(name, version).with_source(alias);
    dependency.sources.extend(entry["resolved"].as_str().map(|address| archive_source(name, version, address)));
    dependency.checksum = entry["integrity"].as_str().map(str::to_owned);
    dependency.details = entry.to_string();
    dependency
}

/// `package-lock.json`. Versions 2 and 3 list `packages`, and versions 1 and 2 nest `dependencies`.
pub(super) fn lock(text: &str) -> Result<Contents, String> {
    let mut document = json::parse(text)?;
    let mut contents = Contents::default();
    take(&mut document, "version");
    for (_, folder, mut entry) in take_entries(&mut document, "packages")? {
        if let Some((_, name)) = folder.rsplit_once(INSTALL_FOLDER) {
            contents.add(folder.replace(INSTALL_FOLDER, ""), locked(name, &entry));
            continue;
        }
        // This is the project itself, or one of its workspaces.
        for key in DESCRIPTIVE {
            take(&mut entry, key);
        }
        let folder = if folder.is_empty() { "." } else { &folder };
        for table in DEPENDENCY_TABLES {
            for (key, name, range) in take_entries(&mut entry, table)? {
                contents
                    .add(if folder == "." { key } else { format!("{folder}: {key}") }, ranged(&name, &plain(&range)));
            }
        }
        contents.settings.insert(format!("the package in {folder}"), entry.to_string());
    }
    let mut nested = take_entries(&mut document, "dependencies")?;
    while let Some((key, name, mut entry)) = nested.pop() {
        let inner = take_entries(&mut entry, "dependencies")?.into_iter();
        nested.extend(inner.map(|(_, name, entry)| (format!("{key}/{name}"), name, entry)));
        contents.add(key, locked(&name, &entry));
    }
    Ok(contents.with_settings(document))
}

/// `yarn.lock`, of any version of Yarn. Each entry is a heading such as `name@^1.0:`, and indented fields.
pub(super) fn yarn_lock(text: &str) -> Result<Contents, String> {
    let mut entries: Vec<(String, Dependency)> = Vec::new();
    for line in text.lines().filter(|line| !line.trim().is_empty() && !line.starts_with('#')) {
        let unquoted = line.trim().replace('"', "");
        if !line.starts_with(' ') {
            let name =
                unquoted.match_indices('@').find(|(at, _)| *at > 0).map_or(&*unquoted, |(at, _)| &unquoted[..at]);
            entries.push((unquoted.trim_end_matches(':').to_owned(), Dependency::new(name, "")));
            continue;
        }
        let (_, entry) = entries.last_mut().ok_or("it starts with an indented line")?;
        entry.details += line;
        let (field, value) = unquoted.split_once(' ').unwrap_or((&unquoted, ""));
        match field.trim_end_matches(':') {
            _ if line.starts_with("   ") => {}
            "version" => value.clone_into(&mut entry.version),
            "integrity" | "checksum" => entry.checksum = Some(value.to_owned()),
            "resolved" => {
                entry.sources.insert(archive_source(&entry.name, &entry.version, value));
            }
            "resolution" if value != format!("{}@npm:{}", entry.name, entry.version) => {
                entry.sources.insert(Source::Other(value.to_owned()));
            }
            _ => {}
        }
    }
    let mut contents = Contents::default();
    for (heading, dependency) in entries {
        contents.add(heading, dependency);
    }
    Ok(contents)
}
