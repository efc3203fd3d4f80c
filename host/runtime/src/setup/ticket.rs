//! What a run is to do, and where it starts.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use remit_core::ledger::{Budget, Order};
use remit_core::team::Time;
use remit_core::types::{Tool, problem, text};
use remit_store::files;
use remit_store::journal::{Home, Reader};
use remit_store::workspace::{Checkout, Start};
use unicode_normalization::UnicodeNormalization;

use super::{FILE_NAME, Notice, TeamArgs, add_default_commands, guess_check, items, load_components, trust};
use crate::scheduler::PreparedRun;

const MAX_GOAL_BYTES: usize = 256 << 10;

#[derive(clap::Args, Clone, Debug, Default)]
pub struct RunArgs {
    /// The ticket, or the question
    #[arg(required_unless_present_any = ["goal_file", "from"], conflicts_with = "goal_file")]
    pub goal: Option<String>,
    /// Read the goal from a file
    #[arg(long, value_name = "FILE")]
    pub goal_file: Option<PathBuf>,
    #[command(flatten)]
    pub team: TeamArgs,
    /// The commit to start from [default: HEAD]
    #[arg(long, value_name = "REF")]
    pub base: Option<String>,
    /// Take uncommitted edits along
    #[arg(long, conflicts_with = "base")]
    pub dirty: bool,
    /// Start from what landed in an ended run, and tell the team how it went; of a survey, take the gaps as items
    #[arg(long, value_name = "RUN", conflicts_with_all = ["base", "dirty"])]
    pub from: Option<String>,
    /// A test that must turn green; the base's other red tests may then stay red
    #[arg(long, value_name = "TEST")]
    pub must_pass: Vec<String>,
    /// An item that a survey must cover
    #[arg(long, value_name = "NAME")]
    pub item: Vec<String>,
    /// A file of items, one a line
    #[arg(long, value_name = "FILE")]
    pub items: Option<PathBuf>,
    /// The most that the run may use: tokens (500k, 2M) or time (30min, 2h); give it twice for both
    #[arg(long, value_name = "AMOUNT", value_parser = budget)]
    pub budget: Vec<Budget>,
}

/// `30m` is minutes, as in a team file, and `30M` is tokens.
fn budget(given: &str) -> Result<Budget, String> {
    let amount = given.trim().trim_end_matches("tokens").trim().replace(['_', ','], "");
    let scaled = [("k", 1e3), ("K", 1e3), ("M", 1e6)]
        .iter()
        .find_map(|(unit, scale)| Some((amount.strip_suffix(unit)?, *scale)));
    let (digits, scale) = scaled.unwrap_or((&amount, 1.0));
    match (digits.parse::<f64>().map(|number| number * scale), given.parse::<Time>()) {
        (Ok(tokens), _) if (1.0..1e15).contains(&tokens) => Ok(Budget { tokens: Some(tokens as u64), millis: None }),
        (Err(_), Ok(time)) => Ok(Budget { tokens: None, millis: Some(time.0) }),
        _ => Err("give tokens like 500k or 2M, or a time like 30min or 2h".to_owned()),
    }
}

/// What a run takes over from an earlier one.
struct FollowUp {
    start: Start,
    story: String,
}

impl RunArgs {
    pub async fn ticket(mut self, home: &Home, tell: impl Fn(Notice)) -> Result<PreparedRun> {
        let follow_up = self.from.clone().map(|run| self.follow_on(home, &run)).transpose()?;
        let (goal, items) = (self.goal()?, items::gather(&self.item, self.items.as_deref(), &tell)?);
        let mut chosen = self.team.file(|path, file| trust::check(home, path, file))?;
        let file = &mut chosen.file;
        let is_lead =
            |component: &Option<String>| matches!(component.as_deref(), Some("builtin:lead" | "builtin:planner"));
        if !items.is_empty()
            && file.spec.roles.values().any(|role| role.job == file.spec.start && is_lead(&role.component))
        {
            return Err(problem("this team takes a ticket, not items", "add `--team survey`"));
        }
        let writes = file.grants(Tool::Write) || file.grants(Tool::Merge);
        let (checkout, mut start) = self.checkout(writes, follow_up.is_some(), &tell)?;
        if writes && file.spec.checks.is_empty() {
            guess_check(file, &checkout, &start)?;
        }
        add_default_commands(file);
        let team = Arc::new(file.build()?);
        let components = load_components(home, file, &team).await?;
        team.warnings().into_iter().for_each(|warning| tell(Notice::Warning(warning)));

        let starts_with = |component: &str| team.roles_for(&team.start).all(|(_, role)| role.component == component);
        if items.is_empty() && starts_with("builtin:supervisor") {
            return Err(problem(
                "a survey needs items to cover",
                "name them with `--item NAME`, or one a line in `--items FILE`",
            ));
        }
        if self.team.team.is_none() && team.roles.values().any(|role| role.component == "builtin:mutator") {
            let note = "with no model, the team can mend only a fault of one token that a failing test shows; for more, add `--model PROVIDER:NAME`";
            tell(Notice::Note(note.into()));
        }
        let budget = self.budget.iter().fold(Budget::default(), |all, one| Budget {
            millis: one.millis.or(all.millis),
            tokens: one.tokens.or(all.tokens),
        });
        let mut order =
            Order { job: team.start.clone(), goal, items, budget, input: serde_json::json!({}), ..Order::default() };
        if let Some(follow_up) = follow_up.filter(|_| writes) {
            (start, order.constraints) = (follow_up.start, vec![follow_up.story]);
        }
        Ok(PreparedRun {
            team,
            team_name: file.name().to_owned(),
            components,
            checkout,
            start,
            order,
            must_pass: self.must_pass,
        })
    }

    /// Only what passed the gate is taken over: a draft that never landed would skip it.
    fn follow_on(&mut self, home: &Home, run: &str) -> Result<FollowUp> {
        let dir = home.find(run)?;
        let reader = Reader::open(&dir)?;
        let unended = || {
            problem(
                format!("{} has not ended", dir.id),
                format!("go on with `remit resume {0}`, or end it with `remit cancel {0}`", dir.id),
            )
        };
        let (header, outcome) = (reader.header()?, reader.outcome().ok_or_else(unended)?);
        self.team.repo.get_or_insert(header.root);
        let inherited_from =
            Some(header.info.fork()).filter(|fork| outcome.published.is_none() && *fork != outcome.head);
        let goal = header.info.goal;
        self.goal = self.goal.take().or_else(|| Some(goal.clone()));
        if !header.order.items.is_empty() {
            self.team.team.get_or_insert("survey".into());
        }
        if self.item.is_empty() && self.items.is_none() {
            self.item = header
                .order
                .items
                .into_iter()
                .filter(|item| outcome.output["items"][item].get("gap").is_some())
                .collect();
        }
        let story = format!(
            "Keep what an earlier run landed. Its goal was: {}\nIt ended {}. {}",
            text::clip(&goal, 4000),
            outcome.status,
            outcome.reason
        );
        let commit = Some(outcome.published.map_or(outcome.head, |published| published.commit));
        Ok(FollowUp { start: Start { commit, dirty: false, earlier: Some(dir.git()), inherited_from }, story })
    }

    fn goal(&self) -> Result<String> {
        let goal = match &self.goal_file {
            Some(path) => files::read_text(path, "goal file", MAX_GOAL_BYTES)?,
            None => self.goal.clone().unwrap_or_default(),
        };
        let goal =
            goal.trim().lines().map(|line| line.trim_end().nfc().collect::<String>()).collect::<Vec<_>>().join("\n");
        if goal.is_empty() || goal.len() > MAX_GOAL_BYTES {
            let fault = if goal.is_empty() { "the goal is empty" } else { "the goal is over 256 KiB" };
            return Err(problem(fault, "say what is to be done, like `remit run \"pages() is off by one\"`"));
        }
        Ok(goal)
    }

    /// A team that writes needs a repository. One that only reads takes a folder as it is, unless that is a repository's top.
    fn checkout(&self, writes: bool, is_follow_up: bool, tell: &impl Fn(Notice)) -> Result<(Checkout, Start)> {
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
                tell(Notice::Note(format!(
                    "the run starts from HEAD, without your uncommitted edits to {}; `--dirty` takes them along",
                    text::list(edits)
                )));
            }
        }
        if start
            .commit
            .and_then(|commit| checkout.file_at(commit, ".gitattributes".as_ref()))
            .is_some_and(|bytes| String::from_utf8_lossy(&bytes).contains("filter=lfs"))
        {
            tell(Notice::Note(
                "files in Git LFS are only their pointers to the team and its commands, as Remit runs no git filter"
                    .into(),
            ));
        }
        Ok((checkout, start))
    }
}
