//! Runs `[setup]`'s command on a tree's input files, and caches what it makes.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use remit_core::team::{INSTALL_FOLDERS, SetupSpec};
use remit_core::types::{Digest, Globs, ObjectId, problem, text};
use remit_store::blocking;
use remit_store::workspace::{File, Mode, Workspace};

use super::caches::{CacheEntry, CacheStore, open_lock_file};
use super::copy::Copy;
use super::dependencies::carried;
use super::online::{Online, OnlineResult};
use crate::sandbox::remove_all;

/// The paths among the downloads that the host later reads, or makes readable to commands. None may be a link that an
/// install script left, because it could lead anywhere.
const SHARED_DOWNLOADS: [&str; 6] = ["cargo", "cargo/registry", "cargo/git", "cargo/config.toml", "cargo/config", "go"];

/// The cached result of running `[setup]`'s command.
pub struct Installed(CacheEntry);

impl Installed {
    /// The folder that holds the command's inputs and outputs.
    pub fn tree(&self) -> PathBuf {
        self.0.path.join("tree")
    }

    /// What Cargo and Go fetched, which they keep outside a project.
    pub fn downloads(&self) -> PathBuf {
        self.0.path.join("downloads")
    }
}

/// The files of a tree that are among `[setup]`'s inputs.
pub fn input_files(workspace: &Workspace, inputs: &Globs, tree: ObjectId) -> Result<Vec<File>> {
    Ok(workspace.files(tree)?.iter().filter(|file| inputs.matches(&file.path)).cloned().collect())
}

/// Builds the tree of the files that `[setup]`'s command and online commands may see.
pub fn visible_tree(workspace: &Workspace, inputs: &Globs, tree: ObjectId) -> Result<ObjectId> {
    let mut visible = input_files(workspace, inputs, tree)?;
    // Cargo rejects a manifest whose targets are missing, so each Rust source is included as an empty file.
    if visible.iter().any(|file| file.path.ends_with("Cargo.toml")) {
        let object = workspace.store_blob(b"")?;
        let files = workspace.files(tree)?;
        let sources = files.iter().filter(|file| file.path.ends_with(".rs"));
        visible.splice(..0, sources.map(|file| File { path: file.path.clone(), object, mode: Mode::Plain }));
    }
    workspace.tree_with(&visible)
}

/// Fails if an entry of `inputs` matches none of the base's files.
pub fn check_inputs_exist(spec: &SetupSpec, files: &[File]) -> Result<()> {
    for entry in spec.inputs.iter().flatten() {
        let pattern = Globs::allowing(std::slice::from_ref(entry)).map_err(anyhow::Error::msg)?;
        if !files.iter().any(|file| pattern.matches(&file.path)) {
            return Err(problem(
                format!("`{entry}` under `setup.inputs` matches no committed file that the team may read"),
                "commit it, or remove it from `inputs`",
            ));
        }
    }
    Ok(())
}

/// Runs `[setup]`'s command, unless its result is cached.
pub struct Installer<'a> {
    pub online: Online<'a>,
    pub workspace: &'a Workspace,
    pub store: &'a CacheStore,
}

/// `[setup]`'s command ran, and made no usable environment.
pub struct InstallFailure {
    pub error: anyhow::Error,
    pub result: OnlineResult,
}

impl Installer<'_> {
    /// Returns the environment for the files in `visible`, making it if it is not cached. With `only_for_this_run`, no
    /// other run shares it.
    pub async fn install(
        &self,
        visible: ObjectId,
        only_for_this_run: bool,
    ) -> Result<Result<Installed, InstallFailure>> {
        let Online { spec, sandbox, tools, .. } = &self.online;
        let cache_key =
            (visible, &spec.command, &spec.outputs, &spec.origins, tools.toolchain_digest(), sandbox.digest());
        let run = if only_for_this_run { self.workspace.path().as_os_str().as_encoded_bytes() } else { b"" };
        let cache_key = Digest::of([&serde_json::to_vec(&cache_key)?, run].concat());
        let installed = Installed(blocking(|| self.store.entry("environment", cache_key))?);
        let done_marker = installed.0.path.join("done");
        let lock = blocking(|| open_lock_file(&installed.0.path.join("making")))?;
        // Another run may be making the same one.
        while let Err(error) = lock.try_lock() {
            if let std::fs::TryLockError::Error(error) = error {
                return Err(anyhow::Error::from(error).context("can't lock the environment's folder"));
            }
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        if blocking(|| done_marker.exists()) {
            return Ok(Ok(installed));
        }
        blocking(|| installed.0.forget_size());
        let made = self.run_command(&installed, visible).await;
        if !matches!(made, Ok(Ok(()))) {
            blocking(|| [installed.tree(), installed.downloads()].iter().try_for_each(|folder| remove_all(folder)))?;
        }
        if let Err(failure) = made? {
            return Ok(Err(failure));
        }
        // The files must reach the disk before the marker that says that they are complete.
        blocking(|| rustix::fs::syncfs(&lock))?;
        blocking(|| open_lock_file(&done_marker))?;
        Ok(Ok(installed))
    }

    async fn run_command(&self, installed: &Installed, visible: ObjectId) -> Result<Result<(), InstallFailure>> {
        let spec = self.online.spec;
        let (line, timeout) = spec.command.as_deref().zip(spec.timeout).context("[setup] has no command")?;
        let tree = installed.tree();
        let downloads = installed.downloads();
        blocking(|| {
            for folder in [&tree, &downloads] {
                remove_all(folder)?;
                std::os::unix::fs::DirBuilderExt::mode(&mut fs::DirBuilder::new(), 0o700).create(folder)?;
            }
            Copy::new(tree.clone(), self.workspace)?.update(self.workspace, visible)
        })?;
        let result = self.online.run(line, None, timeout.0, &tree, &downloads).await?;
        let checked = match result.process.exit_code {
            Some(0) => self.check_outputs(line, &tree, &downloads),
            _ => Err(setup_error(spec, line, &result)),
        };
        Ok(checked.map_err(|error| InstallFailure { error, result }))
    }

    /// Checks that the command `line` made what `outputs` names, and left nothing unsafe among its downloads.
    fn check_outputs(&self, line: &str, tree: &Path, downloads: &Path) -> Result<()> {
        let outputs = self.online.spec.outputs.as_deref().unwrap_or_default();
        if let Some(missing) = outputs.iter().find(|output| !carried(tree, output).exists_without_links()) {
            return Err(problem(
                format!("[setup] ran `{line}`, which made no `{missing}`"),
                "list under `outputs` only the folders and files that the command makes; a link doesn't count",
            ));
        }
        if outputs.is_empty()
            && let Some(folder) = INSTALL_FOLDERS.iter().find(|folder| tree.join(folder).is_dir())
        {
            return Err(problem(
                format!("[setup] ran `{line}`, which made `{folder}`, and checks get only what `outputs` names"),
                format!("add `outputs = [\"{folder}\"]` under [setup]"),
            ));
        }
        let is_link_or_special = |path: &&&str| {
            downloads.join(path).symlink_metadata().is_ok_and(|metadata| !metadata.is_dir() && !metadata.is_file())
        };
        match SHARED_DOWNLOADS.iter().find(is_link_or_special) {
            Some(path) => Err(problem(
                format!("[setup] left a link at `{path}` among its downloads"),
                "find the install script that creates this link, and change or remove it",
            )),
            None => Ok(()),
        }
    }
}

/// The error for a setup command that failed, with a hint for the most likely cause.
fn setup_error(spec: &SetupSpec, line: &str, result: &OnlineResult) -> anyhow::Error {
    let OnlineResult { process: result, requests } = result;
    let cause = match result.stopped {
        Some(limit) => limit.to_string(),
        None => format!("it exited with {}", result.exit_code.unwrap_or(-1)),
    };
    let refused_origins: std::collections::BTreeSet<_> =
        requests.iter().filter_map(|request| request.refused_origin.as_ref()).collect();
    let hint = if !refused_origins.is_empty() {
        format!(
            "it asked for {}, which `origins` under [setup] doesn't name; add what it should reach",
            text::list(refused_origins)
        )
    } else if requests.iter().any(|request| [401, 403].contains(&request.status)) {
        "a registry refused it; name the variable that holds your token with `key-env` under [setup]".to_owned()
    } else if spec.inputs.iter().flatten().next().is_none() {
        "it saw none of the project's files; name those that it needs under `inputs` in [setup]".to_owned()
    } else if spec.origins.iter().flatten().next().is_none() {
        "it had no network; if it downloads anything, name the registry under `origins` in [setup]".to_owned()
    } else {
        "fix `command` under [setup]; it sees only the committed files under `inputs`, and reaches only `origins`"
            .to_owned()
    };
    let output = text::head_and_tail(result.text.trim(), 2000).replace('\n', "\n  ");
    problem(format!("[setup] failed to run `{line}`: {cause}\n  {output}"), hint)
}
