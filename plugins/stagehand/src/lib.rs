//! `stagehand`: makes the change that a verifier reviews in a case of `remit role test`.
//!
//! `change` in its `config` has each file's new text, or `false` to remove it.

use remit_sdk::{Brief, Failure, Role, Value, json, write};

struct Stagehand;
remit_sdk::export!(Stagehand);

impl Role for Stagehand {
    fn work(brief: &Brief) -> Result<Value, Failure> {
        for (path, content) in brief.config["change"].as_object().into_iter().flatten() {
            match content.as_str() {
                Some(text) => write::write_file(path, text.as_bytes())?,
                None => write::remove(path)?,
            }
        }
        Ok(
            json!({ "ticket_id": brief.ticket_id(), "root_cause": brief.goal, "dev_tests_passed": true, "assumptions": [] }),
        )
    }
}
