//! Reads the text of a web page. No script is run, and no style is applied.

use std::collections::HashMap;

use encoding_rs::{Encoding, UTF_8};
use html5gum::{DefaultEmitter, StartTag, Token, Tokenizer};

use crate::blocks::{Blocks, Kind};
use crate::{Cause, Extracted, Flaw};

const MAX_DEPTH: usize = 4096;
/// How far into a page its `<meta charset>` may be.
const CHARSET_BYTES: usize = 4096;
/// A page that is only a scan may have this much text, such as its number.
const MAX_LABEL_BYTES: usize = 20;
/// Less text than this in `<noscript>` only asks for scripts to be turned on.
const MAX_NOTICE_BYTES: usize = 300;
/// What `<noscript>` is renamed to.
const NO_SCRIPT: &str = "no-script";

fn is_block(name: &str) -> bool {
    matches!(
        name,
        "address"
            | "article"
            | "aside"
            | "blockquote"
            | "body"
            | "caption"
            | "center"
            | "dd"
            | "details"
            | "div"
            | "dl"
            | "dt"
            | "fieldset"
            | "figcaption"
            | "figure"
            | "footer"
            | "form"
            | "h1"
            | "h2"
            | "h3"
            | "h4"
            | "h5"
            | "h6"
            | "header"
            | "hr"
            | "legend"
            | NO_SCRIPT
            | "li"
            | "main"
            | "nav"
            | "ol"
            | "option"
            | "p"
            | "pre"
            | "section"
            | "summary"
            | "table"
            | "td"
            | "textarea"
            | "th"
            | "title"
            | "tr"
            | "ul"
    )
}

/// Whether an element never has content, and so has no end tag.
fn is_void(name: &str) -> bool {
    matches!(
        name,
        "area"
            | "base"
            | "br"
            | "col"
            | "embed"
            | "hr"
            | "img"
            | "input"
            | "link"
            | "meta"
            | "param"
            | "source"
            | "track"
            | "wbr"
    )
}

/// Whether an element's content is not shown to a reader.
fn is_hidden(name: &str) -> bool {
    matches!(name, "script" | "style" | "template" | "iframe" | "noembed" | "noframes")
}

/// For an element whose end tag may be left out: the open elements that its start ends, and those that shield them.
fn implied_ends(name: &str) -> (&'static [&'static str], &'static [&'static str]) {
    match name {
        "p" => (&["p"], &["td", "th", "li", "div"]),
        "li" => (&["li"], &["ul", "ol"]),
        "dd" | "dt" => (&["dd", "dt"], &["dl"]),
        "td" | "th" => (&["td", "th"], &["table", "tr"]),
        "tr" => (&["tr"], &["table"]),
        "option" => (&["option"], &["select"]),
        _ => (&[], &[]),
    }
}

#[derive(Default)]
struct PageReader {
    blocks: Blocks,
    /// The open elements, outermost first.
    open: Vec<String>,
    /// For each name, where in `open` it is.
    depths: HashMap<String, Vec<usize>>,
    hidden: usize,
    has_pictures: bool,
    has_scripts_or_frames: bool,
    /// Whether the end tag of the page or of its body has been seen.
    has_ended: bool,
    /// How much text there is, not counting the title or what is only for a browser without scripts.
    body_bytes: usize,
    no_script_bytes: usize,
}

pub fn extract(bytes: &[u8]) -> Result<Extracted, Flaw> {
    let (html, encoding, has_errors) = declared_encoding(bytes).unwrap_or(UTF_8).decode(bytes);
    if html.contains('\0') && !html.contains("</") {
        return Err(Flaw::new(Cause::Undecodable, format!("it is not {} text", encoding.name())));
    }
    // The tokenizer would give this element's content unparsed, as a browser that runs scripts has no use for it.
    let html = if html.contains("<noscript") {
        html.replace("<noscript", &format!("<{NO_SCRIPT}")).replace("</noscript", &format!("</{NO_SCRIPT}")).into()
    } else {
        html
    };
    let mut reader = PageReader::default();
    let mut ends_in_comment = false;
    let mut ends_in_tag = false;
    for token in tokens(html.as_bytes()) {
        ends_in_comment = matches!(token, Token::Comment(_));
        match token {
            Token::StartTag(tag) => reader.start(&tag),
            Token::EndTag(tag) => reader.end(&String::from_utf8_lossy(&tag.name)),
            Token::String(text) => reader.text(&String::from_utf8_lossy(&text)),
            Token::Error(error) => ends_in_tag |= *error == html5gum::Error::EofInTag,
            _ => {}
        }
        if reader.open.len() > MAX_DEPTH {
            return Err(Flaw::new(Cause::TooLarge, "its elements are nested more than 4,096 deep"));
        }
    }
    let ends_hidden = reader.hidden > 0 || (ends_in_comment && html.rfind("<!--") > html.rfind("-->"));
    // A page may leave out the tags around its body, and then nothing shows where it should end.
    let is_open = |names| reader.innermost(names).is_some();
    let is_cut_off = !reader.has_ended && is_open(&["html", "body"]) && is_open(&["table", "div"]);
    reader.close_from(0);

    let has_no_text = reader.body_bytes < MAX_LABEL_BYTES && reader.no_script_bytes < MAX_NOTICE_BYTES;
    let text = reader.blocks.into_text();
    let flaw = if has_errors {
        Some(Flaw::new(Cause::Undecodable, format!("some of it is not {}", encoding.name())))
    } else if ends_hidden || ends_in_tag {
        Some(Flaw::damaged("it ends inside a tag, a comment, a script, a style or a frame"))
    } else if is_cut_off {
        Some(Flaw::damaged("it is cut off"))
    } else if reader.has_pictures && has_no_text {
        Some(Flaw::new(Cause::Scanned, "it has pictures and no text"))
    } else if reader.has_scripts_or_frames && has_no_text {
        Some(Flaw::new(Cause::Unsupported, "it has scripts or frames, and no text of its own"))
    } else {
        None
    };
    Ok(Extracted { text, flaw })
}

fn tokens(html: &[u8]) -> impl Iterator<Item = Token> {
    let mut emitter = DefaultEmitter::default();
    emitter.naively_switch_states(true);
    Tokenizer::new_with_emitter(html, emitter).flatten()
}

/// The encoding that the page's own `<meta>` names.
fn declared_encoding(bytes: &[u8]) -> Option<&'static Encoding> {
    let label_in = |tag: &StartTag<()>| {
        let value = |key: &[u8]| Some(String::from_utf8_lossy(tag.attributes.get(key)?).to_lowercase());
        value(b"charset").or_else(|| Some(value(b"content")?.split_once("charset=")?.1.to_owned()))
    };
    tokens(&bytes[..bytes.len().min(CHARSET_BYTES)]).find_map(|token| match token {
        // A tag that could be read as ASCII is not in UTF-16, whatever it says.
        Token::StartTag(tag) if tag.name.as_slice() == b"meta" => {
            Encoding::for_label(label_in(&tag)?.as_bytes()).map(Encoding::output_encoding)
        }
        _ => None,
    })
}

impl PageReader {
    /// Where in `open` the innermost element with one of these names is.
    fn innermost(&self, names: &[&str]) -> Option<usize> {
        names.iter().filter_map(|name| self.depths.get(*name)?.last().copied()).max()
    }

    fn start(&mut self, tag: &StartTag<()>) {
        let name = &*String::from_utf8_lossy(&tag.name);
        let count = |key: &[u8]| String::from_utf8_lossy(tag.attributes.get(key)?).trim().parse().ok();
        let (ended, shields) = implied_ends(name);
        if let Some(depth) = self.innermost(ended).filter(|depth| Some(*depth) > self.innermost(shields)) {
            self.close_from(depth);
        }
        if is_block(name) {
            self.blocks.end_block();
        }
        if name == "br" {
            self.blocks.break_line();
        }
        self.has_pictures |= name == "img";
        self.has_scripts_or_frames |= matches!(name, "script" | "frame" | "iframe" | "embed" | "object");
        // The tokenizer reads on to a hidden element's end tag, even after `<script/>`.
        if is_void(name) || (tag.self_closing && !is_hidden(name)) {
            return;
        }
        match name {
            "table" => self.blocks.start_table(),
            "td" | "th" => {
                self.blocks.start_cell();
                if let Some(span) = self.blocks.span() {
                    span.columns = count(b"colspan").unwrap_or(1);
                    span.rows = count(b"rowspan").unwrap_or(1);
                }
            }
            _ => self.blocks.kind = heading(name).unwrap_or(self.blocks.kind),
        }
        self.hidden += usize::from(is_hidden(name));
        self.depths.entry(name.to_owned()).or_default().push(self.open.len());
        self.open.push(name.to_owned());
    }

    fn end(&mut self, name: &str) {
        self.has_ended |= matches!(name, "html" | "body");
        let Some(depth) = self.innermost(&[name]) else { return };
        // A stray end tag in a cell doesn't end what is around its table.
        if name == "table" || Some(depth) > self.innermost(&["table"]) {
            self.close_from(depth);
        }
    }

    /// Ends the element at this depth, and all that are inside it.
    fn close_from(&mut self, depth: usize) {
        for name in self.open.split_off(depth).into_iter().rev() {
            self.depths.get_mut(&name).and_then(Vec::pop);
            self.hidden -= usize::from(is_hidden(&name));
            match name.as_str() {
                "dt" => self.blocks.end_label(),
                "tr" => self.blocks.end_row(),
                "table" => self.blocks.end_table(),
                "p" if self.innermost(&["dt"]).is_some() => self.blocks.end_label(),
                _ if is_block(&name) => self.blocks.end_block(),
                _ => {}
            }
            if heading(&name).is_some() {
                self.blocks.kind = Kind::Paragraph;
            }
        }
    }

    fn text(&mut self, text: &str) {
        if self.hidden > 0 {
            return;
        }
        if self.innermost(&[NO_SCRIPT]).is_some() {
            self.no_script_bytes += text.trim().len();
        } else if self.innermost(&["title"]).is_none() {
            self.body_bytes += text.trim().len();
        }
        if self.innermost(&["sup"]).is_some() {
            return self.blocks.push_raised(text);
        }
        if self.innermost(&["pre"]).is_none() {
            return self.blocks.push(text);
        }
        for line in text.split_inclusive('\n') {
            self.blocks.push(line);
            if line.ends_with('\n') {
                self.blocks.break_line();
            }
        }
    }
}

fn heading(name: &str) -> Option<Kind> {
    name.strip_prefix('h')?.parse().ok().filter(|level| (1..=6).contains(level)).map(Kind::Heading)
}
