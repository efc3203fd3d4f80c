//! Starts a server, and stops it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use remit_core::types::{Hint, text};
use remit_report::audit::warnings_about_issues;
use remit_runtime::Host;
use remit_runtime::scheduler::{Observer, StartupStep};
use remit_runtime::setup::{find_component, keys, policies};
use remit_services::forge::ForgeError;
use remit_store::blocking;
use remit_store::workspace::Checkout;
use tokio::sync::Notify;
use tokio::task::{JoinHandle, JoinSet};

use crate::app::{App, Shared};
use crate::backend::{Backend, Phase};
use crate::clones::Clones;
use crate::fleet::Fleet;
use crate::http::{Listener, RateLimiter};
use crate::origin::{WEBHOOK_SECRET, without_forge_secrets};
use crate::repo::Repo;
use crate::settings::Settings;
use crate::shared_repo::{keep_sharing, share, source_to_share};
use crate::ticket::Fault;
use crate::{forge, http, worker};

const SHORTEST_SECRET: usize = 16;
const REFRESH_INTERVAL: Duration = Duration::from_secs(10);

pub struct Server {
    app: App,
    /// `None` in a fleet.
    dispatcher: Option<JoinHandle<()>>,
    listener: JoinHandle<()>,
    /// These end when the server is dropped.
    _background: JoinSet<()>,
    _clones: Clones,
}

impl Server {
    /// Returns once the server takes requests. `observer` hears of each repository, and of what looks wrong.
    ///
    /// With `fleet`, the server drives no run itself. The host's storage must then be the fleet's.
    pub async fn start(
        host: &Host,
        mut settings: Settings,
        fleet: Option<Arc<dyn Fleet>>,
        observer: &Observer,
    ) -> Result<Self> {
        let env = host.env();
        let host = without_forge_secrets(host);
        let listener = Listener::bind(&settings).await?;
        let url = listener.url(&settings)?;
        if settings.url.is_some() {
            observer.notify(StartupStep::Note(&format!("listening on {}", listener.address()?)));
        }
        let clones = if fleet.is_some() { Clones::in_fleet(host.home()) } else { Clones::of_server(host.home()) }?;
        let backend = Backend::new(host.clone(), fleet.clone())?;
        check_files(&host, &settings).await?;
        let mut repos = BTreeMap::new();
        for mut given in std::mem::take(&mut settings.repos) {
            let name = given.name.clone();
            let open = async {
                if fleet.is_some() {
                    given.source = source_to_share(&given.source)?;
                }
                let repo = Repo::open(&clones, &host, env, given, &url).await?;
                try_repo(&host, &repo, observer).await.map(|()| Arc::new(repo))
            };
            let repo = open.await.with_context(|| format!("can't serve `{name}`"))?;
            repos.insert(name, repo);
        }
        if let Some(fleet) = &fleet {
            share_repos(&backend, &**fleet, &repos, observer).await?;
        }
        let webhook_secret = env.text(WEBHOOK_SECRET).map(str::to_owned);
        if webhook_secret.is_none() && repos.values().any(|repo| repo.forge().is_some()) {
            observer.notify(StartupStep::Note(&format!("{WEBHOOK_SECRET} is not set, so webhooks are refused")));
        }
        if webhook_secret.as_ref().is_some_and(|secret| secret.len() < SHORTEST_SECRET) {
            let warning =
                format!("{WEBHOOK_SECRET} is short enough to be guessed; `openssl rand -hex 32` makes a good one");
            observer.notify(StartupStep::Warning(&warning));
        }
        if backend.database.tokens()?.is_empty() {
            let flag = if fleet.is_some() { " --database URL" } else { "" };
            let note = format!("nobody can sign in yet; make a token with `remit token new NAME{flag}`");
            observer.notify(StartupStep::Note(&note));
        }

        let app = Arc::new(Shared {
            backend,
            url,
            settings,
            repos,
            webhook_secret,
            webhook_received: Notify::new(),
            rate_limiter: RateLimiter::default(),
            responses: Default::default(),
        });
        let mut background = JoinSet::new();
        let mut dispatcher = None;
        match fleet {
            Some(fleet) => {
                background.spawn(relay_announcements(app.clone(), fleet));
                background.spawn(keep_sharing(app.clone()));
            }
            None => {
                worker::recover(&app)?;
                dispatcher = Some(tokio::spawn(worker::dispatch(app.clone())));
            }
        }
        background.spawn(worker::watch_waiting_runs(app.clone()));
        background.spawn(forge::deliver_when_due(app.clone()));
        background.spawn(forge::act_on_webhooks(app.clone()));
        Ok(Self {
            dispatcher,
            listener: tokio::spawn(listener.serve(http::router(&app), app.clone())),
            app,
            _background: background,
            _clones: clones,
        })
    }

    /// The address at which people reach it.
    pub fn url(&self) -> &str {
        &self.app.url
    }

    /// Starts no more runs, and waits for those under way until `give_up` is ready. The rest then go back in the queue.
    pub async fn drain(self, give_up: impl Future<Output = ()>) -> Result<()> {
        self.app.phase.send_replace(Phase::Draining);
        if let Some(mut dispatcher) = self.dispatcher {
            tokio::select! {
                ended = &mut dispatcher => ended?,
                () = give_up => {
                    self.app.phase.send_replace(Phase::Stopping);
                    dispatcher.await?;
                }
            }
        }
        self.app.phase.send_replace(Phase::Stopping);
        Ok(self.listener.await?)
    }
}

/// Tells a fleet's workers how each repository is served.
async fn share_repos(
    backend: &Backend,
    fleet: &dyn Fleet,
    repos: &BTreeMap<String, Arc<Repo>>,
    observer: &Observer,
) -> Result<()> {
    for (name, repo) in repos {
        fleet.use_clone(name, &repo.root);
        share(backend, repo).await?;
        if repo.is_folder() {
            let note =
                format!("`{name}` is a folder, so only a worker that has it at the same path can run its tickets");
            observer.notify(StartupStep::Note(&note));
        }
    }
    Ok(())
}

/// Tells those who follow a run here of what other processes have done to it.
async fn relay_announcements(app: App, fleet: Arc<dyn Fleet>) {
    let mut announcements = fleet.announcements();
    loop {
        // An announcement can be lost, so the pages are refreshed now and then without one.
        if let Ok(Ok(run)) = tokio::time::timeout(REFRESH_INTERVAL, announcements.recv()).await {
            app.changes.send(run).ok();
        }
        app.raise_revision();
    }
}

/// Finds a mistake in the operator's files now, and not at the first ticket.
async fn check_files(host: &Host, settings: &Settings) -> Result<()> {
    settings.sign_key.as_deref().map(|path| keys::read_private(path, None)).transpose()?;
    for repo in &settings.repos {
        policies::load(host.env(), &repo.team.policies)?;
    }
    for (name, component) in &settings.verifiers {
        let found = find_component(host, component, None).await;
        found.or_problem(
            format!("can't offer `{name}` as a verifier"),
            "name a component, like `--verifier strict=./strict.wasm`",
        )?;
    }
    Ok(())
}

/// Fetches a repository and loads its team. What others can mend while the server runs is only a warning.
async fn try_repo(host: &Host, repo: &Repo, observer: &Observer) -> Result<()> {
    let name = repo.name();
    let warn = |warning: String| observer.notify(StartupStep::Warning(&format!("`{name}`: {warning}")));
    if let Some(forge) = repo.forge() {
        match forge.api.default_branch().await {
            Err(error) if matches!(error.downcast_ref(), Some(ForgeError::Denied(_) | ForgeError::NotFound(_))) => {
                return Err(error);
            }
            // A forge that is away fails the fetch too.
            _ => {}
        }
    }
    match repo.fetch(None).await {
        Err(error) if repo.base().is_ok() => warn(format!("{error:#}")),
        fetched => fetched?,
    }
    let base = repo.base()?;
    let team = match repo.load_team(host).await.and_then(|team| team.check().map(|()| team)) {
        Ok(team) => team,
        Err(error) if repo.settings.team.team.is_none() => {
            warn(format!("its tickets will be refused: {}", with_hint(&error)));
            return Ok(());
        }
        Err(error) => return Err(error),
    };
    let results = match (repo.forge(), &repo.origin) {
        (Some(forge), _) => format!("pushed to {}", forge.project.kind),
        (None, Some(origin)) if !repo.is_folder() => {
            let why = origin.require_forge(None).err().map(|error| with_hint(&error)).unwrap_or_default();
            format!("pushed, but there are no pull requests or webhooks, as {why}")
        }
        (None, _) => "made in that folder".to_owned(),
    };
    observer.notify(StartupStep::Note(&format!(
        "`{name}` starts from `{}`, with {}; branches are {results}",
        text::one_line(&base.branch, 100),
        repo.settings.team.team.as_ref().map_or("its own team, or a built-in one", |_| team.file.name()),
    )));
    let files =
        blocking(|| policies::files_to_guard(&team.team, &Checkout::repository(&repo.root)?, Some(base.commit)))?;
    team.team.warnings(&files).into_iter().for_each(warn);
    warnings_about_issues(&team.team).filter(|_| repo.forge().is_some()).into_iter().for_each(warn);
    Ok(())
}

fn with_hint(error: &anyhow::Error) -> String {
    let fault = Fault::from(error);
    format!("{}{}", fault.sentence(), fault.hint.map(|hint| format!("\nHint: {hint}")).unwrap_or_default())
}
