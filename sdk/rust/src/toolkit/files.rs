//! `read`, `write` and `exec`.

use std::collections::BTreeMap;

use serde_json::Value;

use super::owned;
use super::shared::{self, standard};
use crate::read::{Excerpt, Span};
use crate::{
    CommandOutput, Error, Fields, Tool, all_files, cite, exec as host_exec, head_and_tail, parse, read as host,
    write as draft,
};

const LINES: u32 = 600;
const EXCERPT_BYTES: usize = 30_000;
const MAX_PATHS: usize = 300;
const MAX_HITS: usize = 100;

fn span(arguments: &Value) -> Span {
    let line = |key: &str| arguments[key].as_u64().map(|line| line.min(u64::from(u32::MAX)) as u32);
    let first_line = line("first_line").unwrap_or(1);
    Span { first_line, last_line: line("last_line").unwrap_or(first_line.saturating_add(LINES - 1)) }
}

/// Numbered lines, and where to go on if there are more.
fn numbered(excerpt: Excerpt) -> String {
    let name = excerpt.path.as_deref().unwrap_or("output");
    if excerpt.bytes.contains(&0) {
        return format!("{name} is not text");
    }
    let (mut shown, mut last) = (String::new(), excerpt.first_line - 1);
    for line in excerpt.text().lines() {
        if shown.len() > EXCERPT_BYTES {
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

/// The paths that match, or their folders with counts where there are many.
pub fn overview(glob: &str) -> Result<String, Error> {
    let paths = all_files(glob)?;
    let at_depth = |depth: usize| {
        let mut counts: BTreeMap<&str, usize> = BTreeMap::new();
        paths.iter().for_each(|path| {
            *counts.entry(path.match_indices('/').nth(depth).map_or(path, |(end, _)| &path[..=end])).or_default() += 1
        });
        counts
    };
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
    let one = |(index, path): (usize, &String)| match host::read_file(path, None) {
        Ok(file) if index < 4 => format!("From {path}:\n{}\n", head_and_tail(&file.text(), 16_000)),
        _ => format!("Read {path} before you work in its folder.\n"),
    };
    paths.iter().take(50).enumerate().map(one).collect()
}

fn search(arguments: &Value) -> Result<String, Error> {
    let found = host::search(arguments.text("pattern"), arguments["glob"].as_str())?;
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

pub fn read<'a>() -> [Tool<'a>; 4] {
    [
        standard("list_files", |arguments| overview(arguments.text("glob"))),
        standard("search", search),
        standard("read_file", |arguments| host::read_file(arguments.text("path"), Some(span(arguments))).map(numbered)),
        standard("open_evidence", |arguments| {
            let has_lines = !(arguments["first_line"].is_null() && arguments["last_line"].is_null());
            host::open(arguments.text("evidence"), has_lines.then(|| span(arguments))).map(numbered)
        }),
    ]
}

pub fn write<'a>() -> [Tool<'a>; 4] {
    let edit =
        |name, act: fn(&Value) -> Result<(), Error>| standard(name, move |arguments| act(arguments).map(|()| "done"));
    [
        edit("replace", |given| draft::replace(given.text("path"), given.text("old_text"), given.text("new_text"))),
        edit("write_file", |given| draft::write_file(given.text("path"), given.text("content").as_bytes())),
        edit("rename_file", |given| draft::rename(given.text("path"), given.text("new_path"))),
        edit("remove_file", |given| draft::remove(given.text("path"))),
    ]
}

pub(super) fn printed(output: CommandOutput) -> String {
    let ending = output.exit_code.map_or_else(
        || if output.timed_out { "timed out" } else { "was killed" }.to_owned(),
        |code| format!("exited with {code}"),
    );
    let tests = parse(&output.tests);
    let red: Vec<_> = tests.texts("failed").into_iter().chain(tests.texts("broken")).collect();
    let counted = if tests["reported"] == true {
        format!("; {} passed, {} failed {}", tests["passed"], red.len(), red[..red.len().min(20)].join(", "))
    } else {
        String::new()
    };
    format!("[{}] It {ending}{counted}\n{}", cite(&output.uri), head_and_tail(&output.text, 12_000))
}

/// None, for a role whose grant has no command.
pub fn exec<'a>() -> Option<Tool<'a>> {
    let commands = host_exec::commands();
    let listed: String = commands
        .iter()
        .map(|command| {
            format!("\n- {}: {}{}", command.name, command.about, if command.takes_args { " (takes args)" } else { "" })
        })
        .collect();
    let (about, mut schema) = (format!("{}{listed}", shared::about("run")), shared::parameters("run"));
    schema["properties"]["command"]["enum"] = commands.iter().map(|command| command.name.as_str()).collect();
    (!commands.is_empty()).then(|| {
        Tool::new("run", &about, schema, |arguments| {
            host_exec::exec(arguments.text("command"), &owned(arguments, "args")).map(printed).into()
        })
    })
}
