//! A verifier: approves a change that passes the checks, unless it adds a debugging statement.

use remit_sdk::{Brief, Failure, Role, Value, eval, verdict};

const DEBUG_STATEMENTS: [&str; 3] = ["breakpoint()", "debugger;", "dbg!("];

struct Verifier;
remit_sdk::export!(Verifier);

impl Role for Verifier {
    fn work(brief: &Brief) -> Result<Value, Failure> {
        if let Some(problem) = eval::run_checks()?.iter().find_map(|check| brief.fault_in(check)) {
            return Ok(brief.reject("acceptance", &problem, "the check passes")?);
        }
        let mut found = 0;
        for file in eval::hunks()? {
            for (number, text) in file.added() {
                if DEBUG_STATEMENTS.iter().any(|word| text.contains(word)) {
                    verdict::comment(file.path(), number, "This starts a debugger.", false)?;
                    found += 1;
                }
            }
        }
        if found > 0 {
            return Ok(brief.reject("acceptance", "it leaves a debugger in", "those lines are gone")?);
        }
        Ok(brief.approve("the checks hold, and no debugger is left in")?)
    }
}
