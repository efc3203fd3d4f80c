//! The keys of a case file, and finding and reading such files.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use remit_core::ledger::Status;
use remit_core::team::{CommandSpec, McpSpec, TeamError, TomlSource};
use remit_core::types::{Hint, RepoPath, problem};
use remit_store::files;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::content::{Files, apply_changes};
use super::scripted::Reply;
use crate::authoring::project::locate_team;
use crate::authoring::sdk::{sdk_file, sdk_files};
use crate::authoring::{FORMAT, Like};

pub(super) const MAX_FILE_BYTES: usize = 8 << 20;
/// The longest chain of files that extend each other.
const MAX_EXTENDS: usize = 8;

/// One test of a role.
#[derive(Default)]
pub struct Case {
    pub name: String,
    pub(super) source: TomlSource,
    /// The folder that its paths are relative to.
    pub(super) folder: PathBuf,
    pub(super) files: Files,
    /// For a verifier: each changed file's new text, or `false` if it is removed.
    pub(super) change: BTreeMap<RepoPath, Value>,
    /// What `change` is made from, with those of the files that it extends first.
    change_tables: Vec<ChangeTable>,
    pub keys: Keys,
}

/// A case as it is written. `docs/testing.md` describes each key.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Keys {
    format: Option<u32>,
    extends: Option<String>,
    pub(super) goal: Option<String>,
    pub labelled_by: Option<String>,
    pub why: Option<String>,
    pub(super) team: Option<String>,
    pub(super) role: Option<String>,
    pub(super) check: Option<String>,
    pub(super) items: Option<Vec<String>>,
    files: BTreeMap<RepoPath, Value>,
    change: BTreeMap<RepoPath, Value>,
    /// For a coder: the file that its finding cites.
    pub(super) evidence: Option<RepoPath>,
    pub(super) input: Option<Value>,
    pub(super) config: BTreeMap<String, Value>,
    pub(super) tools: BTreeMap<String, Value>,
    pub(super) commands: BTreeMap<String, CommandSpec>,
    pub(super) mcp: BTreeMap<String, McpSpec>,
    pub(super) topics: BTreeMap<String, Value>,
    pub(super) mail: Option<Vec<Mail>>,
    pub(super) replies: Option<Vec<Reply>>,
    pub expect: Expect,
}

/// An envelope that the role's creditor sends it.
#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Mail {
    #[serde(default)]
    kind: MailKind,
    topic: String,
    payload: Value,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
enum MailKind {
    #[default]
    Request,
    Broadcast,
    /// The answer to the role's next request on this topic.
    Response,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Decision {
    Approved,
    Rejected,
}

impl std::fmt::Display for Decision {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(if *self == Self::Approved { "approved" } else { "rejected" })
    }
}

/// What must be true for a case to pass.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Expect {
    pub(super) status: Option<Status>,
    pub verdict: Option<Decision>,
    /// Text that must appear in the role's output, its verdict, or its reason for giving up.
    pub(super) says: Option<String>,
    /// Text that must appear in each of these files of the role's draft.
    pub(super) files: BTreeMap<RepoPath, String>,
    /// Fields that its output must have, with these values.
    pub(super) output: Option<Value>,
    pub(super) printed: Option<String>,
    /// Text that must appear in an envelope that the role sent.
    pub(super) mail: Option<String>,
    /// The places, like `shop.py:12`, of all its comments.
    pub(super) comments: Option<Vec<String>>,
}

impl Keys {
    /// Takes from `base` what these keys leave out. What a case expects, and why, is never inherited.
    fn inherit(&mut self, base: Self) {
        fn merge<T>(own: &mut BTreeMap<String, T>, mut base: BTreeMap<String, T>) {
            base.append(own);
            *own = base;
        }
        self.goal = self.goal.take().or(base.goal);
        self.labelled_by = self.labelled_by.take().or(base.labelled_by);
        self.team = self.team.take().or(base.team);
        self.role = self.role.take().or(base.role);
        self.check = self.check.take().or(base.check);
        self.items = self.items.take().or(base.items);
        self.evidence = self.evidence.take().or(base.evidence);
        self.input = self.input.take().or(base.input);
        self.mail = self.mail.take().or(base.mail);
        self.replies = self.replies.take().or(base.replies);
        merge(&mut self.config, base.config);
        merge(&mut self.tools, base.tools);
        merge(&mut self.commands, base.commands);
        merge(&mut self.mcp, base.mcp);
        merge(&mut self.topics, base.topics);
    }
}

/// The `[change]` of one file.
struct ChangeTable {
    entries: BTreeMap<RepoPath, Value>,
    source: TomlSource,
    folder: PathBuf,
}

/// Where a case's files are.
#[derive(Clone, Copy)]
enum Store {
    Disk,
    /// Among the files that are embedded in the binary.
    Sdk,
}

impl Case {
    fn load(store: Store, path: &Path) -> Result<Self> {
        let case = Self::load_extending(store, path, 0)?;
        if case.keys.goal.is_none() {
            let hint = "add `goal = \"the ticket\"`; a file that cases only extend belongs in a subfolder";
            return Err(case.error_at(&[], "the case has no `goal`", hint));
        }
        Ok(case)
    }

    /// `depth` is how many files extend this one.
    fn load_extending(store: Store, path: &Path, depth: usize) -> Result<Self> {
        let name = path.display().to_string();
        let text = match store {
            Store::Disk => files::read_text(path, "case", MAX_FILE_BYTES)?,
            Store::Sdk => sdk_file(&name)?.to_owned(),
        };
        let source = TomlSource::new(name.clone(), text);
        source.check_format("case", FORMAT)?;
        let folder = path.parent().unwrap_or(Path::new("")).to_owned();
        let mut case = Self { name, keys: source.parse()?, source, folder, ..Self::default() };
        case.keys.team = case.keys.team.take().map(|team| locate_team(&case.folder, &team));

        if let Some(extended) = &case.keys.extends {
            let path = case.folder.join(extended);
            if depth >= MAX_EXTENDS {
                let message = format!("more than {MAX_EXTENDS} files extend each other");
                return Err(case.error_at(&["extends"], message, "see that they don't form a circle"));
            }
            if matches!(store, Store::Disk) && !path.is_file() {
                let message = format!("there is no file `{}`", path.display());
                return Err(case.error_at(&["extends"], message, "give its path from this case's folder"));
            }
            let base = Self::load_extending(store, &path, depth + 1)?;
            case.keys.inherit(base.keys);
            (case.files, case.change_tables) = (base.files, base.change_tables);
        }
        let explain = |error| case.source.explain(&error);
        case.files = apply_changes(&case.files, "files", &case.keys.files, &case.folder).map_err(explain)?;
        let entries = std::mem::take(&mut case.keys.change);
        case.change_tables.push(ChangeTable { entries, source: case.source.clone(), folder: case.folder.clone() });
        case.change = case.whole_change()?;
        Ok(case)
    }

    /// Applies each `[change]` in turn. Returns the new text of every file that one names, or `false` if it is removed.
    fn whole_change(&self) -> Result<BTreeMap<RepoPath, Value>> {
        let mut changed = self.files.clone();
        for ChangeTable { entries, source, folder } in &self.change_tables {
            changed = apply_changes(&changed, "change", entries, folder).map_err(|error| source.explain(&error))?;
        }
        let paths = self.change_tables.iter().flat_map(|table| table.entries.keys());
        let content = |path: &RepoPath| match changed.get(path) {
            Some(text) => Some((path.clone(), text.as_str().into())),
            None => self.files.contains_key(path).then(|| (path.clone(), false.into())),
        };
        Ok(paths.filter_map(content).collect())
    }

    pub fn names_a_team(&self) -> bool {
        self.keys.team.is_some()
    }

    pub(super) fn error_at(&self, key: &[&str], message: impl Into<String>, hint: impl Into<String>) -> anyhow::Error {
        self.source.explain(&TeamError::new(key, message, hint))
    }
}

/// The embedded cases that are directly in `folder`. Their names start with `prefix`.
fn embedded_cases(folder: &str, prefix: &str) -> Result<Vec<Case>> {
    let load = |file: &str| {
        let case = Case::load(Store::Sdk, &Path::new(folder).join(file))?;
        Ok(Case { name: format!("{prefix}{}", file.trim_end_matches(".toml")), ..case })
    };
    let files = sdk_files(folder)?.into_iter().map(|(file, _)| file);
    files.filter(|file| file.ends_with(".toml") && !file.contains('/')).map(load).collect()
}

/// The cases that Remit supplies for a job.
pub fn conformance_cases(like: Like) -> Result<Vec<Case>> {
    embedded_cases(&format!("cases/{}/", like.role()), "conformance: ")
}

/// The right and wrong changes on which any verifier can be scored.
pub fn scoring_cases() -> Result<Vec<Case>> {
    embedded_cases("score/", "")
}

/// The case in a file, or those in a folder in order of name. A bad file in a folder is an error only if `is_wanted` accepts
/// its name.
pub fn read_cases(path: &Path, is_wanted: impl Fn(&str) -> bool) -> Result<Vec<Case>> {
    if path.is_file() {
        return Ok(vec![Case::load(Store::Disk, path)?]);
    }
    if !path.is_dir() {
        return Err(problem(
            format!("there is no folder `{}`", path.display()),
            "name the folder that holds the cases",
        ));
    }
    let mut paths: Vec<_> = path
        .read_dir()
        .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect())
        .or_problem(format!("can't read the folder `{}`", path.display()), "check its permissions")?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml")));
    paths.sort();
    let load = |path: &PathBuf| {
        Some(Case::load(Store::Disk, path)).filter(|case| case.is_ok() || is_wanted(&path.display().to_string()))
    };
    paths.iter().filter_map(load).collect()
}
