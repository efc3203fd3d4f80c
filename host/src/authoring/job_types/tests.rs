//! Tests of the model, the samples and the escaping. `tests/roles/job` has the schemas that are compiled and run.

use serde_json::{Value, json};

use super::model::{Body, Job, Type};
use super::schema::MAX_DEPTH;
use super::{Lang, NOTICE, names, sample, source, text};

const LANGUAGES: [Lang; 6] = [Lang::Rust, Lang::Python, Lang::Typescript, Lang::C, Lang::Go, Lang::Zig];

fn job(takes: &Value) -> Job {
    Job::new("triage", takes, &json!({}))
}

fn names_in(job: &Job) -> Vec<&str> {
    job.definitions.iter().map(|definition| definition.name.as_str()).collect()
}

/// The type of a field that has this schema.
fn type_of(schema: Value) -> Type {
    let job = job(&json!({ "properties": { "x": schema } }));
    match job.definitions.iter().find(|definition| definition.name == "Input").map(|input| &input.body) {
        Some(Body::Object(fields)) => fields[0].value.clone(),
        other => panic!("the input is {other:?}"),
    }
}

fn nullable(inner: Type) -> Type {
    Type::Nullable(Box::new(inner))
}

#[test]
fn each_way_to_allow_null_gives_a_nullable_type() {
    let choice = nullable(Type::Enum("InputX".into()));
    assert_eq!(type_of(json!({ "type": ["integer", "null"] })), nullable(Type::Integer));
    assert_eq!(type_of(json!({ "anyOf": [{ "type": "null" }, { "type": "number" }] })), nullable(Type::Number));
    assert_eq!(type_of(json!({ "oneOf": [{ "enum": ["a"] }, { "type": "null" }] })), choice);
    assert_eq!(type_of(json!({ "enum": ["a", null] })), choice);
    assert_eq!(type_of(json!({ "type": "string", "enum": ["a", null] })), Type::Enum("InputX".into()));
}

#[test]
fn what_has_no_one_type_is_any_json() {
    for schema in [
        json!(true),
        json!({}),
        json!({ "type": ["string", "number"] }),
        json!({ "enum": ["a", 1] }),
        json!({ "enum": ["a\0"] }),
        json!({ "anyOf": [{ "type": "string" }, { "type": "array" }] }),
        json!({ "$ref": "#/missing" }),
        json!({ "$ref": "#/properties/x" }),
    ] {
        assert_eq!(type_of(schema.clone()), Type::Any, "{schema}");
    }
    let tuple = json!({ "type": "array", "prefixItems": [{ "type": "string" }], "items": { "type": "integer" } });
    assert_eq!(type_of(tuple), Type::List(Box::new(Type::Any)));
}

#[test]
fn a_definition_that_is_used_twice_is_defined_once_and_first() {
    let job = job(&json!({
        "properties": { "a": { "$ref": "#/$defs/a%20user", "description": "A." }, "b": { "$ref": "#/$defs/a%20user" } },
        "$defs": { "a user": { "properties": { "role": { "enum": ["admin"] } } } },
    }));
    assert_eq!(names_in(&job), ["InputAUserRole", "InputAUser", "Input", "Output"]);
}

#[test]
fn all_of_merges_the_fields_and_what_is_required() {
    let job = job(&json!({
        "allOf": [{ "$ref": "#/$defs/base" }, { "properties": { "a": { "type": "string" } }, "required": ["id"] }],
        "$defs": { "base": { "properties": { "id": { "type": "integer" } } } },
    }));
    let Body::Object(fields) = &job.definitions[0].body else { panic!("not an object") };
    let fields: Vec<_> = fields.iter().map(|field| (field.key.as_str(), field.is_required, &field.value)).collect();
    assert_eq!(fields, [("id", true, &Type::Integer), ("a", false, &Type::String)]);
}

#[test]
fn an_object_may_hold_itself_but_a_bare_list_may_not() {
    assert_eq!(type_of(json!({ "$ref": "#" })), Type::Recursive("Input".into()));
    let nested = json!({ "type": "array", "items": { "$ref": "#/properties/x" } });
    assert_eq!(type_of(nested), Type::List(Box::new(Type::Any)));
}

#[test]
fn a_root_that_may_be_null_is_an_alias() {
    let job = job(&json!({ "type": ["object", "null"], "properties": { "a": {} } }));
    assert_eq!(names_in(&job), ["InputValue", "Input", "Output"]);
    assert_eq!(job.definitions[1].body, Body::Alias(nullable(Type::Object("InputValue".into()))));
}

#[test]
fn types_stop_at_the_depth_limit() {
    let link = |to| json!({ "required": ["next"], "properties": { "next": { "$ref": format!("#/$defs/{to}") } } });
    let chain: Vec<_> = (1..10_000).map(link).collect();
    let schema = json!({ "$ref": "#/$defs/0", "$defs": chain });
    assert_eq!(job(&schema).definitions.len(), MAX_DEPTH + 1);
    assert_eq!(sample(&schema), Value::Null);
}

#[test]
fn keys_become_distinct_identifiers() {
    let keys = ["a-b", "a_b", "aB", "type", "type_", "2nd", "größe", "日本", ""];
    let expected = ["a_b2", "a_b", "a_b3", "type_2", "type_", "field_2nd", "gr_e", "field", "field2"];
    assert_eq!(names::snake_case_fields(keys.into_iter(), "type"), expected);
    let members = names::pascal_case_members(["low", "LOW", "self", "1", ""].into_iter(), "Value");
    assert_eq!(members, ["Low", "Low2", "ValueSelf", "Value1", "Value"]);
}

#[test]
fn outside_text_stays_in_its_comment_or_string() {
    assert_eq!(text::line_comment("// ", "a\nb\r\u{2028}c\u{202e}"), "// a b c\n");
    assert_eq!(text::block_comment("", "*/ /*/ a\\"), "/** * / / * / a\\ */\n");
    assert_eq!(text::quoted("\"\\\n\u{202e}é"), r#""\"\\\n\u{202e}é""#);
    let value = json!("\"# `${x}` \"\"\" é 🙂 \u{7f}");
    let written = text::ascii_json(&value);
    assert!(written.is_ascii() && !written.contains(['#', '$', '`']), "{written}");
    assert_eq!(serde_json::from_str::<Value>(&written).unwrap(), value);
    let python = source(Lang::Python, "triage", &json!({ "description": "\"\"\" a\\" }), &json!({}));
    assert!(python.contains(r#""""\"\"\" a\\""""#), "{python}");
}

#[test]
fn a_sample_meets_the_bounds() {
    for (schema, expected) in [
        (json!(true), json!({})),
        (json!({ "required": ["a"], "properties": { "a": { "const": 3 }, "b": {} } }), json!({ "a": 3 })),
        (json!({ "enum": ["a", "b"], "default": "b" }), json!("b")),
        (json!({ "type": "integer", "default": "wrong", "examples": [7] }), json!(7)),
        (json!({ "type": "integer", "exclusiveMinimum": 10, "multipleOf": 5 }), json!(15)),
        (json!({ "type": "integer", "maximum": -2.5 }), json!(-3)),
        (json!({ "type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1 }), json!(0.5)),
        (json!({ "type": "string", "minLength": 8 }), json!("samplesa")),
        (json!({ "type": ["string", "null"], "maxLength": 2, "default": null }), json!("sa")),
        (json!({ "type": "string", "format": "date" }), json!("2000-01-01")),
        (json!({ "items": { "enum": ["a", "b"] }, "minItems": 2, "uniqueItems": true }), json!(["a", "b"])),
        (json!({ "type": "object", "anyOf": [{ "required": ["a"] }, { "required": ["b"] }] }), json!({ "a": {} })),
        (json!({ "minProperties": 1, "additionalProperties": { "type": "boolean" } }), json!({ "key1": false })),
    ] {
        assert_eq!(sample(&schema), expected, "{schema}");
    }
}

#[test]
fn a_sample_ends_a_recursion_where_it_can() {
    let ending_with =
        |end: Value| json!({ "required": ["next"], "properties": { "next": { "anyOf": [{ "$ref": "#" }, end] } } });
    assert_eq!(sample(&ending_with(json!({ "type": "null" }))), json!({ "next": null }));
    assert_eq!(sample(&ending_with(json!({ "type": "boolean" }))), json!({ "next": false }));
}

#[test]
fn any_schema_gives_the_same_file_each_time() {
    for schema in [
        json!(false),
        json!([1]),
        json!({ "$ref": "#" }),
        json!({ "$ref": "#%f" }),
        json!({ "allOf": [{ "$ref": "#" }, { "$ref": "#" }], "anyOf": [{ "$ref": "#" }, { "$ref": "#" }] }),
        json!({ "type": 1, "properties": [], "required": "a", "enum": {}, "description": 2 }),
        json!({ "enum": [] }),
        json!({ "required": ["a"], "properties": { "a": { "$ref": "#" } } }),
        json!({ "type": "array", "minItems": u64::MAX, "items": { "type": "string", "minLength": u64::MAX } }),
        json!({ "type": "array", "minItems": u64::MAX }),
        json!({ "type": "number", "minimum": 1e308, "multipleOf": 1e-308 }),
    ] {
        for lang in LANGUAGES {
            let written = source(lang, "triage", &schema, &schema);
            assert!(written.lines().next().unwrap().contains(NOTICE));
            assert_eq!(written, source(lang, "triage", &schema.clone(), &schema.clone()), "{schema}");
        }
    }
}
