//! The lock files of Cargo, uv, Poetry, pnpm, Bundler and Go.

use remit_core::types::json::strings;
use serde_json::Value;

use super::python::normalized;
use super::{Contents, Dependency, Source, origin_of, parse_toml, plain, take};

/// How a `Cargo.lock` names Cargo's default registry.
const CRATES_IO: &str = "registry+https://github.com/rust-lang/crates.io-index";

/// A lock file with a `[[package]]` for each package.
pub(super) fn toml_packages(text: &str) -> Result<Contents, String> {
    let mut document = parse_toml(text)?;
    let mut contents = Contents::default();
    for (_, packages) in take(&mut document, "package") {
        let Value::Array(packages) = packages else { return Err("`package` is not a list".to_owned()) };
        for package in packages {
            let dependency = locked_package(package);
            contents.add(dependency.name.clone(), dependency);
        }
    }
    Ok(contents.with_settings(document))
}

fn locked_package(mut package: Value) -> Dependency {
    let name = plain(&package["name"]);
    let source = package["source"].clone();
    // Poetry leaves the project out, and gives each of the registry's packages its `files`.
    let is_own =
        (source.is_null() && package["files"].is_null()) || source.get("editable").or(source.get("virtual")).is_some();
    if is_own {
        take(&mut package, "version");
        let folder = if source.is_null() { "this repository".to_owned() } else { source.to_string() };
        return Dependency { details: package.to_string(), ..Dependency::new(&name, "") }.with_source(Some(folder));
    }

    let mut dependency = Dependency::new(&name, &plain(&package["version"]));
    let index = match &source {
        Value::String(source) => source.strip_prefix("registry+").or(source.strip_prefix("sparse+")),
        table if table["type"] == "legacy" => table["url"].as_str(),
        table => table["registry"].as_str(),
    };
    if !source.is_null() && source != CRATES_IO {
        dependency
            .sources
            .insert(index.and_then(origin_of).map_or_else(|| Source::Other(plain(&source)), Source::Registry));
    }
    let archives = strings(&package["sdist"]).into_iter().chain(strings(&package["wheels"]));
    for address in archives.filter(|text| text.contains('/')) {
        let file = url::Url::parse(address).ok().and_then(|url| Some(normalized(url.path().rsplit('/').next()?)));
        let is_own_archive =
            file.is_some_and(|file| file.starts_with(&normalized(&format!("{name}-{}", dependency.version))));
        let origin = origin_of(address).filter(|_| is_own_archive);
        dependency.sources.insert(origin.map_or_else(|| Source::Other(address.to_owned()), Source::Registry));
    }
    dependency.checksum = package["checksum"].as_str().or(package["sdist"]["hash"].as_str()).map(str::to_owned);
    dependency.details = package.to_string();
    dependency
}

/// The whole text as one setting, and each line that names a source as a dependency of its own.
fn with_source_lines(text: String, names_source: impl Fn(&str) -> bool) -> Contents {
    let mut contents = Contents::default();
    for line in text.lines().map(str::trim).filter(|line| names_source(line)) {
        contents.dependencies.insert(line.to_owned(), Dependency::default().with_source(Some("as a source")));
    }
    contents.settings.insert(String::new(), text);
    contents
}

pub(super) fn pnpm(text: &str) -> Result<Contents, String> {
    const SOURCES: [&str; 8] = ["tarball", "repo:", "directory:", "link:", "file:", "npm:", "patch_hash", "://"];
    // A package that is named by its version alone is the registry's. `version: other@1.0` is an alias.
    let is_alias = |line: &str| {
        line.strip_prefix("version: ").is_some_and(|value| !value.starts_with(|c: char| c.is_ascii_digit()))
    };
    let names_source = |line: &str| {
        !line.starts_with("deprecated:") && (is_alias(line) || SOURCES.iter().any(|word| line.contains(word)))
    };
    Ok(with_source_lines(text.to_owned(), names_source))
}

pub(super) fn bundler(text: &str) -> Result<Contents, String> {
    // The project's own gem is under `PATH`, as `    name (version)`.
    let mut rest = String::new();
    let mut section = "";
    for line in text.lines() {
        if !line.starts_with(' ') {
            section = line;
        }
        let is_own = section == "PATH" && line.strip_prefix("    ").is_some_and(|spec| !spec.starts_with(' '));
        rest += line.split_once(" (").filter(|_| is_own).map_or(line, |(name, _)| name);
        rest.push('\n');
    }
    Ok(with_source_lines(rest, |line| line.starts_with("remote:") || line.starts_with("revision:")))
}

pub(super) fn go_sum(text: &str) -> Result<Contents, String> {
    let mut contents = Contents::default();
    for line in text.lines().filter(|line| !line.trim().is_empty()) {
        let [module, version, checksum] = line.split_whitespace().collect::<Vec<_>>()[..] else {
            return Err("a line is not a module, a version and a checksum".to_owned());
        };
        let dependency = Dependency { checksum: Some(checksum.to_owned()), ..Dependency::new(module, "") };
        contents.add(format!("{module} {version}"), dependency);
    }
    Ok(contents)
}
