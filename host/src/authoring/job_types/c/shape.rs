//! How C holds each type of value, and the code that reads and writes those that the schema doesn't name.

use super::super::model::{Field, Type};

/// A C type. Each has the functions `ID_read` and `ID_write`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Shape {
    Json,
    Boolean,
    Integer,
    Number,
    /// A string in which NULL stands for the empty one.
    String,
    /// A string in which NULL stands for null.
    OptionalString,
    Named(String),
    /// A struct inside itself. NULL stands for null.
    Pointer(Box<Shape>),
    Optional(Box<Shape>),
    List(Box<Shape>),
    Map(Box<Shape>),
}

impl Shape {
    pub fn of(value: &Type) -> Self {
        match value {
            Type::Any => Self::Json,
            Type::Boolean => Self::Boolean,
            Type::Integer => Self::Integer,
            Type::Number => Self::Number,
            Type::String => Self::String,
            Type::List(item) => Self::List(Box::new(Self::of(item))),
            Type::Map(value) => Self::Map(Box::new(Self::of(value))),
            Type::Nullable(inner) => Self::optional(inner),
            Type::Enum(name) | Type::Object(name) | Type::Recursive(name) => Self::Named(name.clone()),
        }
    }

    pub fn of_field(field: &Field) -> Self {
        if field.is_required && !matches!(field.value, Type::Recursive(_)) {
            Self::of(&field.value)
        } else {
            Self::optional(field.value.without_null())
        }
    }

    fn optional(value: &Type) -> Self {
        match value {
            Type::Any => Self::Json,
            Type::String => Self::OptionalString,
            Type::Recursive(_) => Self::Pointer(Box::new(Self::of(value))),
            _ => Self::Optional(Box::new(Self::of(value))),
        }
    }

    /// This shape, and those that it wraps, outermost first.
    pub fn layers(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |layer| match layer {
            Self::Pointer(inner) | Self::Optional(inner) | Self::List(inner) | Self::Map(inner) => Some(inner),
            _ => None,
        })
    }

    /// What its functions are named after. No name from the model has an underscore, so each shape has its own.
    pub fn id(&self) -> String {
        match self {
            Self::Json => "job_json".to_owned(),
            Self::Boolean => "job_bool".to_owned(),
            Self::Integer => "job_integer".to_owned(),
            Self::Number => "job_number".to_owned(),
            Self::String => "job_string".to_owned(),
            Self::OptionalString => "job_string_optional".to_owned(),
            Self::Named(name) => name.clone(),
            Self::Pointer(inner) => format!("{}_pointer", inner.id()),
            Self::Optional(inner) => format!("{}_optional", inner.id()),
            Self::List(inner) => format!("{}_list", inner.id()),
            Self::Map(inner) => format!("{}_map", inner.id()),
        }
    }

    /// Declares a name of this type.
    pub fn declare(&self, name: &str) -> String {
        match self {
            Self::Json => format!("remit_json {name}"),
            Self::Boolean => format!("bool {name}"),
            Self::Integer => format!("int64_t {name}"),
            Self::Number => format!("double {name}"),
            Self::String | Self::OptionalString => format!("const char *{name}"),
            Self::Pointer(inner) => inner.declare(&format!("*{name}")),
            _ => format!("{} {name}", self.id()),
        }
    }

    /// The condition under which an optional field of this type is there.
    pub fn is_present(&self, field: &str) -> String {
        match self {
            Self::Json => format!("!remit_json_is_missing({field})"),
            Self::Optional(_) => format!("{field}.present"),
            _ => field.to_owned(),
        }
    }

    /// The statements that return the value of `json`. A named type has its own.
    pub fn reader(&self) -> Option<String> {
        let id = self.id();
        Some(match self {
            Self::Named(_) => return None,
            Self::Json => "return json;".to_owned(),
            Self::Boolean => "return remit_json_bool(json, false);".to_owned(),
            Self::Integer => "return remit_json_integer(json, 0);".to_owned(),
            Self::Number => "return remit_json_double(json, 0);".to_owned(),
            Self::String => "return remit_json_string(json, \"\");".to_owned(),
            Self::OptionalString => "return remit_json_string(json, NULL);".to_owned(),
            Self::Pointer(inner) => format!(
                "if (remit_json_is_null(json)) return NULL;
{} = job_allocate(1, sizeof *value);
*value = {}_read(json);
return value;",
                self.declare("value"),
                inner.id()
            ),
            Self::Optional(inner) => format!(
                "{id} optional = {{.present = !remit_json_is_null(json)}};
if (optional.present) optional.value = {}_read(json);
return optional;",
                inner.id()
            ),
            Self::List(inner) => format!(
                "{id} list = {{.items = job_allocate(remit_json_count(json), sizeof *list.items)}};
for (remit_json item = {{0}}; remit_json_next_item(json, &item);)
    list.items[list.count++] = {}_read(item);
return list;",
                inner.id()
            ),
            Self::Map(inner) => format!(
                "{id} map = {{.entries = job_allocate(remit_json_count(json), sizeof *map.entries)}};
for (remit_json key, value = {{0}}; remit_json_next_member(json, &key, &value); map.count++) {{
    map.entries[map.count].key = remit_json_string(key, \"\");
    map.entries[map.count].value = {}_read(value);
}}
return map;",
                inner.id()
            ),
        })
    }

    /// The statements that append `value` to `out`. A named type has its own.
    pub fn writer(&self) -> Option<String> {
        Some(match self {
            Self::Named(_) => return None,
            Self::Json => "if (value.ptr) remit_buffer_append_n(out, value.ptr, value.len);
else remit_buffer_append(out, \"null\");"
                .to_owned(),
            Self::Boolean => "remit_buffer_append(out, value ? \"true\" : \"false\");".to_owned(),
            Self::Integer => "remit_buffer_format(out, \"%lld\", (long long)value);".to_owned(),
            Self::Number => "remit_buffer_number(out, value);".to_owned(),
            Self::String => "remit_buffer_quote(out, value ? value : \"\");".to_owned(),
            Self::OptionalString => "remit_buffer_quote(out, value);".to_owned(),
            Self::Pointer(inner) => {
                format!("if (value) {}_write(out, *value);\nelse remit_buffer_append(out, \"null\");", inner.id())
            }
            Self::Optional(inner) => format!(
                "if (value.present) {}_write(out, value.value);\nelse remit_buffer_append(out, \"null\");",
                inner.id()
            ),
            Self::List(inner) => format!(
                "remit_buffer_append(out, \"[\");
for (size_t i = 0; i < value.count; i++) {{
    remit_buffer_item(out);
    {}_write(out, value.items[i]);
}}
remit_buffer_append(out, \"]\");",
                inner.id()
            ),
            Self::Map(inner) => format!(
                "remit_buffer_append(out, \"{{\");
for (size_t i = 0; i < value.count; i++) {{
    remit_buffer_key(out, value.entries[i].key);
    {}_write(out, value.entries[i].value);
}}
remit_buffer_append(out, \"}}\");",
                inner.id()
            ),
        })
    }
}
