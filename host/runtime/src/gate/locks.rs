//! Finds the lock files that a change to the dependencies leaves out of date.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Mutex;

use anyhow::Result;
use remit_core::team::ExecCommand;
use remit_core::types::{Globs, ObjectId, lock};
use remit_exec::manifests::{Contents, Format, ManifestChange, lock_names};

use super::Checker;
use super::checker::blob_text;

/// For each online command and tree, the files that the command would change, or `None` if it fails.
pub(super) type LockRuns = Mutex<HashMap<(String, ObjectId), Option<Vec<String>>>>;

impl Checker {
    /// Reads the lock files that are nearest above a manifest, and returns those that miss the change to it. A new
    /// manifest needs an entry only if it is a member of their workspace.
    pub(super) fn lock_left_stale(
        &self,
        manifest: &str,
        old: &Contents,
        new: &Contents,
        (before, after): (ObjectId, ObjectId),
    ) -> Result<Vec<String>> {
        let own_folder = Path::new(manifest).parent().unwrap_or(Path::new(""));
        for folder in own_folder.ancestors() {
            let member = own_folder.strip_prefix(folder)?.to_string_lossy();
            let mut stale = Vec::new();
            let mut has_lock = false;
            for name in lock_names(manifest) {
                let path = folder.join(name).to_string_lossy().into_owned();
                let Some(file) = self.workspace.entry(after, &path)?.filter(|file| file.mode.is_file()) else {
                    continue;
                };
                has_lock = true;
                let is_edited = self.workspace.entry(before, &path)?.as_ref() != Some(&file);
                let own_packages = if *name == "yarn.lock" { self.npm_packages(after)? } else { Vec::new() };
                let change = ManifestChange { old, new, folder: &member, own_packages: &own_packages };
                let is_stale = if self.workspace.entry(before, manifest)?.is_some() {
                    change.leaves_stale(
                        name,
                        blob_text(&self.workspace, file.object)?.trim_start_matches('\u{feff}'),
                        is_edited,
                    )
                } else {
                    let root = folder.join(Path::new(manifest).file_name().unwrap_or_default());
                    !is_edited
                        && *name != "yarn.lock"
                        && self.contents_at(after, &root.to_string_lossy())?.has_member(&member)
                };
                if is_stale {
                    stale.push(path);
                }
            }
            if has_lock {
                return Ok(stale);
            }
        }
        Ok(Vec::new())
    }

    /// What a manifest says. One that is missing or can't be understood says nothing.
    fn contents_at(&self, tree: ObjectId, path: &str) -> Result<Contents> {
        let file = self.workspace.entry(tree, path)?.filter(|file| file.mode.is_file());
        let Some((format, file)) = Format::of(path).zip(file) else { return Ok(Contents::default()) };
        Ok(format.read(blob_text(&self.workspace, file.object)?.as_bytes()).unwrap_or_default())
    }

    /// The names of the npm packages in a tree.
    fn npm_packages(&self, tree: ObjectId) -> Result<Vec<String>> {
        let mut names = Vec::new();
        for file in self.workspace.files(tree)?.iter().filter(|file| Path::new(&file.path).ends_with("package.json")) {
            names.extend(self.contents_at(tree, &file.path)?.name());
        }
        Ok(names)
    }

    /// Asks the team's own lock commands, which know better than a reading of the files. A file is stale if a command
    /// would change it after the change, and would change nothing before. The inputs must have consent.
    pub(super) async fn confirm_stale_locks(
        &self,
        mut stale: Vec<String>,
        before: ObjectId,
        after: ObjectId,
    ) -> Result<Vec<String>> {
        for (name, command) in self.team.commands.iter().filter(|(_, command)| command.is_online) {
            let Some(keeps) = &command.keeps else { continue };
            match self.would_change(name, command, keeps, after).await? {
                Some(changed) if changed.is_empty() => stale.retain(|path| !keeps.matches(path)),
                Some(changed)
                    if self
                        .would_change(name, command, keeps, before)
                        .await?
                        .is_some_and(|changed| changed.is_empty()) =>
                {
                    stale.extend(changed);
                }
                _ => {}
            }
        }
        stale.sort();
        stale.dedup();
        Ok(stale)
    }

    async fn would_change(
        &self,
        name: &str,
        command: &ExecCommand,
        keeps: &Globs,
        tree: ObjectId,
    ) -> Result<Option<Vec<String>>> {
        let key = (name.to_owned(), tree);
        if let Some(known) = lock(&self.lock_runs).get(&key) {
            return Ok(known.clone());
        }
        let on_setup = |installation| self.record_setup(installation);
        let visible = self.shared_part(tree)?;
        let (result, written) =
            self.runner()?.run_online(command, visible, command.timeout, Some(self.keep(keeps)), &on_setup).await?;
        let mut changed = written.removed;
        for file in written.files {
            if self.workspace.entry(tree, &file.path)?.is_none_or(|known| known.object != file.object) {
                changed.push(file.path);
            }
        }
        let changed = (result.exit_code == Some(0)).then_some(changed);
        lock(&self.lock_runs).insert(key, changed.clone());
        Ok(changed)
    }
}
