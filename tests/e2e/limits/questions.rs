//! What is put to a person or a judge, and what a person may say to a run.

use super::*;

/// A team in which a role rules on every question of fact.
fn with_a_judge(script: Value) -> Value {
    let ruling = json!([["return", { "choice": "$brief.context.question.choices.0", "reason": "$brief.context.question.choices.0" }]]);
    let decides = json!({ "facts": "judge", "feasibility": "human", "acceptance": "human", "escalation": "human" });
    team(&[("lead", puppet("reader", "lead", script)), ("judge", puppet("bare", "judge", ruling))])
        .with("decides", decides)
}

#[test]
fn a_question_may_have_20000_bytes_20_choices_of_200_and_100_pieces_of_evidence() {
    let ask = |bytes: usize, choices: usize, choice_bytes: usize, evidence: usize| {
        let choices: Vec<_> = (0..choices).map(|number| format!("{number:0choice_bytes$}")).collect();
        json!(["escalate", "facts", "?".repeat(bytes), choices, vec!["$file.uri"; evidence]])
    };
    let script = json!([
        ["let", "file", ["read", "a"]],
        ask(20_000, 20, 200, 100),
        ask(20_001, 20, 200, 100),
        ask(20_000, 21, 200, 100),
        ask(20_000, 20, 201, 100),
        ask(20_000, 20, 200, 101),
    ]);
    let seen = World::new(&[("a", "a")]).run(&with_a_judge(script)).seen();
    assert_eq!(seen[1]["by"], "judge");
    for above in 2..6 {
        assert_has(&seen[above], "at most 20,000 bytes, 20 choices of 200 bytes, and 100 pieces of evidence");
    }
}

#[test]
fn a_brief_has_the_last_100_rulings() {
    let asker = json!({ "job": "ask", "script": [["each", names("answer ", 101), [["escalate", "facts", "Is it ${it}?", ["$it"]]]]] });
    let script =
        json!([["order", asker], ["order", { "job": "ask", "script": [["value", "$brief.context.rulings"]] }]]);
    let team = with_a_judge(json!([]))
        .with("roles.lead", puppet("talker", "lead", script))
        .with("roles.asker", puppet("reader", "ask", json!([])))
        .with("jobs.ask", json!({}));
    let seen = World::new(&[]).run(&team).seen();
    assert_eq!(each(list(&seen[1]["output"]["seen"][0]), "/reason"), json!(names("answer ", 101)[1..]));
}

#[test]
#[ignore = "gives 100 instructions"]
fn on_request_a_run_takes_100_instructions_of_64_kib() {
    let world = World::new(&[]);
    let run = world.run(&talkers(json!([["escalate", "escalation", "Go on?"]]), &[])).exits(3).json()["run"].take();
    let tell = |text: &str| world.remit(&["tell", "last", text]);
    tell(&"x".repeat(64 * KIB + 1)).exits(2).says("a run takes 100 instructions, of up to 64 KiB each");
    tell(&"x".repeat(64 * KIB)).exits(0);
    block_on(async {
        let run = remit::Host::new(world.variables()).unwrap().open(run.as_str().unwrap()).await.unwrap();
        for text in names("Instruction ", 98) {
            run.tell(&text).await.unwrap();
        }
    });
    tell("The last").exits(0);
    tell("One more").exits(2).says("a run takes 100 instructions").says("remit run --from");
}

#[test]
fn an_mcp_call_that_needs_a_ruling_may_have_16000_bytes() {
    let text = |bytes: usize| "x".repeat(bytes - r#"{"text":""}"#.len());
    let script =
        json!([["mcp", "desk.echo", { "text": text(16_001) }], ["mcp", "desk.echo", { "text": text(16_000) }]]);
    let command = format!("python3 {}", checkout().join("tests/scripts/plain_mcp_server.py").display());
    let team = online(script, unused_model(), json!([]), json!(["desk.echo"]));
    let world = World::new(&[]);
    world.run(&team.with("mcp.desk", json!({ "command": command, "ask": "escalation" }))).exits(3).says(&text(16_000));
    assert_has(&world.calls("t1", "mcp.call")[0], "its arguments may have only 16000 bytes");
}

/// The rows of the question that these edits raise.
fn concerns(world: &World, check: &str, edits: Value) -> Vec<Value> {
    let team = shop_team(one_change(edits)).with("checks.tests", json!({ "command": check, "retries": 0 }));
    list(&world.run(&team).exits(3).json()["questions"][0]["matters"][0]["concerns"]).to_vec()
}

#[test]
fn a_question_has_200_rows_for_a_file_and_counts_the_rest() {
    let world = World::new(&[("package.json", r#"{ "dependencies": {} }"#)]);
    let adding = |count| {
        let dependencies: Value = names("p", count).into_iter().map(|name| (name, "1.0.0")).collect();
        concerns(
            &world,
            "true",
            json!([["write", "package.json", json!({ "dependencies": dependencies }).to_string()]]),
        )
    };
    let (at_the_limit, above) = (adding(200), adding(202));
    assert_eq!([at_the_limit.len(), above.len()], [200, 201]);
    assert!(!json!(at_the_limit).to_string().contains("more"));
    assert_has(json!(above), "and 2 more");
}

#[test]
fn a_question_has_1000_rows_for_a_check_but_names_every_red_test() {
    let results = |count: usize, state: &str| {
        format!("1..{}\nok - kept\n{}", count + 1, lines(count, |number| format!("{state} - case {number}")))
    };
    let world = World::new(&[("tests/results", &results(1001, "ok"))]);
    let removed = concerns(&world, "cat tests/results", json!([["write", "tests/results", results(0, "ok")]]));
    assert_eq!(removed.iter().filter(|row| row["subject"].as_str().unwrap().starts_with("case")).count(), 1000);
    assert_has(json!(removed), "and 1 more in `tests`");

    let world = World::new(&[("tests/results", &results(1001, "not ok"))]);
    let red = json!(concerns(&world, "cat tests/results; false", json!([["write", "notes", ""]])));
    assert_eq!(list(&red).len(), 1001);
    assert!(!red.to_string().contains("more"));
}

#[test]
fn a_change_shows_100_assumptions_of_2000_characters_and_counts_the_rest() {
    let assumptions = [vec!["é".repeat(2000), "ü".repeat(2001)], names("Assumption ", 99)].concat();
    let world = shop();
    let team = shop_team(one_change(json!([fix_shop(), ["return", { "assumptions": assumptions }]])))
        .with("checks.tests.retries", 0);
    let result = world.run(&team).exits(0).json();
    let shown = list(&result["assumptions"]);
    assert_eq!(shown[..2], ["é".repeat(2000), "ü".repeat(2000) + "…"]);
    assert_eq!(shown[99..], ["Assumption 97", "And 1 more, in its author's output."]);
}

#[test]
fn a_comment_may_have_4000_bytes_and_quotes_300_characters() {
    let world = shop();
    let edits = json!([fix_shop(), ["write", "notes", format!("{}\n{}\n", "é".repeat(300), "é".repeat(301))]]);
    let comments = json!([["comment", "notes", 1, "x".repeat(4000)], ["comment", "notes", 2, "x"], ["approve"]]);
    let verifier = puppet("judge", "review", comments);
    world.run(&shop_team(one_change(edits)).with("roles.verifier", verifier).with("checks.tests.retries", 0)).exits(0);
    let review = world.records("reviewed").remove(0);
    assert_eq!(each(list(&review["review"]["comments"]), "/code"), json!(["é".repeat(300), "é".repeat(300) + "…"]));
    assert_eq!(review["review"]["comments"][0]["text"], "x".repeat(4000));
}

#[test]
fn the_checker_comments_on_20_lines_and_counts_the_rest() {
    let last_comment = |probes: usize| {
        let edits = json!([["write", "a.py", "PYTEST_CURRENT_TEST\n".repeat(probes)]]);
        let world = World::new(&[]);
        world.run(&checked_by("true", edits).with("roles.verifier", checker())).exits(1);
        let comments = world.records("reviewed")[0]["review"]["comments"].take();
        assert_eq!(list(&comments).len(), 20);
        comments[19]["text"].clone()
    };
    assert_eq!(last_comment(20), "This can tell whether the code is being tested.");
    assert_has(last_comment(21), "The same goes for 1 more of the change's lines.");
}

#[test]
fn each_text_of_a_verdict_is_shortened_past_20000_bytes() {
    let rejection = json!([["reject", "acceptance", "x".repeat(20_000), "y".repeat(20_001)]]);
    let team =
        checked_by("true", json!([["write", "a", ""]])).with("roles.verifier", puppet("judge", "review", rejection));
    let world = World::new(&[]);
    world.run(&team).exits(1);
    let review = world.records("reviewed")[0].to_string();
    assert_has(&review, &"x".repeat(20_000));
    assert_has(&review, "y\\n[… 2 bytes left out …]\\ny");
}

#[test]
fn a_review_has_the_messages_of_the_last_50_commits_and_says_if_there_are_more() {
    let world = World::new(&[]);
    add_commits(&world, "topic", 51, |number| (format!("Step {number}."), vec![("a".into(), number.to_string())]));
    let team = json!({ "format": 1, "extends": "offline" })
        .with("checks.tests.command", "true")
        .with("roles.verifier", puppet("judge", "review", json!([["approve"]])));
    let log_of_review = |head: &str| {
        world.remit(&["review", head, "--base", "main", "--team", &world.team_file(&team)]).exits(0);
        world.remit(&["log", "last", "--json"]).stdout
    };
    let (at_the_limit, above) = (log_of_review("topic~"), log_of_review("topic"));
    assert!(at_the_limit.contains("Step 0.") && !at_the_limit.contains("Older commits"));
    assert_has(above, "[Older commits are left out.]\\n\\nStep 1.");
}
