//! Reads GitLab's webhooks.

use remit_core::types::ObjectId;
use reqwest::header::HeaderMap;
use serde::Deserialize;

use crate::forge::{Action, Event, Issue, Pull, ReviewNotice, User, WebhookError, webhook};

/// An event about an issue or a merge request.
#[derive(Deserialize)]
struct ItemEvent<T> {
    user: Sender,
    object_attributes: T,
    #[serde(default)]
    labels: Vec<Label>,
    #[serde(default)]
    changes: Changes,
}

#[derive(Deserialize)]
struct NoteEvent {
    user: Sender,
    object_attributes: Note,
    merge_request: MergeRequest,
}

#[derive(Deserialize)]
struct Sender {
    id: u64,
    username: String,
}

#[derive(Deserialize, PartialEq)]
struct Label {
    title: String,
}

#[derive(Default, Deserialize)]
struct Changes {
    labels: Option<Change<Vec<Label>>>,
    draft: Option<Change<bool>>,
}

#[derive(Deserialize)]
struct Change<T> {
    previous: Option<T>,
    current: T,
}

#[derive(Deserialize)]
struct IssueJson {
    iid: u64,
    title: String,
    description: Option<String>,
    url: String,
    state: String,
    action: Option<String>,
}

#[derive(Deserialize)]
struct MergeRequest {
    iid: u64,
    url: String,
    state: String,
    target_branch: String,
    description: Option<String>,
    /// `None` if its branch has no commits yet.
    last_commit: Option<Commit>,
    #[serde(default)]
    draft: bool,
    /// What older versions of GitLab call `draft`.
    #[serde(default)]
    work_in_progress: bool,
    action: Option<String>,
    /// The head before a push. Only an update that brings new commits has it.
    oldrev: Option<String>,
}

#[derive(Deserialize)]
struct Commit {
    id: ObjectId,
}

#[derive(Deserialize)]
struct Note {
    id: u64,
    note: String,
    #[serde(default)]
    system: bool,
    /// Older versions of GitLab leave it out, and tell only of new notes.
    action: Option<String>,
}

pub fn read(project: &str, secret: &str, headers: &HeaderMap, body: &[u8]) -> Result<Option<Event>, WebhookError> {
    webhook::check_token(secret, headers.get("X-Gitlab-Token").ok_or(WebhookError::BadSignature)?.as_bytes())?;
    let Some(payload) = webhook::payload(headers, body, "/project/path_with_namespace", project)? else {
        return Ok(None);
    };
    let is_on_merge_request = payload["object_attributes"]["noteable_type"] == "MergeRequest";
    // Confidential issues and internal notes come under other names. They are left alone, since what Remit does about
    // them would be seen by more people than they are.
    Ok(match webhook::event_name(headers, "X-Gitlab-Event")? {
        "Issue Hook" => issue_event(webhook::parse(payload)?),
        "Merge Request Hook" => merge_request_event(webhook::parse(payload)?),
        "Note Hook" if is_on_merge_request => note_event(webhook::parse(payload)?),
        _ => None,
    })
}

fn issue_event(event: ItemEvent<IssueJson>) -> Option<Event> {
    let labels = event.added_labels(event.object_attributes.action.as_deref());
    let issue = event.object_attributes;
    if labels.is_empty() || issue.state != "opened" {
        return None;
    }
    let issue =
        Issue { number: issue.iid, title: issue.title, body: issue.description.unwrap_or_default(), url: issue.url };
    Some(Event { sender: event.user.into(), action: Action::IssueLabelled { issue, labels } })
}

fn merge_request_event(event: ItemEvent<MergeRequest>) -> Option<Event> {
    let request = &event.object_attributes;
    if matches!(request.action.as_deref(), Some("close" | "merge")) {
        return Some(Event { sender: event.user.into(), action: Action::PullClosed { number: request.iid } });
    }
    let labels = event.added_labels(request.action.as_deref());
    let was_draft = event.changes.draft.as_ref().is_some_and(|draft| draft.previous == Some(true));
    let has_changed = match request.action.as_deref() {
        Some("open" | "reopen") => true,
        Some("update") => request.oldrev.is_some() || was_draft,
        _ => false,
    };
    let has_changed = has_changed && !request.draft && !request.work_in_progress;
    let pull = event.object_attributes.into_open_pull()?;
    let action = if !labels.is_empty() {
        Action::PullLabelled { pull, labels, has_changed }
    } else if has_changed {
        Action::PullChanged { pull }
    } else {
        return None;
    };
    Some(Event { sender: event.user.into(), action })
}

fn note_event(NoteEvent { user, object_attributes: note, merge_request }: NoteEvent) -> Option<Event> {
    if note.system || note.action.is_some_and(|action| action != "create") {
        return None;
    }
    let sender = User::from(user);
    let review = ReviewNotice { id: Some(note.id), author: sender.clone(), body: note.note };
    Some(Event { sender, action: Action::Reviewed { pull: merge_request.into_open_pull()?, review } })
}

impl<T> ItemEvent<T> {
    fn added_labels(&self, action: Option<&str>) -> Vec<String> {
        let (before, after): (&[Label], &[Label]) = match (action, &self.changes.labels) {
            (Some("open"), _) => (&[], &self.labels),
            (_, Some(change)) => (change.previous.as_deref().unwrap_or_default(), &change.current),
            (_, None) => return Vec::new(),
        };
        after.iter().filter(|label| !before.contains(label)).map(|label| label.title.clone()).collect()
    }
}

impl MergeRequest {
    fn into_open_pull(self) -> Option<Pull> {
        let head = self.last_commit?.id;
        let body = self.description.unwrap_or_default();
        let pull = Pull { number: self.iid, url: self.url, is_open: true, base: self.target_branch, head, body };
        (self.state == "opened").then_some(pull)
    }
}

impl From<Sender> for User {
    fn from(sender: Sender) -> Self {
        Self { id: sender.id, login: sender.username }
    }
}
