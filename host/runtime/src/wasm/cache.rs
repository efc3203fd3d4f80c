//! The on-disk cache of compiled components. Each file holds native code, followed by the digest of that code.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;
use remit_core::types::Digest;
use wasmtime::Engine;
use wasmtime::component::Component;

/// Returns where a component is cached. The name also depends on Wasmtime's version and settings.
pub fn entry_path(folder: &Path, engine: &Engine, digest: Digest) -> PathBuf {
    let mut compatibility = DefaultHasher::new();
    engine.precompile_compatibility_hash().hash(&mut compatibility);
    folder.join(format!("{}-{:016x}", digest.hex(), compatibility.finish()))
}

/// Native code that Wasmtime compiled. Loading any other bytes would be unsafe, so a value can come only from a
/// compiled component or from the cache.
pub struct NativeCode(Vec<u8>);

impl NativeCode {
    pub fn from_component(component: &Component) -> Result<Self> {
        Ok(Self(component.serialize()?))
    }

    /// Reads a cache entry. Returns `None` if it is missing or damaged.
    pub fn read(path: &Path) -> Option<Self> {
        let mut bytes = std::fs::read(path).ok()?;
        let (code, digest) = bytes.split_last_chunk()?;
        if Digest::of(code).0 != *digest {
            return None;
        }
        bytes.truncate(code.len());
        Some(Self(bytes))
    }

    /// Writes a cache entry atomically, so that another process never reads part of one.
    pub fn write(&self, path: &Path) -> Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
        file.write_all(&self.0)?;
        file.write_all(&Digest::of(&self.0).0)?;
        file.persist(path)?;
        Ok(())
    }

    #[expect(unsafe_code)]
    pub fn load(&self, engine: &Engine) -> Result<Component> {
        // SAFETY: Wasmtime made these bytes, and the cache is a private folder that no role or command can reach.
        Ok(unsafe { Component::deserialize(engine, &self.0) }?)
    }
}
