//! The work of `reviewer` and `maintainer`.

use remit_sdk::{Brief, Conversation, ErrorCode, Failure, Tool, Value, eval, head_and_tail, parse, task, toolkit};

const MAX_DIFF_BYTES: usize = 100_000;

/// Reviews the subject, or rules on a question. A change that fails the checks is rejected without asking the model.
pub fn review<'a>(brief: &'a Brief, more_tools: impl IntoIterator<Item = Tool<'a>>) -> Result<Value, Failure> {
    let conversation = Conversation::new(brief, include_str!("../prompt.md"))
        // The diff says where to look, so a list of all the files would only cost tokens.
        .with_background("files", "")
        .with(toolkit::read())
        .with(toolkit::extras())
        .with(more_tools)
        .with_mail()
        .with_verdict();
    if !brief.judges_a_change() {
        return conversation.run();
    }
    if brief.is_ruling() {
        return conversation.knowing("diff", diff()).run();
    }
    task::progress("running the checks");
    let checks = match eval::run_checks() {
        Err(error) if error.code == ErrorCode::Conflict => {
            return Ok(brief.reject("acceptance", &error.message, "the conflict is resolved on the new head")?);
        }
        checks => checks?,
    };
    if let Some((check, problem)) = checks.iter().find_map(|check| Some((check, brief.certain_fault_in(check)?))) {
        let remedy = format!("the check passes. It printed:\n{}", head_and_tail(&check.output.text, 8000));
        return Ok(brief.reject("acceptance", &problem, &remedy)?);
    }
    let check_details: Value = checks.iter().map(|check| (check.name.clone(), parse(&check.detail))).collect();
    conversation
        .knowing("checks_that_the_host_ran", check_details)
        .knowing("touch_points", parse(&eval::touch_points()?))
        .knowing("diff", diff())
        .run()
}

fn diff() -> String {
    let diff = eval::diff().unwrap_or_else(|error| error.message);
    let truncation_note = if diff.len() > MAX_DIFF_BYTES {
        "\nOpen `diff_uri` by lines to read what is left out, before you decide."
    } else {
        ""
    };
    head_and_tail(&diff, MAX_DIFF_BYTES) + truncation_note
}
