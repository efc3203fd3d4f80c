//! [`RunHandle`]: following one run, and telling it things.

use std::collections::{BTreeSet, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use remit_core::history::History;
use remit_core::journal::Header;
use remit_core::keys::SigningKey;
use remit_core::ledger::{Command, CommandRejected, Question, Ruling};
use remit_core::people::SignedAnswer;
use remit_core::summary::RunSummary;
use remit_core::types::{Digest, Hint, Millis, Tool, copy_error, problem, text};
use remit_store::blocking;
use remit_store::journal::{Reader, Select};
use remit_store::storage::{CommandReply, PostId, RunRef, StorageFault};
use serde_json::Value;

use super::{LiveRun, RunEvent, events, in_own_task};
use crate::scheduler::{Component, ComponentSet, LedgerDriver, Observer, RunEnd};
use crate::{Events, Host, setup};

/// How often a run that someone else holds is looked at again.
const POLL_INTERVAL: Duration = Duration::from_millis(25);

/// One run. A clone is a handle to the same run, and dropping a handle does nothing to the run.
///
/// `answer`, `tell`, `cancel` and `swap` work on a run that is live, here or in another process, or that has stopped.
/// Each returns once the journal has the command. If the run can't take it, the error is a `CommandRejected`.
/// Dropping the future doesn't take the command back.
#[derive(Clone)]
pub struct RunHandle {
    pub(super) host: Host,
    pub(super) stored: RunRef,
    /// `None` unless this host was driving the run when the handle was made.
    pub(super) live: Option<Arc<LiveRun>>,
}

/// How a run stands.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Outcome {
    /// The run's id, which the command line takes too.
    pub run: String,
    /// How it ended, such as `achieved` or `failed`, or `waiting` if it can be resumed.
    pub status: String,
    /// Why it ended as it did, or why it is paused.
    pub reason: Option<String>,
    pub branch: Option<String>,
    /// All that `remit run --json` prints.
    pub json: Value,
}

/// What a swap changed.
pub struct Swapped {
    pub old: Digest,
    pub new: Digest,
    pub old_tools: BTreeSet<Tool>,
    pub new_tools: BTreeSet<Tool>,
}

impl RunHandle {
    pub fn id(&self) -> &str {
        self.stored.id().as_str()
    }

    /// The events after the one whose `seq` is `since`. With 0, that is all of them.
    pub fn events(&self, since: u64) -> Events {
        Events::new(self.stored.clone(), self.refreshed().live.map(|live| live.feed.clone()), since)
    }

    /// Waits until the run ends or stops. A run that waits for an answer has done neither.
    ///
    /// A fault of the machine, such as a full disk, pauses a run: its status is `waiting`, and `reason` says why.
    /// It is an error if the checks can't run on the base, and a new run is then removed.
    pub async fn outcome(&self) -> Result<Outcome> {
        let run = self.clone();
        in_own_task(async move { run.wait_for_outcome().await }).await
    }

    async fn wait_for_outcome(&self) -> Result<Outcome> {
        let current = self.refreshed();
        let end = current.end().await?;
        if let RunEnd::Refused(error) = end {
            return Err(copy_error(&error));
        }
        let (mut summary, now) =
            current.with_history(|header, history| (RunSummary::new(header, history), history.now))?;
        // The cause of a pause is not in the journal. Only the handle that saw the pause knows it, and it holds until the
        // run does something more.
        let pause = current.pause_at(now).or_else(|| self.pause_at(now));
        summary.reason = summary.reason.or(pause);
        Ok(Outcome {
            run: self.id().to_owned(),
            status: summary.status.name(),
            json: summary.to_json(),
            reason: summary.reason,
            branch: summary.branch,
        })
    }

    /// Why this handle's run was paused, if it was, and if its last event is still the one at `now`.
    fn pause_at(&self, now: Millis) -> Option<String> {
        let feed = &self.live.as_ref()?.feed;
        let is_current = feed.with_history(|history| history.now == now);
        match feed.watch().borrow().as_ref()? {
            RunEnd::Paused(error) | RunEnd::NotSaved(error) if is_current => Some(format!("{error:#}")),
            _ => None,
        }
    }

    /// A handle to the run as it is now. Since this one was made, the run may have stopped, and then been answered,
    /// cancelled or resumed.
    fn refreshed(&self) -> Self {
        let own = self.live.clone().filter(|live| !live.feed.may_be_outdated());
        let live = self.host.live_run(self.stored.id()).or(own);
        Self { live, ..self.clone() }
    }

    /// Answers a question as a person. `choice` is one of its choices or, if it has none, the answer in words.
    /// `reason` may be empty.
    pub async fn answer(&self, question: &str, choice: &str, reason: &str) -> Result<()> {
        self.answer_in_own_task(None, [question, choice, reason]).await
    }

    /// Like [`Self::answer`], as one of the run's `[people]`. `identity` is their private key, with no passphrase.
    pub async fn answer_as(
        &self,
        identity: impl AsRef<Path>,
        question: &str,
        choice: &str,
        reason: &str,
    ) -> Result<()> {
        self.answer_in_own_task(Some(identity.as_ref().to_owned()), [question, choice, reason]).await
    }

    async fn answer_in_own_task(&self, identity: Option<PathBuf>, answer: [&str; 3]) -> Result<()> {
        let run = self.clone();
        let [id, choice, reason] = answer.map(str::to_owned);
        in_own_task(async move {
            let identity = blocking(|| identity.map(|path| setup::keys::read_private(&path, None)).transpose())?;
            let question = run.open_question(&id)?;
            let ruling = question.human_ruling(&choice, &reason)?;
            run.give_ruling(&question, ruling, identity.as_ref().map(|identity| &identity.key)).await
        })
        .await
    }

    fn open_question(&self, id: &str) -> Result<Question> {
        Ok(self.read_journal(|_, history| match history.questions().find(|open| open.id == id) {
            Some(open) => Ok(open.clone()),
            None if history.outcome.is_some() => Err(CommandRejected::RunHasEnded),
            None => Err(CommandRejected::NoSuchQuestion { question: id.to_owned() }),
        })??)
    }

    /// Gives the team an instruction. Agents that are working hear it at once, and later ones when they start. A change
    /// that has been approved and has not landed is reviewed again.
    pub async fn tell(&self, instruction: &str) -> Result<()> {
        let run = self.clone();
        let command = Command::Tell { text: instruction.trim().to_owned() };
        in_own_task(async move { run.send(command).await }).await
    }

    /// Ends the run for good, with no branch.
    pub async fn cancel(&self, reason: &str) -> Result<()> {
        let run = self.clone();
        let command = Command::Cancel { reason: reason.to_owned() };
        in_own_task(async move { run.send(command).await }).await
    }

    /// Has the role's later agents run another component: a path, `builtin:NAME` or `oci://…`. It may import only the
    /// tools that the role is granted. Approvals that the old one gave no longer count for changes that have not landed.
    pub async fn swap(&self, role: &str, component: &str) -> Result<()> {
        let run = self.clone();
        let [role, component] = [role, component].map(str::to_owned);
        in_own_task(async move { run.swap_with(&role, &component, &Observer::default()).await.map(drop) }).await
    }

    /// Asks this host to stop driving the run, which `Host::resume` can go on with. `outcome` waits until it has.
    ///
    /// This does nothing to a run that another host is driving.
    pub fn pause(&self) {
        if let Some(live) = self.host.live_run(self.stored.id()) {
            live.controls.interrupt.notify_one();
        }
    }

    /// Reads the run as it is now, even if it has been resumed since this handle was made.
    fn read_journal<T>(&self, read: impl FnOnce(&Header, &History) -> T) -> Result<T> {
        let (header, history) = blocking(|| Reader::open(&self.stored)?.history(Select::Notes))?;
        Ok(read(&header, &history))
    }
}

/// For Remit's own crates. These are no part of the library's API.
#[doc(hidden)]
impl RunHandle {
    pub fn stored(&self) -> &RunRef {
        &self.stored
    }

    /// How many records there were before this host added any. `None` unless it has driven the run.
    pub fn resumed_after(&self) -> Option<u64> {
        self.live.as_ref().map(|live| live.resumed_after)
    }

    /// The last record that this host has seen in the run. `None` unless it has driven the run.
    pub fn last_seen(&self) -> Option<u64> {
        self.live.as_ref().map(|live| live.feed.last_seq())
    }

    /// The time on the run's clock. `None` unless this host has driven the run.
    pub fn clock(&self) -> Option<Millis> {
        self.live.as_ref().map(|live| live.feed.clock())
    }

    /// The next of the events after `since` that the journal has now. This doesn't wait for more.
    pub fn events_so_far(&self, since: u64) -> Result<VecDeque<RunEvent>> {
        Ok(blocking(|| events::read_journal(&self.stored, since))?.1)
    }

    /// Reads what has happened so far. The run's journal waits meanwhile, so `read` should be quick.
    pub fn with_history<T>(&self, read: impl FnOnce(&Header, &History) -> T) -> Result<T> {
        match &self.live {
            Some(live) => Ok(live.feed.with_history(|history| read(&live.header, history))),
            None => self.read_journal(read),
        }
    }

    /// Waits until nobody drives the run, and says why.
    pub async fn end(&self) -> Result<RunEnd> {
        if let Some(live) = &self.live {
            let mut end = live.feed.watch();
            loop {
                if let Some(end) = end.borrow_and_update().clone() {
                    return Ok(end);
                }
                end.changed().await?;
            }
        }
        while blocking(|| self.stored.is_live()) {
            tokio::time::sleep(POLL_INTERVAL).await;
        }
        Ok(if self.has_ended()? { RunEnd::Finished } else { RunEnd::Waiting })
    }

    fn has_ended(&self) -> Result<bool> {
        blocking(|| Ok(Reader::open(&self.stored)?.outcome().is_some()))
    }

    /// Answers a question, and signs the answer if there is a key.
    pub async fn give_ruling(&self, question: &Question, ruling: Ruling, identity: Option<&SigningKey>) -> Result<()> {
        let sign = |key| SignedAnswer::new(key, self.stored.id(), question, ruling.clone());
        let signature = identity.map(sign).transpose()?.map(|signed| signed.signature);
        self.send(Command::Answer { question: question.id.clone(), ruling, signature, token_of: None }).await
    }

    /// Like [`Self::answer`], for the person whose token the caller has checked.
    pub async fn answer_for(&self, person: &str, question: &str, choice: &str, reason: &str) -> Result<()> {
        let ruling = self.open_question(question)?.human_ruling(choice, reason)?;
        let token_of = Some(person.to_owned());
        self.send(Command::Answer { question: question.to_owned(), ruling, signature: None, token_of }).await
    }

    pub async fn send(&self, command: Command) -> Result<()> {
        if self.has_ended()? {
            return Err(CommandRejected::RunHasEnded.into());
        }
        let posted = blocking(|| self.stored.post(&command))?;
        if let Some(live) = self.host.live_run(self.stored.id()) {
            live.controls.command_posted.notify_one();
        }
        let reply = self.wait_for_reply(&posted).await;
        if reply.is_err() {
            // The caller hears that it failed, so it must not be carried out later.
            blocking(|| self.stored.withdraw(&posted)).ok();
        }
        Ok(reply??)
    }

    async fn wait_for_reply(&self, posted: &PostId) -> Result<CommandReply> {
        loop {
            if let Some(reply) = blocking(|| self.stored.reply(posted))? {
                return Ok(reply);
            }
            // If nobody drives the run, the command is journaled from here.
            let Some(lock) = blocking(|| self.stored.try_lock())? else {
                tokio::time::sleep(POLL_INTERVAL).await;
                continue;
            };
            let taken = async {
                let mut restored = blocking(|| LedgerDriver::restore(&*lock, |_, _| {}, Box::new(drop)))?;
                restored.driver.apply_posted_commands(&*lock).await
            };
            // Whoever has taken the run over will carry the command out.
            if let Err(error) = taken.await
                && !matches!(error.downcast_ref(), Some(StorageFault::LockLost))
            {
                return Err(error);
            }
        }
    }

    pub async fn swap_with(&self, role: &str, name: &str, observer: &Observer) -> Result<Swapped> {
        let (team, old, has_ended) = self.read_journal(|header, history| {
            let old = history.swapped.get(role).or(header.info.digests.get(role)).copied();
            (header.restore_team(), old, history.outcome.is_some())
        })?;
        let team = Arc::new(team?);
        let old = old
            .ok_or_else(|| CommandRejected::NoSuchRole { role: role.to_owned() })
            .or_problem("there is nothing to swap", format!("its roles are {}", text::list(team.roles.keys())))?;
        if has_ended {
            return Err(CommandRejected::RunHasEnded.into());
        }

        let component = setup::find_component(&self.host, name, None).await?;
        let new = component.manifest.digest;
        if let Some(pin) = team.spec.roles.get(role).and_then(|spec| spec.digest).filter(|pin| *pin != new) {
            return Err(problem(format!("this run's team pins `{role}` to {pin}"), "start a new run with another pin"));
        }
        if let Some((message, _)) = component.ungranted_imports(&team, role) {
            return Err(problem(
                message,
                "a run's grants never change, so the old component stays; use one that needs no more",
            ));
        }
        setup::check_signer(&team, &component)?;
        let facts = setup::policies::facts_about(&component);
        team.policies.check_component(role, &facts)?;
        blocking(|| setup::policies::load(self.host.env(), &[]))?.check_component(role, &facts)?;
        let linked = blocking(|| ComponentSet::new(&self.host, team.clone()).load(role, &component, observer))?;
        if let Some(stop) = linked.check_starts(team.limits.memory).await? {
            return Err(problem(format!("`{name}` can't start: {stop}"), "the old component stays; fix this one"));
        }

        let storage = self.host.storage();
        let old_tools = blocking(|| {
            storage.store_component(new, &component.bytes)?;
            anyhow::Ok(Component::new(&old.to_string(), storage.component(old)?.into())?.manifest.tools)
        })?;
        self.send(Command::Swap { role: role.to_owned(), digest: new }).await?;
        Ok(Swapped { old, new, old_tools, new_tools: component.manifest.tools })
    }
}
