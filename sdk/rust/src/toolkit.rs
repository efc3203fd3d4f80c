//! The standard tools for a model. Calling one of these functions makes the component import the tool behind it.

use serde_json::{Value, json};

use crate::{Error, Tool};

/// Names standard tools, and makes the component import the interface that `function` belongs to.
///
/// The host runs these tools, so nothing here calls that interface. Without this mention the linker would drop the
/// import, and the host offers a model nothing that its role doesn't import.
macro_rules! standard {
    ($function:path, $($name:literal),+) => {{
        std::hint::black_box($function as *const ());
        [$(Tool::standard($name)),+]
    }};
}

/// Tools to list, search and read files, and to open evidence. Imports `read`.
pub fn read<'a>() -> [Tool<'a>; 4] {
    standard!(crate::read::granted_extras, "list_files", "search", "read_file", "open_evidence")
}

/// Tools to read the history and the dependencies' source, as far as the role's grant allows, and in a review to read a
/// file as it was before the change. Imports `read`.
pub fn extras<'a>() -> Vec<Tool<'a>> {
    standard!(crate::read::granted_extras, "read_base", "history", "show_commit", "dependency_folders").into()
}

/// Tools to edit the draft. Imports `write`.
pub fn write<'a>() -> [Tool<'a>; 4] {
    standard!(crate::write::remove, "replace", "write_file", "rename_file", "remove_file")
}

/// The tool that makes a file executable. Imports `write`.
pub fn modes<'a>() -> [Tool<'a>; 1] {
    standard!(crate::write::remove, "set_executable")
}

/// The tool that runs commands, or `None` if the role's grant has no command. Imports `exec`.
pub fn exec<'a>() -> Option<Tool<'a>> {
    (!crate::exec::commands().is_empty()).then(|| Tool::standard("run"))
}

/// Tools to inspect the subject's change and run the checks on it. Imports `eval`.
pub fn eval<'a>() -> [Tool<'a>; 3] {
    standard!(crate::eval::diff, "diff", "touch_points", "run_checks")
}

pub(crate) fn verdict<'a>() -> [Tool<'a>; 2] {
    standard!(crate::verdict::approve, "approve", "reject")
}

pub(crate) fn mail<'a>() -> [Tool<'a>; 1] {
    standard!(crate::mail::receive, "answer_mail")
}

/// Tools to see the run's plan and claim an item. Imports `board`.
pub fn board<'a>() -> [Tool<'a>; 2] {
    standard!(crate::board::plan, "plan", "claim")
}

/// The tool that puts a question to the owner of a decision. Imports `escalate`.
pub fn escalate<'a>() -> [Tool<'a>; 1] {
    standard!(crate::escalate::escalate, "escalate")
}

/// The tool that gets a web page. Imports `fetch`.
pub fn fetch<'a>() -> [Tool<'a>; 1] {
    standard!(crate::fetch::get, "fetch")
}

/// The MCP tools in the role's grant. Imports `mcp`.
pub fn mcp<'a>() -> Vec<Tool<'a>> {
    crate::mcp::tools().into_iter().map(|tool| Tool::standard(tool.name)).collect()
}

/// The tool that runs a deploy command. Imports `deploy`.
pub fn deploy<'a>() -> [Tool<'a>; 1] {
    standard!(crate::deploy::deploy, "deploy")
}

/// Lists the paths that match a glob. If there are too many, lists their folders with a count for each. Imports `read`.
pub fn overview(glob: &str) -> Result<String, Error> {
    crate::read::overview(glob)
}

/// The repository's instructions for agents: its `AGENTS.md` files, the outermost first. Imports `read`.
pub fn guidance() -> String {
    crate::read::guidance()
}

/// Builds a JSON Schema for a tool's arguments, from a name, a type and a description for each.
///
/// A name that ends in `?` is optional. A type that ends in `[]` is a list, and `evidence` is a type.
pub fn fields(fields: &[(&str, &str, &str)]) -> Value {
    let schema_of = |kind: &str| {
        if kind == "evidence" { json!({ "type": "string", "format": "evidence-uri" }) } else { json!({ "type": kind }) }
    };
    let property = |(name, kind, about): &(&str, &str, &str)| {
        let mut schema = kind
            .strip_suffix("[]")
            .map_or_else(|| schema_of(kind), |kind| json!({ "type": "array", "items": schema_of(kind) }));
        schema["description"] = json!(about);
        (name.trim_end_matches('?').to_owned(), schema)
    };
    let required: Vec<_> = fields.iter().map(|(name, ..)| name).filter(|name| !name.ends_with('?')).collect();
    json!({ "type": "object", "properties": fields.iter().map(property).collect::<Value>(), "required": required })
}
