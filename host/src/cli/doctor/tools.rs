//! The tools that the built-in roles offer to a model, as the model loop describes them.

use remit_core::team::{Grant, Model, Team};
use remit_core::types::{self, json};
use remit_runtime::{describe_delivery, describe_standard_tool};
use remit_services::Services;
use remit_services::model::Tool;

/// The tools that the built-in roles ask for, by the grant that comes with them.
const TOOLKITS: [(types::Tool, &[&str]); 7] = [
    (types::Tool::Read, &["list_files", "search", "read_file", "open_evidence"]),
    (types::Tool::Write, &["replace", "write_file", "rename_file", "remove_file", "set_executable"]),
    (types::Tool::Exec, &["run"]),
    (types::Tool::Verdict, &["read_base", "approve", "reject"]),
    (types::Tool::Mail, &["answer_mail"]),
    (types::Tool::Escalate, &["escalate"]),
    (types::Tool::Fetch, &["fetch"]),
];

/// All the tools of the roles that use this model. The conversation needs those for reading, so they are always there.
pub fn offered_to(model: &Model, team: &Team, services: &Services) -> Vec<Tool> {
    let roles: Vec<_> = team.roles.values().filter(|role| role.grant.model.as_ref() == Some(&model.key)).collect();
    let is_held = |tool| tool == types::Tool::Read || roles.iter().any(|role| role.grant.holds(tool));
    let names = TOOLKITS.iter().filter(|(tool, _)| is_held(*tool)).flat_map(|(_, names)| *names);
    let reads_history = roles.iter().any(|role| role.grant.reads_history);
    let names = names.chain(["history", "show_commit"].iter().filter(|_| reads_history));
    let mut tools: Vec<_> = names.chain(&["give_up"]).map(|name| describe_standard_tool(name)).collect();

    // Each role delivers in the shape that its job returns.
    for (name, job) in team
        .jobs
        .iter()
        .filter(|(name, _)| roles.iter().any(|role| role.job == **name && !role.grant.holds(types::Tool::Verdict)))
    {
        let is_first = tools.iter().all(|tool| tool.name != "deliver");
        let name = if is_first { "deliver".into() } else { portable(&format!("deliver_{name}")) };
        tools.push(Tool { name, ..describe_delivery(&job.returns.source) });
    }
    for grant in roles.iter().map(|role| &role.grant) {
        add_mcp_tools(&mut tools, grant, services);
    }
    tools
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
