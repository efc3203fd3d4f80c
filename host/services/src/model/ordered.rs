//! JSON whose objects keep the order of their keys. A model writes a call's arguments in the order of the tool's schema,
//! and `serde_json` sorts keys. Its `preserve_order` feature is no cure, because Remit's digests rely on that sorting.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub type Fields = IndexMap<String, Ordered>;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Ordered {
    Text(String),
    Object(Fields),
    List(Vec<Ordered>),
    /// A number, a boolean or null.
    Other(Value),
}

static NULL: Ordered = Ordered::Other(Value::Null);

impl Ordered {
    /// A field of an object. It is null if there is none.
    pub fn get(&self, key: &str) -> &Self {
        match self {
            Self::Object(fields) => fields.get(key).unwrap_or(&NULL),
            _ => &NULL,
        }
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    pub fn as_u64(&self) -> Option<u64> {
        if let Self::Other(value) = self { value.as_u64() } else { None }
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Self::Other(Value::Null))
    }

    pub fn is_true(&self) -> bool {
        matches!(self, Self::Other(Value::Bool(true)))
    }
}

/// In each schema, the required properties come first, in the order that `required` lists them.
impl From<Value> for Ordered {
    fn from(value: Value) -> Self {
        match value {
            Value::String(text) => Self::Text(text),
            Value::Array(values) => Self::List(values.into_iter().map(Self::from).collect()),
            Value::Object(fields) => {
                let required = fields.get("required").and_then(Value::as_array).cloned().unwrap_or_default();
                let mut fields: Fields = fields.into_iter().map(|(key, value)| (key, value.into())).collect();
                if let Some(Self::Object(properties)) = fields.get_mut("properties") {
                    let places: IndexMap<_, _> = required.iter().filter_map(Value::as_str).zip(0..).collect();
                    properties.sort_by_cached_key(|name, _| places.get(name.as_str()).copied().unwrap_or(usize::MAX));
                }
                Self::Object(fields)
            }
            other => Self::Other(other),
        }
    }
}
