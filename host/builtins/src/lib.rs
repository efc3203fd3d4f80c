//! The teams, schemas and components that ship inside the binary.

// Defines TEAMS, SCHEMAS, COMPONENTS and SDK, each a list of names and contents, and EXTRACTOR.
include!(concat!(env!("OUT_DIR"), "/builtin.rs"));

/// Marks a name in a team file as that of a built-in component or schema.
pub const PREFIX: &str = "builtin:";

/// Looks up an entry in one of the tables by its name.
pub fn find<T: Copy>(table: &[(&str, T)], name: &str) -> Option<T> {
    table.iter().find(|(known, _)| *known == name).map(|(_, content)| *content)
}

/// Lists a table's names, for an error message.
pub fn names<T>(table: &[(&str, T)]) -> String {
    table.iter().map(|(name, _)| format!("`{name}`")).collect::<Vec<_>>().join(", ")
}
