//! Picks the cell of a table's row that answers a question about a name.

use super::names::Name;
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
        return inner.strip_suffix('|').unwrap_or(inner).split('|').map(str::trim).collect();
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
pub fn is_question(row: &str) -> bool {
    matches!(cells(row)[..], [label, answer] if answer.is_empty() || (label.ends_with([':', '?']) && !answer.ends_with([':', '?'])))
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
            && (cells.len() > 2 || cells.first().is_some_and(|label| (self.matches)(label) == 0))
        {
            return Fit::Header;
        }
        self.beside_label(&cells).or_else(|| self.under_heading(&cells, headers)).unwrap_or(Fit::WholeRow)
    }

    fn beside_label<'a>(&self, cells: &[&'a str]) -> Option<Fit<'a>> {
        let [.., label, value] = cells else { return None };
        let matches = (self.matches)(label);
        let is_label = matches > 0 && label.len() <= MAX_LABEL_BYTES && !label.contains(|c: char| c.is_ascii_digit());
        is_label.then_some(if value.is_empty() { Fit::None } else { Fit::Cell { value, matches, is_in_row: true } })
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
