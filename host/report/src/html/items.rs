//! The sections that show a survey's table, and the sources that it couldn't read.
//!
//! The report has no scripts, so its table is sorted by its style sheet. Each row has its rank by every column as a
//! variable, and the radio button that is checked picks the variable that orders the rows.

use std::cmp::Ordering;

use maud::{Markup, PreEscaped, html};
use remit_core::survey::{Cell, ItemOutcome, Row, Table, elements, unquoted};
use serde_json::Value;

use super::Page;
use super::widgets::{Tone, badge, code, plain, prose};
use crate::grouped;
use crate::survey::counts;

const MAX_ITEMS: usize = 2000;

/// Whether a table can be sorted. That takes inline styles, which the server's pages forbid.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Sorting {
    ByHeadings,
    None,
}

impl Page<'_> {
    pub(super) fn items(&self, table: &Table, sorting: Sorting) -> Markup {
        let mut rows: Vec<_> = table.rows.iter().collect();
        if rows.len() > MAX_ITEMS {
            rows.sort_by_key(|row| row.outcome == ItemOutcome::Found);
            rows.truncate(MAX_ITEMS);
        }
        let headings: Vec<_> =
            ["item"].into_iter().chain(table.fields.iter().map(String::as_str)).chain(["outcome"]).collect();
        let is_sortable = sorting == Sorting::ByHeadings;
        let ranks = if is_sortable { ranks(table, &rows) } else { Vec::new() };
        html! {
            p class="dim" {
                (counts(table, "; ")) "."
                @if is_sortable { " Click a heading to sort by it, and again to reverse." }
                @if table.rows.len() > MAX_ITEMS {
                    " Only " (grouped(MAX_ITEMS as u64)) " are here, with the gaps first; " code { "remit resume --output FILE" } " writes them all."
                }
            }
            @if let Some(warning) = table.warning() {
                p class="notice" { a href="#unread" { (warning) } ", so what was not found may be there." }
            }
            @if is_sortable { style { (PreEscaped(sorting_rules(headings.len()))) } }
            div class="scroll tall" {
                table class="items" {
                    thead { tr { @for (column, heading) in headings.iter().enumerate() {
                        th scope="col" { @if is_sortable { (sort_buttons(column, heading)) } @else { (plain(heading)) } }
                    } } }
                    tbody { @for (index, row) in rows.iter().enumerate() {
                        tr style=[ranks.get(index)] { (self.row(table, row)) }
                    } }
                }
            }
        }
    }

    fn row(&self, table: &Table, row: &Row) -> Markup {
        let tone = match row.outcome {
            ItemOutcome::Found => Tone::Good,
            ItemOutcome::NotMentioned => Tone::Plain,
            ItemOutcome::NotRead => Tone::Bad,
        };
        let outcome = self.history.outcome.as_ref();
        let has_fields =
            outcome.and_then(|outcome| outcome.survey.as_ref()).is_some_and(|survey| !survey.fields.is_empty());
        let whole = outcome.filter(|_| !has_fields && row.outcome == ItemOutcome::Found);
        html! {
            th scope="row" { (plain(&row.item)) }
            @if let Some(outcome) = whole {
                td { (self.item_result(&outcome.output["items"][&row.item])) }
            } @else {
                @for field in &table.fields { td { @if let Some(cell) = row.cells.get(field) { (self.cell(cell)) } } }
            }
            td {
                (badge(tone, table.label(row.outcome)))
                @for note in &row.notes { div class="dim" { (prose(note)) } }
            }
        }
    }

    fn cell(&self, cell: &Cell) -> Markup {
        let value = unquoted(&cell.value);
        html! {
            div { (prose(&value)) }
            @if let Some(uri) = &cell.evidence { (self.quoted_evidence(uri, cell.quote.as_deref())) }
        }
    }

    /// All that a worker returned for an item, in a survey that has no fields.
    fn item_result(&self, result: &Value) -> Markup {
        let show = |value: &Value| prose(&unquoted(value));
        let known_fields = html! {
            @if let Some(answer) = result.get("answer") { div { (show(answer)) } }
            @for passage in elements(&result["passages"]) {
                blockquote { (show(&passage["text"])) }
                (self.all_evidence(&passage["evidence"]))
            }
            @for finding in elements(&result["findings"]) {
                div { (show(&finding["key"])) ": " b { (show(&finding["value"])) } }
                @if let Some(uri) = finding["evidence"].as_str() { (self.quoted_evidence(uri, finding["quote"].as_str())) }
            }
            @for dispute in elements(&result["disputes"]) {
                div {
                    (badge(Tone::Plain, "disputed")) " on " (show(&dispute["key"]))
                    ": ruled " b { (show(&dispute["ruling"]["choice"])) }
                }
            }
        };
        // A custom team's results may have none of those fields, so they are shown whole.
        if known_fields.0.is_empty() {
            html! { (show(result)) (self.all_evidence(result)) }
        } else {
            known_fields
        }
    }
}

/// Every source that was not read whole, however many there are.
pub(super) fn unread(table: &Table) -> Option<Markup> {
    let sources = table.sources.as_ref().filter(|sources| !sources.unread.is_empty())?;
    Some(html! {
        p class="dim" { (grouped(sources.read as u64)) " others were read whole. Any part of these that could be read was used." }
        div class="scroll tall" {
            table {
                tr { th { "Source" } th { "Cause" } th { "Detail" } th { "What to do" } }
                @for unread in &sources.unread {
                    tr { td { (code(&unread.path)) } td { (unread.flaw.cause) } td { (plain(&unread.flaw.detail)) } td { (unread.flaw.cause.remedy()) } }
                }
            }
        }
    })
}

/// Two radio buttons, each with the heading as its label. The style sheet shows the label of the one to check next.
fn sort_buttons(column: usize, heading: &str) -> Markup {
    html! {
        @for direction in ["up", "down"] {
            input type="radio" name="sort" class=(direction) id={ (direction) (column) };
        }
        @for direction in ["up", "down"] {
            label class=(direction) for={ (direction) (column) } { (plain(heading)) }
        }
    }
}

fn sorting_rules(columns: usize) -> String {
    let mut rules = format!(
        ".items {{ display: grid; grid-template-columns: minmax(8rem, 1fr) repeat({}, minmax(11rem, 2fr)); }}\n",
        columns - 1
    );
    rules += ".items :is(thead, tbody) { display: contents; }\n";
    rules += ".items tr { display: grid; grid-column: 1 / -1; grid-template-columns: subgrid; }\n";
    for column in 0..columns {
        for direction in ["up", "down"] {
            rules += &format!(
                ".items:has(#{direction}{column}:checked) tbody tr {{ order: var(--{direction}{column}); }}\n"
            );
        }
    }
    rules
}

/// What a row is sorted by in one column: the number that the cell starts with, if any, and then its text.
struct SortKey(Option<f64>, String);

impl SortKey {
    fn of(text: &str) -> Self {
        let start = text.trim_start_matches(['$', '€', '£', '¥', ' ']);
        let digits: String =
            start.chars().take_while(|c| c.is_ascii_digit() || "-.,".contains(*c)).filter(|c| *c != ',').collect();
        Self(digits.trim_end_matches(['.', '-']).parse().ok(), text.to_lowercase())
    }

    fn compare(&self, other: &Self) -> Ordering {
        let number = |key: &Self| key.0.unwrap_or(f64::INFINITY);
        number(self).total_cmp(&number(other)).then_with(|| self.1.cmp(&other.1))
    }
}

/// For each row, its ranks as a `style`. An empty cell comes last in both directions.
fn ranks(table: &Table, rows: &[&Row]) -> Vec<String> {
    let texts_of = |row: &&Row| -> Vec<_> {
        let values = table.fields.iter().map(|field| row.cells.get(field).map(|cell| unquoted(&cell.value)));
        [Some(row.item.clone())].into_iter().chain(values).chain([Some(table.label(row.outcome).to_owned())]).collect()
    };
    let texts: Vec<_> = rows.iter().map(texts_of).collect();
    let mut styles = vec![String::new(); rows.len()];
    for column in 0..table.fields.len() + 2 {
        let key_of =
            |(index, texts): (usize, &Vec<Option<String>>)| Some((SortKey::of(texts[column].as_ref()?), index));
        let mut sorted: Vec<_> = texts.iter().enumerate().filter_map(key_of).collect();
        sorted.sort_by(|one, other| one.0.compare(&other.0));
        let mut ranks = vec![(rows.len(), rows.len()); rows.len()];
        for (rank, (_, index)) in sorted.iter().enumerate() {
            ranks[*index] = (rank, sorted.len() - 1 - rank);
        }
        for (style, (up, down)) in styles.iter_mut().zip(ranks) {
            *style += &format!("--up{column}:{up};--down{column}:{down};");
        }
    }
    styles
}
