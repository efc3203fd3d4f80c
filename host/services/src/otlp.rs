//! Sending spans to an OpenTelemetry collector, as its standard variables direct.

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::common::v1::{AnyValue, InstrumentationScope, KeyValue, any_value};
use opentelemetry_proto::tonic::resource::v1::Resource;
use opentelemetry_proto::tonic::trace::v1::{ResourceSpans, ScopeSpans, Span};
use prost::Message;
use remit_core::env::HostEnv;
use serde_json::Value;

const BATCH: usize = 2000;

/// The variable for traces, or else the one for all signals.
fn setting<'a>(env: &'a HostEnv, name: &str) -> Option<&'a str> {
    env.text(&format!("OTEL_EXPORTER_OTLP_TRACES_{name}")).or_else(|| env.text(&format!("OTEL_EXPORTER_OTLP_{name}")))
}

fn pairs(list: Option<&str>) -> Vec<(String, String)> {
    let decoded = |text: &str| percent_encoding::percent_decode_str(text.trim()).decode_utf8_lossy().into_owned();
    list.iter()
        .flat_map(|list| list.split(','))
        .filter_map(|pair| pair.split_once('='))
        .map(|(key, value)| (decoded(key), decoded(value)))
        .collect()
}

/// `None` unless traces are asked for.
pub fn endpoint(env: &HostEnv) -> Option<String> {
    let is = |name: &str, word: &str| env.text(name).is_some_and(|value| value.eq_ignore_ascii_case(word));
    let general = || Some(format!("{}/v1/traces", env.text("OTEL_EXPORTER_OTLP_ENDPOINT")?.trim_end_matches('/')));
    env.text("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")
        .map(str::to_owned)
        .or_else(general)
        .filter(|_| !is("OTEL_SDK_DISABLED", "true") && !is("OTEL_TRACES_EXPORTER", "none"))
}

pub fn attribute(key: &str, value: Value) -> KeyValue {
    let value = match value {
        Value::String(text) => any_value::Value::StringValue(text),
        other => {
            other.as_i64().map_or_else(|| any_value::Value::StringValue(other.to_string()), any_value::Value::IntValue)
        }
    };
    KeyValue { key: key.to_owned(), value: Some(AnyValue { value: Some(value) }), ..KeyValue::default() }
}

pub async fn send(env: &HostEnv, endpoint: &str, spans: &[Span]) -> Result<()> {
    let url = endpoint.parse()?;
    let timeout = setting(env, "TIMEOUT").and_then(|millis| millis.parse().ok()).unwrap_or(10_000);
    let client = crate::http::build(crate::http::client(&url, env).timeout(Duration::from_millis(timeout))).await?;
    let mut described = std::collections::BTreeMap::from([("service.name".to_owned(), "remit".to_owned())]);
    described.extend(
        pairs(env.text("OTEL_RESOURCE_ATTRIBUTES"))
            .into_iter()
            .chain(env.text("OTEL_SERVICE_NAME").map(|name| ("service.name".into(), name.to_owned()))),
    );
    let resource = Resource {
        attributes: described.into_iter().map(|(key, value)| attribute(&key, value.into())).collect(),
        ..Resource::default()
    };
    for batch in spans.chunks(BATCH) {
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
            Some(other) => bail!("Remit speaks `http/protobuf` and `http/json`, not `{other}`"),
        };
        let request = pairs(setting(env, "HEADERS"))
            .into_iter()
            .fold(client.post(url.clone()), |request, (name, value)| request.header(name, value));
        let status = request.header("content-type", media_type).body(body).send().await?.status();
        ensure!(status.is_success(), "the collector answered {status}");
    }
    Ok(())
}
