//! What the operator decides about a server. No request can change any of it.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::PathBuf;

use remit_core::ledger::Budget;
use remit_runtime::setup::TeamOptions;
use remit_services::forge::ForgeKind;
use url::Url;

pub struct Settings {
    pub listen: SocketAddr,
    pub tls: Option<TlsFiles>,
    /// Whether a proxy in front of the server does TLS.
    pub is_behind_proxy: bool,
    /// The address at which people reach the server. `None` is the one that it listens on.
    pub url: Option<Url>,
    pub repos: Vec<RepoSettings>,
    /// The label that starts a run.
    pub label: String,
    /// The components that an admin may swap in, by name.
    pub verifiers: BTreeMap<String, String>,
    pub sign_key: Option<PathBuf>,
    /// How many runs are driven at once.
    pub workers: usize,
    pub max_queued: u64,
    /// How many requests a token may make in a minute.
    pub rate: u32,
}

pub struct TlsFiles {
    pub certificates: PathBuf,
    pub key: PathBuf,
}

#[derive(Clone)]
pub struct RepoSettings {
    pub name: String,
    /// A folder, or the URL of a remote.
    pub source: String,
    /// The branch that runs start from. `None` is the one that `HEAD` names.
    pub base: Option<String>,
    /// With no `team` in these, it is the base branch's.
    pub team: TeamOptions,
    /// Whether the base branch's team file needs no `remit trust`.
    pub trusts_base: bool,
    /// The kind of its forge, if the host is not a well-known one.
    pub forge: Option<ForgeKind>,
    /// The most that any one run may use.
    pub budget: Budget,
}
