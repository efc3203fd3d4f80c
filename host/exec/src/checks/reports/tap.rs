//! Parses the Test Anything Protocol, including subtests as Node and Vitest write them.

use remit_core::checks::{TestState, UNFINISHED};
use remit_core::types::text;

use super::{Report, state_of_script_or_test};

const MAX_DEPTH: usize = 64;

/// One `ok` or `not ok` line.
struct Point {
    name: String,
    state: TestState,
    indent: usize,
    /// It only holds other tests.
    is_suite: bool,
}

/// Returns `None` if the text is not TAP.
pub fn parse(text: &str) -> Option<Report> {
    let mut points = Vec::<Point>::new();
    // The indent and the name of each subtest that is open, with the outermost first.
    let mut parents: Vec<(usize, String)> = Vec::new();
    // The number of tests that the top-level plans, such as `1..3`, announce.
    let mut planned = None;
    let mut has_version = false;
    // The indent of the YAML block that is being read, if there is one.
    let mut yaml_indent = None;
    // Whether a subtest's plan was `1..0`, which makes the next result that of an empty suite.
    let mut is_empty_suite = false;
    for raw_line in text.lines() {
        let line = raw_line.trim();
        let indent = raw_line.len() - raw_line.trim_start().len();
        if let Some(start) = yaml_indent
            && (indent >= start || line.is_empty())
        {
            if indent == start
                && line == "type: 'suite'"
                && let Some(point) = points.last_mut()
            {
                point.is_suite = true;
            }
            if indent == start && line == "..." {
                yaml_indent = None;
            }
            continue;
        }
        yaml_indent = (line == "---" && indent > 0).then_some(indent);
        has_version |= raw_line.starts_with("TAP version");
        if let Some(name) = line.strip_prefix("# Subtest:") {
            parents.retain(|(parent_indent, _)| *parent_indent < indent);
            if parents.len() < MAX_DEPTH {
                parents.push((indent, unescape(name.trim())));
            }
        } else if let Some(count) = parse_plan(line) {
            if indent == 0 {
                planned = Some(count.saturating_add(planned.unwrap_or(0)));
            }
            is_empty_suite = indent > 0 && count == 0;
        } else if line == "}" {
            parents.retain(|(parent_indent, _)| *parent_indent < indent);
            is_empty_suite = false;
        } else if let Some((name, state)) = parse_result(line.strip_suffix(" {").unwrap_or(line)) {
            // Vitest puts a suite's line before its tests, which follow in braces.
            let opens_suite = line.ends_with(" {") && line.contains(" # ");
            parents.retain(|(parent_indent, _)| *parent_indent < indent);
            let path: Vec<_> = parents.iter().map(|(_, name)| name.as_str()).chain([name.as_str()]).collect();
            let is_suite = opens_suite || std::mem::take(&mut is_empty_suite);
            points.push(Point { name: path.join(" > "), state, indent, is_suite });
            if opens_suite && parents.len() < MAX_DEPTH {
                parents.push((indent, name));
            }
        }
    }
    if !has_version && (planned.is_none() || points.is_empty()) {
        return None;
    }
    let mut report = to_report(&points);
    let is_finished = planned == Some(points.iter().filter(|point| point.indent == 0).count());
    if !is_finished {
        report.tests.push((UNFINISHED.to_owned(), TestState::Broken));
    }
    Some(report)
}

/// Lists the tests. A suite is listed, as broken, only if it is red and nothing in it is.
fn to_report(points: &[Point]) -> Report {
    let red: std::collections::BTreeSet<_> =
        points.iter().filter(|point| point.state.is_red()).map(|point| &point.name).collect();
    let holds_red = |suite: &str| {
        let prefix = format!("{suite} > ");
        red.range::<&String, _>(&prefix..).next().is_some_and(|name| name.starts_with(&prefix))
    };
    let mut report = Report::default();
    for point in points {
        if !point.is_suite {
            report.tests.push((point.name.clone(), point.state));
        } else if point.state.is_red() && !holds_red(&point.name) {
            report.tests.push((point.name.clone(), TestState::Broken));
        }
    }
    report
}

/// Reads the number of tests from a plan such as `1..3`.
fn parse_plan(line: &str) -> Option<usize> {
    line.strip_prefix("1..")?.split_whitespace().next()?.parse().ok()
}

/// Reads a test's name and state from an `ok` or `not ok` line.
fn parse_result(line: &str) -> Option<(String, TestState)> {
    let (passed, rest) = match line.strip_prefix("ok") {
        Some(rest) => (true, rest),
        None => (false, line.strip_prefix("not ok")?),
    };
    if !rest.is_empty() && !rest.starts_with(' ') {
        return None;
    }
    let (description, directive) = rest.split_once(" #").unwrap_or((rest, ""));
    let name =
        description.trim().trim_start_matches(|c: char| c.is_ascii_digit()).trim_start().trim_start_matches("- ");
    // A test with no description is named by its number.
    let name = unescape(if name.is_empty() { description.trim() } else { name });
    let directive = directive.trim().to_lowercase();
    let is_skipped = directive.starts_with("skip") || directive.starts_with("todo");
    let state = if is_skipped { TestState::Skipped } else { state_of_script_or_test(&name, passed) };
    Some((name, state))
}

fn unescape(name: &str) -> String {
    text::clip(name, 500).replace("\\#", "#").replace("\\\\", "\\")
}
