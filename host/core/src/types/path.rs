//! Validated paths inside a repository.

use std::fmt;
use std::str::FromStr;

use super::{Refusal, serde_as_text, text};

/// A relative path with no `.`, `..`, `.git`, empty part, backslash or control character.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RepoPath(String);

impl RepoPath {
    pub const MAX_BYTES: usize = 1024;
    pub const MAX_DEPTH: usize = 64;

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Whether some file system would treat this name as `.git`.
    pub fn is_git_folder_name(part: &str) -> bool {
        // macOS ignores some invisible characters. Windows ignores a `:stream` suffix and trailing dots and spaces, and
        // gives `.git` the short name `GIT~1`.
        let visible: String = part.chars().filter(|&c| !text::is_invisible(c)).collect();
        let name = visible.split(':').next().unwrap_or_default().trim_end_matches(['.', ' ']);
        name.eq_ignore_ascii_case(".git") || name.eq_ignore_ascii_case("git~1")
    }

    fn find_problem(path: &str) -> Option<PathProblem> {
        let mut parts = path.split('/');
        if path.len() > Self::MAX_BYTES || parts.clone().count() > Self::MAX_DEPTH {
            Some(PathProblem::TooLong)
        } else if path.starts_with('/') {
            Some(PathProblem::Absolute)
        } else if path.contains(|c: char| c == '\\' || c.is_control()) {
            Some(PathProblem::BadCharacter)
        } else if parts.clone().any(|part| matches!(part, "" | "." | "..")) {
            Some(PathProblem::BadPart)
        } else if parts.any(Self::is_git_folder_name) {
            Some(PathProblem::InsideGit)
        } else {
            None
        }
    }
}

/// Why some text is not a [`RepoPath`].
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum PathProblem {
    #[error("is longer than 1,024 bytes or 64 names")]
    TooLong,
    #[error("is absolute; give it from the top of the repository")]
    Absolute,
    #[error("holds a backslash or a control character")]
    BadCharacter,
    #[error("has an empty, `.` or `..` part; give it plainly, like `src/main.py`")]
    BadPart,
    #[error("is inside git's own folder")]
    InsideGit,
}

impl FromStr for RepoPath {
    type Err = Refusal;

    fn from_str(path: &str) -> Result<Self, Refusal> {
        match Self::find_problem(path) {
            Some(problem) => Err(Refusal::BadPath { path: path.to_owned(), problem }),
            None => Ok(Self(path.to_owned())),
        }
    }
}

impl fmt::Display for RepoPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}
serde_as_text!(RepoPath);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_plain_relative_paths_parse() {
        for good in ["a", "src/a b.py", "café/.gitignore", ".github/x", "a..b"] {
            assert_eq!(good.parse::<RepoPath>().unwrap().as_str(), good);
        }
        let deep = "a/".repeat(64) + "a";
        let disguised = [".GIT/config", "a/.git", ".git./x", "GIT~1/x", ".g\u{200c}it/x", ".git::$INDEX_ALLOCATION/x"];
        let malformed = ["", "/etc/hostname", "src/../.env", "./a", "a/", "a//b", "a\\b", "a\0", "a\nb", &deep];
        for bad in disguised.iter().chain(&malformed) {
            assert!(bad.parse::<RepoPath>().is_err(), "{bad:?}");
        }
    }
}
