//! Counts requests, a minute at a time.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use remit_core::types::lock;

use super::{HttpError, StatusCode};

const WINDOW: Duration = Duration::from_secs(60);
/// Once this many addresses have failed in a minute, any other is taken to be over its limit.
const MAX_ADDRESSES: usize = 100_000;

#[derive(PartialEq, Eq, Hash)]
pub enum Counted {
    /// The requests with the token that has this id.
    Requests(String),
    Failures(IpAddr),
}

#[derive(Default)]
pub struct RateLimiter(Mutex<Option<Window>>);

struct Window {
    start: Instant,
    counts: HashMap<Counted, u32>,
}

impl RateLimiter {
    /// Fails if there have been `limit` already in this minute.
    pub fn count(&self, counted: Counted, limit: u32) -> Result<(), HttpError> {
        let mut window = lock(&self.0);
        window.take_if(|window| window.start.elapsed() >= WINDOW);
        let Window { start, counts } =
            window.get_or_insert_with(|| Window { start: Instant::now(), counts: HashMap::new() });
        let (what, has_room) = match counted {
            Counted::Requests(_) => ("requests with this token", true),
            Counted::Failures(_) => ("wrong tokens or signatures from this address", counts.len() < MAX_ADDRESSES),
        };
        if has_room
            && let count = counts.entry(counted).or_default()
            && *count < limit
        {
            *count += 1;
            return Ok(());
        }
        let seconds = WINDOW.saturating_sub(start.elapsed()).as_secs() + 1;
        let message = format!("there have been more than {limit} {what} in a minute");
        Err(HttpError::new(StatusCode::TOO_MANY_REQUESTS, message, format!("wait {seconds} seconds"))
            .retry_after(seconds))
    }
}
