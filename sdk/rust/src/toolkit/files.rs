//! A model's tools for reading files, editing them and running commands.

use std::collections::BTreeMap;

use serde_json::Value;

use super::shared::{self, standard};
use super::string_list;
use crate::read::{Excerpt, Span};
use crate::{
    CommandOutput, Error, Fields, Tool, all_files, cite, exec as host_exec, head_and_tail, parse, read as host_read,
    write as host_write,
};

const DEFAULT_LINES: u32 = 600;
const MAX_EXCERPT_BYTES: usize = 30_000;
const MAX_PATHS: usize = 300;
const MAX_HITS: usize = 100;

/// The lines that a model asked for.
fn span(arguments: &Value) -> Span {
    let line = |key: &str| arguments[key].as_u64().map(|line| line.min(u64::from(u32::MAX)) as u32);
    let first_line = line("first_line").unwrap_or(1);
    Span { first_line, last_line: line("last_line").unwrap_or(first_line.saturating_add(DEFAULT_LINES - 1)) }
}

/// Numbers an excerpt's lines, and says where to continue if there are more.
fn format_excerpt(excerpt: Excerpt) -> String {
    let name = excerpt.path.as_deref().unwrap_or("output");
    if excerpt.bytes.contains(&0) {
        return format!("{name} is not text");
    }
    let mut shown = String::new();
    let mut last = excerpt.first_line - 1;
    for line in excerpt.text().lines() {
        if shown.len() > MAX_EXCERPT_BYTES {
            break;
        }
        last += 1;
        shown += &format!("{last}\t{}\n", head_and_tail(line, 2000));
    }
    let more =
        if last < excerpt.total_lines { format!("[more follows: first_line {}]", last + 1) } else { String::new() };
    format!(
        "[{}] {name}, lines {}-{last} of {}\n{shown}{more}",
        cite(&excerpt.uri),
        excerpt.first_line,
        excerpt.total_lines
    )
}

/// Lists the paths that match a glob. If there are too many, lists their folders with a count for each.
pub fn overview(glob: &str) -> Result<String, Error> {
    let paths = all_files(glob)?;
    let at_depth = |depth: usize| {
        let mut counts: BTreeMap<&str, usize> = BTreeMap::new();
        for path in &paths {
            let entry = match path.match_indices('/').nth(depth) {
                Some((slash, _)) => &path[..=slash],
                None => path,
            };
            *counts.entry(entry).or_default() += 1;
        }
        counts
    };
    // Use the most detailed listing that is short enough.
    let counts =
        [64, 3, 2, 1].into_iter().map(at_depth).find(|counts| counts.len() <= MAX_PATHS).unwrap_or_else(|| at_depth(0));
    let lines = counts.iter().take(MAX_PATHS).map(|(path, count)| {
        if path.ends_with('/') { format!("{path} ({count} files)\n") } else { format!("{path}\n") }
    });
    Ok(format!("{}{} files in all", lines.collect::<String>(), paths.len()))
}

/// The repository's instructions for agents: its `AGENTS.md` files, the outermost first.
pub fn guidance() -> String {
    let mut paths = all_files("**/AGENTS.md").unwrap_or_default();
    paths.sort_by_key(String::len);
    let describe = |(index, path): (usize, &String)| match host_read::read_file(path, None) {
        Ok(file) if index < 4 => format!("From {path}:\n{}\n", head_and_tail(&file.text(), 16_000)),
        _ => format!("Read {path} before you work in its folder.\n"),
    };
    paths.iter().take(50).enumerate().map(describe).collect()
}

fn search(arguments: &Value) -> Result<String, Error> {
    let found = host_read::search(arguments.text("pattern"), arguments["glob"].as_str())?;
    let hits: String = found
        .hits
        .iter()
        .take(MAX_HITS)
        .map(|hit| format!("[{}] {}:{}: {}\n", cite(&hit.uri), hit.path, hit.line, hit.text.trim()))
        .collect();
    Ok(match found.hits.len() {
        0 => "no line matches".to_owned(),
        1..=MAX_HITS => hits,
        _ => hits + "[more lines match; narrow the search]",
    })
}

/// Tools to list, search and read files, and to open evidence. Imports `read`.
pub fn read<'a>() -> [Tool<'a>; 4] {
    [
        standard("list_files", |arguments| overview(arguments.text("glob"))),
        standard("search", search),
        standard("read_file", |arguments| {
            host_read::read_file(arguments.text("path"), Some(span(arguments))).map(format_excerpt)
        }),
        standard("open_evidence", |arguments| {
            let has_lines = !(arguments["first_line"].is_null() && arguments["last_line"].is_null());
            host_read::open(arguments.text("evidence"), has_lines.then(|| span(arguments))).map(format_excerpt)
        }),
    ]
}

/// Tools to edit the draft. Imports `write`.
pub fn write<'a>() -> [Tool<'a>; 4] {
    let edit = |name, apply: fn(&Value) -> Result<(), Error>| {
        standard(name, move |arguments| apply(arguments).map(|()| "done"))
    };
    [
        edit("replace", |arguments| {
            host_write::replace(arguments.text("path"), arguments.text("old_text"), arguments.text("new_text"))
        }),
        edit("write_file", |arguments| {
            host_write::write_file(arguments.text("path"), arguments.text("content").as_bytes())
        }),
        edit("rename_file", |arguments| host_write::rename(arguments.text("path"), arguments.text("new_path"))),
        edit("remove_file", |arguments| host_write::remove(arguments.text("path"))),
    ]
}

/// Describes how a command ended, which tests failed, and what it printed.
pub(super) fn format_output(output: CommandOutput) -> String {
    let ending = match output.exit_code {
        Some(code) => format!("exited with {code}"),
        None if output.timed_out => "timed out".to_owned(),
        None => "was killed".to_owned(),
    };
    let tests = parse(&output.tests);
    let failed: Vec<_> = tests.texts("failed").into_iter().chain(tests.texts("broken")).collect();
    let test_summary = if tests["reported"] == true {
        format!("; {} passed, {} failed {}", tests["passed"], failed.len(), failed[..failed.len().min(20)].join(", "))
    } else {
        String::new()
    };
    format!("[{}] It {ending}{test_summary}\n{}", cite(&output.uri), head_and_tail(&output.text, 12_000))
}

/// The tool that runs commands, or `None` if the role's grant has no command. Imports `exec`.
pub fn exec<'a>() -> Option<Tool<'a>> {
    let commands = host_exec::commands();
    if commands.is_empty() {
        return None;
    }
    let listed: String = commands
        .iter()
        .map(|command| {
            format!("\n- {}: {}{}", command.name, command.about, if command.takes_args { " (takes args)" } else { "" })
        })
        .collect();
    let about = format!("{}{listed}", shared::about("run"));
    let mut schema = shared::parameters("run");
    schema["properties"]["command"]["enum"] = commands.iter().map(|command| command.name.as_str()).collect();
    Some(Tool::new("run", &about, schema, |arguments| {
        host_exec::exec(arguments.text("command"), &string_list(arguments, "args")).map(format_output).into()
    }))
}
