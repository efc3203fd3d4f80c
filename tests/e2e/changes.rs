//! The changes that maintainers really make, from ticket to branch, with the default team and a scripted model.

use crate::harness::model::{Model, Reply, Seen, call, evidence, patch};
use crate::harness::wire::{WIRES, Wire};
use crate::harness::*;

type Calls = Vec<(&'static str, Value)>;

pub fn replace(path: &str, old: &str, new: &str) -> (&'static str, Value) {
    ("replace", json!({ "path": path, "old_text": old, "new_text": new }))
}

fn write(path: &str, content: &str) -> (&'static str, Value) {
    ("write_file", json!({ "path": path, "content": content }))
}

pub fn command(name: &str, args: &[&str]) -> (&'static str, Value) {
    ("run", json!({ "command": name, "args": args }))
}

fn finding(seen: &Seen, confidence: f64) -> Reply {
    match seen.turn {
        0 => call("search", json!({ "pattern": "." })),
        _ => call(
            "deliver",
            json!({ "root_cause": "It is here.", "evidence_uri": evidence(&seen.last), "confidence": confidence, "severity": "low" }),
        ),
    }
}

/// The coder makes `calls` and delivers. The reviewer approves.
fn usual_reply(seen: &Seen, calls: Calls) -> Reply {
    match (seen.role(), seen.turn) {
        ("researcher", _) => finding(seen, 0.9),
        ("coder", 0) => Reply::Calls(calls),
        ("coder", _) => patch(),
        _ => call("approve", json!({ "reason": "It does what was asked." })),
    }
}

pub fn coding(calls: Calls) -> Model {
    Model::start(Wire::Completions, move |seen| usual_reply(seen, calls.clone()))
}

pub fn start_ticket(world: &World, model: &Model, goal: &str, more: &[&str]) -> std::process::Child {
    let name = format!("{}:scripted", model.wire.provider());
    world.start(&[&["run", goal, "--json", "--model", &name, "--base-url", &model.origin], more].concat())
}

fn ticket(world: &World, model: &Model, goal: &str) -> Out {
    start_ticket(world, model, goal, &[]).into()
}

/// The last request that a role made.
pub fn last_seen(model: &Model, role: &str) -> Seen {
    model.seen().into_iter().rfind(|seen| seen.role() == role).unwrap()
}

fn python() -> World {
    World::new(&[
        ("shop.py", "def double(n):\n    return n * 2\n"),
        ("tests/test_shop.py", "import shop\n\n\ndef test_double():\n    assert shop.double(2) == 4\n"),
    ])
    .with_key()
}

fn add_triple() -> Calls {
    vec![
        replace("shop.py", "def double", "def triple(n):\n    return n * 3\n\n\ndef double"),
        write("tests/test_triple.py", "import shop\n\n\ndef test_triple():\n    assert shop.triple(2) == 6\n"),
    ]
}

#[test]
fn a_feature_with_new_tests() {
    let world = python();
    let model = coding([add_triple(), vec![command("shell", &["python3 -m pytest -q | tail -n 1"])]].concat());
    let result = ticket(&world, &model, "Add a way to triple a number").exits(0).json();
    assert_eq!(world.git(&["diff", "--name-only", "main", &world.branches()[0]]), "shop.py\ntests/test_triple.py");
    assert_eq!(result["checks"][0]["passed"], 2);
    assert_has(last_seen(&model, "coder").last, "2 passed");

    let review = last_seen(&model, "reviewer").brief;
    assert_has(&review, "\"without_fix\": \"fails\"");
    for once in ["Add a way to triple a number", "It multiplied by four."] {
        assert_eq!(review.matches(once).count(), 1, "{review}");
    }
    for role in ["researcher", "coder", "reviewer"] {
        let seen = last_seen(&model, role);
        assert!(["escalate", "history"].iter().all(|tool| seen.tools.contains(&tool.to_string())), "{role}");
        assert_has(seen.brief, "\"escalation\": \"human\"");
    }
}

#[test]
fn a_rename_across_twenty_files() {
    let world = python();
    for number in 0..18 {
        world.put(&format!("use_{number}.py"), "from shop import double\r\n\r\ndoubled = double(1)\r\n");
    }
    world.commit();
    let rename =
        json!({ "path": "**/*.py", "old_text": "double", "new_text": "twice", "all": true, "whole_words": true });
    // The old tests call the old name, so they can't pass on the new code.
    let asked = ticket(&world, &coding(vec![("replace", rename)]), "Rename double to twice").exits(3).json();
    assert_eq!(each(list(&asked["questions"][0]["matters"]), "/matter"), json!(["tests"]));
    world.answer("allow").exits(0);
    assert_has(world.git(&["diff", "--shortstat", "main", &world.branches()[0]]), "20 files changed");
    assert_eq!(world.landed("use_7.py"), "from shop import twice\r\n\r\ndoubled = twice(1)");
}

#[test]
fn a_snapshot_update() {
    let test = "import os, pathlib, shop\n\n\ndef test_receipt():\n    file = pathlib.Path('tests/snapshots/receipt.txt')\n    \
        if os.environ.get('UPDATE'):\n        file.write_text(shop.RECEIPT)\n    assert file.read_text() == shop.RECEIPT\n";
    let files =
        [("shop.py", "RECEIPT = 'Total'\n"), ("tests/test_shop.py", test), ("tests/snapshots/receipt.txt", "Total")];
    let world = World::new(&files).with_key();
    let model = coding(vec![replace("shop.py", "Total", "To pay"), command("shell", &["UPDATE=1 python3 -m pytest"])]);
    ticket(&world, &model, "Reword the receipt").exits(3).says("tests/snapshots/receipt.txt").says("test_receipt");
    world.answer("allow").exits(0);
    assert_eq!(world.landed("tests/snapshots/receipt.txt"), "To pay");
}

#[test]
fn a_releases_version_bump_with_the_projects_formatter() {
    let world = World::sample("rust").with_key();
    world.put(".gitignore", "target\n");
    succeed(world.program("cargo").args(["generate-lockfile", "--offline"]));
    world.commit();
    let model = coding(vec![
        replace("Cargo.toml", "0.1.0", "0.2.0"),
        command("shell", &["sh", "-c", "cargo update --workspace --offline"]),
        replace("src/lib.rs", "#[cfg(test)]", "pub const VERSION:&str=\"0.2.0\";\n\n#[cfg(test)]"),
        command("format", &[]),
        write("CHANGELOG.md", "# 0.2.0\n"),
    ]);
    assert_eq!(ticket(&world, &model, "Release 0.2.0").exits(0).json()["consents"], json!([]));
    assert_has(world.landed("Cargo.lock"), "version = \"0.2.0\"");
    assert_has(world.landed("src/lib.rs"), "pub const VERSION: &str = \"0.2.0\";");
}

#[test]
fn a_change_to_documents_on_a_base_with_a_red_test() {
    let world = python();
    world.spoil("shop.py", "n * 2", "n * 3");
    let model = coding(vec![write("README.md", "A shop.\n")]);
    ticket(&world, &model, "Write a README").exits(3).says("tests/test_shop.py::test_double");
    let result = world.answer("allow").exits(0).json();
    assert_eq!((&result["checks"][0]["failed"], world.landed("README.md")), (&json!(1), "A shop.".into()));
}

#[test]
fn a_follow_up_that_names_nothing_but_the_run() {
    let world = python();
    let model = Model::start(Wire::Completions, |seen| {
        let is_follow_up = seen.brief.contains("Its goal was: Add triple");
        usual_reply(seen, if is_follow_up { vec![write("README.md", "It triples.\n")] } else { add_triple() })
    });
    let first =
        Out::from(start_ticket(&world, &model, "Add triple", &["--check", "python3 -m pytest tests"])).exits(0).json();
    let second =
        world.remit(&["run", "Document it too", "--from", "last", "--json"]).exits(0).says("pytest tests").json();
    assert_eq!(first["branch"], second["branch"]);
    assert_eq!(world.landed("README.md"), "It triples.");
    assert_has(world.landed("shop.py"), "triple");
}

#[test]
fn the_lead_asks_before_it_orders_code_on_a_weak_finding() {
    let model = Model::start(Wire::Completions, |seen| match seen.role() {
        "researcher" if !seen.brief.contains("Look in shop.py") => finding(seen, 0.2),
        _ => usual_reply(seen, add_triple()),
    });
    let world = python();
    ticket(&world, &model, "Add triple").exits(3).says("confidence of only 0.2");
    assert!(model.seen().iter().all(|seen| seen.role() == "researcher"));
    world.answer("stop").exits(1);

    ticket(&world, &model, "Add triple").exits(3);
    world.remit(&["answer", "last", "research", "--reason", "Look in shop.py"]).exits(0);
    world.remit(&["resume", "last"]).exits(0);

    ticket(&world, &model, "Add triple").exits(3);
    world.answer("proceed").exits(0);
}

#[test]
fn an_instruction_reaches_a_model_in_the_middle_of_its_work_in_every_wire_format() {
    for wire in WIRES {
        let world = python();
        let model = Model::start(wire, |seen| match (seen.role(), seen.turn) {
            ("coder", 0) => call("escalate", json!({ "decision": "escalation", "question": "Shall I?" })),
            ("coder", 1) if seen.last.contains("Call it thrice") => Reply::Calls(vec![write("thrice.txt", "x")]),
            _ => usual_reply(seen, Vec::new()),
        });
        ticket(&world, &model, "Add triple").exits(3);
        world.remit(&["tell", "last", "Call it thrice"]).exits(0);
        world.answer("yes").exits(0);
        assert_eq!(world.landed("thrice.txt"), "x");
        assert_eq!(last_seen(&model, "reviewer").brief.matches("Call it thrice").count(), 1);
    }
}
