//! A model's tools that reach outside the host: web pages, MCP servers and deploy commands.

use super::fields;
use super::shared::standard;
use crate::{Fields, Step, Tool, Value, cite, parse};

/// The tool that gets a web page. Imports `fetch`.
pub fn fetch<'a>() -> [Tool<'a>; 1] {
    let describe = |page: crate::fetch::Page| {
        format!(
            "[{}] HTTP {}, {}\n{}",
            cite(&page.uri),
            page.status,
            page.media_type,
            String::from_utf8_lossy(&page.body)
        )
    };
    [standard("fetch", move |arguments| crate::fetch::get(arguments.text("url")).map(describe))]
}

/// The MCP tools in the role's grant, under names that every provider accepts. Imports `mcp`.
pub fn mcp<'a>() -> Vec<Tool<'a>> {
    let mut tools = Vec::new();
    for (index, crate::mcp::Tool { name, about, parameters }) in crate::mcp::tools().into_iter().enumerate() {
        let safe_name: String =
            name.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).take(54).collect();
        let mut schema = parse(&parameters);
        if schema["type"] != "object" {
            schema = fields(&[]);
        }
        let run = move |arguments: &Value| call_mcp(&name, arguments);
        tools.push(Tool::new(&format!("mcp{index}_{safe_name}"), &about, schema, run));
    }
    tools
}

fn call_mcp(name: &str, arguments: &Value) -> Step {
    let answer = match crate::mcp::call(name, &arguments.to_string()) {
        Ok(answer) => answer,
        Err(error) => return Step::Refuse(error.message),
    };
    // A part that isn't text, such as an image, is shown only by its type.
    let describe = |part: &Value| match part["text"].as_str() {
        Some(text) => text.to_owned(),
        None => format!("[{}]", part.text("type")),
    };
    let parts: Vec<_> = parse(&answer.content).as_array().into_iter().flatten().map(describe).collect();
    let text = format!("[{}] {}", cite(&answer.uri), parts.join("\n"));
    if answer.is_error { Step::Refuse(text) } else { Step::Say(text) }
}

/// The tool that runs a deploy command. Imports `deploy`.
pub fn deploy<'a>() -> [Tool<'a>; 1] {
    [standard("deploy", |arguments| crate::deploy::deploy(arguments.text("command")).map(super::files::format_output))]
}
