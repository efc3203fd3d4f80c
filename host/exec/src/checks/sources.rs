//! Finds and reads the source of a project's installed dependencies.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::Result;
use remit_core::types::{FileText, ObjectId, Refusal, RepoPath};
use remit_store::workspace::{MAX_FILE_BYTES, Workspace, is_dependency_folder};

use super::project::file_name;
use crate::manifests::Format;
use crate::sandbox::Environment;

/// Cargo and Go keep packages outside the project. A role finds them below these folders.
const CARGO_FOLDER: &str = ".cargo-packages";
const GO_FOLDER: &str = ".go-modules";

/// The folders that hold dependencies, by the paths under which a role sees them.
#[derive(Default)]
pub struct DependencySources(BTreeMap<String, PathBuf>);

impl DependencySources {
    /// Cargo's and Go's downloads are shared with the user's other projects, so only those that `tree` names count.
    pub(super) fn find(environment: &Environment, workspace: &Workspace, tree: ObjectId) -> Result<Self> {
        let mut folders = BTreeMap::new();
        for carried in environment.carried.iter().filter(|carried| is_dependency_folder(&carried.source())) {
            folders.insert(carried.path.clone(), carried.source());
        }
        let (cargo_registry, go_modules) = environment.package_folders();
        let indexes: Vec<_> =
            cargo_registry.iter().flat_map(|folder| folder.join("src").read_dir()).flatten().flatten().collect();
        for file in workspace.files(tree)?.iter().filter(|file| file.mode.is_file()) {
            let name = file_name(&file.path);
            let Some(format) = Format::of(name).filter(|_| ["Cargo.lock", "go.mod"].contains(&name)) else { continue };
            let Ok(contents) = format.read(&workspace.blob_of_any_size(file.object)?) else { continue };
            for dependency in contents.dependencies.values() {
                let (shown, candidates): (_, Vec<_>) = if name == "go.mod" {
                    let package = format!("{}@{}", dependency.name, dependency.version);
                    let escaped: String = package.chars().map(escape_for_go).collect();
                    (format!("{GO_FOLDER}/{package}"), go_modules.iter().map(|folder| folder.join(&escaped)).collect())
                } else {
                    let package = format!("{}-{}", dependency.name, dependency.version);
                    (
                        format!("{CARGO_FOLDER}/{package}"),
                        indexes.iter().map(|index| index.path().join(&package)).collect(),
                    )
                };
                // The name comes from the repository, so it must not lead out of the downloads.
                if shown.parse::<RepoPath>().is_ok()
                    && let Some(folder) = candidates.into_iter().find(|folder| is_real_folder(folder))
                {
                    folders.insert(shown, folder);
                }
            }
        }
        Ok(Self(folders))
    }

    /// The paths below which a role finds dependencies.
    pub fn top_folders(&self) -> Vec<String> {
        let top = |path: &String| {
            [CARGO_FOLDER, GO_FOLDER].into_iter().find(|top| path.starts_with(top)).unwrap_or(path).to_owned()
        };
        let mut tops: Vec<_> = self.0.keys().map(top).collect();
        tops.dedup();
        tops
    }

    /// Returns a file's path once links are resolved, and its place on disk. A link may lead only to another dependency.
    fn locate(&self, path: &RepoPath) -> Result<Option<(RepoPath, PathBuf)>, Refusal> {
        let on_disk = self
            .0
            .iter()
            .find_map(|(shown, folder)| Some(folder.join(Path::new(path.as_str()).strip_prefix(shown).ok()?)));
        let Some(real) = on_disk.and_then(|path| path.canonicalize().ok()) else { return Ok(None) };
        let shown = self.0.iter().find_map(|(shown, folder)| {
            Path::new(shown)
                .join(real.strip_prefix(folder.canonicalize().ok()?).ok()?)
                .to_str()?
                .trim_end_matches('/')
                .parse()
                .ok()
        });
        Ok(Some((shown.ok_or_else(|| Refusal::BadLink { path: path.clone() })?, real)))
    }

    /// If a file starts as text, returns its path once links are resolved. The file may be of any size.
    pub fn resolve_if_text(&self, path: &RepoPath) -> Option<RepoPath> {
        let (shown, real) = self.locate(path).ok()??;
        let mut start = Vec::new();
        File::open(real).ok()?.take(FileText::BINARY_PROBE_BYTES as u64).read_to_end(&mut start).ok()?;
        (!FileText::decode(&start).is_binary()).then_some(shown)
    }

    /// Reads a file, and returns it with its path once links are resolved.
    pub fn read(&self, path: &RepoPath) -> Result<Option<(RepoPath, Vec<u8>)>, Refusal> {
        let Some((shown, real)) = self.locate(path)? else { return Ok(None) };
        match real.metadata() {
            Ok(metadata) if !metadata.is_file() => Err(Refusal::NotAFile { path: path.clone() }),
            Ok(metadata) if metadata.len() > MAX_FILE_BYTES as u64 => {
                Err(Refusal::FileTooLargeToRead { bytes: metadata.len() as usize, limit: MAX_FILE_BYTES })
            }
            _ => Ok(std::fs::read(real).ok().map(|bytes| (shown, bytes))),
        }
    }

    /// Lists the files at or below `start`, in order. A link is followed only if it is part of `start`.
    pub fn files_below(&self, start: &str) -> Vec<RepoPath> {
        let mut pending = Vec::new();
        for (shown, folder) in &self.0 {
            if Path::new(shown).starts_with(start) {
                pending.push((shown.clone(), folder.clone()));
            } else if let Ok(rest) = Path::new(start).strip_prefix(shown)
                && let (Ok(real), Ok(folder)) = (folder.join(rest).canonicalize(), folder.canonicalize())
                && real.starts_with(folder)
            {
                pending.push((start.to_owned(), real));
            }
        }
        let mut files = Vec::new();
        while let Some((shown, real)) = pending.pop() {
            let (Ok(path), Ok(metadata)) = (shown.parse::<RepoPath>(), real.symlink_metadata()) else { continue };
            if metadata.is_file() {
                files.push(path);
            } else if metadata.is_dir() {
                let entries = real.read_dir().into_iter().flatten().flatten();
                pending.extend(
                    entries
                        .filter_map(|entry| Some((format!("{shown}/{}", entry.file_name().to_str()?), entry.path()))),
                );
            }
        }
        files.sort();
        files
    }
}

/// An install script could have left a link among the downloads, which might lead anywhere.
fn is_real_folder(folder: &Path) -> bool {
    folder.is_dir() && folder.canonicalize().is_ok_and(|real| real == folder)
}

/// Go writes a capital letter in a folder's name as `!` and its small letter.
fn escape_for_go(character: char) -> String {
    if character.is_ascii_uppercase() { format!("!{}", character.to_ascii_lowercase()) } else { character.to_string() }
}
