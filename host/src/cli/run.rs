//! `remit run`

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::follow::{self, Signals};
use super::team_args::{self, Chosen, TeamArgs};
use super::{Exit, ui};
use crate::checks::{EXIT, State, guess_command};
use crate::journal::Home;
use crate::ledger::{Budget, Order};
use crate::scheduler::{self, Step, Ticket};
use crate::team::{SandboxKind, TeamFile};
use crate::types::{Item, Tool, problem, text};
use crate::workspace::{Origin, Start};

const MAX_GOAL_BYTES: usize = 256 << 10;
const MAX_ITEMS: usize = 100_000;

#[derive(clap::Args, Default)]
pub struct Args {
    /// The ticket, or the question
    #[arg(required_unless_present = "goal_file", conflicts_with = "goal_file")]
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
    /// Print one JSON object in place of the summary
    #[arg(long)]
    pub json: bool,
}

/// `30m` is minutes, as in a team file, and `30M` is tokens.
fn budget(given: &str) -> Result<Budget, String> {
    let amount = given.trim().trim_end_matches("tokens").trim().replace(['_', ','], "");
    let (digits, scale) = [("k", 1e3), ("K", 1e3), ("M", 1e6)]
        .iter()
        .find_map(|(unit, scale)| Some((amount.strip_suffix(unit)?, *scale)))
        .unwrap_or((&amount, 1.0));
    match (digits.parse::<f64>().map(|number| number * scale), given.parse::<crate::team::Time>()) {
        (Ok(tokens), _) if (1.0..1e15).contains(&tokens) => Ok(Budget { tokens: Some(tokens as u64), millis: None }),
        (_, Ok(time)) => Ok(Budget { tokens: None, millis: Some(time.0) }),
        _ => Err("give tokens like 500k or 2M, or a time like 30min or 2h".to_owned()),
    }
}

pub async fn run(home: &Home, args: Args) -> Result<Exit> {
    let mut signals = Signals::new()?;
    let ticket = ticket(&args)?;
    let run = tokio::select! {
        run = scheduler::begin(home, ticket, tell) => run?,
        () = signals.next() => return Ok(Exit::Interrupted),
    };
    follow::follow(run, signals, args.json).await
}

fn ticket(args: &Args) -> Result<Ticket> {
    let (goal, items) = (goal(args)?, items(args)?);
    let mut file = args.team.file()?;
    let writes = file
        .spec
        .roles
        .values()
        .filter_map(|role| role.tools.as_ref())
        .any(|tools| tools.names(Tool::Write) || tools.merge);
    let (origin, start) = origin(args, writes)?;
    if writes && file.spec.checks.is_empty() {
        guess_check(&mut file, &origin, &start)?;
    }
    let chosen = Chosen::new(file)?;
    chosen.warn();
    let Chosen { file, team, components } = chosen;
    let starts_with = |component: &str| team.roles_for(&team.start).all(|(_, role)| role.component == component);
    if items.is_empty() && starts_with("builtin:supervisor") {
        return Err(problem(
            "a survey needs items to cover",
            "name them with `--item NAME`, or one a line in `--items FILE`",
        ));
    }
    if !items.is_empty() && (starts_with("builtin:lead") || starts_with("builtin:planner")) {
        return Err(problem("this team takes a ticket, not items", "add `--team survey`"));
    }
    if args.team.team.is_none() && team.roles.values().any(|role| role.component == "builtin:mutator") {
        ui::note(
            "with no model, the team can mend only a fault of one token that a failing test shows; for more, add `--model PROVIDER:NAME`",
        );
    }
    let budget = args.budget.iter().fold(Budget::default(), |all, one| Budget {
        millis: one.millis.or(all.millis),
        tokens: one.tokens.or(all.tokens),
    });
    let order =
        Order { job: team.start.clone(), goal, items, budget, input: serde_json::json!({}), ..Order::default() };
    Ok(Ticket {
        team,
        team_name: file.name().to_owned(),
        components,
        origin,
        start,
        order,
        must_pass: args.must_pass.clone(),
    })
}

fn goal(args: &Args) -> Result<String> {
    let goal = match &args.goal_file {
        Some(path) => text::read_file(path, "goal file", MAX_GOAL_BYTES)?,
        None => args.goal.clone().unwrap_or_default(),
    };
    let goal = unicode_normalization::UnicodeNormalization::nfc(goal.trim()).collect::<String>();
    let goal = goal.lines().map(str::trim_end).collect::<Vec<_>>().join("\n");
    if goal.is_empty() {
        Err(problem("the goal is empty", "say what is to be done, like `remit run \"pages() is off by one\"`"))
    } else {
        Ok(goal)
    }
}

fn items(args: &Args) -> Result<Vec<String>> {
    let mut given = args
        .item
        .iter()
        .map(|name| name.parse::<Item>().context("`--item` is not a name"))
        .collect::<Result<Vec<_>>>()?;
    if let Some(path) = &args.items {
        let text = text::read_file(path, "items file", 16 << 20)?;
        let before = given.len();
        for (line, number) in
            text.lines().zip(1..).filter(|(line, _)| line.chars().any(|c| !c.is_whitespace() && !text::is_invisible(c)))
        {
            given.push(line.parse().with_context(|| format!("line {number} of `{}` is not a name", path.display()))?);
        }
        if given.len() == before {
            return Err(problem(format!("`{}` names no items", path.display()), "put one name on each line"));
        }
    }
    let (mut seen, mut repeated) = (BTreeSet::new(), BTreeSet::new());
    given.retain(|item| {
        let is_new = seen.insert(item.clone());
        repeated.extend((!is_new).then(|| item.clone()));
        is_new
    });
    if !repeated.is_empty() {
        ui::note(format!(
            "named more than once, and covered once: {}",
            text::list(repeated.iter().filter_map(|item| seen.get(item)))
        ));
    }
    if given.len() > MAX_ITEMS {
        return Err(problem(
            format!("{} items are more than the limit of 100,000", given.len()),
            "divide them among several runs",
        ));
    }
    Ok(given.iter().map(ToString::to_string).collect())
}

/// A team that writes needs a repository. One that only reads takes a folder as it is, unless that is a repository's top.
fn origin(args: &Args, writes: bool) -> Result<(Origin, Start)> {
    let folder = Origin::folder(&args.team.repo)?;
    let origin = match Origin::repository(&folder.root) {
        found if writes || args.base.is_some() => found?,
        Ok(found) if found.root == folder.root && found.commit("HEAD").is_ok() => found,
        _ => folder,
    };
    let start = Start { commit: origin.commit(args.base.as_deref().unwrap_or("HEAD"))?, dirty: args.dirty };
    if args.base.is_none() && !args.dirty {
        let mut edits = origin.uncommitted()?;
        edits.retain(|path| path != team_args::FILE_NAME);
        if !edits.is_empty() {
            ui::note(format!(
                "the run starts from HEAD, without your uncommitted edits to {}; `--dirty` takes them along",
                text::list(edits)
            ));
        }
    }
    Ok((origin, start))
}

pub fn guess_check(file: &mut TeamFile, origin: &Origin, start: &Start) -> Result<()> {
    let mut paths = origin.tracked(start.commit)?;
    paths.extend(if start.dirty { origin.uncommitted()? } else { Vec::new() });
    let read = |path: &str| {
        let committed = start.commit.and_then(|commit| origin.file_at(commit, path.as_ref()));
        let bytes = committed.or_else(|| text::read_bytes(&origin.root.join(path), "file", 1 << 20).ok());
        String::from_utf8_lossy(&bytes.unwrap_or_default()).into_owned()
    };
    let command = guess_command(&paths.iter().map(String::as_str).collect::<Vec<_>>(), read).ok_or_else(|| {
        problem(
            "no tests were found, so nothing could show that the work is done",
            "name the command that tests this repository with `--check COMMAND`",
        )
    })?;
    team_args::set_checks(file, &[command.to_owned()]);
    Ok(())
}

pub fn tell(step: Step) {
    match step {
        Step::Compiling(component) if component.bytes.len() > 2 << 20 => {
            ui::say(format!("Compiling {}, which is done once and takes some seconds", component.name))
        }
        Step::Compiling(_) => {}
        Step::Checking(SandboxKind::None) => {
            ui::warn("the team turns the sandbox off: its commands can do all that you can")
        }
        Step::Checking(kind) => ui::say(format!("Running the checks on the base, under {kind}")),
        Step::Checked(base) => {
            let count =
                |wanted: fn(State) -> bool| base.outcome.with_state(wanted).filter(|test| *test != EXIT).count();
            let unloaded = count(|state| state == State::Broken);
            let result = match (base.outcome.reported, base.outcome.exit_code) {
                (_, _) if base.outcome.timed_out => "timed out".to_owned(),
                (true, _) if unloaded > 0 => format!(
                    "{} pass, {} fail, {unloaded} can't load",
                    count(|state| state == State::Passed),
                    count(|state| state == State::Failed)
                ),
                (true, _) => format!("{} pass, {} fail", count(|state| state == State::Passed), count(State::is_red)),
                (false, code) => format!("exit status {}", code.map_or("none".into(), |code| code.to_string())),
            };
            ui::say(format!("  {}: {result}", text::line(&base.command, 100)));
            if !base.outcome.reported {
                ui::note(
                    "that check reported no tests, so only its exit status counts. This is weaker: a deleted test goes unseen. See `report` in docs/team-file.md",
                );
            }
        }
    }
}
