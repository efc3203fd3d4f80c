//! The two ways for a model to end its task.

use serde_json::{Value, json};

use super::shared;
use crate::{Brief, Failure, Fields, Step, Tool, task};

const TICKET_ID: &str = "ticket_id";

/// Its arguments are the job's `returns` schema, and the host checks them before the task ends.
pub fn deliver(brief: &Brief) -> Tool<'_> {
    let mut schema = brief.returns.clone();
    if schema == json!({}) || schema == true {
        schema = shared::parameters("deliver");
    }
    if !brief.items.is_empty() && schema.is_object() && schema["properties"]["items"].is_null() {
        schema["properties"]["items"] = json!({ "type": "object", "description": shared::text("items") });
    }
    // The model needn't copy out what is known.
    let has_ticket_id = schema
        .get_mut("properties")
        .and_then(Value::as_object_mut)
        .and_then(|fields| fields.remove(TICKET_ID))
        .is_some();
    schema
        .get_mut("required")
        .and_then(Value::as_array_mut)
        .into_iter()
        .for_each(|required| required.retain(|key| key != TICKET_ID));
    // Providers take only a plain object at the top.
    let is_wrapped =
        schema["type"] != "object" || ["anyOf", "oneOf", "allOf"].iter().any(|key| schema.get(key).is_some());
    if is_wrapped {
        let definitions = schema.as_object_mut().and_then(|fields| fields.remove("$defs")).unwrap_or(json!({}));
        schema = json!({ "type": "object", "properties": { "output": schema }, "required": ["output"], "$defs": definitions });
    }
    Tool::new("deliver", shared::about("deliver"), schema, move |arguments| {
        let mut output = if is_wrapped { arguments["output"].clone() } else { arguments.clone() };
        if has_ticket_id && output.is_object() {
            output[TICKET_ID] = brief.ticket_id().into();
        }
        task::check_output(&output.to_string())
            .map_or_else(|error| Step::Refuse(error.message), |()| Step::End(Ok(output)))
    })
}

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
