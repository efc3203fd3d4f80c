//! `role build`: each language's toolchain, with the flags that make a component of this contract.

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

use super::toolchain::{self, need, run};
use super::{Lang, Project, put};

const BUILD: &str = "build the role";

pub fn build(project: &Project, output: &Path, tell: &dyn Fn(&str)) -> Result<Component> {
    project.write_support_files()?;
    let made = project.own("made.wasm");
    match project.lang {
        Lang::Rust => rust(project, &made, tell)?,
        Lang::Python => python(project, &made, tell)?,
        Lang::Typescript => typescript(project, &made, tell)?,
        Lang::C => c(project, &made, tell)?,
    }
    let mut bytes = std::fs::read(&made)?;
    add_declaration(project, &mut bytes)?;
    let component = Component::new(&output.display().to_string(), bytes.into())?;
    let extra: Vec<_> = component.manifest.tools.iter().filter(|tool| !project.tools.contains(tool)).collect();
    if !extra.is_empty() {
        return Err(problem(
            format!("the code calls {}, which role.toml doesn't list", text::list(extra)),
            "add it to `tools` there, or take the call out",
        ));
    }
    put(output, &component.bytes)?;
    std::fs::remove_file(made)?;
    Ok(component)
}

/// Puts the role's `declare.toml`, if it has one, into its component.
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

fn rust(project: &Project, made: &Path, tell: &dyn Fn(&str)) -> Result<()> {
    let built = toolchain::cargo(project, tell)?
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
    let file = file.filter(|_| built.status.success()).ok_or_else(|| {
        problem(format!("can't {BUILD}"), "Cargo's own message is above; the crate must be a `cdylib`")
    })?;
    Ok(std::fs::copy(file, made).map(drop)?)
}

fn python(project: &Project, made: &Path, tell: &dyn Fn(&str)) -> Result<()> {
    let bin = toolchain::from_pip(project, "componentize-py==0.25.*", tell)?;
    let (packages, requirements) = (project.own("packages"), project.folder.join("requirements.txt"));
    std::fs::create_dir_all(&packages)?;
    if requirements.exists() {
        let mut pip = Command::new(bin.join("python"));
        pip.args(["-m", "pip", "install", "-q", "--disable-pip-version-check", "--upgrade", "--target"]).arg(&packages);
        run(pip.arg("-r").arg(requirements), "install requirements.txt")?;
    }
    let componentize = |wit: &str, world: &str| {
        let mut command = Command::new(bin.join("componentize-py"));
        command
            .env("VIRTUAL_ENV", bin.with_file_name(""))
            .arg("-q")
            .arg("-d")
            .arg(project.own(wit))
            .args(["-w", world]);
        command
    };
    // For editors, the types of every tool.
    remit_exec::sandbox::remove_all(&project.own("types"))?;
    run(componentize("wit/deps/remit", "tools").arg("bindings").arg(project.own("types")), "generate the types")?;
    tell("Building, which takes some seconds");
    let paths = [project.own("sdk"), project.folder.clone(), packages];
    run(
        componentize("wit", "guest")
            .args(["componentize", "app"])
            .args(paths.iter().flat_map(|path| [OsStr::new("-p"), path.as_ref()]))
            .arg("-o")
            .arg(made),
        BUILD,
    )
}

fn typescript(project: &Project, made: &Path, tell: &dyn Fn(&str)) -> Result<()> {
    const HINT: &str = "install Node 20 or later";
    let mut node = need("node", HINT)?;
    let npm_install = |folder: &Path| {
        run(
            need("npm", HINT)?.current_dir(folder).args(["install", "--no-fund", "--no-audit", "--loglevel=error"]),
            "install the packages",
        )
    };
    let [package, script] = ["js/package.json", "js/bundle.mjs"]
        .map(|name| remit_builtins::find(remit_builtins::SDK, name).unwrap_or_default());
    let tools = toolchain::installed(project, package, |folder| {
        tell(&format!("Installing componentize-js and esbuild in {}", folder.display()));
        put(&folder.join("package.json"), package).and_then(|()| npm_install(folder))
    })?;
    put(&tools.join("bundle.mjs"), script)?;
    if project.folder.join("package.json").exists() && !project.folder.join("node_modules").exists() {
        npm_install(&project.folder)?;
    }
    let (jco, bundle) = (|| Command::new(tools.join("node_modules/.bin/jco")), project.own("bundle/role.js"));
    run(
        jco()
            .arg("guest-types")
            .arg(project.own("wit/deps/remit"))
            .args(["-q", "-n", "tools", "-o"])
            .arg(project.own("types")),
        "generate the types",
    )?;
    tell("Building, which takes some seconds");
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
            .arg(project.own("wit"))
            .args(["--disable", "http", "fetch-event", "-o"])
            .arg(made),
        BUILD,
    )
}

fn c(project: &Project, made: &Path, tell: &dyn Fn(&str)) -> Result<()> {
    let bin = toolchain::from_pip(project, "ziglang==0.15.*", tell)?;
    let mut resolve = wit_bindgen_core::wit_parser::Resolve::default();
    let (package, _) = resolve.push_dir(project.own("wit"))?;
    let (world, mut files) = (resolve.select_world(&[package], None)?, wit_bindgen_core::Files::default());
    wit_bindgen_c::Opts::default().build().generate(&mut resolve, world, &mut files)?;
    files.iter().try_for_each(|(name, content)| put(&project.own("types").join(name), content))?;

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
        .env("ZIG_LOCAL_CACHE_DIR", project.own("cache"));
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
        zig.args(sources).args([".remit/types/guest.c", ".remit/types/guest_component_type.o", "-o"]).arg(made),
        BUILD,
    )?;

    let encoder = wit_component::ComponentEncoder::default();
    let mut encoder = encoder
        .validate(true)
        .module(&without_dwarf(&std::fs::read(made)?)?)?
        .adapter(WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER)?;
    put(made, encoder.encode().context("can't make a component of the module")?)
}

/// DWARF holds the paths of the machine that built it. Zig would strip the functions' names with it, and a
/// backtrace needs those.
fn without_dwarf(bytes: &[u8]) -> Result<Vec<u8>> {
    let mut module = wasm_encoder::Module::new();
    for payload in wasmparser::Parser::new(0).parse_all(bytes) {
        let payload = payload?;
        let is_dwarf =
            matches!(&payload, wasmparser::Payload::CustomSection(section) if section.name().starts_with(".debug"));
        if let Some((id, range)) = payload.as_section().filter(|_| !is_dwarf) {
            module.section(&wasm_encoder::RawSection { id, data: &bytes[range] });
        }
    }
    Ok(module.finish())
}
