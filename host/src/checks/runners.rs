//! The test runners that the host knows, and what makes each of them report on every test.

use std::collections::BTreeMap;
use std::path::Path;

/// Where pytest is told to write, in the command's `out` folder.
pub const REPORT: &str = "report.xml";

/// The words that start a runner, what to put after them, and the words that make that needless.
const RUNNERS: [(&str, &str, &[&str]); 5] = [
    ("-m unittest discover", "-v", &["-v", "--verbose"]),
    ("-m unittest", "-v", &["-v", "--verbose", "discover"]),
    ("cargo test", "--no-fail-fast", &["--no-fail-fast"]),
    ("go test", "-v", &["-v", "-json"]),
    ("node --test", "", &[]),
];

pub fn pytest_runs(line: &str) -> usize {
    line.split_whitespace().filter(|word| word.rsplit('/').next() == Some("pytest")).count()
}

/// Whether the command is sure to report, so that no report means that the tests didn't finish.
pub fn is_known(line: &str) -> bool {
    let runs_pytest = pytest_runs(line) > 0;
    let own_format = ["--junit", "junitxml", "--test-reporter", "-json", "--format", "--no-run", "|", ">"]
        .iter()
        .any(|flag| line.contains(flag));
    (runs_pytest || RUNNERS.iter().any(|(start, ..)| find(line, start).is_some())) && !own_format
}

/// The end of the first place where `words` stand as whole words.
fn find(line: &str, words: &str) -> Option<usize> {
    let whole = |at: &usize| {
        !line[..*at].ends_with(|c: char| c.is_alphanumeric())
            && line[at + words.len()..].chars().next().is_none_or(char::is_whitespace)
    };
    line.match_indices(words).map(|(at, _)| at).find(whole).map(|at| at + words.len())
}

/// The command line to run, and the variables to run it with.
pub fn prepare(line: &str, out: &Path) -> (String, BTreeMap<String, String>) {
    let mut line = line.to_owned();
    for (start, flag, needless) in RUNNERS {
        let Some(end) = find(&line, start).filter(|_| !flag.is_empty()) else { continue };
        // Both of these runners name no test when they are quiet.
        let rest: Vec<_> = line[end..].split(' ').filter(|word| !["-q", "--quiet"].contains(word)).collect();
        let flag = if rest.iter().any(|word| needless.contains(word)) { String::new() } else { format!(" {flag}") };
        line = format!("{}{flag}{}", &line[..end], rest.join(" "));
    }
    let report = format!("--junitxml={}", out.join(REPORT).display());
    let report = shlex::try_quote(&report).unwrap_or_default();
    let options = format!("{report} -o junit_family=xunit1 --continue-on-collection-errors --maxfail=0");
    (line, BTreeMap::from([("PYTEST_ADDOPTS".to_owned(), options)]))
}

/// The usual way to test a project that has these files.
pub fn guess_command(paths: &[&str], read: impl Fn(&str) -> String) -> Option<&'static str> {
    let has = |name: &str| paths.contains(&name);
    let file_name = |path: &str| path.rsplit('/').next().unwrap_or_default().to_owned();
    let python_tests: Vec<_> = paths
        .iter()
        .filter(|path| path.ends_with("_test.py") || (path.ends_with(".py") && file_name(path).starts_with("test")))
        .collect();
    let script = has("package.json")
        && serde_json::from_str::<serde_json::Value>(&read("package.json"))
            .is_ok_and(|package| package["scripts"]["test"].is_string());
    let node_test = |path: &&str| {
        [".js", ".mjs", ".cjs"].iter().any(|end| path.ends_with(end))
            && (path.contains(".test.") || path.starts_with("test/"))
    };
    if has("Cargo.toml") {
        Some("cargo test")
    } else if has("go.mod") {
        Some("go test ./...")
    } else if !python_tests.is_empty() {
        let plain = python_tests
            .iter()
            .take(20)
            .all(|path| Some(read(path)).is_some_and(|text| text.contains("unittest") && !text.contains("pytest")));
        let loose = python_tests.iter().all(|path| path.starts_with("tests/")) && !has("tests/__init__.py");
        Some(match (plain, loose) {
            (true, true) => "python3 -m unittest discover -s tests",
            (true, false) => "python3 -m unittest",
            (false, _) => "python3 -m pytest",
        })
    } else if script {
        Some("npm test")
    } else {
        paths.iter().any(node_test).then_some("node --test")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runners_are_asked_to_name_every_test() {
        for (given, run) in [
            ("python3 -m unittest", "python3 -m unittest -v"),
            ("python3 -m unittest -q tests.test_a", "python3 -m unittest -v tests.test_a"),
            ("python3 -m unittest discover -s tests", "python3 -m unittest discover -v -s tests"),
            ("cargo test -q --lib", "cargo test --no-fail-fast --lib"),
            ("go test -v ./...", "go test -v ./..."),
            ("./cargo testing", "./cargo testing"),
        ] {
            assert_eq!(prepare(given, Path::new("/out")).0, run);
        }
    }
}
