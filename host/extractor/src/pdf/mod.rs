//! Reads a PDF in the order in which its pages draw their text, and names the pages that can't be read.

mod annotations;
mod drawing;
mod forms;
mod fragments;
mod layout;
mod pages;
mod printed_forms;

use std::io::Read;

use flate2::read::{DeflateDecoder, ZlibDecoder};
use hayro_interpret::InterpreterCache;
use hayro_interpret::hayro_syntax::object::{Array, Dict, Name, Stream};
use hayro_interpret::hayro_syntax::page::Page;
use hayro_interpret::hayro_syntax::{Filter, LoadPdfError, Pdf};

use self::drawing::Drawing;
use crate::{Cause, Extracted, Flaw};

/// How far from the end of a file, not counting padding, its end marker may be.
const TRAILER_BYTES: usize = 1024;
/// The most that one stream of drawing instructions may unpack to.
const MAX_STREAM_BYTES: u64 = 256 << 20;
/// How many runs of pages a flaw names.
const MAX_RUNS_NAMED: usize = 8;

/// What can be wrong with a page, the worst first.
const PAGE_FLAWS: [(Cause, &str); 4] = [
    (Cause::TooLarge, "more than 256 MiB of content"),
    (Cause::Damaged, "missing or corrupt content"),
    (Cause::Scanned, "a picture and little or no text"),
    (Cause::Undecodable, "a font that doesn't say which letters it draws"),
];

pub fn extract(bytes: Vec<u8>) -> Result<Extracted, Flaw> {
    let is_cut_off = is_cut_off(&bytes);
    let pdf = Pdf::new(bytes).map_err(|error| match error {
        _ if is_cut_off => Flaw::damaged("it is cut off, or is not a PDF"),
        LoadPdfError::Decryption(_) => Flaw::new(Cause::Encrypted, "it needs a password"),
        LoadPdfError::Invalid => Flaw::damaged("its structure is corrupt"),
    })?;

    let cache = InterpreterCache::new();
    let mut pages = Vec::new();
    let mut page_flaws = Vec::new();
    for (page, number) in pdf.pages().iter().zip(1..) {
        let content_flaw = content_flaw(page);
        let drawing =
            if content_flaw == Some(Cause::TooLarge) { Drawing::default() } else { Drawing::of(page, &cache) };
        page_flaws.extend(content_flaw.or_else(|| drawing.flaw()).map(|cause| (cause, number)));
        pages.push(printed_forms::pair_with_labels(fragments::group(drawing.glyphs, &drawing.rules)));
    }

    // The parser repairs what it can without saying so.
    let flaw = if is_cut_off {
        Some(Flaw::damaged("it is cut off"))
    } else if pages.is_empty() || declared_pages(&pdf).is_some_and(|count| count > pages.len()) {
        Some(Flaw::damaged("some of its pages are missing"))
    } else {
        describe(&page_flaws).or_else(|| content_off_the_pages(&pdf))
    };
    Ok(Extracted { text: pages::join(&layout::page_texts(&pages)), flaw })
}

fn is_cut_off(bytes: &[u8]) -> bool {
    let end = bytes.iter().rposition(|byte| *byte != 0 && !byte.is_ascii_whitespace()).map_or(0, |last| last + 1);
    !bytes[end.saturating_sub(TRAILER_BYTES)..end].windows(5).any(|window| window == b"%%EOF")
}

fn catalog(pdf: &Pdf) -> Option<Dict<'_>> {
    pdf.xref().get::<Dict>(pdf.xref().root_id())
}

fn declared_pages(pdf: &Pdf) -> Option<usize> {
    catalog(pdf)?.get::<Dict>(b"Pages")?.get(b"Count")
}

/// The pages of such a file may only ask for a better viewer.
fn content_off_the_pages(pdf: &Pdf) -> Option<Flaw> {
    let catalog = catalog(pdf)?;
    let is_filled = |dict: &Dict, key: &[u8]| dict.get::<Array>(key).is_some_and(|all| all.raw_iter().next().is_some());
    let is_xfa = catalog.get::<Dict>(b"AcroForm").is_some_and(|form| {
        form.contains_key(b"XFA") && (catalog.get(b"NeedsRendering") == Some(true) || !is_filled(&form, b"Fields"))
    });
    let files = catalog.get::<Dict>(b"Names").and_then(|names| names.get::<Dict>(b"EmbeddedFiles"));
    let has_attachment =
        |page: &Page| annotations::all(page).iter().any(|one| annotations::is_kind(one, b"FileAttachment"));
    let detail = if is_xfa {
        "it is an XFA form, of which only the fixed pages were read"
    } else if files.is_some_and(|tree| is_filled(&tree, b"Names") || is_filled(&tree, b"Kids"))
        || pdf.pages().iter().any(has_attachment)
    {
        "the files attached to it were not read"
    } else {
        return None;
    };
    Some(Flaw::new(Cause::Unsupported, detail))
}

/// Checks the streams that draw a page: its own, and the forms among its resources.
fn content_flaw(page: &Page) -> Option<Cause> {
    let raw = page.raw();
    let mut streams: Vec<_> = match raw.get::<Array>(b"Contents") {
        Some(array) => {
            let found: Vec<_> = array.filter_iter::<Stream>().collect();
            if found.len() < array.raw_iter().count() {
                return Some(Cause::Damaged);
            }
            found
        }
        None if raw.contains_key(b"Contents") => match raw.get::<Stream>(b"Contents") {
            Some(stream) => vec![stream],
            None => return Some(Cause::Damaged),
        },
        None => Vec::new(),
    };
    let objects = &page.resources().x_objects;
    let is_form = |stream: &Stream| stream.dict().get::<Name>(b"Subtype").is_some_and(|kind| &*kind == b"Form");
    streams.extend(objects.keys().filter_map(|name| objects.get::<Stream>(&name)).filter(is_form));
    streams.iter().find_map(stream_flaw)
}

fn stream_flaw(stream: &Stream) -> Option<Cause> {
    if stream.filters().first() != Some(&Filter::FlateDecode) {
        return stream.decoded_data().is_err().then_some(Cause::Damaged);
    }
    let packed = stream.raw_data();
    let unpack = |reader: &mut dyn Read| std::io::copy(&mut reader.take(MAX_STREAM_BYTES + 1), &mut std::io::sink());
    let unpacked = match unpack(&mut ZlibDecoder::new(&*packed)) {
        // Some programs leave out the checksum, and lose nothing by it.
        Err(error) if error.kind() == std::io::ErrorKind::UnexpectedEof => {
            unpack(&mut DeflateDecoder::new(packed.get(2..).unwrap_or_default()))
        }
        unpacked => unpacked,
    };
    match unpacked {
        Ok(bytes) if bytes > MAX_STREAM_BYTES => Some(Cause::TooLarge),
        Err(_) if !packed.is_empty() => Some(Cause::Damaged),
        _ => None,
    }
}

/// One flaw for the whole file, with the worst cause, that says what is wrong with which pages.
fn describe(page_flaws: &[(Cause, usize)]) -> Option<Flaw> {
    let mut worst = None;
    let mut details = Vec::new();
    for (cause, what) in PAGE_FLAWS {
        let pages: Vec<_> = page_flaws.iter().filter(|(found, _)| *found == cause).map(|(_, page)| *page).collect();
        match pages[..] {
            [] => continue,
            [page] => details.push(format!("page {page} has {what}")),
            _ => details.push(format!("pages {} have {what}", page_list(&pages))),
        }
        worst.get_or_insert(cause);
    }
    Some(Flaw::new(worst?, details.join("; ")))
}

/// Such as `1-3, 7 and 12 more`.
fn page_list(pages: &[usize]) -> String {
    let mut runs = pages.chunk_by(|page, next| page + 1 == *next);
    let name = |run: &[usize]| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    };
    let named = runs.by_ref().take(MAX_RUNS_NAMED).map(name).collect::<Vec<_>>().join(", ");
    match runs.flatten().count() {
        0 => named,
        more => format!("{named} and {more} more"),
    }
}
