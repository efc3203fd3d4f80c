//! Gathers paragraphs, headings and the rows of tables, and writes them as text.

use unicode_normalization::UnicodeNormalization;

/// A row with more than this in it is part of a page's layout, and its content is kept as ordinary paragraphs.
const MAX_ROW_BYTES: usize = 1800;
/// A line ends at the first end of a sentence after this many bytes.
const USUAL_LINE_BYTES: usize = 300;
/// If no sentence ends, it ends at the first space after this many.
const LONG_LINE_BYTES: usize = 1500;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Kind {
    #[default]
    Paragraph,
    /// The top level is 1.
    Heading(usize),
    Row,
}

struct Block {
    kind: Kind,
    text: String,
}

#[derive(Default)]
pub struct Blocks {
    done: Vec<Block>,
    /// What the open block is.
    pub kind: Kind,
    open: String,
    /// For each open row, the index in `done` at which each of its cells starts.
    rows: Vec<Vec<usize>>,
}

impl Blocks {
    /// Adds text to the open block. Any run of white space becomes one space.
    pub fn push(&mut self, text: &str) {
        for character in text.chars() {
            match character {
                '\u{ad}' => {}
                // Ligatures, such as `ﬁ`.
                '\u{fb00}'..='\u{fb06}' => self.open.extend([character].into_iter().nfkc()),
                _ if !character.is_whitespace() && !character.is_control() => self.open.push(character),
                _ if self.open.is_empty() || self.open.ends_with([' ', '\n']) => {}
                _ => self.open.push(' '),
            }
        }
    }

    /// Starts a new line. Two in a row end the paragraph.
    pub fn break_line(&mut self) {
        self.open.truncate(self.open.trim_end_matches(' ').len());
        if self.open.ends_with('\n') {
            self.end_block();
        } else if !self.open.is_empty() {
            self.open.push('\n');
        }
    }

    /// Ends the open block. An empty one passes its kind on, as a heading's text may be in a block inside it.
    pub fn end_block(&mut self) {
        let text: String = self.open.trim_end().nfc().collect();
        self.open.clear();
        if !text.is_empty() {
            self.done.push(Block { kind: std::mem::take(&mut self.kind), text });
        }
    }

    pub fn start_row(&mut self) {
        self.end_block();
        self.rows.push(Vec::new());
    }

    pub fn start_cell(&mut self) {
        self.end_block();
        if let Some(cells) = self.rows.last_mut() {
            cells.push(self.done.len());
        }
    }

    /// Joins the blocks of the row's cells into one.
    pub fn end_row(&mut self) {
        self.end_block();
        let Some(mut starts) = self.rows.pop().filter(|starts| starts.len() > 1) else { return };
        let content = &self.done[starts[0]..];
        let mut bytes = 0;
        let fits = |block: &Block| {
            bytes += block.text.len();
            block.kind != Kind::Row && bytes <= MAX_ROW_BYTES
        };
        if content.is_empty() || !content.iter().all(fits) {
            return;
        }
        starts.push(self.done.len());
        let mut text = "|".to_owned();
        for cell in starts.windows(2) {
            let parts: Vec<_> = self.done[cell[0]..cell[1]].iter().map(|block| block.text.as_str()).collect();
            text += &format!(" {} |", parts.join(" ").replace('\n', " ").replace('|', "¦"));
        }
        self.done.truncate(starts[0]);
        self.done.push(Block { kind: Kind::Row, text });
    }

    pub fn into_text(mut self) -> String {
        self.end_block();
        let mut text = String::new();
        let mut previous = None;
        for Block { kind, text: content } in &self.done {
            if previous.is_some_and(|previous| previous != Kind::Row || *kind != Kind::Row) {
                text.push('\n');
            }
            match kind {
                Kind::Heading(level) if content.len() <= USUAL_LINE_BYTES => {
                    text += &format!("{} {}\n", "#".repeat(*level), content.replace('\n', " "));
                }
                Kind::Row => text += &format!("{content}\n"),
                _ => content.lines().for_each(|line| write_wrapped(&mut text, line)),
            }
            previous = Some(*kind);
        }
        text
    }
}

/// Writes a long line as several, so that a part of it can be read and cited.
fn write_wrapped(text: &mut String, line: &str) {
    let mut length = 0;
    let mut words = line.split(' ').peekable();
    while let Some(word) = words.next() {
        text.push_str(word);
        length += word.len() + 1;
        let is_break = words.peek().is_none_or(|next| {
            let ends_sentence = word.ends_with(['.', '!', '?']) && next.starts_with(char::is_uppercase);
            // A line that began with one of these would be taken for a heading or a row.
            !next.starts_with(['#', '|']) && length > if ends_sentence { USUAL_LINE_BYTES } else { LONG_LINE_BYTES }
        });
        text.push(if is_break { '\n' } else { ' ' });
        if is_break {
            length = 0;
        }
    }
}
