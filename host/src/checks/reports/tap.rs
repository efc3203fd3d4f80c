//! The Test Anything Protocol, with the subtests that `node --test` writes.

use super::{Found, State, node_state};

pub fn parse(text: &str) -> Found {
    let mut tests = Vec::new();
    // The names of the subtests that are open, each with its indent.
    let mut above: Vec<(usize, String)> = Vec::new();
    let (mut planned, mut seen, mut versioned, mut in_yaml) = (None, 0_usize, false, None);
    for whole in text.lines() {
        let line = whole.trim();
        let indent = whole.len() - whole.trim_start().len();
        match in_yaml {
            Some(start) if indent >= start || line.is_empty() => {
                in_yaml = in_yaml.filter(|_| !(line == "..." && indent == start));
                continue;
            }
            _ => in_yaml = (line == "---" && indent > 0).then_some(indent),
        }
        versioned |= whole.starts_with("TAP version");
        if let Some(name) = line.strip_prefix("# Subtest:") {
            above.retain(|(at, _)| *at < indent);
            above.extend((above.len() < 64).then(|| (indent, unescape(name.trim()))));
        } else if let Some(count) =
            whole.strip_prefix("1..").and_then(|rest| rest.split_whitespace().next()?.parse::<usize>().ok())
        {
            planned = Some(count.saturating_add(planned.unwrap_or(0)));
        } else if let Some((name, state)) = point(line) {
            above.retain(|(at, _)| *at < indent);
            seen += usize::from(indent == 0);
            let path: Vec<_> = above.iter().map(|(_, name)| name.as_str()).chain([name.as_str()]).collect();
            tests.push((path.join(" > "), state));
        }
    }
    if !versioned && (planned.is_none() || tests.is_empty()) {
        return None;
    }
    tests.extend((planned != Some(seen)).then(|| ("(unfinished report)".to_owned(), State::Broken)));
    Some(tests)
}

fn point(line: &str) -> Option<(String, State)> {
    let (passed, rest) =
        line.strip_prefix("ok").map(|rest| (true, rest)).or_else(|| Some((false, line.strip_prefix("not ok")?)))?;
    if !rest.is_empty() && !rest.starts_with(' ') {
        return None;
    }
    let (described, directive) = rest.split_once(" #").unwrap_or((rest, ""));
    let name = described.trim().trim_start_matches(|c: char| c.is_ascii_digit()).trim_start().trim_start_matches("- ");
    let name = unescape(if name.is_empty() { described.trim() } else { name });
    let directive = directive.trim().to_lowercase();
    let state = if directive.starts_with("skip") || directive.starts_with("todo") {
        State::Skipped
    } else {
        node_state(&name, passed)
    };
    Some((name, state))
}

fn unescape(name: &str) -> String {
    crate::types::text::clip(name, 500).replace("\\#", "#").replace("\\\\", "\\")
}
