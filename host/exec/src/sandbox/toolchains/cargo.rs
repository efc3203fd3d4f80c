//! Gives commands Cargo's downloads and source settings, without the tokens that are stored beside them.

use std::path::Path;

use toml::{Table, Value};

use super::{Toolchains, without_password};

const CONFIG: &str = "cargo/config.toml";

impl Toolchains {
    /// The user's Cargo configuration, without its secrets.
    pub fn cargo_config(&self) -> Table {
        self.work_files.get(Path::new(CONFIG)).and_then(|text| text.parse().ok()).unwrap_or_default()
    }

    /// Gives commands their own `CARGO_HOME`, with links to what `[setup]` or the user has downloaded.
    pub(super) fn set_up_cargo_home(&mut self, downloads: Option<&Path>) {
        let fetched = downloads.map(|folder| folder.join("cargo")).filter(|folder| folder.join("registry").is_dir());
        let cargo_home = fetched.unwrap_or_else(|| self.folder_or_default("CARGO_HOME", ".cargo"));
        for name in ["registry", "git"].into_iter().filter(|name| cargo_home.join(name).is_dir()) {
            self.allow(&cargo_home.join(name));
            self.work_links.insert(Path::new("cargo").join(name), cargo_home.join(name));
        }
        let text =
            ["config.toml", "config"].iter().find_map(|name| std::fs::read_to_string(cargo_home.join(name)).ok());
        let config = text.and_then(|text| text.parse().ok()).map(without_secrets).unwrap_or_default();
        self.work_files.insert(CONFIG.into(), config.to_string());
        self.work_folders.insert("CARGO_HOME", "cargo");
    }
}

fn without_secrets(mut config: Table) -> Table {
    config.retain(|table, _| ["source", "registries", "target"].contains(&table));
    let registries = config.get_mut("registries").and_then(Value::as_table_mut).into_iter().flatten();
    for registry in registries.filter_map(|(_, registry)| registry.as_table_mut()) {
        registry.retain(|key, _| key == "index");
    }
    without_passwords(config)
}

/// Removes passwords from keys as well as values, because a source's name can be its address.
fn without_passwords(table: Table) -> Table {
    let clean = |value| match value {
        Value::String(text) => Value::String(without_password(&text)),
        Value::Table(table) => Value::Table(without_passwords(table)),
        other => other,
    };
    table.into_iter().map(|(key, value)| (without_password(&key), clean(value))).collect()
}
