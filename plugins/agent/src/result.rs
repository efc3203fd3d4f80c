//! Turns an outside agent's answer into the output that its job returns. The agent is asked for JSON, but an answer in
//! plain words, or none, is no reason to throw its work away.

use remit_sdk::agent::Outcome;
use remit_sdk::{Brief, Error, Value, head_and_tail, json, serde_json, task};

/// The fields that the agent can't know, and that are filled in for it.
const FILLED_IN: [&str; 2] = ["ticket_id", "evidence_uri"];
const MAX_ACCOUNT_BYTES: usize = 8000;
/// How many opening braces are tried as the start of the JSON.
const MAX_STARTS: usize = 200;

/// The schema of what the agent is to give.
pub fn schema(brief: &Brief) -> Value {
    let mut schema = brief.returns.clone();
    if let Some(Value::Object(properties)) = schema.get_mut("properties") {
        properties.retain(|name, _| !FILLED_IN.contains(&name.as_str()));
    }
    if let Some(Value::Array(required)) = schema.get_mut("required") {
        required.retain(|name| !FILLED_IN.iter().any(|filled| name == filled));
    }
    schema
}

/// Splits an answer into its words and the JSON object that ends it, which is null if there is none.
pub fn split(answer: &str) -> (&str, Value) {
    let unfenced = answer.trim_end().trim_end_matches('`');
    let parse = |(start, _)| Some((start, serde_json::from_str::<Value>(&unfenced[start..]).ok()?));
    match unfenced.rmatch_indices('{').take(MAX_STARTS).find_map(parse) {
        Some((start, claimed)) => {
            (answer[..start].trim_end().trim_end_matches("```json").trim_end_matches('`').trim(), claimed)
        }
        None => (answer.trim(), Value::Null),
    }
}

/// The agent's own result, with each field that it lacks filled in. If that won't do, its words stand in for it.
pub fn output(brief: &Brief, outcome: &Outcome, account: &str, claimed: &Value) -> Result<Value, Error> {
    let account = if account.is_empty() { claimed["title"].as_str().unwrap_or_default() } else { account };
    let account = if account.is_empty() {
        "The agent gave no account of its work.".into()
    } else {
        head_and_tail(account, MAX_ACCOUNT_BYTES)
    };
    let plain = json!({
        "ticket_id": brief.ticket_id(), "evidence_uri": outcome.output.uri, "root_cause": account, "summary": account,
        "dev_tests_passed": false, "assumptions": [], "confidence": 0.5, "severity": "medium",
    });
    let complete = |own: &Value| {
        let mut output = own.as_object().cloned().unwrap_or_default();
        for (name, value) in plain.as_object().into_iter().flatten() {
            let is_wanted = brief.returns["properties"].get(name).is_some()
                || (name == "summary" && brief.returns["properties"].is_null());
            if is_wanted && (FILLED_IN.contains(&name.as_str()) || !output.contains_key(name)) {
                output.insert(name.clone(), value.clone());
            }
        }
        // The reviewer must hear of an edit that the agent believes it has made.
        if let Some(Value::Array(assumptions)) = output.get_mut("assumptions") {
            assumptions.extend(outcome.withheld.iter().map(|sentence| json!(sentence)));
            assumptions.extend(
                outcome
                    .output
                    .exit_code
                    .filter(|code| *code != 0)
                    .map(|code| json!(format!("The agent exited with {code}."))),
            );
        }
        let output = Value::Object(output);
        task::check_output(&output.to_string()).map(|()| output)
    };
    complete(claimed).or_else(|error| complete(&Value::Null).map_err(|_| error))
}
