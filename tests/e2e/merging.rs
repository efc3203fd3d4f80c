//! Several coders on one repository.

use crate::harness::*;

const HELPER: &str = "def flatten(rows):\n    return [cell for row in rows for cell in row]\n";

/// Three coders deliver from one base. Each change is then reviewed and landed in turn, and revised if need be.
fn three_coders(arrival: [&str; 3], verifier: Value) -> World {
    let test = |body: &str| {
        format!(
            "import unittest\nimport shop\n{body}\nclass T(unittest.TestCase):\n    def test_it(self):\n        assert shop.record(1)"
        )
    };
    let world = World::new(&[
        ("shop.py", "def record(who):\n    return {'user_id': who}\n"),
        ("test_shop.py", &(test("") + "\n")),
    ]);
    let repair = json!([
        ["replace", "test_user.py", "user_id", "subject_id"],
        ["replace", "test_user.py", HELPER, ""],
        ["replace", "docs/api.md", "user_id", "subject_id"]
    ]);
    let coder = |edits: Value| json!(["assign", { "job": "code", "script": [["if", "$brief.context.revision", repair, edits]] }]);
    let land = |task: &str| json!(["if", true, [["order", { "job": "review", "subject": task }], ["let", "landing", ["land", task]]]]);
    let script = json!([
        coder(json!([["replace", "shop.py", "'user_id': who}\n", format!("'subject_id': who}}\n\n\n{HELPER}")]])),
        coder(json!([["write", "test_user.py", test(HELPER) + "['user_id'] == 1\n"]])),
        coder(json!([["write", "docs/api.md", "A record has a `user_id`.\n"]])),
        ["wait-all"],
        [
            "each",
            arrival,
            [land("$it"), ["if", "$landing.landed", [], [["let", "new", ["revise", "$it"]], land("$new.task")]]]
        ]
    ]);
    world
        .run(&shop_team(script).with("checks.tests.command", "python3 -m unittest").with("roles.verifier", verifier))
        .exits(0);
    world
}

const ARRIVALS: [[&str; 3]; 6] = [
    ["t2", "t3", "t4"],
    ["t2", "t4", "t3"],
    ["t3", "t2", "t4"],
    ["t3", "t4", "t2"],
    ["t4", "t2", "t3"],
    ["t4", "t3", "t2"],
];

#[test]
fn a_clean_merge_that_is_red_is_refused_and_touch_points_show_the_rest() {
    for arrival in ARRIVALS {
        let world = three_coders(arrival, puppet("judge", "review", json!([["touch-points"], ["approve"]])));
        assert_eq!(each(&world.records("refused"), "/refused/check"), json!(["tests"]), "{arrival:?}");
        let points: String = world
            .records("call")
            .iter()
            .filter(|call| call["name"] == "eval.touch-points")
            .map(|call| call["result"].to_string())
            .collect();
        assert_has(&points, "`docs/api.md` uses `user_id`");
        assert_has(&points, "both add `flatten`, in `shop.py`, `test_user.py`");
    }
}

#[test]
fn with_the_checker_all_three_land_and_agree_in_any_order() {
    for arrival in ARRIVALS {
        let world = three_coders(arrival, checker());
        let all = ["shop.py", "test_user.py", "docs/api.md"].map(|path| world.landed(path));
        assert!(
            all.iter().all(|text| text.contains("subject_id") && !text.contains("user_id")),
            "{arrival:?}: {all:?}"
        );
        assert_eq!(all.concat().matches("def flatten").count(), 1);
    }
}

fn keep_both(path: &str) -> Value {
    json!(["each", ["<<<<<<< head\n", "=======\n", ">>>>>>> draft\n"], [["replace", path, "$it", ""]]])
}

#[test]
fn the_second_change_to_a_line_goes_back_with_the_conflict_and_twins_land_once() {
    let world = shop();
    world.put("notes", "old\n");
    world.spoil("shop.sh", "* 4", "* 3");
    let coder = |text: &str, repair: Value| json!(["assign", { "job": "code", "script": [["if", "$brief.context.revision", repair, [["write", "notes", text]]]] }]);
    let land = |task: &str| json!(["if", true, [["order", { "job": "review", "subject": task }], ["land", task]]]);
    let repair = json!([["read", "notes"], ["progress", "$brief.context.revision.refusal.check"], ["if", "$brief.context.revision.output.again", [keep_both("notes")]], ["return", { "again": true }]]);
    let script = json!([
        coder("one\n", json!([])),
        coder("one\n", json!([])),
        coder("two\n", repair),
        ["wait-all"],
        ["each", ["t2", "t3", "t4"], [land("$it")]],
        ["let", "marked", ["revise", "t4"]],
        land("$marked.task"),
        ["let", "fixed", ["revise", "$marked.task"]],
        land("$fixed.task")
    ]);
    world.run(&shop_team(script)).exits(0).says("it still has conflict markers in `notes`");
    assert_eq!(
        world.calls("t8", "read.read-file")[0]["bytes"]["text"],
        "<<<<<<< head\none\n=======\ntwo\n>>>>>>> draft\n"
    );
    assert_eq!(each(&world.records("progress"), "/note"), json!(["conflict", "conflict"]));
    assert_eq!(world.landed("notes"), "one\ntwo");
    assert_eq!(world.git(&["rev-list", "--count", &format!("main..{}", world.branches()[0])]), "2");
}

#[test]
fn a_landing_tells_those_who_read_its_files_and_an_old_approval_must_be_renewed() {
    let world = shop();
    let reader = |rest: Value| json!({ "job": "code", "script": [["read", "shop.sh"], ["if", true, rest], ["write", "docs/${it}", "x"]] });
    let script = json!([
        ["assign", reader(json!([["request", "creditor", "note", 0], ["receive"]]))], ["receive"],
        ["order", reader(json!([]))], ["order", { "job": "review", "subject": "t3" }],
        ["order", { "job": "code", "script": [fix_shop()] }], ["order", { "job": "review", "subject": "t5" }], ["land", "t5"], ["wait-all"],
        ["land", "t3"], ["order", { "job": "review", "subject": "t3", "script": [["touch-points"], ["approve"]] }], ["land", "t3"]
    ]);
    let seen = world.run(&shop_team(script)).seen();
    let notice = &world.calls("t2", "mail.receive")[0];
    assert_eq!((&notice["topic"], &notice["payload"]["paths"]), (&json!("landed"), &json!(["shop.sh"])));
    assert_eq!(seen[8]["refused"], "touch-points");
    assert_eq!(seen[9]["output"]["seen"][0][0]["note"], "the author read `shop.sh`, which t5 has since changed");
    assert!(seen[10]["landed"].is_string());
}

#[test]
fn writers_in_one_split_keep_to_paths_of_their_own() {
    let (world, order) = (shop(), |path: &str| json!({ "job": "code", "paths": [path] }));
    world.run(&shop_team(json!([["split", [order("src/**"), order("src/a.sh")]]]))).exits(1);
    assert_has(&world.calls("t1", "delegate.split")[0], "may write the same paths");
}

#[test]
#[ignore = "run by `make test-merges`"]
fn on_request_eight_coders_land_fifty_changes_and_lose_none() {
    let world = shop();
    (0..10).for_each(|list| world.put(&format!("list{list}"), "end\n"));
    world.spoil("shop.sh", "* 4", "* 3");
    let mut random = fastrand::Rng::with_seed(5);
    let order = |number: usize| {
        let list = format!("list{}", random.usize(..10));
        let edits = json!([
            ["replace", list, "end\n", format!("change {number}\nend\n")],
            ["write", format!("tests/{number}.t"), format!("grep -qx 'change {number}' {list}\n")]
        ]);
        json!({ "job": format!("code{}", number % 8), "script": [["if", "$brief.context.revision", [keep_both(&list)], edits]] })
    };
    let team = shop_team(json!([["shepherd", (0..50).map(order).collect::<Value>(), 50]]));
    let team = (0..8).fold(team, |team, index| {
        team.with(&format!("roles.coder{index}"), puppet("writer", &format!("code{index}"), json!([])))
            .with(&format!("jobs.code{index}"), json!({}))
    });
    world.run(&team).exits(0);
    assert!(world.records("refused").len() >= 40, "there were too few conflicts to show anything");

    world.git(&["clone", "-q", ".", &world.path("clone")]);
    let each_commit = format!(
        "for commit in $(git rev-list --reverse main..origin/{}); do git checkout -q $commit && sh tests/run.sh | grep -c ^ok; done",
        world.branches()[0]
    );
    let passing = succeed(world.program("sh").current_dir(world.path("clone")).args(["-c", &each_commit]));
    assert_eq!(passing.lines().map(|count| count.parse().unwrap()).collect::<Vec<usize>>(), Vec::from_iter(3..=52));
}
