//! Routes each of an agent's requests to the code that handles it.

use super::budgets::TokenRequest;
use super::{Answer, Effect, Ledger, LedgerReply, Note, Request};
use crate::types::{AgentId, Reason, Refusal, text};

const MAX_PROGRESS_CHARACTERS: usize = 300;

impl Ledger {
    pub(super) fn handle_request(&mut self, agent: AgentId, request: Request) {
        if !self.is_current(agent) {
            self.note(Note::Dropped { agent, what: request.name().to_owned(), why: Reason::AgentReplaced });
            return;
        }
        // A request can end its own attempt, for example by sending too much mail. Then there is nobody to reply to.
        if let Some(reply) = self.dispatch(agent, request)
            && self.is_current(agent)
        {
            self.effects.push(Effect::Reply(agent, reply));
        }
    }

    /// Carries out a request. Returns `None` if the agent has to wait for its reply.
    fn dispatch(&mut self, agent: AgentId, request: Request) -> Option<LedgerReply> {
        let id = agent.task;
        match request {
            Request::Progress { note } => {
                self.record_progress(agent, &note);
                reply_now(Ok(()))
            }
            Request::Remaining => reply_now(Ok(self.remaining(id))),
            Request::CheckOutput { output } => reply_now(self.check_output(id, output).map(|_| ())),
            Request::Assign { order } => reply_now(self.assign(id, order)),
            Request::Split { orders } => reply_now(self.split(id, orders)),
            Request::Revise { task, note } => reply_now(self.revise(id, &task, &note)),
            Request::Cancel { task, reason } => reply_now(self.cancel(id, &task, &reason)),
            Request::Wait { timeout } => self.wait_for_report(id, timeout),
            Request::Approve { reason, comments } => reply_now(self.approve(id, reason, comments)),
            Request::Reject { decision, failing_check, what_would_settle_it, comments } => {
                reply_now(self.reject(id, decision, &failing_check, &what_would_settle_it, comments))
            }
            Request::Land { task } => self.request_landing(id, &task),
            Request::Send { to, topic, payload } => reply_now(self.send_request(id, &to, topic, payload)),
            Request::Respond { reply_to, payload } => reply_now(self.respond(agent, &reply_to, payload)),
            Request::Broadcast { topic, payload } => reply_now(self.broadcast(id, topic, payload)),
            Request::Receive { timeout } => self.wait_for_mail(id, timeout),
            Request::Plan => reply_now(Ok(self.plan())),
            Request::Claim { item } => reply_now(self.claim(id, &item)),
            Request::Escalate { decision, question, choices, evidence } => {
                match self.escalate(id, decision, question, choices, evidence) {
                    Ok(()) => None,
                    Err(refusal) => Some(Err(refusal)),
                }
            }
            Request::Head => reply_now(Ok(self.head_state())),
            Request::AskWhetherToRepeat { what } => {
                self.ask_whether_to_repeat(id, &what);
                None
            }
            Request::Reserve { least, most, input } => self.wait_for_tokens(id, TokenRequest { least, most, input }),
            Request::Spend { usage } => {
                self.spend(agent, usage);
                reply_now(Ok(()))
            }
            Request::Consent { request, diff, may_ask } => self.request_consent(id, request, diff, may_ask),
            Request::ExtendConsent { from, to } => {
                self.extend_consent(from, to);
                reply_now(Ok(()))
            }
            Request::Instructions { known } => reply_now(Ok(self.instructions_after(id, known))),
        }
    }

    fn record_progress(&mut self, agent: AgentId, note: &str) {
        let note = text::clip(note, MAX_PROGRESS_CHARACTERS);
        self.task_mut(agent.task).step = Some(note.clone());
        self.note(Note::Progress { agent, note });
    }
}

/// The reply to a request that never waits.
fn reply_now(result: Result<impl Into<Answer>, Refusal>) -> Option<LedgerReply> {
    Some(result.map(Into::into))
}
