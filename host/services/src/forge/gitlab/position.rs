//! Places a comment in a merge request's diff. GitLab wants the file's old name too, and the old number of a line that
//! didn't change.

use anyhow::Result;
use remit_core::types::Hint;
use remit_core::types::text::one_line;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::forge::{ForgeError, LineComment};

/// A merge request's diff after one push.
#[derive(Deserialize)]
pub struct Version {
    base_commit_sha: String,
    start_commit_sha: String,
    head_commit_sha: String,
    diffs: Vec<FileDiff>,
}

#[derive(Deserialize)]
struct FileDiff {
    old_path: String,
    new_path: String,
    diff: String,
}

enum DiffLine {
    Added,
    Unchanged { old_line: u64 },
}

impl Version {
    pub fn position(&self, comment: &LineComment) -> Result<Value> {
        let file = self.diffs.iter().find(|file| file.new_path == comment.path);
        let (file, line) = file
            .and_then(|file| Some((file, find_line(&file.diff, comment.line.into())?)))
            .ok_or_else(|| {
                ForgeError::Invalid(format!(
                    "line {} of `{}` is not in the diff",
                    comment.line,
                    one_line(&comment.path, 200)
                ))
            })
            .or_problem("a comment of the review can't be placed", "put the comment in the review's summary")?;
        let mut position = json!({
            "position_type": "text",
            "base_sha": self.base_commit_sha,
            "start_sha": self.start_commit_sha,
            "head_sha": self.head_commit_sha,
            "old_path": file.old_path,
            "new_path": file.new_path,
            "new_line": comment.line,
        });
        if let DiffLine::Unchanged { old_line } = line {
            position["old_line"] = json!(old_line);
        }
        Ok(position)
    }
}

/// Finds a line of the new file in a unified diff.
fn find_line(diff: &str, wanted: u64) -> Option<DiffLine> {
    let mut old_line = 0;
    let mut new_line = 0;
    for line in diff.lines().skip_while(|line| !line.starts_with("@@")) {
        match line.chars().next() {
            Some('@') => (old_line, new_line) = hunk_start(line)?,
            Some('+') if new_line == wanted => return Some(DiffLine::Added),
            Some(' ') if new_line == wanted => return Some(DiffLine::Unchanged { old_line }),
            Some('+') => new_line += 1,
            Some('-') => old_line += 1,
            Some(' ') => {
                old_line += 1;
                new_line += 1;
            }
            _ => {}
        }
    }
    None
}

/// The first old line and the first new line of a header such as `@@ -3,7 +3,8 @@`.
fn hunk_start(header: &str) -> Option<(u64, u64)> {
    let start = |range: &str| range.trim_start_matches(['-', '+']).split(',').next()?.parse::<u32>().ok();
    let mut ranges = header.split(' ').skip(1);
    Some((start(ranges.next()?)?.into(), start(ranges.next()?)?.into()))
}
