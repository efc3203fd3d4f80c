//! `director`: runs one case of `remit role test`, which is its `config`. It orders the role under test, and exchanges
//! the case's mail with it.

use remit_sdk::delegate::{self, News};
use remit_sdk::{Brief, Failure, Fields, Order, Role, Value, all_files, json, mail, parse, read, report_of};

/// In a case's input, a text that starts with this stands for evidence of the file that it goes on to name.
const EVIDENCE_OF: &str = "evidence-of:";

struct Director;
remit_sdk::export!(Director);

impl Role for Director {
    fn work(brief: &Brief) -> Result<Value, Failure> {
        let case = &brief.config;
        let mut order = Order::new(case.text("job"), &brief.goal).items(&brief.items);
        let mut input = if case["takes"] == "finding" { finding(brief)? } else { json!({}) };
        if let Some(job) = case["author-job"].as_str() {
            let author = delegate::assign(&Order::new(job, &brief.goal))?;
            let patch = parse(&report_of(&author)?.output);
            order = order.subject(&author);
            if case["takes"] == "patch" {
                input = patch;
            }
        }
        match with_evidence(&case["input"])? {
            Value::Object(fields) => {
                for (key, value) in fields {
                    input[key] = value;
                }
            }
            other => input = other,
        }
        let task = delegate::assign(&order.input(&input))?;
        exchange_mail(&task, case.list("mail"))?;
        // The task's outcome is ignored here, because the case is judged from the journal.
        Err(Failure::Irrelevant("the case is over".into()))
    }
}

/// Sends the case's requests and broadcasts, and then answers the task's requests until it ends.
fn exchange_mail(task: &str, envelopes: &[Value]) -> Result<(), Failure> {
    let mut responses = Vec::new();
    for envelope in envelopes {
        let (topic, payload) = (envelope.text("topic"), envelope["payload"].to_string());
        match envelope.text("kind") {
            "response" => responses.push((topic, payload)),
            "broadcast" => drop(mail::broadcast(topic, &payload)?),
            _ => drop(mail::request(task, topic, &payload)?),
        }
    }
    while let News::Mail | News::Timeout = delegate::wait(None) {
        while let Some(received) = mail::receive(Some(0))? {
            let response = responses.iter().position(|(topic, _)| *topic == received.topic);
            if let Some(index) = response.filter(|_| received.kind == mail::Kind::Request) {
                mail::respond(&received.id, &responses.remove(index).1)?;
            }
        }
    }
    Ok(())
}

fn with_evidence(value: &Value) -> Result<Value, Failure> {
    Ok(match value {
        Value::String(text) => match text.strip_prefix(EVIDENCE_OF) {
            Some(path) => read::read_file(path, None)?.uri.into(),
            None => value.clone(),
        },
        Value::Array(values) => values.iter().map(with_evidence).collect::<Result<_, _>>()?,
        Value::Object(fields) => {
            let fields = fields.iter().map(|(key, value)| Ok((key.clone(), with_evidence(value)?)));
            fields.collect::<Result<_, Failure>>()?
        }
        _ => value.clone(),
    })
}

/// A stand-in for a researcher's output. It cites the case's `evidence` file, or else the first that is not a test.
fn finding(brief: &Brief) -> Result<Value, Failure> {
    let first = all_files("")?.into_iter().find(|path| !path.contains("test"));
    let path = brief.config["evidence"].as_str().or(first.as_deref()).unwrap_or_default();
    let evidence = read::read_file(path, None)?.uri;
    Ok(json!({
        "ticket_id": brief.ticket_id(),
        "root_cause": brief.goal,
        "evidence_uri": evidence,
        "confidence": 0.5,
        "severity": "medium",
    }))
}
