//! The section that shows the run's changes, file by file.

use anyhow::Result;
use maud::{Markup, html};
use remit_core::types::text;

use super::Page;
use super::widgets::{plain, task_link};
use crate::work;

const MAX_DIFF_LINES: usize = 5000;

/// One file's part of a patch.
struct FileDiff<'a> {
    name: &'a str,
    lines: Vec<&'a str>,
}

impl Page<'_> {
    pub(super) fn diff(&self) -> Result<Option<Markup>> {
        let work = work::so_far(self.header, self.history, self.workspace)?;
        let patch = self.workspace.patch(work.before, work.after)?;
        Ok((!patch.is_empty()).then(|| {
            html! {
                @for task in work.drafts {
                    p class="dim" { "This includes the draft of " (task_link(task)) ", which has not landed." }
                }
                (render_patch(&patch))
            }
        }))
    }
}

pub fn render_patch(patch: &[u8]) -> Markup {
    let patch = String::from_utf8_lossy(patch);
    html! {
        @for file in split_by_file(patch.lines().take(MAX_DIFF_LINES)) {
            details open class="file" {
                summary { (plain(file.name)) }
                pre {
                    @for line in file.lines {
                        span class=(line_class(line)) { (plain(&text::clip(line, 1000))) }
                    }
                }
            }
        }
        @if patch.lines().nth(MAX_DIFF_LINES).is_some() {
            p class="notice" { "The rest is left out. " code { "remit diff" } ", or a server's link to the patch, shows it all." }
        }
    }
}

/// Splits a git patch into files, and drops the header lines that only repeat a file's name or give its hashes.
fn split_by_file<'a>(patch: impl Iterator<Item = &'a str>) -> Vec<FileDiff<'a>> {
    let mut files = Vec::new();
    let mut in_hunk = false;
    for line in patch {
        if let Some(paths) = line.strip_prefix("diff --git ") {
            let name = paths.rsplit_once(" b/").map_or(paths, |(_, name)| name);
            files.push(FileDiff { name, lines: Vec::new() });
            in_hunk = false;
            continue;
        }
        in_hunk |= line.starts_with("@@");
        let is_header = !in_hunk && ["index ", "--- ", "+++ "].iter().any(|prefix| line.starts_with(prefix));
        if !is_header && let Some(file) = files.last_mut() {
            file.lines.push(line);
        }
    }
    files
}

fn line_class(line: &str) -> &'static str {
    match line.chars().next() {
        Some('+') => "add",
        Some('-') => "del",
        Some(' ') => "",
        _ => "hunk",
    }
}
