//! Makes a run's environments: one for its base, and one for each version of `[setup]`'s inputs that has consent.

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};

use anyhow::Result;
use remit_core::checks::{CommandResult, Installation};
use remit_core::team::{ExecCommand, SetupSpec};
use remit_core::types::{Millis, ObjectId, lock};
use remit_store::blocking;
use tokio::sync::OnceCell;

use super::copy::Copy;
use super::install::{self, InstallFailure, Installed, Installer};
use super::online::Online;
use super::written::{self, Keep, Written};
use super::{DependencySources, Runner, dependencies, programs};
use crate::sandbox::Environment;

/// Is given the result of each command that runs online.
pub(super) type OnSetup<'a> = &'a (dyn Fn(Installation) + Sync);

/// An environment that is ready for commands.
pub(super) struct Prepared {
    pub environment: Environment,
    /// This is held so that its cache entry is not pruned during the run.
    _installed: Option<Installed>,
}

/// An environment, or what `[setup]`'s command printed as it failed to make one.
pub(super) type Attempted = Result<Arc<Prepared>, String>;

/// Each environment is made on first use.
#[derive(Default)]
pub(super) struct Environments {
    base: OnceCell<Arc<Prepared>>,
    /// By the tree of their inputs.
    altered: Mutex<HashMap<ObjectId, Arc<OnceCell<Attempted>>>>,
    carried_paths: OnceLock<BTreeSet<PathBuf>>,
}

impl Runner {
    /// Whether this setup's command would run on the base. It is skipped if the checkout has all of its outputs.
    pub fn would_run(&self, setup: &SetupSpec) -> bool {
        let outputs = setup.outputs.as_deref().unwrap_or_default();
        let is_installed = |output: &String| dependencies::carried(&self.config.root, output).exists_without_links();
        let has_outputs = || !outputs.is_empty() && blocking(|| outputs.iter().all(is_installed));
        setup.command.is_some() && (self.config.base_has_unlanded_inputs || !has_outputs())
    }

    /// The paths at which any environment of the run may carry something. This needs no environment to be made.
    pub fn carried_paths(&self) -> Result<&BTreeSet<PathBuf>> {
        if let Some(paths) = self.environments.carried_paths.get() {
            return Ok(paths);
        }
        let files = self.workspace.files(self.config.base)?;
        let from_checkout = dependencies::carried_from_checkout(&self.team, &self.config.root, &files)?;
        let paths = from_checkout.iter().chain(self.team.spec.setup.outputs.iter().flatten());
        Ok(self.environments.carried_paths.get_or_init(|| paths.map(PathBuf::from).collect()))
    }

    /// Returns the base's environment.
    pub async fn environment(&self, on_setup: OnSetup<'_>) -> Result<&Environment> {
        Ok(&self.base_environment(on_setup).await?.environment)
    }

    async fn base_environment(&self, on_setup: OnSetup<'_>) -> Result<&Arc<Prepared>> {
        let base = self.config.base;
        let make = async {
            let setup = &self.team.spec.setup;
            if !self.would_run(setup) {
                return self.prepare(None);
            }
            install::check_inputs_exist(setup, &self.workspace.files(base)?)?;
            let installed = self.install(base, self.config.base_has_unlanded_inputs, on_setup).await?;
            self.prepare(Some(installed.map_err(|failure| failure.error)?))
        };
        self.environments.base.get_or_try_init(|| Box::pin(make)).await
    }

    /// The tree of a tree's `[setup]` inputs, which identifies its environment.
    pub fn inputs_of(&self, tree: ObjectId) -> Result<ObjectId> {
        self.workspace.tree_with(&install::input_files(&self.workspace, &self.team.setup_inputs, tree)?)
    }

    /// Makes the environment that a job with this `installed_from` would get, so that `on_setup` hears of it.
    pub async fn make_environment(&self, installed_from: Option<ObjectId>, on_setup: OnSetup<'_>) -> Result<()> {
        self.environment_for(installed_from, on_setup).await.map(drop)
    }

    pub(super) async fn environment_for(
        &self,
        installed_from: Option<ObjectId>,
        on_setup: OnSetup<'_>,
    ) -> Result<Attempted> {
        let Some(tree) = installed_from else { return Ok(Ok(self.base_environment(on_setup).await?.clone())) };
        let inputs = self.inputs_of(tree)?;
        let cell = lock(&self.environments.altered).entry(inputs).or_default().clone();
        let make = async {
            match self.install(tree, true, on_setup).await? {
                Ok(installed) => Ok(Ok(self.prepare(Some(installed))?)),
                Err(InstallFailure { error, result }) => {
                    result.check_registries_were_up()?;
                    anyhow::Ok(Err(error.to_string()))
                }
            }
        };
        cell.get_or_try_init(|| Box::pin(make)).await.cloned()
    }

    async fn install(
        &self,
        tree: ObjectId,
        only_for_this_run: bool,
        on_end: OnSetup<'_>,
    ) -> Result<Result<Installed, InstallFailure>> {
        let on_output = |line: &str| self.record_output(line);
        let online = self.online(&on_output, on_end)?;
        let visible = install::visible_tree(&self.workspace, &self.team.setup_inputs, tree)?;
        Installer { online, workspace: &self.workspace, store: &self.config.store }
            .install(visible, only_for_this_run)
            .await
    }

    fn online<'a>(&'a self, on_output: &'a (dyn Fn(&str) + Sync), on_end: OnSetup<'a>) -> Result<Online<'a>> {
        let tools = self.sandbox.environment(Vec::new(), &programs(&self.team), None)?;
        Ok(Online { spec: &self.team.spec_with_defaults.setup, sandbox: &self.sandbox, tools, on_output, on_end })
    }

    fn prepare(&self, installed: Option<Installed>) -> Result<Arc<Prepared>> {
        let files = self.workspace.files(self.config.base)?;
        let carried = blocking(|| dependencies::find(&self.team, &self.config.root, &files, installed.as_ref()))?;
        let downloads = installed.as_ref().map(Installed::downloads);
        let environment = self.sandbox.environment(carried, &programs(&self.team), downloads.as_deref())?;
        Ok(Arc::new(Prepared { environment, _installed: installed }))
    }

    /// Finds the source of the dependencies that commands on `tree` would use.
    pub async fn dependency_sources(
        &self,
        tree: ObjectId,
        installed_from: Option<ObjectId>,
    ) -> Result<DependencySources> {
        let prepared = match self.environment_for(installed_from, &drop).await? {
            Ok(prepared) => prepared,
            Err(_) => self.base_environment(&drop).await?.clone(),
        };
        blocking(|| DependencySources::find(&prepared.environment, &self.workspace, tree))
    }

    /// Runs an online command on a tree's `[setup]` inputs. The caller must have consent to those.
    pub async fn run_online(
        &self,
        command: &ExecCommand,
        tree: ObjectId,
        timeout: Millis,
        keep: Option<Keep>,
        on_setup: OnSetup<'_>,
    ) -> Result<(CommandResult, Written)> {
        let _slot = self.config.slots.acquire().await?;
        let scratch_dir = self.sandbox.scratch_dir()?;
        let downloads = scratch_dir.empty_subdir("downloads")?;
        let mut copy = Copy::new(scratch_dir.empty_subdir("tree")?, &self.workspace)?;
        let visible = install::visible_tree(&self.workspace, &self.team.setup_inputs, tree)?;
        blocking(|| copy.update(&self.workspace, visible))?;

        let on_output = |line: &str| self.record_output(line);
        let online = self.online(&on_output, on_setup)?;
        let result = online.run(&command.line, command.cwd.as_deref(), timeout, &copy.path, &downloads).await?;
        result.check_registries_were_up()?;
        let written = match keep.filter(|_| result.process.stopped.is_none()) {
            Some(keep) => blocking(|| written::collect(&self.workspace, &mut copy, None, &keep, &[], None))?,
            None => Written::default(),
        };
        Ok((Self::result_without_tests(&result.process), written))
    }
}
