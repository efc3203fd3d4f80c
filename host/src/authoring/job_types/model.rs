//! The types of a job, in a form that suits every language.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::names::{self, Names};
use super::sample::sample;
use super::schema::{Identity, Kind, MAX_DEPTH, Schema};
use super::text;

/// How many named types one schema may have. `allOf` can combine a few definitions in very many ways.
const MAX_DEFINITIONS: usize = 1000;

#[derive(Clone, Debug, PartialEq)]
pub enum Type {
    Any,
    Boolean,
    Integer,
    Number,
    String,
    List(Box<Type>),
    Map(Box<Type>),
    /// Never holds `Any` or another `Nullable`.
    Nullable(Box<Type>),
    Enum(String),
    Object(String),
    /// An object that is used inside itself, so it is defined later, and a struct can hold it only by pointer.
    Recursive(String),
}

impl Type {
    /// This type, and those that it wraps, outermost first.
    pub fn layers(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |layer| match layer {
            Self::List(inner) | Self::Map(inner) | Self::Nullable(inner) => Some(inner),
            _ => None,
        })
    }

    pub fn without_null(&self) -> &Self {
        match self {
            Self::Nullable(inner) => inner,
            other => other,
        }
    }
}

#[derive(Debug, PartialEq)]
pub struct Field {
    /// The field's name in JSON.
    pub key: String,
    pub description: String,
    pub is_required: bool,
    pub value: Type,
}

#[derive(Debug, PartialEq)]
pub enum Body {
    /// Never empty.
    Object(Vec<Field>),
    /// Never empty.
    Enum(Vec<String>),
    /// Only for an `Input` or `Output` that is neither of the others.
    Alias(Type),
}

#[derive(Debug)]
pub struct Definition {
    /// Letters and digits that start with `Input` or `Output`, so that they are no language's own word.
    pub name: String,
    pub description: String,
    pub body: Body,
}

pub struct Job {
    /// A sentence for the top of the file.
    pub summary: String,
    /// Each comes after those that it uses, except through `Type::Recursive`.
    pub definitions: Vec<Definition>,
    /// A sample output, as indented JSON in printable ASCII.
    pub sample: String,
}

impl Job {
    pub fn new(name: &str, takes: &Value, returns: &Value) -> Self {
        let mut definitions = Parser::parse("Input", takes);
        definitions.extend(Parser::parse("Output", returns));
        let summary = format!("What the job `{name}` takes and returns.");
        Self { summary, definitions, sample: text::ascii_json(&sample(returns)) }
    }

    /// Every type that a field or an alias mentions, at any level.
    pub fn types(&self) -> impl Iterator<Item = &Type> {
        let outermost = self.definitions.iter().flat_map(|definition| match &definition.body {
            Body::Object(fields) => fields.iter().map(|field| &field.value).collect(),
            Body::Enum(_) => Vec::new(),
            Body::Alias(target) => vec![target],
        });
        outermost.flat_map(Type::layers)
    }

    pub fn has_objects(&self) -> bool {
        self.definitions.iter().any(|definition| matches!(definition.body, Body::Object(_)))
    }

    pub fn has_enums(&self) -> bool {
        self.definitions.iter().any(|definition| matches!(definition.body, Body::Enum(_)))
    }
}

/// Turns one schema into definitions.
struct Parser {
    /// `Input` or `Output`.
    root: &'static str,
    definitions: Vec<Definition>,
    names: Names,
    /// The objects and enums that have been met, so that each is defined once.
    known: BTreeMap<Identity, Type>,
    /// The arrays and maps that the current value is inside, up to the nearest object.
    containers: Vec<Identity>,
}

impl Parser {
    fn parse(root: &'static str, document: &Value) -> Vec<Definition> {
        let names = Names::new(&[root]);
        let mut parser = Self { root, definitions: Vec::new(), names, known: BTreeMap::new(), containers: Vec::new() };
        let schema = Schema::new(document);
        let target = parser.type_of(&schema, root, 0);
        if !matches!(target, Type::Object(_) | Type::Enum(_)) {
            let description = schema.description().to_owned();
            parser.definitions.push(Definition { name: root.to_owned(), description, body: Body::Alias(target) });
        }
        parser.definitions
    }

    /// `place` is the name that the type gets if it needs one and the schema gives none.
    fn type_of(&mut self, schema: &Schema, place: &str, depth: usize) -> Type {
        if depth >= MAX_DEPTH {
            return Type::Any;
        }
        let mut kinds = schema.kinds();
        let is_nullable = kinds.contains(&Kind::Null);
        kinds.retain(|kind| *kind != Kind::Null);
        let found = match kinds.as_slice() {
            [Kind::Boolean] => Type::Boolean,
            [Kind::Integer] => Type::Integer,
            [Kind::Number] | [Kind::Integer, Kind::Number] => Type::Number,
            [Kind::String] if schema.choices().is_none() => Type::String,
            [Kind::Array] => self.container(Type::List, schema, &schema.items(), &format!("{place}Item"), depth),
            [Kind::Object] if schema.keys().is_empty() => {
                self.container(Type::Map, schema, &schema.values(), &format!("{place}Value"), depth)
            }
            [Kind::String | Kind::Object] if has_nul(schema) => Type::Any,
            // The root's own name goes to the alias that adds null.
            [Kind::String | Kind::Object] if is_nullable && depth == 0 => {
                self.named(schema, &format!("{place}Value"), 1)
            }
            [Kind::String | Kind::Object] => self.named(schema, place, depth),
            _ => Type::Any,
        };
        if is_nullable && found != Type::Any { Type::Nullable(Box::new(found)) } else { found }
    }

    /// An array or a map. Few languages let one hold itself with no object in between, so that is any JSON.
    fn container(
        &mut self,
        wrap: fn(Box<Type>) -> Type,
        outer: &Schema,
        inner: &Schema,
        place: &str,
        depth: usize,
    ) -> Type {
        if self.containers.contains(&outer.identity()) {
            return Type::Any;
        }
        self.containers.push(outer.identity());
        let inner = self.type_of(inner, place, depth + 1);
        self.containers.pop();
        wrap(Box::new(inner))
    }

    /// An object or an enum, which is defined when it is first met.
    fn named(&mut self, schema: &Schema, place: &str, depth: usize) -> Type {
        let identity = schema.identity();
        if let Some(known) = self.known.get(&identity) {
            return known.clone();
        }
        if self.known.len() >= MAX_DEFINITIONS {
            return Type::Any;
        }
        let (title, description) = schema.definition();
        let (name, description) = match names::pascal_case(&title).as_str() {
            _ if depth == 0 => (self.root.to_owned(), schema.description()),
            "" => (self.names.claim(place), description),
            title => (self.names.claim(&format!("{}{title}", self.root)), description),
        };
        let (found, body) = match schema.choices().filter(|_| schema.kinds().contains(&Kind::String)) {
            Some(choices) => (Type::Enum(name.clone()), Body::Enum(distinct_strings(&choices))),
            None => {
                self.known.insert(identity.clone(), Type::Recursive(name.clone()));
                (Type::Object(name.clone()), Body::Object(self.fields(schema, &name, depth)))
            }
        };
        self.known.insert(identity, found.clone());
        self.definitions.push(Definition { name, description: description.to_owned(), body });
        found
    }

    /// An object's required fields and then its optional ones, each in the order of their keys.
    fn fields(&mut self, object: &Schema, owner: &str, depth: usize) -> Vec<Field> {
        let containers = std::mem::take(&mut self.containers);
        let required = object.required();
        let mut fields = Vec::new();
        for key in required.iter().chain(object.keys().difference(&required)) {
            let schema = object.field(key);
            let value = self.type_of(&schema, &format!("{owner}{}", names::pascal_case(key)), depth + 1);
            let description = match value.without_null() {
                Type::Enum(_) | Type::Object(_) | Type::Recursive(_) => schema.own_description().to_owned(),
                _ => describe(&schema),
            };
            fields.push(Field { key: (*key).to_owned(), description, is_required: required.contains(key), value });
        }
        self.containers = containers;
        fields
    }
}

/// A field's description, with the numbers or the boolean that it is limited to, since its type doesn't show those.
fn describe(schema: &Schema) -> String {
    let choices = schema.choices().unwrap_or_default();
    let limited = choices.iter().filter(|choice| choice.is_number() || choice.is_boolean());
    let limited: Vec<_> = limited.map(ToString::to_string).collect();
    if limited.is_empty() || limited.len() < choices.len() {
        return schema.description().to_owned();
    }
    format!("{} It must be {}.", schema.description(), limited.join(" or ")).trim_start().to_owned()
}

/// Whether a key or a choice has a NUL, which no C string or Zig identifier can hold.
fn has_nul(schema: &Schema) -> bool {
    let choices = schema.choices().into_iter().flatten().filter_map(Value::as_str);
    choices.chain(schema.keys()).chain(schema.required()).any(|name| name.contains('\0'))
}

fn distinct_strings(values: &[&Value]) -> Vec<String> {
    let mut seen = BTreeSet::new();
    values.iter().filter_map(|value| value.as_str()).filter(|text| seen.insert(*text)).map(str::to_owned).collect()
}
