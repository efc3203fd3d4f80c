//! `Cargo.toml`.

use super::{Contents, Dependency, parse_toml, table_dependency, take, take_entries};

const DESCRIPTIVE: [&str; 8] =
    ["version", "description", "authors", "license", "license-file", "keywords", "homepage", "repository"];
const DEPENDENCY_TABLES: [&str; 3] = ["dependencies", "dev-dependencies", "build-dependencies"];
const SOURCE_KEYS: [&str; 8] = ["path", "git", "rev", "branch", "tag", "package", "registry", "registry-index"];

pub(super) fn manifest(text: &str) -> Result<Contents, String> {
    let mut document = parse_toml(text)?;
    let mut contents = Contents::default();
    for key in DESCRIPTIVE {
        take(&mut document, &format!("package.{key}"));
        take(&mut document, &format!("workspace.package.{key}"));
    }
    for table in DEPENDENCY_TABLES {
        for parent in ["", "target.*.", "workspace."] {
            for (key, name, value) in take_entries(&mut document, &format!("{parent}{table}"))? {
                contents.add(key, table_dependency(&name, value, &SOURCE_KEYS));
            }
        }
    }
    for table in ["patch.*", "replace"] {
        for (key, name, value) in take_entries(&mut document, table)? {
            contents.add(key, Dependency::new(&name, "").with_source(Some(value)));
        }
    }
    Ok(contents.with_settings(document))
}
