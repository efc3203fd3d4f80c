//! Holds requests, replies and webhooks to a forge's published description, as `tests/scripts/api_description.py`
//! trims it. A test spells out only the fields that the client reads, and the other required ones are made up here.

use std::collections::BTreeMap;

use percent_encoding::percent_decode_str;
use serde::Deserialize;
use serde_json::{Map, Value, json};

#[derive(Deserialize)]
pub struct Description {
    pub is_swagger: bool,
    operations: Vec<Operation>,
    webhooks: BTreeMap<String, Value>,
    #[serde(skip)]
    pub gaps: Gaps,
}

/// What a description is known to leave out.
#[derive(Default)]
pub struct Gaps {
    /// A path with one of these segments need not be described.
    pub paths: &'static [&'static str],
    /// Whether a list may be described by the schema of its items.
    pub lists: bool,
    /// Whether an error's reply may be left out.
    pub errors: bool,
}

#[derive(Deserialize)]
struct Operation {
    method: String,
    path: String,
    path_parameters: Value,
    query: Value,
    body: Option<Value>,
    replies: BTreeMap<String, Option<Value>>,
}

impl Description {
    pub fn load(name: &str, make_target: &str) -> Self {
        let path = format!("{}/../../target/tools/forges/{name}.json", env!("CARGO_MANIFEST_DIR"));
        let json = std::fs::read(&path).unwrap_or_else(|error| panic!("{path}: {error}; run `make {make_target}`"));
        serde_json::from_slice(&json).unwrap()
    }

    /// Checks a request, then completes its reply and checks that.
    pub fn check_exchange(&self, method: &str, target: &str, body: &Value, status: u16, reply: &mut Value) {
        let what = format!("{method} {target}");
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let candidates = self.operations.iter().filter(|operation| operation.method == method);
        let found = candidates.filter_map(|operation| Some((operation, operation.parameters_in(path)?))).next();
        let Some((operation, in_path)) = found else {
            assert!(path.split('/').any(|segment| self.gaps.paths.contains(&segment)), "{what} is not described");
            println!("not in this description, and so not checked: {what}");
            return;
        };
        check_parameters(&operation.path_parameters, in_path, &what);
        let in_query = url::form_urlencoded::parse(query.as_bytes()).into_owned().collect();
        check_parameters(&operation.query, in_query, &what);
        check(operation.body.as_ref().unwrap_or(&json!({ "type": "null" })), body, &what);

        let what = format!("the reply {status} to {what}");
        let Some(schema) = operation.replies.get(&status.to_string()).and_then(Option::as_ref) else {
            return assert!(self.gaps.errors && status >= 400, "{what} is not described");
        };
        let is_bare_list = self.gaps.lists && reply.is_array() && schema["type"] != "array";
        let schema = if is_bare_list { &json!({ "type": "array", "items": schema }) } else { schema };
        complete(schema, reply);
        check(schema, reply, &what);
    }

    /// Completes a webhook's payload, and checks it.
    pub fn check_webhook(&self, event: &str, payload: &mut Value) {
        let name = format!("{event}-{}", payload["action"].as_str().unwrap()).replace('_', "-");
        let schema = self.webhooks.get(&name).unwrap_or_else(|| panic!("the webhook {name} is not described"));
        complete(schema, payload);
        check(schema, payload, &name);
    }
}

impl Operation {
    /// The values of the template's parameters, if `path` fits it.
    fn parameters_in(&self, path: &str) -> Option<Vec<(String, String)>> {
        if self.path.split('/').count() != path.split('/').count() {
            return None;
        }
        let mut values = Vec::new();
        for (template, segment) in self.path.split('/').zip(path.split('/')) {
            match template.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')) {
                Some(name) => values.push((name.to_owned(), percent_decode_str(segment).decode_utf8_lossy().into())),
                None if template == segment => {}
                None => return None,
            }
        }
        Some(values)
    }
}

fn check(schema: &Value, value: &Value, what: &str) {
    let validator = jsonschema::validator_for(schema).unwrap();
    let errors: Vec<_> =
        validator.iter_errors(value).map(|error| format!("{}: {error}", error.instance_path())).collect();
    assert!(errors.is_empty(), "{what} doesn't fit the description: {errors:#?}");
}

/// All of a URL is text, so a parameter counts as a number wherever the description doesn't want text.
fn check_parameters(schema: &Value, parameters: Vec<(String, String)>, what: &str) {
    let typed = parameters.into_iter().map(|(name, text)| {
        let number = text.parse::<u64>().ok().filter(|_| schema["properties"][&name]["type"] != "string");
        (name, number.map_or(Value::String(text), Value::from))
    });
    check(schema, &Value::Object(typed.collect()), what);
}

/// Adds the required fields that `value` lacks.
fn complete(schema: &Value, value: &mut Value) {
    let wanted = if value.is_array() { "array" } else { "object" };
    if let Some(choice) = listed(&schema["anyOf"]).find(|choice| has_type(choice, wanted)) {
        complete(choice, value);
    }
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| complete(&schema["items"], item)),
        Value::Object(fields) => {
            for name in listed(&schema["required"]).filter_map(Value::as_str) {
                fields.entry(name).or_insert_with(|| simplest(&schema["properties"][name]));
            }
            for (name, field) in fields {
                complete(&schema["properties"][name], field);
            }
        }
        _ => {}
    }
}

fn simplest(schema: &Value) -> Value {
    if let Some(choice) = listed(&schema["anyOf"]).last() {
        return simplest(choice);
    }
    if let Some(value) = listed(&schema["enum"]).next() {
        return value.clone();
    }
    let by_type = [
        ("null", Value::Null),
        ("string", json!("x")),
        ("integer", json!(1)),
        ("number", json!(1)),
        ("boolean", json!(false)),
        ("array", json!([])),
    ];
    by_type.into_iter().find(|(name, _)| has_type(schema, name)).map_or(Value::Object(Map::new()), |(_, value)| value)
}

fn has_type(schema: &Value, name: &str) -> bool {
    schema["type"] == name || listed(&schema["type"]).any(|listed| listed == name)
}

fn listed(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}
