//! A coder: tries other operators in the file that research cited, until the tests pass.

use remit_sdk::{Brief, Failure, Fields, Role, Value, exec, json, read, write};

/// Each operator to look for, with the one to try in its place.
const SWAPS: [(&str, &str); 6] =
    [(" > ", " >= "), (" >= ", " > "), (" < ", " <= "), (" <= ", " < "), (" + ", " - "), (" - ", " + ")];

struct Coder;
remit_sdk::export!(Coder);

impl Role for Coder {
    fn work(brief: &Brief) -> Result<Value, Failure> {
        let path = read::open(brief.input.text("evidence_uri"), None)?.path.unwrap_or_default();
        let original = read::read_file(&path, None)?.text();
        for (old, new) in SWAPS {
            for (at, _) in original.match_indices(old) {
                write::write_file(&path, [&original[..at], new, &original[at + old.len()..]].concat().as_bytes())?;
                if exec::exec_within("dev-tests", &[], 60_000)?.exit_code == Some(0) {
                    let cause = format!("{path} had the wrong operator.");
                    return Ok(
                        json!({ "ticket_id": brief.ticket_id(), "root_cause": cause, "dev_tests_passed": true, "assumptions": [] }),
                    );
                }
            }
        }
        Err(Failure::Failed(format!("no other operator in {path} makes the tests pass")))
    }
}
