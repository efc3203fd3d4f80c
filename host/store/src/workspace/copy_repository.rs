//! A repository for a copy, as tests may call git. It holds the copy's files, and none of the user's history.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::Result;
use git2::{IndexTime, Oid, Repository, Signature, Time};
use remit_core::types::ObjectId;

use super::{Workspace, oid, publish};

/// A copy is seen through a mount, where a file keeps only its size and its time. Some tools insist on a remote,
/// and the user's own may hold a token.
const CONFIG: &str = "[core]
repositoryformatversion = 0
bare = false
checkStat = minimal
trustctime = false
[remote \"origin\"]
url = https://remit.invalid/copy.git
";
/// 2020-01-01, so that one tree always makes one commit.
const COMMITTED: i64 = 1_577_836_800;

pub struct CopyRepository {
    repository: Repository,
    tree: Oid,
}

impl Workspace {
    /// Writes all of a tree into a new folder of objects.
    pub fn pack(&self, tree: ObjectId, objects: &Path) -> Result<()> {
        fs::create_dir(objects.join("pack"))?;
        self.with(|repository| {
            let mut builder = repository.packbuilder()?;
            builder.set_threads(0);
            builder.insert_tree(oid(tree)?)?;
            Ok(builder.write(&objects.join("pack"), 0o444)?)
        })
    }

    /// Makes `folder` a repository whose one commit is `tree`. It borrows what it can from `objects`.
    pub fn copy_repository(
        &self,
        folder: &Path,
        tree: ObjectId,
        objects: &Path,
        untracked: &[String],
    ) -> Result<CopyRepository> {
        ["objects/info", "refs/heads", "info"].iter().try_for_each(|name| fs::create_dir_all(folder.join(name)))?;
        fs::write(folder.join("HEAD"), "ref: refs/heads/main\n")?;
        fs::write(folder.join("config"), CONFIG)?;
        fs::write(folder.join("objects/info/alternates"), objects.as_os_str().as_bytes())?;
        fs::write(folder.join("info/exclude"), untracked.iter().map(|path| format!("/{path}\n")).collect::<String>())?;
        let (repository, tree) = (Repository::open_bare(folder)?, oid(tree)?);
        self.with(|ours| publish::copy(ours, &repository, tree))?;
        let by = Signature::new("Remit", "remit@localhost", &Time::new(COMMITTED, 0))?;
        let commit = repository.commit(None, &by, &by, "The files under test\n", &repository.find_tree(tree)?, &[])?;
        fs::write(folder.join("refs/heads/main"), format!("{commit}\n"))?;
        Ok(CopyRepository { repository, tree })
    }
}

impl CopyRepository {
    /// With each file's size and time, so that git finds nothing changed.
    pub fn write_index(&self, size_and_time: impl Fn(&Path) -> Option<(u64, SystemTime)>) -> Result<()> {
        let mut index = git2::Index::open(&self.repository.path().join("index"))?;
        index.read_tree(&self.repository.find_tree(self.tree)?)?;
        for mut entry in index.iter().collect::<Vec<_>>() {
            let Some((size, time)) = size_and_time(Path::new(OsStr::from_bytes(&entry.path))) else { continue };
            let time = time.duration_since(UNIX_EPOCH)?;
            (entry.file_size, entry.mtime) = (size as u32, IndexTime::new(time.as_secs() as i32, time.subsec_nanos()));
            index.add(&entry)?;
        }
        Ok(index.write()?)
    }
}
