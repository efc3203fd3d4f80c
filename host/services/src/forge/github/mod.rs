//! The client for GitHub and GitHub Enterprise Server.

mod events;

use anyhow::Result;
use async_trait::async_trait;
use remit_core::types::ObjectId;
use reqwest::header::HeaderMap;
use serde::Deserialize;
use serde_json::json;

use super::api::{Api, encode};
use super::github_style::Repository;
use super::{
    CommitStatus, Event, Forge, Issue, LineComment, NewPull, Pull, Remark, ReviewNotice, Thread, User, WebhookError,
};

const LARGEST_PAGES: &str = "?per_page=100";
const MAX_STATUS_DESCRIPTION: usize = 140;

pub struct GitHub {
    repository: Repository,
}

#[derive(Deserialize)]
struct ReviewComment {
    pull_request_review_id: Option<u64>,
    path: String,
    /// `None` once later commits have changed the line, and for a comment on a whole file.
    line: Option<u32>,
    original_line: Option<u32>,
    /// `LEFT` if the lines are those of the old file.
    side: Option<String>,
    body: String,
}

impl GitHub {
    pub fn new(api: Api, name: &str) -> Self {
        Self { repository: Repository::new(api, name) }
    }
}

#[async_trait]
impl Forge for GitHub {
    async fn default_branch(&self) -> Result<String> {
        self.repository.default_branch().await
    }

    async fn can_write(&self, user: &User) -> Result<bool> {
        self.repository.has_write_permission(user).await
    }

    async fn issue(&self, number: u64) -> Result<Issue> {
        self.repository.issue(number).await
    }

    async fn own_posts(&self, thread: Thread) -> Result<Vec<String>> {
        self.repository.own_posts(thread, LARGEST_PAGES, LARGEST_PAGES).await
    }

    async fn comment(&self, thread: Thread, body: &str) -> Result<()> {
        self.repository.comment(thread, body).await
    }

    async fn pull(&self, number: u64) -> Result<Pull> {
        self.repository.pull(number).await
    }

    async fn find_pull(&self, branch: &str) -> Result<Option<Pull>> {
        let owner = self.repository.name.split('/').next().unwrap_or_default();
        self.repository.find_pull(branch, &format!("head={}", encode(&format!("{owner}:{branch}")))).await
    }

    async fn open_pull(&self, pull: &NewPull) -> Result<Pull> {
        self.repository.open_pull(pull).await
    }

    async fn set_pull_body(&self, number: u64, body: &str) -> Result<()> {
        self.repository.set_pull_body(number, body).await
    }

    async fn review_remarks(&self, pull: u64, review: &ReviewNotice) -> Result<Vec<Remark>> {
        // The list of one review's comments gives places in the diff. Only the list of them all is sure to give lines.
        let path = self.repository.path(&format!("pulls/{pull}/comments{LARGEST_PAGES}"));
        let comments: Vec<ReviewComment> = self.repository.api.list(&path).await?;
        let on_lines = comments
            .into_iter()
            .filter(|comment| review.id.is_some() && comment.pull_request_review_id == review.id)
            .map(|comment| Remark {
                path: Some(comment.path),
                line: comment.line.or(comment.original_line).filter(|_| comment.side.as_deref() != Some("LEFT")),
                text: comment.body,
            });
        Ok(review.summary().into_iter().chain(on_lines).collect())
    }

    async fn post_review(&self, pull: u64, commit: ObjectId, body: &str, comments: &[LineComment]) -> Result<()> {
        let comments = comments.iter().map(
            |comment| json!({ "path": comment.path, "line": comment.line, "side": "RIGHT", "body": comment.body }),
        );
        self.repository.post_review(pull, commit, body, comments.collect()).await
    }

    async fn set_status(&self, commit: ObjectId, status: &CommitStatus) -> Result<()> {
        // GitHub refuses a description with a character that takes four bytes, as most emoji do.
        let mut description = status.description_within(MAX_STATUS_DESCRIPTION);
        description.retain(|c| c.len_utf8() < 4);
        self.repository.set_status(commit, status, &description).await
    }

    fn read_webhook(&self, secret: &str, headers: &HeaderMap, body: &[u8]) -> Result<Option<Event>, WebhookError> {
        events::read(&self.repository.name, secret, headers, body)
    }
}
