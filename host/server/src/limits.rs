//! The server's fixed limits. `docs/limits.md` lists them.

use std::time::Duration;

/// A request's body. A goal is at most a quarter of this.
pub const BODY_BYTES: usize = 1 << 20;
/// How long a client has for the TLS handshake, for a request's headers, and for its body.
pub const READ_TIMEOUT: Duration = Duration::from_secs(30);
pub const CONNECTIONS: usize = 512;
/// How often one address may give a wrong token or signature in a minute.
pub const FAILURES_A_MINUTE: u32 = 120;
/// The webhooks that wait to be acted on.
pub const PENDING_WEBHOOKS: u64 = 10_000;
/// How many of the latest are known if they come again. One that made a ticket is known for good.
pub const REMEMBERED_WEBHOOKS: u32 = 100_000;

pub const PAGE_ROWS: u32 = 50;
pub const MAX_PAGE_ROWS: u32 = 200;
/// The longest that a request for events waits for one.
pub const WAIT_SECONDS: u32 = 60;
pub const KEY_CHARACTERS: usize = 255;
/// How many messages are kept from before a run's first task.
pub const STARTUP_MESSAGES: u64 = 1000;
pub const SESSION_LIFETIME: Duration = Duration::from_secs(30 * 24 * 3600);

/// How often a fleet's ticket is taken over from a worker that is never heard from again, before it is set aside.
pub const TAKEOVERS_FROM_THE_LOST: usize = 4;
/// From this one of those on, a ticket has its worker to itself, so that no other is blamed for what it does.
pub const FIRST_TAKEOVER_ALONE: usize = 3;
/// How often it is taken over for any cause, such as an outage. Each takeover can repeat a model call.
pub const TAKEOVERS: u32 = 20;
