//! Reads JSON that a role or a model wrote, and that may therefore have any shape.

use serde_json::Value;

/// Reads the fields of a JSON object. A field that is missing, or has another type, reads as empty.
pub trait Fields {
    fn text(&self, key: &str) -> &str;
    fn list(&self, key: &str) -> &[Value];
    /// The strings in a field that holds an array.
    fn texts(&self, key: &str) -> Vec<&str>;
    /// Like `texts`, but other values are converted, because a model may write `["-n", 4]`.
    fn words(&self, key: &str) -> Vec<String>;
    fn string(&self, key: &str) -> String;
    fn optional_string(&self, key: &str) -> Option<String>;
    /// A line number or a count. One that is too large reads as the largest.
    fn number(&self, key: &str) -> Option<u32>;
}

impl Fields for Value {
    fn text(&self, key: &str) -> &str {
        self[key].as_str().unwrap_or_default()
    }

    fn list(&self, key: &str) -> &[Value] {
        self[key].as_array().map_or(&[], Vec::as_slice)
    }

    fn texts(&self, key: &str) -> Vec<&str> {
        self.list(key).iter().filter_map(Value::as_str).collect()
    }

    fn words(&self, key: &str) -> Vec<String> {
        self.list(key).iter().map(|value| value.as_str().map_or_else(|| value.to_string(), str::to_owned)).collect()
    }

    fn string(&self, key: &str) -> String {
        self.text(key).to_owned()
    }

    fn optional_string(&self, key: &str) -> Option<String> {
        self[key].as_str().map(str::to_owned)
    }

    fn number(&self, key: &str) -> Option<u32> {
        self[key].as_u64().map(|number| u32::try_from(number).unwrap_or(u32::MAX))
    }
}

/// Parses JSON that the host made.
pub fn from_host(json: &str) -> Value {
    serde_json::from_str(json).unwrap_or_default()
}
