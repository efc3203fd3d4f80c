//! Each stated limit, tried just above it and, where that is cheap, at it. `tried.toml` says which test tries which.
//!
//! A slow test has `on_request` in its name, and `make test-limits` runs it.

mod commands;
mod components;
mod files;
#[cfg(feature = "fleet")]
mod fleet;
mod inputs;
mod models;
mod network;
mod questions;
mod reports;
mod repositories;
mod server;
mod surveys;
mod tasks;
mod ten_times;
mod tried;

use crate::harness::*;

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;

/// The lines that `line` makes of the numbers below `count`.
fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(|number| line(number) + "\n").collect()
}

/// The names `{prefix}0`, `{prefix}1` and so on.
fn names(prefix: &str, count: usize) -> Vec<String> {
    (0..count).map(|number| format!("{prefix}{number}")).collect()
}

/// A step in which `$big` is a text of this length. Its value is a list of one, which leaves the text out.
fn with_big(bytes: usize, step: Value) -> Value {
    json!(["each", 1, [["let", "big", ["big", bytes]], step]])
}

#[track_caller]
fn assert_taken(answer: &Value) {
    assert!(!answer.to_string().contains("\"message\":"), "refused: {:.1000}", answer.to_string());
}

/// The value of each step of a role that may read everything.
fn reader_sees(world: &World, script: Value) -> Value {
    world
        .run(&team(&[("lead", puppet("reader", "lead", script).with("tools.read", json!({ "history": true })))]))
        .seen()
}

/// A coder that takes these steps as `t1`, and then fails. `["exec", "sh", [LINE]]` runs a line.
fn lone_coder(steps: Value) -> Value {
    team(&[("coder", puppet("writer", "code", json!([["if", true, steps], ["fail", "done"]])))])
        .with("checks.tests.command", "true")
        .with("commands.sh", json!({ "command": "sh -c", "args": true }))
}

/// A role that may use this model, and these origins and MCP tools.
fn online(script: Value, model: Value, origins: Value, mcp: Value) -> Value {
    team(&[("scout", puppet("online", "look", script).with("tools.fetch", origins).with("tools.mcp", mcp))])
        .with("models.default", model)
}

/// A model's table, for a team that never calls it.
fn unused_model() -> Value {
    crate::harness::server::Server::start(|_| crate::harness::server::refusal(400, "Unused."))
        .table(wire::Wire::Completions)
}

/// A `[people]` table, in which each has a key of their own.
fn people(count: usize) -> Value {
    use base64::Engine;
    let person = |number: usize| {
        let key =
            [&b"\0\0\0\x0bssh-ed25519\0\0\0\x20"[..], &remit_core::types::Digest::of(number.to_string()).0].concat();
        (format!("person{number}"), format!("ssh-ed25519 {}", base64::engine::general_purpose::STANDARD.encode(key)))
    };
    (0..count).map(person).collect()
}

/// Adds commits to a branch that starts at `main`. `commit` gives each one's message and its files.
fn add_commits(world: &World, branch: &str, count: usize, commit: impl Fn(usize) -> (String, Vec<(String, String)>)) {
    let data = |text: &str| format!("data {}\n{text}\n", text.len());
    let start = format!("reset refs/heads/{branch}\nfrom {}\n\n", world.git(&["rev-parse", "main"]));
    let commits = lines(count, |number| {
        let (message, files) = commit(number);
        let files: String =
            files.iter().map(|(path, text)| format!("M 100644 inline {path}\n{}", data(text))).collect();
        let committer = format!("Test <test@localhost> {} +0000", 1_700_000_000 + number);
        format!("commit refs/heads/{branch}\ncommitter {committer}\n{}{files}", data(&message))
    });
    let stream = std::fs::File::open(world.save("commits", start + &commits)).unwrap();
    succeed(world.program("git").args(["fast-import", "--quiet"]).stdin(stream));
}

/// A file of zeros that takes no room on the disk.
fn put_sparse(world: &World, path: &str, bytes: usize) {
    std::fs::File::create(world.repo.join(path)).unwrap().set_len(bytes as u64).unwrap();
}

/// The last run's HTML report.
fn report(world: &World) -> String {
    world.remit(&["report", "last", "-o", "-"]).exits(0).stdout
}

/// Why the role's attempt failed. That ends its agent alone, and the next bidder does the task.
fn ended_by(name: &str, script: Value, adjust: impl Fn(Value) -> Value) -> String {
    let world = World::new(&[("a", "a")]);
    let roles =
        [("wild", puppet(name, "work", script).with("config.cost", 0)), ("tame", puppet("bare", "work", json!([])))];
    let report = &world.run(&adjust(talkers(json!([["order", { "job": "work" }]]), &roles))).seen()[0];
    assert_eq!((&report["status"], &report["detail"]["role"]), (&json!("achieved"), &json!("tame")), "{report}");
    world.failures().remove(0)
}

#[test]
fn an_endless_loop_or_sleep_meets_the_watchdog() {
    for step in [json!(["spin"]), json!(["sleep", 99_999_999])] {
        assert_has(ended_by("bare", json!([step]), |team| team.with("jobs.work.quiet", "4s")), "it was quiet for 4s");
    }
}

#[test]
fn a_role_that_keeps_talking_meets_its_deadline() {
    let script = json!([["each", 100_000, [["progress", "nearly there"], ["sleep", 20]]]]);
    assert_has(ended_by("bare", script, |team| team.with("jobs.work.budget.time", "5s")), "it ran out of time (5s");
}

#[test]
fn memory_stack_and_output_are_capped() {
    assert_has(
        ended_by("bare", json!([["hog"]]), |team| team.with("limits.memory", "64MiB")),
        "more than 64 MiB of memory",
    );
    assert_has(ended_by("bare", json!([["recurse"]]), |team| team), "its stack overflowed");
    assert_has(ended_by("bare", json!([["flood"]]), |team| team), "it printed more than 16 MiB");
}

#[test]
fn a_panic_comes_back_with_its_message_and_backtrace() {
    let reason = ended_by("bare", json!([["panic", "out of cheese"]]), |team| team);
    assert_has(&reason, "out of cheese");
    assert_has(&reason, "at remit_puppets::mischief::step");
}

#[test]
fn floods_of_mail_and_records_are_capped() {
    let mail = json!([["each", 1000, [["request", "creditor", "note", {}]]]]);
    assert_has(ended_by("reader", mail, |team| team.with("limits.envelopes", 50)), "more than 50 envelopes");
    for script in [json!([["each", 1000, [["progress", "x"]]]]), json!([["watch-clock"]])] {
        assert_has(ended_by("bare", script, |team| team.with("limits.calls", 100)), "more than 100 host calls");
    }
    let bulk = json!([["let", "big", ["big", 100_000]], ["each", 100, [["check-output", "$big"]]]]);
    assert_has(ended_by("bare", bulk, |team| team.with("limits.journal", "1MiB")), "came to more than 1 MiB");
}

#[test]
fn a_huge_argument_or_output_is_refused() {
    assert_has(ended_by("bare", json!([["huge", 40 << 20]]), |team| team), "more than 32 MiB in one call");
    assert_has(
        ended_by("bare", json!([["let", "big", ["big", 9 << 20]], ["return", "$big"]]), |team| team),
        "the limit is 8 MiB",
    );
    let deep = (0..70).fold(json!(1), |inner, _| json!([inner]));
    assert_has(ended_by("bare", json!([["return", deep]]), |team| team), "nested more than 64 deep");
}

#[test]
fn files_patterns_and_arguments_have_limits() {
    let world = shop();
    world.put("large", vec![b'x'; (16 << 20) + 1]);
    world.put("long", "line\n".repeat(300_000));
    world.commit();
    let script = json!([
        ["read", "large"],
        ["let", "big", ["big", (16 << 20) + 1]],
        ["write", "new", "$big"],
        ["write", "n".repeat(256), ""],
        ["search", "(a{999}){999}"],
        ["search", "a".repeat(9000)],
        ["exec", "dev-tests", vec!["a"; 257]],
        ["exec", "other"],
        ["read", "long"],
        ["search", "line"],
        ["fail", "done"]
    ]);
    world.run(&shop_team(json!([["order", { "job": "code", "script": script }]]))).exits(1);
    let refusals: Vec<_> = world.records("call").into_iter().filter(|call| call.get("error").is_some()).collect();
    assert_eq!(
        each(&refusals, "/error/code"),
        json!(["too-large", "too-large", "too-large", "invalid", "too-large", "too-large", "denied"])
    );
    assert_eq!(world.calls("t2", "read.read-file")[1]["truncated"], true);
    assert_eq!(list(&world.calls("t2", "read.search")[2]["hits"]).len(), 1000);
}

#[test]
fn a_bid_that_hangs_traps_or_calls_a_tool_declines() {
    let world = World::new(&[]);
    let bidder = |bid: Value| puppet("reader", "work", json!([])).with("config.bid", bid.to_string());
    let roles = [
        ("hangs", bidder(json!([["spin"]]))),
        ("pries", bidder(json!([["list", ""]]))),
        ("traps", bidder(json!([["panic", "no"]]))),
    ];
    let seen = world.run(&talkers(json!([["order", { "job": "work" }]]), &roles).with("jobs.work.quiet", "4s")).seen();
    let declined = &seen[0]["detail"]["declined"];
    assert_has(&declined["hangs"], "no bid within 4s");
    assert_has(&declined["pries"], "called a tool while it was bidding");
    assert_has(&declined["traps"], "it crashed");
}

#[test]
fn a_value_that_would_multiply_its_schemas_work_is_refused() {
    let nested = |depth| (0..depth).fold(json!({}), |inner, _| json!({ "a": inner }));
    let branch = json!({ "type": "object", "properties": { "a": { "$ref": "#" } } });
    let schema = json!({ "anyOf": [branch.clone().with("required", json!(["a"])), branch.with("maxProperties", 1)] });
    let run = |depth| {
        let lead = puppet("bare", "lead", json!([["return", nested(depth)]]));
        shop().run(&team(&[("lead", lead)]).with("jobs.lead.returns", schema.clone()))
    };
    run(10).exits(0);
    run(45).exits(1).says("nests too deep for its schema");
}

#[test]
fn a_few_trees_that_make_endless_empty_folders_are_refused() {
    let world = shop();
    let script = r#"tree=$(git mktree < /dev/null)
        for level in 1 2 3 4 5 6; do
            tree=$(for name in $(seq 100); do printf '040000 tree %s\t%s\n' $tree $name; done | git mktree)
        done
        git -c user.name=Test -c user.email=test@localhost commit-tree $tree -m Folders"#;
    let commit = succeed(world.program("sh").args(["-c", script]));
    Out::from(world.start_team(&talkers(json!([]), &[]), &["--base", commit.trim()])).exits(2).says("over 2,000,000");
}

#[test]
fn items_whose_names_would_fill_an_output_are_refused_at_the_start() {
    let world = shop();
    let items = world.save("items.txt", (0..9000).map(|item| format!("{item:0500}\n")).collect::<String>());
    world.remit(&["run", "Which?", "--team", "survey", "--items", &items]).exits(2).says("4 MiB in all");
}
