//! Running `[setup]`'s command on the base's inputs, and keeping what it makes.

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

use super::caches::{CacheEntry, CacheStore, lock_file};
use super::copy::Copy;
use super::dependencies::carried;
use super::project::registries;
use crate::sandbox::{Environment, Folders, Launch, Listen, ProcessResult, Sandbox, Variables, remove_all};

/// What of the downloads the host goes on to read or to lend. None may be a link that an install script left.
const LENT: [&str; 6] = ["cargo", "cargo/registry", "cargo/git", "cargo/config.toml", "cargo/config", "go"];
/// Where package managers put what they install.
const INSTALLED_INTO: [&str; 3] = ["node_modules", ".venv", "venv"];
/// The variables by which programs take a proxy, and a certificate to trust.
const PROXY: [&str; 8] = [
    "http_proxy",
    "https_proxy",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "npm_config_proxy",
    "npm_config_https_proxy",
    "YARN_HTTP_PROXY",
    "YARN_HTTPS_PROXY",
];
const TRUST: [&str; 9] = [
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
const ONLINE: [(&str, &str); 8] = [
    ("CARGO_NET_OFFLINE", "false"),
    ("UV_OFFLINE", "0"),
    ("UV_NO_SYNC", "0"),
    ("UV_LINK_MODE", "copy"),
    // Checks can't write to the environment, so they would compile it each time.
    ("UV_COMPILE_BYTECODE", "1"),
    ("PIP_DISABLE_PIP_VERSION_CHECK", "1"),
    ("npm_config_audit", "false"),
    ("npm_config_fund", "false"),
];

/// An environment in the store.
pub struct Installed(CacheEntry);

impl Installed {
    /// Holds the inputs, and the outputs beside them.
    pub fn tree(&self) -> PathBuf {
        self.0.path.join("tree")
    }

    /// What Cargo and Go fetched, which they keep outside a project.
    pub fn downloads(&self) -> PathBuf {
        self.0.path.join("downloads")
    }
}

pub struct Installer<'a> {
    pub spec: &'a SetupSpec,
    pub sandbox: &'a Sandbox,
    /// The toolchains alone.
    pub tools: &'a Environment,
    pub workspace: &'a Arc<Workspace>,
    pub on_output: &'a (dyn Fn(&str) + Sync),
}

impl Installer<'_> {
    pub async fn install(
        &self,
        base: ObjectId,
        store: &CacheStore,
        on_setup: &(impl Fn(Installation) + Sync),
    ) -> Result<Installed> {
        let (spec, inputs) = (self.spec, self.inputs(base)?);
        let made_from =
            (inputs, &spec.command, &spec.outputs, &spec.origins, self.tools.toolchain_digest(), self.sandbox.digest());
        let installed =
            Installed(blocking(|| store.entry("environment", Digest::of(serde_json::to_vec(&made_from)?)))?);
        let (done, making) = (installed.0.path.join("done"), lock_file(&installed.0.path.join("making"))?);
        // Another run may be making the same one.
        while making.try_lock().is_err() {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        if done.exists() {
            return Ok(installed);
        }
        installed.0.will_change();
        let made = self.make(&installed, inputs, on_setup).await;
        if made.is_err() {
            blocking(|| [installed.tree(), installed.downloads()].iter().try_for_each(|folder| remove_all(folder)))?;
        }
        made?;
        blocking(|| rustix::fs::syncfs(&making))?;
        lock_file(&done)?;
        Ok(installed)
    }

    /// A tree of the files that the command may see.
    fn inputs(&self, base: ObjectId) -> Result<ObjectId> {
        let (files, mut inputs) = (self.workspace.files(base)?, Vec::new());
        for entry in self.spec.inputs.iter().flatten() {
            let pattern = Globs::allowing(std::slice::from_ref(entry)).map_err(anyhow::Error::msg)?;
            let before = inputs.len();
            inputs.extend(files.iter().filter(|file| pattern.matches(&file.path)).cloned());
            if inputs.len() == before {
                return Err(problem(
                    format!("`{entry}` under `setup.inputs` matches no committed file that the team may read"),
                    "commit it, or take it out of `inputs`",
                ));
            }
        }
        // Cargo reads no manifest whose targets are missing, so they are there, and empty.
        if inputs.iter().any(|file| file.path.ends_with("Cargo.toml")) {
            let object = self.workspace.store(b"")?;
            let sources = files.iter().filter(|file| file.path.ends_with(".rs"));
            inputs.splice(..0, sources.map(|file| File { path: file.path.clone(), object, mode: Mode::Plain }));
        }
        self.workspace.edit(self.workspace.empty_tree()?, &[], &inputs)
    }

    async fn make(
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
        let (tree, downloads, scratch_dir) = (installed.tree(), installed.downloads(), self.sandbox.scratch_dir()?);
        blocking(|| {
            for folder in [&tree, &downloads] {
                remove_all(folder)?;
                std::os::unix::fs::DirBuilderExt::mode(&mut fs::DirBuilder::new(), 0o700).create(folder)?;
            }
            Copy::new(tree.clone(), self.workspace)?.update(self.workspace, inputs, false)
        })?;
        let folders = Folders { copy: &tree, scratch: &scratch_dir.empty("scratch")?, cache: &downloads };

        let proxy = Arc::new(blocking(|| Proxy::new(&self.sandbox.env, origins, self.spec.key_env.as_deref()))?);
        let (listeners, listening) = oneshot::channel();
        let launch = Launch {
            variables: blocking(|| self.variables(folders, &proxy))?,
            keeps_writes: true,
            listen: (!origins.is_empty()).then(|| Listen { ports: proxy.ports(), listeners }),
            timeout: Duration::from_millis(timeout.0),
            on_output: self.on_output,
            ..self.sandbox.launch(line, folders, self.tools)
        };
        let ran = tokio::select! {
            ran = self.sandbox.run(launch) => ran?,
            Err(error) = async { proxy.clone().serve(listening.await.unwrap_or_default()).await } => return Err(error),
        };
        let (output, requests) = (text::head_and_tail(&ran.text, 64 << 10), proxy.asked());
        let failed = (ran.exit_code != Some(0)).then(|| failure(self.spec, line, &ran, &requests));
        on_setup(Installation { command: line.to_owned(), exit_code: ran.exit_code, output, requests });
        failed.map_or(Ok(()), Err)?;

        if let Some(missing) = self.spec.outputs.iter().flatten().find(|output| !carried(&tree, output).is_real()) {
            return Err(problem(
                format!("[setup] ran `{line}`, which made no `{missing}`"),
                "name under `outputs` only the folders and files that it makes; a link doesn't count",
            ));
        }
        let is_unkept =
            |folder: &&&str| self.spec.outputs.iter().flatten().next().is_none() && tree.join(folder).is_dir();
        if let Some(folder) = INSTALLED_INTO.iter().find(is_unkept) {
            return Err(problem(
                format!("[setup] ran `{line}`, which made `{folder}`, and checks get only what `outputs` names"),
                format!("add `outputs = [\"{folder}\"]` under [setup]"),
            ));
        }
        let is_odd = |path: &&&str| {
            downloads.join(path).symlink_metadata().is_ok_and(|found| !found.is_dir() && !found.is_file())
        };
        match LENT.iter().find(is_odd) {
            Some(path) => Err(problem(
                format!("[setup] left a link at `{path}` among its downloads"),
                "look into the project's install scripts",
            )),
            None => Ok(()),
        }
    }

    /// Sends the package managers through the proxy, and their downloads to where they are kept.
    fn variables(&self, folders: Folders, proxy: &Proxy) -> Result<Variables> {
        let (inside, mut variables) = (self.sandbox.inside(folders), self.sandbox.variables(self.tools, folders));
        let registries = registries::Chosen::among(&self.sandbox.env, self.spec.origins.as_deref().unwrap_or_default());
        let write = |path: &Path, text: &str| {
            path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(path, text))
        };
        for (path, text) in registries.home_files() {
            write(&folders.work().join("home").join(path), &text)?;
        }
        write(&folders.cache.join("cargo/config.toml"), &registries.cargo_config(self.tools.cargo_config()))?;
        write(&folders.work().join("proxy.pem"), &proxy.certificate)?;

        let mut set = |name: &str, value: std::ffi::OsString| drop(variables.insert(name.to_owned(), value));
        ONLINE.iter().for_each(|(name, value)| set(name, value.into()));
        PROXY.iter().for_each(|name| set(name, format!("http://127.0.0.1:{}", proxy.port).into()));
        TRUST.iter().for_each(|name| set(name, inside.work.join("proxy.pem").into()));
        set("GOPROXY", registries.go.into());
        set("CARGO_HOME", inside.cache.join("cargo").into());
        set("GOMODCACHE", inside.cache.join("go").into());
        set("CARGO_TARGET_DIR", inside.work.join("tmp/cargo").into());
        set("GOCACHE", inside.work.join("tmp/go").into());
        variables.extend(self.sandbox.team_variables());
        Ok(variables)
    }
}

fn failure(spec: &SetupSpec, line: &str, ran: &ProcessResult, requests: &[ProxyRequest]) -> anyhow::Error {
    let how = ran
        .stopped
        .map_or_else(|| format!("it exited with {}", ran.exit_code.unwrap_or(-1)), |limit| limit.to_string());
    let strangers: std::collections::BTreeSet<_> =
        requests.iter().filter_map(|asked| asked.refused_origin.as_ref()).collect();
    let hint = if !strangers.is_empty() {
        format!(
            "it asked for {}, which `origins` under [setup] doesn't name; add what it should reach",
            text::list(strangers)
        )
    } else if requests.iter().any(|asked| [401, 403].contains(&asked.status)) {
        "a registry refused it; name the variable that holds your token with `key-env` under [setup]".to_owned()
    } else if spec.inputs.iter().flatten().next().is_none() {
        "it saw none of the project's files; name those that it needs under `inputs` in [setup]".to_owned()
    } else if spec.origins.iter().flatten().next().is_none() {
        "it had no network; if it downloads anything, name the registry under `origins` in [setup]".to_owned()
    } else {
        "mend `command` under [setup]; it sees only the committed files under `inputs`, and reaches only `origins`"
            .to_owned()
    };
    let output = text::head_and_tail(ran.text.trim(), 2000).replace('\n', "\n  ");
    problem(format!("[setup] failed to run `{line}`: {how}\n  {output}"), hint)
}
