//! Carries an ended run's team, settings, work and branch over to a follow-up.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use remit_core::history::{History, Task};
use remit_core::journal::{BranchPlan, Header, KeyFile};
use remit_core::ledger::{Budget, Change, Landed, Participant, RunOutcome};
use remit_core::policy::{Policies, PolicyText, Safeguards};
use remit_core::team::{Team, TeamFile};
use remit_core::types::{Digest, ObjectId, Tool, problem, text};
use remit_store::journal::{Reader, Select};
use remit_store::storage::RunRef;
use remit_store::workspace::{Authorship, Checkout, Delta, Start, Workspace};

use super::{ChosenTeam, RunRequest};
use crate::scheduler::Component;
use crate::{Host, transfer};

/// How much of the earlier run's goal, and of each thing that it was told, the follow-up's roles see.
const MAX_QUOTED_BYTES: usize = 4000;
const MAX_EARLIER_ACCOUNTS_BYTES: usize = 64 << 10;

/// The run that `--from` names.
pub(super) struct EarlierRun {
    stored: RunRef,
    header: Header,
    history: History,
    outcome: RunOutcome,
}

/// Where a run starts, and where its work goes.
#[derive(Default)]
pub(super) struct Origin {
    pub start: Start,
    /// See [`Header::first_base`].
    pub first_base: Option<ObjectId>,
    /// See [`Header::inherited_landings`].
    pub inherited_landings: Vec<Landed>,
    pub draft: Option<Change>,
    /// The paths at which `draft` conflicts with the base.
    pub conflicts: Vec<String>,
    pub branch: Option<BranchPlan>,
    /// Tells the lead how the earlier run went.
    pub constraints: Vec<String>,
}

impl EarlierRun {
    pub fn open(host: &Host, name: &str, policies: &Policies, repo: Option<&Path>) -> Result<Self> {
        let stored = host.storage().find_run(name)?;
        transfer::check_may_go_on(&stored, policies, repo)?;
        let (header, history) = Reader::open(&stored)?.history(Select::Notes)?;
        if let Some(branch) = &header.reviewed {
            let hint = format!(
                "to have the team work on that branch, use `remit run TICKET --base {}`",
                branch.commit.short()
            );
            return Err(problem(format!("{} is a review, which has no work to carry on", stored.id()), hint));
        }
        transfer::check_base_is_whole(&stored, header.info.base)?;
        let Some(outcome) = history.outcome.clone() else {
            return Err(problem(
                format!("{} has not ended", stored.id()),
                format!(
                    "steer it with `remit tell {0} TEXT`, go on with `remit resume {0}`, or end it with `remit cancel {0}`",
                    stored.id()
                ),
            ));
        };
        Ok(Self { stored, header, history, outcome })
    }

    /// Fills in what the request leaves out. `--allow` is not carried over, because it was consent for one ticket.
    pub fn fill_in(&self, request: &mut RunRequest) {
        let Header { root, info, order, must_pass, forge, .. } = &self.header;
        if let Some(earlier) = forge.clone() {
            let plan = request.forge.get_or_insert_default();
            plan.issue = plan.issue.take().or(earlier.issue);
            plan.pull_into = plan.pull_into.take().or(earlier.pull_into);
        }
        request.team.repo.get_or_insert_with(|| root.clone());
        request.goal.get_or_insert_with(|| info.goal.clone());
        request.budget.tokens = request.budget.tokens.or(order.budget.tokens);
        request.budget.millis = request.budget.millis.or(order.budget.millis);
        request.budget.money = request.budget.money.or(order.budget.money);
        // Other checks may have no tests of those names.
        if request.must_pass.is_empty() && request.team.checks.is_empty() {
            request.must_pass.clone_from(must_pass);
        }
        if request.fields.is_empty() {
            request.fields = text::strings(self.outcome.survey.iter().flat_map(|survey| &survey.fields));
        }
        request
            .own_files
            .extend(self.header.survey.iter().flat_map(|plan| &plan.own_files).map(|path| root.join(path)));
        if request.items.is_empty() && request.items_file.is_none() {
            let has_gap = |item: &&String| self.outcome.output["items"][*item].get("gap").is_some();
            request.items = order.items.iter().filter(has_gap).cloned().collect();
        }
    }

    /// The policies that the run's caller named, as they were then.
    pub fn named_policies(&self) -> impl Iterator<Item = PolicyText> {
        self.header.policies.iter().filter(|policy| policy.was_named).cloned()
    }

    /// Whether what the run landed was held to all of this team's policies, and to its `[[require]]` with the same
    /// verifiers.
    pub fn was_held_to(&self, team: &Team, components: &BTreeMap<String, Component>) -> Result<bool> {
        let (own, spec) = (&self.header, &team.spec_with_defaults);
        let had_policy = |policy: &PolicyText| own.policies.iter().any(|earlier| earlier.text == policy.text);
        let had_requirements =
            spec.require.is_none() || (spec.require == own.team.require && spec.people == own.team.people);

        // A component's name proves nothing, since the file or the tag may have been replaced.
        let is_current = |approver: &Participant| {
            approver.component == components.get(&approver.name).map(|component| component.manifest.digest)
        };
        let mut landings = own.inherited_landings.iter().chain(&self.history.landed);
        let had_verifiers = verifier_settings(team) == verifier_settings(&own.restore_team()?)
            && landings.all(|landed| landed.approving_roles().all(is_current));

        Ok(team.policies.texts().iter().all(had_policy)
            && had_requirements
            && (team.requirements.is_empty() || had_verifiers))
    }

    pub fn sign_key(&self) -> Option<&KeyFile> {
        self.history.sign_keys(&self.header).last()
    }

    pub fn was_a_survey(&self) -> bool {
        !self.header.order.items.is_empty()
    }

    /// The team as it was when the run ended.
    pub fn team(&self) -> ChosenTeam {
        let Header { team_name, team, rules, info, .. } = &self.header;
        // Any other component may have changed or moved since, so its stored copy is used.
        let is_built_in = |role: &str| {
            let component = team.roles.get(role).and_then(|role| role.component.as_deref());
            component.is_some_and(|name| name.starts_with(remit_builtins::PREFIX))
        };
        let mut stored: BTreeMap<_, _> = info.digests.clone();
        stored.retain(|role, _| !is_built_in(role));
        stored.extend(self.history.swapped.clone());
        let mut chosen = ChosenTeam::from(TeamFile::from_spec(team_name.clone(), team.clone(), *rules));
        // A swapped component must not pass for the one that it replaced.
        for (role, digest) in &self.history.swapped {
            if let Some(role) = chosen.file.spec.roles.get_mut(role) {
                role.component = Some(digest.to_string());
            }
        }
        chosen.replaced_roles = team.roles.keys().cloned().collect();
        chosen.stored = stored;
        chosen
    }

    /// The last commit that the run landed or published, or else its base.
    fn head(&self) -> ObjectId {
        self.outcome.published.as_ref().map_or(self.outcome.head, |published| published.commit)
    }

    /// The drafts that a follow-up carries on.
    fn drafts(&self) -> Vec<&Change> {
        if self.outcome.published.is_some() {
            return Vec::new();
        }
        let own: Vec<_> = self.history.unlanded().into_iter().filter_map(|task| task.change.as_ref()).collect();
        // A task that took over an even earlier draft has it in its own.
        let touches = |draft: &Change, task: &Task| {
            task.change.iter().flat_map(|change| &change.paths).any(|path| draft.paths.contains(path))
        };
        let inherited =
            self.header.info.draft.iter().filter(|draft| !self.history.tasks.iter().any(|task| touches(draft, task)));
        own.into_iter().chain(inherited).collect()
    }

    /// Starts a follow-up on the run's head. Its drafts go to a coder, and so through the gate like any other work.
    ///
    /// With `must_approve_all`, so does what it landed and never published, which may lack approvals that are now needed.
    pub fn carry_on(&self, must_approve_all: bool) -> Result<Origin> {
        let published = self.outcome.published.as_ref();
        let fork = self.header.info.branch_point();
        let base = if must_approve_all && published.is_none() { fork } else { self.head() };
        let inherits_landings = published.is_none() && base != fork;
        let draft = self.work_since(base)?;
        let start = Start {
            commit: Some(base),
            earlier_repository: Some(self.stored.git_folder()?),
            inherited_from: inherits_landings.then_some(fork),
            earlier_work: draft.as_ref().map(|draft| draft.commit),
            ..Start::default()
        };
        let branch = match published {
            Some(published) => {
                Some(BranchPlan::MoveForward { name: published.branch.clone(), commit: published.commit })
            }
            None => self.header.branch.clone(),
        };
        let unpublished =
            self.header.inherited_landings.iter().chain(&self.history.landed).filter(|_| inherits_landings);
        Ok(Origin {
            start,
            first_base: Some(self.header.start_of_series()),
            inherited_landings: unpublished.cloned().collect(),
            constraints: self.accounts(draft.as_ref(), &[]),
            conflicts: Vec::new(),
            draft,
            branch,
        })
    }

    /// Starts a follow-up on another commit. All the earlier work that `base` lacks becomes a draft, because it was
    /// never checked there.
    pub fn carry_onto(&self, checkout: &Checkout, base: ObjectId) -> Result<Origin> {
        let draft = self.work_since(if checkout.contains(base, self.head())? {
            self.head()
        } else {
            self.header.start_of_series()
        })?;
        let conflicts = match &draft {
            Some(draft) => Workspace::open_run(&self.stored)?.merge(draft.base, draft.commit, base)?.conflicts,
            None => Vec::new(),
        };
        let start = Start {
            commit: Some(base),
            earlier_repository: Some(self.stored.git_folder()?),
            earlier_work: draft.as_ref().map(|draft| draft.commit),
            ..Start::default()
        };
        let branch = match (&self.outcome.published, self.header.branch.clone()) {
            (Some(published), _) => Some(BranchPlan::Leave(published.branch.clone())),
            (None, Some(BranchPlan::MoveForward { name, .. })) => Some(BranchPlan::Leave(name)),
            (None, plan) => plan,
        };
        let constraints = self.accounts(draft.as_ref(), &conflicts);
        Ok(Origin { start, draft, conflicts, branch, constraints, ..Origin::default() })
    }

    /// What has landed since `base`, and the drafts, as one change.
    fn work_since(&self, base: ObjectId) -> Result<Option<Change>> {
        let workspace = Workspace::open_run(&self.stored)?;
        let mut tree = workspace.tree_of(self.head())?;
        for draft in self.drafts() {
            tree = workspace.merge_trees(workspace.tree_of(draft.base)?, workspace.tree_of(draft.commit)?, tree)?.tree;
        }
        let deltas = workspace.deltas(workspace.tree_of(base)?, tree)?;
        if deltas.is_empty() {
            return Ok(None);
        }
        let message = format!("The work of {}", self.stored.id());
        let commit = workspace.commit(tree, Some(base), &message, &Authorship::in_run(&self.header, 0))?;
        let paths = deltas.iter().map(Delta::name).collect();
        Ok(Some(Change { commit, base, paths, digest: Delta::digest(&deltas), read: Vec::new() }))
    }

    /// Tells a follow-up's roles of this run, and then of the runs before it, as far as there is room.
    fn accounts(&self, draft: Option<&Change>, conflicts: &[String]) -> Vec<String> {
        let goal = text::clip(&self.header.info.goal, MAX_QUOTED_BYTES);
        let mut account = format!("Keep what an earlier run landed. Its goal was: {goal}\n");
        for told in &self.history.told {
            account += &format!("It was also told: {}\n", text::clip(told, MAX_QUOTED_BYTES));
        }
        account += &format!("It ended {}. {}", self.outcome.status, self.outcome.reason);
        if let Some(draft) = draft {
            account += &format!(
                "\nIts edits to {} were passed on as a draft, to the next task that may write them all.",
                text::list(&draft.paths)
            );
        }
        if !conflicts.is_empty() {
            account += &format!(
                "\nThey conflicted with the new base in {}. No conflict markers may remain.",
                text::list(conflicts)
            );
        }

        let mut room = MAX_EARLIER_ACCOUNTS_BYTES;
        let mut accounts = vec![account];
        for earlier in &self.header.order.constraints {
            let Some(left) = room.checked_sub(earlier.len()) else {
                accounts.push("There were more runs before those. Keep what they landed too.".to_owned());
                break;
            };
            room = left;
            accounts.push(earlier.clone());
        }
        accounts
    }
}

/// The digests of each verifier's `config` and model.
fn verifier_settings(team: &Team) -> BTreeMap<String, (Digest, Option<Digest>)> {
    let roles = Safeguards::of(team, Budget::default(), &BTreeMap::new()).roles;
    let verifiers = roles.into_iter().filter(|(_, role)| role.grant.tools.contains(&Tool::Verdict));
    verifiers.map(|(name, role)| (name, (role.config, role.model.map(|model| model.settings)))).collect()
}
