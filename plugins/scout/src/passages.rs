//! Quotes, for each item, the passages that share the most words with the question, or with each field's name.

use std::collections::BTreeMap;

use remit_sdk::read::{self, Quote, Quotes};
use remit_sdk::{Brief, Failure, Fields, Value, json};

const MAX_PASSAGES: u32 = 3;

/// Returns an output that has passages, findings or a gap for each item.
pub fn quote(brief: &Brief) -> Result<Value, Failure> {
    let fields = brief.context.texts("fields");
    let unmentioned = match read::unread_sources()?.count {
        0 => "no file mentions it",
        _ => "nothing that was read mentions it",
    };
    let mut items = BTreeMap::new();
    for item in &brief.items {
        let result = if fields.is_empty() { passages(item, &brief.goal)? } else { findings(item, &fields)? };
        items.insert(item, result.unwrap_or_else(|| json!({ "gap": unmentioned })));
    }
    Ok(json!({ "items": items }))
}

fn no_passage(keywords: &[String]) -> Value {
    json!({ "gap": format!("no passage on it has any of the words: {}", keywords.join(", ")) })
}

/// The best passages, each of which scores more than half of what the first does. `None` if nothing is about the item.
fn passages(item: &str, question: &str) -> Result<Option<Value>, Failure> {
    let Quotes { quotes, is_mentioned, keywords } = read::find_quotes(item, question, MAX_PASSAGES)?;
    let Some(best) = quotes.first() else { return Ok(is_mentioned.then(|| no_passage(&keywords))) };
    let good = quotes.iter().filter(|quote| quote.score * 2 > best.score);
    let passages: Vec<_> = good.map(|quote| json!({ "text": quote.text, "evidence": quote.uri })).collect();
    Ok(Some(json!({ "passages": passages })))
}

/// For each field, the sentence or cell that fits its name best. `None` if nothing is about the item.
fn findings(item: &str, fields: &[&str]) -> Result<Option<Value>, Failure> {
    let mut findings = Vec::new();
    let mut notes = Vec::new();
    let mut all_keywords = Vec::new();
    for field in fields {
        let Quotes { mut quotes, is_mentioned, keywords } = read::find_quotes(item, field, MAX_PASSAGES)?;
        if !is_mentioned {
            return Ok(None);
        }
        if !quotes.is_empty() && quotes.iter().all(|quote| is_only_label(quote, field)) {
            notes.push(format!("{} names `{field}`, and gives no value beside it", quotes[0].path));
        }
        quotes.retain(|quote| !is_only_label(quote, field));
        // A name with no keyword in it would fit any passage.
        if let Some((quote, others)) = quotes.split_first().filter(|_| !keywords.is_empty()) {
            let is_rival =
                |other: &&Quote| other.score == quote.score && other.path != quote.path && other.value != quote.value;
            let describe = |other: &Quote| format!("for `{field}`, {} says: {}", other.path, other.value);
            notes.extend(others.iter().filter(is_rival).map(describe));
            findings
                .push(json!({ "key": field, "value": quote.value, "quote": quote.sentence, "evidence": quote.uri }));
        }
        all_keywords.extend(keywords);
    }
    Ok(Some(match (&findings[..], &notes[..]) {
        ([], []) => no_passage(&all_keywords),
        ([], _) => json!({ "gap": notes.join("; ") }),
        (_, []) => json!({ "findings": findings }),
        _ => json!({ "findings": findings, "note": notes.join("; ") }),
    }))
}

/// Whether a quote is only a heading, or a question that was left blank.
fn is_only_label(quote: &Quote, field: &str) -> bool {
    let is_blank = quote.value.trim_end_matches(['_', ' ']).chars().last().is_none_or(|last| last == ':');
    is_blank || quote.sentence.trim_start_matches(['#', ' ']).to_lowercase() == field.to_lowercase()
}
