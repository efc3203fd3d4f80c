//! Proposes the `[setup]` that a project is likely to need, from its files.

use remit_core::env::HostEnv;
use remit_core::team::SetupSpec;
use serde_json::Value;

use super::registries::Registry;
use super::{Project, file_name};

const COMPILE_TRANSLATIONS: &str =
    r#"find . -name '*.po' -not -path './.*' | while read -r po; do msgfmt -o "${po%.po}.mo" "$po" || exit; done"#;
/// The names that projects give to their group of test dependencies, with the most specific first.
const TEST_GROUPS: [&str; 4] = ["test", "tests", "testing", "dev"];

fn spec(
    env: &HostEnv,
    command: impl Into<String>,
    inputs: Vec<String>,
    output: Option<&str>,
    registry: Registry,
) -> SetupSpec {
    SetupSpec {
        command: Some(command.into()),
        inputs: Some(inputs),
        outputs: output.map(|output| vec![output.to_owned()]),
        origins: Some(registry.origins(env)),
        ..SetupSpec::default()
    }
}

fn strings(list: &Value) -> impl Iterator<Item = String> {
    list.as_array().into_iter().flatten().filter_map(|entry| entry.as_str().map(str::to_owned))
}

impl Project<'_> {
    /// Proposes a setup for the tests that the command line `check` runs. Returns `None` if the project seems to need
    /// nothing installed or built.
    pub fn setup(&self, check: &str) -> Option<SetupSpec> {
        // The ecosystem that the check mentions is tried first. These two arrays must be in the same order.
        let proposers = [Self::npm_setup, Self::python_setup, Self::cargo_setup, Self::go_setup];
        let first = ["npm", "py", "cargo", "go test"].iter().position(|word| check.contains(word)).unwrap_or(0);
        let install = proposers.iter().cycle().skip(first).take(proposers.len()).find_map(|propose| propose(self));
        let spec = SetupSpec { build: self.build(), ..install.unwrap_or_default() };
        (spec != SetupSpec::default()).then_some(spec)
    }

    /// Proposes a command that builds the native code and the generated files that git doesn't track.
    pub fn build(&self) -> Option<String> {
        let has = |ending: &str| self.paths.iter().any(|path| path.ends_with(ending));
        let scripts = &self.manifest("package.json")["scripts"];
        let test_script_builds =
            scripts["pretest"].is_string() || scripts["test"].as_str().is_some_and(|test| test.contains("build"));
        let main = self.manifest("package.json")["main"].as_str().map(|main| main.trim_start_matches("./").to_owned());
        let main_is_built = main.is_some_and(|main| !self.paths.iter().any(|path| path.starts_with(&main)));
        // Tests that import the source need no build.
        let tests_import_build = self.paths.iter().filter(|path| path.contains("test")).take(50).any(|path| {
            let text = self.text(path);
            ["/dist", "/build", "('..')", "(\"..\")"].iter().any(|import| text.contains(import))
        });
        let steps = [
            (self.has_extension(), "python3 setup.py -q build_ext --inplace"),
            (has(".po") && !has(".mo"), COMPILE_TRANSLATIONS),
            (
                scripts["build"].is_string() && main_is_built && tests_import_build && !test_script_builds,
                "npm run build",
            ),
            (self.text("Rakefile").contains("ExtensionTask"), "rake compile"),
        ];
        let steps: Vec<_> = steps.into_iter().filter_map(|(is_needed, step)| is_needed.then_some(step)).collect();
        (!steps.is_empty()).then(|| steps.join(" && "))
    }

    fn has_extension(&self) -> bool {
        self.text("setup.py").contains("ext_modules")
    }

    /// The manifests of this name that belong to the project itself, and not to its tests' data.
    fn manifests(&self, name: &str) -> Vec<String> {
        let is_data = |path: &str| path.split('/').any(|part| ["fixtures", "testdata", "node_modules"].contains(&part));
        self.paths.iter().filter(|path| file_name(path) == name && !is_data(path)).cloned().collect()
    }

    fn npm_setup(&self) -> Option<SetupSpec> {
        let manifest = self.manifest("package.json");
        let has_entries = |key: &str| manifest[key].as_object().is_some_and(|table| !table.is_empty());
        if !has_entries("dependencies") && !has_entries("devDependencies") {
            return None;
        }
        let mut inputs = if manifest["workspaces"].is_null() {
            self.existing_paths(&["package.json"])
        } else {
            self.manifests("package.json")
        };
        inputs.extend(self.existing_paths(&["package-lock.json", "npm-shrinkwrap.json", ".npmrc"]));
        let install =
            if self.has("package-lock.json") || self.has("npm-shrinkwrap.json") { "npm ci" } else { "npm install" };
        // The project's own install scripts need its source, which setup doesn't see. So if it has any, install
        // scripts are turned off, which also turns off those of its dependencies.
        let hooks = ["preinstall", "install", "postinstall", "prepublish", "prepare"];
        let has_hooks = hooks.iter().any(|hook| manifest["scripts"][hook].is_string());
        let command = if has_hooks { format!("{install} --ignore-scripts") } else { install.to_owned() };
        Some(spec(self.env, command, inputs, Some("node_modules"), Registry::Npm))
    }

    fn python_setup(&self) -> Option<SetupSpec> {
        let manifest = self.manifest("pyproject.toml");
        let test_group = |table: &Value| TEST_GROUPS.into_iter().find(|name| table[name].is_array());
        let groups = &manifest["dependency-groups"];
        let extras = &manifest["project"]["optional-dependencies"];
        let mut build_requirements: Vec<_> =
            strings(&manifest["build-system"]["requires"]).filter(|_| self.has_extension()).collect();
        if build_requirements.is_empty() && self.has_extension() {
            build_requirements.push("setuptools".into());
        }
        let quoted = |words: &[String]| shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default();

        if self.has("uv.lock") && crate::sandbox::which(self.env, "uv").is_some() {
            let mut command = "uv sync --frozen --no-install-workspace".to_owned();
            if let Some(group) = test_group(groups) {
                command.push_str(&format!(" --no-default-groups --group {group}"));
            }
            if let Some(extra) = test_group(extras) {
                command.push_str(&format!(" --extra {extra}"));
            }
            if !build_requirements.is_empty() {
                command.push_str(&format!(" && uv pip install {}", quoted(&build_requirements)));
            }
            let inputs =
                [self.manifests("pyproject.toml"), self.existing_paths(&["uv.lock", "uv.toml", ".python-version"])]
                    .concat();
            return Some(spec(self.env, command, inputs, Some(".venv"), Registry::Python));
        }

        let is_requirements_file = |path: &&String| {
            let is_for_tests = *path == "requirements.txt" || TEST_GROUPS.iter().any(|group| path.contains(group));
            path.ends_with(".txt") && path.contains("requirements") && path.matches('/').count() < 2 && is_for_tests
        };
        let requirements_files: Vec<_> = self.paths.iter().filter(is_requirements_file).cloned().collect();
        // The project itself can't be installed without its source, so its dependencies are listed one by one.
        let mut packages: Vec<_> = strings(&manifest["project"]["dependencies"]).chain(build_requirements).collect();
        for table in [groups, extras] {
            if let Some(name) = test_group(table) {
                packages.extend(strings(&table[name]));
            }
        }
        let has_pytest = packages
            .iter()
            .cloned()
            .chain(requirements_files.iter().map(|file| self.text(file)))
            .any(|text| text.contains("pytest"));
        if !has_pytest && self.test_commands().iter().any(|command| command.contains("pytest")) {
            packages.push("pytest".into());
        }
        packages.extend(requirements_files.iter().flat_map(|file| ["-r".to_owned(), file.clone()]));
        let command = format!("python3 -m venv .venv && .venv/bin/pip install {}", quoted(&packages));
        let inputs = [requirements_files, self.existing_paths(&["pyproject.toml"])].concat();
        (!packages.is_empty()).then(|| spec(self.env, command, inputs, Some(".venv"), Registry::Python))
    }

    fn cargo_setup(&self) -> Option<SetupSpec> {
        let manifests = self.manifests("Cargo.toml");
        let has_dependencies =
            self.has("Cargo.toml") && manifests.iter().any(|manifest| self.text(manifest).contains("dependencies"));
        let command = if self.has("Cargo.lock") { "cargo fetch --locked" } else { "cargo fetch" };
        let inputs = [manifests, self.existing_paths(&["Cargo.lock", ".cargo/config.toml"])].concat();
        has_dependencies.then(|| spec(self.env, command, inputs, None, Registry::Cargo))
    }

    fn go_setup(&self) -> Option<SetupSpec> {
        let has_dependencies = self.text("go.mod").contains("require") && !self.has("vendor/modules.txt");
        has_dependencies
            .then(|| spec(self.env, "go mod download", self.existing_paths(&["go.mod", "go.sum"]), None, Registry::Go))
    }
}
