//! Where the reader finds a run, which decides the commands that they are given.

use std::path::Path;

use remit_core::journal::Header;
use remit_core::types::RunId;

use crate::shell_word;

#[derive(Clone, Copy)]
pub enum Place<'a> {
    /// In their own home. `folder` is the one that they are working in, if that is known.
    Here { folder: Option<&'a Path> },
    /// On the server at this URL, which has no slash at its end.
    Server(&'a str),
}

impl Place<'_> {
    pub const HERE: Self = Self::Here { folder: None };

    /// The address of the run's page, if it has one.
    pub fn page(self, run: &RunId) -> Option<String> {
        match self {
            Self::Here { .. } => None,
            Self::Server(url) => Some(page_of_run(url, run)),
        }
    }

    /// What a command needs to reach the run. It is empty, or starts with a space.
    pub fn flag(self) -> String {
        match self {
            Self::Here { .. } => String::new(),
            Self::Server(url) => format!(" --server {}", shell_word(url, usize::MAX)),
        }
    }

    /// Like [`Self::flag`], for a command that goes on with the run's work. A server remembers `--pr` by itself.
    pub(crate) fn flags_to_go_on(self, header: &Header) -> String {
        match self {
            Self::Here { .. } if header.forge.as_ref().is_some_and(|plan| plan.pull_into.is_some()) => {
                " --pr".to_owned()
            }
            _ => self.flag(),
        }
    }
}

/// The address of a run's page on the server at `url`.
pub fn page_of_run(url: &str, run: &RunId) -> String {
    format!("{url}/runs/{run}")
}
