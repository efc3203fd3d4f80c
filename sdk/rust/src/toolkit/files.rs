//! `read`, `write` and `exec`.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{fields, owned};
use crate::read::{Excerpt, Span};
use crate::{
    CommandOutput, Error, Fields, Step, Tool, all_files, cite, exec as host_exec, head_and_tail, parse, read as host,
    write as draft,
};

const LINES: u32 = 600;
const EXCERPT_BYTES: usize = 30_000;
const MAX_PATHS: usize = 300;
const MAX_HITS: usize = 100;
const PATH: (&str, &str, &str) = ("path", "string", "From the top of the repository, like src/main.py.");
const SPAN: [(&str, &str, &str); 2] = [("first_line?", "integer", "From 1."), ("last_line?", "integer", "Inclusive.")];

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

pub fn read<'a>() -> [Tool<'a>; 4] {
    let glob = ("glob?", "string", "Like src/** or *.py; all files if left out.");
    let search = |arguments: &Value| {
        let found = host::search(arguments.text("pattern"), arguments["glob"].as_str())?;
        let hits: String = found
            .hits
            .iter()
            .take(MAX_HITS)
            .map(|hit| format!("[{}] {}:{}: {}\n", cite(&hit.uri), hit.path, hit.line, hit.text.trim()))
            .collect();
        let note = if found.hits.len() > MAX_HITS {
            "[more lines match; narrow the search]"
        } else if hits.is_empty() {
            "no line matches"
        } else {
            ""
        };
        Ok(hits + note)
    };
    let open = |arguments: &Value| {
        let lines =
            (arguments.get("first_line").is_some() || arguments.get("last_line").is_some()).then(|| span(arguments));
        host::open(arguments.text("evidence"), lines).map(numbered).into()
    };
    [
        Tool::new("list_files", "List the repository's files.", fields(&[glob]), |arguments| {
            overview(arguments.text("glob")).into()
        }),
        Tool::new(
            "search",
            "Find the lines that match a regular expression. Start it with (?i) to ignore case.",
            fields(&[("pattern", "string", "With no look-around."), glob]),
            move |arguments| search(arguments).into(),
        ),
        Tool::new(
            "read_file",
            "Read a file, or a range of its lines. The numbers and the tab after them are not part of it.",
            fields(&[PATH, SPAN[0], SPAN[1]]),
            |arguments| host::read_file(arguments.text("path"), Some(span(arguments))).map(numbered).into(),
        ),
        Tool::new(
            "open_evidence",
            "Read what a piece of evidence points to, such as all of a command's output.",
            fields(&[("evidence", "evidence", ""), SPAN[0], SPAN[1]]),
            open,
        ),
    ]
}

pub fn write<'a>() -> [Tool<'a>; 4] {
    let done = |result: Result<(), Error>| Step::from(result.map(|()| "done"));
    let replacement = [
        PATH,
        ("old_text", "string", "Exactly as it is in the file, where it must occur once."),
        ("new_text", "string", "What takes its place."),
    ];
    [
        Tool::new(
            "replace",
            "Change one place in a file. Use this for every edit to a file that exists.",
            fields(&replacement),
            move |arguments| {
                done(draft::replace(arguments.text("path"), arguments.text("old_text"), arguments.text("new_text")))
            },
        ),
        Tool::new(
            "write_file",
            "Make a file, or overwrite all of one.",
            fields(&[PATH, ("content", "string", "The whole file.")]),
            move |arguments| done(draft::write_file(arguments.text("path"), arguments.text("content").as_bytes())),
        ),
        Tool::new(
            "rename_file",
            "Move a file.",
            fields(&[PATH, ("new_path", "string", "Where it goes.")]),
            move |arguments| done(draft::rename(arguments.text("path"), arguments.text("new_path"))),
        ),
        Tool::new("remove_file", "Delete a file.", fields(&[PATH]), move |arguments| {
            done(draft::remove(arguments.text("path")))
        }),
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
    let about = format!(
        "Run a command on a throwaway copy of the files, with your edits and no network. What it writes is lost. The commands:{listed}"
    );
    let mut schema = fields(&[
        ("command", "string", "Its name."),
        ("args?", "string[]", "Words to add to its command line, such as one test's path. No shell reads them."),
    ]);
    schema["properties"]["command"]["enum"] = commands.iter().map(|command| command.name.as_str()).collect();
    (!commands.is_empty()).then(|| {
        Tool::new("run", &about, schema, |arguments| {
            host_exec::exec(arguments.text("command"), &owned(arguments, "args")).map(printed).into()
        })
    })
}
