//! What a person does to a run: `tell`, `--branch`, `--from`, and a look at its diff while it works.

use crate::harness::*;

fn run(world: &World, team: &Value, more: &[&str]) -> Out {
    world.start_team(team, more).into()
}

/// A team whose coder fixes the shop, and in a follow-up writes the file `more`.
fn fix_then_more() -> Value {
    let order = |edit: Value| json!([["shepherd", [{ "job": "code", "script": [edit] }]]]);
    shop_team(json!([["if", "$brief.constraints.0", order(json!(["write", "more", "x"])), order(fix_shop())]]))
}

fn follow_up(world: &World, more: &[&str]) -> Out {
    world.remit(&[&["run", "Now also do this", "--from", "last", "--json"], more].concat())
}

fn changed(world: &World, branch: &Value) -> String {
    world.git(&["diff", "--name-only", "main", branch.as_str().unwrap()])
}

#[test]
pub fn a_live_run_shows_its_draft_and_takes_an_instruction() {
    let world = shop();
    let edits = json!([fix_shop(), ["let", "told", ["receive", 120_000]], ["write", "notes", "$told.payload.text"]]);
    let child = world.start_team(&shop_team(one_change(edits)), &[]);
    until("the diff shows the edit", || {
        world.remit(&["diff", "last"]).stdout.contains("+triple() { echo $(($1 * 3)); }")
    });
    world.remit(&["diff", "last", "--task", "t2"]).exits(0).says("* 3");
    world.remit(&["tell", "last", " "]).exits(2).says("the text is empty");
    world.remit(&["tell", "last", "Write this down"]).exits(0);
    Out::from(child).exits(0);
    assert_eq!(world.landed("notes"), "Write this down");
    world.remit(&["tell", "last", "More"]).exits(2).says("the run has ended").says("--from");
}

#[test]
fn an_approval_from_before_an_instruction_lands_nothing() {
    let world = shop();
    let verifier = json!([["progress", "$brief.context.told"], ["approve"]]);
    let order = json!({ "job": "code", "script": [fix_shop(), ["write", "Makefile", "all:\n"]] });
    let team = shop_team(json!([["shepherd", [order]]])).with("roles.verifier.config.script", verifier.to_string());
    world.run(&team).exits(3);
    world.remit(&["tell", "last", &"a".repeat((64 << 10) + 1)]).exits(2).says("of up to 64 KiB each");
    world.remit(&["tell", "last", "Mind the tabs"]).exits(0).says("q1 still waits");
    world.answer("allow").exits(0);
    let notes = each(&world.records("progress"), "/note");
    assert_eq!(world.records("reviewed").len(), 2);
    assert_has(notes, "Mind the tabs");
    assert_eq!(world.remit(&["resume", "last"]).exits(0).stdout.matches("it looks fine").count(), 1);
}

#[test]
fn a_branch_gets_the_name_that_is_given_unless_git_cannot_make_it() {
    let world = shop();
    let team = fix_then_more();
    assert_eq!(run(&world, &team, &["--branch", "fix/triple"]).exits(0).json()["branch"], "fix/triple");
    assert_eq!(world.remit(&["replay", "last", "--json"]).json()["anchored_in_branch"], true);
    for (name, cause) in [
        ("fix/triple", "already exists"),
        ("main", "already exists"),
        ("fix", "beside"),
        ("a b", "allows no branch"),
        ("HEAD", "allows no branch"),
        ("refs/heads/a", "allows no branch"),
    ] {
        run(&world, &team, &["--branch", name]).exits(2).says(cause);
    }
}

#[test]
fn a_name_that_is_taken_while_the_run_works_is_left_alone() {
    let world = shop();
    run(&world, &shop_team(one_change(json!([fix_shop(), ["write", "Makefile", ""]]))), &["--branch", "mine"]).exits(3);
    world.git(&["branch", "mine"]);
    let result = world.answer("allow").exits(0).json();
    assert_has(&result["new_branch_because"], "mine");
    assert_eq!(changed(&world, &json!("mine")), "");
    assert_has(world.landed("shop.sh"), "* 3");
}

#[test]
pub fn a_follow_up_has_the_same_team_and_moves_the_same_branch() {
    let world = shop();
    let copy = world.save("coder.wasm", std::fs::read(component("writer")).unwrap());
    let first = world.run(&fix_then_more().with("roles.coder.component", copy.as_str())).exits(0).json();
    for gone in [copy, world.path("team.toml")] {
        std::fs::remove_file(gone).unwrap();
    }
    let second = follow_up(&world, &[]).exits(0).json();
    assert_eq!((&second["branch"], &second["new_branch_because"]), (&first["branch"], &Value::Null));
    assert_eq!(world.git(&["rev-parse", &format!("{}~", world.branches()[0])]), first["commit"]);
    assert_eq!(changed(&world, &second["branch"]), "more\nshop.sh");
    for run in [&first, &second] {
        assert_eq!(world.remit(&["replay", run["run"].as_str().unwrap(), "--json"]).json()["anchored_in_branch"], true);
    }
}

#[test]
fn a_follow_up_leaves_a_branch_that_someone_has_touched_and_says_why() {
    type Touch = fn(&World, &str);
    let touches: [(Touch, &str); 4] = [
        (|world, branch| drop(world.git(&["checkout", "-q", branch])), "checked out"),
        (|world, branch| drop(world.git(&["worktree", "add", "-q", &world.path("tree"), branch])), "checked out"),
        (|world, branch| drop(world.git(&["branch", "-f", branch, "main"])), "no longer at Remit's commit"),
        (|world, branch| drop(world.git(&["branch", "-D", branch])), "deleted"),
    ];
    for (touch, why) in touches {
        let world = shop();
        run(&world, &fix_then_more(), &["--branch", "fix"]).exits(0);
        touch(&world, "fix");
        let before = world.git(&["for-each-ref", "refs/heads/fix"]);
        let result = follow_up(&world, &[]).exits(0).json();
        assert_has(&result["new_branch_because"], why);
        assert_eq!(world.git(&["for-each-ref", "refs/heads/fix"]), before);
        assert_eq!(changed(&world, &result["branch"]), "more\nshop.sh");
    }
}

#[test]
pub fn a_follow_up_starts_from_the_draft_which_still_has_to_pass_the_gate() {
    let world = shop();
    let first = json!([["write", "Makefile", "all:\n"], ["fail", "out of ideas"]]);
    let edits = json!([["if", "$brief.context.inherited_draft", [fix_shop()], first]]);
    let team = shop_team(json!([["shepherd", [{ "job": "code", "script": edits }]]]));
    run(&world, &team, &["--branch", "fix", "--allow", "config"]).exits(1);
    world.remit(&["resume", "last"]).says("remit run --from");
    follow_up(&world, &[]).exits(3).says("Makefile");
    follow_up(&world, &[]).exits(2).says("has not ended").says("remit tell");
    assert_eq!(world.answer("allow").exits(0).json()["branch"], "fix");
    assert_eq!(changed(&world, &json!("fix")), "Makefile\nshop.sh");
}

#[test]
fn a_follow_up_gets_each_draft_that_was_not_replaced_and_every_earlier_goal() {
    let world = shop();
    let draft = |script| json!(["order", { "job": "code", "script": script }]);
    let revised =
        json!([["if", "$brief.context.revision", [["remove", "old"], ["write", "b", "x"]], [["write", "old", "x"]]]]);
    let script = json!([draft(json!([["write", "a", "x"]])), draft(revised), ["revise", "t3"]]);
    world.run(&shop_team(script)).exits(1);
    world.remit(&["diff", "last"]).says("b/a").says("b/b");
    let idle = world.team_file(&shop_team(json!([["fail", "later"]])));
    follow_up(&world, &["--team", &idle]).exits(1);

    let finish = shop_team(one_change(json!([["progress", "$brief.constraints"], fix_shop()])));
    let result = run(&world, &finish, &["--from", "last"]).exits(0).json();
    assert_eq!(changed(&world, &result["branch"]), "a\nb\nshop.sh");
    for goal in ["Do as the script says", "Now also do this"] {
        assert_has(&world.records("progress")[0]["note"], goal);
    }
}

#[test]
fn a_conflict_with_another_base_is_announced_and_its_markers_cannot_land() {
    let world = shop();
    world.run(&fix_then_more()).exits(0);
    world.spoil("shop.sh", "* 4", "* 3 + 0");
    follow_up(&world, &["--base", "main"])
        .exits(1)
        .says("conflicts with the base in `shop.sh`")
        .says("conflict markers");
}

#[test]
fn a_follow_up_on_another_base_takes_the_work_there() {
    let world = shop();
    let first = world.run(&fix_then_more()).exits(0).json();
    world.put("newer", "x");
    world.commit();
    let moved = follow_up(&world, &["--base", "main"]).exits(0).json();
    assert_ne!(moved["branch"], first["branch"]);
    assert_eq!(changed(&world, &moved["branch"]), "more\nshop.sh");
    assert_eq!(world.git(&["rev-parse", first["branch"].as_str().unwrap()]), first["commit"]);
    world.git(&["fsck", "--strict"]);
}

#[test]
fn flags_override_what_a_follow_up_takes_over() {
    let world = shop();
    world.put("tests/other.t", "[ $(double 3) = 7 ]\n");
    world.commit();
    let check = ["--check", "sh tests/run.sh"];
    world.remit(&[&["run", "triple() is wrong", "--must-pass", "triple.t"], &check[..]].concat()).exits(0);
    // The other red test is still excused, so the team finds nothing to do.
    follow_up(&world, &[]).exits(1).says("no test fails");
    let coder = format!("coder={}", component("writer"));
    follow_up(&world, &["--check", "sh tests/run.sh # again", "--role", &coder]).says("# again");
    let swapped_in = world.remit(&["inspect", &component("writer"), "--json"]).json();
    assert_eq!(world.records("run")[0]["roles"]["coder"], swapped_in["digest"]);
}
