//! Envelopes: who may write to whom, and which response answers which request.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Ledger, Note};
use crate::contract::HostNotice;
use crate::types::{AgentId, Reason, Refusal, TaskId, json, text};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum MailKind {
    Request,
    Response,
    Broadcast,
    Unanswered,
    Notice,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Envelope {
    pub id: String,
    /// A task's id, or `host`.
    pub sender: String,
    /// A task's id, or `*`.
    pub to: String,
    pub kind: MailKind,
    pub topic: String,
    pub payload: Value,
    pub reply_to: Option<String>,
}

pub(super) const HOST: &str = "host";

struct OpenRequest {
    from: TaskId,
    to: TaskId,
    topic: String,
    /// Whether the recipient's agent has taken it from the inbox.
    received: bool,
}

#[derive(Default)]
pub struct Mailboxes {
    /// Each envelope's sending role, by number; `None` needs no route.
    senders: Vec<Option<String>>,
    open: BTreeMap<usize, OpenRequest>,
    /// The open requests of each task, sent or received.
    by_task: BTreeSet<(TaskId, usize)>,
}

impl Mailboxes {
    fn requests_of(&self, id: TaskId) -> impl Iterator<Item = (usize, &OpenRequest)> {
        self.by_task.range((id, 0)..=(id, usize::MAX)).filter_map(|(_, number)| Some((*number, self.open.get(number)?)))
    }

    /// The tasks that owe this one a response.
    pub fn asked_by(&self, id: TaskId) -> impl Iterator<Item = TaskId> {
        self.requests_of(id).filter(move |(_, request)| request.from == id).map(|(_, request)| request.to)
    }

    fn close(&mut self, number: usize) -> Option<OpenRequest> {
        let request = self.open.remove(&number)?;
        self.by_task.remove(&(request.from, number));
        self.by_task.remove(&(request.to, number));
        Some(request)
    }
}

fn envelope_id(number: usize) -> String {
    format!("e{}", number + 1)
}

fn envelope_number(id: &str) -> Option<usize> {
    id.strip_prefix('e')?.parse::<usize>().ok()?.checked_sub(1)
}

/// An envelope before the host has written its id, sender and address.
struct OutgoingMail {
    kind: MailKind,
    topic: String,
    payload: Value,
    reply_to: Option<usize>,
}

impl Ledger {
    pub(super) fn send_request(
        &mut self,
        from: TaskId,
        to: &str,
        topic: String,
        payload: Value,
    ) -> Result<String, Refusal> {
        let to = self.address(from, to)?;
        if to == from || !self.has_route(from, to) {
            return Err(Refusal::NoRoute { to, role: self.task(to).role().cloned() });
        }
        self.check_mail(from, &topic, &payload, false)?;
        let number = self.mailboxes.senders.len();
        self.mailboxes.open.insert(number, OpenRequest { from, to, topic: topic.clone(), received: false });
        self.mailboxes.by_task.extend([(from, number), (to, number)]);
        let id = self.deliver(
            Some(from),
            vec![to],
            OutgoingMail { kind: MailKind::Request, topic, payload, reply_to: None },
        );
        if !self.task(to).is_open() {
            self.unanswered(number, Reason::RecipientHasEnded { task: to });
        }
        Ok(id)
    }

    pub(super) fn respond(&mut self, agent: AgentId, reply_to: &str, payload: Value) -> Result<String, Refusal> {
        let request = envelope_number(reply_to).and_then(|number| Some((number, self.mailboxes.open.get(&number)?)));

        let refusal = match request {
            Some((number, request)) if request.to == agent.task => {
                let (asker, topic) = (request.from, request.topic.clone());
                self.check_mail(agent.task, &topic, &payload, true)?;
                self.mailboxes.close(number);
                let mail = OutgoingMail { kind: MailKind::Response, topic, payload, reply_to: Some(number) };
                return Ok(self.deliver(Some(agent.task), vec![asker], mail));
            }
            Some(_) => Refusal::NotOwnRequest { request: reply_to.to_owned(), task: agent.task },
            None => Refusal::NoSuchRequest { request: reply_to.to_owned() },
        };
        self.note(Note::Dropped { agent, what: "a response".into(), why: refusal.clone().into() });
        Err(refusal)
    }

    pub(super) fn broadcast(&mut self, from: TaskId, topic: String, payload: Value) -> Result<String, Refusal> {
        self.check_mail(from, &topic, &payload, false)?;
        let recipients = self.open.iter().copied().filter(|to| *to != from && self.has_route(from, *to)).collect();
        Ok(self.deliver(
            Some(from),
            recipients,
            OutgoingMail { kind: MailKind::Broadcast, topic, payload, reply_to: None },
        ))
    }

    /// News of the run, from the host.
    pub(super) fn notify(&mut self, to: TaskId, topic: &str, notice: &HostNotice) {
        if self.task(to).is_open() {
            let payload = json::value(notice);
            self.deliver(
                None,
                vec![to],
                OutgoingMail { kind: MailKind::Notice, topic: topic.to_owned(), payload, reply_to: None },
            );
        }
    }

    pub(super) fn take_mail(&mut self, id: TaskId) -> Option<Arc<Envelope>> {
        let role = self.task(id).role()?.clone();
        loop {
            let task = self.task_mut(id);
            task.mail_is_news = true;
            let envelope = task.inbox.pop_front()?;
            let number = envelope_number(&envelope.id)?;
            // Mail that waited for a task may find it with a role that the sender can't write to.
            let sender = self.mailboxes.senders.get(number)?.as_ref().and_then(|sender| self.team.roles.get(sender));
            if sender.is_none_or(|sender| sender.grant.mail.allows(&role)) {
                if let Some(request) = self.mailboxes.open.get_mut(&number) {
                    request.received = true;
                }
                return Some(envelope);
            }
            self.unanswered(number, Reason::NoRouteToHolder { task: id, role: role.clone() });
        }
    }

    /// An agent has gone: what it was asked gets no answer, and what it asked needs none.
    pub(super) fn abandon_requests(&mut self, id: TaskId) {
        let requests: Vec<_> =
            self.mailboxes.requests_of(id).map(|(number, request)| (number, request.from, request.received)).collect();
        for (number, from, received) in requests {
            if from == id {
                self.mailboxes.close(number);
            } else if received {
                self.unanswered(number, Reason::AgentDidNotAnswer { task: id });
            }
        }
    }

    pub(super) fn close_inbox(&mut self, id: TaskId) {
        self.task_mut(id).inbox.clear();
        for number in self.mailboxes.requests_of(id).map(|(number, _)| number).collect::<Vec<_>>() {
            self.unanswered(number, Reason::TaskDidNotAnswer { task: id });
        }
    }

    /// Returns every open request of this task as unanswered; false if it has none.
    pub(super) fn give_up_requests(&mut self, id: TaskId, why: &Reason) -> bool {
        let numbers: Vec<_> = self
            .mailboxes
            .requests_of(id)
            .filter(|(_, request)| request.from == id)
            .map(|(number, _)| number)
            .collect();
        numbers.iter().for_each(|number| self.unanswered(*number, why.clone()));
        !numbers.is_empty()
    }

    fn unanswered(&mut self, number: usize, reason: Reason) {
        if let Some(OpenRequest { from, topic, .. }) = self.mailboxes.close(number) {
            let payload = json::value(HostNotice::Unanswered { reason });
            self.deliver(
                None,
                vec![from],
                OutgoingMail { kind: MailKind::Unanswered, topic, payload, reply_to: Some(number) },
            );
        }
    }

    fn deliver(&mut self, from: Option<TaskId>, recipients: Vec<TaskId>, mail: OutgoingMail) -> String {
        let OutgoingMail { kind, topic, payload, reply_to } = mail;
        let envelope = Envelope {
            id: envelope_id(self.mailboxes.senders.len()),
            sender: from.map_or(HOST.to_owned(), |id| id.to_string()),
            to: recipients.first().filter(|_| kind != MailKind::Broadcast).map_or("*".to_owned(), TaskId::to_string),
            kind,
            topic,
            payload,
            reply_to: reply_to.map(envelope_id),
        };
        let routed = from.filter(|_| kind != MailKind::Response).and_then(|id| self.task(id).role().cloned());
        self.mailboxes.senders.push(routed);
        let shared = Arc::new(envelope.clone());
        for &to in &recipients {
            let task = self.task_mut(to);
            if task.is_open() {
                task.inbox.push_back(shared.clone());
                task.mail_is_news = true;
                self.to_wake.insert(to);
            }
        }
        if let Some(work) = from.and_then(|id| self.task_mut(id).work_mut()) {
            work.sent += recipients.len().max(1);
        }
        self.note(Note::Sent { envelope, recipients });
        shared.id.clone()
    }

    fn check_mail(&mut self, from: TaskId, topic: &str, payload: &Value, is_reply: bool) -> Result<(), Refusal> {
        let limit = self.team.limits.envelopes;
        if self.task(from).work().is_some_and(|work| work.sent >= limit) {
            let refusal = Refusal::TooManyEnvelopes { limit };
            self.fail_attempt(from, refusal.clone().into());
            return Err(refusal);
        }
        let schemas = self.team.topics.get(topic).ok_or_else(|| Refusal::NoSuchTopic {
            topic: topic.to_owned(),
            known: text::strings(self.team.topics.keys()),
        })?;
        if is_reply { &schemas.reply } else { &schemas.payload }
            .check(&format!("the payload for `{topic}`"), payload)?;
        self.info.secret.open_all(payload).map(drop)
    }

    fn has_route(&self, from: TaskId, to: TaskId) -> bool {
        self.holder(from).is_some_and(|sender| self.possible_holders(to).any(|role| sender.grant.mail.allows(role)))
    }

    /// The role at work on a task or, before that is known, every role that does its job.
    fn possible_holders(&self, id: TaskId) -> impl Iterator<Item = &String> {
        let task = self.task(id);
        let holder = task.role().filter(|_| task.work().is_some() || !task.is_open());
        self.team
            .roles_for(&task.terms.job)
            .map(|(name, _)| name)
            .filter(move |name| holder.is_none_or(|holder| holder == *name))
    }

    fn address(&self, from: TaskId, to: &str) -> Result<TaskId, Refusal> {
        let creditor = self.task(from).creditor.filter(|_| to == "creditor");
        if let Some(id) = creditor.or_else(|| self.find(to).ok()) {
            return Ok(id);
        }
        let others = || self.open.iter().copied().filter(|id| *id != from);
        let held: Vec<_> = others().filter(|id| self.possible_holders(*id).any(|role| role == to)).collect();
        match held[..] {
            [only] => Ok(only),
            [] => {
                let named = |id| {
                    format!("{id} ({})", self.possible_holders(id).map(String::as_str).collect::<Vec<_>>().join(" or "))
                };
                Err(Refusal::NoSuchAddress { to: to.to_owned(), open: others().map(named).collect() })
            }
            _ => Err(Refusal::AmbiguousAddress { to: to.to_owned(), tasks: held }),
        }
    }
}
