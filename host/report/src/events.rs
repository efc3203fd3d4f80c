//! Describes each of a run's journal records in one line, as text or as JSON.

use anyhow::{Context, Result};
use remit_core::journal::{Call, Entry, Record};
use remit_core::ledger::{Note, Verdict};
use remit_core::types::Reason;
use remit_core::types::text::{self, one_line};
use serde_json::{Value, json};

use super::{grouped, title_of};

/// Describes a note in one line. Any outside text in it is escaped.
pub fn describe(note: &Note) -> String {
    match note {
        Note::BaseChecked { checks } => {
            format!("on the base, {}", checks.iter().map(super::tested::counts).collect::<Vec<_>>().join("; "))
        }
        Note::Opened { task, job, creditor, goal, items, .. } => {
            let from = creditor.map_or(String::new(), |id| format!(" for {id}"));
            let items =
                if items.is_empty() { String::new() } else { format!(" ({})", text::count(items.len(), "item")) };
            format!("{task} opens{from}: {job}{items}: {}", title_of(goal, 100))
        }
        Note::Bid { task, role, offer } => {
            format!("{task} {role} bids {} tokens at a confidence of {}", offer.cost, offer.confidence)
        }
        Note::Declined { task, role, reason } => format!("{task} {role} declines: {}", short_line(&reason.to_string())),
        Note::Awarded { agent, role, digest } => format!("{agent} goes to {role} ({})", digest.short()),
        Note::Progress { agent, note } => format!("{agent} {}", short_line(note)),
        Note::Spent { agent, usage } => format!("{agent} uses {} tokens", grouped(usage.tokens())),
        Note::Drafted { agent, change } => format!("{agent} changes {}", short_line(&text::list(&change.paths))),
        Note::AttemptFailed { agent, reason } => format!("{agent} fails: {}", without_stack(reason)),
        Note::Ended { task, status, reason, .. } if reason.is_empty() => format!("{task} ends {status}"),
        Note::Ended { task, status, reason, .. } => {
            format!("{task} ends {status}: {}", without_stack(reason))
        }
        Note::Sent { envelope, .. } => {
            let kind = json!(envelope.kind);
            let kind = kind.as_str().unwrap_or_default();
            format!(
                "{} sends {} to {}, a {kind} on {}: {}",
                envelope.sender,
                envelope.id,
                envelope.to,
                short_line(&envelope.topic),
                one_line(&envelope.payload.to_string(), 120)
            )
        }
        Note::Dropped { agent, what, why } => format!("{agent} has {what} dropped: {}", short_line(&why.to_string())),
        Note::Reviewed { review } => match &review.verdict {
            Verdict::Approved { reason } => {
                format!("{} {} approves {}: {}", review.task, review.role, review.subject, short_line(reason))
            }
            Verdict::Rejected { failing_check, .. } => {
                format!("{} {} rejects {}: {}", review.task, review.role, review.subject, short_line(failing_check))
            }
        },
        // The commit is not named, because it gets another id when it is signed or given the run's last trailer.
        Note::Landed { landed } => format!("{} lands", landed.task.map(|task| task.to_string()).unwrap_or_default()),
        Note::Refused { task, refused } => {
            format!("{task} is refused at the gate: {}", short_line(&refused.reason.to_string()))
        }
        Note::Asked { question, judge } => {
            format!(
                "{} is put to {}: {}",
                question.id,
                judge.map_or("a person".into(), |task| task.to_string()),
                short_line(&question.text)
            )
        }
        Note::Ruled { question, ruling } => {
            format!(
                "{question} is ruled on by {}: {}",
                short_line(&ruling.by),
                short_line(&format!("{} {}", ruling.choice.as_deref().unwrap_or_default(), ruling.reason))
            )
        }
        Note::Consented { consent } => {
            let concerns = short_line(&text::list(&consent.shown.concerns));
            format!("{} gives consent to {}: {concerns}", short_line(&consent.by), consent.shown.matter)
        }
        Note::Told { text } => format!("a person tells the team: {}", short_line(text)),
        Note::Withdrawn { question } => format!("{question} is withdrawn"),
        Note::Swapped { role, digest } => format!("{role} is swapped for {digest}"),
        Note::Over { outcome } => format!("the run ends {}", outcome.status),
    }
}

/// Describes a role's call to the host in one line, with the reason if it was refused.
pub fn describe_call(call: &Call) -> String {
    let about = if call.about.is_empty() { String::new() } else { format!(" {}", one_line(&call.about, 120)) };
    let refused = call.refusal().map(|refusal| format!(", refused: {}", one_line(&refusal.message, 300)));
    format!("{} calls {}{about}{}", call.agent, call.name, refused.unwrap_or_default())
}

/// A record as `remit log --json` prints it, or `None` for one that only the host needs.
///
/// The header's fields are picked one by one, so that the run's secret is never shown.
pub fn as_json(Entry { seq, at, record }: &Entry) -> Result<Option<Value>> {
    let mut fields = match record {
        Record::Header(header) => {
            let info = &header.info;
            json!({
                "type": "run",
                "run": info.run,
                "goal": info.goal,
                "base": info.base,
                "roles": info.digests,
                "started": header.started,
                "rules": header.rules,
            })
        }
        Record::Note(note) => json!(note),
        Record::Call(call) => {
            let mut result: Value = serde_json::from_str(&call.result)
                .with_context(|| format!("the journal is damaged: the result in record {seq} is not JSON"))?;
            let (key, value) = if result.get("Err").is_some() {
                ("error", result["Err"].take())
            } else {
                ("result", result["Ok"].take())
            };
            json!({
                "type": "call",
                "agent": call.agent,
                "name": call.name,
                "about": call.about,
                "millis": call.millis,
                key: value,
            })
        }
        Record::Setup(setup) => json!({ "type": "setup", "setup": setup }),
        Record::SignKey(key) => json!({ "type": "sign-key", "fingerprint": key.fingerprint }),
        Record::Log { agent, text } => json!({ "type": "log", "agent": agent, "text": text }),
        Record::Draft { agent, change } => json!(Note::Drafted { agent: *agent, change: change.clone() }),
        Record::Brief { agent, brief } => json!({ "type": "brief", "agent": agent, "context": brief.context }),
        Record::Checked { name, result, .. } => {
            json!({ "type": "check", "name": name, "exit_code": result.exit_code, "millis": result.millis })
        }
        Record::Repeated { name, tallies, .. } => json!({ "type": "repeated", "name": name, "tests": tallies }),
        Record::Event(_) | Record::BidBrief { .. } | Record::Edited { .. } => return Ok(None),
    };
    fields["seq"] = json!(seq);
    fields["at"] = json!(at);
    Ok(Some(fields))
}

fn short_line(text: &str) -> String {
    one_line(text, 400)
}

/// A failure's reason in one line. The call stack of a crash is left for the summary and the report.
fn without_stack(reason: &Reason) -> String {
    short_line(reason.to_string().split("\n  at ").next().unwrap_or_default())
}
