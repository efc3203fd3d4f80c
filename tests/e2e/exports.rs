//! `remit export` and `remit import`.

use std::path::Path;

use crate::harness::model::*;
use crate::harness::wire::Wire;
use crate::harness::*;

fn holds(file: &str, text: &str) -> bool {
    memchr::memmem::find(&std::fs::read(file).unwrap(), text.as_bytes()).is_some()
}

/// Every file of a world's home, with its size.
fn home_of(world: &World) -> String {
    succeed(world.program("sh").args(["-c", "find ../home -printf '%p %s\\n' 2>/dev/null | sort"]))
}

fn needs_a_person(world: &World) -> (Value, Key) {
    let kim = world.key("kim");
    let team = shop_team(one_change(json!([fix_shop()]))).with("people.kim", kim.line.as_str());
    (team.with("require", json!([{ "approvals": ["@kim"] }])), kim)
}

fn clone_of(world: &World) -> World {
    let clone = World::folder(&[]);
    clone.git(&["clone", "-q", world.repo.to_str().unwrap(), "."]);
    clone
}

#[test]
fn a_run_with_a_model_replays_with_no_repository_and_its_export_holds_no_key() {
    let world = shop().with_key();
    world.put("removed", "only in the history");
    world.put(".env", "denied to every role");
    world.commit();
    std::fs::remove_file(world.repo.join("removed")).unwrap();
    world.commit();
    world.put(".env.local", "denied, and taken along");
    let model = Model::start(Wire::Messages, ticket);
    let key = world.key("host");
    let args =
        ["run", "Fix", "--check", "sh tests/run.sh", "--model", "anthropic:scripted", "--base-url", &model.origin];
    world.remit(&[&args[..], &["--dirty", "--sign-key", &key.private]].concat()).exits(0);

    let reviewer = World::folder(&[]);
    let file = reviewer.path("run.remit");
    world.remit(&["export", "last", "-o", &file]).exits(0).says("signed by");
    let private = std::fs::read_to_string(&key.private).unwrap();
    for absent in
        [KEY, private.lines().nth(3).unwrap(), "only in the history", "denied to every role", "denied, and taken along"]
    {
        assert!(!holds(&file, absent), "{absent}");
    }
    assert!(holds(&file, "double() {"));
    let log = world.remit(&["log", "last", "--json"]).stdout;

    world.remit(&[
        "run",
        &format!("Use {KEY}"),
        "--check",
        "true",
        "--model",
        "anthropic:scripted",
        "--base-url",
        &model.origin,
    ]);
    world.remit(&["export", "last", "-o", &world.path("leak")]).exits(2).says("holds the key in $ANTHROPIC_API_KEY");
    assert!(!Path::new(&world.path("leak")).exists());
    drop(world);

    reviewer.remit(&["import", &file]).exits(0).says("can only be read and replayed");
    reviewer.remit(&["replay", "last"]).exits(0).says("no divergence");
    reviewer.remit(&["diff", "last"]).exits(0).says("* 3");
    reviewer.remit(&["report", "last"]).exits(0);
    assert_eq!(reviewer.remit(&["log", "last", "--json"]).stdout, log);
    reviewer.remit(&["import", &file]).exits(2).says("already has the run");
}

#[test]
fn an_export_is_refused_if_the_run_holds_a_key_that_signs_for_it_but_may_hold_any_other() {
    let world = shop();
    let (team, kim) = needs_a_person(&world);
    let (host, test_data) = (world.key("host"), world.key("test-data"));
    let file = world.path("run.remit");
    let export = || world.remit(&["export", "last", "-o", &file, "--sign-key", &host.private]);
    let private = |key: &Key| std::fs::read_to_string(&key.private).unwrap();
    let prefixed = |prefix: &str| private(&host).lines().map(|line| format!("{prefix}{line}\n")).collect::<String>();
    for text in [
        private(&host),
        private(&kim).replace('\n', "\r\n"),
        private(&test_data) + &private(&host),
        prefixed("+"),
        prefixed("keys/host:12:"),
        json!(json!(private(&host)).to_string()).to_string(),
    ] {
        world.put("key", text);
        world.run_with(&team, &["--dirty"]).exits(3);
        export().exits(2).says("holds the private key SHA256:");
    }
    world.remit(&["run", &format!("Use {}", private(&host)), "--team", &world.team_file(&team)]).exits(3);
    export().exits(2).says("holds the private key SHA256:");
    assert!(!Path::new(&file).exists());

    world.put("key", private(&test_data));
    world.run_with(&team, &["--dirty"]).exits(3);
    export().exits(0);
}

#[test]
fn a_job_waits_for_an_answer_from_elsewhere_and_another_job_signs_the_branch() {
    let first_job = shop();
    let (laptop, second_job) = (World::folder(&[]), clone_of(&first_job));
    let host = second_job.key("host");
    let (team, kim) = needs_a_person(&laptop);
    first_job.run_with(&team, &["--sign-key", &host.private, "--branch", "work"]).exits(3);
    let (file, answer) = (laptop.path("run.remit"), laptop.path("answer.json"));
    first_job.remit(&["export", "last", "-o", &file]).exits(0);
    drop(first_job);

    // The imported run is `last`, although this one began after it.
    laptop.run(&talkers(json!([]), &[])).exits(0);
    laptop.remit(&["import", &file, "--key", &host.public]).exits(0).says("Next: remit answer");
    laptop.remit(&["answer", "last", "allow", "--identity", &kim.private, "-o", &answer]).exits(0);
    laptop.remit(&["resume", "last"]).exits(2).says("needs a clone to go on in");
    let unrelated = World::new(&[("other", "x")]);
    laptop
        .remit(&["resume", "last", "--repo", unrelated.repo.to_str().unwrap()])
        .exits(2)
        .says("doesn't have the run's base");

    second_job.remit(&["import", &file, "--key", &host.public]).exits(0);
    second_job.remit(&["answer", "last", "--signed", &answer]).exits(0);
    second_job.remit(&["resume", "last", "--sign-key", &host.private]).exits(0);
    second_job.remit(&["verify", "work", "--base", "main", "--key", &host.public]).exits(0).says("@kim");
    second_job.git(&["fsck", "--strict"]);

    // The earlier copy is not damaged, although the branch names more records than it has.
    let reviewer = World::folder(&[]);
    reviewer.remit(&["import", &file, "--repo", second_job.repo.to_str().unwrap()]).exits(0);
    reviewer.remit(&["replay", "last"]).exits(0).says("from before the run ended");
}

#[test]
fn an_import_that_lacks_a_file_which_dirty_took_along_says_so_before_it_goes_on() {
    let first = shop();
    first.put("secret.txt", "old");
    first.commit();
    let second = clone_of(&first);
    first.put("secret.txt", "new");
    let host = second.key("host");
    let mut team = shop_team(one_change(json!([fix_shop()]))).with("require", json!([{ "approvals": ["human"] }]));
    for role in team["roles"].as_object_mut().unwrap().values_mut() {
        role["tools"]["read"] = json!({ "deny": ["secret.txt"] });
    }
    first.run_with(&team, &["--dirty", "--branch", "work"]).exits(3);
    let file = second.path("run.remit");
    first.remit(&["export", "last", "-o", &file, "--sign-key", &host.private]).exits(0);

    second.remit(&["import", &file, "--key", &host.public]).exits(0);
    second.answer("allow").exits(2).says("`--dirty` took along `secret.txt`").says("git hash-object");
    second.git(&["hash-object", "-w", &second.save("secret.txt", "new")]);
    second.remit(&["resume", "last"]).exits(0);
    assert_eq!(second.git(&["show", "work:secret.txt"]), "new");
}

#[test]
fn an_import_that_changes_nothing_goes_on_without_a_file_which_dirty_took_along() {
    let first = shop();
    let second = clone_of(&first);
    first.put("secret.txt", "new");
    let host = second.key("host");
    let lead = puppet("reader", "lead", json!([["escalate", "escalation", "Well?"]]));
    let reading = team(&[("lead", lead.with("tools.read", json!({ "deny": ["secret.txt"] })))]);
    first.run_with(&reading, &["--dirty"]).exits(3);
    let file = second.path("run.remit");
    first.remit(&["export", "last", "-o", &file, "--sign-key", &host.private]).exits(0);

    second.remit(&["import", &file, "--key", &host.public]).exits(0);
    second.answer("yes").exits(0);
}

#[test]
fn an_import_goes_no_further_than_replay_unless_its_signer_is_trusted() {
    let world = shop();
    let (host, forger) = (world.key("host"), world.key("forger"));
    let waiting = "format = 1\nextends = \"offline\"\n[[require]]\napprovals = [\"human\"]";
    world
        .remit(&["run", "triple() is wrong", "--check", "sh tests/run.sh", "--team", &world.save("t.toml", waiting)])
        .exits(3);
    let export = |name: &str, more: &[&str]| {
        world.remit(&[&["export", "last", "-o", &world.path(name)], more].concat()).exits(0);
        world.path(name)
    };
    let (unsigned, forged) = (export("unsigned", &[]), export("forged", &["--sign-key", &forger.private]));
    let signed = export("signed", &["--sign-key", &host.private]);
    let policy = world.policy("org.toml", &format!("signers = [{:?}]", host.line));

    let other = clone_of(&world);
    for (file, said) in [(&unsigned, "is not signed"), (&forged, "is signed by another key")] {
        other.remit(&["import", file, "--key", &host.public]).exits(2).says(said);
        other.remit(&["import", file, "--policy", &policy]).exits(0);
        other.remit(&["answer", "last", "allow", "--identity", &host.private]).exits(2).says("can only be read");
        other.remit(&["answer", "last", "allow"]).exits(0);
        for command in [
            &["resume", "last", "--policy", &policy, "--sign-key", &host.private][..],
            &["export", "last", "-o", &other.path("laundered"), "--sign-key", &host.private],
            &["rejudge", "last", "--role", "verifier=builtin:checker"],
            &["run", "--from", "last"],
        ] {
            other.remit(command).exits(2).says("it can only be read and replayed");
        }
        other.remit(&["prune", "last"]).exits(0);
    }
    other.remit(&["import", &signed]).exits(0);
    other.answer("allow").exits(2).says("is not trusted").says("Hint: if you trust it, run `remit prune");
    other.remit(&["resume", "last", "--policy", &policy]).exits(0);
    assert_has(other.landed("shop.sh"), "* 3");
}

#[test]
fn a_damaged_or_oversized_export_is_refused_and_leaves_the_home_as_it_was() {
    let world = shop();
    world.run(&needs_a_person(&world).0).exits(3);
    world.remit(&["export", "last", "-o", &world.path("whole"), "--sign-key", &world.key("host").private]).exits(0);
    let whole = std::fs::read(world.path("whole")).unwrap();
    let first_line = whole.iter().position(|byte| *byte == b'\n').unwrap() + 1;

    let other = World::folder(&[]);
    other.run(&talkers(json!([]), &[])).exits(0);
    let before = home_of(&other);
    let refuses = |file: &str, said: &str| {
        other.remit(&["import", file]).exits(2).says(said);
        assert_eq!(home_of(&other), before);
    };
    let flipped = |at: usize| [&whole[..at], &[whole[at] ^ 1], &whole[at + 1..]].concat();
    for (bytes, said) in [
        (Vec::new(), "not a file that `remit export` wrote"),
        (whole[..whole.len() / 2].to_vec(), "it is cut off"),
        (whole[..whole.len() - 1].to_vec(), "it is cut off"),
        ([&whole[..], b"\n"].concat(), "added to its end"),
        (flipped(first_line + 20), "has changed since it was written"),
        (flipped(whole.len() / 2), "can't be imported"),
        (flipped(whole.len() - 60), "signature doesn't match"),
        (flipped(first_line + 7), "over the limits"),
        ([b"remit export, format 2\n", &whole[first_line..]].concat(), "it is in format 2"),
        ([b"remit export, format 1\r\n", &whole[first_line..]].concat(), "line endings have been converted"),
    ] {
        refuses(&other.save("damaged", bytes), said);
    }
    std::fs::File::create(other.path("huge")).unwrap().set_len((4 << 30) + 1).unwrap();
    refuses(&other.path("huge"), "at most 4 GiB");
    refuses(&other.path("tmp"), "is not a plain file");
}

#[test]
fn a_survey_a_follow_up_and_a_run_of_the_first_release_can_be_exported() {
    let old = World::folder(&[]);
    succeed(
        old.program("tar")
            .arg("-xzf")
            .arg(checkout().join("tests/fixtures/0.1/home.tar.gz"))
            .args(["-C", &old.path("")]),
    );
    let survey = World::folder(&[("a.md", "Apples are red.\n")]);
    survey.remit(&["run", "What colour?", "--team", "survey", "--item", "apples"]).exits(0);
    let follow_up = shop();
    let lands_and_fails = [list(&one_change(json!([fix_shop()]))), &[json!(["fail", "no"])]].concat();
    follow_up.run(&shop_team(lands_and_fails.into())).exits(1);
    let more = follow_up.team_file(&shop_team(one_change(json!([["write", "notes", "x"]]))));
    follow_up.remit(&["run", "--from", "last", "--team", &more]).exits(0);

    let reviewer = World::folder(&[]);
    for world in [old, survey, follow_up] {
        world.remit(&["export", "last", "-o", &reviewer.path("run")]).exits(0);
        drop(world);
        reviewer.remit(&["import", &reviewer.path("run")]).exits(0);
    }
    for run in list(&reviewer.remit(&["runs", "--json"]).json()) {
        reviewer.remit(&["report", run["run"].as_str().unwrap()]).exits(0);
    }
}
