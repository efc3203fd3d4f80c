//! A survey's items, from CSV, TSV and XLSX.

use crate::documents::sample;
use crate::harness::*;

fn run(world: &World, name: &str, content: impl AsRef<[u8]>, column: Option<&str>) -> Out {
    let file = world.save(name, content);
    let mut args = vec!["run", "Anything?", "--json", "--items", &file];
    let team = world.team_file(&team(&[("lead", puppet("bare", "lead", json!([["fail", "only the items matter"]])))]));
    args.extend(["--team", &team]);
    args.extend(column.iter().flat_map(|column| ["--items-column", column]));
    world.remit(&args)
}

fn items(out: &Out) -> Value {
    each(list(&out.json()["survey"]["rows"]), "/item")
}

#[test]
fn a_table_reads_the_same_however_it_was_saved() {
    let world = World::folder(&[]);
    let utf16: Vec<_> = "\u{feff}Company\tTicker\r\nAcme, Inc.\tACM\r\nBölt\tBLT\r\n"
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    for (name, content) in [
        ("a.csv", "Company,Ticker\n\"Acme, Inc.\",ACM\nBölt,BLT\n".as_bytes()),
        ("a.CSV", "\u{feff}Value, in EUR; company \r\n1,5;Acme, Inc.\r\n;\r\n\r\n2,5;Bölt".as_bytes()),
        ("a.csv", "Company\nAs of,2026\n,,\nId,Company,Ticker\n1,\"Acme,\nInc.\",ACM\n2,Bölt\n,,note\n".as_bytes()),
        ("a.csv", "sep=|\nCompany|Ticker\nAcme, Inc.|ACM\nBölt|BLT\n".as_bytes()),
        ("a.csv", "Suppliers, by name\n\nCompany\nAcme, Inc.\nBölt\n".as_bytes()),
        ("a.csv", ",Company,Type\n0,\"Acme, Inc.\",Company\n1,Bölt,Trust\n".as_bytes()),
        ("a.csv", "Company,,Holdings Ltd\nId,Company,Ticker\n1,\"Acme, Inc.\",ACM\n2,Bölt,BLT\n".as_bytes()),
        ("a.tsv", &utf16),
    ] {
        let out = run(&world, name, content, Some("Company"));
        assert_eq!(items(&out), json!(["Acme, Inc.", "Bölt"]), "{}", String::from_utf8_lossy(content));
    }
    let workbook = run(&world, "a.xlsx", sample("items.xlsx"), Some("supplier name"));
    assert_eq!(items(&workbook), json!(["Bolt Works", "Müller & Söhne", "Acme, Inc.", "1848"]));
    let sheets = run(&world, "a.xlsx", sample("sheets.xlsx"), Some("Supplier")).says("only `List` is read");
    assert_eq!(items(&sheets), json!(["Acme"]));
}

#[test]
fn one_column_needs_no_choice_and_any_other_file_is_a_list() {
    let world = World::folder(&[]);
    let bare = run(&world, "a.csv", "Acme, Inc.\nBolt\nCask\n", None).says("`Acme, Inc.` is taken for an item");
    assert_eq!(items(&bare), json!(["Acme, Inc.", "Bolt", "Cask"]));
    let headed =
        run(&world, "a.csv", "Ours\nCompany name\nAcme\n", None).says("`Company name` is taken for the header");
    assert_eq!(items(&headed), json!(["Acme"]));
    assert_eq!(items(&run(&world, "a.csv", "TX\nID\nNY\n", None)), json!(["TX", "ID", "NY"]));
    assert_eq!(items(&run(&world, "a.txt", "Company,Ticker\nAcme,ACM\n", None)), json!(["Company,Ticker", "Acme,ACM"]));
}

#[test]
fn a_table_that_is_unclear_is_refused_with_the_cause() {
    let world = World::folder(&[]);
    let workbook = sample("items.xlsx");
    for (name, content, column, message) in [
        ("a.csv", "Title\n\nCompany,Ticker\nAcme,ACM\n".as_bytes(), None, "several columns: `Company`, `Ticker`"),
        ("a.csv", b"Company,Ticker\nAcme,ACM\nBolt\nCog\nDune\nEcho\n", None, "several columns"),
        ("a.xlsx", &workbook, None, "several columns: `Id`, `Supplier name`, `Country`"),
        ("a.xlsx", &workbook, Some("Firm"), "no column called `Firm`; its columns are `Id`, `Supplier name`"),
        ("a.xlsx", &workbook[..2000], None, "can't be read (damaged"),
        ("a.csv", b"Name,Name\nAcme,Bolt\n", Some("name"), "two columns called"),
        ("a.csv", b"Id,Name\n\n1,Acme, Inc.\n2,Bolt\n", Some("Name"), "line 3 of"),
        ("a.csv", b"Id,Name\n1,\"Acme\n2,Bolt\n", Some("Name"), "opens a quote that is never closed"),
        ("a.csv", b"Id,Name\n", Some("Name"), "names no items"),
        ("a.csv", b"Id,Name\n1,Caf\xe9\n", Some("Name"), "not UTF-8 text at line 2"),
        ("a.ods", b"PK", None, "save it as .xlsx or .csv"),
        ("a.txt", b"Name\nAcme\n", Some("Name"), "is not a table"),
    ] {
        run(&world, name, content, column).exits(2).says(message);
    }
}
