//! A verifier: approves a change that passes the checks, unless it adds a debugging statement.

use remit_sdk::{Brief, Failure, Role, Value, eval};

const DEBUG_STATEMENTS: [&str; 3] = ["breakpoint()", "debugger;", "dbg!("];

struct Verifier;
remit_sdk::export!(Verifier);

impl Role for Verifier {
    fn work(brief: &Brief) -> Result<Value, Failure> {
        if let Some(problem) = eval::run_checks()?.iter().find_map(|check| brief.fault_in(check)) {
            return Ok(brief.reject("acceptance", &problem, "the check passes")?);
        }
        let diff = eval::diff()?;
        let mut added = diff.lines().filter_map(|line| line.strip_prefix('+'));
        Ok(match added.find(|line| DEBUG_STATEMENTS.iter().any(|word| line.contains(word))) {
            Some(line) => {
                brief.reject("acceptance", &format!("it leaves a debugger in: {}", line.trim()), "that line is gone")?
            }
            None => brief.approve("the checks hold, and no debugger is left in")?,
        })
    }
}
