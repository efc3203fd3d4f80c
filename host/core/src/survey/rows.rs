//! Picks the cell of a table's row that answers a question about a name.

use std::cmp::Reverse;

use super::names::Name;
use super::sentences::{is_blank, split_label};
use super::words::fold_passage;

/// A cell that is longer than this is no label for the next.
const MAX_LABEL_BYTES: usize = 200;

/// How well a row answers, by the scale of passages' scores.
pub enum Fit<'a> {
    /// This cell is under a heading, or beside a label, that has so many of the question's words.
    Cell { value: &'a str, matches: u32, is_in_row: bool },
    /// No cell stands out.
    WholeRow,
    /// The row only names the columns.
    Header,
    /// The row is about another item, or the cell for this question is empty.
    None,
}

/// The cells of a row of a Markdown table, or of CSV or TSV.
pub fn cells(row: &str) -> Vec<&str> {
    if let Some(inner) = row.strip_prefix('|') {
        let cells = inner.strip_suffix('|').unwrap_or(inner).split('|');
        return cells.map(|cell| if cell.chars().all(is_blank) { "" } else { cell.trim() }).collect();
    }
    let separator = ['\t', ';'].into_iter().find(|separator| row.contains(*separator)).unwrap_or(',');
    let mut is_quoted = false;
    let is_separator = |character: char| {
        is_quoted ^= character == '"';
        character == separator && !is_quoted
    };
    row.split(is_separator).map(|cell| cell.trim().trim_matches('"')).collect()
}

/// Whether a table's first row is one answer of a questionnaire, and so is no header for the others.
pub fn is_question(cells: &[&str]) -> bool {
    match cells[..] {
        [_, ""] => true,
        [label, answer, ..] => (asks(label) || split_label(label).is_some()) && !asks(answer),
        _ => false,
    }
}

fn asks(cell: &str) -> bool {
    cell.ends_with([':', '?'])
}

pub struct RowReader<'a> {
    pub name: &'a Name<'a>,
    /// Counts the question's words in a text.
    pub matches: &'a dyn Fn(&str) -> u32,
}

impl RowReader<'_> {
    /// The column that is headed by the name, in a table that has a column for each item.
    pub fn own_column(&self, first_row: &str) -> Option<usize> {
        cells(first_row).iter().position(|cell| self.name.is_in(&fold_passage(cell))).filter(|column| *column > 0)
    }

    /// For such a table.
    pub fn in_column<'a>(&self, row: &'a str, column: usize) -> Fit<'a> {
        let cells = cells(row);
        let is_about_an_item = self.name.first_item_in(&fold_passage(row)).is_some();
        match (cells.first().map(|label| (self.matches)(label)), cells.get(column)) {
            (Some(matches @ 1..), Some(value)) if !value.is_empty() && !is_about_an_item => {
                Fit::Cell { value, matches, is_in_row: true }
            }
            _ => Fit::None,
        }
    }

    /// `headers` are the rows that name the columns, or none if this is the first.
    pub fn fit<'a>(&self, row: &'a str, headers: &[&str]) -> Fit<'a> {
        let cells = cells(row);
        // A row belongs to the first item in it.
        let first_with_item = cells
            .iter()
            .map(|cell| fold_passage(cell))
            .find(|cell| self.name.is_in(cell) || self.name.first_item_in(cell).is_some());
        if first_with_item.is_some_and(|cell| !self.name.is_in(&cell)) {
            return Fit::None;
        }
        let has_digit = row.contains(|c: char| c.is_ascii_digit());
        if headers.is_empty()
            && !has_digit
            && !is_question(&cells)
            && (cells.len() > 2 || cells.first().is_some_and(|label| (self.matches)(label) == 0))
        {
            return Fit::Header;
        }
        self.beside_label(&cells)
            .or_else(|| self.under_heading(&cells, headers))
            .or_else(|| self.after_label(&cells))
            .unwrap_or(Fit::WholeRow)
    }

    /// For a cell such as `Staff: 12`.
    fn after_label<'a>(&self, cells: &[&'a str]) -> Option<Fit<'a>> {
        let labelled = cells.iter().filter_map(|cell| split_label(cell));
        let (matches, value) = self.best_answer(labelled.filter(|(_, value)| !value.chars().all(is_blank)))?;
        Some(Fit::Cell { value, matches, is_in_row: true })
    }

    /// Of these labels and values, the first value whose label has most of the question's words, with how many.
    fn best_answer<'a>(&self, pairs: impl Iterator<Item = (&'a str, &'a str)>) -> Option<(u32, &'a str)> {
        let scored = pairs.map(|(label, value)| ((self.matches)(label), value));
        scored.filter(|(matches, _)| *matches > 0).min_by_key(|(matches, _)| Reverse(*matches))
    }

    /// A label is the last cell but one or, in a row of labels and answers by turns, every other cell.
    fn beside_label<'a>(&self, cells: &[&'a str]) -> Option<Fit<'a>> {
        let (pairs, rest) = cells.as_chunks();
        let is_by_turns = rest.is_empty() && pairs.iter().all(|[label, _]| asks(label));
        let pairs = if is_by_turns { pairs } else { std::slice::from_ref(cells.last_chunk()?) };
        let is_label = |label: &str| {
            label.len() <= MAX_LABEL_BYTES
                && !label.contains(|c: char| c.is_ascii_digit())
                && split_label(label).is_none()
        };
        let labelled = pairs.iter().map(|[label, value]| (*label, *value)).filter(|(label, _)| is_label(label));
        let (matches, value) = self.best_answer(labelled)?;
        let is_answered = !value.is_empty() && !value.ends_with(':');
        Some(if is_answered { Fit::Cell { value, matches, is_in_row: true } } else { Fit::None })
    }

    fn under_heading<'a>(&self, row: &[&'a str], headers: &[&str]) -> Option<Fit<'a>> {
        let headers: Vec<_> =
            headers.iter().map(|header| cells(header)).filter(|header| header.len() == row.len()).collect();
        let fit = |column: usize| headers.iter().map(|header| (self.matches)(header[column])).sum::<u32>();
        let matches = (0..row.len()).map(fit).max().filter(|best| *best > 0)?;
        match (0..row.len()).filter(|column| fit(*column) == matches).map(|column| row[column]).collect::<Vec<_>>()[..]
        {
            ref best if best.iter().all(|cell| cell.is_empty()) => Some(Fit::None),
            [value] => Some(Fit::Cell { value, matches, is_in_row: false }),
            _ => None,
        }
    }
}
