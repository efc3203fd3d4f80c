//! `--server`: has a server do the work, and prints what a local run would.

use std::time::Duration;

use anyhow::Result;
use remit_core::ledger::{Note, Question};
use remit_core::summary::RunStatus;
use remit_core::survey::Table;
use remit_core::types::{RunId, problem, text};
use remit_report::{Place, question};
use remit_runtime::Host;
use remit_runtime::setup::RunRequest;
use remit_server::client::{Answer, Client};
use remit_server::{EventPage, NewRun, RunResult};
use serde::Deserialize;
use url::Url;

use super::follow::{print_text, report_undelivered};
use super::progress::{Progress, REDRAW_INTERVAL};
use super::prompt::{Prompt, is_interactive};
use super::signals::Signals;
use super::table::TableArgs;
use super::{Exit, answer, run, startup, ui};

/// How often a run that waits is looked at, in case someone else answers it.
const WAITING_POLL_INTERVAL: Duration = Duration::from_secs(1);

/// Refuses the flags that were given, of those that are the operator's to choose.
pub fn refuse_flags(flags: &[(&str, bool)]) -> Result<()> {
    let given: Vec<_> = flags.iter().filter(|(_, is_given)| *is_given).map(|(flag, _)| flag).collect();
    if given.is_empty() {
        return Ok(());
    }
    Err(problem(
        format!("{} can't be used with `--server`", text::list(given)),
        "the server chooses the team, policy, base and keys, and knows you by your token; leave that out, or run here",
    ))
}

pub async fn run(host: &Host, url: &Url, args: run::Args) -> Result<Exit> {
    let team = &args.run.team;
    refuse_flags(&[
        ("--team", team.team.is_some()),
        ("--team-from", team.team_from.is_some()),
        ("--role", !team.role.is_empty()),
        ("--agent", !team.agent.is_empty()),
        ("--check", !team.check.is_empty()),
        ("--model", team.model.model.is_some()),
        ("--base-url", team.model.base_url.is_some()),
        ("--policy", !team.policy.files.is_empty()),
        ("--base", args.run.base.is_some()),
        ("--dirty", args.run.dirty),
        ("--sign-key", args.keys.sign_key.is_some()),
        ("--identity", args.keys.identity.is_some()),
    ])?;
    let mut request = RunRequest::from(args.run);
    request.options.observer = startup::observer();
    args.table.prepare(&mut request)?;
    let (goal, items) = (request.given_goal()?, request.all_items(host)?);
    let client = Client::connect(url, host.env(), startup::observer()).await?;
    let repo = match (&request.team.repo, &client.repos[..]) {
        (Some(name), _) => name.display().to_string(),
        (None, [only]) => only.clone(),
        (None, all) => {
            return Err(problem(
                "the server has several repositories",
                format!("add `--repo` with one of {}", text::list(all)),
            ));
        }
    };
    let new = NewRun {
        repo,
        goal,
        issue: args.issue,
        from: request.from,
        pr: args.pull.pr,
        branch: request.branch,
        must_pass: request.must_pass,
        items,
        fields: request.fields,
        allow: request.allow,
        budget: request.budget,
    };
    let signals = Signals::new()?;
    let run = client.submit(&new).await?;
    Follower::new(&client, run, 0).follow(signals, args.json, &args.table).await
}

pub async fn resume(host: &Host, url: &Url, run: &str, json: bool, table: &TableArgs) -> Result<Exit> {
    let (client, run) = open(host, url, run).await?;
    let mut follower = Follower::new(&client, run, u64::MAX);
    follower.catch_up().await?;
    let RunResult { status, error, delivery_error, .. } = client.result(&follower.run).await?;
    let has_stalled = error.is_some() || follower.progress.history.questions().any(Question::is_settled_by_resuming);
    if (status == RunStatus::Waiting && has_stalled) || delivery_error.is_some() {
        client.resume(&follower.run).await?;
    }
    follower.follow(Signals::new()?, json, table).await
}

pub async fn answer(
    host: &Host,
    url: &Url,
    run: &str,
    id: Option<String>,
    choice: Option<String>,
    reason: Option<String>,
) -> Result<Exit> {
    let (client, run) = open(host, url, run).await?;
    let mut open = Vec::<Question>::deserialize(&client.run(&run).await?["questions"])?;
    open.retain(|question| id.as_ref().is_none_or(|id| *id == question.id));
    let place = Place::Server(client.url());
    let question = match &open[..] {
        [] => {
            let hint = format!("{} shows what was asked", place.page(&run).unwrap_or_default());
            return Err(problem(format!("no such question waits for a person in {run}"), hint));
        }
        _ if choice.is_none() && reason.is_none() => {
            open.iter().for_each(|open| ui::out(question::text_on_server(&run, open, client.url())));
            return Ok(Exit::Waiting);
        }
        [only] => only.id.clone(),
        _ => return Err(answer::several_are_open(open.iter().map(|question| &question.id))),
    };
    let answer = Answer { question, choice: choice.unwrap_or_default(), reason: reason.unwrap_or_default() };
    client.answer(&run, &answer).await?;
    ui::out(format!(
        "Answered {}. The run goes on; follow it with `remit resume {run}{}`.",
        answer.question,
        place.flag()
    ));
    Ok(Exit::Done)
}

/// Connects to a server, for a command about one run.
pub async fn open(host: &Host, url: &Url, run: &str) -> Result<(Client, RunId)> {
    let hint = "on a server, give a run's whole id, as its page or `remit run` shows it";
    let id =
        run.trim().parse().map_err(|_| problem(format!("`{}` is not a run's id", text::one_line(run, 80)), hint))?;
    Ok((Client::connect(url, host.env(), startup::observer()).await?, id))
}

/// Follows one run on a server.
struct Follower<'a> {
    client: &'a Client,
    run: RunId,
    progress: Progress,
    cursor: u64,
    /// How many startup messages have come.
    startup: usize,
}

impl<'a> Follower<'a> {
    /// The events up to `since` are not shown.
    fn new(client: &'a Client, run: RunId, since: u64) -> Self {
        Self { client, run, progress: Progress::new(since, false), cursor: 0, startup: 0 }
    }

    /// Reads what has happened so far, without showing it.
    async fn catch_up(&mut self) -> Result<()> {
        loop {
            let mut page = self.client.events(&self.run, self.cursor, self.startup, false).await?;
            self.startup += std::mem::take(&mut page.startup).len();
            let is_last = page.events.is_empty();
            self.take(page);
            if is_last {
                self.progress.since = self.cursor;
                return Ok(());
            }
        }
    }

    fn take(&mut self, page: EventPage) {
        for message in &page.startup {
            self.progress.erase();
            startup::print(message);
        }
        self.startup += page.startup.len();
        self.cursor = page.cursor;
        for event in page.events {
            // A later release may have kinds of event that this one doesn't know.
            if let (Some(seq), Some(at), Ok(note)) =
                (event["seq"].as_u64(), event["at"].as_u64(), Note::deserialize(&event))
            {
                self.progress.add(seq, at, note);
            }
        }
    }

    async fn follow(mut self, mut signals: Signals, json: bool, table_args: &TableArgs) -> Result<Exit> {
        let was_interrupted = tokio::select! {
            shown = self.show_progress() => shown.map(|()| false),
            () = signals.next() => Ok(true),
        };
        self.progress.finish();
        let resume = format!("remit resume {}{}", self.run, Place::Server(self.client.url()).flag());
        if !matches!(was_interrupted, Ok(false)) {
            ui::note(format!("the run stays with the server; `{resume}` follows it again"));
        }
        if was_interrupted? {
            return Ok(Exit::Interrupted);
        }

        let RunResult { status, summary, error, delivery_error, pull_request } = self.client.result(&self.run).await?;
        match error.map(|error| error.into_error()) {
            Some(error) if status == RunStatus::Refused => return Err(error),
            Some(error) => ui::error(&error),
            None => {}
        }
        match summary {
            _ if json => ui::json(&self.client.run(&self.run).await?),
            Some(text) => print_text(&text, pull_request.as_deref()),
            None if Exit::from(status) == Exit::Waiting => {
                ui::out(format!("Stopped; nothing is lost.\n\nNext: {resume}"))
            }
            None => ui::out(format!("{} has ended {}.", self.run, status.name())),
        }
        Ok(match delivery_error {
            Some(error) if Exit::from(status) == Exit::Done => report_undelivered(&error.into_error(), &resume),
            _ if table_args.is_given() => {
                let table = Option::<Table>::deserialize(&self.client.run(&self.run).await?["survey"])?;
                table_args.finish(&self.run, table.as_ref(), status.into(), &resume)
            }
            _ => status.into(),
        })
    }

    /// Returns when the run has ended, or waits for something that nobody at this terminal can give.
    async fn show_progress(&mut self) -> Result<()> {
        let (client, run) = (self.client, &self.run.clone());
        let mut redraw = tokio::time::interval(REDRAW_INTERVAL);
        let mut prompt = Prompt::default();
        let mut can_ask = is_interactive();
        let mut delay = Duration::ZERO;
        loop {
            let (cursor, startup) = (self.cursor, self.startup);
            let mut next_page = std::pin::pin!(async move {
                tokio::time::sleep(delay).await;
                client.events(run, cursor, startup, true).await
            });
            let page = loop {
                tokio::select! {
                    page = &mut next_page => break page?,
                    _ = redraw.tick() => {
                        if can_ask {
                            let open = self.progress.history.questions().next().cloned();
                            prompt.update(open, &mut self.progress, |open| question::text_on_server(run, open, client.url()));
                        }
                        self.progress.draw();
                    }
                    typed = prompt.next_answer(), if can_ask => match typed {
                        Some((question, ruling)) => {
                            let answer = Answer { question: question.id, choice: ruling.choice.unwrap_or_default(), reason: ruling.reason };
                            // The prompt has checked the choice, so this person can't answer, or someone else has.
                            if let Err(error) = client.answer(run, &answer).await {
                                ui::error(&error);
                                can_ask = false;
                            }
                        }
                        None => can_ask = false,
                    },
                }
            };
            let (status, has_stopped) = (page.status, page.events.is_empty() && !page.status.is_active());
            self.take(page);
            let is_asking =
                can_ask && status == RunStatus::Waiting && self.progress.history.questions().next().is_some();
            if has_stopped && !is_asking {
                return Ok(());
            }
            delay = if has_stopped { WAITING_POLL_INTERVAL } else { Duration::ZERO };
        }
    }
}
