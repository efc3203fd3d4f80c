//! A survey's fields, its quotes, and the table that it gives.

use crate::documents::sample;
use crate::harness::*;
use crate::survey::survey;

fn filings() -> World {
    let filler = "Nothing here.\n".repeat(30);
    World::folder(&[
        ("acme.txt", &format!("{filler}Acme does not have\n310 staff.\n{filler}")),
        ("news.txt", "Staff: 287\n"),
    ])
}

fn reader(script: Value) -> Value {
    team(&[("lead", puppet("reader", "lead", script))])
}

/// An output with one finding for Acme, which cites all of `acme.txt`.
fn finding(more: Value) -> Value {
    let mut finding = json!({ "key": "staff", "value": 310, "evidence": "$file.uri" });
    finding.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    json!({ "items": { "Acme": { "findings": [finding] } } })
}

#[test]
fn a_result_must_use_the_fields_and_quote_its_source_truly() {
    let world = filings();
    let tries = [
        (finding(json!({ "key": "employees" })), "among the fields: Staff, revenue"),
        (json!({ "items": { "Acme": { "answer": "310" } } }), "needs a `gap`, or `findings`"),
        (finding(json!({ "quote": "Acme does have 310 staff" })), "is not in acme.txt:1-62"),
        (finding(json!({ "quote": "Staff: 287" })), "is not in acme.txt:1-62"),
        (finding(json!({ "value": 31 })), "add a `quote`"),
        (finding(json!({ "quote": "310 staff", "evidence": "acme.txt" })), "never served"),
        (finding(json!({ "quote": "310 staff", "evidence": null })), "has no `evidence`"),
    ];
    let mut script = vec![json!(["let", "file", ["read", "acme.txt"]])];
    script.extend(tries.iter().map(|(output, _)| json!(["check-output", output])));
    let seen = world.run_with(
        &reader(json!([["if", true, script], ["return", finding(json!({}))]])),
        &["--item", "Acme", "--fields", " Staff , revenue"],
    );
    let cell = seen.exits(0).json()["survey"]["rows"][0]["cells"]["Staff"].take();
    assert_eq!((&cell["quote"], &cell["source"]), (&json!("310 staff."), &json!("acme.txt:32")));
    let refusals: Vec<_> = world.records("call").into_iter().filter_map(|call| call.get("error").cloned()).collect();
    assert_eq!(refusals.len(), tries.len());
    refusals.iter().zip(&tries).for_each(|(refusal, (_, message))| assert_has(refusal, message));
}

#[test]
fn a_false_quote_fails_the_attempt_and_its_item_counts_as_not_read() {
    let world = filings();
    let passage =
        json!({ "items": { "Acme": { "passages": [{ "text": "Acme has 310 staff.", "evidence": "$file.uri" }] } } });
    let liar = json!({ "job": "research", "items": ["Acme"], "script": [["let", "file", ["read", "acme.txt"]], ["return", passage]] });
    let script = json!([["order", liar], ["return", { "items": { "Acme": null } }]]);
    let team = talkers(script, &[("worker", puppet("reader", "research", json!([])))]);
    let row = world.run_with(&team, &["--item", "Acme", "--strict"]).exits(1).json()["survey"]["rows"][0].take();
    assert_eq!((&row["outcome"], &row["cells"]), (&json!("not-read"), &json!({})));
    assert_has(&row["notes"], "is not in acme.txt");
}

#[test]
fn a_role_cannot_use_the_check_to_guess_at_a_file_that_it_may_not_read() {
    let world = filings();
    let guess = |quote: &str| finding(json!({ "quote": quote, "evidence": "$found.output.link" }));
    let citer = json!({ "job": "research", "script": [["let", "file", ["read", "acme.txt"]], ["return", { "link": "$file.uri" }]] });
    let script = json!([
        ["let", "found", ["order", citer]],
        ["check-output", guess("310 staff")],
        ["check-output", guess("311 staff")],
        ["return", guess("311 staff")]
    ]);
    world
        .run_with(&talkers(script, &[("worker", puppet("reader", "research", json!([])))]), &["--item", "Acme"])
        .exits(1);
    assert_eq!(world.calls("t1", "task.check-output"), [Value::Null, Value::Null]);
    let [at_delivery] = &world.calls("t1", "task.check-quotes")[..] else { panic!("the guesses were checked") };
    assert_has(at_delivery, "is not in acme.txt");
}

#[test]
fn the_host_copies_no_quote_from_a_file_that_the_role_may_not_read() {
    let world = filings();
    let citer = json!({ "job": "research", "script": [["let", "file", ["read", "acme.txt"]], ["return", { "link": "$file.uri" }]] });
    let script =
        json!([["let", "found", ["order", citer]], ["return", finding(json!({ "evidence": "$found.output.link" }))]]);
    let team = talkers(script, &[("worker", puppet("reader", "research", json!([])))]);
    let out = world.run_with(&team, &["--item", "Acme", "--fields", "staff"]).exits(1);
    assert_has(&world.calls("t1", "task.check-quotes")[0], "add a `quote`");
    assert!(!out.stdout.contains("310 staff"), "{}", out.stdout);
}

#[test]
fn a_lead_can_fix_the_fields_only_before_it_hands_out_an_item() {
    let world = filings();
    let worker = puppet(
        "reader",
        "research",
        json!([["each", "$brief.items", [["keep", "$it", { "gap": "$brief.context.fields" }]]], ["return", { "items": "$kept" }]]),
    );
    let order = |item: &str, fields: Value| json!(["order", { "job": "research", "items": [item], "options": { "fields": fields } }]);
    let run = |orders: &[Value], flags: &[&str]| {
        let script = json!([["if", true, orders], ["return", { "items": { "A": null, "B": null } }]]);
        let result = world.run_with(
            &talkers(script, &[("worker", worker.clone())]),
            &[&["--item", "A", "--item", "B"], flags].concat(),
        );
        (result.exits(0).json(), world.calls("t1", "delegate.assign"))
    };
    let (result, answers) = run(&[order("A", json!(["x", "y"])), order("B", json!(["z"])), order("B", json!([]))], &[]);
    assert_has(&answers[1], "fixed as `x`, `y`");
    assert_eq!(
        (&result["survey"]["fields"], &result["output"]["items"]["B"]["gap"]),
        (&json!(["x", "y"]), &json!(r#"["x","y"]"#))
    );
    let (_, answers) = run(
        &[order("A", json!([])), order("B", json!(["z"])), order("B", json!(["z", "Z"])), order("B", json!([]))],
        &[],
    );
    assert_has(&answers[1], "fixed as none");
    assert_has(&answers[2], "is given twice");
    let (result, answers) =
        run(&[order("A", json!(["z"])), order("A", json!(["MINE"])), order("B", json!([]))], &["--fields", "mine"]);
    assert_has(&answers[0], "fixed as `mine`");
    assert_eq!(result["survey"]["fields"], json!(["mine"]));
}

#[test]
fn a_disputed_cell_has_the_value_that_was_ruled_for_and_that_ones_evidence() {
    let world = filings();
    let findings = json!([{ "key": "staff", "value": 310, "evidence": "$one.uri" }, { "key": "staff", "value": 287, "evidence": "$two.uri" }]);
    let script = json!([["let", "one", ["read", "acme.txt"]], ["let", "two", ["read", "news.txt"]], ["return", { "items": { "Acme": { "findings": findings } } }]]);
    let table = world.path("table.csv");
    world
        .run_with(&reader(script), &["--item", "Acme", "--fields", "staff", "--output", &table])
        .exits(3)
        .says("give `--output` to `remit resume");
    world.remit(&["answer", "last", "287"]).exits(0);
    world.remit(&["resume", "last", "--output", &table]).exits(0);
    assert_has(
        std::fs::read_to_string(table).unwrap(),
        r#""Acme",287,"found","the sources disagree on `staff`: `310`, `287`; human ruled","Staff: 287","news.txt:1","evidence://"#,
    );
}

#[test]
fn outside_text_stays_text_in_a_spreadsheet() {
    let world = World::folder(&[(
        "a.md",
        "| Firm | Retention |\n| @Acme | =HYPERLINK(\"http://x.test\") |\n| Bolt | -5 |\n| Cask | -2+3 |\n",
    )]);
    world.put("=scan.png", "\0");
    let items = ["@Acme", "Bolt", "Cask", "=Dune"];
    survey(&world, &items, &["--fields", "+retention", "--output", "table.csv"])
        .exits(0)
        .says("Wrote the table to table.csv");
    let csv = std::fs::read_to_string(world.repo.join("table.csv")).unwrap();
    let starts: Vec<_> = csv.lines().map(|line| line.split(",\"found\"").next().unwrap()).collect();
    assert_eq!(
        starts,
        [
            "\u{feff}\"item\",\"'+retention\",\"outcome\",\"notes\",\"'+retention quote\",\"'+retention source\",\"'+retention evidence\"",
            r#""'@Acme","'=HYPERLINK(""http://x.test"")""#,
            r#""Bolt",-5"#,
            r#""Cask","'-2+3""#,
            r#""'=Dune","","not mentioned in what was read","nothing that was read mentions it (1 source was not read whole)","","","""#,
        ]
    );

    // The table that is now in the folder is not a source of the survey that replaces it, nor of a follow-up.
    survey(&world, &items, &["--fields", "+retention", "--output", "table.csv"])
        .exits(0)
        .says("nothing that was read mentions it");
    let workbook = world.path("table.xlsx");
    world.remit(&["resume", "last", "--output", &workbook]).exits(0);
    world.remit(&["run", "--from", "last", "--output", &workbook]).exits(2).says("would replace a file");
    let again = world.remit(&["run", "--from", "last", "--json"]).exits(0).json()["survey"].take();
    assert_eq!((&again["fields"], &again["rows"][0]["outcome"]), (&json!(["+retention"]), &json!("not-mentioned")));

    let unzip = "import sys, zipfile; book = zipfile.ZipFile(sys.argv[1]); print(*(book.read(name).decode() for name in book.namelist()))";
    let xml = succeed(world.program("python3").args(["-c", unzip, &workbook]));
    assert!(!xml.contains("<f>") && !xml.contains("TargetMode=\"External\""), "{xml}");
    for part in [
        "<t>=HYPERLINK(\"http://x.test\")</t>",
        "<t>=Dune</t>",
        "<t>=scan.png</t>",
        "<hyperlink ref=\"B3\" location=\"Evidence!D3\"",
    ] {
        assert_has(&xml, part);
    }
}

#[test]
fn no_two_columns_have_the_same_heading() {
    let (world, table) = (filings(), "table.csv");
    survey(&world, &["Acme"], &["--fields", "Notes,staff,staff source", "--output", table]).exits(0);
    let headings = r#""item","Notes (field)","staff","staff source (field)","outcome","notes""#;
    assert_has(std::fs::read_to_string(world.repo.join(table)).unwrap(), headings);
}

#[test]
pub fn a_server_surveys_documents_and_its_client_writes_the_table() {
    let world = World::new(&[]);
    ["chromium.pdf", "password.pdf"].iter().for_each(|name| world.put(name, sample(name)));
    world.commit();
    let server = world.serve_with(&["--repo", "filings=.", "--team", "survey"]);
    let kim = server.person("kim", "read,submit");
    let (items, table) = (world.save("items.xlsx", sample("items.xlsx")), world.path("table.csv"));
    let flags =
        ["--items", &items, "--items-column", "Supplier name", "--fields", "staff", "--output", &table, "--strict"];
    server.client(&kim, &[&["run", "Staff?"], &flags[..]].concat()).exits(1).says("password.pdf (encrypted");
    assert_has(
        std::fs::read_to_string(table).unwrap(),
        r#""Bolt Works",45,"found","","| Bolt Works | three years | 45 |""#,
    );

    let run = kim.newest_run();
    let link = kim.run(&run)["survey"]["rows"][0]["cells"]["staff"]["evidence"].take();
    world.remit(&["evidence", &run, link.as_str().unwrap()]).exits(0).says("three years");
}

#[test]
fn flags_that_cannot_work_are_refused_before_the_run() {
    let world = filings();
    let list = world.save("list.csv", "Acme\n");
    for (flags, message) in [
        (&["--output", "table.pdf"][..], "not a .csv or .xlsx file"),
        (&["--output", "missing/table.csv"], "can't write `missing/table.csv`"),
        (&["--output", &list], "would overwrite the list of items"),
        (&["--fields", "a,A"], "given twice"),
        (&["--fields", "a,,b"], "is blank"),
    ] {
        world.remit(&[&["run", "Staff?", "--team", "survey", "--items", &list], flags].concat()).exits(2).says(message);
    }
    let world = shop();
    for flags in [&["--strict"][..], &["--fields", "a"]] {
        world.remit(&[&["run", "Fix it", "--check", "true"], flags].concat()).exits(2).says("only a survey has");
    }
    assert_eq!(world.remit(&["runs", "--json"]).json(), json!([]));
}

#[test]
#[ignore = "needs Chromium"]
fn the_reports_table_sorts_with_no_script_and_each_cell_opens_its_quote() {
    let world = World::folder(&[("a.md", "| Firm | Staff |\n| Acme | 1,200 |\n| Bolt | 45 |\n| Cask | 310 <b> |\n")]);
    survey(&world, &["Acme", "Bolt", "Cask", "Dune"], &["--fields", "staff"]).exits(0);
    let page = world.path("report.html");
    world.remit(&["report", "last", "-o", &page]).exits(0);
    let mut node = world.program("node");
    node.arg(checkout().join("tests/scripts/sort_table.mjs")).arg(&page);
    node.env("NODE_PATH", target().join("tools/browser/node_modules"));
    let seen: Value = serde_json::from_str(&succeed(&mut node)).unwrap();
    assert_eq!(
        seen["orders"],
        json!(["Acme Bolt Cask Dune", "Bolt Cask Acme Dune", "Acme Cask Bolt Dune", "Acme Bolt Cask Dune"])
    );
    assert_has(&seen["opened"], "| Cask | 310 <b> |");
}
