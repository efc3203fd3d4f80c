//! The tree of tasks on a timeline. Each row expands to show its goal, bids, attempts, calls and evidence.

use std::collections::BTreeMap;

use maud::{Markup, html};
use remit_core::history::Task;
use remit_core::types::{Millis, TaskId, text};

use super::Page;
use super::widgets::{Tone, badge, plain, prose, table};
use crate::{elapsed, grouped};

/// In a run with more tasks than this, those below the second level start collapsed.
const MANY_TASKS: usize = 60;
/// Deeper tasks are indented no further.
const MAX_INDENT: usize = 8;

/// A task, and the markup for it and all the tasks below it.
struct Subtree<'a> {
    root: &'a Task,
    markup: Markup,
}

impl Page<'_> {
    pub(super) fn tasks(&self) -> Markup {
        // A team may allow any depth, so this must not recurse. Going through the tree backwards renders every task
        // before its creditor, and leaves each list of siblings in reverse order.
        let mut by_creditor: BTreeMap<Option<TaskId>, Vec<Subtree>> = BTreeMap::new();
        for task in self.history.in_tree_order().into_iter().rev() {
            let mut subtasks = by_creditor.remove(&Some(task.id)).unwrap_or_default();
            subtasks.reverse();
            let markup = html! { (self.task_row(task)) "\n" (self.subtasks(task, &subtasks)) };
            by_creditor.entry(task.creditor).or_default().push(Subtree { root: task, markup });
        }
        html! {
            div class="axis dim" { span { "0" } span { (elapsed(self.history.now)) } }
            @for tree in by_creditor.remove(&None).unwrap_or_default().iter().rev() { (tree.markup) }
        }
    }

    /// The rows below `parent`, collapsed if the run is large.
    fn subtasks(&self, parent: &Task, subtasks: &[Subtree]) -> Markup {
        let rows = html! { @for subtask in subtasks { (subtask.markup) } };
        let collapsed = self.history.tasks.len() > MANY_TASKS && parent.depth > 0 && !subtasks.is_empty();
        if !collapsed {
            return rows;
        }
        let unsuccessful = subtasks.iter().filter(|subtask| ended_unsuccessfully(subtask.root)).count();
        html! {
            details class={ "fold " (indent(parent.depth + 1)) } {
                summary {
                    (text::count(subtasks.len(), "subtask"))
                    @if unsuccessful > 0 { ", " (unsuccessful) " not achieved" }
                }
                (rows)
            }
        }
    }

    fn task_row(&self, task: &Task) -> Markup {
        let now = self.history.now;
        let tone = task.ending.as_ref().map_or(Tone::Plain, |ending| ending.status.into());
        html! {
            details class={ "task " (indent(task.depth)) } id=(task.id) {
                summary {
                    span class="name" {
                        b { (task.id) } " " (plain(task.role())) " " @if task.job != task.role() { span class="dim" { (plain(&task.job)) } }
                    }
                    span { (badge(tone, &task.state())) }
                    svg class="track" aria-hidden="true" { (attempt_bars(task, now)) }
                    span class="dim time" { (elapsed(task.latency(now))) }
                    @if let Some(step) = task.step.as_ref().filter(|_| task.is_working()) {
                        span class="dim step" { (text::one_line(step, 200)) }
                    }
                }
                div class="about" { (self.task_details(task)) }
            }
        }
    }

    fn task_details(&self, task: &Task) -> Markup {
        // A failed attempt is shown with its own reason, which the task's reason would repeat.
        let no_attempt_failed = task.attempts.iter().all(|attempt| attempt.failure.is_none());
        let ending = task.ending.as_ref().filter(|ending| no_attempt_failed && !ending.reason.is_empty());
        let calls: Vec<_> = task.calls.iter().map(|(name, count)| format!("{name} × {count}")).collect();
        html! {
            p { (prose(&task.goal)) }
            @if !task.items.is_empty() { p class="dim" { "Items: " (prose(&text::list(&task.items))) } }
            @if let Some(ending) = ending { p { (prose(&ending.reason.to_string())) } }
            @if let Some(bids) = bids(task) { (bids) }
            @for (index, attempt) in task.attempts.iter().enumerate() {
                @if let Some(failure) = &attempt.failure {
                    p { "Attempt " (index + 1) ", by " (plain(&attempt.role)) ", failed:" }
                    pre { (plain(&failure.to_string())) }
                }
            }
            p class="dim" { (grouped(task.usage.tokens())) " tokens. Calls: " (plain(&calls.join(", "))) }
            // The results for items have a section of their own.
            @if task.items.is_empty() {
                @if let Some(cause) = task.output["root_cause"].as_str() { blockquote { (prose(cause)) } }
                (self.all_evidence(&task.output))
            }
        }
    }
}

/// The class in `page.css` that indents a row.
fn indent(depth: usize) -> String {
    format!("depth-{}", depth.min(MAX_INDENT))
}

fn ended_unsuccessfully(task: &Task) -> bool {
    task.ending.as_ref().is_some_and(|ending| !ending.status.is_success())
}

/// One bar for each attempt, placed on a track that stands for the whole run.
fn attempt_bars(task: &Task, now: Millis) -> Markup {
    let percent = |millis: Millis| millis as f64 * 100.0 / now.max(1) as f64;
    html! {
        @for attempt in &task.attempts {
            @let tone = match attempt.ended {
                _ if attempt.failure.is_some() || ended_unsuccessfully(task) => Tone::Bad,
                Some(_) => Tone::Good,
                None => Tone::Busy,
            };
            @let left = percent(attempt.started).min(99.5);
            @let width = percent(attempt.ended.unwrap_or(now).saturating_sub(attempt.started)).max(0.5);
            rect class=(tone.class()) x=(format!("{left:.2}%")) width=(format!("{width:.2}%")) height="100%" rx="3" {}
        }
    }
}

fn bids(task: &Task) -> Option<Markup> {
    let rows = task.bids.iter().map(|(role, bid)| match bid {
        Ok(offer) => [
            plain(role),
            plain(&offer.cost.to_string()),
            plain(&offer.confidence.to_string()),
            plain(&format!("{:.0}", offer.expected_cost())),
        ],
        Err(reason) => [plain(role), plain("–"), plain("–"), html! { "declined: " (prose(&reason.to_string())) }],
    });
    table(["Bidder", "Cost", "Confidence", "Expected cost"], rows)
}
