//! `reviewer`: a model that reads a change against its ticket. Red checks are rejected before a token is spent.

use remit_sdk::{
    Brief, Conversation, ErrorCode, Failure, Fields, Role, Value, eval, head_and_tail, json, parse, task, toolkit,
};

const DIFF_BYTES: usize = 100_000;

struct Reviewer;
remit_sdk::export!(Reviewer);

impl Role for Reviewer {
    fn work(brief: &Brief) -> Result<Value, Failure> {
        let conversation =
            Conversation::new(brief, include_str!("../prompt.md")).with(toolkit::read()).with_mail().with_verdict();
        if !brief.judges_a_change() {
            return conversation.run();
        }
        task::progress("running the checks");
        let checks = match eval::run_checks() {
            Err(error) if error.code == ErrorCode::Conflict => {
                return Ok(brief.reject("acceptance", &error.message, "the conflict is resolved on the new head")?);
            }
            checks => checks?,
        };
        if let Some((check, fault)) = checks.iter().find_map(|check| Some((check, brief.fault_in(check)?))) {
            return Ok(brief.reject(
                "acceptance",
                &fault,
                &format!("the check passes. It printed:\n{}", head_and_tail(&check.output.text, 8000)),
            )?);
        }
        let diff = eval::diff().unwrap_or_else(|error| error.message);
        let rest = if diff.len() > DIFF_BYTES {
            "\nOpen `diff_uri` by lines to read what is left out, before you decide."
        } else {
            ""
        };
        // Instructions that the change itself wrote are no standard for it.
        let edits_guidance = brief.context["subject"].texts("paths").iter().any(|path| path.ends_with("AGENTS.md"));
        conversation
            .knowing("repositorys_own_instructions", if edits_guidance { String::new() } else { toolkit::guidance() })
            .knowing(
                "checks_that_the_host_ran",
                checks.iter().map(|check| (check.name.clone(), parse(&check.detail))).collect::<Value>(),
            )
            .knowing("touch_points", json!(parse(&eval::touch_points()?)))
            .knowing("diff", head_and_tail(&diff, DIFF_BYTES) + rest)
            .run()
    }
}
