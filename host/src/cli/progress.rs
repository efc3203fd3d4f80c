//! Shows a run's progress: as a tree of tasks that is redrawn at a terminal, and as plain lines anywhere else.

use std::time::{Duration, Instant};

use remit_core::history::{History, Task};
use remit_core::ledger::{Note, Status};
use remit_core::types::{Millis, text};
use unicode_width::UnicodeWidthChar;

use super::ui::{self, Colour, paint};
use remit_report::{elapsed, events, grouped, summary, title_of};

/// In a run with more tasks than this, routine events get a line only for the top two levels of the tree.
const MANY_TASKS: usize = 40;
pub const REDRAW_INTERVAL: Duration = Duration::from_millis(100);

/// The progress display for one run, on standard error.
pub struct Progress {
    pub history: History,
    /// The events up to this one are from before, and get no line.
    pub since: u64,
    is_review: bool,
    /// Whether standard error is a terminal that can be redrawn.
    live: bool,
    /// How many lines of the tree are on the screen.
    drawn: usize,
    /// The lines that are held back while a person types an answer.
    held: Option<Vec<String>>,
    /// The run's time at its last event, and when that event arrived. The timers count on from here.
    clock: (Millis, Instant),
}

impl Progress {
    pub fn new(since: u64, is_review: bool) -> Self {
        let clock = (0, Instant::now());
        Self {
            history: History::default(),
            since,
            is_review,
            clock,
            live: ui::is_live_terminal(),
            drawn: 0,
            held: None,
        }
    }

    /// Takes the run's next event. It must be given all of them, from the first.
    pub fn add(&mut self, seq: u64, at: Millis, note: Note) {
        self.clock = (at, Instant::now());
        if seq > self.since {
            self.show(at, &note);
        }
        self.history.add_note(at, note);
    }

    /// Prints a line for an event, unless it is unimportant or the live tree shows it.
    fn show(&mut self, at: Millis, note: &Note) {
        let history = &self.history;
        let is_minor = |task| history.tasks.len() > MANY_TASKS && history.task(task).is_some_and(|task| task.depth > 1);
        let shown = match note {
            Note::AttemptFailed { .. }
            | Note::Reviewed { .. }
            | Note::Refused { .. }
            | Note::Ruled { .. }
            | Note::Swapped { .. } => true,
            // A reviewed branch lands only in the run's own copy.
            Note::Landed { .. } => !self.is_review,
            Note::Awarded { agent, .. } | Note::Progress { agent, .. } | Note::Drafted { agent, .. } => {
                !self.live && !is_minor(agent.task)
            }
            Note::Ended { task, status, .. } => !self.live && *status != Status::Failed && !is_minor(*task),
            _ => false,
        };
        if shown {
            let line = format!("{} {}\n", paint(Colour::Dim, &format!("{:>7}", elapsed(at))), events::describe(note));
            match &mut self.held {
                Some(held) => held.push(line),
                None => {
                    self.erase();
                    ui::raw(&line);
                }
            }
        }
    }

    /// Prints any lines that were held back. With `hold`, later lines are held back and the tree stays hidden.
    pub fn hold(&mut self, hold: bool) {
        self.erase();
        for line in self.held.take().unwrap_or_default() {
            ui::raw(&line);
        }
        self.held = hold.then(Vec::new);
    }

    pub fn erase(&mut self) {
        ui::raw(&self.take_erase_sequence());
    }

    /// The escape sequence that erases the tree. The caller must print it.
    fn take_erase_sequence(&mut self) -> String {
        match std::mem::take(&mut self.drawn) {
            0 => String::new(),
            lines => format!("\r\x1b[{lines}A\x1b[J"),
        }
    }

    /// Leaves the last tree on the screen.
    pub fn finish(&mut self) {
        self.hold(false);
        self.draw();
    }

    /// Redraws the tree, if there is a terminal for it.
    pub fn draw(&mut self) {
        if !self.live || self.held.is_some() {
            return;
        }
        let size =
            rustix::termios::tcgetwinsize(std::io::stderr()).ok().filter(|size| size.ws_col > 0 && size.ws_row > 0);
        let (columns, rows) = size.map_or((80, 24), |size| (usize::from(size.ws_col), usize::from(size.ws_row)));
        let lines = self.tree(&self.history, columns - 1, rows.saturating_sub(4).clamp(1, 30));
        let frame = self.take_erase_sequence() + &lines.concat();
        ui::raw(&frame);
        self.drawn = lines.len();
    }

    /// The lines of the tree, for a screen of this size.
    fn tree(&self, history: &History, columns: usize, rows: usize) -> Vec<String> {
        if history.tasks.is_empty() {
            return Vec::new();
        }
        let now = if history.outcome.is_some() {
            history.now
        } else {
            self.clock.0 + self.clock.1.elapsed().as_millis() as Millis
        };
        let tasks = visible_tasks(history, rows);
        let names: Vec<_> = tasks.iter().map(|task| indented_name(task)).collect();
        let width = names.iter().map(String::len).max().unwrap_or(0);
        let shows_tokens = history.usage().tokens() > 0;
        let mut lines = Vec::new();
        for (task, name) in tasks.iter().zip(names) {
            let (mark, colour, detail) = appearance(task, now);
            let tokens = if shows_tokens { format!("{:>9} ", grouped(task.usage.tokens())) } else { String::new() };
            let row = format!(
                "{name:<width$}  {:<9} {:>7} {tokens} {}",
                task.state(),
                elapsed(task.latency(now)),
                text::one_line(&detail, columns)
            );
            let row = fit_to_width(&row, columns.saturating_sub(2));
            lines.push(format!("{} {row}\n", paint(colour, &mark.to_string())));
        }
        if history.outcome.is_none() {
            let ended = history.tasks.iter().filter(|task| task.ending.is_some()).count();
            let totals = fit_to_width(&format!("  {}; {ended} ended", summary::took(history, now)), columns);
            lines.push(format!("{}\n", paint(Colour::Dim, &totals)));
        }
        lines
    }
}

/// The tasks in tree order. If they don't all fit, only the first task and those that are working or have failed.
fn visible_tasks(history: &History, rows: usize) -> Vec<&Task> {
    let mut tasks = history.in_tree_order();
    if tasks.len() > rows {
        let has_failed = |task: &Task| task.ending.as_ref().is_some_and(|ending| ending.status == Status::Failed);
        tasks.retain(|task| task.depth == 0 || task.is_working() || has_failed(task));
        tasks.truncate(rows);
    }
    tasks
}

/// A task's id, and its role or, until it has one, its job.
fn indented_name(task: &Task) -> String {
    let name = if task.role().is_empty() { &task.job } else { task.role() };
    format!("{}{} {name}", "  ".repeat(task.depth), task.id)
}

/// The mark before a task, the mark's colour, and the text after it.
fn appearance(task: &Task, now: Millis) -> (char, Colour, String) {
    match &task.ending {
        Some(ending) if ending.status.is_success() => ('✓', Colour::Green, title_of(&task.goal, 200)),
        Some(ending) => ('✗', Colour::Red, ending.reason.to_string()),
        None if task.is_working() => {
            let spinner = ['◐', '◓', '◑', '◒'][(now / 200 % 4) as usize];
            (spinner, Colour::Cyan, task.step.clone().unwrap_or_else(|| title_of(&task.goal, 200)))
        }
        None => ('·', Colour::Dim, title_of(&task.goal, 200)),
    }
}

/// Cuts a line to the terminal's width. If it wrapped, the count of lines to erase would be wrong.
fn fit_to_width(line: &str, columns: usize) -> String {
    let mut used = 0;
    let fits = |c: &char| {
        used += c.width().unwrap_or(0);
        used < columns
    };
    let cut: String = line.chars().take_while(fits).collect();
    if cut.len() < line.len() { cut + "…" } else { cut }
}
