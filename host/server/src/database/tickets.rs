//! The tickets: the queue, and the list of runs.

use anyhow::{Context, Result};
use remit_core::summary::RunStatus;
use remit_core::types::{Digest, RunId};
use remit_report::startup::Message;
use remit_services::forge::Thread;
use rusqlite::types::Value;
use rusqlite::{Connection, OptionalExtension, params, params_from_iter};

use super::{Database, json_in, now, select};
use crate::limits;
use crate::ticket::{Ticket, Work};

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
    pub fn add(&self, ticket: &Ticket, work: &Work, key: Option<&IdempotencyKey>, max_queued: u64) -> Result<Added> {
        self.write(|transaction| {
            if let Some(earlier) = key.map(|key| added_before(transaction, key)).transpose()?.flatten() {
                return Ok(earlier);
            }
            let queued: u32 =
                transaction.query_row("SELECT count(*) FROM tickets WHERE status = 'queued'", [], |row| row.get(0))?;
            if u64::from(queued) >= max_queued {
                return Ok(Added::QueueIsFull);
            }
            let run = ticket.run.as_str();
            let insert = "INSERT INTO tickets (run, repo, submitter, title) VALUES (?, ?, ?, ?)";
            transaction.execute(insert, [run, &ticket.repo, &ticket.by, &ticket.title.to_lowercase()])?;
            save(transaction, ticket)?;
            let values =
                params![run, key.map(|key| &key.key), key.map(|key| key.request.hex()), serde_json::to_string(work)?];
            transaction.execute("INSERT INTO work VALUES (?, ?, ?, ?)", values)?;
            Ok(Added::Queued(ticket.run.clone()))
        })
    }

    /// What [`Self::add`] would say of a key that it has seen.
    pub fn added_before(&self, key: &IdempotencyKey) -> Result<Option<Added>> {
        self.read(|connection| added_before(connection, key))
    }

    pub fn ticket(&self, run: &RunId) -> Result<Option<Ticket>> {
        self.read(|connection| find(connection, run))
    }

    pub fn work(&self, run: &RunId) -> Result<Work> {
        self.read(|connection| work_of(connection, run))
    }

    /// Changes a ticket, with nobody else changing it meanwhile. Returns what `change` does.
    pub fn update<T>(&self, run: &RunId, change: impl FnOnce(&mut Ticket) -> T) -> Result<T> {
        self.write(|transaction| {
            let old = find(transaction, run)?.context("the ticket is gone")?;
            let mut new = old.clone();
            let result = change(&mut new);
            if new != old {
                save(transaction, &new)?;
            }
            Ok(result)
        })
    }

    /// Changes what a ticket asks for, if `change` returns true. No worker takes the ticket meanwhile.
    pub fn update_work(&self, run: &RunId, change: impl FnOnce(&Ticket, &mut Work) -> bool) -> Result<bool> {
        self.write(|transaction| {
            let ticket = find(transaction, run)?.context("the ticket is gone")?;
            let mut work = work_of(transaction, run)?;
            let is_changed = change(&ticket, &mut work);
            if is_changed {
                transaction.execute(
                    "UPDATE work SET work = ? WHERE run = ?",
                    [&serde_json::to_string(&work)?, run.as_str()],
                )?;
                save(transaction, &ticket)?;
            }
            Ok(is_changed)
        })
    }

    /// Takes the oldest ticket from the queue, and marks it as running.
    pub fn take_next(&self) -> Result<Option<Ticket>> {
        self.write(|transaction| {
            let oldest = "SELECT ticket FROM tickets WHERE status = 'queued' ORDER BY position LIMIT 1";
            let Some(mut ticket) = select::<Ticket>(transaction, oldest, [])?.pop() else { return Ok(None) };
            ticket.status = RunStatus::Running;
            ticket.fault = None;
            save(transaction, &ticket)?;
            Ok(Some(ticket))
        })
    }

    /// Returns the newest `limit` tickets that match, and the position to go on from if there are more.
    pub fn list(&self, filter: &Filter, limit: u32) -> Result<(Vec<Ticket>, Option<u32>)> {
        let text = |text: &str| Value::from(text.to_owned());
        let conditions = [
            ("status = ?", filter.status.map(|status| status.name().into())),
            ("repo = ?", filter.repo.map(text)),
            ("submitter = ?", filter.by.map(text)),
            ("instr(title || ' ' || run, ?) > 0", filter.search.map(|words| words.to_lowercase().into())),
            ("position < ?", Some(filter.before.unwrap_or(u32::MAX).into())),
        ];
        let (conditions, values): (Vec<_>, Vec<Value>) =
            conditions.into_iter().filter_map(|(condition, value)| Some((condition, value?))).unzip();
        let query =
            format!("SELECT ticket, position FROM tickets WHERE {} ORDER BY position DESC", conditions.join(" AND "));
        self.read(|connection| {
            let mut statement = connection.prepare_cached(&query)?;
            let mut rows = statement.query(params_from_iter(values))?;
            let (mut tickets, mut last) = (Vec::new(), None);
            while let Some(row) = rows.next()? {
                if tickets.len() == limit as usize {
                    return Ok((tickets, last));
                }
                tickets.push(json_in(row, 0)?);
                last = Some(row.get(1)?);
            }
            Ok((tickets, None))
        })
    }

    pub fn with_status(&self, status: RunStatus) -> Result<Vec<Ticket>> {
        let query = "SELECT ticket FROM tickets WHERE status = ? ORDER BY position";
        self.read(|connection| select(connection, query, [status.name()]))
    }

    /// The tickets that may be in someone's inbox, oldest first.
    pub fn needing_a_person(&self) -> Result<Vec<Ticket>> {
        self.read(|connection| {
            select(connection, "SELECT ticket FROM tickets WHERE needs_a_person ORDER BY position", [])
        })
    }

    /// The tickets of an issue or a pull request, oldest first.
    pub fn in_thread(&self, repo: &str, thread: Thread) -> Result<Vec<Ticket>> {
        let (query, number) = match thread {
            Thread::Issue(number) => {
                ("SELECT ticket FROM tickets WHERE repo = ? AND issue = ? ORDER BY position", number)
            }
            Thread::Pull(number) => {
                ("SELECT ticket FROM tickets WHERE repo = ? AND pull = ? ORDER BY position", number)
            }
        };
        self.read(|connection| select(connection, query, params![repo, number as i64]))
    }

    pub fn due_for_delivery(&self) -> Result<Vec<Ticket>> {
        let query = "SELECT ticket FROM tickets WHERE delivery_due <= ? ORDER BY delivery_due";
        self.read(|connection| select(connection, query, [now()]))
    }

    /// How many tickets have each status, by its name.
    pub fn count_by_status(&self) -> Result<Vec<(String, i64)>> {
        self.read(|connection| {
            let mut statement = connection.prepare_cached("SELECT status, count(*) FROM tickets GROUP BY status")?;
            Ok(statement.query_map([], |row| row.try_into())?.collect::<Result<_, _>>()?)
        })
    }

    /// The tokens and the cost of all runs.
    pub fn total_usage(&self) -> Result<(f64, f64)> {
        let query = "SELECT total(ticket ->> 'tokens'), total(ticket ->> 'cost') FROM tickets";
        self.read(|connection| Ok(connection.query_row(query, [], |row| row.try_into())?))
    }

    /// A number that rises whenever any ticket changes.
    pub fn revision(&self) -> Result<i64> {
        self.read(revision)
    }

    pub fn add_startup_messages(&self, run: &RunId, messages: &[Message]) -> Result<()> {
        self.write(|transaction| {
            let count = "SELECT count(*) FROM startup WHERE run = ?";
            let count: u32 = transaction.query_row(count, [run.as_str()], |row| row.get(0))?;
            let last = Message::Note(format!("only the first {} of these are kept", limits::STARTUP_MESSAGES));
            for (number, message) in (u64::from(count)..=limits::STARTUP_MESSAGES).zip(messages) {
                let message = serde_json::to_string(if number == limits::STARTUP_MESSAGES { &last } else { message })?;
                transaction
                    .execute("INSERT INTO startup VALUES (?, ?, ?)", params![run.as_str(), number as i64, message])?;
            }
            Ok(())
        })
    }

    /// The messages from before a run's first task, but for the first `skip`.
    pub fn startup_messages(&self, run: &RunId, skip: u32) -> Result<Vec<Message>> {
        let query = "SELECT message FROM startup WHERE run = ? AND number >= ? ORDER BY number";
        self.read(|connection| select(connection, query, params![run.as_str(), skip]))
    }
}

fn find(connection: &Connection, run: &RunId) -> Result<Option<Ticket>> {
    Ok(select(connection, "SELECT ticket FROM tickets WHERE run = ?", [run.as_str()])?.pop())
}

fn work_of(connection: &Connection, run: &RunId) -> Result<Work> {
    select(connection, "SELECT work FROM work WHERE run = ?", [run.as_str()])?.pop().context("the ticket is gone")
}

fn added_before(connection: &Connection, key: &IdempotencyKey) -> Result<Option<Added>> {
    let found = connection.query_row("SELECT run, request FROM work WHERE key = ?", [&key.key], |row| row.try_into());
    let Some((run, request)): Option<(String, String)> = found.optional()? else { return Ok(None) };
    if request != key.request.hex() {
        return Ok(Some(Added::KeyHadAnotherRequest));
    }
    Ok(Some(Added::Queued(run.parse().map_err(anyhow::Error::msg)?)))
}

fn revision(connection: &Connection) -> Result<i64> {
    Ok(connection.query_row("SELECT coalesce(max(revision), 0) FROM tickets", [], |row| row.get(0))?)
}

fn save(connection: &Connection, ticket: &Ticket) -> Result<()> {
    let pull = match ticket.thread() {
        Some(Thread::Pull(number)) => Some(number as i64),
        _ => None,
    };
    let update =
        "UPDATE tickets SET status = ?, needs_a_person = ?, issue = ?, pull = ?, delivery_due = ?, revision = ?,
        ticket = ? WHERE run = ?";
    connection.prepare_cached(update)?.execute(params![
        ticket.status.name(),
        ticket.needs_a_person(),
        ticket.issue.as_ref().map(|issue| issue.number as i64),
        pull,
        ticket.delivery.due,
        revision(connection)? + 1,
        serde_json::to_string(ticket)?,
        ticket.run.as_str(),
    ])?;
    Ok(())
}
