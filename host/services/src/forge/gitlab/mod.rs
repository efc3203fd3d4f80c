//! The client for GitLab.

mod events;
mod position;

use anyhow::Result;
use async_trait::async_trait;
use remit_core::types::{Hint, ObjectId};
use reqwest::Method;
use reqwest::header::HeaderMap;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;
use tokio::sync::OnceCell;

pub use self::position::Version;
use super::api::{Api, encode, if_found};
use super::{
    CommitState, CommitStatus, Event, Forge, ForgeError, Issue, LineComment, NewPull, Pull, Remark, ReviewNotice,
    STATUS_NAME, Thread, User, WebhookError,
};

const LARGEST_PAGES: &str = "per_page=100";
/// The limit on both a status's description and its address.
const MAX_STATUS_FIELD: usize = 255;
/// The access level of the lowest role that may push.
const DEVELOPER: u32 = 30;

pub struct GitLab {
    api: Api,
    /// Such as `group/subgroup/name`.
    name: String,
    /// The token's account.
    account: OnceCell<Account>,
}

#[derive(Deserialize, PartialEq)]
struct Account {
    id: u64,
}

#[derive(Deserialize)]
struct IssueJson {
    iid: u64,
    title: String,
    description: Option<String>,
    web_url: String,
}

#[derive(Deserialize)]
struct MergeRequest {
    iid: u64,
    web_url: String,
    state: String,
    target_branch: String,
    sha: ObjectId,
    description: Option<String>,
}

impl From<MergeRequest> for Pull {
    fn from(request: MergeRequest) -> Self {
        Self {
            number: request.iid,
            url: request.web_url,
            is_open: request.state == "opened",
            base: request.target_branch,
            head: request.sha,
            body: request.description.unwrap_or_default(),
        }
    }
}

/// A comment.
#[derive(Deserialize)]
struct Note {
    author: Account,
    body: String,
    /// Whether GitLab wrote it, to record something that the author did.
    system: bool,
    position: Option<NotePosition>,
}

#[derive(Default, Deserialize)]
struct NotePosition {
    head_sha: Option<String>,
    new_path: Option<String>,
    new_line: Option<u32>,
}

impl Note {
    fn is(&self, comment: &LineComment, commit: ObjectId) -> bool {
        self.body.trim() == without_quick_actions(&comment.body).trim()
            && self.position.as_ref().is_some_and(|position| {
                position.head_sha == Some(commit.to_string())
                    && position.new_path.as_ref() == Some(&comment.path)
                    && position.new_line == Some(comment.line)
            })
    }
}

impl GitLab {
    pub fn new(api: Api, name: &str) -> Self {
        Self { api, name: name.to_owned(), account: OnceCell::new() }
    }

    /// The API's path for something in the project.
    fn path(&self, rest: &str) -> String {
        format!("projects/{}/{rest}", encode(&self.name))
    }

    fn notes_path(&self, thread: Thread) -> String {
        self.path(&match thread {
            Thread::Issue(number) => format!("issues/{number}/notes"),
            Thread::Pull(number) => format!("merge_requests/{number}/notes"),
        })
    }

    async fn own_notes(&self, thread: Thread) -> Result<Vec<Note>> {
        let account = self.account.get_or_try_init(|| self.api.get("user")).await?;
        let path = format!("{}?sort=asc&{LARGEST_PAGES}", self.notes_path(thread));
        let notes: Vec<Note> = self.api.list(&path).await?;
        Ok(notes.into_iter().filter(|note| note.author == *account && !note.system).collect())
    }

    /// The diff that a merge request had when `commit` was its head.
    async fn version_at(&self, pull: u64, commit: ObjectId) -> Result<Version> {
        #[derive(Deserialize)]
        struct Listed {
            id: u64,
            head_commit_sha: Option<String>,
        }
        let path = self.path(&format!("merge_requests/{pull}/versions"));
        let versions: Vec<Listed> = self.api.list(&format!("{path}?{LARGEST_PAGES}")).await?;
        let version = versions
            .iter()
            .find(|version| version.head_commit_sha == Some(commit.to_string()))
            .ok_or_else(|| ForgeError::Invalid(format!("{} was never the head of !{pull}", commit.short())))
            .or_problem("the review's comments have no diff to go on", "review the merge request's newest commit")?;
        self.api.get(&format!("{path}/{}", version.id)).await
    }

    async fn post_line_comments(&self, pull: u64, commit: ObjectId, comments: &[LineComment]) -> Result<()> {
        // Each comment is a request of its own. So all are placed before any is posted, and those that an interrupted
        // attempt has posted are left out.
        let version = self.version_at(pull, commit).await?;
        let positions = comments.iter().map(|comment| version.position(comment)).collect::<Result<Vec<_>>>()?;
        let posted = self.own_notes(Thread::Pull(pull)).await?;
        let path = self.path(&format!("merge_requests/{pull}/discussions"));
        for (comment, position) in comments.iter().zip(positions) {
            if !posted.iter().any(|note| note.is(comment, commit)) {
                let request = json!({ "body": without_quick_actions(&comment.body), "position": position });
                self.api.post::<IgnoredAny>(&path, request).await?;
            }
        }
        Ok(())
    }

    async fn has_status(&self, commit: ObjectId, state: &str) -> Result<bool> {
        #[derive(Deserialize)]
        struct Status {
            status: String,
        }
        let path = self.path(&format!("repository/commits/{commit}/statuses?name={STATUS_NAME}"));
        Ok(self.api.list::<Status>(&path).await?.iter().any(|status| status.status == state))
    }
}

#[async_trait]
impl Forge for GitLab {
    async fn default_branch(&self) -> Result<String> {
        #[derive(Deserialize)]
        struct Settings {
            default_branch: Option<String>,
        }
        let settings: Settings = self.api.get(&format!("projects/{}", encode(&self.name))).await?;
        let missing = || ForgeError::NotFound("the project's repository".to_owned());
        settings.default_branch.ok_or_else(missing).or_problem(
            format!("{} has no default branch", self.name),
            "push a first commit, and check that the token's account has the role Developer",
        )
    }

    async fn can_write(&self, user: &User) -> Result<bool> {
        #[derive(Deserialize)]
        struct Member {
            access_level: u32,
            state: String,
        }
        // `all` takes in those who are members through a group.
        let member = if_found(self.api.get::<Member>(&self.path(&format!("members/all/{}", user.id))).await)?;
        Ok(member.is_some_and(|member| member.access_level >= DEVELOPER && member.state == "active"))
    }

    async fn issue(&self, number: u64) -> Result<Issue> {
        let issue: IssueJson = self.api.get(&self.path(&format!("issues/{number}"))).await?;
        Ok(Issue {
            number: issue.iid,
            title: issue.title,
            body: issue.description.unwrap_or_default(),
            url: issue.web_url,
        })
    }

    async fn own_posts(&self, thread: Thread) -> Result<Vec<String>> {
        Ok(self.own_notes(thread).await?.into_iter().map(|note| note.body).collect())
    }

    async fn comment(&self, thread: Thread, body: &str) -> Result<()> {
        self.api.post::<IgnoredAny>(&self.notes_path(thread), json!({ "body": without_quick_actions(body) })).await?;
        Ok(())
    }

    async fn pull(&self, number: u64) -> Result<Pull> {
        Ok(self.api.get::<MergeRequest>(&self.path(&format!("merge_requests/{number}"))).await?.into())
    }

    async fn find_pull(&self, branch: &str) -> Result<Option<Pull>> {
        #[derive(Deserialize)]
        struct Listed {
            iid: u64,
            /// `None` if the fork has been deleted.
            source_project_id: Option<u64>,
            target_project_id: u64,
        }
        let path = self.path(&format!("merge_requests?state=opened&source_branch={}&{LARGEST_PAGES}", encode(branch)));
        let requests: Vec<Listed> = self.api.list(&path).await?;
        match requests.iter().find(|request| request.source_project_id == Some(request.target_project_id)) {
            Some(request) => self.pull(request.iid).await.map(Some),
            None => Ok(None),
        }
    }

    async fn open_pull(&self, pull: &NewPull) -> Result<Pull> {
        let request = json!({
            "source_branch": pull.branch,
            "target_branch": pull.base,
            "title": pull.title,
            "description": without_quick_actions(&pull.body),
        });
        Ok(self.api.post::<MergeRequest>(&self.path("merge_requests"), request).await?.into())
    }

    async fn set_pull_body(&self, number: u64, body: &str) -> Result<()> {
        let path = self.path(&format!("merge_requests/{number}"));
        let request = json!({ "description": without_quick_actions(body) });
        self.api.call::<IgnoredAny>(Method::PUT, &path, Some(request)).await?;
        Ok(())
    }

    async fn review_remarks(&self, pull: u64, review: &ReviewNotice) -> Result<Vec<Remark>> {
        let Some(id) = review.id else { return Ok(Vec::from_iter(review.summary())) };
        let path = format!("{}/{id}", self.notes_path(Thread::Pull(pull)));
        // A comment that has been deleted asks for nothing.
        let Some(note) = if_found(self.api.get::<Note>(&path).await)? else { return Ok(Vec::new()) };
        let position = note.position.unwrap_or_default();
        Ok(vec![Remark { path: position.new_path, line: position.new_line, text: note.body }])
    }

    async fn post_review(&self, pull: u64, commit: ObjectId, body: &str, comments: &[LineComment]) -> Result<()> {
        if !comments.is_empty() {
            self.post_line_comments(pull, commit, comments).await?;
        }
        self.comment(Thread::Pull(pull), body).await
    }

    async fn set_status(&self, commit: ObjectId, status: &CommitStatus) -> Result<()> {
        let state = match status.state {
            CommitState::Pending => "pending",
            CommitState::Success => "success",
            CommitState::Failure => "failed",
        };
        let description = status.description_within(MAX_STATUS_FIELD);
        let mut request = json!({ "name": STATUS_NAME, "state": state, "description": description });
        // A clipped address would lead nowhere, so one that is too long is left out.
        if (1..=MAX_STATUS_FIELD).contains(&status.url.len()) {
            request["target_url"] = json!(status.url);
        }
        let Err(error) = self.api.post::<IgnoredAny>(&self.path(&format!("statuses/{commit}")), request).await else {
            return Ok(());
        };
        // GitLab refuses to make a status pending when it already is.
        let may_be_a_repeat =
            status.state == CommitState::Pending && matches!(error.downcast_ref(), Some(ForgeError::Invalid(_)));
        if may_be_a_repeat && self.has_status(commit, state).await? { Ok(()) } else { Err(error) }
    }

    fn read_webhook(&self, secret: &str, headers: &HeaderMap, body: &[u8]) -> Result<Option<Event>, WebhookError> {
        events::read(&self.name, secret, headers, body)
    }
}

/// GitLab runs a line such as `/merge` or `/approve` as a command of whoever posts it, and Remit posts text that models
/// wrote. This puts a backslash before such a line, which Markdown doesn't show.
fn without_quick_actions(text: &str) -> String {
    let is_command = |line: &str| {
        let name = line.split_whitespace().next().and_then(|word| word.strip_prefix('/'));
        name.is_some_and(|name| !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || c == '_'))
    };
    // GitLab drops carriage returns before it looks for commands.
    let text = text.replace('\r', "");
    let lines = text.split_inclusive('\n');
    lines.map(|line| if is_command(line) { line.replacen('/', "\\/", 1) } else { line.to_owned() }).collect()
}
