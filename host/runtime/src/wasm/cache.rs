//! Compiled components on disk: native code, followed by its digest.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;
use remit_core::types::Digest;
use wasmtime::Engine;
use wasmtime::component::Component;

pub fn path(folder: &Path, engine: &Engine, digest: Digest) -> PathBuf {
    let mut compatibility = DefaultHasher::new();
    engine.precompile_compatibility_hash().hash(&mut compatibility);
    folder.join(format!("{}-{:016x}", digest.hex(), compatibility.finish()))
}

/// A damaged entry is a miss.
#[expect(unsafe_code)]
pub fn load(engine: &Engine, path: &Path) -> Option<Component> {
    let bytes = std::fs::read(path).ok()?;
    let (code, _) = bytes.split_last_chunk().filter(|(code, digest)| Digest::of(code).0 == **digest)?;
    // SAFETY: these are the bytes that `save` wrote, in a private folder that no role or command can reach.
    unsafe { Component::deserialize(engine, code) }.ok()
}

pub fn save(component: &Component, path: &Path) -> Result<()> {
    let code = component.serialize()?;
    let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    file.write_all(&code)?;
    file.write_all(&Digest::of(&code).0)?;
    Ok(file.persist(path).map(drop)?)
}
