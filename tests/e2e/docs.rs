//! The docs are true: each page's commands give the output that it shows, and the reference has every key.

use std::collections::BTreeSet;

use regex::Regex;

use crate::harness::*;

fn page(name: &str) -> String {
    std::fs::read_to_string(checkout().join("docs").join(name)).unwrap()
}

/// Printed before each of a page's commands.
const MARK: &str = "--- the next command ---";

/// A page's steps as one shell script, and each of its commands with the lines that it shows.
fn steps(name: &str) -> (String, Vec<(String, Vec<String>)>) {
    let fences = Regex::new(r"(?s)(?:`([^`\n]+)`:\n\n)?```(\w+)\n(.*?)```").unwrap();
    let (mut script, mut commands) = ("exec 2>&1\n".to_owned(), Vec::<(String, Vec<String>)>::new());
    for fence in fences.captures_iter(&page(name)) {
        if &fence[2] == "text" {
            continue;
        }
        if &fence[2] != "console" {
            script += &format!("cat > {} <<'END'\n{}END\n", &fence[1], &fence[3]);
            continue;
        }
        for line in fence[3].lines() {
            match line.strip_prefix("$ ") {
                Some(command) => {
                    script += &format!("status=$?; echo '{MARK}'; (exit $status); {command}\n");
                    commands.push((command.to_owned(), Vec::new()));
                }
                None => commands.last_mut().unwrap().1.push(line.to_owned()),
            }
        }
    }
    (script + "true", commands)
}

/// A line without what differs from one run or machine to the next.
fn steady(line: &str) -> String {
    let varying = Regex::new(
        r"SHA256:\S+|\b\d{8}-\d{6}-[0-9a-f]{8}\b|\b[0-9a-f]{7,}\b|\b(\d+m )?\d+(\.\d)?s\b|bubblewrap|Landlock",
    )
    .unwrap();
    varying.replace_all(line, "_").split_whitespace().collect::<Vec<_>>().join(" ")
}

/// `...` stands for any number of lines.
fn fits(shown: &[String], printed: &[String]) -> bool {
    match shown {
        [] => printed.is_empty(),
        [first, rest @ ..] if first == "..." => (0..=printed.len()).any(|skipped| fits(rest, &printed[skipped..])),
        [first, rest @ ..] => printed.first() == Some(first) && fits(rest, &printed[1..]),
    }
}

#[test]
fn the_tutorials_commands_print_what_it_shows() {
    follow("tutorial.md", World::folder(&[]));
}

#[test]
fn the_operators_commands_print_what_their_page_shows() {
    follow("operators.md", World::folder(&[]));
}

#[test]
#[ignore = "installs a toolchain"]
fn the_guides_verifier_builds_and_does_what_its_page_shows() {
    follow("first-verifier.md", crate::authoring::with_toolchains(World::folder(&[])));
}

fn follow(name: &str, world: World) {
    let (script, commands) = steps(name);
    assert!(commands.len() > 5, "the page's commands were not found");
    let bin = std::path::Path::new(REMIT).parent().unwrap().display();
    let identity = world.save("gitconfig", "[user]\nname = Test\nemail = test@localhost\n");
    let mut shell = world.program("sh");
    shell
        .args(["-c", &script])
        .env("PATH", format!("{bin}:{}", std::env::var("PATH").unwrap()))
        .env("GIT_CONFIG_GLOBAL", identity);
    let printed = succeed(&mut shell).replace(world.repo.to_str().unwrap(), "/tmp");
    let outputs: Vec<_> = printed.split(MARK).skip(1).collect();
    assert_eq!(outputs.len(), commands.len(), "{printed}");
    for ((command, shown), output) in commands.iter().zip(outputs) {
        // A busy machine adds lines that say it is still at work.
        let lines = output.trim_matches('\n').lines().filter(|line| !line.contains("still running after"));
        let shown: Vec<_> = shown.iter().map(|line| steady(line)).collect();
        assert!(fits(&shown, &lines.map(steady).collect::<Vec<_>>()), "`{command}` now prints:{output}");
    }
}

#[test]
fn the_team_files_reference_has_a_row_for_each_key() {
    fn keys(schema: &Value, found: &mut Vec<String>) {
        found.extend(schema["properties"].as_object().into_iter().flat_map(|properties| properties.keys().cloned()));
        schema["definitions"].as_object().into_iter().flatten().for_each(|(_, table)| keys(table, found));
    }
    let mut found = Vec::new();
    keys(&World::folder(&[]).remit(&["schema"]).json(), &mut found);
    assert!(found.len() > 80, "{found:?}");
    let reference = page("team-file.md");
    for key in &found {
        // Several tables can have a key of one name, and each needs its row.
        let (rows, tables) =
            (reference.matches(&format!("\n| `{key}` |")).count(), found.iter().filter(|other| *other == key).count());
        assert!(rows >= tables, "`{key}` is in {tables} tables, and has {rows} rows");
    }
}

/// The names of this binary's tests, with the ignored ones.
fn test_names() -> BTreeSet<String> {
    let listed = succeed(std::process::Command::new(std::env::current_exe().unwrap()).arg("--list"));
    listed.lines().filter_map(|line| line.strip_suffix(": test")).map(str::to_owned).collect()
}

#[test]
fn each_listed_attempt_names_a_guarantee_and_a_test() {
    let (security, listing, tests) = (page("security.md"), page("attempts.md"), test_names());
    let numbered_row = Regex::new(r"(?m)^\| (\d+) \|").unwrap();
    let guarantees: BTreeSet<_> = numbered_row.captures_iter(&security).map(|row| row[1].to_owned()).collect();

    let is_heading = |line: &str| line.starts_with("| Attempt |") || line.starts_with("|---");
    let (mut attempts, mut tried) = (BTreeSet::new(), BTreeSet::new());
    for row in listing.lines().filter(|line| line.starts_with('|') && !is_heading(line)) {
        let cells: Vec<_> = row.trim_matches('|').split('|').map(str::trim).collect();
        let [attempt, _, guarantee, test] = cells[..] else { panic!("not four cells: {row}") };
        assert!(attempts.insert(attempt), "this attempt is listed twice: {attempt}");
        assert!(guarantees.contains(guarantee), "security.md has no guarantee {guarantee}: {row}");
        tried.insert(guarantee.to_owned());

        let test = test.trim_matches('`');
        let is_compiled = cfg!(feature = "fleet") || !test.starts_with("fleet::");
        assert!(!is_compiled || tests.contains(test), "there is no test `{test}`");
    }
    assert!(attempts.len() >= 100, "only {} attempts are listed", attempts.len());
    assert_eq!(tried, guarantees, "each guarantee needs an attempt");
}
