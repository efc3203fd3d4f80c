//! The tree of tasks on a timeline. Each row opens to its goal, bids, attempts, calls and evidence.

use std::collections::BTreeMap;

use remit_core::history::Task;
use remit_core::types::{TaskId, text};

use super::{Page, badge, escape, grid, prose};
use crate::report::{elapsed, grouped};

/// With more tasks than this, those below the second level start folded away.
const MANY: usize = 60;

impl Page<'_> {
    pub(super) fn tasks(&self) -> String {
        let mut children: BTreeMap<Option<TaskId>, Vec<&Task>> = BTreeMap::new();
        self.history.tasks.iter().for_each(|task| children.entry(task.creditor).or_default().push(task));
        // A stack and not recursion, as a team may set any depth.
        let mut next: Vec<_> = children.remove(&None).unwrap_or_default().into_iter().rev().map(Some).collect();
        let mut html =
            format!("<div class=\"axis dim\"><span>0</span><span>{}</span></div>", elapsed(self.history.now));
        while let Some(step) = next.pop() {
            let Some(task) = step else {
                html += "</details>";
                continue;
            };
            html += &self.task(task);
            let below = children.remove(&Some(task.id)).unwrap_or_default();
            if self.history.tasks.len() > MANY && task.depth > 0 && !below.is_empty() {
                let failed = below
                    .iter()
                    .filter(|task| task.ending.as_ref().is_some_and(|ending| !ending.status.is_success()))
                    .count();
                html += &format!(
                    "<details class=\"fold\" style=\"--depth:{}\"><summary>{}{}</summary>",
                    task.depth + 1,
                    text::count(below.len(), "subtask"),
                    if failed == 0 { String::new() } else { format!(", {failed} not achieved") }
                );
                next.push(None);
            }
            next.extend(below.into_iter().rev().map(Some));
        }
        html
    }

    fn task(&self, task: &Task) -> String {
        let now = self.history.now;
        let share = |millis: u64| millis as f64 * 100.0 / now.max(1) as f64;
        let succeeded = task.ending.as_ref().is_none_or(|ending| ending.status.is_success());
        let bars: String = task
            .attempts
            .iter()
            .map(|attempt| {
                let class = if attempt.failure.is_none() && succeeded { "good" } else { "bad" };
                format!(
                    "<i class=\"{class}\" style=\"left:{:.2}%;width:{:.2}%\"></i>",
                    share(attempt.started).min(99.5),
                    share(attempt.ended.unwrap_or(now).saturating_sub(attempt.started))
                )
            })
            .collect();

        let mut about = format!("<p>{}</p>", prose(&task.goal));
        about.extend(
            (!task.items.is_empty())
                .then(|| format!("<p class=\"dim\">Items: {}</p>", prose(&text::list(&task.items)))),
        );
        about.extend(
            task.ending
                .iter()
                .filter(|ending| {
                    task.attempts.iter().all(|attempt| attempt.failure.is_none()) && !ending.reason.is_empty()
                })
                .map(|ending| format!("<p>{}</p>", prose(&ending.reason.to_string()))),
        );
        about += &grid(
            &["Bidder", "Cost", "Confidence", "Expected cost"],
            task.bids.iter().map(|(role, bid)| match bid {
                Ok(offer) => vec![
                    escape(role),
                    offer.cost.to_string(),
                    offer.confidence.to_string(),
                    format!("{:.0}", offer.expected_cost()),
                ],
                Err(reason) => {
                    vec![escape(role), "–".into(), "–".into(), format!("declined: {}", prose(&reason.to_string()))]
                }
            }),
        );
        about.extend(task.attempts.iter().zip(1..).filter_map(|(attempt, number)| {
            Some(format!(
                "<p>Attempt {number}, by {}, failed:</p><pre>{}</pre>",
                escape(&attempt.role),
                escape(&attempt.failure.as_ref()?.to_string())
            ))
        }));
        let calls: Vec<_> = task.calls.iter().map(|(name, count)| format!("{} × {count}", escape(name))).collect();
        about += &format!("<p class=\"dim\">{} tokens. Calls: {}</p>", grouped(task.usage.tokens()), calls.join(", "));
        if task.items.is_empty() {
            about.extend(
                task.output["root_cause"].as_str().map(|cause| format!("<blockquote>{}</blockquote>", prose(cause))),
            );
            about += &self.all_evidence(&task.output);
        }
        format!(
            "<details class=\"task\" id=\"{id}\" style=\"--depth:{}\"><summary><span class=\"name\"><b>{id}</b> {} <span class=\"dim\">{}</span></span><span>{}</span>\
             <span class=\"track\">{bars}</span><span class=\"dim time\">{}</span></summary><div class=\"about\">{about}</div></details>\n",
            task.depth.min(12),
            escape(task.role()),
            escape(&task.job),
            badge(&task.state()),
            elapsed(task.latency(now)),
            id = task.id,
        )
    }
}
