//! Follows a run in the foreground: shows its progress, takes answers to its questions, and prints its result.

use std::io::IsTerminal;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use remit_core::history::History;
use remit_core::journal::Header;
use remit_core::keys::SigningKey;
use remit_core::ledger::Question;
use remit_core::types::{copy_error, text};
use remit_runtime::scheduler::{RunEnd, RunOptions};
use remit_runtime::{Host, RunHandle};
use remit_services::otlp;
use remit_store::workspace::Workspace;
use tokio::sync::mpsc;

use super::progress::Progress;
use super::signals::Signals;
use super::{Exit, answer, keys, startup, ui};
use crate::report::spans::spans;
use crate::report::{review, summary, survey};

const REDRAW_INTERVAL: Duration = Duration::from_millis(100);

fn is_interactive() -> bool {
    std::io::stdin().is_terminal() && std::io::stderr().is_terminal()
}

/// The options for a foreground run. With nobody at a terminal to ask, it stops at a question.
pub fn options(sign_key: Option<PathBuf>) -> RunOptions {
    let ask_passphrase = keys::passphrase_prompt();
    RunOptions { stop_at_question: !is_interactive(), observer: startup::observer(), sign_key, ask_passphrase }
}

/// Asks the person at the terminal a run's questions, one at a time.
#[derive(Default)]
struct Prompt {
    asking: Option<Question>,
    /// The lines of standard input. Reading starts at the first question, and the channel closes at the end of input.
    input: Option<mpsc::Receiver<String>>,
}

impl Prompt {
    /// Shows the oldest open question, if that is not the one on the screen.
    fn update(&mut self, run: &RunHandle, progress: &mut Progress) -> Result<()> {
        let open = run.with_history(|_, history| history.questions().next().cloned())?;
        if open.as_ref().map(|question| &question.id) == self.asking.as_ref().map(|question| &question.id) {
            return Ok(());
        }
        progress.hold(open.is_some());
        // Discard what was typed before the question was shown, as it is not an answer to it.
        rustix::termios::tcflush(std::io::stdin(), rustix::termios::QueueSelector::IFlush).ok();
        if let Some(input) = &mut self.input {
            while input.try_recv().is_ok() {}
        }
        if let Some(question) = &open {
            answer::prompt(run, question);
        }
        self.asking = open;
        Ok(())
    }

    /// The next line that is typed while a question is shown. `None` at the end of input.
    async fn next_line(&mut self) -> Option<(Question, String)> {
        let Some(question) = self.asking.clone() else { return std::future::pending().await };
        Some((question, self.input.get_or_insert_with(read_lines).recv().await?))
    }
}

fn read_lines() -> mpsc::Receiver<String> {
    let (sender, lines) = mpsc::channel(1);
    std::thread::spawn(move || {
        for line in std::io::stdin().lines().map_while(Result::ok) {
            if sender.blocking_send(line).is_err() {
                break;
            }
        }
    });
    lines
}

/// Follows a run until it ends or stops, and prints its result. For a run that had already ended, only prints.
pub async fn follow(
    host: &Host,
    run: RunHandle,
    signals: Signals,
    identity: Option<SigningKey>,
    json: bool,
) -> Result<Exit> {
    let Some(since) = run.resumed_after() else { return print_result(&run, json).await };
    if let Err(error) = show_progress(&run, since, signals, identity.as_ref()).await {
        // Stop the run cleanly before the process exits.
        run.pause();
        run.end().await?;
        return Err(error);
    }
    let end = run.end().await?;
    if !matches!(end, RunEnd::Refused(_))
        && let Some(endpoint) = otlp::endpoint(host.env())
    {
        let export = async { otlp::send(host.env(), &endpoint, &spans(run.stored(), since)?).await };
        if let Err(error) = export.await {
            ui::warn(format!("the trace was not sent: {error:#}"));
        }
    }
    match end {
        RunEnd::Finished | RunEnd::Waiting => print_result(&run, json).await,
        RunEnd::Interrupted => print_result(&run, json).await.map(|_| Exit::Interrupted),
        RunEnd::Refused(error) => Err(copy_error(&error)),
        RunEnd::Paused(error) => {
            ui::error(&error);
            print_result(&run, json).await
        }
        RunEnd::NotSaved(error) => {
            ui::error(&error);
            if json {
                print_result(&run, true).await?;
            }
            Ok(Exit::NotDone)
        }
    }
}

/// Shows progress and asks questions until the run ends or stops. A signal or the end of input pauses the run.
async fn show_progress(run: &RunHandle, since: u64, mut signals: Signals, identity: Option<&SigningKey>) -> Result<()> {
    let mut progress = Progress::new(run)?;
    let mut events = run.events(since);
    let mut redraw = tokio::time::interval(REDRAW_INTERVAL);
    let mut prompt = Prompt::default();
    let mut can_ask = is_interactive();
    loop {
        tokio::select! {
            event = events.next() => match event? {
                Some(event) => progress.show(&event)?,
                None => return progress.finish(),
            },
            _ = redraw.tick() => {
                if can_ask {
                    prompt.update(run, &mut progress)?;
                }
                progress.draw()?;
            }
            line = prompt.next_line(), if can_ask => match line {
                Some((question, line)) => submit_answer(run, &question, &line, identity).await,
                None => {
                    can_ask = false;
                    run.pause();
                }
            },
            () = signals.next() => {
                can_ask = false;
                run.pause();
            }
        }
    }
}

async fn submit_answer(run: &RunHandle, question: &Question, line: &str, identity: Option<&SigningKey>) {
    let Some(ruling) = answer::parse_typed(question, line) else { return answer::prompt(run, question) };
    if let Err(error) = run.give_ruling(question, ruling, identity).await {
        ui::error(&answer::explain_rejection(run.id(), error));
    }
}

/// Prints how a run ended or why it stopped, and returns the matching exit code.
async fn print_result(run: &RunHandle, json: bool) -> Result<Exit> {
    if json {
        let mut summary = run.outcome().await?.json;
        let workspace = || Workspace::open_run(run.stored());
        if let Some(review) = run.with_history(|header, history| review::json(header, history, workspace))?? {
            summary["review"] = review;
        }
        ui::json(&summary);
    }
    run.with_history(|header, history| {
        if !json {
            print_summary(run, header, history)?;
        }
        Ok(match &history.outcome {
            Some(outcome) if outcome.status.is_success() => Exit::Done,
            Some(_) => Exit::NotDone,
            None => Exit::Waiting,
        })
    })?
}

/// Prints a survey as a document, and any other run as a summary.
fn print_summary(run: &RunHandle, header: &Header, history: &History) -> Result<()> {
    match &history.outcome {
        Some(outcome) if outcome.published.is_none() && outcome.output["items"].is_object() => {
            ui::out(survey::markdown(header, &outcome.output));
            let reason = if outcome.reason.is_empty() {
                String::new()
            } else {
                format!(" ({})", text::one_line(&outcome.reason.to_string(), 1000))
            };
            ui::say(format!("\nStatus: {}{reason}. Took {}.", outcome.status, summary::took(history, history.now)));
        }
        _ => {
            ui::say("");
            if header.reviewed.is_some() && history.landed.is_empty() {
                crate::report::review::failing_output(run.stored())?.into_iter().for_each(ui::out);
            }
            ui::out(summary::text(header, history, &Workspace::open_run(run.stored())?)?);
        }
    }
    Ok(())
}
