//! Works out the text of the files that a case writes, edits, copies or removes.

use std::collections::BTreeMap;
use std::path::Path;

use remit_core::team::TeamError;
use remit_core::types::RepoPath;
use remit_store::files;
use serde::Deserialize;
use serde_json::Value;

use super::file::MAX_FILE_BYTES;

/// The text of each file of a repository.
pub type Files = BTreeMap<RepoPath, String>;

/// What a case says about one file.
#[derive(Deserialize)]
#[serde(untagged, deny_unknown_fields)]
enum Content {
    Text(String),
    Exists(bool),
    Copied { from: String },
    Edit(Edit),
    Edits(Vec<Edit>),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Edit {
    old: String,
    new: String,
}

/// Returns `before` with the changes that a case lists under `table`. A file is copied from `folder`.
pub fn apply_changes(
    before: &Files,
    table: &str,
    changes: &BTreeMap<RepoPath, Value>,
    folder: &Path,
) -> Result<Files, TeamError> {
    let mut after = before.clone();
    for (path, content) in changes {
        let error = |message: String, hint: &str| TeamError::new(&[table, path.as_str()], message, hint);
        let existing = || {
            let message = format!("the repository has no `{path}` to edit or remove");
            before.get(path).ok_or_else(|| error(message, "add it under [files], or give its whole text here"))
        };
        let content = Content::deserialize(content).map_err(|_| {
            let hint = "give its text, `false`, `{ old = \"…\", new = \"…\" }` or `{ from = \"PATH\" }`; \
                        a path with a dot needs quotes, like \"a.py\"";
            error(format!("this is not something that `{path}` can hold"), hint)
        })?;
        let edited = |edits: Vec<Edit>| {
            let mut text = existing()?.clone();
            for Edit { old, new } in edits {
                let count = text.matches(&old).count();
                if count != 1 || old.is_empty() {
                    let message = format!("`old` must occur once in `{path}`, and occurs {count} times");
                    return Err(error(
                        message,
                        "copy it exactly from that file, with enough around it to tell it apart",
                    ));
                }
                text = text.replacen(&old, &new, 1);
            }
            Ok(text)
        };
        let text = match content {
            Content::Text(text) => text,
            Content::Edit(edit) => edited(vec![edit])?,
            Content::Edits(edits) => edited(edits)?,
            Content::Copied { from } => files::read_text(&folder.join(from), "file", MAX_FILE_BYTES)
                .map_err(|cause| error(cause.to_string(), "name a text file, by its path from this case's folder"))?,
            Content::Exists(true) => {
                return Err(error(
                    format!("`true` says nothing about `{path}`"),
                    "give its text, or `false` to remove it",
                ));
            }
            Content::Exists(false) => {
                existing()?;
                after.remove(path);
                continue;
            }
        };
        after.insert(path.clone(), text);
    }
    Ok(after)
}
