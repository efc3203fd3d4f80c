//! Signing in and out, and the checks that every page's request goes through.

use axum::extract::{FromRequest, Request, State};
use axum::http::{HeaderMap, Method, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use axum::{Extension, Form};
use maud::{Markup, html};
use serde::Deserialize;

use super::layout::View;
use crate::app::App;
use crate::http::{HttpError, Peer, StatusCode, admit, read_body, require_scope};
use crate::limits;
use crate::tokens::{Scope, Token, new_secret};

const SIGN_IN_BYTES: usize = 16 << 10;

/// With TLS, the prefix keeps a neighbouring site from planting a session of its own.
fn cookie_name(app: &App) -> &'static str {
    if app.url.starts_with("https:") { "__Host-remit" } else { "remit" }
}

/// `Lax` lets a link from a forge open a page. No request that changes anything is a link.
fn cookie(app: &App, secret: &str, seconds: u64) -> [(header::HeaderName, String); 1] {
    let secure = if app.url.starts_with("https:") { "; Secure" } else { "" };
    let name = cookie_name(app);
    [(header::SET_COOKIE, format!("{name}={secret}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}"))]
}

fn secret_in<'a>(app: &App, headers: &'a HeaderMap) -> Option<&'a str> {
    let mut cookies =
        headers.get_all(header::COOKIE).iter().flat_map(|line| line.as_bytes().split(|byte| *byte == b';'));
    cookies.find_map(|cookie| str::from_utf8(cookie).ok()?.trim().strip_prefix(cookie_name(app))?.strip_prefix('='))
}

/// The token that the browser signed in with, if that still holds.
pub fn token_of(app: &App, headers: &HeaderMap) -> anyhow::Result<Option<Token>> {
    secret_in(app, headers).map_or(Ok(None), |secret| app.database.token_of_session(secret))
}

pub async fn guard(
    State((app, scope)): State<(App, Scope)>,
    Extension(peer): Extension<Peer>,
    mut request: Request,
    next: Next,
) -> Result<Response, HttpError> {
    // Someone who has not signed in has guessed nothing, and must always get the form.
    let Some(token) = token_of(&app, request.headers())? else {
        return Err(HttpError::new(StatusCode::UNAUTHORIZED, "you are not signed in", "reload the page, and sign in"));
    };
    let token = admit(&app, peer, Some(token))?;
    require_scope(&token, scope)?;
    request.extensions_mut().insert(token);
    Ok(next.run(read_body(request, limits::BODY_BYTES).await?).await)
}

/// Refuses a form that another site has made a browser send. Another port of the same host counts as another site.
pub async fn refuse_other_sites(State(app): State<App>, request: Request, next: Next) -> Result<Response, HttpError> {
    let only_reads = [Method::GET, Method::HEAD].contains(request.method());
    if !only_reads && !is_from_own_page(&app, request.headers()) {
        return Err(HttpError::new(
            StatusCode::FORBIDDEN,
            "the request came from another site",
            "use this server's own page",
        ));
    }
    Ok(next.run(request).await)
}

fn is_from_own_page(app: &App, headers: &HeaderMap) -> bool {
    let text = |name| headers.get(name).map(|value| value.to_str().unwrap_or_default());
    match (text("sec-fetch-site"), text("origin")) {
        (Some(site), _) => site == "same-origin",
        (None, Some(origin)) => {
            origin == app.url || origin.split_once("://").is_some_and(|(_, host)| Some(host) == text("host"))
        }
        // Every browser sends one of the two.
        (None, None) => true,
    }
}

/// The form, which leads to `next`.
pub fn sign_in_view(next: &str, error: Option<Markup>) -> View {
    let body = html! {
        form class="sign-in stack" method="post" action="/sign-in" {
            h1 { "Sign in" }
            @if let Some(error) = error { (error) }
            input type="hidden" name="next" value=(next);
            label for="token" { "Your token" }
            input id="token" name="token" type="password" autocomplete="current-password" required autofocus;
            button class="primary" { "Sign in" }
            p class="dim" { "Whoever runs this server makes one with " code { "remit token new NAME" } "." }
        }
    };
    View::new("Sign in", body)
}

pub async fn show_sign_in() -> Response {
    sign_in_view("/", None).for_a_stranger()
}

#[derive(Deserialize)]
struct SignIn {
    token: String,
    #[serde(default)]
    next: String,
}

pub async fn sign_in(
    State(app): State<App>,
    Extension(peer): Extension<Peer>,
    request: Request,
) -> Result<Response, HttpError> {
    let Form(SignIn { token, next }) = Form::from_request(read_body(request, SIGN_IN_BYTES).await?, &()).await?;
    let admitted = admit(&app, peer, app.database.token_with_secret(token.trim())?);
    let token = match admitted.and_then(|token| require_scope(&token, Scope::Read).map(|()| token)) {
        Ok(token) => token,
        Err(error) => {
            let view = sign_in_view(&next, Some(super::parts::fault("", &error.fault)));
            return Ok((error.status, view.for_a_stranger()).into_response());
        }
    };
    let secret = new_secret()?;
    app.database.add_session(&token, &secret)?;
    Ok((cookie(&app, &secret, limits::SESSION_LIFETIME.as_secs()), go_to(&next)).into_response())
}

pub async fn sign_out(State(app): State<App>, headers: HeaderMap) -> Result<Response, HttpError> {
    if let Some(secret) = secret_in(&app, &headers) {
        app.database.remove_session(secret)?;
    }
    Ok((cookie(&app, "", 0), Redirect::to("/")).into_response())
}

/// Redirects to a path that a form has named. Anything that could lead to another site leads to the inbox.
pub fn go_to(path: &str) -> Redirect {
    let is_local =
        path.starts_with('/') && !path.starts_with("//") && path.chars().all(|c| c.is_ascii_graphic() && c != '\\');
    Redirect::to(if is_local { path } else { "/" })
}
