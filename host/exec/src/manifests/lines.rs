//! Manifests that are read line by line. Most of them are programs, so only the plainest lines are recognised.

use regex::Regex;

use super::{Contents, Dependency};

/// A quoted string that can't end early, or have a value put into it.
const LITERAL: &str = r#"(?:"[^"'\\$#{\n]*"|'[^"'\\$#{\n]*')"#;

fn pattern(pattern: &str) -> Result<Regex, String> {
    Regex::new(pattern).map_err(|error| error.to_string())
}

/// The whole text as one setting, without the descriptive values that `values` finds. Its group `key` is kept, so that
/// such a line can't be added or removed unseen.
fn without_values(text: &str, values: &str) -> Result<Contents, String> {
    let rest = pattern(values)?.replace_all(text, "$key").into_owned();
    Ok(Contents { settings: [(String::new(), rest)].into(), ..Contents::default() })
}

pub(super) fn setup_py(text: &str) -> Result<Contents, String> {
    without_values(
        text,
        &format!(r"(?m)^(?<key> +(?:version|description|author|author_email|license|keywords) *= *){LITERAL},$"),
    )
}

pub(super) fn setup_cfg(text: &str) -> Result<Contents, String> {
    // A value with a colon, such as `attr: module.name`, can run code.
    without_values(text, r"(?m)^(?<key>(?:version|description|author|author_email|license|keywords) *=)[^:%\n]*$")
}

pub(super) fn gradle(text: &str) -> Result<Contents, String> {
    without_values(text, r#"(?m)^(?<key>version *=? *)(?:"[\w.+-]+"|'[\w.+-]+'|\d[\w.+-]*)$"#)
}

pub(super) fn cmake(text: &str) -> Result<Contents, String> {
    without_values(text, r"(?m)^(?<key>(?i:project)\s*\(\s*[\w.-]+\s+(?:LANGUAGES[\w\s]+)?VERSION\s+)[\d.]+")
}

pub(super) fn gemfile(text: &str) -> Result<Contents, String> {
    let gem = pattern(&format!(r#"^\s*gem ["']([\w.-]+)["']((?:, *{LITERAL})*)(?:, *require: false)?\s*$"#))?;
    let mut contents = Contents::default();
    let mut rest = String::new();
    // A gem's source and group depend on the lines around it, so one that moves past another kind of line has changed.
    let mut last_other_line = (0, "");
    for line in text.lines().filter(|line| !line.trim().is_empty()) {
        match gem.captures(line) {
            Some(found) => {
                let dependency =
                    Dependency::new(&found[1], found[2].replace(['"', '\''], "").trim_start_matches([',', ' ']));
                let (position, opening) = last_other_line;
                let has_source =
                    opening.ends_with(" do") && !opening.starts_with("group") && !opening.starts_with("platform");
                let dependency = Dependency { details: position.to_string(), ..dependency };
                contents.add(found[1].to_owned(), dependency.with_source(has_source.then_some(opening)));
            }
            None => {
                rest += &format!("{line}\n");
                if !line.trim().starts_with('#') {
                    last_other_line = (last_other_line.0 + 1, line.trim());
                }
            }
        }
    }
    contents.settings.insert(String::new(), rest);
    Ok(contents)
}

pub(super) fn go_mod(text: &str) -> Result<Contents, String> {
    let mut contents = Contents::default();
    // The directive of the `directive ( … )` block that the line is in.
    let mut block = None;
    for line in text.lines() {
        let line = line.split_once("//").map_or(line, |(code, _)| code);
        let words: Vec<_> = block.into_iter().chain(line.split_whitespace()).collect();
        match words[..] {
            [] => {}
            [_] if block.is_some() => {}
            [directive, "("] if block.is_none() => block = Some(directive),
            [_, ")"] if block.is_some() => block = None,
            ["require", module, version] => contents.add(module.to_owned(), Dependency::new(module, version)),
            ["replace", module, ref target @ ..] => {
                contents
                    .add(format!("replace {module}"), Dependency::new(module, "").with_source(Some(target.join(" "))));
            }
            [directive, ref values @ ..] => {
                let setting = contents.settings.entry(directive.to_owned()).or_default();
                *setting = format!("{setting} {}", values.join(" ")).trim().to_owned();
            }
        }
    }
    Ok(contents)
}
