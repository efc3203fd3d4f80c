//! A run's records, one line each: in words, or as JSON.

use remit_core::journal::{Call, Entry, Record};
use remit_core::ledger::{Note, Verdict};
use remit_core::types::text::{self, line};
use serde_json::{Value, json};

use super::grouped;

/// What a note says. All text from outside is inert and on one line.
pub fn describe(note: &Note) -> String {
    let said = |text: &str| line(text, 400);
    match note {
        Note::BaseChecked { checks } => {
            format!("on the base, {}", checks.iter().map(super::tested::counts).collect::<Vec<_>>().join("; "))
        }
        Note::Opened { task, job, creditor, goal, items, .. } => {
            let from = creditor.map_or(String::new(), |id| format!(" for {id}"));
            let items =
                if items.is_empty() { String::new() } else { format!(" ({})", text::count(items.len(), "item")) };
            format!("{task} opens{from}: {job}{items}: {}", line(goal, 100))
        }
        Note::Bid { task, role, offer } => {
            format!("{task} {role} bids {} at a confidence of {}", offer.cost, offer.confidence)
        }
        Note::Declined { task, role, reason } => format!("{task} {role} declines: {}", said(&reason.to_string())),
        Note::Awarded { agent, role, digest } => format!("{agent} goes to {role} ({})", digest.short()),
        Note::Progress { agent, note } => format!("{agent} {}", said(note)),
        Note::Spent { agent, usage } => format!("{agent} uses {} tokens", grouped(usage.tokens())),
        Note::Drafted { agent, change } => format!("{agent} changes {}", said(&text::list(&change.paths))),
        Note::AttemptFailed { agent, reason } => format!("{agent} fails: {}", said(&reason.to_string())),
        Note::Ended { task, status, reason, .. } if reason.is_empty() => format!("{task} ends {status}"),
        Note::Ended { task, status, reason, .. } => format!("{task} ends {status}: {}", said(&reason.to_string())),
        Note::Sent { envelope, .. } => {
            let kind = json!(envelope.kind);
            let kind = kind.as_str().unwrap_or_default();
            format!(
                "{} sends {} to {}, a {kind} on {}: {}",
                envelope.sender,
                envelope.id,
                envelope.to,
                said(&envelope.topic),
                line(&envelope.payload.to_string(), 120)
            )
        }
        Note::Dropped { agent, what, why } => format!("{agent} has {what} dropped: {}", said(&why.to_string())),
        Note::Reviewed { review } => match &review.verdict {
            Verdict::Approved { reason } => {
                format!("{} {} approves {}: {}", review.task, review.role, review.subject, said(reason))
            }
            Verdict::Rejected { failing_check, .. } => {
                format!("{} {} rejects {}: {}", review.task, review.role, review.subject, said(failing_check))
            }
        },
        Note::Landed { landed } => format!(
            "{} lands as {}",
            landed.task.map(|task| task.to_string()).unwrap_or_default(),
            landed.commit.short()
        ),
        Note::Refused { task, refused } => {
            format!("{task} is refused at the gate: {}", said(&refused.reason.to_string()))
        }
        Note::Asked { question, of } => {
            format!(
                "{} is put to {}: {}",
                question.id,
                of.map_or("a person".into(), |task| task.to_string()),
                said(&question.text)
            )
        }
        Note::Ruled { question, ruling } => {
            format!(
                "{question} is ruled on by {}: {}",
                said(&ruling.by),
                said(&format!("{} {}", ruling.choice.as_deref().unwrap_or_default(), ruling.reason))
            )
        }
        Note::Withdrawn { question } => format!("{question} is withdrawn"),
        Note::Swapped { role, digest } => format!("{role} is swapped for {digest}"),
        Note::Over { outcome } => format!("the run ends {}", outcome.status),
    }
}

pub fn describe_call(call: &Call) -> String {
    let about = if call.about.is_empty() { String::new() } else { format!(" {}", line(&call.about, 120)) };
    let refused = call.refusal().map(|refusal| format!(", refused: {}", line(&refusal.message, 300)));
    format!("{} calls {}{about}{}", call.agent, call.name, refused.unwrap_or_default())
}

/// `None` for what only the host needs. The run's seal is never shown.
pub fn as_json(Entry { seq, at, record }: &Entry) -> Option<Value> {
    let mut fields = match record {
        Record::Header(header) => {
            let info = &header.info;
            json!({ "type": "run", "run": info.run, "goal": info.goal, "base": info.base, "roles": info.digests, "started": header.started, "rules": header.rules })
        }
        Record::Note(note) => json!(note),
        Record::Call(call) => {
            let mut result: Value = serde_json::from_str(&call.result).ok()?;
            let (key, value) = if result.get("Err").is_some() {
                ("error", result["Err"].take())
            } else {
                ("result", result["Ok"].take())
            };
            json!({ "type": "call", "agent": call.agent, "name": call.name, "about": call.about, "millis": call.millis, key: value })
        }
        Record::Setup(setup) => json!({ "type": "setup", "setup": setup }),
        Record::Log { agent, text } => json!({ "type": "log", "agent": agent, "text": text }),
        Record::Draft { agent, change } => json!(Note::Drafted { agent: *agent, change: change.clone() }),
        Record::Brief { agent, told } => json!({ "type": "brief", "agent": agent, "context": told.context }),
        Record::Checked { name, result, .. } => {
            json!({ "type": "check", "name": name, "exit_code": result.exit_code, "millis": result.millis })
        }
        Record::Repeated { name, tallies, .. } => json!({ "type": "repeated", "name": name, "tests": tallies }),
        Record::Event(_) | Record::BidBrief { .. } => return None,
    };
    (fields["seq"], fields["at"]) = (json!(seq), json!(at));
    Some(fields)
}
