//! Draws orders, reports and envelopes as a sequence diagram, with a lane for each role.

use maud::{Markup, html};
use remit_core::types::{Millis, TaskId, json, text};

use super::widgets::plain;
use super::{MAX_ROWS, Page};
use crate::{elapsed, grouped};

// These are in pixels.
const LANE_WIDTH: usize = 210;
const ROW_HEIGHT: usize = 34;
const LEFT_MARGIN: usize = 70;

/// One message from one role to another.
struct Arrow<'a> {
    at: Millis,
    from: &'a str,
    to: &'a str,
    /// Its class in `page.css`.
    class: &'static str,
    label: String,
    tooltip: String,
}

impl Page<'_> {
    pub(super) fn sequence(&self) -> Option<Markup> {
        let arrows = self.arrows();
        if arrows.is_empty() {
            return None;
        }
        let shown = &arrows[..arrows.len().min(MAX_ROWS)];
        Some(html! {
            p class="dim" {
                "Solid arrows are orders, dashed ones reports, and coloured ones envelopes. Point at one to read it."
                @if arrows.len() > MAX_ROWS {
                    " These are the first " (MAX_ROWS) " of " (grouped(arrows.len() as u64)) "."
                }
            }
            div class="scroll tall" { (diagram(shown)) }
        })
    }

    /// The name of a task's lane: its role or, if it was never awarded, its job.
    fn lane(&self, task: TaskId) -> &str {
        match self.history.task(task) {
            Some(task) if task.role().is_empty() => &task.job,
            Some(task) => task.role(),
            None => "host",
        }
    }

    /// Every order, report and envelope, oldest first.
    fn arrows(&self) -> Vec<Arrow<'_>> {
        let mut arrows = Vec::new();
        for task in &self.history.tasks {
            let Some(creditor) = task.creditor else { continue };
            arrows.push(Arrow {
                at: task.opened,
                from: self.lane(creditor),
                to: self.lane(task.id),
                class: "order",
                label: format!("{}: {}", task.id, task.job),
                tooltip: task.goal.clone(),
            });
            if let Some(ending) = &task.ending {
                arrows.push(Arrow {
                    at: ending.at,
                    from: self.lane(task.id),
                    to: self.lane(creditor),
                    class: "report",
                    label: format!("{} {}", task.id, ending.status),
                    tooltip: ending.reason.to_string(),
                });
            }
        }
        for (at, envelope, recipients) in &self.history.envelopes {
            let kind = json::value(envelope.kind);
            let reply_to = envelope.reply_to.as_ref().map(|id| format!(" to {id}")).unwrap_or_default();
            let label = format!("{} {}{reply_to}: {}", envelope.id, kind.as_str().unwrap_or_default(), envelope.topic);
            let from = envelope.sender.parse().map_or("host", |sender| self.lane(sender));
            let lanes: std::collections::BTreeSet<_> = recipients.iter().map(|task| self.lane(*task)).collect();
            for to in lanes {
                let tooltip = envelope.payload.to_string();
                arrows.push(Arrow { at: *at, from, to, class: "mail", label: label.clone(), tooltip });
            }
        }
        arrows.sort_by_key(|arrow| arrow.at);
        arrows
    }
}

fn diagram(arrows: &[Arrow]) -> Markup {
    let mut lanes = Vec::new();
    for name in arrows.iter().flat_map(|arrow| [arrow.from, arrow.to]) {
        if !lanes.contains(&name) {
            lanes.push(name);
        }
    }
    let lane_x = |name: &str| LEFT_MARGIN + 50 + LANE_WIDTH * lanes.iter().take_while(|lane| **lane != name).count();
    let width = LEFT_MARGIN + LANE_WIDTH * lanes.len();
    let height = ROW_HEIGHT * (arrows.len() + 2);
    html! {
        svg width=(width) height=(height) role="img" aria-label="Sequence diagram" {
            defs {
                marker id="tip" viewBox="0 0 8 8" refX="8" refY="4" markerWidth="7" markerHeight="7" orient="auto" {
                    path d="M0 0L8 4L0 8z" {}
                }
            }
            @for name in &lanes {
                path class="life" d={ "M" (lane_x(name)) " 28V" (height) } {}
                text class="lane" x=(lane_x(name)) y="18" { (plain(&text::clip(name, 24))) }
            }
            @for (index, arrow) in arrows.iter().enumerate() {
                (draw_arrow(arrow, lane_x(arrow.from), lane_x(arrow.to), (index + 2) * ROW_HEIGHT - 8))
            }
        }
    }
}

fn draw_arrow(arrow: &Arrow, from_x: usize, to_x: usize, y: usize) -> Markup {
    let (path, label_x) = if from_x == to_x {
        // A message within one lane is drawn as a small loop.
        (format!("M{from_x} {}h22v12h-22", y - 12), from_x + 30)
    } else {
        (format!("M{from_x} {y}H{to_x}"), from_x.min(to_x) + 14)
    };
    // `text::one_line` escapes its text.
    html! {
        g class=(arrow.class) {
            title { (text::one_line(&arrow.tooltip, 400)) }
            text class="when" x="0" y=(y) { (elapsed(arrow.at)) }
            path d=(path) marker-end="url(#tip)" {}
            text x=(label_x) y=(y - 6) { (text::one_line(&arrow.label, 30)) }
        }
    }
}
