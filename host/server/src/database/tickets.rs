//! The tickets: the queue, and the list of runs.

use anyhow::{Context, Result};
use remit_core::summary::RunStatus;
use remit_core::types::{Digest, RunId};
use remit_report::startup::Message;
use remit_services::forge::Thread;

use super::sql::{Session, Value};
use super::{Database, now};
use crate::limits;
use crate::ticket::{Ticket, Work};

/// The key of the transactions that add to the queue or take from it. Any other has its run's id as its key.
const QUEUE: &str = "queue";

/// Makes a request safe to send again.
pub struct IdempotencyKey {
    pub key: String,
    /// The digest of the request.
    pub request: Digest,
}

/// What came of adding a ticket.
pub enum Added {
    /// It is in the queue, now or since the same request came before.
    Queued(RunId),
    KeyHadAnotherRequest,
    QueueIsFull,
}

/// Which tickets to list. `None` takes any.
#[derive(Default)]
pub struct Filter<'a> {
    pub status: Option<RunStatus>,
    pub repo: Option<&'a str>,
    pub by: Option<&'a str>,
    /// Words that the title has.
    pub search: Option<&'a str>,
    /// Only those that are older than the ticket at this position.
    pub before: Option<u32>,
}

impl Database {
    pub(crate) fn add(
        &self,
        ticket: &Ticket,
        work: &Work,
        key: Option<&IdempotencyKey>,
        max_queued: u64,
    ) -> Result<Added> {
        self.write(QUEUE, |session| {
            if let Some(earlier) = key.map(|key| added_before(session, key)).transpose()?.flatten() {
                return Ok(earlier);
            }
            if session.count("SELECT count(*) FROM tickets WHERE status = 'queued'", &[])? >= max_queued {
                return Ok(Added::QueueIsFull);
            }
            let run = ticket.run.as_str();
            let insert = "INSERT INTO tickets (run, repo, submitter, title) VALUES ($1, $2, $3, $4)";
            session.execute(insert, &[run, &ticket.repo, &ticket.by, &ticket.title.to_lowercase()].map(Value::from))?;
            save(session, ticket)?;
            let values = [
                run.into(),
                Value::Text(key.map(|key| key.key.clone())),
                Value::Text(key.map(|key| key.request.hex())),
                serde_json::to_string(work)?.into(),
            ];
            session.execute("INSERT INTO work VALUES ($1, $2, $3, $4)", &values)?;
            Ok(Added::Queued(ticket.run.clone()))
        })
    }

    /// What [`Self::add`] would say of a key that it has seen.
    pub(crate) fn added_before(&self, key: &IdempotencyKey) -> Result<Option<Added>> {
        self.read(|session| added_before(session, key))
    }

    pub(crate) fn ticket(&self, run: &RunId) -> Result<Option<Ticket>> {
        self.read(|session| find(session, run))
    }

    pub(crate) fn work(&self, run: &RunId) -> Result<Work> {
        self.read(|session| work_of(session, run))
    }

    /// Changes a ticket, with nobody else changing it meanwhile. Returns what `change` does.
    pub(crate) fn update<T>(&self, run: &RunId, change: impl FnOnce(&mut Ticket) -> T) -> Result<T> {
        self.write(run.as_str(), |session| {
            let old = find(session, run)?.context("the ticket is gone")?;
            let mut new = old.clone();
            let result = change(&mut new);
            if new != old {
                save(session, &new)?;
            }
            Ok(result)
        })
    }

    /// Changes what a ticket asks for, if `change` returns true. No worker takes the ticket meanwhile.
    pub(crate) fn update_work(&self, run: &RunId, change: impl FnOnce(&Ticket, &mut Work) -> bool) -> Result<bool> {
        self.write(run.as_str(), |session| {
            let ticket = find(session, run)?.context("the ticket is gone")?;
            let mut work = work_of(session, run)?;
            let is_changed = change(&ticket, &mut work);
            if is_changed {
                let values = [serde_json::to_string(&work)?.into(), run.as_str().into()];
                session.execute("UPDATE work SET work = $1 WHERE run = $2", &values)?;
            }
            Ok(is_changed)
        })
    }

    /// Takes the oldest ticket from the queue, and marks it as running. In a fleet, Temporal does the choosing instead.
    pub(crate) fn take_next(&self) -> Result<Option<Ticket>> {
        self.write(QUEUE, |session| {
            let oldest = "SELECT ticket FROM tickets WHERE status = 'queued' ORDER BY position LIMIT 1";
            let Some(mut ticket) = session.select::<Ticket>(oldest, &[])?.pop() else { return Ok(None) };
            ticket.begin_turn(ticket.turn + 1);
            save(session, &ticket)?;
            Ok(Some(ticket))
        })
    }

    /// Returns the newest `limit` tickets that match, and the position to go on from if there are more.
    pub(crate) fn list(&self, filter: &Filter, limit: u32) -> Result<(Vec<Ticket>, Option<u32>)> {
        let conditions = [
            ("status = $", filter.status.map(|status| status.name().into())),
            ("repo = $", filter.repo.map(Value::from)),
            ("submitter = $", filter.by.map(Value::from)),
            ("instr(title || ' ' || run, $) > 0", filter.search.map(|words| words.to_lowercase().into())),
            ("position < $", Some(i64::from(filter.before.unwrap_or(u32::MAX)).into())),
        ];
        let given = conditions.into_iter().filter_map(|(condition, value)| Some((condition, value?)));
        let (conditions, mut values): (Vec<_>, Vec<Value>) =
            given.zip(1..).map(|((condition, value), n)| (condition.replace('$', &format!("${n}")), value)).unzip();
        // One more shows whether there is another page.
        values.push((i64::from(limit) + 1).into());
        let (conditions, last) = (conditions.join(" AND "), values.len());
        let query =
            format!("SELECT ticket, position FROM tickets WHERE {conditions} ORDER BY position DESC LIMIT ${last}");
        let mut rows = self.query(&query, &values)?;
        let has_more = rows.len() > limit as usize;
        rows.truncate(limit as usize);
        let next = rows.last().filter(|_| has_more).map(|row| row.integer(1)).transpose()?;
        Ok((rows.iter().map(|row| row.json(0)).collect::<Result<_>>()?, next.map(|position| position as u32)))
    }

    pub(crate) fn with_status(&self, status: RunStatus) -> Result<Vec<Ticket>> {
        self.select("SELECT ticket FROM tickets WHERE status = $1 ORDER BY position", &[status.name().into()])
    }

    /// The tickets that may be in someone's inbox, oldest first.
    pub(crate) fn needing_a_person(&self) -> Result<Vec<Ticket>> {
        self.select("SELECT ticket FROM tickets WHERE needs_a_person ORDER BY position", &[])
    }

    /// The tickets of an issue or a pull request, oldest first.
    pub(crate) fn in_thread(&self, repo: &str, thread: Thread) -> Result<Vec<Ticket>> {
        let (column, number) = match thread {
            Thread::Issue(number) => ("issue", number),
            Thread::Pull(number) => ("pull", number),
        };
        let query = format!("SELECT ticket FROM tickets WHERE repo = $1 AND {column} = $2 ORDER BY position");
        self.select(&query, &[repo.into(), (number as i64).into()])
    }

    pub(crate) fn due_for_delivery(&self) -> Result<Vec<Ticket>> {
        self.select("SELECT ticket FROM tickets WHERE delivery_due <= $1 ORDER BY delivery_due", &[now().into()])
    }

    /// How many tickets have each status, by its name.
    pub(crate) fn count_by_status(&self) -> Result<Vec<(String, i64)>> {
        let rows = self.query("SELECT status, count(*) FROM tickets GROUP BY status", &[])?;
        rows.iter().map(|row| Ok((row.text(0)?.to_owned(), row.integer(1)?))).collect()
    }

    /// The tokens and the cost of all runs.
    pub(crate) fn total_usage(&self) -> Result<(f64, f64)> {
        let query = "SELECT CAST(coalesce(sum(tokens), 0) AS DOUBLE PRECISION),
            CAST(coalesce(sum(cost), 0) AS DOUBLE PRECISION) FROM tickets";
        let totals = self.query(query, &[])?.pop().context("the database gave no totals")?;
        Ok((totals.real(0)?, totals.real(1)?))
    }

    /// This does nothing once the ticket has had a later turn than `turn`.
    pub(crate) fn add_startup_messages(&self, run: &RunId, turn: i64, messages: &[Message]) -> Result<()> {
        self.write(run.as_str(), |session| {
            if find(session, run)?.is_none_or(|ticket| ticket.turn != turn) {
                return Ok(());
            }
            let count = session.count("SELECT count(*) FROM startup WHERE run = $1", &[run.as_str().into()])?;
            let last = Message::Note(format!("only the first {} of these are kept", limits::STARTUP_MESSAGES));
            for (number, message) in (count..=limits::STARTUP_MESSAGES).zip(messages) {
                let message = serde_json::to_string(if number == limits::STARTUP_MESSAGES { &last } else { message })?;
                let values = [run.as_str().into(), (number as i64).into(), message.into()];
                session.execute("INSERT INTO startup VALUES ($1, $2, $3)", &values)?;
            }
            Ok(())
        })
    }

    /// The messages from before a run's first task, but for the first `skip`.
    pub(crate) fn startup_messages(&self, run: &RunId, skip: u32) -> Result<Vec<Message>> {
        let query = "SELECT message FROM startup WHERE run = $1 AND number >= $2 ORDER BY number";
        self.select(query, &[run.as_str().into(), i64::from(skip).into()])
    }
}

fn find(session: &mut dyn Session, run: &RunId) -> Result<Option<Ticket>> {
    Ok(session.select("SELECT ticket FROM tickets WHERE run = $1", &[run.as_str().into()])?.pop())
}

fn work_of(session: &mut dyn Session, run: &RunId) -> Result<Work> {
    session.select("SELECT work FROM work WHERE run = $1", &[run.as_str().into()])?.pop().context("the ticket is gone")
}

fn added_before(session: &mut dyn Session, key: &IdempotencyKey) -> Result<Option<Added>> {
    let found = session.query("SELECT run, request FROM work WHERE key = $1", &[key.key.as_str().into()])?.pop();
    let Some(row) = found else { return Ok(None) };
    if row.text(1)? != key.request.hex() {
        return Ok(Some(Added::KeyHadAnotherRequest));
    }
    Ok(Some(Added::Queued(row.text(0)?.parse().map_err(anyhow::Error::msg)?)))
}

fn save(session: &mut dyn Session, ticket: &Ticket) -> Result<()> {
    let pull = match ticket.thread() {
        Some(Thread::Pull(number)) => Some(number as i64),
        _ => None,
    };
    let update =
        "UPDATE tickets SET status = $1, needs_a_person = $2, issue = $3, pull = $4, delivery_due = $5, seen = $6,
        tokens = $7, cost = $8, ticket = $9 WHERE run = $10";
    let values = [
        ticket.status.name().into(),
        Value::Boolean(ticket.needs_a_person()),
        Value::Integer(ticket.issue.as_ref().map(|issue| issue.number as i64)),
        Value::Integer(pull),
        Value::Integer(ticket.delivery.due),
        (ticket.seen as i64).into(),
        // SQLite's sum fails if it overflows, and a model's server can report any count.
        (ticket.tokens.min(1 << 40) as i64).into(),
        Value::Real(ticket.cost.unwrap_or_default()),
        serde_json::to_string(ticket)?.into(),
        ticket.run.as_str().into(),
    ];
    session.execute(update, &values)
}
