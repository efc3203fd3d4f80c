//! Writes a job's types as Rust structs and enums, for serde.

use super::model::{Body, Definition, Field, Job, Type};
use super::text::{line_comment, quoted};
use super::{NOTICE, names};

const KEYWORDS: &str = "abstract as async await become box break const continue crate do dyn else enum extern false \
    final fn for gen if impl in let loop macro match mod move mut override priv pub ref return self static struct \
    super trait true try type typeof unsafe unsized use virtual where while yield";

pub fn source(job: &Job) -> String {
    let summary = line_comment("//! ", &job.summary);
    let mut imports = String::new();
    if job.types().any(|used| matches!(used, Type::Map(_))) {
        imports += "use std::collections::BTreeMap;\n\n";
    }
    imports += "use remit_sdk::serde_json;\n";
    if job.has_objects() || job.has_enums() {
        imports += "use serde::{Deserialize, Serialize};\n";
    }
    let definitions: String = job.definitions.iter().map(definition).collect();
    let sample = &job.sample;
    format!(
        r##"// {NOTICE}

{summary}
#![allow(dead_code, clippy::all)]

{imports}
{definitions}/// A small output, made from the job's schema.
pub fn sample_output() -> serde_json::Result<Output> {{
    serde_json::from_str(SAMPLE_OUTPUT)
}}

const SAMPLE_OUTPUT: &str = r#"
{sample}
"#;
"##
    )
}

fn definition(Definition { name, description, body }: &Definition) -> String {
    let code = match body {
        Body::Object(fields) => {
            let derive = "#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]";
            let names = names::snake_case_fields(fields.iter().map(|field| field.key.as_str()), KEYWORDS);
            let fields: String = fields.iter().zip(&names).map(|(each, name)| field(each, name)).collect();
            format!("{derive}\npub struct {name} {{\n{fields}}}")
        }
        Body::Enum(values) => {
            let derive = "#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]";
            let names = names::pascal_case_members(values.iter().map(String::as_str), "Value");
            let variant =
                |(value, name): (&String, _)| format!("    #[serde(rename = {})]\n    {name},\n", quoted(value));
            let variants: String = values.iter().zip(names).map(variant).collect();
            format!("{derive}\npub enum {name} {{\n{variants}}}")
        }
        Body::Alias(target) => format!("pub type {name} = {};", type_name(target)),
    };
    format!("{}{code}\n\n", line_comment("/// ", description))
}

fn field(field: &Field, name: &str) -> String {
    let mut code = line_comment("    /// ", &field.description);
    if name != field.key {
        code += &format!("    #[serde(rename = {})]\n", quoted(&field.key));
    }
    if !field.is_required {
        code += "    #[serde(skip_serializing_if = \"Option::is_none\")]\n";
    }
    let mut held = match field.value.without_null() {
        Type::Recursive(object) => format!("Box<{object}>"),
        other => type_name(other),
    };
    if !field.is_required || matches!(field.value, Type::Nullable(_)) {
        held = format!("Option<{held}>");
    }
    format!("{code}    pub {name}: {held},\n")
}

fn type_name(of: &Type) -> String {
    match of {
        Type::Any => "serde_json::Value".to_owned(),
        Type::Boolean => "bool".to_owned(),
        Type::Integer => "i64".to_owned(),
        Type::Number => "f64".to_owned(),
        Type::String => "String".to_owned(),
        Type::List(item) => format!("Vec<{}>", type_name(item)),
        Type::Map(value) => format!("BTreeMap<String, {}>", type_name(value)),
        Type::Nullable(inner) => format!("Option<{}>", type_name(inner)),
        Type::Enum(name) | Type::Object(name) | Type::Recursive(name) => name.clone(),
    }
}
