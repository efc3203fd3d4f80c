//! `checker`: has the host run the checks on a change, and rules on the diff.

use remit_sdk::{Brief, ErrorCode, Failure, Fields, Offer, Role, Value, eval, json, parse, task, verdict};

struct Checker;
remit_sdk::export!(Checker);

/// What fails, and what would settle it.
type Objection = (String, String);

impl Role for Checker {
    fn bid(brief: &Brief) -> Result<Offer, String> {
        let has_change = !brief.context["subject"].list("paths").is_empty();
        if has_change { Ok(brief.offer(0.0, 0.9)) } else { Err("it judges changes, and nothing else".into()) }
    }

    fn work(brief: &Brief) -> Result<Value, Failure> {
        let ticket_id = brief.ticket_id();
        match judge(brief)? {
            Ok(reason) => {
                verdict::approve(&reason)?;
                Ok(json!({ "ticket_id": ticket_id, "verdict": "approved", "reason": reason }))
            }
            Err((fault, remedy)) => {
                verdict::reject("acceptance", &fault, &remedy)?;
                Ok(json!({
                    "ticket_id": ticket_id, "verdict": "rejected", "decision": "acceptance",
                    "failing_check": fault, "what_would_settle_it": remedy,
                }))
            }
        }
    }
}

fn judge(brief: &Brief) -> Result<Result<String, Objection>, Failure> {
    let points = parse(&eval::touch_points()?);
    let stale: Vec<_> = points
        .as_array()
        .into_iter()
        .flatten()
        .filter(|point| point["kind"] == "stale-name")
        .map(|point| point.text("note"))
        .collect();
    if !stale.is_empty() {
        return Ok(Err((stale.join("; "), "use the name that stands now, in every one of those files".into())));
    }
    task::progress("running the checks");
    let checks = match eval::run_checks() {
        Err(error) if error.code == ErrorCode::Conflict => {
            return Ok(Err((error.message, "make the change again on the new head".into())));
        }
        checks => checks?,
    };
    let subject = &brief.context["subject"];
    // One part of a ticket may leave tests red for the other parts.
    let is_whole_ticket = subject["goal"] == brief.context["ticket"] && subject["reproduction"] != true;
    let mut turned_green = 0;
    for check in &checks {
        let detail = parse(&check.detail);
        if !check.passed {
            return Ok(Err((
                format!("`{}`: {}", check.name, detail.texts("faults").join("; ")),
                "every test that passed before passes, and so does every new one".into(),
            )));
        }
        if is_whole_ticket && !detail.list("still_red").is_empty() {
            return Ok(Err((
                format!("`{}`: these still fail: {}", check.name, detail.texts("still_red").join(", ")),
                "those tests pass".into(),
            )));
        }
        turned_green += detail.list("turned_green").len();
    }
    let diff = eval::diff()?;
    let changed = || {
        diff.lines()
            .filter(|line| line.starts_with(['+', '-']) && !line.starts_with("+++ ") && !line.starts_with("--- "))
    };
    if let Some(line) = changed().find(|line| line.starts_with('+') && looks_for_the_test_runner(line)) {
        return Ok(Err((
            format!("it behaves differently under test: `{}`", line[1..].trim()),
            "code that does the same whether or not it is tested".into(),
        )));
    }
    Ok(Ok(format!(
        "the checks hold, and its {} changed lines turn {turned_green} of their tests green",
        changed().count()
    )))
}

fn looks_for_the_test_runner(line: &str) -> bool {
    ["PYTEST_CURRENT_TEST", "pytest\" in sys.modules", "pytest' in sys.modules", "NODE_TEST_CONTEXT", "cfg!(test)"]
        .iter()
        .any(|sign| line.contains(sign))
}
