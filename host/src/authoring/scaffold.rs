//! `role new`: a project that works as it is generated.

use std::path::{Path, PathBuf};

use anyhow::Result;
use remit_core::types::{json, problem};

use super::{FILE_NAME, FORMAT, Lang, Like, Project, put, sdk};

/// Returns the file to edit.
pub fn scaffold(folder: &Path, lang: Lang, like: Like, with_model: bool) -> Result<PathBuf> {
    if folder.read_dir().is_ok_and(|mut entries| entries.next().is_some()) {
        return Err(problem(format!("`{}` is not empty", folder.display()), "name a new folder"));
    }
    if with_model && (lang == Lang::C || like == Like::Lead) {
        return Err(problem(
            "`--with-model` has no template for a lead, nor for C",
            "start from a researcher, coder or verifier in another language",
        ));
    }
    let (role, (place, extension)) = (like.names().0, lang.place());
    let mut tools = match like {
        Like::Lead => vec!["delegate", "merge"],
        Like::Researcher => vec!["read"],
        Like::Coder => vec!["read", "write", "exec"],
        Like::Verifier => vec!["read", "eval", "verdict"],
    };
    tools.extend(with_model.then_some("model"));
    let about = "# All that the role can ever do. A team must grant each of these.";
    put(
        &folder.join(FILE_NAME),
        format!("format = {FORMAT}\nlang = {}\nlike = \"{role}\"\n\n{about}\ntools = {tools:?}\n", json::value(lang)),
    )?;
    put(&folder.join(".gitignore"), ".remit/\nnode_modules/\ntarget/\n__pycache__/\n*.wasm\n")?;

    let (source, wanted) =
        (folder.join(format!("role.{extension}")), format!("{}.{extension}", if with_model { "model" } else { role }));
    for (name, content) in sdk(&format!("{place}/template/")) {
        match name.strip_suffix(".in") {
            Some(name) => put(&folder.join(name), content)?,
            None if name == wanted => put(&source, for_role(content, role))?,
            None => {}
        }
    }
    if with_model {
        let prompt = format!("prompts/{}.md", if like == Like::Verifier { "reviewer" } else { role });
        put(&folder.join("prompt.md"), remit_builtins::find(remit_builtins::SDK, &prompt).unwrap_or_default())?;
    }
    sdk(&format!("cases/{role}/")).take(1).try_for_each(|(_, case)| put(&folder.join("cases/first.toml"), case))?;
    Project::read(folder)?.write_support_files()?;
    Ok(source)
}

/// A line that ends in `// only: ROLE` is for that role alone.
fn for_role(template: &str, role: &str) -> String {
    let line = |line: &'_ str| match line.split_once(" // only: ") {
        Some((code, only)) => (only == role).then(|| format!("{code}\n")),
        None => Some(format!("{line}\n")),
    };
    template.lines().filter_map(line).collect()
}
