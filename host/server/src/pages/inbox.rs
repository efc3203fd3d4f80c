//! The inbox: the questions that wait for this person, and their runs that a fault has stopped.

use axum::response::Response;
use maud::{Markup, html};
use remit_report::html::widgets::prose;
use remit_store::journal::Select;

use super::layout::{Tab, Updates, View, Viewer, region};
use super::parts;
use crate::app::App;
use crate::http::HttpError;
use crate::ticket::{Fault, Ticket};
use crate::tokens::{Scope, Token};

/// Each has a whole diff, so only the oldest are shown.
const MAX_SHOWN: usize = 20;

/// Oldest first. A fault is for whoever submitted the run, and for admins. If a forge did, it is for all who can submit.
pub fn tickets_for(app: &App, token: &Token) -> anyhow::Result<Vec<Ticket>> {
    let mut tickets = app.database.needing_a_person()?;
    tickets.retain(|ticket| {
        let is_asked = token.may(Scope::Answer) && ticket.questions.iter().any(|question| question.is_for(&token.name));
        let has_fault = ticket.is_paused() || ticket.delivery.fault.is_some();
        let is_own = ticket.by == token.name || (ticket.is_by_webhook() && token.may(Scope::Submit));
        is_asked || (has_fault && (is_own || token.may(Scope::Admin)))
    });
    Ok(tickets)
}

pub async fn show(viewer: Viewer) -> Result<Response, HttpError> {
    let Viewer { app, token, .. } = &viewer;
    let tickets = tickets_for(app, token)?;
    let body = html! {
        (region("heading", html! { h1 { "Inbox" } }))
        @for ticket in tickets.iter().take(MAX_SHOWN) { (region(&format!("run-{}", ticket.run), card(app, token, ticket))) }
        @if tickets.len() > MAX_SHOWN {
            (region("more", html! {
                p { (tickets.len() - MAX_SHOWN) " more will show as these are answered. " a href="/runs?status=waiting" { "List all that wait" } }
            }))
        }
        @if tickets.is_empty() { (region("empty", nothing_waits(token))) }
    };
    viewer.show(&View::new("Inbox", body).under(Tab::Inbox, Updates::WithTickets))
}

fn nothing_waits(token: &Token) -> Markup {
    let advice = html! {
        @if token.may(Scope::Answer) {
            "When a run needs your consent or your answer, it shows here, with its diff and its tests. "
        } @else {
            "Your token doesn't have the scope " code { "answer" } ", so no question comes to you. "
        }
        a href="/runs" { "See the runs" }
        @if token.may(Scope::Submit) { ", or " a href="/runs/new" { "write a ticket" } } "."
    };
    parts::empty("Nothing waits for you", advice)
}

fn card(app: &App, token: &Token, ticket: &Ticket) -> Markup {
    // One damaged run must not hide the others.
    let questions = questions(app, token, ticket).unwrap_or_else(|error| parts::fault("", &Fault::from(&error)));
    html! {
        article class="card" {
            h2 { a href={ "/runs/" (ticket.run) } { (prose(&ticket.title)) } }
            p { (parts::provenance(ticket)) }
            (parts::faults(ticket, token, "/"))
            (questions)
        }
    }
}

fn questions(app: &App, token: &Token, ticket: &Ticket) -> anyhow::Result<Markup> {
    let is_mine = |id: &str| ticket.questions.iter().any(|waiting| waiting.id == id && waiting.is_for(&token.name));
    let Some(journal) = app.journal(ticket, Select::All)? else { return Ok(html! {}) };
    parts::with_page(&journal, |page| {
        Ok(html! {
            @for question in page.history.questions().filter(|question| is_mine(&question.id)) {
                div class="question" { (parts::question(page, ticket, question, token, "/")?) }
            }
        })
    })
}
