//! The client for Gitea and Forgejo.

mod access;
mod events;

use anyhow::Result;
use async_trait::async_trait;
use remit_core::types::ObjectId;
use reqwest::header::HeaderMap;
use serde::Deserialize;
use serde_json::json;

use super::api::Api;
use super::github_style::{Label, Post, Repository};
use super::{
    CommitStatus, Event, Forge, Issue, Labelling, LineComment, NewPull, Pull, Remark, ReviewNotice, Thread, User,
    WebhookError,
};

/// Gitea gives at most 50 items a page, unless it is set up otherwise.
const LARGEST_PAGES: &str = "?limit=50&page=1";
/// Gitea states no limit, but shows a description on one line.
const MAX_STATUS_DESCRIPTION: usize = 255;

pub struct Gitea {
    repository: Repository,
}

#[derive(Deserialize)]
struct ReviewComment {
    path: String,
    /// The line in the new file, or 0 for a comment on a line that was removed.
    position: u32,
    /// Who marked it as resolved.
    resolver: Option<User>,
    #[serde(flatten)]
    post: Post,
}

#[derive(Deserialize)]
struct TimelineEntry {
    id: u64,
    label: Option<Label>,
    created_at: String,
    #[serde(flatten)]
    post: Post,
}

impl TimelineEntry {
    fn seconds(&self) -> i64 {
        self.created_at.parse().map_or(0, jiff::Timestamp::as_second)
    }

    /// Whether it added or removed a label, and a thread with these labels is as it left it.
    fn shows_in(&self, labels: &[String]) -> bool {
        self.label.as_ref().is_some_and(|own| labels.contains(&own.name) == self.adds(&own.name))
    }

    fn adds(&self, label: &str) -> bool {
        // The body of a label's entry is "1" if it was added, and empty if it was removed.
        self.post.body.as_deref() == Some("1")
            && self.label.as_ref().is_some_and(|added| added.name.eq_ignore_ascii_case(label))
    }
}

impl Gitea {
    pub fn new(api: Api, name: &str) -> Self {
        Self { repository: Repository::new(api, name) }
    }

    /// The reviews that a webhook may mean, since it gives only an author and a summary. Each single comment is a
    /// review with no summary, so several can match. Taking only the newest would lose one of two that come close
    /// together, so all the matches on the same commit as the newest are taken.
    async fn reviews_matching(&self, pull: u64, notice: &ReviewNotice) -> Result<Vec<u64>> {
        let mut reviews = self.repository.reviews(pull, LARGEST_PAGES).await?;
        reviews.retain(|review| {
            matches!(review.state.as_str(), "COMMENT" | "REQUEST_CHANGES")
                && review.post.is_by(&notice.author)
                && review.post.body.as_deref().unwrap_or_default().trim() == notice.body.trim()
        });
        let newest_commit = reviews.last().map(|review| &review.commit_id);
        Ok(reviews.iter().filter(|review| Some(&review.commit_id) == newest_commit).map(|review| review.id).collect())
    }
}

#[async_trait]
impl Forge for Gitea {
    async fn default_branch(&self) -> Result<String> {
        self.repository.default_branch().await
    }

    async fn can_write(&self, user: &User) -> Result<bool> {
        access::can_write(&self.repository, user).await
    }

    async fn issue(&self, number: u64) -> Result<Issue> {
        self.repository.issue(number).await
    }

    async fn own_posts(&self, thread: Thread) -> Result<Vec<String>> {
        // Gitea gives all of a thread's comments at once.
        self.repository.own_posts(thread, "", LARGEST_PAGES).await
    }

    async fn comment(&self, thread: Thread, body: &str) -> Result<()> {
        self.repository.comment(thread, body).await
    }

    async fn pull(&self, number: u64) -> Result<Pull> {
        self.repository.pull(number).await
    }

    async fn find_pull(&self, branch: &str) -> Result<Option<Pull>> {
        // Gitea can't filter the list by branch.
        self.repository.find_pull(branch, LARGEST_PAGES.trim_start_matches('?')).await
    }

    async fn open_pull(&self, pull: &NewPull) -> Result<Pull> {
        self.repository.open_pull(pull).await
    }

    async fn set_pull_body(&self, number: u64, body: &str) -> Result<()> {
        self.repository.set_pull_body(number, body).await
    }

    async fn review_remarks(&self, pull: u64, review: &ReviewNotice) -> Result<Vec<Remark>> {
        let mut remarks = Vec::from_iter(review.summary());
        for id in self.reviews_matching(pull, review).await? {
            let path = self.repository.path(&format!("pulls/{pull}/reviews/{id}/comments"));
            let comments: Vec<ReviewComment> = self.repository.api.list(&path).await?;
            // Gitea files anyone's reply under the review that it answers.
            let own = comments.into_iter().filter(|comment| comment.post.is_by(&review.author));
            remarks.extend(own.filter(|comment| comment.resolver.is_none()).map(|comment| Remark {
                path: Some(comment.path),
                line: Some(comment.position).filter(|line| *line > 0),
                text: comment.post.body.unwrap_or_default(),
            }));
        }
        Ok(remarks)
    }

    async fn post_review(&self, pull: u64, commit: ObjectId, body: &str, comments: &[LineComment]) -> Result<()> {
        let comments = comments
            .iter()
            .map(|comment| json!({ "path": comment.path, "new_position": comment.line, "body": comment.body }));
        self.repository.post_review(pull, commit, body, comments.collect()).await
    }

    async fn set_status(&self, commit: ObjectId, status: &CommitStatus) -> Result<()> {
        self.repository.set_status(commit, status, &status.description_within(MAX_STATUS_DESCRIPTION)).await
    }

    async fn last_labelling(&self, thread: Thread, label: &str, listed: &[String]) -> Result<Option<Labelling>> {
        // With no page in the query, Gitea gives the whole timeline. With one, it doesn't say whether more follow.
        let path = self.repository.path(&format!("issues/{}/timeline", thread.number()));
        let timeline: Vec<TimelineEntry> = self.repository.api.list(&path).await?;
        let mut from_last = timeline.iter().rev();
        let later: Vec<_> = from_last.clone().take_while(|entry| !entry.adds(label)).collect();
        let Some(last) = from_last.nth(later.len()) else { return Ok(None) };
        // Labels that are added together make one webhook.
        let is_separate = |entry: &TimelineEntry| entry.seconds() > last.seconds() + 1;
        let is_news = !later.iter().any(|entry| is_separate(entry) && entry.shows_in(listed));
        Ok(last.post.user.clone().map(|by| Labelling { id: last.id, by, is_news }))
    }

    fn read_webhook(&self, secret: &str, headers: &HeaderMap, body: &[u8]) -> Result<Option<Event>, WebhookError> {
        events::read(&self.repository.name, secret, headers, body)
    }
}
