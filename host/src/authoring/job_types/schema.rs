//! Reads what a JSON Schema says about one value, after following its `$ref` and `allOf`.

use std::collections::BTreeSet;

use serde_json::Value;

/// How many levels of objects, arrays and maps are followed, also through references. A deeper value is any JSON.
pub const MAX_DEPTH: usize = 32;
/// How many schemas `$ref` and `allOf` may combine for one value. The rest are ignored.
const MAX_PARTS: usize = 64;

/// The values of the `type` keyword.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Null,
    Boolean,
    Integer,
    Number,
    String,
    Array,
    Object,
}

impl Kind {
    pub const ALL: [Self; 7] =
        [Self::Null, Self::Boolean, Self::Integer, Self::Number, Self::String, Self::Array, Self::Object];

    pub fn of(value: &Value) -> Self {
        match value {
            Value::Null => Self::Null,
            Value::Bool(_) => Self::Boolean,
            Value::Number(number) if number.is_i64() => Self::Integer,
            Value::Number(_) => Self::Number,
            Value::String(_) => Self::String,
            Value::Array(_) => Self::Array,
            Value::Object(_) => Self::Object,
        }
    }

    /// Whether a `type` of this name allows this kind.
    fn is_allowed_by(self, name: &Value) -> bool {
        matches!(
            (self, name.as_str().unwrap_or_default()),
            (Self::Null, "null")
                | (Self::Boolean, "boolean")
                | (Self::Integer, "integer" | "number")
                | (Self::Number, "number")
                | (Self::String, "string")
                | (Self::Array, "array")
                | (Self::Object, "object")
        )
    }
}

/// One of the schemas that a value must meet.
#[derive(Clone, Copy)]
struct Part<'a> {
    keywords: &'a Value,
    /// The `$ref` that led here.
    reference: Option<&'a str>,
    /// Whether it is the `X` of `anyOf: [X, null]`, or is inside one.
    or_null: bool,
}

/// Identifies a place in a schema by the addresses of its parts. It is for look-up only, since addresses vary.
pub type Identity = BTreeSet<*const Value>;

/// All of the schemas that one value must meet.
#[derive(Clone)]
pub struct Schema<'a> {
    /// The whole schema, in which references are looked up.
    document: &'a Value,
    parts: Vec<Part<'a>>,
}

impl<'a> Schema<'a> {
    pub fn new(document: &'a Value) -> Self {
        Self { document, parts: Vec::new() }.and(document)
    }

    /// This schema together with another one from the same document.
    pub fn and(mut self, keywords: &'a Value) -> Self {
        let mut pending = vec![Part { keywords, reference: None, or_null: false }];
        while let Some(part) = pending.pop().filter(|_| self.parts.len() < MAX_PARTS) {
            if self.parts.iter().any(|seen| std::ptr::eq(seen.keywords, part.keywords)) {
                continue;
            }
            self.parts.push(part);
            let members = list(&part.keywords["allOf"]).iter().take(MAX_PARTS).rev();
            pending.extend(members.map(|keywords| Part { keywords, reference: None, ..part }));
            if let Some(keywords) = other_than_null(part.keywords) {
                pending.push(Part { keywords, reference: None, or_null: true });
            }
            let reference = part.keywords["$ref"].as_str();
            if let Some(keywords) = reference.and_then(pointer).and_then(|path| self.document.pointer(&path)) {
                pending.push(Part { keywords, reference, ..part });
            }
        }
        self
    }

    /// Each value that a part gives to a keyword, outermost first.
    pub fn all(&self, keyword: &str) -> impl Iterator<Item = &'a Value> {
        self.parts.iter().filter_map(move |part| part.keywords.get(keyword))
    }

    pub fn has(&self, keyword: &str) -> bool {
        self.all(keyword).next().is_some()
    }

    /// The kinds of value that are allowed. A schema with no `type` is taken to mean what its other keywords suggest.
    pub fn kinds(&self) -> Vec<Kind> {
        let mut kinds = Kind::ALL.to_vec();
        if let Some(choices) = self.choices() {
            kinds.retain(|kind| choices.iter().any(|choice| Kind::of(choice) == *kind));
        } else if self.has("type") {
            kinds.retain(|kind| self.type_allows(*kind));
        } else if let Some(suggested) = self.suggested_kind() {
            let is_nullable = self.parts.iter().any(|part| part.or_null);
            kinds.retain(|kind| *kind == suggested || (*kind == Kind::Null && is_nullable));
        }
        kinds
    }

    fn suggested_kind(&self) -> Option<Kind> {
        if self.has("properties") || self.has("required") || self.has("additionalProperties") {
            Some(Kind::Object)
        } else {
            self.has("items").then_some(Kind::Array)
        }
    }

    fn type_allows(&self, kind: Kind) -> bool {
        self.parts.iter().all(|part| match part.keywords.get("type") {
            None => true,
            Some(_) if kind == Kind::Null && part.or_null => true,
            Some(Value::Array(names)) => names.iter().any(|name| kind.is_allowed_by(name)),
            Some(name) => kind.is_allowed_by(name),
        })
    }

    /// The only values that are allowed, if `const` or `enum` lists them.
    pub fn choices(&self) -> Option<Vec<&'a Value>> {
        let mut lists = self.parts.iter().filter_map(|part| {
            let listed = match part.keywords.get("const") {
                Some(only) => std::slice::from_ref(only),
                None => part.keywords["enum"].as_array()?,
            };
            Some(listed.iter().chain(part.or_null.then_some(&Value::Null)).collect::<Vec<_>>())
        });
        let mut choices = lists.next()?;
        for other in lists {
            choices.retain(|choice| other.contains(choice));
        }
        // A whole number that is too large for `Kind::Integer` is an integer all the same.
        choices.retain(|choice| self.type_allows(if choice.is_number() { Kind::Integer } else { Kind::of(choice) }));
        Some(choices)
    }

    /// The keys of `properties`.
    pub fn keys(&self) -> BTreeSet<&'a str> {
        self.all("properties").filter_map(Value::as_object).flat_map(|keys| keys.keys()).map(String::as_str).collect()
    }

    pub fn required(&self) -> BTreeSet<&'a str> {
        self.all("required").flat_map(list).filter_map(Value::as_str).collect()
    }

    /// The schema of one field of an object.
    pub fn field(&self, key: &str) -> Self {
        self.inner(|keywords| keywords["properties"].get(key).or_else(|| other_fields(keywords)))
    }

    /// The schema of the fields that an object doesn't list.
    pub fn values(&self) -> Self {
        self.inner(other_fields)
    }

    /// The schema that every item of an array meets.
    pub fn items(&self) -> Self {
        self.inner(|keywords| keywords.get("items").filter(|_| keywords.get("prefixItems").is_none()))
    }

    /// The schema of the item at one position of an array.
    pub fn item(&self, index: usize) -> Self {
        self.inner(|keywords| {
            keywords["prefixItems"].get(index).or(keywords["items"].get(index)).or(keywords.get("items"))
        })
    }

    fn inner(&self, pick: impl Fn(&'a Value) -> Option<&'a Value>) -> Self {
        let empty = Self { document: self.document, parts: Vec::new() };
        self.parts.iter().filter_map(|part| pick(part.keywords)).fold(empty, Self::and)
    }

    /// The lists of `anyOf` and `oneOf` from which no alternative has been taken in yet.
    pub fn open_alternatives(&self) -> impl Iterator<Item = &'a [Value]> {
        let is_taken = |keywords: &Value| self.parts.iter().any(|part| std::ptr::eq(part.keywords, keywords));
        let lists = self.all("anyOf").chain(self.all("oneOf")).map(list);
        lists.filter(move |alternatives| !alternatives.is_empty() && !alternatives.iter().any(is_taken))
    }

    /// The same for every use of one definition, whatever description each use adds.
    pub fn identity(&self) -> Identity {
        self.parts
            .iter()
            .filter(|part| has_shape(part.keywords))
            .map(|part| std::ptr::from_ref(part.keywords))
            .collect()
    }

    /// What the nearest part says about this value.
    pub fn description(&self) -> &'a str {
        self.all("description").find_map(Value::as_str).unwrap_or_default()
    }

    /// What is said about this value before any `$ref` is followed.
    pub fn own_description(&self) -> &'a str {
        let mut own = self.parts.iter().take_while(|part| part.reference.is_none());
        own.find_map(|part| part.keywords["description"].as_str()).unwrap_or_default()
    }

    /// The name and the description of the type itself, and not of this use of it. Either may be empty.
    pub fn definition(&self) -> (String, &'a str) {
        let defines = |part: &&Part| has_shape(part.keywords) || list(&part.keywords["allOf"]).len() > 1;
        let Some(part) = self.parts.iter().find(defines) else { return (String::new(), "") };
        let referred = part.reference.and_then(pointer).and_then(|path| Some(path.rsplit_once('/')?.1.to_owned()));
        let name = referred.or_else(|| part.keywords["title"].as_str().map(str::to_owned));
        (name.unwrap_or_default(), part.keywords["description"].as_str().unwrap_or_default())
    }
}

/// The items of an array. Anything else has none.
pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn has_shape(keywords: &Value) -> bool {
    const SHAPING: [&str; 7] =
        ["properties", "required", "additionalProperties", "items", "prefixItems", "enum", "const"];
    SHAPING.iter().any(|keyword| keywords.get(keyword).is_some())
}

/// `additionalProperties`, unless a pattern may exempt a field from it.
fn other_fields(keywords: &Value) -> Option<&Value> {
    keywords.get("additionalProperties").filter(|_| keywords.get("patternProperties").is_none())
}

/// The `X` of `anyOf: [X, { "type": "null" }]`, in either order, or of the same `oneOf`.
fn other_than_null(keywords: &Value) -> Option<&Value> {
    match list(keywords.get("anyOf").or(keywords.get("oneOf"))?) {
        [null, other] | [other, null] if null["type"] == "null" => Some(other),
        _ => None,
    }
}

/// The JSON Pointer in a reference such as `#/$defs/node`.
fn pointer(reference: &str) -> Option<String> {
    let mut pieces = reference.strip_prefix('#')?.split('%');
    let mut pointer = pieces.next()?.as_bytes().to_vec();
    for piece in pieces {
        let (escape, rest) = piece.split_at_checked(2)?;
        pointer.push(u8::from_str_radix(escape, 16).ok()?);
        pointer.extend(rest.bytes());
    }
    String::from_utf8(pointer).ok()
}
