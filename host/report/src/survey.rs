//! Writes a survey as a Markdown document. Every item appears once, with its evidence or the reason for its gap.

use std::collections::BTreeSet;

use remit_core::journal::Header;
use remit_core::types::{Evidence, json, text};
use serde_json::Value;

/// The document for a run whose `output` has `items`.
pub fn markdown(header: &Header, output: &Value) -> String {
    let results = &output["items"];
    // The items that were ordered come first, and then those that tasks claimed along the way.
    let ordered: BTreeSet<_> = header.order.items.iter().collect();
    let claimed =
        results.as_object().into_iter().flat_map(|results| results.keys()).filter(|name| !ordered.contains(name));
    let names: Vec<_> = header.order.items.iter().chain(claimed).collect();
    let items = text::count(names.len(), "item");
    let gaps = match names.iter().filter(|name| results[name].get("gap").is_some()).count() {
        0 => "no gaps".to_owned(),
        count => text::count(count, "gap"),
    };

    let mut blocks = vec![
        format!("# {}", escape(&header.info.goal)),
        format!("{items}, {gaps}. Open any link with `remit evidence {} LINK`.", header.info.run),
    ];
    for name in names {
        blocks.push(format!("## {}", escape(name)));
        blocks.extend(result_blocks(header, &results[name]));
    }
    blocks.join("\n\n")
}

/// The paragraphs, quotes and lists for one item's result.
fn result_blocks(header: &Header, result: &Value) -> Vec<String> {
    let cite = |part: &Value| citation(header, part["evidence"].as_str());
    let mut blocks = Vec::new();
    if let Some(gap) = result.get("gap") {
        blocks.push(format!("**Gap:** {}", escape_value(gap)));
    }
    if let Some(answer) = result.get("answer") {
        blocks.push(escape_value(answer));
    }
    for passage in elements(&result["passages"]) {
        blocks.push(format!("> {}\n>\n> {}", escape_value(&passage["text"]), cite(passage)));
    }
    let findings: Vec<_> = elements(&result["findings"])
        .map(|finding| {
            format!("- {}: {} ({})", escape_value(&finding["key"]), escape_value(&finding["value"]), cite(finding))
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

/// A string without its quotes, or any other value as JSON.
pub(super) fn unquoted(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// The elements of an array. Any other value has none.
pub(super) fn elements(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}
