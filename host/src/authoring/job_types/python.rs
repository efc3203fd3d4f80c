//! Writes a job's types as `TypedDict` and `Literal`, for Python 3.10.

use super::model::{Body, Definition, Field, Job, Type};
use super::text::{WIDTH, line_comment, quoted_without_braces, wrap};
use super::{NOTICE, names};

/// Python's keywords, and the names that the annotations use, which a field of a class would hide.
const RESERVED: &str = "and as assert async await break class continue def del elif else except finally for from \
    global if import in is lambda nonlocal not or pass raise return try while with yield bool dict float int list str";

pub fn source(job: &Job) -> String {
    let summary = docstring("", &job.summary);
    let needed = [
        ("Any", job.types().any(|used| *used == Type::Any)),
        ("Literal", job.has_enums()),
        ("TypedDict", job.has_objects()),
    ];
    let needed: Vec<_> = needed.iter().filter(|(_, is_used)| *is_used).map(|(name, _)| *name).collect();
    let typing = if needed.is_empty() { String::new() } else { format!("from typing import {}\n", needed.join(", ")) };
    let definitions: String = job.definitions.iter().map(definition).collect();
    let gap = if definitions.starts_with("class ") { "\n\n" } else { "\n" };
    let sample = &job.sample;
    format!(
        r#"# {NOTICE}
# ruff: noqa: E501, E741, UP013
{summary}
import json
{typing}{gap}{definitions}def sample_output() -> Output:
    """A small output, made from the job's schema."""
    output: Output = json.loads(_SAMPLE_OUTPUT)
    return output


_SAMPLE_OUTPUT = r"""
{sample}
"""
"#
    )
}

fn definition(Definition { name, description, body }: &Definition) -> String {
    let target = match body {
        Body::Object(fields) => return object(name, description, fields),
        Body::Enum(values) => {
            let values: Vec<_> = values.iter().map(|value| string(value)).collect();
            let one_line = format!("Literal[{}]", values.join(", "));
            if values.len() == 1 || format!("{name} = {one_line}").len() <= WIDTH {
                one_line
            } else {
                format!("Literal[\n    {},\n]", values.join(",\n    "))
            }
        }
        Body::Alias(target) => type_name(target),
    };
    format!("{name} = {target}\n{}\n\n", docstring("", description))
}

/// Python 3.10 can't mark a single key as optional, so an object that has both sorts of key inherits some of them.
fn object(name: &str, description: &str, fields: &[Field]) -> String {
    let mut code = String::new();
    let mut bases = Vec::new();
    let (required, optional): (Vec<_>, Vec<_>) = fields.iter().partition(|field| field.is_required);
    let (own, total) = if optional.is_empty() { (&required, "") } else { (&optional, ", total=False") };
    if !required.is_empty() && !optional.is_empty() {
        bases.push(format!("_{name}_Required"));
        code += &base(&format!("_{name}_Required"), &required, "");
    }
    if fits_a_class(own) {
        let parent = bases.first().map_or("TypedDict", String::as_str);
        return code + &class(&format!("{name}({parent}{total})"), description, own);
    }
    bases.push(format!("_{name}_Fields"));
    code += &base(&format!("_{name}_Fields"), own, total);
    code + &class(&format!("{name}({})", bases.join(", ")), description, &[])
}

/// A `TypedDict` to inherit from. It is made by a call if a class can't have its keys.
fn base(name: &str, fields: &[&Field], total: &str) -> String {
    if fits_a_class(fields) {
        return class(&format!("{name}(TypedDict{total})"), "", fields);
    }
    let entry = |field: &&Field| {
        let comment = line_comment("        #: ", &field.description);
        format!("{comment}        {}: {},\n", string(&field.key), annotation(&field.value))
    };
    let entries: String = fields.iter().map(entry).collect();
    let total = total.replace(", ", ",\n    ");
    format!("{name} = TypedDict(\n    \"{name}\",\n    {{\n{entries}    }}{total},\n)\n\n\n")
}

fn fits_a_class(fields: &[&Field]) -> bool {
    // A capital could hide a type's name, and Python renames a field that starts with two underscores.
    let fits = |key: &str| key.starts_with(|first: char| first.is_ascii_lowercase()) && names::is_plain(key);
    fields.iter().all(|field| fits(&field.key) && !names::is_among(&field.key, RESERVED))
}

fn class(heading: &str, description: &str, fields: &[&Field]) -> String {
    let member = |field: &&Field| {
        format!("    {}: {}\n{}", field.key, annotation(&field.value), docstring("    ", &field.description))
    };
    let mut sections = vec![docstring("    ", description), fields.iter().map(member).collect()];
    sections.retain(|section| !section.is_empty());
    let body = if sections.is_empty() { "    pass\n".to_owned() } else { sections.join("\n") };
    format!("class {heading}:\n{body}\n\n")
}

/// A field's type, in quotes if it names a class that is not defined yet.
fn annotation(of: &Type) -> String {
    let is_early = of.layers().any(|layer| matches!(layer, Type::Recursive(_)));
    if is_early { format!("\"{}\"", type_name(of)) } else { type_name(of) }
}

fn type_name(of: &Type) -> String {
    match of {
        Type::Any => "Any".to_owned(),
        Type::Boolean => "bool".to_owned(),
        Type::Integer => "int".to_owned(),
        Type::Number => "float".to_owned(),
        Type::String => "str".to_owned(),
        Type::List(item) => format!("list[{}]", type_name(item)),
        Type::Map(value) => format!("dict[str, {}]", type_name(value)),
        Type::Nullable(inner) => format!("{} | None", type_name(inner)),
        Type::Enum(name) | Type::Object(name) | Type::Recursive(name) => name.clone(),
    }
}

/// A string, in the quotes that need the fewest escapes, as formatters write it.
fn string(text: &str) -> String {
    let double = quoted_without_braces(text);
    if text.matches('"').count() <= text.matches('\'').count() {
        return double;
    }
    format!("'{}'", double[1..double.len() - 1].replace("\\\"", "\"").replace('\'', "\\'"))
}

/// A docstring. It is empty if the text is.
fn docstring(indent: &str, text: &str) -> String {
    let text = text.replace('\\', "\\\\").replace('"', "\\\"");
    match wrap(&text, WIDTH - indent.len() - r#""""""""#.len()).as_slice() {
        [] => String::new(),
        [line] => format!("{indent}\"\"\"{line}\"\"\"\n"),
        lines => format!("{indent}\"\"\"{}\n{indent}\"\"\"\n", lines.join(&format!("\n{indent}"))),
    }
}
