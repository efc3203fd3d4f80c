//! Finds a survey's items in one column of a table, as people and spreadsheets save it.

use std::collections::HashMap;

use anyhow::Result;
use remit_core::types::{Hint, Item, problem, text};

/// In the order in which they are preferred.
const SEPARATORS: [u8; 4] = [b'\t', b';', b',', b'|'];
/// Stands in for the separator of a file that has only one column. No item may have it.
const NO_SEPARATOR: u8 = 0x1f;
/// How many rows that aren't empty are looked at for the separator and the header.
const TOP_ROWS: usize = 50;
/// How many rows may be above the header of a table that has one column, unless that is named.
const MAX_TITLE_ROWS: usize = 4;
/// A table of one column need not have a header. It is taken to have one if it is one of these words.
const USUAL_HEADERS: &str = "item items name names company companies firm firms vendor vendors supplier suppliers customer customers \
    client clients entity entities organisation organisations organization organizations product products ticker tickers";

/// A row with at least one cell that isn't blank.
pub struct Row {
    /// Its line in a text file, or its number in a sheet.
    pub number: u64,
    pub cells: Vec<String>,
}

pub fn is_blank(cell: &str) -> bool {
    cell.chars().all(|c| c.is_whitespace() || text::is_invisible(c))
}

fn is_called(cell: &str, name: &str) -> bool {
    matches!((cell.parse::<Item>(), name.parse::<Item>()), (Ok(cell), Ok(name)) if cell == name)
}

impl Row {
    fn filled(&self) -> impl Iterator<Item = &String> {
        self.cells.iter().filter(|cell| !is_blank(cell))
    }
}

/// The value that occurs most often, or the largest of several, with how often it does.
fn most_common(values: impl Iterator<Item = usize>) -> (usize, usize) {
    let mut counts = HashMap::new();
    values.for_each(|value| *counts.entry(value).or_insert(0) += 1);
    counts.into_iter().max_by_key(|(value, count)| (*count, *value)).unwrap_or_default()
}

fn rows(contents: &str, separator: u8) -> impl Iterator<Item = Row> {
    let mut reader = csv::ReaderBuilder::new();
    reader.has_headers(false).flexible(true).delimiter(separator);
    // Nothing can fail, as the text is in memory, is UTF-8, and may have rows of any length.
    let records = reader.from_reader(contents.as_bytes()).into_records().flatten();
    let to_row = |record: csv::StringRecord| {
        // A record's position is that of any empty lines before it.
        let (line, start) = record.position().map_or((1, 0), |position| (position.line(), position.byte() as usize));
        let empty_lines = contents.bytes().skip(start).take_while(|byte| *byte == b'\n').count();
        Row { number: line + empty_lines as u64, cells: record.iter().map(unpadded).collect() }
    };
    records.map(to_row).filter(|row| row.filled().next().is_some())
}

/// A quoted cell with a space before it keeps its quotes when it is parsed.
fn unpadded(cell: &str) -> String {
    let quoted = cell.strip_prefix(' ').and_then(|cell| cell.trim().strip_prefix('"')?.strip_suffix('"'));
    quoted.unwrap_or(cell).trim().to_owned()
}

/// The separator that gives most of the top rows the same number of cells, or that shows the header that is wanted.
fn find_separator(contents: &str, column: Option<&str>) -> u8 {
    let fit = |separator: &u8| {
        let top: Vec<_> = rows(contents, *separator).take(TOP_ROWS).collect();
        let mut divided = top.iter().filter(|row| row.cells.len() > 1);
        let (_, agreeing) = most_common(divided.clone().map(|row| row.cells.len()));
        let has_header =
            column.is_some_and(|name| divided.any(|row| row.cells.iter().any(|cell| is_called(cell, name))));
        let is_header_alone =
            column.is_some_and(|name| top.iter().any(|row| row.cells.len() == 1 && is_called(&row.cells[0], name)));
        if is_header_alone && !has_header {
            return None;
        }
        // A comma in a name has a space after it.
        let is_tight = |line: &&str| line.split(char::from(*separator)).skip(1).any(|cell| !cell.starts_with(' '));
        let has_tight_rows = contents.lines().take(TOP_ROWS).filter(is_tight).count() > 1;
        let is_usual = agreeing == top.len() || (agreeing > 1 && (has_tight_rows || agreeing * 2 >= top.len()));
        (has_header || is_usual).then_some((has_header, agreeing))
    };
    let fitting = SEPARATORS.iter().rev().filter_map(|separator| Some((fit(separator)?, *separator)));
    fitting.max_by_key(|(fit, _)| *fit).map_or(NO_SEPARATOR, |(_, separator)| separator)
}

/// Parses a CSV or TSV file. `file` is what errors call it.
pub fn parse_text(contents: &str, column: Option<&str>, file: &str) -> Result<Vec<Row>> {
    // Excel reads the separator from such a first line.
    let declared = contents.lines().next().and_then(|line| line.strip_prefix("sep=")).filter(|rest| rest.len() == 1);
    let separator = declared.map_or_else(|| find_separator(contents, column), |rest| rest.as_bytes()[0]);
    let found: Vec<_> = rows(contents, separator).filter(|row| declared.is_none() || row.number > 1).collect();
    let has_open_quote =
        |row: &&Row| row.cells.last().is_some_and(|cell| cell.contains('\n')) && contents.matches('"').count() % 2 == 1;
    if let Some(row) = found.last().filter(has_open_quote) {
        return Err(problem(
            format!("line {} of `{file}` opens a quote that is never closed", row.number),
            "close it, or remove it",
        ));
    }
    Ok(found)
}

/// Where the header is among the rows, and where in it the named column is. A title above it fills fewer cells. The header's first cells
/// may be empty, and a row under it may have the same word.
pub fn find_column(rows: &[Row], name: &str) -> Option<(usize, usize)> {
    let places = rows
        .iter()
        .take(TOP_ROWS)
        .enumerate()
        .filter_map(|(index, row)| Some((index, row.cells.iter().position(|cell| is_called(cell, name))?)));
    let width = |row: &Row| row.cells.iter().take_while(|cell| is_blank(cell)).count() + row.filled().count();
    places.rev().max_by_key(|(index, _)| width(&rows[*index]))
}

/// The names in what seems to be the header.
pub fn column_names(rows: &[Row]) -> String {
    let widest = rows.iter().take(TOP_ROWS).map(|row| row.filled().count()).max().unwrap_or_default();
    let (usual, _) = most_common(rows.iter().map(|row| row.filled().count()));
    let least = usual.saturating_sub(1).max(2).min(widest);
    let header = rows.iter().find(|row| row.filled().count() >= least);
    let names: Vec<_> =
        header.into_iter().flat_map(Row::filled).map(|name| format!("`{}`", text::one_line(name, 80))).collect();
    if names.is_empty() { "none".to_owned() } else { names.join(", ") }
}

/// Takes the items out of a table, and tells `note` of whatever it had to decide or leave out.
pub fn items(
    rows: &[Row],
    column: Option<&str>,
    file: &str,
    is_text: bool,
    note: impl Fn(String),
) -> Result<Vec<Item>> {
    let place = if is_text { "line" } else { "row" };
    let (header, index) = match column {
        Some(name) => {
            let (header, index) =
                find_column(rows, name).ok_or_else(|| no_such_column(name, file, &column_names(rows)))?;
            if rows[header].cells.iter().filter(|cell| is_called(cell, name)).count() > 1 {
                return Err(problem(format!("`{file}` has two columns called `{name}`"), "rename one of them"));
            }
            (Some(header), index)
        }
        None => only_column(rows, file, &note)?,
    };
    let width = header.filter(|_| is_text).map_or(usize::MAX, |header| rows[header].cells.len());
    if let Some(skipped @ 1..) = header {
        note(format!("the header of `{file}` is {place} {}, so what is above that is left out", rows[skipped].number));
    }
    let mut items: Vec<Item> = Vec::new();
    let mut without_item = Vec::new();
    for Row { number, cells } in &rows[header.map_or(0, |header| header + 1)..] {
        if cells.iter().skip(width).any(|cell| !is_blank(cell)) {
            return Err(problem(
                format!("line {number} of `{file}` has more cells than its header"),
                "put quotes around a name that has the separator in it",
            ));
        }
        if cells.get(index).is_some_and(|cell| is_text && cell.contains('\n')) {
            note(format!("the item at line {number} of `{file}` goes on to the next line; check its quotes"));
        }
        match cells.get(index).filter(|cell| !is_blank(cell)) {
            Some(cell) => items.push(cell.parse().or_problem(
                format_args!("{place} {number} of `{file}` is not a name"),
                "choose a column of short names with `--items-column`",
            )?),
            None => without_item.push(number),
        }
    }
    if let Some(last) = items.last().filter(|last| last.name().to_lowercase().split([' ', ':']).next() == Some("total"))
    {
        note(format!("the last row of `{file}`, `{last}`, is taken for an item; remove it if it is a sum"));
    }
    if let Some(first) = without_item.first() {
        note(format!(
            "`{file}` has {} with no item, the first at {place} {first}",
            text::count(without_item.len(), "row")
        ));
    }
    Ok(items)
}

pub fn no_such_column(name: &str, file: &str, known: &str) -> anyhow::Error {
    problem(
        format!("`{file}` has no column called `{}`; its columns are {known}", text::one_line(name, 80)),
        format!("give `--items-column` one of those; a header must be in the first {TOP_ROWS} rows that are not empty"),
    )
}

/// For a table that must have only one column, its header's row if it has one, and the column's index.
fn only_column(rows: &[Row], file: &str, note: impl Fn(String)) -> Result<(Option<usize>, usize)> {
    if rows.iter().any(|row| row.filled().count() > 1) {
        return Err(problem(
            format!("`{file}` has several columns: {}", column_names(rows)),
            "choose one with `--items-column NAME`; for a plain list with one item on each line, name the file `.txt`",
        ));
    }
    let (index, _) = most_common(rows.iter().filter_map(|row| row.cells.iter().position(|cell| !is_blank(cell))));
    let cell = |row: &Row| text::one_line(row.filled().next().map_or("", String::as_str), 80);
    let is_header = |row: &Row| {
        let words = cell(row).to_lowercase().replace('_', " ");
        USUAL_HEADERS.split(' ').any(|usual| words.trim_end_matches(" name") == usual)
    };
    let header = rows.iter().take(MAX_TITLE_ROWS + 1).position(is_header);
    match (header, rows.first()) {
        (Some(header), _) => note(format!("in `{file}`, `{}` is taken for the header", cell(&rows[header]))),
        (None, Some(first)) => note(format!(
            "in `{file}`, `{}` is taken for an item; if it is the header, name it with `--items-column`",
            cell(first)
        )),
        (None, None) => {}
    }
    Ok((header, index))
}
