//! `remit role build`: runs a language's toolchain with the flags that produce a component for Remit.

use std::ffi::OsStr;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use remit_core::team::Declaration;
use remit_core::types::{problem, text};
use remit_runtime::scheduler::Component;
use remit_store::files;
use serde_json::Value;
use wasi_preview1_component_adapter_provider::{
    WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER,
};

use super::toolchain::{self, require, run};
use super::{Lang, Project, sdk_file, write_if_changed};

/// Completes the error "can't …" when a compiler fails.
const BUILD: &str = "build the role";

/// Builds a project, and writes its component to `output`. `progress` is called before each slow step.
pub fn build(project: &Project, output: &Path, progress: &dyn Fn(&str)) -> Result<Component> {
    project.write_support_files()?;
    let wasm = project.support_path("made.wasm");
    match project.lang {
        Lang::Rust => build_rust(project, &wasm, progress)?,
        Lang::Python => build_python(project, &wasm, progress)?,
        Lang::Typescript => build_typescript(project, &wasm, progress)?,
        Lang::C => build_c(project, &wasm, progress)?,
    }
    let mut bytes = std::fs::read(&wasm)?;
    add_declaration(project, &mut bytes)?;
    let component = Component::new(&output.display().to_string(), bytes.into())?;
    let unlisted: Vec<_> = component.manifest.tools.iter().filter(|tool| !project.tools.contains(tool)).collect();
    if !unlisted.is_empty() {
        return Err(problem(
            format!("the code calls {}, which role.toml doesn't list", text::list(unlisted)),
            "add it to `tools` there, or remove the call",
        ));
    }
    write_if_changed(output, &component.bytes)?;
    std::fs::remove_file(wasm)?;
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

fn build_rust(project: &Project, wasm: &Path, progress: &dyn Fn(&str)) -> Result<()> {
    let built = toolchain::cargo(project, progress)?
        .arg("--message-format=json-render-diagnostics")
        .stderr(Stdio::inherit())
        .output()?;
    let messages: Vec<Value> =
        String::from_utf8_lossy(&built.stdout).lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
    let file = messages
        .iter()
        .rev()
        .flat_map(|message| remit_core::types::json::strings(&message["filenames"]))
        .find(|file| file.ends_with(".wasm"));
    let Some(file) = file.filter(|_| built.status.success()) else {
        return Err(problem(format!("can't {BUILD}"), "Cargo's own message is above; the crate must be a `cdylib`"));
    };
    std::fs::copy(file, wasm)?;
    Ok(())
}

fn build_python(project: &Project, wasm: &Path, progress: &dyn Fn(&str)) -> Result<()> {
    let bin = toolchain::from_pip(project, "componentize-py==0.25.*", progress)?;
    let packages = project.support_path("packages");
    let requirements = project.folder.join("requirements.txt");
    std::fs::create_dir_all(&packages)?;
    if requirements.exists() {
        let mut pip = toolchain::pip_install(&bin);
        pip.args(["--upgrade", "--target"]).arg(&packages);
        run(pip.arg("-r").arg(requirements), "install requirements.txt")?;
    }
    let componentize = |wit: &str, world: &str| {
        let mut command = Command::new(bin.join("componentize-py"));
        command
            .env("VIRTUAL_ENV", bin.with_file_name(""))
            .arg("-q")
            .arg("-d")
            .arg(project.support_path(wit))
            .args(["-w", world]);
        command
    };
    // Generate the types of every tool, for the author's editor.
    remit_exec::sandbox::remove_all(&project.support_path("types"))?;
    run(
        componentize("wit/deps/remit", "tools").arg("bindings").arg(project.support_path("types")),
        "generate the types",
    )?;
    progress("Building, which takes some seconds");
    let paths = [project.support_path("sdk"), project.folder.clone(), packages];
    run(
        componentize("wit", "guest")
            .args(["componentize", "app"])
            .args(paths.iter().flat_map(|path| [OsStr::new("-p"), path.as_ref()]))
            .arg("-o")
            .arg(wasm),
        BUILD,
    )
}

fn build_typescript(project: &Project, wasm: &Path, progress: &dyn Fn(&str)) -> Result<()> {
    const HINT: &str = "install Node 20 or later";
    let mut node = require("node", HINT)?;
    let npm_install = |folder: &Path| {
        run(
            require("npm", HINT)?.current_dir(folder).args(["install", "--no-fund", "--no-audit", "--loglevel=error"]),
            "install the packages",
        )
    };
    let package = sdk_file("js/package.json")?;
    let tools = toolchain::install_once(project, package, |folder| {
        progress(&format!("Installing componentize-js and esbuild in {}", folder.display()));
        write_if_changed(&folder.join("package.json"), package)?;
        npm_install(folder)
    })?;
    write_if_changed(&tools.join("bundle.mjs"), sdk_file("js/bundle.mjs")?)?;
    if project.folder.join("package.json").exists() && !project.folder.join("node_modules").exists() {
        npm_install(&project.folder)?;
    }
    let jco = || Command::new(tools.join("node_modules/.bin/jco"));
    let bundle = project.support_path("bundle/role.js");
    run(
        jco()
            .arg("guest-types")
            .arg(project.support_path("wit/deps/remit"))
            .args(["-q", "-n", "tools", "-o"])
            .arg(project.support_path("types")),
        "generate the types",
    )?;
    progress("Building, which takes some seconds");
    run(
        node.arg(tools.join("bundle.mjs"))
            .args([&project.folder, &bundle])
            .args(project.tools.iter().map(|tool| tool.name())),
        BUILD,
    )?;
    run(
        jco()
            .arg("componentize")
            .arg(bundle)
            .arg("--wit")
            .arg(project.support_path("wit"))
            .args(["--disable", "http", "fetch-event", "-o"])
            .arg(wasm),
        BUILD,
    )
}

fn build_c(project: &Project, wasm: &Path, progress: &dyn Fn(&str)) -> Result<()> {
    let bin = toolchain::from_pip(project, "ziglang==0.15.*", progress)?;
    generate_c_bindings(project)?;

    let mut sources: Vec<_> = project
        .folder
        .read_dir()?
        .flatten()
        .map(|entry| entry.file_name())
        .filter(|name| name.as_encoded_bytes().ends_with(b".c"))
        .collect();
    sources.sort();
    let mut zig = Command::new(bin.join("python"));
    zig.current_dir(&project.folder)
        .env("ZIG_GLOBAL_CACHE_DIR", bin.with_file_name("cache"))
        .env("ZIG_LOCAL_CACHE_DIR", project.support_path("cache"));
    zig.args([
        "-m",
        "ziglang",
        "cc",
        "-target",
        "wasm32-wasi",
        "-mexec-model=reactor",
        "-O2",
        "-Wall",
        "-g0",
        "-D_GNU_SOURCE",
        "-I.remit/sdk",
        "-I.remit/types",
    ]);
    run(
        zig.args(sources).args([".remit/types/guest.c", ".remit/types/guest_component_type.o", "-o"]).arg(wasm),
        BUILD,
    )?;

    // Zig produces a core module for WASI preview 1, which needs an adapter to become a component.
    let encoder = wit_component::ComponentEncoder::default();
    let mut encoder = encoder
        .validate(true)
        .module(&without_dwarf(&std::fs::read(wasm)?)?)?
        .adapter(WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER)?;
    write_if_changed(wasm, encoder.encode().context("can't make a component of the module")?)
}

fn generate_c_bindings(project: &Project) -> Result<()> {
    let mut resolve = wit_bindgen_core::wit_parser::Resolve::default();
    let (package, _) = resolve.push_dir(project.support_path("wit"))?;
    let world = resolve.select_world(&[package], None)?;
    let mut files = wit_bindgen_core::Files::default();
    wit_bindgen_c::Opts::default().build().generate(&mut resolve, world, &mut files)?;
    for (name, content) in files.iter() {
        write_if_changed(&project.support_path("types").join(name), content)?;
    }
    Ok(())
}

/// Removes a module's DWARF sections, which contain paths from the machine that built it.
///
/// Zig could strip them, but it would also strip the function names, which a backtrace needs.
fn without_dwarf(bytes: &[u8]) -> Result<Vec<u8>> {
    let mut module = wasm_encoder::Module::new();
    for payload in wasmparser::Parser::new(0).parse_all(bytes) {
        let payload = payload?;
        let is_dwarf =
            matches!(&payload, wasmparser::Payload::CustomSection(section) if section.name().starts_with(".debug"));
        if !is_dwarf && let Some((id, range)) = payload.as_section() {
            module.section(&wasm_encoder::RawSection { id, data: &bytes[range] });
        }
    }
    Ok(module.finish())
}
