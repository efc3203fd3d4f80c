//! Validates task inputs, task outputs and mail against their JSON Schemas.

use std::fmt::Display;
use std::sync::Arc;

use serde_json::{Value, json};

use super::references;
use crate::types::{Evidence, Refusal, ShapeError, text};

/// How many of a value's errors a refusal lists.
const MAX_ERRORS: usize = 5;
/// About how long each error's message may be.
const MAX_MESSAGE_LENGTH: usize = 300;

/// A compiled JSON Schema. It can refer only to itself, and its patterns run in linear time.
#[derive(Clone, Debug)]
pub struct Schema {
    /// The schema as JSON.
    pub source: Arc<Value>,
    /// `None` accepts anything.
    validator: Option<Arc<jsonschema::Validator>>,
    /// If the schema has references, it is here with each of them written from its root.
    with_references: Option<Arc<Value>>,
}

impl Schema {
    /// Compiles a schema. Without a source, the result accepts anything.
    pub fn new(source: Option<&Value>) -> Result<Self, String> {
        let rooted = source.map(references::from_root);
        rooted.iter().try_for_each(references::check)?;
        let compile = |source| {
            jsonschema::options()
                .with_pattern_options(jsonschema::PatternOptions::regex())
                .should_validate_formats(true)
                .with_format("evidence-uri", |uri: &str| uri.starts_with(Evidence::SCHEME))
                .build(source)
                .map(Arc::new)
                .map_err(|error| text::clip(&error.to_string(), MAX_MESSAGE_LENGTH))
        };
        Ok(Self {
            validator: source.map(compile).transpose()?,
            with_references: rooted.filter(references::has_references).map(Arc::new),
            source: Arc::new(source.cloned().unwrap_or(json!({}))),
        })
    }

    /// Refuses a value that doesn't match, and gives the path of each wrong field. `what` is what the refusal calls the
    /// value.
    pub fn check(&self, what: impl Display, value: &Value) -> Result<(), Refusal> {
        if self.with_references.as_ref().is_some_and(|schema| references::is_too_costly(schema, value)) {
            return Err(Refusal::TooDeepForSchema { what: what.to_string() });
        }
        let Some(validator) = self.validator.as_ref().filter(|validator| !validator.is_valid(value)) else {
            return Ok(());
        };
        let describe = |error: jsonschema::ValidationError| ShapeError {
            path: error.instance_path().to_string(),
            message: text::head_and_tail(&error.to_string(), MAX_MESSAGE_LENGTH),
        };
        Err(Refusal::WrongShape {
            what: what.to_string(),
            errors: validator.iter_errors(value).take(MAX_ERRORS).map(describe).collect(),
        })
    }
}
