//! The extractor's reading of HTML, DOCX and XLSX.

use std::io::{Cursor, Write};

use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use crate::included::extractor::{check_text, contained, docx, html, workbook};
use crate::{Target, parts};

pub const TARGET: Target = Target {
    name: "documents",
    parsers: &[("html", web_page), ("docx", word_xml), ("xlsx", sheet_xml), ("archive", archive)],
};

fn web_page(bytes: &[u8]) -> Option<()> {
    check_text(contained(|| html::extract(bytes))?)
}

/// The parts are the XML of a document, and of its styles.
fn word_xml(bytes: &[u8]) -> Option<()> {
    let [document, styles] = parts(bytes);
    archive(&zipped(&[("word/document.xml", document), ("word/styles.xml", styles)]))
}

/// The bytes are the XML of a workbook's only sheet.
fn sheet_xml(bytes: &[u8]) -> Option<()> {
    let link = |kind: &str, target: &str| {
        let kind = format!("http://schemas.openxmlformats.org/officeDocument/2006/relationships/{kind}");
        format!(r#"<Relationships><Relationship Id="a" Type="{kind}" Target="{target}"/></Relationships>"#)
    };
    archive(&zipped(&[
        ("_rels/.rels", link("officeDocument", "xl/workbook.xml").as_bytes()),
        ("xl/_rels/workbook.xml.rels", link("worksheet", "worksheets/sheet1.xml").as_bytes()),
        ("xl/workbook.xml", br#"<workbook><sheets><sheet name="A" sheetId="1" r:id="a"/></sheets></workbook>"#),
        ("xl/worksheets/sheet1.xml", bytes),
    ]))
}

/// A whole DOCX or XLSX file. Nearly any change to the XML in one fails its checksum.
fn archive(bytes: &[u8]) -> Option<()> {
    if let Some(extracted) = contained(|| docx::extract(bytes)) {
        return check_text(extracted);
    }
    let rows: Vec<_> = contained(|| workbook::read(bytes))?.into_iter().flat_map(|sheet| sheet.rows).collect();
    assert!(rows.iter().all(|row| row.number > 0 && row.cells.last().is_some_and(|cell| !cell.is_empty())));
    (!rows.is_empty()).then_some(())
}

fn zipped(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in files {
        zip.start_file(*name, SimpleFileOptions::default().compression_method(CompressionMethod::Stored)).unwrap();
        zip.write_all(bytes).unwrap();
    }
    zip.finish().unwrap().into_inner()
}
