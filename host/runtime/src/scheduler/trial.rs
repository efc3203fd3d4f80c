//! Tries a team's sandbox and checks without beginning a run, for `doctor`, `init` and `audit`.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use remit_core::env::HostEnv;
use remit_core::team::Team;
use remit_exec::sandbox::{Environment, Sandbox, SandboxConfig};
use remit_store::blocking;
use remit_store::workspace::{Authorship, Checkout, Start, Workspace};

use super::run::{BaseCommit, new_checker};
use super::{Observer, base};
use crate::Host;
use crate::gate::Baseline;

/// What [`try_checks`] found out.
pub struct TriedChecks {
    /// The untracked paths that were carried from the checkout into the sandbox.
    pub carried: Vec<String>,
    /// Whether a check failed in a way that suggests missing dependencies.
    pub may_lack_dependencies: bool,
}

/// Runs the checks as a run would at its start.
pub async fn try_checks(
    host: &Host,
    team: Arc<Team>,
    checkout: &Checkout,
    start: &Start,
    observer: &Observer,
) -> Result<TriedChecks> {
    let folder = tempfile::tempdir_in(host.env().temp_dir())?;
    let (name, email) = checkout.committer();
    let authorship = Authorship { name, email, at: 0 };
    let (workspace, base) = blocking(|| Workspace::create(folder.path(), checkout, start, &authorship))?;
    let base = BaseCommit { commit: base.commit, was_named: true, first: None };
    let checker = new_checker(host, team, Arc::new(workspace), &checkout.root, base).await?;
    let baselines = base::check(&checker, &[], observer).await?;
    let environment = checker.runner()?.environment(&drop).await?;
    let carried = environment.carried.iter().filter(|carried| carried.root == checkout.root);
    Ok(TriedChecks {
        carried: carried.map(|carried| carried.path.clone()).collect(),
        may_lack_dependencies: baselines.iter().any(Baseline::may_lack_dependencies),
    })
}

/// Returns the sandbox that this team would get, and the toolchains in it.
pub async fn try_sandbox(env: &HostEnv, team: &Team, root: &Path) -> Result<(Sandbox, Environment)> {
    let config = SandboxConfig { spec: &team.spec.sandbox, limits: team.limits, root, env, hidden: Vec::new() };
    let sandbox = Sandbox::new(config).await?;
    let environment = sandbox.environment(Vec::new(), &remit_exec::checks::programs(team), None)?;
    Ok((sandbox, environment))
}
