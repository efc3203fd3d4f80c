//! Lets an agent apply its own request to the ledger, while the run's main loop has nothing to do.
//!
//! Handing a request to the main loop and back takes longer than answering it, as it wakes another thread.

use std::sync::Arc;

use anyhow::Result;
use remit_core::ledger::{Effect, Ledger};
use remit_core::types::Millis;
use tokio::sync::{Mutex, MutexGuard, Notify};

use super::LedgerDriver;
use crate::tools::LedgerRequest;

/// A run's [`LedgerDriver`]. Whoever holds it applies one event at a time.
pub struct SharedDriver {
    state: Mutex<DriverState>,
    needs_main_loop: Notify,
}

pub struct DriverState {
    pub driver: LedgerDriver,
    /// What the main loop has yet to carry out, in the ledger's order. An error pauses the run.
    outbox: Result<Vec<Effect>>,
    /// Whether the main loop is waiting, and will look at the outbox when it is told to.
    is_lent: bool,
}

/// What the main loop waits for, or stops for, depends only on these.
fn watched(ledger: &Ledger) -> (Option<Millis>, bool, bool) {
    (ledger.next_tick(), ledger.outcome().is_some(), ledger.is_idle())
}

impl SharedDriver {
    pub fn new(driver: LedgerDriver) -> Arc<Self> {
        let state = DriverState { driver, outbox: Ok(Vec::new()), is_lent: false };
        Arc::new(Self { state: Mutex::new(state), needs_main_loop: Notify::new() })
    }

    /// Takes the driver for the main loop. Agents then leave their requests to it, until [`Self::lend`].
    pub async fn take(&self) -> MutexGuard<'_, DriverState> {
        let mut state = self.state.lock().await;
        state.is_lent = false;
        state
    }

    /// Lets agents use the driver, and resolves once one of them has left something for the main loop.
    pub fn lend(&self, mut state: MutexGuard<'_, DriverState>) -> impl Future<Output = ()> + use<'_> {
        state.is_lent = true;
        self.needs_main_loop.notified()
    }

    /// Applies the request if the driver is free. If not, gives the request back.
    pub fn try_apply(&self, request: LedgerRequest) -> Option<LedgerRequest> {
        let Ok(mut state) = self.state.try_lock() else { return Some(request) };
        let DriverState { driver, outbox, is_lent } = &mut *state;
        if !*is_lent || outbox.is_err() {
            return Some(request);
        }
        let before = watched(&driver.ledger);
        // If the ledger panics, this keeps other agents from using what is left of it.
        *is_lent = false;
        let applied = driver.apply_request(request);
        *is_lent = true;
        if !applied.as_ref().is_ok_and(Vec::is_empty) || watched(&driver.ledger) != before {
            self.needs_main_loop.notify_one();
        }
        match (outbox, applied) {
            (Ok(waiting), Ok(effects)) => waiting.extend(effects),
            (outbox, failed) => *outbox = failed,
        }
        None
    }
}

impl DriverState {
    /// The effects of the requests that agents have applied since the last call.
    pub fn take_outbox(&mut self) -> Result<Vec<Effect>> {
        std::mem::replace(&mut self.outbox, Ok(Vec::new()))
    }
}
