//! Uses a build again until what went into it changes, for toolchains that would do all their work twice.

use std::path::{Path, PathBuf};

use anyhow::Result;
use remit_core::types::Digest;

use super::files_in;
use crate::authoring::Project;

/// A project's own files, apart from its cases, and those of its SDK.
pub fn sources(project: &Project) -> Vec<PathBuf> {
    let mut paths = files_in(&project.folder);
    paths.retain(|path| !path.starts_with(project.folder.join("cases")));
    paths.extend(files_in(&project.support_path("sdk")));
    paths
}

/// Returns the last build if it was made by `toolchain` from the same inputs and WIT. If not, calls `make` first.
pub fn build_once(
    project: &Project,
    toolchain: &str,
    inputs: Vec<PathBuf>,
    make: impl FnOnce(&Path) -> Result<()>,
) -> Result<Vec<u8>> {
    let mut digest = Digest::of(toolchain);
    for path in inputs.into_iter().chain(files_in(&project.support_path("wit"))) {
        let name = path.strip_prefix(&project.folder)?.as_os_str().as_encoded_bytes();
        digest = Digest::of_parts(&[&digest.0, name, &std::fs::read(&path)?]);
    }
    let folder = project.support_path("snapshot");
    let kept = folder.join(format!("{}.wasm", digest.hex()));
    if !kept.exists() {
        remit_exec::sandbox::remove_all(&folder)?;
        std::fs::create_dir_all(&folder)?;
        // It gets its name only when it is whole.
        let partial = folder.join("partial.wasm");
        make(&partial)?;
        std::fs::rename(partial, &kept)?;
    }
    Ok(std::fs::read(kept)?)
}
