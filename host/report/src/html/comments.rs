//! The section that shows each verifier's comments under their lines, in the change as that verifier saw it.

use std::collections::BTreeSet;

use anyhow::Result;
use maud::{Markup, html};
use remit_core::ledger::{Comment, Review};
use remit_core::types::text;
use remit_store::workspace::{DiffLine, FileDiff};

use super::Page;
use super::widgets::{plain, task_link};

/// How many lines of its hunk are shown on each side of a comment.
const LINES_AROUND: usize = 5;

impl Page<'_> {
    pub(super) fn comments(&self) -> Result<Option<Markup>> {
        let reviews = self.history.reviews.iter().filter(|review| !review.comments.is_empty());
        let sections = reviews.map(|review| self.comments_of(review)).collect::<Result<Vec<_>>>()?;
        Ok((!sections.is_empty()).then(|| html! { @for section in sections { (section) } }))
    }

    fn comments_of(&self, review: &Review) -> Result<Markup> {
        let change = self.history.tasks.get(review.subject.index()).and_then(|task| task.change.as_ref());
        let mut diff = Vec::new();
        if let Some(change) = change {
            let (before, after) = self.workspace.trees_before_and_after(change.commit)?;
            diff = self.workspace.readable_hunks(before, after)?;
        }
        let paths: BTreeSet<_> = review.comments.iter().map(|comment| &comment.path).collect();
        Ok(html! {
            p {
                (plain(&review.role)) (if review.is_approval() { " approved " } else { " rejected " })
                (task_link(review.subject)) ", with " (text::count(review.comments.len(), "comment")) "."
            }
            @for path in paths {
                details open class="file" {
                    summary { (plain(path)) }
                    pre { (in_place(review.comments.iter().filter(|comment| comment.path == *path).collect(), &diff)) }
                }
            }
        })
    }
}

/// The lines of the diff that are near these comments, each followed by its own. Comments on other lines come last.
fn in_place(mut comments: Vec<&Comment>, diff: &[FileDiff]) -> Markup {
    let mut parts = Vec::new();
    for (file, hunk) in diff.iter().flat_map(|file| file.hunks.iter().map(move |hunk| (file, hunk))) {
        let take = |line: &DiffLine| comments.extract_if(.., |comment| is_on(comment, file, line)).collect::<Vec<_>>();
        let by_line: Vec<_> = hunk.iter().map(take).collect();
        let mut last_shown = None;
        for (index, line) in hunk.iter().enumerate() {
            let nearby = &by_line[index.saturating_sub(LINES_AROUND)..hunk.len().min(index + LINES_AROUND + 1)];
            if nearby.iter().all(Vec::is_empty) {
                continue;
            }
            if !parts.is_empty() && last_shown.is_none_or(|last| last + 1 < index) {
                parts.push(html! { span class="hunk" { "…" } });
            }
            last_shown = Some(index);
            parts.push(code_line(line));
            parts.extend(by_line[index].iter().map(|comment| remark(comment)));
        }
    }
    for comment in comments {
        let number = Some(comment.line);
        parts.push(code_line(&DiffLine { old_number: number, new_number: number, text: comment.code.clone() }));
        parts.push(remark(comment));
    }
    html! { @for part in parts { (part) } }
}

fn is_on(comment: &Comment, file: &FileDiff, line: &DiffLine) -> bool {
    let (path, number) =
        if comment.on_base { (&file.old_path, line.old_number) } else { (&file.new_path, line.new_number) };
    path.as_ref() == Some(&comment.path) && number == Some(comment.line)
}

fn code_line(line: &DiffLine) -> Markup {
    let (class, sign, number) = match (line.old_number, line.new_number) {
        (None, new) => ("add", '+', new),
        (old, None) => ("del", '-', old),
        (_, new) => ("", ' ', new),
    };
    let text = format!("{:>4} {sign}{}", number.unwrap_or_default(), text::clip(&line.text, 1000));
    html! { span class=(class) { (plain(&text)) } }
}

fn remark(comment: &Comment) -> Markup {
    html! { span class="comment" { (plain(&comment.text)) } }
}
