//! The coder's tools, on files and names as people really have them. An edit changes only what was meant.

use crate::harness::*;

/// Lands the fix and these edits, and returns what each of the edits gave.
fn edit(world: &World, edits: Value) -> Value {
    let steps = [list(&edits), &[fix_shop()]].concat();
    world.run(&shop_team(one_change(steps.into()))).seen()[0]["output"]["seen"].take()
}

fn landed_bytes(world: &World, path: &str) -> Vec<u8> {
    world.program("git").args(["show", &format!("{}:{path}", world.branches()[0])]).output().unwrap().stdout
}

fn utf16(text: &str, to_bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(to_bytes).collect()
}

/// The ways to save a text, each with a name.
fn ways_to_save(text: &str) -> Vec<(&'static str, Vec<u8>)> {
    let crlf = text.replace('\n', "\r\n");
    vec![
        ("plain", text.into()),
        ("crlf", crlf.clone().into()),
        ("bom", format!("\u{feff}{crlf}").into()),
        ("mixed", text.replacen('\n', "\r\n", 1).into()),
        ("utf-16-le", utf16(&crlf, u16::to_le_bytes)),
        ("utf-16-be", utf16(text, u16::to_be_bytes)),
    ]
}

#[test]
fn every_way_to_edit_keeps_a_files_encoding_and_line_ends() {
    let (before, after) = ("café\nold\nline\nend\n", "café\nnéw\nline\nend\n");
    let edits: [fn(&str) -> Value; 3] = [
        |path| json!(["replace", path, "old\nline", "néw\nline"]),
        |path| json!(["replace-all", path, "old", "néw"]),
        |path| json!(["write-text", path, "café\nnéw\nline\nend\n"]),
    ];
    for edit_of in edits {
        let world = shop();
        let mut steps = vec![json!(["search", "^café$"])];
        for (path, bytes) in ways_to_save(before) {
            world.put(path, bytes);
            steps.push(edit_of(path));
        }
        world.commit();
        assert_eq!(list(&edit(&world, steps.into())[0]).len(), 6);
        for (path, bytes) in ways_to_save(after) {
            assert_eq!(landed_bytes(&world, path), bytes, "{}", edit_of(path));
        }
    }
}

#[test]
fn an_edited_line_keeps_its_own_end_where_ends_are_mixed() {
    let world = shop();
    world.put("mixed", "a\nb\r\nc\n");
    world.commit();
    edit(&world, json!([["replace", "mixed", "a\nb\nc", "a\nB\nc"]]));
    assert_eq!(landed_bytes(&world, "mixed"), b"a\nB\r\nc\n");
}

#[test]
fn what_git_would_normalise_is_normalised() {
    let world = shop();
    world.put("old.txt", "a\r\n");
    world.commit();
    world.put(".gitattributes", "* text=auto\r\n*.bat eol=crlf\r\nraw/** -text\r\n");
    world.commit();
    let paths = ["new.bat", "deep/new.txt", "raw/new.txt", "old.txt"];
    edit(&world, paths.iter().map(|path| json!(["write", path, "a\r\nb\r\n"])).collect());
    assert_eq!(paths.map(|path| landed_bytes(&world, path).contains(&b'\r')), [false, false, true, true]);
}

#[test]
fn what_git_takes_for_binary_is_not_normalised() {
    let world = shop();
    world.put(".gitattributes", "* text=auto\n");
    world.commit();
    let files = [("lone-return", "a\rb\r\n"), ("controls", "\u{1}\u{2}\r\n")];
    edit(&world, files.iter().map(|(path, text)| json!(["write", path, text])).collect());
    for (path, text) in files {
        assert_eq!(landed_bytes(&world, path), text.as_bytes());
    }
}

#[test]
fn a_utf16_file_is_text_to_a_coder_and_to_its_verifier() {
    let world = shop();
    world.put("names.rc", utf16("one\r\ntwo\r\n", u16::to_le_bytes));
    world.commit();
    let script = json!([
        ["order", { "job": "code", "script": [["read-text", "names.rc"], ["replace", "names.rc", "two", "three"]] }],
        ["order", { "job": "review", "subject": "t2", "script": [["diff"]] }]
    ]);
    world.run(&shop_team(script)).exits(1);
    assert_has(&world.calls("t3", "eval.diff")[0], "+three");
    assert_has(&world.calls("t3", "eval.diff")[0], "is in UTF-16LE, and is shown as UTF-8");
}

#[test]
fn a_change_of_encoding_alone_is_in_the_diff() {
    let world = shop();
    world.put("names.rc", utf16("one\n", u16::to_le_bytes));
    world.commit();
    let recode = json!(["exec", "sh", [r"printf '\376\377\0o\0n\0e\0\n' > names.rc"]]);
    let script = json!([
        ["order", { "job": "code", "script": [recode] }],
        ["order", { "job": "review", "subject": "t2", "script": [["diff"]] }]
    ]);
    let shell = json!({ "command": "sh -c", "args": true, "keeps": ["*.rc"] });
    world.run(&shop_team(script).with("commands.sh", shell)).exits(1);
    assert_has(&world.calls("t3", "eval.diff")[0], "+++ b/names.rc");
}

#[test]
fn a_file_in_another_encoding_keeps_its_bytes_and_takes_no_utf8() {
    let world = shop();
    world.put("latin", b"caf\xe9 old\n");
    world.commit();
    let seen = edit(&world, json!([["replace", "latin", "old", "néw"], ["replace", "latin", "old", "new"]]));
    assert_has(&seen[0]["message"], "`latin` is neither UTF-8 nor UTF-16");
    assert_eq!(landed_bytes(&world, "latin"), b"caf\xe9 new\n");
}

#[test]
fn a_name_is_taken_as_it_is_and_not_as_a_pattern() {
    let world = shop();
    let names = ["app/[id]/page.tsx", "app/i/page.tsx", "My Files/{a,b}.txt", "-rf", "re\u{301}sume\u{301}.txt"];
    names.iter().for_each(|name| world.put(name, "old\n"));
    world.commit();
    let typed = ["app/[id]/page.tsx", "My Files/{a,b}.txt", "-rf", "résumé.txt"];
    edit(&world, typed.iter().map(|name| json!(["replace-all", name, "old", "new"])).collect());
    assert_eq!(names.map(|name| world.landed(name)), ["new", "old", "new", "new", "new"]);
}

#[test]
fn replacing_every_match_is_all_or_nothing_and_can_spare_longer_words() {
    let world = shop();
    world.put("a/one.txt", "sum sums sum\n");
    world.put("b/two.txt", "checksum(sum)\n");
    world.commit();
    let steps = json!([
        ["replace-all", "**/*.txt", "sum", "total", true],
        ["replace-all", "**/*.txt", "nowhere", "x"],
        fix_shop()
    ]);
    let team = shop_team(one_change(steps));
    let seen = |team: &Value| world.run(team).seen()[0]["output"]["seen"].take();
    let whole = seen(&team);
    assert_eq!(whole[0], json!({ "a/one.txt": 2, "b/two.txt": 1 }));
    assert_eq!(whole[1]["error"], "ErrorCode::NotFound");
    assert_eq!([world.landed("a/one.txt"), world.landed("b/two.txt")], ["total sums total", "checksum(total)"]);

    let narrow = seen(&team.with("roles.coder.tools.write", json!({ "paths": ["a/**", "shop.sh"] })));
    assert_has(&narrow[0]["message"], "b/two.txt");
    assert_eq!(world.records("landed")[0]["landed"]["paths"], json!(["shop.sh"]));
}

#[test]
fn a_new_script_is_executable_and_a_mode_can_be_set() {
    let world = shop();
    world.put_script("was", "echo\n");
    world.put_script("stays", "echo one\necho two\n");
    world.put("becomes", "echo\n");
    world.commit();
    let edits = json!([
        ["write", "script", "#!/bin/sh\n"],
        ["write", "lib.rs", "#![no_std]\n"],
        ["set-executable", "was", false],
        ["set-executable", "becomes", true],
        ["write-text", "stays", "echo one\necho two\necho\n"],
        ["rename", "stays", "moved"]
    ]);
    edit(&world, edits);
    let is_executable = |path| world.git(&["ls-tree", &world.branches()[0], path]).starts_with("100755");
    assert_eq!(["script", "lib.rs", "was", "becomes", "moved"].map(is_executable), [true, false, false, true, true]);
    world.remit(&["diff", "last"]).says("rename from stays").exits(0);
}

fn reader(grant: Value, script: Value) -> Value {
    team(&[("reader", puppet("reader", "read", script))]).with("roles.reader.tools.read", grant)
}

#[test]
fn a_search_can_show_the_lines_around_a_match() {
    let world = World::new(&[("a", "1\n2\n3\n4\n5\n")]);
    let seen = world.run(&reader(json!(true), json!([["search-with-context", "[14]", 2]]))).seen();
    assert_eq!(seen[0], json!([[[], "1", ["2", "3"]], [["2", "3"], "4", ["5"]]]));
}

#[test]
fn history_is_read_only_where_granted_and_obeys_deny() {
    let world = World::new(&[("a", "first\n"), ("secret", "canary one\n")]);
    world.put("a", "second\n");
    world.put("secret", "canary two\n");
    world.commit();
    world.git(&["checkout", "-qb", "other"]);
    world.put("a", "canary elsewhere\n");
    world.commit();
    let elsewhere = world.git(&["rev-parse", "HEAD"]);
    world.git(&["checkout", "-q", "main"]);
    let script = json!([
        ["let", "log", ["log"]],
        ["show", "$log.0.id"],
        ["show", "$log.1.id", "a"],
        ["show", "$log.1.id", "secret"],
        ["log", "secret"],
        ["show", elsewhere]
    ]);
    let seen = world.run(&reader(json!({ "history": true, "deny": ["secret"] }), script.clone())).seen();
    assert_eq!(each(list(&seen[0]), "/paths"), json!([["a"], ["a"]]));
    assert_has(&seen[1]["text"], "-first\\n+second");
    assert_eq!(seen[2]["text"], "first\n");
    assert!(list(&seen)[3..].iter().all(|refused| refused["error"].is_string()), "{seen}");
    assert!(!seen.to_string().contains("canary"));
    assert_has(&world.run(&reader(json!(true), script)).seen()[0]["message"], "history = true");
}

#[test]
fn history_gives_nothing_away_through_a_folder() {
    let world = World::new(&[("a", "canary\n"), ("config/open", ""), ("config/secret", "one\n")]);
    std::fs::remove_file(world.repo.join("a")).unwrap();
    world.put("a/x", "new\n");
    world.put("config/secret", "two\n");
    world.commit();
    let script = json!([["log", "config"], ["show", "HEAD"]]);
    let seen = world.run(&reader(json!({ "history": true, "deny": ["config/secret"] }), script)).seen();
    assert_eq!(each(list(&seen[0]), "/paths"), json!([["a", "config/open"]]));
    assert_has(&seen[1]["text"], "+new");
    assert!(!seen.to_string().contains("canary"), "{seen}");
}

#[test]
fn dependencies_are_read_only_where_granted_and_obey_deny() {
    let world = World::new(&[("package.json", "{}"), (".gitignore", "node_modules\n")]);
    world.put("node_modules/left/index.js", "exports.pad = 1;\n");
    world.put("node_modules/left/.env", "canary\n");
    world.link("node_modules/left/out", world.save("outside", "canary\n"));
    let script = json!([
        ["read-text", "node_modules/left/index.js"],
        ["list", "node_modules/left/**"],
        ["search-with-context", "pad|canary", 0, "node_modules/**"],
        ["read-text", "node_modules/left/.env"],
        ["read-text", "node_modules/left/out"]
    ]);
    let run = |grant| world.run(&reader(grant, script.clone()).with("checks.tests.command", "true")).seen();
    let seen = run(json!({ "dependencies": true, "deny": [".env"] }));
    assert_eq!(seen[0]["text"], "exports.pad = 1;\n");
    assert_eq!(seen[1], json!(["node_modules/left/index.js"]));
    assert_eq!(list(&seen[2]).len(), 1);
    assert!(!seen.to_string().contains("canary"), "{seen}");
    assert!(!run(json!(true)).to_string().contains("exports"));
}

#[test]
fn colour_codes_do_not_reach_a_role() {
    let world = shop();
    let steps = json!([["exec", "sh", ["printf '\\033[31mred\\033[0m\\n'"]], fix_shop()]);
    world.run(&shop_team(one_change(steps)).with("commands.sh", json!({ "command": "sh -c", "args": true }))).exits(0);
    assert_eq!(world.calls("t2", "exec.exec")[0]["text"], "red\n");
}
