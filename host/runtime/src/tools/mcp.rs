//! `mcp`: lists and calls the MCP tools that the role's grant names.

use remit_core::types::{EvidenceSource, Refusal, json, text};
use remit_services::Services;
use serde_json::{Map, Value};

use super::bindings::wit::mcp::{self, Answer, Tool};
use super::{Agent, Reply};

const CALL: &str = "mcp.call";
/// The most JSON that is shown to whoever is asked to allow a call.
const MAX_SHOWN_BYTES: usize = 16_000;
const MAX_DESCRIPTION_LENGTH: usize = 4000;

impl mcp::Host for Agent {
    async fn tools(&mut self) -> wasmtime::Result<Vec<Tool>> {
        let context = &*self.context()?;
        let services = &context.run.services;
        let work = async {
            let tools = context.grant.mcp.listed().iter().filter_map(|name| describe_tool(services, name)).collect();
            services.secrets.redact_all(tools)
        };
        Ok(context.call("mcp.tools", "", (), work).await??)
    }

    async fn call(&mut self, name: String, arguments: String) -> Reply<Answer> {
        let context = &*self.context()?;
        let Some((server, tool)) = name.split_once('.').filter(|_| context.grant.mcp.allows(&name)) else {
            let granted = context.grant.mcp.listed().to_vec();
            return context.refuse(CALL, Refusal::McpToolNotGranted { name, granted }).await;
        };
        let fields = match parse_arguments(&arguments) {
            Ok(fields) => fields,
            Err(refusal) => return context.refuse(CALL, refusal).await,
        };

        // Whoever is asked for permission must see exactly what the server will get. So the question shows the parsed
        // arguments, and a call is refused if they are too long to show in full.
        let shown = json::value(&fields).to_string();
        let decision = context.run.team.spec.mcp.get(server).and_then(|spec| spec.ask.as_ref());
        if decision.is_some() && shown.len() > MAX_SHOWN_BYTES {
            return context.refuse(CALL, Refusal::McpArgumentsTooLarge { name, limit: MAX_SHOWN_BYTES }).await;
        }
        let action = format!("call `{name}` with {}", text::clip(&shown, MAX_SHOWN_BYTES));
        if let Err(refusal) = context.ask_permission(CALL, decision, &action).await? {
            return Ok(Err(refusal.into()));
        }

        let work = async {
            let (content, is_error) = context.run.services.server(server)?.call(tool, fields).await?;
            let object = context.workspace().store_blob(format!("{content:#}").as_bytes())?;
            let uri = context.cite(EvidenceSource::Mcp(name.clone()), object, None);
            Ok(Answer { content: content.to_string(), is_error, uri })
        };
        let answer = context.call_at_most_once(CALL, &name, &action, (&name, &arguments), work).await?;
        Ok(answer.map_err(Into::into))
    }
}

/// Describes the tool called `SERVER.TOOL`. Returns `None` if no connected server offers it.
fn describe_tool(services: &Services, name: &str) -> Option<Tool> {
    let (server, tool_name) = name.split_once('.')?;
    let tool = services.server(server).ok()?.tools.iter().find(|tool| tool.name == tool_name)?;
    let about = text::clip(tool.description.as_deref().unwrap_or_default(), MAX_DESCRIPTION_LENGTH);
    Some(Tool { name: name.to_owned(), about, parameters: json::value(&tool.input_schema).to_string() })
}

/// Parses a call's arguments, which must be a JSON object, or `null` for none.
fn parse_arguments(arguments: &str) -> Result<Map<String, Value>, Refusal> {
    match json::parse("the arguments", arguments)? {
        Value::Object(fields) => Ok(fields),
        Value::Null => Ok(Map::new()),
        _ => Err(Refusal::McpArgumentsNotAnObject),
    }
}
