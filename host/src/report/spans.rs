//! A run as OpenTelemetry spans: one for each task, model call and command. They hold no file's content.

use anyhow::Result;
use opentelemetry_proto::tonic::trace::v1::status::StatusCode;
use opentelemetry_proto::tonic::trace::v1::{Span, Status};
use remit_core::journal::{Entry, Record};
use remit_core::ledger::Note;
use remit_core::types::{Digest, Millis, TaskId, text};
use remit_services::otlp::attribute;
use remit_store::journal::{Reader, Select};
use remit_store::storage::RunRef;
use serde_json::{Value, json};

/// The spans that ended after the record `since`. Ids follow from the run's, so a resumed run adds to its trace.
pub fn spans(stored: &RunRef, since: u64) -> Result<Vec<Span>> {
    let (header, history) = Reader::open(stored)?.history(Select::Notes)?;
    let id = |name: &str, bytes: usize| Digest::of(format!("{} {name}", stored.id())).0[..bytes].to_vec();
    let nanos = |at: Millis| header.started.unsigned_abs().saturating_add(at).saturating_mul(1_000_000);
    let span = |own: &str,
                parent: Option<TaskId>,
                name: String,
                (start, end): (Millis, Millis),
                fault: Option<String>,
                attributes: Value| Span {
        trace_id: id("", 16),
        span_id: id(own, 8),
        parent_span_id: parent.map(|task| id(&task.to_string(), 8)).unwrap_or_default(),
        name,
        kind: 1,
        start_time_unix_nano: nanos(start),
        end_time_unix_nano: nanos(end),
        attributes: attributes
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(_, value)| !value.is_null())
            .map(|(key, value)| attribute(key, value.clone()))
            .collect(),
        status: fault.map(|message| Status { message, code: StatusCode::Error.into() }),
        ..Span::default()
    };
    let mut spans = Vec::new();
    Reader::open(stored)?.read(Select::All, &[], |Entry { seq, at, record }| {
        let own = seq.to_string();
        spans.extend(match record {
            _ if seq <= since => None,
            Record::Note(note) => match *note {
                Note::Ended { task, status, tokens, .. } => history.task(task).map(|found| {
                    let attributes = json!({ "remit.run": stored.id(), "remit.task": task, "remit.role": found.role(), "remit.status": status, "remit.tokens": tokens });
                    let fault = (!status.is_success()).then(|| status.to_string());
                    span(&task.to_string(), found.creditor, format!("task {}", found.job), (found.opened, at), fault, attributes)
                }),
                _ => None,
            },
            Record::Call(call) if ["model.send", "exec.exec", "deploy.deploy"].contains(&call.name.as_str()) => {
                let result: Value = serde_json::from_str(&call.result)?;
                let (usage, first) = (&result["Ok"]["usage"], call.about.split(' ').next().unwrap_or_default());
                let (name, attributes) = match call.name.as_str() {
                    "model.send" => (format!("chat {first}"), json!({
                        "gen_ai.operation.name": "chat", "gen_ai.request.model": call.about,
                        "gen_ai.usage.input_tokens": usage["input_tokens"], "gen_ai.usage.output_tokens": usage["output_tokens"],
                    })),
                    _ => (format!("command {first}"), json!({ "process.exit.code": result["Ok"]["exit_code"] })),
                };
                let fault = call.refusal().map(|refusal| text::clip(&refusal.message, 200));
                Some(span(&own, Some(call.agent.task), name, (at.saturating_sub(call.millis), at), fault, attributes))
            }
            Record::Checked { name, result, .. } => {
                let start = at.saturating_sub(result.millis);
                Some(span(&own, Some(TaskId::FIRST), format!("check {name}"), (start, at), None, json!({ "process.exit.code": result.exit_code })))
            }
            _ => None,
        });
        Ok(())
    })?;
    Ok(spans)
}
