//! Finds definitions in code of any language, going only by its words and its indentation.

use std::collections::BTreeMap;
use std::rc::Rc;

use remit_sdk::read;

const CODE_EXTENSIONS: [&str; 15] =
    ["py", "js", "mjs", "cjs", "jsx", "ts", "tsx", "rs", "go", "rb", "java", "c", "cc", "cpp", "sh"];
const DEFINING_KEYWORDS: [&str; 10] =
    ["def", "fn", "func", "function", "class", "struct", "impl", "const", "static", "let"];

/// Whether a path is a source file of the project itself, and not a dependency or a build product.
pub fn is_code(path: &str) -> bool {
    let is_third_party =
        path.split('/').any(|part| ["node_modules", "vendor", "dist", "target", ".venv"].contains(&part));
    !is_third_party && path.rsplit_once('.').is_some_and(|(_, extension)| CODE_EXTENSIONS.contains(&extension))
}

pub fn is_test(path: &str) -> bool {
    path.split(['/', '.', '_', '-'])
        .any(|part| ["test", "tests", "spec", "conftest", "fixtures", "testdata"].contains(&part))
}

/// The identifiers and keywords in a text.
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_')
        .filter(|word| word.starts_with(|c: char| !c.is_ascii_digit()))
}

fn indent(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

/// The name that a line defines: a function, a type, a method or a constant.
pub fn defined_name(line: &str) -> Option<&str> {
    let head = line.split(['(', '=', '{', ':', '<']).next()?;
    let head: Vec<_> = words(head).collect();
    let (name, before) = head.split_last()?;
    let is_local = indent(line) > 0
        && before.iter().any(|word| ["const", "let"].contains(word))
        && !line.contains("=>")
        && !line.contains(" fn ");
    let is_control =
        ["if", "for", "while", "switch", "catch", "return", "match", "else"].iter().any(|word| head.contains(word));
    let is_method = before.len() <= 2
        && line.contains(&format!("{name}("))
        && line.trim_end().ends_with('{')
        && !line.contains("=>")
        && !line.contains('.');
    let is_global = indent(line) == 0 && before.is_empty() && line.contains(" = ");
    let is_comment = line.trim_start().starts_with(['#', '/', '*']);
    let has_keyword = before.iter().any(|word| DEFINING_KEYWORDS.contains(word));
    if is_local || is_control || is_comment {
        return None;
    }
    (has_keyword || is_method || is_global).then_some(name)
}

pub struct File {
    pub lines: Vec<String>,
    /// The index of the line where a Rust file's inline tests begin, or the number of lines if it has none.
    pub tests_from: usize,
}

impl File {
    /// The index of the first line after the block that starts at line `start`.
    pub fn block_end(&self, start: usize) -> usize {
        let depth = self.lines.get(start).map_or(0, |line| indent(line));
        let inside = |line: &&String| {
            line.trim().is_empty()
                || indent(line) > depth
                || (indent(line) == depth && line.trim_start().starts_with([')', ']']))
        };
        start + 1 + self.lines.iter().skip(start + 1).take_while(inside).count()
    }

    /// The index of the first line of the innermost definition that contains line `index`.
    pub fn definition_around(&self, index: usize) -> Option<usize> {
        (0..=index.min(self.lines.len().checked_sub(1)?))
            .rev()
            .find(|start| defined_name(&self.lines[*start]).is_some() && self.block_end(*start) > index)
    }
}

/// A cache of the files read so far.
#[derive(Default)]
pub struct Files(BTreeMap<String, Rc<File>>);

impl Files {
    /// Reads a file once. A file that can't be read counts as empty.
    pub fn get(&mut self, path: &str) -> Rc<File> {
        let read = || {
            let text = read::read_file(path, None).map(|excerpt| excerpt.text()).unwrap_or_default();
            let lines: Vec<_> = text.trim_start_matches('\u{feff}').lines().map(str::to_owned).collect();
            Rc::new(File {
                tests_from: lines.iter().position(|line| line.trim() == "#[cfg(test)]").unwrap_or(lines.len()),
                lines,
            })
        };
        self.0.entry(path.to_owned()).or_insert_with(read).clone()
    }
}
