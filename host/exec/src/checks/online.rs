//! Runs a command that sees only `[setup]`'s inputs, and reaches only its origins, through the host's proxy.

use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use remit_core::checks::{Installation, ProxyRequest};
use remit_core::team::{SandboxKind, SetupSpec};
use remit_core::types::{Millis, problem, text};
use remit_services::proxy::Proxy;
use remit_store::blocking;
use tokio::sync::oneshot;

use super::project::registries;
use crate::sandbox::{Environment, Folders, Launch, Listen, ProcessResult, Sandbox, Variables, create_parent_dirs};

/// How much of the command's output is journaled.
const LOGGED_BYTES: usize = 64 << 10;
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

/// What `[setup]`'s command and online commands run in.
pub struct Online<'a> {
    pub spec: &'a SetupSpec,
    pub sandbox: &'a Sandbox,
    /// An environment that has the toolchains, and carries nothing.
    pub tools: Environment,
    pub on_output: &'a (dyn Fn(&str) + Sync),
    /// Is told what each command printed, and what it asked the proxy for.
    pub on_end: &'a (dyn Fn(Installation) + Sync),
}

/// A command that has run online.
pub struct OnlineResult {
    pub process: ProcessResult,
    pub requests: Vec<ProxyRequest>,
}

impl OnlineResult {
    /// Fails if the command failed while a registry was down, which is no fault of the files that it ran on.
    pub fn check_registries_were_up(&self) -> Result<()> {
        let is_down = |request: &&ProxyRequest| request.status >= 500 || request.status == 429;
        match self.requests.iter().rfind(is_down).filter(|_| self.process.exit_code != Some(0)) {
            Some(request) => Err(problem(
                format!(
                    "a registry is down or out of reach: `{}` gave {}",
                    text::one_line(&request.url, 200),
                    request.status
                ),
                "go on with `remit resume` once it answers",
            )),
            None => Ok(()),
        }
    }
}

impl Online<'_> {
    /// Runs `line` on the files in `tree`. What Cargo and Go fetch goes to `downloads`.
    pub async fn run(
        &self,
        line: &str,
        cwd: Option<&str>,
        timeout: Millis,
        tree: &Path,
        downloads: &Path,
    ) -> Result<OnlineResult> {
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
        let scratch_dir = self.sandbox.scratch_dir()?;
        let folders = Folders { copy: tree, scratch: &scratch_dir.empty_subdir("scratch")?, cache: downloads };
        let proxy = Arc::new(blocking(|| Proxy::new(&self.sandbox.env, origins, self.spec.key_env.as_deref()))?);
        let (listeners, listening) = oneshot::channel();
        let launch = Launch {
            cwd,
            variables: blocking(|| self.variables(folders, &proxy))?,
            keeps_writes: true,
            listen: (!origins.is_empty()).then(|| Listen { ports: proxy.ports(), listeners }),
            timeout: Duration::from_millis(timeout),
            on_output: self.on_output,
            ..self.sandbox.default_launch(line, folders, &self.tools)?
        };
        let process = tokio::select! {
            result = self.sandbox.run(launch) => result?,
            Err(error) = async { proxy.clone().serve(listening.await.unwrap_or_default()).await } => return Err(error),
        };
        let requests = proxy.requests();
        (self.on_end)(Installation {
            command: line.to_owned(),
            exit_code: process.exit_code,
            output: text::head_and_tail(&process.text, LOGGED_BYTES),
            requests: requests.clone(),
        });
        Ok(OnlineResult { process, requests })
    }

    /// Writes the settings and returns the variables that send package managers through the proxy, and that put their
    /// downloads in the cache.
    fn variables(&self, folders: Folders, proxy: &Proxy) -> Result<Variables> {
        let inside = self.sandbox.paths_inside(folders);
        let mut variables = self.sandbox.variables(&self.tools, folders)?;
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
