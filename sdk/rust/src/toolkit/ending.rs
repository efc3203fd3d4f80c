//! The two ways for a model to end its task.

use serde_json::{Value, json};

use super::shared;
use crate::{Brief, Failure, Fields, Step, Tool, task};

const TICKET_ID: &str = "ticket_id";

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

/// The tool that ends the task with an output. Its parameters are the job's `returns` schema, and the host checks the
/// output before the task ends.
pub fn deliver(brief: &Brief) -> Tool<'_> {
    let mut schema = brief.returns.clone();
    if schema == json!({}) || schema == true {
        schema = shared::parameters("deliver");
    }
    if !brief.items.is_empty() && schema.is_object() && schema["properties"]["items"].is_null() {
        schema["properties"]["items"] = json!({ "type": "object", "description": shared::text("items") });
    }
    // The ticket's id is filled in below, so the model doesn't have to copy it.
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
    Tool::new("deliver", shared::about("deliver"), schema, move |arguments| {
        let mut output = if is_wrapped { arguments["output"].clone() } else { arguments.clone() };
        if has_ticket_id && output.is_object() {
            output[TICKET_ID] = brief.ticket_id().into();
        }
        match task::check_output(&output.to_string()) {
            Ok(()) => Step::End(Ok(output)),
            Err(error) => Step::Refuse(error.message),
        }
    })
}

/// The tool that ends the task with a failure.
pub fn give_up() -> Tool<'static> {
    shared::standard("give_up", |arguments| {
        let reason = arguments.text("reason").to_owned();
        Step::End(Err(match arguments.text("kind") {
            "impossible" => Failure::Impossible(reason),
            "already_done" => Failure::AlreadyDone(reason),
            _ => Failure::Failed(reason),
        }))
    })
}
