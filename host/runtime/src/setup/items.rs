//! Collects a survey's items from `--item` and from an items file.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;
use remit_core::types::{Hint, Item, json, problem, text};
use remit_store::files;

use crate::scheduler::{Observer, StartupStep};

const MAX_FILE_BYTES: usize = 16 << 20;
/// The survey's output names every item, so the names may take only half of its size limit.
const MAX_NAMES_BYTES: usize = json::MAX_BYTES / 2;

/// Returns the items in the order given, with each one once.
pub fn gather(named: &[String], file: Option<&Path>, observer: &Observer) -> Result<Vec<String>> {
    let parse = |name: &String| name.parse::<Item>().or_problem("`--item` is not a name", "give a short name");
    let mut items = named.iter().map(parse).collect::<Result<Vec<_>>>()?;
    if let Some(path) = file {
        items.extend(read_items(path)?);
    }
    if items.len() > Item::MAX_IN_A_RUN {
        return Err(problem("there are more items than the limit of 100,000", "divide them among several runs"));
    }
    if items.iter().map(|item| item.name().len()).sum::<usize>() > MAX_NAMES_BYTES {
        return Err(problem("the items' names are over the limit of 4 MiB in all", "divide them among several runs"));
    }
    Ok(without_repeats(items, observer).iter().map(ToString::to_string).collect())
}

/// Reads one item from each line that isn't blank. It stops one item past the limit, which the caller then reports.
fn read_items(path: &Path) -> Result<Vec<Item>> {
    let contents = files::read_text(path, "items file", MAX_FILE_BYTES)?;
    let has_name = |(line, _): &(&str, usize)| line.chars().any(|c| !c.is_whitespace() && !text::is_invisible(c));
    let mut items = Vec::new();
    for (line, number) in contents.lines().zip(1..).filter(has_name).take(Item::MAX_IN_A_RUN + 1) {
        items.push(line.parse::<Item>().or_problem(
            format_args!("line {number} of `{}` is not a name", path.display()),
            "put one short name on each line",
        )?);
    }
    if items.is_empty() {
        return Err(problem(format!("`{}` names no items", path.display()), "put one name on each line"));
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
