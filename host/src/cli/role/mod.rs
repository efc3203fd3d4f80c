//! `remit role`: the subcommands for authors of roles.

mod score;
mod test;

use std::path::{Path, PathBuf};

use anyhow::Result;
use remit_core::types::{Digest, Hint, problem, text};
use remit_runtime::Host;
use remit_runtime::scheduler::{Component, try_component};
use remit_runtime::setup::{find_component, pull_component, team_files};
use remit_runtime::wasm::{Outline, outline, signature};
use remit_services::registry;

use super::{Exit, keys, startup, ui};
use crate::authoring::cases::{Case, read_cases};
use crate::authoring::{self, Job, Lang, Like, Project, Scaffolded};
use remit_report::shell_word;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Generate a new role that works without any edits
    New {
        /// The folder to create the role in
        dir: PathBuf,
        /// The language to write it in
        #[arg(long)]
        lang: Lang,
        /// The built-in role whose job it does
        #[arg(long, required_unless_present = "job", conflicts_with = "job")]
        like: Option<Like>,
        /// A job of your own team; the role gets types from its schemas, and the tools that the team grants for it
        #[arg(long, value_name = "NAME")]
        job: Option<String>,
        /// The team file that has that job
        #[arg(long, value_name = "FILE", requires = "job", default_value = "remit.toml")]
        team: String,
        /// Generate a role in which a model follows a prompt
        #[arg(long)]
        with_model: bool,
    },
    /// Build a role's component, installing the toolchain in its folder if needed
    Build {
        /// The role's folder
        #[arg(default_value = ".")]
        dir: PathBuf,
        /// Where to write the component [default: role.wasm in DIR]
        #[arg(short, long, value_name = "FILE")]
        output: Option<PathBuf>,
    },
    /// Test a role in the real host, with its own cases and Remit's cases for its job
    Test(test::Args),
    /// Count a verifier's false approvals and false rejections, or compare two verifiers
    Score(score::Args),
    /// Sign a component with an SSH key; the signature is added to the file
    Sign {
        /// The component to sign
        file: PathBuf,
        /// An Ed25519 or P-256 private key [default: ~/.ssh/id_ed25519]
        #[arg(long, value_name = "FILE")]
        key: Option<PathBuf>,
    },
    /// Publish a component to an OCI registry, using Docker's credentials
    Push {
        /// The component to publish
        file: String,
        /// Where to publish it, such as oci://registry.example/team/strict:1.0
        reference: String,
    },
    /// Download the component that a reference points to now, and keep it for offline use
    Pull {
        /// The component to download, such as oci://registry.example/team/strict:1.0
        reference: String,
        /// Also write the component to this file
        #[arg(short, long, value_name = "FILE")]
        output: Option<PathBuf>,
    },
}

pub async fn run(host: &Host, command: Command) -> Result<Exit> {
    match command {
        Command::New { dir, lang, like, job, team, with_model } => {
            let job = like.map_or_else(|| Job::Own { name: job.unwrap_or_default(), team }, Job::Like);
            let Scaffolded { source, needs_evidence } = authoring::scaffold(&dir, lang, &job, with_model)?;
            if needs_evidence {
                ui::note(
                    "the job returns evidence, so its first case fails until the role cites a `uri` that a tool gave it",
                );
            }
            let (dir, source) = (dir.components().as_path().display(), source.display());
            ui::out(format!("Made {dir}; the role is {source}.\nNext: remit role test {}", quoted(&dir.to_string())));
        }
        Command::Build { dir, output } => {
            let project = Project::read(&dir)?;
            let component = build(host, &project, &output.unwrap_or_else(|| dir.join("role.wasm")))?;
            let Component { name, manifest, .. } = &component;
            let tools = if manifest.tools.is_empty() {
                "no tools".into()
            } else {
                format!("the tools {}", text::list(&manifest.tools))
            };
            ui::out(format!(
                "Built {name} ({}), with {tools}.\n{}",
                manifest.digest.short(),
                next_step(&project.job, &component)?
            ));
        }
        Command::Test(args) => return test::run(host, args).await,
        Command::Score(args) => return score::run(host, args).await,
        Command::Sign { file, key } => {
            let Some(key) = key.or_else(|| Some(host.env().user_home()?.join(".ssh/id_ed25519"))) else {
                return Err(problem("there is no home folder to find a key in", "name one with `--key`"));
            };
            sign(&file, &key)?;
        }
        Command::Push { file, reference } => push(host, &file, &with_scheme(&reference)).await?,
        Command::Pull { reference, output } => pull(host, &with_scheme(&reference), output).await?,
    }
    Ok(Exit::Done)
}

async fn push(host: &Host, file: &str, reference: &str) -> Result<()> {
    let Component { bytes, manifest, .. } = Component::find(file)?;
    let Outline { imports, exports, .. } = outline(&bytes)?;
    registry::push(host.env(), reference, &bytes, &imports, &exports).await?;
    ui::out(format!("Pushed. {}", team_file_advice(reference, manifest.digest)));
    Ok(())
}

async fn pull(host: &Host, reference: &str, output: Option<PathBuf>) -> Result<()> {
    let previous = host.home().pulled(reference);
    let Component { bytes, manifest, .. } = pull_component(host, reference).await?;
    if let Some(previous) = previous.filter(|previous| *previous != manifest.digest) {
        ui::note(format!("the tag has moved; it was {previous}"));
    }
    if let Some(path) = output {
        std::fs::write(&path, bytes).or_problem(format!("can't write `{}`", path.display()), "name another file")?;
    }
    let tools = text::list(manifest.tools);
    ui::out(format!("Pulled, with the tools {tools}. {}", team_file_advice(reference, manifest.digest)));
    Ok(())
}

/// Adds `oci://` to a reference that lacks it.
fn with_scheme(reference: &str) -> String {
    format!("{}{}", registry::SCHEME, reference.trim_start_matches(registry::SCHEME))
}

/// Tells the user how to name this component in a team file.
fn team_file_advice(reference: &str, digest: Digest) -> String {
    format!("Under [roles.NAME] of a team file:\n  component = \"{reference}\"\n  digest = \"{digest}\"")
}

/// Builds a project, and checks that the host can load its component.
fn build(host: &Host, project: &Project, output: &Path) -> Result<Component> {
    let component = authoring::build(project, output, &|step| ui::say(step))?;
    try_component(host, &component, &startup::observer())?;
    Ok(component)
}

/// Says how to run a new component in a team that grants all that it imports.
fn next_step(job: &Job, component: &Component) -> Result<String> {
    let fits = |team: &str, role: &str| -> Result<bool> {
        let file = team_files::named(team)?;
        let tools = file.spec.roles.get(role).and_then(|role| role.tools.as_ref());
        Ok(component.manifest.tools.iter().all(|tool| tools.is_some_and(|tools| tools.grants(*tool))))
    };
    let seat = |role: &str| quoted(&format!("{role}={}", component.name));
    let (role, team) = match job {
        Job::Like(like) if fits("offline", like.role())? => {
            return Ok(format!("Next: remit demo --role {}", seat(like.role())));
        }
        Job::Like(like) if fits("develop", like.role())? => {
            return Ok(format!("Next: remit run \"TICKET\" --model PROVIDER:NAME --role {}", seat(like.role())));
        }
        Job::Like(like) => (like.role().to_owned(), None),
        Job::Own { name, team } => {
            let roles = team_files::named(team)?.spec.roles;
            let role = roles.into_iter().find(|(_, role)| role.job.as_ref() == Some(name));
            (role.map_or_else(|| name.clone(), |(role, _)| role), Some(team))
        }
    };
    if let Some(team) = team
        && fits(team, &role)?
    {
        return Ok(format!("Next: remit run \"TICKET\" --team {} --role {}", quoted(team), seat(&role)));
    }
    let grants: String = component.manifest.tools.iter().map(|tool| format!("\n  {}", tool.example_grant())).collect();
    let component = serde_json::json!(component.name);
    Ok(format!(
        "Next: grant those tools in your team file, which `remit init` can start:\n  [roles.{role}]\n  \
         component = {component}\n\n  [roles.{role}.tools]{grants}"
    ))
}

fn quoted(word: &str) -> String {
    shell_word(word, usize::MAX)
}

/// Finds a component, or builds the project in a folder. Returns that project too.
async fn find_or_build(host: &Host, role: &str) -> Result<(Component, Option<Project>)> {
    if role.ends_with(".toml") {
        return Err(problem(format!("`{role}` is not a role"), "name the role's folder; `--case NAME` picks one case"));
    }
    if !Path::new(role).is_dir() {
        return Ok((find_component(host, role, None).await?, None));
    }
    let project = Project::read(role.as_ref())?;
    let component = build(host, &project, &project.support_path("test.wasm"))?;
    // A signature is added at the end.
    if std::fs::read(project.folder.join("role.wasm")).is_ok_and(|built| !built.starts_with(&component.bytes)) {
        ui::note(format!("`role.wasm` is an older build; `remit role build {}` brings it up to date", quoted(role)));
    }
    Ok((component, Some(project)))
}

/// The cases that `--cases` names or, without it, those of a role's folder.
fn own_cases(role: &str, named: Option<&Path>, filters: &[String]) -> Result<Vec<Case>> {
    let in_folder = Path::new(role).join("cases");
    let folder = named.or(Some(in_folder.as_path()).filter(|folder| folder.is_dir()));
    folder.map_or(Ok(Vec::new()), |folder| read_cases(folder, |name| is_selected(name, filters)))
}

fn is_selected(name: &str, filters: &[String]) -> bool {
    filters.is_empty() || filters.iter().any(|filter| name.contains(filter))
}

/// Keeps the cases whose names contain one of `filters`, or all if there is none.
fn select<T>(cases: &mut Vec<T>, filters: &[String], name: impl Fn(&T) -> &str) -> Result<()> {
    if let Some(filter) = filters.iter().find(|filter| !cases.iter().any(|case| name(case).contains(*filter))) {
        let hint = format!("give part of the name of one of {}", text::list(cases.iter().map(&name)));
        return Err(problem(format!("no case has `{filter}` in its name"), hint));
    }
    cases.retain(|case| is_selected(name(case), filters));
    Ok(())
}

fn sign(file: &Path, key_path: &Path) -> Result<()> {
    let component = Component::find(&file.to_string_lossy())?;
    let key = keys::read(key_path)?;
    let signed = signature::sign(&component.bytes, key.private())?;
    std::fs::write(file, &signed)
        .or_problem(format!("can't write `{}`", file.display()), "sign a copy that you can write to")?;
    ui::out(format!(
        "Signed; its digest is now {}. At the top of a team file:\n  signers = [{:?}]",
        Digest::of(&signed),
        key.public().to_string()
    ));
    Ok(())
}
