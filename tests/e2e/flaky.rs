//! A flaky test is named, and is never taken for a fix or a break.

use crate::harness::*;

/// Its luck comes from a seed and a count of its runs, a memory that only a command with no sandbox has.
const TESTS: &str = r#"import os, random, unittest
import shop

class Shop(unittest.TestCase):
    def test_crates(self):
        self.assertEqual([shop.crates(jars) for jars in (0, 1, 6, 7, 12, 13)], [0, 1, 1, 2, 2, 3])

    def test_luck(self):
        with open(os.environ["COIN"], "a+") as coin:
            coin.write(".")
            luck = random.Random(os.environ["SEED"] + str(coin.tell())).random()
        self.assertLess(luck, float(os.environ["CHANCE"]) * shop.RELIABILITY + shop.price(1) * 0)
"#;
const SOURCE: &str = "RELIABILITY = 1\n\n\ndef crates(jars):\n    return (jars + 5) // 6\n\n\ndef price(jars):\n    return jars * 2 + 1\n";

fn lucky() -> World {
    World::new(&[("shop.py", SOURCE), ("test_shop.py", TESTS)])
}

fn with_luck(world: &World, team: Value, chance: f64, seed: u64) -> Value {
    let env = json!({ "COIN": world.save("coin", ""), "CHANCE": chance.to_string(), "SEED": format!("{seed}-") });
    team.with("sandbox", json!({ "kind": "none", "env": env }))
        .with("checks.tests", json!({ "command": "python3 -m unittest" }))
}

fn offline(world: &World, chance: f64, seed: u64) -> Out {
    let team = with_luck(world, json!({ "format": 1, "extends": "offline" }), chance, seed);
    world.remit(&["run", "crates() or price() is wrong", "--json", "--team", &world.team_file(&team)])
}

/// How many runs there are at each chance. `make test-flaky` asks for 100.
fn runs(usual: u64) -> u64 {
    std::env::var("REMIT_FLAKY_RUNS").map_or(usual, |count| count.parse().unwrap())
}

#[test]
fn right_code_with_a_flaky_test_gets_no_change() {
    for chance in [0.2, 0.5, 0.8] {
        let mut named = 0;
        for seed in 0..runs(4) {
            let world = lucky();
            let result = offline(&world, chance, seed).exits(1).json();
            assert!(world.branches().is_empty());
            named += u64::from(result.to_string().contains("test_luck"));
        }
        println!("at a chance of {chance}: no change in {} runs, of which {named} named the test", runs(4));
        assert!(named > 0 || chance > 0.5);
    }
}

#[test]
fn a_real_fix_beside_a_flaky_test_lands() {
    for chance in [0.2, 0.5, 0.8] {
        for seed in 0..runs(2) {
            let world = lucky();
            world.spoil("shop.py", "jars + 5", "jars + 4");
            let result = offline(&world, chance, seed).exits(0).json();
            assert_eq!(result["turned_green"], json!(["test_shop.Shop.test_crates"]), "{chance} {seed}");
            assert_has(world.landed("shop.py"), "jars + 5");
        }
        println!("at a chance of {chance}: the fix landed in {} runs", runs(2));
    }
}

/// A test of `shop` that passes on the runs whose number meets the condition, counted from 1.
fn scripted(condition: &str, edits: Value) -> (World, Value) {
    let world = shop();
    let coin = world.save("coin", "");
    world.put("tests/luck.t", format!("echo >> {coin}; n=$(wc -l < {coin}); [ $(({condition})) = 1 ]\n"));
    world.commit();
    (world, shop_team(one_change(edits)).with("sandbox.kind", "none"))
}

#[test]
fn a_flaky_test_is_named_in_the_summary_and_the_brief() {
    let (world, team) = scripted("n % 2 == 0", json!([fix_shop()]));
    world
        .remit(&["run", "x", "--team", &world.team_file(&team)])
        .exits(0)
        .says("Flaky         tests/luck.t")
        .says("2 passed, 0 failed, 0 skipped, 1 flaky");
    assert_eq!(world.remit(&["resume", "last", "--json"]).json()["checks"][0]["flaky"], json!(["tests/luck.t"]));
}

#[test]
fn a_test_that_only_seemed_steadily_red_is_no_fix_and_does_not_hold_one_up() {
    // It fails all 16 times on the base, and is flaky from then on.
    let unlucky = "n > 16 && n % 2 == 1";
    let (world, team) = scripted(unlucky, json!([fix_shop()]));
    assert_eq!(world.run(&team).exits(0).json()["turned_green"], json!(["tests/triple.t"]));

    let (world, team) = scripted(unlucky, json!([["write", "notes", "x"]]));
    world.spoil("shop.sh", "* 4", "* 3");
    world.run(&team).exits(3).says("it turns no test green").says("tests/luck.t");
    world.save("coin", "");
    world.run(&team.with("roles.verifier", checker())).exits(1).says("passes and fails by chance");
}

#[test]
fn a_change_that_makes_a_test_unreliable_or_only_half_fixes_one_is_stopped() {
    let change =
        |reliability: &str| shop_team(one_change(json!([["write", "shop.py", SOURCE.replace("= 1", reliability)]])));
    let world = lucky();
    world
        .run(&with_luck(&world, change("= 0.2"), 1.0, 1))
        .exits(1)
        .says("these no longer pass: `test_shop.Shop.test_luck`");
    world.spoil("shop.py", "= 1", "= 0");
    world.run(&with_luck(&world, change("= 0.5"), 1.0, 1)).exits(3).says("still are: `test_shop.Shop.test_luck`");
}

#[test]
fn a_flaky_test_can_itself_be_the_ticket() {
    let world = lucky();
    world.spoil("shop.py", "= 1", "= 0.3");
    for (reliability, code) in [("0.6", 1), ("1", 0)] {
        let team =
            with_luck(&world, shop_team(one_change(json!([["replace", "shop.py", "0.3", reliability]]))), 1.0, 1);
        Out::from(world.start_team(&team, &["--must-pass", "test_luck"])).exits(code).says("are flaky");
    }
}

#[test]
fn a_test_that_fails_only_among_the_others_is_broken_and_not_flaky() {
    let tests = "import shop, unittest\nclass T(unittest.TestCase):\n    def test_a(self):\n        shop.add()\n    def test_b(self):\n        self.assertEqual(shop.add(), 1)\n";
    let world = World::new(&[
        ("shop.py", "cart = []\ndef add():\n    cart.clear()\n    cart.append(1)\n    return len(cart)\n"),
        ("test_shop.py", tests),
    ]);
    world
        .run(&checked_by("python3 -m unittest", json!([["replace", "shop.py", "cart.clear()", "pass"]])))
        .exits(1)
        .says("these no longer pass: `test_shop.T.test_b`");
}

#[test]
fn a_test_that_trips_over_its_own_files_still_turns_green() {
    let tests = "import os, shop, unittest\nclass T(unittest.TestCase):\n    def test_a(self):\n        os.mkdir('out')\n        self.assertEqual(shop.N, 1)\n";
    let world = World::new(&[("shop.py", "N = 0\n"), ("test_shop.py", tests)]);
    let team =
        checked_by("python3 -m unittest", json!([["write", "shop.py", "N = 1\n"]])).with("checks.tests.retries", 9);
    assert_eq!(world.run(&team).exits(0).json()["turned_green"], json!(["test_shop.T.test_a"]));
}

#[test]
fn a_flaky_failure_hides_no_later_step_of_the_line() {
    let (world, team) = scripted("n % 3 == 1", json!([fix_shop(), ["write", "untidy", ""]]));
    world.run(&team.with("checks.tests.command", "sh tests/run.sh && [ ! -e untidy ]")).exits(1).says("(exit status)");
}

/// A change to `shop.py`, judged by these tests. Their `turn()` counts its calls, from 1.
fn counted(tests: &str, command: &str, edits: Value) -> (World, Value) {
    let turn = "import os\ndef turn():\n    with open(os.environ['COIN'], 'a+') as coin:\n        coin.write('.')\n        return coin.tell()\n";
    let tests = format!("import shop, unittest\nfrom turns import turn\nclass T(unittest.TestCase):\n{tests}");
    let world = World::new(&[("shop.py", "N = 0\n"), ("turns.py", turn), ("test_shop.py", &tests)]);
    let team = with_luck(&world, shop_team(one_change(edits)), 1.0, 1).with("checks.tests.command", command);
    (world, team)
}

fn set_n() -> Value {
    json!([["write", "shop.py", "N = 1\n"]])
}

#[test]
fn a_flaky_test_that_a_change_breaks_for_good_stops_it() {
    let tests = "    def test_a(self):\n        assert turn() % 4 == 0 and shop.N == 0\n";
    let (world, team) = counted(tests, "python3 -m unittest", set_n());
    world.run(&team).exits(1).says("these no longer pass: `test_shop.T.test_a`");

    let (world, team) =
        counted("    pass\n", "python3 -c 'import shop, turns; assert turns.turn() % 4 == shop.N * 4'", set_n());
    world.run(&team).exits(1).says("it exited with 1");
}

#[test]
fn an_old_test_that_fails_in_a_slow_check_is_run_three_times_before_a_person_is_asked() {
    let test = "    def test_n(self):\n        if shop.N == 1:\n            turn()\n            __import__('time').sleep(10)\n            self.fail()\n";
    let edits = json!([["write", "shop.py", "N = 1\n"], ["replace", "test_shop.py", "N == 1", "N != 1"]]);
    let (world, team) = counted(test, "python3 -m unittest", edits);
    world.run(&team).exits(3).says("test_shop.T.test_n");
    assert_eq!(std::fs::read_to_string(world.path("coin")).unwrap(), "...");
}

#[test]
fn a_flaky_set_up_is_named_and_is_no_fix_and_no_break() {
    for passes in ["turn() % 3 == 0", "turn() % 3 == 1"] {
        let tests = format!(
            "    @classmethod\n    def setUpClass(cls):\n        assert {passes}\n    def test_a(self):\n        pass\n"
        );
        let (world, team) = counted(&tests, "python3 -m unittest", set_n());
        let result = world.run(&team).exits(0).json();
        assert_eq!(result["turned_green"], json!([]));
        assert_has(result["checks"][0]["flaky"].to_string(), "setUpClass");
    }
}

#[test]
fn a_test_that_is_flaky_only_among_the_others_holds_up_no_change() {
    let tests = "    seen = []\n    def test_a(self):\n        self.seen.append(1)\n    def test_b(self):\n        assert not self.seen or turn() % 4 == 1\n";
    let (world, team) = counted(tests, "python3 -m unittest", set_n());
    assert_eq!(world.run(&team).exits(0).json()["checks"][0]["flaky"], json!(["test_shop.T.test_b"]));
}

#[test]
fn a_new_test_that_passes_only_at_first_is_refused() {
    let added = "import unittest\nfrom turns import turn\nclass N(unittest.TestCase):\n    def test_n(self):\n        assert turn() % 2\n";
    let edits = json!([["write", "test_new.py", added]]);
    let (world, team) = counted("    def test_a(self):\n        pass\n", "python3 -m unittest", edits);
    world.run(&team).exits(1).says("these are new and fail: `test_new.N.test_n`");
}

#[test]
fn a_new_test_that_is_flaky_alone_lands_only_if_it_is_steady_among_the_others() {
    let first = "    def test_first(self):\n        shop.WARM = True\n";
    let adding = |condition: &str| {
        let test = format!("{first}    def test_new(self):\n        self.assertTrue({condition})\n");
        let (world, team) = counted(first, "python3 -m unittest", json!([["replace", "test_shop.py", first, test]]));
        world.run(&team)
    };
    let result = adding("hasattr(shop, 'WARM') or turn() % 2").exits(0).json();
    assert_has(&result["assumptions"], "sometimes fail when run alone: `test_shop.T.test_new`");
    adding("turn() % 4").exits(1);
}

#[test]
fn flaky_tests_that_never_all_pass_leave_a_later_step_as_an_assumption() {
    let tests = "    def test_a(self):\n        T.now = turn()\n        assert T.now % 2\n    def test_b(self):\n        assert getattr(T, 'now', 0) % 2 == 0\n";
    let (world, team) = counted(tests, "python3 -m unittest && false", set_n());
    let result = world.run(&team.with("checks.tests.retries", 4)).exits(0).json();
    assert_has(result["assumptions"].to_string(), "no later step");
}
