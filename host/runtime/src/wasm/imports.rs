//! Reads what a component imports, exports and declares, without compiling it (guarantees 1 and 2).

use std::collections::BTreeSet;

use anyhow::Result;
use remit_core::team::Declaration;
use remit_core::types::{Digest, Hint, Tool, problem, text};
use semver::Version;
use serde::Serialize;
use wasmparser::{Parser, Payload};

pub const MAX_COMPONENT_BYTES: usize = 128 << 20;
/// The package in `wit/role.wit`.
const CONTRACT: &str = "remit:role";
const CONTRACT_VERSION: MajorMinor = (0, 1);
const WASI_VERSION: MajorMinor = (0, 2);
/// The WASI packages that any role may import. They give it only a clock, random numbers and a log.
const INERT_WASI: [&str; 6] = ["wasi:io", "wasi:cli", "wasi:clocks", "wasi:random", "wasi:filesystem", "wasi:sockets"];
const REBUILD_HINT: &str = "build it against wit/role.wit; docs/roles.md says how";
/// How much of an import's name is quoted in an error.
const MAX_QUOTED_NAME_LENGTH: usize = 200;

/// The part of a version that the linker matches on.
type MajorMinor = (u64, u64);

/// What a component needs from the host.
#[derive(Clone, Debug, Serialize)]
pub struct Manifest {
    pub digest: Digest,
    /// The tools that it imports.
    pub tools: BTreeSet<Tool>,
    /// The full names of the WASI interfaces that it imports.
    pub wasi: BTreeSet<String>,
    #[serde(skip)]
    pub declaration: Declaration,
}

impl Manifest {
    /// Reads a component's manifest. `name` is what errors call the component.
    ///
    /// Fails unless the component exports the `role` interface, and imports only from the contract and the parts of WASI that reach nothing.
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
        if !exports.iter().any(|export| is_role_interface(export)) {
            let exports = text::list(exports);
            let message =
                format!("`{name}` was built for another contract: it exports {exports}, and not `{CONTRACT}/role@0.1`");
            return Err(problem(message, REBUILD_HINT));
        }
        let declaration = match declaration {
            Some(declared) => Declaration::parse(&format!("the declaration in `{name}`"), declared)?,
            None => Declaration::default(),
        };
        let mut manifest =
            Self { digest: Digest::of(bytes), tools: BTreeSet::new(), wasi: BTreeSet::new(), declaration };
        for import in imports {
            if let Err(hint) = manifest.add_import(import) {
                let import = text::clip(import, MAX_QUOTED_NAME_LENGTH);
                return Err(problem(format!("`{name}` imports `{import}`, which no role may"), hint));
            }
        }
        Ok(manifest)
    }

    /// Adds an import to the manifest. If no role may import it, the error is a hint for the component's author.
    fn add_import(&mut self, import: &str) -> Result<(), &'static str> {
        let InterfaceName { package, interface, version } = InterfaceName::parse(import).ok_or(REBUILD_HINT)?;
        if package == CONTRACT && version == CONTRACT_VERSION {
            // Every role has `types` and `task`, so they don't count as tools.
            if !matches!(interface, "types" | "task") {
                self.tools.insert(interface.parse().map_err(|_| "it needs a newer Remit")?);
            }
            Ok(())
        } else if INERT_WASI.contains(&package) && version == WASI_VERSION {
            self.wasi.insert(import.to_owned());
            Ok(())
        } else if package == "wasi:http" {
            Err("use the `fetch` tool; with jco, build with `--disable http fetch-event`")
        } else {
            Err(REBUILD_HINT)
        }
    }
}

/// The parts of a name such as `remit:role/read@0.1.0`.
struct InterfaceName<'a> {
    package: &'a str,
    interface: &'a str,
    version: MajorMinor,
}

impl<'a> InterfaceName<'a> {
    /// Returns `None` for a name of any other form, and for a pre-release version.
    fn parse(name: &'a str) -> Option<Self> {
        let (path, version) = name.split_once('@')?;
        let (package, interface) = path.split_once('/')?;
        let version = Version::parse(version).ok().filter(|version| version.pre.is_empty())?;
        Some(Self { package, interface, version: (version.major, version.minor) })
    }
}

fn is_role_interface(export: &str) -> bool {
    InterfaceName::parse(export)
        .is_some_and(|name| name.package == CONTRACT && name.interface == "role" && name.version == CONTRACT_VERSION)
}

/// What the outermost component imports, exports and declares. The modules and components nested in it are ignored.
pub struct Outline<'a> {
    pub imports: Vec<&'a str>,
    pub exports: Vec<&'a str>,
    declaration: Option<&'a [u8]>,
}

/// Reads a component's [`Outline`], without checking that it is a role.
pub fn outline(bytes: &[u8]) -> Result<Outline<'_>> {
    let mut found = Outline { imports: Vec::new(), exports: Vec::new(), declaration: None };
    // Each nested module or component starts with a `Version` payload and finishes with an `End`.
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
