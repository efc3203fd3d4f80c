//! Guesses a project's test commands from its files.

use std::collections::BTreeSet;

use super::{Project, file_name};

impl Project<'_> {
    /// Returns one command for each check, or nothing if no tests were found.
    pub fn test_commands(&self) -> Vec<String> {
        let single = |command: &str| vec![command.to_owned()];
        if let Some(command) = self.cargo() {
            return single(command);
        }
        if self.has("go.mod") {
            return single("go test ./...");
        }
        // A project in another language often has a Python script or two. So without a Python manifest, the other
        // languages are tried first.
        let python_manifests = ["pyproject.toml", "setup.py", "setup.cfg", "tox.ini", "pytest.ini", "requirements.txt"];
        if python_manifests.iter().any(|manifest| self.has(manifest))
            && let Some(commands) = self.python()
        {
            return commands;
        }
        if let Some(command) = self.npm().or_else(|| self.java()).or_else(|| self.rake()).or_else(|| self.cmake()) {
            return single(command);
        }
        let has_c_sources = self.paths.iter().any(|path| path.ends_with(".c"));
        if !has_c_sources && let Some(commands) = self.python() {
            return commands;
        }
        if let Some(command) = self.make().or_else(|| self.node()) {
            return single(command);
        }
        self.python().unwrap_or_default()
    }

    fn cargo(&self) -> Option<&str> {
        let manifest = self.manifest("Cargo.toml");
        let has_members = manifest["workspace"]["members"].as_array().is_some_and(|members| !members.is_empty());
        // If a workspace's root is also a package, `cargo test` tests only that package.
        let is_partial =
            has_members && manifest["package"].is_object() && manifest["workspace"]["default-members"].is_null();
        self.has("Cargo.toml").then_some(if is_partial { "cargo test --workspace" } else { "cargo test" })
    }

    fn python(&self) -> Option<Vec<String>> {
        let is_test = |path: &&String| {
            path.ends_with("_test.py") || (path.ends_with(".py") && file_name(path).starts_with("test"))
        };
        let tests: Vec<_> = self.paths.iter().filter(is_test).collect();
        let uses_only_unittest = |path: &&String| {
            let text = self.text(path);
            file_name(path).starts_with("test") && text.contains("unittest") && !text.contains("pytest")
        };
        if tests.is_empty() {
            return None;
        }
        if !tests.iter().take(200).all(uses_only_unittest) {
            return Some(vec!["python3 -m pytest".to_owned()]);
        }
        // Discovery descends only into packages, so every other folder of tests needs its own command.
        let start_folder = |path: &&String| {
            let mut folder = path.rsplit_once('/').map_or("", |(folder, _)| folder);
            while !folder.is_empty() && self.has(&format!("{folder}/__init__.py")) {
                folder = folder.rsplit_once('/').map_or("", |(parent, _)| parent);
            }
            folder.to_owned()
        };
        let command = |folder: String| match shlex::try_quote(&folder) {
            Ok(quoted) if !folder.is_empty() => format!("python3 -m unittest discover -s {quoted}"),
            _ => "python3 -m unittest".to_owned(),
        };
        Some(tests.iter().map(start_folder).collect::<BTreeSet<_>>().into_iter().map(command).collect())
    }

    fn npm(&self) -> Option<&str> {
        let manifest = self.manifest("package.json");
        manifest["scripts"]["test"].as_str().filter(|script| !script.contains("no test specified")).map(|_| "npm test")
    }

    fn node(&self) -> Option<&str> {
        let is_test = |path: &String| {
            [".js", ".mjs", ".cjs"].iter().any(|end| path.ends_with(end))
                && (path.contains(".test.") || path.starts_with("test/"))
        };
        self.paths.iter().any(is_test).then_some("node --test")
    }

    fn java(&self) -> Option<&str> {
        let is_gradle = !self
            .existing_paths(&["build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"])
            .is_empty();
        match (self.has("pom.xml"), is_gradle) {
            (true, _) if self.has("mvnw") && crate::sandbox::which(self.env, "mvn").is_none() => Some("./mvnw test"),
            (true, _) => Some("mvn test"),
            (_, true) if self.has("gradlew") => Some("./gradlew test"),
            (_, true) => Some("gradle test"),
            _ => None,
        }
    }

    fn rake(&self) -> Option<&str> {
        let has_tests = self
            .paths
            .iter()
            .any(|path| path.ends_with(".rb") && (path.starts_with("test/") || path.starts_with("spec/")));
        let rakefile = self.text("Rakefile");
        let has_task = ["TestTask", ":test", "test:", "Hoe"].iter().any(|marker| rakefile.contains(marker));
        (has_tests && self.has("Rakefile")).then_some(match (self.has("Gemfile.lock"), has_task) {
            (true, true) => "bundle exec rake test",
            (true, false) => "bundle exec rake",
            (false, true) => "rake test",
            (false, false) => "rake",
        })
    }

    fn cmake(&self) -> Option<&str> {
        let lists = self.paths.iter().filter(|path| file_name(path) == "CMakeLists.txt").take(200);
        let mut texts = lists.map(|path| self.text(path).to_lowercase());
        let has_tests = self.has("CMakeLists.txt")
            && texts.any(|text| text.contains("enable_testing") || text.contains("include(ctest"));
        has_tests.then_some("cmake -S . -B build && cmake --build build -j $(nproc) && ctest --test-dir build")
    }

    fn make(&self) -> Option<&str> {
        let makefile = self.text(self.existing_paths(&["GNUmakefile", "makefile", "Makefile"]).first()?);
        let rules =
            makefile.lines().filter(|line| !line.starts_with(['\t', '#'])).filter_map(|line| line.split_once(':'));
        let targets: Vec<_> = rules
            .filter(|(_, rest)| !rest.starts_with('='))
            .flat_map(|(targets, _)| targets.split_whitespace())
            .collect();
        let commands = [("test", "make test"), ("check", "make check"), ("tests", "make tests")];
        commands.into_iter().find_map(|(target, command)| targets.contains(&target).then_some(command))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn guess(files: &[(&str, &str)]) -> String {
        let read = |path: &str| files.iter().find(|(known, _)| *known == path).unwrap().1.to_owned();
        Project {
            env: &remit_core::env::HostEnv::default(),
            paths: files.iter().map(|(path, _)| path.to_string()).collect(),
            read: Box::new(read),
        }
        .test_commands()
        .join("; ")
    }

    #[test]
    fn each_kind_of_project_gets_its_usual_command() {
        let script = ("tools/test_it.py", "");
        assert_eq!(guess(&[("Makefile", "A := test\r\nall check: a\r\n"), ("a.c", ""), script]), "make check");
        assert!(
            guess(&[("CMakeLists.txt", "include(CTest)"), ("Makefile", "test:"), script])
                .ends_with("ctest --test-dir build")
        );
        assert_eq!(guess(&[("Rakefile", "Rake::TestTask.new"), ("test/a_test.rb", "")]), "rake test");
        assert_eq!(guess(&[("pom.xml", "")]), "mvn test");
        assert_eq!(guess(&[("build.gradle.kts", ""), ("gradlew", "")]), "./gradlew test");
        assert_eq!(guess(&[("package.json", "\u{feff}{\"scripts\": {\"test\": \"jest\"}}"), script]), "npm test");
        assert_eq!(guess(&[("Cargo.toml", "[package]\n[workspace]\nmembers = ['a']")]), "cargo test --workspace");
        assert_eq!(guess(&[("Makefile", "test:"), ("test_a.py", "")]), "python3 -m pytest");
        assert_eq!(guess(&[("Makefile", "all:")]), "");
    }

    #[test]
    fn unittest_is_started_in_every_folder_that_discovery_would_pass_by() {
        let files = ["tests/test_a.py", "tests/unit/test_b.py", "tests/deep/__init__.py", "tests/deep/test_c.py"];
        assert_eq!(
            guess(&files.map(|path| (path, "import unittest"))),
            "python3 -m unittest discover -s tests; python3 -m unittest discover -s tests/unit"
        );
    }
}
