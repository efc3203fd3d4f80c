//! Editing a file, and reading the diff that comes of it.

use std::path::Path;

use remit_core::types::{FileText, Matches};
use remit_report::html::render_patch;
use remit_services::forge::{GitLabDiff, LineComment};
use remit_store::workspace::Attributes;
use serde_json::json;

use crate::included::{edits, tokens};
use crate::{Target, lossy, parts};

pub const TARGET: Target = Target {
    name: "edits",
    parsers: &[
        ("replace", replace),
        ("overwrite", overwrite),
        ("attributes", attributes),
        ("mutator", mutator),
        ("position", position),
        ("patch", patch),
    ],
};

/// A file's text with plain line ends. It is `None` if a role couldn't write that text and mean the same file.
fn as_seen(bytes: &[u8]) -> Option<String> {
    let text = str::from_utf8(&FileText::decode(bytes).utf8).ok()?.replace("\r\n", "\n");
    is_plain(&text).then_some(text)
}

fn is_plain(text: &str) -> bool {
    !text.contains(['\r', '\u{feff}'])
}

/// The parts are the old text, the new text and the file.
fn replace(bytes: &[u8]) -> Option<()> {
    let [old, new, bytes] = parts(bytes);
    let (old, new) = (lossy(old), lossy(new));
    let file = FileText::decode(bytes);
    let [one, words, all] =
        [Matches::One, Matches::WholeWords, Matches::All].map(|which| file.replaced(&old, &new, which, "a").ok());
    assert!(one.is_none() || one == all);
    assert!(words.is_none() || all.is_some());

    let (edited, count) = all?;
    if let Some(before) = as_seen(bytes).filter(|_| is_plain(&old) && is_plain(&new)) {
        assert_eq!(as_seen(&edited), Some(before.replace(&*old, &new)));
        assert_eq!(count, before.matches(&*old).count());
        assert_eq!(FileText::decode(&edited).encoding_name(), file.encoding_name());
        assert_eq!(file.replaced(&old, &old, Matches::All, "a").unwrap().0, bytes, "an empty edit changed the file");
    }
    Some(())
}

/// The parts are the new text and the file.
fn overwrite(bytes: &[u8]) -> Option<()> {
    let [new, bytes] = parts(bytes);
    let new = lossy(new);
    let written = FileText::decode(bytes).overwritten(&new, "a").ok()?;
    if as_seen(bytes).is_some() && is_plain(&new) {
        assert_eq!(as_seen(&written).as_deref(), Some(&*new));
    }
    Some(())
}

/// The parts are a path, and a `.gitattributes` that makes it text.
fn attributes(bytes: &[u8]) -> Option<()> {
    let [path, file] = parts(bytes).map(lossy);
    let path = path.parse::<remit_core::types::RepoPath>().ok()?;
    let is_text = |file: &str| {
        let mut attributes = Attributes::default();
        attributes.apply(file, Path::new(path.as_str()));
        attributes.is_text(b"a\r\n")
    };
    assert!(!is_text(&format!("{file}\n# * text\n* -text\n")), "the last line doesn't win");
    is_text(&file).then_some(())
}

/// The parts are a path, which decides the language, and the file.
fn mutator(bytes: &[u8]) -> Option<()> {
    let [path, code] = parts(bytes);
    let path = lossy(path);
    let line_at = |offset: usize| code[..offset].iter().filter(|byte| **byte == b'\n').count() + 1;
    let mut end = 0;
    for token in tokens::tokenize(code, &path) {
        assert!(end <= token.range.start && !token.range.is_empty() && token.line == line_at(token.range.start));
        end = token.range.end;
    }
    let candidates = edits::candidates(code, &path, |line| line <= 10);
    for edit in &candidates {
        assert!(edit.likelihood > 0.0 && edit.line <= 10);
        assert!(edit.apply(code).starts_with(&code[..edit.range.start]));
    }
    (!candidates.is_empty()).then_some(())
}

/// Places comments in the bytes as a diff, and in a hunk of those of their lines that a hunk can have.
fn position(bytes: &[u8]) -> Option<()> {
    let version = |diff: &str| -> GitLabDiff {
        let diffs = [json!({ "old_path": "a", "new_path": "b", "diff": diff })];
        let version = json!({ "base_commit_sha": "", "start_commit_sha": "", "head_commit_sha": "", "diffs": diffs });
        serde_json::from_value(version).unwrap()
    };
    let place = |diff: &GitLabDiff, line| diff.position(&LineComment { path: "b".into(), line, body: String::new() });
    let text = lossy(bytes);
    let lines: Vec<_> = text.lines().filter(|line| line.starts_with([' ', '+', '-'])).take(20).collect();
    let hunk = version(&format!("@@ -5 +8 @@\n{}", lines.join("\n")));
    let (mut old_line, mut new_line) = (5, 8);
    for line in lines {
        if !line.starts_with('-') {
            assert_eq!(place(&hunk, new_line).unwrap()["old_line"], json!(line.starts_with(' ').then_some(old_line)));
            new_line += 1;
        }
        old_line += u32::from(!line.starts_with('+'));
    }
    assert!(place(&hunk, 7).is_err() && place(&hunk, new_line).is_err());
    place(&version(&text), 2).ok().map(drop)
}

fn patch(bytes: &[u8]) -> Option<()> {
    const OWN_TAGS: [&str; 6] = ["details", "summary", "pre", "span", "p", "code"];
    let page = render_patch(bytes).into_string();
    for tag in page.split('<').skip(1) {
        assert!(OWN_TAGS.contains(&tag.trim_start_matches('/').split([' ', '>']).next()?), "{page}");
    }
    let files = page.matches("<details").count();
    assert!(files <= lossy(bytes).lines().filter(|line| line.starts_with("diff --git ")).count());
    (files > 0).then_some(())
}
