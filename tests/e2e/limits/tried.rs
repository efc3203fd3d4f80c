//! Keeps `tried.toml` in step with the docs and with the tests.

use std::collections::{BTreeMap, BTreeSet};
use std::process::Command;

use serde::Deserialize;

use crate::harness::*;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct Entry {
    #[serde(default)]
    tests: Vec<String>,
    #[serde(default)]
    unit_tests: Vec<String>,
    not_tried: Option<String>,
}

fn read(path: &str) -> String {
    std::fs::read_to_string(checkout().join(path)).unwrap()
}

fn entries() -> BTreeMap<String, Entry> {
    toml::from_str(&read("tests/e2e/limits/tried.toml")).unwrap()
}

fn section<'a>(page: &'a str, heading: &str) -> &'a str {
    page.split("\n## ").find_map(|section| section.strip_prefix(heading)).unwrap()
}

/// The first cell of each row of each table, without the tables' headings.
fn first_cells(text: &str) -> impl Iterator<Item = &str> {
    let tables = text.split("\n\n").filter(|paragraph| paragraph.starts_with('|'));
    tables.flat_map(|table| table.lines().skip(2)).map(|row| row.split('|').nth(1).unwrap().trim())
}

#[test]
fn each_stated_limit_has_an_entry_and_each_entry_a_limit() {
    let (limits, team_file) = (read("docs/limits.md"), read("docs/team-file.md"));
    let schema_rules = section(&limits, "Schemas").lines().filter_map(|line| line.strip_prefix("- "));
    let mut stated = BTreeSet::new();
    for limit in first_cells(&limits).chain(schema_rules).chain(first_cells(section(&team_file, "`[limits]`"))) {
        assert!(stated.insert(limit), "two rows start with {limit:?}");
    }
    let entries = entries();
    let entered: BTreeSet<_> = entries.keys().map(String::as_str).collect();
    let unmatched: Vec<_> = stated.symmetric_difference(&entered).collect();
    assert!(unmatched.is_empty(), "these are in only one of the docs and tried.toml: {unmatched:#?}");
}

#[test]
fn each_entry_names_tests_that_exist_or_says_why_it_has_none() {
    let listed = succeed(Command::new(std::env::current_exe().unwrap()).arg("--list"));
    let known: BTreeSet<_> = listed.lines().filter_map(|line| line.strip_suffix(": test")).collect();
    for (limit, Entry { tests, unit_tests, not_tried }) in entries() {
        assert!(tests.len() + unit_tests.len() > 0 || not_tried.is_some(), "{limit:?} has no test and no reason");
        for test in tests.iter().filter(|test| cfg!(feature = "fleet") || !test.contains("fleet::")) {
            assert!(known.contains(test.as_str()), "{limit:?} names {test}, which doesn't exist");
        }
        for test in unit_tests {
            let (file, name) = test.split_once("::").unwrap();
            assert!(read(file).contains(&format!("fn {name}(")), "{limit:?} names {test}, which doesn't exist");
        }
    }
}
