//! What the server says of itself: its health, its metrics, and what it was given to serve.

use std::fmt::{Display, Write};

use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use remit_core::types::lock;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::app::App;
use crate::backend::Phase;
use crate::http::{HttpError, Json, StatusCode};
use crate::ticket::STATUSES;

#[derive(Serialize, JsonSchema)]
pub struct Health {
    /// Always `ok`.
    status: &'static str,
}

/// Anyone may ask, so an error gives no detail.
pub async fn health(State(app): State<App>) -> Result<Json<Health>, HttpError> {
    let unwell =
        |message| Err(HttpError::new(StatusCode::SERVICE_UNAVAILABLE, message, "see the server's log").retry_after(5));
    if app.phase() != Phase::Serving {
        return unwell("the server is stopping");
    }
    if let Err(error) =
        app.database.check().and_then(|()| app.fleet.as_ref().map_or(Ok(()), |fleet| fleet.check_format()))
    {
        tracing::error!("can't read the database: {error:#}");
        return unwell("the server can't read its database");
    }
    Ok(Json(Health { status: "ok" }))
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Offer {
    pub repos: Vec<String>,
    /// The names of the components that an admin may swap in.
    pub verifiers: Vec<String>,
}

pub async fn offer(State(app): State<App>) -> Json<Offer> {
    Json(Offer {
        repos: app.repos.keys().cloned().collect(),
        verifiers: app.settings.verifiers.keys().cloned().collect(),
    })
}

/// Metrics in Prometheus's text format. No label is outside text, so none needs escaping.
#[derive(Default)]
struct Metrics(String);

impl Metrics {
    fn add<V: Display>(&mut self, kind: &str, name: &str, help: &str, samples: impl IntoIterator<Item = (String, V)>) {
        writeln!(self.0, "# HELP remit_{name} {help}\n# TYPE remit_{name} {kind}").ok();
        for (labels, value) in samples {
            writeln!(self.0, "remit_{name}{labels} {value}").ok();
        }
    }

    fn add_one(&mut self, kind: &str, name: &str, help: &str, value: impl Display) {
        self.add(kind, name, help, [(String::new(), value)]);
    }
}

pub async fn metrics(State(app): State<App>) -> Result<impl IntoResponse, HttpError> {
    let counts = app.database.count_by_status()?;
    let runs = STATUSES.map(|status| {
        let count = counts.iter().find(|(name, _)| *name == status.name()).map_or(0, |(_, count)| *count);
        (format!("{{status=\"{}\"}}", status.name()), count)
    });
    let waiting = app.database.needing_a_person()?;
    let responses =
        lock(&app.responses).clone().into_iter().map(|(code, count)| (format!("{{code=\"{code}\"}}"), count));
    let (tokens, cost) = app.database.total_usage()?;

    let mut metrics = Metrics::default();
    metrics.add("gauge", "runs", "Runs, by their status.", runs);
    if app.fleet.is_none() {
        metrics.add_one("gauge", "workers", "How many runs can be driven at once.", app.settings.workers);
    }
    let questions: usize = waiting.iter().map(|ticket| ticket.questions.len()).sum();
    metrics.add_one("gauge", "questions", "Questions that wait for a person.", questions);
    let paused = waiting.iter().filter(|ticket| ticket.is_paused()).count();
    metrics.add_one("gauge", "paused_runs", "Runs that a fault has paused.", paused);
    let undelivered = waiting.iter().filter(|ticket| ticket.delivery.fault.is_some()).count();
    metrics.add_one("gauge", "undelivered_runs", "Runs whose news has not reached the forge.", undelivered);
    metrics.add_one(
        "gauge",
        "pending_webhooks",
        "Webhooks that wait to be acted on.",
        app.database.count_pending_webhooks()?,
    );
    metrics.add_one("counter", "model_tokens_total", "The tokens that all runs have used.", tokens);
    metrics.add_one("counter", "model_cost_total", "What those cost, where their models have prices.", cost);
    metrics.add("counter", "http_responses_total", "Responses, by their status code.", responses);
    Ok(([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], metrics.0))
}
