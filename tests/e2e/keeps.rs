//! Commands that keep what they write: what goes into the draft, and what never does.

use crate::harness::*;

/// A team whose coder fixes the shop, and then runs these lines with a command that keeps `keeps`.
fn keeping(keeps: Value, lines: &[&str]) -> Value {
    let steps: Vec<_> =
        std::iter::once(fix_shop()).chain(lines.iter().map(|line| json!(["exec", "sh", [line]]))).collect();
    shop_team(one_change(steps.into())).with("commands.sh", json!({ "command": "sh -c", "args": true, "keeps": keeps }))
}

fn changed(world: &World) -> String {
    world.git(&["diff", "--name-status", "--no-renames", "main", &world.branches()[0]])
}

fn printed(world: &World) -> String {
    world.calls("t2", "exec.exec").iter().map(|output| output["text"].as_str().unwrap()).collect()
}

#[test]
fn new_changed_and_removed_files_and_modes_are_kept_inside_keeps_alone() {
    let world = shop();
    for path in ["gen/old", "gen/same-size", "gen/tool", "gen/touched"] {
        world.put(path, "a\n");
    }
    world.commit();
    let write = "rm gen/old; echo b > gen/same-size; chmod +x gen/tool; touch gen/touched; mkdir gen/deep; echo x > 'gen/deep/a b'";
    world.run(&keeping(json!(["gen/**"]), &[write, "echo x > stray", "cat gen/same-size; ls stray"])).exits(0);
    assert_eq!(changed(&world), "A\tgen/deep/a b\nD\tgen/old\nM\tgen/same-size\nM\tgen/tool\nM\tshop.sh");
    assert!(world.git(&["ls-tree", &world.branches()[0], "gen/tool"]).starts_with("100755"));
    assert_has(printed(&world), "did not keep `stray`: it is outside the command's `keeps`");
    assert_has(printed(&world), "b\nls: cannot access 'stray'");
}

#[test]
fn what_is_kept_stays_inside_the_write_grant() {
    let world = shop();
    let team = keeping(json!(["**"]), &["echo x > docs.md; rm tests/double.t; echo x > .env"])
        .with("roles.coder.tools.write", json!({ "paths": ["shop.sh", ".env"] }))
        .with("roles.coder.tools.read", json!({ "deny": [".env"] }));
    world.run(&team).exits(0);
    assert_eq!(changed(&world), "M\tshop.sh");
    for path in ["docs.md", "tests/double.t", ".env"] {
        assert_has(printed(&world), &format!("did not keep `{path}`"));
    }
}

#[test]
fn a_file_that_the_role_cannot_see_is_not_taken_for_removed() {
    let world = shop();
    world.put("private/key", "secret");
    world.commit();
    let team = keeping(json!(["**"]), &["true"]).with("roles.coder.tools.read", json!({ "deny": ["private"] }));
    world.run(&team).exits(0);
    assert_eq!(changed(&world), "M\tshop.sh");
    assert!(!printed(&world).contains("private"));
}

#[test]
fn no_link_is_followed_and_no_special_file_or_git_folder_is_read() {
    let world = shop();
    let secret = world.save("secret", "canary");
    let line = format!(
        "ln -s {secret} leak; ln -s {} folder; mkfifo pipe; mkdir -p sub/.git; echo x > sub/.git/config; echo x > sub/kept",
        world.path("")
    );
    world.run(&keeping(json!(["**"]), &[&line])).exits(0);
    assert_eq!(changed(&world), "M\tshop.sh\nA\tsub/kept");
    for path in ["leak", "folder", "pipe"] {
        assert_has(printed(&world), &format!("did not keep `{path}`: it is a link or a special file"));
    }
}

#[test]
fn the_bases_ignore_rules_apply_and_not_the_drafts() {
    let world = shop();
    world.put(".gitignore", "*.log\r\nbuild/\r\n");
    world.commit();
    let lines = ["echo hidden > .gitignore", "mkdir build; echo x > build/out; echo x > run.log; echo x > hidden"];
    world.run(&keeping(json!(["**"]), &lines)).exits(0);
    assert_eq!(changed(&world), "M\t.gitignore\nA\thidden\nM\tshop.sh");
    assert_has(printed(&world), ".gitignore covers: `build`, `run.log`");
}

#[test]
fn a_tracked_file_that_an_ignore_rule_covers_can_be_moved() {
    let world = shop();
    world.put("data/a.log", "x");
    world.commit();
    world.put(".gitignore", "*.log\n");
    world.commit();
    world.run(&keeping(json!(["**"]), &["mv data moved"])).exits(0);
    assert_eq!(changed(&world), "D\tdata/a.log\nA\tmoved/a.log\nM\tshop.sh");
}

#[test]
fn what_the_build_writes_is_not_kept_and_a_broken_build_can_be_mended() {
    for kind in [None, Some("landlock")] {
        let world = shop();
        world.put("generated", "old\n");
        world.commit();
        let lines = ["cat generated; echo mine > out/own", "touch broken", "rm broken"];
        let build = "mkdir -p out; echo x > out/a.o; echo built > generated; [ ! -e broken ]";
        let team = keeping(json!(["**"]), &lines).with("setup.build", build);
        world.run(&kind.into_iter().fold(team, |team, kind| team.with("sandbox.kind", kind))).exits(0);
        assert_eq!(changed(&world), "A\tout/own\nM\tshop.sh");
        assert!(printed(&world).starts_with("built\n"));
        assert_has(printed(&world), "the build exited with 1");
    }
}

#[test]
fn a_command_that_is_stopped_keeps_nothing_and_the_draft_survives() {
    let world = shop();
    world.run(&keeping(json!(["**"]), &["echo half > shop.sh; sleep 60"]).with("commands.sh.timeout", "1s")).exits(0);
    assert_has(world.landed("shop.sh"), "* 3");
    assert_has(printed(&world), "kept nothing");
}

#[test]
fn what_was_kept_survives_a_resume_without_running_again() {
    let world = shop();
    let edits =
        json!([["exec", "sh", ["date +%N > stamp; cat stamp"]], ["escalate", "escalation", "Go on?"], fix_shop()]);
    let team = shop_team(one_change(edits))
        .with("commands.sh", json!({ "command": "sh -c", "args": true, "keeps": ["stamp"] }));
    world.run(&team).exits(3);
    world.answer("yes").exits(0);
    assert_eq!(printed(&world).lines().next().unwrap(), world.landed("stamp"));
}

#[test]
fn a_bad_glob_or_an_online_command_that_cannot_work_is_named_with_its_line() {
    let world = shop();
    let setup = "[setup]\ncommand = \"true\"\ninputs = [\"shop.sh\"]\norigins = [\"https://localhost:1\"]\n";
    for (keys, cause) in [
        ("keeps = [\"src/[a\"]".to_owned(), "src/[a"),
        ("keeps = [\"../up\"]".to_owned(), "../up"),
        ("online = true".to_owned(), "[setup]"),
        (format!("args = true\nonline = true\n{setup}"), "arguments"),
    ] {
        let file = world.save(
            "team.toml",
            format!("format = 1\nextends = \"offline\"\n[commands.a]\ncommand = \"true\"\n{keys}\n"),
        );
        world.remit(&["run", "x", "--check", "true", "--team", &file]).exits(2).says(cause).says("team.toml:5");
    }
}

#[test]
fn a_team_file_gains_no_command_and_doctor_says_what_it_could_add() {
    let world = shop();
    world.put("Cargo.toml", "[package]\n");
    world.commit();
    let audit = || world.remit(&["audit", "--check", "sh tests/run.sh", "--json"]).exits(0).json();
    let commands = || audit()["roles"]["coder"]["limits"]["exec"].take();
    assert_eq!(commands(), json!(["dev-tests", "format", "shell"]));

    let old_file = "format = 1\nextends = \"offline\"\n";
    world.put("remit.toml", old_file);
    assert_eq!(commands(), json!(["dev-tests"]));
    world
        .remit(&["doctor", "--check", "sh tests/run.sh"])
        .says("[commands.shell]")
        .says("cargo fmt")
        .says("dev-commands = true");

    let scanner = "[commands.scan]\ncommand = \"true\"\n";
    world.put("remit.toml", format!("{old_file}{scanner}"));
    assert_eq!(commands(), json!(["scan"]));
    assert_has(&audit()["warnings"], "dev-commands = true");
    world.put("remit.toml", format!("{old_file}dev-commands = true\n{scanner}"));
    assert_eq!(commands(), json!(["dev-tests", "scan"]));

    world.remit(&["init", "--force", "--check", "sh tests/run.sh"]).exits(0);
    assert_eq!(commands(), json!(["dev-tests", "format", "shell"]));
    world.remit(&["run", "triple() is wrong"]).exits(0);
}
