//! JSON whose objects keep the order of their keys. A model writes a call's arguments in the order of the tool's schema,
//! and `serde_json` sorts keys. Its `preserve_order` feature is no cure, because Remit's digests rely on that sorting.

use std::cell::Cell;

use indexmap::IndexMap;
use serde::Serialize;
use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

pub type Fields = IndexMap<String, Ordered>;

#[derive(Clone, Debug, Serialize)]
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
    /// Parses JSON of at most `max_values` values, each of which takes some 100 bytes here. Of two equal keys the last counts.
    pub fn parse(json: &[u8], max_values: usize) -> serde_json::Result<Self> {
        let mut deserializer = serde_json::Deserializer::from_slice(json);
        let parsed = Parser { count: &Cell::new(0), max_values }.deserialize(&mut deserializer)?;
        deserializer.end().map(|()| parsed)
    }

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

#[derive(Clone, Copy)]
struct Parser<'a> {
    count: &'a Cell<usize>,
    max_values: usize,
}

impl<'de> DeserializeSeed<'de> for Parser<'_> {
    type Value = Ordered;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Ordered, D::Error> {
        if self.count.replace(self.count.get() + 1) >= self.max_values {
            return Err(D::Error::custom(format!("it has over {} values", self.max_values)));
        }
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Parser<'_> {
    type Value = Ordered;

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<Ordered, E> {
        Ok(Ordered::Other(Value::Null))
    }

    fn visit_bool<E>(self, value: bool) -> Result<Ordered, E> {
        Ok(Ordered::Other(value.into()))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Ordered, E> {
        Ok(Ordered::Other(value.into()))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Ordered, E> {
        Ok(Ordered::Other(value.into()))
    }

    fn visit_f64<E>(self, value: f64) -> Result<Ordered, E> {
        Ok(Ordered::Other(value.into()))
    }

    fn visit_str<E>(self, text: &str) -> Result<Ordered, E> {
        Ok(Ordered::Text(text.to_owned()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Ordered, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = access.next_element_seed(self)? {
            items.push(item);
        }
        Ok(Ordered::List(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Ordered, A::Error> {
        let mut fields = Fields::new();
        while let Some(key) = access.next_key()? {
            fields.insert(key, access.next_value_seed(self)?);
        }
        Ok(Ordered::Object(fields))
    }
}

#[cfg(test)]
mod tests {
    use super::Ordered;

    #[test]
    fn keys_keep_their_order_and_values_are_counted() -> serde_json::Result<()> {
        let json = r#"{"z":[1,-2,0.5,true,null],"a":{"y":"é","b":{}}}"#;
        assert_eq!(serde_json::to_string(&Ordered::parse(json.as_bytes(), 10)?)?, json);
        assert!(Ordered::parse(json.as_bytes(), 9).is_err() && Ordered::parse(b"{} {}", 9).is_err());
        Ok(())
    }
}
