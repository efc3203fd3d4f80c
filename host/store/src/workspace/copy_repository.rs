//! Gives a copy of the code its own git repository, because tests may call git. The repository holds the copy's files
//! and none of the user's history.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::Result;
use git2::{IndexTime, Oid, Repository, Signature, Time};
use remit_core::types::ObjectId;

use super::checkout::{DEFAULT_EMAIL, DEFAULT_NAME};
use super::{Workspace, oid, publish};

/// Commands see the copy through a mount, which preserves only a file's size and modification time, so git must compare
/// nothing else. The remote is a dummy: some tools insist on having one, and the user's URL may contain a token.
const CONFIG: &str = "[core]
repositoryformatversion = 0
bare = false
checkStat = minimal
trustctime = false
[remote \"origin\"]
url = https://remit.invalid/copy.git
";
/// 2020-01-01. The time is fixed so that the same tree always gives the same commit.
const COMMIT_TIME: i64 = 1_577_836_800;

/// The git repository of one copy of the code.
pub struct CopyRepository {
    repository: Repository,
    tree: Oid,
}

impl Workspace {
    /// Writes a tree and everything in it as a pack, in the new object folder `objects`.
    pub fn pack(&self, tree: ObjectId, objects: &Path) -> Result<()> {
        const READ_ONLY: u32 = 0o444;
        fs::create_dir(objects.join("pack"))?;
        self.with(|repository| {
            let mut builder = repository.packbuilder()?;
            // Zero means one thread for each core.
            builder.set_threads(0);
            builder.insert_tree(oid(tree)?)?;
            Ok(builder.write(&objects.join("pack"), READ_ONLY)?)
        })
    }

    /// Makes `folder` a git folder with a single commit of `tree`. It borrows the objects that are in `objects`, and
    /// ignores the paths in `untracked`.
    pub fn create_copy_repository(
        &self,
        folder: &Path,
        tree: ObjectId,
        objects: &Path,
        untracked: &[String],
    ) -> Result<CopyRepository> {
        for name in ["objects/info", "refs/heads", "info"] {
            fs::create_dir_all(folder.join(name))?;
        }
        fs::write(folder.join("HEAD"), "ref: refs/heads/main\n")?;
        fs::write(folder.join("config"), CONFIG)?;
        fs::write(folder.join("objects/info/alternates"), objects.as_os_str().as_bytes())?;
        fs::write(folder.join("info/exclude"), untracked.iter().map(|path| format!("/{path}\n")).collect::<String>())?;
        let repository = Repository::open_bare(folder)?;
        let tree = oid(tree)?;
        self.with(|source| publish::copy_missing_objects(source, &repository, tree))?;
        let by = Signature::new(DEFAULT_NAME, DEFAULT_EMAIL, &Time::new(COMMIT_TIME, 0))?;
        let commit = repository.commit(None, &by, &by, "The files under test\n", &repository.find_tree(tree)?, &[])?;
        fs::write(folder.join("refs/heads/main"), format!("{commit}\n"))?;
        Ok(CopyRepository { repository, tree })
    }
}

impl CopyRepository {
    /// Writes the index with each file's size and modification time, so that git sees no changes.
    pub fn write_index(&self, size_and_time: impl Fn(&Path) -> Option<(u64, SystemTime)>) -> Result<()> {
        let mut index = git2::Index::open(&self.repository.path().join("index"))?;
        index.read_tree(&self.repository.find_tree(self.tree)?)?;
        for mut entry in index.iter().collect::<Vec<_>>() {
            let Some((size, time)) = size_and_time(Path::new(OsStr::from_bytes(&entry.path))) else { continue };
            let time = time.duration_since(UNIX_EPOCH)?;
            entry.file_size = size as u32;
            entry.mtime = IndexTime::new(time.as_secs() as i32, time.subsec_nanos());
            index.add(&entry)?;
        }
        Ok(index.write()?)
    }
}
