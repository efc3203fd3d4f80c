//! Collects a survey's items from `--item` and from an items file.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use remit_core::types::{Hint, Item, json, problem, text};
use remit_store::files;

use super::RunRequest;
use super::item_tables::{self, Row, is_blank};
use crate::Host;
use crate::documents::Extractor;
use crate::scheduler::{Observer, StartupStep};

const WHAT: &str = "items file";
const MAX_FILE_BYTES: usize = 16 << 20;
/// The survey's output names every item, so the names may take only half of its size limit.
const MAX_NAMES_BYTES: usize = json::MAX_BYTES / 2;

/// Returns the items in the order given, with each one once.
pub fn gather(host: &Host, request: &RunRequest) -> Result<Vec<String>> {
    let observer = &request.options.observer;
    let parse = |name: &String| name.parse::<Item>().or_problem("`--item` is not a name", "give a short name");
    let mut items = request.items.iter().map(parse).collect::<Result<Vec<_>>>()?;
    let column = request.items_column.as_deref();
    match &request.items_file {
        Some(path) => items.extend(read_file(host, path, column, observer)?),
        None if column.is_some() => {
            return Err(problem("`--items-column` names a column of no file", "add `--items FILE`"));
        }
        None => {}
    }
    if items.len() > Item::MAX_IN_A_RUN {
        return Err(problem("there are more items than the limit of 100,000", "divide them among several runs"));
    }
    if items.iter().map(|item| item.name().len()).sum::<usize>() > MAX_NAMES_BYTES {
        return Err(problem("the items' names are over the limit of 4 MiB in all", "divide them among several runs"));
    }
    Ok(without_repeats(items, observer).iter().map(ToString::to_string).collect())
}

/// Only a file's extension makes it a table.
fn read_file(host: &Host, path: &Path, column: Option<&str>, observer: &Observer) -> Result<Vec<Item>> {
    let file = path.display().to_string();
    let note = |note: String| observer.notify(StartupStep::Note(&note));
    let items = match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
        Some("csv" | "tsv") => {
            let rows = item_tables::parse_text(&files::read_text(path, WHAT, MAX_FILE_BYTES)?, column, &file)?;
            item_tables::items(&rows, column, &file, true, note)?
        }
        Some("xlsx") => item_tables::items(&read_sheet(host, path, column, note)?, column, &file, false, note)?,
        Some("xls" | "xlsb" | "xlsm" | "ods" | "numbers") => {
            return Err(problem(
                format!("`{file}` is a kind of workbook that Remit doesn't read"),
                "save it as .xlsx or .csv",
            ));
        }
        _ if column.is_some() => {
            return Err(problem(
                format!("`{file}` is not a table, so it has no columns"),
                "save it as .csv, .tsv or .xlsx, or leave out `--items-column`",
            ));
        }
        _ => read_lines(path)?,
    };
    if items.is_empty() {
        return Err(problem(format!("`{file}` names no items"), "put one name on each line"));
    }
    Ok(items)
}

/// The rows of the first sheet that has the column or, with none named, of the first that isn't empty.
fn read_sheet(host: &Host, path: &Path, column: Option<&str>, note: impl Fn(String)) -> Result<Vec<Row>> {
    let file = path.display().to_string();
    let bytes = files::read_bytes(path, WHAT, MAX_FILE_BYTES)?;
    let workbook = Extractor::new(host.wasm()?, Arc::default())?.read_workbook(&bytes)?;
    let workbook =
        workbook.map_err(|flaw| problem(format!("`{file}` can't be read ({flaw})"), "save it again, or as CSV"))?;
    let mut sheets = Vec::new();
    for sheet in workbook {
        let rows = sheet.rows.into_iter().map(|row| Row { number: row.number.into(), cells: row.cells });
        let rows: Vec<_> = rows.filter(|row| !row.cells.iter().all(|cell| is_blank(cell))).collect();
        if !rows.is_empty() {
            sheets.push((text::one_line(&sheet.name, 80), rows));
        }
    }
    let has_column =
        |(_, rows): &(String, Vec<Row>)| column.is_none_or(|name| item_tables::find_column(rows, name).is_some());
    let Some(chosen) = sheets.iter().position(has_column) else {
        let Some(name) = column.filter(|_| !sheets.is_empty()) else { return Ok(Vec::new()) };
        let known =
            sheets.iter().map(|(sheet, rows)| format!("{} in the sheet `{sheet}`", item_tables::column_names(rows)));
        return Err(item_tables::no_such_column(name, &file, &known.collect::<Vec<_>>().join("; ")));
    };
    if sheets.len() > 1 {
        note(format!("of the {} sheets in `{file}`, only `{}` is read", sheets.len(), sheets[chosen].0));
    }
    Ok(sheets.swap_remove(chosen).1)
}

/// Reads one item from each line that isn't blank. It stops one item past the limit, which the caller then reports.
fn read_lines(path: &Path) -> Result<Vec<Item>> {
    let contents = files::read_text(path, WHAT, MAX_FILE_BYTES)?;
    let has_name = |(line, _): &(&str, usize)| !is_blank(line);
    let mut items = Vec::new();
    for (line, number) in contents.lines().zip(1..).filter(has_name).take(Item::MAX_IN_A_RUN + 1) {
        items.push(line.parse::<Item>().or_problem(
            format_args!("line {number} of `{}` is not a name", path.display()),
            "put one short name on each line",
        )?);
    }
    Ok(items)
}

/// Keeps the first spelling of each item, and tells the user which were repeated.
fn without_repeats(mut items: Vec<Item>, observer: &Observer) -> Vec<Item> {
    let mut seen = BTreeSet::new();
    let mut repeated = BTreeSet::new();
    items.retain(|item| {
        let is_new = seen.insert(item.clone());
        if !is_new {
            repeated.insert(item.clone());
        }
        is_new
    });
    if !repeated.is_empty() {
        let names = text::list(repeated.iter().filter_map(|item| seen.get(item)));
        observer.notify(StartupStep::Note(&format!("named more than once, and covered once: {names}")));
    }
    items
}
