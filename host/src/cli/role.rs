//! `remit role`: the subcommands for authors of roles.

use std::path::{Path, PathBuf};

use anyhow::Result;
use remit_core::types::{Digest, Hint, problem, text};
use remit_runtime::Host;
use remit_runtime::scheduler::{Component, try_component};
use remit_runtime::setup::{find_component, pull_component};
use remit_runtime::wasm::{Outline, outline, signature};
use remit_services::registry;

use super::{Exit, keys, startup, ui};
use crate::authoring::{self, Lang, Like, Project};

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
        #[arg(long)]
        like: Like,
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
    Test {
        /// A role's folder, which is built first, or a component
        #[arg(default_value = ".", value_name = "DIR-or-COMPONENT")]
        role: String,
        /// The folder of cases [default: cases in DIR]
        #[arg(long, value_name = "DIR")]
        cases: Option<PathBuf>,
        /// The built-in role whose job it does [default: from role.toml, or from its tools]
        #[arg(long)]
        like: Option<Like>,
    },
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
        Command::New { dir, lang, like, with_model } => {
            let source = authoring::scaffold(&dir, lang, like, with_model)?;
            ui::out(format!(
                "Made {0}; the role is {1}.\nNext: remit role build {0} -o {2}.wasm",
                dir.display(),
                source.display(),
                dir.components().as_path().display()
            ));
        }
        Command::Build { dir, output } => {
            let project = Project::read(&dir)?;
            let Component { name, manifest, .. } =
                build(host, &project, &output.unwrap_or_else(|| dir.join("role.wasm")))?;
            ui::out(format!(
                "Built {name} ({}), with the tools {}.\nNext: remit demo --role {}={name}",
                manifest.digest.short(),
                text::list(manifest.tools),
                project.like.role()
            ));
        }
        Command::Test { role, cases, like } => return test(host, &role, cases, like).await,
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

async fn test(host: &Host, role: &str, cases: Option<PathBuf>, like: Option<Like>) -> Result<Exit> {
    let project = Path::new(role).is_dir().then(|| Project::read(role.as_ref())).transpose()?;
    if let Some(folder) = cases.as_ref().filter(|folder| !folder.is_dir()) {
        return Err(problem(
            format!("there is no folder `{}`", folder.display()),
            "name the folder that holds the cases",
        ));
    }
    let mut cases = match cases {
        Some(folder) => authoring::read_cases(&folder)?,
        None if project.is_some() => authoring::read_cases(&Path::new(role).join("cases"))?,
        None => Vec::new(),
    };
    let component = match &project {
        Some(project) => build(host, project, &project.support_path("test.wasm"))?,
        None => find_component(host, role, None).await?,
    };
    let like = like.or(project.map(|project| project.like)).unwrap_or_else(|| Like::guess(&component.manifest.tools));
    cases.extend(authoring::conformance_cases(like)?);
    let mut failed = 0;
    for case in &cases {
        let failures = case.run(host, &component, like).await.unwrap_or_else(|error| vec![format!("{error:#}")]);
        ui::out(format!("{}  {}", if failures.is_empty() { "ok  " } else { "FAIL" }, case.name));
        for line in failures.iter().flat_map(|failure| failure.lines()) {
            ui::out(format!("      {line}"));
        }
        if !failures.is_empty() {
            failed += 1;
        }
    }
    ui::out(format!("{} passed, {failed} failed", cases.len() - failed));
    Ok(if failed == 0 { Exit::Done } else { Exit::NotDone })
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
