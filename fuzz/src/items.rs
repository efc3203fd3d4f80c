//! A survey's list of items, and its sources that are plain text.

use remit_core::types::{Item, text};
use remit_runtime::decode_text;
use remit_runtime::setup::item_tables;

use crate::{Target, lossy};

pub const TARGET: Target = Target { name: "items", parsers: &[("table", table), ("list", list), ("text", source)] };

fn read(contents: &str, column: Option<&str>) -> Option<Vec<Item>> {
    let rows = item_tables::parse_text(contents, column, "items.csv").ok()?;
    assert!(rows.is_sorted_by(|row, next| row.number < next.number));
    item_tables::items(&rows, column, "items.csv", true, drop).ok()
}

fn table(bytes: &[u8]) -> Option<()> {
    let contents = text::decode(bytes, "items.csv").ok()?;
    let found = [None, Some("name")].map(|column| read(&contents, column).unwrap_or_default());
    found.iter().any(|items| !items.is_empty()).then_some(())
}

/// Each line is an item. Saved as a table with any separator, they must all come back.
fn list(bytes: &[u8]) -> Option<()> {
    let contents = lossy(bytes);
    let lines = contents.lines().filter(|line| !item_tables::is_blank(line));
    let items: Vec<Item> = lines.map(|line| line.parse().ok()).collect::<Option<_>>()?;
    for item in &items {
        assert_eq!(item.name().parse::<Item>().ok().as_ref(), Some(item));
    }
    for separator in *b",;\t" {
        let mut writer = csv::WriterBuilder::new().delimiter(separator).from_writer(Vec::new());
        for name in ["name"].into_iter().chain(items.iter().map(Item::name)) {
            writer.write_record([name, "note"]).unwrap();
        }
        let saved = String::from_utf8(writer.into_inner().unwrap()).unwrap();
        assert_eq!(read(&saved, Some("name")).as_ref(), Some(&items), "in {saved:?}");
    }
    Some(())
}

/// A source is either read exactly, or named as not read whole.
fn source(bytes: &[u8]) -> Option<()> {
    let decoded = decode_text("a.txt", bytes);
    let text = decoded.flaw.is_none().then_some(decoded.text)?;
    let marked = format!("\u{feff}{text}");
    let in_utf16 = |to_bytes: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(to_bytes).collect::<Vec<_>>();
    let encodings = [text.as_bytes(), marked.as_bytes(), &in_utf16(u16::to_le_bytes), &in_utf16(u16::to_be_bytes)];
    assert!(encodings.contains(&bytes), "{text:?}");
    Some(())
}
