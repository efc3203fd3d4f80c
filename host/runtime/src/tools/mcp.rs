//! `mcp`: the tools that the grant names, and no others.

use remit_core::types::{EvidenceSource, Refusal, json, text};
use serde_json::Value;

use super::bindings::wit::mcp::{self, Answer, Tool};
use super::{Agent, Reply};

const CALL: &str = "mcp.call";
const MAX_SHOWN_BYTES: usize = 16_000;

impl mcp::Host for Agent {
    async fn tools(&mut self) -> wasmtime::Result<Vec<Tool>> {
        let context = &*self.context()?;
        let services = &context.run.services;
        let describe = |name: &String| {
            let (server, short) = name.split_once('.')?;
            let tool = services.server(server).ok()?.tools.iter().find(|tool| tool.name == short)?;
            let about = text::clip(tool.description.as_deref().unwrap_or_default(), 4000);
            Some(Tool { name: name.clone(), about, parameters: json::value(&tool.input_schema).to_string() })
        };
        let act =
            async { services.secrets.redact_all(context.grant.mcp.listed().iter().filter_map(describe).collect()) };
        Ok(context.call("mcp.tools", "", (), act).await??)
    }

    async fn call(&mut self, name: String, arguments: String) -> Reply<Answer> {
        let context = &*self.context()?;
        let checked = match (
            name.split_once('.').filter(|_| context.grant.mcp.allows(&name)),
            json::parse("the arguments", &arguments),
        ) {
            (None, _) => {
                Err(Refusal::McpToolNotGranted { name: name.clone(), granted: context.grant.mcp.listed().to_vec() })
            }
            (Some(names), Ok(Value::Object(fields))) => Ok((names, fields)),
            (Some(names), Ok(Value::Null)) => Ok((names, Default::default())),
            (_, parsed) => Err(parsed.err().unwrap_or(Refusal::McpArgumentsNotAnObject)),
        };
        let ((server, tool), fields) = match checked {
            Ok(checked) => checked,
            Err(refusal) => return context.refuse(CALL, refusal).await,
        };
        // Whoever rules is shown all that the server will get, and nothing that it won't.
        let (shown, ask) = (
            json::value(&fields).to_string(),
            context.run.team.spec.mcp.get(server).and_then(|spec| spec.ask.as_ref()),
        );
        if ask.is_some() && shown.len() > MAX_SHOWN_BYTES {
            return context.refuse(CALL, Refusal::McpArgumentsTooLarge { name, limit: MAX_SHOWN_BYTES }).await;
        }
        let what = format!("call `{name}` with {}", text::clip(&shown, MAX_SHOWN_BYTES));
        if let Err(error) = context.permission(CALL, ask, &what).await? {
            return Ok(Err(error.into()));
        }
        let act = async {
            let services = &context.run.services;
            let (content, is_error) = services.server(server)?.call(tool, fields, &services.secrets).await?;
            let uri = context.cite(
                EvidenceSource::Mcp(name.clone()),
                context.workspace().store(format!("{content:#}").as_bytes())?,
                None,
            );
            Ok(Answer { content: content.to_string(), is_error, uri })
        };
        Ok(context.once(CALL, &name, &what, (&name, &arguments), act).await?.map_err(Into::into))
    }
}
