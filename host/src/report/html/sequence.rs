//! Orders, reports and envelopes as a sequence diagram, with a lifeline for each role.

use remit_core::types::{Millis, TaskId, json, text};

use super::{MAX_ROWS, Page, escape};
use crate::report::{elapsed, grouped};

const LANE: usize = 210;
const ROW: usize = 34;
const MARGIN: usize = 70;

struct Arrow<'a> {
    at: Millis,
    from: &'a str,
    to: &'a str,
    class: &'static str,
    label: String,
    detail: String,
}

impl Page<'_> {
    fn arrows(&self) -> Vec<Arrow<'_>> {
        let history = self.history;
        let role = |id: TaskId| {
            history.task(id).map_or("host", |task| if task.role().is_empty() { &task.job } else { task.role() })
        };
        let mut arrows = Vec::new();
        for (task, creditor) in history.tasks.iter().filter_map(|task| Some((task, role(task.creditor?)))) {
            let (own, id) = (role(task.id), task.id);
            arrows.push(Arrow {
                at: task.opened,
                from: creditor,
                to: own,
                class: "order",
                label: format!("{id}: {}", task.job),
                detail: task.goal.clone(),
            });
            arrows.extend(task.ending.iter().map(|ending| Arrow {
                at: ending.at,
                from: own,
                to: creditor,
                class: "report",
                label: format!("{id} {}", ending.status),
                detail: ending.reason.to_string(),
            }));
        }
        for (at, envelope, recipients) in &history.envelopes {
            let answers = envelope.reply_to.as_ref().map(|id| format!(" to {id}")).unwrap_or_default();
            let label = format!(
                "{} {}{answers}: {}",
                envelope.id,
                json::value(envelope.kind).as_str().unwrap_or_default(),
                envelope.topic
            );
            let to: std::collections::BTreeSet<_> = recipients.iter().map(|id| role(*id)).collect();
            let from = envelope.sender.parse().map_or("host", role);
            arrows.extend(to.into_iter().map(|to| Arrow {
                at: *at,
                from,
                to,
                class: "mail",
                label: label.clone(),
                detail: envelope.payload.to_string(),
            }));
        }
        arrows.sort_by_key(|arrow| arrow.at);
        arrows
    }

    pub(super) fn sequence(&self) -> String {
        let all = self.arrows();
        let shown = &all[..all.len().min(MAX_ROWS)];
        let mut lanes = Vec::new();
        shown
            .iter()
            .flat_map(|arrow| [arrow.from, arrow.to])
            .for_each(|name| lanes.extend((!lanes.contains(&name)).then_some(name)));
        if lanes.is_empty() {
            return String::new();
        }
        let x = |name: &str| MARGIN + 50 + LANE * lanes.iter().position(|lane| *lane == name).unwrap_or(0);
        let (width, height) = (MARGIN + LANE * lanes.len(), ROW * (shown.len() + 2));
        let mut svg = String::from(
            "<defs><marker id=\"tip\" viewBox=\"0 0 8 8\" refX=\"8\" refY=\"4\" markerWidth=\"7\" markerHeight=\"7\" orient=\"auto\"><path d=\"M0 0L8 4L0 8z\"/></marker></defs>",
        );
        for name in &lanes {
            svg += &format!(
                "<path class=\"life\" d=\"M{0} 28V{height}\"/><text class=\"lane\" x=\"{0}\" y=\"18\">{1}</text>",
                x(name),
                escape(&text::clip(name, 24))
            );
        }
        for (arrow, row) in shown.iter().zip(2..) {
            let (from, to, y) = (x(arrow.from), x(arrow.to), row * ROW - 8);
            let (path, left) = if from == to {
                (format!("M{from} {}h22v12h-22", y - 12), from + 30)
            } else {
                (format!("M{from} {y}H{to}"), from.min(to) + 14)
            };
            svg += &format!(
                "<g class=\"{}\"><title>{}</title><text class=\"when\" x=\"0\" y=\"{y}\">{}</text><path d=\"{path}\" marker-end=\"url(#tip)\"/><text x=\"{left}\" y=\"{}\">{}</text></g>",
                arrow.class,
                escape(&text::line(&arrow.detail, 400)),
                elapsed(arrow.at),
                y - 6,
                escape(&text::line(&arrow.label, 30)),
            );
        }
        let more = if all.len() > shown.len() {
            format!(" These are the first {MAX_ROWS} of {}.", grouped(all.len() as u64))
        } else {
            String::new()
        };
        format!(
            "<p class=\"dim\">Solid arrows are orders, dashed ones reports, and coloured ones envelopes. Point at one to read it.{more}</p>\
             <div class=\"scroll tall\"><svg width=\"{width}\" height=\"{height}\" role=\"img\" aria-label=\"Sequence diagram\">{svg}</svg></div>"
        )
    }
}
