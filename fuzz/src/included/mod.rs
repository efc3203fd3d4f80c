//! Source files of other packages, which are compiled again here because no other crate can call them. `remit` keeps its
//! own out of its API, `remit-fleet` takes minutes to build, and the rest are built only as components.
//!
//! The crate's root imports what these files name as `crate::…`.

#![allow(dead_code, unused_imports, clippy::disallowed_methods)]

#[path = "../../../host/fleet/src/postgres/address.rs"]
pub mod address;
#[path = "../../../host/src/authoring/mod.rs"]
pub mod authoring;
#[path = "../../../plugins/mutator/src/edits.rs"]
pub mod edits;
#[cfg(feature = "extractor")]
pub mod extractor;
#[path = "../../../host/fleet/src/postgres/tls.rs"]
mod tls;
#[path = "../../../plugins/mutator/src/tokens.rs"]
pub mod tokens;
