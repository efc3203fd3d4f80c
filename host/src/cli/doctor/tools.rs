//! The tools that the built-in roles offer to a model, made from the same descriptions that the SDKs use.

use anyhow::{Context, Result};
use remit_core::team::{Grant, Model, Team};
use remit_core::types::{self, json};
use remit_services::Services;
use remit_services::model::Tool;
use serde_json::{Value, json};

/// The SDKs' tools for a model, by the tool of the contract that they call.
const TOOLKITS: [(types::Tool, &[&str]); 7] = [
    (types::Tool::Read, &["list_files", "search", "read_file", "open_evidence"]),
    (types::Tool::Write, &["replace", "write_file", "rename_file", "remove_file", "set_executable"]),
    (types::Tool::Exec, &["run"]),
    (types::Tool::Verdict, &["approve", "reject"]),
    (types::Tool::Mail, &["answer_mail"]),
    (types::Tool::Escalate, &["escalate"]),
    (types::Tool::Fetch, &["fetch"]),
];

/// All the tools of the roles that use this model. The conversation needs those for reading, so they are always there.
pub fn offered_to(model: &Model, team: &Team, services: &Services) -> Result<Vec<Tool>> {
    let toolkit = remit_builtins::find(remit_builtins::SDK, "toolkit.json").context("Remit has a bug: no toolkit")?;
    let toolkit: Value = serde_json::from_str(toolkit)?;
    let roles: Vec<_> = team.roles.values().filter(|role| role.grant.model.as_ref() == Some(&model.key)).collect();
    let is_held = |tool| tool == types::Tool::Read || roles.iter().any(|role| role.grant.holds(tool));
    let names = TOOLKITS.iter().filter(|(tool, _)| is_held(*tool)).flat_map(|(_, names)| *names);
    let reads_history = roles.iter().any(|role| role.grant.reads_history);
    let names = names.chain(["history", "show_commit"].iter().filter(|_| reads_history));
    let mut tools: Vec<_> = names.chain(&["give_up"]).map(|name| standard(&toolkit, name)).collect();

    // Each role delivers in the shape that its job returns.
    for (name, job) in team
        .jobs
        .iter()
        .filter(|(name, _)| roles.iter().any(|role| role.job == **name && !role.grant.holds(types::Tool::Verdict)))
    {
        let mut parameters = Value::clone(&job.returns.source);
        if parameters["type"] == "object" {
            ask_for_short_names(&mut parameters);
            leave_out_ticket_id(&mut parameters);
            let is_first = tools.iter().all(|tool| tool.name != "deliver");
            let name = if is_first { "deliver".into() } else { portable(&format!("deliver_{name}")) };
            tools.push(Tool { name, parameters, ..standard(&toolkit, "deliver") });
        }
    }
    for grant in roles.iter().map(|role| &role.grant) {
        add_mcp_tools(&mut tools, grant, services);
    }
    Ok(tools)
}

fn standard(toolkit: &Value, name: &str) -> Tool {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let mut parameters = json!({ "type": "object", "properties": {}, "required": [] });
    let mut required = Vec::new();
    for field in toolkit["tools"][name]["fields"].as_array().into_iter().flatten() {
        let (key, kind) = (text(&field[0]), text(&field[1]).replace("evidence", "string"));
        let mut schema = match kind.strip_suffix("[]") {
            Some(kind) => json!({ "type": "array", "items": { "type": kind } }),
            None => json!({ "type": kind }),
        };
        schema["description"] = field[2].clone();
        parameters["properties"][key.trim_end_matches('?')] = schema;
        required.extend((!key.ends_with('?')).then_some(key));
    }
    parameters["required"] = required.into();
    Tool { name: name.to_owned(), about: text(&toolkit["tools"][name]["about"]), parameters }
}

/// A model cites evidence by a short name, so it never sees the format that only the host knows.
fn ask_for_short_names(schema: &mut Value) {
    match schema {
        Value::Object(keywords) => {
            keywords.retain(|keyword, value| keyword != "format" || value != "evidence-uri");
            keywords.values_mut().for_each(ask_for_short_names);
        }
        Value::Array(parts) => parts.iter_mut().for_each(ask_for_short_names),
        _ => {}
    }
}

/// The SDKs fill this in, so a model is not asked for it.
fn leave_out_ticket_id(schema: &mut Value) {
    if let Some(Value::Object(properties)) = schema.get_mut("properties") {
        properties.remove("ticket_id");
    }
    if let Some(Value::Array(required)) = schema.get_mut("required") {
        required.retain(|name| name != "ticket_id");
    }
}

fn add_mcp_tools(tools: &mut Vec<Tool>, grant: &Grant, services: &Services) {
    for granted in grant.mcp.listed() {
        let name = portable(&format!("mcp_{granted}"));
        if let Some((server, own_name)) = granted.split_once('.')
            && let Some(tool) =
                services.server(server).ok().and_then(|server| server.tools.iter().find(|tool| tool.name == own_name))
            && tools.iter().all(|known| known.name != name)
        {
            let about = tool.description.as_deref().unwrap_or_default().to_owned();
            tools.push(Tool { name, about, parameters: json::value(&tool.input_schema) });
        }
    }
}

fn portable(name: &str) -> String {
    name.chars().map(|character| if character.is_ascii_alphanumeric() { character } else { '_' }).take(64).collect()
}
