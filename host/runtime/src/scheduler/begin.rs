//! Creates a new run: its storage, workspace, ledger and journal.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use anyhow::{Context, Result};
use remit_core::consent::Matter;
use remit_core::journal::{BranchPlan, ForgePlan, Header, ReviewedBranch};
use remit_core::keys::SigningKey;
use remit_core::ledger::{Change, Landed, Ledger, Order, RunInfo};
use remit_core::people::Allowance;
use remit_core::survey::SurveyPlan;
use remit_core::team::Team;
use remit_core::types::{Hint, ObjectId, RunId, RunSecret};
use remit_store::blocking;
use remit_store::journal::{Journal, OnCommit};
use remit_store::storage::RunLock;
use remit_store::workspace::{Authorship, Checkout, Snapshot, Start, Workspace};

use super::run::{BaseCommit, new_checker};
use super::{Component, ComponentSet, LedgerDriver, Observer, Run, SharedDriver, StartupStep};
use crate::Host;
use crate::setup::keys::{self, LoadedKey};
use crate::setup::{policies, review};
use crate::tools::RunContext;

const LOCK_MISSING: &str = "Remit has a bug: a new run lost its lock";

/// A request whose team, components and base have all been found.
pub struct PreparedRun {
    /// `None` makes a new id.
    pub id: Option<RunId>,
    pub team: Arc<Team>,
    pub team_name: String,
    /// Each role's component, by the role's name.
    pub components: BTreeMap<String, Component>,
    pub checkout: Checkout,
    pub start: Start,
    /// The first task.
    pub order: Order,
    /// The tests that have to turn green.
    pub must_pass: Vec<String>,
    /// The matters that a person allows beforehand.
    pub allowed: Vec<Matter>,
    /// The key of that person.
    pub identity: Option<SigningKey>,
    /// See [`RunRequest::token_of`](crate::setup::RunRequest::token_of).
    pub token_of: Option<String>,
    pub sign_key: Option<LoadedKey>,
    pub branch: Option<BranchPlan>,
    /// For a follow-up, the commit that the first run of the series started from.
    pub first_base: Option<ObjectId>,
    /// See [`Header::inherited_landings`].
    pub inherited_landings: Vec<Landed>,
    /// For a follow-up, the earlier run's work that its base doesn't have.
    pub draft: Option<Change>,
    pub reviewed: Option<ReviewedBranch>,
    pub forge: Option<ForgePlan>,
    /// If the run turns out to be a survey, its plan.
    pub survey: SurveyPlan,
}

impl PreparedRun {
    /// A run with nothing but what every run needs.
    pub fn new(
        team_name: String,
        team: Arc<Team>,
        components: BTreeMap<String, Component>,
        checkout: Checkout,
        start: Start,
        order: Order,
    ) -> Self {
        Self {
            id: None,
            team,
            team_name,
            components,
            checkout,
            start,
            order,
            must_pass: Vec::new(),
            allowed: Vec::new(),
            identity: None,
            token_of: None,
            sign_key: None,
            branch: None,
            first_base: None,
            inherited_landings: Vec::new(),
            draft: None,
            reviewed: None,
            forge: None,
            survey: SurveyPlan::default(),
        }
    }
}

/// Removes a half-made run if [`Run::begin`] fails or is cancelled. Taking the lock out keeps the run.
struct RemoveOnDrop(Option<Box<dyn RunLock>>);

impl Drop for RemoveOnDrop {
    fn drop(&mut self) {
        if let Some(lock) = self.0.take()
            && let Err(error) = blocking(|| lock.remove())
        {
            tracing::warn!(%error, "couldn't remove a run that never began");
        }
    }
}

impl Run {
    /// Creates a run. Its base is checked later, when it is driven. On an error, no run is left in storage.
    pub async fn begin(host: &Host, prepared: PreparedRun, observer: &Observer, on_commit: OnCommit) -> Result<Self> {
        let PreparedRun {
            id,
            team,
            team_name,
            components,
            checkout,
            mut start,
            order,
            must_pass,
            allowed,
            identity,
            token_of,
            sign_key,
            branch,
            first_base,
            inherited_landings,
            draft,
            reviewed,
            forge,
            mut survey,
        } = prepared;
        let is_survey = team.is_survey_of(&order.items);
        start.may_leave_out_files = is_survey;
        check_first_input(&team, &order)?;
        let reviewed_base = start.commit.filter(|_| reviewed.is_some());
        let services = review::connect(host, &team, &checkout.root, reviewed_base, |_| true).await?;
        let component_set = load_and_store_components(host, &team, &components, observer)?;

        let now = jiff::Timestamp::now();
        let id = id.unwrap_or_else(|| RunId::new(now, fastrand::u32(..)));
        let lock = blocking(|| host.storage().create_run(id))?;
        let stored = lock.run();
        let mut guard = RemoveOnDrop(Some(lock));

        let started = now.as_millisecond();
        let committer = blocking(|| checkout.committer());
        let authorship = Authorship { name: committer.0.clone(), email: committer.1.clone(), at: started };
        let (workspace, Snapshot { commit: base, left_out }) =
            blocking(|| Workspace::create(&stored.git_folder()?, &checkout, &start, &authorship))?;
        survey.not_taken.extend(left_out);
        let draft = match &reviewed {
            Some(branch) => {
                let draft = blocking(|| review::as_draft(&workspace, branch, base, &authorship))?;
                review::check_readable(&team, &draft)?;
                Some(draft)
            }
            None => draft,
        };
        let base_was_named = start.commit == Some(base) && start.earlier_repository.is_none();
        let base_commit = BaseCommit { commit: base, was_named: base_was_named, first: first_base };
        let checker = new_checker(host, team.clone(), Arc::new(workspace), &checkout.root, base_commit).await?;
        checker.check_agents(&checkout.root)?;
        for warning in policies::check_hidden_files(&team, &checker.workspace, base)? {
            observer.notify(StartupStep::Warning(&warning));
        }
        if let Some(key) = &sign_key {
            keys::check_out_of_reach(host, &key.file, &team, (&checkout.root, &checker.workspace, base)).await?;
        }

        let allowed_by = match (&team.people, &identity, &token_of) {
            _ if allowed.is_empty() => None,
            (Some(people), Some(key), _) => Some(Allowance::signed(people, key, stored.id(), &allowed)?),
            (_, _, token_of) => token_of.as_deref().map(Allowance::by_token),
        };
        let info = RunInfo {
            run: stored.id().clone(),
            goal: order.goal.clone(),
            base,
            inherited_from: start.inherited_from,
            secret: new_secret()?,
            digests: components.iter().map(|(role, component)| (role.clone(), component.manifest.digest)).collect(),
            checks: BTreeMap::new(),
            allowed_by,
            allowed,
            draft,
        };
        let ledger = Ledger::new(team.clone(), info.clone())?;
        let header = Header {
            rules: team.rules,
            started,
            info,
            order,
            team_name,
            team: team.spec_with_defaults.clone(),
            root: checkout.root,
            committer,
            must_pass,
            base_was_named,
            branch,
            first_base,
            inherited_landings,
            policies: team.policies.texts(),
            sign_key: sign_key.as_ref().map(|key| key.file.clone()),
            reviewed,
            forge,
            survey: is_survey.then_some(survey),
        };
        let lock = guard.0.as_deref().context(LOCK_MISSING)?;
        let journal = blocking(|| Journal::create(lock, header.clone(), on_commit))?;
        checker.set_journal(&journal);
        journal.sync().await?;

        let lock = guard.0.take().context(LOCK_MISSING)?;
        let (context, signals) = RunContext::new(host, header, journal.clone(), checker, services);
        Ok(Self {
            driver: SharedDriver::new(LedgerDriver::new(ledger, journal)),
            resumed_after: 0,
            context,
            signals,
            components: Arc::new(component_set),
            recorded_work: HashMap::new(),
            host: host.clone(),
            sign_key: sign_key.map(|loaded| loaded.key),
            lock,
        })
    }
}

/// Checks the run's input against the schema of the team's first job.
fn check_first_input(team: &Team, order: &Order) -> Result<()> {
    if let Some(job) = team.jobs.get(&team.start) {
        job.takes.check("a run's input, `{}`,", &order.input).or_problem(
            format!("a run can't start with the job `{}`", team.start),
            "set `start` to a job that takes an empty object",
        )?;
    }
    Ok(())
}

/// Compiles and links each role's component, and stores its bytes so that the run can be resumed and replayed.
fn load_and_store_components(
    host: &Host,
    team: &Arc<Team>,
    components: &BTreeMap<String, Component>,
    observer: &Observer,
) -> Result<ComponentSet> {
    let component_set = ComponentSet::new(host, team.clone());
    for (role, component) in components {
        blocking(|| {
            component_set.load(role, component, observer)?;
            host.storage().store_component(component.manifest.digest, &component.bytes)
        })?;
    }
    Ok(component_set)
}

fn new_secret() -> Result<RunSecret> {
    let mut random = [0; 32];
    getrandom::fill(&mut random)
        .map_err(|error| anyhow::anyhow!("can't get random numbers from the system: {error}"))?;
    Ok(RunSecret::new(random))
}
