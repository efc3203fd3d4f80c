//! What a command may be given, and what it may print, write and report.

use super::*;

#[test]
fn one_command_runs_at_once_for_each_core() {
    let cores = std::thread::available_parallelism().unwrap().get();
    let world = World::new(&[]);
    // Each waits until every core is in use, and then long enough for one more to start if it could.
    let marks = world.save("marks", "");
    let line = format!(
        "echo + >> {marks}; until [ $(grep -c + {marks}) -ge {cores} ]; do sleep 0.02; done; sleep 0.2; echo - >> {marks}"
    );
    let script = json!([["each", cores + 1, [["assign", { "job": "code", "script": [["exec", "mark"]] }]]], ["wait-all"], ["fail", "done"]]);
    let team = shop_team(script).with("checks.tests.command", "true").with("commands.mark.command", line);
    world.run(&team.with("sandbox.kind", "none").with("limits.agents", cores + 2)).exits(1);
    let marks = std::fs::read_to_string(marks).unwrap().replace('\n', "");
    assert_eq!((marks.find('-'), marks.len()), (Some(cores), 2 * (cores + 1)), "{marks}");
}

#[test]
fn a_command_may_have_256_arguments_of_64_kib_in_all() {
    let world = World::new(&[]);
    let exec = |arguments: Vec<String>| json!(["exec", "count", arguments]);
    let full = vec!["'".repeat(256); 256];
    let steps = json!([exec(full), exec(names("a", 257)), exec(vec!["a".repeat(64 * KIB + 1)])]);
    let count = json!({ "command": "sh -c 'echo $#' sh", "args": true });
    world.run(&lone_coder(steps).with("commands.count", count)).exits(1);
    let answers = world.calls("t1", "exec.exec");
    assert_eq!(answers[0]["text"], "256\n");
    assert_has(&answers[1], "at most 256 arguments, of 64 KiB in all");
    assert_has(&answers[2], "at most 256 arguments, of 64 KiB in all");
}

#[test]
fn a_role_gets_32_kib_of_a_commands_output_and_256_kib_is_kept() {
    let world = World::new(&[]);
    let printing = [32 * KIB, 32 * KIB + 1, 256 * KIB, 256 * KIB + 1].map(|bytes| format!("yes | head -c {bytes}"));
    world.run(&lone_coder(json!([["each", printing, [["exec", "sh", ["$it"]]]]]))).exits(1);
    let answers = world.calls("t1", "exec.exec");
    assert_eq!(each(&answers, "/truncated"), json!([false, true, true, true]));
    assert_has(&answers[1]["text"], "bytes left out");
    let kept = |answer: &Value| world.remit(&["evidence", "last", answer["uri"].as_str().unwrap()]).exits(0).stdout;
    assert_eq!(kept(&answers[2]).len(), 256 * KIB);
    assert_has(kept(&answers[3]), "bytes left out");
}

/// What a line that may keep everything printed, and then how many files the draft has.
fn kept_by(line: &str) -> (String, usize) {
    let world = World::new(&[]);
    let steps = json!([["exec", "sh", [line]], ["list", ""]]);
    world.run(&lone_coder(steps).with("commands.sh.keeps", json!(["**"]))).exits(1);
    let files = world.calls("t1", "read.list-files").iter().map(|page| list(&page["paths"]).len()).sum();
    (world.calls("t1", "exec.exec")[0].to_string(), files)
}

#[test]
#[ignore = "stores 256 MiB"]
fn on_request_a_command_may_keep_256_mib_in_files_of_16_mib() {
    let sixteen_files = "for name in $(seq 16); do truncate -s 16M $name; done";
    assert_eq!(kept_by(sixteen_files).1, 16);
    let (printed, files) = kept_by(&format!("{sixteen_files}; echo > one-more"));
    assert_has(printed, "wrote over 200000 files or 256 MiB, so none is kept");
    assert_eq!(files, 0);
    let (printed, files) = kept_by(&format!("truncate -s {} large; echo > small", 16 * MIB + 1));
    assert_has(printed, "did not keep `large`: it is over 16 MiB");
    assert_eq!(files, 1);
}

#[test]
#[ignore = "makes 200,000 files"]
fn on_request_a_command_may_not_keep_over_200000_files() {
    let (printed, files) = kept_by("seq 200001 | xargs touch");
    assert_has(printed, "wrote over 200000 files or 256 MiB, so none is kept");
    assert_eq!(files, 0);
}

/// Lands a change under a check that writes its reports to the folder `out`.
fn run_reporting(world: &World, line: &str) -> Out {
    let check = json!({ "command": format!("mkdir -p out; {line}"), "report": "out" });
    world.run(&shop_team(one_change(json!([["write", "a", ""]]))).with("checks.tests", check))
}

#[test]
fn a_report_may_be_nested_100_deep() {
    let nested = |depth: usize| {
        let xml = format!("{}<testcase name='a'/>{}", "<testsuite>".repeat(depth), "</testsuite>".repeat(depth));
        run_reporting(&World::new(&[("report", &xml)]), "cp report out/a.xml")
    };
    assert_eq!(nested(100).exits(0).json()["checks"][0]["passed"], 1);
    nested(101).exits(2).says("nested more than 100 deep");
}

#[test]
#[ignore = "reads reports of 1 GiB"]
fn on_request_reports_may_be_64_mib_each_and_1_gib_in_all() {
    let world = World::new(&[("report", "<testsuite><testcase name='a'/></testsuite>")]);
    let padded = |bytes: usize| format!("cat report /dev/zero | head -c {bytes} | tr '\\0' ' ' > out/a.xml");
    run_reporting(&world, &padded(64 * MIB + 1)).exits(2).says("`out/a.xml` is over the limit of 64 MiB a file");
    let one_byte_too_many = "for name in $(seq 16); do truncate -s 64M out/$name.xml; done; echo > out/z.xml";
    run_reporting(&world, one_byte_too_many).exits(2).says("1 GiB for all of a command's reports");
    run_reporting(&world, &padded(64 * MIB)).exits(0);
}

#[test]
#[ignore = "reads half a million results"]
fn on_request_a_command_may_report_500000_tests() {
    let world = World::new(&[]);
    world.run(&lone_coder(json!([["exec", "sh", ["echo 1..500000; seq -f 'ok - test %.0f' 500000"]]]))).exits(1);
    assert_has(&world.calls("t1", "exec.exec")[0]["tests"], "500000");
}

#[test]
fn a_tests_name_is_shortened_past_500_characters_and_still_counts() {
    let (at, above) = ("é".repeat(500), "ü".repeat(500));
    let line = format!("echo 1..3; echo not ok - {at}; echo not ok - {above}1; echo not ok - {above}2");
    let world = World::new(&[]);
    world.run(&lone_coder(json!([["exec", "sh", [line]]]))).exits(1);
    let tests: Value = serde_json::from_str(world.calls("t1", "exec.exec")[0]["tests"].as_str().unwrap()).unwrap();
    assert_eq!(tests["failed"], json!([at, format!("{above}…"), format!("{above}… (#2)")]));
}
