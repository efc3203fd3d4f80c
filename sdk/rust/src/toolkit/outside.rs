//! `fetch`, `mcp` and `deploy`.

use super::fields;
use super::shared::standard;
use crate::{Fields, Step, Tool, cite, parse};

pub fn fetch<'a>() -> [Tool<'a>; 1] {
    let told = |page: crate::fetch::Page| {
        format!(
            "[{}] HTTP {}, {}\n{}",
            cite(&page.uri),
            page.status,
            page.media_type,
            String::from_utf8_lossy(&page.body)
        )
    };
    [standard("fetch", move |arguments| crate::fetch::get(arguments.text("url")).map(told))]
}

/// The MCP tools in the role's grant, under names that every provider takes.
pub fn mcp<'a>() -> Vec<Tool<'a>> {
    let one = |(index, tool): (usize, crate::mcp::Tool)| {
        let plain: String =
            tool.name.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).take(54).collect();
        let schema =
            Some(parse(&tool.parameters)).filter(|schema| schema["type"] == "object").unwrap_or_else(|| fields(&[]));
        Tool::new(&format!("mcp{index}_{plain}"), &tool.about.clone(), schema, move |arguments| match crate::mcp::call(
            &tool.name,
            &arguments.to_string(),
        ) {
            Ok(answer) => {
                let parts = parse(&answer.content);
                let texts: Vec<_> = parts
                    .as_array()
                    .into_iter()
                    .flatten()
                    .map(|part| part["text"].as_str().map_or_else(|| format!("[{}]", part.text("type")), str::to_owned))
                    .collect();
                let text = format!("[{}] {}", cite(&answer.uri), texts.join("\n"));
                if answer.is_error { Step::Refuse(text) } else { Step::Say(text) }
            }
            Err(error) => Step::Refuse(error.message),
        })
    };
    crate::mcp::tools().into_iter().enumerate().map(one).collect()
}

pub fn deploy<'a>() -> [Tool<'a>; 1] {
    [standard("deploy", |arguments| crate::deploy::deploy(arguments.text("command")).map(super::files::printed))]
}
