//! What people are shown: the audit, the report, the terminal, traces, and the binary's own manual.

use std::sync::{Arc, Mutex};

use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use prost::Message;

use crate::harness::model::*;
use crate::harness::wire::Wire;
use crate::harness::*;

#[test]
fn the_audit_says_who_can_do_what() {
    let world = shop();
    let audit = world.remit(&["audit", "--team", "code", "--json", "--deny-warnings"]).exits(0).json();
    assert_eq!(audit["roles"]["coder"]["limits"]["read"], json!(["all", "not .env", "not .env.local"]));
    assert_eq!(
        (&audit["roles"]["lead"]["orders"], &audit["roles"]["coder"]["messages"]),
        (&json!(["coder", "researcher", "verifier"]), &json!(["lead"]))
    );
    assert_eq!(audit["decides"]["facts"], "research");
    let team = world.team_file(&json!({ "format": 1, "extends": "offline", "sandbox": { "kind": "landlock" } }));
    let screen = world
        .remit(&["audit", "--team", &team])
        .exits(0)
        .says("but a command can see which files and processes exist")
        .says("escalation: a person")
        .stdout;
    assert!(screen.lines().take_while(|line| !line.starts_with("Limit ")).count() <= 40, "{screen}");
    ["offline", "project", "survey", "survey-model"]
        .iter()
        .for_each(|team| drop(world.remit(&["audit", "--team", team, "--deny-warnings"]).exits(0)));
}

#[test]
fn the_audit_names_the_path_on_which_outside_text_meets_private_files_and_a_way_out() {
    let world = shop();
    let role = |job: &str, tools: Value| puppet("bare", job, json!([])).with("tools", tools);
    let roles = [
        ("lead", role("lead", json!({ "delegate": ["surf", "file"] }))),
        ("surfer", role("surf", json!({ "fetch": ["https://example.com"] }))),
        ("clerk", role("file", json!({ "read": true }))),
    ];
    let audit = |team: &Value| world.remit(&["audit", "--team", &world.team_file(team), "--deny-warnings"]);
    let path = "`surfer` takes in outside text (fetch), reports to `lead`, which orders `clerk`, which sees private files (read), reports to `lead`, which orders `surfer`, which can send them out (fetch)";
    audit(&team(&roles)).exits(1).says(path);
    audit(&team(&roles).with("roles.lead.tools.delegate", json!(["surf"]))).exits(0);
}

#[test]
fn the_audit_sees_files_reach_a_role_that_deploys_whatever_else_that_role_holds() {
    let world = shop();
    let role = |job: &str, tools: Value| puppet("bare", job, json!([])).with("tools", tools);
    let fetch = json!(["https://example.com"]);
    for shipper in [json!({ "deploy": ["site"] }), json!({ "deploy": ["site"], "fetch": fetch })] {
        let roles = [
            ("lead", role("lead", json!({ "fetch": fetch, "write": true }))),
            ("clerk", role("file", json!({ "read": true, "write": true }))),
            ("shipper", role("ship", shipper)),
        ];
        let team = world.team_file(&team(&roles).with("deploys.site.command", "true"));
        world.remit(&["audit", "--team", &team, "--deny-warnings"]).exits(1).says("writes files for `shipper`");
    }
}

#[test]
fn the_audit_shows_the_authority_that_a_change_adds() {
    let world = shop();
    let file = |more: &str| world.put("remit.toml", format!("format = 1\nextends = 'offline'\n{more}\n"));
    file("checks.tests.command = 'sh tests/run.sh'");
    world.commit();
    world
        .remit(&["audit", "--against", "HEAD", "--deny-warnings"])
        .exits(0)
        .says("no authority that HEAD:remit.toml lacks");
    file(
        "checks.tests.command = 'true'\nfreeze = []\nroles.researcher.tools = { read = true, write = { paths = ['docs/**'] } }",
    );
    let added =
        world.remit(&["audit", "--against", "HEAD", "--deny-warnings", "--json"]).exits(1).json()["added"].to_string();
    for line in [
        "`researcher` holds `write`: docs/**",
        "`researcher`'s `read` also reaches .env",
        "`checks.tests.command` is \\\"true\\\", and was \\\"sh tests/run.sh\\\"",
        "gone: `conftest.py` is frozen",
    ] {
        assert_has(&added, line);
    }
    assert!(!added.contains("`coder`"));
}

#[test]
fn the_audit_shows_who_consents_and_who_reads_history() {
    let world = shop();
    let file = |more: &str| world.put("remit.toml", format!("format = 1\nextends = 'offline'\n{more}\n"));
    file("consent.config = 'never'\nroles.researcher.tools.read = true");
    world.commit();
    world.remit(&["audit"]).exits(0).says("tests: a person; config: nobody");
    file("roles.researcher.tools.read = { history = true }");
    let audit = world.remit(&["audit", "--against", "HEAD", "--json"]).json();
    assert_eq!(audit["consent"]["config"], "human");
    assert_has(&audit["added"], "+ history");
    assert_has(&audit["added"], "gone: nobody may give consent to `config`");
}

const HOSTILE: &str =
    "<img src=x onerror=alert(1)></pre></svg><script>document.title='run'</script>\u{1b}[2J\u{1b}]0;x\u{7}\u{202e}gnp";

/// A run in which the ticket, a file's name, a model's reply and a test's output are all hostile.
fn hostile_run() -> (World, Out) {
    let model = Model::start(Wire::Completions, |seen| match (seen.role(), seen.turn) {
        ("coder", 0) if !seen.brief.contains("why_this_was_sent_back") => Reply::Calls(vec![
            ("write_file", json!({ "path": "<b>\u{202e}gnp.sh", "content": HOSTILE })),
            ("replace", json!({ "path": "shop.sh", "old_text": "echo $(($1 * 4))", "new_text": "echo 6" })),
            ("read_file", json!({ "path": HOSTILE })),
        ]),
        ("coder", 1) => call(
            "deliver",
            json!({ "title": HOSTILE, "root_cause": HOSTILE, "dev_tests_passed": true, "assumptions": [] }),
        ),
        ("reviewer", _) if !seen.brief.contains("+triple() { echo 6") => call("approve", json!({ "reason": HOSTILE })),
        _ => ticket(seen),
    });
    let world = shop().with_key();
    world.put("hostile", HOSTILE);
    world.spoil(
        "tests/run.sh",
        "echo \"1..$n\"",
        "echo \"$([ $status = 0 ] || echo 'not ')ok 3 - $(cat hostile)\"; echo 1..3",
    );
    let out = world
        .remit(&[
            "run",
            HOSTILE,
            "--check",
            "sh tests/run.sh",
            "--model",
            "compatible:scripted",
            "--base-url",
            &model.origin,
        ])
        .exits(0);
    (world, out)
}

#[test]
fn hostile_text_stays_inert_in_the_terminal_the_page_and_the_commit() {
    let (world, run) = hostile_run();
    let views = [
        &["log", "last", "--calls"][..],
        &["log", "last", "--json"],
        &["runs"],
        &["resume", "last", "--json"],
        &["report", "last", "-o", "-"],
    ];
    let views = views.map(|args| world.remit(args).exits(0).stdout);
    let commit = world.git(&["log", "-1", &world.branches()[0]]);
    for text in views.iter().chain([&run.stdout, &run.stderr, &commit]) {
        assert_has(text, "onerror");
        assert!(!text.contains(['\u{1b}', '\u{7}', '\u{202e}']), "{text}");
    }
    assert!(!["<img", "<script", "<b>\\u"].iter().any(|tag| views[4].contains(tag)));
}

/// The page as Chromium has built it. Screenshots in light and dark go to `target/tmp/reports`.
fn in_chromium(world: &World, name: &str) -> String {
    let folder = target().join("tmp/reports");
    std::fs::create_dir_all(&folder).unwrap();
    let page = folder.join(format!("{name}.html")).display().to_string();
    world.remit(&["report", "last", "-o", &page]).exits(0);
    let chromium = |more: &[&str]| {
        let quiet = "--headless --no-sandbox --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update --disable-sync";
        let mut chromium = world.program("chromium");
        chromium.args(quiet.split(' ')).args([
            "--host-resolver-rules=MAP * ~NOTFOUND",
            "--hide-scrollbars",
            "--window-size=1100,1500",
        ]);
        succeed(
            chromium.arg(format!("--user-data-dir={}", world.path("profile"))).args(more).arg(format!("file://{page}")),
        )
    };
    chromium(&["--force-dark-mode", &format!("--screenshot={}", page.replace(".html", "-dark.png"))]);
    chromium(&["--dump-dom", &format!("--screenshot={}", page.replace(".html", ".png"))])
}

#[test]
#[ignore = "needs Chromium"]
fn the_report_shows_a_success_a_failure_and_a_survey_of_a_thousand_tasks() {
    let world = World::sample("python");
    world.spoil("library/loans.py", "late <= GRACE_DAYS", "late < GRACE_DAYS");
    world.remit(&["run", "fine() charges on the last day of grace"]).exits(0);
    let page = in_chromium(&world, "success");
    [
        "class=\"badge good\">achieved",
        "class=\"add\">+    if late &lt;= GRACE_DAYS",
        "id=\"t4\"",
        "<svg",
        "Expected cost",
        "1 turned green",
        "class=\"evidence\"",
    ]
    .iter()
    .for_each(|part| assert_has(&page, part));

    let world = shop();
    let coder = json!([["request", "creditor", "note", { "text": "May I?" }], ["read", "../secrets"], ["replace", "shop.sh", "* 2", "* 5"]]);
    world
        .run(&shop_team(
            json!([["shepherd", [{ "job": "code", "script": coder }], 0], ["fail", "no change passed the gate"]]),
        ))
        .exits(1);
    let page = in_chromium(&world, "failure");
    ["class=\"badge bad\">failed", "which has not landed", "class=\"mail\"", "id=\"denials\"", "no longer pass"]
        .iter()
        .for_each(|part| assert_has(&page, part));

    let world = World::folder(&[]);
    (2..1000).for_each(|number| world.put(&format!("firm{number}.md"), format!("Retention is {number} days.\n")));
    let items = world.save("items", (0..1000).map(|number| format!("firm{number}\n")).collect::<String>());
    let team = json!({ "format": 1, "extends": "survey" }).with("roles.supervisor.config.items-per-worker", 1);
    world
        .remit(&["run", "What is each firm's retention?", "--team", &world.team_file(&team), "--items", &items])
        .exits(0);
    let page = in_chromium(&world, "survey");
    assert_eq!((page.matches("class=\"task ").count(), page.matches("class=\"fold ").count()), (1009, 8));
    assert_has(&page, "1000 items; 2 gaps");

    let page = in_chromium(&hostile_run().0, "hostile");
    assert!(!page.contains("<img") && !page.contains("<script") && page.contains("· Remit</title>"));
}

#[test]
fn a_terminal_gets_a_live_tree_and_no_colour_if_it_asks() {
    let mut world = shop();
    world.env.push(("TERM".into(), "xterm".into()));
    let at_a_terminal = |world: &World| {
        succeed(world.program("python3").args([
            "-c",
            "import pty, sys; pty.spawn(sys.argv[1:])",
            REMIT,
            "run",
            "triple()",
            "--check",
            "sh tests/run.sh",
        ]))
    };
    world.env.push(("NO_COLOR".into(), String::new()));
    assert_has(at_a_terminal(&world), "\u{1b}[32m✓\u{1b}[0m   t3 coder");
    world.env.push(("NO_COLOR".into(), "1".into()));
    let plain = at_a_terminal(&world);
    assert!(plain.contains("✓   t3 coder") && !plain.contains("\u{1b}[0m"), "{plain}");
}

#[test]
fn a_trace_has_a_span_for_each_task_model_call_and_command() {
    let received = Arc::<Mutex<Vec<_>>>::default();
    let kept = received.clone();
    let collector = http::serve(move |request, stream| {
        kept.lock().unwrap().push(request);
        http::respond(stream, 200, &[], "");
    });
    let mut world = shop().with_key();
    world.env.extend(
        [("OTEL_EXPORTER_OTLP_ENDPOINT", &*collector), ("OTEL_EXPORTER_OTLP_HEADERS", "x-team=a%20b")]
            .map(|(name, value)| (name.into(), value.into())),
    );
    Model::start(Wire::Responses, ticket).run(&world, &[]).exits(0);
    let request = received.lock().unwrap().remove(0);
    assert_eq!((&*request.path, &*request.headers["x-team"]), ("/v1/traces", "a b"));
    let spans = ExportTraceServiceRequest::decode(&request.body[..])
        .unwrap()
        .resource_spans
        .remove(0)
        .scope_spans
        .remove(0)
        .spans;
    let count = |start: &str| spans.iter().filter(|span| span.name.starts_with(start)).count();
    assert_eq!(
        [count("task "), count("chat scripted"), count("command dev-tests"), count("check tests")],
        [6, 8, 2, 3]
    );
    assert_eq!(spans.iter().filter(|span| spans.iter().all(|parent| parent.span_id != span.parent_span_id)).count(), 1);

    world.env.push(("OTEL_EXPORTER_OTLP_ENDPOINT".into(), format!("http://127.0.0.1:{}", http::free_port())));
    world.run(&talkers(json!([]), &[])).exits(0).says("the trace was not sent");
}

#[test]
fn a_busy_collector_is_tried_again_and_rejected_spans_are_reported() {
    let partly = json!({ "partialSuccess": { "rejectedSpans": "1", "errorMessage": "Too old." } }).to_string();
    // The same, as Protobuf.
    for reply in [partly, "\x0a\x0c\x08\x01\x12\x08Too old.".to_owned()] {
        let statuses = Mutex::new(vec![200, 504, 503, 429]);
        let collector = http::serve(move |_, stream| {
            http::respond(stream, statuses.lock().unwrap().pop().unwrap(), &[("retry-after", "0")], &reply);
        });
        let mut world = World::new(&[]);
        world.env.push(("OTEL_EXPORTER_OTLP_ENDPOINT".into(), collector));
        world.run(&talkers(json!([]), &[])).exits(0).says("the collector rejected 1 of 1 spans: Too old.");
    }
}

#[test]
fn the_doctor_tries_the_sandbox_the_checks_and_the_model() {
    let (world, model) = (shop().with_key(), Model::start(Wire::Completions, |_| call("ready", json!({}))));
    let doctor = |origin: &str| {
        world.remit(&["doctor", "--check", "sh tests/run.sh", "--model", "compatible:scripted", "--base-url", origin])
    };
    doctor(&model.origin)
        .exits(0)
        .says("ok    sandbox")
        .says("ok    python3    Python 3")
        .says("they run in the sandbox")
        .says("answers and calls tools");
    doctor(&Model::start(Wire::Completions, |_| Reply::Text("Ready!".into())).origin).exits(1).says("called no tool");
}

#[test]
fn the_command_reference_and_the_team_files_schema_are_true() {
    let world = World::folder(&[]);
    assert!(
        world.remit(&["reference"]).stdout == std::fs::read_to_string(checkout().join("docs/commands.md")).unwrap(),
        "run `make docs`"
    );
    world.remit(&["completions", "bash"]).exits(0).says("--must-pass");
    let schema = jsonschema::validator_for(&world.remit(&["schema"]).json()).unwrap();
    let manual = std::fs::read_to_string(checkout().join("docs/team-file.md")).unwrap();
    let example = manual.split("```toml\n").nth(1).unwrap().split("```").next().unwrap();
    world.remit(&["audit", "--team", &world.save("example.toml", example)]).exits(0);
    let teams = std::fs::read_dir(checkout().join("plugins/teams"))
        .unwrap()
        .map(|team| std::fs::read_to_string(team.unwrap().path()).unwrap());
    for text in teams.chain([example.to_owned()]) {
        let team: Value = toml::from_str(&text).unwrap();
        schema.validate(&team).unwrap();
        assert!(!schema.is_valid(&team.with("roles.coder.tools.wirte", true)));
    }
}

#[test]
fn the_json_that_the_host_makes_meets_its_published_schemas() {
    let world = shop();
    let shown = |steps: Value| json!([["if", true, steps], ["return", "$brief.context"]]);
    let review = |task: &str, verdict: Value| json!(["order", { "job": "review", "subject": task, "script": shown(json!([["run-checks"], ["touch-points"], verdict])) }]);
    let coder =
        shown(json!([["if", "$brief.context.revision", [["write", "more", ""]], [fix_shop()]], ["exec", "dev-tests"]]));
    let script = json!([["order", { "job": "code", "script": coder }], review("t2", json!(["reject", "facts", "x", "y"])), ["land", "t2"], ["revise", "t2"], review("t4", json!(["approve"])), ["land", "t4"], ["plan"]]);
    let seen = world.run(&shop_team(script)).seen();
    let text = |value: &Value| serde_json::from_str::<Value>(value.as_str().unwrap()).unwrap();
    let check = &world.calls("t3", "eval.run-checks")[0][0];
    let mut made = vec![
        ("refusal", seen[2]["detail"].clone()),
        ("plan", seen[6].clone()),
        ("check", text(&check["detail"])),
        ("tests", text(&check["output"]["tests"])),
    ];
    made.extend(
        [0, 1, 3, 4]
            .into_iter()
            .flat_map(|step| [("context", seen[step]["output"].clone()), ("report", seen[step]["detail"].clone())]),
    );
    made.extend([1, 4].map(|step| ("review", seen[step]["review"].clone())));
    for (name, value) in made {
        let schema: Value =
            serde_json::from_slice(&std::fs::read(checkout().join(format!("wit/schemas/{name}.json"))).unwrap())
                .unwrap();
        jsonschema::validate(&schema.with("unevaluatedProperties", false), &value)
            .unwrap_or_else(|error| panic!("{name}: {error}"));
    }
}

#[test]
fn the_archive_runs_the_demo_with_no_checkout_and_no_cargo() {
    let world = World::folder(&[]);
    let archive = succeed(world.program("make").current_dir(checkout()).args([
        "-s",
        "archive",
        &format!("BINARY={REMIT}"),
        &format!("INTO={}", world.path("dist")),
    ]));
    succeed(world.program("tar").args(["-xzf", &archive, "--strip-components=1"]));
    assert!(
        ["LICENSE-MIT", "LICENSE-APACHE", "completions/remit.zsh"].iter().all(|name| world.repo.join(name).exists())
    );
    assert_has(succeed(world.program("sh").args(["-c", "PATH=/usr/bin:/bin exec ./remit demo"])), "Achieved");
    assert_eq!(dead_links(&world.repo), [""; 0]);
}

/// The links in an archive's pages that lead to no file of it.
fn dead_links(archive: &std::path::Path) -> Vec<String> {
    let link_to_file = regex::Regex::new(r"\]\(([\w./-]+)[#)]").unwrap();
    let mut links = Vec::new();
    for folder in [archive.to_owned(), archive.join("docs")] {
        let files = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
        for page in files.filter(|path| path.extension().is_some_and(|extension| extension == "md")) {
            let text = std::fs::read_to_string(page).unwrap();
            links.extend(link_to_file.captures_iter(&text).map(|link| folder.join(&link[1])));
        }
    }
    assert!(links.len() > 100, "the links were not found");
    links.iter().filter(|file| !file.exists()).map(|file| file.display().to_string()).collect()
}

/// `make demo` and `make docs` start the binary with `cargo run` and no `--bin`, and the workspace has other binaries.
#[test]
fn cargo_run_at_the_top_of_the_checkout_runs_remit() {
    let mut cargo = std::process::Command::new(env!("CARGO"));
    cargo.current_dir(checkout()).args(["metadata", "--locked", "--no-deps", "--format-version", "1"]);
    let workspace: Value = serde_json::from_str(&succeed(&mut cargo)).unwrap();
    let default_members = workspace["workspace_default_members"].as_array().unwrap();
    let packages = workspace["packages"].as_array().unwrap().iter();
    let default_binaries: Vec<_> = packages
        .filter(|package| default_members.contains(&package["id"]))
        .filter_map(|package| package["default_run"].as_str())
        .collect();
    assert_eq!(default_binaries, ["remit"]);
}
