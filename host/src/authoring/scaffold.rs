//! `remit role new`: generates a project that builds and passes its tests without any edits.

use std::path::{Path, PathBuf};

use anyhow::Result;
use remit_core::types::{json, problem};

use super::{FILE_NAME, FORMAT, Lang, Like, Project, sdk_file, sdk_files, write_if_changed};

/// Generates a project in `folder`, and returns the path of the role's source file.
pub fn scaffold(folder: &Path, lang: Lang, like: Like, with_model: bool) -> Result<PathBuf> {
    if folder.read_dir().is_ok_and(|mut entries| entries.next().is_some()) {
        return Err(problem(format!("`{}` is not empty", folder.display()), "name a new folder"));
    }
    if with_model && (lang == Lang::C || like == Like::Lead) {
        return Err(problem(
            "`--with-model` has no template for a lead or for C",
            "start from a researcher, coder or verifier in another language",
        ));
    }
    let role = like.role();
    write_if_changed(&folder.join(FILE_NAME), role_file(lang, like, with_model))?;
    write_if_changed(&folder.join(".gitignore"), ".remit/\nnode_modules/\ntarget/\n__pycache__/\n*.wasm\n")?;

    // Every role gets the templates that end in `.in`. The others are alternatives for its source file.
    let templates = format!("{}/template/", lang.sdk_folder());
    for (name, content) in sdk_files(&templates)? {
        if let Some(name) = name.strip_suffix(".in") {
            write_if_changed(&folder.join(name), content)?;
        }
    }
    let extension = lang.extension();
    let template = sdk_file(&format!("{templates}{}.{extension}", if with_model { "model" } else { role }))?;
    let source = folder.join(format!("role.{extension}"));
    write_if_changed(&source, lines_for_role(template, role))?;

    if with_model {
        let prompt = format!("prompts/{}.md", if like == Like::Verifier { "reviewer" } else { role });
        write_if_changed(&folder.join("prompt.md"), sdk_file(&prompt)?)?;
    }
    if let Some((_, case)) = sdk_files(&format!("cases/{role}/"))?.first() {
        write_if_changed(&folder.join("cases/first.toml"), case)?;
    }
    Project::read(folder)?.write_support_files()?;
    Ok(source)
}

/// The text of a new project's `role.toml`.
fn role_file(lang: Lang, like: Like, with_model: bool) -> String {
    let mut tools = match like {
        Like::Lead => vec!["delegate", "merge"],
        Like::Researcher => vec!["read"],
        Like::Coder => vec!["read", "write", "exec"],
        Like::Verifier => vec!["read", "eval", "verdict"],
    };
    if with_model {
        tools.push("model");
    }
    let lang = json::value(lang);
    let role = like.role();
    let comment = "# The only tools that the role can call. A team must grant each of them.";
    format!("format = {FORMAT}\nlang = {lang}\nlike = \"{role}\"\n\n{comment}\ntools = {tools:?}\n")
}

/// Fits a template to one role. A line that ends in `// only: ROLE` is kept for that role, and dropped for the others.
fn lines_for_role(template: &str, role: &str) -> String {
    let keep = |line: &'_ str| match line.split_once(" // only: ") {
        Some((code, only)) => (only == role).then(|| format!("{code}\n")),
        None => Some(format!("{line}\n")),
    };
    template.lines().filter_map(keep).collect()
}
