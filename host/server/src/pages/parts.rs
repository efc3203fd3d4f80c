//! The pieces that several views share.

use maud::{Markup, html};
use remit_core::ledger::{LIFT, Question, Status};
use remit_core::summary::RunStatus;
use remit_core::types::text;
use remit_report::html::Page;
use remit_report::html::widgets::{Tone, badge, plain, prose};
use remit_store::blocking;
use remit_store::workspace::Workspace;

use crate::backend::Journal;
use crate::ticket::{Fault, Ticket, WaitingQuestion};
use crate::tokens::{Scope, Token};

pub fn status_name(status: RunStatus) -> String {
    status.name().replace('-', " ")
}

pub fn status(ticket: &Ticket) -> Markup {
    match ticket.status {
        _ if ticket.is_paused() => badge(Tone::Urgent, "paused"),
        RunStatus::Queued => badge(Tone::Plain, "queued"),
        RunStatus::Running => badge(Tone::Busy, "running"),
        RunStatus::Waiting => badge(Tone::Urgent, "waiting"),
        RunStatus::Refused => badge(Tone::Bad, "refused"),
        RunStatus::Ended(status) if ticket.reviews.is_some() && status != Status::Cancelled => {
            badge(status.into(), if status.is_success() { "passed" } else { "not passed" })
        }
        RunStatus::Ended(status) => badge(status.into(), &status.to_string()),
    }
}

/// `app.js` puts this into the reader's time zone.
pub fn time(millis: i64) -> Markup {
    let at = jiff::Timestamp::from_millisecond(millis).unwrap_or_default();
    html! { time datetime=(at.strftime("%Y-%m-%dT%H:%M:%SZ").to_string()) { (at.strftime("%Y-%m-%d %H:%M UTC").to_string()) } }
}

/// A link to an address that a forge gave. Anything but a web address is shown without a link.
fn forge_link(url: &str, label: &str) -> Markup {
    let is_web = url.starts_with("https://") || url.starts_with("http://");
    html! { a href=[is_web.then_some(url)] rel="noreferrer" { (label) } }
}

/// Where a ticket came from, and where it has gone.
pub fn provenance(ticket: &Ticket) -> Markup {
    html! {
        span class="dim" {
            (plain(&ticket.repo)) " · " (plain(&ticket.by)) " · " (time(ticket.submitted))
            @if let Some(issue) = &ticket.issue { " · " (forge_link(&issue.url, &format!("issue {}", issue.number))) }
            @if let Some(url) = ticket.pull_url() { " · " (forge_link(url, "pull request")) }
        }
    }
}

pub fn fault(lead_in: &str, fault: &Fault) -> Markup {
    html! {
        div class="notice bad" role="alert" {
            b { (lead_in) } (prose(&fault.sentence()))
            @if let Some(hint) = &fault.hint { br; b { "Hint: " } (prose(hint)) }
        }
    }
}

/// What keeps a run from going on or from reaching the forge, with a button to try again. `back` is the view's address.
pub fn faults(ticket: &Ticket, token: &Token, back: &str) -> Markup {
    let can_retry = token.may(Scope::Submit) && (ticket.is_paused() || ticket.is_undelivered());
    html! {
        @if let Some(own) = &ticket.fault { (fault(if ticket.is_paused() { "Paused: " } else { "" }, own)) }
        @if let Some(own) = &ticket.delivery.fault { (fault("The remote has not been told: ", own)) }
        @if can_retry {
            (action(ticket, "resume", back, html! {
                div class="buttons" {
                    button { "Try again" }
                    button class="link" formaction={ "/runs/" (ticket.run) "/cancel" } {
                        (if ticket.is_paused() { "Cancel the run" } else { "Give up" })
                    }
                }
            }))
        }
    }
}

/// A form that does something to a run, and then leads back.
pub fn action(ticket: &Ticket, verb: &str, back: &str, fields: Markup) -> Markup {
    html! {
        form class="stack" method="post" action={ "/runs/" (ticket.run) "/" (verb) } data-inline {
            input type="hidden" name="back" value=(back);
            (fields)
        }
    }
}

pub fn with_page<T>(journal: &Journal, render: impl FnOnce(&Page) -> anyhow::Result<T>) -> anyhow::Result<T> {
    let Journal { stored, header, history } = journal;
    blocking(|| render(&Page { header, history, workspace: &Workspace::open_run(stored)? }))
}

/// An open question, with the form that answers it or else with who can.
pub fn question(
    page: &Page,
    ticket: &Ticket,
    question: &Question,
    token: &Token,
    back: &str,
) -> anyhow::Result<Markup> {
    let waiting = WaitingQuestion::new(page.header, question);
    Ok(html! {
        (page.open_question(question)?)
        @if !waiting.is_for(&token.name) {
            p class="notice" { "This waits for " (prose(&text::list(waiting.people.iter().flatten()))) "." }
        } @else if !token.may(Scope::Answer) {
            p class="notice" { "Your token doesn't have the scope " code { "answer" } "." }
        } @else {
            (action(ticket, "answer", back, answer_fields(ticket, question, token)))
        }
    })
}

fn answer_fields(ticket: &Ticket, question: &Question, token: &Token) -> Markup {
    let id = format!("{}-{}", ticket.run, question.id);
    let in_words = question.choices.is_empty();
    html! {
        input type="hidden" name="question" value=(question.id);
        label for={ "text-" (id) } { (if in_words { "Your answer" } else { "A note for the team, if you like" }) }
        textarea id={ "text-" (id) } name="text" rows="2" {}
        div class="buttons" {
            // A browser changes the line ends in a value, so a choice goes by its place.
            @for (index, choice) in question.choices.iter().enumerate() {
                button id={ "choice-" (id) "-" (index) } class="choice" name="choice" value=(index) { (plain(choice)) }
            }
            @if in_words { button class="primary" { "Answer" } }
            @if !in_words && token.may(Scope::Submit) {
                button class="link" formaction={ "/runs/" (ticket.run) "/tell" } { "Send only the note" }
            }
        }
        @if let Some(task) = question.lifts {
            p class="dim" { "The answer " code { (LIFT) } " lifts the rejection of " (task) ", and has it reviewed again." }
        }
    }
}

pub fn empty(title: &str, advice: Markup) -> Markup {
    html! { div class="empty" { h2 { (title) } p class="dim" { (advice) } } }
}
