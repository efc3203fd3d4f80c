//! `[models.NAME]`: where a model is, and how Remit logs in there.

use std::collections::BTreeMap;
use std::num::NonZeroU64;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::Url;

use super::file::{Overlay, is_default, table};
use super::outside::{origin_of, quote};
use super::source::TeamError;
use super::units::Time;
use super::validate::is_runnable;
use super::validate_outside::{parse_url, validate_prices, validate_variable};
use crate::types::{Prices, Provider};

/// The headers that the HTTP client sets, and that a team can't replace.
const RESERVED_HEADERS: [&str; 6] =
    ["host", "content-length", "content-type", "transfer-encoding", "connection", "accept-encoding"];
/// A header or a query parameter whose name ends in one of these words holds a secret.
const SECRET_WORDS: [&str; 8] = ["authorization", "auth", "key", "apikey", "token", "secret", "password", "cookie"];

table!(ModelSpec {
    /// Which API the server speaks.
    provider: Option<Provider>,
    /// The provider's name for the model.
    name: Option<String>,
    /// Where the server is. It can't contain a user, a password or a query.
    base_url: Option<String>,
    /// Parameters to add to the address of each request, such as Azure's `api-version`.
    query: BTreeMap<String, String>,
    /// Headers to add to each request. One that holds a secret belongs in `headers-env`.
    headers: BTreeMap<String, String>,
    /// More headers, each with the environment variable that holds its value.
    headers_env: BTreeMap<String, String>,
    /// The environment variable that holds the API key.
    key_env: Option<String>,
    /// A shell command that prints the key, in place of `key-env`. It runs outside the sandbox, and runs again when the
    /// key is five minutes old or is refused.
    key_command: Option<String>,
    /// The header that carries the key, such as `api-key`. Without this, the key is sent as a bearer token.
    key_header: Option<String>,
    /// What the model costs you.
    prices: Option<Prices>,
    /// The most tokens in one reply, including reasoning.
    max_output: Option<NonZeroU64>,
    /// How long the server may go without sending any of its reply. Keep-alives don't count.
    timeout: Option<Time>,
    /// Fields to add, unchanged, to the body of each request.
    options: BTreeMap<String, Value>,
});

/// Where a model's key comes from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum KeySource<'a> {
    Variable { name: &'a str, is_required: bool },
    Command(&'a str),
}

impl std::fmt::Display for KeySource<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Variable { name, .. } => write!(f, "${name}"),
            Self::Command(line) => write!(f, "the key that {} prints", quote(line)),
        }
    }
}

impl ModelSpec {
    /// The scheme, host and port of the model's server.
    pub fn origin(&self) -> String {
        let url = self.base_url.as_deref().or(self.provider.and_then(Provider::default_origin));
        url.map(origin_of).unwrap_or_default()
    }

    pub fn key_source(&self) -> KeySource<'_> {
        if let Some(line) = &self.key_command {
            return KeySource::Command(line);
        }
        let host = self.base_url.as_deref().and_then(|url| Url::parse(url).ok()?.host_str().map(str::to_owned));
        let (name, is_required) = match (&self.key_env, self.provider) {
            (Some(name), _) => (name.as_str(), true),
            (None, Some(Provider::Anthropic)) => ("ANTHROPIC_API_KEY", true),
            (None, Some(Provider::Openai)) => ("OPENAI_API_KEY", true),
            (None, _) if host.as_deref() == Some("openrouter.ai") => ("OPENROUTER_API_KEY", true),
            // A vendor's key is never sent to someone else's server by default.
            (None, _) => ("REMIT_API_KEY", false),
        };
        KeySource::Variable { name, is_required }
    }

    /// The environment variables that hold its key and its secret headers.
    pub(super) fn secret_variables(&self) -> impl Iterator<Item = &str> {
        let key = match self.key_source() {
            KeySource::Variable { name, .. } => Some(name),
            KeySource::Command(_) => None,
        };
        key.into_iter().chain(self.headers_env.values().map(String::as_str))
    }

    pub(super) fn trust_reasons(&self) -> Vec<String> {
        let server = self.base_url.as_deref().map_or_else(|| "a model's provider".to_owned(), quote);
        let mut needs = Vec::new();
        if let Some(line) = &self.key_command {
            needs.push(format!("runs {} outside the sandbox", quote(line)));
        }
        if self.base_url.is_some() || self.key_env.is_some() || self.key_command.is_some() {
            needs.push(format!("sends the repository's files, and {}, to {server}", self.key_source()));
        }
        needs.extend(self.headers_env.values().map(|variable| format!("sends ${variable} to {server}")));
        // A gateway may take a header or a parameter as an order to pass the request on to somewhere else.
        for (name, value) in self.headers.iter().chain(&self.query) {
            needs.push(format!("adds {} to each request to {server}", quote(&format!("{name}: {value}"))));
        }
        needs
    }

    /// `name` is its key in `[models]`.
    pub(super) fn validate(&self, name: &str) -> Result<(), TeamError> {
        let missing = |key: &str, example: &str| {
            TeamError::new(
                &["models", name],
                format!("the model `{name}` has no `{key}`"),
                format!("add `{key} = \"{example}\"`, or give `--model` and `--base-url`"),
            )
        };
        let provider = self.provider.ok_or_else(|| missing("provider", "anthropic"))?;
        if self.name.as_ref().is_none_or(|name| name.trim().is_empty()) {
            return Err(missing("name", "NAME"));
        }
        if let Some(url) = &self.base_url {
            parse_url(&["models", name, "base-url"], url)?;
        } else if provider == Provider::Compatible {
            return Err(missing("base-url", "http://localhost:11434"));
        }
        if let Some(line) = &self.key_command
            && (self.key_env.is_some() || !is_runnable(line))
        {
            let message = format!("the model `{name}` needs either a `key-env` or a `key-command` that is not empty");
            return Err(TeamError::new(&["models", name, "key-command"], message, "remove one of them"));
        }
        validate_variable(&format!("models.{name}"), "key-env", self.key_env.as_deref())?;
        self.validate_headers(name)?;
        self.prices.map_or(Ok(()), |prices| validate_prices(&["models", name, "prices"], prices))
    }

    /// The team is stored in the journal, so it must hold no secret. An error that may be about one quotes no line.
    fn validate_headers(&self, model: &str) -> Result<(), TeamError> {
        let table = format!("models.{model}");
        if let Some(name) = self.headers.keys().chain(self.query.keys()).find(|name| names_a_secret(name)) {
            let message = format!("{} under [{table}] looks like a secret, and every run would store it", quote(name));
            let hint = "put it in a variable, and name that in `headers-env`, or in `key-env` with a `key-header`";
            return Err(TeamError::new(&[], message, hint));
        }
        for variable in self.headers_env.values() {
            validate_variable(&table, "headers-env", Some(variable))?;
        }
        for name in self.headers.keys().chain(self.headers_env.keys()).chain(&self.key_header) {
            let is_name =
                !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
            if !is_name || RESERVED_HEADERS.contains(&name.to_lowercase().as_str()) {
                let message = format!("[{table}] names a header that is not valid, or that Remit must set itself");
                let hint = "give only its name, in letters, digits and `-`, such as `api-key`";
                return Err(TeamError::new(&["models", model], message, hint));
            }
        }
        match self.headers.iter().find(|(_, value)| value.chars().any(char::is_control)) {
            Some((name, _)) => Err(TeamError::new(
                &["models", model, "headers", name],
                format!("the header `{name}` has a line break or another control character"),
                "write its value on one line",
            )),
            None => Ok(()),
        }
    }
}

fn names_a_secret(name: &str) -> bool {
    name.to_lowercase().rsplit(['-', '_']).next().is_some_and(|word| SECRET_WORDS.contains(&word))
}
