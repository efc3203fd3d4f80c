//! The home: the folder in which Remit keeps runs, the components that they used, and caches.

mod named_digests;
mod run_folder;
mod sqlite;
mod texts;

use std::collections::BTreeSet;
use std::fs::{self, DirBuilder, File};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use remit_core::env::HostEnv;
use remit_core::types::{Digest, Hint, RunId, problem, text};

use self::run_folder::RunFolder;
pub use self::texts::{ExtractedText, TextCache};
use crate::files;
use crate::storage::{RunLock, RunRef, Storage, StoredRun};

/// Takes a home from one format to the next. It must be safe to repeat after an interruption. It must not rewrite
/// journals, because their anchors would no longer match, so each journal keeps its own format.
type Migration = fn(&Path) -> Result<()>;
const MIGRATIONS: &[Migration] = &[];
/// The current format. The first is 1, and each migration adds one.
const FORMAT: usize = MIGRATIONS.len() + 1;

/// The permissions of the home's folders and files, which only their owner may use.
const PRIVATE_FOLDER: u32 = 0o700;
const PRIVATE_FILE: u32 = 0o600;

/// The folder of build caches, and of the environments that `[setup]` made.
pub const BUILDS: &str = "builds";

/// The [`Storage`] that keeps everything in one folder on this machine.
#[derive(Clone, Debug)]
pub struct Home {
    pub path: PathBuf,
    /// Where compiled components go, if not in the home itself.
    shared_cache: Option<PathBuf>,
}

impl Home {
    /// Opens `$REMIT_HOME`, or `remit` in the user's data directory.
    pub fn locate(env: &HostEnv) -> Result<Self> {
        let path = env
            .path("REMIT_HOME")
            .or_else(|| Some(env.path("XDG_DATA_HOME")?.join("remit")))
            .or_else(|| Some(env.user_home()?.join(".local/share/remit")))
            .ok_or_else(|| problem("Remit has nowhere to keep its runs", "set REMIT_HOME to a folder"))?;
        Self::at(path, env)
    }

    /// Opens the home at `path`, and migrates it if it is in an older format.
    pub fn at(path: PathBuf, env: &HostEnv) -> Result<Self> {
        let home = Self { path: std::path::absolute(path)?, shared_cache: env.path("REMIT_CACHE") };
        home.migrate(MIGRATIONS)?;
        Ok(home)
    }

    /// Returns a home for throwaway runs. It shares this home's cache, so nothing is compiled twice.
    pub fn scratch(&self, path: PathBuf) -> Result<Self> {
        Ok(Self { shared_cache: self.cache(), path: std::path::absolute(path)? })
    }

    /// Runs the migrations that this home has not had yet.
    fn migrate(&self, migrations: &[Migration]) -> Result<()> {
        let format_file = self.path.join("format");
        let contents = files::unless_missing(fs::read_to_string(&format_file)).or_problem(
            format_args!("can't read `{}`", format_file.display()),
            "set REMIT_HOME to a folder that you may read and write",
        )?;
        // A home that has never been written to has no format.
        let Some(contents) = contents else { return Ok(()) };
        let latest = migrations.len() + 1;
        let Some(mut format) = contents.trim().parse::<usize>().ok().filter(|format| (1..=latest).contains(format))
        else {
            let message = format!(
                "`{}` is in format {}, and this Remit reads up to format {latest}",
                self.path.display(),
                text::one_line(&contents, 20)
            );
            return Err(problem(message, "upgrade Remit, or set REMIT_HOME to another folder"));
        };
        for migration in &migrations[format - 1..] {
            migration(&self.path)?;
            format += 1;
            write_atomically(&format_file, format!("{format}\n").as_bytes())?;
        }
        Ok(())
    }

    /// Creates a private folder in the home if it is missing, and returns its path.
    pub fn create_folder(&self, name: &str) -> Result<PathBuf> {
        let folder = self.path.join(name);
        create_private_folder(&folder).and_then(|()| self.record_format_if_new()).or_problem(
            format!("can't write to `{}`", self.path.display()),
            "set REMIT_HOME to a folder that you may write",
        )?;
        Ok(folder)
    }

    fn record_format_if_new(&self) -> Result<()> {
        let format_file = self.path.join("format");
        if !format_file.exists() {
            write_atomically(&format_file, format!("{FORMAT}\n").as_bytes())?;
        }
        Ok(())
    }

    /// The folder for compiled components: `$REMIT_CACHE`, which several homes can share, or the home's `cache`. It is
    /// `None` if the folder can't be created.
    pub fn cache(&self) -> Option<PathBuf> {
        match &self.shared_cache {
            Some(path) => create_private_folder(path).ok().map(|()| path.clone()),
            None => self.create_folder("cache").ok(),
        }
    }

    /// The folder that holds a run's files.
    pub fn run_folder(&self, id: &RunId) -> PathBuf {
        self.path.join("runs").join(id.as_str())
    }
}

impl Storage for Home {
    fn location(&self) -> String {
        self.path.display().to_string()
    }

    fn create_run(&self, id: RunId) -> Result<Box<dyn RunLock>> {
        self.create_folder("runs")?;
        let run = RunFolder { path: self.run_folder(&id), id };
        // A server or an import tries an id again if it was killed while it made that run.
        if run.path.exists() && (!run.has_begun() || run.is_empty()) {
            (&run as &dyn StoredRun).lock()?.remove()?;
        }
        DirBuilder::new()
            .mode(PRIVATE_FOLDER)
            .create(&run.path)
            .with_context(|| format!("can't make `{}`", run.path.display()))?;
        (&run as &dyn StoredRun).lock()
    }

    fn run(&self, id: &RunId) -> Result<Option<RunRef>> {
        let run = RunFolder { id: id.clone(), path: self.run_folder(id) };
        Ok(run.has_begun().then(|| Arc::new(run) as RunRef))
    }

    fn runs(&self) -> Result<Vec<RunRef>> {
        let folder = self.path.join("runs");
        let entries = match fs::read_dir(&folder) {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
                return Ok(Vec::new());
            }
            entries => entries.with_context(|| format!("can't list `{}`", folder.display()))?,
        };
        let to_run = |entry: fs::DirEntry| {
            let id = entry.file_name().to_str()?.parse().ok()?;
            Some(RunFolder { id, path: entry.path() })
        };
        let mut runs: Vec<_> = entries.flatten().filter_map(to_run).collect();
        runs.retain(|run| run.has_begun() && !run.is_empty());
        runs.sort_by_cached_key(RunFolder::start_order);
        Ok(runs.into_iter().map(|run| Arc::new(run) as RunRef).collect())
    }

    fn store_component(&self, digest: Digest, bytes: &[u8]) -> Result<()> {
        let path = self.create_folder("components")?.join(digest.hex());
        if self.component(digest).is_err() {
            return write_atomically(&path, bytes);
        }
        // A recent modification time tells `remit prune` that the component is in use.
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

    fn remove_unused(&self, components_in_use: &BTreeSet<Digest>, grace: Duration) -> Result<usize> {
        self.remove_unused_files(components_in_use, grace)
    }
}

fn create_private_folder(path: &Path) -> Result<()> {
    Ok(DirBuilder::new().recursive(true).mode(PRIVATE_FOLDER).create(path)?)
}

/// Writes a private file. Readers see either all of the new content or none of it.
pub(crate) fn write_atomically(path: &Path, bytes: &[u8]) -> Result<()> {
    let write = || {
        let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
        file.write_all(bytes)?;
        file.as_file().sync_data()?;
        file.persist(path)?;
        anyhow::Ok(())
    };
    write().with_context(|| format!("can't write `{}`", path.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_migration_resumes_from_the_step_that_failed() {
        let folder = tempfile::tempdir().unwrap();
        let home = Home::at(folder.path().to_owned(), &HostEnv::default()).unwrap();
        home.create_folder("runs").unwrap();
        let rename: Migration = |home| Ok(fs::rename(home.join("runs"), home.join("moved"))?);
        assert!(home.migrate(&[rename, |_| anyhow::bail!("the disk is full")]).is_err());
        home.migrate(&[rename, |_| Ok(())]).unwrap();
        assert!(folder.path().join("moved").exists());
        assert!(home.migrate(&[rename]).unwrap_err().to_string().contains("is in format 3"));
    }
}
