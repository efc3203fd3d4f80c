//! Cargo's downloads and the sources that name them, without the tokens that lie beside them.

use std::path::Path;

use toml::{Table, Value};

use super::{Toolchains, without_password};

const CONFIG: &str = "cargo/config.toml";

impl Toolchains {
    pub fn cargo_config(&self) -> Table {
        self.own_files.get(Path::new(CONFIG)).and_then(|text| text.parse().ok()).unwrap_or_default()
    }

    pub(super) fn lend_cargo_home(&mut self, downloads: Option<&Path>) {
        let fetched = downloads.map(|folder| folder.join("cargo")).filter(|folder| folder.join("registry").is_dir());
        let theirs = fetched.unwrap_or_else(|| self.located("CARGO_HOME", ".cargo"));
        for name in ["registry", "git"].into_iter().filter(|name| theirs.join(name).is_dir()) {
            self.allow(&theirs.join(name));
            self.own_links.insert(Path::new("cargo").join(name), theirs.join(name));
        }
        let text = ["config.toml", "config"].iter().find_map(|name| std::fs::read_to_string(theirs.join(name)).ok());
        let config = text.and_then(|text| text.parse().ok()).map(without_secrets).unwrap_or_default();
        self.own_files.insert(CONFIG.into(), config.to_string());
        self.own_folders.insert("CARGO_HOME", "cargo");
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

/// A source's name can be its address too.
fn without_passwords(table: Table) -> Table {
    let clean = |value| match value {
        Value::String(text) => Value::String(without_password(&text)),
        Value::Table(table) => Value::Table(without_passwords(table)),
        other => other,
    };
    table.into_iter().map(|(key, value)| (without_password(&key), clean(value))).collect()
}
