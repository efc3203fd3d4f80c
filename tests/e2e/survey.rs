//! The built-in `survey` team, with no model.

use crate::harness::*;

/// Runs the built-in survey for these items.
pub fn survey(world: &World, items: &[&str], more: &[&str]) -> Out {
    let list = world.save("items.txt", items.join("\n"));
    world.remit(&[&["run", "What is its retention period?", "--team", "survey", "--items", &list], more].concat())
}

/// The rows of the table that such a survey gives.
pub fn rows(world: &World, items: &[&str], more: &[&str]) -> Vec<Value> {
    list(&survey(world, items, &[more, &["--json"]].concat()).exits(0).json()["survey"]["rows"]).to_vec()
}

fn filings() -> World {
    World::folder(&[
        ("acme.md", "# Acme\n\nWe sell anvils.\n\n## Data\n\nOur retention period is\nseven years.\n"),
        ("acme-labs.md", "Retention at the labs is one day.\n"),
        ("bolt/2025.txt", "Bolt makes bolts.\r\n\r\nRecords are retained for 90 days. <script>*x*</script>\r\n"),
        ("societe-generale.txt", "Retention\n\nWe follow French law.\n"),
        ("dune.txt", "We are a retail business.\n"),
        ("news.txt", "Cask said its retention of staff rose.\n\nUnlike Dune, we value retention.\n"),
    ])
}

#[test]
fn a_survey_has_every_item_once_with_evidence_that_opens_and_gaps_as_gaps() {
    let world = filings();
    let items = world.save(
        "items.txt",
        "\u{feff}Acme\r\n\r\n  Bolt Inc.  \r\nCask\r\nDune\r\n acme \r\nEcho\r\nSocie\u{301}te\u{301} Générale",
    );
    let survey = world
        .remit(&["run", "What does each say about retention?", "--team", "survey", "--items", &items])
        .exits(0)
        .says("covered once: `Acme`")
        .stdout;
    let headings: Vec<_> = survey.lines().filter_map(|line| line.strip_prefix("## ")).collect();
    assert_eq!(headings, ["Acme", "Bolt Inc.", "Cask", "Dune", "Echo", "Société Générale"]);
    for quote in [
        "> Our retention period is seven years.",
        r"90 days. \<script\>\*x\*",
        "retention of staff rose",
        "French law",
        "6 items, 2 gaps",
        "**Gap:** no file mentions it",
        "**Gap:** no passage on it",
    ] {
        assert_has(&survey, quote);
    }
    assert!(!survey.contains("one day") && !survey.contains("retail") && !survey.contains("Unlike"));
    let link = survey.split("[acme.md:7-8](").nth(1).unwrap().split(')').next().unwrap();
    world.put("acme.md", "changed since");
    assert_eq!(world.remit(&["evidence", "last", link]).exits(0).stdout, "Our retention period is\nseven years.\n");
    let again = world.remit(&["run", "--from", "last", "--json"]).exits(0).json();
    assert_eq!(Vec::from_iter(again["output"]["items"].as_object().unwrap().keys()), ["Dune", "Echo"]);
    world.remit(&["evidence", "last", &link.replace("7-8", "1-8")]).exits(2);
}

#[test]
fn six_items_go_through_two_supervisors_and_the_trace_shows_each_hand_off() {
    let world = filings();
    world.git(&["init", "-q"]);
    world.commit();
    let items = world.save("items.txt", "Acme\nBolt\nCask\nDune\nEcho\nFern\n");
    let result = world.remit(&["run", "Retention?", "--team", "survey", "--items", &items, "--json"]).exits(0).json();
    assert_eq!(result["output"]["items"].as_object().unwrap().len(), 6);
    assert!(result["usage"]["agent_ms"].as_u64() >= result["usage"]["wall_ms"].as_u64().map(|wall| wall / 2));
    let trace: Vec<Value> = world
        .remit(&["log", "last", "--tasks", "--json"])
        .stdout
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    assert_eq!(trace.iter().map(|task| list(&task["items"]).len()).collect::<Vec<_>>(), [6, 3, 3, 1, 1, 1, 1, 1, 1]);
    assert_eq!(each(&trace[..3], "/parent"), json!([null, "t1", "t1"]));
    assert!(trace.iter().all(|task| task["clean"] == true && task["tokens"] == 0 && task["latency_ms"].is_u64()));
    assert_eq!(trace[8]["tool_calls"]["read.find-quotes"], 1);
    world.remit(&["log", "last", "--tasks"]).says("Wall clock").says("agent time, summed");
}

#[test]
fn a_survey_needs_items() {
    let world = filings();
    world.remit(&["run", "Retention?", "--team", "survey"]).exits(2).says("a survey needs items");
    world
        .remit(&["run", "Retention?", "--team", "survey", "--items", &world.save("empty.txt", "\n \n")])
        .exits(2)
        .says("names no items");
    world
        .remit(&["run", "Retention?", "--team", "survey", "--items", &world.save("latin.txt", b"Acme\nCaf\xe9\n")])
        .exits(2)
        .says("not UTF-8 text at line 2");
}

#[test]
fn a_mention_is_found_past_any_number_of_others_and_anywhere_in_a_long_line() {
    let world = World::folder(&[]);
    (0..60).for_each(|number| world.put(&format!("{number:02}.txt"), "Acme sells anvils.\n\n".repeat(20)));
    world.put("last.txt", "Acme has a retention period of seven years.\n");
    world.put("line.txt", format!("{0}Bolt has a retention period of two days {0}", "and so on ".repeat(110_000)));
    world.put(
        "list.txt",
        (0..100).map(|number| format!("Firm {number} retention: {number} weeks\n")).collect::<String>(),
    );
    let found = rows(&world, &["Acme", "Bolt", "Firm 57"], &["--fields", "retention"]);
    assert_eq!(each(&found, "/cells/retention/source"), json!(["last.txt:1", "line.txt:1", "list.txt:51-62"]));
    assert_has(&found[1]["cells"]["retention"]["value"], "Bolt has a retention period of two days");
    assert_eq!(found[2]["cells"]["retention"]["value"], "57 weeks");
}

#[test]
fn a_long_row_with_no_spaces_is_read_and_can_be_quoted() {
    let row = |name: &str, cell: &str, columns| format!("{name}{}\n", format!(",{cell}").repeat(columns));
    let world = World::folder(&[
        ("wide.csv", &format!("{}{}", row("Firm,Staff", "other", 700), row("Acme,12", "345", 700))),
        ("wider.txt", &row(&row("first", "345", 20_000).replace('\n', ",Bolt,staff,40"), "678", 300)),
    ]);
    let found = rows(&world, &["Acme", "Bolt"], &["--fields", "staff", "--strict"]);
    assert_eq!(found[0]["cells"]["staff"]["value"], "12");
    assert_eq!(found[1]["cells"]["staff"]["source"], "wider.txt:1");
}

#[test]
fn a_section_belongs_to_the_item_that_heads_it_and_to_no_other() {
    let world = World::folder(&[
        ("a.md", "# Acme\n\n## Sales\n\nAnvils.\n\n# Bolt\n\n## Data\n\nRetention is two days.\n"),
        ("b.txt", "Cask annual report\n\nData\n\nRetention is a week.\n"),
        ("c.csv", "Firm,Retention\nDune,a month\nEcho,a year\n"),
    ]);
    let found = rows(&world, &["Acme", "Bolt", "Cask", "Dune", "Echo"], &["--fields", "retention"]);
    assert_eq!(
        each(&found, "/cells/retention/value"),
        json!([null, "Retention is two days.", "Retention is a week.", "a month", "a year"])
    );
}

#[test]
fn no_item_gets_another_items_value() {
    let world = World::folder(&[
        ("acme-labs.md", "It has 900 staff.\n"),
        ("acme-logo.md", "It is blue.\n"),
        ("a.txt", "Acme Labs has many staff.\n\nAcme has 12 staff. Bolt makes screws. It has no shop.\n"),
        ("b.txt", "Cog\n\nIt makes gears.\n\nDelta Air Freight Lines\n\nOverview\n\nIt has 77 staff.\n"),
        ("c.csv", "Firm,Staff,Parent\n\"Echo, Inc.\",30,Fern\nFern,5,\nGale,,\n"),
        ("d.md", "| Measure | Hive | Iris |\n| Sales | 1 | 2 |\n| Staff | 41 | 42 |\n"),
        ("jade.md", "Jade Staff Policy 2026\n\n## Staff\n\nWe pay approx. EUR 60.\n"),
        ("kite-2023.md", "Staff: 312\n"),
        ("kite-2026.md", "Staff: 450\n"),
    ]);
    let expected = json!({
        "Acme": "Acme has 12 staff.", "Acme Labs": "It has 900 staff.", "Bolt": null, "Cog": null,
        "Delta Air Freight Lines": "It has 77 staff.", "Echo": "30", "Fern": "5", "Gale": null, "Hive": "41", "Iris": "42",
        "Jade": "We pay approx. EUR 60.", "Kite": "312"
    });
    let items: Vec<_> = expected.as_object().unwrap().keys().map(String::as_str).collect();
    let found = rows(&world, &items, &["--fields", "staff"]);
    assert_eq!(
        items.iter().zip(&found).map(|(item, row)| (*item, row["cells"]["staff"]["value"].clone())).collect::<Value>(),
        expected
    );
    assert_eq!(found[11]["notes"], json!(["for `staff`, kite-2026.md says: 450"]));
}
