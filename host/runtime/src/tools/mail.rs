//! `mail`: sends and receives envelopes. The ledger fills in each one's id and sender, so a role can't forge them.

use std::sync::Arc;

use remit_core::ledger::{Envelope, MailKind, Request};
use remit_core::types::{Refusal, json};
use serde_json::Value;

use super::bindings::wit::mail;
use super::{Agent, Reply};

impl mail::Host for Agent {
    async fn request(&mut self, to: String, topic: String, payload: String) -> Reply<String> {
        let request = parse_payload(&payload).map(|payload| Request::Send { to, topic, payload });
        self.context()?.ask_ledger_or_refuse("mail.request", request).await
    }

    async fn respond(&mut self, reply_to: String, payload: String) -> Reply<String> {
        let request = parse_payload(&payload).map(|payload| Request::Respond { reply_to, payload });
        self.context()?.ask_ledger_or_refuse("mail.respond", request).await
    }

    async fn broadcast(&mut self, topic: String, payload: String) -> Reply<String> {
        let request = parse_payload(&payload).map(|payload| Request::Broadcast { topic, payload });
        self.context()?.ask_ledger_or_refuse("mail.broadcast", request).await
    }

    async fn receive(&mut self, timeout: Option<u64>) -> Reply<Option<mail::Envelope>> {
        let received = self.context()?.ask_ledger::<Option<Arc<Envelope>>>(Request::Receive { timeout }).await?;
        Ok(received.map(|envelope| envelope.map(to_wit_envelope)).map_err(Into::into))
    }
}

fn parse_payload(payload: &str) -> Result<Arc<Value>, Refusal> {
    json::parse("the payload", payload).map(Arc::new)
}

fn to_wit_envelope(envelope: Arc<Envelope>) -> mail::Envelope {
    let Envelope { id, sender, to, kind, topic, payload, reply_to } = Arc::unwrap_or_clone(envelope);
    let kind = match kind {
        MailKind::Request => mail::Kind::Request,
        MailKind::Response => mail::Kind::Response,
        MailKind::Broadcast => mail::Kind::Broadcast,
        MailKind::Unanswered => mail::Kind::Unanswered,
        MailKind::Notice => mail::Kind::Notice,
    };
    mail::Envelope { id, sender, to, kind, topic, payload: json::text(&payload), reply_to }
}
