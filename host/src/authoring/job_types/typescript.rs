//! Writes a job's types as TypeScript interfaces and unions.

use super::model::{Body, Definition, Field, Job, Type};
use super::text::{WIDTH, block_comment, quoted};
use super::{NOTICE, names};

pub fn source(job: &Job) -> String {
    let summary = block_comment("", &job.summary);
    let uses_json = job.types().any(|used| *used == Type::Any);
    let imports = if uses_json { "import type { Json } from \"remit\";\n\n" } else { "" };
    let definitions: String = job.definitions.iter().map(definition).collect();
    let sample = &job.sample;
    format!(
        "// {NOTICE}
{summary}
{imports}{definitions}/** A small output, made from the job's schema. */
export function sampleOutput(): Output {{
  return JSON.parse(SAMPLE_OUTPUT);
}}

const SAMPLE_OUTPUT = String.raw`
{sample}
`;
"
    )
}

fn definition(Definition { name, description, body }: &Definition) -> String {
    let code = match body {
        Body::Object(fields) => {
            format!("export interface {name} {{\n{}}}", fields.iter().map(field).collect::<String>())
        }
        Body::Enum(values) => {
            let values: Vec<_> = values.iter().map(|value| quoted(value)).collect();
            let one_line = format!("export type {name} = {};", values.join(" | "));
            if one_line.len() <= WIDTH {
                one_line
            } else {
                format!("export type {name} =\n  | {};", values.join("\n  | "))
            }
        }
        Body::Alias(target) => format!("export type {name} = {};", type_name(target)),
    };
    format!("{}{code}\n\n", block_comment("", description))
}

fn field(field: &Field) -> String {
    let comment = block_comment("  ", &field.description);
    let key = if names::is_plain(&field.key) { field.key.clone() } else { quoted(&field.key) };
    let mark = if field.is_required { "" } else { "?" };
    format!("{comment}  {key}{mark}: {};\n", type_name(&field.value))
}

fn type_name(of: &Type) -> String {
    match of {
        Type::Any => "Json".to_owned(),
        Type::Boolean => "boolean".to_owned(),
        Type::Integer | Type::Number => "number".to_owned(),
        Type::String => "string".to_owned(),
        Type::List(item) if matches!(**item, Type::Nullable(_)) => format!("({})[]", type_name(item)),
        Type::List(item) => format!("{}[]", type_name(item)),
        Type::Map(value) => format!("Record<string, {}>", type_name(value)),
        Type::Nullable(inner) => format!("{} | null", type_name(inner)),
        Type::Enum(name) | Type::Object(name) | Type::Recursive(name) => name.clone(),
    }
}
