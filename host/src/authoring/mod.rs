//! For authors: starting, building and testing a role, with the SDKs that the binary carries.

mod build;
mod cases;
mod scaffold;
mod scripted;
mod toolchain;

use std::path::{Path, PathBuf};

use anyhow::Result;
pub use build::build;
pub use cases::{conformance, own_cases};
use remit_core::team::TomlSource;
use remit_core::types::{Hint, Tool, problem};
use remit_store::files;
pub use scaffold::scaffold;
use serde::{Deserialize, Serialize};

const FORMAT: u32 = 1;
const FILE_NAME: &str = "role.toml";

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Lang {
    Rust,
    Python,
    #[value(aliases = ["ts", "js", "javascript"])]
    Typescript,
    C,
}

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Like {
    Lead,
    Researcher,
    Coder,
    Verifier,
}

impl Lang {
    /// Its folder under `sdk/`, and its files' extension.
    fn place(self) -> (&'static str, &'static str) {
        match self {
            Self::Rust => ("rust", "rs"),
            Self::Python => ("python", "py"),
            Self::Typescript => ("js", "ts"),
            Self::C => ("c", "c"),
        }
    }
}

impl Like {
    /// Its role and its job in the built-in teams.
    pub fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::Lead => ("lead", "ticket"),
            Self::Researcher => ("researcher", "research"),
            Self::Coder => ("coder", "code"),
            Self::Verifier => ("verifier", "review"),
        }
    }

    /// What a component is like, going by its tools.
    pub fn of(tools: &std::collections::BTreeSet<Tool>) -> Self {
        let signs = [(Tool::Verdict, Self::Verifier), (Tool::Write, Self::Coder), (Tool::Delegate, Self::Lead)];
        signs.into_iter().find(|(tool, _)| tools.contains(tool)).map_or(Self::Researcher, |(_, like)| like)
    }
}

/// `role.toml`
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
    pub fn read(folder: &Path) -> Result<Self> {
        let path = folder.join(FILE_NAME);
        if !path.exists() {
            return Err(problem(
                format!("`{}` has no {FILE_NAME}", folder.display()),
                "name a folder that `remit role new` made",
            ));
        }
        let project: Self =
            TomlSource { name: path.display().to_string(), text: files::read_text(&path, "role file", 1 << 20)? }
                .parse()?;
        if project.format != FORMAT {
            return Err(problem(
                format!("`{}` is in format {}, and this Remit reads format {FORMAT}", path.display(), project.format),
                "upgrade Remit",
            ));
        }
        Ok(Self { folder: folder.canonicalize()?, ..project })
    }

    /// Where the SDK, the toolchain and all that is generated go. Git ignores it.
    pub fn own(&self, name: &str) -> PathBuf {
        self.folder.join(".remit").join(name)
    }

    /// Writes this Remit's SDK, and a world that imports the role's tools and no others.
    fn write_support_files(&self) -> Result<()> {
        for (name, content) in
            sdk(&format!("{}/", self.lang.place().0)).filter(|(name, _)| !name.starts_with("template/"))
        {
            put(&self.own("sdk").join(name), content)?;
        }
        put(
            &self.own("wit/deps/remit/role.wit"),
            remit_builtins::find(remit_builtins::SDK, "role.wit").unwrap_or_default(),
        )?;
        let names = std::collections::BTreeSet::from_iter(self.tools.iter().map(|tool| tool.name()).chain(["task"]));
        let imports: String = names.iter().map(|name| format!("    import remit:role/{name}@0.1.0;\n")).collect();
        put(
            &self.own("wit/guest.wit"),
            format!("package local:guest;\n\nworld guest {{\n{imports}    export remit:role/role@0.1.0;\n}}\n"),
        )
    }
}

/// The embedded files below a folder.
fn sdk(folder: &str) -> impl Iterator<Item = (&'static str, &'static str)> + use<> {
    let folder = folder.to_owned();
    remit_builtins::SDK.iter().filter_map(move |(name, content)| Some((name.strip_prefix(&folder)?, *content)))
}

/// Leaves a file that is right as it is, so that a compiler sees no change.
fn put(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    if std::fs::read(path).is_ok_and(|found| found == content.as_ref()) {
        return Ok(());
    }
    let written = path.parent().map_or(Ok(()), std::fs::create_dir_all).and_then(|()| std::fs::write(path, content));
    written.or_problem(format!("can't write `{}`", path.display()), "use a folder that you may write")
}
