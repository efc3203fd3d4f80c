//! What a run is to do, and where it starts.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use remit_core::consent::{ConsentOwner, Matter};
use remit_core::journal::{BranchPlan, ForgePlan, ReviewedBranch};
use remit_core::keys::SigningKey;
use remit_core::ledger::{Budget, Order};
use remit_core::policy::Policies;
use remit_core::team::{ItemsWanted, SandboxKind, Team, TeamFile};
use remit_core::types::{Hint, RunId, Tool, problem, text};
use remit_store::workspace::{Checkout, Start};
use remit_store::{blocking, files};
use unicode_normalization::UnicodeNormalization;

use super::follow_up::{EarlierRun, Origin};
use super::keys::{self, LoadedKey};
use super::{ChosenTeam, FILE_NAME, TeamOptions, guess_check, items, load_components, policies, trust};
use crate::Host;
use crate::scheduler::{Component, PreparedRun, RunOptions, StartupStep};

pub const MAX_GOAL_BYTES: usize = 256 << 10;

/// Everything that a caller can say about a new run.
#[derive(Clone, Debug, Default)]
pub struct RunRequest {
    /// The id to give the run, for a caller that has handed it out already. `None` makes a new one.
    pub id: Option<RunId>,
    /// The ticket or the question. It may be left out with `goal_file` or `from`.
    pub goal: Option<String>,
    pub goal_file: Option<PathBuf>,
    pub team: TeamOptions,
    /// The commit to start from. `None` is `HEAD`.
    pub base: Option<String>,
    /// Whether to include uncommitted edits.
    pub dirty: bool,
    /// An ended run to follow up on.
    pub from: Option<String>,
    /// A branch to judge, instead of doing any work. `base` is then the repository's main line by default.
    pub review: Option<String>,
    /// Tests that must pass. The base's other failing tests may then go on failing.
    pub must_pass: Vec<String>,
    /// The matters that a person allows beforehand.
    pub allow: Vec<Matter>,
    /// The key of that person, if the team has `[people]`.
    pub identity: Option<SigningKey>,
    /// Their name, if a server has checked their token. This stands in for `identity`.
    pub token_of: Option<String>,
    /// The name of the branch to create. `None` names it after the goal, or carries on that of `from`.
    pub branch: Option<String>,
    pub items: Vec<String>,
    /// A file of more items: a table, or one a line.
    pub items_file: Option<PathBuf>,
    /// The column of that table.
    pub items_column: Option<String>,
    /// The fields of a survey's table.
    pub fields: Vec<String>,
    /// Files that are no source of the survey even if they are in its folder, such as the one that its table goes to.
    pub own_files: Vec<PathBuf>,
    pub budget: Budget,
    pub forge: Option<ForgePlan>,
    pub options: RunOptions,
}

/// A request whose team, repository and base have been found.
struct Resolved {
    chosen: ChosenTeam,
    team: Arc<Team>,
    checkout: Checkout,
    start: Start,
    earlier: Option<EarlierRun>,
    order: Order,
    /// Set if the team needs a check, has none, and none can be guessed.
    no_check_found: Option<anyhow::Error>,
    sign_key: Option<LoadedKey>,
    reviewed: Option<ReviewedBranch>,
}

impl RunRequest {
    pub(crate) async fn prepare(mut self, host: &Host) -> Result<PreparedRun> {
        let Resolved { chosen, team, checkout, start, earlier, mut order, no_check_found, sign_key, reviewed } =
            blocking(|| self.resolve(host))?;
        let components = load_components(host, &chosen, &team).await?;
        // A mistake in the team file is reported first, as it may be why the team seems to need a check.
        if let Some(error) = no_check_found.filter(|_| team.checks.is_empty()) {
            return Err(error);
        }
        check_items_are_wanted(&team, &components, &order)?;
        let survey = blocking(|| self.survey_plan(&team, &order, &checkout))?;
        policies::check(&team, &policies::safeguards_of_team(&team, order.budget, &components))?;
        check_allowed(&chosen.file, &team, &self.allow)?;
        match &self.token_of {
            Some(name) => check_token_holder(&team, &self.allow, name)?,
            None => check_identity(&team, &self.allow, self.identity.as_ref())?,
        }

        let earlier = earlier.filter(|_| team.makes_changes());
        let origin = blocking(|| {
            let had_these_rules = earlier.as_ref().map_or(Ok(true), |run| run.was_held_to(&team, &components))?;
            // A statement describes one run, so a signed one can't take over what another landed.
            self.origin(earlier.as_ref(), &checkout, start, sign_key.is_some() || !had_these_rules)
        })?;
        order.constraints = origin.constraints;

        let observer = &self.options.observer;
        let files = blocking(|| policies::files_to_guard(&team, &checkout, origin.start.commit))?;
        for warning in team.warnings(&files) {
            observer.notify(StartupStep::Warning(&warning));
        }
        if sign_key.is_some() && team.spec.sandbox.kind == Some(SandboxKind::None) {
            observer.notify(StartupStep::Warning("with no sandbox, the code under test can read the signing key"));
        }
        for note in self.notes_on_policies(&team, sign_key.is_some()) {
            observer.notify(StartupStep::Note(&note));
        }
        // Someone who names a team knows what it can do.
        for (role, component) in
            components.iter().filter(|_| self.team.team.is_none() && self.from.is_none() && reviewed.is_none())
        {
            if let Some(note) = &component.manifest.declaration.note {
                observer.notify(StartupStep::Note(&format!("the role `{role}` says: {}", text::one_line(note, 1000))));
            }
        }
        Ok(PreparedRun {
            id: self.id,
            team,
            team_name: chosen.file.name().to_owned(),
            components,
            checkout,
            start: origin.start,
            order,
            must_pass: self.must_pass,
            allowed: self.allow,
            identity: self.identity,
            token_of: self.token_of,
            sign_key,
            branch: origin.branch,
            first_base: origin.first_base,
            inherited_landings: origin.inherited_landings,
            draft: origin.draft,
            reviewed,
            forge: self.forge,
            survey,
        })
    }

    fn resolve(&mut self, host: &Host) -> Result<Resolved> {
        let mut policies = policies::load_with(host.env(), &self.team.policies, &self.team.policy_texts)?;
        let open_earlier = |run| EarlierRun::open(host, run, &policies, self.team.repo.as_deref());
        let earlier = self.from.as_deref().map(open_earlier).transpose()?;
        if let Some(earlier) = &earlier {
            earlier.fill_in(self);
            if self.team.policies.is_empty() {
                policies = Policies::parse(earlier.named_policies().chain(policies.texts()))?;
            }
        }
        let sign_key = self.options.read_sign_key(earlier.as_ref().and_then(EarlierRun::sign_key))?;
        let reviewed = self.review.clone().map(|name| self.find_reviewed(host, &name)).transpose()?;
        let goal = self.goal()?;
        let items = self.all_items(host)?;
        let mut chosen = self.choose_team(host, earlier.as_ref())?;
        let writes = reviewed.is_some() || chosen.makes_commits();
        if sign_key.is_some() && !writes {
            return Err(keys::nothing_to_sign());
        }
        let (checkout, start) = match self.checkout(writes, earlier.is_some()) {
            Err(_)
                if writes
                    && !items.is_empty()
                    && self.team.team.is_none()
                    && Checkout::repository(self.team.folder()).is_err() =>
            {
                return Err(takes_no_items());
            }
            found => found?,
        };
        if let Some(name) = &self.branch {
            if !writes {
                return Err(problem("this team changes nothing, so it makes no branch", "leave out `--branch`"));
            }
            checkout.check_new_branch(name)?;
        }

        let needs_a_check = writes && chosen.file.spec.checks.is_empty();
        let no_check_found =
            if needs_a_check { guess_check(host.env(), &mut chosen.file, &checkout, &start).err() } else { None };
        chosen.complete(host.env(), Some((&checkout, &start)))?;
        let mut team = policies.tighten(chosen.file.build()?)?;
        if let Some(branch) = &reviewed {
            team = team.for_review(&branch.account)?;
        }
        let team = Arc::new(team);
        let order = Order {
            job: team.start.clone(),
            goal,
            items,
            budget: self.budget,
            input: serde_json::json!({}),
            ..Order::default()
        };
        Ok(Resolved { chosen, team, checkout, start, earlier, order, no_check_found, sign_key, reviewed })
    }

    /// With `must_approve_all`, what `earlier` landed and never published is reviewed again.
    fn origin(
        &self,
        earlier: Option<&EarlierRun>,
        checkout: &Checkout,
        start: Start,
        must_approve_all: bool,
    ) -> Result<Origin> {
        let mut origin = match (earlier, start.commit.filter(|_| self.base.is_some())) {
            (Some(earlier), Some(base)) => earlier.carry_onto(checkout, base)?,
            (Some(earlier), None) => earlier.carry_on(must_approve_all)?,
            (None, _) => Origin { start, ..Origin::default() },
        };
        if !origin.conflicts.is_empty() {
            let paths = text::list(&origin.conflicts);
            self.options.observer.notify(StartupStep::Note(&format!(
                "the earlier work conflicts with the base in {paths}; the coder is to resolve that"
            )));
        }
        if let Some(name) = &self.branch {
            origin.branch = Some(BranchPlan::Create(name.clone()));
        }
        Ok(origin)
    }

    fn notes_on_policies(&self, team: &Team, is_signed: bool) -> Vec<String> {
        let mut notes = Vec::new();
        if !team.policies.is_empty() {
            notes.push(format!("the run is held to {}", text::list(team.policies.iter().map(|policy| policy.name()))));
        }
        let (asked, allowed) = (self.budget, team.run_budget);
        let lowered = [
            limit_if_lower(asked.millis, allowed.millis).map(text::duration),
            limit_if_lower(asked.tokens, allowed.tokens).map(|tokens| format!("{tokens} tokens")),
            limit_if_lower(asked.money, allowed.money).map(|money| money.to_string()),
        ];
        notes.extend(lowered.into_iter().flatten().map(|limit| format!("the policy lowers `--budget` to {limit}")));
        if !self.must_pass.is_empty() && !team.must_pass_excuses_others {
            notes.push("the policy has `red = \"never\"`, so `--must-pass` excuses no other red test".into());
        }
        if is_signed && self.dirty {
            notes.push(
                "no verifier sees the edits that `--dirty` takes along, so `remit verify` refuses their commit".into(),
            );
        }
        notes
    }

    /// A follow-up has the earlier run's team, unless the request names another, or a model that this one can't use.
    fn choose_team(&mut self, host: &Host, earlier: Option<&EarlierRun>) -> Result<ChosenTeam> {
        let check_trust = |path: &Path, file: &TeamFile| trust::check(host.home(), path, file);
        let Some(earlier) = earlier else { return self.team.choose(host.env(), check_trust) };
        let earlier_team = earlier.team();
        let names_a_team = self.team.team.is_some() || self.team.team_from.is_some();
        if !names_a_team && (self.team.model.model.is_none() || earlier_team.file.grants(Tool::Model)) {
            if self.team.own_file()?.exists() {
                let note =
                    format!("the team is as the earlier run had it; `--team {FILE_NAME}` takes that file as it is now");
                self.options.observer.notify(StartupStep::Note(&note));
            }
            return self.team.apply_to(earlier_team);
        }
        if earlier.was_a_survey() && !names_a_team {
            self.team.team = Some("survey".into());
        }
        let mut chosen = self.team.choose(host.env(), check_trust)?;
        if chosen.file.spec.checks.is_empty() {
            chosen.file.spec.checks = earlier_team.file.spec.checks;
        }
        Ok(chosen)
    }

    /// The goal as it was given, in words or in a file.
    pub fn given_goal(&self) -> Result<Option<String>> {
        match &self.goal_file {
            Some(path) => files::read_text(path, "goal file", MAX_GOAL_BYTES).map(Some),
            None => Ok(self.goal.clone()),
        }
    }

    /// The items, from the flags and from the file.
    pub fn all_items(&self, host: &Host) -> Result<Vec<String>> {
        blocking(|| items::gather(host, self))
    }

    fn goal(&self) -> Result<String> {
        let goal = self.given_goal()?.unwrap_or_default();
        let goal =
            goal.trim().lines().map(|line| line.trim_end().nfc().collect::<String>()).collect::<Vec<_>>().join("\n");
        if goal.len() > MAX_GOAL_BYTES {
            let hint = "shorten it, and name a file in the repository that has the rest";
            return Err(problem("the goal is over 256 KiB", hint));
        }
        if goal.is_empty() {
            return Err(problem(
                "the goal is empty",
                "say what is to be done, like `remit run \"pages() is off by one\"`",
            ));
        }
        Ok(goal)
    }

    /// Finds where the run starts. A team that writes needs a repository. A team that only reads gets the folder as it
    /// is, unless the folder is the root of a repository.
    fn checkout(&self, writes: bool, is_follow_up: bool) -> Result<(Checkout, Start)> {
        let folder = Checkout::folder(self.team.folder())?;
        let checkout = match Checkout::repository(&folder.root) {
            found if writes || self.base.is_some() => found?,
            Ok(found) if found.root == folder.root && found.commit("HEAD").is_ok() => found,
            _ => folder,
        };
        let start = Start {
            commit: checkout.commit(self.base.as_deref().unwrap_or("HEAD"))?,
            dirty: self.dirty,
            ..Start::default()
        };
        if self.base.is_none() && !self.dirty && !is_follow_up {
            let mut edits = checkout.uncommitted()?;
            edits.retain(|path| path != FILE_NAME);
            if !edits.is_empty() {
                self.options.observer.notify(StartupStep::Note(&format!(
                    "the run starts from HEAD, without your uncommitted edits to {}; `--dirty` takes them along",
                    text::list(edits)
                )));
            }
        }
        let attributes = start.commit.and_then(|commit| checkout.file_at(commit, ".gitattributes".as_ref()));
        if attributes.is_some_and(|bytes| String::from_utf8_lossy(&bytes).contains("filter=lfs")) {
            self.options.observer.notify(StartupStep::Note(
                "files in Git LFS are only their pointers to the team and its commands, as Remit runs no git filter",
            ));
        }
        Ok((checkout, start))
    }
}

fn takes_no_items() -> anyhow::Error {
    problem("this team takes a ticket, not items", "add `--team survey`")
}

/// Refuses items that the roles for the first task can't use, and a lack of items that those roles need.
fn check_items_are_wanted(team: &Team, components: &BTreeMap<String, Component>, order: &Order) -> Result<()> {
    let wanted =
        || team.roles_for(&team.start).filter_map(|(role, _)| Some(components.get(role)?.manifest.declaration.items));
    if !order.items.is_empty() && wanted().any(|items| items == ItemsWanted::Refused) {
        return Err(takes_no_items());
    }
    if order.items.is_empty() && wanted().all(|items| items == ItemsWanted::Required) {
        return Err(problem(
            "a survey needs items to cover",
            "name them with `--item NAME`, or in a list or a spreadsheet with `--items FILE`",
        ));
    }
    Ok(())
}

/// Refuses an `--allow` that could have no effect.
fn check_allowed(file: &TeamFile, team: &Team, allowed: &[Matter]) -> Result<()> {
    if allowed.contains(&Matter::Red) {
        return Err(problem(
            "`--allow` doesn't take `red`, because only a person who is shown the red tests can allow them",
            "answer the question when the run asks it, or name the tests that must turn green with `--must-pass`",
        ));
    }
    team.policies.check_allowed(allowed)?;
    match allowed.iter().find(|matter| team.consent.get(matter) == Some(&ConsentOwner::Never)) {
        Some(matter) => Err(file.error_at(
            &["consent", matter.name()],
            format!("`--allow {matter}` can't override the team's `{matter} = \"never\"`"),
            "leave out the flag, or change that line of the team file",
        )),
        None => Ok(()),
    }
}

/// The limit, if more than that was asked for.
fn limit_if_lower<T: Ord>(asked: Option<T>, limit: Option<T>) -> Option<T> {
    let (asked, limit) = asked.zip(limit)?;
    (limit < asked).then_some(limit)
}

/// Refuses an `--allow` that is not signed by one of the team's people, and a key that could sign nothing.
fn check_identity(team: &Team, allowed: &[Matter], identity: Option<&SigningKey>) -> Result<()> {
    match (&team.people, identity) {
        (Some(people), Some(key)) => {
            people
                .owner_of(&key.public())
                .or_problem("`--identity` is not accepted", "use the key of one of [people]")?;
            Ok(())
        }
        (Some(people), None) if !allowed.is_empty() => Err(problem(
            format!("only {} may give consent, by signing with their key", text::list(people.names())),
            "add `--identity FILE`, with your private key",
        )),
        (None, Some(_)) => Err(problem(
            "the run would have no [people], so `--identity` names nobody",
            "list the key under [people] in the team file or a policy, or leave out the flag",
        )),
        _ => Ok(()),
    }
}

/// Refuses an `--allow` from someone who is not one of the team's people.
fn check_token_holder(team: &Team, allowed: &[Matter], name: &str) -> Result<()> {
    if let Some(people) = team.people.as_ref().filter(|_| !allowed.is_empty()) {
        people
            .named(name)
            .or_problem("`--allow` is not accepted", "leave it out, and one of [people] will be asked")?;
    }
    Ok(())
}
