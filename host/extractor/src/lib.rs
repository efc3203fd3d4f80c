//! Turns documents into text.
//!
//! These parsers meet hostile files. So the host runs them as a component that can reach nothing, with one instance for
//! each file, under limits of memory and time.

mod archive;
mod blocks;
mod docx;
mod html;
mod pdf;
mod workbook;

#[allow(unsafe_code)]
mod bindings {
    wit_bindgen::generate!({ path: "extractor.wit" });

    use super::Extractor;
    export!(Extractor);
}

use bindings::{Cause, Extracted, Flaw, Format, Row, Sheet};

struct Extractor;

impl bindings::Guest for Extractor {
    fn extract(format: Format, bytes: Vec<u8>, max_bytes: u32) -> Extracted {
        let extracted = match format {
            Format::Pdf => pdf::extract(bytes),
            Format::Docx => docx::extract(&bytes),
            Format::Html => html::extract(&bytes),
        };
        let Extracted { mut text, mut flaw } =
            extracted.unwrap_or_else(|flaw| Extracted { text: String::new(), flaw: Some(flaw) });
        if text.len() > max_bytes as usize {
            text.truncate(text.floor_char_boundary(max_bytes as usize));
            flaw = Some(Flaw::new(Cause::TooLarge, format!("only its first {} MiB of text was read", max_bytes >> 20)));
        }
        Extracted { text, flaw }
    }

    fn read_workbook(bytes: Vec<u8>) -> Result<Vec<Sheet>, Flaw> {
        workbook::read(&bytes)
    }
}

impl Flaw {
    fn new(cause: Cause, detail: impl Into<String>) -> Self {
        Self { cause, detail: detail.into() }
    }

    fn damaged(error: impl std::fmt::Display) -> Self {
        Self::new(Cause::Damaged, error.to_string())
    }
}
