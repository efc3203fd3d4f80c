//! Says what kind of file a source is, and decodes those that are plain text.

use remit_core::survey::{Cause, Flaw};
use remit_core::types::{FileText, MAX_FILE_BYTES, text};
use remit_store::home::ExtractedText;

use super::extractor::Format;

/// These are text, but words in them may be encoded, or be inside attachments.
const ENCODED_TEXT: [&str; 8] = ["rtf", "eml", "mbox", "mht", "mhtml", "ps", "eps", "uue"];
const LFS_POINTER: &[u8] = b"version https://git-lfs.github.com/spec/";

fn extension(path: &str) -> String {
    path.rsplit_once('.').map(|(_, extension)| extension.to_lowercase()).unwrap_or_default()
}

/// The format that a file's name claims, if it is one that the extractor reads.
pub fn by_name(path: &str) -> Option<Format> {
    match extension(path).as_str() {
        "pdf" => Some(Format::Pdf),
        "docx" | "docm" | "dotx" => Some(Format::Docx),
        "html" | "htm" | "xhtml" => Some(Format::Html),
        _ => None,
    }
}

/// A file's format, or `None` for plain text. A download often has no extension, or the wrong one.
pub fn of(path: &str, bytes: &[u8]) -> Option<Format> {
    let start = bytes.trim_ascii_start();
    let starts_with = |tag: &[u8]| start.get(..tag.len()).is_some_and(|start| start.eq_ignore_ascii_case(tag));
    match by_name(path) {
        _ if bytes.starts_with(LFS_POINTER) => None,
        _ if bytes.starts_with(b"%PDF-") => Some(Format::Pdf),
        None if starts_with(b"<!doctype html") || starts_with(b"<html") => Some(Format::Html),
        named => named,
    }
}

/// Whether a file is one that an operating system or an editor leaves beside people's own.
pub fn is_litter(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    [".DS_Store", "Thumbs.db", "desktop.ini"].contains(&name)
        || ["._", "~$", ".~lock."].iter().any(|start| name.starts_with(start))
}

pub fn decode_text(path: &str, bytes: &[u8]) -> ExtractedText {
    let not_read = |cause, detail: &str| ExtractedText { text: String::new(), flaw: Some(Flaw::new(cause, detail)) };
    let decoded = FileText::decode(&bytes[..bytes.len().min(MAX_FILE_BYTES)]);
    if bytes.starts_with(LFS_POINTER) {
        return not_read(Cause::Inaccessible, "it is only a pointer to a file in Git LFS");
    }
    if decoded.is_binary() {
        return not_read(
            Cause::Unsupported,
            "it is not PDF, DOCX or HTML, nor text in UTF-8 or in UTF-16 with a byte order mark",
        );
    }
    if bytes.len() > MAX_FILE_BYTES {
        return not_read(Cause::TooLarge, &format!("it is text of over {}", text::size(MAX_FILE_BYTES as u64)));
    }
    let flaw = match str::from_utf8(&decoded.utf8) {
        Err(error) => {
            let line = decoded.utf8[..error.valid_up_to()].split(|byte| *byte == b'\n').count();
            Some(Flaw::new(Cause::Undecodable, format!("some of it is not UTF-8, first on line {line}")))
        }
        Ok(_) if ENCODED_TEXT.contains(&extension(path).as_str()) => {
            Some(Flaw::new(Cause::Unsupported, "it was read as plain text, without what is encoded in it"))
        }
        Ok(_) => None,
    };
    ExtractedText { text: String::from_utf8_lossy(&decoded.utf8).into_owned(), flaw }
}
