//! Keeping a schema's references from making a check endless, or its work exponential.

use serde_json::Value;

use crate::types::{json, text};

const REFERENCES: [&str; 3] = ["$ref", "$dynamicRef", "$recursiveRef"];
/// The keywords whose schemas apply to the value itself, and not to a part of it.
const IN_PLACE: [&str; 9] =
    ["allOf", "anyOf", "oneOf", "not", "if", "then", "else", "dependentSchemas", "dependencies"];
const MAX_PARTS: usize = 10_000;
const MAX_DEPTH: usize = 100;
/// The steps that any check may take. It gets two more for each byte of the value.
const FREE_STEPS: usize = 100_000;

pub fn any(schema: &Value) -> bool {
    match schema {
        Value::Object(fields) => fields.iter().any(|(key, inner)| REFERENCES.contains(&key.as_str()) || any(inner)),
        Value::Array(parts) => parts.iter().any(any),
        _ => false,
    }
}

/// Refuses a schema that loops, or has too many parts, on one value.
pub fn check(root: &Value) -> Result<(), String> {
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
    in_place(root, schema)?.into_iter().try_for_each(|part| follow(root, part, depth + 1, budget))
}

/// The other schemas that apply wherever this one does.
fn in_place<'a>(root: &'a Value, schema: &'a Value) -> Result<Vec<&'a Value>, String> {
    let mut parts = Vec::new();
    for (key, inner) in schema.as_object().into_iter().flatten() {
        match inner {
            Value::String(reference) if REFERENCES.contains(&key.as_str()) => {
                let pointer = reference.strip_prefix('#').map(percent_encoding::percent_decode_str);
                parts.push(pointer.and_then(|pointer| root.pointer(&pointer.decode_utf8_lossy())).ok_or_else(
                    || format!("`{}` is not like `#/$defs/NAME`, or leads nowhere", text::clip(reference, 100)),
                )?);
            }
            _ if !IN_PLACE.contains(&key.as_str()) => {}
            Value::Array(several) => parts.extend(several),
            Value::Object(several) if key.starts_with("depend") => parts.extend(several.values()),
            one => parts.push(one),
        }
    }
    Ok(parts)
}

/// Whether checking this value could take far more steps than it has parts, with every alternative tried.
pub fn multiply_work(root: &Value, value: &Value) -> bool {
    let (mut next, mut left) = (vec![(root, value)], FREE_STEPS + 2 * json::size(value));
    while let Some((schema, value)) = next.pop() {
        let before = next.len();
        next.extend(in_place(root, schema).unwrap_or_default().into_iter().map(|part| (part, value)));
        for (key, field) in value.as_object().into_iter().flatten() {
            let named = schema["properties"].get(key).or_else(|| schema.get("additionalProperties"));
            let matched = schema["patternProperties"].as_object().into_iter().flat_map(|patterns| patterns.values());
            next.extend(matched.chain(named).chain(schema.get("unevaluatedProperties")).map(|part| (part, field)));
        }
        for (index, item) in value.as_array().into_iter().flatten().enumerate() {
            let placed = ["prefixItems", "items"].map(|key| schema[key].get(index));
            let all = ["items", "additionalItems", "contains", "unevaluatedItems"].map(|key| schema.get(key));
            next.extend(placed.into_iter().chain(all).flatten().map(|part| (part, item)));
        }
        let Some(rest) = left.checked_sub(next.len() - before) else { return true };
        left = rest;
    }
    false
}
