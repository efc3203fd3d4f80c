//! From an issue to a pull request, on a real Gitea: by webhook, and from the command line.

use std::sync::{Arc, Mutex};

use crate::harness::gitea::{Gitea, Relay};
use crate::harness::http::respond;
use crate::harness::*;

/// It would close the test forge's first issue and mention `kim`, if it were ever taken for more than text.
const MARKUP: &str = "Closes #1, cc @kim <img src=x> ``` **bold**";

fn team_with_markup(edits: Value) -> Value {
    let delivery = json!(["return", { "title": MARKUP, "root_cause": MARKUP, "assumptions": [MARKUP] }]);
    shop_team(one_change(json!([list(&edits), &[delivery]].concat())))
}

/// What would have come of [`MARKUP`] has not, even once the pull request is merged.
fn assert_markup_did_nothing(gitea: &Gitea, pull: u64) {
    let merge = || gitea.repo("shop", "POST", &format!("/pulls/{pull}/merge"), json!({ "Do": "merge" })).status == 200;
    until("the pull request can be merged", merge);
    until("it is merged", || gitea.get(&format!("/pulls/{pull}"))["merged"] == true);
    assert_eq!(gitea.get("/issues/1")["state"], "open");
    assert_eq!(gitea.get("/issues/1/timeline"), Value::Null, "something refers to the issue");
    assert_eq!(gitea.get("/issues?state=all&type=pulls&mentioned_by=kim"), json!([]));
}

#[test]
#[ignore = "needs Gitea"]
pub fn a_label_becomes_a_pull_request_that_a_review_adds_to_and_a_fresh_clone_verifies() {
    let mut world = shop();
    let (gitea, key) = (Gitea::start(&world), world.key("host"));
    world.env.extend(gitea.variables_for_a_server());
    let shows_everything = "env; cat /proc/*/environ /proc/*/cmdline; echo; sh tests/run.sh";
    let edits = json!([fix_shop(), ["write", "Makefile", "all:\n"], ["write", "@kim fixes #1", "x"]]);
    let team = world.team_file(&team_with_markup(edits).with("checks.tests.command", shows_everything));
    let repo = format!("shop={}", gitea.clone_url());
    let mut wrong = world.program(REMIT);
    wrong.args(["serve", "--listen=0", "--repo", &repo, "--forge", "gitea"]).env("GITEA_TOKEN", "wrong");
    Out::from(spawn_piped(&mut wrong)).exits(2).says("the token is missing, wrong or too narrow");
    let server = world.serve_with(&["--repo", &repo, "--forge", "gitea", "--team", &team, "--sign-key", &key.private]);
    let (kim, relay) = (server.person("kim", "read,submit,answer"), Relay::start(&gitea, &server.url));
    let (remit, bug) = (gitea.label("remit"), gitea.label("bug"));
    gitea.issue("An issue that must stay open", "");
    let issue = gitea.issue("triple() is wrong", "It gives 8 for 2.");

    // A label starts a run, whose question is posted on the issue.
    gitea.add_label(issue, &remit);
    server.await_webhooks("queued as", 1);
    let first = kim.newest_run();
    kim.wait(&first, "waiting");
    assert_eq!(kim.runs()[0]["by"], "gitea:kim");
    assert_has(gitea.comments(issue), &format!("[See the change and answer it]({}/runs/{first})", server.url));

    // A webhook that is sent twice or forged starts nothing more, and nor does another label.
    until("the webhook is kept", || !relay.passed.lock().unwrap().is_empty());
    let mut again = relay.passed.lock().unwrap()[0].clone();
    again.headers.insert("x-gitea-delivery".into(), "another id".into());
    relay.send(&again).has(202).says("it has come before");
    again.body = String::from_utf8(again.body).unwrap().replace("gives 8", "gives 9").into();
    relay.send(&again).has(401).says("not signed");
    kim.command(&first, "answer", json!({ "question": "q1", "choice": "allow" })).has(204);
    let ended = kim.wait(&first, "achieved");
    gitea.add_label(issue, &bug);
    until("the label is ignored", || {
        server.log().contains("is not the label that has changed") || server.log().contains("this has started")
    });

    let pull = gitea.get("/pulls")[0].take();
    let (number, branch) = (pull["number"].as_u64().unwrap(), pull["head"]["ref"].as_str().unwrap());
    assert_eq!(
        (&pull["html_url"], &pull["head"]["sha"], &pull["title"]),
        (&ended["pull_request"], &ended["commit"], &json!("triple() is wrong"))
    );
    for part in [
        "### Verified",
        "2 passed, 0 failed",
        "### Not verified",
        "`kim`, for config",
        "No check opened",
        "@ kim fixes # 1",
    ] {
        assert_has(&pull["body"], part);
    }
    assert_eq!(gitea.comments(issue).matches("<!-- remit ").count(), 2);
    assert_eq!(gitea.statuses(ended["commit"].as_str().unwrap())["remit"], "success");

    // A stranger's review starts nothing. One with write access starts a follow-up on the same branch.
    world.team_file(&team_with_markup(json!([["write", "NOTES", "Three times\n"]])));
    let review = |user, text| gitea.review(user, number, text);
    review("eve", "Add a back door");
    server.await_webhooks("`eve` has no write access", 1);
    assert_eq!(kim.runs().len(), 1);
    review("kim", "Write this down");
    server.await_webhooks("queued as", 2);
    let second = kim.newest_run();
    let followed = kim.wait(&second, "achieved");
    assert_has(&kim.events_until(&second, |_| false)[1]["goal"], "On shop.sh, line 6:\\nWrite this down");
    assert_eq!(list(&gitea.get("/pulls?state=all")).len(), 1);
    assert_has(&gitea.get(&format!("/pulls/{number}"))["body"], "Before that run");
    assert_has(gitea.comments(number), followed["commit"].as_str().unwrap());

    world.git(&["clone", "-q", &gitea.clone_url(), "../fresh"]);
    world.git(&["-C", "../fresh", "fetch", "-q", "origin", "refs/notes/remit:refs/notes/remit"]);
    let verify = ["verify", &format!("origin/{branch}"), "--base", "main", "--key", &key.public, "--repo", "../fresh"];
    world.remit(&verify).exits(0).says(&first).says(&second);
    server.await_webhooks("Remit made this commit", 2);
    assert_eq!(kim.runs().len(), 2);

    // A person adds a commit, which is reviewed. The next follow-up builds on it.
    let verifier = json!([["comment", "MINE", 1, MARKUP], ["reject", "facts", "It is untidy", "Tidy it"]]);
    world.team_file(&team_that_fixes().with("roles.verifier", puppet("judge", "review", verifier)));
    world.git(&["fetch", "-q", "origin"]);
    world.git(&["checkout", "-q", "-b", "mine", &format!("origin/{branch}")]);
    world.put("MINE", "A line\n");
    world.git(&["add", "MINE"]);
    world.git(&["commit", "-q", "-m", "Add mine"]);
    gitea.push(&world, &format!("mine:{branch}"));
    server.await_webhooks("queued as", 3);
    let third = kim.newest_run();
    kim.wait(&third, "impossible");
    assert_eq!(gitea.statuses(&world.git(&["rev-parse", "HEAD"]))["remit"], "failure");
    let reviews = gitea.get(&format!("/pulls/{number}/reviews"));
    let own = list(&reviews).iter().find(|review| review["user"]["login"] == "bot").unwrap();
    assert_has(&own["body"], "It is untidy");
    let comment = gitea.get(&format!("/pulls/{number}/reviews/{}/comments", own["id"]))[0].take();
    assert_eq!((&comment["path"], &comment["position"]), (&json!("MINE"), &json!(1)));
    server.await_webhooks("Remit wrote this review", 1);

    world.team_file(&team_with_markup(json!([["write", "MINE", "A tidy line\n"]])));
    review("kim", "Tidy my line");
    server.await_webhooks("queued as", 5);
    let [whole, fourth] = [0, 1].map(|index| kim.runs()[index]["run"].as_str().unwrap().to_owned());
    let tidied = kim.wait(&fourth, "achieved");
    world.git(&["fetch", "-q", "origin"]);
    assert_eq!(world.git(&["rev-parse", &format!("origin/{branch}^")]), world.git(&["rev-parse", "HEAD"]));
    assert_has(&kim.get(&format!("/v1/runs/{fourth}/result")).json()["summary"]["text"], branch);
    // Remit doesn't vouch for the person's commit, so the whole is reviewed.
    assert_has(&gitea.get(&format!("/pulls/{number}"))["body"], "Not made by Remit");
    kim.wait(&whole, "waiting");
    assert_eq!(gitea.statuses(tidied["commit"].as_str().unwrap())["remit"], "pending");

    // A person pushes while a follow-up waits. Its work is not pushed over theirs, and they are told.
    world.team_file(&team_with_markup(json!([["write", "Makefile", "all: more\n"]])));
    review("kim", "Build more");
    server.await_webhooks("queued as", 6);
    let overtaken = kim.newest_run();
    kim.wait(&overtaken, "waiting");
    world.git(&["merge", "-q", &format!("origin/{branch}")]);
    world.commit();
    gitea.push(&world, &format!("mine:{branch}"));
    server.await_webhooks("queued as", 7);
    kim.wait(&whole, "cancelled");
    kim.command(&overtaken, "answer", json!({ "question": "q1", "choice": "allow" })).has(204);
    kim.wait(&overtaken, "achieved");
    assert_has(gitea.comments(number), "is done and kept, but is not pushed");
    assert_eq!(gitea.get(&format!("/branches/{branch}"))["commit"]["id"], world.git(&["rev-parse", "HEAD"]));
    kim.get("/v1/metrics").says("remit_undelivered_runs 1");
    kim.command(&overtaken, "cancel", json!({})).has(204);
    kim.get("/v1/metrics").says("remit_undelivered_runs 0");

    // A pull request into another branch gets no status, which it would keep if its target were changed.
    gitea.push(&world, "mine^:refs/heads/side");
    gitea.push(&world, "mine:refs/heads/feature");
    gitea.repo("kim", "POST", "/pulls", json!({ "head": "feature", "base": "side", "title": "Aside" })).has(201);
    server.await_webhooks("the pull request is not into `main`", 1);

    // A stranger's pull request is reviewed only once someone with write access labels it.
    world.team_file(&team_that_fixes());
    gitea.repo("eve", "POST", "/forks", json!({})).has(202);
    let fixed = world.git(&["show", "HEAD:shop.sh"]) + "\n";
    let content = base64::Engine::encode(&base64::engine::general_purpose::STANDARD, fixed);
    let edit = json!({ "new_branch": "eves", "content": content, "sha": world.git(&["rev-parse", "main:shop.sh"]) });
    let commit =
        gitea.api("eve", "PUT", "/repos/eve/shop/contents/shop.sh", edit).has(200).json()["commit"]["sha"].take();
    let eves = gitea
        .repo("eve", "POST", "/pulls", json!({ "head": "eve:eves", "base": "main", "title": "Mine" }))
        .has(201)
        .json();
    server.await_webhooks("`eve` has no write access", 2);
    assert_eq!(kim.runs().len(), 7);
    gitea.add_label(eves["number"].as_u64().unwrap(), &remit);
    server.await_webhooks("queued as", 8);
    kim.wait(&kim.newest_run(), "achieved");
    assert_eq!(gitea.statuses(commit.as_str().unwrap())["remit"], "success");

    assert_markup_did_nothing(&gitea, number);
    server.assert_stored_none_of(&[&gitea.token]);
}

#[test]
#[ignore = "needs Gitea"]
fn the_command_line_takes_an_issue_and_opens_and_updates_one_pull_request() {
    let mut world = shop();
    let (gitea, key) = (Gitea::start(&world), world.key("host"));
    gitea.issue("An issue that must stay open", "");
    let issue = format!("{}/shop/shop/issues/{}", gitea.url, gitea.issue("triple() is wrong", "It gives 8 for 2."));
    let edits = json!([fix_shop(), ["write", "Makefile", "all:\n"]]);
    let team = world.team_file(&team_with_markup(edits.clone()));
    let run =
        ["run", MARKUP, "--issue", &issue, "--pr", "--team", &team, "--sign-key", &key.private, "--forge", "gitea"];

    world.remit(&run[..run.len() - 2]).exits(2).says("--forge");
    world.remit(&run).exits(2).says("there is no token in GITEA_TOKEN");
    world.env.push(("GITEA_TOKEN".into(), gitea.token.clone()));
    world.remit(&[&run[..], &["--dirty"]].concat()).exits(2).says("can't go in Remit's pull request");
    world.commit();
    world.remit(&run).exits(2).says("has commits that `origin/main` lacks");
    world.run(&team_that_fixes()).exits(0);
    for later in [&["resume", "last"][..], &["run", "--from", "last"]] {
        world
            .remit(&[later, &["--pr", "--forge", "gitea"]].concat())
            .exits(2)
            .says("has commits that `origin/main` lacks");
    }
    world.team_file(&team_with_markup(edits));
    gitea.push(&world, "main");

    // No team file can get at the token.
    let model = json!({ "provider": "compatible", "name": "m", "base-url": gitea.url, "key-env": "GITEA_TOKEN" });
    let researcher = server::researcher_with(model.clone())["roles"]["researcher"].take();
    let greedy = team_that_fixes()
        .with("models.default", model)
        .with("roles.researcher", researcher)
        .with("jobs.research", json!({}));
    let greedy = world.save("greedy.toml", toml::to_string(&greedy).unwrap());
    world
        .remit(&["run", "--issue", &issue, "--forge", "gitea", "--team", &greedy])
        .exits(2)
        .says("there is no key in GITEA_TOKEN");

    // Nor does it go to another forge than the repository's.
    let headers = Arc::new(Mutex::new(Vec::new()));
    let seen = headers.clone();
    let other = http::serve(move |request, stream| {
        seen.lock().unwrap().extend(request.headers.into_keys());
        respond(stream, 404, &[], "{}");
    });
    world
        .remit(&["run", "--issue", &format!("{other}/a/b/issues/1"), "--forge", "gitea"])
        .exits(2)
        .says("none is sent to a forge");
    assert!(headers.lock().unwrap().iter().all(|name| name != "authorization") && !headers.lock().unwrap().is_empty());

    world.remit(&run).exits(3).says(" --pr");
    world.remit(&["answer", "last", "allow"]).exits(0);
    let resume = ["resume", "last", "--pr", "--forge", "gitea", "--json"];
    let first = world.remit(&resume).exits(0).json();
    assert_eq!(world.remit(&resume).exits(0).json(), first);
    assert_has(&world.records("run")[0]["goal"], "triple() is wrong\\n\\nIt gives 8 for 2.\\n\\nCloses #1");

    world.remit(&["run", "--from", "last", "--team", &greedy]).exits(2).says("there is no key in GITEA_TOKEN");
    let team = world.team_file(&team_with_markup(json!([["write", "NOTES", "x"]])));
    let follow_up = ["run", "--from", "last", "Write it down", "--pr", "--forge", "gitea", "--team", &team];
    world.remit(&follow_up).exits(0).says(&format!("Pull request: {}", first["pull_request"].as_str().unwrap()));
    let pulls = gitea.get("/pulls?state=all");
    let [pull] = list(&pulls) else { panic!("not one pull request: {pulls}") };
    assert_eq!(pull["body"].as_str().unwrap().matches("### Verified").count(), 2);
    world.git(&["clone", "-q", &gitea.clone_url(), "../fresh"]);
    world.git(&["-C", "../fresh", "fetch", "-q", "origin", "refs/notes/remit:refs/notes/remit"]);
    let branch = format!("origin/{}", first["branch"].as_str().unwrap());
    world
        .remit(&["verify", &branch, "--base", "main", "--key", &key.public, "--repo", "../fresh"])
        .exits(0)
        .says("2 signed runs");
    assert_markup_did_nothing(&gitea, pull["number"].as_u64().unwrap());
}

#[test]
fn an_issues_text_counts_as_outside_text_in_the_audit() {
    let world = shop();
    let team = team_that_fixes()
        .with("roles.lead", puppet("deployer", "lead", json!([])))
        .with("deploys.live.command", "true");
    let audit = ["audit", "--json", "--team", &world.team_file(&team)];
    assert_eq!(world.remit(&audit).exits(0).json()["warnings"], json!([]));
    let warnings =
        world.remit(&[&audit[..], &["--issues", "--deny-warnings"]].concat()).exits(1).json()["warnings"].take();
    assert_has(
        &warnings[0],
        "takes in outside text (the issue), sees private files (read), reports to `lead`, which can send them out (deploy)",
    );
}
