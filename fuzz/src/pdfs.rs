//! The extractor's reading of a PDF: its layout, its forms and its flaws.

use std::io::Write;

use crate::included::extractor::{check_text, contained, pdf};
use crate::{Target, parts};

pub const TARGET: Target = Target { name: "pdfs", parsers: &[("file", file), ("pages", pages)] };

fn file(bytes: &[u8]) -> Option<()> {
    check_text(contained(|| pdf::extract(bytes.to_vec()))?)
}

/// The parts are what two pages draw, and the first one's annotations. In a real file, those are compressed.
fn pages(bytes: &[u8]) -> Option<()> {
    let [first, second, annotations] = parts(bytes);
    let stream =
        |data: &[u8]| [format!("<</Length {}>>stream\n", data.len()).as_bytes(), data, b"\nendstream"].concat();
    let page = |contents: u8, annotations: &[u8]| {
        let font = "<</Type/Font/Subtype/Type1/BaseFont/Helvetica/Encoding/WinAnsiEncoding>>";
        let start = format!(
            "<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Resources<</Font<</F {font}>>>>/Contents {contents} 0 R/Annots["
        );
        [start.as_bytes(), annotations, b"]>>"].concat()
    };
    file(&with_objects(&[
        b"<</Type/Catalog/Pages 2 0 R>>",
        b"<</Type/Pages/Count 2/Kids[3 0 R 4 0 R]>>",
        &page(5, annotations),
        &page(6, b""),
        &stream(first),
        &stream(second),
    ]))
}

/// A PDF with these objects, which are numbered from 1. The first is its catalog.
fn with_objects(objects: &[&[u8]]) -> Vec<u8> {
    let size = objects.len() + 1;
    let mut file = b"%PDF-1.7\n".to_vec();
    let mut table = format!("xref\n0 {size}\n0000000000 65535 f \n");
    for (object, number) in objects.iter().zip(1..) {
        table += &format!("{:010} 00000 n \n", file.len());
        file.extend([format!("{number} 0 obj\n").as_bytes(), object, b"\nendobj\n"].concat());
    }
    let table_start = file.len();
    write!(file, "{table}trailer\n<</Size {size}/Root 1 0 R>>\nstartxref\n{table_start}\n%%EOF\n").unwrap();
    file
}
