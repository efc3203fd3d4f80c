//! The `remit` process among others: its output, its signals, its log and its names.

use std::process::Stdio;

use rustix::process::Signal;

use crate::harness::*;

#[test]
fn output_that_cannot_be_written_is_an_error_and_a_closed_pipe_is_not() {
    let world = shop();
    let to = |stdout: Stdio, args: &[&str]| {
        Out::from(world.program(REMIT).args(args).stdout(stdout).stderr(Stdio::piped()).spawn().unwrap())
    };
    let team = world.team_file(&shop_team(one_change(json!([fix_shop()]))));
    for args in [
        &["run", "x", "--json", "--team", &team][..],
        &["diff", "last"],
        &["runs"],
        &["report", "last", "-o", "-"],
        &["--help"],
    ] {
        let full = std::fs::File::create("/dev/full").unwrap();
        to(full.into(), args).exits(1).says("can't write to standard output").says("No space left on device");
    }
    assert_eq!(world.branches().len(), 1);
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    to(writer.into(), &["log", "last"]).exits(0);
}

#[test]
fn a_hang_up_stops_a_run_unless_it_is_under_nohup() {
    for (launcher, code) in [(None, 130), (Some("nohup"), 0)] {
        let world = World::new(&[]);
        // The helper keeps the run live while the lead waits for its answer.
        let script =
            json!([["assign", { "job": "help" }], ["escalate", "escalation", "Go on?", ["yes"], []], ["return", {}]]);
        let team = talkers(
            script,
            &[("helper", puppet("bare", "help", json!([["each", 1000, [["sleep", 100], ["progress", "x"]]]])))],
        );
        // An ignored signal is inherited, and the tests themselves may be under `nohup`.
        let mut command = world.program("env");
        command.arg("--default-signal=HUP").args(launcher);
        command.args([REMIT, "run", "x", "--team", &world.team_file(&team)]);
        let child = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        until("the question", || !world.records("asked").is_empty());
        signal(&child, Signal::HUP);
        if code == 0 {
            world.remit(&["answer", "last", "yes"]).exits(0);
        }
        Out::from(child).exits(code);
    }
}

#[test]
fn the_log_is_off_until_it_is_asked_for_and_holds_no_file_and_no_escape() {
    let mut world = shop();
    let team = world.team_file(&checked_by("sh tests/run.sh # \u{1b}[2J", json!([["read", "shop.sh"], fix_shop()])));
    let log = |world: &World, flags: &[&str]| {
        world.remit(&[&["run", "x", "--json", "--team", &team], flags].concat()).exits(0).stderr
    };
    assert!(!log(&world, &[]).contains("INFO"));
    let info = log(&world, &["-v"]);
    assert!(info.contains("an agent starts") && info.contains("ran a check") && !info.contains("DEBUG"), "{info}");
    let debug = log(&world, &["-vv"]);
    assert!(debug.contains("read.read-file") && !debug.contains("double()") && !debug.contains('\u{1b}'), "{debug}");

    world.env.push(("REMIT_LOG".into(), "remit_exec=debug".into()));
    let chosen = log(&world, &["-v"]);
    assert!(chosen.contains("running a command") && !chosen.contains("an agent starts"), "{chosen}");
    for wrong in ["verbose", "remit=loud"] {
        world.env.push(("REMIT_LOG".into(), wrong.into()));
        world.remit(&["runs"]).exits(2).says("REMIT_LOG").says("debug");
    }
    world.env.clear();
}

#[test]
fn a_branch_ends_in_eight_digits_and_four_of_them_name_its_run() {
    let world = shop();
    let done = world.run(&shop_team(one_change(json!([fix_shop()])))).exits(0).json();
    let (_, digits) = done["run"].as_str().unwrap().rsplit_once('-').unwrap();
    assert_eq!((digits.len(), &done["branch"]), (8, &json!(format!("remit/do-as-the-script-says-{digits}"))));
    world.remit(&["diff", &digits[4..]]).exits(0).says("* 3");
}
