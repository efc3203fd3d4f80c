//! Finds or installs each language's build tools, and runs them with their output shown to the author.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::Result;
use remit_core::types::{Digest, problem};

use super::Project;
use super::sdk::write_if_changed;

/// The package that has Zig's compiler, which compiles C too.
pub const ZIG: &str = "ziglang==0.15.*";
pub const RUST_TARGET: &str = "wasm32-wasip2";

const INSTALL_RUST: &str = "install Rust with rustup";
/// The first Go that can export a function from WebAssembly is 1.24.
const OLDEST_GO: u32 = 24;
const GO_PACKAGE: &str = "go-nocgo=1.26";

/// A command for a program on `PATH`. If there is none, the error points at the project's language, with this hint.
pub fn require(project: &Project, program: &str, hint: &str) -> Result<Command> {
    let missing = |_| project.error_at("lang", format!("this language needs `{program}`, which is not on PATH"), hint);
    which::which(program).map(Command::new).map_err(missing)
}

/// Runs a tool, sending all its output to standard error. If it fails, the error is "can't `action`".
pub fn run(command: &mut Command, action: &str) -> Result<()> {
    if succeeds(command)? {
        return Ok(());
    }
    Err(problem(format!("can't {action}"), "fix the cause that the tool gives above, then run this again"))
}

/// Like [`run`], for a compiler that is given the role's source.
pub fn compile(command: &mut Command) -> Result<()> {
    if succeeds(command)? { Ok(()) } else { Err(compile_error()) }
}

/// Like [`compile`], for a tool that runs an SDK's code. If that code has explained the failure, as `Problem:` and then
/// `Hint:`, the tool's own backtraces are left out.
pub fn compile_with_sdk(command: &mut Command, progress: &dyn Fn(&str)) -> Result<()> {
    let output = command.stdin(Stdio::null()).output().map_err(|error| cannot_start(command, error))?;
    let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    let explanation = printed.split_once("Problem: ").and_then(|(_, rest)| rest.split_once("\nHint: "));
    if let Some((message, rest)) = explanation.filter(|_| !output.status.success()) {
        return Err(problem(message, rest.lines().next().unwrap_or_default()));
    }
    if !printed.trim().is_empty() {
        progress(printed.trim_end());
    }
    if output.status.success() { Ok(()) } else { Err(compile_error()) }
}

pub fn compile_error() -> anyhow::Error {
    problem("can't build the role", "fix the file and line that the compiler names above, then run this again")
}

fn succeeds(command: &mut Command) -> Result<bool> {
    let status = command.stdin(Stdio::null()).stdout(std::io::stderr()).status();
    Ok(status.map_err(|error| cannot_start(command, error))?.success())
}

fn cannot_start(command: &Command, error: std::io::Error) -> anyhow::Error {
    let message = format!("can't start `{}`: {error}", command.get_program().display());
    problem(message, "reinstall it or, if Remit installed it, remove that toolchain's folder")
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
            require(project, "python3", "install Python 3.10 or later, whose pip fetches this language's toolchain")?;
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

/// Adds the WebAssembly target to the project's Rust, if it is missing.
pub fn add_rust_target(project: &Project, progress: &dyn Fn(&str)) -> Result<()> {
    let libraries = require(project, "rustc", INSTALL_RUST)?
        .current_dir(&project.folder)
        .args(["--print", "target-libdir", "--target", RUST_TARGET])
        .output()?;
    if !Path::new(String::from_utf8_lossy(&libraries.stdout).trim()).exists() {
        let mut rustup = require(project, "rustup", &format!("add the {RUST_TARGET} target to your Rust"))?;
        progress(&format!("Adding the {RUST_TARGET} target"));
        run(rustup.current_dir(&project.folder).args(["target", "add", RUST_TARGET]), "add the target")?;
    }
    Ok(())
}

/// A command for Cargo, in the project's folder.
pub fn cargo(project: &Project) -> Result<Command> {
    let mut cargo = require(project, "cargo", INSTALL_RUST)?;
    cargo.current_dir(&project.folder);
    Ok(cargo)
}

/// A command for the Go on `PATH` or, if that is missing or too old, for one that is installed from conda-forge.
pub fn go(project: &Project, progress: &dyn Fn(&str)) -> Result<Command> {
    let on_path = which::which("go").ok().and_then(|go| Some((go_version(&go)?, go)));
    if let Some((version, go)) = &on_path
        && *version >= OLDEST_GO
    {
        return Ok(Command::new(go));
    }
    let folder = install_once(project, GO_PACKAGE, |folder| {
        let Some(conda) = ["micromamba", "mamba", "conda"].iter().find_map(|name| which::which(name).ok()) else {
            let found = on_path.map_or("there is no `go` on PATH".to_owned(), |(version, _)| {
                format!("the one on PATH is 1.{version}")
            });
            let hint = "install a newer Go, or put `micromamba` on PATH so that Remit can fetch Go from conda-forge";
            return Err(project.error_at(
                "lang",
                format!("this language needs Go 1.{OLDEST_GO} or later, and {found}"),
                hint,
            ));
        };
        progress(&format!("Installing {GO_PACKAGE} from conda-forge in {}", folder.display()));
        remit_exec::sandbox::remove_all(&folder.join("go"))?;
        let mut install = Command::new(conda);
        install.args(["create", "--quiet", "--yes", "--override-channels", "--channel", "conda-forge", "--prefix"]);
        run(install.arg(folder.join("go")).arg(GO_PACKAGE), &format!("install {GO_PACKAGE}"))
    })?;
    let mut go = Command::new(folder.join("go/bin/go"));
    go.env_remove("GOROOT").env("GOCACHE", folder.join("cache"));
    Ok(go)
}

/// The second number of a Go's version.
fn go_version(go: &Path) -> Option<u32> {
    let printed = Command::new(go).args(["env", "GOVERSION"]).env("GOTOOLCHAIN", "local").output().ok()?.stdout;
    let printed = String::from_utf8_lossy(&printed);
    printed.split_once("go1.")?.1.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

/// A command for Zig, which also compiles C.
pub fn zig(project: &Project, progress: &dyn Fn(&str)) -> Result<Command> {
    let bin = from_pip(project, ZIG, progress)?;
    let mut zig = Command::new(bin.join("python"));
    zig.current_dir(&project.folder)
        .env("ZIG_GLOBAL_CACHE_DIR", bin.with_file_name("cache"))
        .env("ZIG_LOCAL_CACHE_DIR", project.support_path("cache"))
        .args(["-m", "ziglang"]);
    Ok(zig)
}
