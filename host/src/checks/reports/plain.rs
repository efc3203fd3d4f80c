//! What Cargo, unittest, Go and Node print for people.

use std::collections::BTreeMap;

use super::{Found, State, node_state};
use crate::types::text::clip;

pub fn cargo(output: &str) -> Found {
    let (mut tests, mut found) = (Vec::new(), false);
    // What a failed test printed comes after the results, and is none.
    let (mut target, mut open, mut listening) = (String::new(), false, false);
    for line in output.lines().chain(["     Running (end)"]) {
        let next = line.trim_start().strip_prefix("Running ").and_then(|rest| rest.strip_suffix(')'));
        if next.is_some() || line.trim_start().starts_with("Doc-tests ") {
            tests.extend(std::mem::take(&mut open).then(|| (format!("{target} (unfinished)"), State::Broken)));
            let binary = next.and_then(|rest| rest.rsplit('/').next()?.rsplit_once('-'));
            target = binary.map(|(name, _)| clip(name, 200)).unwrap_or_default();
        } else if !open && line.starts_with("running ") && (line.ends_with(" tests") || line.ends_with(" test")) {
            (found, open, listening) = (true, true, true);
        } else if line.starts_with("test result: ") {
            (open, listening) = (false, false);
        } else if line == "failures:" || line == "successes:" {
            listening = false;
        } else if let Some((name, result)) =
            line.strip_prefix("test ").filter(|_| listening).and_then(|rest| rest.split_once(" ... "))
        {
            let state = match result {
                "ok" => State::Passed,
                _ if result.starts_with("ignored") => State::Skipped,
                _ => State::Failed,
            };
            // An edit above a doctest moves its line.
            let name =
                name.split_once("(line ").map_or(name.trim_end_matches(" - should panic"), |(item, _)| item.trim_end());
            tests.push((if target.is_empty() { name.to_owned() } else { format!("{target}::{name}") }, state));
        }
    }
    found.then_some(tests)
}

pub fn unittest(output: &str) -> Found {
    let is_total = |line: &str| line.starts_with("Ran ") && line.contains(" in ") && line.ends_with('s');
    let lines: Vec<_> = output.lines().collect();
    // What tests print is buffered, and mostly comes after this.
    let end = lines.iter().rposition(|line| is_total(line))?;
    let (mut tests, mut current, mut listing) = (BTreeMap::new(), None, true);
    for (index, line) in lines[..end].iter().enumerate() {
        // The list at the end decides, as a test can print anything in between.
        let failure = ["FAIL: ", "ERROR: ", "UNEXPECTED SUCCESS: "].iter().find_map(|start| line.strip_prefix(start));
        tests.extend(failure.filter(|_| !listing).and_then(unittest_name));
        if line.starts_with("======") || is_total(line) {
            (listing, current) = (is_total(line), None);
        }
        // A docstring puts the dots on a line of its own.
        let has_dots = line.contains(") ... ")
            || (line.ends_with(')') && lines[index + 1].contains(" ... ") && unittest_name(lines[index + 1]).is_none());
        if let Some((name, state)) = unittest_name(line).filter(|_| listing && has_dots) {
            tests.insert(name.clone(), state);
            current = Some(name);
        }
        let result = line.rsplit(" ... ").next().unwrap_or(line);
        let state = match result {
            _ if result.starts_with("skipped '")
                || result.starts_with("skipped \"")
                || result == "expected failure" =>
            {
                State::Skipped
            }
            _ if result.ends_with("ok") => State::Passed,
            _ => continue,
        };
        tests.extend(current.clone().map(|name| (name, state)));
    }
    (!tests.is_empty() || output.contains("Ran 0 tests")).then(|| tests.into_iter().collect())
}

/// From `test_a (shop.Cart.test_a)`, the test's name and what it is unless it passes.
fn unittest_name(line: &str) -> Option<(String, State)> {
    let (method, rest) = line.split_once(" (")?;
    let (place, _) = rest.split_once(')')?;
    if ![method, place]
        .iter()
        .all(|name| !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "_.".contains(c)))
    {
        return None;
    }
    if place.starts_with("unittest.loader._FailedTest") {
        return Some((method.to_owned(), State::Broken));
    }
    let state =
        if method.starts_with("setUp") || method.starts_with("tearDown") { State::Broken } else { State::Failed };
    Some((if place.ends_with(&format!(".{method}")) { place.to_owned() } else { format!("{place}.{method}") }, state))
}

pub fn go(output: &str) -> Found {
    let (mut tests, mut package, mut found) = (Vec::new(), Vec::new(), false);
    for line in output.lines() {
        let result = line.trim_start().strip_prefix("--- ").and_then(|rest| rest.split_once(": "));
        if let Some((result, name)) = result.and_then(|(result, rest)| Some((result, rest.rsplit_once(" (")?.0))) {
            let state = [("PASS", State::Passed), ("SKIP", State::Skipped), ("FAIL", State::Failed)]
                .into_iter()
                .find(|(word, _)| *word == result);
            package.extend(state.map(|(_, state)| (name, state)));
        } else if let Some((result @ ("ok  " | "FAIL"), rest)) = line.split_once('\t') {
            let name = clip(rest.split_whitespace().next().unwrap_or_default(), 200);
            found |= !package.is_empty() || rest.ends_with(" failed]");
            let unexplained = result == "FAIL" && package.iter().all(|(_, state)| *state != State::Failed);
            tests.extend(package.drain(..).map(|(test, state)| (format!("{name}.{test}"), state)));
            tests.extend(unexplained.then_some((name, State::Broken)));
        }
    }
    found.then_some(tests)
}

/// The `spec` reporter, which is the default from Node 23.
pub fn node(output: &str) -> Found {
    let (listed, _) = output.split_once("\nℹ tests ")?;
    let (mut tests, mut above) = (Vec::new(), Vec::<(usize, String)>::new());
    for whole in listed.lines() {
        let Some((mark @ ("▶" | "✔" | "✖" | "﹣" | "⚠"), rest)) = whole.trim_start().split_once(' ') else {
            continue;
        };
        let indent = whole.len() - whole.trim_start().len();
        above.retain(|(at, _)| *at < indent);
        match rest.rsplit_once(" (").filter(|(_, time)| time.contains("ms)")) {
            None => above.extend((above.len() < 64).then(|| (indent, clip(rest, 200)))),
            Some((name, time)) => {
                let state = if time.contains('#') { State::Skipped } else { node_state(name, mark != "✖") };
                let path: Vec<_> = above.iter().map(|(_, name)| name.as_str()).chain([name]).collect();
                tests.push((path.join(" > "), state));
            }
        }
    }
    Some(tests)
}
