//! Parses JSON strictly. Programs disagree on which of two equal keys counts, so a repeated key is an error.

use std::fmt;

use serde::de::{DeserializeSeed, Error, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

/// The keys below which the order of an object's keys has a meaning: Node and Jest use the first that matches.
const ORDERED: [&str; 3] = ["exports", "imports", "moduleNameMapper"];

pub(super) fn parse(text: &str) -> Result<Value, String> {
    let mut parser = serde_json::Deserializer::from_str(text);
    let value = Strict { keeps_order: false }.deserialize(&mut parser).map_err(|error| error.to_string())?;
    parser.end().map_err(|error| error.to_string())?;
    Ok(value)
}

#[derive(Clone, Copy)]
struct Strict {
    /// Whether an object becomes a list of its entries.
    keeps_order: bool,
}

impl<'de> DeserializeSeed<'de> for Strict {
    type Value = Value;

    fn deserialize<D: serde::Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        deserializer.deserialize_any(self)
    }
}

/// Declares the visitor's methods for values that have no parts.
macro_rules! scalars {
    ($($method:ident: $type:ty),*) => {
        $(fn $method<E>(self, value: $type) -> Result<Value, E> {
            Ok(value.into())
        })*
    };
}

impl<'de> Visitor<'de> for Strict {
    type Value = Value;

    scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str);

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        std::iter::from_fn(|| items.next_element_seed(self).transpose()).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Value, A::Error> {
        let mut fields = Map::new();
        let mut order = Vec::new();
        while let Some(key) = entries.next_key::<String>()? {
            let value =
                entries.next_value_seed(Self { keeps_order: self.keeps_order || ORDERED.contains(&key.as_str()) })?;
            if fields.insert(key.clone(), value).is_some() {
                return Err(A::Error::custom(format!("it repeats the key `{key}`")));
            }
            order.push(key);
        }
        if !self.keeps_order {
            return Ok(fields.into());
        }
        Ok(order.iter().filter_map(|key| fields.remove_entry(key)).map(|entry| Value::from_iter([entry])).collect())
    }
}
