//! Asks the person at the terminal a run's questions, one at a time.

use std::io::IsTerminal;

use remit_core::ledger::{Question, Ruling};
use remit_core::types::text;
use tokio::sync::mpsc;

use super::progress::Progress;
use super::ui;

pub fn is_interactive() -> bool {
    std::io::stdin().is_terminal() && std::io::stderr().is_terminal()
}

#[derive(Default)]
pub struct Prompt {
    asking: Option<Question>,
    /// The lines of standard input. Reading starts at the first question, and the channel closes at the end of input.
    input: Option<mpsc::Receiver<String>>,
}

impl Prompt {
    /// Shows `open`, the oldest open question, if that is not the one on the screen. `describe` lays it out.
    pub fn update(
        &mut self,
        open: Option<Question>,
        progress: &mut Progress,
        describe: impl FnOnce(&Question) -> String,
    ) {
        if open.as_ref().map(|question| &question.id) == self.asking.as_ref().map(|question| &question.id) {
            return;
        }
        progress.hold(open.is_some());
        // Discard what was typed before the question was shown, as it is not an answer to it.
        rustix::termios::tcflush(std::io::stdin(), rustix::termios::QueueSelector::IFlush).ok();
        if let Some(input) = &mut self.input {
            while input.try_recv().is_ok() {}
        }
        if let Some(question) = &open {
            ui::labelled(ui::Colour::Yellow, "\nQuestion", &describe(question));
            ask(question);
        }
        self.asking = open;
    }

    /// The next answer that is typed while a question is shown. `None` at the end of input.
    pub async fn next_answer(&mut self) -> Option<(Question, Ruling)> {
        let Some(question) = self.asking.clone() else { return std::future::pending().await };
        loop {
            let line = self.input.get_or_insert_with(read_lines).recv().await?;
            match parse_typed(&question, &line) {
                Some(ruling) => return Some((question, ruling)),
                None => ask(&question),
            }
        }
    }
}

fn ask(question: &Question) {
    let choices = if question.choices.is_empty() {
        "Your answer".to_owned()
    } else {
        format!("Type {}, and a reason if you like", question.choices.join(" or "))
    };
    ui::raw(&format!("{}: ", ui::paint(ui::Colour::Bold, &text::one_line(&choices, 1000))));
}

/// Parses a line typed at the prompt: a choice, optionally followed by a reason.
///
/// A choice can contain spaces, so the longest prefix that is a valid choice is used.
fn parse_typed(question: &Question, line: &str) -> Option<Ruling> {
    let splits = line.match_indices([' ', ':', ',']).rev().map(|(at, _)| (&line[..at], &line[at + 1..]));
    std::iter::once((line, "")).chain(splits).find_map(|(choice, reason)| question.human_ruling(choice, reason).ok())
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
