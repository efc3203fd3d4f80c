//! Parses JUnit XML.

use anyhow::Result;
use remit_core::checks::TestState;
use roxmltree::{Document, Node};

use super::{File, Report, is_script};

const MAX_DEPTH: usize = 100;

pub fn parse_file(file: &File) -> Result<Report> {
    parse(&file.text).map_err(|cause| file.unreadable(cause))
}

fn parse(text: &str) -> Result<Report, String> {
    if too_deep(text) {
        return Err(format!("it is nested more than {MAX_DEPTH} deep"));
    }
    let document = Document::parse(text.trim_start()).map_err(|error| format!("it is not XML: {error}"))?;
    if !document.root_element().tag_name().name().starts_with("testsuite") {
        return Err("it is XML, but not JUnit XML".into());
    }
    Ok(document.descendants().filter(|node| node.has_tag_name("testcase")).map(parse_test_case).collect())
}

/// Finds and parses a report within a command's other output.
pub fn parse_printed(output: &str) -> Option<Report> {
    let start = output.find("<testsuite")?;
    let last_tag = output.rfind("</testsuite")?;
    let end = last_tag + output[last_tag..].find('>')?;
    parse(output.get(start..=end)?).ok()
}

/// Guards the recursive XML parser against deep nesting. This may overestimate the depth, but never underestimates it.
fn too_deep(text: &str) -> bool {
    let mut depth = 0_usize;
    let mut rest = text;
    while let Some((_, tag)) = rest.split_once('<') {
        let skip = |end| tag.split_once(end).map_or("", |(_, after): (&str, &str)| after);
        rest = tag;
        match tag.as_bytes() {
            [b'!', b'[', ..] => rest = skip("]]>"),
            [b'!', ..] => rest = skip("-->"),
            [b'?', ..] => rest = skip("?>"),
            [b'/', ..] => depth = depth.saturating_sub(1),
            _ => depth += usize::from(!closes_itself(tag)),
        }
        if depth > MAX_DEPTH {
            return true;
        }
    }
    false
}

/// Whether the tag that starts here ends with `/>`. A `>` within quotes doesn't end it.
fn closes_itself(tag: &str) -> bool {
    let mut quote = None;
    let end = tag.find(|c| {
        if matches!(c, '"' | '\'') && quote.is_none_or(|open| open == c) {
            quote = quote.xor(Some(c));
        }
        c == '<' || (c == '>' && quote.is_none())
    });
    end.is_some_and(|end| tag[..end].ends_with('/'))
}

fn parse_test_case(case: Node) -> (String, TestState) {
    let [class, name, file] = ["classname", "name", "file"].map(|key| case.attribute(key).unwrap_or_default());
    let child = |tag| case.children().find(|child| child.has_tag_name(tag));
    let is_missing = |skipped: Node| skipped.attribute("message") == Some("Unable to find executable");
    // Vitest and Node report a file that fails to load as a test with the file's name.
    let is_file = is_script(name) && (class == name || class == "test" || class.is_empty());
    let state = match child("error").or_else(|| child("failure")) {
        Some(error) if error.attribute("message") == Some("collection failure") || is_file => TestState::Broken,
        Some(_) => TestState::Failed,
        None if child("skipped").is_some_and(is_missing) => TestState::Failed,
        None if child("skipped").is_some() || case.attribute("status") == Some("disabled") => TestState::Skipped,
        None => TestState::Passed,
    };
    // Pytest names a test by its file, its classes and its function, so the same name is built here.
    let module = file.strip_suffix(".py").map(|stem| stem.replace('/', "."));
    let classes =
        module.and_then(|module| class.strip_prefix(&module)).filter(|rest| rest.is_empty() || rest.starts_with('.'));
    match classes {
        Some(classes) => (format!("{file}{}::{name}", classes.replace('.', "::")), state),
        // CTest repeats the name as the class, and can be recognized by its `status` attribute.
        None if class.is_empty() || is_file || (class == name && case.has_attribute("status")) => {
            (name.to_owned(), state)
        }
        None => (format!("{class}::{name}"), state),
    }
}
