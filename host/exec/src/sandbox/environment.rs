//! What a command gets besides its copy: installed packages, toolchains and environment variables.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use remit_core::types::{Digest, Hint};
use remit_store::blocking;

use super::toolchains::{Toolchains, children, file_name};
use super::{Carried, Engine, Folders, Sandbox};

/// Environment variables, by name.
pub type Variables = BTreeMap<String, OsString>;

/// The variables that every command gets.
const FIXED_VARIABLES: [(&str, &str); 12] = [
    ("LANG", "C.UTF-8"),
    ("TERM", "dumb"),
    ("SHELL", "/bin/sh"),
    ("NO_COLOR", "1"),
    ("CI", "true"),
    ("PYTHONDONTWRITEBYTECODE", "1"),
    ("CARGO_NET_OFFLINE", "true"),
    ("CARGO_TERM_COLOR", "never"),
    ("GOPROXY", "off"),
    ("UV_OFFLINE", "1"),
    ("UV_NO_SYNC", "1"),
    ("npm_config_update_notifier", "false"),
];

/// The installed packages and the toolchains that commands may use.
#[derive(Clone)]
pub struct Environment {
    pub carried: Vec<Carried>,
    pub(super) toolchains: Toolchains,
    /// Folders of the copy that go first on PATH.
    program_dirs: Vec<PathBuf>,
    /// Folders of the copy that go on PYTHONPATH, because Python would not otherwise import from them.
    import_dirs: Vec<PathBuf>,
}

impl Sandbox {
    /// Finds the toolchains and packages for commands. `programs` are those that the team's commands name, and
    /// `downloads` holds what `[setup]` fetched for Cargo and Go.
    pub fn environment(
        &self,
        carried: Vec<Carried>,
        programs: &[String],
        downloads: Option<&Path>,
    ) -> Result<Environment> {
        blocking(|| self.find_environment(carried, programs, downloads))
    }

    fn find_environment(
        &self,
        carried: Vec<Carried>,
        programs: &[String],
        downloads: Option<&Path>,
    ) -> Result<Environment> {
        let venvs: Vec<_> = carried.iter().filter(|folder| folder.source().join("pyvenv.cfg").is_file()).collect();
        let sources: Vec<_> = venvs.iter().map(|venv| venv.source()).collect();
        // Only the checkout's virtual environments count here. In one that `[setup]` made, an install script could
        // have linked the interpreter to anything on this machine.
        let checkout_venvs: Vec<_> =
            venvs.iter().filter(|venv| venv.root == self.root).map(|venv| venv.source()).collect();
        let toolchains = Toolchains::find(&self.env, &self.spec, &self.root, &checkout_venvs, programs, downloads)?;

        let mut program_dirs = Vec::new();
        if let Some(venv) = venvs.first() {
            program_dirs.push(Path::new(&venv.path).join("bin"));
        }
        if carried.iter().any(|folder| folder.path == "node_modules") {
            program_dirs.push("node_modules/.bin".into());
        }
        let mut import_dirs = Vec::new();
        if !self.uses_overlays() {
            let prefixes = sources.iter().chain(&toolchains.readable).cloned().chain([toolchains.home.join(".local")]);
            import_dirs.extend(prefixes.flat_map(|prefix| editable_folders(&prefix, &self.root)));
        }
        // `[setup]` sees no source, so it can't have installed the project itself.
        if venvs.iter().any(|venv| venv.root != self.root) {
            import_dirs.extend(["", "src"].map(PathBuf::from));
        }
        Ok(Environment { carried, toolchains, program_dirs, import_dirs })
    }

    /// The environment variables with which a command starts.
    pub fn variables(&self, environment: &Environment, folders: Folders) -> Result<Variables> {
        let inside = self.paths_inside(folders);
        let joined = |paths: &[PathBuf]| {
            std::env::join_paths(paths.iter().map(|path| inside.copy.join(path))).or_problem(
                format_args!(
                    "`{}` or a folder in it has a colon in its path, so it can't go on PATH",
                    inside.copy.display()
                ),
                "use a path with no colon for the repository and for TMPDIR",
            )
        };
        let mut variables: Variables =
            FIXED_VARIABLES.iter().map(|(name, value)| ((*name).into(), value.into())).collect();
        let folder_variables = [
            ("HOME", inside.work.join("home")),
            ("TMPDIR", inside.work.join("tmp")),
            ("CARGO_TARGET_DIR", inside.cache.join("cargo")),
            ("GOCACHE", inside.cache.join("go")),
        ];
        variables.extend(folder_variables.map(|(name, folder)| (name.into(), folder.into())));
        variables
            .insert("PATH".into(), joined(&[&environment.program_dirs[..], &environment.toolchains.path].concat())?);
        if !environment.import_dirs.is_empty() {
            variables.insert("PYTHONPATH".into(), joined(&environment.import_dirs)?);
        }
        if matches!(self.engine, Engine::Landlock { .. }) {
            // Java reads neither HOME nor TMPDIR, so it would try to use the user's real folders.
            let work = inside.work.display();
            let options = format!("-Duser.home='{work}/home' -Djava.io.tmpdir='{work}/tmp'");
            variables.insert("JAVA_TOOL_OPTIONS".into(), options.into());
        }
        variables.extend(environment.toolchains.variables(&inside.work));
        variables.extend(self.team_variables());
        Ok(variables)
    }

    /// The variables under `[sandbox]`, which override all others.
    pub fn team_variables(&self) -> Variables {
        self.spec.env.iter().map(|(name, value)| (name.clone(), value.into())).collect()
    }

    /// A digest of what an installed package may depend on: the path where it was installed, and the team's variables.
    pub fn digest(&self) -> Digest {
        Digest::of(format!("{:?}", (self.uses_overlays().then_some(&self.root), &self.spec.env)))
    }
}

impl Environment {
    /// This environment, in which an outside agent's programs and scripts are readable too.
    pub fn with_agent(&self, programs: &[PathBuf], scripts: &[PathBuf]) -> Self {
        let mut environment = self.clone();
        programs.iter().for_each(|program| environment.toolchains.allow_agent(program));
        scripts.iter().for_each(|script| environment.toolchains.allow_with_link_target(script));
        environment
    }

    /// The paths that commands can read and that belong to the user, as opposed to the system.
    pub fn readable_user_paths(&self) -> &[PathBuf] {
        self.toolchains.readable_user_paths()
    }

    /// Whether `folder` has the program `name`. Both `folder` and `copy` are paths as a command sees them.
    pub fn has_program(&self, copy: &Path, folder: &Path, name: &str) -> bool {
        let Ok(relative) = folder.strip_prefix(copy) else { return folder.join(name).is_file() };
        let carried = self.carried.iter().find(|carried| relative.starts_with(&carried.path));
        carried.is_some_and(|carried| carried.root.join(relative).join(name).is_file())
    }

    /// Where Cargo's registries and Go's modules are downloaded to.
    pub fn package_folders(&self) -> (Option<PathBuf>, Option<PathBuf>) {
        self.toolchains.package_folders()
    }

    /// The user's Cargo configuration, without its secrets.
    pub fn cargo_config(&self) -> toml::Table {
        self.toolchains.cargo_config()
    }

    /// A digest that changes when a compiler or an interpreter does.
    pub fn toolchain_digest(&self) -> Digest {
        self.toolchains.digest
    }

    /// A digest that changes when a package is installed or removed, anywhere that commands would find it.
    pub fn digest(&self) -> Digest {
        let roots = self.toolchains.readable.iter().cloned().chain(self.carried.iter().map(Carried::source));
        let mut folders = self.toolchains.path.clone();
        for root in roots.filter(|root| !root.starts_with("/sys")).chain(["/usr/local".into()]) {
            let pythons = [root.clone()]
                .into_iter()
                .chain(children(root.join("versions")))
                .flat_map(|prefix| children(prefix.join("lib")));
            let pythons = pythons.chain([root.clone()]).filter(|folder| file_name(folder).starts_with("python"));
            folders.extend(pythons.flat_map(|python| ["site-packages", "dist-packages"].map(|name| python.join(name))));
            folders.extend(children(root.join("cache")));
            folders.push(root);
        }
        folders.push("/var/lib/dpkg/status".into());
        let times: Vec<_> = folders
            .iter()
            .map(|folder| (folder, folder.metadata().and_then(|metadata| metadata.modified()).ok()))
            .collect();
        Digest::of(format!("{}{times:?}", self.toolchains.digest))
    }
}

/// The folders of the checkout that a Python environment imports from, according to its `.pth` files and setuptools'
/// finders. They are relative to `root`.
fn editable_folders(prefix: &Path, root: &Path) -> Vec<PathBuf> {
    let versions = children(prefix.join("lib")).into_iter().filter(|folder| file_name(folder).starts_with("python"));
    let mut folders = Vec::new();
    for file in versions.flat_map(|version| children(version.join("site-packages"))) {
        let is_finder = file_name(&file).starts_with("__editable__") && file_name(&file).ends_with("_finder.py");
        if !is_finder && !file_name(&file).ends_with(".pth") {
            continue;
        }
        let text = fs::read_to_string(&file).unwrap_or_default();
        for relative in text.split(['\n', '\'']).filter_map(|part| Path::new(part.trim()).strip_prefix(root).ok()) {
            // A finder names the package itself, and a `.pth` file names the folder that holds it.
            let folder = if is_finder { relative.parent() } else { Some(relative) };
            if let Some(folder) = folder {
                folders.push(folder.to_owned());
            }
        }
    }
    folders
}
