//! The list of runs, and their components.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use remit_core::types::{Digest, Hint, RunId};
use remit_store::storage::{RunLock, RunRef, Storage};
use tokio_postgres::Row;

use super::Postgres;
use super::run::Run;

impl Postgres {
    /// From a row with its number and its id.
    fn run_in(&self, row: &Row) -> Result<Run> {
        let id = row.try_get::<_, &str>(1)?.parse().map_err(anyhow::Error::msg)?;
        Ok(Run::new(self.clone(), row.try_get(0)?, id))
    }
}

impl Storage for Postgres {
    fn location(&self) -> String {
        self.pool().address.name.clone()
    }

    fn create_run(&self, id: RunId) -> Result<Box<dyn RunLock>> {
        // The row is there already if a worker has claimed the run, or if its creation was cut short.
        self.pool().query("INSERT INTO runs (id) VALUES ($1) ON CONFLICT DO NOTHING", &[&id.as_str()])?;
        let rows = self.pool().query("SELECT number, id FROM runs WHERE id = $1", &[&id.as_str()])?;
        Ok(Box::new(self.run_in(rows.first().context("the run was removed as it was made")?)?.lock_and_empty()?))
    }

    fn runs(&self) -> Result<Vec<RunRef>> {
        let rows = self.pool().query("SELECT number, id FROM runs WHERE anchor IS NOT NULL ORDER BY number", &[])?;
        rows.iter().map(|row| Ok(Arc::new(self.run_in(row)?) as RunRef)).collect()
    }

    fn run(&self, id: &RunId) -> Result<Option<RunRef>> {
        let rows =
            self.pool().query("SELECT number, id FROM runs WHERE id = $1 AND anchor IS NOT NULL", &[&id.as_str()])?;
        rows.first().map(|row| Ok(Arc::new(self.run_in(row)?) as RunRef)).transpose()
    }

    fn status_of_ticket(&self, name: &str) -> Result<Option<String>> {
        let Ok(id) = name.parse::<RunId>() else { return Ok(None) };
        let rows = self.pool().query("SELECT status FROM tickets WHERE run = $1", &[&id.as_str()])?;
        Ok(rows.first().map(|row| row.try_get(0)).transpose()?)
    }

    fn store_component(&self, digest: Digest, bytes: &[u8]) -> Result<()> {
        // The time tells `remit prune` that the component is in use. It is written at most once a minute, as every run has
        // much the same components.
        let touch = "WITH touched AS (
                UPDATE components SET last_stored = now() WHERE digest = $1 AND last_stored < now() - interval '1 minute'
            ) SELECT FROM components WHERE digest = $1";
        if self.pool().query(touch, &[&digest.hex()])?.is_empty() {
            let insert = "INSERT INTO components (digest, component) VALUES ($1, $2) ON CONFLICT DO NOTHING";
            self.pool().query(insert, &[&digest.hex(), &bytes])?;
        }
        Ok(())
    }

    fn component(&self, digest: Digest) -> Result<Vec<u8>> {
        // The home keeps a copy, since a component can have many megabytes and each run of a team needs the same ones.
        let copy = self.0.home.create_folder("fleet/components")?.join(digest.hex());
        if let Some(bytes) = std::fs::read(&copy).ok().filter(|bytes| Digest::of(bytes) == digest) {
            return Ok(bytes);
        }
        let rows = self.pool().query("SELECT component FROM components WHERE digest = $1", &[&digest.hex()])?;
        let read = || {
            let bytes: Vec<u8> = rows.first().context("the database doesn't have it")?.try_get(0)?;
            ensure!(Digest::of(&bytes) == digest, "its bytes have changed");
            Ok(bytes)
        };
        let bytes =
            read().or_problem(format!("the stored component {digest} can't be used"), "restore it from a backup")?;
        std::fs::write(copy, &bytes).ok();
        Ok(bytes)
    }

    fn remove_unused(&self, components_in_use: &BTreeSet<Digest>, grace: Duration) -> Result<usize> {
        let in_use: Vec<_> = components_in_use.iter().map(Digest::hex).collect();
        let grace = grace.as_secs_f64();
        let half_made = "DELETE FROM runs WHERE anchor IS NULL AND created < now() - make_interval(secs => $1)
            AND pg_try_advisory_xact_lock_shared(number, epoch)
            AND NOT EXISTS (SELECT FROM tickets WHERE run = id AND status IN ('queued', 'running', 'waiting'))";
        self.pool().query(half_made, &[&grace])?;
        let components =
            "DELETE FROM components WHERE digest <> ALL($1) AND last_stored < now() - make_interval(secs => $2)
            AND NOT EXISTS (SELECT FROM repos WHERE strpos(settings, digest) > 0) RETURNING 1";
        let packs =
            "DELETE FROM packs WHERE NOT EXISTS (SELECT FROM run_packs WHERE run_packs.pack = digest) RETURNING 1";
        let removed = self.pool().query(components, &[&in_use, &grace])?.len() + self.pool().query(packs, &[])?.len();
        self.remove_old_copies()?;
        Ok(removed)
    }
}
