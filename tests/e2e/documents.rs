//! Surveys of PDF, DOCX and HTML, and of files that can't be read. `tests/documents/make.py` made the samples.

use std::os::unix::ffi::OsStrExt;

use crate::harness::model::{Model, Reply, call, evidence};
use crate::harness::wire::Wire;
use crate::harness::*;
use crate::survey::{rows, survey};

pub fn sample(name: &str) -> Vec<u8> {
    std::fs::read(checkout().join("tests/documents").join(name)).unwrap()
}

fn folder_with(names: &[&str]) -> World {
    let world = World::folder(&[]);
    names.iter().for_each(|name| world.put(name, sample(name)));
    world
}

fn python(world: &World, script: &str) {
    succeed(world.program("python3").args(["-c", script]));
}

/// Each source that was not read whole, as `path: cause`.
pub fn unread(result: &Value) -> Vec<String> {
    let describe =
        |source: &Value| format!("{}: {}", source["path"].as_str().unwrap(), source["cause"].as_str().unwrap());
    list(&result["survey"]["sources"]["unread"]).iter().map(describe).collect()
}

#[test]
fn files_from_real_programs_give_what_their_plain_text_does() {
    let items = [
        "Societe Generale d'Edition",
        "Fjord Affiliated Finance",
        "Northwind Traders",
        "International Pulp",
        "Bolt Works",
        "Čapek Robotics and Mechanical Assembly",
        "Zenith Optics",
        "Müller & Söhne",
        "Echo",
    ];
    let survey_of = |name: &str, bytes: Vec<u8>| {
        let world = World::folder(&[]);
        world.put(name, bytes);
        rows(&world, &items, &["--fields", "retention,staff", "--strict"])
    };
    let findings = |rows: &[Value]| {
        ["/outcome", "/notes", "/cells/retention/value", "/cells/staff/value"].map(|at| each(rows, at))
    };
    let expected = findings(&survey_of("plain.txt", sample("plain.txt")));
    assert_eq!(
        expected[2],
        json!([
            "Société Générale d'Édition has a retention period of seven years.",
            "The office of Fjord Affiliated Finance confirms a retention period of five years for official files.",
            "After a long review by its own auditors, the board of Northwind Traders set retention at ninety days.",
            "A supplier of paper to every branch, International Pulp, keeps to a retention period of two years.",
            "three years",
            "eleven months",
            "The register's last entry is for Zenith Optics, whose retention period is ten years.",
            null,
            null
        ])
    );
    for (name, first, across_pages) in [
        ("libreoffice.pdf", "page 1", "pages 2-3"),
        ("no-edits.pdf", "page 1", "pages 2-3"),
        ("chromium.pdf", "page 1", "pages 1-2"),
        ("libreoffice.docx", "paragraph 2", "paragraph 18"),
        ("page.html", "paragraph 2", "paragraph 18"),
    ] {
        let found = survey_of(name, sample(name));
        assert_eq!(findings(&found), expected, "{name}");
        let sources = each([&found[0], &found[6]], "/cells/retention/source");
        assert_eq!(sources, json!([format!("{name}, {first}"), format!("{name}, {across_pages}")]));
    }
    let text = String::from_utf8(sample("plain.txt")).unwrap().replace('\n', "\r\n");
    let utf16 = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(findings(&survey_of("windows.txt", utf16)), expected);
    assert_eq!(findings(&survey_of("download", sample("chromium.pdf"))), expected);
}

#[test]
fn a_source_that_was_not_read_is_named_everywhere_and_is_never_a_plain_gap() {
    let world = folder_with(&["half-scanned.pdf", "password.pdf"]);
    world.put("fine.html", b"<meta charset=windows-1252><p>Caf\xe9 &amp; Co has a retention period of a week.");
    world.put("latin.txt", b"Bolt has a retention period of a day.\nSo has Cr\xeape.\n");
    world.put("cask.docx", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1");
    world.put("open.html", "<p>Hello <!-- <p>Dune");
    world.put("picture.html", "<title>A scan of the agreement</title><p>Page 1<img src=a.png>");
    world.put("photo.png", b"\x89PNG\0\0");
    world.put("mail.eml", "Subject: Hello\n\nRHVuZQ==\n");
    world.put("large.txt", "a\n".repeat((8 << 20) + 1));
    world.put("lfs.pdf", "version https://git-lfs.github.com/spec/v1\n");
    world.put(&format!("{}deep.txt", "d/".repeat(64)), "Dune has a retention period.\n");
    world.put("back\\slash.txt", "Dune has a retention period.\n");
    std::fs::write(world.repo.join(std::ffi::OsStr::from_bytes(b"\xff.txt")), "Dune").unwrap();
    std::fs::File::create(world.repo.join("video.pdf")).unwrap().set_len((256 << 20) + 1).unwrap();
    world.link("outside.txt", "../items.txt");
    // These are no sources.
    world.link("inside.html", "fine.html");
    [".DS_Store", "~$cask.docx", ".env"].iter().for_each(|name| world.put(name, "\0"));

    let result = survey(&world, &["Café & Co", "Ivy", "Bolt", "Cask", "Dune"], &["--json"]).exits(0).json();
    let deep = format!("{}deep.txt: inaccessible", "d/".repeat(64));
    let expected = [
        "back\\slash.txt: inaccessible",
        "cask.docx: encrypted",
        &deep,
        "half-scanned.pdf: scanned",
        "large.txt: too-large",
        "latin.txt: undecodable",
        "lfs.pdf: inaccessible",
        "mail.eml: unsupported",
        "open.html: damaged",
        "outside.txt: inaccessible",
        "password.pdf: encrypted",
        "photo.png: unsupported",
        "picture.html: scanned",
        "video.pdf: too-large",
        "\u{fffd}.txt: inaccessible",
    ];
    assert_eq!(unread(&result), expected);
    assert_eq!(result["survey"]["sources"]["read"], 1);
    let outcomes = each(list(&result["survey"]["rows"]), "/outcome");
    assert_eq!(outcomes, json!(["found", "found", "found", "not-read", "not-mentioned"]));
    assert_eq!(
        result["output"]["items"]["Dune"]["gap"],
        "nothing that was read mentions it (15 sources were not read whole)"
    );

    for view in [&["resume", "last"][..], &["report", "last", "-o", "-"]] {
        let shown = world.remit(view).exits(0).says("15 sources were not read whole").says("(1 not read)");
        shown.says("half-scanned.pdf").says("page 2 has a picture and little or no text").says("first on line 2");
    }
    world.remit(&["resume", "last", "--strict"]).exits(1).says("15 sources were not read whole");
}

#[test]
fn what_a_repositorys_head_lacks_is_listed_too() {
    let world = World::new(&[("back\\slash.txt", "Acme"), ("a.txt", "Bolt"), (".gitignore", "filings\n.cache\n")]);
    ["a.txt", "new.txt", "filings/acme.txt", ".cache/x"].iter().for_each(|path| world.put(path, "Acme"));
    let paths = |flags: &[&str]| {
        let result = survey(&world, &["Acme"], &[&["--json", "--strict"], flags].concat()).exits(1).json();
        each(list(&result["survey"]["sources"]["unread"]), "/path")
    };
    assert_eq!(paths(&[]), json!(["a.txt", "back\\slash.txt", "filings/", "new.txt"]));
    assert_eq!(paths(&["--dirty"]), json!(["back\\slash.txt", "filings/"]));
}

#[test]
fn a_folder_that_was_not_read_is_listed_if_the_grant_could_reach_into_it() {
    let world = World::new(&[("a.txt", "Bolt"), (".gitignore", "downloads\nprivate\n")]);
    world.link("shared", "../tmp");
    world.commit();
    ["downloads/acme.txt", "private/acme.txt"].iter().for_each(|path| world.put(path, "Acme"));
    let run_with = |read: Value| {
        let scout = json!({ "component": "builtin:scout", "job": "lead", "tools": { "read": read } });
        world.run_with(&team(&[("scout", scout)]), &["--item", "Acme"]).exits(0).json()
    };
    let wide = run_with(json!({ "paths": ["**/*.txt"], "deny": ["private/**"] }));
    assert_eq!(unread(&wide), ["downloads/: inaccessible", "shared: inaccessible"]);
    assert_has(&wide["survey"]["rows"][0]["notes"], "nothing that was read mentions it");
    let narrow = run_with(json!({ "paths": ["filings/**", "a.txt"] }));
    assert_eq!(unread(&narrow), [""; 0]);
    assert_has(&narrow["survey"]["rows"][0]["notes"], "no file mentions it");
}

#[test]
fn footnote_marks_and_merged_or_empty_cells_change_no_value() {
    for name in ["details.html", "details.docx", "details.pdf"] {
        let found =
            rows(&folder_with(&[name]), &["Acme", "Bolt", "Cask", "Dune", "Echo"], &["--fields", "staff,retention"]);
        assert_eq!(
            each(&found, "/cells/staff/value"),
            json!(["Acme¹ has staff of 120³ in all.", "45", "88", "7", "8"]),
            "{name}"
        );
        assert_eq!(
            each(&found, "/cells/retention/value"),
            json!([null, "5 years", null, "2 days", "1 year"]),
            "{name}"
        );
    }
}

#[test]
fn hostile_files_are_named_and_the_rest_of_the_survey_finishes() {
    let world = folder_with(&["libreoffice.docx"]);
    let pdf = sample("chromium.pdf");
    world.put("cut.pdf", &pdf[..pdf.len() / 2]);
    world.put("cut-at-the-end.pdf", &pdf[..pdf.len() - 100]);
    world.put("cut.docx", &sample("libreoffice.docx")[..3000]);
    world.put("nested.html", "<div><b>".repeat(200_000));
    world.put("tidy.html", "<table>".to_owned() + &"<tr><td><font>Ivy<td><p>retention".repeat(5000));
    let mut corrupt = sample("libreoffice.pdf");
    corrupt[300..340].fill(b'x');
    world.put("corrupt.pdf", corrupt);
    python(
        &world,
        r#"
import struct, zipfile, zlib
with zipfile.ZipFile("bomb.docx", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as bomb, bomb.open("word/document.xml", "w") as part:
    for _ in range(257): part.write(b" " * 2**20)
data = open("bomb.docx", "rb").read()
open("liar.docx", "wb").write(data.replace(struct.pack("<I", 257 << 20), struct.pack("<I", 1000)))
packer = zlib.compressobj()
block = packer.compress(b" " * 2**20) + packer.flush(zlib.Z_FULL_FLUSH)
stream = block + block[2:] * 4000
def pdf(page, stream):
    return (b"%PDF-1.7\n1 0 obj <</Type /Catalog /Pages 2 0 R>> endobj\n2 0 obj <</Type /Pages /Kids [3 0 R] /Count 1>> endobj\n"
        + b"3 0 obj <</Type /Page /Parent 2 0 R /MediaBox [0 0 9 9] /Contents 4 0 R>> endobj\n"
        + b"4 0 obj <</Filter %s /Length %d>> stream\n%s\nendstream endobj\ntrailer <</Root 1 0 R>>\n%%%%EOF" % (page, len(stream), stream))
open("bomb.pdf", "wb").write(pdf(b"/FlateDecode", stream))
open("double-bomb.pdf", "wb").write(pdf(b"[/FlateDecode /FlateDecode]", zlib.compress(stream)))
"#,
    );
    let result = survey(&world, &["Bolt Works", "Ivy"], &["--json"]).exits(0).json();
    let expected = [
        "bomb.docx: too-large",
        "bomb.pdf: too-large",
        "corrupt.pdf: damaged",
        "cut-at-the-end.pdf: damaged",
        "cut.docx: damaged",
        "cut.pdf: damaged",
        "double-bomb.pdf: too-large",
        "liar.docx: damaged",
        "nested.html: too-large",
    ];
    assert_eq!(unread(&result), expected);
    assert_has(&result["survey"]["sources"]["unread"][6]["detail"], "more than 1 GiB of memory");
    assert_eq!(each(list(&result["survey"]["rows"]), "/outcome"), json!(["found", "found"]));
}

#[test]
fn text_is_cached_by_digest_and_evidence_outlives_the_cache() {
    let world = folder_with(&["libreoffice.pdf"]);
    let first = rows(&world, &["Northwind Traders"], &[]).remove(0);
    let link = first["cells"]["answer"]["evidence"].as_str().unwrap();
    let run = world.remit(&["resume", "last", "--json"]).json()["run"].as_str().unwrap().to_owned();

    // An entry that has been tampered with shows that the file is not parsed again, even under another name.
    let entry = std::fs::read_dir(world.path("home/texts-1")).unwrap().next().unwrap().unwrap().path();
    std::fs::write(&entry, std::fs::read_to_string(&entry).unwrap().replace("ninety", "eighty")).unwrap();
    std::fs::rename(world.repo.join("libreoffice.pdf"), world.repo.join("renamed.pdf")).unwrap();
    survey(&world, &["Northwind Traders"], &[]).says("eighty days").says("[renamed.pdf, page 1]");
    std::fs::write(&entry, "{\"text\": \"cut o").unwrap();
    survey(&world, &["Northwind Traders"], &[]).says("ninety days");

    world.remit(&["prune", "--caches"]).exits(0).says("Removed the text of 1 document");
    let export = world.path("run.remit");
    world.remit(&["export", &run, "-o", &export]).exits(0);
    let elsewhere = World::folder(&[]);
    elsewhere.remit(&["import", &export]).exits(0);
    elsewhere.remit(&["evidence", &run, link]).exits(0).says("libreoffice.pdf, page 1").says("ninety days");
    elsewhere.remit(&["evidence", &run, &link.replace("page=1-1", "page=2-2")]).exits(2);
}

#[test]
fn any_role_reads_the_documents_in_its_grant_and_learns_nothing_of_the_others() {
    let world = World::folder(&[("open/page.html", "<p>Bolt Works &amp; sons.</p>")]);
    world.put("closed/register.pdf", sample("libreoffice.pdf"));
    world.put("closed/locked.pdf", sample("password.pdf"));
    let looks = json!([
        ["read-document", "closed/register.pdf"],
        ["search-documents", "Bolt"],
        ["find-quotes", "Bolt Works", ""],
        ["unread-sources"],
        ["read", "open/page.html"],
        ["read-document", "open/page.html"],
        ["find-quotes", "register", ""],
        ["open-evidence", "$brief.input.link"]
    ]);
    let narrow = puppet("reader", "narrow", looks).with("tools.read", json!({ "paths": ["open/**"] }));
    let wide = puppet(
        "reader",
        "wide",
        json!([["read-document", "closed/register.pdf"], ["read-document", "closed/locked.pdf"]]),
    );
    let script = json!([["let", "wide", ["order", { "job": "wide" }]], ["order", { "job": "narrow", "input": { "link": "$wide.output.seen.0.uri" } }]]);
    let seen = world.run(&talkers(script, &[("narrow", narrow), ("wide", wide)])).seen();

    let whole = world.calls("t2", "read.read-document");
    assert_eq!((&whole[0]["place"], &whole[1]["unread"]["cause"]), (&json!("pages 1-3"), &json!("encrypted")));
    let narrow = &seen[1]["output"]["seen"];
    assert_eq!((&narrow[0]["error"], &narrow[7]["error"]), (&json!("ErrorCode::Denied"), &json!("ErrorCode::Denied")));
    assert_eq!(
        [each(list(&narrow[1]), "/path"), each(list(&narrow[2]), "/path")],
        [0, 1].map(|_| json!(["open/page.html"]))
    );
    assert_eq!((&narrow[3], &narrow[6]), (&json!([]), &json!([])));
    assert_eq!(
        (&narrow[4]["text"], &narrow[5]["text"]),
        (&json!("<p>Bolt Works &amp; sons.</p>"), &json!("Bolt Works & sons.\n"))
    );
}

#[test]
fn a_repository_that_vanishes_pauses_the_survey_and_makes_no_gap() {
    let world = World::new(&[("a.txt", "Acme has a retention period of a day.\n")]);
    let script = json!([["receive", 600_000], ["order", { "job": "research", "items": ["Acme"] }], ["return", { "items": { "Acme": null } }]]);
    let scout = json!({ "component": "builtin:scout", "job": "research", "tools": { "read": true } });
    let team = world.team_file(&talkers(script, &[("scout", scout)]).with("jobs.lead.quiet", "1h"));
    let run = world.start(&["run", "Retention?", "--team", &team, "--item", "Acme", "--fields", "retention"]);
    until("the lead has begun", || !world.records("awarded").is_empty());

    std::fs::rename(&world.repo, world.path("moved")).unwrap();
    succeed(world.program(REMIT).current_dir(world.path("tmp")).args(["tell", "last", "Go on."]));
    Out::from(run).exits(3).says("is no longer at");
    std::fs::rename(world.path("moved"), &world.repo).unwrap();
    world.remit(&["resume", "last"]).exits(0).says("no gaps").says("a day");
}

#[test]
fn a_model_reads_a_pdf_and_is_held_to_its_words() {
    let deliver = |quote: &str, cited: &str| {
        let finding = json!({ "key": "Retention", "value": 7, "quote": quote, "evidence": cited });
        call("deliver", json!({ "items": { "Société Générale": { "findings": [finding] } } }))
    };
    let model = Model::start(Wire::Completions, move |seen| match seen.turn {
        0 if seen.brief.contains("Choose the columns") => call("deliver", json!({ "fields": ["retention", "staff"] })),
        0 => Reply::Calls(vec![
            ("find_quotes", json!({ "name": "societe generale", "about": "retention" })),
            ("search", json!({ "pattern": "International" })),
            ("search", json!({ "pattern": "tracker", "raw": true })),
        ]),
        1 => call("read_file", json!({ "path": "chromium.pdf" })),
        2 => deliver("a retention period of nine years", &evidence(&seen.last)),
        _ => deliver("a retention period of seven years", "E4"),
    });
    let world = folder_with(&["chromium.pdf", "password.pdf"]).with_key();
    world.put("page.html", "<script src=tracker.js></script><p>This page has some words of its own.");
    let model_flags = ["--model", "compatible:scripted", "--base-url", &model.origin];
    let args = ["run", "Retention?", "--team", "survey-table", "--item", "Société Générale", "--json"];
    let table = world.remit(&[&args[..], &model_flags].concat()).exits(0).json()["survey"].take();

    let seen = model.seen();
    assert_has(&seen[1].brief, "<fields_to_fill_for_each_item>\n- retention\n- staff\n");
    assert_has(&seen[1].brief, "password.pdf (encrypted");
    ["seven years", "International Pulp", "src=tracker.js"].iter().for_each(|found| assert_has(&seen[2].last, found));
    assert_has(&seen[3].last, "| Bolt Works | three years | 45 |");
    assert_has(&seen[4].last, "is not in chromium.pdf, pages 1-2");
    assert_eq!(table["fields"], json!(["retention", "staff"]));
    let cell = &table["rows"][0]["cells"]["retention"];
    assert_eq!((&cell["value"], &cell["source"]), (&json!(7), &json!("chromium.pdf, page 1")));
    assert_has(&table["rows"][0]["notes"], "nothing found for `staff`; 1 source was not read whole");
}
