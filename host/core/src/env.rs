//! The environment variables that a host was given. Nothing below the command line reads the process's own.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::sync::Arc;

/// It holds the team's keys, so it has no `Debug`. A clone is cheap.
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

    /// The user's home folder, which is not Remit's.
    pub fn user_home(&self) -> Option<PathBuf> {
        self.path("HOME")
    }

    pub fn temp_dir(&self) -> PathBuf {
        self.path("TMPDIR").unwrap_or_else(|| "/tmp".into())
    }

    /// The absolute folders of `PATH`. A relative one could be anywhere, such as in a repository.
    pub fn search_path(&self) -> Vec<PathBuf> {
        self.get("PATH").into_iter().flat_map(std::env::split_paths).filter(|folder| folder.is_absolute()).collect()
    }
}
