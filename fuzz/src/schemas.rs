//! All that reads a JSON Schema.

use remit_core::team::Schema;
use remit_core::types::json;
use remit_services::model::schema::{make_portable, parse_stringified};
use serde_json::Value;

use crate::authoring::{Lang, job_types};
use crate::{Target, lossy, parts};

pub const TARGET: Target =
    Target { name: "schemas", parsers: &[("references", references), ("tool", tool), ("types", types)] };

/// The parts are a schema, and a value that it may describe.
fn schema_and_value(bytes: &[u8]) -> Option<(Value, Value)> {
    let [schema, value] = parts(bytes).map(|part| json::parse("", &lossy(part)).ok());
    schema.zip(value)
}

/// A schema that is accepted must not make the validator loop, or overflow its stack.
fn references(bytes: &[u8]) -> Option<()> {
    let (schema, value) = schema_and_value(bytes)?;
    Schema::new(Some(&schema)).ok()?.check("fuzzed", &value).ok()
}

fn tool(bytes: &[u8]) -> Option<()> {
    let (mut schema, given) = schema_and_value(bytes)?;
    make_portable(&mut schema);
    assert!(["allOf", "anyOf", "oneOf"].iter().all(|keyword| schema.get(keyword).is_none()), "{schema}");

    let mut repaired = given.clone();
    let has_changed = parse_stringified(&mut repaired, &schema);
    assert_eq!(has_changed, repaired != given);
    assert!(!parse_stringified(&mut repaired, &schema), "{repaired} was only half repaired");
    has_changed.then_some(())
}

/// No text of a schema may end a line of generated code, or hide a part of one.
fn types(bytes: &[u8]) -> Option<()> {
    let schema = json::parse("", &lossy(bytes)).ok().filter(Value::is_object)?;
    let is_hidden = |c: char| (c.is_control() && c != '\n' && c != '\t') || matches!(c, '\u{2028}'..='\u{202e}');
    for lang in [Lang::Rust, Lang::Python, Lang::Typescript, Lang::C, Lang::Go, Lang::Zig] {
        let source = job_types::source(lang, "fuzzed", &Value::Bool(true), &schema);
        assert!(!source.contains(is_hidden), "{source:?}");
    }
    Some(())
}
