//! A run's result, as `remit run` prints it with and without `--json`.

use anyhow::Result;
use remit_core::journal::Header;
use remit_core::summary::RunSummary;
use remit_core::survey::Table;
use remit_core::types::text;
use remit_store::storage::RunRef;
use remit_store::workspace::Workspace;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{History, Place, review, summary, survey};

/// How a run stands.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Run")]
pub struct RunJson {
    #[serde(flatten)]
    pub summary: RunSummary,
    /// For a review, the branch and each verifier's verdict on it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub review: Option<Value>,
    /// The address of its pull request, if it has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pull_request: Option<String>,
}

impl RunJson {
    pub fn new(stored: &RunRef, header: &Header, history: &History) -> Result<Self> {
        let review = review::json(header, history, || Workspace::open_run(stored))?;
        Ok(Self { review, ..RunSummary::new(header, history).into() })
    }
}

impl From<RunSummary> for RunJson {
    fn from(summary: RunSummary) -> Self {
        Self { summary, review: None, pull_request: None }
    }
}

/// A run's result in words.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
pub struct RunText {
    /// The summary or, for a survey, the document.
    pub text: String,
    /// For a survey, how it ended. This is no part of the document.
    pub footer: Option<String>,
}

impl RunText {
    pub fn new(stored: &RunRef, header: &Header, history: &History, place: Place) -> Result<Self> {
        if let Some(outcome) = &history.outcome
            && let Some(table) = Table::of(header, outcome)
        {
            let reason = if outcome.reason.is_empty() {
                String::new()
            } else {
                format!(" ({})", text::one_line(&outcome.reason.to_string(), 1000))
            };
            let warning = table.warning().map(|warning| format!(", but {warning}")).unwrap_or_default();
            let footer =
                format!("Status: {}{reason}{warning}. Took {}.", outcome.status, summary::took(history, history.now));
            return Ok(Self { text: survey::markdown(header, &table, &outcome.output["items"]), footer: Some(footer) });
        }
        let is_unmerged_review = header.reviewed.is_some() && history.landed.is_empty();
        let mut parts = if is_unmerged_review { review::failing_output(stored)? } else { Vec::new() };
        parts.push(summary::text(header, history, &Workspace::open_run(stored)?, place)?);
        Ok(Self { text: parts.join("\n"), footer: None })
    }
}
