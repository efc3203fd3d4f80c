//! The flags that several commands share, and their conversion to the runtime's options.

use std::path::PathBuf;

use remit_core::consent::Matter;
use remit_core::ledger::Budget;
use remit_core::policy::Policies;
use remit_runtime::Host;
use remit_runtime::setup::{ModelOptions, RunRequest, TeamOptions, policies};
use remit_services::forge::ForgeKind;
use url::Url;

#[derive(clap::Args, Clone, Debug, Default)]
pub struct TeamArgs {
    /// The repository to work in; a team that changes nothing can use any folder [default: .]
    #[arg(long, value_name = "DIR")]
    pub repo: Option<PathBuf>,
    /// A team file or a built-in team [default: the repository's remit.toml, else `offline`, or `develop` with --model or --agent]
    #[arg(long, value_name = "FILE-or-NAME")]
    pub team: Option<String>,
    /// Read remit.toml from this commit, so that a branch under test can't change its own team
    #[arg(long, value_name = "REF", conflicts_with = "team")]
    pub team_from: Option<String>,
    /// Use a different component for a role
    #[arg(long, value_name = "NAME=COMPONENT", value_parser = parse_role_override)]
    pub role: Vec<(String, String)>,
    /// Have an outside agent do the coder's work, or another role's: codex, claude, opencode, mini, or one of [agents]
    #[arg(long, value_name = "[ROLE=]NAME")]
    pub agent: Vec<String>,
    /// The command that decides whether the work is done [default: guessed from the repository]
    #[arg(long, value_name = "COMMAND")]
    pub check: Vec<String>,
    #[command(flatten)]
    pub model: ModelArgs,
    #[command(flatten)]
    pub policy: PolicyArgs,
}

#[derive(clap::Args, Clone, Debug, Default)]
pub struct PolicyArgs {
    /// A policy to apply, besides $REMIT_POLICY and /etc/remit/policy.toml; give it again for more
    #[arg(long = "policy", value_name = "FILE")]
    pub files: Vec<PathBuf>,
}

impl PolicyArgs {
    pub fn load(&self, host: &Host) -> anyhow::Result<Policies> {
        policies::load(host.env(), &self.files)
    }
}

/// The private keys with which a run is driven.
#[derive(clap::Args, Clone, Debug, Default)]
pub struct KeyArgs {
    /// The host's SSH private key, to sign the commits and a statement for `remit verify` [default: the run's own, if any]
    #[arg(long, value_name = "FILE")]
    pub sign_key: Option<PathBuf>,
    /// Your SSH private key, if you are one of the team's [people]; it signs your consents and answers
    #[arg(long, value_name = "FILE")]
    pub identity: Option<PathBuf>,
}

/// Where a run's branch goes, besides the repository.
#[derive(clap::Args, Clone, Debug, Default)]
pub struct PullArgs {
    /// Push the branch and its proof to `origin`, and open or update its pull request
    #[arg(long)]
    pub pr: bool,
    /// The kind of a forge of your own: github, gitlab or gitea
    #[arg(long, value_name = "KIND")]
    pub forge: Option<ForgeKind>,
}

#[derive(clap::Args, Clone, Debug, Default)]
pub struct ServerArgs {
    /// Use the server at this address, with the token in $REMIT_TOKEN
    #[arg(long = "server", id = "server", value_name = "URL", value_parser = parse_server_url)]
    pub url: Option<Url>,
}

impl From<TeamArgs> for TeamOptions {
    fn from(TeamArgs { repo, team, team_from, role, agent, check, model, policy }: TeamArgs) -> Self {
        Self {
            repo,
            team,
            team_from,
            roles: role,
            agents: agent,
            checks: check,
            model: model.into(),
            policies: policy.files,
            ..Self::default()
        }
    }
}

#[derive(clap::Args, Clone, Debug, Default)]
pub struct ModelArgs {
    /// The default model: anthropic:NAME, openai:NAME, or compatible:NAME with --base-url
    #[arg(long, value_name = "PROVIDER:NAME")]
    pub model: Option<String>,
    /// The URL of the default model's server
    #[arg(long, value_name = "URL")]
    pub base_url: Option<String>,
}

impl From<ModelArgs> for ModelOptions {
    fn from(ModelArgs { model, base_url }: ModelArgs) -> Self {
        Self { model, base_url }
    }
}

#[derive(clap::Args, Clone, Debug, Default)]
pub struct RunArgs {
    /// The ticket or the question, in words
    #[arg(required_unless_present_any = ["goal_file", "from", "issue"], conflicts_with = "goal_file")]
    pub goal: Option<String>,
    /// Read the goal from a file
    #[arg(long, value_name = "FILE")]
    pub goal_file: Option<PathBuf>,
    #[command(flatten)]
    pub team: TeamArgs,
    /// The commit to start from [default: HEAD]
    #[arg(long, value_name = "REF")]
    pub base: Option<String>,
    /// Include uncommitted edits in the base
    #[arg(long, conflicts_with = "base")]
    pub dirty: bool,
    /// Carry on from an ended run, with its team, settings, work and branch; a survey's gaps become the items
    #[arg(long, value_name = "RUN", conflicts_with = "dirty")]
    pub from: Option<String>,
    /// The branch to create [default: named after the goal]
    #[arg(long, value_name = "NAME")]
    pub branch: Option<String>,
    /// Give consent beforehand to `tests`, `config` or `dependencies`
    #[arg(long, value_name = "MATTER", value_delimiter = ',')]
    pub allow: Vec<Matter>,
    /// A test that must go from failing to passing; the base's other failing tests may then keep failing
    #[arg(long, value_name = "TEST")]
    pub must_pass: Vec<String>,
    /// An item that a survey must cover
    #[arg(long, value_name = "NAME")]
    pub item: Vec<String>,
    /// A file of items: a .csv, .tsv or .xlsx table, or any other file with one on each line
    #[arg(long, value_name = "FILE")]
    pub items: Option<PathBuf>,
    /// The column of that table that has the items
    #[arg(long, value_name = "NAME")]
    pub items_column: Option<String>,
    /// What a survey must find for each item; these are the columns of its table
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub fields: Vec<String>,
    /// The most that the run may use: tokens (500k, 2M), time (30min, 2h) or money (5usd); give it once for each
    #[arg(long, value_name = "AMOUNT")]
    pub budget: Vec<Budget>,
}

impl From<RunArgs> for RunRequest {
    fn from(
        RunArgs {
            goal,
            goal_file,
            team,
            base,
            dirty,
            from,
            branch,
            allow,
            must_pass,
            item,
            items,
            items_column,
            fields,
            budget,
        }: RunArgs,
    ) -> Self {
        Self {
            goal,
            goal_file,
            team: team.into(),
            base,
            dirty,
            from,
            branch,
            allow,
            must_pass,
            items: item,
            items_file: items,
            items_column,
            fields,
            budget: merge_budgets(&budget),
            ..Self::default()
        }
    }
}

/// If there are several budgets of one kind, the last one wins.
pub fn merge_budgets(budgets: &[Budget]) -> Budget {
    Budget {
        millis: budgets.iter().rev().find_map(|budget| budget.millis),
        tokens: budgets.iter().rev().find_map(|budget| budget.tokens),
        money: budgets.iter().rev().find_map(|budget| budget.money),
    }
}

/// Parses `NAME=COMPONENT`.
pub fn parse_role_override(argument: &str) -> Result<(String, String), String> {
    let parts = argument.split_once('=').map(|(name, component)| (name.trim().to_owned(), component.trim().to_owned()));
    parts
        .filter(|(name, component)| !name.is_empty() && !component.is_empty())
        .ok_or_else(|| "write it like verifier=./strict.wasm".to_owned())
}

/// Parses a server's address. Remit serves from the root of its host.
pub fn parse_server_url(argument: &str) -> Result<Url, String> {
    let url = Url::parse(argument.trim()).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
    let is_bare = |url: &Url| url.path() == "/" && url.query().is_none() && url.username().is_empty();
    url.filter(is_bare).ok_or_else(|| "write it like https://remit.example.org, with no path".to_owned())
}
