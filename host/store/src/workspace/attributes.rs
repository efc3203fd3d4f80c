//! Applies the `text` and `eol` attributes to the files that a role writes, as `git add` would.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use ignore::gitignore::GitignoreBuilder;
use remit_core::types::ObjectId;

use super::{File, Workspace};

/// The value of the `text` attribute.
#[derive(Clone, Copy, Default, PartialEq)]
enum Text {
    #[default]
    Unspecified,
    Set,
    Unset,
    Auto,
}

/// The attributes of one path that decide its line ends.
#[derive(Default)]
pub struct Attributes {
    text: Text,
    has_eol: bool,
}

impl Attributes {
    /// Applies the lines of one `.gitattributes`, to which `path` is relative.
    pub fn apply(&mut self, file: &str, path: &Path) {
        for line in file.trim_start_matches('\u{feff}').lines() {
            let mut words = line.split_whitespace();
            // The patterns are those of `.gitignore`. Git passes over one that it can't read.
            let mut builder = GitignoreBuilder::new(".");
            let pattern = words.next().and_then(|pattern| builder.add_line(None, pattern).ok()?.build().ok());
            if !pattern.is_some_and(|pattern| pattern.matched(path, false).is_ignore()) {
                continue;
            }
            for word in words {
                match word {
                    "text" => self.text = Text::Set,
                    "text=auto" => self.text = Text::Auto,
                    "-text" | "binary" => self.text = Text::Unset,
                    "!text" => self.text = Text::Unspecified,
                    "eol=lf" | "eol=crlf" => self.has_eol = true,
                    "-eol" | "!eol" => self.has_eol = false,
                    _ => {}
                }
            }
        }
    }

    /// Whether a file with this content is text, whose line ends git converts.
    pub fn is_text(&self, bytes: &[u8]) -> bool {
        match self.text {
            Text::Set => true,
            Text::Auto => !looks_binary(bytes),
            Text::Unspecified => self.has_eol,
            Text::Unset => false,
        }
    }
}

fn has_crlf(bytes: &[u8]) -> bool {
    bytes.windows(2).any(|pair| pair == b"\r\n")
}

/// Git's test for `text=auto`: a file is binary if it has a lone carriage return, or more than one control character for
/// each 128 other bytes.
fn looks_binary(bytes: &[u8]) -> bool {
    let has_lone_return = (0..bytes.len()).any(|at| bytes[at] == b'\r' && bytes.get(at + 1) != Some(&b'\n'));
    let is_control = |byte: &&u8| byte.is_ascii_control() && !b"\x08\t\n\x0c\r\x1b".contains(byte);
    let controls = bytes.iter().filter(is_control).count();
    has_lone_return || controls > (bytes.len() - controls) / 128
}

impl Workspace {
    /// Turns CRLF into LF in each of `files` that the attributes in `tree` call text. A file that `tree` already has
    /// with CRLF keeps it, so that an edit doesn't rewrite every line.
    pub fn normalise_line_ends(&self, tree: ObjectId, files: &mut [File]) -> Result<()> {
        let mut by_folder: HashMap<PathBuf, String> = HashMap::new();
        for file in files.iter_mut().filter(|file| file.mode.is_file()) {
            let bytes = self.blob_of_any_size(file.object)?;
            if !has_crlf(&bytes) || bytes.contains(&0) || has_crlf(&self.bytes_at(tree, Path::new(&file.path))?) {
                continue;
            }
            let mut attributes = Attributes::default();
            let folders: Vec<_> = Path::new(&file.path).ancestors().skip(1).collect();
            for folder in folders.into_iter().rev() {
                if !by_folder.contains_key(folder) {
                    let lines = self.bytes_at(tree, &folder.join(".gitattributes"))?;
                    by_folder.insert(folder.to_owned(), String::from_utf8_lossy(&lines).into_owned());
                }
                attributes.apply(&by_folder[folder], Path::new(&file.path).strip_prefix(folder)?);
            }
            if attributes.is_text(&bytes) {
                let is_kept = |at: &usize| !bytes[*at..].starts_with(b"\r\n");
                file.object =
                    self.store_blob(&(0..bytes.len()).filter(is_kept).map(|at| bytes[at]).collect::<Vec<_>>())?;
            }
        }
        Ok(())
    }

    /// A file's content, or nothing if there is no regular file at that path.
    fn bytes_at(&self, tree: ObjectId, path: &Path) -> Result<Vec<u8>> {
        let file = self.entry(tree, &path.to_string_lossy())?.filter(|file| file.mode.is_file());
        file.map_or(Ok(Vec::new()), |file| self.blob_of_any_size(file.object))
    }
}
