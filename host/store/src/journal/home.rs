//! The home directory: runs, the components that they used, and caches.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use remit_core::types::{Digest, Hint, RunId, problem, text};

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
    /// Another home's compiled components.
    borrowed_cache: Option<PathBuf>,
}

impl Home {
    /// `$REMIT_HOME`, or `remit` in the user's data directory.
    pub fn locate() -> Result<Self> {
        let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let path = variable("REMIT_HOME")
            .or_else(|| Some(variable("XDG_DATA_HOME")?.join("remit")))
            .or_else(|| Some(std::env::home_dir()?.join(".local/share/remit")))
            .ok_or_else(|| problem("Remit has nowhere to keep its runs", "set REMIT_HOME to a folder"))?;
        Self::at(path)
    }

    pub fn at(path: PathBuf) -> Result<Self> {
        let home = Self { path: std::path::absolute(path)?, borrowed_cache: None };
        home.migrate(MIGRATIONS)?;
        Ok(home)
    }

    /// A home for runs that are thrown away, which compiles nothing that this one has.
    pub fn scratch(&self, path: PathBuf) -> Result<Self> {
        Ok(Self { borrowed_cache: self.cache(), ..Self::at(path)? })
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
        match std::env::var_os("REMIT_CACHE").filter(|path| !path.is_empty()).map(PathBuf::from) {
            Some(path) => private_folder(&path).ok().map(|()| path),
            None => self.borrowed_cache.clone().or_else(|| self.folder("cache").ok()),
        }
    }

    pub fn store_component(&self, digest: Digest, bytes: &[u8]) -> Result<()> {
        let path = self.folder("components")?.join(digest.hex());
        if self.component(digest).is_err() {
            return write_whole(&path, bytes);
        }
        // Marks it as in use, for `prune`.
        Ok(File::open(path)?.set_modified(std::time::SystemTime::now())?)
    }

    pub fn component(&self, digest: Digest) -> Result<Vec<u8>> {
        let path = self.path.join("components").join(digest.hex());
        let read = || {
            let bytes = fs::read(&path)?;
            ensure!(Digest::of(&bytes) == digest, "its bytes have changed");
            Ok(bytes)
        };
        let hint = format!("put the component with that digest at `{}`", path.display());
        read().or_problem(format!("the stored component {digest} can't be used"), hint)
    }

    pub fn new_run(&self) -> Result<RunLock> {
        let id = RunId::new(jiff::Timestamp::now(), fastrand::u16(..));
        let dir = RunDir { path: self.folder("runs")?.join(id.as_str()), id };
        DirBuilder::new()
            .mode(0o700)
            .create(&dir.path)
            .with_context(|| format!("can't make `{}`", dir.path.display()))?;
        dir.own()
    }

    /// Every run that has begun, the oldest first.
    pub fn runs(&self) -> Vec<RunDir> {
        let entries = fs::read_dir(self.path.join("runs")).into_iter().flatten().flatten();
        let dir =
            |entry: fs::DirEntry| Some(RunDir { id: entry.file_name().to_str()?.parse().ok()?, path: entry.path() });
        let mut runs: Vec<_> =
            entries.filter_map(dir).filter(|dir| dir.anchor().exists() || dir.journal().exists()).collect();
        // Ids tell only the second.
        runs.sort_by_cached_key(|dir| {
            let second = dir.id.as_str().rsplit_once('-').map(|(second, _)| second.to_owned());
            (second, fs::metadata(dir.path.join("lock")).and_then(|lock| lock.modified()).ok())
        });
        runs
    }

    /// `last`, a run's id, or its start or end where only one run has that.
    pub fn find(&self, name: &str) -> Result<RunDir> {
        let mut runs = self.runs();
        if runs.is_empty() {
            return Err(problem(
                format!("there are no runs in `{}`", self.path.display()),
                "start one with `remit demo` or `remit run`",
            ));
        }
        let name = name.trim();
        if name != "last" {
            runs.retain(|dir| !name.is_empty() && (dir.id.as_str().starts_with(name) || dir.id.salt() == name));
        }
        if name != "last" && runs.len() > 1 {
            let ids = text::list(runs.iter().map(|dir| &dir.id));
            return Err(problem(format!("`{name}` could be any of {ids}"), "give the whole id"));
        }
        runs.pop()
            .ok_or_else(|| problem(format!("no run is called `{}`", text::clip(name, 80)), "`remit runs` lists them"))
    }
}

#[derive(Clone, Debug)]
pub struct RunDir {
    pub id: RunId,
    pub path: PathBuf,
}

/// The one process that may write to a run. The system frees the lock when that process dies.
pub struct RunLock {
    pub dir: RunDir,
    _lock: File,
}

impl RunDir {
    pub(super) fn journal(&self) -> PathBuf {
        self.path.join("journal.db")
    }

    pub(super) fn anchor(&self) -> PathBuf {
        self.path.join("anchor")
    }

    pub fn git(&self) -> PathBuf {
        self.path.join("git")
    }

    /// `None` while another process owns the run.
    pub fn try_own(&self) -> Result<Option<RunLock>> {
        let lock = File::options().append(true).create(true).mode(0o600).open(self.path.join("lock"))?;
        match lock.try_lock() {
            Ok(()) => Ok(Some(RunLock { dir: self.clone(), _lock: lock })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error.into()),
        }
    }

    pub fn own(&self) -> Result<RunLock> {
        // `is_live` holds the lock for an instant.
        for _ in 0..10 {
            if let Some(owner) = self.try_own()? {
                return Ok(owner);
            }
            std::thread::sleep(std::time::Duration::from_millis(20));
        }
        let hint = format!("follow it with `remit log {0}`, or stop it with `remit cancel {0}`", self.id);
        Err(problem(format!("another process is running {}", self.id), hint))
    }

    pub fn is_live(&self) -> bool {
        matches!(self.try_own(), Ok(None))
    }
}

impl RunLock {
    pub fn remove(self) -> Result<()> {
        match fs::remove_dir_all(&self.dir.path) {
            Err(error) if error.kind() != ErrorKind::NotFound => Err(error.into()),
            _ => Ok(()),
        }
    }
}

fn private_folder(path: &Path) -> Result<()> {
    Ok(DirBuilder::new().recursive(true).mode(0o700).create(path)?)
}

/// Writes a private file that is seen whole or not at all.
pub(super) fn write_whole(path: &Path, bytes: &[u8]) -> Result<()> {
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
        let home = Home::at(folder.path().to_owned()).unwrap();
        home.folder("runs").unwrap();
        let rename: Migration = |home| Ok(fs::rename(home.join("runs"), home.join("moved"))?);
        assert!(home.migrate(&[rename, |_| anyhow::bail!("the disk is full")]).is_err());
        home.migrate(&[rename, |_| Ok(())]).unwrap();
        assert!(folder.path().join("moved").exists());
        assert!(home.migrate(&[rename]).unwrap_err().to_string().contains("is in format 3"));
    }
}
