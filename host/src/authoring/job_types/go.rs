//! Writes a job's types as Go structs, for `encoding/json`.

use super::model::{Body, Definition, Field, Job, Type};
use super::text::{line_comment, quoted_without_braces};
use super::{NOTICE, names};

const LIST: &str = r#"
// List is a slice that is written as [] when it is nil.
type List[T any] []T

func (list List[T]) MarshalJSON() ([]byte, error) {
	if list == nil {
		return []byte("[]"), nil
	}
	return json.Marshal([]T(list))
}
"#;

const MAP: &str = r#"
// Map is a map that is written as {} when it is nil.
type Map[T any] map[string]T

func (entries Map[T]) MarshalJSON() ([]byte, error) {
	if entries == nil {
		return []byte("{}"), nil
	}
	return json.Marshal(map[string]T(entries))
}
"#;

const READ_FIELDS: &str = "
type jsonField struct {
	key    string
	target any
}

// readJSONFields matches keys exactly. encoding/json ignores their case, so it could fill a field from a key that
// the schema doesn't check.
func readJSONFields(data []byte, fields []jsonField) error {
	var found map[string]json.RawMessage
	if err := json.Unmarshal(data, &found); err != nil {
		return err
	}
	for _, field := range fields {
		if value, ok := found[field.key]; ok {
			if err := json.Unmarshal(value, field.target); err != nil {
				return err
			}
		}
	}
	return nil
}
";

pub fn source(job: &Job) -> String {
    let summary = comment("", &job.summary);
    let definitions: String = job.definitions.iter().map(definition).collect();
    let mut support: String = job.definitions.iter().map(methods).collect();
    if job.has_objects() {
        support += READ_FIELDS;
    }
    if job.types().any(|used| matches!(used, Type::List(_))) {
        support += LIST;
    }
    if job.types().any(|used| matches!(used, Type::Map(_))) {
        support += MAP;
    }
    let sample = &job.sample;
    format!(
        r#"// {NOTICE}

{summary}
package main

import "encoding/json"

{definitions}// SampleOutput returns a small output, made from the job's schema.
func SampleOutput() (Output, error) {{
	var output Output
	err := json.Unmarshal([]byte(sampleOutputJSON), &output)
	return output, err
}}

const sampleOutputJSON = `
{sample}
`
{support}"#
    )
}

fn definition(Definition { name, description, body }: &Definition) -> String {
    let code = match body {
        Body::Object(fields) => format!("type {name} struct {{\n{}}}", members(fields)),
        Body::Enum(values) => {
            let suffixes = names::pascal_case_members(values.iter().map(String::as_str), "Value");
            // No type's name has an underscore, so these can't collide with one.
            let row = |(value, suffix): (&String, _)| {
                [format!("{name}_{suffix}"), name.clone(), format!("= {}", quoted_without_braces(value))]
            };
            let rows: Vec<_> = values.iter().zip(suffixes).map(row).collect();
            format!("type {name} string\n\nconst (\n{})", columns(&rows))
        }
        Body::Alias(target) => format!("type {name} = {}", type_name(target)),
    };
    format!("{}{code}\n\n", comment("", description))
}

/// A struct's fields. Each one that has a comment starts a new group, which is aligned by itself.
fn members(fields: &[Field]) -> String {
    let mut groups: Vec<(String, Vec<[String; 3]>)> = Vec::new();
    for (field, name) in fields.iter().zip(field_names(fields)) {
        let tag = match (fits_a_tag(&field.key), field.is_required) {
            (true, true) => field.key.clone(),
            (true, false) => format!("{},omitzero", field.key),
            (false, _) => "-".to_owned(),
        };
        let held = if field.is_required { required_type(&field.value) } else { type_with_nil(&field.value) };
        let row = [name, held, format!("`json:\"{tag}\"`")];
        let comment = comment("\t", &field.description);
        match groups.last_mut() {
            Some((last_comment, rows)) if comment.is_empty() && last_comment.is_empty() => rows.push(row),
            _ => groups.push((comment, vec![row])),
        }
    }
    groups.iter().map(|(comment, rows)| format!("{comment}{}", columns(rows))).collect::<Vec<_>>().join("\n")
}

/// How a struct is read, and also how it is written if its tags can't say.
fn methods(Definition { name, body, .. }: &Definition) -> String {
    let Body::Object(fields) = body else { return String::new() };
    let mut targets = String::new();
    let mut assignments = String::new();
    for (field, member) in fields.iter().zip(field_names(fields)) {
        let key = quoted_without_braces(&field.key);
        targets += &format!("\t\t{{{key}, &value.{member}}},\n");
        let assignment = format!("fields[{key}] = value.{member}");
        assignments += &if field.is_required {
            format!("\t{assignment}\n")
        } else {
            format!("\tif value.{member} != nil {{\n\t\t{assignment}\n\t}}\n")
        };
    }
    let reader = format!(
        "
func (value *{name}) UnmarshalJSON(data []byte) error {{
	return readJSONFields(data, []jsonField{{
{targets}	}})
}}
"
    );
    if fields.iter().all(|field| fits_a_tag(&field.key)) {
        return reader;
    }
    format!(
        "{reader}
func (value {name}) MarshalJSON() ([]byte, error) {{
	fields := map[string]any{{}}
{assignments}	return json.Marshal(fields)
}}
"
    )
}

fn field_names(fields: &[Field]) -> Vec<String> {
    let names = names::pascal_case_members(fields.iter().map(|field| field.key.as_str()), "Field");
    // A struct can't have a field and a method of the same name.
    names
        .into_iter()
        .map(|name| if names::is_among(&name, "MarshalJSON UnmarshalJSON") { name + "_" } else { name })
        .collect()
}

fn fits_a_tag(key: &str) -> bool {
    let fits = |letter: char| letter.is_ascii_alphanumeric() || "_-.$@".contains(letter);
    !key.is_empty() && key != "-" && key.chars().all(fits)
}

fn required_type(of: &Type) -> String {
    if matches!(of, Type::Recursive(_)) { type_with_nil(of) } else { type_name(of) }
}

/// A type that also has nil, for a value that may be absent or null.
fn type_with_nil(of: &Type) -> String {
    match of.without_null() {
        Type::Any => "any".to_owned(),
        Type::List(item) => format!("[]{}", type_name(item)),
        Type::Map(value) => format!("map[string]{}", type_name(value)),
        other => format!("*{}", type_name(other)),
    }
}

fn type_name(of: &Type) -> String {
    match of {
        Type::Any => "any".to_owned(),
        Type::Boolean => "bool".to_owned(),
        Type::Integer => "int64".to_owned(),
        Type::Number => "float64".to_owned(),
        Type::String => "string".to_owned(),
        Type::List(item) => format!("List[{}]", type_name(item)),
        Type::Map(value) => format!("Map[{}]", type_name(value)),
        Type::Nullable(inner) => type_with_nil(inner),
        Type::Enum(name) | Type::Object(name) | Type::Recursive(name) => name.clone(),
    }
}

/// Lines up three columns, as gofmt does.
fn columns(rows: &[[String; 3]]) -> String {
    let first_width = rows.iter().map(|[first, _, _]| first.len()).max().unwrap_or(0);
    let second_width = rows.iter().map(|[_, second, _]| second.len()).max().unwrap_or(0);
    rows.iter()
        .map(|[first, second, third]| format!("\t{first:first_width$} {second:second_width$} {third}\n"))
        .collect()
}

fn comment(indent: &str, text: &str) -> String {
    // Go's tools take `// +build` for a constraint on the whole file.
    line_comment(&format!("{indent}// "), &text.replace("+build", "+ build"))
}
