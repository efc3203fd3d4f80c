//! Follows a run in the foreground: shows its progress, takes answers to its questions, and prints its result.

use std::path::PathBuf;

use anyhow::Result;
use remit_core::keys::SigningKey;
use remit_core::summary::RunStatus;
use remit_core::survey::Table;
use remit_core::types::{copy_error, json};
use remit_report::result::{RunJson, RunText};
use remit_report::{Place, question, spans};
use remit_runtime::scheduler::{RunEnd, RunOptions};
use remit_runtime::{Host, RunHandle};
use remit_server::origin::Origin;

use super::progress::{Progress, REDRAW_INTERVAL};
use super::prompt::{Prompt, is_interactive};
use super::signals::Signals;
use super::table::TableArgs;
use super::{Exit, answer, forge, keys, review, startup, ui};

/// The options for a foreground run. With nobody at a terminal to ask, it stops at a question.
pub fn options(sign_key: Option<PathBuf>) -> RunOptions {
    let ask_passphrase = keys::passphrase_prompt();
    RunOptions { stop_at_question: !is_interactive(), observer: startup::observer(), sign_key, ask_passphrase }
}

/// Where a run's result goes.
pub struct Output {
    pub json: bool,
    pub sarif: Option<PathBuf>,
    pub table: TableArgs,
    /// Where to open a pull request.
    pub pull_to: Option<Origin>,
}

/// Follows a run until it ends or stops, and prints its result. For a run that had already ended, only prints.
pub async fn follow(
    host: &Host,
    run: RunHandle,
    signals: Signals,
    identity: Option<SigningKey>,
    output: Output,
) -> Result<Exit> {
    let Some(since) = run.resumed_after() else { return finish(host, &run, &output).await };
    if let Err(error) = show_progress(&run, since, signals, identity.as_ref()).await {
        // Stop the run cleanly before the process exits.
        run.pause();
        run.end().await?;
        return Err(error);
    }
    let end = run.end().await?;
    if !matches!(end, RunEnd::Refused(_))
        && let Err(error) = spans::export(host.env(), run.stored(), since).await
    {
        ui::warn(format!("the trace was not sent: {error:#}"));
    }
    match end {
        RunEnd::Finished | RunEnd::Waiting => finish(host, &run, &output).await,
        RunEnd::Interrupted => finish(host, &run, &output).await.map(|_| Exit::Interrupted),
        RunEnd::Refused(error) => Err(copy_error(&error)),
        RunEnd::Paused(error) => {
            ui::error(&error);
            finish(host, &run, &output).await
        }
        RunEnd::NotSaved(error) => {
            ui::error(&error);
            if output.json {
                print_json(&run, None).await?;
            }
            Ok(Exit::NotDone)
        }
    }
}

/// Shows progress and asks questions until the run ends or stops. A signal or the end of input pauses the run.
async fn show_progress(run: &RunHandle, since: u64, mut signals: Signals, identity: Option<&SigningKey>) -> Result<()> {
    let header = run.with_history(|header, _| header.clone())?;
    let mut progress = Progress::new(since, header.reviewed.is_some());
    let mut events = run.events(0);
    let mut redraw = tokio::time::interval(REDRAW_INTERVAL);
    let mut prompt = Prompt::default();
    let mut can_ask = is_interactive();
    loop {
        tokio::select! {
            () = signals.next() => {
                can_ask = false;
                run.pause();
            }
            _ = redraw.tick() => {
                if can_ask {
                    let open = run.with_history(|_, history| history.questions().next().cloned())?;
                    prompt.update(open, &mut progress, |open| question::text(&header, open, Place::HERE));
                }
                progress.draw();
            }
            event = events.next() => match event? {
                Some(event) => progress.add(event.seq(), event.millis(), event.note().clone()),
                None => break,
            },
            typed = prompt.next_answer(), if can_ask => match typed {
                Some((question, ruling)) => {
                    if let Err(error) = run.give_ruling(&question, ruling, identity).await {
                        ui::error(&answer::explain_rejection(run.id(), error));
                    }
                }
                None => {
                    can_ask = false;
                    run.pause();
                }
            },
        }
    }
    progress.finish();
    Ok(())
}

/// Opens the pull request if one is wanted, prints how the run ended or why it stopped, and returns the exit code.
async fn finish(host: &Host, run: &RunHandle, output: &Output) -> Result<Exit> {
    let proposed = match &output.pull_to {
        Some(origin) => forge::propose(host, origin, run.stored()).await,
        None => Ok(None),
    };
    let pull_request = proposed.as_ref().ok().cloned().flatten();
    if output.json {
        print_json(run, pull_request).await?;
    } else {
        let folder = std::env::current_dir().ok();
        let place = Place::Here { folder: folder.as_deref() };
        let text = run.with_history(|header, history| RunText::new(run.stored(), header, history, place))??;
        print_text(&text, pull_request.as_deref());
    }
    if let Some(path) = &output.sarif {
        review::write_sarif(run.stored(), path)?;
    }
    if let Err(error) = proposed {
        return Ok(report_undelivered(&error, &format!("remit resume {} --pr", run.id())));
    }
    let status = run.with_history(|_, history| history.outcome.as_ref().map(|outcome| outcome.status))?;
    let exit = status.map_or(RunStatus::Waiting, RunStatus::Ended).into();
    if !output.table.is_given() {
        return Ok(exit);
    }
    let table = run.with_history(|header, history| Table::of(header, history.outcome.as_ref()?))?;
    Ok(output.table.finish(run.stored().id(), table.as_ref(), exit, &format!("remit resume {}", run.id())))
}

async fn print_json(run: &RunHandle, pull_request: Option<String>) -> Result<()> {
    let mut result = run.with_history(|header, history| RunJson::new(run.stored(), header, history))??;
    result.summary.reason = run.outcome().await?.reason;
    ui::json(&json::value(RunJson { pull_request, ..result }));
    Ok(())
}

/// Prints a survey as a document, and any other run as a summary.
pub fn print_text(RunText { text, footer }: &RunText, pull_request: Option<&str>) {
    if footer.is_none() {
        ui::say("");
    }
    ui::out(text);
    footer.iter().for_each(|footer| ui::say(format!("\n{footer}")));
    pull_request.iter().for_each(|url| ui::out(format!("Pull request: {url}")));
}

/// Says why a run's result has not reached the forge. `retry` is the command that tries again.
pub fn report_undelivered(error: &anyhow::Error, retry: &str) -> Exit {
    ui::error(error);
    ui::note(format!("the work is kept, and has not reached the forge; `{retry}` tries again"));
    Exit::Waiting
}

impl From<RunStatus> for Exit {
    fn from(status: RunStatus) -> Self {
        match status {
            RunStatus::Ended(status) if status.is_success() => Self::Done,
            RunStatus::Ended(_) => Self::NotDone,
            RunStatus::Refused => Self::Refused,
            RunStatus::Queued | RunStatus::Running | RunStatus::Waiting => Self::Waiting,
        }
    }
}
