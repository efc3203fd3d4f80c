//! Who can do what: the audit of a repository's team, and the people who have tokens.

use axum::response::Response;
use maud::{Markup, html};
use remit_core::people::People;
use remit_core::types::text;
use remit_report::audit::{Audit, LoadedTeam, probe_sandbox};
use remit_report::html::widgets::{code, plain, table};

use super::layout::{Tab, Updates, View, Viewer};
use super::parts;
use crate::api::PathOf;
use crate::http::HttpError;
use crate::repo::Repo;
use crate::ticket::Fault;
use crate::tokens::{Scope, Token};

pub async fn show_first(viewer: Viewer) -> Result<Response, HttpError> {
    let first = viewer.app.repos.keys().next().cloned().unwrap_or_default();
    show_team(&viewer, &first).await
}

pub async fn show(viewer: Viewer, repo: PathOf<String>) -> Result<Response, HttpError> {
    show_team(&viewer, &repo?).await
}

async fn show_team(viewer: &Viewer, name: &str) -> Result<Response, HttpError> {
    let app = &viewer.app;
    let repo = app.repo(name)?;
    // A fleet's workers fetch for its tickets, so the server's own clone may be old.
    if app.fleet.is_some()
        && let Err(error) = repo.fetch(None).await
    {
        tracing::warn!(repo = name, "can't fetch: {error:#}");
    }
    let loaded = repo.load_team(&app.host).await;
    let audit = match &loaded {
        Ok(loaded) => audit(viewer, repo, loaded).await?,
        Err(error) => parts::fault("Its tickets will be refused: ", &Fault::from(error)),
    };
    let people = loaded.as_ref().ok().and_then(|loaded| loaded.team.people.as_ref());
    let title = format!("The team of {name}");
    let body = html! {
        h1 { (title) }
        @if app.repos.len() > 1 {
            nav class="buttons" aria-label="Repositories" {
                @for other in app.repos.keys() { a href={ "/team/" (other) } aria-current=[(other == name).then_some("page")] { (other) } }
            }
        }
        (audit)
        h2 { "People" }
        (people_table(&app.database.tokens()?, people))
        @if let Some(forge) = repo.forge().filter(|_| app.webhook_secret.is_some()) {
            p { "On " (forge.project.kind) ", anyone with write access to " (code(&forge.project.path)) " can start and steer runs." }
        }
    };
    viewer.show(&View::new(title, body).under(Tab::Team, Updates::Never))
}

async fn audit(viewer: &Viewer, repo: &Repo, loaded: &LoadedTeam) -> anyhow::Result<Markup> {
    let sandbox = probe_sandbox(viewer.app.host.env().clone(), loaded.team.clone(), repo.root.clone()).await;
    let base = repo.base()?;
    Ok(html! {
        p class="dim" {
            "Runs start from " (code(&base.branch)) ", last seen at " (code(&base.commit.short())) ". The team is "
            @if repo.settings.team.team.is_some() { "the operator's choice, " } (plain(loaded.file.name())) "."
        }
        @if let Err(error) = loaded.check() { (parts::fault("Its tickets will be refused: ", &Fault::from(&error))) }
        (Audit { takes_issues: repo.forge().is_some(), ..loaded.audit(sandbox) }.html())
    })
}

/// A row for each token, and for each of `[people]` who has none.
fn people_table(tokens: &[Token], people: Option<&People>) -> Markup {
    let with_tokens = tokens.iter().map(|token| {
        let answers = match (token.may(Scope::Answer), people.is_none_or(|people| people.named(&token.name).is_ok())) {
            (true, true) => "yes",
            (true, false) => "no: not one of [people]",
            (false, _) => "no",
        };
        [plain(&token.name), plain(&text::strings(&token.scopes).join(", ")), plain(answers)]
    });
    let names = people.map(People::names).unwrap_or_default();
    let without = names.iter().filter(|name| tokens.iter().all(|token| token.name != **name));
    let without =
        without.map(|name| [plain(name), plain("no token"), plain("only with their key, on the server's machine")]);
    table(["Person", "Scopes", "Answers questions"], with_tokens.chain(without)).unwrap_or_default()
}
