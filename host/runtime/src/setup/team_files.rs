//! Finds a team file, on disk, in a commit or among the built-in ones, and the files that it refers to.

use std::path::Path;

use anyhow::{Context, Result};
use remit_core::team::{IncludedSchema, Includes, TeamFile, TeamSpec, TomlSource};
use remit_core::types::{RepoPath, json, problem, text};
use remit_store::files;
use remit_store::workspace::Checkout;
use tempfile::TempDir;

/// The name of a repository's own team file.
pub const FILE_NAME: &str = "remit.toml";
const MAX_FILE_BYTES: usize = 1 << 20;

/// Resolves a team file's references against the folder that it is in.
struct InFolder<'a>(&'a Path);

impl Includes for InFolder<'_> {
    fn base_team(&self, name: &str) -> Option<Result<TeamFile>> {
        builtin(name)
    }

    fn base_teams(&self) -> Vec<&str> {
        remit_builtins::TEAMS.iter().map(|(name, _)| *name).collect()
    }

    fn schema(&self, name: &str) -> Result<IncludedSchema> {
        if let Some(name) = name.strip_prefix(remit_builtins::PREFIX) {
            let known = || format!("the built-in schemas are {}", remit_builtins::names(remit_builtins::SCHEMAS));
            let text = remit_builtins::find(remit_builtins::SCHEMAS, name).with_context(known)?;
            return Ok(IncludedSchema { text: text.to_owned(), is_outside: false });
        }
        let text = files::read_text(&self.0.join(name), "schema", MAX_FILE_BYTES)?;
        let real = |name: &str| Path::new(".").join(self.0).join(name).canonicalize();
        Ok(IncludedSchema { text, is_outside: !real(name)?.starts_with(real(".")?) })
    }

    fn locate_component(&self, name: &str) -> String {
        let is_path = !name.starts_with(remit_builtins::PREFIX) && !name.contains("://");
        if is_path { self.0.join(name).display().to_string() } else { name.to_owned() }
    }
}

/// Parses a team file whose paths are relative to `folder`. `name` is what errors call it.
pub fn parse(name: String, text: String, folder: &Path) -> Result<TeamFile> {
    TeamFile::parse(name, text, &InFolder(folder))
}

/// See [`TeamFile::overlay_from`]. The paths in `spec` are relative to `folder`.
pub fn overlay(file: &mut TeamFile, spec: TeamSpec, source: TomlSource, folder: &Path) -> Result<()> {
    file.overlay_from(spec, source, &InFolder(folder))
}

pub fn read(path: &Path) -> Result<TeamFile> {
    let text = files::read_text(path, "team file", MAX_FILE_BYTES)?;
    parse(path.display().to_string(), text, path.parent().unwrap_or(Path::new("")))
}

fn builtin(name: &str) -> Option<Result<TeamFile>> {
    let text = remit_builtins::find(remit_builtins::TEAMS, name)?;
    Some(parse(format!("the built-in team `{name}`"), text.to_owned(), Path::new("")))
}

/// A built-in team, or else the file at this path.
pub fn named(name: &str) -> Result<TeamFile> {
    named_from(Path::new(""), name)
}

/// Like [`named`], for a path that is relative to `folder`.
pub fn named_from(folder: &Path, name: &str) -> Result<TeamFile> {
    let path = folder.join(name);
    match builtin(name) {
        Some(file) => file,
        None if path.exists() || name.contains(['/', '.']) => read(&path),
        None => Err(problem(
            format!("no team is called `{name}`"),
            format!("name a team file, or one of {}", remit_builtins::names(remit_builtins::TEAMS)),
        )),
    }
}

/// The repository's team file as it is in a commit. The schemas and components that it names come from that commit
/// too, and are written to `folder`.
pub fn from_commit(checkout: &Checkout, name: &str, folder: &TempDir) -> Result<TeamFile> {
    let commit = checkout.commit(name)?.context("the folder is not a repository")?;
    let missing = || problem(format!("`{name}` has no {FILE_NAME}"), "commit one there; `remit init` writes it");
    let bytes = checkout.file_at(commit, FILE_NAME.as_ref()).ok_or_else(missing)?;
    let shown = format!("{name}:{FILE_NAME}");
    let source = text::decode(&bytes, &shown)?;

    // Any string in the file may be a path. If it is not valid TOML, `parse` says where.
    let values: Option<serde_json::Value> = toml::from_str(&source).ok();
    let strings = values.iter().flat_map(json::strings);
    for path in strings.filter_map(|text| text.trim_start_matches("./").parse::<RepoPath>().ok()) {
        if let Some(bytes) = checkout.file_at(commit, path.as_str().as_ref()) {
            let copy = folder.path().join(path.as_str());
            copy.parent().map_or(Ok(()), std::fs::create_dir_all)?;
            std::fs::write(copy, bytes)?;
        }
    }
    parse(shown, source, folder.path())
}

/// Refuses a file from [`from_commit`] that names a component which its commit doesn't have.
pub fn check_has_components(file: &TeamFile, commit: &str, folder: &TempDir) -> Result<()> {
    let paths = file.spec.roles.values().filter_map(|role| role.component.as_deref().map(Path::new));
    match paths.filter(|path| !path.exists()).find_map(|path| path.strip_prefix(folder.path()).ok()) {
        Some(path) => Err(problem(
            format!("the team of `{commit}` names `{}`, which `{commit}` doesn't have", path.display()),
            format!("commit it there; or use the files that are here, with `--team {FILE_NAME}`"),
        )),
        None => Ok(()),
    }
}
