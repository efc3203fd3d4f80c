//! Sends spans to an OpenTelemetry collector, configured by the standard `OTEL_*` variables.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use opentelemetry_proto::tonic::collector::trace::v1::{ExportTraceServiceRequest, ExportTraceServiceResponse};
use opentelemetry_proto::tonic::common::v1::{AnyValue, InstrumentationScope, KeyValue, any_value};
use opentelemetry_proto::tonic::resource::v1::Resource;
use opentelemetry_proto::tonic::trace::v1::{ResourceSpans, ScopeSpans, Span};
use prost::Message;
use remit_core::env::HostEnv;
use remit_core::types::text;
use serde_json::Value;

const SPANS_PER_REQUEST: usize = 2000;
/// The statuses after which OTLP has a request sent again.
const RETRIED_STATUSES: [u16; 4] = [429, 502, 503, 504];
const MAX_TRIES: u32 = 4;
/// A command waits for its traces to be sent, so it gives up on a collector that asks for a longer pause.
const MAX_WAIT: Duration = Duration::from_secs(10);
const MAX_REPLY_BYTES: usize = 1 << 20;

/// Reads an exporter setting from its variable for traces, or else from its variable for all signals.
fn setting<'a>(env: &'a HostEnv, name: &str) -> Option<&'a str> {
    env.text(&format!("OTEL_EXPORTER_OTLP_TRACES_{name}")).or_else(|| env.text(&format!("OTEL_EXPORTER_OTLP_{name}")))
}

/// Parses a list of the form `key=value,key=value`, whose parts are percent-encoded.
fn parse_pairs(list: Option<&str>) -> Vec<(String, String)> {
    let decoded = |text: &str| percent_encoding::percent_decode_str(text.trim()).decode_utf8_lossy().into_owned();
    list.iter()
        .flat_map(|list| list.split(','))
        .filter_map(|pair| pair.split_once('='))
        .map(|(key, value)| (decoded(key), decoded(value)))
        .collect()
}

/// The URL to send spans to, or `None` if no endpoint is set or tracing is turned off.
pub fn endpoint(env: &HostEnv) -> Option<String> {
    let is_set_to = |name: &str, word: &str| env.text(name).is_some_and(|value| value.eq_ignore_ascii_case(word));
    if is_set_to("OTEL_SDK_DISABLED", "true") || is_set_to("OTEL_TRACES_EXPORTER", "none") {
        return None;
    }
    if let Some(endpoint) = env.text("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT") {
        return Some(endpoint.to_owned());
    }
    let base = env.text("OTEL_EXPORTER_OTLP_ENDPOINT")?;
    Some(format!("{}/v1/traces", base.trim_end_matches('/')))
}

/// Makes a span attribute. Strings and integers keep their type, and any other value becomes JSON text.
pub fn attribute(key: &str, value: Value) -> KeyValue {
    let value = match value {
        Value::String(text) => any_value::Value::StringValue(text),
        other => match other.as_i64() {
            Some(number) => any_value::Value::IntValue(number),
            None => any_value::Value::StringValue(other.to_string()),
        },
    };
    KeyValue { key: key.to_owned(), value: Some(AnyValue { value: Some(value) }), ..KeyValue::default() }
}

/// Describes this process to the collector.
fn resource(env: &HostEnv) -> Resource {
    let mut attributes = std::collections::BTreeMap::from([("service.name".to_owned(), "remit".to_owned())]);
    attributes.extend(parse_pairs(env.text("OTEL_RESOURCE_ATTRIBUTES")));
    if let Some(name) = env.text("OTEL_SERVICE_NAME") {
        attributes.insert("service.name".to_owned(), name.to_owned());
    }
    let attributes = attributes.into_iter().map(|(key, value)| attribute(&key, value.into())).collect();
    Resource { attributes, ..Resource::default() }
}

/// Sends the spans in batches, and stops at the first batch that fails. It is an error too if any span is rejected.
pub async fn send(env: &HostEnv, endpoint: &str, spans: &[Span]) -> Result<()> {
    let url = endpoint.parse()?;
    let timeout = setting(env, "TIMEOUT").and_then(|millis| millis.parse().ok()).unwrap_or(10_000);
    let client = crate::http::build(crate::http::client(&url, env).timeout(Duration::from_millis(timeout))).await?;
    let resource = resource(env);
    let mut rejected = (0, String::new());
    for batch in spans.chunks(SPANS_PER_REQUEST) {
        let scope = InstrumentationScope {
            name: "remit".into(),
            version: env!("CARGO_PKG_VERSION").into(),
            ..InstrumentationScope::default()
        };
        let scope_spans = vec![ScopeSpans { scope: Some(scope), spans: batch.to_vec(), ..ScopeSpans::default() }];
        let export = ExportTraceServiceRequest {
            resource_spans: vec![ResourceSpans {
                resource: Some(resource.clone()),
                scope_spans,
                ..ResourceSpans::default()
            }],
        };
        let (media_type, body) = match setting(env, "PROTOCOL") {
            None | Some("http/protobuf") => ("application/x-protobuf", export.encode_to_vec()),
            Some("http/json") => ("application/json", serde_json::to_vec(&export)?),
            Some(other) => bail!("the OTLP protocol `{other}` is not supported; use `http/protobuf` or `http/json`"),
        };
        let mut request = client.post(url.clone());
        for (name, value) in parse_pairs(setting(env, "HEADERS")) {
            request = request.header(name, value);
        }
        let reply = post(request.header("content-type", media_type).body(body)).await?;
        if let Some((count, reason)) = rejected_spans(&reply).filter(|(count, _)| *count > 0) {
            rejected = (count.saturating_add(rejected.0), reason);
        }
    }
    let (count, reason) = rejected;
    ensure!(count == 0, "the collector rejected {count} of {} spans: {}", spans.len(), text::one_line(&reason, 300));
    Ok(())
}

/// Sends one request, again if the collector is busy, and returns the body of its reply.
async fn post(request: reqwest::RequestBuilder) -> Result<Vec<u8>> {
    let mut tries = 0;
    loop {
        let response = request.try_clone().context("the request can't be copied")?.send().await?;
        let status = response.status();
        if status.is_success() {
            return Ok(crate::http::body(response, MAX_REPLY_BYTES).await?.unwrap_or_default());
        }
        tries += 1;
        let asked =
            response.headers().get("retry-after").and_then(|value| crate::http::retry_after(value.to_str().ok()?));
        let wait = asked.unwrap_or_else(|| crate::http::backoff(tries));
        let may_retry = RETRIED_STATUSES.contains(&status.as_u16()) && tries < MAX_TRIES && wait <= MAX_WAIT;
        ensure!(may_retry, "the collector answered {status}");
        tokio::time::sleep(wait).await;
    }
}

/// How many spans a reply's `partial_success` rejects, and why.
fn rejected_spans(reply: &[u8]) -> Option<(i64, String)> {
    let Ok(json) = serde_json::from_slice::<Value>(reply) else {
        let partial = ExportTraceServiceResponse::decode(reply).ok()?.partial_success?;
        return Some((partial.rejected_spans, partial.error_message));
    };
    // In JSON, a 64-bit number may be written as a string.
    let partial = &json["partialSuccess"];
    let count = partial["rejectedSpans"].as_i64().or_else(|| partial["rejectedSpans"].as_str()?.parse().ok())?;
    Some((count, partial["errorMessage"].as_str().unwrap_or_default().to_owned()))
}
