//! Publishes a run's commits as a branch, and its statement as a note. This is the only code that writes to the user's
//! repository (guarantee 9).

use std::path::Path;

use anyhow::{Context, Result, bail};
use git2::{BranchType, ConfigLevel, ErrorCode, ObjectType, Oid, Repository, Signature, Time};
use remit_core::proof::NOTES_REF;
use remit_core::types::ObjectId;

use super::ref_turn::RefTurn;
use super::{Authorship, Mode, Workspace, checkout, id, oid};

/// The files in which git names the branch of a work tree whose `HEAD` is detached for a rebase or a bisection.
const DETACHED_FROM: [&str; 3] = ["rebase-merge/head-name", "rebase-apply/head-name", "BISECT_START"];

/// What came of putting a branch at a commit.
pub enum Moved {
    /// The branch is at this commit.
    To(ObjectId),
    /// A branch that was to be created exists.
    Taken,
    Deleted,
    /// The branch is not at the commit that it was to be moved from.
    Elsewhere,
    CheckedOut,
}

impl Workspace {
    /// Creates a branch whose name Remit chose, and returns its final name and its commit.
    pub fn publish(&self, root: &Path, commit: ObjectId, branch: &str, run_marker: &str) -> Result<(String, ObjectId)> {
        // Git can't create `remit/x` if there is a branch called `remit`.
        let prefix_is_taken = branch_in_the_way(&open(root)?, branch)?.is_some_and(|other| other != branch);
        let branch = if prefix_is_taken { branch.replace('/', "-") } else { branch.to_owned() };
        match self.set_branch(root, &branch, None, commit, run_marker)? {
            Moved::To(commit) => Ok((branch, commit)),
            _ => bail!("the branch `{branch}` already exists"),
        }
    }

    /// Puts `branch` at `commit` in the repository at `root`. It must be at `from` now, or else must not exist.
    ///
    /// A resumed run may have published already. So the branch is accepted as it is if it has the same tree, and its
    /// commit message contains `run_marker`.
    pub fn set_branch(
        &self,
        root: &Path,
        branch: &str,
        from: Option<ObjectId>,
        commit: ObjectId,
        run_marker: &str,
    ) -> Result<Moved> {
        let target = self.open_to_write(root)?;
        let reference = format!("refs/heads/{branch}");
        let _turn = RefTurn::take(target.commondir(), &reference)?;
        let existing = target.find_reference(&reference).and_then(|found| found.peel_to_commit()).ok();
        if let Some(existing) = &existing
            && id(existing.tree_id()) == self.tree_of(commit)?
            && String::from_utf8_lossy(existing.message_bytes()).contains(run_marker)
        {
            return Ok(Moved::To(id(existing.id())));
        }
        match (from, existing) {
            (None, _) if branch_in_the_way(&target, branch)?.is_some() => return Ok(Moved::Taken),
            (Some(_), None) => return Ok(Moved::Deleted),
            (Some(from), Some(existing)) if id(existing.id()) != from => return Ok(Moved::Elsewhere),
            _ if is_checked_out(&target, branch)? => return Ok(Moved::CheckedOut),
            _ => {}
        }
        self.with(|source| copy_missing_objects(source, &target, oid(commit)?))?;
        sync_new_folders(&target, "objects")?;
        // Git checks the branch again as it writes, in case someone has just changed it.
        let written = match from {
            Some(from) => target.reference_matching(&reference, oid(commit)?, true, oid(from)?, "remit: follow up"),
            None => target.reference(&reference, oid(commit)?, false, "remit: publish"),
        };
        match written {
            Ok(_) => sync_new_folders(&target, &reference).map(|()| Moved::To(commit)),
            Err(error) if error.code() == ErrorCode::Exists => Ok(Moved::Taken),
            Err(error) if error.code() == ErrorCode::Modified => Ok(Moved::Elsewhere),
            Err(error) => Err(error.into()),
        }
    }

    /// Gives Remit's own clone at `root` a branch that the run made in another machine's clone.
    pub fn mirror_branch(&self, root: &Path, branch: &str, commit: ObjectId) -> Result<()> {
        let target = self.open_to_write(root)?;
        self.with(|source| copy_missing_objects(source, &target, oid(commit)?))?;
        let reference = format!("refs/heads/{branch}");
        let _turn = RefTurn::take(target.commondir(), &reference)?;
        target.reference(&reference, oid(commit)?, true, "remit: mirror")?;
        Ok(())
    }

    /// Stores with the run the statement that `commit` has in the repository at `root`, and returns its blob.
    pub fn store_note_of(&self, root: &Path, commit: ObjectId) -> Result<Option<ObjectId>> {
        match open(root)?.find_note(Some(NOTES_REF), oid(commit)?) {
            Err(error) if error.code() == ErrorCode::NotFound => Ok(None),
            note => self.store_blob(note?.message_bytes()).map(Some),
        }
    }

    /// Attaches a signed statement to `commit` in the repository at `root`. Do this before a branch points to it.
    pub fn publish_note(&self, root: &Path, commit: ObjectId, note: &str, by: &Authorship) -> Result<()> {
        let target = self.open_to_write(root)?;
        self.with(|source| copy_missing_objects(source, &target, oid(commit)?))?;
        // Runs that end together take turns, so that neither note replaces the other.
        let _turn = RefTurn::take(target.commondir(), NOTES_REF)?;
        let author = Signature::new(&by.name, &by.email, &Time::new(by.at / 1000, 0))?;
        target.note(&author, &author, Some(NOTES_REF), oid(commit)?, &format!("{note}\n"), true)?;
        sync_new_folders(&target, NOTES_REF)
    }

    /// Opens the repository at `root` so that each object and reference is synced as it is written. Syncing the whole
    /// file system instead could take seconds, on a machine that is busy with other files.
    fn open_to_write(&self, root: &Path) -> Result<Repository> {
        // libgit2 takes a setting only from a file, and the user's own must not be changed.
        let settings = self.path.join("publishing.config");
        std::fs::write(&settings, "[core]\nfsyncObjectFiles = true\n")?;
        let target = open(root)?;
        target.config()?.add_file(&settings, ConfigLevel::App, true)?;
        Ok(target)
    }
}

/// libgit2 syncs each file and its own folder, but not the folders above, in which it may have made that folder.
fn sync_new_folders(repository: &Repository, path: &str) -> Result<()> {
    for folder in Path::new(path).ancestors().map(|folder| repository.commondir().join(folder)) {
        if folder.is_dir() {
            std::fs::File::open(folder)?.sync_all()?;
        }
    }
    Ok(())
}

fn open(root: &Path) -> Result<Repository> {
    checkout::open_at(root).with_context(|| format!("can't open the repository at `{}`", root.display()))
}

/// A branch that keeps git from creating `name`: one of the same name, or one such as `a` or `a/b/c` for `a/b`.
pub(super) fn branch_in_the_way(repository: &Repository, name: &str) -> Result<Option<String>> {
    for branch in repository.branches(Some(BranchType::Local))? {
        let other = String::from_utf8_lossy(branch?.0.name_bytes()?).into_owned();
        if Path::new(name).starts_with(&other) || Path::new(&other).starts_with(name) {
            return Ok(Some(other));
        }
    }
    Ok(None)
}

/// Whether any of the repository's work trees is on this branch.
fn is_checked_out(repository: &Repository, branch: &str) -> Result<bool> {
    let common = repository.commondir();
    let mut git_folders = Vec::new();
    if !Repository::open_bare(common)?.config()?.get_bool("core.bare").unwrap_or(false) {
        git_folders.push(common.to_owned());
    }
    git_folders.extend(common.join("worktrees").read_dir().into_iter().flatten().flatten().map(|entry| entry.path()));
    let names_branch = |file: std::path::PathBuf| {
        let text = std::fs::read_to_string(file).unwrap_or_default();
        text.trim().trim_start_matches("ref: ").trim_start_matches("refs/heads/") == branch
    };
    let files =
        git_folders.iter().flat_map(|folder| DETACHED_FROM.iter().chain(&["HEAD"]).map(|name| folder.join(name)));
    Ok(files.into_iter().any(names_branch))
}

/// How far the copying of an object has come.
#[derive(PartialEq)]
enum Step {
    /// The objects that it refers to must be copied first.
    CopyChildren,
    Write,
}

/// Copies `root` and every object that it refers to, unless `target` has them already. Each object is written after
/// all of its children, so an interrupted copy leaves no dangling reference.
pub(super) fn copy_missing_objects(source: &Repository, target: &Repository, root: Oid) -> Result<()> {
    let source_objects = source.odb()?;
    let target_objects = target.odb()?;
    let mut stack = vec![(root, Step::CopyChildren)];
    while let Some((object, step)) = stack.pop() {
        if target_objects.exists(object) {
            continue;
        }
        let raw = source_objects.read(object)?;
        if step == Step::Write || raw.kind() == ObjectType::Blob {
            target_objects.write(raw.kind(), raw.data())?;
            continue;
        }
        stack.push((object, Step::Write));
        if raw.kind() == ObjectType::Commit {
            let commit = source.find_commit(object)?;
            stack.extend(commit.parent_ids().chain([commit.tree_id()]).map(|child| (child, Step::CopyChildren)));
        } else {
            // A submodule's commit is in another repository.
            let tree = source.find_tree(object)?;
            let children = tree.iter().filter(|entry| entry.filemode() != Mode::Submodule as i32);
            stack.extend(children.map(|entry| (entry.id(), Step::CopyChildren)));
        }
    }
    Ok(())
}
