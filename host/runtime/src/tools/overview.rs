//! What a model is told about a repository before it starts: its files, and its `AGENTS.md`.

use std::collections::BTreeMap;

use anyhow::Result;
use remit_core::types::{FileText, Refusal, text};

use super::context::AgentContext;

/// The most lines in an overview.
const MAX_ENTRIES: usize = 300;
const GUIDANCE_FILE: &str = "AGENTS.md";
/// How many of those files are given in full, and how many are named.
const MAX_QUOTED: usize = 4;
const MAX_NAMED: usize = 50;
const MAX_QUOTED_BYTES: usize = 16_000;

impl AgentContext {
    /// Lists the paths that match a glob. If there are too many, lists their folders with a count for each.
    pub(super) async fn overview(&self, glob: &str) -> Result<String> {
        let mut paths: Vec<String> = Vec::new();
        loop {
            let page = self.list_files(glob, paths.last().map(String::as_str)).await?;
            paths.extend(page.paths);
            if !page.truncated {
                break;
            }
        }
        // Use the most detailed listing that is short enough.
        let mut listings = [usize::MAX, 3, 2, 1].into_iter().map(|depth| fold(&paths, depth));
        let counts = listings.find(|counts| counts.len() <= MAX_ENTRIES).unwrap_or_else(|| fold(&paths, 0));
        let lines = counts.iter().take(MAX_ENTRIES).map(|(path, count)| {
            if path.ends_with('/') { format!("{path} ({count} files)\n") } else { format!("{path}\n") }
        });
        Ok(format!("{}{} files in all", lines.collect::<String>(), paths.len()))
    }

    /// The repository's instructions for agents, the outermost first.
    pub(super) async fn guidance(&self) -> Result<String> {
        // A change must not be judged by instructions that it, or another change of its run, wrote.
        let is_judging = self.assignment.brief.subject.is_some();
        let tree = if is_judging { self.workspace().tree_of(self.run.header.info.base)? } else { self.view };
        let files = self.workspace().read_in_turn(move |workspace| workspace.files(tree)).await?;
        let mut paths: Vec<_> = files.iter().map(|file| file.path.as_str()).collect();
        paths.retain(|path| path.rsplit('/').next() == Some(GUIDANCE_FILE) && self.grant.readable.allows(path));
        paths.sort_by_key(|path| path.len());

        let mut guidance = String::new();
        for path in paths.iter().take(MAX_QUOTED) {
            match self.file_in(tree, path).await {
                Ok((.., bytes)) => {
                    let content = String::from_utf8_lossy(&FileText::decode(&bytes).utf8).into_owned();
                    guidance += &format!("From {path}:\n{}\n", text::head_and_tail(&content, MAX_QUOTED_BYTES));
                }
                Err(error) => guidance += &format!("{path} can't be read: {}\n", error.downcast::<Refusal>()?),
            }
        }
        for path in paths.iter().take(MAX_NAMED).skip(MAX_QUOTED) {
            let advice = if is_judging {
                "with `read_base`, if the change is in its folder"
            } else {
                "before you work in its folder"
            };
            guidance += &format!("Read {path} {advice}.\n");
        }
        if paths.len() > MAX_NAMED {
            let more = text::count(paths.len() - MAX_NAMED, "more folder");
            guidance += &format!("Look for an {GUIDANCE_FILE} in any other folder too, as there is one in {more}.\n");
        }
        Ok(guidance)
    }
}

/// Counts the paths under each folder that is more than `depth` deep. Other paths stand for themselves.
fn fold(paths: &[String], depth: usize) -> BTreeMap<&str, usize> {
    let mut counts = BTreeMap::new();
    for path in paths {
        let entry = match path.match_indices('/').nth(depth) {
            Some((slash, _)) => &path[..=slash],
            None => path,
        };
        *counts.entry(entry).or_default() += 1;
    }
    counts
}
