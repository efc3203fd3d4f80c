//! The teams, schemas and components that ship inside the binary.

// Defines TEAMS, SCHEMAS, COMPONENTS and SDK, each a list of names and contents.
include!(concat!(env!("OUT_DIR"), "/builtin.rs"));

pub const PREFIX: &str = "builtin:";

pub fn find<T: Copy>(table: &[(&str, T)], name: &str) -> Option<T> {
    table.iter().find(|(known, _)| *known == name).map(|(_, content)| *content)
}

pub fn names<T>(table: &[(&str, T)]) -> String {
    table.iter().map(|(name, _)| format!("`{name}`")).collect::<Vec<_>>().join(", ")
}
