//! `coordinator`: a `lead` that asks before it orders code on a weak finding.
//!
//! A finding is weak if its confidence is below `min-confidence` in the role's `config`. The default is 0.5.

#[path = "../../lead/src/ticket.rs"]
mod ticket;

use remit_sdk::{Brief, Failure, Fields, Offer, Role, Value, escalate, head_and_tail};

const PROCEED: &str = "proceed";
const RESEARCH: &str = "research";
const STOP: &str = "stop";

struct Coordinator;
remit_sdk::export!(Coordinator);

impl Role for Coordinator {
    fn bid(brief: &Brief) -> Result<Offer, String> {
        ticket::bid(brief)
    }

    fn work(brief: &Brief) -> Result<Value, Failure> {
        let min_confidence = brief.config["min-confidence"].as_f64().unwrap_or(0.5);
        ticket::work(brief, |finding| match finding["confidence"].as_f64() {
            Some(confidence) if confidence < min_confidence => ask_about(finding, confidence),
            _ => Ok(None),
        })
    }
}

/// Asks what to do with a weak finding. Returns a note for the researcher if it is to look again.
fn ask_about(finding: &Value, confidence: f64) -> Result<Option<String>, Failure> {
    let question = format!(
        "The finding has a confidence of only {confidence}. Proceed to code on it, research again, or stop?\n{}",
        head_and_tail(finding.text("root_cause"), 4000)
    );
    let choices = [PROCEED, RESEARCH, STOP].map(str::to_owned);
    let evidence = Vec::from_iter(finding["evidence_uri"].as_str().map(str::to_owned));
    let ruling = escalate::escalate("escalation", &question, &choices, &evidence)?;
    match ruling.choice.as_deref() {
        Some(PROCEED) => Ok(None),
        Some(STOP) => Err(Failure::Failed(
            format!("`{}` stopped the ticket at a weak finding. {}", ruling.by, ruling.reason).trim_end().into(),
        )),
        _ => Ok(Some(format!("The finding was too unsure to build on. {}", ruling.reason))),
    }
}
