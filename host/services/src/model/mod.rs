//! Talks to models. [`Chat`] is a conversation with any provider, and each provider's wire format has an adapter.

mod anthropic;
mod body;
mod chat;
mod completions;
mod endpoint;
mod error;
mod key;
pub mod ordered;
pub mod proxy;
mod quirks;
mod rate_limits;
mod responses;
pub mod schema;
pub mod stream;

use std::collections::BTreeSet;

pub use chat::{Chat, with_instructions};
pub use endpoint::Endpoint;
pub use error::{ErrorClass, ModelError};
pub use rate_limits::RateLimits;
use remit_core::types::{Prices, Provider, Usage, json};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// A tool that is offered to the model. `parameters` is a JSON Schema.
#[derive(Clone, Debug, Serialize)]
pub struct Tool {
    pub name: String,
    pub about: String,
    pub parameters: Value,
}

/// A model's call to a tool.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Call {
    pub id: String,
    pub name: String,
    /// The arguments as the model wrote them, which may not be valid JSON, but with `schema::parse_stringified` applied.
    pub arguments: String,
}

/// The result of a tool call. `call` is that call's id.
#[derive(Clone, Debug, Serialize)]
pub struct ToolResult {
    pub call: String,
    pub text: String,
    pub is_error: bool,
}

/// One reply. The journal stores these, so their JSON is part of its format.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Response {
    /// The provider's own messages, with their reasoning intact. Later requests send these back.
    pub raw: Vec<Value>,
    pub text: String,
    /// Empty if the reply is truncated.
    pub calls: Vec<Call>,
    pub truncated: bool,
    /// Whether the model, or a filter in front of it, refused to answer. There are then no calls.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_refusal: bool,
    /// The provider's own name for the reason why the reply ended.
    pub stop: String,
    pub usage: Usage,
    /// How many of the input tokens were written to the provider's cache.
    pub cache_write_tokens: u64,
}

impl Response {
    /// Whether the reply was cut off because the model's context filled up.
    pub fn has_filled_context(&self) -> bool {
        self.stop == CONTEXT_FILLED
    }

    /// For a reply that the server gave no count of.
    fn estimate_output_tokens(&self) -> u64 {
        self.raw.iter().map(json::size).sum::<usize>() as u64 / chat::BYTES_PER_TOKEN
    }

    /// Sets `usage.cost` from prices per million tokens.
    pub fn price(&mut self, prices: Option<Prices>) {
        let usage = self.usage;
        let uncached_tokens =
            usage.input_tokens.saturating_sub(usage.cached_tokens).saturating_sub(self.cache_write_tokens);
        self.usage.cost = prices.map(|prices| {
            let parts = [
                (uncached_tokens, prices.input),
                (usage.cached_tokens, prices.cached.unwrap_or(prices.input)),
                (self.cache_write_tokens, prices.cache_write.unwrap_or(prices.input)),
                (usage.output_tokens, prices.output),
            ];
            parts.iter().map(|(tokens, price)| *tokens as f64 * price / 1e6).sum()
        });
    }
}

/// One provider's format for requests and replies.
trait WireFormat: Sync {
    /// The request's path, after the API's version.
    fn path(&self) -> &'static str;
    /// The body of the request that continues `chat`.
    fn request_body(&self, chat: &Chat, model: &str, max_output: u64) -> Value;
    /// The messages that give the results of the last reply's calls, followed by `text`.
    fn user_messages(&self, results: &[ToolResult], text: Option<&str>) -> Vec<Value>;
    /// Joins a stream's events into the reply that a request without streaming would have returned, or returns
    /// `None` if the stream ended early. `done` says whether it ended with `[DONE]`.
    fn assemble(&self, events: Vec<Value>, done: bool) -> Option<Value>;
    /// Converts a complete reply to a [`Response`].
    fn parse_reply(&self, reply: Value, ids: &mut CallIds) -> Response;
}

fn wire_format(provider: Provider) -> &'static dyn WireFormat {
    match provider {
        Provider::Anthropic => &anthropic::Messages,
        Provider::Openai => &responses::Responses,
        Provider::Compatible => &completions::Completions,
    }
}

/// The ids of all the tool calls in a conversation so far.
#[derive(Clone, Default)]
struct CallIds(BTreeSet<String>);

/// The stop reason of a reply that was cut off because the model's context filled up.
const CONTEXT_FILLED: &str = "model_context_window_exceeded";

/// Replaces an empty reply in the history, because some providers reject an empty message.
const EMPTY_REPLY: &str = "(no reply)";

/// Where a provider keeps the parts of a tool call. Each path is a list of nested keys.
struct CallLayout {
    id: &'static [&'static str],
    name: &'static [&'static str],
    arguments: &'static [&'static str],
    /// Whether the arguments are a string of JSON, and not an object.
    arguments_are_text: bool,
}

impl CallIds {
    /// Reads a tool call from a provider's message.
    ///
    /// The message is sent back in every later request, so an invalid id, name or arguments would make them all
    /// fail. They are repaired in the message. The returned call keeps the name and arguments that the model wrote.
    fn extract_call(&mut self, message: &mut Value, layout: &CallLayout) -> Call {
        let id_field = nested_field(message, layout.id);
        let id = self.reserve(id_field.as_str());
        *id_field = id.as_str().into();

        let name_field = nested_field(message, layout.name);
        let name = remit_core::types::text::clip(text(name_field), 200);
        if !name_field.as_str().is_some_and(is_portable) {
            *name_field = "unknown".into();
        }

        let arguments_field = nested_field(message, layout.arguments);
        let arguments = match &*arguments_field {
            // Some servers encode the arguments twice.
            Value::String(text) if !text.trim().is_empty() => {
                serde_json::from_str(text).unwrap_or_else(|_| text.clone())
            }
            Value::String(_) | Value::Null => "{}".to_owned(),
            other => other.to_string(),
        };
        *arguments_field = match remit_core::types::json::parse("", &arguments).ok().filter(Value::is_object) {
            Some(_) if layout.arguments_are_text => arguments.as_str().into(),
            Some(object) => object,
            None if layout.arguments_are_text => "{}".into(),
            None => serde_json::json!({}),
        };
        Call { id, name, arguments }
    }

    /// Records and returns the provider's id if it is valid and unused, or else a generated one.
    fn reserve(&mut self, given: Option<&str>) -> String {
        let mut id = given.unwrap_or_default().to_owned();
        let mut number = self.0.len();
        while id.is_empty() || id.len() > 200 || self.0.contains(&id) {
            id = format!("call_{number}");
            number += 1;
        }
        self.0.insert(id.clone());
        id
    }
}

/// Whether every provider accepts this as a tool's name.
pub fn is_portable(name: &str) -> bool {
    (1..=64).contains(&name.len()) && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
}

/// Returns a field for writing. A server can send anything, so a value that is not an object is replaced with one.
fn field<'a>(value: &'a mut Value, key: &str) -> &'a mut Value {
    if !value.is_object() {
        *value = serde_json::json!({});
    }
    &mut value[key]
}

/// Like [`field`], for a path of nested keys.
fn nested_field<'a>(value: &'a mut Value, path: &[&str]) -> &'a mut Value {
    path.iter().fold(value, |value, key| field(value, key))
}

/// Appends to a string field. A field that is not a string is replaced.
fn append(value: &mut Value, key: &str, more: &str) {
    match field(value, key) {
        Value::String(text) => text.push_str(more),
        slot => *slot = more.into(),
    }
}

/// Reads a string that a server may have left out.
fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Reads a count that a server may have left out. It is capped, so that sums can't overflow.
fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or_default().min(1 << 40)
}

/// Reads OpenAI's count of tokens. Its two APIs differ only in what they call the `input` and the `output`.
fn openai_usage(usage: &Value, input: &str, output: &str) -> Response {
    let input_tokens = count(&usage[format!("{input}_tokens")]);
    let cache = &usage[format!("{input}_tokens_details")];
    let written = count(&usage[format!("{output}_tokens")]);
    let reasoning = count(&usage[format!("{output}_tokens_details")]["reasoning_tokens"]);
    // Gemini and xAI bill reasoning as output, but count it only in the total or in its own field.
    let least_output = if reasoning > written { reasoning + written } else { written };
    let output_tokens = count(&usage["total_tokens"]).saturating_sub(input_tokens).max(least_output);
    Response {
        usage: Usage { input_tokens, cached_tokens: count(&cache["cached_tokens"]), output_tokens, cost: None },
        cache_write_tokens: count(&cache["cache_write_tokens"]),
        ..Response::default()
    }
}

/// Takes the array out of a field. Any other value gives an empty list.
fn take_list(value: &mut Value, key: &str) -> Vec<Value> {
    if let Value::Array(values) = field(value, key).take() { values } else { Vec::new() }
}
