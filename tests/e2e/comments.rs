//! What a verifier is given to judge by, and where its comments on lines are shown.

use crate::harness::model::{Model, Reply, call, ticket};
use crate::harness::wire::Wire;
use crate::harness::*;

/// The value of each step of a verifier's script, which then approves these edits.
fn verifier_sees(world: &World, edits: Value, steps: Value, read: Value) -> Value {
    let script = [list(&steps), &[json!(["approve"])]].concat();
    let lead = json!([["order", { "job": "code", "script": edits }], ["order", { "job": "review", "subject": "t2", "script": script }], ["land", "t2"]]);
    world.run(&shop_team(lead).with("roles.verifier.tools.read", read)).seen()[1]["output"]["seen"].take()
}

#[test]
fn a_verifier_reads_the_base_and_gets_the_change_as_numbered_lines() {
    let world = shop();
    world.put("old", "one\ntwo\n");
    world.put("windows", "a\r\nb\r\n");
    world.put("gone", "no line end");
    world.put(".env", "SECRET=1\n");
    world.commit();
    let edits = json!([
        fix_shop(),
        ["rename", "old", "new"],
        ["remove", "gone"],
        ["replace", "windows", "b", "c"],
        ["write", "fresh", "--- a\n"]
    ]);
    let steps = json!([
        ["hunks"],
        ["read-base", "shop.sh"],
        ["read", "shop.sh"],
        ["read-base", "fresh"],
        ["read-base", ".env"]
    ]);
    let seen = verifier_sees(&world, edits, steps, json!({ "deny": [".env"] }));

    let file = |path: &str| list(&seen[0]).iter().find(|file| file["old"] == path || file["new"] == path).unwrap();
    assert_eq!(file("fresh"), &json!({ "old": null, "new": "fresh", "lines": [[null, 1, "--- a"]] }));
    assert_eq!(file("gone"), &json!({ "old": "gone", "new": null, "lines": [[1, null, "no line end"]] }));
    assert_eq!(file("old"), &json!({ "old": "old", "new": "new", "lines": [] }));
    assert_eq!(file("windows")["lines"], json!([[1, 1, "a"], [2, null, "b"], [null, 2, "c"]]));
    assert_eq!(list(&file("shop.sh")["lines"]).last().unwrap(), &json!([null, 6, "triple() { echo $(($1 * 3)); }"]));
    assert_has(&seen[1]["text"], "* 4");
    assert_has(&seen[2]["text"], "* 3");
    assert_has(&seen[3]["error"], "NotFound");
    assert_has(&seen[4]["error"], "Denied");
}

#[test]
fn a_comment_needs_a_text_and_a_line_that_its_role_may_read() {
    let world = shop();
    world.put(".env", "SECRET=1\n");
    world.commit();
    let steps = json!([
        ["comment", "shop.sh", 0, "x"],
        ["comment", "shop.sh", 7, "x"],
        ["comment", "nowhere", 1, "x"],
        ["comment", ".env", 1, "x"],
        ["comment", "shop.sh", 1, " "],
        ["comment", "shop.sh", 1, "x".repeat(4001)],
        ["each", 201, [["comment", "shop.sh", 6, "x"]]],
    ]);
    let seen = verifier_sees(&world, json!([fix_shop()]), steps, json!({ "deny": [".env"] }));
    let causes = [
        "whose lines are 1 to 6",
        "whose lines are 1 to 6",
        "NotFound",
        "Denied",
        "needs a text",
        "at most 4000 bytes",
    ];
    for (refusal, cause) in list(&seen).iter().zip(causes) {
        assert_has(refusal, cause);
    }
    assert_eq!(seen[6][199], Value::Null);
    assert_has(&seen[6][200], "a verdict may have 200 comments");
    assert_eq!(list(&world.records("reviewed")[0]["review"]["comments"]).len(), 200);
}

#[test]
fn the_coder_and_the_report_show_a_comment_at_its_line() {
    const COMMENT: &str = "This <b>only</b> fits the test.";
    let world = shop().with_key();
    let model = Model::start(Wire::Messages, |seen| match ticket(seen) {
        Reply::Calls(calls) if calls[0].0 == "reject" => {
            let comments = json!([{ "path": "shop.sh", "line": 6, "text": COMMENT }]);
            call("reject", calls[0].1.clone().with("comments", comments))
        }
        reply => reply,
    });
    model.run(&world, &[]).exits(0);

    let revision = model.seen().into_iter().find(|seen| seen.brief.contains("why_this_was_sent_back")).unwrap();
    let shown = revision.brief.split("<comments_on_your_lines>").nth(1).unwrap();
    for part in ["shop.sh:6", "triple() { echo 6; }", COMMENT] {
        assert_has(shown, part);
    }

    world.remit(&["report", "last", "-o", &world.path("report.html")]).exits(0);
    let page = std::fs::read_to_string(world.path("report.html")).unwrap();
    let (before, _) = page.split_once("This &lt;b&gt;only&lt;/b&gt; fits the test.").unwrap();
    assert_has(&before[before.floor_char_boundary(before.len() - 400)..], "triple() { echo 6; }");
    assert!(!page.contains("<b>only"));
}
