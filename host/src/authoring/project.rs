//! A role's folder: its `role.toml`, and the files that Remit keeps up to date in it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use remit_core::team::{TeamError, TeamFile, TomlSource};
use remit_core::types::{Tool, problem, text};
use remit_runtime::setup::team_files;
use remit_store::files;
use serde::Deserialize;
use serde_json::{Value, json};

use super::sdk::{sdk_file, sdk_files, write_if_changed};
use super::{FORMAT, Lang, Like, build, job_types};

pub const FILE_NAME: &str = "role.toml";

/// The job that a role does.
#[derive(Clone, Debug)]
pub enum Job {
    /// That of a built-in role.
    Like(Like),
    Own {
        name: String,
        /// A built-in team's name, or the path of a team file from the current folder.
        team: String,
    },
}

/// The keys of `role.toml`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RoleFile {
    format: u32,
    lang: Lang,
    like: Option<Like>,
    job: Option<String>,
    team: Option<String>,
    tools: Vec<Tool>,
}

pub struct Project {
    pub folder: PathBuf,
    pub(super) lang: Lang,
    pub job: Job,
    pub(super) tools: Vec<Tool>,
    source: TomlSource,
}

impl Project {
    /// Reads the `role.toml` in `folder`.
    pub fn read(folder: &Path) -> Result<Self> {
        let path = folder.join(FILE_NAME);
        if !path.exists() {
            let message = format!("`{}` has no {FILE_NAME}", folder.display());
            return Err(problem(message, "name a folder that `remit role new` made"));
        }
        let source = TomlSource::new(path.display().to_string(), files::read_text(&path, "role file", 1 << 20)?);
        let RoleFile { format, lang, like, job, team, tools } = source.parse()?;
        if format != FORMAT {
            let message = format!("`{}` is in format {format}, and this Remit reads format {FORMAT}", path.display());
            return Err(problem(message, "upgrade Remit"));
        }
        let job = match (like, job, team) {
            (Some(like), None, None) => Job::Like(like),
            (None, Some(name), Some(team)) => Job::Own { name, team: locate_team(folder, &team) },
            (like, ..) => {
                let key = if like.is_some() { "like" } else { "job" };
                let hint = "set either `like`, such as \"verifier\", or both `job` and `team`";
                return Err(source.explain(&TeamError::new(&[key], "the file must say which job the role does", hint)));
            }
        };
        Ok(Self { folder: folder.canonicalize()?, lang, job, tools, source })
    }

    /// An error that points at the line of `role.toml` where `key` is set.
    pub(super) fn error_at(&self, key: &str, message: impl Into<String>, hint: impl Into<String>) -> anyhow::Error {
        self.source.explain(&TeamError::new(&[key], message, hint))
    }

    /// A path in the project's `.remit` folder, which holds the SDK, the toolchain and generated files. Git ignores it.
    pub fn support_path(&self, name: &str) -> PathBuf {
        self.folder.join(".remit").join(name)
    }

    /// Writes this Remit's SDK, its types, and a WIT world that imports the role's tools and no others.
    pub(super) fn write_support_files(&self) -> Result<()> {
        let mut current = BTreeSet::new();
        for (name, content) in sdk_files(&format!("{}/", self.lang.sdk_folder()))? {
            if !name.starts_with("template/") {
                let path = self.support_path(if name.starts_with("types/") { "" } else { "sdk" }).join(name);
                write_if_changed(&path, content)?;
                current.insert(path);
            }
        }
        // A file of an earlier SDK could be compiled in, or hide a newer one.
        for path in build::files_in(&self.support_path("sdk")).into_iter().filter(|path| !current.contains(path)) {
            std::fs::remove_file(path)?;
        }
        write_if_changed(&self.support_path("wit/deps/remit/role.wit"), sdk_file("role.wit")?)?;
        write_if_changed(&self.support_path("wit/guest.wit"), world_with(self.tools.iter().copied()))?;
        if matches!(self.lang, Lang::C | Lang::Zig) {
            build::write_c_bindings(self)?;
        }
        self.write_job_types()
    }

    /// For a job of the author's own, writes the types of its input and output, as its team file has them now.
    fn write_job_types(&self) -> Result<()> {
        let Job::Own { name, team } = &self.job else { return Ok(()) };
        let file = team_files::named(team).map_err(|error| {
            let place = self.source.place_of(&["team"]).unwrap_or_default();
            error.context(format!("can't read the team that {place} names"))
        })?;
        let (takes, returns) = job_schemas(&file, name)?;
        let extension = if self.lang == Lang::C { "h" } else { self.lang.extension() };
        let path = self.folder.join(format!("job.{extension}"));
        write_if_changed(&path, job_types::source(self.lang, name, &takes, &returns))
    }
}

/// A built-in team's name as it is, and a team file's path as seen from the current folder.
pub(super) fn locate_team(folder: &Path, name: &str) -> String {
    if is_builtin_team(name) { name.to_owned() } else { Path::new(".").join(folder).join(name).display().to_string() }
}

pub(super) fn is_builtin_team(name: &str) -> bool {
    remit_builtins::find(remit_builtins::TEAMS, name).is_some()
}

/// The schemas of a job's input and output.
pub(super) fn job_schemas(file: &TeamFile, name: &str) -> Result<(Value, Value)> {
    let Some(job) = file.spec.jobs.get(name) else {
        let hint = format!("name one of {}, or add [jobs.{name}] to the team file", text::list(file.spec.jobs.keys()));
        return Err(problem(format!("{} has no job `{name}`", file.name()), hint));
    };
    Ok((job.takes.clone().unwrap_or(json!({})), job.returns.clone().unwrap_or(json!({}))))
}

/// The WIT of a world called `guest`, which imports these tools.
pub(super) fn world_with(tools: impl Iterator<Item = Tool>) -> String {
    let interfaces: BTreeSet<_> = tools.map(Tool::name).chain(["task"]).collect();
    let imports: String = interfaces.iter().map(|name| format!("    import remit:role/{name}@0.1.0;\n")).collect();
    format!("package local:guest;\n\nworld guest {{\n{imports}    export remit:role/role@0.1.0;\n}}\n")
}
