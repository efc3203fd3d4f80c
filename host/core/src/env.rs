//! The environment variables that a host was given. Only the command line reads the process's own environment.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::sync::Arc;

/// A set of environment variables, which is cheap to clone. It has no `Debug`, because it holds the team's keys.
#[derive(Clone, Default)]
pub struct HostEnv(Arc<BTreeMap<OsString, OsString>>);

impl<K: Into<OsString>, V: Into<OsString>> FromIterator<(K, V)> for HostEnv {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(variables: I) -> Self {
        Self(Arc::new(variables.into_iter().map(|(name, value)| (name.into(), value.into())).collect()))
    }
}

impl HostEnv {
    pub fn all(&self) -> impl Iterator<Item = (&OsString, &OsString)> {
        self.0.iter()
    }

    pub fn get(&self, name: &str) -> Option<&OsStr> {
        self.0.get(OsStr::new(name)).map(OsString::as_os_str)
    }

    /// A variable's text, trimmed. `None` if it is unset, blank or not UTF-8.
    pub fn text(&self, name: &str) -> Option<&str> {
        Some(self.get(name)?.to_str()?.trim()).filter(|text| !text.is_empty())
    }

    /// The path in a variable. `None` if it is unset or empty.
    pub fn path(&self, name: &str) -> Option<PathBuf> {
        self.get(name).filter(|path| !path.is_empty()).map(PathBuf::from)
    }

    /// The user's home folder, as opposed to Remit's home.
    pub fn user_home(&self) -> Option<PathBuf> {
        self.path("HOME")
    }

    pub fn temp_dir(&self) -> PathBuf {
        self.path("TMPDIR").unwrap_or_else(|| "/tmp".into())
    }

    /// The folders of `PATH`. Relative ones are left out, because they could point into a repository.
    pub fn search_path(&self) -> Vec<PathBuf> {
        self.get("PATH").into_iter().flat_map(std::env::split_paths).filter(|folder| folder.is_absolute()).collect()
    }
}
