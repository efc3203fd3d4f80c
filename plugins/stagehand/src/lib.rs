//! `stagehand`: sets the scene of one case of `remit role test`, which is its `config`.
//!
//! As the first task it orders the role under test. As a task below that, it makes the change to be judged.

use remit_sdk::{Brief, Failure, Fields, Order, Role, Value, all_files, delegate, json, read, report_of, write};

struct Stagehand;
remit_sdk::export!(Stagehand);

impl Role for Stagehand {
    fn work(brief: &Brief) -> Result<Value, Failure> {
        let case = &brief.config;
        if brief.creditor.is_some() {
            for (path, content) in case["change"].as_object().into_iter().flatten() {
                content
                    .as_str()
                    .map_or_else(|| write::remove(path), |text| write::write_file(path, text.as_bytes()))?;
            }
            return Ok(patch(brief));
        }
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
        case["input"].as_object().into_iter().flatten().for_each(|(key, value)| input[key] = value.clone());
        // The case is judged by the journal, however the task ended.
        report_of(&delegate::assign(&order.input(&input))?).ok();
        Err(Failure::Irrelevant("the case is over".into()))
    }
}

fn patch(brief: &Brief) -> Value {
    json!({ "ticket_id": brief.ticket_id(), "root_cause": brief.goal, "dev_tests_passed": true, "assumptions": [] })
}

fn finding(brief: &Brief) -> Result<Value, Failure> {
    let first = all_files("")?.into_iter().find(|path| !path.contains("test"));
    let evidence =
        read::read_file(brief.config["evidence"].as_str().or(first.as_deref()).unwrap_or_default(), None)?.uri;
    Ok(
        json!({ "ticket_id": brief.ticket_id(), "root_cause": brief.goal, "evidence_uri": evidence, "confidence": 0.5, "severity": "medium" }),
    )
}
