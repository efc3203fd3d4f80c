//! Compiles the built-in roles and the extractor to components, and lists what the binary embeds.
#![allow(clippy::disallowed_methods, clippy::print_stdout, clippy::print_stderr)]

use std::error::Error;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use wasm_encoder::{ComponentSection, CustomSection};

const TARGET: &str = "wasm32-wasip2";

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() {
    if let Err(error) = embed() {
        println!("cargo::error={error}");
    }
}

/// Builds the roles, and writes `builtin.rs`, which `src/lib.rs` includes.
fn embed() -> Result<()> {
    let root = Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("../..").canonicalize()?;
    let out = PathBuf::from(env::var("OUT_DIR")?);
    for watched in ["host/extractor", "plugins", "sdk", "wit", "Cargo.lock"] {
        println!("cargo::rerun-if-changed={}", root.join(watched).display());
    }
    let plugins = root.join("plugins");
    let roles: Vec<_> =
        entries(&plugins)?.into_iter().filter(|(_, folder)| folder.join("Cargo.toml").exists()).collect();
    let built = build_guests(&root, &out, roles.iter().map(|(name, _)| name.as_str()).chain(["extractor"]))?;
    let extractor = out.join("extractor.wasm");
    fs::copy(built.join("remit_extractor.wasm"), &extractor)?;
    let mut components = Vec::new();
    for (name, folder) in roles {
        let embedded = out.join(format!("{name}.wasm"));
        let mut component = fs::read(built.join(format!("remit_{name}.wasm")))?;
        // Store the declaration in the component, as `remit role build` does for any role.
        let declaration = folder.join("declare.toml");
        if declaration.exists() {
            CustomSection { name: "remit-declaration".into(), data: fs::read(declaration)?.into() }
                .append_to_component(&mut component);
        }
        fs::write(&embedded, component)?;
        components.push((name, embedded));
    }

    let mut code = format!("pub static EXTRACTOR: &[u8] = include_bytes!({extractor:?});\n");
    write_table(&mut code, "TEAMS: &[(&str, &str)]", "include_str", &entries(&plugins.join("teams"))?)?;
    write_table(&mut code, "SCHEMAS: &[(&str, &str)]", "include_str", &entries(&plugins.join("schemas"))?)?;
    write_table(&mut code, "COMPONENTS: &[(&str, &[u8])]", "include_bytes", &components)?;
    let prompts = ["researcher", "coder", "reviewer"]
        .map(|name| (format!("prompts/{name}.md"), plugins.join(name).join("prompt.md")));
    let mut sdk = Vec::from(prompts);
    sdk.push(("role.wit".into(), root.join("wit/role.wit")));
    collect_files(&root.join("sdk"), "", &mut sdk)?;
    write_table(&mut code, "SDK: &[(&str, &str)]", "include_str", &sdk)?;
    Ok(fs::write(out.join("builtin.rs"), code)?)
}

/// Compiles packages with a nested cargo, and returns the folder that holds the components.
fn build_guests<'a>(root: &Path, out: &Path, names: impl Iterator<Item = &'a str>) -> Result<PathBuf> {
    let libraries = Command::new(env::var("RUSTC")?).args(["--print", "target-libdir", "--target", TARGET]).output()?;
    if !Path::new(String::from_utf8_lossy(&libraries.stdout).trim()).exists() {
        return Err(format!(
            "Remit's roles need the {TARGET} target. Run `rustup target add {TARGET}`, then build again."
        )
        .into());
    }
    // OUT_DIR is <target>/<profile>/build/<package>/out, and every profile can share the guests.
    let folder = out.ancestors().nth(4).unwrap_or(out).join("guests");
    let mut cargo = Command::new(env::var("CARGO")?);
    cargo
        .current_dir(root)
        .args(["build", "--locked", "--profile", "guest", "--target", TARGET, "--target-dir"])
        .arg(&folder);
    cargo.args(names.map(|name| format!("--package=remit-{name}")));
    for name in ["RUSTFLAGS", "RUSTC_WORKSPACE_WRAPPER", "CARGO_BUILD_TARGET", "CARGO_BUILD_BUILD_DIR"] {
        cargo.env_remove(name);
    }
    // Keep the build machine's paths out of the components, so that a digest depends only on the source.
    let cargo_home = env::var("CARGO_HOME").unwrap_or_default();
    let remap = [root.display().to_string(), cargo_home].into_iter().filter(|path| !path.is_empty());
    cargo.env(
        "CARGO_ENCODED_RUSTFLAGS",
        remap.map(|path| format!("--remap-path-prefix={path}=")).collect::<Vec<_>>().join("\x1f"),
    );
    if !cargo.status()?.success() {
        eprintln!("the built-in components did not compile");
        std::process::exit(1);
    }
    Ok(folder.join(TARGET).join("guest"))
}

/// A folder's entries in sorted order, each with its file stem.
fn entries(folder: &Path) -> Result<Vec<(String, PathBuf)>> {
    let mut paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths.into_iter().filter_map(|path| Some((path.file_stem()?.to_str()?.to_owned(), path))).collect())
}

/// Adds each file below a folder, named by its relative path. Follows links, and skips hidden and generated files.
fn collect_files(folder: &Path, prefix: &str, files: &mut Vec<(String, PathBuf)>) -> Result<()> {
    for (_, path) in entries(folder)? {
        let name = path.file_name().and_then(|name| name.to_str()).unwrap_or_default();
        match name {
            _ if name.starts_with('.') => {}
            "node_modules" | "target" | "__pycache__" | "schemas" => {}
            _ if path.is_dir() => collect_files(&path, &format!("{prefix}{name}/"), files)?,
            _ => files.push((format!("{prefix}{name}"), path.clone())),
        }
    }
    Ok(())
}

/// Appends a constant that pairs each entry's name with its content. `include` is the macro that embeds the content.
fn write_table(code: &mut String, declaration: &str, include: &str, entries: &[(String, PathBuf)]) -> Result<()> {
    let rows: String = entries.iter().map(|(name, path)| format!("({name:?}, {include}!({path:?})),\n")).collect();
    Ok(writeln!(code, "pub const {declaration} = &[\n{rows}];")?)
}
