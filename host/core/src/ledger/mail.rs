//! Delivers mail between tasks. Checks who may write to whom, and matches each response to its request.
//!
//! Every request gets exactly one reply while its sender's agent is running: a response, or else an `Unanswered`
//! envelope from the host.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Ledger, Note};
use crate::contract::HostNotice;
use crate::types::{AgentId, Reason, Refusal, TaskId, json, text};

/// The sender of the envelopes that the host writes.
pub(super) const HOST: &str = "host";
/// The address on a broadcast.
const EVERYONE: &str = "*";
/// The address by which a task can write to its creditor.
const CREDITOR: &str = "creditor";

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum MailKind {
    /// A message to one task, which is expected to respond.
    Request,
    Response,
    /// A message to every open task that the sender may write to.
    Broadcast,
    /// The host's reply to a request that will get no response.
    Unanswered,
    /// The host's news that a change has landed or a task has ended.
    Notice,
}

/// One piece of mail. The host fills in its id and sender, so a role can't forge them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Envelope {
    pub id: String,
    /// A task's id, or `host`.
    pub sender: String,
    /// A task's id, or `*` for a broadcast.
    pub to: String,
    pub kind: MailKind,
    pub topic: String,
    pub payload: Arc<Value>,
    /// The id of the request that this replies to.
    pub reply_to: Option<String>,
}

/// An envelope's position among all of the run's envelopes. The first is written `e1`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct EnvelopeId(usize);

impl EnvelopeId {
    const MIN: Self = Self(0);
    const MAX: Self = Self(usize::MAX);

    fn parse(text: &str) -> Option<Self> {
        let number: usize = text.strip_prefix('e')?.parse().ok()?;
        number.checked_sub(1).map(Self)
    }
}

impl fmt::Display for EnvelopeId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "e{}", self.0 + 1)
    }
}

/// An envelope before the host has written its id, sender and address.
struct OutgoingMail {
    kind: MailKind,
    topic: String,
    payload: Arc<Value>,
    reply_to: Option<EnvelopeId>,
}

/// A request that has had no reply yet.
struct OpenRequest {
    from: TaskId,
    to: TaskId,
    topic: String,
    /// Whether the recipient's agent has taken it from the inbox.
    is_received: bool,
}

/// The ledger's records of mail. The envelopes themselves wait in each task's inbox.
#[derive(Default)]
pub struct Mailboxes {
    /// For each envelope ever sent, the role whose `mail` grant must allow the recipient. It is `None` for a response
    /// and for the host's mail, which need no grant.
    sender_roles: Vec<Option<String>>,
    open_requests: BTreeMap<EnvelopeId, OpenRequest>,
    /// An index of `open_requests`. Each request is listed under both its sender and its recipient.
    requests_by_task: BTreeSet<(TaskId, EnvelopeId)>,
}

impl Mailboxes {
    /// The id that the next envelope will get.
    fn next_id(&self) -> EnvelopeId {
        EnvelopeId(self.sender_roles.len())
    }

    /// The open requests that a task has sent or been sent, oldest first.
    fn requests_of(&self, task: TaskId) -> impl Iterator<Item = (EnvelopeId, &OpenRequest)> {
        let entries = self.requests_by_task.range((task, EnvelopeId::MIN)..=(task, EnvelopeId::MAX));
        entries.filter_map(|(_, id)| Some((*id, self.open_requests.get(id)?)))
    }

    /// The open requests that a task has sent, oldest first.
    fn requests_from(&self, task: TaskId) -> impl Iterator<Item = (EnvelopeId, &OpenRequest)> {
        self.requests_of(task).filter(move |(_, request)| request.from == task)
    }

    /// The tasks that owe this one a response. A task appears once for each response that it owes.
    pub fn awaited_responders(&self, task: TaskId) -> impl Iterator<Item = TaskId> {
        self.requests_from(task).map(|(_, request)| request.to)
    }

    fn open_request(&mut self, id: EnvelopeId, request: OpenRequest) {
        self.requests_by_task.insert((request.from, id));
        self.requests_by_task.insert((request.to, id));
        self.open_requests.insert(id, request);
    }

    fn close_request(&mut self, id: EnvelopeId) -> Option<OpenRequest> {
        let request = self.open_requests.remove(&id)?;
        self.requests_by_task.remove(&(request.from, id));
        self.requests_by_task.remove(&(request.to, id));
        Some(request)
    }
}

impl Ledger {
    /// Handles `mail.request`, and returns the envelope's id.
    pub(super) fn send_request(
        &mut self,
        from: TaskId,
        address: &str,
        topic: String,
        payload: Arc<Value>,
    ) -> Result<String, Refusal> {
        let to = self.resolve_address(from, address)?;
        if to == from || !self.has_route(from, to) {
            return Err(Refusal::NoRoute { to, role: self.task(to).role().cloned() });
        }
        let mail = OutgoingMail { kind: MailKind::Request, topic, payload, reply_to: None };
        self.admit_mail(from, &mail)?;

        let request_id = self.mailboxes.next_id();
        let request = OpenRequest { from, to, topic: mail.topic.clone(), is_received: false };
        self.mailboxes.open_request(request_id, request);
        let sent = self.deliver(Some(from), vec![to], mail);
        if !self.task(to).is_open() {
            self.return_unanswered(request_id, Reason::RecipientHasEnded { task: to });
        }
        Ok(sent)
    }

    /// Handles `mail.respond`, and returns the envelope's id.
    pub(super) fn respond(&mut self, agent: AgentId, reply_to: &str, payload: Arc<Value>) -> Result<String, Refusal> {
        let (request_id, request) = match self.find_request_to(agent.task, reply_to) {
            Ok(found) => found,
            Err(refusal) => {
                self.note(Note::Dropped { agent, what: "a response".into(), why: refusal.clone().into() });
                return Err(refusal);
            }
        };
        let asker = request.from;
        let topic = request.topic.clone();
        let mail = OutgoingMail { kind: MailKind::Response, topic, payload, reply_to: Some(request_id) };
        self.admit_mail(agent.task, &mail)?;
        self.mailboxes.close_request(request_id);
        Ok(self.deliver(Some(agent.task), vec![asker], mail))
    }

    /// Finds the open request that a role has named, and checks that it was sent to `recipient`.
    fn find_request_to(&self, recipient: TaskId, name: &str) -> Result<(EnvelopeId, &OpenRequest), Refusal> {
        let no_such_request = || Refusal::NoSuchRequest { request: name.to_owned() };
        let id = EnvelopeId::parse(name).ok_or_else(no_such_request)?;
        let request = self.mailboxes.open_requests.get(&id).ok_or_else(no_such_request)?;
        if request.to != recipient {
            return Err(Refusal::NotOwnRequest { request: name.to_owned(), task: recipient });
        }
        Ok((id, request))
    }

    /// Handles `mail.broadcast`, and returns the envelope's id.
    pub(super) fn broadcast(&mut self, from: TaskId, topic: String, payload: Arc<Value>) -> Result<String, Refusal> {
        let mail = OutgoingMail { kind: MailKind::Broadcast, topic, payload, reply_to: None };
        self.admit_mail(from, &mail)?;
        let recipients = self.open.iter().copied().filter(|to| *to != from && self.has_route(from, *to)).collect();
        Ok(self.deliver(Some(from), recipients, mail))
    }

    /// Sends a notice from the host, unless the task has ended.
    pub(super) fn send_notice(&mut self, to: TaskId, topic: &str, notice: &HostNotice) {
        if self.task(to).is_open() {
            let payload = json::value(notice).into();
            let mail = OutgoingMail { kind: MailKind::Notice, topic: topic.to_owned(), payload, reply_to: None };
            self.deliver(None, vec![to], mail);
        }
    }

    /// Takes the next envelope from a task's inbox.
    ///
    /// Mail can be sent to a task before a role has won it. If the sender may not write to the role that won, the
    /// envelope is skipped, and a request is returned as unanswered.
    pub(super) fn take_mail(&mut self, id: TaskId) -> Option<Arc<Envelope>> {
        let role = self.task(id).role()?.clone();
        loop {
            let task = self.task_mut(id);
            // The agent is reading its mail, so `delegate.wait` should tell it again if any is left.
            task.should_announce_mail = true;
            let envelope = task.inbox.pop_front()?;
            let envelope_id = EnvelopeId::parse(&envelope.id)?;
            let sender_role = self.mailboxes.sender_roles.get(envelope_id.0)?.as_ref();
            let sender = sender_role.and_then(|name| self.team.roles.get(name));
            if sender.is_some_and(|sender| !sender.grant.mail.allows(&role)) {
                self.return_unanswered(envelope_id, Reason::NoRouteToHolder { task: id, role: role.clone() });
                continue;
            }
            if let Some(request) = self.mailboxes.open_requests.get_mut(&envelope_id) {
                request.is_received = true;
            }
            return Some(envelope);
        }
    }

    /// Closes the requests of a task whose agent has stopped.
    ///
    /// Those that it sent need no reply, and those that it had received are returned as unanswered. Those that are
    /// still in the inbox stay open for the next attempt.
    pub(super) fn abandon_requests(&mut self, task: TaskId) {
        let requests: Vec<_> =
            self.mailboxes.requests_of(task).map(|(id, request)| (id, request.from, request.is_received)).collect();
        for (id, sender, is_received) in requests {
            if sender == task {
                self.mailboxes.close_request(id);
            } else if is_received {
                self.return_unanswered(id, Reason::AgentDidNotAnswer { task });
            }
        }
    }

    /// Empties the inbox of a task that has ended, and returns the requests in it as unanswered.
    pub(super) fn close_inbox(&mut self, task: TaskId) {
        self.task_mut(task).inbox.clear();
        let requests: Vec<_> = self.mailboxes.requests_of(task).map(|(id, _)| id).collect();
        for id in requests {
            self.return_unanswered(id, Reason::TaskDidNotAnswer { task });
        }
    }

    /// Returns every open request that a task has sent as unanswered.
    pub(super) fn return_sent_requests(&mut self, task: TaskId, reason: &Reason) {
        let requests: Vec<_> = self.mailboxes.requests_from(task).map(|(id, _)| id).collect();
        for id in requests {
            self.return_unanswered(id, reason.clone());
        }
    }

    /// Closes a request, and tells its sender why it will get no response. Does nothing for any other envelope.
    fn return_unanswered(&mut self, id: EnvelopeId, reason: Reason) {
        if let Some(OpenRequest { from, topic, .. }) = self.mailboxes.close_request(id) {
            let payload = json::value(HostNotice::Unanswered { reason }).into();
            let mail = OutgoingMail { kind: MailKind::Unanswered, topic, payload, reply_to: Some(id) };
            self.deliver(None, vec![from], mail);
        }
    }

    /// Puts an envelope in the inbox of each open recipient, and returns its id. `from` is `None` for the host.
    fn deliver(&mut self, from: Option<TaskId>, recipients: Vec<TaskId>, mail: OutgoingMail) -> String {
        let OutgoingMail { kind, topic, payload, reply_to } = mail;
        let envelope = Arc::new(Envelope {
            id: self.mailboxes.next_id().to_string(),
            sender: from.map_or_else(|| HOST.to_owned(), |id| id.to_string()),
            to: match recipients.first() {
                Some(recipient) if kind != MailKind::Broadcast => recipient.to_string(),
                _ => EVERYONE.to_owned(),
            },
            kind,
            topic,
            payload,
            reply_to: reply_to.map(|id| id.to_string()),
        });
        let sender_role = match from {
            Some(sender) if kind != MailKind::Response => self.task(sender).role().cloned(),
            _ => None,
        };
        self.mailboxes.sender_roles.push(sender_role);

        for &to in &recipients {
            let task = self.task_mut(to);
            if task.is_open() {
                task.inbox.push_back(envelope.clone());
                task.should_announce_mail = true;
                self.to_wake.insert(to);
            }
        }
        if let Some(sender) = from
            && let Some(work) = self.task_mut(sender).work_mut()
        {
            // A broadcast that reaches nobody still counts, so that an agent can't send any number of them.
            work.envelopes_sent += recipients.len().max(1);
        }
        let id = envelope.id.clone();
        self.note(Note::Sent { envelope, recipients });
        id
    }

    /// Checks the topic, the payload and its evidence links. An agent that has sent too much mail fails its attempt.
    fn admit_mail(&mut self, from: TaskId, mail: &OutgoingMail) -> Result<(), Refusal> {
        let limit = self.team.limits.envelopes;
        if self.task(from).work().is_some_and(|work| work.envelopes_sent >= limit) {
            let refusal = Refusal::TooManyEnvelopes { limit };
            self.fail_attempt(from, refusal.clone().into());
            return Err(refusal);
        }
        let Some(topic) = self.team.topics.get(&mail.topic) else {
            let known = text::strings(self.team.topics.keys());
            return Err(Refusal::NoSuchTopic { topic: mail.topic.clone(), known });
        };
        let schema = if mail.kind == MailKind::Response { &topic.reply } else { &topic.payload };
        schema.check(format_args!("the payload for `{}`", mail.topic), &mail.payload)?;
        self.info.secret.verify_all(&mail.payload)?;
        Ok(())
    }

    /// Whether the sender's grant lets it write to a role that holds the task `to`, or that may come to hold it.
    fn has_route(&self, from: TaskId, to: TaskId) -> bool {
        self.role_of(from).is_some_and(|sender| self.possible_holders(to).any(|role| sender.grant.mail.allows(role)))
    }

    /// The role that is working on a task or has ended it. While that is undecided, every role that does its job.
    fn possible_holders(&self, id: TaskId) -> impl Iterator<Item = &String> {
        let task = self.task(id);
        let is_decided = task.work().is_some() || !task.is_open();
        let holder = if is_decided { task.role() } else { None };
        let roles = self.team.roles_for(&task.terms.job).map(|(name, _)| name);
        roles.filter(move |name| holder.is_none_or(|holder| holder == *name))
    }

    /// Finds the task that an address means.
    ///
    /// An address is `creditor`, a task's id, or the name of a role that could hold exactly one other open task.
    fn resolve_address(&self, from: TaskId, address: &str) -> Result<TaskId, Refusal> {
        if address == CREDITOR
            && let Some(creditor) = self.task(from).creditor
        {
            return Ok(creditor);
        }
        if let Ok(id) = self.find_task(address) {
            return Ok(id);
        }
        let other_tasks = || self.open.iter().copied().filter(|id| *id != from);
        let matches: Vec<_> =
            other_tasks().filter(|id| self.possible_holders(*id).any(|role| role == address)).collect();
        match matches[..] {
            [only] => Ok(only),
            [] => {
                let open = other_tasks().map(|id| self.describe_recipient(id)).collect();
                Err(Refusal::NoSuchAddress { to: address.to_owned(), open })
            }
            _ => Err(Refusal::AmbiguousAddress { to: address.to_owned(), tasks: matches }),
        }
    }

    /// For example, `t3 (coder or spare)`.
    fn describe_recipient(&self, id: TaskId) -> String {
        let roles: Vec<_> = self.possible_holders(id).map(String::as_str).collect();
        format!("{id} ({})", roles.join(" or "))
    }
}
