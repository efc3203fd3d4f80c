//! Builds a role in Rust, with Cargo.

use std::fs::File;
use std::io::{Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use remit_core::types::{Hint, json, problem};
use serde::Deserialize;
use serde_json::Value;

use super::Progress;
use crate::authoring::Project;
use crate::authoring::sdk::write_if_changed;
use crate::authoring::toolchain::{self, RUST_TARGET};

/// A file in Cargo's build folder. It is locked during a build, and names the project that was last built there.
const OWNER_FILE: &str = ".remit-owner";
/// The content of `CACHEDIR.TAG`, which has backup tools skip a folder. Cargo writes one only in a folder that it makes.
const CACHE_TAG: &str = "Signature: 8a477f597d28d172789f06886806bc55\n";
const RELEASE_FOR_WASM: [&str; 3] = ["--release", "--target", RUST_TARGET];

/// What `cargo metadata --no-deps` says.
#[derive(Deserialize)]
struct Workspace {
    packages: Vec<Package>,
    target_directory: PathBuf,
    /// Where Cargo 1.91 and later keep all but the final output.
    build_directory: Option<PathBuf>,
}

#[derive(Deserialize)]
struct Package {
    id: String,
    manifest_path: PathBuf,
}

pub fn build(project: &Project, progress: Progress) -> Result<Vec<u8>> {
    toolchain::add_rust_target(project, progress)?;
    // Held until the component has been read, since the next build writes to the same file.
    let _lock = claim_build_folder(project, progress)?;
    let mut cargo = toolchain::cargo(project)?;
    cargo.arg("build").args(RELEASE_FOR_WASM).arg("--message-format=json-render-diagnostics");
    hide_home_folder(&mut cargo);
    let printed = output_of(&mut cargo)?;
    let messages: Vec<Value> = printed.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
    let mut files = messages.iter().rev().flat_map(|message| json::strings(&message["filenames"]));
    match files.find(|file| file.ends_with(".wasm")) {
        Some(file) => Ok(std::fs::read(file)?),
        None => Err(problem("Cargo made no component", "set `crate-type = [\"cdylib\"]` under [lib] in Cargo.toml")),
    }
}

/// Locks Cargo's build folder, and removes what another project has left there under this one's package names.
///
/// Every role is the package `role`, and Cargo tells a change by the files' times. So where two roles share a build
/// folder, as with `CARGO_TARGET_DIR`, it would take one's component for the other's. Their dependencies stay shared.
fn claim_build_folder(project: &Project, progress: Progress) -> Result<File> {
    let printed = output_of(toolchain::cargo(project)?.args(["metadata", "--no-deps", "--format-version=1"]))?;
    let workspace: Workspace = serde_json::from_str(&printed).context("can't read what `cargo metadata` printed")?;
    let folder = workspace.build_directory.unwrap_or(workspace.target_directory);
    let mut file = open_owner_file(&folder).or_problem(
        format!("can't write to Cargo's folder `{}`", folder.display()),
        "set CARGO_TARGET_DIR to a folder that you can write to",
    )?;
    if file.try_lock().is_err() {
        progress(&format!("Waiting for another role's build in {}", folder.display()));
        file.lock()?;
    }

    let (mut owner, own_name) = (Vec::new(), owner_name(project)?);
    file.read_to_end(&mut owner)?;
    if owner != own_name {
        clean(project, workspace.packages)?;
        file.set_len(0)?;
        file.rewind()?;
        file.write_all(&own_name)?;
    }
    Ok(file)
}

fn open_owner_file(folder: &Path) -> std::io::Result<File> {
    if !folder.exists() {
        std::fs::create_dir_all(folder)?;
        std::fs::write(folder.join("CACHEDIR.TAG"), CACHE_TAG)?;
    }
    File::options().read(true).write(true).create(true).truncate(false).open(folder.join(OWNER_FILE))
}

/// A random id and the project's path. Neither is enough alone: a copy of a project has its id, and two projects can take
/// turns at one path.
fn owner_name(project: &Project) -> Result<Vec<u8>> {
    let id = project.support_path("id");
    if !id.exists() {
        write_if_changed(&id, format!("{:032x}\n", fastrand::u128(..)))?;
    }
    Ok([std::fs::read(id)?, project.folder.canonicalize()?.into_os_string().into_encoded_bytes()].concat())
}

/// Removes the builds of the packages in the project's folder. The rest of a larger workspace is left alone.
fn clean(project: &Project, mut packages: Vec<Package>) -> Result<()> {
    let folder = project.folder.canonicalize()?;
    packages.retain(|package| package.manifest_path.starts_with(&folder));
    // With no package named, Cargo would remove them all.
    if !packages.is_empty() {
        let mut cargo = toolchain::cargo(project)?;
        cargo.args(["clean", "--quiet"]).args(RELEASE_FOR_WASM);
        output_of(cargo.args(packages.iter().map(|package| format!("--package={}", package.id))))?;
    }
    Ok(())
}

/// Components are shared with others, so they shouldn't contain the path of their author's home folder.
fn hide_home_folder(cargo: &mut Command) {
    if std::env::var_os("RUSTFLAGS").is_none()
        && let Some(home) = std::env::home_dir()
    {
        let cargo_home = std::env::var_os("CARGO_HOME").map_or(home.join(".cargo"), PathBuf::from);
        let flag = serde_json::json!(format!("--remap-path-prefix={}=", cargo_home.display()));
        cargo.arg("--config").arg(format!("build.rustflags = [{flag}]"));
    }
}

/// Runs Cargo, with its diagnostics shown to the author, and returns its standard output.
fn output_of(cargo: &mut Command) -> Result<String> {
    let output = cargo.stderr(Stdio::inherit()).output()?;
    if !output.status.success() {
        return Err(toolchain::compile_error());
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
