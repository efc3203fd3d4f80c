//! Reads a Word document as it would be with its tracked changes accepted.

use std::collections::HashMap;

use quick_xml::Reader;
use quick_xml::escape::unescape;
use quick_xml::events::{BytesStart, Event};

use crate::archive::Archive;
use crate::blocks::{Blocks, Kind};
use crate::{Cause, Extracted, Flaw};

/// How the names of the parts that hold text begin, in the order in which they are read.
const PARTS: [&str; 6] = ["document", "footnotes", "endnotes", "comments", "header", "footer"];
const STYLES: &str = "word/styles.xml";
/// A quarter of a page, in square inches.
const LARGE_PICTURE: f64 = 23.0;
/// With the usual margins, a picture of this size leaves little room for text on its page.
const PAGE_PICTURE: f64 = 40.0;
const UNITS_PER_INCH: f64 = 914_400.0;
/// A scanned page may have this much text with it, such as its number.
const MAX_LABEL_BYTES: usize = 150;

#[derive(Default)]
struct WordReader {
    blocks: Blocks,
    /// The level of each heading's style, by the style's id.
    headings: HashMap<String, usize>,
    has_pictures: bool,
    /// The size of the open drawing, which may turn out to be a picture or a box of text.
    drawing_area: f64,
    /// How many pictures are large enough to be scanned pages.
    large_pictures: usize,
    has_page_picture: bool,
    /// Whether the end of the open paragraph has been deleted, so that the next one goes on from it.
    runs_on: bool,
    is_in_properties: bool,
    /// Whether the open run of text is a superscript.
    is_raised: bool,
    has_other_files: bool,
}

pub fn extract(bytes: &[u8]) -> Result<Extracted, Flaw> {
    let mut archive = Archive::open(bytes)?;
    let names = archive.names.clone();
    let parts_called = |start: &'static str| {
        names.iter().filter(move |name| {
            let number = name.strip_prefix("word/").and_then(|name| name.strip_prefix(start)?.strip_suffix(".xml"));
            number.is_some_and(|number| number.bytes().all(|byte| byte.is_ascii_digit()))
        })
    };
    if parts_called("document").next().is_none() {
        return Err(Flaw::damaged("it has no Word document in it"));
    }
    let mut reader = WordReader::default();
    if names.iter().any(|name| name == STYLES) {
        reader.headings = heading_styles(&archive.text(STYLES)?)?;
    }
    let read = PARTS.into_iter().flat_map(parts_called).try_for_each(|name| reader.read_part(&archive.text(name)?));

    let text = reader.blocks.into_text();
    let flaw = match read {
        Err(flaw) => Some(flaw),
        Ok(()) if reader.has_other_files => {
            Some(Flaw::new(Cause::Unsupported, "the files embedded in it were not read"))
        }
        Ok(()) if reader.has_pictures && !text.contains(char::is_alphabetic) => {
            Some(Flaw::new(Cause::Scanned, "it has pictures and no text"))
        }
        Ok(()) if text.len() < MAX_LABEL_BYTES * reader.large_pictures => {
            Some(Flaw::new(Cause::Scanned, "it has large pictures and little text"))
        }
        Ok(()) if reader.has_page_picture => Some(Flaw::new(Cause::Scanned, "it has a picture that fills a page")),
        Ok(()) => None,
    };
    Ok(Extracted { text, flaw })
}

fn xml_reader(xml: &str) -> Reader<&[u8]> {
    let mut reader = Reader::from_str(xml);
    reader.config_mut().expand_empty_elements = true;
    reader
}

fn attribute(element: &BytesStart, name: &str) -> Option<String> {
    let found = element.attributes().flatten().find(|attribute| attribute.key.local_name().as_ref() == name)?;
    Some(found.value.into_owned())
}

/// A style's id is in the language of the program that made it, but its name is always like `heading 2`.
fn heading_styles(xml: &str) -> Result<HashMap<String, usize>, Flaw> {
    let mut reader = xml_reader(xml);
    let mut levels = HashMap::new();
    let mut id = None;
    loop {
        match reader.read_event().map_err(Flaw::damaged)? {
            Event::Start(element) if element.local_name().as_ref() == "style" => id = attribute(&element, "styleId"),
            Event::Start(element) if element.local_name().as_ref() == "name" => {
                let name = attribute(&element, "val").unwrap_or_default().to_lowercase();
                let level = name.strip_prefix("heading ").and_then(|level| level.parse::<usize>().ok());
                levels.extend(id.take().zip(level.map(|level| level.clamp(1, 6))));
            }
            Event::Eof => return Ok(levels),
            _ => {}
        }
    }
}

impl WordReader {
    fn read_part(&mut self, xml: &str) -> Result<(), Flaw> {
        let mut reader = xml_reader(xml);
        let mut is_in_text = false;
        let mut depth = 0_usize;
        loop {
            match reader.read_event().map_err(Flaw::damaged)? {
                // A second copy for older programs, text that was moved elsewhere, and a paragraph's former style.
                Event::Start(element)
                    if ["Fallback", "moveFrom", "pPrChange"].contains(&element.local_name().as_ref()) =>
                {
                    reader.read_to_end(element.name()).map_err(Flaw::damaged)?;
                }
                Event::Start(element) => {
                    depth += 1;
                    is_in_text = element.local_name().as_ref() == "t";
                    self.start(&element);
                }
                Event::End(element) => {
                    depth = depth.saturating_sub(1);
                    is_in_text = false;
                    match element.local_name().as_ref() {
                        "pPr" => self.is_in_properties = false,
                        "p" if self.runs_on => {}
                        "p" => {
                            self.blocks.end_block();
                            self.blocks.kind = Kind::Paragraph;
                        }
                        "r" => self.is_raised = false,
                        "tr" => self.blocks.end_row(),
                        "tbl" => self.blocks.end_table(),
                        _ => {}
                    }
                }
                Event::Text(text) if is_in_text && self.is_raised => self.blocks.push_raised(&text),
                Event::Text(text) if is_in_text => self.blocks.push(&text),
                Event::CData(text) if is_in_text => self.blocks.push(&text),
                Event::GeneralRef(name) if is_in_text => {
                    self.blocks.push(&unescape(&format!("&{};", &*name)).map_err(Flaw::damaged)?);
                }
                Event::Eof if depth > 0 => return Err(Flaw::damaged("its XML is cut off")),
                Event::Eof => return Ok(()),
                _ => {}
            }
        }
    }

    fn start(&mut self, element: &BytesStart) {
        let number = |name| attribute(element, name)?.parse::<usize>().ok();
        match element.local_name().as_ref() {
            // The joined paragraph has the style of its last part.
            "p" if self.runs_on => {
                self.runs_on = false;
                self.blocks.kind = Kind::Paragraph;
            }
            "p" => self.blocks.end_block(),
            "pPr" => self.is_in_properties = true,
            "del" => self.runs_on |= self.is_in_properties,
            "pStyle" => {
                let level = attribute(element, "val").and_then(|id| self.headings.get(&id));
                self.blocks.kind = level.map_or(Kind::Paragraph, |level| Kind::Heading(*level));
            }
            "tab" | "ptab" => self.blocks.push(" "),
            "br" | "cr" => self.blocks.break_line(),
            "noBreakHyphen" => self.blocks.push("-"),
            "r" => self.is_raised = false,
            // This is in half-points.
            "position" => self.is_raised |= number("val").is_some_and(|height| height >= 4),
            "vertAlign" => self.is_raised |= attribute(element, "val").is_some_and(|align| align == "superscript"),
            "tbl" => self.blocks.start_table(),
            "tc" => self.blocks.start_cell(),
            "gridSpan" => {
                if let (Some(span), Some(columns)) = (self.blocks.span(), number("val")) {
                    span.columns = columns;
                }
            }
            "vMerge" => {
                if let Some(span) = self.blocks.span() {
                    span.continues = attribute(element, "val").is_none_or(|merge| merge != "restart");
                }
            }
            "extent" => {
                let inches = |name| number(name).unwrap_or(0) as f64 / UNITS_PER_INCH;
                self.drawing_area = inches("cx") * inches("cy");
            }
            "blip" => {
                let area = std::mem::take(&mut self.drawing_area);
                self.has_pictures = true;
                self.large_pictures += usize::from(area > LARGE_PICTURE);
                self.has_page_picture |= area > PAGE_PICTURE;
            }
            "imagedata" => self.has_pictures = true,
            "altChunk" | "OLEObject" => self.has_other_files = true,
            _ => {}
        }
    }
}
