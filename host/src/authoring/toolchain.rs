//! Finds or installs each language's build tools, and runs them with their output shown to the author.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::Result;
use remit_core::types::{Digest, problem};

use super::{Project, write_if_changed};

const TARGET: &str = "wasm32-wasip2";

/// A command for a program on `PATH`. If there is none, the error has this hint.
pub fn require(program: &str, hint: &str) -> Result<Command> {
    which::which(program).ok().map(Command::new).ok_or_else(|| problem(format!("`{program}` is not on PATH"), hint))
}

/// Runs a tool, sending all its output to standard error. If it fails, the error is "can't `action`".
pub fn run(command: &mut Command, action: &str) -> Result<()> {
    match command.stdin(Stdio::null()).stdout(std::io::stderr()).status()? {
        status if status.success() => Ok(()),
        _ => Err(problem(format!("can't {action}"), "the tool's own message is above")),
    }
}

/// Returns the folder for `recipe`, and first calls `install` to fill it unless that has been done already.
///
/// The folder is inside the project or, so that several projects can share it, under `$REMIT_TOOLCHAINS`.
pub fn install_once(project: &Project, recipe: &str, install: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    let root = std::env::var_os("REMIT_TOOLCHAINS")
        .map_or_else(|| Ok(project.support_path("toolchain")), std::path::absolute)?;
    let folder = root.join(Digest::of(recipe).short());
    std::fs::create_dir_all(&folder)?;
    let lock = std::fs::File::create(folder.join("lock"))?;
    lock.lock()?;
    // The recipe is written last, so an install that was interrupted is done again.
    if !folder.join("recipe").exists() {
        install(&folder)?;
        write_if_changed(&folder.join("recipe"), recipe)?;
    }
    Ok(folder)
}

/// Installs a package in a virtual environment of its own, and returns the `bin` folder of that.
pub fn from_pip(project: &Project, package: &str, progress: &dyn Fn(&str)) -> Result<PathBuf> {
    let install = |folder: &Path| {
        let mut python =
            require("python3", "install Python 3.10 or later, whose pip fetches this language's toolchain")?;
        progress(&format!("Installing {package} in {}", folder.display()));
        run(python.args(["-m", "venv"]).arg(folder), "make a virtual environment (on Debian, install python3-venv)")?;
        run(pip_install(&folder.join("bin")).arg(package), &format!("install {package}"))
    };
    Ok(install_once(project, package, install)?.join("bin"))
}

/// The start of a quiet `pip install` command, for the virtual environment that has this `bin` folder.
pub fn pip_install(bin: &Path) -> Command {
    let mut pip = Command::new(bin.join("python"));
    pip.args(["-m", "pip", "install", "-q", "--disable-pip-version-check"]);
    pip
}

/// The `cargo build` command for a project. Adds the WebAssembly target first, if it is missing.
pub fn cargo(project: &Project, progress: &dyn Fn(&str)) -> Result<Command> {
    const HINT: &str = "install Rust with rustup";
    let libraries = require("rustc", HINT)?
        .current_dir(&project.folder)
        .args(["--print", "target-libdir", "--target", TARGET])
        .output()?;
    if !Path::new(String::from_utf8_lossy(&libraries.stdout).trim()).exists() {
        let mut rustup = require("rustup", &format!("add the {TARGET} target to your Rust"))?;
        progress(&format!("Adding the {TARGET} target"));
        run(rustup.current_dir(&project.folder).args(["target", "add", TARGET]), "add the target")?;
    }
    let mut cargo = require("cargo", HINT)?;
    cargo.current_dir(&project.folder).args(["build", "--release", "--target", TARGET]);
    // Components are shared with others, so they shouldn't contain the path of their author's home folder.
    if std::env::var_os("RUSTFLAGS").is_none()
        && let Some(home) = std::env::home_dir()
    {
        let cargo_home = std::env::var_os("CARGO_HOME").map_or(home.join(".cargo"), PathBuf::from);
        let flag = serde_json::json!(format!("--remap-path-prefix={}=", cargo_home.display()));
        cargo.arg("--config").arg(format!("build.rustflags = [{flag}]"));
    }
    Ok(cargo)
}
