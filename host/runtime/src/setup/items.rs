//! A survey's items, from flags and from a file as people save it.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;
use remit_core::types::{Hint, Item, json, problem, text};
use remit_store::files;

use crate::scheduler::{Observer, StartupStep};

const MAX_FILE_BYTES: usize = 16 << 20;
/// An output names every item, and needs room for more than that.
const MAX_NAMES_BYTES: usize = json::MAX_BYTES / 2;

pub fn gather(named: &[String], file: Option<&Path>, observer: &Observer) -> Result<Vec<String>> {
    let parse = |name: &String| name.parse::<Item>().or_problem("`--item` is not a name", "give a short name");
    let mut given = named.iter().map(parse).collect::<Result<Vec<_>>>()?;
    if let Some(path) = file {
        let (text, before) = (files::read_text(path, "items file", MAX_FILE_BYTES)?, given.len());
        let has_name = |(line, _): &(&str, usize)| line.chars().any(|c| !c.is_whitespace() && !text::is_invisible(c));
        for (line, number) in text.lines().zip(1..).filter(has_name).take(Item::MAX_IN_A_RUN + 1) {
            given.push(line.parse::<Item>().or_problem(
                format_args!("line {number} of `{}` is not a name", path.display()),
                "put one short name on each line",
            )?);
        }
        if given.len() == before {
            return Err(problem(format!("`{}` names no items", path.display()), "put one name on each line"));
        }
    }
    if given.len() > Item::MAX_IN_A_RUN {
        return Err(problem("there are more items than the limit of 100,000", "divide them among several runs"));
    }
    if given.iter().map(|item| item.name().len()).sum::<usize>() > MAX_NAMES_BYTES {
        return Err(problem("the items' names are over the limit of 4 MiB in all", "divide them among several runs"));
    }
    let (mut seen, mut repeated) = (BTreeSet::new(), BTreeSet::new());
    given.retain(|item| {
        let is_new = seen.insert(item.clone());
        repeated.extend((!is_new).then(|| item.clone()));
        is_new
    });
    if !repeated.is_empty() {
        observer.tell(StartupStep::Note(&format!(
            "named more than once, and covered once: {}",
            text::list(repeated.iter().filter_map(|item| seen.get(item)))
        )));
    }
    Ok(given.iter().map(ToString::to_string).collect())
}
