//! One run, as it goes: the report's sections, with what a person can do to it.

use axum::extract::State;
use axum::response::Response;
use maud::{Markup, html};
use remit_core::summary::RunStatus;
use remit_core::types::Tool;
use remit_report::html::widgets::{heading, plain};
use remit_report::html::{Page, contents};
use remit_report::startup::Message;
use remit_store::journal::Select;

use super::layout::{Tab, Updates, View, Viewer, region};
use super::parts;
use crate::api::{PathOf, patch_of};
use crate::app::App;
use crate::http::HttpError;
use crate::ticket::Ticket;
use crate::tokens::Scope;

pub async fn show(viewer: Viewer, run: PathOf<String>) -> Result<Response, HttpError> {
    let app = &viewer.app;
    let ticket = app.ticket_to_show(&run?).await?;
    let view = RunView { viewer: &viewer, ticket: &ticket, address: format!("/runs/{}", ticket.run) };
    let body = match app.journal(&ticket, Select::All)? {
        Some(mut journal) => {
            // The timeline goes on between events.
            let clock = app.host.open(ticket.run.as_str()).await?.clock().filter(|_| journal.history.outcome.is_none());
            journal.history.now = journal.history.now.max(clock.unwrap_or(0));
            parts::with_page(&journal, |page| view.with_journal(page))?
        }
        None => view.without_journal()?,
    };
    let updates = if ticket.status == RunStatus::Running { Updates::Always } else { Updates::WithTickets };
    viewer.show(&View::new(&ticket.title, body).under(Tab::Runs, updates))
}

pub async fn patch(State(app): State<App>, run: PathOf<String>) -> Result<Response, HttpError> {
    patch_of(&app, &run?)
}

struct RunView<'a> {
    viewer: &'a Viewer,
    ticket: &'a Ticket,
    address: String,
}

impl RunView<'_> {
    fn with_journal(&self, page: &Page) -> anyhow::Result<Markup> {
        let (ticket, token) = (self.ticket, &self.viewer.token);
        let sections = page.sections()?;
        let team = page.header.restore_team()?;
        let verifiers: Vec<_> = team.holders(Tool::Verdict).map(|(name, _)| name.as_str()).collect();
        let goal = if ticket.reviews.is_some() { &ticket.title } else { &page.header.info.goal };
        Ok(html! {
            (self.top(goal))
            @for question in page.history.questions().filter(|_| !ticket.status.is_final()) {
                (region(&question.id, html! {
                    article class="card" {
                        h2 { "Question " (plain(&question.id)) }
                        (parts::question(page, ticket, question, token, &self.address)?)
                    }
                }))
            }
            (region("facts", page.facts()))
            (self.startup(page.history.tasks.is_empty())?)
            (region("controls", self.controls(&verifiers, true)))
            (region("sections", contents(&sections)))
            @for section in &sections { (region(&format!("section-{}", section.id), section)) }
        })
    }

    fn without_journal(&self) -> anyhow::Result<Markup> {
        let ticket = self.ticket;
        let goal = self.viewer.app.database.work(&ticket.run)?.goal;
        let state = match ticket.status {
            RunStatus::Queued => "It begins when a worker is free. This page will follow it.",
            RunStatus::Running => "It is being prepared.",
            RunStatus::Ended(_) if ticket.fault.is_none() => "Its journal has been removed by `remit prune`.",
            _ => "",
        };
        Ok(html! {
            (self.top(goal.as_deref().map_or(&ticket.title, str::trim)))
            (region("facts", html! { p class="dim" { (state) } }))
            (self.startup(true)?)
            (region("controls", self.controls(&[], false)))
        })
    }

    fn top(&self, goal: &str) -> Markup {
        html! {
            (region("top", html! { header { (parts::status(self.ticket)) " " (parts::provenance(self.ticket)) (heading(goal)) } }))
            (region("faults", parts::faults(self.ticket, &self.viewer.token, &self.address)))
        }
    }

    /// What happened before the first task. It is collapsed once there is more to see, unless it has a warning.
    fn startup(&self, is_all_there_is: bool) -> anyhow::Result<Markup> {
        let messages = self.viewer.app.database.startup_messages(&self.ticket.run, 0)?;
        let is_open = is_all_there_is || messages.iter().any(|message| matches!(message, Message::Warning(_)));
        let line = |message: &Message| match message {
            Message::Progress(text) => format!("{text}\n"),
            Message::Note(text) => format!("Note: {text}\n"),
            Message::Warning(text) => format!("Warning: {text}\n"),
        };
        let log = html! {
            @if !messages.is_empty() {
                details class="goal" open[is_open] {
                    summary { "Setup and the base" }
                    pre { (plain(&messages.iter().map(line).collect::<String>())) }
                }
            }
        };
        Ok(region("startup", log))
    }

    fn controls(&self, verifiers: &[&str], has_journal: bool) -> Markup {
        let (ticket, token) = (self.ticket, &self.viewer.token);
        let offered = &self.viewer.app.settings.verifiers;
        let action = |verb, title: &str, fields| {
            html! { details { summary id={ "open-" (verb) } { (title) } (parts::action(ticket, verb, &self.address, fields)) } }
        };
        html! {
            div class="controls" {
                @if token.may(Scope::Submit) && !ticket.status.is_final() {
                    (action("tell", "Tell the team something", html! {
                        textarea id="instruction" name="text" rows="3" required aria-label="What the team is to know or do" {}
                        div class="buttons" { button { "Send" } }
                    }))
                    (action("cancel", "Cancel the run", html! {
                        input id="why" name="text" aria-label="Why" placeholder="Why, if you like";
                        div class="buttons" { button class="danger" { "Cancel it for good" } }
                    }))
                }
                @if token.may(Scope::Admin) && !ticket.status.is_final() && !verifiers.is_empty() && !offered.is_empty() {
                    (action("swap", "Swap a verifier", html! {
                        div class="filters" {
                            label { "Role" select id="role" name="role" { @for role in verifiers { option { (role) } } } }
                            label { "Component" select id="component" name="component" { @for name in offered.keys() { option { (name) } } } }
                            button { "Swap" }
                        }
                    }))
                }
                p class="buttons" {
                    @if token.may(Scope::Submit) && ticket.status.is_final() && ticket.reviews.is_none() {
                        @if has_journal { a href={ "/runs/new?from=" (ticket.run) } { "Follow up" } }
                        a href={ "/runs/new?like=" (ticket.run) } { "Submit it again" }
                    }
                    @if has_journal { a id="patch" href={ (self.address) "/patch" } { "The whole patch" } }
                }
            }
        }
    }
}
