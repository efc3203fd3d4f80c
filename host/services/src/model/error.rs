//! Classifies a provider's errors. The class decides what happens next.

#[cfg(test)]
mod tests;

use remit_core::types::text;
use serde_json::Value;

/// What kind of failure a request had.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ErrorClass {
    /// The same request may succeed if it is tried again.
    Transient,
    /// Everyone who uses this server and key must pause.
    RateLimit,
    /// The request doesn't fit the model's context.
    Overflow,
    /// The request, with its cap on the reply, is larger than the account's limit for a whole minute.
    OverMinuteLimit,
    /// The request allows a longer reply than the model can give.
    ReplyCap,
    /// The server doesn't take a field that the request can do without.
    UnwantedField(OptionalField),
    /// The model wrote a tool call that the server couldn't parse.
    BadToolCall,
    /// This request was rejected, but others may succeed.
    Refused,
    /// The key was rejected. A person must fix this.
    Key,
    /// The account has run out of credit, or reached a limit that its owner set. A person must fix this.
    Quota,
    /// The server has no such model. A person must fix this.
    NotFound,
    /// The model or its server can't call tools. A person must fix this.
    NoTools,
}

/// A field of a request that some servers refuse.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum OptionalField {
    Include,
    /// `max_completion_tokens` takes its place.
    MaxTokens,
    StreamOptions,
    CacheControl,
}

impl OptionalField {
    pub fn name(self) -> &'static str {
        match self {
            Self::Include => "include",
            Self::MaxTokens => "max_tokens",
            Self::StreamOptions => "stream_options",
            Self::CacheControl => "cache_control",
        }
    }
}

/// Why a request to a model failed.
#[derive(Clone, Debug, PartialEq)]
pub struct ModelError {
    pub class: ErrorClass,
    /// The server's words, for a person.
    pub message: String,
}

/// What a row of [`TABLE`] looks for.
#[derive(Debug, PartialEq)]
enum Sign {
    /// The error's type or code is this.
    Code(&'static str),
    /// Its message has these words, in any case. Nothing else in the body is searched, because that may quote the prompt.
    Words(&'static str),
    /// Its HTTP status is in this range, which includes both ends.
    Status(u16, u16),
}

use ErrorClass::*;
use Sign::*;

/// How each error is classed. The first row that matches decides, and an error that matches none is `Refused`.
const TABLE: &[(Sign, ErrorClass)] = &[
    // These messages quote the model or the prompt, so they could have any of the words below.
    (Words("error parsing tool call"), BadToolCall),
    (Words("xml syntax error on line"), BadToolCall),
    (Words("failed to parse input at pos"), BadToolCall),
    (Words("failed to parse tool call"), BadToolCall),
    (Words("output that does not match the expected"), BadToolCall),
    (Code("tool_use_failed"), BadToolCall),
    (Words("flagged"), Refused),
    (Words("requires moderation"), Refused),
    // Money.
    (Status(402, 402), Quota),
    (Code("insufficient_quota"), Quota),
    (Code("billing_error"), Quota),
    (Code("billing_not_active"), Quota),
    (Code("billing_hard_limit_reached"), Quota),
    (Code("enforced_spend_limit_reached"), Quota),
    (Code("contract_spend_limit_reached"), Quota),
    (Words("credit balance is too low"), Quota),
    (Words("api usage limits"), Quota),
    // Rates.
    (Words("request too large"), OverMinuteLimit),
    (Status(429, 429), RateLimit),
    // Size.
    (Status(413, 413), Overflow),
    (Code("context_length_exceeded"), Overflow),
    (Code("exceed_context_size_error"), Overflow),
    (Code("request_too_large"), Overflow),
    (Words("prompt is too long"), Overflow),
    (Words("input is too long"), Overflow),
    (Words("context length"), Overflow),
    (Words("context window"), Overflow),
    (Words("context size"), Overflow),
    (Words("context limit"), Overflow),
    (Words("maximum prompt length"), Overflow),
    (Words("exceeds the maximum number of tokens"), Overflow),
    (Words("reduce the length of the messages"), Overflow),
    (Words("cannot truncate prompt"), Overflow),
    // What the server can't do.
    (Words("use 'max_completion_tokens'"), UnwantedField(OptionalField::MaxTokens)),
    (Words("max_tokens"), ReplyCap),
    (Words("max_completion_tokens"), ReplyCap),
    (Words("max_output_tokens"), ReplyCap),
    (Words("maxoutputtokens"), ReplyCap),
    (Words("maximum tokens you requested"), ReplyCap),
    (Words("encrypted content is not supported"), UnwantedField(OptionalField::Include)),
    (Words("stream_options"), UnwantedField(OptionalField::StreamOptions)),
    (Words("cache_control"), UnwantedField(OptionalField::CacheControl)),
    (Words("does not support tools"), NoTools),
    (Words("no endpoints found that support tool"), NoTools),
    (Words("requires --jinja"), NoTools),
    (Words("requires --enable-auto-tool-choice"), NoTools),
    (Words("item with id"), Refused),
    (Code("model_not_found"), NotFound),
    (Words("not a valid model"), NotFound),
    (Words("no models loaded"), NotFound),
    (Words("api key not valid"), Key),
    (Words("incorrect api key"), Key),
    // Anything else goes by its status.
    (Status(401, 401), Key),
    (Status(403, 403), Key),
    (Status(300, 399), NotFound),
    (Status(404, 405), NotFound),
    (Status(408, 409), Transient),
    (Status(500, 999), Transient),
];

/// An error inside a reply whose status was 200 may have no status of its own. It then gets that of the first of these
/// words which its type or code contains, or else 500.
const STATUS_OF_CODE: [(&str, u16); 10] = [
    ("rate_limit", 429),
    ("slow_down", 429),
    ("authentication", 401),
    ("permission", 403),
    ("not_found_error", 404),
    ("invalid", 400),
    ("policy", 400),
    ("content_filter", 400),
    ("image", 400),
    ("data_residency", 400),
];

/// The parts of an error that the table looks at.
struct Report {
    status: u16,
    codes: Vec<String>,
    message: String,
}

impl Report {
    /// `status` is `None` for an error inside a reply that began well.
    fn read(status: Option<u16>, body: &Value) -> Self {
        let error = error_in(body);
        let mut report = Self { status: 0, codes: Vec::new(), message: String::new() };
        report.add(error);
        // OpenRouter says only "Provider returned error", and passes on the provider's own body.
        match &error["metadata"]["raw"] {
            Value::Null => {}
            Value::String(raw) => report.add(error_in(&json_or_text(raw))),
            raw => report.add(error_in(raw)),
        }
        let own_status = error["code"].as_u64().and_then(|code| u16::try_from(code).ok());
        let by_code = STATUS_OF_CODE.iter().find(|(word, _)| report.codes.iter().any(|code| code.contains(word)));
        let guessed = own_status.filter(|code| (400..600).contains(code)).or(by_code.map(|(_, status)| *status));
        Self { status: status.or(guessed).unwrap_or(500), ..report }
    }

    fn add(&mut self, error: &Value) {
        let codes = [&error["type"], &error["code"], &error["details"]["error_code"]];
        self.codes.extend(codes.into_iter().filter_map(Value::as_str).map(str::to_lowercase));
        let message = [error, &error["message"], &error["detail"]].into_iter().find_map(Value::as_str);
        if !self.message.is_empty() {
            self.message += ": ";
        }
        self.message += &message.map_or_else(|| error.to_string(), str::to_owned);
    }

    /// The first row of the table that matches.
    fn row(&self) -> Option<&'static (Sign, ErrorClass)> {
        let message = self.message.to_lowercase();
        TABLE.iter().find(|(sign, _)| match sign {
            Code(code) => self.codes.iter().any(|own| own == code),
            Words(words) => message.contains(words),
            Status(least, most) => (least..=most).contains(&&self.status),
        })
    }

    fn class(&self) -> ErrorClass {
        self.row().map_or(Refused, |(_, class)| *class)
    }
}

fn json_or_text(body: &str) -> Value {
    serde_json::from_str(body).unwrap_or_else(|_| body.into())
}

/// The error that a body or an event wraps, if it wraps one.
fn nested_error(body: &Value) -> Option<&Value> {
    let places = [&body["error"], &body["response"]["error"], &body[0]["error"], &body["choices"][0]["error"]];
    places.into_iter().find(|error| !error.is_null())
}

fn error_in(body: &Value) -> &Value {
    nested_error(body).unwrap_or(body)
}

impl ModelError {
    pub fn new(class: ErrorClass, message: impl Into<String>) -> Self {
        Self { class, message: message.into() }
    }

    /// Classifies an HTTP error by its status and body.
    pub fn from_response(status: u16, body: &str) -> Self {
        let report = Report::read(Some(status), &json_or_text(body));
        Self::new(report.class(), format!("{} (HTTP {status})", text::one_line(&report.message, 500)))
    }

    /// Finds and classifies an error inside a reply or a streamed event whose HTTP status was 200.
    pub fn from_event(event: &Value) -> Option<Self> {
        let is_error = nested_error(event).is_some() || event["type"] == "error" || event["object"] == "error";
        let report = is_error.then(|| Report::read(None, event))?;
        Some(Self::new(report.class(), text::one_line(&report.message, 500)))
    }

    /// Whether a request that allowed `cap` tokens of output might succeed with a lower cap. Several servers add the cap
    /// to the prompt when they check the context, and then name it in their error.
    pub fn blames_cap(&self, cap: u64) -> bool {
        let cap = cap.to_string();
        let names_cap =
            || self.message.split(|character: char| !character.is_ascii_digit()).any(|number| number == cap);
        matches!(self.class, ReplyCap | OverMinuteLimit) || (matches!(self.class, Overflow | Refused) && names_cap())
    }
}
