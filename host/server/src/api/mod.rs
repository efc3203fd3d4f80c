//! The `/v1` API.

mod commands;
mod events;
mod monitoring;
mod route;
mod runs;
mod webhooks;

use std::sync::LazyLock;

use axum::extract::rejection::{PathRejection, QueryRejection};
use axum::extract::{Path, Query};
use axum::{Router, routing};
pub use commands::Answer;
pub use events::EventPage;
pub use monitoring::Offer;
use remit_report::result::RunJson;
use route::{Access, Route};
pub use runs::{ListQuery, RunResult, Submitted, list_tickets, patch_of};
use serde_json::{Value, json};

use crate::app::App;
use crate::http::{HttpError, Json, StatusCode};
use crate::limits;
use crate::submit::NewRun;
use crate::tokens::Scope;

// A handler takes these and applies `?`, so that a malformed request gets an error in the API's own form.
pub type PathOf<T> = Result<Path<T>, PathRejection>;
pub type QueryOf<T> = Result<Query<T>, QueryRejection>;

const TOO_LATE: &str = "The run can't take this as it stands, as when it has ended.";

fn routes() -> Vec<Route> {
    let [read, submit, answer, admin] = [Scope::Read, Scope::Submit, Scope::Answer, Scope::Admin].map(Access::Token);
    let idempotency_key = json!({
        "name": "Idempotency-Key",
        "in": "header",
        "description": "The same person sending the same ticket with the same key gets the same run.",
        "schema": { "type": "string", "minLength": 1, "maxLength": limits::KEY_CHARACTERS },
    });
    vec![
        Route::post("/v1/runs", submit, runs::submit)
            .about("submit", "Put a ticket in the queue")
            .header(idempotency_key)
            .body::<NewRun>()
            .gives::<Submitted>(202, "The ticket is stored.")
            .fails(404, "The server has no such repository, or no such run to follow.")
            .fails(409, "The key was used for another ticket, or the run to follow has not ended.")
            .fails(502, "The forge didn't give the issue.")
            .fails(503, "The server is stopping, or can't reach its database."),
        Route::get("/v1/runs", read, runs::list)
            .about("list", "List runs, the newest first")
            .query::<ListQuery>()
            .gives::<runs::RunList>(200, "One page."),
        Route::get("/v1/runs/{run}", read, runs::get)
            .about("get", "Get a run, as `remit run --json` prints it")
            .gives::<RunJson>(200, "The run."),
        Route::get("/v1/runs/{run}/result", read, runs::result)
            .about("result", "Get a run's summary in words, with any fault that stopped it")
            .gives::<RunResult>(200, "What `remit run` prints."),
        Route::get("/v1/runs/{run}/events", read, events::follow)
            .about("events", "Follow a run's events from a cursor")
            .query::<events::EventQuery>()
            .gives::<EventPage>(200, "The next events."),
        Route::get("/v1/runs/{run}/diff", read, runs::diff)
            .about("diff", "Get a run's changes so far")
            .gives_text("A patch that `git apply` takes. It is empty if nothing has changed."),
        Route::post("/v1/runs/{run}/answer", answer, commands::answer)
            .about("answer", "Answer a question, as the token's person")
            .body::<Answer>()
            .gives_nothing("The journal has the answer, and the run goes on.")
            .fails(409, TOO_LATE),
        Route::post("/v1/runs/{run}/tell", submit, commands::tell)
            .about("tell", "Give a run an instruction")
            .body::<commands::Instruction>()
            .gives_nothing("The run has it.")
            .fails(409, TOO_LATE),
        Route::post("/v1/runs/{run}/cancel", submit, commands::cancel)
            .about("cancel", "End a run for good; or, for an ended one that has not reached the forge, give that up")
            .query::<commands::Cancellation>()
            .gives_nothing("The run is cancelled.")
            .fails(409, TOO_LATE),
        Route::post("/v1/runs/{run}/resume", submit, commands::resume)
            .about("resume", "Go on with a run that a fault has paused, or that has not reached the forge")
            .gives_nothing("The run is in the queue, the forge has been tried again, or nothing was needed."),
        Route::post("/v1/runs/{run}/swap", admin, commands::swap)
            .about("swap", "Give a verifier one of the components that the operator listed")
            .body::<commands::Swap>()
            .gives_nothing("No change lands until the new component has approved it.")
            .fails(409, TOO_LATE),
        Route::get("/v1/repos", read, monitoring::offer)
            .about("repos", "List the repositories, and the verifiers that can be swapped in")
            .gives::<Offer>(200, "What the operator gave the server."),
        Route::post("/v1/webhooks/{repo}", Access::Webhook, webhooks::receive)
            .about("webhook", "Take an event from the repository's forge, signed with REMIT_WEBHOOK_SECRET")
            .gives::<webhooks::Receipt>(202, "What came of it."),
        Route::get("/v1/metrics", read, monitoring::metrics)
            .about("metrics", "Get metrics for Prometheus")
            .gives_text("Prometheus's text format."),
        Route::get("/v1/health", Access::Anyone, monitoring::health)
            .about("health", "See whether the server takes tickets")
            .gives::<monitoring::Health>(200, "It does.")
            .fails(503, "It is stopping, or can't read its database."),
        Route::get("/v1/openapi.json", Access::Anyone, document)
            .about("openapi", "Get this document")
            .gives::<serde_json::Map<String, Value>>(200, "The document."),
    ]
}

pub fn router(app: &App) -> Router<App> {
    let add = |router: Router<App>, route: Route| router.route(route.path, route.into_handler(app));
    let hint = "/v1/openapi.json lists the routes";
    let no_route = HttpError::new(StatusCode::NOT_FOUND, "the API has no such route", hint);
    let no_method = HttpError::new(StatusCode::METHOD_NOT_ALLOWED, "the route has no such method", hint);
    let router = routes().into_iter().fold(Router::new(), add).method_not_allowed_fallback(no_method);
    router.route("/v1/{*rest}", routing::any(no_route))
}

async fn document() -> Json<&'static Value> {
    static DOCUMENT: LazyLock<Value> = LazyLock::new(|| route::openapi_document(&routes()));
    Json(&DOCUMENT)
}
