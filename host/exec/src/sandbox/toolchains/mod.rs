//! Finding the compilers and interpreters that commands need, and nothing else of the user's.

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

use super::Variables;

const SYSTEM: [&str; 12] = [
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
/// The start of each name in `/etc` that programs need and that holds no secret.
const ETC: [&str; 24] = [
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
const PROGRAMS: [&str; 30] = [
    "python3", "python", "pip", "pytest", "uv", "node", "npm", "npx", "pnpm", "yarn", "cargo", "rustc", "go", "gofmt",
    "make", "cc", "c++", "gcc", "clang", "cmake", "ctest", "java", "javac", "mvn", "gradle", "ruby", "gem", "rake",
    "bundle", "git",
];
/// Variables that say who and where the user is, or choose a version, and hold no secret.
const PASSED: [&str; 9] = [
    "USER",
    "LOGNAME",
    "TZ",
    "PYENV_VERSION",
    "RBENV_VERSION",
    "NODENV_VERSION",
    "RUSTUP_TOOLCHAIN",
    "JAVA_HOME",
    "GOROOT",
];

pub struct Toolchains {
    /// The system's folders, and after them the user's.
    pub readable: Vec<PathBuf>,
    system_folders: usize,
    /// The Unix sockets in the folders that the team file names.
    pub sockets: Vec<PathBuf>,
    pub path: Vec<PathBuf>,
    pub home: PathBuf,
    pub digest: Digest,
    root: PathBuf,
    env: HostEnv,
    variables: Variables,
    /// Variables that name a path in a command's own `work` folder, and what is put there.
    own_folders: BTreeMap<&'static str, &'static str>,
    own_files: BTreeMap<PathBuf, String>,
    own_links: BTreeMap<PathBuf, PathBuf>,
}

/// Where a program is, by the host's `PATH`.
pub fn which(env: &HostEnv, program: &str) -> Option<PathBuf> {
    let folders = std::env::join_paths(env.search_path()).ok()?;
    which::which_in_global(program, Some(folders)).ok()?.next()
}

pub(super) fn children(folder: impl AsRef<Path>) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

pub(super) fn file_name(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

impl Toolchains {
    pub fn find(
        env: &HostEnv,
        spec: &SandboxSpec,
        root: &Path,
        venvs: &[PathBuf],
        named: &[String],
        downloads: Option<&Path>,
    ) -> Result<Self> {
        let mut readable: Vec<_> = SYSTEM.map(PathBuf::from).into();
        let is_needed = |name: &str| ETC.iter().any(|start| name.starts_with(start)) && !name.ends_with('-');
        readable.extend(children("/etc").into_iter().filter(|path| is_needed(file_name(path))));
        readable.extend(java::system_settings());
        let mut found = Self {
            system_folders: readable.len(),
            readable,
            sockets: Vec::new(),
            path: Vec::new(),
            home: env.user_home().unwrap_or_else(|| "/nonexistent".into()),
            digest: Digest::ZERO,
            root: root.to_owned(),
            env: env.clone(),
            variables: PASSED.iter().filter_map(|name| Some(((*name).to_owned(), env.get(name)?.to_owned()))).collect(),
            own_folders: BTreeMap::new(),
            own_files: BTreeMap::new(),
            own_links: BTreeMap::new(),
        };

        let mut programs: Vec<_> = PROGRAMS.into_iter().filter_map(|program| which(env, program)).collect();
        // The checkout's own environment is trusted only as far as an interpreter that it links to.
        let interpreters = venvs.iter().filter_map(|venv| venv.join("bin/python").canonicalize().ok());
        programs.extend(interpreters.filter(|real| real.is_file() && file_name(real).starts_with("py")));
        programs.extend(env.path("JAVA_HOME").map(|home| home.join("bin/java")));
        env.search_path().iter().for_each(|folder| found.allow_version_manager(folder));
        programs.iter().for_each(|program| found.allow_program(program));
        // Of any other program only its file: a team file could name one whose folder holds credentials.
        for program in named.iter().filter(|word| !word.contains('/')).filter_map(|word| which(env, word)) {
            [program.canonicalize().ok(), Some(program)].iter().flatten().for_each(|file| found.allow(file));
        }
        found.allow_packages(downloads);
        found.lend_cargo_home(downloads);
        found.lend_java_downloads();
        spec.read.iter().flatten().try_for_each(|folder| found.allow_named(folder))?;

        let is_readable = |folder: &PathBuf| {
            let holds = |allowed: &PathBuf| allowed.parent() == Some(folder) && allowed.is_file();
            found.readable.iter().any(|allowed| folder.starts_with(allowed) || holds(allowed))
        };
        found.path = env.search_path().into_iter().filter(is_readable).collect();
        found.path.extend(["/usr/local/bin", "/usr/bin", "/bin"].map(PathBuf::from));
        // A version manager says which version it runs in a file of its own.
        programs.extend(found.lent().iter().filter(|path| file_name(path) == "version").cloned());
        let version = |path: &PathBuf| (path.canonicalize().ok(), path.metadata().map(|file| file.len()).ok());
        let chosen: Vec<_> = PASSED[3..].iter().map(|name| found.variables.get(*name)).collect();
        found.digest = Digest::of(format!("{:?}{chosen:?}", Vec::from_iter(programs.iter().map(version))));
        Ok(found)
    }

    pub fn lent(&self) -> &[PathBuf] {
        &self.readable[self.system_folders..]
    }

    /// The variable's folder, or else the usual one in the home.
    fn located(&self, variable: &str, usual: &str) -> PathBuf {
        self.env.path(variable).unwrap_or_else(|| self.home.join(usual))
    }

    fn allow(&mut self, path: &Path) {
        if path.exists()
            && !path.starts_with(&self.root)
            && !self.readable.iter().any(|allowed| path.starts_with(allowed))
        {
            self.readable.push(path.to_owned());
        }
    }

    /// Allows a folder if it is there, and names it in a variable, as the command's home is not the user's.
    fn lend(&mut self, variable: &str, folder: PathBuf) {
        if folder.is_dir() {
            self.allow(&folder);
            self.variables.insert(variable.into(), folder.into());
        }
    }

    /// What the user has installed for Rust, Go, Python and Ruby, outside any project.
    fn allow_packages(&mut self, downloads: Option<&Path>) {
        self.lend("RUSTUP_HOME", self.located("RUSTUP_HOME", ".rustup"));
        let fetched = downloads.map(|folder| folder.join("go")).filter(|folder| folder.is_dir());
        let go_path = std::env::split_paths(&self.located("GOPATH", "go")).next().unwrap_or_default();
        let usual = || self.env.path("GOMODCACHE").unwrap_or_else(|| go_path.join("pkg/mod"));
        self.lend("GOMODCACHE", fetched.unwrap_or_else(usual));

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
        // Only these parts, as `~/.gem` itself holds a key.
        for folder in &gems {
            ["bin", "gems", "specifications", "extensions", "bundler"]
                .iter()
                .for_each(|part| self.allow(&folder.join(part)));
        }
        if !gems.is_empty() {
            // The empty entry at the end stands for the system's gems.
            gems.push(PathBuf::new());
            self.variables.extend(std::env::join_paths(gems).map(|path| ("GEM_PATH".into(), path)));
        }
    }

    /// A folder that the team file names.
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

    /// `work` is as the command sees it.
    pub fn variables(&self, work: &Path) -> Variables {
        let own = self.own_folders.iter().map(|(name, folder)| ((*name).to_owned(), work.join(folder).into()));
        self.variables.clone().into_iter().chain(own).collect()
    }

    /// Puts the settings that toolchains need into a command's own folder.
    pub fn write_support_files(&self, work: &Path) -> Result<()> {
        let place = |path: &Path| {
            let full = work.join(path);
            full.parent().map_or(Ok(()), fs::create_dir_all).map(|()| full)
        };
        self.own_files.iter().try_for_each(|(path, text)| fs::write(place(path)?, text))?;
        Ok(self.own_links.iter().try_for_each(|(path, target)| symlink(target, place(path)?))?)
    }
}

/// An address without the user and password in it. Anything else stays as it is.
fn without_password(address: &str) -> String {
    let Some((scheme, rest)) = address.split_once("://") else { return address.to_owned() };
    let authority = rest.split('/').next().unwrap_or(rest);
    // `git@` in an SSH address is no secret.
    match authority.rfind('@').filter(|_| !scheme.ends_with("ssh") || authority.matches(':').count() > 1) {
        Some(at) => format!("{scheme}://{}", &rest[at + 1..]),
        None => address.to_owned(),
    }
}
