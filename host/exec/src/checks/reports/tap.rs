//! The Test Anything Protocol, with subtests as Node and as Vitest write them.

use remit_core::checks::{TestState, UNFINISHED};
use remit_core::types::text;

use super::Report;

const MAX_DEPTH: usize = 64;

/// One `ok` or `not ok` line.
struct Point {
    name: String,
    state: TestState,
    indent: usize,
    /// It only holds other tests.
    is_suite: bool,
}

pub fn parse(text: &str) -> Option<Report> {
    let mut points = Vec::<Point>::new();
    // The names of the subtests that are open, each with its indent.
    let mut above: Vec<(usize, String)> = Vec::new();
    let (mut planned, mut versioned, mut in_yaml, mut is_empty) = (None, false, None, false);
    for whole in text.lines() {
        let line = whole.trim();
        let indent = whole.len() - whole.trim_start().len();
        match in_yaml {
            Some(start) if indent >= start || line.is_empty() => {
                if let Some(point) = points.last_mut().filter(|_| indent == start && line == "type: 'suite'") {
                    point.is_suite = true;
                }
                in_yaml = in_yaml.filter(|_| !(line == "..." && indent == start));
                continue;
            }
            _ => in_yaml = (line == "---" && indent > 0).then_some(indent),
        }
        versioned |= whole.starts_with("TAP version");
        if let Some(name) = line.strip_prefix("# Subtest:") {
            above.retain(|(at, _)| *at < indent);
            above.extend((above.len() < MAX_DEPTH).then(|| (indent, unescape(name.trim()))));
        } else if let Some(count) =
            line.strip_prefix("1..").and_then(|rest| rest.split_whitespace().next()?.parse::<usize>().ok())
        {
            if indent == 0 {
                planned = Some(count.saturating_add(planned.unwrap_or(0)));
            }
            is_empty = indent > 0 && count == 0;
        } else if line == "}" {
            above.retain(|(at, _)| *at < indent);
            is_empty = false;
        } else if let Some((name, state)) = result(line.strip_suffix(" {").unwrap_or(line)) {
            // Vitest puts a suite's line before its tests, which follow in braces.
            let opens = line.ends_with(" {") && line.contains(" # ");
            above.retain(|(at, _)| *at < indent);
            let path: Vec<_> = above.iter().map(|(_, name)| name.as_str()).chain([name.as_str()]).collect();
            points.push(Point {
                name: path.join(" > "),
                state,
                indent,
                is_suite: opens || std::mem::take(&mut is_empty),
            });
            above.extend((opens && above.len() < MAX_DEPTH).then_some((indent, name)));
        }
    }
    if !versioned && (planned.is_none() || points.is_empty()) {
        return None;
    }
    let is_finished = planned == Some(points.iter().filter(|point| point.indent == 0).count());
    let red: std::collections::BTreeSet<_> =
        points.iter().filter(|point| point.state.is_red()).map(|point| &point.name).collect();
    let holds_red = |suite: &str| {
        let inside = format!("{suite} > ");
        red.range::<&String, _>(&inside..).next().is_some_and(|name| name.starts_with(&inside))
    };
    let tests = points.iter().filter_map(|point| match point.is_suite {
        false => Some((point.name.clone(), point.state)),
        true => (point.state.is_red() && !holds_red(&point.name)).then(|| (point.name.clone(), TestState::Broken)),
    });
    Some(tests.chain((!is_finished).then(|| (UNFINISHED.to_owned(), TestState::Broken))).collect())
}

fn result(line: &str) -> Option<(String, TestState)> {
    let (passed, rest) =
        line.strip_prefix("ok").map(|rest| (true, rest)).or_else(|| Some((false, line.strip_prefix("not ok")?)))?;
    if !rest.is_empty() && !rest.starts_with(' ') {
        return None;
    }
    let (described, directive) = rest.split_once(" #").unwrap_or((rest, ""));
    let name = described.trim().trim_start_matches(|c: char| c.is_ascii_digit()).trim_start().trim_start_matches("- ");
    // With no description, its number is all that it has.
    let name = unescape(if name.is_empty() { described.trim() } else { name });
    let directive = directive.trim().to_lowercase();
    let is_skipped = directive.starts_with("skip") || directive.starts_with("todo");
    let state =
        if is_skipped { TestState::Skipped } else { crate::checks::reports::state_of_script_or_test(&name, passed) };
    Some((name, state))
}

fn unescape(name: &str) -> String {
    text::clip(name, 500).replace("\\#", "#").replace("\\\\", "\\")
}
