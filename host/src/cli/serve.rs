//! `remit serve`: serves a team until a signal stops it.

use std::net::SocketAddr;
use std::num::{NonZeroU32, NonZeroU64, NonZeroUsize};
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use remit_core::ledger::Budget;
use remit_core::team::{Time, validate_name};
use remit_core::types::{problem, text};
use remit_runtime::Host;
use remit_runtime::setup::TeamOptions;
use remit_server::{RepoSettings, Server, Settings, TlsFiles};
use remit_services::forge::ForgeKind;
use url::Url;

use super::flags::{ModelArgs, PolicyArgs, merge_budgets, parse_server_url};
use super::fleet::{DEFAULT_TASK_QUEUE, Database, Dispatch, parse_task_queue};
use super::signals::Signals;
use super::{Exit, startup, ui};

#[derive(clap::Args)]
pub struct Args {
    /// A repository to serve, by its folder or its git URL; give it again for more
    #[arg(long, value_name = "NAME=PATH-or-URL", required = true, value_parser = parse_named)]
    repo: Vec<(String, String)>,
    /// The address to listen on; any but loopback needs TLS or --behind-proxy
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8470", value_parser = parse_address)]
    listen: SocketAddr,
    /// The address at which people reach the server, for links [default: the one it listens on]
    #[arg(long, value_parser = parse_server_url)]
    url: Option<Url>,
    /// The server's certificate and its chain, in PEM
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// That certificate's private key, in PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// Say that a proxy in front of the server does TLS
    #[arg(long, requires = "url")]
    behind_proxy: bool,
    /// A team file or a built-in team, for one repository or all [default: the base branch's remit.toml, else as for `run`]
    #[arg(long, value_name = "[REPO=]FILE-or-NAME")]
    team: Vec<String>,
    /// The branch that runs start from, for one repository or all [default: the one that HEAD names]
    #[arg(long, value_name = "[REPO=]BRANCH")]
    base: Vec<String>,
    /// The command that decides whether the work is done, for one repository or all [default: the team's, or guessed]
    #[arg(long, value_name = "[REPO=]COMMAND")]
    check: Vec<String>,
    /// Let this repository's remit.toml reach outside the sandbox, whatever its base branch comes to say
    #[arg(long, value_name = "REPO")]
    trust: Vec<String>,
    /// Have an outside agent do the coder's work, or another role's
    #[arg(long, value_name = "[ROLE=]NAME")]
    agent: Vec<String>,
    #[command(flatten)]
    model: ModelArgs,
    #[command(flatten)]
    policy: PolicyArgs,
    /// The host's SSH private key, with no passphrase, to sign each run for `remit verify`
    #[arg(long, value_name = "FILE")]
    sign_key: Option<PathBuf>,
    /// The most that each run may use: tokens (500k, 2M), time (30min, 2h) or money (5usd); give it once for each
    #[arg(long, value_name = "AMOUNT")]
    budget: Vec<Budget>,
    /// A component that an admin may swap in for a verifier; give it again for more
    #[arg(long, value_name = "NAME=COMPONENT", value_parser = parse_named)]
    verifier: Vec<(String, String)>,
    /// The kind of a forge of your own: github, gitlab or gitea
    #[arg(long, value_name = "KIND")]
    forge: Option<ForgeKind>,
    /// The label that starts a run on an issue, or a review of a pull request
    #[arg(long, value_name = "NAME", default_value = "remit")]
    label: String,
    /// How many runs are driven at once [default: the number of cores]
    #[arg(long, value_name = "COUNT")]
    workers: Option<NonZeroUsize>,
    /// How many tickets may wait in the queue
    #[arg(long, value_name = "COUNT", default_value = "10000")]
    max_queued: NonZeroU64,
    /// How many requests each token may make in a minute
    #[arg(long, value_name = "COUNT", default_value = "6000")]
    rate: NonZeroU32,
    /// How long runs may go on after SIGTERM, before they are put back in the queue
    #[arg(long, value_name = "TIME", default_value = "10min")]
    drain: Time,
    /// Hand the tickets to `remit worker`s, through the Temporal server at this address; it needs --database
    #[arg(long, value_name = "URL")]
    temporal: Option<String>,
    /// The kind of worker that gets the tickets, for one repository or all [default: remit]
    #[arg(long, value_name = "[REPO=]NAME", requires = "temporal")]
    task_queue: Vec<String>,
    /// How long a worker may be silent before another takes its runs over [default: 30s]
    #[arg(long, value_name = "TIME", requires = "temporal")]
    takeover_after: Option<Time>,
}

const DEFAULT_TAKEOVER_TIME: Duration = Duration::from_secs(30);
const TAKEOVER_TIMES: RangeInclusive<Duration> = Duration::from_secs(2)..=Duration::from_secs(3600);

pub async fn run(host: &Host, database: Option<&Database>, args: Args) -> Result<Exit> {
    args.check_names()?;
    match (database, args.dispatch()?) {
        (None, None) => serve_alone(host, args).await,
        (Some(database), Some(dispatch)) => database.serve(host, args.into_settings(), dispatch).await,
        _ => Err(problem(
            "a server needs both `--temporal` and `--database`, or neither",
            "give both to hand the tickets to workers, or leave both out to run them here",
        )),
    }
}

async fn serve_alone(host: &Host, args: Args) -> Result<Exit> {
    let mut signals = Signals::new()?;
    let drain = args.drain;
    let (settings, observer) = (args.into_settings(), startup::observer());
    let server = tokio::select! {
        server = Server::start(host, settings, None, &observer) => server?,
        () = signals.next() => return Ok(Exit::Interrupted),
    };
    ui::out(format!("Serving at {}", server.url()));
    signals.next().await;
    server.drain(drain_time(drain, &mut signals)).await?;
    Ok(Exit::Done)
}

/// Says that the process is draining. The result is ready when the time is up, or at the next signal.
pub fn drain_time(Time(millis): Time, signals: &mut Signals) -> impl Future<Output = ()> {
    ui::say(format!(
        "Finishing the runs under way, for up to {}. Another signal puts them back in the queue.",
        text::duration(millis)
    ));
    async move { drop(tokio::time::timeout(Duration::from_millis(millis), signals.next()).await) }
}

pub fn count_or_cores(count: Option<NonZeroUsize>) -> usize {
    count.or(std::thread::available_parallelism().ok()).map_or(1, usize::from)
}

impl Args {
    fn dispatch(&self) -> Result<Option<Dispatch>> {
        let Some(temporal) = self.temporal.clone() else { return Ok(None) };
        let of_workers = [("--sign-key", self.sign_key.is_some()), ("--workers", self.workers.is_some())];
        if let Some((flag, _)) = of_workers.iter().find(|(_, is_given)| *is_given) {
            let message = format!("with `--temporal` the server drives no run, so `{flag}` would do nothing");
            return Err(problem(message, "give it to each `remit worker`"));
        }
        let takeover_after = self.takeover_after.map_or(DEFAULT_TAKEOVER_TIME, |time| Duration::from_millis(time.0));
        if !TAKEOVER_TIMES.contains(&takeover_after) {
            return Err(problem("`--takeover-after` must be from 2s to 1h", "the default of 30s suits most fleets"));
        }
        let queue_of = |(repo, _): &(String, String)| {
            let name = self.values_for(repo, &self.task_queue).pop().unwrap_or_else(|| DEFAULT_TASK_QUEUE.to_owned());
            let name = parse_task_queue(&name).map_err(|why| problem("`--task-queue` is not valid", why))?;
            Ok((repo.clone(), name))
        };
        Ok(Some(Dispatch {
            temporal,
            task_queues: self.repo.iter().map(queue_of).collect::<Result<_>>()?,
            takeover_after,
        }))
    }

    fn into_settings(self) -> Settings {
        Settings {
            repos: self.repo.iter().map(|(name, source)| self.repo_settings(name, source)).collect(),
            listen: self.listen,
            tls: self.tls_cert.zip(self.tls_key).map(|(certificates, key)| TlsFiles { certificates, key }),
            is_behind_proxy: self.behind_proxy,
            url: self.url,
            label: self.label,
            verifiers: self.verifier.into_iter().collect(),
            sign_key: self.sign_key,
            workers: count_or_cores(self.workers),
            max_queued: self.max_queued.into(),
            rate: self.rate.into(),
        }
    }

    fn serves(&self, name: &str) -> bool {
        self.repo.iter().any(|(own, _)| own == name)
    }

    fn check_names(&self) -> Result<()> {
        for (flag, named) in [("--repo", &self.repo), ("--verifier", &self.verifier)] {
            let is_repeated = |index: &usize| named[..*index].iter().any(|(name, _)| *name == named[*index].0);
            if let Some(index) = (0..named.len()).find(is_repeated) {
                return Err(problem(
                    format!("`{flag}` names `{}` twice", named[index].0),
                    "give each a name of its own",
                ));
            }
        }
        // A check may begin with a variable, so only these are sure to begin with a repository's name.
        let prefixes = self
            .team
            .iter()
            .chain(&self.base)
            .chain(&self.task_queue)
            .filter_map(|given| Some(given.split_once('=')?.0));
        match prefixes.chain(self.trust.iter().map(String::as_str)).find(|name| !self.serves(name)) {
            Some(name) => Err(problem(
                format!("no `--repo` is called `{}`", text::one_line(name, 80)),
                format!("name one of {}", text::list(self.repo.iter().map(|(name, _)| name))),
            )),
            None => Ok(()),
        }
    }

    /// The values of a flag that name this repository, or else those that name none.
    fn values_for(&self, repo: &str, given: &[String]) -> Vec<String> {
        let with_name = |wanted: Option<&str>| {
            let split = given.iter().map(|value| match value.split_once('=') {
                Some((name, rest)) if self.serves(name) => (Some(name), rest),
                _ => (None, value.as_str()),
            });
            split.filter(|(name, _)| *name == wanted).map(|(_, value)| value.to_owned()).collect::<Vec<_>>()
        };
        Some(with_name(Some(repo))).filter(|own| !own.is_empty()).unwrap_or_else(|| with_name(None))
    }

    fn repo_settings(&self, name: &str, source: &str) -> RepoSettings {
        let team = TeamOptions {
            team: self.values_for(name, &self.team).pop(),
            checks: self.values_for(name, &self.check),
            agents: self.agent.clone(),
            model: self.model.clone().into(),
            policies: self.policy.files.clone(),
            ..TeamOptions::default()
        };
        RepoSettings {
            name: name.to_owned(),
            source: source.to_owned(),
            base: self.values_for(name, &self.base).pop(),
            trusts_base: self.trust.iter().any(|trusted| trusted == name),
            team,
            forge: self.forge,
            budget: merge_budgets(&self.budget),
        }
    }
}

/// Parses `NAME=VALUE`.
fn parse_named(argument: &str) -> Result<(String, String), String> {
    let parts = argument.split_once('=').filter(|(_, value)| !value.trim().is_empty());
    let (name, value) = parts.ok_or("give it a name first, like shop=./shop")?;
    validate_name("", name.trim()).map_err(|error| format!("{}; {}", error.message, error.hint))?;
    Ok((name.trim().to_owned(), value.trim().to_owned()))
}

/// Parses an IP address and a port. A port alone is on loopback.
fn parse_address(argument: &str) -> Result<SocketAddr, String> {
    let port = argument.trim().trim_start_matches("localhost:").parse().ok();
    let on_loopback = port.map(|port: u16| SocketAddr::from(([127, 0, 0, 1], port)));
    on_loopback
        .or(argument.trim().parse().ok())
        .ok_or_else(|| "write it like 127.0.0.1:8470, or 0.0.0.0:443".to_owned())
}
