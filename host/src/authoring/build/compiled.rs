//! Builds roles in C, Zig and Go, whose compilers make a module that is then wrapped as a component.

use std::path::Path;

use anyhow::Result;

use super::reuse::{build_once, sources};
use super::{Progress, wrap};
use crate::authoring::Project;
use crate::authoring::sdk::write_if_changed;
use crate::authoring::toolchain::{self, compile};

/// Where a compiler writes its module, under `.remit`.
const MODULE: &str = "module.wasm";
const C_BINDINGS: [&str; 2] = [".remit/types/guest.c", ".remit/types/guest_component_type.o"];

pub fn c(project: &Project, progress: Progress) -> Result<Vec<u8>> {
    let names = project.folder.read_dir()?.flatten().map(|entry| entry.file_name());
    let mut sources: Vec<_> = names.filter(|name| name.as_encoded_bytes().ends_with(b".c")).collect();
    sources.sort();
    let mut zig = toolchain::zig(project, progress)?;
    zig.args(["cc", "-target", "wasm32-wasi", "-mexec-model=reactor", "-O2", "-Wall", "-g0", "-D_GNU_SOURCE"]);
    zig.args(["-I.remit/sdk", "-I.remit/types"]).args(sources).args(C_BINDINGS);
    compile(zig.arg("-o").arg(project.support_path(MODULE)))?;
    wrap::component(project, &std::fs::read(project.support_path(MODULE))?)
}

pub fn zig(project: &Project, progress: Progress) -> Result<Vec<u8>> {
    let module =
        build_once(project, toolchain::ZIG, sources(project), |module| compile_zig(project, module, progress))?;
    wrap::component(project, &module)
}

fn compile_zig(project: &Project, module: &Path, progress: Progress) -> Result<()> {
    let mut zig = toolchain::zig(project, progress)?;
    zig.args(["build-exe", &format!("-femit-bin=.remit/{MODULE}")]);
    zig.args(["-target", "wasm32-wasi", "-mexec-model=reactor", "-fno-entry", "-OReleaseSafe"]);
    // Deep enough that an error inside the SDK's generic code leads back to role.zig.
    zig.arg("-freference-trace=16");
    zig.args(["-I.remit/sdk/libc", "-I.remit/types"]).args(C_BINDINGS);
    // Three modules: the entry point, the SDK and the role. Flags apply to the `-M` that follows them.
    zig.args(["--dep", "remit", "--dep", "role", "-Mroot=.remit/sdk/entry.zig"]);
    zig.args(["-I.remit/types", "-Mremit=.remit/sdk/remit.zig"]);
    zig.args(["--dep", "remit", "-Mrole=role.zig"]);
    compile(&mut zig)?;
    Ok(std::fs::rename(project.support_path(MODULE), module)?)
}

pub fn go(project: &Project, progress: Progress) -> Result<Vec<u8>> {
    let mut go = toolchain::go(project, progress)?;
    go.current_dir(&project.folder);
    go.envs([
        ("GOOS", "wasip1"),
        ("GOARCH", "wasm"),
        ("CGO_ENABLED", "0"),
        ("GOTOOLCHAIN", "local"),
        ("GOWORK", "off"),
    ]);
    go.args(["build", "-trimpath", "-buildvcs=false", "-buildmode=c-shared", "-ldflags=-checklinkname=0"]);
    compile(go.arg("-o").arg(project.support_path(MODULE)).arg("."))?;
    let mut module = std::fs::read(project.support_path(MODULE))?;
    wrap::embed_world(&mut module)?;
    wrap::component(project, &module)
}

/// Writes the C bindings of every tool. The linker drops those that the code doesn't call.
pub fn write_c_bindings(project: &Project) -> Result<()> {
    let (mut resolve, world) = wrap::world_of_all_tools()?;
    let mut files = wit_bindgen_core::Files::default();
    wit_bindgen_c::Opts::default().build().generate(&mut resolve, world, &mut files)?;
    for (name, content) in files.iter() {
        write_if_changed(&project.support_path("types").join(name), content)?;
    }
    Ok(())
}
