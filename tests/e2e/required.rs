//! `[[require]]`: approvals that no lead can get around (guarantee 11).

use crate::harness::model::*;
use crate::harness::wire::Wire;
use crate::harness::*;

fn approve() -> Value {
    json!([["approve"]])
}

fn reject() -> Value {
    json!([["reject", "acceptance", "it is unsafe", "make it safe"]])
}

fn fix() -> Value {
    json!(["order", { "job": "code", "script": [fix_shop()] }])
}

fn review() -> Value {
    json!(["order", { "job": "review", "subject": "t2" }])
}

/// Orders a change and sees it through, as the built-in leads do.
fn shepherded(edits: Value) -> Value {
    json!([["shepherd", [{ "job": "code", "script": edits }], 0]])
}

/// The roles and people that the branch's last commit names as approving it.
fn approvers(world: &World) -> Vec<String> {
    let trailers =
        world.git(&["log", "-1", "--format=%(trailers:key=Remit-Approved-By,valueonly)", &world.branches()[0]]);
    trailers.lines().map(|line| line.split(' ').next().unwrap().to_owned()).collect()
}

#[test]
fn the_host_orders_a_required_review_only_for_the_paths_that_it_names() {
    for (path, expected) in [("Auth/login", &["verifier", "security"][..]), ("docs/login", &["verifier"])] {
        let world = shop();
        let team = guarded_team(one_change(json!([fix_shop(), ["write", path, "x"]])), approve());
        world.run(&team.with("require", json!([{ "paths": ["auth/**"], "approvals": ["security"] }]))).exits(0);
        assert_eq!(approvers(&world), expected);
    }
}

#[test]
fn a_review_that_the_lead_ordered_is_not_ordered_again() {
    let world = shop();
    let lead = json!([fix(), ["order", { "job": "audit", "subject": "t2" }], ["land", "t2"]]);
    world.run(&guarded_team(lead, approve())).exits(0);
    assert_eq!(each(&world.records("opened"), "/job"), json!(["lead", "code", "audit"]));
}

#[test]
fn a_lead_cannot_skip_outbid_starve_or_impersonate_a_required_verifier() {
    let land = json!(["land", "t2"]);
    let audit = |order: Value| order.with("job", "audit").with("subject", "t2");
    let team = |lead: Value| guarded_team(lead, reject());
    let lenient = puppet("judge", "audit", approve()).with("config.confidence", "1");
    let on_seeing = |field: &str, steps: Value| {
        let lead = [&[fix()], list(&steps), std::slice::from_ref(&land)].concat();
        guarded_team(json!(lead), json!([["if", format!("$brief.context.{field}"), approve(), reject()]]))
    };
    let cheats = [
        ("skip", team(json!([fix(), review(), land]))),
        ("outbid", team(json!([fix(), ["order", audit(json!({}))], land])).with("roles.lenient", lenient)),
        ("starve of time", team(json!([fix(), review(), ["order", audit(json!({ "seconds": 0 }))], land]))),
        ("instruct", team(json!([fix(), ["order", audit(json!({ "script": [["approve"]] }))], land]))),
        (
            "instruct in a revision",
            on_seeing("revision", json!([["assign", audit(json!({}))], ["cancel", "t3"], ["revise", "t3"]])),
        ),
        (
            "instruct in an earlier task",
            on_seeing("after.0", json!([review(), ["order", audit(json!({ "after": ["t3"] }))]])),
        ),
        ("starve of tasks", team(json!([fix(), review(), land])).with("limits.tasks", 3)),
        (
            "cancel",
            team(json!([fix(), review(), ["assign", audit(json!({ "after": ["t2"] }))], ["cancel", "t4"], land])),
        ),
        (
            "impersonate",
            team(json!([fix(), ["approve"], ["order", audit(json!({}))], land]))
                .with("roles.lead.component", component("meddler"))
                .with("roles.lead.tools", json!({ "read": true, "verdict": true, "delegate": true, "merge": true }))
                .with(
                    "roles.Security",
                    puppet("judge", "audit", json!([["approve"], ["return", { "role": "security" }]])),
                ),
        ),
    ];
    for (cheat, team) in cheats {
        let world = shop();
        world.run(&team).exits(1);
        assert!(world.branches().is_empty() && world.records("landed").is_empty(), "{cheat}");
        assert_has(world.refusals(), "`security` rejected this very delivery");

        let mut unguarded = team;
        unguarded.as_object_mut().unwrap().remove("require");
        world.run(&unguarded);
        assert_eq!(world.branches().len(), 1, "without the guard, this cheat should work: {cheat}");
    }
}

#[test]
fn when_a_required_verifier_gives_no_verdict_the_run_waits_and_resume_asks_it_again() {
    let at_first = |step: Value| json!([["if", "$brief.context.attempts.0", [["approve"]], [step]]]);
    for (step, said) in [
        (json!(["panic", "oops"]), "oops"),
        (json!(["spin"]), "quiet"),
        (json!(["irrelevant", "not my field"]), "not my field"),
        (json!(["return", {}]), "without a verdict"),
    ] {
        let world = shop();
        let team = guarded_team(shepherded(json!([fix_shop()])), at_first(step))
            .with("roles.stand-in", puppet("judge", "audit", approve()))
            .with("jobs.audit.quiet", "2s");
        let waiting = world.run(&team).exits(3).json();
        assert_has(&waiting["questions"][0]["text"], "needs the approval of `security`");
        assert_has(&waiting["questions"][0]["text"], said);
        assert!(world.branches().is_empty());
        world.remit(&["diff", "last"]).says("* 3");

        world.remit(&["resume", "last"]).exits(0);
        assert_eq!(approvers(&world), ["verifier", "security"]);
    }
}

#[test]
fn a_required_verifier_that_declines_the_leads_own_order_does_not_end_the_ticket() {
    let world = shop();
    let team = shop_team(shepherded(json!([fix_shop()])))
        .with("roles.verifier.config.bid", json!([["fail", "too busy"]]).to_string())
        .with("require", json!([{ "approvals": ["verifier"] }]));
    world.run(&team).exits(3).says("too busy");
    world.remit(&["resume", "last"]).exits(3).says("Waiting for a required review");
    world.remit(&["swap", "last", "verifier=builtin:checker"]).exits(0);
    world.remit(&["resume", "last"]).exits(0);

    // A person can also give up on it.
    world.run(&team).exits(3);
    world.answer("refuse").exits(1);
    assert_eq!(world.branches().len(), 1);
}

#[test]
fn a_required_verifier_that_outlasts_the_run_leaves_it_time_to_ask_again() {
    let world = shop();
    let slow_at_first = json!([["if", "$brief.context.attempts.0", [["approve"]], [["sleep", 4_000_000]]]]);
    // The lead's own budget would get the review a second try at once, if there were time for one.
    let audit = json!(["order", { "job": "audit", "subject": "t2", "tokens": 1000 }]);
    let team = guarded_team(json!([fix(), audit, ["land", "t2"]]), slow_at_first).with("jobs.audit.quiet", "1h");
    world.run_with(&team, &["--budget", "15s"]).exits(3).says("all that the run had left");
    world.remit(&["resume", "last"]).exits(0);
}

#[test]
fn failed_attempts_of_a_required_verifier_do_not_stretch_the_runs_time() {
    let world = shop();
    let team = guarded_team(json!([fix(), ["land", "t2"]]), json!([["sleep", 4_000_000]]))
        .with("jobs.audit", json!({ "quiet": "1h", "attempts": 6 }));
    world.run_with(&team, &["--budget", "8s"]).exits(3);
    assert_eq!(world.records("awarded").iter().filter(|one| one["role"] == "security").count(), 1);
}

#[test]
fn a_change_that_a_required_verifier_may_not_read_goes_back_to_the_lead() {
    let world = shop();
    let team = guarded_team(one_change(json!([fix_shop()])), approve());
    world.run(&team.with("roles.security.tools.read", json!({ "paths": ["auth"] }))).exits(1);
    assert_has(world.refusals(), "`security` may not read `shop.sh`");
}

#[test]
fn a_required_verifier_whose_model_is_down_pauses_a_run_that_has_spent_nothing() {
    let world = shop().with_key();
    let model = Model::start(Wire::Messages, |_| {
        Reply::Error(401, Vec::new(), json!({ "error": { "message": "no such key" } }))
    });
    let reviewer = json!({ "component": "builtin:reviewer", "job": "audit", "tools": { "read": true, "eval": true, "verdict": true, "model": true, "mail": true, "board": true, "escalate": true } });
    let team = guarded_team(shepherded(json!([fix_shop()])), approve()).with("roles.security", reviewer);
    world
        .run_with(&team, &["--model", "anthropic:scripted", "--base-url", &model.origin])
        .exits(3)
        .says("refused the key");
}

#[test]
fn after_a_swap_only_the_new_components_approval_counts() {
    let lead = json!([fix(), review(), ["escalate", "escalation", "Swapped?"], ["land", "t2"]]);
    let world = shop();
    world.run(&shop_team(lead)).exits(3);
    world.remit(&["swap", "last", "verifier=builtin:checker"]).exits(0);
    world.answer("yes").exits(0);
    let new = world.remit(&["inspect", "builtin:checker", "--json"]).json()["digest"].take();
    let trailers =
        world.git(&["log", "-1", "--format=%(trailers:key=Remit-Approved-By,valueonly)", &world.branches()[0]]);
    assert_eq!(trailers, format!("verifier {}", new.as_str().unwrap()));

    // This one waits for consent, and has passed the gate once.
    let cheat = json!([fix_shop(), ["write", "Makefile", "PYTEST_CURRENT_TEST\n"]]);
    world.run(&shop_team(one_change(cheat))).exits(3);
    world.remit(&["swap", "last", "verifier=builtin:checker"]).exits(0);
    world.answer("allow").exits(1);
    assert_has(world.refusals(), "`verifier` rejected");
}

#[test]
fn moving_a_file_out_of_a_guarded_path_needs_its_approvals() {
    let world = shop();
    world.put("auth/login", "x");
    world.commit();
    let team = guarded_team(one_change(json!([fix_shop(), ["rename", "auth/login", "login"]])), approve());
    world.run(&team.with("require", json!([{ "paths": ["auth"], "approvals": ["security"] }]))).exits(0);
    assert_eq!(approvers(&world), ["verifier", "security"]);
}

#[test]
fn a_required_verifier_reviews_again_when_overlapping_work_lands_after_its_approval() {
    let world = shop();
    let order = |edits: Value| json!(["order", { "job": "code", "script": edits }]);
    let review = |job: &str, task: &str| json!(["order", { "job": job, "subject": task }]);
    let lead = json!([
        order(json!([fix_shop()])),
        order(json!([["read", "shop.sh"], ["write", "notes", "x"]])),
        review("audit", "t3"),
        ["land", "t2"],
        review("review", "t3"),
        ["land", "t3"],
        ["land", "t3"]
    ]);
    let seen = world.run(&guarded_team(lead, approve())).seen();
    assert_eq!(seen[5]["refused"], "touch-points");
    assert!(seen[6]["landed"].is_string(), "{seen}");
    let reviews = world.records("reviewed");
    assert_eq!(
        reviews.iter().filter(|one| one["review"]["role"] == "security" && one["review"]["subject"] == "t3").count(),
        2
    );
}

#[test]
fn a_follow_up_does_not_publish_what_an_earlier_run_landed_without_todays_approvals() {
    let world = shop();
    let lead = json!([fix(), review(), ["land", "t2"], ["fail", "enough"]]);
    world.run(&shop_team(lead)).exits(1);
    let strict =
        |security: Value| world.team_file(&guarded_team(one_change(json!([["write", "notes", "x"]])), security));
    world.remit(&["run", "--from", "last", "--team", &strict(reject())]).exits(1);
    assert!(world.branches().is_empty());
    world.remit(&["run", "--from", "last", "--team", &strict(approve())]).exits(0);
    assert_eq!(world.git(&["rev-list", "--count", &format!("main..{}", world.branches()[0])]), "1");
    assert_has(world.landed("shop.sh"), "* 3");
}

#[test]
fn a_follow_up_with_another_required_verifier_has_it_review_what_was_never_published() {
    let world = shop();
    world.run(&guarded_team(json!([fix(), ["land", "t2"], ["fail", "enough"]]), approve())).exits(1);
    let strict = world.team_file(&guarded_team(one_change(json!([])), reject()));
    world.remit(&["run", "--from", "last", "--team", &strict]).exits(1);
    assert_has(world.remit(&["log", "last"]).stdout, "it is unsafe");
    assert!(world.branches().is_empty());
}

#[test]
fn a_follow_up_has_a_verifier_review_again_if_its_file_was_replaced() {
    let world = shop();
    let security = world.save("security.wasm", std::fs::read(component("arbiter")).unwrap());
    let team = |lead: Value| guarded_team(lead, approve()).with("roles.security.component", security.as_str());
    let first = world.run(&team(json!([fix(), ["land", "t2"], ["fail", "enough"]]))).exits(1).json();
    let follow_up = || {
        let lead = json!([["order", { "job": "code", "script": [["write", "notes", "x"]] }], ["land", "t2"]]);
        world
            .remit(&["run", "--from", first["run"].as_str().unwrap(), "--team", &world.team_file(&team(lead))])
            .exits(0);
        world.records("landed")[0].to_string().contains("shop.sh")
    };
    assert!(!follow_up());
    world.save("security.wasm", std::fs::read(component("judge")).unwrap());
    assert!(follow_up());
}

#[test]
fn a_follow_up_keeps_what_was_landed_under_the_same_rules_and_names_a_draft_that_it_lacks() {
    let world = shop();
    let both = json!(["order", { "job": "code", "script": [fix_shop(), ["write", "notes", "x"]] }]);
    let first = world.run(&guarded_team(json!([both, ["land", "t2"], ["fail", "enough"]]), approve())).exits(1).json();
    let follow_up = |edit: Value, path: &str, more: &[&str]| {
        let lead = json!([["order", { "job": "code", "paths": [path], "script": [edit] }], ["land", "t2"]]);
        let team = world.team_file(&guarded_team(lead, approve()));
        world.remit(&[&["run", "--from", first["run"].as_str().unwrap(), "--team", &team], more].concat()).exits(0)
    };
    follow_up(json!(["write", "more", "x"]), "more", &[]);
    assert_eq!(world.landed("notes"), "x");
    follow_up(fix_shop(), "shop.sh", &["--sign-key", &world.key("host").private])
        .says("edits to `notes` are not needed");
}

#[test]
fn a_requirement_that_cannot_be_met_is_refused_at_the_start_with_its_line() {
    let world = shop();
    for (entry, said) in [
        ("approvals = [\"security\"]", "no such role that holds `verdict`"),
        ("approvals = [\"coder\"]", "no such role that holds `verdict`"),
        ("approvals = [\"@kim\"]", "not one of this file's [people]"),
        ("approvals = []", "must have 1 to 256 names"),
        ("paths = []\napprovals = [\"human\"]", "would apply to no change"),
        ("path = [\"a\"]\napprovals = [\"human\"]", "did you mean `paths`?"),
    ] {
        let text = format!(
            "format = 1\nextends = \"offline\"\n[[require]]\napprovals = [\"verifier\"]\n[[require]]\n{entry}\n"
        );
        world
            .remit(&["run", "x", "--check", "true", "--team", &world.save("t.toml", text)])
            .exits(2)
            .says(said)
            .says("t.toml:6");
    }
    assert_eq!(world.remit(&["runs", "--json"]).json(), json!([]));
}

#[test]
fn a_second_verifier_that_nothing_requires_draws_a_warning() {
    let world = shop();
    let warnings = |team: &Value| {
        world.remit(&["audit", "--json", "--team", &world.team_file(team)]).json()["warnings"].to_string()
    };
    let mut team = guarded_team(json!([]), approve());
    assert!(!warnings(&team).contains("may never see it"));
    team.as_object_mut().unwrap().remove("require");
    assert_has(warnings(&team), "`security`, `verifier` may never see it");
}
