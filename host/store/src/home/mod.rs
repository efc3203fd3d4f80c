//! The home directory: runs, the components that they used, and caches.

mod named_digests;
mod run_folder;
mod sqlite;

use std::fs::{self, DirBuilder, File};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use remit_core::env::HostEnv;
use remit_core::types::{Digest, Hint, RunId, problem, text};

use self::run_folder::RunFolder;
use crate::storage::{RunLock, RunRef, Storage};

/// Each step takes a home from one format to the next, and must be safe to repeat after a stop.
/// Journals are never rewritten, as their anchors would no longer hold: each keeps its own format.
type Migration = fn(&Path) -> Result<()>;
const MIGRATIONS: &[Migration] = &[];
const FORMAT: usize = MIGRATIONS.len() + 1;

/// The folder of build caches, and of the environments that `[setup]` made.
pub const BUILDS: &str = "builds";

#[derive(Clone, Debug)]
pub struct Home {
    pub path: PathBuf,
    /// Where compiled components go, if not in the home itself.
    shared_cache: Option<PathBuf>,
}

impl Home {
    /// `$REMIT_HOME`, or `remit` in the user's data directory.
    pub fn locate(env: &HostEnv) -> Result<Self> {
        let path = env
            .path("REMIT_HOME")
            .or_else(|| Some(env.path("XDG_DATA_HOME")?.join("remit")))
            .or_else(|| Some(env.user_home()?.join(".local/share/remit")))
            .ok_or_else(|| problem("Remit has nowhere to keep its runs", "set REMIT_HOME to a folder"))?;
        Self::at(path, env)
    }

    pub fn at(path: PathBuf, env: &HostEnv) -> Result<Self> {
        let home = Self { path: std::path::absolute(path)?, shared_cache: env.path("REMIT_CACHE") };
        home.migrate(MIGRATIONS)?;
        Ok(home)
    }

    /// A home for runs that are thrown away, which compiles nothing that this one has.
    pub fn scratch(&self, path: PathBuf) -> Result<Self> {
        Ok(Self { shared_cache: self.cache(), path: std::path::absolute(path)? })
    }

    fn migrate(&self, migrations: &[Migration]) -> Result<()> {
        let marker = self.path.join("format");
        let Ok(found) = fs::read_to_string(&marker) else { return Ok(()) };
        let done = found
            .trim()
            .parse::<usize>()
            .ok()
            .and_then(|format| format.checked_sub(1))
            .filter(|done| *done <= migrations.len());
        let Some(done) = done else {
            let (path, found) = (self.path.display(), text::line(&found, 20));
            let message =
                format!("`{path}` is in format {found}, and this Remit reads up to format {}", migrations.len() + 1);
            return Err(problem(message, "upgrade Remit, or set REMIT_HOME to another folder"));
        };
        for (index, migration) in migrations.iter().enumerate().skip(done) {
            migration(&self.path)?;
            write_whole(&marker, format!("{}\n", index + 2).as_bytes())?;
        }
        Ok(())
    }

    /// Makes a folder of the home, which only its owner can enter.
    pub fn folder(&self, name: &str) -> Result<PathBuf> {
        let (folder, format) = (self.path.join(name), self.path.join("format"));
        private_folder(&folder)
            .and_then(
                |()| if format.exists() { Ok(()) } else { write_whole(&format, format!("{FORMAT}\n").as_bytes()) },
            )
            .or_problem(
                format!("can't write to `{}`", self.path.display()),
                "set REMIT_HOME to a folder that you may write",
            )?;
        Ok(folder)
    }

    /// Where compiled components go: `$REMIT_CACHE`, so that several homes can share one, or `cache`.
    pub fn cache(&self) -> Option<PathBuf> {
        match &self.shared_cache {
            Some(path) => private_folder(path).ok().map(|()| path.clone()),
            None => self.folder("cache").ok(),
        }
    }

    /// Where a run's files are.
    pub fn run_folder(&self, id: &RunId) -> PathBuf {
        self.path.join("runs").join(id.as_str())
    }
}

impl Storage for Home {
    fn location(&self) -> String {
        self.path.display().to_string()
    }

    fn create_run(&self, id: RunId) -> Result<Box<dyn RunLock>> {
        self.folder("runs")?;
        let path = self.run_folder(&id);
        DirBuilder::new().mode(0o700).create(&path).with_context(|| format!("can't make `{}`", path.display()))?;
        let run: RunRef = Arc::new(RunFolder { id, path });
        run.lock()
    }

    fn runs(&self) -> Result<Vec<RunRef>> {
        let folder = self.path.join("runs");
        let entries = match fs::read_dir(&folder) {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
                return Ok(Vec::new());
            }
            entries => entries.with_context(|| format!("can't list `{}`", folder.display()))?,
        };
        let run =
            |entry: fs::DirEntry| Some(RunFolder { id: entry.file_name().to_str()?.parse().ok()?, path: entry.path() });
        let mut runs: Vec<_> = entries.flatten().filter_map(run).filter(RunFolder::has_begun).collect();
        runs.sort_by_cached_key(RunFolder::age);
        Ok(runs.into_iter().map(|run| Arc::new(run) as RunRef).collect())
    }

    fn store_component(&self, digest: Digest, bytes: &[u8]) -> Result<()> {
        let path = self.folder("components")?.join(digest.hex());
        if self.component(digest).is_err() {
            return write_whole(&path, bytes);
        }
        // Marks it as in use, for `prune`.
        Ok(File::open(path)?.set_modified(std::time::SystemTime::now())?)
    }

    fn component(&self, digest: Digest) -> Result<Vec<u8>> {
        let path = self.path.join("components").join(digest.hex());
        let read = || {
            let bytes = fs::read(&path)?;
            ensure!(Digest::of(&bytes) == digest, "its bytes have changed");
            Ok(bytes)
        };
        let hint = format!("put the component with that digest at `{}`", path.display());
        read().or_problem(format!("the stored component {digest} can't be used"), hint)
    }
}

fn private_folder(path: &Path) -> Result<()> {
    Ok(DirBuilder::new().recursive(true).mode(0o700).create(path)?)
}

/// Writes a private file that is seen whole or not at all.
fn write_whole(path: &Path, bytes: &[u8]) -> Result<()> {
    let write = || {
        let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
        file.write_all(bytes)?;
        file.as_file().sync_data()?;
        anyhow::Ok(file.persist(path).map(drop)?)
    };
    write().with_context(|| format!("can't write `{}`", path.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_migration_goes_on_from_the_step_that_failed() {
        let folder = tempfile::tempdir().unwrap();
        let home = Home::at(folder.path().to_owned(), &HostEnv::default()).unwrap();
        home.folder("runs").unwrap();
        let rename: Migration = |home| Ok(fs::rename(home.join("runs"), home.join("moved"))?);
        assert!(home.migrate(&[rename, |_| anyhow::bail!("the disk is full")]).is_err());
        home.migrate(&[rename, |_| Ok(())]).unwrap();
        assert!(folder.path().join("moved").exists());
        assert!(home.migrate(&[rename]).unwrap_err().to_string().contains("is in format 3"));
    }
}
