//! What the host keeps for an agent at work, and the two ways in which a tool gets its result.

use std::collections::BTreeSet;
use std::sync::Arc;

use remit_core::ledger::{Assignment, Change, Request};
use remit_core::team::Grant;
use remit_core::types::{Evidence, EvidenceSource, ObjectId, Refusal, StopCause, Tool, lock};
use remit_store::workspace::{Delta, Workspace};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::oneshot;
use wasmtime::Result;

use super::call_log::{CallLog, Match, measure};
use super::{LedgerRequest, RunContext};

pub struct AgentContext {
    pub shared: Arc<RunContext>,
    pub assignment: Arc<Assignment>,
    pub grant: Arc<Grant>,
    pub call_log: Arc<CallLog>,
    /// The tree that the agent sees: the head with its draft, or with its subject's change.
    pub view: ObjectId,
    /// The commands that it has run on that very tree.
    pub ran: Vec<Value>,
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
        self.shared.workspace()
    }

    pub fn role(&self) -> &str {
        &self.assignment.role
    }

    pub fn cite(&self, source: EvidenceSource, object: ObjectId, lines: Option<(u32, u32)>) -> String {
        self.shared.gate.header.info.secret.sign(&Evidence { source, object, lines })
    }

    /// Whether the role may know all that a command could have read from this tree.
    pub fn may_know(&self, tree: ObjectId) -> anyhow::Result<bool> {
        self.workspace().is_open_to(tree, self.role(), &self.grant.readable)
    }

    /// A result from the record if it is there; else `act` is awaited, and what it gives is recorded.
    pub async fn call<T: Serialize + DeserializeOwned>(
        &self,
        name: &str,
        about: &str,
        args: impl Serialize,
        act: impl Future<Output = anyhow::Result<T>>,
    ) -> Result<Result<T, Refusal>> {
        let _busy = self.call_log.in_call();
        let (args, size) = measure(&args);
        if let Some(recorded) = self.call_log.begin(name, args, size, Match::Exactly)? {
            return Ok(recorded);
        }
        self.call_log.rejoin(args, Match::Exactly)?;
        let started = std::time::Instant::now();
        let result = act.await.map_err(Refusal::from);
        self.call_log.record(name, args, about, started.elapsed().as_millis() as u64, &result)?;
        Ok(result)
    }

    /// As `call`, for what the ledger decides. The scheduler records the answer together with its cause.
    pub async fn ask<T: DeserializeOwned>(&self, request: Request) -> Result<Result<T, Refusal>> {
        self.put_to_ledger(request, Match::Exactly).await
    }

    /// As `ask`, for a request that the host makes on the agent's behalf.
    pub async fn ask_on_behalf<T: DeserializeOwned>(&self, request: Request) -> Result<Result<T, Refusal>> {
        self.put_to_ledger(request, Match::ByName).await
    }

    async fn put_to_ledger<T: DeserializeOwned>(
        &self,
        request: Request,
        matching: Match,
    ) -> Result<Result<T, Refusal>> {
        let _busy = self.call_log.in_call();
        let (args, size) = measure(&request);
        if let Some(recorded) = self.call_log.begin(request.name(), args, size, matching)? {
            return Ok(recorded);
        }
        let answer = self.call_log.rejoin(args, matching)?.unwrap_or_else(|| {
            let (reply, answer) = oneshot::channel();
            self.shared.asks.send(LedgerRequest { agent: self.assignment.agent, request, args, reply }).ok();
            answer
        });
        // No answer comes to an agent that is being stopped. A trap here would race the stop, and might be recorded.
        let Ok((answer, size)) = answer.await else { return std::future::pending().await };
        self.call_log.charge(size);
        match answer {
            Ok(value) => Ok(Ok(serde_json::from_value(value)?)),
            Err(refusal) => Ok(Err(refusal)),
        }
    }

    /// As `ask`, for a request whose JSON may not have parsed. That refusal is recorded too.
    pub async fn ask_if<T: DeserializeOwned>(&self, name: &str, request: Result<Request, Refusal>) -> super::Reply<T> {
        match request {
            Ok(request) => Ok(self.ask(request).await?.map_err(Into::into)),
            Err(refusal) => self.refuse(name, refusal).await,
        }
    }

    /// Records a call that was refused before it could act.
    pub async fn refuse<T>(&self, name: &str, refusal: Refusal) -> super::Reply<T> {
        Ok(Err(self.recorded_refusal(name, refusal).await?.into()))
    }

    /// The refusal in the words that the record has, if it has them.
    pub async fn recorded_refusal(&self, name: &str, refusal: Refusal) -> Result<Refusal> {
        let _busy = self.call_log.in_call();
        let (args, size) = measure(&refusal.code);
        match self.call_log.begin::<Value>(name, args, size, Match::ByName)? {
            Some(Err(recorded)) if recorded.code == refusal.code => Ok(recorded),
            Some(_) => {
                Err(StopCause::Diverged.because(format!("it diverged from its record: `{name}` is now refused")).into())
            }
            None => self.call_log.record(name, args, "", 0, &Err::<(), _>(refusal.clone())).map(|()| refusal),
        }
    }

    pub fn note_read(&self, path: &str) {
        lock(&self.shared.reading).entry(self.assignment.agent).or_default().insert(path.to_owned());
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
            &self.shared.gate.authorship(0),
        )?;
        let read = lock(&self.shared.reading).get(&self.assignment.agent).cloned().unwrap_or_else(BTreeSet::new);
        let paths = deltas.iter().map(Delta::name).collect();
        Ok(Some(Change { commit, base, paths, digest: Delta::digest(&deltas), read: read.into_iter().collect() }))
    }
}

impl Drop for AgentContext {
    fn drop(&mut self) {
        lock(&self.shared.reading).remove(&self.assignment.agent);
    }
}
