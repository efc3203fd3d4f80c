//! Creates, builds and tests roles for their authors, using the SDKs that are embedded in the binary.

mod build;
mod cases;
mod scaffold;
mod scripted;
mod toolchain;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
pub use build::build;
pub use cases::{conformance_cases, read_cases};
use remit_core::team::TomlSource;
use remit_core::types::{Hint, Tool, problem};
use remit_store::files;
pub use scaffold::scaffold;
use serde::{Deserialize, Serialize};

/// The version of the format of `role.toml` and of case files.
const FORMAT: u32 = 1;
const FILE_NAME: &str = "role.toml";

/// A language that has an SDK.
#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Lang {
    Rust,
    Python,
    #[value(aliases = ["ts", "js", "javascript"])]
    Typescript,
    C,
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
        }
    }

    /// The extension of its source files.
    fn extension(self) -> &'static str {
        match self {
            Self::Rust => "rs",
            Self::Python => "py",
            Self::Typescript => "ts",
            Self::C => "c",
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

/// A role's folder, and the contents of its `role.toml`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Project {
    #[serde(skip)]
    pub folder: PathBuf,
    format: u32,
    lang: Lang,
    pub like: Like,
    tools: Vec<Tool>,
}

impl Project {
    /// Reads the `role.toml` in `folder`.
    pub fn read(folder: &Path) -> Result<Self> {
        let path = folder.join(FILE_NAME);
        if !path.exists() {
            return Err(problem(
                format!("`{}` has no {FILE_NAME}", folder.display()),
                "name a folder that `remit role new` made",
            ));
        }
        let text = files::read_text(&path, "role file", 1 << 20)?;
        let project: Self = TomlSource { name: path.display().to_string(), text }.parse()?;
        if project.format != FORMAT {
            return Err(problem(
                format!("`{}` is in format {}, and this Remit reads format {FORMAT}", path.display(), project.format),
                "upgrade Remit",
            ));
        }
        Ok(Self { folder: folder.canonicalize()?, ..project })
    }

    /// A path in the project's `.remit` folder, which holds the SDK, the toolchain and generated files. Git ignores it.
    pub fn support_path(&self, name: &str) -> PathBuf {
        self.folder.join(".remit").join(name)
    }

    /// Writes this Remit's SDK, and a WIT world that imports the role's tools and no others.
    fn write_support_files(&self) -> Result<()> {
        for (name, content) in sdk_files(&format!("{}/", self.lang.sdk_folder()))? {
            if !name.starts_with("template/") {
                write_if_changed(&self.support_path("sdk").join(name), content)?;
            }
        }
        write_if_changed(&self.support_path("wit/deps/remit/role.wit"), sdk_file("role.wit")?)?;
        let interfaces: BTreeSet<_> = self.tools.iter().map(|tool| tool.name()).chain(["task"]).collect();
        let imports: String = interfaces.iter().map(|name| format!("    import remit:role/{name}@0.1.0;\n")).collect();
        let world = format!("package local:guest;\n\nworld guest {{\n{imports}    export remit:role/role@0.1.0;\n}}\n");
        write_if_changed(&self.support_path("wit/guest.wit"), world)
    }
}

/// The content of a file of the embedded SDK.
fn sdk_file(path: &str) -> Result<&'static str> {
    remit_builtins::find(remit_builtins::SDK, path).ok_or_else(|| missing_from_sdk(path))
}

/// The relative path and the content of each embedded file below `folder`, which must end in a slash.
///
/// Every folder that is asked for should have files, so an empty one is an error.
fn sdk_files(folder: &str) -> Result<Vec<(&'static str, &'static str)>> {
    let files: Vec<_> =
        remit_builtins::SDK.iter().filter_map(|(path, content)| Some((path.strip_prefix(folder)?, *content))).collect();
    if files.is_empty() { Err(missing_from_sdk(folder)) } else { Ok(files) }
}

fn missing_from_sdk(path: &str) -> anyhow::Error {
    problem(format!("`{path}` is missing from the SDK that is built into this Remit"), "rebuild or reinstall Remit")
}

/// Writes a file and creates its folder. A file that already has this content is not touched, so that a compiler
/// doesn't rebuild it.
fn write_if_changed(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    if std::fs::read(path).is_ok_and(|existing| existing == content.as_ref()) {
        return Ok(());
    }
    let written = path.parent().map_or(Ok(()), std::fs::create_dir_all).and_then(|()| std::fs::write(path, content));
    written.or_problem(format!("can't write `{}`", path.display()), "use a folder that you can write to")
}
