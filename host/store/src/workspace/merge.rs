//! Merges a change into a newer head.

use anyhow::Result;
use git2::{IndexConflict, IndexEntry, MergeFileOptions, MergeOptions};
use remit_core::types::ObjectId;

use super::{File, Mode, Workspace, id, oid};

/// The stage of an index entry that has no conflict.
const MERGED_STAGE: i32 = 0;

/// The result of a merge.
pub struct Merged {
    /// The merged tree. It has conflict markers wherever both sides changed the same lines.
    pub tree: ObjectId,
    /// The paths that conflict.
    pub conflicts: Vec<String>,
}

impl Workspace {
    /// Applies the difference between the commits `base` and `change` to the commit `head`.
    pub fn merge(&self, base: ObjectId, change: ObjectId, head: ObjectId) -> Result<Merged> {
        self.merge_trees(self.tree_of(base)?, self.tree_of(change)?, self.tree_of(head)?)
    }

    /// Like [`Self::merge`], but an edit follows a file that the other side has renamed, as in `git merge`.
    pub fn merge_following_renames(&self, base: ObjectId, change: ObjectId, head: ObjectId) -> Result<Merged> {
        let trees = [self.tree_of(base)?, self.tree_of(head)?, self.tree_of(change)?];
        let clean = self.with(|repository| {
            let [base, head, change] = trees.map(|tree| anyhow::Ok(repository.find_tree(oid(tree)?)?));
            let mut index = repository.merge_trees(&base?, &head?, &change?, None)?;
            Ok(if index.has_conflicts() { None } else { Some(id(index.write_tree_to(repository)?)) })
        })?;
        match clean {
            Some(tree) => Ok(Merged { tree, conflicts: Vec::new() }),
            None => self.merge(base, change, head),
        }
    }

    /// Like [`Self::merge`], for trees.
    pub fn merge_trees(&self, base: ObjectId, change: ObjectId, head: ObjectId) -> Result<Merged> {
        if base == head {
            return Ok(Merged { tree: change, conflicts: Vec::new() });
        }
        let mut removed = Vec::new();
        let mut written = Vec::new();
        let mut conflicts = Vec::new();
        let deltas = self.deltas(base, change)?;
        self.with(|repository| {
            let tree = |tree| anyhow::Ok(repository.find_tree(oid(tree)?)?);
            let index = repository.merge_trees(
                &tree(base)?,
                &tree(head)?,
                &tree(change)?,
                Some(MergeOptions::new().find_renames(false)),
            )?;
            for conflict in index.conflicts()? {
                let conflict = conflict?;
                if let Some(entry) = conflict.their.as_ref().or(conflict.our.as_ref()).or(conflict.ancestor.as_ref()) {
                    conflicts.push(path_of(entry));
                }
                // If the conflict can't be shown with markers, the head's version stays.
                if let Some(ours) = &conflict.our
                    && let Some(marked) = self.text_with_markers(&conflict)
                {
                    written.push(File { object: id(repository.blob(&marked)?), ..file_of(ours) });
                }
            }
            for delta in deltas.iter().filter(|delta| !conflicts.contains(&delta.name())) {
                match index.get_path(&delta.path, MERGED_STAGE) {
                    Some(entry) => written.push(file_of(&entry)),
                    None => removed.push(delta.name()),
                }
            }
            Ok(())
        })?;
        Ok(Merged { tree: self.edit(head, &removed, &written)?, conflicts })
    }

    /// Merges the two sides of a conflict into one text with conflict markers. Returns `None` if that isn't possible,
    /// as when one side removed the file, or it is a link, binary or too large.
    fn text_with_markers(&self, conflict: &IndexConflict) -> Option<Vec<u8>> {
        let ours = conflict.our.as_ref()?;
        let theirs = conflict.their.as_ref()?;
        if !file_of(ours).mode.is_file() {
            return None;
        }
        let read = |entry: &IndexEntry| self.blob(id(entry.id)).ok();
        let ancestor = match &conflict.ancestor {
            Some(ancestor) => read(ancestor)?,
            None => Vec::new(),
        };
        let marked = merge_texts(&ancestor, &read(ours)?, &read(theirs)?).ok()?;
        (!marked.is_empty()).then_some(marked)
    }
}

fn path_of(entry: &IndexEntry) -> String {
    String::from_utf8_lossy(&entry.path).into_owned()
}

fn file_of(entry: &IndexEntry) -> File {
    File { path: path_of(entry), object: id(entry.id), mode: Mode::from_bits(entry.mode as i32) }
}

fn merge_texts(ancestor: &[u8], head: &[u8], draft: &[u8]) -> Result<Vec<u8>> {
    let input = |bytes| {
        let mut input = git2::MergeFileInput::new();
        input.content(bytes);
        input
    };
    let mut options = MergeFileOptions::new();
    options.our_label("head").their_label("draft");
    Ok(git2::merge_file(&input(ancestor), &input(head), &input(draft), Some(&mut options))?.content().to_vec())
}
