//! Generates a role's `Input` and `Output` types from the JSON Schemas of its job.
//!
//! `model` turns the schemas into types once, and each language's module writes those out. What the types can't
//! express becomes the language's type for any JSON. The host still checks every value against the whole schema.

mod c;
mod go;
mod model;
mod names;
mod python;
mod rust;
mod sample;
mod schema;
#[cfg(test)]
mod tests;
mod text;
mod typescript;
mod zig;

pub use sample::sample;
use serde_json::Value;

use super::Lang;
use model::Job;

/// The first line of every generated file.
const NOTICE: &str = "Don't edit this file: `remit role build` writes it from the team file.";

/// The text of the file that defines a job's types in one language.
pub fn source(lang: Lang, job: &str, takes: &Value, returns: &Value) -> String {
    let job = Job::new(job, takes, returns);
    match lang {
        Lang::Rust => rust::source(&job),
        Lang::Python => python::source(&job),
        Lang::Typescript => typescript::source(&job),
        Lang::C => c::source(&job),
        Lang::Go => go::source(&job),
        Lang::Zig => zig::source(&job),
    }
}
