//! Models: one conversation that knows no provider, and an adapter for each wire format.

mod anthropic;
mod chat;
mod completions;
mod endpoint;
mod faults;
mod responses;
pub mod stream;

use std::collections::BTreeSet;

pub use chat::Chat;
pub use endpoint::{Endpoint, RateLimits};
pub use faults::ModelError;
use remit_core::types::{Prices, Provider, Usage};
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Clone, Debug, Serialize)]
pub struct Tool {
    pub name: String,
    pub about: String,
    pub parameters: Value,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Call {
    pub id: String,
    pub name: String,
    /// As the model wrote them, which may not be JSON.
    pub arguments: String,
}

#[derive(Clone, Debug, Serialize)]
pub struct ToolResult {
    pub call: String,
    pub text: String,
    pub is_error: bool,
}

/// One reply. The journal stores these, so their JSON is part of its format.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Response {
    /// What goes back in later requests: the provider's own messages, with their reasoning intact.
    pub raw: Vec<Value>,
    pub text: String,
    /// None, if the reply is truncated.
    pub calls: Vec<Call>,
    pub truncated: bool,
    /// Why it ended, in the provider's word.
    pub stop: String,
    pub usage: Usage,
    /// Among the input tokens.
    pub cache_write_tokens: u64,
}

impl Response {
    pub fn price(&mut self, prices: Option<Prices>) {
        let usage = self.usage;
        let fresh = usage.input_tokens.saturating_sub(usage.cached_tokens).saturating_sub(self.cache_write_tokens);
        self.usage.cost = prices.map(|prices| {
            let (cached, written) = (prices.cached.unwrap_or(prices.input), prices.cache_write.unwrap_or(prices.input));
            let parts = [
                (fresh, prices.input),
                (usage.cached_tokens, cached),
                (self.cache_write_tokens, written),
                (usage.output_tokens, prices.output),
            ];
            parts.iter().map(|(tokens, price)| *tokens as f64 * price / 1e6).sum()
        });
    }
}

/// One provider's format.
trait Wire: Sync {
    /// The path below the API's version, and the address to use where the team names none.
    fn route(&self) -> (&'static str, &'static str);
    fn body(&self, chat: &Chat, model: &str, max_output: u64) -> Value;
    /// The messages that answer the last reply's calls, and then say `text`.
    fn user(&self, results: &[ToolResult], text: Option<&str>) -> Vec<Value>;
    /// Puts a stream's events together into what a plain request would have returned; `None` if it broke off.
    fn assemble(&self, events: Vec<Value>, done: bool) -> Option<Value>;
    fn read(&self, whole: Value, ids: &mut Ids) -> Response;
}

fn wire(provider: Provider) -> &'static dyn Wire {
    match provider {
        Provider::Anthropic => &anthropic::Messages,
        Provider::Openai => &responses::Responses,
        Provider::Compatible => &completions::Completions,
    }
}

/// The ids that a conversation's calls have had.
#[derive(Clone, Default)]
struct Ids(BTreeSet<String>);

/// Stands in for a reply with nothing in it, which some providers won't take back.
const EMPTY_REPLY: &str = "(no reply)";

impl Ids {
    /// Takes a call out of a provider's message, and mends it there so that it can't poison later requests.
    /// `keys` are the pointers to its id, name and arguments.
    fn take(&mut self, message: &mut Value, keys: [&[&str]; 3], as_text: bool) -> Call {
        let mut swap = |key: &[&str], mend: &mut dyn FnMut(&Value) -> Value| {
            let slot = key.iter().fold(&mut *message, |value, key| field(value, key));
            let mended = mend(slot);
            std::mem::replace(slot, mended)
        };
        let mut id = String::new();
        swap(keys[0], &mut |given| {
            let own = given.as_str().filter(|id| !id.is_empty() && id.len() <= 200).map(str::to_owned);
            id = own
                .into_iter()
                .chain((self.0.len()..).map(|number| format!("call_{number}")))
                .find(|id| !self.0.contains(id))
                .unwrap_or_default();
            id.as_str().into()
        });
        self.0.insert(id.clone());
        let name =
            swap(keys[1], &mut |given| given.as_str().filter(|name| is_portable(name)).unwrap_or("unknown").into());
        let mut arguments = String::new();
        swap(keys[2], &mut |given| {
            arguments = match given {
                Value::String(text) if !text.trim().is_empty() => text.clone(),
                Value::String(_) | Value::Null => "{}".to_owned(),
                other => other.to_string(),
            };
            match remit_core::types::json::parse("", &arguments).ok().filter(Value::is_object) {
                Some(_) if as_text => arguments.as_str().into(),
                Some(object) => object,
                None if as_text => "{}".into(),
                None => serde_json::json!({}),
            }
        });
        Call { id, name: remit_core::types::text::clip(text(&name), 200), arguments }
    }
}

/// Whether every provider takes this as a tool's name.
pub fn is_portable(name: &str) -> bool {
    (1..=64).contains(&name.len()) && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
}

/// A field to write to. A server can send anything, so what is no object becomes one.
fn field<'a>(value: &'a mut Value, key: &str) -> &'a mut Value {
    if !value.is_object() {
        *value = serde_json::json!({});
    }
    &mut value[key]
}

fn append(value: &mut Value, key: &str, more: &str) {
    match field(value, key) {
        Value::String(text) => text.push_str(more),
        slot => *slot = more.into(),
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or_default().min(1 << 40)
}

fn into_list(value: &mut Value, key: &str) -> Vec<Value> {
    if let Value::Array(values) = field(value, key).take() { values } else { Vec::new() }
}
