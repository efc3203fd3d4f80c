//! The requests and the JSON that GitHub and Gitea have in common, since Gitea's API is modelled on GitHub's.

use anyhow::Result;
use remit_core::types::{ObjectId, problem};
use reqwest::Method;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;
use tokio::sync::OnceCell;

use super::api::{Api, encode, if_found};
use super::{CommitState, CommitStatus, Issue, NewPull, Pull, STATUS_NAME, Thread, User};

pub struct Repository {
    pub api: Api,
    /// `owner/name`.
    pub name: String,
    /// The token's account.
    account: OnceCell<User>,
}

impl Repository {
    pub fn new(api: Api, name: &str) -> Self {
        Self { api, name: name.to_owned(), account: OnceCell::new() }
    }

    /// The API's path for something in the repository.
    pub fn path(&self, rest: &str) -> String {
        format!("repos/{}/{rest}", self.name)
    }

    pub async fn default_branch(&self) -> Result<String> {
        #[derive(Deserialize)]
        struct Settings {
            default_branch: String,
        }
        let settings: Settings = self.api.get(&format!("repos/{}", self.name)).await?;
        Ok(settings.default_branch)
    }

    /// Whether the forge gives the user's access as write or more.
    pub async fn has_write_permission(&self, user: &User) -> Result<bool> {
        #[derive(Deserialize)]
        struct Access {
            permission: String,
            user: Option<User>,
        }
        let path = self.path(&format!("collaborators/{}/permission", encode(&user.login)));
        let Some(access) = if_found(self.api.get::<Access>(&path).await)? else { return Ok(false) };
        // A login can pass to another account. An id can't.
        Ok(is_by(access.user.as_ref(), user) && is_write_level(&access.permission))
    }

    pub async fn issue(&self, number: u64) -> Result<Issue> {
        let issue: IssueJson = self.api.get(&self.path(&format!("issues/{number}"))).await?;
        if issue.pull_request.is_some() {
            let message = format!("#{number} of {} is a pull request, and not an issue", self.name);
            return Err(problem(message, "give an issue's address"));
        }
        Ok(issue.into())
    }

    /// Each forge has its own query for the largest pages of `comments` and of `reviews`.
    pub async fn own_posts(&self, thread: Thread, comments_query: &str, reviews_query: &str) -> Result<Vec<String>> {
        let account = self.account.get_or_try_init(|| self.api.get("user")).await?;
        let path = self.path(&format!("issues/{}/comments{comments_query}", thread.number()));
        let mut posts: Vec<Post> = self.api.list(&path).await?;
        if let Thread::Pull(number) = thread {
            let reviews = self.reviews(number, reviews_query).await?;
            posts.extend(reviews.into_iter().filter(|review| review.state != "PENDING").map(|review| review.post));
        }
        Ok(posts.into_iter().filter(|post| post.is_by(account)).filter_map(|post| post.body).collect())
    }

    pub async fn reviews(&self, pull: u64, query: &str) -> Result<Vec<Review>> {
        self.api.list(&self.path(&format!("pulls/{pull}/reviews{query}"))).await
    }

    pub async fn comment(&self, thread: Thread, body: &str) -> Result<()> {
        let path = self.path(&format!("issues/{}/comments", thread.number()));
        self.api.post::<IgnoredAny>(&path, json!({ "body": body })).await?;
        Ok(())
    }

    pub async fn pull(&self, number: u64) -> Result<Pull> {
        Ok(self.api.get::<PullJson>(&self.path(&format!("pulls/{number}"))).await?.into())
    }

    /// Looks for a branch's pull request among the open ones that `query` lists.
    pub async fn find_pull(&self, branch: &str, query: &str) -> Result<Option<Pull>> {
        // Only the one that is wanted is read in full, so that a broken one can't hide it.
        let pulls: Vec<serde_json::Value> = self.api.list(&self.path(&format!("pulls?state=open&{query}"))).await?;
        let found = pulls
            .into_iter()
            .find(|pull| pull["head"]["ref"] == branch && pull["head"]["repo"]["id"] == pull["base"]["repo"]["id"]);
        Ok(found.map(serde_json::from_value::<PullJson>).transpose()?.map(Pull::from))
    }

    pub async fn open_pull(&self, pull: &NewPull) -> Result<Pull> {
        let request = json!({ "head": pull.branch, "base": pull.base, "title": pull.title, "body": pull.body });
        Ok(self.api.post::<PullJson>(&self.path("pulls"), request).await?.into())
    }

    pub async fn set_pull_body(&self, number: u64, body: &str) -> Result<()> {
        let path = self.path(&format!("pulls/{number}"));
        self.api.call::<IgnoredAny>(Method::PATCH, &path, Some(json!({ "body": body }))).await?;
        Ok(())
    }

    /// The `comments` are in the forge's own form.
    pub async fn post_review(
        &self,
        pull: u64,
        commit: ObjectId,
        body: &str,
        comments: Vec<serde_json::Value>,
    ) -> Result<()> {
        let request = json!({ "commit_id": commit, "event": "COMMENT", "body": body, "comments": comments });
        self.api.post::<IgnoredAny>(&self.path(&format!("pulls/{pull}/reviews")), request).await?;
        Ok(())
    }

    pub async fn set_status(&self, commit: ObjectId, status: &CommitStatus, description: &str) -> Result<()> {
        let state = match status.state {
            CommitState::Pending => "pending",
            CommitState::Success => "success",
            CommitState::Failure => "failure",
        };
        let mut request = json!({ "context": STATUS_NAME, "state": state, "description": description });
        if !status.url.is_empty() {
            request["target_url"] = json!(status.url);
        }
        self.api.post::<IgnoredAny>(&self.path(&format!("statuses/{commit}")), request).await?;
        Ok(())
    }
}

/// Whether a level of access allows pushing.
pub fn is_write_level(level: &str) -> bool {
    matches!(level, "write" | "admin" | "owner")
}

/// An account that was deleted is `None`.
fn is_by(author: Option<&User>, user: &User) -> bool {
    author.is_some_and(|author| author.id == user.id)
}

/// What comments and reviews both have.
#[derive(Deserialize)]
pub struct Post {
    pub user: Option<User>,
    pub body: Option<String>,
}

impl Post {
    pub fn is_by(&self, user: &User) -> bool {
        is_by(self.user.as_ref(), user)
    }
}

#[derive(Deserialize)]
pub struct Review {
    pub id: u64,
    pub state: String,
    pub commit_id: Option<String>,
    #[serde(flatten)]
    pub post: Post,
}

#[derive(Deserialize)]
pub struct Label {
    pub name: String,
}

#[derive(Deserialize)]
pub struct IssueJson {
    number: u64,
    title: String,
    body: Option<String>,
    html_url: String,
    state: String,
    /// Both forges count a pull request as an issue too.
    pull_request: Option<IgnoredAny>,
}

impl IssueJson {
    pub fn is_open_issue(&self) -> bool {
        self.state == "open" && self.pull_request.is_none()
    }
}

impl From<IssueJson> for Issue {
    fn from(issue: IssueJson) -> Self {
        Self { number: issue.number, title: issue.title, body: issue.body.unwrap_or_default(), url: issue.html_url }
    }
}

#[derive(Deserialize)]
pub struct PullJson {
    number: u64,
    html_url: String,
    state: String,
    body: Option<String>,
    base: Base,
    head: Head,
    #[serde(default)]
    pub draft: bool,
}

#[derive(Deserialize)]
struct Base {
    #[serde(rename = "ref")]
    branch: String,
}

#[derive(Deserialize)]
struct Head {
    sha: ObjectId,
}

impl From<PullJson> for Pull {
    fn from(pull: PullJson) -> Self {
        Self {
            number: pull.number,
            url: pull.html_url,
            is_open: pull.state == "open",
            base: pull.base.branch,
            head: pull.head.sha,
            body: pull.body.unwrap_or_default(),
        }
    }
}
