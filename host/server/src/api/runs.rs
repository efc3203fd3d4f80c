//! Submitting, listing and reading runs.

use axum::Extension;
use axum::extract::State;
use axum::http::{HeaderMap, header};
use axum::response::{IntoResponse, Response};
use remit_core::summary::{RunStatus, RunSummary};
use remit_core::types::RunId;
use remit_report::result::{RunJson, RunText};
use remit_report::{Place, work};
use remit_store::blocking;
use remit_store::journal::Select;
use remit_store::workspace::Workspace;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{PathOf, QueryOf};
use crate::app::App;
use crate::backend::Journal;
use crate::database::Filter;
use crate::http::{HttpError, Json, StatusCode};
use crate::limits;
use crate::submit::NewRun;
use crate::ticket::{Fault, REMOVED, Ticket};
use crate::tokens::Token;

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Submitted {
    pub run: RunId,
}

pub async fn submit(
    State(app): State<App>,
    Extension(caller): Extension<Token>,
    headers: HeaderMap,
    Json(new): Json<NewRun>,
) -> Result<(StatusCode, Json<Submitted>), HttpError> {
    let key =
        headers.get("idempotency-key").map(|key| key.as_bytes().iter().copied().map(char::from).collect::<String>());
    let run = app.submit(&caller, new, key.as_deref()).await?;
    Ok((StatusCode::ACCEPTED, Json(Submitted { run })))
}

#[derive(Default, Deserialize, JsonSchema)]
pub struct ListQuery {
    /// Only runs with this status.
    pub status: Option<RunStatus>,
    /// Only runs of this repository.
    pub repo: Option<String>,
    /// Only runs that this person submitted.
    pub by: Option<String>,
    /// Only runs whose title or id has this text, in any case.
    pub search: Option<String>,
    /// The `next` of the page before.
    #[schemars(range(max = u32::MAX))]
    pub cursor: Option<u32>,
    /// The most runs on a page. The default is 50.
    #[schemars(range(min = 1, max = limits::MAX_PAGE_ROWS))]
    pub limit: Option<u32>,
}

#[derive(Serialize, JsonSchema)]
pub struct RunList {
    runs: Vec<ListedRun>,
    /// The `cursor` for the next page. It is null on the last.
    next: Option<u32>,
}

#[derive(Serialize, JsonSchema)]
struct ListedRun {
    run: RunId,
    repo: String,
    /// The goal's first line.
    title: String,
    /// The name on the token, or an account such as `github:NAME`.
    by: String,
    /// In milliseconds since 1970.
    submitted: i64,
    status: RunStatus,
    /// The ids of the questions that wait for a person.
    questions: Vec<String>,
    tokens: u64,
    /// It is null if no model has prices.
    cost: Option<f64>,
    branch: Option<String>,
    issue: Option<String>,
    pull_request: Option<String>,
}

pub fn list_tickets(app: &App, query: &ListQuery) -> Result<(Vec<Ticket>, Option<u32>), HttpError> {
    let limit = query.limit.unwrap_or(limits::PAGE_ROWS);
    if !(1..=limits::MAX_PAGE_ROWS).contains(&limit) {
        let hint = format!("give 1 to {}, and follow `next` for more", limits::MAX_PAGE_ROWS);
        return Err(HttpError::new(StatusCode::BAD_REQUEST, format!("a page can't have {limit} runs"), hint));
    }
    let ListQuery { status, repo, by, search, cursor, .. } = query;
    let filter = Filter {
        status: *status,
        repo: repo.as_deref(),
        by: by.as_deref(),
        search: search.as_deref(),
        before: *cursor,
    };
    Ok(app.database.list(&filter, limit)?)
}

pub async fn list(State(app): State<App>, query: QueryOf<ListQuery>) -> Result<Json<RunList>, HttpError> {
    let (tickets, next) = list_tickets(&app, &query?.0)?;
    let listed = |ticket: Ticket| ListedRun {
        pull_request: ticket.pull_url().map(str::to_owned),
        questions: ticket.questions.into_iter().map(|question| question.id).collect(),
        issue: ticket.issue.map(|issue| issue.url),
        run: ticket.run,
        repo: ticket.repo,
        title: ticket.title,
        by: ticket.by,
        submitted: ticket.submitted,
        status: ticket.status,
        tokens: ticket.tokens,
        cost: ticket.cost,
        branch: ticket.branch,
    };
    Ok(Json(RunList { runs: tickets.into_iter().map(listed).collect(), next }))
}

pub async fn get(State(app): State<App>, run: PathOf<String>) -> Result<Json<RunJson>, HttpError> {
    let ticket = app.ticket_to_show(&run?).await?;
    let journal = app.journal(&ticket, Select::Notes)?;
    let was_removed = journal.is_none() && ticket.seen > 0;
    let mut json = match journal {
        Some(Journal { stored, header, history }) => blocking(|| RunJson::new(&stored, &header, &history))?,
        None => RunSummary::without_journal(ticket.run.clone(), ticket.status).into(),
    };
    json.pull_request = ticket.pull_url().map(str::to_owned);
    let summary = &mut json.summary;
    summary.status = ticket.status;
    let fault = ticket.fault.as_ref().map(Fault::sentence).or_else(|| was_removed.then(|| REMOVED.to_owned()));
    summary.reason = summary.reason.take().or(fault);
    summary.branch = summary.branch.take().or(ticket.branch);
    Ok(Json(json))
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct RunResult {
    pub status: RunStatus,
    /// It is null while the run is queued or running, and if it has no journal.
    pub summary: Option<RunText>,
    /// Why the run was refused or is paused.
    pub error: Option<Fault>,
    /// Why its branch, pull request or comment has not reached the forge. The server keeps trying for a day.
    pub delivery_error: Option<Fault>,
    pub pull_request: Option<String>,
}

pub async fn result(State(app): State<App>, run: PathOf<String>) -> Result<Json<RunResult>, HttpError> {
    let ticket = app.ticket_to_show(&run?).await?;
    let describe = |Journal { stored, header, history }| {
        blocking(|| RunText::new(&stored, &header, &history, Place::Server(&app.url)))
    };
    let journal = match ticket.status {
        RunStatus::Queued | RunStatus::Running => None,
        _ => app.journal(&ticket, Select::Notes)?,
    };
    Ok(Json(RunResult {
        status: ticket.status,
        summary: journal.map(describe).transpose()?,
        pull_request: ticket.pull_url().map(str::to_owned),
        error: ticket.fault,
        delivery_error: ticket.delivery.fault,
    }))
}

pub async fn diff(State(app): State<App>, run: PathOf<String>) -> Result<Response, HttpError> {
    patch_of(&app, &run?)
}

pub fn patch_of(app: &App, run: &str) -> Result<Response, HttpError> {
    let patch = |Journal { stored, header, history }| {
        blocking(|| {
            let workspace = Workspace::open_run(&stored)?;
            let work = work::so_far(&header, &history, &workspace)?;
            workspace.patch(work.before, work.after)
        })
    };
    let patch = app.journal(&app.ticket(run)?, Select::Notes)?.map(patch).transpose()?;
    Ok(([(header::CONTENT_TYPE, "text/plain; charset=utf-8")], patch.unwrap_or_default()).into_response())
}
