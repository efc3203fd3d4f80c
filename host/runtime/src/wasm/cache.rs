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

/// Native code that Wasmtime compiled, in this process or into the cache. It can't be made from other bytes.
pub struct NativeCode(Vec<u8>);

impl NativeCode {
    pub fn of(component: &Component) -> Result<Self> {
        Ok(Self(component.serialize()?))
    }

    /// `None` if the entry is missing or damaged.
    pub fn read(path: &Path) -> Option<Self> {
        let mut bytes = std::fs::read(path).ok()?;
        let (code, _) = bytes.split_last_chunk().filter(|(code, digest)| Digest::of(code).0 == **digest)?;
        bytes.truncate(code.len());
        Some(Self(bytes))
    }

    pub fn write(&self, path: &Path) -> Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
        file.write_all(&self.0)?;
        file.write_all(&Digest::of(&self.0).0)?;
        Ok(file.persist(path).map(drop)?)
    }

    #[expect(unsafe_code)]
    pub fn load(&self, engine: &Engine) -> Result<Component> {
        // SAFETY: Wasmtime made these bytes, and the cache is a private folder that no role or command can reach.
        Ok(unsafe { Component::deserialize(engine, &self.0) }?)
    }
}
