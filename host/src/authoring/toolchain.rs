//! Finding or installing what builds each language, and running it where the author can see.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::Result;
use remit_core::types::{Digest, problem};

use super::{Project, put};

const TARGET: &str = "wasm32-wasip2";

pub fn need(program: &str, hint: &str) -> Result<Command> {
    which::which(program).ok().map(Command::new).ok_or_else(|| problem(format!("`{program}` is not on PATH"), hint))
}

/// All that the tool prints goes to standard error. `what` completes "can't".
pub fn run(command: &mut Command, what: &str) -> Result<()> {
    match command.stdin(Stdio::null()).stdout(std::io::stderr()).status()? {
        status if status.success() => Ok(()),
        _ => Err(problem(format!("can't {what}"), "the tool's own message is above")),
    }
}

/// A folder that `install` has filled, once for each `recipe`: beside the project, or under
/// `$REMIT_TOOLCHAINS` for several projects to share.
pub fn installed(project: &Project, recipe: &str, install: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    let shelf =
        std::env::var_os("REMIT_TOOLCHAINS").map_or_else(|| Ok(project.own("toolchain")), std::path::absolute)?;
    let folder = shelf.join(Digest::of(recipe).short());
    std::fs::create_dir_all(&folder)?;
    let lock = std::fs::File::create(folder.join("lock"))?;
    lock.lock()?;
    if !folder.join("recipe").exists() {
        install(&folder)?;
        put(&folder.join("recipe"), recipe)?;
    }
    Ok(folder)
}

/// The `bin` of a virtual environment that has this package.
pub fn from_pip(project: &Project, package: &str, tell: &dyn Fn(&str)) -> Result<PathBuf> {
    let install = |folder: &Path| {
        let mut python = need("python3", "install Python 3.10 or later, whose pip fetches this language's toolchain")?;
        tell(&format!("Installing {package} in {}", folder.display()));
        run(python.args(["-m", "venv"]).arg(folder), "make a virtual environment (on Debian, install python3-venv)")?;
        run(
            Command::new(folder.join("bin/python")).args([
                "-m",
                "pip",
                "install",
                "-q",
                "--disable-pip-version-check",
                package,
            ]),
            &format!("install {package}"),
        )
    };
    Ok(installed(project, package, install)?.join("bin"))
}

pub fn cargo(project: &Project, tell: &dyn Fn(&str)) -> Result<Command> {
    const HINT: &str = "install Rust with rustup";
    let libraries = need("rustc", HINT)?
        .current_dir(&project.folder)
        .args(["--print", "target-libdir", "--target", TARGET])
        .output()?;
    if !Path::new(String::from_utf8_lossy(&libraries.stdout).trim()).exists() {
        let mut rustup = need("rustup", &format!("add the {TARGET} target to your Rust"))?;
        tell(&format!("Adding the {TARGET} target"));
        run(rustup.current_dir(&project.folder).args(["target", "add", TARGET]), "add the target")?;
    }
    let mut cargo = need("cargo", HINT)?;
    cargo.current_dir(&project.folder).args(["build", "--release", "--target", TARGET]);
    // A component is for shipping, so it shouldn't hold its author's home folder.
    if let Some(home) = std::env::home_dir().filter(|_| std::env::var_os("RUSTFLAGS").is_none()) {
        let downloads = std::env::var_os("CARGO_HOME").map_or(home.join(".cargo"), PathBuf::from);
        cargo.arg("--config").arg(format!(
            "build.rustflags = [{}]",
            serde_json::json!(format!("--remap-path-prefix={}=", downloads.display()))
        ));
    }
    Ok(cargo)
}
