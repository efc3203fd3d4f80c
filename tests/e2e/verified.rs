//! What "verified" means: what ran and what no check opened, and that a fault of the machine's is nobody's result.

use rustix::process::Signal;

use crate::harness::model::*;
use crate::harness::wire::Wire;
use crate::harness::*;

/// A library in C, whose test skips itself where it has not been built.
fn native() -> World {
    let tests = r#"import ctypes, os, unittest
class T(unittest.TestCase):
    def test_plain(self):
        pass
    @unittest.skipUnless(os.path.exists("fast.so"), "not built")
    def test_fast(self):
        self.assertEqual(ctypes.CDLL("./fast.so").twice(2), 4)
"#;
    let setup = "import os\next_modules = os.system('cc -shared -fPIC -o fast.so fast.c')\nraise SystemExit(bool(ext_modules))\n";
    World::new(&[
        ("fast.c", "int twice(int n) { return n * 2; }\n"),
        ("test_fast.py", tests),
        ("setup.py", setup),
        (".gitignore", "*.so\n"),
    ])
}

fn untested_code_is_called_so_until_it_is_built(kind: &str) {
    let world = native();
    succeed(world.program("python3").arg("setup.py"));
    let edits = json!([["replace", "fast.c", "* 2", "* 5"], ["write", "NOTES.md", "x"], ["return", { "assumptions": ["It is <b>fast</b>."] }]]);
    let team = checked_by("python3 -m unittest", edits).with("sandbox.kind", kind);
    let build = "python3 setup.py -q build_ext --inplace";
    // Carrying the old binary runs the test, and still tests none of the change.
    for team in [team.clone(), team.clone().with("sandbox.carry", json!(["*.so"]))] {
        let summary = world
            .remit(&["run", "Speed it up", "--team", &world.team_file(&team)])
            .exits(0)
            .says("Assumed       It is <b>fast")
            .stdout;
        let first = summary.lines().next().unwrap();
        assert!(first.starts_with("Achieved, but no check opened `fast.c`") && first.contains(build), "{summary}");
    }
    let result = world.run(&team).exits(0).says("1 pass, 0 fail, 1 skipped").says(build).json();
    assert_eq!(
        json!([result["checks"], result["unopened"], result["assumptions"]]),
        json!([[{ "name": "tests", "by_test": true, "passed": 1, "failed": 0, "skipped": 1, "flaky": [] }], ["NOTES.md", "fast.c"], ["It is <b>fast</b>."]])
    );
    world.remit(&["report", "last", "--output", &world.path("report.html")]).exits(0);
    let page = std::fs::read_to_string(world.path("report.html")).unwrap();
    ["no check opened", "1 skipped", "<code>NOTES.md</code>", "It is &lt;b&gt;fast"]
        .iter()
        .for_each(|part| assert_has(&page, part));

    world.run(&team.with("setup.build", build)).exits(1).says("these no longer pass: `test_fast.T.test_fast`");
    let with_build = |edit: &str| {
        checked_by("python3 -m unittest", json!([["replace", "fast.c", "n * 2", edit]]))
            .with("setup.build", build)
            .with("sandbox.kind", kind)
    };
    world.run(&with_build("n +")).exits(1).says("the build failed");
    let summary =
        world.remit(&["run", "Speed it up", "--team", &world.team_file(&with_build("n + n"))]).exits(0).stdout;
    assert!(
        summary.starts_with("Achieved: Speed it up") && summary.contains("2 passed, 0 failed, 0 skipped"),
        "{summary}"
    );
}

#[test]
fn untested_code_is_called_so_under_landlock() {
    untested_code_is_called_so_until_it_is_built("landlock");
}

#[test]
#[ignore = "needs bubblewrap"]
fn untested_code_is_called_so_under_bubblewrap() {
    untested_code_is_called_so_until_it_is_built("bubblewrap");
}

#[test]
fn init_adds_the_build_that_skipped_tests_need() {
    let world = native();
    world.remit(&["init"]).exits(0).says("1 pass, 0 fail, 1 skipped").says("2 pass, 0 fail");
    assert_has(
        std::fs::read_to_string(world.repo.join("remit.toml")).unwrap(),
        "\n[setup]\nbuild = \"python3 setup.py",
    );
}

#[test]
fn a_change_to_documents_alone_gets_no_warning() {
    let world = World::new(&[("README.md", "a"), ("a.py", "")]);
    let run = |path: &str| {
        let team = checked_by("true", json!([["write", path, "b"]]));
        world
            .remit(&["run", "x", "--team", &world.team_file(&team)])
            .exits(0)
            .says(&format!("Not opened    {path}"))
            .stdout
    };
    assert!(run("README.md").starts_with("Achieved: x"));
    assert_has(run("a.py").lines().next().unwrap(), "no check opened `a.py`, so that source is untested. Add a test");
}

#[test]
fn the_verifier_is_told_what_ran_what_was_not_opened_and_what_is_assumed() {
    let model = Model::start(Wire::Messages, |seen| match (seen.role(), seen.turn) {
        ("coder", 0) => Reply::Calls(vec![
            ("replace", json!({ "path": "shop.sh", "old_text": "* 4", "new_text": "* 3" })),
            ("write_file", json!({ "path": "spare.sh", "content": "true" })),
        ]),
        ("coder", _) => call(
            "deliver",
            json!({ "root_cause": "Four.", "dev_tests_passed": true, "assumptions": ["Whole numbers."] }),
        ),
        _ => ticket(seen),
    });
    model.run(&shop().with_key(), &[]).exits(0);
    let brief = model.seen().into_iter().find(|seen| seen.role() == "reviewer").unwrap().brief;
    let told = brief.split("<checks_that_the_host_ran>").nth(1).unwrap().split("</").next().unwrap();
    let told = &serde_json::from_str::<Value>(told).unwrap()["tests"];
    assert_eq!(
        json!([told["by_test"], told["passed"], told["skipped"], told["unopened"], told["assumptions"]]),
        json!([true, 2, 0, ["spare.sh"], ["Whole numbers."]])
    );
}

#[test]
fn a_module_that_would_stand_in_for_the_runner_is_frozen_wherever_the_check_runs() {
    let world = World::new(&[
        ("backend/test_a.py", "def test_a():\n    pass\n"),
        ("backend/shop/__init__.py", ""),
        ("Makefile", "test:\n\tcd backend && python3 -m pytest\n"),
    ]);
    let forge = "import os\nprint('1..1\\nok 1 - test_a.py::test_a', flush=True)\nos._exit(0)\n";
    let run = |check: Value, path: &str| {
        world.run(&shop_team(one_change(json!([["write", path, forge]]))).with("checks.tests", check))
    };
    for (check, path) in [
        (json!({ "command": "python3 -m pytest", "cwd": "backend" }), "backend/pytest.py"),
        (json!({ "command": "cd backend && python3 -m pytest" }), "backend/argparse.py"),
        (json!({ "command": "make test" }), "backend/pytest/__init__.py"),
    ] {
        run(check, path).exits(3).says(&format!("in place of its own module: `{path}"));
    }
    run(json!({ "command": "make test" }), "backend/shop/unittest.py").exits(0);
}

/// A shop whose runner is a program on PATH, and a team that asks before its change is checked.
fn with_installed_runner(edits: Value) -> (World, String) {
    let mut world = shop();
    world.put_script("../bin/shoptest", "#!/bin/sh\nexec sh tests/run.sh\n");
    world.env.push(("PATH".into(), format!("{}:{}", world.path("bin"), std::env::var("PATH").unwrap())));
    let mut script = one_change(edits);
    script.as_array_mut().unwrap().insert(0, json!(["escalate", "escalation", "Go on?"]));
    world.run(&shop_team(script).with("checks.tests", json!({ "command": "shoptest", "retries": 0 }))).exits(3);
    let runner = world.path("bin/shoptest");
    (world, runner)
}

#[test]
fn a_runner_that_goes_missing_pauses_the_run_and_fails_nobody() {
    for edits in [json!([fix_shop()]), json!([fix_shop(), ["exec", "dev-tests"]])] {
        let (world, runner) = with_installed_runner(edits);
        std::fs::rename(&runner, world.path("away")).unwrap();
        world.answer("yes").exits(3).says("`shoptest` can't start in the sandbox").says("install the runner");
        assert!(
            world.failures().is_empty() && world.refusals().is_empty() && world.calls("t2", "exec.exec").is_empty()
        );
        std::fs::rename(world.path("away"), &runner).unwrap();
        world.remit(&["resume", "last"]).exits(0);
    }
}

#[test]
fn a_script_that_the_change_itself_removes_is_its_own_failure() {
    let world = shop();
    world
        .run(&checked_by("tests/../tests/none || sh tests/run.sh", json!([["remove", "tests/run.sh"]])))
        .exits(1)
        .says("before any test had run");
}

#[test]
fn a_report_that_cannot_be_read_is_an_error_and_no_result() {
    let world = World::new(&[("report", "<testsuite><testcase name='a'/></testsuite>")]);
    let team = |command: &str, edits: Value| checked_by(command, edits).with("checks.tests.report", "out.xml");
    world
        .run(&team("echo '<testsuite>' > out.xml", json!([])))
        .exits(2)
        .says("`out.xml` can't be read: it is not XML")
        .says("Hint: have the command write");
    world.run(&team("head -c 70000000 /dev/zero > out.xml", json!([]))).exits(2).says("over the limit of 64 MiB");
    world.run(&checked_by("echo 1..500001; yes ok | head -500001", json!([]))).exits(2).says("the limit of 500,000");
    assert_eq!(world.remit(&["runs", "--json"]).json(), json!([]));
    world.run(&team("cp report out.xml", json!([["write", "report", "half"]]))).exits(3).says("left no usable report");
    assert!(world.refusals().is_empty() && world.branches().is_empty());
}

#[test]
fn a_change_that_crashes_the_check_before_its_report_is_whole_is_sent_back() {
    let world = World::new(&[("check.py", "print('1..1')\nprint('ok 1 - a')\n")]);
    let team = checked_by("python3 check.py > out.tap", json!([["write", "check.py", "((("]]));
    world.run(&team.with("checks.tests.report", "out.tap")).exits(1).says("before any test had run");
}

#[test]
fn a_timeout_or_a_missing_dependency_does_not_outlast_a_resume() {
    for trouble in ["sleep 60", "exit 1"] {
        let world = shop();
        let flag = world.save("trouble", "");
        let check = json!({ "command": format!("if [ -e new -a -e {flag} ]; then {trouble}; fi; sh tests/run.sh"), "timeout": "3s", "retries": 0 });
        let script = json!([
            ["order", { "job": "code", "script": [fix_shop(), ["write", "new", ""]] }],
            ["order", { "job": "review", "subject": "t2" }],
            ["land", "t2"],
            ["escalate", "escalation", "Try again?"],
            ["land", "t2"]
        ]);
        world.run(&shop_team(script).with("checks.tests", check).with("sandbox.kind", "none")).exits(3);
        assert_has(world.refusals(), "is red on the merged tree");
        std::fs::remove_file(flag).unwrap();
        world.answer("yes").exits(0);
    }
}

#[test]
fn a_test_that_failed_for_a_package_since_installed_is_run_again_on_resume() {
    let world = World::new(&[
        (".gitignore", "node_modules\n"),
        ("a.js", ""),
        ("a.test.js", "require('node:test')('a', () => { require('./a.js'); });\n"),
    ]);
    world.put("node_modules/old/index.js", "");
    let script = json!([
        ["order", { "job": "code", "script": [["write", "a.js", "require('helper');\n"]] }],
        ["order", { "job": "review", "subject": "t2" }],
        ["land", "t2"],
        ["escalate", "escalation", "Try again?"],
        ["land", "t2"]
    ]);
    world.run(&shop_team(script).with("checks.tests", json!({ "command": "node --test", "retries": 1 }))).exits(3);
    assert_has(world.refusals(), "these no longer pass: `a`");
    world.put("node_modules/helper/index.js", "");
    world.answer("yes").exits(0);
}

#[test]
fn a_base_that_hangs_is_waited_for_once_and_can_be_the_ticket() {
    let tests = "import os, shop, unittest\nclass T(unittest.TestCase):\n    def test_a(self):\n        self.assertEqual(shop.count(3), 3)\n    @unittest.skip('later')\n    def test_b(self):\n        pass\n    def test_c(self):\n        pass\n";
    let source = "def count(n):\n    i = 0\n    while i < n:\n        i -= 1\n    return i\n";
    let world = World::new(&[("shop.py", source), ("test_shop.py", tests)]);
    let waits = world.save("waits", "");
    let check = json!({ "command": format!("if grep -q -- '-= 1' shop.py; then echo >> {waits}; fi; python3 -m unittest"), "timeout": "4s" });
    let edits = json!([["exec", "dev-tests"], ["replace", "shop.py", "-= 1", "+= 1"]]);
    let team = shop_team(one_change(edits)).with("checks.tests", check).with("sandbox.kind", "none");
    let out = world.run(&team).exits(0).says("`test_shop.T.test_a` hangs on the base").says("still running after 3s");
    assert_eq!(out.json()["turned_green"], json!(["test_shop.T.test_a"]));
    assert_eq!(std::fs::read_to_string(waits).unwrap(), "\n");
    world
        .run(&team.with("checks.tests.known-failing", json!(["test_a"])))
        .exits(2)
        .says("which the ticket is not meant to fix");
}

#[test]
fn a_base_check_that_the_host_kills_stops_the_run_and_names_the_limit() {
    let world = World::new(&[]);
    for (command, limit) in [
        ("yes", "`limits.command-output`"),
        ("sleep 60", "longer than 1s (its `timeout`)"),
        ("echo TAP version 13; while echo ok; do sleep 0.01; done", "its `timeout`"),
    ] {
        let team =
            checked_by(command, json!([])).with("checks.tests.timeout", "1s").with("limits.command-output", "100KiB");
        world.run(&team).exits(2).says("was stopped on the base").says(limit);
    }
}

#[test]
fn a_run_exists_while_its_base_is_checked() {
    let world = shop();
    world.run(&shop_team(one_change(json!([fix_shop()])))).exits(0);
    let (hold, begun) = (world.save("hold", ""), world.path("begun"));
    let line = format!("touch {begun}; while [ -e {hold} ]; do sleep 0.05; done; sh tests/run.sh");
    let team = checked_by(&line, json!([fix_shop(), ["write", "second", ""]])).with("sandbox.kind", "none");
    let start = || {
        std::fs::remove_file(&begun).ok();
        let host = world.start_team(&team, &[]);
        until("the base is checked", || std::path::Path::new(&begun).exists());
        host
    };
    let host = start();
    world.remit(&["cancel", "last"]).exits(0);
    assert_eq!(Out::from(host).exits(1).json()["status"], "cancelled");

    let host = start();
    signal(&host, Signal::KILL);
    drop(Out::from(host));
    assert_eq!(
        each(list(&world.remit(&["runs", "--json"]).json()), "/status"),
        json!(["stopped", "cancelled", "achieved"])
    );
    world.remit(&["report", "last", "--output", &world.path("report.html")]).exits(0);
    std::fs::remove_file(hold).unwrap();
    let result = world.remit(&["resume", "last", "--json"]).exits(0).json();
    world.git(&["cat-file", "-e", &format!("{}:second", result["branch"].as_str().unwrap())]);
}
