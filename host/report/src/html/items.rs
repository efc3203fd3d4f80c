//! The section that shows a survey's result for each item.

use maud::{Markup, html};
use remit_core::types::text;
use serde_json::Value;

use super::Page;
use super::widgets::{Tone, badge, plain, prose};
use crate::grouped;
use crate::survey::{elements, unquoted};

const MAX_ITEMS: usize = 2000;

impl Page<'_> {
    pub(super) fn items(&self) -> Option<Markup> {
        let items = self.history.outcome.as_ref()?.output["items"].as_object()?;
        let (gaps, answered): (Vec<_>, Vec<_>) = items.iter().partition(|(_, result)| result.get("gap").is_some());
        Some(html! {
            p class="dim" {
                (text::count(items.len(), "item")) "; " (text::count(gaps.len(), "gap")) ", shown first."
                @if items.len() > MAX_ITEMS {
                    " Only " (grouped(MAX_ITEMS as u64)) " are here; " code { "remit resume" } " prints them all."
                }
            }
            div class="scroll tall" {
                table class="items" {
                    @for (name, result) in gaps.into_iter().chain(answered).take(MAX_ITEMS) {
                        tr { th { (plain(name)) } td { (self.item_result(result)) } }
                    }
                }
            }
        })
    }

    fn item_result(&self, result: &Value) -> Markup {
        let show = |value: &Value| prose(&unquoted(value));
        let known_fields = html! {
            @if let Some(gap) = result.get("gap") { (badge(Tone::Bad, "gap")) " " (show(gap)) }
            @if let Some(answer) = result.get("answer") { div { (show(answer)) } }
            @for passage in elements(&result["passages"]) {
                blockquote { (show(&passage["text"])) }
                (self.all_evidence(&passage["evidence"]))
            }
            @for finding in elements(&result["findings"]) {
                div { (show(&finding["key"])) ": " b { (show(&finding["value"])) } }
                (self.all_evidence(&finding["evidence"]))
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
