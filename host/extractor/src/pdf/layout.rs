//! Joins fragments into paragraphs, headings and rows, by where they are on the page. Distances here are multiples of the
//! font's size.

use std::collections::{BTreeMap, HashSet};

use super::annotations::BOXES;
use super::fragments::{Fragment, SAME_LINE};
use crate::blocks::{Blocks, Kind};

/// Lines further apart than this are never one paragraph.
const MAX_LINE_PITCH: f64 = 2.8;
/// How far apart a paragraph's lines are taken to be, on a page that doesn't show it.
const DEFAULT_PITCH: f64 = 1.5;
/// A cell's first line may be this far above or below that of its row, since cells may be centred.
const MAX_CELL_OFFSET: f64 = 3.0;
const MAX_CELL_LINES: usize = 8;
/// How much larger than the body's text each level of heading is, from the top level down.
const HEADING_SIZES: [f64; 3] = [1.75, 1.4, 1.12];

/// How a fragment follows the one before it.
#[derive(Clone, Copy, PartialEq)]
enum Join {
    /// The text only ran out of room.
    Wrapped,
    /// The line was ended on purpose, and the paragraph goes on.
    NewLine,
    NewCell,
    NewParagraph,
}

/// What is usual in the whole document.
struct Style {
    body_size: f64,
    /// Words that have a hyphen when they are not at the end of a line.
    compounds: HashSet<String>,
}

#[derive(Clone, Default)]
struct Cell {
    text: String,
    left: f64,
    right: f64,
}

impl From<&Fragment> for Cell {
    fn from(fragment: &Fragment) -> Self {
        Self { text: fragment.text.clone(), left: fragment.left, right: fragment.right }
    }
}

/// The paragraph or row that is being put together.
struct Open<'a> {
    first: &'a Fragment,
    cells: Vec<Cell>,
    /// How many lines the last cell has.
    lines: usize,
}

/// The text of each page.
pub fn page_texts(pages: &[Vec<Fragment>]) -> Vec<String> {
    let style = Style::of(pages);
    pages.iter().map(|page| style.page_text(page)).collect()
}

pub fn ends_sentence(text: &str) -> bool {
    text.trim_end_matches(['"', '”', '’', ')']).ends_with(['.', '!', '?', '。'])
}

/// The value that has the most weight, to a tenth.
fn most_common(values: impl Iterator<Item = (f64, usize)>) -> Option<f64> {
    let mut weights = BTreeMap::new();
    for (value, weight) in values {
        *weights.entry((value * 10.0).round() as i64).or_insert(0) += weight;
    }
    weights.into_iter().rev().max_by_key(|(_, weight)| *weight).map(|(tenths, _)| tenths as f64 / 10.0)
}

/// How far `next` is below `line`.
fn pitch(line: &Fragment, next: &Fragment) -> f64 {
    (next.y - line.y) / line.size.max(next.size)
}

fn is_same_size(line: &Fragment, next: &Fragment) -> bool {
    (line.size / next.size - 1.0).abs() < 0.11
}

/// Whether `next` is right under `line`, in the same column.
pub fn is_stacked(line: &Fragment, next: &Fragment) -> bool {
    line.angle == next.angle
        && (SAME_LINE..MAX_LINE_PITCH).contains(&pitch(line, next))
        && next.left < line.right
        && next.right > line.left - 4.0 * line.size
}

pub fn is_beside(line: &Fragment, next: &Fragment) -> bool {
    line.angle == next.angle && pitch(line, next).abs() < SAME_LINE && next.left > line.left
}

/// Whether this is only a list's bullet or number.
fn is_marker(text: &str) -> bool {
    text.chars().count() <= 4 && !text.ends_with(|c: char| c.is_alphanumeric() || c == '%')
}

impl Style {
    fn of(pages: &[Vec<Fragment>]) -> Self {
        let fragments = || pages.iter().flatten();
        let words = fragments().flat_map(|fragment| fragment.text.split(|c: char| !c.is_alphabetic() && c != '-'));
        Self {
            body_size: most_common(fragments().map(|fragment| (fragment.size, fragment.text.len()))).unwrap_or(1.0),
            compounds: words.filter(|word| word.trim_matches('-').contains('-')).map(str::to_lowercase).collect(),
        }
    }

    fn page_text(&self, page: &[Fragment]) -> String {
        let is_wrapped = |pair: &&[Fragment]| {
            is_stacked(&pair[0], &pair[1])
                && !ends_sentence(&pair[0].text)
                && !pair[1].text.starts_with(char::is_uppercase)
        };
        let pitches = page.windows(2).filter(is_wrapped).map(|pair| (pitch(&pair[0], &pair[1]), pair[0].text.len()));
        let usual_pitch = most_common(pitches).unwrap_or(DEFAULT_PITCH);
        // The right edge of the column that each fragment is in.
        let edges = page.chunk_by(is_stacked).flat_map(|column| {
            std::iter::repeat_n(column.iter().map(|line| line.right).fold(f64::MIN, f64::max), column.len())
        });

        let mut done = Vec::new();
        let Some(first) = page.first() else { return String::new() };
        let mut open = Open::new(first);
        for (index, (pair, edge)) in page.windows(2).zip(edges).enumerate() {
            let (line, next) = (&pair[0], &pair[1]);
            let starts_row = page.get(index + 2).is_some_and(|after| is_beside(next, after));
            let join = match open.join(line, next, edge, usual_pitch) {
                Join::Wrapped | Join::NewLine if starts_row && open.cells.len() == 1 => Join::NewParagraph,
                join => join,
            };
            match (join, open.cells.last_mut()) {
                (Join::Wrapped, Some(cell)) => self.add_wrapped(&mut cell.text, &next.text),
                (Join::NewLine, Some(cell)) => cell.text += &format!("\n{}", next.text),
                (Join::NewCell, _) => open.cells.push(next.into()),
                _ => done.push(std::mem::replace(&mut open, Open::new(next))),
            }
            open.lines = if matches!(join, Join::Wrapped | Join::NewLine) { open.lines + 1 } else { 1 };
        }
        done.push(open);
        done.chunk_by_mut(|row, next| row.cells.len() > 1 && next.cells.len() > 1).for_each(align_columns);
        let mut blocks = Blocks::default();
        done.iter().for_each(|open| self.write(&mut blocks, open));
        blocks.into_text()
    }

    /// Adds a line to a paragraph. A hyphen at the break is dropped, unless the word seems to have it anyway.
    fn add_wrapped(&self, text: &mut String, line: &str) {
        let is_unspaced = |c: char| ('\u{2e80}'..='\u{9fff}').contains(&c);
        let before_hyphen =
            text.strip_suffix(['-', '\u{2010}', '\u{ad}']).filter(|rest| rest.ends_with(char::is_alphanumeric));
        if let Some(rest) = before_hyphen {
            let start = rest.rsplit(|c: char| !c.is_alphabetic()).next().unwrap_or_default();
            let end = line.split(|c: char| !c.is_alphabetic()).next().unwrap_or_default();
            let is_one_word = !start.is_empty()
                && !end.is_empty()
                && (end.starts_with(char::is_lowercase) || !format!("{start}{end}").contains(char::is_lowercase))
                && !self.compounds.contains(&format!("{start}-{end}").to_lowercase());
            if is_one_word {
                text.pop();
            }
        } else if !(text.ends_with(is_unspaced) && line.starts_with(is_unspaced)) {
            text.push(' ');
        }
        text.push_str(line);
    }

    fn write(&self, blocks: &mut Blocks, open: &Open) {
        let is_heading_size = |times: &f64| open.first.size >= times * self.body_size;
        let level = HEADING_SIZES.iter().position(is_heading_size).map(|index| Kind::Heading(index + 1));
        // A heading's number may be set as far from it as a cell would be.
        let is_row = open.cells.len() > if level.is_some() { 2 } else { 1 };
        if is_row {
            blocks.start_table();
        } else if !open.cells.last().is_some_and(|cell| ends_sentence(&cell.text) && cell.text.len() > 40) {
            blocks.kind = level.unwrap_or_default();
        }
        for cell in &open.cells {
            if is_row {
                blocks.start_cell();
            }
            for (index, line) in cell.text.lines().enumerate() {
                if index > 0 {
                    blocks.break_line();
                }
                blocks.push(line);
            }
            blocks.push(" ");
        }
        if is_row { blocks.end_table() } else { blocks.end_block() }
    }
}

impl<'a> Open<'a> {
    fn new(first: &'a Fragment) -> Self {
        Self { first, cells: vec![first.into()], lines: 1 }
    }

    /// `edge` is the right edge of the column that `line` is in.
    fn join(&self, line: &Fragment, next: &Fragment, edge: f64, usual_pitch: f64) -> Join {
        if is_beside(line, next) {
            let is_list_item = self.cells.len() == 1 && self.lines == 1 && is_marker(&self.cells[0].text);
            return if is_list_item { Join::Wrapped } else { Join::NewCell };
        }
        if is_stacked(line, next) {
            let is_next_row = self.cells.len() > 1 && next.left < self.first.right;
            return if is_next_row { Join::NewParagraph } else { join_lines(line, next, edge, usual_pitch) };
        }
        if line.angle != next.angle || next.left < line.right {
            return Join::NewParagraph;
        }
        if pitch(self.first, next).abs() < MAX_CELL_OFFSET && self.lines <= MAX_CELL_LINES {
            Join::NewCell
        } else if next.y < line.y && is_same_size(line, next) && !ends_sentence(&line.text) && self.cells.len() == 1 {
            // The sentence goes on at the top of the next column.
            Join::Wrapped
        } else {
            Join::NewParagraph
        }
    }
}

/// Gives a table's shorter rows their empty cells, by where the cells of its fullest row are.
fn align_columns(rows: &mut [Open]) {
    let Some(columns) = rows.iter().map(|row| row.cells.clone()).max_by_key(Vec::len) else { return };
    // This is negative for cells that overlap.
    let distance = |cell: &Cell, column: &Cell| cell.left.max(column.left) - cell.right.min(column.right);
    let nearest = |cell: &Cell| {
        (0..columns.len())
            .min_by(|one, other| distance(cell, &columns[*one]).total_cmp(&distance(cell, &columns[*other])))
    };
    // A form's answer stays right after its label.
    let is_labelled = |row: &Open| row.cells[0].text.ends_with(':');
    for row in rows.iter_mut().filter(|row| row.cells.len() < columns.len() && !is_labelled(row)) {
        let places: Vec<_> = row.cells.iter().filter_map(nearest).collect();
        if places.is_sorted_by(|one, next| one < next) {
            let cells = std::mem::replace(&mut row.cells, vec![Cell::default(); columns.len()]);
            places.into_iter().zip(cells).for_each(|(place, cell)| row.cells[place] = cell);
        }
    }
}

/// Whether a line starts like `Staff: 12`.
fn has_label(line: &str) -> bool {
    line.starts_with(char::is_uppercase)
        && line.split_once(": ").is_some_and(|(label, _)| label.split(' ').count() <= 4 && !label.contains('.'))
}

/// How a line follows the one above it.
fn join_lines(line: &Fragment, next: &Fragment, edge: f64, usual_pitch: f64) -> Join {
    let first_word = next.text.split([' ', '-']).next().unwrap_or_default().chars().count();
    let word_width = (next.right - next.left) * first_word as f64 / next.text.chars().count() as f64;
    let had_room = line.right + 1.2 * word_width + line.size < edge;
    let is_set_apart = pitch(line, next) > 1.2 * usual_pitch;
    if line.text.ends_with('-') && next.text.starts_with(char::is_lowercase) {
        Join::Wrapped
    } else if is_set_apart || !is_same_size(line, next) || (had_room && ends_sentence(&line.text)) {
        Join::NewParagraph
    } else if (had_room || has_label(&next.text) || BOXES.iter().any(|mark| next.text.starts_with(mark)))
        && !line.text.ends_with('-')
    {
        Join::NewLine
    } else {
        Join::Wrapped
    }
}
