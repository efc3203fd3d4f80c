//! The state of a working agent, and the two ways in which a tool gets its result.
//!
//! A tool either does the work itself, through [`AgentContext::call`], or sends a request to the ledger, through
//! [`AgentContext::ask_ledger`].

use std::collections::BTreeSet;
use std::sync::Arc;

use remit_core::consent::ConsentRequest;
use remit_core::contract::CommandRun;
use remit_core::ledger::{Answer, Assignment, Change, Comment, ConsentAnswer, Inconsistent, Request};
use remit_core::team::Grant;
use remit_core::types::{Divergence, Evidence, EvidenceSource, GuestStop, ObjectId, Refusal, Tool, ToolError, lock};
use remit_store::workspace::{Authorship, Delta, Workspace};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::oneshot;
use wasmtime::Result;

use super::call_log::{CallLog, MatchBy, digest_and_size};
use super::{LedgerRequest, Reply, RunContext, SizedReply};

/// A value that the ledger answers with. It is converted from a live [`Answer`], or read back from the journal.
pub trait FromAnswer: DeserializeOwned + TryFrom<Answer, Error = Inconsistent> {}

impl<T: DeserializeOwned + TryFrom<Answer, Error = Inconsistent>> FromAnswer for T {}

/// What became of a request to the ledger.
enum Sent<T> {
    /// The journal has its answer.
    Before(Box<Result<T, ToolError>>),
    Now(oneshot::Receiver<SizedReply>),
}

/// What the host keeps for an agent while it works on a task.
pub struct AgentContext {
    pub run: Arc<RunContext>,
    pub assignment: Arc<Assignment>,
    pub grant: Arc<Grant>,
    /// The tools that the role's component imports.
    pub imports: BTreeSet<Tool>,
    pub call_log: Arc<CallLog>,
    /// The tree that the agent sees: the head, plus its own draft or its subject's change.
    pub view: ObjectId,
    /// The latest commands that it has run on `view`. An edit clears the list.
    pub commands_run: Vec<CommandRun>,
    /// The latest view whose altered `[setup]` inputs have consent. Its dependencies are those that the agent reads.
    pub installed_draft: Option<ObjectId>,
    /// The comments for the verdict that the agent has yet to give.
    pub comments: Vec<Comment>,
    /// Outside the pool there may be thousands of agents, and running the ledger on their stacks would make each larger.
    pub is_pooled: bool,
}

impl AgentContext {
    /// Returns the tree that an agent starts with.
    pub fn initial_view(workspace: &Workspace, assignment: &Assignment, grant: &Grant) -> anyhow::Result<ObjectId> {
        if grant.holds(Tool::Write) {
            if let Some(draft) = &assignment.draft {
                // Conflicts stay in the tree as markers, for the agent to resolve.
                return Ok(workspace.merge(draft.base, draft.commit, assignment.head)?.tree);
            }
        } else if let Some(subject) = &assignment.subject {
            let merged = workspace.merge(subject.change.base, subject.change.commit, assignment.head)?;
            if merged.conflicts.is_empty() {
                return Ok(merged.tree);
            }
            // This agent can't resolve conflicts, so it sees the change as its author left it.
            return workspace.tree_of(subject.change.commit);
        }
        workspace.tree_of(assignment.head)
    }

    pub fn workspace(&self) -> &Arc<Workspace> {
        &self.run.workspace
    }

    /// The tree from before the subject's change, or from before the agent's own edits.
    pub fn base_tree(&self) -> anyhow::Result<ObjectId> {
        let subject = self.assignment.subject.as_ref().filter(|_| !self.grant.holds(Tool::Write));
        self.workspace().tree_of(subject.map_or(self.assignment.head, |subject| subject.change.base))
    }

    pub fn role(&self) -> &str {
        &self.assignment.role
    }

    /// Returns a signed evidence link to `object`, or to a range of its lines.
    pub fn cite(&self, source: EvidenceSource, object: ObjectId, lines: Option<(u32, u32)>) -> String {
        self.run.secret().sign(&Evidence { source, object, lines })
    }

    /// Whether the role may read every file in `tree`. If not, the output of a command that ran on it is withheld.
    pub fn may_read_all_of(&self, tree: ObjectId) -> anyhow::Result<bool> {
        self.workspace().is_fully_readable_by(tree, self.role(), &self.grant.readable)
    }

    /// Makes a journaled call. Returns the recorded result if there is one. Otherwise, awaits `work` and records its
    /// result. `about` is a few words for the log.
    ///
    /// A [`Refusal`] from `work` goes to the role. Any other error is the host's, and pauses the run.
    pub async fn call<T: Serialize + DeserializeOwned>(
        &self,
        name: &str,
        about: &str,
        args: impl Serialize,
        work: impl Future<Output = anyhow::Result<T>>,
    ) -> Result<Result<T, ToolError>> {
        self.call_matching(MatchBy::NameAndArguments, name, about, args, work).await
    }

    /// Journals a call that has no result, so that a replay compares its arguments and they count against the limits.
    pub async fn record_arguments(&self, name: &str, args: impl Serialize) -> Result<()> {
        Ok(self.call(name, "", args, async { Ok(()) }).await??)
    }

    /// Like [`Self::call`], with a choice of what a replay compares.
    pub async fn call_matching<T: Serialize + DeserializeOwned>(
        &self,
        match_by: MatchBy,
        name: &str,
        about: &str,
        args: impl Serialize,
        work: impl Future<Output = anyhow::Result<T>>,
    ) -> Result<Result<T, ToolError>> {
        let _busy = self.call_log.suspend_quiet_timer();
        let (args, size) = digest_and_size(&args)?;
        if let Some(recorded) = self.call_log.begin_call(name, args, size, match_by)? {
            return Ok(recorded);
        }
        // This fails if the agent should be repeating a request to the ledger instead.
        self.call_log.take_pending(args, MatchBy::NameAndArguments)?;

        let started = std::time::Instant::now();
        let result = match work.await {
            Ok(value) => Ok(value),
            Err(error) => match error.downcast::<Refusal>() {
                Ok(refusal) => Err(ToolError::from(refusal)),
                Err(error) => return self.run.pause(error).await,
            },
        };
        self.call_log.record(name, args, about, started.elapsed().as_millis() as u64, &result)?;
        Ok(result)
    }

    /// Returns the recorded answer to a role's request if there is one. Otherwise, sends the request to the ledger.
    ///
    /// The scheduler journals the answer, together with the event that caused it.
    pub fn ask_ledger<T: FromAnswer>(&self, request: Request) -> impl Future<Output = Result<Result<T, ToolError>>> {
        self.send_request(request, MatchBy::NameAndArguments)
    }

    /// Like [`Self::ask_ledger`], for a request that the host makes on the agent's behalf. A replay doesn't compare its
    /// arguments.
    pub async fn ask_ledger_as_host<T: FromAnswer>(&self, request: Request) -> Result<Result<T, ToolError>> {
        self.send_request(request, MatchBy::Name).await
    }

    /// Like [`Self::ask_ledger`], for a request that may have failed to parse. Such a failure is journaled as a refusal
    /// of the call `name`.
    pub async fn ask_ledger_or_refuse<T: FromAnswer>(&self, name: &str, request: Result<Request, Refusal>) -> Reply<T> {
        match request {
            Ok(request) => Ok(self.ask_ledger(request).await?.map_err(Into::into)),
            Err(refusal) => self.refuse(name, refusal).await,
        }
    }

    /// Sends the request at once, so that the future needn't hold it. Most agents spend their time in this future.
    fn send_request<T: FromAnswer>(
        &self,
        request: Request,
        match_by: MatchBy,
    ) -> impl Future<Output = Result<Result<T, ToolError>>> {
        let busy = self.call_log.suspend_quiet_timer();
        let sent = self.look_up_or_send(request, match_by);
        async move {
            let _busy = busy;
            let receiver = match sent? {
                Sent::Before(recorded) => return Ok(*recorded),
                Sent::Now(receiver) => receiver,
            };
            let Ok(SizedReply { reply, journaled_bytes }) = receiver.await else {
                // The agent is being stopped. A trap here would race with the stop, and might be journaled as its result.
                return std::future::pending().await;
            };
            self.call_log.count_bytes(journaled_bytes);
            let error = match reply.map(T::try_from) {
                Ok(Ok(content)) => return Ok(Ok(content)),
                Err(refusal) => return Ok(Err(refusal.into())),
                Ok(Err(inconsistent)) => inconsistent.into(),
            };
            self.run.pause(error).await
        }
    }

    fn look_up_or_send<T: FromAnswer>(&self, request: Request, match_by: MatchBy) -> Result<Sent<T>> {
        let (args, size) = digest_and_size(&request)?;
        if let Some(recorded) = self.call_log.begin_call(request.name(), args, size, match_by)? {
            return Ok(Sent::Before(Box::new(recorded)));
        }
        if let Some(receiver) = self.call_log.take_pending(args, match_by)? {
            return Ok(Sent::Now(receiver));
        }
        let (reply, receiver) = oneshot::channel();
        self.run.send(LedgerRequest { agent: self.assignment.agent, request, args, reply }, self.is_pooled);
        Ok(Sent::Now(receiver))
    }

    /// Asks the ledger whether `[setup]` or an online command may run on altered inputs. With `may_ask`, this waits for
    /// their owner's answer if there is none yet.
    pub async fn consent_to(
        &self,
        request: ConsentRequest,
        diff: Option<String>,
        may_ask: bool,
    ) -> Result<ConsentAnswer> {
        let answer = self.ask_ledger_as_host(Request::Consent { request, diff, may_ask }).await?;
        // The ledger refuses only where there is nobody to ask, as when a change is judged again.
        Ok(answer.unwrap_or(ConsentAnswer::Missing))
    }

    /// Refuses a call before it has done anything, and journals the refusal.
    pub async fn refuse<T>(&self, name: &str, refusal: Refusal) -> Reply<T> {
        let refusal = self.record_refusal(name, refusal.into())?;
        Ok(Err(refusal.into()))
    }

    /// Journals a refusal, and returns it. If it is in the journal already, returns the recorded one, as its wording
    /// may be that of an earlier release.
    pub fn record_refusal(&self, name: &str, refusal: ToolError) -> Result<ToolError> {
        let _busy = self.call_log.suspend_quiet_timer();
        let (args, size) = digest_and_size(&refusal.code)?;
        match self.call_log.begin_call::<Value>(name, args, size, MatchBy::Name)? {
            Some(Err(recorded)) if recorded.code == refusal.code => Ok(recorded),
            Some(_) => Err(GuestStop::Diverged(Divergence::NowRefused { name: name.to_owned() }).into()),
            None => {
                self.call_log.record(name, args, "", 0, &Err::<(), _>(refusal.clone()))?;
                Ok(refusal)
            }
        }
    }

    /// Remembers that the agent has read a file, so that the host can tell when a landing changes it.
    pub fn mark_as_read(&self, path: &str) {
        lock(&self.run.files_read).entry(self.assignment.agent).or_default().insert(path.to_owned());
    }

    /// Commits the agent's draft. Returns `None` if the draft changes nothing.
    pub fn commit_draft(&self) -> anyhow::Result<Option<Change>> {
        if !self.grant.holds(Tool::Write) {
            return Ok(None);
        }
        let workspace = self.workspace();
        let base = self.assignment.head;
        let base_tree = workspace.tree_of(base)?;
        if base_tree == self.view {
            return Ok(None);
        }
        let agent = self.assignment.agent;
        let deltas = workspace.deltas(base_tree, self.view)?;
        // The time is fixed, so that a replay makes the same commit.
        let authorship = Authorship::in_run(&self.run.header, 0);
        let commit = workspace.commit(self.view, Some(base), &format!("Draft of {agent}"), &authorship)?;
        let read = lock(&self.run.files_read).get(&agent).cloned().unwrap_or_default();
        let paths = deltas.iter().map(Delta::name).collect();
        Ok(Some(Change { commit, base, paths, digest: Delta::digest(&deltas), read: read.into_iter().collect() }))
    }
}

impl Drop for AgentContext {
    fn drop(&mut self) {
        lock(&self.run.files_read).remove(&self.assignment.agent);
    }
}
