//! The list of runs, with its filters.

use std::collections::BTreeMap;

use axum::extract::Query;
use axum::http::Uri;
use axum::response::Response;
use maud::{Markup, html};
use remit_report::html::widgets::{code, prose};
use remit_report::{cost, grouped};
use url::form_urlencoded;

use super::layout::{Tab, Updates, View, Viewer, region};
use super::parts;
use crate::api::{ListQuery, list_tickets};
use crate::http::{HttpError, StatusCode};
use crate::ticket::{STATUSES, Ticket};
use crate::tokens::Scope;

/// The list's address with these parameters. A form sends a field that was left blank, which is no filter.
fn address(parameters: &BTreeMap<String, String>) -> String {
    let filled = parameters.iter().map(|(name, value)| (name, value.trim())).filter(|(_, value)| !value.is_empty());
    format!("/runs?{}", form_urlencoded::Serializer::new(String::new()).extend_pairs(filled).finish())
}

pub async fn show(viewer: Viewer, uri: Uri) -> Result<Response, HttpError> {
    let given: BTreeMap<_, _> =
        form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes()).into_owned().collect();
    let tidy = address(&given)
        .parse()
        .map_err(|_| HttpError::new(StatusCode::URI_TOO_LONG, "the address is too long", "shorten it"))?;
    let Query(query) = Query::<ListQuery>::try_from_uri(&tidy)?;
    let (tickets, next) = list_tickets(&viewer.app, &query)?;
    let page_at =
        |cursor: &str| address(&given.clone().into_iter().chain([("cursor".into(), cursor.into())]).collect());
    let list = html! {
        @if tickets.is_empty() { (nothing_found(&viewer, given.values().any(|value| !value.is_empty()))) }
        ul class="runs" { @for ticket in &tickets { (row(ticket)) } }
        p class="buttons" {
            @if query.cursor.is_some() { a id="newest" href=(page_at("")) { "Newest" } }
            @if let Some(next) = next { a id="older" href=(page_at(&next.to_string())) rel="next" { "Older" } }
        }
    };
    let body = html! { (region("filters", html! { h1 { "Runs" } (filters(&viewer, &query)) })) (region("list", list)) };
    viewer.show(&View::new("Runs", body).under(Tab::Runs, Updates::WithTickets))
}

fn filters(viewer: &Viewer, query: &ListQuery) -> Markup {
    html! {
        form class="filters" action="/runs" role="search" {
            label { "Search" input id="search" type="search" name="search" value=[&query.search]; }
            label {
                "Status"
                select id="status" name="status" {
                    option value="" { "Any" }
                    @for status in STATUSES {
                        option value=(status.name()) selected[query.status == Some(status)] { (parts::status_name(status)) }
                    }
                }
            }
            label {
                "Repository"
                select id="repo" name="repo" {
                    option value="" { "Any" }
                    @for name in viewer.app.repos.keys() { option selected[query.repo.as_ref() == Some(name)] { (name) } }
                }
            }
            label { "Submitted by" input id="by" name="by" size="12" value=[&query.by]; }
            button { "Filter" }
        }
    }
}

fn row(ticket: &Ticket) -> Markup {
    html! {
        li {
            span { (parts::status(ticket)) }
            div {
                a id={ "run-" (ticket.run) } href={ "/runs/" (ticket.run) } { (prose(&ticket.title)) }
                div { (parts::provenance(ticket)) }
                @if let Some(branch) = &ticket.branch { div class="dim" { (code(branch)) } }
            }
            span class="dim cost" {
                @if let Some(amount) = ticket.cost { "$" (cost::amount(amount)) br; }
                @if ticket.tokens > 0 { (grouped(ticket.tokens)) " tokens" } @else if ticket.status.is_final() { "no model used" }
            }
        }
    }
}

fn nothing_found(viewer: &Viewer, is_filtered: bool) -> Markup {
    if is_filtered {
        return parts::empty("No run matches", html! { a href="/runs" { "Clear the filters" } " to see them all." });
    }
    let app = &viewer.app;
    let advice = html! {
        @if viewer.token.may(Scope::Submit) { a href="/runs/new" { "Write a ticket" } ", or start" } @else { "Start" }
        " one with " code { "remit run --server " (app.url) " \"…\"" } "."
        @if app.webhook_secret.is_some() { " An issue with the label " (code(&app.settings.label)) " starts one too." }
    };
    parts::empty("No runs yet", advice)
}
