//! Guarantee 15: who gets into a server, what another site can't do, and the limits on requests.

use crate::harness::http::send;
use crate::harness::served::FORM;
use crate::harness::*;

const SCOPES: [&str; 3] = ["read", "submit", "answer"];

/// Every scope but this one. `admin` includes the others.
fn all_but(scope: &str) -> String {
    SCOPES.into_iter().filter(|other| *other != scope).collect::<Vec<_>>().join(",")
}

#[test]
pub fn every_route_of_the_api_refuses_a_missing_revoked_or_too_narrow_token() {
    let world = shop();
    let server = world.serve(&team_that_listens(), &[]);
    let (admin, revoked) = (server.person("ada", "admin"), server.person("rex", "admin"));
    let (run, cookie) = (admin.submit("Wait"), admin.sign_in());
    revoked.get("/v1/runs").has(200);
    world.remit(&["token", "revoke", "rex"]).exits(0);
    let narrow = ["read", "submit", "answer", "admin"].map(|scope| (scope, server.person("ned", &all_but(scope))));

    let document = send("GET", &format!("{}/v1/openapi.json", server.url), &[], b"").has(200).json();
    let (mut open, mut guarded) = (Vec::new(), 0);
    for (path, methods) in document["paths"].as_object().unwrap() {
        for (method, operation) in methods.as_object().unwrap() {
            let Some(scope) = operation["security"][0]["token"][0].as_str() else {
                open.push(path.as_str());
                continue;
            };
            let (method, path) = (method.to_uppercase(), path.replace("{run}", &run));
            send(&method, &format!("{}{path}", server.url), &[], b"{}").has(401);
            send(&method, &format!("{}{path}", server.url), &[("cookie", &cookie)], b"{}").has(401);
            revoked.call(&method, &path, &[], b"{}").has(401);
            narrow.iter().find(|(lacked, _)| *lacked == scope).unwrap().1.call(&method, &path, &[], b"{}").has(403);
            guarded += 1;
        }
    }
    assert_eq!((open, guarded), (vec!["/v1/health", "/v1/openapi.json", "/v1/webhooks/{repo}"], 13));
    admin.post("/v1/webhooks/shop", json!({})).has(401);
    assert_ne!(admin.run(&run)["status"], "cancelled");

    let listed = world.remit(&["token", "list", "--json"]).exits(0);
    assert_eq!(each(list(&listed.json()), "/name"), json!(["ada", "ned", "ned", "ned", "ned"]));
    server.assert_stored_none_of(&[&admin.token[6..], cookie.split_once('=').unwrap().1]);
    world.remit(&["token", "new", "a b"]).exits(2).says("can't be a name");
    world.remit(&["token", "revoke", "nobody"]).exits(2).says("no token has that id");
}

#[test]
pub fn every_page_needs_a_session_with_its_scope_and_no_other_site_can_send_a_form() {
    let world = shop();
    let mut server = world.serve(&team_that_asks(), &[]);
    let admin = server.person("ada", "admin");
    let run = admin.submit("Fix triple()");
    admin.wait(&run, "waiting");
    let [cookie, revoked, signed_out, reader] =
        [&admin, &server.person("rex", "admin"), &admin, &server.person("ned", "read")].map(|one| one.sign_in());
    let url = server.url.clone();
    let page = |path: &str, cookie: &str| send("GET", &format!("{url}{path}"), &[("cookie", cookie)], b"");
    let form = "question=q1&choice=0&text=x&repo=shop&goal=x";
    let post = |path: &str, cookie: &str, more: &[(&str, &str)]| {
        send("POST", &format!("{url}{path}"), &[&[("cookie", cookie), FORM], more].concat(), form.as_bytes())
    };
    world.remit(&["token", "revoke", "rex"]).exits(0);
    post("/sign-out", &signed_out, &[]).has(303);
    server.restart();

    let own = format!("/runs/{run}");
    for path in ["/", "/runs", "/runs/new", &own, &format!("{own}/patch"), "/team", "/team/shop"] {
        let shown = page(path, &cookie).has(200);
        assert!(
            shown.headers["content-security-policy"]
                .starts_with("default-src 'none'; script-src 'self'; style-src 'self';")
        );
        assert!(!shown.headers.contains_key("access-control-allow-origin"));
        for cookie in ["", &revoked, &signed_out] {
            assert!(!page(path, cookie).has(401).says("Sign in").text.contains("triple"));
        }
    }
    let forms = ["answer", "tell", "cancel", "resume", "swap"].map(|verb| format!("{own}/{verb}"));
    for path in forms.iter().map(String::as_str).chain(["/runs/new", "/sign-out", "/sign-in"]) {
        for from_elsewhere in [
            ("sec-fetch-site", "cross-site"),
            ("sec-fetch-site", "same-site"),
            ("origin", "http://127.0.0.1:1"),
            ("origin", "null"),
        ] {
            post(path, &cookie, &[from_elsewhere]).has(403).says("came from another site");
        }
        if !path.starts_with("/sign") {
            post(path, &revoked, &[]).has(401);
            post(path, &reader, &[]).has(403).says("have the scope");
        }
    }
    assert_eq!(each(&admin.runs(), "/status"), json!(["waiting"]));
    post(&forms[0], &cookie, &[("origin", &url)]).has(303);
    assert_eq!(admin.wait(&run, "achieved")["consents"][0]["by"], "@ada");

    let sign_in = |form: String| send("POST", &format!("{url}/sign-in"), &[FORM], form.as_bytes());
    sign_in("token=wrong".into()).has(401).says("missing, wrong or revoked");
    for (next, location) in [
        ("/runs", "/runs"),
        ("//example.org", "/"),
        ("/%5Cexample.org", "/"),
        ("https://example.org", "/"),
        ("/%09/a", "/"),
    ] {
        let signed_in = sign_in(format!("token={}&next={next}", admin.token)).has(303);
        assert_eq!(signed_in.headers["location"], location);
        assert_has(&signed_in.headers["set-cookie"], "HttpOnly; SameSite=Lax");
    }
}

#[test]
fn an_inbox_has_only_the_questions_that_its_person_may_answer() {
    let world = shop();
    let people = json!({ "kim": world.key("kim").line, "lee": world.key("lee").line });
    let server =
        world.serve(&team_that_fixes().with("people", people).with("require", json!([{ "approvals": ["@lee"] }])), &[]);
    let [kim, lee] = ["kim", "lee"].map(|name| server.person(name, "read,submit,answer"));
    let run = kim.submit("Fix triple()");
    kim.wait(&run, "waiting");
    let page = |person: &served::Person, path: &str| {
        send("GET", &format!("{}{path}", server.url), &[("cookie", &person.sign_in())], b"")
    };

    page(&lee, "/")
        .says("needs the approval of @lee")
        .says("+triple() { echo $(($1 * 3)); }")
        .says("2 passed, 0 failed")
        .says("name=\"choice\"");
    page(&kim, "/").says("Nothing waits for you");
    assert!(
        !page(&kim, &format!("/runs/{run}")).says("This waits for <code>lee</code>").text.contains("name=\"choice\"")
    );
    page(&kim, "/runs?status=achieved&repo=&search=").says("No run matches");
    page(&server.person("sam", "admin"), "/team").says("no: not one of [people]");
}

#[test]
fn bodies_the_queue_and_rates_have_limits() {
    let world = shop();
    let server = world.serve(&team_that_listens(), &["--workers", "1", "--max-queued", "2", "--rate", "30"]);
    let [kim, lee] = ["kim", "lee"].map(|name| server.person(name, "read,submit"));

    // The answer comes before any of the body is sent.
    kim.call("POST", "/v1/runs", &[("content-length", "1048577")], b"").has(413).says("over 1 MiB");
    kim.call("POST", "/v1/webhooks/shop", &[("content-length", "1048577")], b"").has(413);
    kim.post("/v1/runs", json!({ "repo": "shop", "goal": "x".repeat((256 << 10) + 1) })).has(413).says("over 256 KiB");
    kim.post("/v1/runs", json!({ "repo": "shop", "goal": " " })).has(422).says("the goal is empty");
    kim.call("POST", "/v1/runs", &[], b"{").has(400);

    let running = kim.submit(&"x".repeat(256 << 10));
    kim.events_until(&running, |event| event["type"] == "opened");
    kim.submit("Two");
    kim.submit("Three");
    let full = kim.post("/v1/runs", json!({ "repo": "shop", "goal": "Four" })).has(429).says("the queue is full");
    assert_eq!(full.headers["retry-after"], "60");

    // Idle connections keep nobody out: the first of them is closed.
    let connect = |_| std::net::TcpStream::connect(&server.url["http://".len()..]).unwrap();
    let idle: Vec<_> = (0..512).map(connect).collect();
    lee.get("/v1/health").has(200);
    idle[0].set_read_timeout(Some(std::time::Duration::from_secs(20))).unwrap();
    assert_eq!(idle[0].peek(&mut [0]).unwrap(), 0);
    drop(idle);

    // A minute may end in between, so twice the limit is sure to pass it.
    let slowed = (0..61).map(|_| kim.get("/v1/repos")).find(|response| response.status == 429).unwrap();
    assert!(slowed.says("more than 30 requests").headers.contains_key("retry-after"));
    let guess = || send("GET", &format!("{}/v1/runs", server.url), &[("authorization", "Bearer guess")], b"").status;
    assert!((0..241).any(|_| guess() == 429));
    lee.get("/v1/repos").has(200);
}

#[test]
fn a_server_leaves_loopback_only_with_tls_or_a_proxy_and_names_a_mistake_at_its_start() {
    let mut world = shop();
    let team = world.team_file(&team_that_fixes());
    let refused =
        |flags: &[&str]| world.remit(&[&["serve", "--repo", "shop=.", "--listen=0"], flags].concat()).exits(2);
    world
        .remit(&["serve", "--repo", "shop=.", "--listen", "0.0.0.0:0"])
        .exits(2)
        .says("tokens would cross a network unencrypted");
    refused(&["--behind-proxy"]).says("--url");
    refused(&["--tls-cert", &team, "--tls-key", &team]).says("are not a certificate and its key");
    refused(&["--tls-cert", &team, "--tls-key", &team, "--url", "http://localhost"]).says("is not https");
    refused(&["--repo", "shop=."]).says("names `shop` twice");
    refused(&["--repo", "gone=../gone"]).says("can't serve `gone`");
    refused(&["--repo", "far=https://kim:hunter2@example.invalid/a/b"]).says("has a password in it");
    refused(&["--base", "nowhere"]).says("no commit `nowhere`");
    refused(&["--team", "shpo=offline"]).says("no `--repo` is called `shpo`");
    refused(&["--team", "missing.toml"]).says("can't read the team file");
    refused(&["--verifier", "strict=missing.wasm"]).says("can't offer `strict`");
    world.remit(&["run", "x", "--server", "http://example.invalid"]).exits(2).says("unencrypted");

    let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let (certificate, key) =
        (world.save("cert.pem", made.cert.pem()), world.save("key.pem", made.signing_key.serialize_pem()));
    world.env.push(("SSL_CERT_FILE".into(), certificate.clone()));
    let policy = world.policy("policy.toml", "[[require]]\npaths = [\"tsets/**\"]\napprovals = [\"human\"]");
    let server = world.serve(&team_that_fixes(), &["--tls-cert", &certificate, "--tls-key", &key, "--policy", &policy]);
    assert_has(server.log(), "`tsets/**` under [[require]] matches no file here");
    assert!(server.url.starts_with("https://"));
    server.client(&server.person("kim", "read,submit"), &["run", "Fix triple()"]).exits(0);
    world.remit(&["serve", "--repo", "shop=.", "--listen=0"]).exits(2).says("another server is using");
}

#[test]
#[ignore = "needs schemathesis"]
fn schemathesis_finds_no_fault_and_no_mismatch_with_the_document() {
    let world = shop();
    let server = world
        .serve(&team_that_asks(), &["--workers", "1", "--rate", "1000000", "--verifier", "strict=builtin:checker"]);
    let admin = server.person("ada", "admin");
    let runs = ["Ended", "Waiting"].map(|goal| admin.submit(goal));
    runs.iter().for_each(|run| drop(admin.wait(run, "waiting")));
    admin.command(&runs[0], "answer", json!({ "question": "q1", "choice": "allow" })).has(204);
    admin.wait(&runs[0], "achieved");
    // What it submits then ends at once.
    world.team_file(&talkers(json!([]), &[]));

    let examples = std::env::var("REMIT_EXAMPLES").unwrap_or("15".into());
    let settings = format!(
        "[dictionaries.runs]\nvalues = {runs:?}\n[dictionaries.repos]\nvalues = [\"shop\"]\n[parameters]\n\
         \"path.run\" = {{ dictionary = \"runs\", probability = 0.7 }}\n\"body.repo\" = {{ dictionary = \"repos\", probability = 0.7 }}\n"
    );
    let mut schemathesis = world.program(&target().join("tools/schemathesis/bin/schemathesis").display().to_string());
    schemathesis.args(["--config-file", &world.save("schemathesis.toml", settings), "run"]);
    schemathesis.args([
        &format!("{}/v1/openapi.json", server.url),
        "--header",
        &format!("Authorization: Bearer {}", admin.token),
    ]);
    // A goal of spaces fits the document and is refused, so not all that fits is accepted.
    schemathesis.args([
        "--checks",
        "all",
        "--exclude-checks",
        "positive_data_acceptance",
        "--seed",
        "1",
        "--max-examples",
        &examples,
    ]);
    assert_has(succeed(schemathesis.current_dir(world.path("tmp"))), "passed");
    assert!(!admin.get("/v1/metrics").text.contains("code=\"5"));
}
