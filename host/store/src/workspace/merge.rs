//! Carrying a change over to a newer head.

use anyhow::Result;
use git2::{IndexEntry, MergeFileOptions, MergeOptions};
use remit_core::types::ObjectId;

use super::{File, Mode, Workspace, id, oid};

pub struct Merged {
    /// Where both sides changed the same lines, it holds conflict markers.
    pub tree: ObjectId,
    pub conflicts: Vec<String>,
}

impl Workspace {
    /// Applies the difference between the commits `base` and `change` to the commit `head`.
    pub fn merge(&self, base: ObjectId, change: ObjectId, head: ObjectId) -> Result<Merged> {
        let [base, change, head] = [self.tree_of(base)?, self.tree_of(change)?, self.tree_of(head)?];
        if base == head {
            return Ok(Merged { tree: change, conflicts: Vec::new() });
        }
        let (mut gone, mut files, mut conflicts) = (Vec::new(), Vec::new(), Vec::new());
        let deltas = self.deltas(base, change)?;
        self.with(|repository| {
            let tree = |tree| anyhow::Ok(repository.find_tree(oid(tree)?)?);
            let index = repository.merge_trees(
                &tree(base)?,
                &tree(head)?,
                &tree(change)?,
                Some(MergeOptions::new().find_renames(false)),
            )?;
            let path = |entry: &IndexEntry| String::from_utf8_lossy(&entry.path).into_owned();
            let file = |entry: &IndexEntry| File {
                path: path(entry),
                object: id(entry.id),
                mode: Mode::of(entry.mode as i32),
            };
            for conflict in index.conflicts()? {
                let git2::IndexConflict { ancestor, our, their } = conflict?;
                conflicts.extend(their.as_ref().or(our.as_ref()).or(ancestor.as_ref()).map(path));
                // Without two texts to mark, the head's version stays.
                if let (Some(ours), Some(theirs)) = (&our, &their) {
                    let content =
                        |entry: Option<&IndexEntry>| entry.map_or(Ok(Vec::new()), |entry| self.blob(id(entry.id)));
                    let marked = content(ancestor.as_ref())
                        .and_then(|old| mark(&old, &content(Some(ours))?, &content(Some(theirs))?));
                    if let Some(marked) = marked.ok().filter(|marked| !marked.is_empty() && file(ours).mode.is_file()) {
                        files.push(File { object: id(repository.blob(&marked)?), ..file(ours) });
                    }
                }
            }
            for delta in deltas.iter().filter(|delta| !conflicts.contains(&delta.name())) {
                match index.get_path(&delta.path, 0) {
                    Some(entry) => files.push(file(&entry)),
                    None => gone.push(delta.name()),
                }
            }
            Ok(())
        })?;
        Ok(Merged { tree: self.edit(head, &gone, &files)?, conflicts })
    }
}

fn mark(old: &[u8], head: &[u8], draft: &[u8]) -> Result<Vec<u8>> {
    let input = |bytes| {
        let mut input = git2::MergeFileInput::new();
        input.content(bytes);
        input
    };
    let mut options = MergeFileOptions::new();
    options.our_label("head").their_label("draft");
    Ok(git2::merge_file(&input(old), &input(head), &input(draft), Some(&mut options))?.content().to_vec())
}
