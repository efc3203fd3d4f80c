//! What a role may read, write, list and search.

use super::*;

#[test]
fn a_path_may_have_1024_bytes_and_64_names_of_255_bytes() {
    let long = |bytes: usize| format!("{}/", "d".repeat(199)).repeat(5) + &"f".repeat(bytes - 1000);
    let deep = |names: usize| vec!["d"; names].join("/");
    let paths = [long(1024), deep(64), "n".repeat(255), long(1025), deep(65), "n".repeat(256)];
    let world = World::new(&[]);
    let steps = json!([["each", paths, [["write", "$it", "x"]]], ["exec", "sh", ["git ls-files | wc -l"]]]);
    world.run(&lone_coder(steps)).exits(1);
    let answers = world.calls("t1", "write.write-file");
    answers[..3].iter().for_each(assert_taken);
    assert_has(&answers[3], "is longer than 1,024 bytes or 64 names");
    assert_has(&answers[4], "is longer than 1,024 bytes or 64 names");
    assert_has(&answers[5], "a name in a path may be 255 bytes");
    assert_eq!(world.calls("t1", "exec.exec")[0]["text"], "3\n");
}

#[test]
#[ignore = "writes and reads files of 16 MiB"]
fn on_request_a_file_may_be_16_mib() {
    let world = World::new(&[("above", &"x".repeat(16 * MIB + 1))]);
    let write = |bytes| with_big(bytes, json!(["write", "at", "$big"]));
    let steps = json!([
        write(16 * MIB),
        write(16 * MIB + 1),
        ["read", "at"],
        ["read", "above"],
        ["search", "^x"],
        ["search", "^y"]
    ]);
    world.run(&lone_coder(steps)).exits(1);
    let (written, read) = (world.calls("t1", "write.write-file"), world.calls("t1", "read.read-file"));
    assert_taken(&written[0]);
    assert_has(&written[1], "a file may be 16 MiB");
    assert_eq!(read[0]["truncated"], true);
    assert_has(&read[1], "the file is 16777217 bytes, and the limit is 16 MiB");
    let searches = world.calls("t1", "read.search");
    assert_eq!(each(list(&searches[0]["hits"]), "/path"), json!(["at"]));
    assert_eq!(each(&searches, "/truncated"), json!([true, false]));
}

#[test]
fn a_read_gives_1_mib_and_says_if_there_is_more() {
    let text = lines(1024, |_| "x".repeat(1023));
    let world = World::new(&[("at", &text), ("above", &format!("{text}x"))]);
    let seen = reader_sees(&world, json!([["read", "at"], ["read", "above"]]));
    assert_eq!(each(list(&seen), "/truncated"), json!([false, true]));
    assert!(list(&seen).iter().all(|excerpt| excerpt["text"] == text));
}

#[test]
fn a_listing_has_5000_paths_in_a_page_and_the_rest_in_the_next() {
    let world = World::new(&[]);
    let files = names("at/", 5000).into_iter().chain(["more".into()]).map(|path| (path, String::new()));
    add_commits(&world, "wide", 1, |_| ("Add files".into(), files.clone().collect()));
    let team = team(&[("lead", puppet("reader", "lead", json!([["list", "at/**"], ["list", ""]])))]);
    let seen = world.run_with(&team, &["--base", "wide"]).seen();
    assert_eq!([list(&seen[0]).len(), list(&seen[1]).len()], [5000, 5001]);
    assert_eq!(each(&world.calls("t1", "read.list-files"), "/truncated"), json!([false, true, false]));
}

#[test]
fn a_long_line_is_cut_between_characters() {
    let line = format!("{0}xneedle{0}", "記".repeat(400));
    let seen = reader_sees(&World::new(&[("a", &line)]), json!([["search-with-context", "needle", 0]]));
    assert_eq!(seen[0][0][1], format!("{}xneedle{}", "記".repeat(55), "記".repeat(110)));
}

#[test]
#[ignore = "writes files of 16 MiB"]
fn on_request_only_a_large_text_file_of_a_dependency_may_have_more_hits() {
    let world = World::new(&[("package.json", "{}"), (".gitignore", "node_modules\n")]);
    world.put("node_modules/text/bundle.js", "x".repeat(16 * MIB + 1));
    world.put("node_modules/native/addon.node", "\0".repeat(16 * MIB + 1));
    world.put("node_modules/secret/.env", "x".repeat(16 * MIB + 1));
    world.link("node_modules/secret/link", ".env");
    let search = |name| json!(["search-with-context", "x", 0, format!("node_modules/{name}/**")]);
    let lead = puppet("reader", "lead", ["text", "native", "secret"].map(search).into())
        .with("tools.read", json!({ "dependencies": true, "deny": [".env"] }));
    world.run(&team(&[("lead", lead)]).with("checks.tests.command", "true")).exits(0);
    assert_eq!(each(&world.calls("t1", "read.search-with-context"), "/truncated"), json!([true, false, false]));
}

#[test]
fn a_search_has_1000_hits_20_lines_around_each_and_a_pattern_of_8_kib() {
    let text = format!("{}hit too\n{}middle\n{}", "hit\n".repeat(1000), "-\n".repeat(21), "-\n".repeat(21));
    let world = World::new(&[("a", &text), ("wide", &format!("at{}\nabove{}\n", "x".repeat(498), "x".repeat(496)))]);
    let script = json!([
        ["search", "^hit$"],
        ["search", "^hit"],
        ["search-with-context", "middle", 20],
        ["search-with-context", "middle", 21],
        ["search", "q".repeat(8 * KIB)],
        ["search", "q".repeat(8 * KIB + 1)],
        ["search-with-context", "^at|^above", 0],
    ]);
    let seen = reader_sees(&world, script);
    assert_eq!([list(&seen[0]).len(), list(&seen[1]).len()], [1000, 1000]);
    assert_eq!(each(&world.calls("t1", "read.search")[..2], "/truncated"), json!([false, true]));
    assert_eq!(seen[2], json!([[vec!["-"; 20], "middle", vec!["-"; 20]]]));
    assert_has(&seen[3], "may show 20 lines on each side");
    assert_eq!(seen[4], json!([]));
    assert_has(&seen[5], "a regular expression may be 8192 bytes");
    assert_eq!(
        each(list(&seen[6]), "/1"),
        json!([format!("at{}", "x".repeat(498)), format!("above{}", "x".repeat(495))])
    );
}

#[test]
fn a_page_of_history_has_30_commits_with_50_paths_and_2000_bytes_of_each_message() {
    let world = World::new(&[]);
    add_commits(&world, "long", 30, |number| {
        let (bytes, files) = if number == 29 { (2001, 51) } else { (2000, 50) };
        ("m".repeat(bytes), names("src/", files).into_iter().map(|path| (path, number.to_string())).collect())
    });
    let lead =
        puppet("reader", "lead", json!([["log", "src"], ["log"]])).with("tools.read", json!({ "history": true }));
    world.run_with(&team(&[("lead", lead)]), &["--base", "long"]).exits(0);
    let pages = world.calls("t1", "read.log");
    assert_eq!(each(&pages, "/truncated"), json!([false, true]));
    let commits = list(&pages[1]["commits"]);
    assert_eq!([commits.len(), list(&commits[0]["paths"]).len(), list(&commits[1]["paths"]).len()], [30, 50, 50]);
    assert_has(&commits[0]["message"], "bytes left out");
    assert_eq!(commits[1]["message"], "m".repeat(2000));
}

#[test]
fn an_overview_has_300_entries_and_counts_the_rest() {
    let overview = |paths: Vec<String>| {
        let world = World::folder(&Vec::from_iter(paths.iter().map(|path| (path.as_str(), ""))));
        reader_sees(&world, json!([["overview"]]))[0].as_str().unwrap().to_owned()
    };
    assert_eq!(overview(names("src/", 300)).matches("src/").count(), 300);
    assert_eq!(overview(names("src/", 301)), "src/ (301 files)\n301 files in all");
    let flat = overview(names("file-", 301));
    assert_eq!(flat.matches("file-").count(), 300);
    assert_has(flat, "301 files in all");
}

#[test]
fn four_files_of_guidance_are_quoted_50_are_named_and_the_rest_are_counted() {
    let world = World::folder(&[("AGENTS.md", &"x".repeat(16_001))]);
    (1..50).for_each(|number| world.put(&format!("{number:02}/AGENTS.md"), "Be kind."));
    let guidance = || reader_sees(&world, json!([["guidance"]]))[0].as_str().unwrap().to_owned();
    let at_the_limit = guidance();
    let count = |part| at_the_limit.matches(part).count();
    assert_eq!([count("From "), count("AGENTS.md"), count("bytes left out")], [4, 50, 1]);
    world.put("the-last/AGENTS.md", "Be brief.");
    assert_has(guidance().strip_prefix(&at_the_limit).unwrap(), "1 more");
}

#[test]
#[ignore = "makes diffs of 4 MiB"]
fn on_request_a_verifier_is_shown_a_diff_of_4_mib() {
    let verifier_sees = |bytes: usize| {
        let review = json!({ "job": "review", "subject": "t2", "script": [["diff"], ["hunks"], ["approve"]] });
        let edit = with_big(bytes, json!(["write", "big", "$big"]));
        let world = shop();
        world
            .run(&shop_team(
                json!([["order", { "job": "code", "script": [edit] }], ["order", review], ["fail", "done"]]),
            ))
            .exits(1);
        ["eval.diff", "eval.hunks"].map(|call| world.calls("t3", call).remove(0))
    };
    let headings = verifier_sees(1)[0].as_str().unwrap().len() - 1;
    verifier_sees(4 * MIB - headings).iter().for_each(assert_taken);
    assert_has(&verifier_sees(4 * MIB - headings + 1)[0], "the diff is over 4 MiB; open its `diff_uri`");
    assert_has(&verifier_sees(4 * MIB - 1)[1], "the diff is over 4 MiB; open its `diff_uri`");
}

#[test]
fn a_path_may_go_through_16_links() {
    let world = World::folder(&[("0", "the end")]);
    (1..=17).for_each(|number| world.link(&number.to_string(), (number - 1).to_string()));
    let seen = reader_sees(&world, json!([["read", "16"], ["read", "17"]]));
    assert_eq!(seen[0]["text"], "the end");
    assert_has(&seen[1], "or through more than 16 links");
}
