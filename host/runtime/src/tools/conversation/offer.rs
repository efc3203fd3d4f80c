//! Decides which tools a model is offered. It gets none whose interface its role doesn't import (guarantee 1).

use std::collections::BTreeSet;

use remit_core::types::{Refusal, Tool, json};
use serde_json::{Value, json};

use super::briefing::Brief;
use super::fields::{Fields, from_host};
use super::standard::{STANDARD_TOOLS, Standard};
use super::{citations, wording};
use crate::tools::Agent;
use crate::tools::bindings::wit::{exec, mcp, model, read};

pub const TICKET_ID: &str = "ticket_id";

/// What happens when a model calls a tool.
#[derive(Clone, PartialEq)]
pub enum Action {
    Standard(Standard),
    /// Call the MCP tool of this name.
    Mcp(String),
    /// Hand the call to the role.
    Own,
    Deliver {
        /// Whether the output is the argument `output`, and not the arguments themselves.
        is_wrapped: bool,
        /// Whether the host adds the ticket's id, so that the model doesn't have to copy it.
        has_ticket_id: bool,
    },
    GiveUp,
}

pub struct OfferedTool {
    pub name: String,
    pub about: String,
    pub parameters: Value,
    /// The keys of its arguments that hold evidence.
    pub evidence_keys: BTreeSet<String>,
    pub action: Action,
}

impl OfferedTool {
    fn new(name: &str, about: &str, mut parameters: Value, action: Action) -> Self {
        let mut evidence_keys = BTreeSet::new();
        citations::rewrite_schema(&mut parameters, "", &mut evidence_keys);
        Self { name: name.to_owned(), about: about.to_owned(), parameters, evidence_keys, action }
    }

    fn standard(name: &str, action: Action) -> Self {
        Self::new(name, wording::about(name), wording::parameters(name), action)
    }

    /// The tool as a model is told of it.
    pub fn describe(&self) -> remit_services::model::Tool {
        let Self { name, about, parameters, .. } = self;
        remit_services::model::Tool { name: name.clone(), about: about.clone(), parameters: parameters.clone() }
    }

    /// Describes the first argument that is missing or has the wrong type. Such an argument must not be read as an
    /// empty one, because that could empty a file.
    pub fn argument_error(&self, arguments: &Value) -> Option<String> {
        if let Some(key) = self.parameters.texts("required").into_iter().find(|key| arguments[key].is_null()) {
            return Some(format!("`{key}` is missing"));
        }
        arguments.as_object()?.iter().find_map(|(key, value)| {
            let wanted = self.parameters["properties"][key]["type"].as_str()?;
            let has_type = match wanted {
                "string" => value.is_string(),
                "integer" => value.is_i64(),
                "array" => value.is_array(),
                "boolean" => value.is_boolean(),
                _ => true,
            };
            (!has_type && !value.is_null()).then(|| format!("`{key}` must be of type {wanted}"))
        })
    }
}

/// The standard tools that a role has asked for, all of which it may use.
pub struct Wanted {
    /// The interfaces whose tools are all wanted.
    interfaces: BTreeSet<Tool>,
    /// Single tools, by their names.
    tools: BTreeSet<String>,
}

impl Wanted {
    /// Refuses a name that belongs to an interface outside `imports`. With no names, all of `imports` is wanted.
    pub fn new(names: Option<&[String]>, imports: &BTreeSet<Tool>) -> Result<Self, Refusal> {
        let Some(names) = names else { return Ok(Self { interfaces: imports.clone(), tools: BTreeSet::new() }) };
        let mut wanted = Self { interfaces: BTreeSet::new(), tools: BTreeSet::new() };
        for name in names {
            let whole =
                STANDARD_TOOLS.iter().map(|tool| tool.interface).chain([Tool::Mcp]).find(|tool| tool.name() == name);
            let single = STANDARD_TOOLS.iter().find(|tool| tool.name == name).map(|tool| tool.interface);
            let interface = whole.or(single).or(name.contains('.').then_some(Tool::Mcp));
            let interface = interface.ok_or_else(|| Refusal::NoSuchStandardTool { name: name.clone() })?;
            if !imports.contains(&interface) {
                return Err(Refusal::ToolNotImported { name: name.clone(), interface });
            }
            wanted.interfaces.extend(whole);
            wanted.tools.insert(name.clone());
        }
        Ok(wanted)
    }

    fn has(&self, name: &str, interface: Tool) -> bool {
        // Whoever may search a survey's sources gets the index too.
        self.interfaces.contains(&interface)
            || self.tools.contains(name)
            || (name == "find_quotes" && self.tools.contains("search"))
    }

    fn has_mcp(&self) -> bool {
        self.interfaces.contains(&Tool::Mcp) || self.tools.iter().any(|name| name.contains('.'))
    }
}

pub fn own_tool(tool: &model::Tool) -> Result<OfferedTool, Refusal> {
    let parameters = json::parse("a tool's parameters", &tool.parameters)?;
    Ok(OfferedTool::new(&tool.name, &tool.about, parameters, Action::Own))
}

/// One of the standard tools, as a model is told of it.
pub fn describe_standard_tool(name: &str) -> remit_services::model::Tool {
    OfferedTool::standard(name, Action::Own).describe()
}

/// The tool with which a model delivers an output that meets `returns`.
pub fn describe_delivery(returns: &Value) -> remit_services::model::Tool {
    deliver(returns, false).describe()
}

impl Agent {
    /// Lists the standard tools that are of use in this task, then the role's own, and then the ways to end the task.
    pub(super) async fn offer_tools(
        &mut self,
        brief: &Brief,
        wanted: &Wanted,
        own: Vec<OfferedTool>,
    ) -> wasmtime::Result<Vec<OfferedTool>> {
        let mut tools = Vec::new();
        let mut endings = Vec::new();
        let mut extras = None;
        for tool in STANDARD_TOOLS.iter().filter(|tool| wanted.has(tool.name, tool.interface)) {
            let offered = OfferedTool::standard(tool.name, Action::Standard(tool.kind));
            match tool.kind {
                Standard::History | Standard::ShowCommit | Standard::DependencyFolders => {
                    let granted = match &extras {
                        Some(granted) => granted,
                        None => extras.insert(read::Host::granted_extras(self).await?),
                    };
                    let is_for_dependencies = tool.kind == Standard::DependencyFolders;
                    let is_granted =
                        if is_for_dependencies { !granted.dependencies.is_empty() } else { granted.history };
                    tools.extend(is_granted.then_some(offered));
                }
                Standard::Run => tools.extend(with_commands(offered, &exec::Host::commands(self).await?)),
                Standard::Search | Standard::ReadFile if self.is_in_survey()? => tools.push(with_raw_option(offered)),
                Standard::FindQuotes => tools.extend(self.is_in_survey()?.then_some(offered)),
                Standard::ReadBase => tools.extend(brief.has_subject.then_some(offered)),
                Standard::Approve | Standard::Reject => endings.extend(brief.has_subject.then_some(offered)),
                _ => tools.push(offered),
            }
        }
        if wanted.has_mcp() {
            let granted = mcp::Host::tools(self).await?.into_iter().enumerate();
            tools.extend(granted.filter(|(_, tool)| wanted.has(&tool.name, Tool::Mcp)).map(mcp_tool));
        }
        if endings.is_empty() {
            endings.push(deliver(&brief.returns, !brief.items.is_empty()));
        }
        endings.push(OfferedTool::standard("give_up", Action::GiveUp));

        let own_names: BTreeSet<_> = own.iter().map(|tool| &tool.name).collect();
        tools.retain(|tool| !own_names.contains(&tool.name));
        endings.retain(|tool| !own_names.contains(&tool.name));
        Ok(tools.into_iter().chain(own).chain(endings).collect())
    }
}

/// In a survey, a model is shown the text of each file, unless it asks for the file as it is.
fn with_raw_option(mut tool: OfferedTool) -> OfferedTool {
    tool.parameters["properties"]["raw"] = json!({ "type": "boolean", "description": wording::text("raw") });
    tool
}

/// Adds the role's commands to the description of `run`. Returns `None` if there are none.
fn with_commands(mut run: OfferedTool, commands: &[exec::Command]) -> Option<OfferedTool> {
    for exec::Command { name, about, takes_args } in commands {
        run.about += &format!("\n- {name}: {about}{}", if *takes_args { " (takes args)" } else { "" });
    }
    run.parameters["properties"]["command"]["enum"] = commands.iter().map(|command| command.name.as_str()).collect();
    (!commands.is_empty()).then_some(run)
}

/// Describes an MCP tool, under a name that every provider accepts.
fn mcp_tool((index, tool): (usize, mcp::Tool)) -> OfferedTool {
    let safe_name: String =
        tool.name.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).take(54).collect();
    let mut schema = from_host(&tool.parameters);
    if schema["type"] != "object" {
        schema = json!({ "type": "object", "properties": {}, "required": [] });
    }
    OfferedTool::new(&format!("mcp{index}_{safe_name}"), &tool.about, schema, Action::Mcp(tool.name))
}

/// The tool that ends the task with an output. Its parameters are the job's `returns` schema.
fn deliver(returns: &Value, has_items: bool) -> OfferedTool {
    let mut schema = returns.clone();
    if schema == json!({}) || schema == true {
        schema = wording::parameters("deliver");
    }
    if has_items
        && let Some(fields) = schema.as_object_mut()
        && let Value::Object(properties) = fields.entry("properties").or_insert(json!({}))
    {
        properties.entry("items").or_insert(json!({ "type": "object", "description": wording::text("items") }));
    }
    let has_ticket_id = remove_property(&mut schema, TICKET_ID);
    // Providers accept only a plain object at the top level, so any other schema is wrapped in one.
    let is_wrapped =
        schema["type"] != "object" || ["anyOf", "oneOf", "allOf"].iter().any(|key| schema.get(key).is_some());
    if is_wrapped {
        let definitions = schema.as_object_mut().and_then(|fields| fields.remove("$defs")).unwrap_or(json!({}));
        schema = json!({
            "type": "object",
            "properties": { "output": schema },
            "required": ["output"],
            "$defs": definitions,
        });
    }
    OfferedTool::new("deliver", wording::about("deliver"), schema, Action::Deliver { is_wrapped, has_ticket_id })
}

/// Removes a property from an object's schema, and returns whether it was there.
fn remove_property(schema: &mut Value, name: &str) -> bool {
    if let Some(Value::Array(required)) = schema.get_mut("required") {
        required.retain(|key| key != name);
    }
    match schema.get_mut("properties") {
        Some(Value::Object(properties)) => properties.remove(name).is_some(),
        _ => false,
    }
}
