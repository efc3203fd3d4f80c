//! Creates, builds, tests and scores roles for their authors, using the SDKs that are embedded in the binary.

mod build;
pub mod cases;
pub mod job_types;
mod project;
mod scaffold;
pub mod score;
mod sdk;
mod toolchain;

use std::collections::BTreeSet;

pub use build::build;
pub use project::{Job, Project};
use remit_core::types::Tool;
pub use scaffold::{Scaffolded, scaffold};
use serde::{Deserialize, Serialize};

/// The version of the format of `role.toml` and of case files.
const FORMAT: u32 = 1;

/// A language that has an SDK.
#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Lang {
    Rust,
    Python,
    #[value(aliases = ["ts", "js", "javascript"])]
    Typescript,
    C,
    #[value(alias = "golang")]
    Go,
    Zig,
}

/// The built-in role whose job a new role does.
#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Like {
    Lead,
    Researcher,
    Coder,
    Verifier,
}

impl Lang {
    /// Its folder under `sdk/`.
    fn sdk_folder(self) -> &'static str {
        match self {
            Self::Rust => "rust",
            Self::Python => "python",
            Self::Typescript => "js",
            Self::C => "c",
            Self::Go => "go",
            Self::Zig => "zig",
        }
    }

    /// The extension of its source files.
    fn extension(self) -> &'static str {
        match self {
            Self::Rust => "rs",
            Self::Python => "py",
            Self::Typescript => "ts",
            Self::C => "c",
            Self::Go => "go",
            Self::Zig => "zig",
        }
    }
}

impl Like {
    /// The role's name in the built-in teams.
    pub fn role(self) -> &'static str {
        match self {
            Self::Lead => "lead",
            Self::Researcher => "researcher",
            Self::Coder => "coder",
            Self::Verifier => "verifier",
        }
    }

    /// The role's job in the built-in teams.
    fn job(self) -> &'static str {
        match self {
            Self::Lead => "ticket",
            Self::Researcher => "research",
            Self::Coder => "code",
            Self::Verifier => "review",
        }
    }

    /// The tools that its templates call.
    fn tools(self) -> &'static [Tool] {
        match self {
            Self::Lead => &[Tool::Delegate, Tool::Merge],
            Self::Researcher => &[Tool::Read],
            Self::Coder => &[Tool::Read, Tool::Write, Tool::Exec],
            Self::Verifier => &[Tool::Read, Tool::Eval, Tool::Verdict],
        }
    }

    /// Guesses a component's job from the tools that it imports.
    pub fn guess(tools: &BTreeSet<Tool>) -> Self {
        if tools.contains(&Tool::Verdict) {
            Self::Verifier
        } else if tools.contains(&Tool::Write) {
            Self::Coder
        } else if tools.contains(&Tool::Delegate) {
            Self::Lead
        } else {
            Self::Researcher
        }
    }
}
