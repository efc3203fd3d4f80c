//! Writes a survey's table as CSV or XLSX. Outside text stays text in both, and is never a formula.

use std::path::Path;

use anyhow::Result;
use remit_core::survey::{Cell, Row, Table, unquoted};
use remit_core::types::{RunId, problem, text};
use rust_xlsxwriter::{Format as Style, FormatAlign, Url, Workbook, Worksheet};
use serde_json::Value;

/// Excel's limits are 32,767 characters in a cell, of which a character here may take two, and 65,530 links in a sheet.
const MAX_CELL_LENGTH: usize = 16_000;
const MAX_LINKS: u32 = 65_000;
/// A sheet has 1,048,576 rows. The sheet of evidence has one for its headings, and one for each value.
const MAX_VALUES: usize = 1_048_575;
/// A spreadsheet keeps only 15 digits of a number.
const MAX_EXACT_NUMBER: f64 = 1e15;
const EVIDENCE_SHEET: &str = "Evidence";

#[derive(Clone, Copy)]
pub enum Format {
    Csv,
    Xlsx,
}

impl Format {
    pub fn of(path: &Path) -> Option<Self> {
        match path.extension()?.to_ascii_lowercase().to_str()? {
            "csv" => Some(Self::Csv),
            "xlsx" => Some(Self::Xlsx),
            _ => None,
        }
    }

    pub fn render(self, run: &RunId, table: &Table) -> Result<Vec<u8>> {
        match self {
            Self::Csv => csv(table),
            Self::Xlsx => xlsx(run, table),
        }
    }
}

/// No two columns have the same heading, since programs go by those.
fn headings(table: &Table) -> Vec<String> {
    let of_field = |field: &String| {
        let mut others = ["item", "outcome", "notes"].map(String::from).into_iter().chain(support_headings(table));
        let is_taken = others.any(|other| field.eq_ignore_ascii_case(&other));
        if is_taken { format!("{field} (field)") } else { field.clone() }
    };
    let fields = table.fields.iter().map(of_field);
    std::iter::once("item".into()).chain(fields).chain(["outcome".into(), "notes".into()]).collect()
}

fn support_headings(table: &Table) -> impl Iterator<Item = String> {
    table.fields.iter().flat_map(|field| ["quote", "source", "evidence"].map(|part| format!("{field} {part}")))
}

fn notes(row: &Row) -> String {
    row.notes.join("; ")
}

/// What a cell rests on: its quote, its source and its link.
fn support(cell: Option<&Cell>) -> [&str; 3] {
    cell.map_or([""; 3], |cell| {
        [&cell.quote, &cell.source, &cell.evidence].map(|part| part.as_deref().unwrap_or_default())
    })
}

fn shown(text: &str) -> String {
    text::clip(&text::escape(text), MAX_CELL_LENGTH)
}

/// CSV has no way to mark a cell as text, so an apostrophe goes before what a spreadsheet would evaluate.
fn csv_cell(text: &str) -> String {
    let text = shown(text);
    let is_number = text.strip_prefix('-').is_some_and(|digits| digits.chars().all(|c| c.is_ascii_digit() || c == '.'));
    let is_formula = text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']) && !is_number;
    if is_formula { format!("'{text}") } else { text }
}

fn csv(table: &Table) -> Result<Vec<u8>> {
    // Without the byte order mark, Excel would not read it as UTF-8.
    let start = Vec::from("\u{feff}");
    let mut writer = csv::WriterBuilder::new().quote_style(csv::QuoteStyle::NonNumeric).from_writer(start);
    writer
        .write_record(headings(table).into_iter().chain(support_headings(table)).map(|heading| csv_cell(&heading)))?;
    for row in &table.rows {
        let cells = || table.fields.iter().map(|field| row.cells.get(field));
        let mut record = vec![row.item.clone()];
        record.extend(cells().map(|cell| cell.map(|cell| unquoted(&cell.value)).unwrap_or_default()));
        record.extend([table.label(row.outcome).to_owned(), notes(row)]);
        record.extend(cells().flat_map(support).map(str::to_owned));
        writer.write_record(record.iter().map(|cell| csv_cell(cell)))?;
    }
    Ok(writer.into_inner()?)
}

/// A sheet whose first row has these headings, each with its column's width, and stays in view.
fn sheet<'a>(name: &str, columns: impl IntoIterator<Item = (&'a str, u16)>) -> Result<Worksheet> {
    let mut sheet = Worksheet::new();
    sheet.set_name(name)?.set_freeze_panes(1, 1)?;
    for ((heading, width), column) in columns.into_iter().zip(0..) {
        sheet.set_column_width(column, width)?.set_column_format(column, &wrapped())?;
        sheet.write_string_with_format(0, column, shown(heading), &Style::new().set_bold())?;
    }
    Ok(sheet)
}

fn wrapped() -> Style {
    Style::new().set_text_wrap().set_align(FormatAlign::Top)
}

fn write_texts(sheet: &mut Worksheet, row: u32, first_column: u16, texts: &[&str]) -> Result<()> {
    for (text, column) in texts.iter().zip(first_column..) {
        sheet.write_string(row, column, shown(text))?;
    }
    Ok(())
}

fn write_value(sheet: &mut Worksheet, row: u32, column: u16, value: &Value, style: &Style) -> Result<()> {
    match value.as_f64().filter(|number| number.abs() < MAX_EXACT_NUMBER) {
        Some(number) => sheet.write_number_with_format(row, column, number, style)?,
        None => sheet.write_string_with_format(row, column, shown(&unquoted(value)), style)?,
    };
    Ok(())
}

/// Each value in the first sheet is a link to its row in the second. The third lists the sources that were not read whole.
fn xlsx(run: &RunId, table: &Table) -> Result<Vec<u8>> {
    let count: usize = table.rows.iter().map(|row| row.cells.len()).sum();
    if count > MAX_VALUES {
        let message = format!("the table has {count} values, and XLSX holds {MAX_VALUES}");
        return Err(problem(message, format!("write it as CSV, with `remit resume {run} --output FILE.csv`")));
    }
    let mut values = sheet("Survey", headings(table).iter().map(|heading| (heading.as_str(), 44)))?;
    let opener = format!("evidence, for: remit evidence {run} LINK");
    let columns = [("item", 28), ("field", 18), ("value", 32), ("quote", 80), ("source", 32), (opener.as_str(), 140)];
    let mut evidence = sheet(EVIDENCE_SHEET, columns)?;
    let (plain, linked) = (wrapped(), wrapped().set_font_color("#1a5fcc"));
    let mut evidence_row = 0;
    let after_fields = table.fields.len() as u16 + 1;
    for (row, number) in table.rows.iter().zip(1..) {
        write_texts(&mut values, number, 0, &[&row.item])?;
        write_texts(&mut values, number, after_fields, &[table.label(row.outcome), &notes(row)])?;
        for (field, column) in table.fields.iter().zip(1..) {
            let Some(cell) = row.cells.get(field) else { continue };
            evidence_row += 1;
            write_texts(&mut evidence, evidence_row, 0, &[&row.item, field])?;
            write_value(&mut evidence, evidence_row, 2, &cell.value, &plain)?;
            write_texts(&mut evidence, evidence_row, 3, &support(Some(cell)))?;
            let has_link = evidence_row <= MAX_LINKS;
            if has_link {
                values.write_url(
                    number,
                    column,
                    Url::new(format!("internal:{EVIDENCE_SHEET}!D{}", evidence_row + 1)),
                )?;
            }
            // This replaces what the cell shows, and keeps its link.
            write_value(&mut values, number, column, &cell.value, if has_link { &linked } else { &plain })?;
        }
    }
    values.autofilter(0, 0, table.rows.len() as u32, after_fields + 1)?;

    let mut unread = sheet("Not read", [("source", 48), ("cause", 16), ("detail", 80)])?;
    for (source, number) in table.sources.iter().flat_map(|sources| &sources.unread).zip(1..) {
        write_texts(&mut unread, number, 0, &[&source.path, &source.flaw.cause.to_string(), &source.flaw.detail])?;
    }
    let mut workbook = Workbook::new();
    [values, evidence, unread].into_iter().for_each(|sheet| workbook.push_worksheet(sheet));
    Ok(workbook.save_to_buffer()?)
}
