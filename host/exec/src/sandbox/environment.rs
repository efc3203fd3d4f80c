//! All that a command gets besides its copy: installed packages, toolchains and variables.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use remit_core::types::Digest;
use remit_store::blocking;

use super::toolchains::{Toolchains, children, file_name};
use super::{Carried, Engine, Folders, Sandbox};

pub type Variables = BTreeMap<String, OsString>;

const FIXED: [(&str, &str); 12] = [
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

pub struct Environment {
    pub carried: Vec<Carried>,
    pub(super) toolchains: Toolchains,
    /// Folders of the copy that go first on PATH.
    programs: Vec<PathBuf>,
    /// Folders of the copy that Python would not import from by itself.
    imports: Vec<PathBuf>,
}

impl Sandbox {
    /// `programs` are those that the team's commands name. `downloads` holds what `[setup]` fetched for Cargo and Go.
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
        // An install script could link one that `[setup]` made to anything on this machine.
        let by_hand: Vec<_> = venvs.iter().filter(|venv| venv.root == self.root).map(|venv| venv.source()).collect();
        let toolchains = Toolchains::find(&self.env, &self.spec, &self.root, &by_hand, programs, downloads)?;

        let mut own: Vec<_> = venvs.iter().take(1).map(|venv| Path::new(&venv.path).join("bin")).collect();
        own.extend(carried.iter().any(|folder| folder.path == "node_modules").then(|| "node_modules/.bin".into()));
        let mut imports = Vec::new();
        if !self.mounts() {
            let prefixes = sources.iter().chain(&toolchains.readable).cloned().chain([toolchains.home.join(".local")]);
            imports.extend(prefixes.flat_map(|prefix| editable_folders(&prefix, &self.root)));
        }
        // `[setup]` sees no source, so it can't have installed the project itself.
        if venvs.iter().any(|venv| venv.root != self.root) {
            imports.extend(["", "src"].map(PathBuf::from));
        }
        Ok(Environment { carried, toolchains, programs: own, imports })
    }

    pub fn variables(&self, environment: &Environment, folders: Folders) -> Variables {
        let inside = self.inside(folders);
        let joined = |paths: &[PathBuf]| {
            std::env::join_paths(paths.iter().map(|path| inside.top.join(path))).unwrap_or_default()
        };
        let mut variables: Variables = FIXED.iter().map(|(name, value)| ((*name).into(), value.into())).collect();
        let places = [
            ("HOME", inside.work.join("home")),
            ("TMPDIR", inside.work.join("tmp")),
            ("CARGO_TARGET_DIR", inside.cache.join("cargo")),
            ("GOCACHE", inside.cache.join("go")),
        ];
        variables.extend(places.map(|(name, folder)| (name.into(), folder.into())));
        variables.insert("PATH".into(), joined(&[&environment.programs[..], &environment.toolchains.path].concat()));
        if !environment.imports.is_empty() {
            variables.insert("PYTHONPATH".into(), joined(&environment.imports));
        }
        if matches!(self.engine, Engine::Landlock { .. }) {
            // Java reads neither HOME nor TMPDIR, and would try the user's own.
            let work = inside.work.display();
            let options = format!("-Duser.home='{work}/home' -Djava.io.tmpdir='{work}/tmp'");
            variables.insert("JAVA_TOOL_OPTIONS".into(), options.into());
        }
        variables.extend(environment.toolchains.variables(&inside.work));
        variables.extend(self.team_variables());
        variables
    }

    /// Those under `[sandbox]`, which have the last word.
    pub fn team_variables(&self) -> Variables {
        self.spec.env.iter().map(|(name, value)| (name.clone(), value.into())).collect()
    }

    /// Of what an installed package can come to depend on: the path at which it was made, and the team's variables.
    pub fn digest(&self) -> Digest {
        Digest::of(format!("{:?}", (self.mounts().then_some(&self.root), &self.spec.env)))
    }
}

impl Environment {
    /// What commands can read that is the user's own, and not the system's.
    pub fn lent(&self) -> &[PathBuf] {
        self.toolchains.lent()
    }

    /// Whether a folder has this program. The folder and `top`, the copy, are as a command sees them.
    pub fn has_program(&self, top: &Path, folder: &Path, name: &str) -> bool {
        let Ok(inside) = folder.strip_prefix(top) else { return folder.join(name).is_file() };
        let holder = self.carried.iter().find(|carried| inside.starts_with(&carried.path));
        holder.is_some_and(|carried| carried.root.join(inside).join(name).is_file())
    }

    /// The user's own, without its secrets.
    pub fn cargo_config(&self) -> toml::Table {
        self.toolchains.cargo_config()
    }

    /// Changes when a compiler or an interpreter does.
    pub fn toolchain_digest(&self) -> Digest {
        self.toolchains.digest
    }

    /// Changes when a package is installed or removed, wherever commands would find it.
    pub fn digest(&self) -> Digest {
        let tops = self.toolchains.readable.iter().cloned().chain(self.carried.iter().map(Carried::source));
        let mut folders = self.toolchains.path.clone();
        for top in tops.filter(|top| !top.starts_with("/sys")).chain(["/usr/local".into()]) {
            let pythons = [top.clone()]
                .into_iter()
                .chain(children(top.join("versions")))
                .flat_map(|prefix| children(prefix.join("lib")));
            let pythons = pythons.chain([top.clone()]).filter(|folder| file_name(folder).starts_with("python"));
            folders.extend(pythons.flat_map(|python| ["site-packages", "dist-packages"].map(|name| python.join(name))));
            folders.extend(children(top.join("cache")));
            folders.push(top);
        }
        folders.push("/var/lib/dpkg/status".into());
        let times: Vec<_> =
            folders.iter().map(|folder| (folder, folder.metadata().and_then(|found| found.modified()).ok())).collect();
        Digest::of(format!("{}{times:?}", self.toolchains.digest))
    }
}

/// From `.pth` files and setuptools' finders, the folders of the checkout that an environment imports from.
fn editable_folders(prefix: &Path, root: &Path) -> Vec<PathBuf> {
    let versions = children(prefix.join("lib")).into_iter().filter(|folder| file_name(folder).starts_with("python"));
    let mut folders = Vec::new();
    for file in versions.flat_map(|version| children(version.join("site-packages"))) {
        let is_finder = file_name(&file).starts_with("__editable__") && file_name(&file).ends_with("_finder.py");
        if !is_finder && !file_name(&file).ends_with(".pth") {
            continue;
        }
        let text = fs::read_to_string(&file).unwrap_or_default();
        let inside = text.split(['\n', '\'']).filter_map(|part| Path::new(part.trim()).strip_prefix(root).ok());
        folders
            .extend(inside.filter_map(|path| if is_finder { path.parent() } else { Some(path) }).map(Path::to_owned));
    }
    folders
}
