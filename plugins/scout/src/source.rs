//! Reading code of any language by its words and its indentation.

use std::collections::BTreeMap;
use std::rc::Rc;

use remit_sdk::read;

const CODE: [&str; 15] =
    ["py", "js", "mjs", "cjs", "jsx", "ts", "tsx", "rs", "go", "rb", "java", "c", "cc", "cpp", "sh"];
const DEFINERS: [&str; 10] = ["def", "fn", "func", "function", "class", "struct", "impl", "const", "static", "let"];

pub fn is_code(path: &str) -> bool {
    let foreign = path.split('/').any(|part| ["node_modules", "vendor", "dist", "target", ".venv"].contains(&part));
    !foreign && path.rsplit_once('.').is_some_and(|(_, extension)| CODE.contains(&extension))
}

pub fn is_test(path: &str) -> bool {
    path.split(['/', '.', '_', '-'])
        .any(|part| ["test", "tests", "spec", "conftest", "fixtures", "testdata"].contains(&part))
}

pub fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_')
        .filter(|word| word.starts_with(|c: char| !c.is_ascii_digit()))
}

fn indent(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

/// The name that a line defines: a function, a type, a method or a constant.
pub fn defined(line: &str) -> Option<&str> {
    let head = line.split(['(', '=', '{', ':', '<']).next()?;
    let head: Vec<_> = words(head).collect();
    let (name, before) = head.split_last()?;
    let local = indent(line) > 0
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
    (!local
        && !is_control
        && !is_comment
        && (before.iter().any(|word| DEFINERS.contains(word)) || is_method || is_global))
        .then_some(name)
}

pub struct File {
    pub lines: Vec<String>,
    /// The index at which a Rust file's own tests begin.
    pub tests_from: usize,
}

impl File {
    /// The index after the block that starts at `start`.
    pub fn block_end(&self, start: usize) -> usize {
        let depth = self.lines.get(start).map_or(0, |line| indent(line));
        let inside = |line: &&String| {
            line.trim().is_empty()
                || indent(line) > depth
                || (indent(line) == depth && line.trim_start().starts_with([')', ']']))
        };
        start + 1 + self.lines.iter().skip(start + 1).take_while(inside).count()
    }

    /// The index of the innermost definition around a line.
    pub fn definition_around(&self, index: usize) -> Option<usize> {
        (0..=index.min(self.lines.len().checked_sub(1)?))
            .rev()
            .find(|start| defined(&self.lines[*start]).is_some() && self.block_end(*start) > index)
    }
}

/// The files read so far.
#[derive(Default)]
pub struct Files(BTreeMap<String, Rc<File>>);

impl Files {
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
