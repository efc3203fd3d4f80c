//! A model's server that a test scripts byte for byte, for the servers and the clients that `model::Model` is too strict for.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::model::{Reply, Seen};
use super::wire::{self, Wire};
use super::{With, http, team};

#[derive(Clone)]
pub struct Received {
    /// How many requests came before it.
    pub number: usize,
    pub path: String,
    pub headers: BTreeMap<String, String>,
    pub text: String,
    pub body: Value,
}

pub struct Server {
    pub origin: String,
    log: Arc<Mutex<Vec<Received>>>,
}

/// A status and a body.
pub type Answer = (u16, String);

impl Server {
    pub fn start(script: impl Fn(&Received) -> Answer + Send + Sync + 'static) -> Self {
        let log = Arc::<Mutex<Vec<Received>>>::default();
        let kept = log.clone();
        let origin = http::serve(move |request, stream| {
            let text = String::from_utf8(request.body).unwrap();
            let mut log = kept.lock().unwrap();
            let body = serde_json::from_str(&text).unwrap_or_default();
            let received = Received { number: log.len(), path: request.path, headers: request.headers, text, body };
            log.push(received.clone());
            drop(log);
            let (status, body) = script(&received);
            let kind = if body.starts_with(['{', '[']) { "application/json" } else { "text/event-stream" };
            http::respond(stream, status, &[("content-type", kind), ("retry-after-ms", "1")], &body);
        });
        Self { origin, log }
    }

    pub fn received(&self) -> Vec<Received> {
        self.log.lock().unwrap().clone()
    }

    /// Its `[models.default]` table.
    pub fn table(&self, wire: Wire) -> Value {
        json!({ "provider": wire.provider(), "name": "scripted", "base-url": self.origin })
    }

    /// A team of one built-in researcher, which may deliver anything.
    pub fn researcher(&self, wire: Wire) -> Value {
        researcher_with(self.table(wire))
    }
}

pub fn researcher_with(model: Value) -> Value {
    let tools = json!({ "read": true, "model": true, "mail": [] });
    team(&[("researcher", json!({ "component": "builtin:researcher", "job": "research", "tools": tools }))])
        .with("models.default", model)
}

/// A well-formed reply, which counts 1,000 tokens of input and 50 of output. It streams if the request asks for that.
pub fn answer(wire: Wire, request: &Received, reply: &Reply) -> Answer {
    if request.body["stream"] == true {
        let seen = Seen { turn: request.number, ..Seen::default() };
        return (200, wire::stream(wire, &wire::events(wire, &request.body, &seen, reply, 1000)));
    }
    assert_eq!(wire, Wire::Completions, "only this format is scripted without streaming");
    let message = match reply {
        Reply::Calls(calls) => {
            let call = |(name, arguments): &(&str, Value)| {
                let function = json!({ "name": name, "arguments": arguments.to_string() });
                json!({ "id": format!("c{}", request.number), "type": "function", "function": function })
            };
            json!({ "role": "assistant", "content": "Next:", "tool_calls": calls.iter().map(call).collect::<Value>() })
        }
        Reply::Text(text) => json!({ "role": "assistant", "content": text }),
        _ => panic!("only calls and text are scripted without streaming"),
    };
    let usage = json!({ "prompt_tokens": 1000, "completion_tokens": 50, "total_tokens": 1050 });
    let choice = json!({ "index": 0, "message": message, "finish_reason": "stop" });
    (200, json!({ "id": "c", "object": "chat.completion", "created": 0, "model": "scripted", "choices": [choice], "usage": usage }).to_string())
}

/// The reply with which a researcher ends its task.
pub fn delivery(wire: Wire, request: &Received) -> Answer {
    answer(wire, request, &super::model::call("deliver", json!({ "summary": "Done." })))
}

pub fn refusal(status: u16, message: &str) -> Answer {
    (status, json!({ "error": { "message": message } }).to_string())
}

/// A Chat Completions stream of these pieces of a message.
pub fn deltas(pieces: &[Value]) -> Answer {
    let events: Vec<_> = pieces.iter().map(|delta| json!({ "choices": [{ "delta": delta }] })).collect();
    (200, wire::stream(Wire::Completions, &events))
}
