//! Clients for GitHub, GitLab and Gitea, behind one trait.

mod api;
mod failure;
mod gitea;
mod github;
mod github_style;
mod gitlab;
mod project;
#[cfg(test)]
mod tests;
mod webhook;

use std::fmt;
use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;
pub use gitlab::Version as GitLabDiff;
pub use project::Project;
use remit_core::types::ObjectId;
use remit_core::types::text::clip;
use reqwest::header::HeaderMap;
use serde::{Deserialize, Serialize};

/// The name under which Remit sets a commit's status.
const STATUS_NAME: &str = "remit";

/// The kinds of forge. Forgejo speaks Gitea's API.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ForgeKind {
    GitHub,
    GitLab,
    Gitea,
}

impl ForgeKind {
    pub const ALL: [Self; 3] = [Self::GitHub, Self::GitLab, Self::Gitea];

    /// The variable that holds its token.
    pub fn token_variable(self) -> &'static str {
        match self {
            Self::GitHub => "GITHUB_TOKEN",
            Self::GitLab => "GITLAB_TOKEN",
            Self::Gitea => "GITEA_TOKEN",
        }
    }

    /// The ref at which the forge keeps a pull request's commits, wherever its branch is.
    pub fn pull_ref(self, number: u64) -> String {
        match self {
            Self::GitHub | Self::Gitea => format!("refs/pull/{number}/head"),
            Self::GitLab => format!("refs/merge-requests/{number}/head"),
        }
    }

    /// The user name that goes with a token, as the password, when git uses HTTP.
    pub fn git_user(self) -> &'static str {
        match self {
            Self::GitHub => "x-access-token",
            Self::GitLab | Self::Gitea => "oauth2",
        }
    }
}

/// Parses `github`, `gitlab` or `gitea`.
impl std::str::FromStr for ForgeKind {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        Self::ALL
            .into_iter()
            .find(|kind| kind.to_string().eq_ignore_ascii_case(name))
            .ok_or_else(|| "a forge is `github`, `gitlab` or `gitea`; for Forgejo, use `gitea`".to_owned())
    }
}

/// Such as `GitHub`.
impl fmt::Display for ForgeKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::GitHub => "GitHub",
            Self::GitLab => "GitLab",
            Self::Gitea => "Gitea",
        })
    }
}

/// What Remit needs of a forge, for one project. A failed request is a [`ForgeError`] under a `Problem`.
#[async_trait]
pub trait Forge: Send + Sync {
    async fn default_branch(&self) -> Result<String>;

    /// Whether this account may push to the project.
    async fn can_write(&self, user: &User) -> Result<bool>;

    /// It is an error if the number is a pull request's.
    async fn issue(&self, number: u64) -> Result<Issue>;

    /// The text of every comment and review that the token's own account has posted in a thread.
    async fn own_posts(&self, thread: Thread) -> Result<Vec<String>>;

    async fn comment(&self, thread: Thread, body: &str) -> Result<()>;

    async fn pull(&self, number: u64) -> Result<Pull>;

    /// The open pull request from a branch of the project itself, and not of a fork.
    async fn find_pull(&self, branch: &str) -> Result<Option<Pull>>;

    async fn open_pull(&self, pull: &NewPull) -> Result<Pull>;

    async fn set_pull_body(&self, number: u64, body: &str) -> Result<()>;

    /// What the review that a webhook told of says: its summary, if it has one, and then its comments on lines.
    async fn review_remarks(&self, pull: u64, review: &ReviewNotice) -> Result<Vec<Remark>>;

    /// Posts a review of `commit` that neither approves nor blocks. `body` must be found by [`Self::own_posts`] only once
    /// all of it is posted. A forge refuses a comment on a line that is not in the diff, with [`ForgeError::Invalid`].
    /// Only Gitea takes such a comment.
    async fn post_review(&self, pull: u64, commit: ObjectId, body: &str, comments: &[LineComment]) -> Result<()>;

    /// Sets a commit's status, under the name `remit`.
    async fn set_status(&self, commit: ObjectId, status: &CommitStatus) -> Result<()>;

    /// The last time that `label` was added to a thread. `listed` is the labels of a webhook about that thread.
    ///
    /// Gitea's webhook lists all of a thread's labels and doesn't say which are new, so this is how to tell who added
    /// one, and whether that was already acted on. It is `None` on the other forges, whose webhooks say so themselves.
    async fn last_labelling(&self, _thread: Thread, _label: &str, _listed: &[String]) -> Result<Option<Labelling>> {
        Ok(None)
    }

    /// Checks that a webhook is signed with `secret`, and that it is about this project. Returns `None` for an event that
    /// Remit doesn't act on.
    fn read_webhook(&self, secret: &str, headers: &HeaderMap, body: &[u8]) -> Result<Option<Event>, WebhookError>;
}

/// An issue's or a pull request's comments. GitLab numbers the two separately.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Thread {
    Issue(u64),
    Pull(u64),
}

impl Thread {
    fn number(self) -> u64 {
        let (Self::Issue(number) | Self::Pull(number)) = self;
        number
    }
}

/// One time that a label was added.
#[derive(Clone, Debug, PartialEq)]
pub struct Labelling {
    /// A label that is removed and added again gets a new one.
    pub id: u64,
    pub by: User,
    /// Whether the webhook is about this, and not about a later change to another label.
    pub is_news: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct User {
    pub id: u64,
    pub login: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Issue {
    pub number: u64,
    pub title: String,
    pub body: String,
    pub url: String,
}

/// A pull request, or GitLab's merge request.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pull {
    pub number: u64,
    pub url: String,
    pub is_open: bool,
    /// The branch that it is to be merged into.
    pub base: String,
    pub head: ObjectId,
    pub body: String,
}

pub struct NewPull {
    pub branch: String,
    pub base: String,
    pub title: String,
    pub body: String,
}

/// What a webhook says of a review. GitLab has no reviews, so there it is one comment on a merge request.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ReviewNotice {
    /// `None` if the forge's webhook doesn't give it.
    pub id: Option<u64>,
    pub author: User,
    pub body: String,
}

/// One thing that a reviewer wrote.
#[derive(Clone, Debug, PartialEq)]
pub struct Remark {
    /// The file that it is about, if any.
    pub path: Option<String>,
    pub line: Option<u32>,
    pub text: String,
}

impl ReviewNotice {
    /// What the review says as a whole, unless that is blank.
    fn summary(&self) -> Option<Remark> {
        (!self.body.trim().is_empty()).then(|| Remark { path: None, line: None, text: self.body.clone() })
    }
}

/// A comment on a line of a file, as the pull request's head has it.
pub struct LineComment {
    pub path: String,
    pub line: u32,
    pub body: String,
}

pub struct CommitStatus {
    pub state: CommitState,
    pub description: String,
    pub url: String,
}

impl CommitStatus {
    /// The description in at most `limit` characters, counting the `…` that marks a cut.
    fn description_within(&self, limit: usize) -> String {
        if self.description.chars().count() <= limit {
            self.description.clone()
        } else {
            clip(&self.description, limit - 1)
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CommitState {
    Pending,
    Success,
    Failure,
}

/// Something that happened on a forge. A server stores these until it has acted on them, so their JSON is part of its
/// database's format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Event {
    /// Who did it.
    pub sender: User,
    pub action: Action,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Action {
    /// An open issue got these labels, or was opened with them. Labels that it had before are left out, except on
    /// Gitea: see [`Forge::last_labelling`].
    IssueLabelled { issue: Issue, labels: Vec<String> },
    /// An open pull request got these labels, or was opened with them. On Gitea, these are all of its labels.
    PullLabelled {
        pull: Pull,
        labels: Vec<String>,
        /// Whether the webhook also tells of what [`Self::PullChanged`] does. Only GitLab's can.
        has_changed: bool,
    },
    /// A pull request that is no draft was opened, reopened, marked as ready, or given new commits.
    PullChanged { pull: Pull },
    /// A pull request was closed or merged.
    PullClosed { number: u64 },
    /// An open pull request got a review that comments or asks for changes. Approvals are left out.
    Reviewed { pull: Pull, review: ReviewNotice },
}

impl Action {
    /// What this means to a server that acts on only one label. Other labels don't hide a change that came with them.
    pub fn for_label(self, wanted: &str) -> Self {
        match self {
            Self::PullLabelled { pull, labels, has_changed: true }
                if !labels.iter().any(|label| label.eq_ignore_ascii_case(wanted)) =>
            {
                Self::PullChanged { pull }
            }
            other => other,
        }
    }
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum WebhookError {
    #[error("the webhook is not signed with this server's secret")]
    BadSignature,
    #[error("the webhook is about the repository `{0}`")]
    OtherProject(String),
    #[error("the webhook can't be read: {0}")]
    Malformed(String),
}

/// Why a request to a forge failed. Each holds the forge's own message, without the token.
#[derive(Debug, thiserror::Error)]
pub enum ForgeError {
    #[error("the token is missing, wrong or too narrow: {0}")]
    Denied(String),
    #[error("it is not there, or the token can't see it: {0}")]
    NotFound(String),
    /// The forge won't take the request as it is, so sending it again is no use.
    #[error("the forge refused the request: {0}")]
    Invalid(String),
    /// The forge asked for a longer wait than the client makes by itself.
    #[error("the token's rate limit is used up for another {} seconds", .wait.as_secs())]
    RateLimited { wait: Duration },
    #[error("the forge can't be reached, or has a fault: {0}")]
    Unavailable(String),
}

/// A header's value, if it is there and is text.
fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}
