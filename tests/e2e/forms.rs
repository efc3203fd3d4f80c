//! Surveys of questionnaires and tight tables. `tests/documents/make_forms.py` made the samples.

use crate::documents::{sample, unread};
use crate::harness::*;
use crate::survey::{rows, survey};

const FIELDS: [&str; 4] = ["retention", "staff", "country", "certified"];

/// The row for an item whose only file is this one.
fn row_from(name: &str, content: impl AsRef<[u8]>) -> Value {
    let world = World::folder(&[]);
    world.put(&format!("acme/{name}"), content);
    rows(&world, &["Acme"], &["--fields", &FIELDS.join(","), "--strict"]).remove(0)
}

fn values(row: &Value) -> Value {
    FIELDS.iter().map(|field| row["cells"][field]["value"].clone()).collect()
}

fn values_in(name: &str) -> Value {
    values(&row_from(name, sample(&format!("forms/{name}"))))
}

/// What a role reads in a sample, with no marks between cells.
fn text_of(name: &str) -> String {
    let world = World::folder(&[]);
    world.put(name, sample(&format!("forms/{name}")));
    let seen = world.run(&team(&[("lead", puppet("reader", "lead", json!([["read-document", name]])))])).seen();
    seen[0]["text"].as_str().unwrap().replace("| ", "")
}

#[test]
fn each_answer_of_a_form_is_read_with_its_question_however_it_is_stored() {
    for name in ["filled.pdf", "undrawn.pdf", "stacked.pdf", "printed.pdf", "flattened.pdf"] {
        assert_eq!(list(&values_in(name))[..3], ["seven years", "120", "Norway"], "{name}");
    }
    let text = text_of("undrawn.pdf");
    assert_has(&text, "Certified: [ ] yes [x] no");
    assert!(!text.contains("old answer") && !text.contains("hunter2"), "{text}");
    assert_has(text_of("typed.pdf"), "nine years |\nStaff: 120");
    assert_has(text_of("outlined.pdf"), "[ ] [x]");
}

#[test]
fn an_answer_keeps_its_signs_and_the_order_of_its_digits() {
    assert_eq!(values_in("two-columns.pdf"), json!(["5–7 years, €500", "120", "15 שנים", "no"]));
}

#[test]
fn text_in_another_column_is_no_answer() {
    assert_eq!(values_in("sidebar.pdf")[0], "We keep all records for seven years.");
}

#[test]
fn a_colon_after_an_item_or_a_heading_changes_nothing() {
    for (name, content) in [
        (
            "all.txt",
            "Our suppliers are these.\n\nBolt:\n\nStaff: 40\n\nAcme:\n\nIt makes anvils.\n\nRetention: 7 years\n",
        ),
        (
            "all.html",
            "<p>Ours are these.<dl><dt>Acme<dd>It makes anvils.<dd>Retention: 7 years<dt>Bolt<dd>Staff: 40</dl>",
        ),
        ("all.csv", "Which supplier?,Retention\nAcme,7 years\nBolt,\n"),
        ("all.csv", "Id:,Supplier,Retention,Note\n1,Acme,7 years,On retention: see below\n2,Bolt,,\n"),
    ] {
        let found = rows(&World::folder(&[(name, content)]), &["Acme", "Bolt"], &["--fields", "retention"]);
        let values: Vec<_> = found.iter().map(|row| row["cells"]["retention"]["value"].clone()).collect();
        assert_eq!(values, [json!("7 years"), Value::Null], "{name}");
    }
}

#[test]
fn a_question_that_was_left_blank_takes_no_other_answer() {
    let table = "<table><tr><td>Retention<td><tr><td>Staff<td>120</table>";
    for (name, content) in [
        ("a.pdf", sample("forms/blank.pdf")),
        ("a.pdf", sample("forms/labels-above.pdf")),
        ("a.pdf", sample("forms/side-by-side.pdf")),
        ("a.pdf", sample("forms/underscores.pdf")),
        ("a.txt", "Retention:\nStaff: 120\n".into()),
        ("a.txt", "1. Retention:\n2. Staff: 120\n3. Country:\n".into()),
        ("a.txt", "Retention:\n\nIs there more to say?\n\nNumber of full time staff:\n\n120\n".into()),
        ("a.txt", format!("{}Staff: 120\n", "Retention: ____\n\nStaff:\n\n".repeat(3)).into()),
        ("a.txt", "Retention:\n\nStaff:\n\n120\n".into()),
        ("a.html", table.into()),
        ("a.html", "<dl><dt>Retention<dd><dt>Staff<dd>120</dl>".into()),
    ] {
        assert_eq!(list(&values(&row_from(name, &content)))[..2], [Value::Null, json!("120")], "{name}");
    }
    assert_has(&row_from("a.txt", "Retention:\n")["notes"], "acme/a.txt names `retention`, and gives no value");
}

#[test]
fn a_value_is_never_only_a_label_or_an_entry_of_the_contents() {
    let page = "<h1>Facts</h1><dl><dt><p>Retention</p><dd>24 months<dt>Country (HQ)<dd>Norway</dl>";
    assert_eq!(values(&row_from("a.html", page)), json!(["24 months", null, "Norway", null]));
    let cells = "<table><tr><td>Retention: two years<td>Country: Norway</table>";
    assert_eq!(values(&row_from("a.html", cells)), json!(["two years", null, "Norway", null]));
    let report =
        "# Contents\n\n1. Staff\n2. Retention\n\n# 1. Staff\n\nWe employ 40 people.\n\n# 2. Retention\n\nOne year.\n";
    assert_eq!(values(&row_from("a.md", report)), json!(["One year.", "We employ 40 people.", null, null]));
    let tracked = json!(["Retention is four years.", "About twenty", "The country is Norway.", null]);
    assert_eq!(values_in("tracked.docx"), tracked);
    let facts = "Our staff like it here.\n\nCertified: Certified\n";
    let found = values(&row_from("a.txt", format!("Here are the facts.\n\n120 staff\n7 offices\n\n{facts}")));
    assert_eq!(found, json!([null, "120 staff 7 offices", null, "Certified"]));
}

#[test]
fn columns_that_are_close_together_stay_apart() {
    for name in ["ruled.pdf", "narrow.pdf"] {
        assert_eq!(values_in(name), json!(["7 years", "120", "Norway", null]), "{name}");
    }
}

#[test]
fn content_that_is_not_on_the_pages_is_listed_as_not_read() {
    let world = World::folder(&[
        ("app.html", "<title>Acme</title><div id=root></div><script src=app.js></script>"),
        ("cut.html", "<html><body><table><tr><td>Staff<td>12"),
        ("frames.html", "<frameset><frame src=a.html></frameset>"),
        ("notice.html", "<script src=a.js></script><noscript>You need to enable JavaScript to run this.</noscript>"),
        ("quote.html", "<p>Hello <a href=\"a.html>there</a><p>Staff: 12"),
        ("sloppy.html", "<html><body><div><table><tr><td>Staff<td>12</body></html>"),
    ]);
    for name in ["attached.pdf", "outlined.pdf", "scan.docx", "xfa.pdf"] {
        world.put(name, sample(&format!("forms/{name}")));
    }
    let expected = [
        "app.html: unsupported",
        "attached.pdf: unsupported",
        "cut.html: damaged",
        "frames.html: unsupported",
        "notice.html: unsupported",
        "outlined.pdf: scanned",
        "quote.html: damaged",
        "scan.docx: scanned",
        "xfa.pdf: unsupported",
    ];
    assert_eq!(unread(&survey(&world, &["Acme"], &["--json"]).exits(0).json()), expected);
    world.remit(&["resume", "last"]).says("(damaged: it is cut off): fetch it again");
}
