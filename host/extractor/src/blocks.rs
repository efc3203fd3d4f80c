//! Gathers paragraphs, headings and the rows of tables, and writes them as text.

use std::iter::Peekable;
use std::vec::IntoIter;

use unicode_normalization::UnicodeNormalization;

/// A row with more than this in it is part of a page's layout, and its content is kept as ordinary paragraphs.
const MAX_ROW_BYTES: usize = 1800;
const MAX_COLUMNS: usize = 100;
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

/// How many columns and rows of its table a cell covers.
#[derive(Clone, Copy)]
pub struct Span {
    pub columns: usize,
    pub rows: usize,
    /// Whether it is only the lower part of the cell above it.
    pub continues: bool,
}

impl Default for Span {
    fn default() -> Self {
        Self { columns: 1, rows: 1, continues: false }
    }
}

#[derive(Default)]
struct Table {
    /// The open row's cells, each with the index in `done` at which it starts.
    cells: Vec<(usize, Span)>,
    /// The text of each column in the last row, and how many more rows that cell covers.
    above: Vec<(String, usize)>,
}

#[derive(Default)]
pub struct Blocks {
    done: Vec<Block>,
    /// What the open block is.
    pub kind: Kind,
    open: String,
    /// The tables that are open, outermost first.
    tables: Vec<Table>,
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

    /// Ends the open block with a colon, to show that the next one belongs to it.
    pub fn end_label(&mut self) {
        self.open.truncate(self.open.trim_end().len());
        if self.open.ends_with(|c: char| c.is_alphanumeric() || c == ')') {
            self.open.push(':');
        }
        self.end_block();
    }

    /// Adds text that is set above the line, so that a footnote's mark doesn't become part of a number or a word.
    pub fn push_raised(&mut self, text: &str) {
        let is_ending = ["st", "nd", "rd", "th", "e", "er"].contains(&text) && self.open.ends_with(char::is_numeric);
        if text.starts_with(char::is_alphabetic) && !is_ending {
            self.push(" ");
        }
        self.push(&raised(text));
    }

    pub fn start_table(&mut self) {
        self.end_block();
        self.tables.push(Table::default());
    }

    pub fn end_table(&mut self) {
        self.end_row();
        self.tables.pop();
    }

    pub fn start_cell(&mut self) {
        self.end_block();
        if let Some(table) = self.tables.last_mut() {
            table.cells.push((self.done.len(), Span::default()));
        }
    }

    /// The span of the open cell.
    pub fn span(&mut self) -> Option<&mut Span> {
        Some(&mut self.tables.last_mut()?.cells.last_mut()?.1)
    }

    /// Joins the blocks of the row's cells into one. A cell that covers several rows is repeated in each, and one that
    /// covers several columns is followed by empty ones, so that every cell is under its heading.
    pub fn end_row(&mut self) {
        self.end_block();
        let Some(table) = self.tables.last_mut() else { return };
        let cells = std::mem::take(&mut table.cells);
        let mut above = std::mem::take(&mut table.above).into_iter().peekable();
        let Some(&(first, _)) = cells.first() else { return };
        let mut bytes = 0;
        let fits = |block: &Block| {
            bytes += block.text.len();
            block.kind != Kind::Row && bytes <= MAX_ROW_BYTES
        };
        if first == self.done.len() || cells.len() > MAX_COLUMNS || !self.done[first..].iter().all(fits) {
            return;
        }

        let mut row = Vec::new();
        let take_covered = |row: &mut Vec<(String, usize)>, above: &mut Peekable<IntoIter<(String, usize)>>| {
            while let Some((text, more)) = above.next_if(|(_, more)| *more > 0) {
                row.push((text, more - 1));
            }
        };
        let ends = cells.iter().skip(1).map(|(start, _)| *start).chain([self.done.len()]);
        for (&(start, span), end) in cells.iter().zip(ends) {
            take_covered(&mut row, &mut above);
            let parts: Vec<_> = self.done[start..end].iter().map(|block| block.text.as_str()).collect();
            let mut text = parts.join(" ").replace('\n', " ").replace('|', "¦");
            for _ in 0..span.columns.clamp(1, MAX_COLUMNS.saturating_sub(row.len()).max(1)) {
                let inherited = above.next().filter(|_| span.continues).map(|(text, _)| text);
                row.push((
                    inherited.filter(|_| text.is_empty()).unwrap_or_else(|| std::mem::take(&mut text)),
                    span.rows.saturating_sub(1),
                ));
            }
        }
        take_covered(&mut row, &mut above);
        if row.len() > 1 {
            self.done.truncate(first);
            let text = row.iter().fold("|".to_owned(), |line, (text, _)| format!("{line} {text} |"));
            self.done.push(Block { kind: Kind::Row, text });
        }
        table.above = row;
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

/// A text with its digits as superscripts.
pub fn raised(text: &str) -> String {
    let raise = |character: char| character.to_digit(10).and_then(|digit| "⁰¹²³⁴⁵⁶⁷⁸⁹".chars().nth(digit as usize));
    text.chars().map(|character| raise(character).unwrap_or(character)).collect()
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
