//! What the host keeps for an agent at work, and the two ways in which a tool gets its result.

use std::collections::BTreeSet;
use std::sync::Arc;

use remit_core::contract::CommandRun;
use remit_core::ledger::{Answer, Assignment, Change, Inconsistent, Request};
use remit_core::team::Grant;
use remit_core::types::{Divergence, Evidence, EvidenceSource, GuestStop, ObjectId, Refusal, Tool, ToolError, lock};
use remit_store::workspace::{Authorship, Delta, Workspace};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::oneshot;
use wasmtime::Result;

use super::call_log::{CallLog, Match, measure};
use super::{LedgerRequest, RunContext};

/// The content of a ledger's answer, which comes from the ledger itself or from the journal.
pub trait FromAnswer: DeserializeOwned + TryFrom<Answer, Error = Inconsistent> {}

impl<T: DeserializeOwned + TryFrom<Answer, Error = Inconsistent>> FromAnswer for T {}

pub struct AgentContext {
    pub run: Arc<RunContext>,
    pub assignment: Arc<Assignment>,
    pub grant: Arc<Grant>,
    pub call_log: Arc<CallLog>,
    /// The tree that the agent sees: the head with its draft, or with its subject's change.
    pub view: ObjectId,
    /// The commands that it has run on that very tree.
    pub ran: Vec<CommandRun>,
}

impl AgentContext {
    pub fn first_view(workspace: &Workspace, assignment: &Assignment, grant: &Grant) -> anyhow::Result<ObjectId> {
        match (&assignment.draft, &assignment.subject, grant.holds(Tool::Write)) {
            (Some(draft), _, true) => Ok(workspace.merge(draft.base, draft.commit, assignment.head)?.tree),
            (_, Some(subject), false) => {
                let merged = workspace.merge(subject.change.base, subject.change.commit, assignment.head)?;
                if merged.conflicts.is_empty() { Ok(merged.tree) } else { workspace.tree_of(subject.change.commit) }
            }
            _ => workspace.tree_of(assignment.head),
        }
    }

    pub fn workspace(&self) -> &Arc<Workspace> {
        &self.run.workspace
    }

    pub fn role(&self) -> &str {
        &self.assignment.role
    }

    pub fn cite(&self, source: EvidenceSource, object: ObjectId, lines: Option<(u32, u32)>) -> String {
        self.run.secret().sign(&Evidence { source, object, lines })
    }

    /// Whether the role may know all that a command could have read from this tree.
    pub fn may_know(&self, tree: ObjectId) -> anyhow::Result<bool> {
        self.workspace().is_open_to(tree, self.role(), &self.grant.readable)
    }

    /// Returns the recorded result if there is one. Otherwise awaits `act`, and records what it gives.
    ///
    /// A [`Refusal`] from `act` goes to the role. Any other error is the host's, and pauses the run.
    pub async fn call<T: Serialize + DeserializeOwned>(
        &self,
        name: &str,
        about: &str,
        args: impl Serialize,
        act: impl Future<Output = anyhow::Result<T>>,
    ) -> Result<Result<T, ToolError>> {
        let _busy = self.call_log.in_call();
        let (args, size) = measure(&args)?;
        if let Some(recorded) = self.call_log.begin(name, args, size, Match::Exactly)? {
            return Ok(recorded);
        }
        self.call_log.rejoin(args, Match::Exactly)?;
        let started = std::time::Instant::now();
        let result = match act.await.map_err(anyhow::Error::downcast::<Refusal>) {
            Ok(value) => Ok(value),
            Err(Ok(refusal)) => Err(ToolError::from(refusal)),
            Err(Err(error)) => return self.run.pause(error).await,
        };
        self.call_log.record(name, args, about, started.elapsed().as_millis() as u64, &result)?;
        Ok(result)
    }

    /// As `call`, for what the ledger decides. The scheduler records the answer together with its cause.
    pub async fn ask<T: FromAnswer>(&self, request: Request) -> Result<Result<T, ToolError>> {
        self.put_to_ledger(request, Match::Exactly).await
    }

    /// As `ask`, for a request that the host makes on the agent's behalf.
    pub async fn ask_on_behalf<T: FromAnswer>(&self, request: Request) -> Result<Result<T, ToolError>> {
        self.put_to_ledger(request, Match::ByName).await
    }

    async fn put_to_ledger<T: FromAnswer>(&self, request: Request, matching: Match) -> Result<Result<T, ToolError>> {
        let _busy = self.call_log.in_call();
        let (args, size) = measure(&request)?;
        if let Some(recorded) = self.call_log.begin(request.name(), args, size, matching)? {
            return Ok(recorded);
        }
        let answer = self.call_log.rejoin(args, matching)?.unwrap_or_else(|| {
            let (reply, answer) = oneshot::channel();
            self.run.requests.send(LedgerRequest { agent: self.assignment.agent, request, args, reply }).ok();
            answer
        });
        // No answer comes to an agent that is being stopped. A trap here would race the stop, and might be recorded.
        let Ok((answer, size)) = answer.await else { return std::future::pending().await };
        self.call_log.charge(size);
        match answer {
            Ok(answer) => match answer.try_into() {
                Ok(content) => Ok(Ok(content)),
                Err(error) => self.run.pause(error.into()).await,
            },
            Err(refusal) => Ok(Err(refusal.into())),
        }
    }

    /// As `ask`, for a request whose JSON may not have parsed. That refusal is recorded too.
    pub async fn ask_if<T: FromAnswer>(&self, name: &str, request: Result<Request, Refusal>) -> super::Reply<T> {
        match request {
            Ok(request) => Ok(self.ask(request).await?.map_err(Into::into)),
            Err(refusal) => self.refuse(name, refusal).await,
        }
    }

    /// Records a call that was refused before it could act.
    pub async fn refuse<T>(&self, name: &str, refusal: Refusal) -> super::Reply<T> {
        Ok(Err(self.recorded_refusal(name, refusal.into()).await?.into()))
    }

    /// The refusal in the words that the record has, if it has them.
    pub async fn recorded_refusal(&self, name: &str, refusal: ToolError) -> Result<ToolError> {
        let _busy = self.call_log.in_call();
        let (args, size) = measure(&refusal.code)?;
        match self.call_log.begin::<Value>(name, args, size, Match::ByName)? {
            Some(Err(recorded)) if recorded.code == refusal.code => Ok(recorded),
            Some(_) => Err(GuestStop::Diverged(Divergence::NowRefused { name: name.to_owned() }).into()),
            None => self.call_log.record(name, args, "", 0, &Err::<(), _>(refusal.clone())).map(|()| refusal),
        }
    }

    pub fn note_read(&self, path: &str) {
        lock(&self.run.files_read).entry(self.assignment.agent).or_default().insert(path.to_owned());
    }

    /// The commit that the host makes of the draft, if the draft changes anything.
    pub fn change(&self) -> anyhow::Result<Option<Change>> {
        let (workspace, base) = (self.workspace(), self.assignment.head);
        if !self.grant.holds(Tool::Write) || workspace.tree_of(base)? == self.view {
            return Ok(None);
        }
        let deltas = workspace.deltas(workspace.tree_of(base)?, self.view)?;
        let commit = workspace.commit(
            self.view,
            Some(base),
            &format!("Draft of {}", self.assignment.agent),
            &Authorship::in_run(&self.run.header, 0),
        )?;
        let read = lock(&self.run.files_read).get(&self.assignment.agent).cloned().unwrap_or_else(BTreeSet::new);
        let paths = deltas.iter().map(Delta::name).collect();
        Ok(Some(Change { commit, base, paths, digest: Delta::digest(&deltas), read: read.into_iter().collect() }))
    }
}

impl Drop for AgentContext {
    fn drop(&mut self) {
        lock(&self.run.files_read).remove(&self.assignment.agent);
    }
}
