//! Runs `[setup]`'s command on the base's input files, and caches what it makes.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use remit_core::checks::{Installation, ProxyRequest};
use remit_core::team::{SandboxKind, SetupSpec};
use remit_core::types::{Digest, Globs, ObjectId, problem, text};
use remit_services::proxy::Proxy;
use remit_store::blocking;
use remit_store::workspace::{File, Mode, Workspace};
use tokio::sync::oneshot;

use super::caches::{CacheEntry, CacheStore, open_lock_file};
use super::copy::Copy;
use super::dependencies::carried;
use super::project::registries;
use crate::sandbox::{
    Environment, Folders, Launch, Listen, ProcessResult, Sandbox, Variables, create_parent_dirs, remove_all,
};

/// The paths among the downloads that the host later reads, or makes readable to commands. None may be a link that an
/// install script left, because it could lead anywhere.
const SHARED_DOWNLOADS: [&str; 6] = ["cargo", "cargo/registry", "cargo/git", "cargo/config.toml", "cargo/config", "go"];
/// Where package managers put what they install.
const INSTALL_FOLDERS: [&str; 3] = ["node_modules", ".venv", "venv"];
/// The variables that tell programs which proxy to use.
const PROXY_VARIABLES: [&str; 8] = [
    "http_proxy",
    "https_proxy",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "npm_config_proxy",
    "npm_config_https_proxy",
    "YARN_HTTP_PROXY",
    "YARN_HTTPS_PROXY",
];
/// The variables that tell programs which certificate to trust.
const CERTIFICATE_VARIABLES: [&str; 9] = [
    "SSL_CERT_FILE",
    "NODE_EXTRA_CA_CERTS",
    "npm_config_cafile",
    "YARN_HTTPS_CA_FILE_PATH",
    "PIP_CERT",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "CARGO_HTTP_CAINFO",
    "GIT_SSL_CAINFO",
];
/// The variables that let package managers use the network, and that suit them to an unattended install.
const INSTALL_VARIABLES: [(&str, &str); 8] = [
    ("CARGO_NET_OFFLINE", "false"),
    ("UV_OFFLINE", "0"),
    ("UV_NO_SYNC", "0"),
    ("UV_LINK_MODE", "copy"),
    // Checks can't write to the environment, so they would otherwise compile its bytecode on every run.
    ("UV_COMPILE_BYTECODE", "1"),
    ("PIP_DISABLE_PIP_VERSION_CHECK", "1"),
    ("npm_config_audit", "false"),
    ("npm_config_fund", "false"),
];

/// The cached result of running `[setup]`'s command.
pub struct Installed(CacheEntry);

impl Installed {
    /// The folder that holds the command's inputs and outputs.
    pub fn tree(&self) -> PathBuf {
        self.0.path.join("tree")
    }

    /// What Cargo and Go fetched, which they keep outside a project.
    pub fn downloads(&self) -> PathBuf {
        self.0.path.join("downloads")
    }
}

/// Runs `[setup]`'s command, unless its result is cached.
pub struct Installer<'a> {
    pub spec: &'a SetupSpec,
    pub sandbox: &'a Sandbox,
    /// An environment that has the toolchains, and carries nothing.
    pub tools: &'a Environment,
    pub workspace: &'a Arc<Workspace>,
    pub on_output: &'a (dyn Fn(&str) + Sync),
}

impl Installer<'_> {
    /// Returns the environment for `base`, making it if it is not cached. `on_setup` is called if the command runs.
    pub async fn install(
        &self,
        base: ObjectId,
        store: &CacheStore,
        on_setup: &(impl Fn(Installation) + Sync),
    ) -> Result<Installed> {
        let spec = self.spec;
        let inputs = self.inputs(base)?;
        let cache_key =
            (inputs, &spec.command, &spec.outputs, &spec.origins, self.tools.toolchain_digest(), self.sandbox.digest());
        let installed =
            Installed(blocking(|| store.entry("environment", Digest::of(serde_json::to_vec(&cache_key)?)))?);
        let done_marker = installed.0.path.join("done");
        let lock = blocking(|| open_lock_file(&installed.0.path.join("making")))?;
        // Another run may be making the same one.
        while let Err(error) = lock.try_lock() {
            if let std::fs::TryLockError::Error(error) = error {
                return Err(anyhow::Error::from(error).context("can't lock the environment's folder"));
            }
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        if blocking(|| done_marker.exists()) {
            return Ok(installed);
        }
        blocking(|| installed.0.forget_size());
        if let Err(error) = self.run_command(&installed, inputs, on_setup).await {
            blocking(|| [installed.tree(), installed.downloads()].iter().try_for_each(|folder| remove_all(folder)))?;
            return Err(error);
        }
        // The files must reach the disk before the marker that says that they are complete.
        blocking(|| rustix::fs::syncfs(&lock))?;
        blocking(|| open_lock_file(&done_marker))?;
        Ok(installed)
    }

    /// Builds the tree of the files that the command may see.
    fn inputs(&self, base: ObjectId) -> Result<ObjectId> {
        let files = self.workspace.files(base)?;
        let mut inputs = Vec::new();
        for entry in self.spec.inputs.iter().flatten() {
            let pattern = Globs::allowing(std::slice::from_ref(entry)).map_err(anyhow::Error::msg)?;
            let before = inputs.len();
            inputs.extend(files.iter().filter(|file| pattern.matches(&file.path)).cloned());
            if inputs.len() == before {
                return Err(problem(
                    format!("`{entry}` under `setup.inputs` matches no committed file that the team may read"),
                    "commit it, or remove it from `inputs`",
                ));
            }
        }
        // Cargo rejects a manifest whose targets are missing, so each Rust source is included as an empty file.
        if inputs.iter().any(|file| file.path.ends_with("Cargo.toml")) {
            let object = self.workspace.store_blob(b"")?;
            let sources = files.iter().filter(|file| file.path.ends_with(".rs"));
            inputs.splice(..0, sources.map(|file| File { path: file.path.clone(), object, mode: Mode::Plain }));
        }
        self.workspace.edit(self.workspace.empty_tree()?, &[], &inputs)
    }

    async fn run_command(
        &self,
        installed: &Installed,
        inputs: ObjectId,
        on_setup: &(impl Fn(Installation) + Sync),
    ) -> Result<()> {
        let (line, timeout) = self.spec.command.as_deref().zip(self.spec.timeout).context("[setup] has no command")?;
        let origins = self.spec.origins.as_deref().unwrap_or_default();
        if !origins.is_empty() && self.sandbox.kind() != SandboxKind::Bubblewrap {
            return Err(problem(
                format!(
                    "[setup] needs bubblewrap to reach its `origins`, and commands here run under {}",
                    self.sandbox.kind()
                ),
                "install bubblewrap, or install the dependencies in the checkout yourself",
            ));
        }
        let tree = installed.tree();
        let downloads = installed.downloads();
        let scratch_dir = self.sandbox.scratch_dir()?;
        blocking(|| {
            for folder in [&tree, &downloads] {
                remove_all(folder)?;
                std::os::unix::fs::DirBuilderExt::mode(&mut fs::DirBuilder::new(), 0o700).create(folder)?;
            }
            Copy::new(tree.clone(), self.workspace)?.update(self.workspace, inputs, false)
        })?;
        let folders = Folders { copy: &tree, scratch: &scratch_dir.empty_subdir("scratch")?, cache: &downloads };

        let proxy = Arc::new(blocking(|| Proxy::new(&self.sandbox.env, origins, self.spec.key_env.as_deref()))?);
        let (listeners, listening) = oneshot::channel();
        let launch = Launch {
            variables: blocking(|| self.variables(folders, &proxy))?,
            keeps_writes: true,
            listen: (!origins.is_empty()).then(|| Listen { ports: proxy.ports(), listeners }),
            timeout: Duration::from_millis(timeout.0),
            on_output: self.on_output,
            ..self.sandbox.default_launch(line, folders, self.tools)?
        };
        let result = tokio::select! {
            result = self.sandbox.run(launch) => result?,
            Err(error) = async { proxy.clone().serve(listening.await.unwrap_or_default()).await } => return Err(error),
        };
        let output = text::head_and_tail(&result.text, 64 << 10);
        let requests = proxy.requests();
        let error = (result.exit_code != Some(0)).then(|| setup_error(self.spec, line, &result, &requests));
        on_setup(Installation { command: line.to_owned(), exit_code: result.exit_code, output, requests });
        if let Some(error) = error {
            return Err(error);
        }
        self.check_outputs(line, &tree, &downloads)
    }

    /// Checks that the command `line` made what `outputs` names, and left nothing unsafe among its downloads.
    fn check_outputs(&self, line: &str, tree: &Path, downloads: &Path) -> Result<()> {
        let outputs = self.spec.outputs.as_deref().unwrap_or_default();
        if let Some(missing) = outputs.iter().find(|output| !carried(tree, output).exists_without_links()) {
            return Err(problem(
                format!("[setup] ran `{line}`, which made no `{missing}`"),
                "list under `outputs` only the folders and files that the command makes; a link doesn't count",
            ));
        }
        if outputs.is_empty()
            && let Some(folder) = INSTALL_FOLDERS.iter().find(|folder| tree.join(folder).is_dir())
        {
            return Err(problem(
                format!("[setup] ran `{line}`, which made `{folder}`, and checks get only what `outputs` names"),
                format!("add `outputs = [\"{folder}\"]` under [setup]"),
            ));
        }
        let is_link_or_special = |path: &&&str| {
            downloads.join(path).symlink_metadata().is_ok_and(|metadata| !metadata.is_dir() && !metadata.is_file())
        };
        match SHARED_DOWNLOADS.iter().find(is_link_or_special) {
            Some(path) => Err(problem(
                format!("[setup] left a link at `{path}` among its downloads"),
                "find the install script that creates this link, and change or remove it",
            )),
            None => Ok(()),
        }
    }

    /// Writes the settings and returns the variables that send package managers through the proxy, and that put their
    /// downloads in the cache.
    fn variables(&self, folders: Folders, proxy: &Proxy) -> Result<Variables> {
        let inside = self.sandbox.paths_inside(folders);
        let mut variables = self.sandbox.variables(self.tools, folders)?;
        let registries =
            registries::Indexes::choose(&self.sandbox.env, self.spec.origins.as_deref().unwrap_or_default());
        let write = |path: &Path, text: &str| {
            create_parent_dirs(path)?;
            fs::write(path, text)
        };
        for (path, text) in registries.home_files() {
            write(&folders.work().join("home").join(path), &text)?;
        }
        write(&folders.cache.join("cargo/config.toml"), &registries.cargo_config(self.tools.cargo_config()))?;
        write(&folders.work().join("proxy.pem"), &proxy.certificate)?;

        let mut set = |name: &str, value: std::ffi::OsString| {
            variables.insert(name.to_owned(), value);
        };
        for (name, value) in INSTALL_VARIABLES {
            set(name, value.into());
        }
        for name in PROXY_VARIABLES {
            set(name, format!("http://127.0.0.1:{}", proxy.port).into());
        }
        for name in CERTIFICATE_VARIABLES {
            set(name, inside.work.join("proxy.pem").into());
        }
        set("GOPROXY", registries.go.into());
        set("CARGO_HOME", inside.cache.join("cargo").into());
        set("GOMODCACHE", inside.cache.join("go").into());
        set("CARGO_TARGET_DIR", inside.work.join("tmp/cargo").into());
        set("GOCACHE", inside.work.join("tmp/go").into());
        variables.extend(self.sandbox.team_variables());
        Ok(variables)
    }
}

/// The error for a setup command that failed, with a hint for the most likely cause.
fn setup_error(spec: &SetupSpec, line: &str, result: &ProcessResult, requests: &[ProxyRequest]) -> anyhow::Error {
    let cause = match result.stopped {
        Some(limit) => limit.to_string(),
        None => format!("it exited with {}", result.exit_code.unwrap_or(-1)),
    };
    let refused_origins: std::collections::BTreeSet<_> =
        requests.iter().filter_map(|request| request.refused_origin.as_ref()).collect();
    let hint = if !refused_origins.is_empty() {
        format!(
            "it asked for {}, which `origins` under [setup] doesn't name; add what it should reach",
            text::list(refused_origins)
        )
    } else if requests.iter().any(|request| [401, 403].contains(&request.status)) {
        "a registry refused it; name the variable that holds your token with `key-env` under [setup]".to_owned()
    } else if spec.inputs.iter().flatten().next().is_none() {
        "it saw none of the project's files; name those that it needs under `inputs` in [setup]".to_owned()
    } else if spec.origins.iter().flatten().next().is_none() {
        "it had no network; if it downloads anything, name the registry under `origins` in [setup]".to_owned()
    } else {
        "fix `command` under [setup]; it sees only the committed files under `inputs`, and reaches only `origins`"
            .to_owned()
    };
    let output = text::head_and_tail(result.text.trim(), 2000).replace('\n', "\n  ");
    problem(format!("[setup] failed to run `{line}`: {cause}\n  {output}"), hint)
}
