//! Reads GitHub's webhooks.

use reqwest::header::HeaderMap;
use serde::Deserialize;

use crate::forge::github_style::{IssueJson, Label, PullJson, Review};
use crate::forge::{Action, Event, Pull, ReviewNotice, User, WebhookError, header, webhook};

#[derive(Deserialize)]
struct IssueEvent {
    sender: User,
    issue: IssueJson,
    label: Option<Label>,
}

#[derive(Deserialize)]
struct PullEvent {
    sender: User,
    pull_request: PullJson,
    /// Only an event about a label has one.
    label: Option<Label>,
}

#[derive(Deserialize)]
struct ReviewEvent {
    sender: User,
    pull_request: PullJson,
    review: Review,
}

pub fn read(project: &str, secret: &str, headers: &HeaderMap, body: &[u8]) -> Result<Option<Event>, WebhookError> {
    let signature = header(headers, "X-Hub-Signature-256").and_then(|value| value.strip_prefix("sha256="));
    webhook::check_signature(secret, signature, body)?;
    let Some(payload) = webhook::payload(headers, body, "/repository/full_name", project)? else { return Ok(None) };
    // What is opened with labels also gets a `labeled` event for each of them.
    Ok(match (webhook::event_name(headers, "X-GitHub-Event")?, payload["action"].as_str().unwrap_or_default()) {
        ("issues", "labeled") => issue_labelled(webhook::parse(payload)?),
        ("pull_request", "labeled") => pull_labelled(webhook::parse(payload)?),
        ("pull_request", "opened" | "reopened" | "ready_for_review" | "synchronize") => {
            pull_changed(webhook::parse(payload)?)
        }
        ("pull_request", "closed") => Some(pull_closed(webhook::parse(payload)?)),
        ("pull_request_review", "submitted") => reviewed(webhook::parse(payload)?),
        _ => None,
    })
}

fn issue_labelled(IssueEvent { sender, issue, label }: IssueEvent) -> Option<Event> {
    let labels = vec![label?.name];
    issue.is_open_issue().then(|| Event { sender, action: Action::IssueLabelled { issue: issue.into(), labels } })
}

fn pull_labelled(PullEvent { sender, pull_request, label }: PullEvent) -> Option<Event> {
    let labels = vec![label?.name];
    let pull = Pull::from(pull_request);
    pull.is_open.then_some(Event { sender, action: Action::PullLabelled { pull, labels, has_changed: false } })
}

fn pull_changed(PullEvent { sender, pull_request, .. }: PullEvent) -> Option<Event> {
    let is_draft = pull_request.draft;
    let pull = Pull::from(pull_request);
    (pull.is_open && !is_draft).then_some(Event { sender, action: Action::PullChanged { pull } })
}

fn pull_closed(PullEvent { sender, pull_request, .. }: PullEvent) -> Event {
    Event { sender, action: Action::PullClosed { number: Pull::from(pull_request).number } }
}

fn reviewed(ReviewEvent { sender, pull_request, review }: ReviewEvent) -> Option<Event> {
    let has_feedback = matches!(review.state.to_ascii_lowercase().as_str(), "commented" | "changes_requested");
    let pull = Pull::from(pull_request);
    let review =
        ReviewNotice { id: Some(review.id), author: review.post.user?, body: review.post.body.unwrap_or_default() };
    (pull.is_open && has_feedback).then_some(Event { sender, action: Action::Reviewed { pull, review } })
}
