//! The forms that do something to a run. Each leads back to the view that it was on.

use axum::Extension;
use axum::extract::State;
use axum::response::Redirect;
use remit_core::ledger::CommandRejected;
use remit_store::journal::Select;
use serde::Deserialize;

use super::FormOf;
use super::session::go_to;
use crate::api::{Answer, PathOf};
use crate::app::App;
use crate::http::HttpError;
use crate::steer;
use crate::tokens::Token;

type Done = Result<Redirect, HttpError>;

/// The fields of all these forms.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Fields {
    back: String,
    text: String,
    question: String,
    /// The place of a choice among its question's.
    choice: Option<usize>,
    role: String,
    component: String,
}

impl Fields {
    fn text(&self) -> String {
        self.text.replace("\r\n", "\n")
    }
}

pub async fn answer(
    State(app): State<App>,
    Extension(token): Extension<Token>,
    run: PathOf<String>,
    form: FormOf<Fields>,
) -> Done {
    let (ticket, form) = (app.ticket(&run?)?, form?);
    let journal = app.journal(&ticket, Select::Notes)?;
    let asked = journal.iter().flat_map(|journal| journal.history.questions()).find(|open| open.id == form.question);
    let asked = asked.ok_or_else(|| CommandRejected::NoSuchQuestion { question: form.question.clone() })?;
    let choice = form.choice.and_then(|index| asked.choices.get(index)).cloned().unwrap_or_default();
    steer::answer(&app, &ticket.run, &token.name, &Answer { question: asked.id.clone(), choice, reason: form.text() })
        .await?;
    Ok(go_to(&form.back))
}

pub async fn tell(
    State(app): State<App>,
    Extension(token): Extension<Token>,
    run: PathOf<String>,
    form: FormOf<Fields>,
) -> Done {
    let (run, form) = (app.ticket(&run?)?.run, form?);
    steer::tell(&app, &run, &token.name, &form.text()).await?;
    Ok(go_to(&form.back))
}

pub async fn cancel(
    State(app): State<App>,
    Extension(token): Extension<Token>,
    run: PathOf<String>,
    form: FormOf<Fields>,
) -> Done {
    let (run, form) = (app.ticket(&run?)?.run, form?);
    steer::cancel(&app, &run, &token.name, &form.text()).await?;
    Ok(go_to(&form.back))
}

pub async fn resume(State(app): State<App>, run: PathOf<String>, form: FormOf<Fields>) -> Done {
    let (run, form) = (app.ticket(&run?)?.run, form?);
    steer::resume(&app, &run).await?;
    Ok(go_to(&form.back))
}

pub async fn swap(
    State(app): State<App>,
    Extension(token): Extension<Token>,
    run: PathOf<String>,
    form: FormOf<Fields>,
) -> Done {
    let (run, form) = (app.ticket(&run?)?.run, form?);
    steer::swap(&app, &run, &token.name, &form.role, &form.component).await?;
    Ok(go_to(&form.back))
}
