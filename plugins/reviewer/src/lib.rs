//! `reviewer`: uses a model to review a change against its ticket. A change that fails the checks is rejected
//! without asking the model.

use remit_sdk::{
    Brief, Conversation, ErrorCode, Failure, Fields, Role, Value, eval, head_and_tail, parse, task, toolkit,
};

const MAX_DIFF_BYTES: usize = 100_000;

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
        if let Some((check, problem)) = checks.iter().find_map(|check| Some((check, brief.fault_in(check)?))) {
            let remedy = format!("the check passes. It printed:\n{}", head_and_tail(&check.output.text, 8000));
            return Ok(brief.reject("acceptance", &problem, &remedy)?);
        }
        let diff = eval::diff().unwrap_or_else(|error| error.message);
        let truncation_note = if diff.len() > MAX_DIFF_BYTES {
            "\nOpen `diff_uri` by lines to read what is left out, before you decide."
        } else {
            ""
        };
        // A change must not be judged by instructions that it wrote itself.
        let edits_guidance = brief.context["subject"].texts("paths").iter().any(|path| path.ends_with("AGENTS.md"));
        let guidance = if edits_guidance { String::new() } else { toolkit::guidance() };
        let check_details: Value = checks.iter().map(|check| (check.name.clone(), parse(&check.detail))).collect();
        conversation
            .knowing("repositorys_own_instructions", guidance)
            .knowing("checks_that_the_host_ran", check_details)
            .knowing("touch_points", parse(&eval::touch_points()?))
            .knowing("diff", head_and_tail(&diff, MAX_DIFF_BYTES) + truncation_note)
            .run()
    }
}
