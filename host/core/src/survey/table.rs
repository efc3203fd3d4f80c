//! A survey's results as a table, with a row for each item and a column for each field.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::index::PathIndex;
use super::{ItemNames, Sources, SurveyFacts};
use crate::journal::Header;
use crate::ledger::RunOutcome;
use crate::types::{Evidence, Item, json, text};

/// The one column of a survey that has no fields.
const ANSWER: &str = "answer";

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Survey")]
pub struct Table {
    /// The columns. If the survey had no fields, the only one is `answer`.
    pub fields: Vec<String>,
    /// One for each item, in the order in which they were given.
    pub rows: Vec<Row>,
    /// It is null for a run of an earlier release, which didn't record them.
    pub sources: Option<Sources>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ItemOutcome {
    Found,
    /// What was read doesn't answer for it. There may be sources that were not read.
    NotMentioned,
    /// A source that is named after it was not read whole, or no worker finished with it.
    NotRead,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "SurveyRow")]
pub struct Row {
    pub item: String,
    pub outcome: ItemOutcome,
    /// Why it has a gap, and whatever else to know before relying on it.
    pub notes: Vec<String>,
    /// By field. A field that was not found has no cell.
    pub cells: BTreeMap<String, Cell>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "SurveyCell")]
pub struct Cell {
    pub value: Value,
    pub quote: Option<String>,
    /// The file and the place in it, such as `acme.pdf, page 3`.
    pub source: Option<String>,
    /// The link that `remit evidence` opens.
    pub evidence: Option<String>,
}

/// A string without its quotes, or any other value as JSON.
pub fn unquoted(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// The elements of an array. Any other value has none.
pub fn elements(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn has_key(entry: &Value, field: &Item) -> bool {
    entry["key"].as_str().and_then(|key| key.parse::<Item>().ok()).as_ref() == Some(field)
}

impl Table {
    /// Returns `None` if the run was not a survey.
    pub fn of(header: &Header, outcome: &RunOutcome) -> Option<Self> {
        let results = outcome.output["items"].as_object().filter(|_| outcome.published.is_none())?;
        let facts = outcome.survey.as_deref();
        let maker = RowMaker::new(header, facts);
        // The items that were ordered come first, and then those that tasks claimed along the way.
        let ordered: BTreeSet<_> = header.order.items.iter().collect();
        let names = header.order.items.iter().chain(results.keys().filter(|name| !ordered.contains(name)));
        Some(Self {
            fields: if maker.fields.is_empty() { vec![ANSWER.to_owned()] } else { text::strings(maker.fields) },
            rows: names.map(|name| maker.row(name, results.get(name).unwrap_or(&Value::Null))).collect(),
            sources: facts.map(|facts| facts.sources.clone()),
        })
    }

    /// Such as `3 sources were not read whole`. It is `None` if all were.
    pub fn warning(&self) -> Option<String> {
        self.sources.as_ref()?.warning()
    }

    /// Whether every source was read whole, for every item.
    pub fn is_all_read(&self) -> bool {
        self.warning().is_none() && self.rows.iter().all(|row| row.outcome != ItemOutcome::NotRead)
    }

    /// An outcome in words.
    pub fn label(&self, outcome: ItemOutcome) -> &'static str {
        match outcome {
            ItemOutcome::Found => "found",
            ItemOutcome::NotMentioned if self.sources.as_ref().is_some_and(|sources| sources.unread.is_empty()) => {
                "not mentioned"
            }
            ItemOutcome::NotMentioned => "not mentioned in what was read",
            ItemOutcome::NotRead => "not read",
        }
    }
}

struct RowMaker<'a> {
    header: &'a Header,
    fields: &'a [Item],
    sources: Option<&'a Sources>,
    unread_paths: PathIndex,
    names: ItemNames,
    uncovered: BTreeSet<&'a str>,
}

impl<'a> RowMaker<'a> {
    fn new(header: &'a Header, facts: Option<&'a SurveyFacts>) -> Self {
        let sources = facts.map(|facts| &facts.sources);
        let mut unread_paths = PathIndex::default();
        sources.iter().flat_map(|sources| &sources.unread).for_each(|unread| unread_paths.add(&unread.path));
        let has_unread = sources.is_some_and(|sources| !sources.unread.is_empty());
        let names = if has_unread { ItemNames::new(&header.order.items) } else { ItemNames::default() };
        let uncovered = facts.iter().flat_map(|facts| &facts.uncovered).map(Item::name).collect();
        Self { header, fields: facts.map_or(&[], |facts| &facts.fields), sources, unread_paths, names, uncovered }
    }

    fn row(&self, item: &str, result: &Value) -> Row {
        let (own_unread, _) = self.unread_paths.named_after(&self.names.name(item), |_| true);
        let mut notes = Vec::from_iter(result.get("gap").map(unquoted));
        let mut cells = BTreeMap::new();
        let outcome = if notes.is_empty() {
            cells = self.cells(result, &mut notes);
            notes.extend(result["note"].as_str().filter(|note| !note.is_empty()).map(str::to_owned));
            ItemOutcome::Found
        } else if own_unread.is_empty() && !self.uncovered.contains(item) {
            ItemOutcome::NotMentioned
        } else {
            ItemOutcome::NotRead
        };
        if let Some(sources) = self.sources.filter(|_| !own_unread.is_empty()) {
            let paths = text::list(own_unread.iter().map(|number| &sources.unread[*number].path));
            // That says more than the worker's gap does.
            if outcome == ItemOutcome::NotRead && !self.uncovered.contains(item) {
                notes.clear();
            }
            notes.push(format!("{paths} could not be read whole"));
        }
        Row { item: item.to_owned(), outcome, notes, cells }
    }

    fn cells(&self, result: &Value, notes: &mut Vec<String>) -> BTreeMap<String, Cell> {
        if self.fields.is_empty() {
            return BTreeMap::from([(ANSWER.to_owned(), self.answer(result))]);
        }
        let mut cells = BTreeMap::new();
        let mut missing = Vec::new();
        for field in self.fields {
            match self.field_cell(result, field, notes) {
                Some(cell) => drop(cells.insert(field.to_string(), cell)),
                None => missing.push(field),
            }
        }
        if !missing.is_empty() {
            let warning = self.sources.and_then(Sources::warning).map(|warning| format!("; {warning}"));
            notes.push(format!("nothing found for {}{}", text::list(missing), warning.unwrap_or_default()));
        }
        cells
    }

    /// If the sources disagree, the cell has the value that was ruled for or, with no such ruling, all of them.
    fn field_cell(&self, result: &Value, field: &Item, notes: &mut Vec<String>) -> Option<Cell> {
        let findings: Vec<_> = elements(&result["findings"]).filter(|finding| has_key(finding, field)).collect();
        let first = findings.first()?;
        let Some(dispute) = elements(&result["disputes"]).find(|dispute| has_key(dispute, field)) else {
            return Some(self.cell(first["value"].clone(), first, "quote"));
        };
        let values: Vec<_> = findings.iter().map(|finding| unquoted(&finding["value"])).collect();
        let disagreement = format!("the sources disagree on `{field}`: {}", text::list(text::distinct(&values)));
        let ruling = &dispute["ruling"];
        // A long value was shortened when it was offered as a choice.
        let is_chosen = |value: &String| match ruling["choice"].as_str() {
            Some(choice) => {
                value.trim() == choice || choice.strip_suffix('…').is_some_and(|start| value.trim().starts_with(start))
            }
            None => false,
        };
        Some(match values.iter().position(is_chosen) {
            Some(chosen) => {
                notes.push(format!("{disagreement}; {} ruled", unquoted(&ruling["by"])));
                self.cell(findings[chosen]["value"].clone(), findings[chosen], "quote")
            }
            None => {
                notes.push(format!("{disagreement}; none was chosen, and the quote is for the first"));
                self.cell(format!("disputed: {}", values.join(" / ")).into(), first, "quote")
            }
        })
    }

    /// The worker's answer, or else its best passage, its findings, or all that it returned.
    fn answer(&self, result: &Value) -> Cell {
        let (passage, finding) = (&result["passages"][0], &result["findings"][0]);
        let describe = |finding: &Value| format!("{}: {}", unquoted(&finding["key"]), unquoted(&finding["value"]));
        let value = match result.get("answer").or(passage.get("text")) {
            Some(answer) => answer.clone(),
            None if finding.is_null() => unquoted(result).into(),
            None => elements(&result["findings"]).map(describe).collect::<Vec<_>>().join("; ").into(),
        };
        match (passage, finding) {
            (Value::Null, Value::Null) => {
                let link = json::strings(result).into_iter().find(|text| text.starts_with(Evidence::SCHEME));
                self.cell(value, &serde_json::json!({ "evidence": link }), "quote")
            }
            (Value::Null, _) => self.cell(value, finding, "quote"),
            _ => self.cell(value, passage, "text"),
        }
    }

    /// `support` is a finding or a passage.
    fn cell(&self, value: Value, support: &Value, quote_key: &str) -> Cell {
        let signed =
            support["evidence"].as_str().and_then(|uri| Some((uri, self.header.info.secret.verify(uri).ok()?)));
        Cell {
            value,
            quote: support[quote_key].as_str().filter(|quote| signed.is_some() && !quote.is_empty()).map(str::to_owned),
            source: signed.as_ref().map(|(_, evidence)| evidence.location()),
            evidence: signed.map(|(uri, _)| uri.to_owned()),
        }
    }
}
