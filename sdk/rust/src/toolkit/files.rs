//! A model's tools for reading files, editing them and running commands.

use std::collections::BTreeMap;

use serde_json::Value;

use super::shared::{self, standard};
use super::string_list;
use crate::read::{Commit, Excerpt, Passage, Span};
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
    let describe = |(index, path): (usize, &String)| match host_read::read_text(path, None) {
        Ok(file) if index < 4 => format!("From {path}:\n{}\n", head_and_tail(&file.text(), 16_000)),
        _ => format!("Read {path} before you work in its folder.\n"),
    };
    paths.iter().take(50).enumerate().map(describe).collect()
}

/// A hit and the lines around it, as `grep` prints them.
fn format_passage(Passage { hit, before, after }: &Passage) -> String {
    let first = hit.line - before.len() as u32;
    let around = |(line, text): (u32, &String)| format!("{}-{line}-{text}\n", hit.path);
    let mut text: String = (first..).zip(before).map(around).collect();
    let has_context = !(before.is_empty() && after.is_empty());
    text += &format!(
        "[{}] {}:{}: {}\n",
        cite(&hit.uri),
        hit.path,
        hit.line,
        if has_context { &hit.text } else { hit.text.trim() }
    );
    text.extend((hit.line + 1..).zip(after).map(around));
    if has_context { text + "--\n" } else { text }
}

fn search(arguments: &Value) -> Result<String, Error> {
    let lines = arguments["context"].as_u64().map_or(0, |lines| u32::try_from(lines).unwrap_or(u32::MAX));
    let found = host_read::search_with_context(arguments.text("pattern"), arguments["glob"].as_str(), lines)?;
    let hits: String = found.passages.iter().take(MAX_HITS).map(format_passage).collect();
    Ok(match found.passages.len() {
        0 => "no line matches".to_owned(),
        1..=MAX_HITS if !found.truncated => hits,
        _ => hits + "[more lines match; narrow the search]",
    })
}

/// Tools to list, search and read files, and to open evidence. Imports `read`.
pub fn read<'a>() -> [Tool<'a>; 4] {
    [
        standard("list_files", |arguments| overview(arguments.text("glob"))),
        standard("search", search),
        standard("read_file", |arguments| {
            host_read::read_text(arguments.text("path"), Some(span(arguments))).map(format_excerpt)
        }),
        standard("open_evidence", |arguments| {
            let has_lines = !(arguments["first_line"].is_null() && arguments["last_line"].is_null());
            host_read::open(arguments.text("evidence"), has_lines.then(|| span(arguments))).map(format_excerpt)
        }),
    ]
}

fn history(arguments: &Value) -> Result<String, Error> {
    let page = host_read::log(arguments["path"].as_str(), arguments["after"].as_str())?;
    let describe = |Commit { id, author, date, message, paths }: &Commit| {
        format!("{id} {date} {author}\n  {}\n  {}\n", message.lines().next().unwrap_or_default(), paths.join(", "))
    };
    let more = if page.truncated { "[there are older commits]" } else { "[there are no more]" };
    Ok(page.commits.iter().map(describe).collect::<String>() + more)
}

/// Tools to read the history and the dependencies' source, as far as the role's grant allows. Imports `read`.
pub fn extras<'a>() -> Vec<Tool<'a>> {
    let granted = host_read::granted_extras();
    let mut tools = Vec::new();
    if granted.history {
        tools.push(standard("history", history));
        tools.push(standard("show_commit", |arguments| {
            host_read::show(arguments.text("commit"), arguments["path"].as_str(), Some(span(arguments)))
                .map(format_excerpt)
        }));
    }
    if !granted.dependencies.is_empty() {
        tools.push(standard("dependency_folders", move |_| Ok(granted.dependencies.join("\n"))));
    }
    tools
}

fn replace(arguments: &Value) -> Result<String, Error> {
    let [path, old_text, new_text] = ["path", "old_text", "new_text"].map(|key| arguments.text(key));
    if arguments["all"] != true {
        return host_write::replace(path, old_text, new_text).map(|()| "done".to_owned());
    }
    let files = host_write::replace_all(path, old_text, new_text, arguments["whole_words"] == true)?;
    Ok(files.iter().map(|file| format!("{}: {} replaced\n", file.path, file.count)).collect())
}

/// The tool that makes a file executable. Imports `write`.
pub fn modes<'a>() -> [Tool<'a>; 1] {
    [standard("set_executable", |arguments| {
        host_write::set_executable(arguments.text("path"), arguments["executable"] == true).map(|()| "done")
    })]
}

/// Tools to edit the draft. Imports `write`.
pub fn write<'a>() -> [Tool<'a>; 4] {
    let edit = |name, apply: fn(&Value) -> Result<(), Error>| {
        standard(name, move |arguments| apply(arguments).map(|()| "done"))
    };
    [
        standard("replace", replace),
        edit("write_file", |arguments| host_write::write_text(arguments.text("path"), arguments.text("content"))),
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
