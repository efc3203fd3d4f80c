//! Calls that act on the world: allowed first where the team says so, and never repeated unasked.

use std::sync::atomic::{AtomicBool, Ordering};

use remit_core::ledger::{REPEAT, Request, Ruling};
use remit_core::types::{Refusal, ToolError};
use serde::Serialize;
use serde::de::DeserializeOwned;
use wasmtime::Result;

use super::context::AgentContext;

const ALLOW: &str = "allow";

impl AgentContext {
    /// Waits for the owner of `decision`, if there is one, to allow it.
    pub(super) async fn permission(
        &self,
        call: &str,
        decision: Option<&String>,
        what: &str,
    ) -> Result<Result<(), ToolError>> {
        let Some(decision) = decision.cloned() else { return Ok(Ok(())) };
        let (question, choices) =
            (format!("May `{}` {what}?", self.role()), vec![ALLOW.to_owned(), "refuse".to_owned()]);
        let ruling = self
            .ask_on_behalf::<Ruling>(Request::Escalate { decision, question, choices, evidence: Vec::new() })
            .await?;
        let refusal = match ruling {
            Ok(ruling) if ruling.choice.as_deref() == Some(ALLOW) => return Ok(Ok(())),
            Ok(ruling) => Refusal::NotAllowed { by: ruling.by, reason: ruling.reason }.into(),
            Err(error) => error,
        };
        self.recorded_refusal(call, refusal).await.map(Err)
    }

    /// As `call`, after an intent that is on the disk. An intent with no result means that the host
    /// stopped in between, and only a person can find out whether the call took effect (guarantee 8).
    pub(super) async fn once<T: Serialize + DeserializeOwned>(
        &self,
        name: &str,
        about: &str,
        what: &str,
        args: impl Serialize + Copy,
        act: impl Future<Output = anyhow::Result<T>>,
    ) -> Result<Result<T, ToolError>> {
        loop {
            let is_new = AtomicBool::new(false);
            self.call("intent", about, args, async {
                is_new.store(true, Ordering::Relaxed);
                Ok(())
            })
            .await??;
            if is_new.into_inner() {
                let _busy = self.call_log.in_call();
                if let Err(error) = self.run.journal.sync().await {
                    return self.run.pause(error).await;
                }
                break;
            }
            if self.call_log.has_next(name) {
                break;
            }
            let ruling: Ruling = self.ask_on_behalf(Request::Doubt { what: what.to_owned() }).await??;
            if ruling.choice.as_deref() != Some(REPEAT) {
                let refusal = Refusal::NotRepeated { reason: ruling.reason };
                return self.call(name, about, args, async { Err(refusal.into()) }).await;
            }
        }
        self.call(name, about, args, act).await
    }
}
