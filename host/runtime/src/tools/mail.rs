//! `mail`: envelopes, whose ids and senders the ledger writes.

use std::sync::Arc;

use remit_core::ledger::{Envelope, MailKind, Request};
use remit_core::types::json;

use super::bindings::wit::mail;
use super::{Agent, Reply};

const PAYLOAD: &str = "the payload";

impl mail::Host for Agent {
    async fn request(&mut self, to: String, topic: String, payload: String) -> Reply<String> {
        let request = json::parse(PAYLOAD, &payload).map(|payload| Request::Send { to, topic, payload });
        self.context()?.ask_if("mail.request", request).await
    }

    async fn respond(&mut self, reply_to: String, payload: String) -> Reply<String> {
        let request = json::parse(PAYLOAD, &payload).map(|payload| Request::Respond { reply_to, payload });
        self.context()?.ask_if("mail.respond", request).await
    }

    async fn broadcast(&mut self, topic: String, payload: String) -> Reply<String> {
        let request = json::parse(PAYLOAD, &payload).map(|payload| Request::Broadcast { topic, payload });
        self.context()?.ask_if("mail.broadcast", request).await
    }

    async fn receive(&mut self, timeout: Option<u64>) -> Reply<Option<mail::Envelope>> {
        let received = self.context()?.ask::<Option<Arc<Envelope>>>(Request::Receive { timeout }).await?;
        Ok(received.map(|received| received.map(Arc::unwrap_or_clone).map(envelope)).map_err(Into::into))
    }
}

fn envelope(Envelope { id, sender, to, kind, topic, payload, reply_to }: Envelope) -> mail::Envelope {
    let kind = match kind {
        MailKind::Request => mail::Kind::Request,
        MailKind::Response => mail::Kind::Response,
        MailKind::Broadcast => mail::Kind::Broadcast,
        MailKind::Unanswered => mail::Kind::Unanswered,
        MailKind::Notice => mail::Kind::Notice,
    };
    mail::Envelope { id, sender, to, kind, topic, payload: payload.to_string(), reply_to }
}
