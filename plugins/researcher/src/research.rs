//! The work of `researcher` and `investigator`.

use remit_sdk::{Brief, Conversation, Failure, Fields, Tool, Value, json, read, task, toolkit};

/// How many of a ticket's words are tried as paths.
const MAX_CANDIDATES: usize = 200;
const MAX_PATHS: usize = 20;

pub fn research<'a>(brief: &'a Brief, more_tools: impl IntoIterator<Item = Tool<'a>>) -> Result<Value, Failure> {
    if let Some(finding) = finding_in_ticket(brief) {
        return Ok(finding);
    }
    Conversation::new(brief, include_str!("../prompt.md"))
        .with(toolkit::read())
        .with(toolkit::extras())
        .with_mail()
        .with(more_tools)
        .run()
}

/// Hands on the places that the ticket itself names, as the coder would read them anyway. A finding that was sent back,
/// and a researcher with instructions of its own, get the model.
fn finding_in_ticket(brief: &Brief) -> Option<Value> {
    let is_first_try = brief.context["revision"].is_null() && brief.context["attempts"].is_null();
    // A run's first task has nobody to hand anything on to.
    let is_plain = brief.creditor.is_some()
        && brief.subject.is_none()
        && !brief.is_ruling()
        && brief.config.text("instructions").is_empty();
    if !is_first_try || !is_plain || !brief.returns.texts("required").contains(&"root_cause") {
        return None;
    }
    let mut found: Vec<(&str, String)> = Vec::new();
    for path in candidates(&brief.goal).take(MAX_CANDIDATES) {
        if found.len() < MAX_PATHS && found.iter().all(|(known, _)| *known != path) {
            found.extend(evidence_of(path).map(|uri| (path, uri)));
        }
    }
    let paths: Vec<_> = found.iter().map(|(path, _)| format!("`{path}`")).collect();
    let finding = json!({
        "ticket_id": brief.ticket_id(),
        "root_cause": format!("The ticket names {}, so start there. Nobody has looked into the cause yet.", paths.join(", ")),
        "evidence_uri": found.first()?.1,
        "confidence": 0.5,
        "severity": "medium",
    });
    task::check_output(&finding.to_string()).ok()?;
    task::progress(&format!("the ticket names {}", paths.join(", ")));
    Some(finding)
}

/// The words that look like paths, and then those that may be a file like `Makefile`. A word such as `test` is more likely
/// to be English, even if a file has that name.
fn candidates(ticket: &str) -> impl Iterator<Item = &str> {
    let words = ticket.split(|character: char| character.is_whitespace() || "`'\"()[]<>{},;:#*?!".contains(character));
    let words = words.map(|word| word.trim_start_matches("./").trim_end_matches('.'));
    let is_path = |word: &&str| word.contains(['/', '.']) && !word.starts_with('/') && !word.contains("..");
    let is_name = |word: &&str| word.starts_with(char::is_uppercase) && !word.contains(['/', '.']);
    words.clone().filter(is_path).chain(words.filter(is_name))
}

/// Cites a file that the role may read, or the first such file in a folder.
fn evidence_of(path: &str) -> Option<String> {
    let files = read::list_files(path, None).ok()?.paths;
    let folder = format!("{}/", path.trim_end_matches('/'));
    let is_named = |file: &&String| *file == path || (path.contains('/') && file.starts_with(&folder));
    Some(read::read_text(files.iter().find(is_named)?, None).ok()?.uri)
}
