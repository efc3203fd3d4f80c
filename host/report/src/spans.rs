//! Turns a run into OpenTelemetry spans: one for each task, model call, command and check.
//!
//! No span holds the content of a file.

use anyhow::Result;
use opentelemetry_proto::tonic::trace::v1::span::SpanKind;
use opentelemetry_proto::tonic::trace::v1::status::StatusCode;
use opentelemetry_proto::tonic::trace::v1::{Span, Status};
use remit_core::env::HostEnv;
use remit_core::history::History;
use remit_core::journal::{Call, Entry, Header, Record};
use remit_core::ledger::Note;
use remit_core::types::{Digest, Millis, TaskId, text};
use remit_services::otlp::{self, attribute};
use remit_store::blocking;
use remit_store::journal::{Reader, Select};
use remit_store::storage::RunRef;
use serde_json::{Value, json};

/// The host calls that get a span.
const TRACED_CALLS: [&str; 4] = ["model.send", "exec.exec", "agent.run", "deploy.deploy"];

/// Something that took time in a run.
struct Activity {
    /// Unique within the run: a task's id, or the number of a journal record.
    key: String,
    parent: Option<TaskId>,
    name: String,
    start: Millis,
    end: Millis,
    error: Option<String>,
    /// A JSON object. Its null values are left out of the span.
    attributes: Value,
}

/// Sends the spans that ended after the journal record `since` to the collector that the environment names, if any.
pub async fn export(env: &HostEnv, stored: &RunRef, since: u64) -> Result<()> {
    let Some(endpoint) = otlp::endpoint(env) else { return Ok(()) };
    otlp::send(env, &endpoint, &blocking(|| spans(stored, since))?).await
}

fn spans(stored: &RunRef, since: u64) -> Result<Vec<Span>> {
    let (header, history) = Reader::open(stored)?.history(Select::Notes)?;
    let mut spans = Vec::new();
    Reader::open(stored)?.read(Select::All, &[], |Entry { seq, at, record }| {
        let activity = match record {
            _ if seq <= since => None,
            Record::Note(note) => task_activity(stored, &history, &note, at),
            Record::Call(call) if TRACED_CALLS.contains(&call.name.as_str()) => Some(call_activity(&call, seq, at)?),
            Record::Checked { name, result, .. } => Some(Activity {
                key: seq.to_string(),
                parent: Some(TaskId::FIRST),
                name: format!("check {name}"),
                start: at.saturating_sub(result.millis),
                end: at,
                error: None,
                attributes: json!({ "process.exit.code": result.exit_code }),
            }),
            _ => None,
        };
        if let Some(activity) = activity {
            spans.push(to_span(stored, &header, activity));
        }
        Ok(())
    })?;
    Ok(spans)
}

/// The whole life of a task, if this note says that one has ended.
fn task_activity(stored: &RunRef, history: &History, note: &Note, at: Millis) -> Option<Activity> {
    let Note::Ended { task, status, tokens, .. } = note else { return None };
    let task = history.task(*task)?;
    Some(Activity {
        key: task.id.to_string(),
        parent: task.creditor,
        name: format!("task {}", task.job),
        start: task.opened,
        end: at,
        error: (!status.is_success()).then(|| status.to_string()),
        attributes: json!({
            "remit.run": stored.id(),
            "remit.task": task.id,
            "remit.role": task.role(),
            "remit.status": status,
            "remit.tokens": tokens,
        }),
    })
}

fn call_activity(call: &Call, seq: u64, at: Millis) -> Result<Activity> {
    let result: Value = serde_json::from_str(&call.result)?;
    let first_word = call.about.split(' ').next().unwrap_or_default();
    let (name, attributes) = if call.name == "model.send" {
        let usage = &result["Ok"]["usage"];
        let attributes = json!({
            "gen_ai.operation.name": "chat",
            "gen_ai.request.model": call.about,
            "gen_ai.usage.input_tokens": usage["input_tokens"],
            "gen_ai.usage.output_tokens": usage["output_tokens"],
        });
        (format!("chat {first_word}"), attributes)
    } else {
        let output = result["Ok"].get("output").unwrap_or(&result["Ok"]);
        (format!("command {first_word}"), json!({ "process.exit.code": output["exit_code"] }))
    };
    Ok(Activity {
        key: seq.to_string(),
        parent: Some(call.agent.task),
        name,
        start: at.saturating_sub(call.millis),
        end: at,
        error: call.refusal().map(|refusal| text::clip(&refusal.message, 200)),
        attributes,
    })
}

fn to_span(stored: &RunRef, header: &Header, activity: Activity) -> Span {
    // Ids are derived from the run's id, so that a resumed run adds to the same trace.
    let id = |key: &str, bytes: usize| Digest::of(format!("{} {key}", stored.id())).0[..bytes].to_vec();
    let unix_nanos = |at: Millis| header.started.unsigned_abs().saturating_add(at).saturating_mul(1_000_000);
    let attributes = activity.attributes.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
    Span {
        trace_id: id("", 16),
        span_id: id(&activity.key, 8),
        parent_span_id: activity.parent.map(|task| id(&task.to_string(), 8)).unwrap_or_default(),
        name: activity.name,
        kind: SpanKind::Internal.into(),
        start_time_unix_nano: unix_nanos(activity.start),
        end_time_unix_nano: unix_nanos(activity.end),
        attributes: attributes.map(|(key, value)| attribute(key, value.clone())).collect(),
        status: activity.error.map(|message| Status { message, code: StatusCode::Error.into() }),
        ..Span::default()
    }
}
