//! `agent`: hands its task to an outside coding agent, and delivers what that leaves behind.

mod result;

use remit_sdk::agent::{self, Outcome};
use remit_sdk::{Brief, Failure, Fields, Offer, Role, Value, head_and_tail, task};

struct Seat;
remit_sdk::export!(Seat);

const RULING: &str = "You are asked to rule on a question. The current folder is a copy of a repository. Look into the \
    question, change nothing, and give your choice with its reason.";

impl Role for Seat {
    fn bid(brief: &Brief) -> Result<Offer, String> {
        if !brief.items.is_empty() {
            return Err("an outside agent can't cite evidence for each item".into());
        }
        Ok(brief.offer(1000.0, 0.5))
    }

    fn work(brief: &Brief) -> Result<Value, Failure> {
        let agent = agent::describe();
        let must_edit = agent.keeps_edits && !brief.is_ruling();
        task::progress(&format!("running {}", agent.name));
        let outcome = agent::run(&task_in_words(brief, must_edit))?;
        if let Some(reason) = &outcome.stopped {
            return Err(Failure::Failed(format!("the agent `{}` was stopped: {reason}", agent.name)));
        }
        let (account, claimed) = result::split(&outcome.answer);
        let reason = claimed.text("reason").to_owned();
        match claimed.text("give_up") {
            "already_done" if !outcome.has_change => return Err(Failure::AlreadyDone(reason)),
            "impossible" => return Err(Failure::Impossible(reason)),
            _ => {}
        }
        // An exit code proves nothing either way. A change goes to review, however the program ended.
        let has_crashed_on_old_draft = !outcome.has_edited && outcome.output.exit_code != Some(0);
        if must_edit && (!outcome.has_change || has_crashed_on_old_draft) {
            return Err(failure(&agent.name, "changed nothing", &outcome));
        }
        if !must_edit && (outcome.output.exit_code != Some(0) || outcome.answer.trim().is_empty()) {
            return Err(failure(&agent.name, "gave no answer", &outcome));
        }
        result::output(brief, &outcome, account, &claimed)
            .map_err(|error| failure(&agent.name, &format!("gave no usable result ({})", error.message), &outcome))
    }
}

fn task_in_words(brief: &Brief, must_edit: bool) -> String {
    let job = match (brief.is_ruling(), must_edit) {
        (true, _) => RULING,
        (false, true) => include_str!("../coder.md"),
        (false, false) => include_str!("../reader.md"),
    };
    let schema = format!("<result_schema>\n{}\n</result_schema>", result::schema(brief));
    let parts = [job, include_str!("../ending.md"), brief.config.text("instructions"), &schema, &brief.in_words()];
    parts.map(str::trim).into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n") + "\n"
}

/// Says how the agent ended, what the host kept from it, and its last words.
fn failure(name: &str, what: &str, outcome: &Outcome) -> Failure {
    let ending = outcome.output.exit_code.map_or("was killed".into(), |code| format!("exited with {code}"));
    let has_answered = outcome.output.exit_code == Some(0) && !outcome.answer.trim().is_empty();
    let words = if has_answered { &outcome.answer } else { &outcome.output.text }.trim();
    let mut sentences = vec![format!("the agent `{name}` {ending}, and {what}")];
    sentences.extend(outcome.withheld.iter().take(3).cloned());
    if !words.is_empty() {
        sentences
            .push(format!("It ended with: {}", &words[words.floor_char_boundary(words.len().saturating_sub(600))..]));
    }
    Failure::Failed(head_and_tail(&sentences.join(". "), 3000))
}
