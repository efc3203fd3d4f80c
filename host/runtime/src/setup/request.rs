//! What a run is to do, and where it starts.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use remit_core::ledger::{Budget, Order};
use remit_core::team::{ItemsWanted, Team};
use remit_core::types::{Tool, problem, text};
use remit_store::journal::Reader;
use remit_store::workspace::{Checkout, Start};
use remit_store::{blocking, files};
use unicode_normalization::UnicodeNormalization;

use super::{ChosenTeam, FILE_NAME, TeamOptions, add_default_commands, guess_check, items, load_components, trust};
use crate::Host;
use crate::scheduler::{Component, PreparedRun, RunOptions, StartupStep};

const MAX_GOAL_BYTES: usize = 256 << 10;

/// What a run takes over from an earlier one.
struct FollowUp {
    start: Start,
    /// Tells the new run's lead how the earlier one went.
    constraint: String,
}

/// Everything that a caller can say about a new run.
#[derive(Clone, Debug, Default)]
pub struct RunRequest {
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
    /// Tests that must pass. The base's other failing tests may then go on failing.
    pub must_pass: Vec<String>,
    pub items: Vec<String>,
    /// A file of more items, one a line.
    pub items_file: Option<PathBuf>,
    pub budget: Budget,
    pub options: RunOptions,
}

/// A request whose team, repository and base have been found.
struct Resolved {
    chosen: ChosenTeam,
    team: Arc<Team>,
    checkout: Checkout,
    start: Start,
    order: Order,
    /// Set if the team needs a check, has none, and none can be guessed.
    no_check_found: Option<anyhow::Error>,
}

impl RunRequest {
    pub(crate) async fn prepare(mut self, host: &Host) -> Result<PreparedRun> {
        let Resolved { chosen, team, checkout, start, order, no_check_found } = blocking(|| self.resolve(host))?;
        let components = load_components(host, &chosen, &team).await?;
        // A mistake in the team file is reported first, as it may be why the team seems to need a check.
        if let Some(error) = no_check_found {
            return Err(error);
        }
        check_items_are_wanted(&team, &components, &order)?;

        let observer = &self.options.observer;
        for warning in team.warnings() {
            observer.notify(StartupStep::Warning(&warning));
        }
        // Someone who names a team knows what it can do.
        for (role, component) in components.iter().filter(|_| self.team.team.is_none()) {
            if let Some(note) = &component.manifest.declaration.note {
                observer.notify(StartupStep::Note(&format!("the role `{role}` says: {}", text::one_line(note, 1000))));
            }
        }
        Ok(PreparedRun {
            team,
            team_name: chosen.file.name().to_owned(),
            components,
            checkout,
            start,
            order,
            must_pass: self.must_pass,
        })
    }

    fn resolve(&mut self, host: &Host) -> Result<Resolved> {
        let follow_up = self.from.clone().map(|run| self.follow_on(host, &run)).transpose()?;
        let goal = self.goal()?;
        let items = items::gather(&self.items, self.items_file.as_deref(), &self.options.observer)?;
        let mut chosen = self.team.choose(host.env(), |path, file| trust::check(host.home(), path, file))?;
        let file = &mut chosen.file;
        let writes = file.grants(Tool::Write) || file.grants(Tool::Merge);
        let (checkout, mut start) = self.checkout(writes, follow_up.is_some())?;
        let needs_a_check = writes && file.spec.checks.is_empty();
        let no_check_found = if needs_a_check { guess_check(host.env(), file, &checkout, &start).err() } else { None };
        add_default_commands(file);
        let team = Arc::new(file.build()?);
        let mut order = Order {
            job: team.start.clone(),
            goal,
            items,
            budget: self.budget,
            input: serde_json::json!({}),
            ..Order::default()
        };
        if let Some(follow_up) = follow_up.filter(|_| writes) {
            start = follow_up.start;
            order.constraints = vec![follow_up.constraint];
        }
        Ok(Resolved { chosen, team, checkout, start, order, no_check_found })
    }

    /// Fills in the request from an earlier run. The new run starts from what that one landed. Its drafts are left
    /// behind, because starting from one would let it skip the gate.
    fn follow_on(&mut self, host: &Host, name: &str) -> Result<FollowUp> {
        let run = host.storage().find_run(name)?;
        let reader = Reader::open(&run)?;
        let not_ended = || {
            problem(
                format!("{} has not ended", run.id()),
                format!("go on with `remit resume {0}`, or end it with `remit cancel {0}`", run.id()),
            )
        };
        let header = reader.header()?;
        let outcome = reader.outcome().ok_or_else(not_ended)?;
        self.team.repo.get_or_insert(header.root);
        let inherited_from =
            Some(header.info.branch_point()).filter(|fork| outcome.published.is_none() && *fork != outcome.head);
        let goal = header.info.goal;
        self.goal = self.goal.take().or_else(|| Some(goal.clone()));
        if !header.order.items.is_empty() {
            self.team.team.get_or_insert("survey".into());
        }
        if self.items.is_empty() && self.items_file.is_none() {
            self.items = header
                .order
                .items
                .into_iter()
                .filter(|item| outcome.output["items"][item].get("gap").is_some())
                .collect();
        }
        let constraint = format!(
            "Keep what an earlier run landed. Its goal was: {}\nIt ended {}. {}",
            text::clip(&goal, 4000),
            outcome.status,
            outcome.reason
        );
        let commit = Some(outcome.published.map_or(outcome.head, |published| published.commit));
        Ok(FollowUp {
            start: Start { commit, dirty: false, earlier_repository: Some(run.git_folder()?), inherited_from },
            constraint,
        })
    }

    fn goal(&self) -> Result<String> {
        let goal = match &self.goal_file {
            Some(path) => files::read_text(path, "goal file", MAX_GOAL_BYTES)?,
            None => self.goal.clone().unwrap_or_default(),
        };
        let goal =
            goal.trim().lines().map(|line| line.trim_end().nfc().collect::<String>()).collect::<Vec<_>>().join("\n");
        if goal.is_empty() || goal.len() > MAX_GOAL_BYTES {
            let message = if goal.is_empty() { "the goal is empty" } else { "the goal is over 256 KiB" };
            return Err(problem(message, "say what is to be done, like `remit run \"pages() is off by one\"`"));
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

/// Refuses items that the roles for the first task can't use, and a lack of items that those roles need.
fn check_items_are_wanted(team: &Team, components: &BTreeMap<String, Component>, order: &Order) -> Result<()> {
    let wanted =
        || team.roles_for(&team.start).filter_map(|(role, _)| Some(components.get(role)?.manifest.declaration.items));
    if !order.items.is_empty() && wanted().any(|items| items == ItemsWanted::Refused) {
        return Err(problem("this team takes a ticket, not items", "add `--team survey`"));
    }
    if order.items.is_empty() && wanted().all(|items| items == ItemsWanted::Required) {
        return Err(problem(
            "a survey needs items to cover",
            "name them with `--item NAME`, or one a line in `--items FILE`",
        ));
    }
    Ok(())
}
