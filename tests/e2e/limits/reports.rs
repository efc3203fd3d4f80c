//! What an HTML report, a spreadsheet and a post on a forge leave out, and that each says so.

use remit_core::survey::{Cell, ItemOutcome, Row, Table};
use remit_report::spreadsheet::Format;

use super::*;
use crate::harness::model::{Model, ticket};
use crate::harness::wire::Wire;
use crate::survey::survey;

#[test]
fn a_report_shows_200_rows_of_a_table_and_counts_the_rest() {
    let page = |denials: usize| {
        let world = World::new(&[]);
        let lead = puppet("reader", "lead", json!([["each", denials, [["read", "secret/${it}"]]]]));
        world.run(&team(&[("lead", lead.with("tools.read", json!({ "deny": ["secret"] })))])).exits(0);
        report(&world)
    };
    assert!(!page(200).contains("more, which"));
    assert_has(page(201), "And 1 more, which <code>remit log</code> shows");
}

#[test]
fn a_report_shows_5000_lines_of_a_diff_and_says_where_the_rest_is() {
    let page = |added: usize| {
        let world = World::new(&[]);
        let edits = json!([["write", "notes", lines(added - 1, |_| "x".into()) + "the last line\n"]]);
        world.run(&checked_by("true", edits)).exits(0);
        assert_eq!(world.remit(&["diff", "last"]).says("the last line").stdout.lines().count(), added + 6);
        report(&world)
    };
    let (at_the_limit, above) = (page(4994), page(4995));
    assert!(at_the_limit.contains("+the last line") && !at_the_limit.contains("The rest is left out"));
    assert!(above.matches("+the last line").count() < at_the_limit.matches("+the last line").count());
    assert_has(above, "The rest is left out. <code>remit diff</code>");
}

#[test]
#[ignore = "runs 51 checks"]
fn on_request_a_report_shows_the_last_50_runs_of_the_checks_and_counts_the_rest() {
    let world = World::new(&[]);
    let checks: Value = names("check", 51)
        .into_iter()
        .map(|name| (name.clone(), json!({ "command": format!("true {name}") })))
        .collect();
    world.run(&lone_coder(json!([])).with("checks", checks)).exits(1);
    assert_has(report(&world), "Before these, the checks ran 1 time.");
}

#[test]
fn a_role_is_told_how_many_tests_a_list_leaves_out() {
    let left_out = |failing: usize| {
        let command = format!("echo 1..{failing}; seq -f 'not ok - test %g' {failing}; exit 1");
        let steps = json!([["progress", "$brief.context.checks.0.left_out"]]);
        let world = World::new(&[]);
        world.run(&lone_coder(steps).with("checks.tests", json!({ "command": command, "retries": 0 }))).exits(1);
        world.records("progress")[0]["note"].take()
    };
    assert_eq!([left_out(1000), left_out(1002)], ["null", r#"{"failing":2}"#]);
}

#[test]
fn a_model_and_a_report_count_the_tests_that_a_list_leaves_out() {
    for tests in [1000, 1002] {
        let (world, model) = (shop().with_key(), Model::start(Wire::Messages, ticket));
        let check = format!(
            "echo 1..{tests}; sh tests/run.sh > /dev/null || no='not '; seq -f \"${{no}}ok - test %g\" {tests}"
        );
        let team = json!({ "format": 1, "extends": "develop" })
            .with("models.default", model.table())
            .with("checks.tests", json!({ "command": check + "; [ -z \"$no\" ]", "retries": 0 }));
        world.run(&team).exits(0);
        assert_has(&model.seen()[0].brief, &format!("before any work: {tests} fail"));
        assert_has(report(&world), &format!("{tests} turned green"));
    }
}

#[test]
fn a_report_does_not_take_the_tests_that_a_landing_names_for_all_of_them() {
    let world = World::new(&[("results", "1..1\nok - old\n")]);
    let results = format!("1..1002\nok - old\n{}", lines(1001, |number| format!("ok - new {number}")));
    world.run(&checked_by("cat results", json!([["write", "results", results]]))).exits(0);
    let page = report(&world);
    assert_has(&page, "0 turned green, 1001 new");
    assert_has(&page, "and 981 more");
}

#[test]
#[ignore = "surveys 2,001 items"]
fn on_request_a_report_shows_2000_items_with_the_gaps_first() {
    let world = World::folder(&[("a.txt", "firm0 has a retention period of a week.")]);
    let items = names("firm", 2001);
    survey(&world, &Vec::from_iter(items.iter().map(String::as_str)), &[]).exits(0);
    assert_has(report(&world), "Only 2,000 are here, with the gaps first; <code>remit resume --output FILE</code>");
}

#[test]
fn a_cell_is_shortened_past_16000_characters() {
    let (at, above) = ("é".repeat(16_000), "ü".repeat(16_000));
    let items = json!({ "Acme": { "answer": at }, "Bolt": { "answer": format!("{above}ü") } });
    let world = World::folder(&[]);
    let flags = ["--item", "Acme", "--item", "Bolt", "--output", &world.path("table.csv")];
    world.run_with(&talkers(json!([["return", { "items": items }]]), &[]), &flags).exits(0);
    let table = std::fs::read_to_string(world.path("table.csv")).unwrap();
    assert!(table.contains(&format!("\"{at}\"")) && table.contains(&format!("\"{above}…\"")));
    world.remit(&["resume", "last", "--output", &world.path("table.xlsx")]).exits(0);
}

/// The workbook of a table with this many values, in 25 fields. No run that is quick enough for a test gives so many.
fn workbook(values: usize) -> anyhow::Result<Vec<u8>> {
    let fields = names("f", 25);
    let cell = |field: &String| (field.clone(), Cell { value: json!(1), quote: None, source: None, evidence: None });
    let row = |first: usize| Row {
        item: first.to_string(),
        outcome: ItemOutcome::Found,
        notes: Vec::new(),
        cells: fields.iter().take(values - first).map(cell).collect(),
    };
    let rows = (0..values).step_by(fields.len()).map(row).collect();
    Format::Xlsx.render(&"20261201-000000-00000001".parse().unwrap(), &Table { fields, rows, sources: None })
}

#[test]
#[ignore = "makes tables of up to a million values"]
fn on_request_a_workbook_links_65000_values_and_holds_1048575() {
    let world = World::folder(&[]);
    let count = "import sys, zipfile; sheet = zipfile.ZipFile(sys.argv[1]).read('xl/worksheets/sheet1.xml'); \
                 print(sheet.count(b'<hyperlink '), sheet.count(b'\"><v>1</v>') - sheet.count(b't=\"s\"><v>1</v>'))";
    let file = world.save("table.xlsx", workbook(65_001).unwrap());
    assert_eq!(succeed(world.program("python3").args(["-c", count, &file])), "65000 65001");
    assert_has(workbook(1_048_576).unwrap_err(), "has 1048576 values, and XLSX holds 1048575");
}

#[test]
fn a_post_is_cut_past_60000_bytes_and_says_so() {
    let post = lines(600, |_| "x".repeat(99));
    assert_eq!(remit_report::markdown::fit(&post), post);
    assert_eq!(
        remit_report::markdown::fit(&format!("{post}x")),
        format!("{post}\nThe rest is left out, as it is too long for a post.")
    );
}
