//! The form for a new ticket, or for a follow-up.

use axum::Extension;
use axum::extract::State;
use axum::response::{Redirect, Response};
use maud::html;
use remit_core::types::{Digest, json};
use remit_report::html::widgets::prose;
use serde::Deserialize;

use super::FormOf;
use super::layout::{Tab, Updates, View, Viewer};
use crate::api::QueryOf;
use crate::app::App;
use crate::http::HttpError;
use crate::submit::NewRun;
use crate::tokens::{Token, new_secret};

#[derive(Deserialize)]
pub struct Start {
    /// A run to carry on from.
    from: Option<String>,
    /// A run whose goal to begin with.
    like: Option<String>,
}

pub async fn show(viewer: Viewer, start: QueryOf<Start>) -> Result<Response, HttpError> {
    let app = &viewer.app;
    let Start { from, like } = start?.0;
    let [from, like] = [from, like].map(|run| run.map(|run| app.ticket(&run)).transpose());
    let (from, like) = (from?, like?);
    let goal = like.as_ref().map(|like| app.database.work(&like.run)).transpose()?.and_then(|work| work.goal);
    let title = if from.is_some() { "Follow up" } else { "New ticket" };
    let body = html! {
        h1 { (title) }
        form class="stack ticket" method="post" action="/runs/new" data-inline {
            // With this, a form that is sent twice makes one run.
            input type="hidden" name="key" value=(new_secret()?);
            @if let Some(from) = &from {
                p { "This carries on the work of " a href={ "/runs/" (from.run) } { (prose(&from.title)) } "." }
                input type="hidden" name="from" value=(from.run);
                input type="hidden" name="repo" value=(from.repo);
            } @else {
                label for="repo" { "Repository" }
                select id="repo" name="repo" {
                    @for name in app.repos.keys() { option selected[like.as_ref().is_some_and(|like| like.repo == *name)] { (name) } }
                }
            }
            label for="goal" { "What is to be done?" }
            textarea id="goal" name="goal" rows="10" required autofocus aria-describedby="advice" { (goal.unwrap_or_default()) }
            p id="advice" class="dim" { "The first line is the title. Say what happens now, and what should happen instead." }
            @if from.as_ref().is_some_and(|from| from.wants_pull) {
                input type="hidden" name="pr" value="on";
                p class="dim" { "Like that run's work, this goes into a pull request." }
            } @else if app.repos.values().any(|repo| repo.forge().is_some()) {
                label class="inline" { input type="checkbox" name="pr" checked; " Open a pull request, if the repository is on a forge" }
            }
            details {
                summary { "More" }
                div class="stack" {
                    label for="must-pass" { "Tests that must turn green, one on each line" }
                    textarea id="must-pass" name="must_pass" rows="2" {}
                    label for="items" { "Items for a survey to cover, one on each line" }
                    textarea id="items" name="items" rows="2" {}
                    label for="fields" { "What it must find for each, one on each line" }
                    textarea id="fields" name="fields" rows="2" {}
                    label for="branch" { "The branch to create" }
                    input id="branch" name="branch" placeholder="Named after the title";
                }
            }
            div class="buttons" { button class="primary" { "Submit" } }
        }
    };
    viewer.show(&View::new(title, body).under(Tab::New, Updates::Never))
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Fields {
    key: Option<String>,
    repo: String,
    goal: String,
    from: Option<String>,
    pr: Option<String>,
    must_pass: String,
    items: String,
    fields: String,
    branch: String,
}

pub async fn submit(
    State(app): State<App>,
    Extension(token): Extension<Token>,
    form: FormOf<Fields>,
) -> Result<Redirect, HttpError> {
    let fields = form?.0;
    let lines =
        |text: &str| text.lines().map(str::trim).filter(|line| !line.is_empty()).map(str::to_owned).collect::<Vec<_>>();
    let new = NewRun {
        pr: fields.pr.is_some() && app.repo(&fields.repo)?.forge().is_some(),
        must_pass: lines(&fields.must_pass),
        items: lines(&fields.items),
        fields: lines(&fields.fields),
        branch: lines(&fields.branch).pop(),
        goal: Some(fields.goal.replace("\r\n", "\n")),
        from: fields.from,
        repo: fields.repo,
        ..NewRun::default()
    };
    // The same form may be sent again with other words, after going back to it.
    let key = fields.key.map(|key| Digest::of(format!("{key} {}", json::value(&new))).hex());
    let run = app.submit(&token, new, key.as_deref()).await?;
    Ok(Redirect::to(&format!("/runs/{run}")))
}
