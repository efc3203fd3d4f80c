//! Finds the compilers and interpreters that commands need, without exposing the user's other files.

mod cargo;
mod installs;
mod java;

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::{FileTypeExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::Result;
use remit_core::env::HostEnv;
use remit_core::team::SandboxSpec;
use remit_core::types::{Digest, problem};

use super::{Variables, create_parent_dirs};

/// System paths that every command may read.
const SYSTEM_PATHS: [&str; 12] = [
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/nix/store",
    "/var/lib/gems",
    "/sys/devices/system/cpu",
    "/sys/fs/cgroup",
    "/etc/ssl/certs",
    "/etc/ssl/openssl.cnf",
];
/// Prefixes of the names in `/etc` that programs need and that hold no secrets.
const ETC_PREFIXES: [&str; 24] = [
    "alternatives",
    "ld.so.",
    "localtime",
    "timezone",
    "passwd",
    "group",
    "nsswitch.conf",
    "host.conf",
    "hosts",
    "services",
    "protocols",
    "shells",
    "magic",
    "mime.types",
    "os-release",
    "debian_version",
    "terminfo",
    "python",
    "java",
    "perl",
    "fonts",
    "ca-certificates",
    "locale",
    "crypto-policies",
];
/// Programs whose toolchains are made readable if they are on the host's PATH.
const KNOWN_PROGRAMS: [&str; 30] = [
    "python3", "python", "pip", "pytest", "uv", "node", "npm", "npx", "pnpm", "yarn", "cargo", "rustc", "go", "gofmt",
    "make", "cc", "c++", "gcc", "clang", "cmake", "ctest", "java", "javac", "mvn", "gradle", "ruby", "gem", "rake",
    "bundle", "git",
];
/// Variables that give the user's name and time zone. They hold no secrets, so commands inherit them.
const USER_VARIABLES: [&str; 3] = ["USER", "LOGNAME", "TZ"];
/// Variables that choose a toolchain's version. Commands inherit these too.
const VERSION_VARIABLES: [&str; 6] =
    ["PYENV_VERSION", "RBENV_VERSION", "NODENV_VERSION", "RUSTUP_TOOLCHAIN", "JAVA_HOME", "GOROOT"];

/// The host's toolchains: the paths that commands may read, and the variables and files that lead them there.
#[derive(Clone)]
pub struct Toolchains {
    /// The system's paths, followed by the user's.
    pub readable: Vec<PathBuf>,
    /// How many entries of `readable` are the system's.
    system_path_count: usize,
    /// The Unix sockets in the folders that the team file names.
    pub sockets: Vec<PathBuf>,
    /// The folders of a command's PATH.
    pub path: Vec<PathBuf>,
    pub home: PathBuf,
    pub digest: Digest,
    root: PathBuf,
    env: HostEnv,
    variables: Variables,
    /// Variables that name a subfolder of a command's `work` folder.
    work_folders: BTreeMap<&'static str, &'static str>,
    /// Files to write in the `work` folder, each with its text.
    work_files: BTreeMap<PathBuf, String>,
    /// Links to create in the `work` folder, each with its target.
    work_links: BTreeMap<PathBuf, PathBuf>,
}

/// Finds a program on the host's `PATH`.
pub fn which(env: &HostEnv, program: &str) -> Option<PathBuf> {
    let folders = std::env::join_paths(env.search_path()).ok()?;
    which::which_in_global(program, Some(folders)).ok()?.next()
}

/// A folder's entries in sorted order, or nothing if it can't be read.
pub(super) fn children(folder: impl AsRef<Path>) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

pub(super) fn file_name(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

impl Toolchains {
    /// Finds the toolchains on this machine. `venvs` are the checkout's virtual environments, `named_programs` are
    /// those in the team's commands, and `downloads` holds what `[setup]` fetched for Cargo and Go.
    pub fn find(
        env: &HostEnv,
        spec: &SandboxSpec,
        root: &Path,
        venvs: &[PathBuf],
        named_programs: &[String],
        downloads: Option<&Path>,
    ) -> Result<Self> {
        let mut readable: Vec<_> = SYSTEM_PATHS.map(PathBuf::from).into();
        let is_needed = |name: &str| ETC_PREFIXES.iter().any(|start| name.starts_with(start)) && !name.ends_with('-');
        readable.extend(children("/etc").into_iter().filter(|path| is_needed(file_name(path))));
        readable.extend(java::system_settings());
        let mut toolchains = Self {
            system_path_count: readable.len(),
            readable,
            sockets: Vec::new(),
            path: Vec::new(),
            home: env.user_home().unwrap_or_else(|| "/nonexistent".into()),
            digest: Digest::ZERO,
            root: root.to_owned(),
            env: env.clone(),
            variables: USER_VARIABLES
                .iter()
                .chain(&VERSION_VARIABLES)
                .filter_map(|name| Some(((*name).to_owned(), env.get(name)?.to_owned())))
                .collect(),
            work_folders: BTreeMap::new(),
            work_files: BTreeMap::new(),
            work_links: BTreeMap::new(),
        };

        let mut programs: Vec<_> = KNOWN_PROGRAMS.into_iter().filter_map(|program| which(env, program)).collect();
        // The checkout's virtual environment could link to anything, so only a link to an interpreter is followed.
        let interpreters = venvs.iter().filter_map(|venv| venv.join("bin/python").canonicalize().ok());
        programs.extend(interpreters.filter(|real| real.is_file() && file_name(real).starts_with("py")));
        if let Some(java_home) = env.path("JAVA_HOME") {
            programs.push(java_home.join("bin/java"));
        }
        for folder in env.search_path() {
            toolchains.allow_version_manager(&folder);
        }
        for program in &programs {
            toolchains.allow_program(program);
        }
        // For any other program, only its file is readable: a team file could name one whose folder holds credentials.
        for program in named_programs.iter().filter(|word| !word.contains('/')).filter_map(|word| which(env, word)) {
            toolchains.allow_with_link_target(&program);
        }
        toolchains.allow_packages(downloads);
        toolchains.set_up_cargo_home(downloads);
        toolchains.allow_java_downloads();
        for folder in spec.read.iter().flatten() {
            toolchains.allow_named(folder)?;
        }

        let is_readable = |folder: &PathBuf| {
            let holds = |allowed: &PathBuf| allowed.parent() == Some(folder) && allowed.is_file();
            toolchains.readable.iter().any(|allowed| folder.starts_with(allowed) || holds(allowed))
        };
        toolchains.path = env.search_path().into_iter().filter(is_readable).collect();
        toolchains.path.extend(["/usr/local/bin", "/usr/bin", "/bin"].map(PathBuf::from));
        toolchains.digest = toolchains.version_digest(programs);
        Ok(toolchains)
    }

    /// A digest of each program's real path and size, and of the settings that choose a version.
    fn version_digest(&self, mut programs: Vec<PathBuf>) -> Digest {
        // A version manager records the version that it runs in a file named `version`.
        programs.extend(self.readable_user_paths().iter().filter(|path| file_name(path) == "version").cloned());
        let identify = |path: &PathBuf| (path.canonicalize().ok(), path.metadata().map(|file| file.len()).ok());
        let files: Vec<_> = programs.iter().map(identify).collect();
        let versions: Vec<_> = VERSION_VARIABLES.iter().map(|name| self.variables.get(*name)).collect();
        Digest::of(format!("{files:?}{versions:?}"))
    }

    /// The readable paths that belong to the user, as opposed to the system.
    pub fn readable_user_paths(&self) -> &[PathBuf] {
        &self.readable[self.system_path_count..]
    }

    /// The folder that `variable` names, or else `default` in the user's home.
    fn folder_or_default(&self, variable: &str, default: &str) -> PathBuf {
        self.env.path(variable).unwrap_or_else(|| self.home.join(default))
    }

    /// Makes a path readable, unless it is missing, is in the checkout or is readable already.
    fn allow(&mut self, path: &Path) {
        if path.exists()
            && !path.starts_with(&self.root)
            && !self.readable.iter().any(|allowed| path.starts_with(allowed))
        {
            self.readable.push(path.to_owned());
        }
    }

    /// Makes readable the file that `path` resolves to, and then `path` itself.
    pub(super) fn allow_with_link_target(&mut self, path: &Path) {
        if let Ok(target) = path.canonicalize() {
            self.allow(&target);
        }
        self.allow(path);
    }

    /// If a folder exists, makes it readable and names it in a variable. The command's home is not the user's, so a
    /// tool would not find the folder otherwise.
    fn allow_and_export(&mut self, variable: &str, folder: PathBuf) {
        if folder.is_dir() {
            self.allow(&folder);
            self.variables.insert(variable.into(), folder.into());
        }
    }

    /// The real paths of Cargo's registries and of Go's modules.
    pub fn package_folders(&self) -> (Option<PathBuf>, Option<PathBuf>) {
        let cargo = self.work_links.get(Path::new("cargo/registry")).and_then(|folder| folder.canonicalize().ok());
        (cargo, self.variables.get("GOMODCACHE").and_then(|folder| Path::new(folder).canonicalize().ok()))
    }

    /// Makes readable what the user has installed for Rust, Go, Python and Ruby outside any project.
    fn allow_packages(&mut self, downloads: Option<&Path>) {
        self.allow_and_export("RUSTUP_HOME", self.folder_or_default("RUSTUP_HOME", ".rustup"));
        let fetched = downloads.map(|folder| folder.join("go")).filter(|folder| folder.is_dir());
        let go_path = std::env::split_paths(&self.folder_or_default("GOPATH", "go")).next().unwrap_or_default();
        let user_cache = || self.env.path("GOMODCACHE").unwrap_or_else(|| go_path.join("pkg/mod"));
        self.allow_and_export("GOMODCACHE", fetched.unwrap_or_else(user_cache));

        let user_base = self.home.join(".local");
        for folder in children(user_base.join("lib")).iter().filter(|folder| file_name(folder).starts_with("python")) {
            self.allow(folder);
            self.variables.insert("PYTHONUSERBASE".into(), user_base.clone().into());
        }

        let mut gems: Vec<_> =
            [".gem/ruby", ".local/share/gem/ruby"].iter().flat_map(|folder| children(self.home.join(folder))).collect();
        for listed in ["GEM_HOME", "GEM_PATH"].iter().filter_map(|name| self.env.get(name)) {
            gems.extend(std::env::split_paths(&listed));
        }
        gems.retain(|folder| folder.join("specifications").is_dir());
        // Only these parts are readable, because `~/.gem` itself holds an API key.
        for folder in &gems {
            for part in ["bin", "gems", "specifications", "extensions", "bundler"] {
                self.allow(&folder.join(part));
            }
        }
        if !gems.is_empty() {
            // The empty entry at the end stands for the system's gems.
            gems.push(PathBuf::new());
            if let Ok(path) = std::env::join_paths(gems) {
                self.variables.insert("GEM_PATH".into(), path);
            }
        }
    }

    /// Makes readable a folder that the team file names under `sandbox.read`, and records the Unix sockets in it.
    fn allow_named(&mut self, folder: &str) -> Result<()> {
        let path = folder.strip_prefix("~/").map_or_else(|| PathBuf::from(folder), |rest| self.home.join(rest));
        if !path.is_absolute() {
            return Err(problem(
                format!("`{folder}` under `sandbox.read` is a relative path"),
                "start it with `/` or `~/`; `carry` is for the repository's folders",
            ));
        }
        self.allow(&path);
        let mut folders = Vec::from_iter(path.canonicalize());
        while let Some(folder) = folders.pop() {
            for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
                match entry.file_type() {
                    Ok(kind) if kind.is_dir() => folders.push(entry.path()),
                    Ok(kind) if kind.is_socket() => self.sockets.push(entry.path()),
                    _ => {}
                }
            }
        }
        Ok(())
    }

    /// The variables that toolchains need. `work` is the path at which the command sees its `work` folder.
    pub fn variables(&self, work: &Path) -> Variables {
        let work_variables =
            self.work_folders.iter().map(|(name, folder)| ((*name).to_owned(), work.join(folder).into()));
        self.variables.clone().into_iter().chain(work_variables).collect()
    }

    /// Writes the settings and links that toolchains need into a command's `work` folder.
    pub fn write_support_files(&self, work: &Path) -> Result<()> {
        for (path, text) in &self.work_files {
            let file = work.join(path);
            create_parent_dirs(&file)?;
            fs::write(file, text)?;
        }
        for (path, target) in &self.work_links {
            let link = work.join(path);
            create_parent_dirs(&link)?;
            symlink(target, link)?;
        }
        Ok(())
    }
}

/// Removes the user name and password from a URL. Any other text is returned unchanged.
fn without_password(address: &str) -> String {
    let Some((scheme, rest)) = address.split_once("://") else { return address.to_owned() };
    let authority = rest.split('/').next().unwrap_or(rest);
    // The `git@` in an SSH address is not a secret, so it stays.
    match authority.rfind('@').filter(|_| !scheme.ends_with("ssh") || authority.matches(':').count() > 1) {
        Some(at) => format!("{scheme}://{}", &rest[at + 1..]),
        None => address.to_owned(),
    }
}
