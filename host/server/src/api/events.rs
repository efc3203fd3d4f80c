//! Following a run by long polling. A client that loses its connection asks again with the same cursor.

use std::collections::VecDeque;
use std::time::Duration;

use axum::extract::State;
use remit_core::summary::RunStatus;
use remit_core::types::RunId;
use remit_report::startup::Message;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::sync::broadcast::Receiver;
use tokio::time::Instant;

use super::{PathOf, QueryOf};
use crate::app::App;
use crate::backend::Phase;
use crate::http::{HttpError, Json, StatusCode};
use crate::limits;

/// Events come in bursts, and waiting this long makes one answer of each.
const GATHER_TIME: Duration = Duration::from_millis(20);
/// How often a run is read again in a fleet, where an announcement can be lost.
const RECHECK_INTERVAL: Duration = Duration::from_secs(2);

#[derive(Deserialize, JsonSchema)]
pub struct EventQuery {
    /// The `cursor` of the page before. The default is the run's start.
    #[schemars(range(max = u32::MAX))]
    cursor: Option<u32>,
    /// How many seconds to wait for an event, if the run is queued or running and has no new one. The default is 0.
    #[schemars(range(max = limits::WAIT_SECONDS))]
    wait: Option<u32>,
    /// How many messages of `startup` the caller has had. Without this, none are given.
    #[schemars(range(max = u32::MAX))]
    startup: Option<u32>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct EventPage {
    /// Up to 1,024 events, each as a line of `remit log --json`.
    pub events: Vec<Value>,
    /// What to ask with next.
    pub cursor: u64,
    /// The run's status before these were read. Unless it is `queued` or `running`, a page with no events is the last.
    pub status: RunStatus,
    /// What has happened outside the journal, such as setup and the checks on the base.
    pub startup: Vec<Message>,
}

pub async fn follow(
    State(app): State<App>,
    run: PathOf<String>,
    query: QueryOf<EventQuery>,
) -> Result<Json<EventPage>, HttpError> {
    let (run, query) = (app.ticket(&run?)?.run, query?.0);
    let wait = query.wait.unwrap_or(0);
    if wait > limits::WAIT_SECONDS {
        let hint = format!("give up to {}, and ask again", limits::WAIT_SECONDS);
        return Err(HttpError::new(StatusCode::BAD_REQUEST, format!("a request can't wait {wait} seconds"), hint));
    }
    let deadline = Instant::now() + Duration::from_secs(wait.into());
    loop {
        let changes = app.changes.subscribe();
        let page = read_page(&app, &run, &query).await?;
        if !page.events.is_empty() || !page.startup.is_empty() || !page.status.is_active() {
            return Ok(Json(page));
        }
        tokio::select! {
            () = change_to(&run, changes) => tokio::time::sleep(GATHER_TIME).await,
            () = tokio::time::sleep(RECHECK_INTERVAL), if app.fleet.is_some() => {}
            () = tokio::time::sleep_until(deadline) => return Ok(Json(page)),
            () = app.reach(Phase::Stopping) => return Ok(Json(page)),
        }
    }
}

/// A receiver that has fallen behind may have missed it, so that counts too.
async fn change_to(run: &RunId, mut changes: Receiver<RunId>) {
    while changes.recv().await.is_ok_and(|changed| changed != *run) {}
}

async fn read_page(app: &App, run: &RunId, query: &EventQuery) -> Result<EventPage, HttpError> {
    let status = app.ticket_to_show(run.as_str()).await?.status;
    let since = query.cursor.unwrap_or(0).into();
    let mut events = VecDeque::new();
    if app.stored(run)?.is_some() {
        match async { app.host.open(run.as_str()).await?.events_so_far(since) }.await {
            // A run that is refused is removed.
            Err(_) if app.stored(run)?.is_none() => {}
            read => events = read?,
        }
    }
    // These are read last, so that none comes after an event that followed it.
    let startup = query.startup.map(|had| app.database.startup_messages(run, had)).transpose()?;
    Ok(EventPage {
        cursor: events.back().map_or(since, |event| event.seq()),
        events: events.iter().map(|event| event.json()).collect(),
        status,
        startup: startup.unwrap_or_default(),
    })
}
