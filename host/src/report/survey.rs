//! A survey as a Markdown document: every item once, its evidence, and each gap as a gap.

use remit_core::journal::Header;
use remit_core::types::text::{self, line};
use remit_core::types::{Evidence, json};
use serde_json::Value;

/// Text from outside, on one line, with nothing in it that Markdown or HTML would obey.
fn escaped(text: &str) -> String {
    let mut safe = String::new();
    for (at, c) in line(text, 4000).char_indices() {
        safe.extend(("\\`*_[]<>|~&".contains(c) || (at == 0 && "#-+=".contains(c))).then_some('\\'));
        safe.push(c);
    }
    safe
}

fn plain(value: &Value) -> String {
    escaped(&value.as_str().map_or_else(|| value.to_string(), str::to_owned))
}

pub fn markdown(header: &Header, output: &Value) -> String {
    let (run, results) = (&header.info.run, output["items"].as_object());
    let ordered: std::collections::BTreeSet<_> = header.order.items.iter().collect();
    let claimed = results.into_iter().flat_map(|results| results.keys()).filter(|name| !ordered.contains(name));
    let names: Vec<_> = header.order.items.iter().chain(claimed).collect();
    let gaps: Vec<_> =
        names.iter().filter(|name| output["items"][name].get("gap").is_some()).map(|name| escaped(name)).collect();
    let cite = |uri: &Value| {
        let opened = uri.as_str().and_then(|uri| Some((uri, header.info.secret.open(uri).ok()?)));
        opened.map_or("no evidence".to_owned(), |(uri, evidence)| format!("[{}]({uri})", escaped(&evidence.place())))
    };

    let mut blocks = vec![format!("# {}", escaped(&header.info.goal))];
    let gaps = if gaps.is_empty() { "no gaps".to_owned() } else { text::count(gaps.len(), "gap") };
    blocks
        .push(format!("{}, {gaps}. Open any link with `remit evidence {run} LINK`.", text::count(names.len(), "item")));
    for name in names {
        let result = &output["items"][name];
        blocks.push(format!("## {}", escaped(name)));
        let before = blocks.len();
        let list = |key: &str| result[key].as_array().into_iter().flatten();
        blocks.extend(result.get("gap").map(|gap| format!("**Gap:** {}", plain(gap))));
        blocks.extend(result.get("answer").map(plain));
        blocks.extend(
            list("passages")
                .map(|passage| format!("> {}\n>\n> {}", plain(&passage["text"]), cite(&passage["evidence"]))),
        );
        let findings: Vec<_> = list("findings")
            .map(|found| {
                format!("- {}: {} ({})", plain(&found["key"]), plain(&found["value"]), cite(&found["evidence"]))
            })
            .collect();
        blocks.extend((!findings.is_empty()).then(|| findings.join("\n")));
        blocks.extend(list("disputes").map(|dispute| {
            let ruling = &dispute["ruling"];
            let ruled = match ruling.is_null() {
                true => "No ruling was given.".to_owned(),
                false => format!(
                    "Ruling by {}: {}. {}",
                    plain(&ruling["by"]),
                    plain(&ruling["choice"]),
                    plain(&ruling["reason"])
                ),
            };
            format!("**The sources disagree on {}.** {}", plain(&dispute["key"]), ruled.trim_end())
        }));
        // Another team's results have a shape of their own.
        if blocks.len() == before {
            let cited = json::strings(result).into_iter().filter(|text| text.starts_with(Evidence::SCHEME));
            blocks.push(
                std::iter::once(plain(result)).chain(cited.map(|uri| cite(&uri.into()))).collect::<Vec<_>>().join(" "),
            );
        }
    }
    blocks.join("\n\n")
}
