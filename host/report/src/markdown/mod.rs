//! What Remit writes on a forge. Outside text is always inside code, and has no references, so it mentions nobody and
//! closes nothing.

mod pull_request;
mod thread;

use std::fmt::Display;

pub use pull_request::Proposal;
use remit_core::types::{RunId, text};
pub use thread::{EndedReview, ending, question, review, review_comment};

/// How every post of Remit's starts. A page doesn't show it.
const MARK: &str = "<!-- remit ";
/// The most entries under one label. The rest are only counted.
const MAX_LISTED: usize = 12;
/// The most that a post holds. GitHub takes 65,536 characters.
const MAX_POST_BYTES: usize = 60_000;

/// The first line of a post, by which Remit knows that it has made that post already.
pub fn mark(topic: impl Display) -> String {
    format!("{MARK}{topic} -->\n")
}

/// Whether a post is one of Remit's, from any run. Anyone can write the mark, so it is a reason only to ignore a post.
pub fn is_marked(post: &str) -> bool {
    post.starts_with(MARK)
}

/// The run that a pull request's description starts with.
pub fn run_in_mark(post: &str) -> Option<RunId> {
    post.strip_prefix(MARK)?.split(' ').next()?.parse().ok()
}

/// Cuts a post at the end of a line, if it is longer than a forge takes.
pub fn fit(post: &str) -> String {
    if post.len() <= MAX_POST_BYTES {
        return post.to_owned();
    }
    let start = &post[..post.floor_char_boundary(MAX_POST_BYTES)];
    let whole_lines = start.rsplit_once('\n').map_or("", |(lines, _)| lines);
    format!("{whole_lines}\n\nThe rest is left out, as it is too long for a post.")
}

/// More backticks than the text has in a row.
fn fence(text: &str, at_least: usize) -> String {
    "`".repeat(text.split(|c| c != '`').map(|run| run.len() + 1).fold(at_least, usize::max))
}

/// Outside text, on one line.
pub fn code(outside: &str, max_chars: usize) -> String {
    let safe = text::without_references(&text::one_line(outside, max_chars));
    let fence = fence(&safe, 1);
    let padding = if fence.len() > 1 || safe.is_empty() { " " } else { "" };
    format!("{fence}{padding}{safe}{padding}{fence}")
}

/// Outside text, as a block.
pub fn block(outside: &str, max_bytes: usize) -> String {
    let safe = text::without_references(&text::escape(&text::head_and_tail(outside.trim(), max_bytes)));
    let fence = fence(&safe, 3);
    format!("{fence}text\n{safe}\n{fence}")
}

/// A list of labelled facts.
#[derive(Default)]
struct Facts(Vec<String>);

impl Facts {
    /// Adds nothing if there are no entries. The entries are Markdown.
    fn add(&mut self, label: &str, entries: impl IntoIterator<Item = String>) {
        let entries: Vec<_> = entries.into_iter().collect();
        let mut shown: Vec<_> = entries.iter().take(MAX_LISTED).map(|entry| format!("\n  - {entry}")).collect();
        if entries.len() > MAX_LISTED {
            shown.push(format!("\n  - and {} more", entries.len() - MAX_LISTED));
        }
        match &entries[..] {
            [] => {}
            [only] => self.0.push(format!("- **{label}:** {only}")),
            _ => self.0.push(format!("- **{label}:**{}", shown.concat())),
        }
    }

    /// Adds outside text, such as names of tests or files.
    fn add_names<'a>(&mut self, label: &str, names: impl IntoIterator<Item = &'a String>) {
        self.add(label, text::distinct(names).into_iter().map(|name| code(name, 200)));
    }

    fn text(&self) -> String {
        self.0.join("\n")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn outside_text_cannot_end_the_code_that_it_is_in() {
        assert_eq!(code("a\n`` <b>@kim", 80), "``` a `` <b>@ kim ```");
        assert_eq!(block("```\nfixes #1\n/close", 80), "````text\n```\nfixes # 1\n /close\n````");
    }
}
