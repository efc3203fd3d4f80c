//! What is around every view: the document, the navigation, and the page for an error.

use axum::extract::{FromRequestParts, Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderValue, Method, header};
use axum::middleware::Next;
use axum::response::{Html, IntoResponse, Response};
use maud::{DOCTYPE, Markup, Render, html};
use remit_core::types::Digest;

use super::{assets, inbox, parts, session};
use crate::app::App;
use crate::http::{HttpError, StatusCode};
use crate::tokens::{Scope, Token};

#[derive(Clone, Copy, PartialEq)]
pub enum Tab {
    Inbox,
    Runs,
    New,
    Team,
}

pub struct View {
    title: String,
    body: Markup,
    tab: Option<Tab>,
    updates: Updates,
}

/// When `app.js` finds a view changed.
#[derive(Clone, Copy, PartialEq)]
pub enum Updates {
    Never,
    /// Only when some ticket has changed, so that asking is cheap.
    WithTickets,
    Always,
}

/// Someone who has signed in, and is asking for a view.
pub struct Viewer {
    pub app: App,
    pub token: Token,
    /// The tickets' revision before the view is made, as an entity tag.
    revision: String,
}

/// A request for a view that the browser has already gets its answer here.
impl FromRequestParts<App> for Viewer {
    type Rejection = Response;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self, Response> {
        let token = parts.extensions.get::<Token>().cloned().ok_or_else(|| StatusCode::UNAUTHORIZED.into_response())?;
        let viewer = Self::new(app, token).map_err(IntoResponse::into_response)?;
        if parts.headers.get(header::IF_NONE_MATCH).is_some_and(|had| *had == viewer.revision) {
            return Err(StatusCode::NOT_MODIFIED.into_response());
        }
        Ok(viewer)
    }
}

impl Viewer {
    fn new(app: &App, token: Token) -> Result<Self, HttpError> {
        Ok(Self { revision: format!("\"{}-{}\"", app.revision(), token.id), app: app.clone(), token })
    }

    pub fn show(&self, view: &View) -> Result<Response, HttpError> {
        let waiting = inbox::tickets_for(&self.app, &self.token)?.len();
        let mut response = view.document(self.navigation(view.tab, waiting), waiting);
        if view.updates == Updates::WithTickets {
            response.headers_mut().extend(HeaderValue::try_from(&self.revision).ok().map(|tag| (header::ETAG, tag)));
        }
        Ok(response)
    }

    fn navigation(&self, current: Option<Tab>, waiting: usize) -> Markup {
        let mark = |tab| (current == Some(tab)).then_some("page");
        let links = html! {
            a id="to-inbox" href="/" aria-current=[mark(Tab::Inbox)] {
                "Inbox" @if waiting > 0 { " " span class="badge urgent" { (waiting) } }
            }
            a id="to-runs" href="/runs" aria-current=[mark(Tab::Runs)] { "Runs" }
            a id="to-team" href="/team" aria-current=[mark(Tab::Team)] { "Team" }
            @if self.token.may(Scope::Submit) {
                a id="to-new" href="/runs/new" aria-current=[mark(Tab::New)] { "New ticket" }
            }
        };
        html! {
            nav id="tabs" aria-label="Main" data-version=(waiting) { (links) }
            form method="post" action="/sign-out" { span class="dim" { (self.token.name) } " " button class="link" { "Sign out" } }
        }
    }
}

/// A part of a view that `app.js` replaces when it has changed. Other parts keep what has been typed in them.
pub fn region(id: &str, content: impl Render) -> Markup {
    let content = content.render();
    html! { div id=(id) data-version=(Digest::of(&content.0).short()) { (content) } }
}

impl View {
    /// For a view that is kept up to date, `body` must be a list of [`region`]s.
    pub fn new(title: impl Into<String>, body: Markup) -> Self {
        Self { title: title.into(), body, tab: None, updates: Updates::Never }
    }

    pub fn under(self, tab: Tab, updates: Updates) -> Self {
        Self { tab: Some(tab), updates, ..self }
    }

    pub fn for_a_stranger(&self) -> Response {
        self.document(html! {}, 0)
    }

    fn document(&self, navigation: Markup, waiting: usize) -> Response {
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    title { @if waiting > 0 { "(" (waiting) ") " } (self.title) " · Remit" }
                    link rel="icon" href=(assets::address("icon.svg"));
                    link rel="stylesheet" href=(assets::address("app.css"));
                    script type="module" src=(assets::address("app.js")) {}
                }
                body {
                    a class="skip" href="#main" { "Skip to the content" }
                    div class="bar" role="banner" { div { b class="brand" { "Remit" } (navigation) } }
                    p id="connection" role="status" {}
                    main id="main" tabindex="-1" data-live[self.updates != Updates::Never] { (self.body) }
                }
            }
        };
        Html(page.into_string()).into_response()
    }
}

/// Turns an error into a page. Someone who is not signed in gets the form, which leads back to where they were going.
pub async fn show_errors(State(app): State<App>, request: Request, next: Next) -> Response {
    let headers = request.headers().clone();
    let wanted = request.uri().path_and_query().filter(|_| request.method() == Method::GET).map(ToString::to_string);
    let response = next.run(request).await;
    let Some(error) = response.extensions().get::<HttpError>().cloned() else { return response };

    let notice = parts::fault("", &error.fault);
    let page = if error.status == StatusCode::UNAUTHORIZED {
        session::sign_in_view(wanted.as_deref().unwrap_or("/"), wanted.is_none().then_some(notice)).for_a_stranger()
    } else {
        let title = error.status.canonical_reason().unwrap_or("Error");
        let view = View::new(title, html! { h1 { (title) } (notice) p { a href="/" { "Go to the inbox" } } });
        let viewer = session::token_of(&app, &headers).ok().flatten().and_then(|token| Viewer::new(&app, token).ok());
        viewer.and_then(|viewer| viewer.show(&view).ok()).unwrap_or_else(|| view.for_a_stranger())
    };
    let mut page = (error.status, page).into_response();
    page.headers_mut()
        .extend(response.headers().get(header::RETRY_AFTER).map(|wait| (header::RETRY_AFTER, wait.clone())));
    page
}
