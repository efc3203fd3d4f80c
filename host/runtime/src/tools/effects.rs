//! Calls that have effects outside the host, such as a deploy.
//!
//! The team file may require permission for such a call. After a crash, it is repeated only if a person says so.

use std::sync::atomic::{AtomicBool, Ordering};

use remit_core::ledger::{REPEAT, Request, Ruling};
use remit_core::types::{Refusal, ToolError};
use serde::Serialize;
use serde::de::DeserializeOwned;
use wasmtime::Result;

use super::context::AgentContext;

const ALLOW: &str = "allow";
const REFUSE: &str = "refuse";

impl AgentContext {
    /// Asks the owner of `decision` whether the role may make a call. With no decision, no permission is needed.
    ///
    /// `action` completes the question "May the role ...?".
    pub(super) async fn ask_permission(
        &self,
        name: &str,
        decision: Option<&String>,
        action: &str,
    ) -> Result<Result<(), ToolError>> {
        let Some(decision) = decision else { return Ok(Ok(())) };
        let request = Request::Escalate {
            decision: decision.clone(),
            question: format!("May `{}` {action}?", self.role()),
            choices: vec![ALLOW.to_owned(), REFUSE.to_owned()],
            evidence: Vec::new(),
        };
        let refusal = match self.ask_ledger_as_host::<Ruling>(request).await? {
            Ok(ruling) if ruling.choice.as_deref() == Some(ALLOW) => return Ok(Ok(())),
            Ok(ruling) => Refusal::NotAllowed { by: ruling.by, reason: ruling.reason }.into(),
            Err(error) => error,
        };
        Ok(Err(self.record_refusal(name, refusal)?))
    }

    /// Like [`Self::call`], but first syncs a record of the intent to disk (guarantee 8).
    ///
    /// An intent with no result means that the host stopped during the call. Only a person can find out whether the
    /// call took effect, so a person is asked whether to repeat it. `action` describes the call in that question.
    pub(super) async fn call_at_most_once<T: Serialize + DeserializeOwned>(
        &self,
        name: &str,
        about: &str,
        action: &str,
        args: impl Serialize + Copy,
        work: impl Future<Output = anyhow::Result<T>>,
    ) -> Result<Result<T, ToolError>> {
        // Each repeat has its own intent, as the host may stop during that one too.
        loop {
            let intent = self.record_intent(about, args).await?;
            if intent == Intent::New || self.call_log.is_next_recorded(name) {
                return self.call(name, about, args, work).await;
            }
            let ruling: Ruling =
                self.ask_ledger_as_host(Request::AskWhetherToRepeat { what: action.to_owned() }).await??;
            if ruling.choice.as_deref() != Some(REPEAT) {
                let refusal = Refusal::NotRepeated { reason: ruling.reason };
                return self.call(name, about, args, async { Err(refusal.into()) }).await;
            }
        }
    }

    /// Journals the intent to make a call, and waits until that record is on disk.
    async fn record_intent(&self, about: &str, args: impl Serialize) -> Result<Intent> {
        // `call` runs its work only if the journal doesn't have the call yet.
        let is_new = AtomicBool::new(false);
        let work = async {
            is_new.store(true, Ordering::Relaxed);
            Ok(())
        };
        self.call("intent", about, args, work).await??;
        if !is_new.into_inner() {
            return Ok(Intent::AlreadyRecorded);
        }
        let _busy = self.call_log.suspend_quiet_timer();
        if let Err(error) = self.run.journal.sync().await {
            return self.run.pause(error).await;
        }
        Ok(Intent::New)
    }
}

/// Whether the journal already held the intent to make a call.
#[derive(PartialEq)]
enum Intent {
    /// The call has never been started.
    New,
    /// The call was started before the run was resumed or replayed.
    AlreadyRecorded,
}
