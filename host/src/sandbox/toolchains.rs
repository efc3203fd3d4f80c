//! Finding the compilers and interpreters that commands need, and nothing else of the user's.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::team::SandboxSpec;
use crate::types::problem;

const SYSTEM: [&str; 9] =
    ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store", "/sys/devices/system/cpu", "/sys/fs/cgroup"];
/// The start of each name in `/etc` that programs need and that holds no secret.
const ETC: [&str; 19] = [
    "alternatives",
    "ld.so.",
    "localtime",
    "timezone",
    "passwd",
    "group",
    "nsswitch.conf",
    "hosts",
    "services",
    "protocols",
    "mime.types",
    "os-release",
    "python",
    "java",
    "perl",
    "fonts",
    "ca-certificates",
    "locale",
    "crypto-policies",
];
const PROGRAMS: [&str; 14] =
    ["python3", "python", "pytest", "uv", "node", "npm", "pnpm", "yarn", "cargo", "rustc", "go", "make", "cc", "java"];
/// Variables that choose a version and hold no secret.
const PASSED: [&str; 4] = ["PYENV_VERSION", "RUSTUP_TOOLCHAIN", "JAVA_HOME", "GOROOT"];

pub struct Toolchains {
    pub readable: Vec<PathBuf>,
    root: PathBuf,
    /// Relative entries are folders of the copy.
    path: Vec<PathBuf>,
    /// The folders of the checkout that editable installs import from.
    editable: Vec<PathBuf>,
    env: BTreeMap<String, OsString>,
}

fn search_path() -> Vec<PathBuf> {
    std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).filter(|folder| folder.is_absolute()).collect()
}

pub fn which(program: &str) -> Option<PathBuf> {
    let runs =
        |path: &PathBuf| path.metadata().is_ok_and(|found| found.is_file() && found.permissions().mode() & 0o111 != 0);
    search_path().into_iter().map(|folder| folder.join(program)).find(runs)
}

fn children(folder: impl AsRef<Path>) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

fn name(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

impl Toolchains {
    pub fn find(spec: &SandboxSpec, root: &Path, carried: &[String], commands: &[&str], yard: &Path) -> Result<Self> {
        let home = std::env::home_dir().unwrap_or_else(|| "/nonexistent".into());
        let located =
            |variable: &str, usual: &str| std::env::var_os(variable).map_or_else(|| home.join(usual), PathBuf::from);
        let cargo_home = located("CARGO_HOME", ".cargo");
        let mut found = Self {
            readable: SYSTEM.map(PathBuf::from).into(),
            root: root.to_owned(),
            path: Vec::new(),
            editable: Vec::new(),
            env: BTreeMap::new(),
        };
        found.readable.extend(
            children("/etc")
                .into_iter()
                .filter(|path| ETC.iter().any(|start| name(path).starts_with(start)) && !name(path).ends_with('-')),
        );
        found.readable.extend(["/etc/ssl/certs", "/etc/ssl/openssl.cnf"].map(PathBuf::from));

        let venvs: Vec<_> = carried
            .iter()
            .map(|folder| root.join(folder))
            .filter(|folder| folder.join("pyvenv.cfg").is_file())
            .collect();
        let named = commands.iter().flat_map(|line| line.split_whitespace().find(|word| !word.contains('=')));
        let mut programs: Vec<_> = PROGRAMS.into_iter().filter_map(which).collect();
        // The checkout's own environment is trusted only as far as an interpreter that it links to.
        programs.extend(
            venvs
                .iter()
                .filter_map(|venv| venv.join("bin/python").canonicalize().ok())
                .filter(|real| name(real).starts_with("py")),
        );
        for program in
            programs.iter().flat_map(|program| [Some(program.clone()), program.canonicalize().ok()]).flatten()
        {
            let Some((bin, prefix)) = program.parent().and_then(|bin| Some((bin, bin.parent()?))) else { continue };
            // These hold much besides a toolchain.
            let shared = home.starts_with(prefix)
                || prefix == cargo_home
                || prefix == home.join(".local")
                || root.starts_with(prefix);
            let whole = !shared && ["bin", "shims"].contains(&name(bin));
            found.allow(if whole {
                prefix
            } else if home.starts_with(bin) {
                &program
            } else {
                bin
            });
        }
        // Of any other program only its file: a team file could name one whose folder holds credentials.
        for program in named.filter(|word| !word.contains('/')).filter_map(which) {
            [program.canonicalize().ok(), Some(program)].iter().flatten().for_each(|file| found.allow(file));
        }
        for (variable, folder) in
            [("RUSTUP_HOME", located("RUSTUP_HOME", ".rustup")), ("GOMODCACHE", located("GOMODCACHE", "go/pkg/mod"))]
        {
            if folder.is_dir() {
                found.allow(&folder);
                found.env.insert(variable.into(), folder.into());
            }
        }
        let user_packages: Vec<_> =
            children(home.join(".local/lib")).into_iter().filter(|folder| name(folder).starts_with("python")).collect();
        user_packages.iter().for_each(|folder| found.allow(folder));
        found.env.extend((!user_packages.is_empty()).then(|| ("PYTHONUSERBASE".into(), home.join(".local").into())));
        found.lend_cargo_home(&cargo_home, &yard.join("cargo"))?;
        for folder in spec.read.iter().flatten() {
            let path = folder.strip_prefix("~/").map_or_else(|| PathBuf::from(folder), |rest| home.join(rest));
            if !path.is_absolute() {
                return Err(problem(
                    format!("`{folder}` under `sandbox.read` is a relative path"),
                    "start it with `/` or `~/`; `carry` is for the repository's folders",
                ));
            }
            found.allow(&path);
        }

        found.path = venvs.iter().filter_map(|venv| Some(venv.strip_prefix(root).ok()?.join("bin"))).take(1).collect();
        found.path.extend(
            carried.iter().filter(|folder| *folder == "node_modules").map(|folder| Path::new(folder).join(".bin")),
        );
        found.path.extend(
            search_path()
                .into_iter()
                .filter(|folder| {
                    found.readable.iter().any(|allowed| {
                        folder.starts_with(allowed) || (allowed.parent() == Some(folder) && allowed.is_file())
                    })
                })
                .collect::<Vec<_>>(),
        );
        found.path.extend(["/usr/local/bin", "/usr/bin", "/bin"].map(PathBuf::from));
        let prefixes = venvs.iter().cloned().chain(found.readable.clone()).chain([home.join(".local")]);
        found.editable = prefixes.flat_map(|prefix| editable_folders(&prefix, root)).collect();
        found.env.extend(PASSED.iter().filter_map(|name| Some(((*name).to_owned(), std::env::var_os(name)?))));
        found.env.extend(spec.env.iter().map(|(name, value)| (name.clone(), value.into())));
        Ok(found)
    }

    fn allow(&mut self, path: &Path) {
        if !path.starts_with(&self.root) && !self.readable.iter().any(|allowed| path.starts_with(allowed)) {
            self.readable.push(path.to_owned());
        }
    }

    /// Cargo's downloads and the sources that name them, without the tokens that lie beside them.
    fn lend_cargo_home(&mut self, theirs: &Path, ours: &Path) -> Result<()> {
        fs::create_dir(ours)?;
        for folder in ["registry", "git"].map(|name| theirs.join(name)).iter().filter(|folder| folder.is_dir()) {
            self.allow(folder);
            symlink(folder, ours.join(name(folder)))?;
        }
        let mut config: toml::Table =
            fs::read_to_string(theirs.join("config.toml")).ok().and_then(|text| text.parse().ok()).unwrap_or_default();
        config.retain(|table, _| ["source", "registries", "target"].contains(&table));
        let registries = config.get_mut("registries").and_then(toml::Value::as_table_mut).into_iter().flatten();
        registries
            .filter_map(|(_, registry)| registry.as_table_mut())
            .for_each(|registry| registry.retain(|key, _| key == "index"));
        fs::write(ours.join("config.toml"), config.to_string())?;
        self.readable.push(ours.to_owned());
        self.env.insert("CARGO_HOME".into(), ours.into());
        Ok(())
    }

    /// A command's whole environment. With `redirect`, imports that would reach the checkout reach the copy.
    pub fn environment(&self, top: &Path, scratch: &Path, cache: &Path, redirect: bool) -> BTreeMap<String, OsString> {
        let joined = |folders: &[PathBuf]| {
            std::env::join_paths(folders.iter().map(|folder| top.join(folder))).unwrap_or_default()
        };
        let fixed = [
            ("LANG", "C.UTF-8"),
            ("TERM", "dumb"),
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
        let folders = [
            ("HOME", scratch.join("home")),
            ("TMPDIR", scratch.join("tmp")),
            ("CARGO_TARGET_DIR", cache.join("cargo")),
            ("GOCACHE", cache.join("go")),
        ];
        let mut env: BTreeMap<String, OsString> =
            fixed.iter().map(|(name, value)| ((*name).into(), value.into())).collect();
        env.extend(folders.map(|(name, folder)| (name.into(), folder.into())));
        env.insert("PATH".into(), joined(&self.path));
        env.extend((redirect && !self.editable.is_empty()).then(|| ("PYTHONPATH".into(), joined(&self.editable))));
        env.extend(self.env.clone());
        env
    }
}

/// From `.pth` files and setuptools' finders, the folders of the checkout that an environment imports from.
fn editable_folders(prefix: &Path, root: &Path) -> Vec<PathBuf> {
    let versions = children(prefix.join("lib")).into_iter().filter(|folder| name(folder).starts_with("python"));
    let mut folders = Vec::new();
    for file in versions.flat_map(|version| children(version.join("site-packages"))) {
        let is_finder = name(&file).starts_with("__editable__") && name(&file).ends_with("_finder.py");
        if !is_finder && !name(&file).ends_with(".pth") {
            continue;
        }
        let text = fs::read_to_string(&file).unwrap_or_default();
        let inside = text.split(['\n', '\'']).filter_map(|part| Path::new(part.trim()).strip_prefix(root).ok());
        folders
            .extend(inside.filter_map(|path| if is_finder { path.parent() } else { Some(path) }).map(Path::to_owned));
    }
    folders
}
