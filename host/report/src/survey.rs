//! Writes a survey as a Markdown document. Every item appears once, with its evidence or the reason for its gap.

use remit_core::journal::Header;
use remit_core::survey::{ItemOutcome, Table, Unread, elements, unquoted};
use remit_core::types::{Evidence, json, text};
use serde_json::Value;

/// `results` are the `items` of the run's output.
pub fn markdown(header: &Header, table: &Table, results: &Value) -> String {
    let mut blocks = vec![
        format!("# {}", escape(&header.info.goal)),
        format!("{}. Open any link with `remit evidence {} LINK`.", counts(table, ", "), header.info.run),
    ];
    if let (Some(sources), Some(warning)) = (&table.sources, table.warning()) {
        blocks.push(format!("**{warning}**, so what was not found may be there:"));
        let describe = |Unread { path, flaw }: &Unread| {
            format!("- {} ({}): {}", escape(path), escape(&flaw.to_string()), flaw.cause.remedy())
        };
        blocks.push(sources.unread.iter().map(describe).collect::<Vec<_>>().join("\n"));
    }
    for row in &table.rows {
        let result = &results[&row.item];
        blocks.push(format!("## {}", escape(&row.item)));
        match row.outcome {
            ItemOutcome::Found => {
                blocks.extend(result_blocks(header, result));
                blocks.extend(row.notes.iter().map(|note| format!("**Note:** {}", escape_note(note))));
            }
            ItemOutcome::NotMentioned => blocks.push(format!("**Gap:** {}", escape_note(&row.notes.join("; ")))),
            ItemOutcome::NotRead => blocks.push(format!("**Gap:** not read: {}", escape_note(&row.notes.join("; ")))),
        }
    }
    blocks.join("\n\n")
}

/// Such as `6 items, 2 gaps (1 not read)`.
pub(super) fn counts(table: &Table, separator: &str) -> String {
    let count = |outcome| table.rows.iter().filter(|row| row.outcome == outcome).count();
    let gaps = match (count(ItemOutcome::NotMentioned), count(ItemOutcome::NotRead)) {
        (0, 0) => "no gaps".to_owned(),
        (gaps, 0) => text::count(gaps, "gap"),
        (others, not_read) => format!("{} ({not_read} not read)", text::count(others + not_read, "gap")),
    };
    format!("{}{separator}{gaps}", text::count(table.rows.len(), "item"))
}

/// A note has backticks around names, which would be in the way once they were escaped.
fn escape_note(note: &str) -> String {
    escape(&note.replace('`', "\""))
}

/// The paragraphs, quotes and lists for one item's result.
fn result_blocks(header: &Header, result: &Value) -> Vec<String> {
    let cite = |part: &Value| citation(header, part["evidence"].as_str());
    let mut blocks = Vec::new();
    if let Some(answer) = result.get("answer") {
        blocks.push(escape_value(answer));
    }
    for passage in elements(&result["passages"]) {
        blocks.push(format!("> {}\n>\n> {}", escape_value(&passage["text"]), cite(passage)));
    }
    let findings: Vec<_> = elements(&result["findings"])
        .map(|finding| {
            let line =
                format!("- {}: {} ({})", escape_value(&finding["key"]), escape_value(&finding["value"]), cite(finding));
            match finding.get("quote").filter(|quote| **quote != finding["value"]) {
                Some(quote) => format!("{line}\n  > {}", escape_value(quote)),
                None => line,
            }
        })
        .collect();
    if !findings.is_empty() {
        blocks.push(findings.join("\n"));
    }
    blocks.extend(elements(&result["disputes"]).map(describe_dispute));

    // A custom team's results may have none of those fields, so they are shown whole.
    if blocks.is_empty() {
        let uris = json::strings(result).into_iter().filter(|text| text.starts_with(Evidence::SCHEME));
        let mut parts = vec![escape_value(result)];
        parts.extend(uris.map(|uri| citation(header, Some(uri))));
        blocks.push(parts.join(" "));
    }
    blocks
}

fn describe_dispute(dispute: &Value) -> String {
    let ruling = &dispute["ruling"];
    let ruling = if ruling.is_null() {
        "No ruling was given.".to_owned()
    } else {
        let [by, choice, reason] = ["by", "choice", "reason"].map(|key| escape_value(&ruling[key]));
        format!("Ruling by {by}: {choice}. {reason}")
    };
    format!("**The sources disagree on {}.** {}", escape_value(&dispute["key"]), ruling.trim_end())
}

/// A Markdown link to a piece of evidence, if this run signed it.
fn citation(header: &Header, uri: Option<&str>) -> String {
    if let Some(uri) = uri
        && let Ok(evidence) = header.info.secret.verify(uri)
    {
        format!("[{}]({uri})", escape(&evidence.location()))
    } else {
        "no evidence".to_owned()
    }
}

/// Puts outside text on one line, and escapes everything that Markdown or HTML would interpret.
fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for (at, c) in text::one_line(text, 4000).char_indices() {
        if "\\`*_[]<>|~&".contains(c) || (at == 0 && "#-+=".contains(c)) {
            escaped.push('\\');
        }
        escaped.push(c);
    }
    escaped
}

fn escape_value(value: &Value) -> String {
    escape(&unquoted(value))
}
