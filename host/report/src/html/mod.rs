//! Renders a run as one self-contained HTML page, which has no scripts or fonts and makes no requests. The server's pages
//! are made of the same parts, and allow no `style` attribute.
//!
//! `maud` escapes everything that is put into the markup. Text from outside also goes through [`text::escape`], which
//! spells out control characters. As a second defence, the page's content security policy forbids scripts.

mod checks;
mod comments;
mod diff;
mod items;
mod outcome;
mod question;
mod sequence;
mod tables;
mod tasks;
pub mod widgets;

use anyhow::Result;
use maud::{DOCTYPE, Markup, PreEscaped, Render, html};
use remit_core::journal::Header;
use remit_core::survey::Table;
use remit_core::types::{Evidence, json, text};
use remit_store::workspace::Workspace;
use serde_json::Value;

pub use self::diff::render_patch;
use self::items::Sorting;
use super::History;

/// The most rows that one table or diagram shows. The rest are only counted.
const MAX_ROWS: usize = 200;
/// The most pieces of evidence that are shown for one value.
const MAX_EVIDENCE: usize = 8;
const EXCERPT_BYTES: usize = 3000;

pub const STYLE: &str = include_str!("page.css");

/// One part of a run's page.
pub struct Section {
    pub id: &'static str,
    pub title: &'static str,
    pub body: Markup,
}

impl Render for Section {
    fn render(&self) -> Markup {
        html! { section id=(self.id) { h2 { (self.title) } (self.body) } "\n" }
    }
}

/// A link to each section.
pub fn contents(sections: &[Section]) -> Markup {
    html! {
        nav id="contents" class="contents" aria-label="Sections" {
            @for section in sections { a href={ "#" (section.id) } { (section.title) } }
        }
    }
}

/// Everything that the page is made from.
pub struct Page<'a> {
    pub header: &'a Header,
    pub history: &'a History,
    pub workspace: &'a Workspace,
}

impl Page<'_> {
    /// The sections, for a page of the server's. One with nothing to show is left out.
    pub fn sections(&self) -> Result<Vec<Section>> {
        self.sections_with(Sorting::None)
    }

    fn sections_with(&self, sorting: Sorting) -> Result<Vec<Section>> {
        let table = self.history.outcome.as_ref().and_then(|outcome| Table::of(self.header, outcome));
        let sections = [
            ("questions", "Questions", self.questions()),
            ("items", "Items", table.as_ref().map(|table| self.items(table, sorting))),
            ("unread", "Sources not read whole", table.as_ref().and_then(items::unread)),
            ("comments", "Comments", self.comments()?),
            ("diff", "Diff", self.diff()?),
            ("tasks", "Tasks", (!self.history.tasks.is_empty()).then(|| self.tasks())),
            ("checks", "Checks", self.checks(usize::MAX)),
            ("verdicts", "Verdicts", self.verdicts()),
            ("gate", "Gate", self.gate()),
            ("envelopes", "Hand-offs and envelopes", self.sequence()),
            ("denials", "Denials", self.denials()),
            ("roles", "Roles and cost", self.roles()),
        ];
        Ok(sections.into_iter().filter_map(|(id, title, body)| Some(Section { id, title, body: body? })).collect())
    }

    /// The whole HTML document.
    pub fn render(&self) -> Result<String> {
        let sections = self.sections_with(Sorting::ByHeadings)?;
        let page = html! {
            (DOCTYPE) "\n"
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    title { (super::title_of(&self.header.info.goal, 80)) " · Remit" }
                    style { (PreEscaped(STYLE)) }
                }
                "\n"
                body {
                    main {
                        header { (self.status()) (widgets::heading(&self.header.info.goal)) (self.facts()) }
                        (contents(&sections))
                        "\n"
                        @for section in &sections { (section) }
                    }
                }
            }
            "\n"
        };
        Ok(page.into_string())
    }

    /// A piece of evidence that expands in place. A link that this run did not sign shows nothing.
    fn evidence(&self, uri: &str) -> Markup {
        self.quoted_evidence(uri, None)
    }

    /// Likewise, showing the words that were quoted from it, if any, above the lines that they are in.
    fn quoted_evidence(&self, uri: &str, quote: Option<&str>) -> Markup {
        let Ok(evidence) = self.header.info.secret.verify(uri) else { return html! {} };
        let content = match self.workspace.evidence(&evidence) {
            Ok(whole) => String::from_utf8_lossy(&evidence.cited_lines(&whole)).replace("\r\n", "\n"),
            Err(error) => format!("{error:#}"),
        };
        let content = text::head_and_tail(&content, EXCERPT_BYTES);
        match quote.filter(|quote| quote.trim() != content.trim()) {
            Some(quote) => widgets::excerpt(
                &evidence.location(),
                &format!("“{}”\n\n{content}", text::head_and_tail(quote, EXCERPT_BYTES)),
            ),
            None => widgets::excerpt(&evidence.location(), &content),
        }
    }

    /// The evidence that is linked from anywhere inside `value`.
    fn all_evidence(&self, value: &Value) -> Markup {
        let mut uris = json::strings(value);
        uris.retain(|text| text.starts_with(Evidence::SCHEME));
        uris.dedup();
        html! {
            @for uri in uris.into_iter().take(MAX_EVIDENCE) { (self.evidence(uri)) }
        }
    }
}
