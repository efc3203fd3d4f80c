//! `pyproject.toml` and requirements files.

use serde_json::Value;

use super::{Contents, Dependency, parse_toml, plain, table_dependency, take, take_entries};

/// `urls` holds the homepage and the repository.
const DESCRIPTIVE: [&str; 10] = [
    "version",
    "description",
    "authors",
    "maintainers",
    "license",
    "license-files",
    "keywords",
    "urls",
    "homepage",
    "repository",
];
const REQUIREMENT_LISTS: [&str; 5] = [
    "project.dependencies",
    "project.optional-dependencies.*",
    "dependency-groups.*",
    "build-system.requires",
    "tool.uv.dev-dependencies",
];
const POETRY_TABLES: [&str; 3] =
    ["tool.poetry.dependencies", "tool.poetry.dev-dependencies", "tool.poetry.group.*.dependencies"];
const POETRY_SOURCE_KEYS: [&str; 8] = ["path", "file", "git", "rev", "branch", "tag", "url", "source"];
const ARCHIVE_ENDINGS: [&str; 7] = [".whl", ".zip", ".tar", ".gz", ".tgz", ".bz2", ".xz"];

pub(super) fn pyproject(text: &str) -> Result<Contents, String> {
    let mut document = parse_toml(text)?;
    let mut contents = Contents::default();
    for key in DESCRIPTIVE {
        take(&mut document, &format!("project.{key}"));
        take(&mut document, &format!("tool.poetry.{key}"));
    }
    for (path, list) in REQUIREMENT_LISTS.iter().flat_map(|list| take(&mut document, list)) {
        let Value::Array(entries) = list else { return Err(format!("`{path}` is not a list")) };
        for entry in entries {
            let dependency = match entry["include-group"].as_str() {
                Some(group) => Dependency { details: group.to_owned(), ..Dependency::default() },
                None => requirement(&plain(&entry)),
            };
            contents.add(format!("{path}.{}", dependency.name), dependency);
        }
    }
    for table in POETRY_TABLES {
        for (key, name, value) in take_entries(&mut document, table)? {
            contents.add(key, table_dependency(&name, value, &POETRY_SOURCE_KEYS));
        }
    }
    for (key, name, source) in take_entries(&mut document, "tool.uv.sources")? {
        contents.add(key, Dependency::new(&name, "").with_source(Some(source)));
    }
    Ok(contents.with_settings(document))
}

pub(super) fn requirements(text: &str) -> Result<Contents, String> {
    // Python ends a line at each of these too, and pip takes a file's encoding from a comment.
    let is_line_break = |c| matches!(c, '\r' | '\x0b' | '\x0c' | '\x1c'..='\x1e' | '\u{85}' | '\u{2028}' | '\u{2029}');
    let names_encoding = |line: &str| line.starts_with('#') && (line.contains("coding:") || line.contains("coding="));
    if text.lines().any(|line| line.contains(is_line_break))
        || text.lines().map(str::trim).take(2).any(|line| names_encoding(line) && !line.contains("utf-8"))
    {
        return Err("it has an unusual line break or encoding".to_owned());
    }
    // A backslash doesn't continue a comment.
    let without_comments: Vec<_> =
        text.lines().map(|line| if line.trim().starts_with('#') { "" } else { line }).collect();
    let mut contents = Contents::default();
    for line in without_comments.join("\n").replace("\\\n", "").lines().map(str::trim) {
        let line = line.split_once(" #").map_or(line, |(before, _)| before);
        if !line.is_empty() && !line.starts_with('#') {
            let dependency = requirement(line);
            contents.add(dependency.name.clone(), dependency);
        }
    }
    Ok(contents)
}

/// Reads a line such as `requests[socks] >= 2.1; python_version < "3.12"`. Any other kind of line, such as a path, an
/// address or one of pip's options, names a source.
fn requirement(line: &str) -> Dependency {
    let line = line.trim();
    let name_length = line.find(|c: char| !c.is_ascii_alphanumeric() && !"._-".contains(c)).unwrap_or(line.len());
    let (name, rest) = line.split_at(name_length);
    let (versions, hashes) = rest.split_once("--hash").unwrap_or((rest, ""));
    let is_plain = name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && !ARCHIVE_ENDINGS.iter().any(|ending| name.to_lowercase().ends_with(ending))
        && !versions.contains(['@', '/', ':', '$', '\\'])
        && !versions.contains("--")
        && hashes.matches("--").count() == hashes.matches("--hash").count();
    let dependency = Dependency::new(&normalized(name), &versions.replace(' ', ""));
    Dependency { details: hashes.to_owned(), ..dependency }.with_source((!is_plain).then_some(line))
}

/// A package's name as Python's indexes compare it.
pub(super) fn normalized(name: &str) -> String {
    name.to_lowercase().replace(['_', '.'], "-")
}
