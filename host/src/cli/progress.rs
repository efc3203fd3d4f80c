//! A run's progress: the tree of tasks, redrawn at a terminal, and plain lines anywhere else.

use std::time::Instant;

use anyhow::Result;
use remit_core::history::History;
use remit_core::ledger::{Note, Status};
use remit_core::types::{Millis, text};
use remit_runtime::{RunEvent, RunHandle};
use unicode_width::UnicodeWidthChar;

use super::ui::{self, Colour, paint};
use crate::report::{elapsed, events, grouped, summary};

/// Past this many tasks, plain lines tell only of trouble and of the top of the tree.
const MANY_TASKS: usize = 40;

pub struct Progress<'a> {
    run: &'a RunHandle,
    live: bool,
    /// The lines of the tree that are on the screen now.
    drawn: usize,
    /// While a person types, lines wait here.
    held: Option<Vec<String>>,
    /// The run's time at an instant.
    clock: (Millis, Instant),
}

impl<'a> Progress<'a> {
    pub fn new(run: &'a RunHandle) -> Result<Self> {
        let now = run.with_history(|_, history| history.now)?;
        Ok(Self { run, clock: (now, Instant::now()), live: ui::is_live_terminal(), drawn: 0, held: None })
    }

    pub fn show(&mut self, event: &RunEvent) -> Result<()> {
        let (at, note) = (event.millis(), event.note());
        self.clock = (at, Instant::now());
        let is_minor = |task| {
            self.run.with_history(|_, history| {
                history.tasks.len() > MANY_TASKS && history.task(task).is_some_and(|task| task.depth > 1)
            })
        };
        let shown = match note {
            Note::AttemptFailed { .. }
            | Note::Reviewed { .. }
            | Note::Landed { .. }
            | Note::Refused { .. }
            | Note::Ruled { .. }
            | Note::Swapped { .. } => true,
            Note::Awarded { agent, .. } | Note::Progress { agent, .. } | Note::Drafted { agent, .. } => {
                !self.live && !is_minor(agent.task)?
            }
            Note::Ended { task, status, .. } => !self.live && *status != Status::Failed && !is_minor(*task)?,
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
        Ok(())
    }

    pub fn hold(&mut self, hold: bool) {
        self.erase();
        self.held.take().iter().flatten().for_each(|line| ui::raw(line));
        self.held = hold.then(Vec::new);
    }

    fn erase(&mut self) {
        ui::raw(&self.eraser());
    }

    fn eraser(&mut self) -> String {
        match std::mem::take(&mut self.drawn) {
            0 => String::new(),
            lines => format!("\r\x1b[{lines}A\x1b[J"),
        }
    }

    /// Leaves the last tree on the screen.
    pub fn finish(&mut self) -> Result<()> {
        self.hold(false);
        self.draw()
    }

    pub fn draw(&mut self) -> Result<()> {
        if !self.live || self.held.is_some() {
            return Ok(());
        }
        let size =
            rustix::termios::tcgetwinsize(std::io::stderr()).ok().filter(|size| size.ws_col > 0 && size.ws_row > 0);
        let (columns, rows) = size.map_or((80, 24), |size| (usize::from(size.ws_col), usize::from(size.ws_row)));
        let lines =
            self.run.with_history(|_, history| self.tree(history, columns - 1, rows.saturating_sub(4).clamp(1, 30)))?;
        let frame = self.eraser() + &lines.concat();
        ui::raw(&frame);
        self.drawn = lines.len();
        Ok(())
    }

    fn tree(&self, history: &History, columns: usize, rows: usize) -> Vec<String> {
        if history.tasks.is_empty() {
            return Vec::new();
        }
        let now = if history.outcome.is_some() {
            history.now
        } else {
            self.clock.0 + self.clock.1.elapsed().as_millis() as Millis
        };
        let mut tasks = history.in_tree_order();
        if tasks.len() > rows {
            tasks.retain(|task| {
                task.depth == 0
                    || task.is_working()
                    || task.ending.as_ref().is_some_and(|ending| ending.status == Status::Failed)
            });
            tasks.truncate(rows);
        }
        let names: Vec<_> = tasks
            .iter()
            .map(|task| {
                format!(
                    "{}{} {}",
                    "  ".repeat(task.depth),
                    task.id,
                    if task.role().is_empty() { &task.job } else { task.role() }
                )
            })
            .collect();
        let width = names.iter().map(String::len).max().unwrap_or(0);
        let mut lines = Vec::new();
        for (task, name) in tasks.iter().zip(names) {
            let (mark, colour, detail) = match &task.ending {
                Some(ending) if ending.status.is_success() => ('✓', Colour::Green, task.goal.clone()),
                Some(ending) => ('✗', Colour::Red, ending.reason.to_string()),
                None if task.is_working() => (
                    ['◐', '◓', '◑', '◒'][(now / 200 % 4) as usize],
                    Colour::Cyan,
                    task.step.as_deref().unwrap_or(&task.goal).to_owned(),
                ),
                None => ('·', Colour::Dim, task.goal.clone()),
            };
            let tokens = if history.usage().tokens() == 0 {
                String::new()
            } else {
                format!("{:>9} ", grouped(task.usage.tokens()))
            };
            let row = format!(
                "{name:<width$}  {:<9} {:>7} {tokens} {}",
                task.state(),
                elapsed(task.latency(now)),
                text::line(&detail, columns)
            );
            lines.push(format!("{} {}\n", paint(colour, &mark.to_string()), fitted(&row, columns.saturating_sub(2))));
        }
        let ended = history.tasks.iter().filter(|task| task.ending.is_some()).count();
        lines.extend(history.outcome.is_none().then(|| {
            format!(
                "{}\n",
                paint(Colour::Dim, &fitted(&format!("  {}; {ended} ended", summary::took(history, now)), columns))
            )
        }));
        lines
    }
}

/// A line that wrapped would throw off the count of lines to erase.
fn fitted(line: &str, columns: usize) -> String {
    let mut used = 0;
    let fits = |c: &char| {
        used += c.width().unwrap_or(0);
        used < columns
    };
    let cut: String = line.chars().take_while(fits).collect();
    if cut.len() < line.len() { cut + "…" } else { cut }
}
