//! Reads Gitea's webhooks.

use reqwest::header::HeaderMap;
use serde::Deserialize;

use crate::forge::github_style::{IssueJson, Label, PullJson};
use crate::forge::{Action, Event, Pull, ReviewNotice, User, WebhookError, header, webhook};

/// A pull request is a draft if its title starts with one of these, unless Gitea is set up otherwise.
const DRAFT_PREFIXES: [&str; 2] = ["WIP:", "[WIP]"];

#[derive(Deserialize)]
struct IssueEvent {
    sender: User,
    issue: Labelled<IssueJson>,
}

#[derive(Deserialize)]
struct PullEvent {
    sender: User,
    pull_request: Labelled<PullJson>,
}

#[derive(Deserialize)]
struct ReviewEvent {
    sender: User,
    pull_request: PullJson,
    review: Review,
}

#[derive(Deserialize)]
struct Review {
    content: String,
}

/// An issue or a pull request, with all the labels that it now has. Gitea doesn't say which were added or removed.
#[derive(Deserialize)]
struct Labelled<T> {
    labels: Option<Vec<Label>>,
    #[serde(flatten)]
    item: T,
}

pub fn read(project: &str, secret: &str, headers: &HeaderMap, body: &[u8]) -> Result<Option<Event>, WebhookError> {
    webhook::check_signature(secret, header(headers, "X-Gitea-Signature"), body)?;
    let Some(payload) = webhook::payload(headers, body, "/repository/full_name", project)? else { return Ok(None) };
    let was_draft = payload["changes"]["title"]["from"].as_str().is_some_and(is_draft_title);
    // What is opened with labels also gets a `label_updated` event.
    Ok(match (webhook::event_name(headers, "X-Gitea-Event")?, payload["action"].as_str().unwrap_or_default()) {
        ("issues", "label_updated") => issue_labelled(webhook::parse(payload)?),
        ("pull_request", "label_updated") => pull_labelled(webhook::parse(payload)?),
        ("pull_request", "opened" | "reopened" | "synchronized") => pull_changed(webhook::parse(payload)?),
        ("pull_request", "edited") if was_draft => pull_changed(webhook::parse(payload)?),
        ("pull_request", "closed") => Some(pull_closed(webhook::parse(payload)?)),
        ("pull_request_comment" | "pull_request_rejected", "reviewed") => reviewed(webhook::parse(payload)?),
        _ => None,
    })
}

fn is_draft_title(title: &str) -> bool {
    let title = title.to_ascii_uppercase();
    DRAFT_PREFIXES.iter().any(|prefix| title.starts_with(prefix))
}

/// `None` if there are no labels.
fn names(labels: Option<Vec<Label>>) -> Option<Vec<String>> {
    let names: Vec<_> = labels?.into_iter().map(|label| label.name).collect();
    (!names.is_empty()).then_some(names)
}

fn issue_labelled(IssueEvent { sender, issue }: IssueEvent) -> Option<Event> {
    let labels = names(issue.labels)?;
    let issue = issue.item;
    issue.is_open_issue().then(|| Event { sender, action: Action::IssueLabelled { issue: issue.into(), labels } })
}

fn pull_labelled(PullEvent { sender, pull_request }: PullEvent) -> Option<Event> {
    let labels = names(pull_request.labels)?;
    let pull = Pull::from(pull_request.item);
    pull.is_open.then_some(Event { sender, action: Action::PullLabelled { pull, labels, has_changed: false } })
}

fn pull_changed(PullEvent { sender, pull_request }: PullEvent) -> Option<Event> {
    let is_draft = pull_request.item.draft;
    let pull = Pull::from(pull_request.item);
    (pull.is_open && !is_draft).then_some(Event { sender, action: Action::PullChanged { pull } })
}

fn pull_closed(PullEvent { sender, pull_request }: PullEvent) -> Event {
    Event { sender, action: Action::PullClosed { number: Pull::from(pull_request.item).number } }
}

fn reviewed(ReviewEvent { sender, pull_request, review }: ReviewEvent) -> Option<Event> {
    let pull = Pull::from(pull_request);
    let review = ReviewNotice { id: None, author: sender.clone(), body: review.content };
    pull.is_open.then_some(Event { sender, action: Action::Reviewed { pull, review } })
}
