//! Writes a job's types as a C header: structs, and the functions that read and write them as JSON.

mod shape;

use std::collections::BTreeSet;

use super::model::{Body, Definition, Field, Job};
use super::text::block_comment;
use super::{NOTICE, names};
use shape::Shape;

/// C's keywords, and the macros in lower case that its compilers and standard headers define.
const RESERVED: &str = "alignas alignof asm auto bool break case char const constexpr continue default do double else \
    enum extern false float for goto if inline int long nullptr register restrict return short signed sizeof static \
    static_assert struct switch thread_local true typedef typeof typeof_unqual union unsigned void volatile while \
    complex errno i386 imaginary linux math_errhandling noreturn stderr stdin stdout unix";

pub fn source(job: &Job) -> String {
    let summary = block_comment("", &job.summary);
    let shapes = shapes(job);
    let types = types(job, &shapes);
    let functions = functions(job, &shapes);
    let sample: String = job.sample.lines().map(|line| format!("\n        {}", string(line))).collect();
    format!(
        r#"/* {NOTICE} */

{summary}#ifndef JOB_H
#define JOB_H

#include "remit_json.h"

/* A field that may be absent or null is a pointer that may be NULL, a remit_json that may be missing, or a struct with
 * `present` and `value`. So a field that you leave zero is absent, null or empty. Nothing has to be freed. */

{types}static inline void *job_allocate(size_t count, size_t size) {{
    void *memory = calloc(count ? count : 1, size);
    if (!memory) abort();
    return memory;
}}

{functions}/** Reads brief->input. */
static inline Input read_input(guest_string_t json) {{ return Input_read(remit_json_of(json)); }}

/** Returns an output as JSON, for remit_work to return. */
static inline const char *write_output(Output output) {{
    remit_buffer out = {{0}};
    Output_write(&out, output);
    return remit_buffer_text(&out);
}}

/** A small output, made from the job's schema. */
static inline Output sample_output(void) {{
    return Output_read(remit_json_parse({sample}));
}}

#endif
"#
    )
}

/// The shapes that a definition holds directly.
fn members(definition: &Definition) -> Vec<Shape> {
    match &definition.body {
        Body::Object(fields) => fields.iter().map(Shape::of_field).collect(),
        Body::Enum(_) => Vec::new(),
        Body::Alias(target) => vec![Shape::of(target)],
    }
}

/// Every shape that the job uses, at any level.
fn shapes(job: &Job) -> BTreeSet<Shape> {
    let outermost: Vec<_> = job.definitions.iter().flat_map(members).collect();
    outermost.iter().flat_map(Shape::layers).cloned().collect()
}

/// All of the types, in an order in which each is complete before another holds it by value.
fn types(job: &Job, shapes: &BTreeSet<Shape>) -> String {
    let objects = job.definitions.iter().filter(|definition| matches!(definition.body, Body::Object(_)));
    let mut tags: Vec<_> = objects.map(|object| object.name.clone()).collect();
    let mut containers = String::new();
    let mut entries = String::new();
    for shape in shapes {
        let id = shape.id();
        match shape {
            Shape::List(item) => containers += &structure(&id, &[item.declare("*items"), "size_t count".into()]),
            Shape::Map(value) => {
                containers += &structure(&id, &[format!("{id}_entry *entries"), "size_t count".into()]);
                entries += &structure(&format!("{id}_entry"), &["const char *key".into(), value.declare("value")]);
                tags.push(format!("{id}_entry"));
            }
            Shape::Optional(_) => {}
            _ => continue,
        }
        tags.push(id);
    }
    let mut code: String = tags.iter().map(|tag| format!("typedef struct {tag} {tag};\n")).collect();
    if !code.is_empty() {
        code += "\n";
    }
    let (enums, others): (Vec<_>, Vec<_>) = job.definitions.iter().partition(|each| matches!(each.body, Body::Enum(_)));
    code.extend(enums.into_iter().map(definition));
    code += &containers;

    let mut optionals = BTreeSet::new();
    for each in others {
        for shape in members(each).iter().flat_map(Shape::layers) {
            if let Shape::Optional(value) = shape
                && optionals.insert(shape.id())
            {
                code += &structure(&shape.id(), &["bool present".into(), value.declare("value")]);
            }
        }
        code += &definition(each);
    }
    code + &entries
}

fn structure(tag: &str, members: &[String]) -> String {
    format!("struct {tag} {{\n    {};\n}};\n\n", members.join(";\n    "))
}

fn definition(Definition { name, description, body }: &Definition) -> String {
    let code = match body {
        Body::Object(fields) => {
            let member = |(field, member): (&Field, String)| {
                let comment = block_comment("    ", &field.description);
                format!("{comment}    {};\n", Shape::of_field(field).declare(&member))
            };
            format!("struct {name} {{\n{}}};", fields.iter().zip(field_names(fields)).map(member).collect::<String>())
        }
        Body::Enum(values) => {
            let suffixes = names::pascal_case_members(values.iter().map(String::as_str), "Value");
            let constants: String = suffixes.iter().map(|suffix| format!("    {name}_{suffix},\n")).collect();
            let texts: String = values.iter().map(|value| format!("    {},\n", string(value))).collect();
            format!(
                "typedef enum {{\n{constants}}} {name};\n\nstatic const char *const {name}_names[] = {{\n{texts}}};"
            )
        }
        Body::Alias(target) => format!("typedef {};", Shape::of(target).declare(name)),
    };
    format!("{}{code}\n\n", block_comment("", description))
}

/// The functions of every type. All are declared first, because they can call each other in a circle.
fn functions(job: &Job, shapes: &BTreeSet<Shape>) -> String {
    let unnamed = shapes.iter().filter_map(|shape| Some((shape.clone(), (shape.reader()?, shape.writer()?))));
    let named = job.definitions.iter().map(|each| (Shape::Named(each.name.clone()), reader_and_writer(each)));
    let mut declarations = String::new();
    let mut bodies = String::new();
    for (shape, (reader, writer)) in unnamed.chain(named) {
        let id = shape.id();
        let read = shape.declare(&format!("{id}_read(remit_json json)"));
        let write = format!("void {id}_write(remit_buffer *out, {})", shape.declare("value"));
        for (signature, statements) in [(read, reader), (write, writer)] {
            declarations += &format!("static inline {signature};\n");
            bodies += &format!("static inline {signature} {{\n    {}\n}}\n\n", statements.replace('\n', "\n    "));
        }
    }
    format!("{declarations}\n{bodies}")
}

/// The statements that read a named type from `json`, and those that append its `value` to `out`.
fn reader_and_writer(Definition { name, body, .. }: &Definition) -> (String, String) {
    match body {
        Body::Object(fields) => {
            let mut reader = format!("{name} value;\n");
            let mut writer = "remit_buffer_append(out, \"{\");\n".to_owned();
            for (field, member) in fields.iter().zip(field_names(fields)) {
                let shape = Shape::of_field(field);
                let id = shape.id();
                let key = string(&field.key);
                reader += &format!("value.{member} = {id}_read(remit_json_get(json, {key}));\n");
                let write = format!("remit_buffer_key(out, {key});\n{id}_write(out, value.{member});");
                if field.is_required {
                    writer += &format!("{write}\n");
                } else {
                    let is_present = shape.is_present(&format!("value.{member}"));
                    writer += &format!("if ({is_present}) {{\n    {}\n}}\n", write.replace('\n', "\n    "));
                }
            }
            (reader + "return value;", writer + "remit_buffer_append(out, \"}\");")
        }
        Body::Enum(values) => {
            let count = values.len();
            let reader = format!(
                "for (size_t i = 0; i < {count}; i++)
    if (remit_json_equals(json, {name}_names[i])) return ({name})i;
return ({name})0;"
            );
            (reader, format!("remit_buffer_quote(out, (size_t)value < {count} ? {name}_names[value] : NULL);"))
        }
        Body::Alias(target) => {
            let id = Shape::of(target).id();
            (format!("return {id}_read(json);"), format!("{id}_write(out, value);"))
        }
    }
}

fn field_names(fields: &[Field]) -> Vec<String> {
    names::snake_case_fields(fields.iter().map(|field| field.key.as_str()), RESERVED)
}

/// A string literal. Its escapes are octal, which end after three digits, and `?` is escaped to prevent trigraphs.
fn string(text: &str) -> String {
    let bytes = text.bytes().map(|byte| match byte {
        b'"' | b'\\' | b'?' => format!("\\{}", char::from(byte)),
        b' '..=b'~' => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    });
    format!("\"{}\"", bytes.collect::<String>())
}
