//! A survey's items, fields, documents and quotes.

use super::*;
use crate::documents::unread;
use crate::harness::server::{Server, delivery};
use crate::harness::wire::Wire;
use crate::survey::{rows, survey};

/// Starts a survey that fails at once, so that exit code 1 shows that its input was taken.
fn start(world: &World, file: &str, content: impl AsRef<[u8]>, flags: &[&str]) -> Out {
    let team = team(&[("lead", puppet("bare", "lead", json!([["fail", "only the input matters"]])))]);
    world.run_with(&team, &[&["--items", &world.save(file, content)], flags].concat())
}

#[track_caller]
fn count_rows(out: Out) -> usize {
    list(&out.exits(1).json()["survey"]["rows"]).len()
}

#[test]
fn an_item_may_have_512_bytes_and_a_survey_100_fields_of_as_many() {
    let world = World::folder(&[]);
    let fields =
        |count: usize, bytes: usize| (0..count).map(|number| format!("{number:0bytes$}")).collect::<Vec<_>>().join(",");
    let run = |item: usize, fields: String| start(&world, "items.txt", "x".repeat(item), &["--fields", &fields]);
    assert_eq!(list(&run(512, fields(100, 512)).exits(1).json()["survey"]["fields"]).len(), 100);
    run(513, fields(1, 1)).exits(2).says("line 1").says("1 to 512 bytes");
    run(1, fields(101, 1)).exits(2).says("a survey may have 100 fields");
    run(1, fields(1, 513)).exits(2).says("is over 512 bytes");
}

#[test]
#[ignore = "starts surveys of 100,000 items"]
fn on_request_a_survey_may_have_100000_items_of_4_mib_in_all() {
    let world = World::folder(&[]);
    let run = |items: String| start(&world, "items.txt", items, &[]);
    assert_eq!(count_rows(run(lines(100_000, |number| number.to_string()))), 100_000);
    run(lines(100_001, |number| number.to_string())).exits(2).says("more items than the limit of 100,000");
    let four_mib = lines(8192, |number| format!("{number:0512}"));
    assert_eq!(count_rows(run(four_mib.clone())), 8192);
    run(four_mib + "x").exits(2).says("over the limit of 4 MiB in all");
}

#[test]
#[ignore = "reads a table of 16 MiB"]
fn on_request_a_file_of_items_may_be_16_mib() {
    let world = World::folder(&[]);
    let run = |bytes: usize| {
        let start_of_table = "Name,Notes\nAcme,";
        let table = start_of_table.to_owned() + &"x".repeat(bytes - start_of_table.len());
        start(&world, "items.csv", table, &["--items-column", "Name"])
    };
    assert_eq!(count_rows(run(16 * MIB)), 1);
    run(16 * MIB + 1).exits(2).says("over the limit of 16 MiB");
}

#[test]
fn a_header_may_be_the_fiftieth_row_that_is_not_empty() {
    let world = World::folder(&[]);
    let run = |row: usize| {
        start(&world, "items.csv", "A title\n\n".repeat(row - 1) + "Id,Name\n1,Acme\n", &["--items-column", "Name"])
    };
    assert_eq!(count_rows(run(50)), 1);
    run(51).exits(2).says("has no column called `Name`").says("first 50 rows");
}

#[test]
fn html_may_be_nested_4096_deep() {
    let nested = |depth: usize| "<div>".repeat(depth) + "Acme has a retention period of a week.";
    let world = World::folder(&[("at.html", &nested(4096)), ("above.html", &nested(4097))]);
    let result = survey(&world, &["Acme"], &["--json"]).exits(0).says("nested more than 4,096 deep").json();
    assert_eq!(unread(&result), ["above.html: too-large"]);
    assert_has(&result["survey"]["rows"][0]["cells"], "at.html");
}

#[test]
#[ignore = "indexes 32 MiB of text"]
fn on_request_16_mib_of_a_sources_text_is_read() {
    let filler = "-".repeat(1023) + "\n";
    let ending = "\nAcme has a retention period of a week.\n";
    let text = filler.repeat(16 * KIB)[ending.len()..].to_owned() + ending;
    let page = format!("<p>Bolt has a retention period of a day.{}", format!("<p>{filler}").repeat(16 * KIB));
    let world = World::folder(&[("at.txt", &text), ("above.txt", &format!("{text}x")), ("above.html", &page)]);
    let out = survey(&world, &["Acme", "Bolt"], &["--json"]).exits(0);
    let result = out.says("only its first 16 MiB of text was read").says("it is text of over 16 MiB").json();
    assert_eq!(unread(&result), ["above.html: too-large", "above.txt: too-large"]);
    assert_eq!(each(list(&result["survey"]["rows"]), "/outcome"), json!(["found", "found"]));
}

#[test]
#[ignore = "commits a file of 256 MiB"]
fn on_request_a_committed_document_may_not_be_over_256_mib() {
    let world = World::new(&[]);
    put_sparse(&world, "scan.pdf", 256 * MIB + 1);
    world.commit();
    let result = survey(&world, &["Acme"], &["--json"]).exits(0).says("it is over 256 MiB").json();
    assert_eq!(unread(&result), ["scan.pdf: too-large"]);
}

#[test]
fn a_workbook_may_not_unpack_to_over_256_mib() {
    // The sizes that an archive states are what count, as no part may unpack to more than its own.
    let script = r#"import zipfile
with zipfile.ZipFile("../book.xlsx", "w") as book:
    book.writestr("xl/workbook.xml", "x")
    book.filelist[0].file_size = (256 << 20) + 1"#;
    let world = World::folder(&[]);
    succeed(world.program("python3").args(["-c", script]));
    let book = std::fs::read(world.path("book.xlsx")).unwrap();
    start(&world, "items.xlsx", book, &[]).exits(2).says("it unpacks to more than 256 MiB of XML");
}

#[test]
fn a_row_of_64_kib_is_matched_to_its_headings_and_a_longer_one_is_not() {
    let table =
        |name: &str, bytes: usize| format!("Firm,Notes,Staff\n{name},{},12\n", "x".repeat(bytes - "Acme,,12".len()));
    let world = World::folder(&[("a.csv", &table("Acme", 64 * KIB)), ("b.csv", &table("Bolt", 64 * KIB + 1))]);
    let found = rows(&world, &["Acme", "Bolt"], &["--fields", "staff", "--strict"]);
    assert_eq!(found[0]["cells"]["staff"]["value"], "12");
    assert_eq!(found[1]["cells"], json!({}));
    assert_has(&found[1]["notes"], "staff");
}

#[test]
fn a_role_may_ask_for_100_quotes_and_each_is_shortened_past_800_bytes() {
    let sentence = |name: &str, bytes: usize| format!("{name} {}.", &"keeps it ".repeat(100)[..bytes - 6]);
    let world = World::folder(&[("a.txt", &sentence("Bolt", 800)), ("b.txt", &sentence("Cask", 801))]);
    (0..101).for_each(|number| world.put(&format!("{number}.txt"), format!("Acme keeps {number} jars.")));
    let find = |name: &str, quotes: usize| json!(["find-quotes", name, "keeps", quotes]);
    let seen = reader_sees(&world, json!([find("Acme", 100), find("Acme", 101), find("Bolt", 1), find("Cask", 1)]));
    assert_eq!(list(&seen[0]).len(), 100);
    assert_has(&seen[1], "ask for at most 100 quotes");
    assert_eq!(seen[2][0]["text"], sentence("Bolt", 800));
    assert_has(&seen[3][0]["text"], "…");
}

#[test]
fn a_role_is_told_of_1000_unread_sources_and_a_model_of_30_and_the_rest_are_counted() {
    let world = World::folder(&[]);
    (0..1001).for_each(|number| world.put(&format!("{number}.png"), "\0"));
    assert_eq!(list(&reader_sees(&world, json!([["unread-sources"]]))[0]).len(), 1000);
    assert_eq!(world.calls("t1", "read.unread-sources")[0]["count"], 1001);

    let server = Server::start(|request| delivery(Wire::Completions, request));
    world.run_with(
        &server.researcher(Wire::Completions).with("roles.researcher.config.max-turns", 1),
        &["--item", "Acme"],
    );
    let brief = server.received().remove(0).text;
    assert_eq!(brief.matches(".png (unsupported").count(), 30);
    assert_has(brief, "and 971 more");
}
