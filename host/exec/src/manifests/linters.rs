//! Finds the settings in a manifest that only a linter, a formatter or a type checker reads.

use super::Contents;

/// Each tool's name, and the keys under which a manifest holds its settings.
const LINTERS: &[(&str, &[&str])] = &[
    ("black", &["tool.black"]),
    ("clippy", &["lints.clippy", "workspace.lints.clippy"]),
    ("codespell", &["tool.codespell"]),
    ("eslint", &["eslintConfig", "eslintIgnore"]),
    ("flake8", &["tool.flake8"]),
    ("isort", &["tool.isort"]),
    ("mypy", &["tool.mypy"]),
    ("prettier", &["prettier"]),
    ("pylint", &["tool.pylint"]),
    ("pyright", &["tool.pyright"]),
    ("ruff", &["tool.ruff"]),
    ("size-limit", &["size-limit"]),
];

fn is_under(key: &str, table: &str) -> bool {
    key.strip_prefix(table).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

impl Contents {
    /// Removes the linters' settings from two versions of a manifest, for checks whose `commands` only start test
    /// runners. It keeps those of a linter that a runner may start in turn, as `pytest --mypy` does.
    pub fn remove_linter_settings(old: &mut Self, new: &mut Self, commands: &str) {
        for (linter, tables) in LINTERS {
            if !commands.contains(linter) && !old.has_runner_plugin(linter) && !new.has_runner_plugin(linter) {
                for contents in [&mut *old, &mut *new] {
                    contents.settings.retain(|key, _| !tables.iter().any(|table| is_under(key, table)));
                }
            }
        }
    }

    /// Whether a test runner's settings name this linter, or a dependency joins the two.
    fn has_runner_plugin(&self, linter: &str) -> bool {
        let joins = |runner: &str, linter_text: &str| {
            ["pytest", "jest", "mocha"].iter().any(|name| runner.contains(name)) && linter_text.contains(linter)
        };
        self.dependencies.values().any(|dependency| joins(&dependency.name, &dependency.name))
            || self.settings.iter().any(|(key, value)| joins(key, value))
    }
}
