//! Answering, telling, cancelling, resuming and swapping.

use axum::Extension;
use axum::extract::State;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{PathOf, QueryOf};
use crate::app::App;
use crate::http::{HttpError, Json, StatusCode};
use crate::steer;
use crate::tokens::Token;

type Done = Result<StatusCode, HttpError>;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Answer {
    /// The question's id, such as `q1`.
    pub question: String,
    /// One of its choices. Leave it out for a question that has none.
    #[serde(default)]
    pub choice: String,
    /// Why, which the team will see. For a question with no choices, this is the answer.
    #[serde(default)]
    pub reason: String,
}

pub async fn answer(
    State(app): State<App>,
    Extension(caller): Extension<Token>,
    run: PathOf<String>,
    Json(answer): Json<Answer>,
) -> Done {
    steer::answer(&app, &app.ticket(&run?)?.run, &caller.name, &answer).await?;
    Ok(StatusCode::NO_CONTENT)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Instruction {
    /// What the team is to know or do, in up to 64 KiB.
    text: String,
}

pub async fn tell(
    State(app): State<App>,
    Extension(caller): Extension<Token>,
    run: PathOf<String>,
    Json(Instruction { text }): Json<Instruction>,
) -> Done {
    steer::tell(&app, &app.ticket(&run?)?.run, &caller.name, &text).await?;
    Ok(StatusCode::NO_CONTENT)
}

#[derive(Deserialize, JsonSchema)]
pub struct Cancellation {
    /// Why, which is recorded after the person's name.
    reason: Option<String>,
}

pub async fn cancel(
    State(app): State<App>,
    Extension(caller): Extension<Token>,
    run: PathOf<String>,
    query: QueryOf<Cancellation>,
) -> Done {
    let reason = query?.0.reason.unwrap_or_default();
    steer::cancel(&app, &app.ticket(&run?)?.run, &caller.name, &reason).await?;
    Ok(StatusCode::NO_CONTENT)
}

pub async fn resume(State(app): State<App>, run: PathOf<String>) -> Done {
    steer::resume(&app, &app.ticket(&run?)?.run).await?;
    Ok(StatusCode::NO_CONTENT)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Swap {
    /// One of the run's roles that holds `verdict`.
    pub role: String,
    /// One of the `verifiers` of `/v1/repos`.
    pub component: String,
}

pub async fn swap(
    State(app): State<App>,
    Extension(caller): Extension<Token>,
    run: PathOf<String>,
    Json(Swap { role, component }): Json<Swap>,
) -> Done {
    steer::swap(&app, &app.ticket(&run?)?.run, &caller.name, &role, &component).await?;
    Ok(StatusCode::NO_CONTENT)
}
