//! JUnit XML.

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
        return Err("it is XML, but not JUnit's".into());
    }
    Ok(document.descendants().filter(|node| node.has_tag_name("testcase")).map(test).collect())
}

/// A report among a command's other output.
pub fn parse_printed(output: &str) -> Option<Report> {
    let last = output.rfind("</testsuite")?;
    parse(output.get(output.find("<testsuite")?..=last + output[last..].find('>')?)?).ok()
}

/// The parser recurses. This counts no fewer levels than there are.
fn too_deep(text: &str) -> bool {
    let (mut depth, mut rest) = (0_usize, text);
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

fn test(case: Node) -> (String, TestState) {
    let [class, name, file] = ["classname", "name", "file"].map(|key| case.attribute(key).unwrap_or_default());
    let child = |tag| case.children().find(|child| child.has_tag_name(tag));
    let is_missing = |skipped: Node| skipped.attribute("message") == Some("Unable to find executable");
    // Vitest and Node give a file that fails to load as a test with the file's name.
    let is_file = is_script(name) && (class == name || class == "test" || class.is_empty());
    let state = match child("error").or_else(|| child("failure")) {
        Some(error) if error.attribute("message") == Some("collection failure") || is_file => TestState::Broken,
        Some(_) => TestState::Failed,
        None if child("skipped").is_some_and(is_missing) => TestState::Failed,
        None if child("skipped").is_some() || case.attribute("status") == Some("disabled") => TestState::Skipped,
        None => TestState::Passed,
    };
    // Pytest's own name for a test is its file, its classes and its function.
    let module = file.strip_suffix(".py").map(|stem| stem.replace('/', "."));
    let classes =
        module.and_then(|module| class.strip_prefix(&module)).filter(|rest| rest.is_empty() || rest.starts_with('.'));
    match classes {
        Some(classes) => (format!("{file}{}::{name}", classes.replace('.', "::")), state),
        // CTest gives each name twice, and a status.
        None if class.is_empty() || is_file || (class == name && case.has_attribute("status")) => {
            (name.to_owned(), state)
        }
        None => (format!("{class}::{name}"), state),
    }
}
