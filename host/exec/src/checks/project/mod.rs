//! Reads a project's files to work out how it is tested, set up and built.

use remit_core::env::HostEnv;

mod commands;
mod guess;
mod propose;
pub mod registries;

/// A repository's files, from which its test commands and its setup are guessed.
pub struct Project<'a> {
    pub env: &'a HostEnv,
    pub paths: Vec<String>,
    /// Returns a file's text, or an empty string if it can't be read.
    pub read: Box<dyn Fn(&str) -> String + 'a>,
}

pub(super) fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

impl Project<'_> {
    fn has(&self, path: &str) -> bool {
        self.paths.iter().any(|known| known == path)
    }

    /// Those of `paths` that the project has.
    fn existing_paths(&self, paths: &[&str]) -> Vec<String> {
        paths.iter().filter(|path| self.has(path)).map(|path| (*path).to_owned()).collect()
    }

    /// A file's text without any byte order mark, or an empty string if the project has no such file.
    fn text(&self, path: &str) -> String {
        if self.has(path) { (self.read)(path).trim_start_matches('\u{feff}').to_owned() } else { String::new() }
    }

    /// Parses a JSON or TOML manifest. Returns null if the file is missing or invalid.
    fn manifest(&self, path: &str) -> serde_json::Value {
        let text = self.text(path);
        let parsed =
            if path.ends_with(".json") { serde_json::from_str(&text).ok() } else { toml::from_str(&text).ok() };
        parsed.unwrap_or_default()
    }
}
