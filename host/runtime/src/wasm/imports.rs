//! What a component asks for, read from its bytes before anything is compiled (guarantees 1 and 2).

use std::collections::BTreeSet;

use anyhow::Result;
use remit_core::team::Declaration;
use remit_core::types::{Digest, Hint, Tool, problem, text};
use semver::Version;
use serde::Serialize;
use wasmparser::{Parser, Payload};

pub const MAX_COMPONENT_BYTES: usize = 128 << 20;
const CONTRACT: &str = "remit:role";
/// Linked, with nothing behind them but a clock, random numbers and a log.
const INERT_WASI: [&str; 6] = ["wasi:io", "wasi:cli", "wasi:clocks", "wasi:random", "wasi:filesystem", "wasi:sockets"];
const REBUILD: &str = "build it against wit/role.wit; docs/roles.md says how";

#[derive(Clone, Debug, Serialize)]
pub struct Manifest {
    pub digest: Digest,
    pub tools: BTreeSet<Tool>,
    pub wasi: BTreeSet<String>,
    #[serde(skip)]
    pub declaration: Declaration,
}

impl Manifest {
    /// Refuses anything but a component that exports the role and imports only the contract and inert WASI.
    pub fn read(name: &str, bytes: &[u8]) -> Result<Self> {
        if Parser::is_core_wasm(bytes) {
            let hint = "build it for wasm32-wasip2, or wrap it with `wasm-tools component new`";
            return Err(problem(format!("`{name}` is a core wasm module, not a component"), hint));
        }
        if !Parser::is_component(bytes) {
            return Err(problem(
                format!("`{name}` is not a WebAssembly component"),
                "name the `.wasm` file that a role's build made",
            ));
        }
        let Outline { imports, exports, declaration } =
            outline(bytes).or_problem(format!("the component `{name}` is damaged"), "build or download it again")?;
        if !exports.iter().any(|export| matches!(split(export), Some((CONTRACT, "role", (0, 1))))) {
            let exports = text::list(exports);
            let message =
                format!("`{name}` was built for another contract: it exports {exports}, and not `{CONTRACT}/role@0.1`");
            return Err(problem(message, REBUILD));
        }
        let declaration = match declaration {
            Some(declared) => Declaration::parse(&format!("the declaration in `{name}`"), declared)?,
            None => Declaration::default(),
        };
        let mut manifest =
            Self { digest: Digest::of(bytes), tools: BTreeSet::new(), wasi: BTreeSet::new(), declaration };
        for import in imports {
            let refuse =
                |hint| problem(format!("`{name}` imports `{}`, which no role may", text::clip(import, 200)), hint);
            match split(import) {
                Some((CONTRACT, "types" | "task", (0, 1))) => {}
                Some((CONTRACT, tool, (0, 1))) => {
                    _ = manifest.tools.insert(tool.parse().map_err(|_| refuse("it needs a newer Remit"))?)
                }
                Some((package, _, (0, 2))) if INERT_WASI.contains(&package) => {
                    _ = manifest.wasi.insert(import.to_owned())
                }
                Some(("wasi:http", ..)) => {
                    return Err(refuse("use the `fetch` tool; with jco, build with `--disable http fetch-event`"));
                }
                _ => return Err(refuse(REBUILD)),
            }
        }
        Ok(manifest)
    }
}

/// The package, the interface, and the part of the version that the linker matches on.
fn split(name: &str) -> Option<(&str, &str, (u64, u64))> {
    let (path, version) = name.split_once('@')?;
    let (package, interface) = path.split_once('/')?;
    let version = Version::parse(version).ok().filter(|version| version.pre.is_empty())?;
    Some((package, interface, (version.major, version.minor)))
}

/// What the outermost component imports, exports and declares. Its inner parts don't count.
pub struct Outline<'a> {
    pub imports: Vec<&'a str>,
    pub exports: Vec<&'a str>,
    declaration: Option<&'a [u8]>,
}

pub fn outline(bytes: &[u8]) -> Result<Outline<'_>> {
    let mut found = Outline { imports: Vec::new(), exports: Vec::new(), declaration: None };
    let mut depth = 0_usize;
    for payload in Parser::new(0).parse_all(bytes) {
        match payload? {
            Payload::Version { .. } => depth += 1,
            Payload::End(_) => depth = depth.saturating_sub(1),
            Payload::ComponentImportSection(section) if depth == 1 => {
                for import in section {
                    found.imports.push(import?.name.name);
                }
            }
            Payload::ComponentExportSection(section) if depth == 1 => {
                for export in section {
                    found.exports.push(export?.name.name);
                }
            }
            Payload::CustomSection(section) if depth == 1 && section.name() == Declaration::SECTION => {
                found.declaration = Some(section.data())
            }
            _ => {}
        }
    }
    Ok(found)
}
