//! The small pieces of markup that the page's sections share.

use maud::{Markup, html};
use remit_core::ledger::Status;
use remit_core::types::TaskId;
use remit_core::types::text::{self, escape};

use super::MAX_ROWS;
use crate::grouped;

const MAX_PROSE_BYTES: usize = 6000;
/// The most tests or files that one list names.
const MAX_NAMES: usize = 20;

/// Whether something went well or badly, which decides its colour.
#[derive(Clone, Copy)]
pub enum Tone {
    Good,
    Bad,
    /// A person is needed.
    Urgent,
    Busy,
    Plain,
}

impl Tone {
    /// Its class in `page.css`.
    pub fn class(self) -> &'static str {
        match self {
            Self::Good => "good",
            Self::Bad => "bad",
            Self::Urgent => "urgent",
            Self::Busy => "busy",
            Self::Plain => "plain",
        }
    }
}

impl From<Status> for Tone {
    fn from(status: Status) -> Self {
        match status {
            Status::Achieved | Status::AlreadyDone => Self::Good,
            Status::Failed | Status::Impossible => Self::Bad,
            Status::Irrelevant | Status::Cancelled => Self::Plain,
        }
    }
}

/// A coloured label. The label must be Remit's own text, as it is not escaped.
pub fn badge(tone: Tone, label: &str) -> Markup {
    html! { span class={ "badge " (tone.class()) } { (label) } }
}

/// Outside text, as it is.
pub fn plain(text: &str) -> Markup {
    html! { (escape(text)) }
}

/// Outside text, shown as code.
pub fn code(text: &str) -> Markup {
    html! { code { (escape(text)) } }
}

/// Outside text, shortened if it is long. What is in backticks is shown as code, unless a backtick has no partner.
pub fn prose(text: &str) -> Markup {
    whole_prose(&text::head_and_tail(text, MAX_PROSE_BYTES))
}

/// Like [`prose`], for what a person must see all of.
pub fn whole_prose(text: &str) -> Markup {
    let text = escape(text);
    if text.matches('`').count() % 2 == 1 {
        return html! { (text) };
    }
    html! {
        @for (index, part) in text.split('`').enumerate() {
            @if index % 2 == 1 { code { (part) } } @else { (part) }
        }
    }
}

/// A goal's first line as the page's heading, with the rest collapsed under it.
pub fn heading(goal: &str) -> Markup {
    let title = text::clip(goal.lines().next().unwrap_or_default(), 160);
    html! {
        h1 { (prose(&title)) }
        @if title != goal {
            details class="goal" { summary { "The whole goal" } pre { (plain(goal)) } }
        }
    }
}

/// Names of tests or files, one on each line.
pub fn names(names: &[String]) -> Markup {
    let names = text::distinct(names);
    html! {
        (lines(names.iter().take(MAX_NAMES).map(|name| code(name))))
        @if names.len() > MAX_NAMES { br; "and " (names.len() - MAX_NAMES) " more" }
    }
}

pub fn lines(lines: impl Iterator<Item = Markup>) -> Markup {
    html! {
        @for (index, line) in lines.enumerate() {
            @if index > 0 { br; }
            (line)
        }
    }
}

/// Preformatted outside text, collapsed under a title.
pub fn excerpt(title: &str, content: &str) -> Markup {
    html! {
        details class="evidence" {
            summary { (escape(title)) }
            pre { (escape(content)) }
        }
    }
}

/// A link to a task's row in the task tree.
pub fn task_link(task: TaskId) -> Markup {
    html! { a href={ "#" (task) } { (task) } }
}

/// A table of at most [`MAX_ROWS`] rows, or `None` if there are no rows.
pub fn table<const COLUMNS: usize>(
    headings: [&str; COLUMNS],
    rows: impl IntoIterator<Item = [Markup; COLUMNS]>,
) -> Option<Markup> {
    let mut rows = rows.into_iter();
    let shown: Vec<_> = rows.by_ref().take(MAX_ROWS).collect();
    if shown.is_empty() {
        return None;
    }
    let omitted = rows.count();
    Some(html! {
        div class="scroll" {
            table {
                tr { @for heading in headings { th { (heading) } } }
                @for row in shown {
                    tr { @for cell in row { td { (cell) } } }
                }
            }
        }
        @if omitted > 0 {
            p class="dim" { "And " (grouped(omitted as u64)) " more, which " code { "remit log" } " shows." }
        }
    })
}
