//! `remit role build`: runs a language's toolchain with the flags that produce a component for Remit.

mod compiled;
mod interpreted;
mod reuse;
mod rust;
mod wrap;

use std::path::{Path, PathBuf};

use anyhow::Result;
pub(super) use compiled::write_c_bindings;
use remit_core::team::Declaration;
use remit_core::types::text;
use remit_runtime::scheduler::Component;
use remit_store::files;

use super::sdk::write_if_changed;
use super::{Lang, Project};

/// Is called before each slow step.
type Progress<'a> = &'a dyn Fn(&str);

/// Builds a project, and writes its component to `output`.
pub fn build(project: &Project, output: &Path, progress: Progress) -> Result<Component> {
    project.write_support_files()?;
    let mut bytes = match project.lang {
        Lang::Rust => rust::build(project, progress)?,
        Lang::Python => interpreted::python(project, progress)?,
        Lang::Typescript => interpreted::typescript(project, progress)?,
        Lang::C => compiled::c(project, progress)?,
        Lang::Go => compiled::go(project, progress)?,
        Lang::Zig => compiled::zig(project, progress)?,
    };
    add_declaration(project, &mut bytes)?;
    let component = Component::new(&output.display().to_string(), bytes.into())?;
    let unlisted: Vec<_> = component.manifest.tools.iter().filter(|tool| !project.tools.contains(tool)).collect();
    if !unlisted.is_empty() {
        let message = format!("the code calls {}, which role.toml doesn't list", text::list(unlisted));
        return Err(project.error_at("tools", message, "add it to `tools` there, or remove the call"));
    }
    write_if_changed(output, &component.bytes)?;
    Ok(component)
}

/// Embeds the role's `declare.toml` in its component, if it has one.
fn add_declaration(project: &Project, component: &mut Vec<u8>) -> Result<()> {
    let path = project.folder.join("declare.toml");
    if path.exists() {
        let declared = files::read_bytes(&path, "declaration", Declaration::MAX_BYTES)?;
        Declaration::parse(&path.display().to_string(), &declared)?;
        let section = wasm_encoder::CustomSection { name: Declaration::SECTION.into(), data: declared.into() };
        wasm_encoder::ComponentSection::append_to_component(&section, component);
    }
    Ok(())
}

/// The files below a folder, in order. Hidden files, installed packages and what compilers leave there don't count.
pub(super) fn files_in(folder: &Path) -> Vec<PathBuf> {
    let is_generated = |path: &Path| {
        ["node_modules", "target", "__pycache__"].iter().any(|name| path.ends_with(name))
            || path.extension().is_some_and(|extension| extension == "wasm")
            || path.join("pyvenv.cfg").exists()
    };
    let mut walk = ignore::WalkBuilder::new(folder);
    walk.standard_filters(false).hidden(true).follow_links(true).sort_by_file_name(Ord::cmp);
    let entries = walk.filter_entry(move |entry| !is_generated(entry.path())).build();
    // A link that leads nowhere, such as an editor's lock, is no source file.
    let paths = entries.flatten().map(ignore::DirEntry::into_path);
    paths.filter(|path| path.is_file()).collect()
}
