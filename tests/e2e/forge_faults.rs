//! The loop with a real Gitea, when the forge fails or people act while a run is under way.

use std::io::Write;
use std::sync::{Arc, Mutex};

use crate::harness::gitea::{Gitea, Relay};
use crate::harness::http::{forward, respond};
use crate::harness::*;

#[derive(Clone, Copy)]
enum Outage {
    None,
    RateLimited,
    /// It does what a POST for a pull request or a comment asks, and hangs up without an answer.
    LosesAnswers,
}

/// Stands in front of a Gitea, and gives its own origin. Only the API fails, and never git.
fn front_of(gitea: &Gitea, outage: Arc<Mutex<Outage>>) -> String {
    let origin = gitea.url.clone();
    http::serve(move |request, stream| {
        let outage = if request.path.starts_with("/api/") { *outage.lock().unwrap() } else { Outage::None };
        let is_post = request.method == "POST" && ["/pulls", "/comments"].iter().any(|end| request.path.ends_with(end));
        match outage {
            Outage::RateLimited => respond(stream, 429, &[("retry-after", "1")], "{}"),
            Outage::LosesAnswers if is_post => drop(forward(&request, &origin)),
            _ => drop(stream.write_all(&forward(&request, &origin))),
        }
    })
}

#[test]
#[ignore = "needs Gitea"]
fn through_a_rate_limit_a_kill_and_lost_answers_a_label_gets_one_pull_request_and_one_comment() {
    let mut world = shop();
    let (gitea, outage) = (Gitea::start(&world), Arc::new(Mutex::new(Outage::None)));
    world.env.extend(gitea.variables_for_a_server());
    let repo = format!("shop={}/shop/shop.git", front_of(&gitea, outage.clone()));
    let team = world.team_file(&team_that_fixes());
    let mut server = world.serve_with(&["--repo", &repo, "--forge", "gitea", "--team", &team]);
    let kim = server.person("kim", "read");
    Relay::start(&gitea, &server.url);

    *outage.lock().unwrap() = Outage::RateLimited;
    let issue = gitea.issue("triple() is wrong", "");
    gitea.add_label(issue, &gitea.label("remit"));
    until("the webhook is put off", || server.log().contains("can't act on a webhook"));
    server.restart();
    kim.get("/v1/metrics").says("remit_pending_webhooks 1");
    assert!(kim.runs().is_empty());

    *outage.lock().unwrap() = Outage::LosesAnswers;
    server.await_webhooks("queued as", 1);
    let run = kim.newest_run();
    kim.wait(&run, "achieved");
    until("the run is delivered", || kim.get("/v1/metrics").text.contains("remit_undelivered_runs 0"));
    assert_eq!(server.log().matches("can't deliver a run").count(), 2);
    let pulls = gitea.get("/pulls?state=all");
    assert_eq!(each(list(&pulls), "/html_url"), json!([kim.run(&run)["pull_request"]]));
    assert_eq!(gitea.comments(issue).matches("Remit has pushed").count(), 1);
    // The webhook for the pull request came before the server knew that it had opened one.
    server.await_webhooks("Remit made this commit", 1);
    assert_eq!(kim.runs().len(), 1);
}

#[test]
#[ignore = "needs Gitea"]
fn a_follow_up_is_told_of_a_further_review_and_its_work_outlives_a_closed_pull_request() {
    let mut world = shop();
    let gitea = Gitea::start(&world);
    world.env.extend(gitea.variables_for_a_server());
    let (repo, team) = (format!("shop={}", gitea.clone_url()), world.team_file(&team_that_fixes()));
    let server = world.serve_with(&["--repo", &repo, "--forge", "gitea", "--team", &team]);
    let kim = server.person("kim", "read,submit,answer");
    Relay::start(&gitea, &server.url);
    let first = kim.wait(&kim.submit_with(json!({ "repo": "shop", "goal": "Fix triple()", "pr": true })), "achieved");
    let number = gitea.get("/pulls")[0]["number"].as_u64().unwrap();

    // An instruction has the change reviewed again, which a shepherd sees to.
    let order = json!({ "job": "code", "script": [["write", "Makefile", "all:\n"]] });
    world.team_file(&shop_team(json!([["shepherd", [order]]])));
    gitea.review("kim", number, "Add a Makefile");
    server.await_webhooks("queued as", 1);
    let follow_up = kim.newest_run();
    kim.wait(&follow_up, "waiting");
    gitea.review("kim", number, "And keep it short");
    server.await_webhooks(&format!("told to {follow_up}"), 1);
    kim.wait(&follow_up, "waiting");
    let events = kim.events_until(&follow_up, |_| false);
    let told = &events.iter().find(|event| event["type"] == "told").unwrap()["text"];
    assert_has(told, "From gitea:kim: Answer a review");
    assert_has(told, "On shop.sh, line 6:\\nAnd keep it short");
    assert_eq!(kim.runs().len(), 2);

    gitea.repo("kim", "PATCH", &format!("/pulls/{number}"), json!({ "state": "closed" })).has(201);
    server.await_webhooks("no review of a closed pull request is under way", 1);
    kim.command(&follow_up, "answer", json!({ "question": "q1", "choice": "allow" })).has(204);
    kim.wait(&follow_up, "achieved");
    assert_has(gitea.comments(number), "its pull request has been closed or merged");
    assert_eq!(gitea.get(&format!("/branches/{}", first["branch"].as_str().unwrap()))["commit"]["id"], first["commit"]);

    world.team_file(&shop_team(one_change(json!([["write", "NOTES", "Three times\n"]]))));
    let last = kim.submit_with(json!({ "repo": "shop", "goal": "Write it down", "from": follow_up }));
    // All the earlier work comes back as a draft, so the Makefile needs consent again.
    kim.wait(&last, "waiting");
    kim.command(&last, "answer", json!({ "question": "q1", "choice": "allow" })).has(204);
    let last = kim.wait(&last, "achieved");
    let open = gitea.get("/pulls?state=open");
    assert_eq!(each(list(&open), "/html_url"), json!([last["pull_request"]]));
    let files = gitea.get(&format!("/pulls/{}/files", open[0]["number"]));
    assert_eq!(each(list(&files), "/filename"), json!(["Makefile", "NOTES", "shop.sh"]));
    // The earlier run's work has reached the forge, so it needs nobody any more.
    kim.get("/v1/metrics").says("remit_undelivered_runs 0");
}
