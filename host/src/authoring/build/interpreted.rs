//! Builds roles in Python and TypeScript, as a snapshot of an interpreter that has loaded their code.
//!
//! No two snapshots are the same, and each takes seconds to make and to compile. So the last one is used again until
//! what went into it changes.

use std::ffi::OsStr;
use std::path::Path;
use std::process::Command;

use anyhow::Result;

use super::reuse::{build_once, sources};
use super::{Progress, files_in};
use crate::authoring::Project;
use crate::authoring::sdk::{sdk_file, write_if_changed};
use crate::authoring::toolchain::{self, compile_with_sdk, require, run};

const COMPONENTIZE_PY: &str = "componentize-py==0.25.*";

pub fn python(project: &Project, progress: Progress) -> Result<Vec<u8>> {
    build_once(project, COMPONENTIZE_PY, sources(project), |wasm| {
        let bin = toolchain::from_pip(project, COMPONENTIZE_PY, progress)?;
        let packages = project.support_path("packages");
        let requirements = project.folder.join("requirements.txt");
        std::fs::create_dir_all(&packages)?;
        if requirements.exists() {
            let mut pip = toolchain::pip_install(&bin);
            pip.args(["--upgrade", "--target"]).arg(&packages);
            run(pip.arg("-r").arg(requirements), "install requirements.txt")?;
        }
        progress("Building, which takes some seconds");
        let paths = [project.support_path("sdk"), project.folder.clone(), packages];
        let mut componentize = Command::new(bin.join("componentize-py"));
        componentize.env("VIRTUAL_ENV", bin.with_file_name(""));
        componentize.args(["-q", "-d"]).arg(project.support_path("wit")).args(["-w", "guest", "componentize", "app"]);
        componentize.args(paths.iter().flat_map(|path| [OsStr::new("-p"), path.as_ref()]));
        compile_with_sdk(componentize.arg("-o").arg(wasm), progress)
    })
}

pub fn typescript(project: &Project, progress: Progress) -> Result<Vec<u8>> {
    const HINT: &str = "install Node 20 or later";
    let mut node = require(project, "node", HINT)?;
    let npm_install = |folder: &Path| {
        let mut npm = require(project, "npm", HINT)?;
        run(
            npm.current_dir(folder).args(["install", "--no-fund", "--no-audit", "--loglevel=error"]),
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
    let bundle = project.support_path("bundle/role.js");
    node.arg(tools.join("bundle.mjs")).args([&project.folder, &bundle]);
    compile_with_sdk(node.args(project.tools.iter().map(|tool| tool.name())), progress)?;

    build_once(project, package, files_in(&project.support_path("bundle")), |wasm| {
        progress("Building, which takes some seconds");
        let mut jco = Command::new(tools.join("node_modules/.bin/jco"));
        jco.arg("componentize").arg(&bundle).arg("--wit").arg(project.support_path("wit"));
        compile_with_sdk(jco.args(["--disable", "http", "fetch-event", "-o"]).arg(wasm), progress)
    })
}
