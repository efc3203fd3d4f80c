//! Driving a run in the foreground: its progress, a person's answers, and how it ended.

use std::io::IsTerminal;

use anyhow::Result;
use remit_core::history::History;
use remit_core::journal::Header;
use remit_core::ledger::Event;
use remit_core::summary::RunSummary;
use remit_runtime::scheduler::{Run, RunEnd, RunOptions};
use remit_services::otlp;
use remit_store::journal::{Reader, RunDir, Select};
use remit_store::workspace::Workspace;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::{mpsc, oneshot};

use super::progress::Progress;
use super::{Exit, answer, ui};
use crate::report::spans::spans;
use crate::report::{summary, survey};

/// Ctrl-C, a polite kill, and a closed terminal.
pub struct Signals([Signal; 3]);

impl Signals {
    pub fn new() -> Result<Self> {
        Ok(Self([signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?, signal(SignalKind::hangup())?]))
    }

    pub async fn next(&mut self) {
        let [interrupt, terminate, hangup] = &mut self.0;
        tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {}, _ = hangup.recv() => {} }
    }
}

/// The lines that a person types. The channel closes at the end of input.
fn typed_lines() -> mpsc::Receiver<String> {
    let (sender, lines) = mpsc::channel(1);
    std::thread::spawn(move || {
        std::io::stdin().lines().map_while(Result::ok).try_for_each(|line| sender.blocking_send(line))
    });
    lines
}

pub async fn follow(run: Run, history: History, mut signals: Signals, json: bool) -> Result<Exit> {
    let (dir, attended) = (run.dir().clone(), std::io::stdin().is_terminal() && std::io::stderr().is_terminal());
    ui::say(format!("Run {}", dir.id));
    let ((sender, mut notes), (interrupter, interrupt)) = (mpsc::unbounded_channel(), oneshot::channel());
    let mut progress = Progress::new(history);
    let (since, header) = (run.resumed_after(), run.header().clone());
    let mut driving =
        tokio::spawn(run.drive(RunOptions { notes: sender, attended, interrupt, on_step: super::run::tell }));
    let (mut interrupter, mut typed, mut asking) = (Some(interrupter), None, None::<remit_core::ledger::Question>);
    let mut answered = Vec::new();
    let mut redraw = tokio::time::interval(std::time::Duration::from_millis(100));
    let stop = loop {
        let open = progress.history.questions().find(|question| attended && !answered.contains(&question.id)).cloned();
        if open.as_ref().map(|question| &question.id) != asking.as_ref().map(|question| &question.id) {
            progress.hold(open.is_some());
            // What was typed before the question was shown is no answer to it.
            rustix::termios::tcflush(std::io::stdin(), rustix::termios::QueueSelector::IFlush).ok();
            typed.iter_mut().for_each(|lines: &mut mpsc::Receiver<String>| while lines.try_recv().is_ok() {});
            open.iter().for_each(|question| answer::prompt(&dir, question));
            asking = open;
        }
        tokio::select! {
            // Notes are taken in batches, as waking for each would slow a busy run.
            _ = redraw.tick() => {
                std::iter::from_fn(|| notes.try_recv().ok()).for_each(|(at, note)| progress.take(at, note));
                progress.draw();
            }
            line = async { typed.get_or_insert_with(typed_lines).recv().await }, if asking.is_some() && interrupter.is_some() => {
                match (line, &asking) {
                    (Some(line), Some(question)) => match answer::from_typed(question, &line) {
                        Some(ruling) => {
                            dir.post(&Event::Ruled { question: question.id.clone(), ruling })?;
                            answered.push(question.id.clone());
                        }
                        None => answer::prompt(&dir, question),
                    },
                    _ => drop(interrupter.take()),
                }
            }
            () = signals.next() => drop(interrupter.take()),
            stop = &mut driving => break stop?,
        }
    };
    std::iter::from_fn(|| notes.try_recv().ok()).for_each(|(at, note)| progress.take(at, note));
    progress.finish();
    if let Some(endpoint) = otlp::endpoint().filter(|_| !matches!(stop, Ok(RunEnd::Refused(_)))) {
        let export = async { otlp::send(&endpoint, &spans(&dir, since)?).await };
        export.await.err().iter().for_each(|error| ui::warn(format!("the trace was not sent: {error:#}")));
    }
    let concluded = || conclude(&dir, &header, &progress.history, json);
    match stop {
        Ok(RunEnd::Interrupted) => concluded().map(|_| Exit::Interrupted),
        Ok(RunEnd::Over | RunEnd::Waiting) => concluded(),
        Ok(RunEnd::Refused(error)) => Err(error),
        Ok(RunEnd::Paused(error)) => {
            ui::error(&error);
            concluded()
        }
        Err(error) => {
            ui::error(&error);
            // What this process heard may not have reached the disk, so the journal is asked.
            if let Some((header, history)) = Reader::open(&dir)?.history(Select::Notes).ok().filter(|_| json) {
                conclude(&dir, &header, &history, true)?;
            }
            Ok(Exit::NotDone)
        }
    }
}

/// Prints how a run stands.
pub fn conclude(dir: &RunDir, header: &Header, history: &History, json: bool) -> Result<Exit> {
    let outcome = history.outcome.as_ref();
    match outcome.filter(|outcome| outcome.published.is_none()) {
        _ if json => ui::json(&RunSummary::new(header, history).to_json()),
        Some(outcome) if outcome.output["items"].is_object() => {
            ui::out(survey::markdown(header, &outcome.output));
            let reason = if outcome.reason.is_empty() {
                String::new()
            } else {
                format!(" ({})", remit_core::types::text::line(&outcome.reason.to_string(), 1000))
            };
            ui::say(format!("\nStatus: {}{reason}. Took {}.", outcome.status, summary::took(history)));
        }
        _ => {
            ui::say("");
            ui::out(summary::text(header, history, &Workspace::open(&dir.git()))?);
        }
    }
    Ok(match outcome {
        Some(outcome) if outcome.status.is_success() => Exit::Done,
        Some(_) => Exit::NotDone,
        None => Exit::Waiting,
    })
}
