//! Prints what happens before a run's first task.

use remit_report::startup::{Message, describe};
use remit_runtime::scheduler::{Observer, StartupStep};

use super::ui;

/// An observer that prints each step.
pub fn observer() -> Observer {
    Observer::new(print_step)
}

pub fn print_step(step: StartupStep) {
    describe(step).iter().for_each(print);
}

pub fn print(message: &Message) {
    match message {
        Message::Progress(text) => ui::say(text),
        Message::Note(text) => ui::note(text),
        Message::Warning(text) => ui::warn(text),
    }
}
