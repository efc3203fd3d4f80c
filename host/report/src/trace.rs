//! The view that `remit log --tasks` prints, with one row for each task.

use serde_json::{Value, json};

use super::{History, elapsed, grouped, table};

/// One JSON object for each task.
pub fn rows(history: &History) -> impl Iterator<Item = Value> {
    history.tasks.iter().map(|task| {
        let state = match &task.ending {
            Some(ending) => json!(ending.status),
            None => json!(task.state()),
        };
        json!({
            "id": task.id,
            "parent": task.creditor,
            "job": task.job,
            "role": task.attempts.last().map(|attempt| &attempt.role),
            "state": state,
            "items": task.items,
            "attempts": task.attempts.len(),
            "tool_calls": task.calls,
            "tokens": task.usage.tokens(),
            "latency_ms": task.latency(history.now),
            "agent_ms": task.agent_time(history.now),
            "clean": task.ending.as_ref().is_some_and(|ending| ending.clean),
        })
    })
}

/// A table of the tasks, each indented under its creditor.
pub fn text(history: &History) -> String {
    let mut rows = vec![
        ["TASK", "JOB", "ROLE", "STATE", "ITEMS", "CALLS", "TOKENS", "LATENCY", "CLEAN"].map(String::from).to_vec(),
    ];
    rows.extend(history.in_tree_order().into_iter().map(|task| {
        vec![
            format!("{}{}", "  ".repeat(task.depth), task.id),
            task.job.clone(),
            task.role().to_owned(),
            task.state(),
            task.items.len().to_string(),
            task.calls.values().sum::<usize>().to_string(),
            grouped(task.usage.tokens()),
            elapsed(task.latency(history.now)),
            task.ending.as_ref().map_or("", |ending| if ending.clean { "yes" } else { "no" }).to_owned(),
        ]
    }));
    format!(
        "{}\n\nWall clock {}; agent time, summed, {}",
        table(&rows),
        elapsed(history.now),
        elapsed(history.agent_time())
    )
}
