//! `remit role …`

use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use anyhow::Result;
use remit_core::types::{Digest, Hint, problem, text};
use remit_runtime::Host;
use remit_runtime::scheduler::{Component, try_component};
use remit_runtime::setup::{find_component, pull_component};
use remit_runtime::wasm::{Outline, outline, signature};
use remit_services::registry;
use remit_store::files;
use ssh_key::PrivateKey;

use super::{Exit, startup, ui};
use crate::authoring::{self, Lang, Like, Project};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Start a role that works as it is generated
    New {
        dir: PathBuf,
        #[arg(long)]
        lang: Lang,
        /// The built-in role whose job it does
        #[arg(long)]
        like: Like,
        /// Make it a prompt that a model follows
        #[arg(long)]
        with_model: bool,
    },
    /// Build a role's component, installing its toolchain beside it
    Build {
        #[arg(default_value = ".")]
        dir: PathBuf,
        /// [default: role.wasm in DIR]
        #[arg(short, long, value_name = "FILE")]
        output: Option<PathBuf>,
    },
    /// Run a role in the real host, on its own cases and on those for its job
    Test {
        /// A role's folder, which is built first, or a component
        #[arg(default_value = ".", value_name = "DIR-or-COMPONENT")]
        role: String,
        /// The folder of cases [default: cases in DIR]
        #[arg(long, value_name = "DIR")]
        cases: Option<PathBuf>,
        /// Whose job it does [default: from role.toml, or from its tools]
        #[arg(long)]
        like: Option<Like>,
    },
    /// Sign a component with an SSH key; the signature goes into the file
    Sign {
        file: PathBuf,
        /// An Ed25519 or P-256 private key [default: ~/.ssh/id_ed25519]
        #[arg(long, value_name = "FILE")]
        key: Option<PathBuf>,
    },
    /// Publish a component to an OCI registry, with Docker's credentials
    Push {
        file: String,
        /// Like oci://registry.example/team/strict:1.0
        reference: String,
    },
    /// Fetch what a reference names now, and keep it for use offline
    Pull {
        reference: String,
        /// Also write it here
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
                project.like.names().0
            ));
        }
        Command::Test { role, cases, like } => return test(host, &role, cases, like).await,
        Command::Sign { file, key } => {
            let key = key.or_else(|| Some(host.env().user_home()?.join(".ssh/id_ed25519")));
            sign(
                &file,
                &key.ok_or_else(|| problem("there is no home folder to find a key in", "name one with `--key`"))?,
            )?
        }
        Command::Push { file, reference } => {
            let (Component { bytes, manifest, .. }, reference) = (Component::find(&file)?, in_full(&reference));
            let Outline { imports, exports, .. } = outline(&bytes)?;
            registry::push(host.env(), &reference, &bytes, &imports, &exports).await?;
            ui::out(format!("Pushed. {}", team_lines(&reference, manifest.digest)));
        }
        Command::Pull { reference, output } => {
            let reference = in_full(&reference);
            let before = host.home().pulled(&reference);
            let Component { bytes, manifest, .. } = pull_component(host, &reference).await?;
            if let Some(old) = before.filter(|old| *old != manifest.digest) {
                ui::note(format!("the tag has moved; it was {old}"));
            }
            output.map_or(Ok(()), |path| {
                std::fs::write(&path, bytes)
                    .or_problem(format!("can't write `{}`", path.display()), "name another file")
            })?;
            ui::out(format!(
                "Pulled, with the tools {}. {}",
                text::list(manifest.tools),
                team_lines(&reference, manifest.digest)
            ));
        }
    }
    Ok(Exit::Done)
}

fn in_full(reference: &str) -> String {
    format!("{}{}", registry::SCHEME, reference.trim_start_matches(registry::SCHEME))
}

fn team_lines(reference: &str, digest: Digest) -> String {
    format!("Under [roles.NAME] of a team file:\n  component = \"{reference}\"\n  digest = \"{digest}\"")
}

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
    let mut all = cases
        .or(project.as_ref().map(|_| Path::new(role).join("cases")))
        .map_or(Ok(Vec::new()), |folder| authoring::own_cases(&folder))?;
    let component = match &project {
        Some(project) => build(host, project, &project.own("test.wasm"))?,
        None => find_component(host, role, None).await?,
    };
    let like = like.or(project.map(|project| project.like)).unwrap_or_else(|| Like::of(&component.manifest.tools));
    all.extend(authoring::conformance(like)?);
    let mut failed = 0;
    for case in &all {
        let faults = case.run(host, &component, like).await.unwrap_or_else(|error| vec![format!("{error:#}")]);
        ui::out(format!("{}  {}", if faults.is_empty() { "ok  " } else { "FAIL" }, case.name));
        faults.iter().flat_map(|fault| fault.lines()).for_each(|line| ui::out(format!("      {line}")));
        failed += usize::from(!faults.is_empty());
    }
    ui::out(format!("{} passed, {failed} failed", all.len() - failed));
    Ok(if failed == 0 { Exit::Done } else { Exit::NotDone })
}

fn sign(file: &Path, key_path: &Path) -> Result<()> {
    let component = Component::find(&file.to_string_lossy())?;
    let hint = "name a private key with `--key`; `ssh-keygen -t ed25519` makes one";
    let mut key = PrivateKey::from_openssh(files::read_text(key_path, "key", 1 << 20)?.trim())
        .or_problem(format!("`{}` is not an OpenSSH private key", key_path.display()), hint)?;
    if key.is_encrypted() {
        if !std::io::stdin().is_terminal() {
            return Err(problem(
                "the key has a passphrase, and there is no terminal to ask at",
                "sign at a terminal, or use a key without one",
            ));
        }
        key = key
            .decrypt(rpassword::prompt_password("Passphrase: ")?)
            .or_problem("that passphrase doesn't open the key", "try again")?;
    }
    let signed = signature::sign(&component.bytes, &key)
        .or_problem(format!("can't sign with a key of the kind {}", key.algorithm()), hint)?;
    std::fs::write(file, &signed)
        .or_problem(format!("can't write `{}`", file.display()), "sign a copy that you may write")?;
    ui::out(format!(
        "Signed; its digest is now {}. At the top of a team file:\n  signers = [{:?}]",
        Digest::of(&signed),
        key.public_key().to_openssh()?
    ));
    Ok(())
}
