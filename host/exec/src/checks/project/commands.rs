//! Guesses the commands that format a project and that update its lock file.

use remit_core::team::{CommandSpec, SetupSpec};

use super::{Project, file_name};

const FORMATS_ALL: &str = "Formats the code as the project does.";
const FORMATS_NAMED: &str = "Formats the files that you name, as the project does.";

impl Project<'_> {
    /// The formatter that the project is set up for. One that is merely installed is not chosen, as it would rewrite
    /// code that was never meant for it.
    pub fn formatter(&self) -> Option<CommandSpec> {
        let (command, about) = self.formatter_line()?;
        Some(CommandSpec {
            command: Some(command),
            about: Some(about.into()),
            args: Some(true),
            keeps: Some(vec!["**".into()]),
            ..CommandSpec::default()
        })
    }

    fn formatter_line(&self) -> Option<(String, &'static str)> {
        let package = self.manifest("package.json");
        if let Some(script) = ["format", "fmt"].into_iter().find(|name| package["scripts"][name].is_string()) {
            return Some((format!("npm run {script} --"), FORMATS_ALL));
        }
        let depends_on = |name: &str| !package["devDependencies"][name].is_null();
        let has_file = |start: &str| self.paths.iter().any(|path| path.starts_with(start));
        let tools = &self.manifest("pyproject.toml")["tool"];
        let hooks = self.text(".pre-commit-config.yaml");
        let known = [
            (self.has("Cargo.toml"), "cargo fmt --", FORMATS_ALL),
            (self.has("go.mod"), "gofmt -l -w", FORMATS_NAMED),
            (depends_on("@biomejs/biome"), "npx --no-install biome format --write", FORMATS_NAMED),
            (
                depends_on("prettier") || has_file(".prettierrc") || has_file("prettier.config."),
                "npx --no-install prettier --write",
                FORMATS_NAMED,
            ),
            (!tools["black"].is_null() || hooks.contains("id: black"), "black", FORMATS_NAMED),
            (
                !tools["ruff"].is_null()
                    || hooks.contains("id: ruff-format")
                    || has_file("ruff.toml")
                    || has_file(".ruff.toml"),
                "ruff format",
                FORMATS_NAMED,
            ),
            (self.has(".clang-format"), "clang-format -i", FORMATS_NAMED),
        ];
        known.into_iter().find_map(|(is_used, line, about)| is_used.then(|| (line.to_owned(), about)))
    }

    /// The online command that brings a lock file among `setup`'s inputs up to date.
    pub fn lock_command(&self, setup: &SetupSpec) -> Option<CommandSpec> {
        let known = [
            ("package-lock.json", "npm install --package-lock-only --ignore-scripts"),
            ("npm-shrinkwrap.json", "npm install --package-lock-only --ignore-scripts"),
            ("uv.lock", "uv lock"),
            ("Cargo.lock", "cargo fetch"),
        ];
        let inputs = setup.inputs.as_deref().filter(|_| setup.origins.is_some())?;
        let is_input = |lock: &str| self.has(lock) && inputs.iter().any(|input| file_name(input) == lock);
        let (lock, line) = known.into_iter().find(|(lock, _)| is_input(lock))?;
        Some(CommandSpec {
            command: Some(line.into()),
            about: Some("Updates the lock file. Run it after you change the dependencies in the manifest.".into()),
            keeps: Some(vec![lock.into()]),
            online: Some(true),
            ..CommandSpec::default()
        })
    }
}
