//! The loop with a forge: webhooks start runs, and their questions and results go back as comments and pull requests.

mod deliver;
mod publish;
mod webhooks;

use std::time::Duration;

pub use deliver::{deliver, deliver_stored, deliver_when_due};
pub use publish::bring_into_clone;
use remit_services::forge::ForgeError;
pub use webhooks::act_on_webhooks;

use crate::database::now;

/// How often the database is searched for what has become due.
const POLL_INTERVAL: Duration = Duration::from_secs(1);
/// With the waits below, this is about a day.
const MAX_FAILURES: u32 = 32;

/// When to try again after this many failures, or `None` to give up. The wait doubles from 4 seconds to about an hour.
fn next_try(failures: u32, error: &anyhow::Error) -> Option<i64> {
    let wait = match error.downcast_ref() {
        Some(ForgeError::RateLimited { wait }) => (*wait).min(Duration::from_secs(24 * 3600)),
        _ => Duration::from_secs(2 << failures.min(11)),
    };
    (failures < MAX_FAILURES).then(|| now() + wait.as_millis() as i64)
}
