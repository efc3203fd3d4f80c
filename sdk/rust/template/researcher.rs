//! A researcher: cites the function that the ticket names.

use remit_sdk::read::{self, Span};
use remit_sdk::{Brief, Failure, Role, Value, json};

struct Researcher;
remit_sdk::export!(Researcher);

impl Role for Researcher {
    fn work(brief: &Brief) -> Result<Value, Failure> {
        // A function's name is the word just before a `(`.
        let before_brackets = brief.goal.rsplit('(').skip(1);
        let names = before_brackets.filter_map(|text| text.rsplit(|c: char| !c.is_alphanumeric() && c != '_').next());
        for name in names.filter(|name| !name.is_empty()) {
            let hits = read::search(&format!(r"\b{name}\s*\("), None)?.hits;
            let Some(hit) = hits.iter().find(|hit| !hit.path.contains("test")) else { continue };
            let lines = Span { first_line: hit.line, last_line: hit.line + 15 };
            return Ok(json!({
                "ticket_id": brief.ticket_id(),
                "root_cause": format!("The ticket names {name}, at {}:{}.", hit.path, hit.line),
                "evidence_uri": read::read_file(&hit.path, Some(lines))?.uri,
                "confidence": 0.5,
                "severity": "medium",
            }));
        }
        Err(Failure::Failed("the ticket names no function; write one like `pages()`".into()))
    }
}
