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

#[test]
fn each_answer_of_a_form_is_read_with_its_question_however_it_is_stored() {
    for name in ["filled.pdf", "undrawn.pdf", "stacked.pdf", "printed.pdf", "flattened.pdf"] {
        assert_eq!(list(&values_in(name))[..3], ["seven years", "120", "Norway"], "{name}");
    }
    let world = World::folder(&[]);
    world.put("form.pdf", sample("forms/undrawn.pdf"));
    let seen = world.run(&team(&[("lead", puppet("reader", "lead", json!([["read-document", "form.pdf"]])))])).seen();
    let text = seen[0]["text"].as_str().unwrap();
    assert_has(text.replace("| ", ""), "Certified: [ ] yes [x] no");
    assert!(!text.contains("old answer") && !text.contains("hunter2"), "{text}");
}

#[test]
fn a_question_that_was_left_blank_takes_no_other_answer() {
    let table = "<table><tr><td>Retention<td><tr><td>Staff<td>120</table>";
    for (name, content) in [
        ("a.pdf", sample("forms/blank.pdf")),
        ("a.txt", "Retention:\nStaff: 120\n".into()),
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
    let page = "<h1>Facts</h1><dl><dt>Retention<dd>24 months<dt>Country<dd>Norway</dl>";
    assert_eq!(values(&row_from("a.html", page)), json!(["24 months", null, "Norway", null]));
    let report =
        "# Contents\n\n1. Staff\n2. Retention\n\n# 1. Staff\n\nWe employ 40 people.\n\n# 2. Retention\n\nOne year.\n";
    assert_eq!(values(&row_from("a.md", report)), json!(["One year.", "We employ 40 people.", null, null]));
    assert_eq!(values_in("tracked.docx"), json!(["Retention is four years.", "About twenty", null, null]));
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
        ("quote.html", "<p>Hello <a href=\"a.html>there</a><p>Staff: 12"),
        ("sloppy.html", "<html><body><div><table><tr><td>Staff<td>12</body></html>"),
    ]);
    for name in ["attached.pdf", "scan.docx", "xfa.pdf"] {
        world.put(name, sample(&format!("forms/{name}")));
    }
    let expected = [
        "app.html: unsupported",
        "attached.pdf: unsupported",
        "cut.html: damaged",
        "frames.html: unsupported",
        "quote.html: damaged",
        "scan.docx: scanned",
        "xfa.pdf: unsupported",
    ];
    assert_eq!(unread(&survey(&world, &["Acme"], &["--json"]).exits(0).json()), expected);
    world.remit(&["resume", "last"]).says("(damaged: it is cut off): fetch it again");
}
