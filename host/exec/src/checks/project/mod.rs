//! Reading a project's files to tell how it is tested, set up and built.

use remit_core::env::HostEnv;

mod guess;
mod propose;
pub mod registries;

pub struct Project<'a> {
    pub env: &'a HostEnv,
    pub paths: Vec<String>,
    /// Gives nothing for a file that can't be read.
    pub read: Box<dyn Fn(&str) -> String + 'a>,
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

impl Project<'_> {
    fn has(&self, path: &str) -> bool {
        self.paths.iter().any(|known| known == path)
    }

    /// Those of these paths that it has.
    fn having(&self, paths: &[&str]) -> Vec<String> {
        paths.iter().filter(|path| self.has(path)).map(|path| (*path).to_owned()).collect()
    }

    fn text(&self, path: &str) -> String {
        if self.has(path) { (self.read)(path).trim_start_matches('\u{feff}').to_owned() } else { String::new() }
    }

    /// A manifest in JSON or TOML; null if it has none that can be read.
    fn manifest(&self, path: &str) -> serde_json::Value {
        let text = self.text(path);
        if path.ends_with(".json") { serde_json::from_str(&text).ok() } else { toml::from_str(&text).ok() }
            .unwrap_or_default()
    }
}
