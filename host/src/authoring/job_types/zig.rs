//! Writes a job's types as Zig structs and enums, for `std.json`.

use super::model::{Body, Definition, Field, Job, Type};
use super::text::{line_comment, quoted};
use super::{NOTICE, names};

const KEYWORDS: &str = "addrspace align allowzero and anyframe anytype asm break callconv catch comptime const \
    continue defer else enum errdefer error export extern fn for if inline linksection noalias noinline nosuspend \
    opaque or orelse packed pub resume return struct suspend switch test threadlocal try union unreachable var \
    volatile while";

const STRINGIFY: &str = "
    pub fn jsonStringify(self: @This(), json: *std.json.Stringify) std.json.Stringify.Error!void {
        return writeFields(self, json);
    }
";

const WRITE_FIELDS: &str = "
/// Leaves out an optional field that is null. Only those have a default, so a required one is written as null.
fn writeFields(object: anytype, json: *std.json.Stringify) std.json.Stringify.Error!void {
    try json.beginObject();
    inline for (std.meta.fields(@TypeOf(object))) |field| {
        const value = @field(object, field.name);
        if (field.default_value_ptr == null or value != null) {
            try json.objectField(field.name);
            try json.write(value);
        }
    }
    try json.endObject();
}
";

pub fn source(job: &Job) -> String {
    let summary = line_comment("//! ", &job.summary);
    let definitions: String = job.definitions.iter().map(definition).collect();
    let sample: String = job.sample.lines().map(|line| format!("    \\\\{line}\n")).collect();
    let support = if job.has_objects() { WRITE_FIELDS } else { "" };
    format!(
        r#"// {NOTICE}

{summary}
const std = @import("std");

{definitions}/// A small output, made from the job's schema.
pub fn sampleOutput(arena: std.mem.Allocator) !Output {{
    return std.json.parseFromSliceLeaky(Output, arena, sample_output, .{{ .ignore_unknown_fields = true }});
}}

const sample_output =
{sample};
{support}"#
    )
}

fn definition(Definition { name, description, body }: &Definition) -> String {
    // `std.json` takes its keys from identifiers. An identifier can't be empty, or be both a field and a method.
    let target = match body {
        Body::Object(fields) if fields.iter().any(|field| field.key.is_empty() || field.key == "jsonStringify") => {
            type_name(&Type::Any)
        }
        Body::Object(fields) => {
            let stringify = if fields.iter().all(|field| field.is_required) { "" } else { STRINGIFY };
            format!("struct {{\n{}{stringify}}}", fields.iter().map(field).collect::<String>())
        }
        Body::Enum(values) if values.iter().any(String::is_empty) => type_name(&Type::String),
        Body::Enum(values) => {
            // A bare `_` would mean that the enum has other values too.
            let tag = |value: &String| if value == "_" { "@\"_\"".to_owned() } else { identifier(value) };
            let tags: String = values.iter().map(|value| format!("    {},\n", tag(value))).collect();
            format!("enum {{\n{tags}}}")
        }
        Body::Alias(target) => type_name(target),
    };
    format!("{}pub const {name} = {target};\n\n", line_comment("/// ", description))
}

fn field(field: &Field) -> String {
    let comment = line_comment("    /// ", &field.description);
    let held = match field.value.without_null() {
        Type::Recursive(object) => format!("*const {object}"),
        other => type_name(other),
    };
    let name = identifier(&field.key);
    match field.value {
        _ if !field.is_required => format!("{comment}    {name}: ?{held} = null,\n"),
        Type::Nullable(_) => format!("{comment}    {name}: ?{held},\n"),
        _ => format!("{comment}    {name}: {held},\n"),
    }
}

fn identifier(name: &str) -> String {
    if names::is_plain(name) && !names::is_among(name, KEYWORDS) {
        name.to_owned()
    } else {
        format!("@{}", quoted(name))
    }
}

fn type_name(of: &Type) -> String {
    match of {
        Type::Any => "std.json.Value".to_owned(),
        Type::Boolean => "bool".to_owned(),
        Type::Integer => "i64".to_owned(),
        Type::Number => "f64".to_owned(),
        Type::String => "[]const u8".to_owned(),
        Type::List(item) => format!("[]const {}", type_name(item)),
        Type::Map(value) => format!("std.json.ArrayHashMap({})", type_name(value)),
        Type::Nullable(inner) => format!("?{}", type_name(inner)),
        Type::Enum(name) | Type::Object(name) | Type::Recursive(name) => name.clone(),
    }
}
