//! The pause that a server has asked for, which everyone who calls it with the same key shares.

use std::collections::HashMap;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use remit_core::types::lock;
use tokio::time::Instant;
use url::Url;

use super::body::ReplyBody;

/// Tracks which servers have asked for a pause. All of a host's runs share this, because they share the keys.
#[derive(Default)]
pub struct RateLimits(Mutex<HashMap<Account, Arc<ServerState>>>);

/// A server's address, and the key used there or the command that prints it.
type Account = (Url, Option<String>);

/// The state that is shared by everyone who calls one server with one key.
pub(super) struct ServerState {
    paused_until: Mutex<Instant>,
    /// Whether any request has got as far as connecting.
    pub has_answered: AtomicBool,
}

impl RateLimits {
    pub(super) fn of(&self, account: Account) -> Arc<ServerState> {
        let new = || Arc::new(ServerState { paused_until: Mutex::new(Instant::now()), has_answered: false.into() });
        lock(&self.0).entry(account).or_insert_with(new).clone()
    }
}

impl ServerState {
    pub fn pause_for(&self, wait: Duration) {
        let mut paused_until = lock(&self.paused_until);
        *paused_until = (*paused_until).max(Instant::now() + wait);
    }

    /// Waits for a pause to end. A random extra delay keeps the callers from all hitting the limit together.
    pub async fn wait_until_unpaused(&self) {
        loop {
            let remaining = lock(&self.paused_until).saturating_duration_since(Instant::now());
            if remaining.is_zero() {
                return;
            }
            tokio::time::sleep(remaining + (remaining / 4 + Duration::from_millis(250)).mul_f64(fastrand::f64())).await;
        }
    }
}

/// How long a reply asks us to wait. `Duration::MAX` means that it asks us not to try again.
pub(super) fn requested_wait(reply: &ReplyBody) -> Option<Duration> {
    if reply.header("x-should-retry") == Some("false") {
        return Some(Duration::MAX);
    }
    let millis = |text: &str| Duration::try_from_secs_f64(text.parse::<f64>().ok()? / 1000.0).ok();
    reply.header("retry-after-ms").and_then(millis).or_else(|| crate::http::retry_after(reply.header("retry-after")?))
}
