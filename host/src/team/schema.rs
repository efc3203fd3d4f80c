//! The shape of a hand-off.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::types::{Evidence, Refusal, text};

/// A compiled JSON Schema. It can refer only to itself, and its patterns run in linear time.
#[derive(Clone, Debug)]
pub struct Schema {
    pub source: Arc<Value>,
    /// `None` accepts anything.
    validator: Option<Arc<jsonschema::Validator>>,
}

impl Schema {
    pub fn new(source: Option<&Value>) -> Result<Self, String> {
        let compile = |source| {
            check_references(source)?;
            jsonschema::options()
                .with_pattern_options(jsonschema::PatternOptions::regex())
                .should_validate_formats(true)
                .with_format("evidence-uri", |uri: &str| uri.starts_with(Evidence::SCHEME))
                .build(source)
                .map(Arc::new)
                .map_err(|error| text::clip(&error.to_string(), 300))
        };
        Ok(Self { validator: source.map(compile).transpose()?, source: Arc::new(source.cloned().unwrap_or(json!({}))) })
    }

    /// Refuses a value of the wrong shape, with the path to each field at fault.
    pub fn check(&self, what: &str, value: &Value) -> Result<(), Refusal> {
        let Some(validator) = self.validator.as_ref().filter(|validator| !validator.is_valid(value)) else {
            return Ok(());
        };
        let faults: Vec<_> = validator
            .iter_errors(value)
            .take(5)
            .map(|error| (error.instance_path().to_string(), text::head_and_tail(&error.to_string(), 300)))
            .collect();
        let told: Vec<_> = faults
            .iter()
            .map(|(path, fault)| if path.is_empty() { fault.clone() } else { format!("at {path}: {fault}") })
            .collect();
        let paths: Vec<_> = faults.iter().map(|(path, _)| path).collect();
        Err(Refusal::invalid(format!("{what} has the wrong shape: {}", told.join("; ")))
            .with(json!({ "paths": paths })))
    }
}

/// The keywords whose schemas apply to the value itself, and not to a part of it.
const IN_PLACE: [&str; 8] = ["allOf", "anyOf", "oneOf", "not", "if", "then", "else", "dependentSchemas"];
const MAX_PARTS: usize = 10_000;
const MAX_DEPTH: usize = 100;

/// Refuses a schema whose references would make a check endless, or would multiply its work.
fn check_references(root: &Value) -> Result<(), String> {
    let (mut next, mut budget) = (vec![root], MAX_PARTS * 10);
    while let Some(value) = next.pop() {
        match value {
            Value::Object(fields) => {
                let start = budget;
                follow(root, value, 0, &mut budget)?;
                if start - budget > MAX_PARTS {
                    return Err(format!("it has too many parts for one value; the limit is {MAX_PARTS}"));
                }
                next.extend(fields.values());
            }
            Value::Array(values) => next.extend(values),
            _ => {}
        }
    }
    Ok(())
}

fn follow(root: &Value, schema: &Value, depth: usize, budget: &mut usize) -> Result<(), String> {
    if depth > MAX_DEPTH {
        return Err("it refers to itself without going into any part of the value".into());
    }
    *budget = budget.checked_sub(1).ok_or("it has too many parts, with its references spelled out")?;
    for reference in ["$ref", "$dynamicRef", "$recursiveRef"].iter().filter_map(|key| schema.get(key)?.as_str()) {
        let pointer = reference
            .strip_prefix('#')
            .map(|pointer| percent_encoding::percent_decode_str(pointer).decode_utf8_lossy());
        let target = pointer.and_then(|pointer| root.pointer(&pointer));
        follow(
            root,
            target.ok_or_else(|| {
                format!("`{}` is not like `#/$defs/NAME`, or leads nowhere", text::clip(reference, 100))
            })?,
            depth + 1,
            budget,
        )?;
    }
    for (key, inner) in IN_PLACE.iter().filter_map(|key| Some((*key, schema.get(key)?))) {
        let parts = match inner {
            Value::Array(parts) => parts.iter().collect(),
            Value::Object(parts) if key == "dependentSchemas" => parts.values().collect(),
            one => vec![one],
        };
        parts.into_iter().try_for_each(|part| follow(root, part, depth + 1, budget))?;
    }
    Ok(())
}
