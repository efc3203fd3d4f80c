//! Guards against schemas whose references would make validation loop forever, or take exponential time.

use serde_json::Value;

use crate::types::{json, text};

const REFERENCE_KEYWORDS: [&str; 3] = ["$ref", "$dynamicRef", "$recursiveRef"];
/// The keywords whose subschemas apply to the value itself, and not to one of its fields or items.
const IN_PLACE_KEYWORDS: [&str; 9] =
    ["allOf", "anyOf", "oneOf", "not", "if", "then", "else", "dependentSchemas", "dependencies"];
/// The most subschemas that may apply to one value, once references are expanded.
const MAX_PARTS: usize = 10_000;
/// The most subschemas that are visited while checking a whole schema.
const MAX_TOTAL_PARTS: usize = 10 * MAX_PARTS;
/// A longer chain of in-place subschemas is taken to be a loop.
const MAX_DEPTH: usize = 100;
/// The validator recurses into each subschema, so a longer chain of them from the root could overflow its stack.
const MAX_NESTING: usize = 1000;
/// Validating a value may take this many steps, plus [`STEPS_PER_BYTE`] for each byte of the value.
const BASE_STEPS: usize = 100_000;
const STEPS_PER_BYTE: usize = 2;

/// Whether a schema has a reference anywhere in it.
pub fn has_references(schema: &Value) -> bool {
    match schema {
        Value::Object(fields) => {
            fields.iter().any(|(key, inner)| REFERENCE_KEYWORDS.contains(&key.as_str()) || has_references(inner))
        }
        Value::Array(parts) => parts.iter().any(has_references),
        _ => false,
    }
}

/// Returns the schema with each reference written from its root, which the other functions here rely on. The validator
/// looks a reference up in the nearest part that has an `$id`.
pub fn from_root(schema: &Value) -> Value {
    let mut rewritten = schema.clone();
    rewrite_references(schema, &mut rewritten, "", "", "");
    rewritten
}

/// `path` is the pointer to `value`, and `scope` the pointer to the part in which its references are looked up.
fn rewrite_references(root: &Value, value: &mut Value, path: &str, scope: &str, draft: &str) {
    let draft = value["$schema"].as_str().unwrap_or(draft).to_owned();
    let scope = if starts_a_scope(value, &draft) { path } else { scope };
    match value {
        Value::Object(fields) => {
            for (key, inner) in fields.iter_mut() {
                let step = key.replace('~', "~0").replace('/', "~1").replace('%', "%25");
                match inner {
                    Value::String(reference) if REFERENCE_KEYWORDS.contains(&key.as_str()) && is_pointer(reference) => {
                        let scoped = format!("#{scope}{}", &reference[1..]);
                        // If it leads nowhere, the validator either refuses it or never follows it, as in an example.
                        if resolve(root, &scoped).is_some() {
                            *reference = scoped;
                        }
                    }
                    _ => rewrite_references(root, inner, &format!("{path}/{step}"), scope, &draft),
                }
            }
        }
        Value::Array(parts) => {
            for (index, part) in parts.iter_mut().enumerate() {
                rewrite_references(root, part, &format!("{path}/{index}"), scope, &draft);
            }
        }
        _ => {}
    }
}

fn is_pointer(reference: &str) -> bool {
    reference == "#" || reference.starts_with("#/")
}

/// Whether a part has an `$id` that is more than an anchor. Draft 4 calls it `id`, and up to draft 7 a `$ref` hides it.
fn starts_a_scope(part: &Value, draft: &str) -> bool {
    let keyword = if draft.contains("/draft-04/") { "id" } else { "$id" };
    let is_hidden = draft.contains("/draft-0") && part.get("$ref").is_some();
    !is_hidden && part[keyword].as_str().is_some_and(|id| !id.is_empty() && !id.starts_with('#'))
}

/// Refuses a schema whose references loop, or that applies too many subschemas to one value.
pub fn check(root: &Value) -> Result<(), String> {
    let mut pending = vec![root];
    let mut budget = MAX_TOTAL_PARTS;
    while let Some(value) = pending.pop() {
        match value {
            Value::Object(fields) => {
                let budget_before = budget;
                count_parts(root, value, 0, &mut budget)?;
                if budget_before - budget > MAX_PARTS {
                    return Err(format!("it has too many parts for one value; the limit is {MAX_PARTS}"));
                }
                pending.extend(fields.values());
            }
            Value::Array(values) => pending.extend(values),
            _ => {}
        }
    }
    Ok(())
}

/// Visits every subschema that applies to the same value as `schema`, and takes one from `budget` for each.
fn count_parts(root: &Value, schema: &Value, depth: usize, budget: &mut usize) -> Result<(), String> {
    if depth > MAX_DEPTH {
        return Err(format!(
            "it refers to itself without going into any part of the value, or has a chain of more than {MAX_DEPTH} parts that apply to one value"
        ));
    }
    let too_many = || format!("it has too many parts with its references spelled out; the limit is {MAX_TOTAL_PARTS}");
    *budget = budget.checked_sub(1).ok_or_else(too_many)?;
    for part in in_place_subschemas(root, schema)? {
        count_parts(root, part, depth + 1, budget)?;
    }
    Ok(())
}

/// The subschemas that apply to the same value as `schema`, including those that it refers to.
fn in_place_subschemas<'a>(root: &'a Value, schema: &'a Value) -> Result<Vec<&'a Value>, String> {
    let mut parts = Vec::new();
    let Value::Object(keywords) = schema else { return Ok(parts) };
    for (keyword, inner) in keywords {
        match inner {
            // The validator may go to the root, whatever this says.
            Value::String(reference) if keyword == "$recursiveRef" => {
                parts.push(root);
                parts.extend(resolve(root, reference).filter(|target| !std::ptr::eq(*target, root)));
            }
            Value::String(reference) if REFERENCE_KEYWORDS.contains(&keyword.as_str()) => {
                let target = resolve(root, reference).ok_or_else(|| {
                    format!("`{}` is not like `#/$defs/NAME`, or leads nowhere", text::clip(reference, 100))
                })?;
                parts.push(target);
            }
            _ if !IN_PLACE_KEYWORDS.contains(&keyword.as_str()) => {}
            Value::Array(subschemas) => parts.extend(subschemas),
            Value::Object(by_field) if matches!(keyword.as_str(), "dependentSchemas" | "dependencies") => {
                parts.extend(by_field.values());
            }
            subschema => parts.push(subschema),
        }
    }
    Ok(parts)
}

/// Finds the part of `root` that a reference such as `#/$defs/NAME` points to.
fn resolve<'a>(root: &'a Value, reference: &str) -> Option<&'a Value> {
    let pointer = percent_encoding::percent_decode_str(reference.strip_prefix('#')?);
    root.pointer(&pointer.decode_utf8_lossy())
}

/// Whether validating `value` could nest too deep, or take too many steps for its size, if every alternative in the
/// schema were tried.
pub fn is_too_costly(root: &Value, value: &Value) -> bool {
    // Each step applies one subschema to one part of the value.
    let mut pending = vec![(root, value, 0)];
    let mut steps_left = BASE_STEPS + STEPS_PER_BYTE * json::size(value);
    while let Some((schema, value, nesting)) = pending.pop() {
        if nesting > MAX_NESTING {
            return true;
        }
        let pending_before = pending.len();
        // `check` has already refused any schema with a reference that can't be resolved.
        if let Ok(parts) = in_place_subschemas(root, schema) {
            pending.extend(parts.into_iter().map(|part| (part, value, nesting + 1)));
        }
        match value {
            Value::Object(fields) => {
                for (name, field) in fields {
                    pending.extend(field_subschemas(schema, name).map(|part| (part, field, nesting + 1)));
                }
            }
            Value::Array(items) => {
                for (index, item) in items.iter().enumerate() {
                    pending.extend(item_subschemas(schema, index).map(|part| (part, item, nesting + 1)));
                }
            }
            _ => {}
        }
        let steps = pending.len() - pending_before;
        if steps > steps_left {
            return true;
        }
        steps_left -= steps;
    }
    false
}

/// The subschemas that may apply to an object's field. Every pattern is assumed to match the field's name.
fn field_subschemas<'a>(schema: &'a Value, name: &str) -> impl Iterator<Item = &'a Value> {
    let by_name = schema["properties"].get(name).or_else(|| schema.get("additionalProperties"));
    let by_pattern = schema["patternProperties"].as_object().into_iter().flat_map(|patterns| patterns.values());
    by_pattern.chain(by_name).chain(schema.get("unevaluatedProperties"))
}

/// The subschemas that may apply to an array's item.
fn item_subschemas(schema: &Value, index: usize) -> impl Iterator<Item = &Value> {
    let by_position = ["prefixItems", "items"].map(|keyword| schema[keyword].get(index));
    let for_any_item = ["items", "additionalItems", "contains", "unevaluatedItems"].map(|keyword| schema.get(keyword));
    by_position.into_iter().chain(for_any_item).flatten()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_reference_is_followed_from_the_nearest_part_with_an_id() {
        let nested = |depth| (0..depth).fold(json!(1), |inner, _| json!([inner]));
        let with_part = |draft: &str, keyword: &str, id: &str, branches: usize| {
            let part = json!({ keyword: id, "anyOf": vec![json!({ "items": { "$ref": "#/$defs/a" } }); branches], "$defs": { "a": { "$ref": "#" } } });
            let draft = format!("http://json-schema.org/{draft}/schema#");
            from_root(&json!({ "$schema": draft, "items": part, "$defs": { "a": true } }))
        };
        for (draft, keyword) in [("draft-07", "$id"), ("draft-04", "id")] {
            assert!(is_too_costly(&with_part(draft, keyword, "urn:part", 2), &nested(40)));
            let tree = with_part(draft, keyword, "urn:part", 1);
            assert!(check(&tree).is_ok() && !is_too_costly(&tree, &nested(40)));
        }
        assert!(!is_too_costly(&with_part("draft-07", "$id", "#anchor", 2), &nested(40)));
        assert!(!is_too_costly(&with_part("draft-07", "id", "urn:part", 2), &nested(40)));
    }

    #[test]
    fn a_reference_that_leads_nowhere_from_its_own_part_is_left_as_it_is() {
        for id in ["urn:unused", ""] {
            let part = json!({ "$id": id, "properties": { "n": { "$ref": "#/$defs/name" } } });
            let schema = json!({ "$defs": { "name": { "type": "string" }, "part": part }, "examples": [part] });
            assert_eq!(from_root(&schema), schema);
            assert!(super::super::Schema::new(Some(&schema)).is_ok());
        }
    }

    #[test]
    fn a_recursive_reference_costs_as_much_as_the_root() {
        let branch = json!({ "items": { "$recursiveRef": "#/$defs/a" } });
        let schema = json!({ "oneOf": [branch, branch], "$defs": { "a": true } });
        let nested = |depth| (0..depth).fold(json!(1), |inner, _| json!([inner]));
        assert_eq!(check(&schema), Ok(()));
        assert!(is_too_costly(&schema, &nested(40)) && !is_too_costly(&schema, &nested(4)));
    }
}
