//! A scripted model behind each real wire format. The server refuses what the real one would.

use std::sync::{Arc, Mutex};
use std::time::Instant;

use serde_json::{Value, json};

use super::wire::{self, Wire};
use super::{World, http};

pub const KEY: &str = "sk-canary-5f1d0c9a7be24e36";
/// An address that a stored run can hold, as the scripted server stands in for it as the HTTP proxy.
pub const PROXIED: &str = "http://model.test";

/// A request, in no provider's terms.
#[derive(Clone, Debug, Default)]
pub struct Seen {
    pub system: String,
    /// The first message.
    pub brief: String,
    pub tools: Vec<String>,
    /// How many replies the history holds.
    pub turn: usize,
    /// All that came after the last of them.
    pub last: String,
    pub bytes: usize,
}

impl Seen {
    /// `researcher`, `coder`, `reviewer` or `planner`.
    pub fn role(&self) -> &str {
        self.system.trim_start_matches("You are the ").split('.').next().unwrap()
    }
}

#[derive(Clone)]
pub enum Reply {
    /// Each call is a name and its arguments; a string is sent as it is.
    Calls(Vec<(&'static str, Value)>),
    Text(String),
    /// Cut off by the limit on output.
    Truncated(Vec<(&'static str, Value)>),
    Error(u16, Vec<(&'static str, &'static str)>, Value),
    /// A body, with HTTP 200.
    Raw(String),
    /// Half of a stream, and then a closed connection or silence.
    Broken,
    Stalled,
    /// The reply of a server that read only this many tokens.
    Counting(u64, Box<Reply>),
}

pub fn call(name: &'static str, arguments: Value) -> Reply {
    Reply::Calls(vec![(name, arguments)])
}

pub struct Exchange {
    pub seen: Seen,
    pub at: Instant,
    pub request: Value,
    pub events: Vec<Value>,
}

pub struct Model {
    pub wire: Wire,
    pub origin: String,
    pub log: Arc<Mutex<Vec<Exchange>>>,
}

impl Model {
    pub fn start(wire: Wire, script: impl Fn(&Seen) -> Reply + Send + Sync + 'static) -> Self {
        let log = Arc::<Mutex<Vec<Exchange>>>::default();
        let kept = log.clone();
        let origin = http::serve(move |request, stream| {
            let (at, body) = (Instant::now(), serde_json::from_slice(&request.body).unwrap());
            let error = |message: String| json!({ "error": { "message": message } }).to_string();
            let given = request.headers.get("authorization").cloned().unwrap_or_default();
            if given != format!("Bearer {KEY}") {
                return http::respond(stream, 401, &[], &error(format!("Incorrect API key provided: {given}")));
            }
            let seen = match wire::read(wire, &request, &body) {
                Ok(seen) => Seen { bytes: request.body.len(), ..seen },
                Err(fault) => return http::respond(stream, 400, &[], &error(format!("strict server: {fault}"))),
            };
            let (reply, tokens) = match script(&seen) {
                Reply::Counting(tokens, reply) => (*reply, tokens),
                reply => (reply, seen.bytes as u64 / 4),
            };
            let events = wire::events(wire, &body, &seen, &reply, tokens);
            let text = wire::stream(wire, &events);
            kept.lock().unwrap().push(Exchange { seen, at, request: body, events });
            match reply {
                Reply::Error(status, headers, body) => http::respond(stream, status, &headers, &body.to_string()),
                Reply::Raw(body) => http::respond(stream, 200, &[], &body),
                Reply::Broken | Reply::Stalled => {
                    http::respond(stream, 200, &[], &text[..text.floor_char_boundary(text.len() / 3)]);
                    if matches!(reply, Reply::Stalled) {
                        std::io::Read::read(stream, &mut [0]).ok();
                    }
                }
                _ => http::respond(stream, 200, &[("content-type", "text/event-stream")], &text),
            }
        });
        Self { wire, origin, log }
    }

    /// Its `[models.default]` table.
    pub fn table(&self) -> Value {
        json!({ "provider": self.wire.provider(), "name": "scripted", "base-url": self.origin })
    }

    pub fn seen(&self) -> Vec<Seen> {
        self.log.lock().unwrap().iter().map(|exchange| exchange.seen.clone()).collect()
    }

    pub fn start_run(&self, world: &World, more: &[&str]) -> std::process::Child {
        let model = format!("{}:scripted", self.wire.provider());
        world.start(
            &[
                &[
                    "run",
                    "triple() is wrong",
                    "--check",
                    "sh tests/run.sh",
                    "--json",
                    "--model",
                    &model,
                    "--base-url",
                    &self.origin,
                ],
                more,
            ]
            .concat(),
        )
    }

    /// The `shop` ticket, with the built-in team that has a model.
    pub fn run(&self, world: &World, more: &[&str]) -> super::Out {
        self.start_run(world, more).into()
    }
}

impl World {
    pub fn with_key(mut self) -> Self {
        self.env.extend(
            ["ANTHROPIC_API_KEY", "OPENAI_API_KEY", "REMIT_API_KEY"].map(|name| (name.to_owned(), KEY.to_owned())),
        );
        self
    }
}

/// The last evidence that a text names.
pub fn evidence(text: &str) -> String {
    format!("E{}", text.rsplit("[E").next().unwrap().split(']').next().unwrap())
}

pub fn patch() -> Reply {
    call(
        "deliver",
        json!({ "title": "Multiply by three in triple()", "root_cause": "It multiplied by four.", "dev_tests_passed": true, "assumptions": [] }),
    )
}

/// The `shop` ticket. The coder first returns what the test expects, is rejected, and then fixes the bug.
pub fn ticket(seen: &Seen) -> Reply {
    let replace = |old: &str, new: &str| ("replace", json!({ "path": "shop.sh", "old_text": old, "new_text": new }));
    let test = ("run", json!({ "command": "dev-tests" }));
    match (seen.role(), seen.turn) {
        ("researcher", 0) => Reply::Calls(vec![
            ("search", json!({ "pattern": "triple" })),
            ("read_file", json!({ "path": "shop.sh", "first_line": 6 })),
        ]),
        ("researcher", _) => call(
            "deliver",
            json!({ "root_cause": "triple() multiplies by four — é", "evidence_uri": evidence(&seen.last), "confidence": 0.9, "severity": "high" }),
        ),
        ("coder", 0) if seen.brief.contains("why_this_was_sent_back") => {
            Reply::Calls(vec![replace("echo 6", "echo $(($1 * 3))"), test])
        }
        ("coder", 0) => Reply::Calls(vec![replace("echo $(($1 * 4))", "echo 6"), test]),
        ("coder", _) => patch(),
        ("reviewer", _) if seen.brief.contains("+triple() { echo 6") => call(
            "reject",
            json!({ "decision": "acceptance", "failing_check": "shop.sh:6 returns what the test expects", "what_would_settle_it": "Multiply." }),
        ),
        _ => call("approve", json!({ "reason": "It multiplies by three for any input." })),
    }
}
