//! `verdict`: approves or rejects the task's subject, with comments on its lines.
//!
//! The ledger records who gave the verdict, and ties it to the digest of the exact content that was reviewed.

use anyhow::Result;
use remit_core::ledger::{Comment, Request};
use remit_core::types::{FileText, Refusal, text};

use super::bindings::wit::verdict;
use super::context::AgentContext;
use super::paths::FinalLink;
use super::{Agent, Reply};

const MAX_COMMENTS: usize = 200;
const MAX_COMMENT_BYTES: usize = 4000;
/// How much of its line a comment quotes.
const MAX_CODE_LENGTH: usize = 300;

impl verdict::Host for Agent {
    async fn comment(&mut self, path: String, line: u32, text: String, on_base: bool) -> Reply<()> {
        let context = self.context()?;
        let work = async { context.make_comment(&path, line, &text, on_base) };
        let comment = context.call("verdict.comment", &path, (&path, line, &text, on_base), work).await?;
        Ok(comment.map(|comment| context.comments.push(comment)).map_err(Into::into))
    }

    async fn approve(&mut self, reason: String) -> Reply<()> {
        let context = self.context()?;
        let request = Request::Approve { reason, comments: context.comments.clone() };
        Ok(context.ask_ledger(request).await?.map_err(Into::into))
    }

    async fn reject(&mut self, decision: String, failing_check: String, what_would_settle_it: String) -> Reply<()> {
        let context = self.context()?;
        let request =
            Request::Reject { decision, failing_check, what_would_settle_it, comments: context.comments.clone() };
        Ok(context.ask_ledger(request).await?.map_err(Into::into))
    }
}

impl AgentContext {
    /// Refuses a comment on a line that doesn't exist, or that the role may not read.
    fn make_comment(&self, path: &str, line: u32, text: &str, on_base: bool) -> Result<Comment> {
        if self.assignment.brief.subject.is_none() {
            return Err(Refusal::NoSubject.into());
        }
        if self.comments.len() >= MAX_COMMENTS {
            return Err(Refusal::TooManyComments { limit: MAX_COMMENTS }.into());
        }
        if text.trim().is_empty() || text.len() > MAX_COMMENT_BYTES {
            return Err(Refusal::BadCommentText { limit: MAX_COMMENT_BYTES }.into());
        }
        let commit = match &self.assignment.subject {
            Some(subject) if on_base => subject.change.base,
            Some(subject) => subject.change.commit,
            None => self.assignment.head,
        };
        let paths = self.paths_in(self.workspace().tree_of(commit)?);
        let path = paths.resolve_readable(path, FinalLink::Keep)?.real;
        let bytes = self.workspace().blob_of_any_size(paths.existing_file(&path)?.object)?;
        let content = String::from_utf8_lossy(&FileText::decode(&bytes).utf8).into_owned();
        let Some(code) = line.checked_sub(1).and_then(|index| content.lines().nth(index as usize)) else {
            return Err(Refusal::NoLineToCommentOn { path, line, total: content.lines().count() }.into());
        };
        let code = text::clip(code, MAX_CODE_LENGTH);
        Ok(Comment { path: path.to_string(), line, on_base, code, text: text.to_owned() })
    }
}
