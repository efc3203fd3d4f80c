//! `stagehand`: sets up one case of `remit role test`. The case is its `config`.
//!
//! As the run's first task, it orders the role under test. As a subtask, it makes the change that a verifier reviews.

use remit_sdk::{Brief, Failure, Fields, Order, Role, Value, all_files, delegate, json, read, report_of, write};

struct Stagehand;
remit_sdk::export!(Stagehand);

impl Role for Stagehand {
    fn work(brief: &Brief) -> Result<Value, Failure> {
        if brief.creditor.is_some() { make_change(brief) } else { run_case(brief) }
    }
}

/// Writes the case's `change` to the draft. A path whose content isn't a string is removed.
fn make_change(brief: &Brief) -> Result<Value, Failure> {
    for (path, content) in brief.config["change"].as_object().into_iter().flatten() {
        match content.as_str() {
            Some(text) => write::write_file(path, text.as_bytes())?,
            None => write::remove(path)?,
        }
    }
    Ok(patch(brief))
}

/// Orders the role under test, with the input that its job expects, and waits for it.
fn run_case(brief: &Brief) -> Result<Value, Failure> {
    let case = &brief.config;
    let mut order = Order::new(case.text("job"), &brief.goal).items(&brief.items);
    let mut input = match case.text("job") {
        "code" => finding(brief)?,
        "review" => {
            let author = delegate::assign(&Order::new("stage", &brief.goal))?;
            report_of(&author)?;
            order = order.subject(&author);
            patch(brief)
        }
        _ => json!({}),
    };
    for (key, value) in case["input"].as_object().into_iter().flatten() {
        input[key] = value.clone();
    }
    // The task's outcome is ignored here, because the case is judged from the journal.
    report_of(&delegate::assign(&order.input(&input))?).ok();
    Err(Failure::Irrelevant("the case is over".into()))
}

/// A stand-in for a coder's output.
fn patch(brief: &Brief) -> Value {
    json!({ "ticket_id": brief.ticket_id(), "root_cause": brief.goal, "dev_tests_passed": true, "assumptions": [] })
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
