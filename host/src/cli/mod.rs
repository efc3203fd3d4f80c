//! The command line. Each command has its own file, and no code outside this module prints.

mod answer;
mod audit;
mod cancel;
mod demo;
mod diff;
mod doctor;
mod evidence;
mod export;
mod flags;
mod fleet;
mod follow;
mod forge;
mod import;
mod init;
mod inspect;
mod keys;
mod log;
mod logging;
mod manual;
mod progress;
mod prompt;
mod prune;
mod rejudge;
mod remote;
mod replay;
mod report;
mod resume;
mod review;
mod role;
mod run;
mod runs;
mod serve;
mod signals;
mod startup;
mod swap;
mod table;
mod tell;
mod token;
mod trust;
mod ui;
mod verify;
mod worker;

use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};
use remit_core::types::problem;
use remit_runtime::Host;

use self::fleet::{Database, Use};

/// Runs a team of AI agents whose roles are WebAssembly components, and lands only work that it has checked.
#[derive(Parser)]
#[command(name = "remit", version, max_term_width = 100, after_help = AFTER_HELP)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Write Remit's own log to standard error; repeat for more detail. REMIT_LOG overrides this
    #[arg(short, long, global = true, action = clap::ArgAction::Count, display_order = 900)]
    verbose: u8,
    /// Use the runs and tokens in this PostgreSQL database, and not those in the home
    #[arg(long, global = true, value_name = "URL", display_order = 899)]
    database: Option<String>,
}

const AFTER_HELP: &str = "Start with `remit demo`. RUN is a run's id, its last digits, or `last`.
Exit codes: 0 achieved or already done, 1 not achieved, 2 refused to start, 3 paused or waiting for a person, 130 interrupted.";

#[derive(Subcommand)]
enum Command {
    /// Create a small sample repository and run a real ticket on it
    Demo(demo::Args),
    /// Run a team on a ticket or a question
    Run(Box<run::Args>),
    /// Put anyone's branch before the team's verifiers and gate; nothing is landed
    Review(Box<review::Args>),
    /// Serve a team: an API, a web page, and a loop from issues to pull requests
    Serve(Box<serve::Args>),
    /// Drive the runs of the tickets that servers hand out through Temporal
    Worker(worker::Args),
    /// Make, list and revoke the tokens with which people use a server
    #[command(subcommand)]
    Token(token::Command),
    /// Try this repository's checks, and write a remit.toml for it
    Init(init::Args),
    /// Allow this repository's remit.toml to reach outside the sandbox, and to loosen the built-in safeguards
    Trust(trust::Args),
    /// Show what each role of a team may do, without running it
    Audit(audit::Args),
    /// Test that the sandbox, the toolchains, the checks and the model work
    Doctor(doctor::Args),
    /// Show a component's digest and tools
    Inspect(inspect::Args),
    /// List runs
    Runs(runs::Args),
    /// Show what happened in a run
    Log(log::Args),
    /// Show the changes that a run has made so far, even if it is live or has failed
    Diff(diff::Args),
    /// Write a run as one HTML page
    Report(report::Args),
    /// Show what an evidence link points to
    Evidence(evidence::Args),
    /// Continue a run that has stopped
    Resume(resume::Args),
    /// Answer a question that is waiting for a person
    Answer(answer::Args),
    /// Give an instruction to a run that is live or waiting
    Tell(tell::Args),
    /// End a run permanently
    Cancel(cancel::Args),
    /// Verify a run's journal, and run its components again against it
    Replay(replay::Args),
    /// Check that a branch is exactly what signed runs made, with only a clone and a public key
    Verify(verify::Args),
    /// Write a run to one file, to replay or resume it on another machine
    Export(export::Args),
    /// Add the run from a file that `remit export` wrote
    Import(import::Args),
    /// Replace a role's component in a run that has not ended
    Swap(swap::Args),
    /// Repeat past reviews with a different verifier
    Rejudge(rejudge::Args),
    /// Remove runs, and the files and caches that are no longer needed
    Prune(prune::Args),
    /// Create, build, test, score, sign and publish a role
    #[command(subcommand)]
    Role(role::Command),
    /// Print a completion script for a shell
    Completions(manual::Completions),
    /// Print the JSON Schema of the team file
    Schema,
    #[command(hide = true)]
    Reference,
}

impl Command {
    /// What it does with `--database`, or `None` if it has no use for one.
    fn use_of_database(&self) -> Option<Use> {
        use Command::*;
        match self {
            Serve(_) => Some(Use::Server),
            Worker(_) | Token(token::Command::New { .. }) | Import(_) | Demo(_) | Run(_) | Review(_) => {
                Some(Use::NewData)
            }
            Token(_) | Runs(_) | Log(_) | Diff(_) | Report(_) | Evidence(_) | Resume(_) | Answer(_) | Tell(_)
            | Cancel(_) | Replay(_) | Export(_) | Swap(_) | Rejudge(_) | Prune(_) => Some(Use::ExistingRuns),
            Init(_) | Trust(_) | Audit(_) | Doctor(_) | Inspect(_) | Verify(_) | Role(_) | Completions(_) | Schema
            | Reference => None,
        }
    }
}

/// The exit codes.
#[derive(Clone, Copy, PartialEq)]
enum Exit {
    Done = 0,
    NotDone = 1,
    Refused = 2,
    Waiting = 3,
    Interrupted = 130,
}

/// Runs the `remit` command with the process's arguments.
pub fn main() -> ExitCode {
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(usage) => return print_usage(&usage),
    };
    // Like git itself, don't rehash each object when reading it. This setting is global to the process, so it is made
    // here and not in the library.
    git2::opts::strict_hash_verification(false);
    let exit = run_on_runtime(cli).unwrap_or_else(|error| {
        ui::error(&error);
        Exit::Refused
    });
    match ui::finish_output() {
        Ok(()) => ExitCode::from(exit as u8),
        Err(error) => {
            ui::error(&error);
            ExitCode::from(Exit::NotDone as u8)
        }
    }
}

/// Prints the help, the version or a mistake in the arguments. Clap's own `exit` would ignore a failure to print.
fn print_usage(usage: &clap::Error) -> ExitCode {
    match usage.print() {
        Err(error) if !usage.use_stderr() && error.kind() != std::io::ErrorKind::BrokenPipe => {
            ui::error(&anyhow::Error::from(error).context("can't write to standard output"));
            ExitCode::from(Exit::NotDone as u8)
        }
        _ if usage.use_stderr() => ExitCode::from(Exit::Refused as u8),
        _ => ExitCode::from(Exit::Done as u8),
    }
}

fn run_on_runtime(cli: Cli) -> Result<Exit> {
    let runtime = tokio::runtime::Runtime::new()?;
    let exit = runtime.block_on(dispatch(cli));
    runtime.shutdown_timeout(std::time::Duration::from_secs(2));
    exit
}

async fn dispatch(Cli { command, verbose, database }: Cli) -> Result<Exit> {
    let host = Host::new(crate::process_variables())?;
    logging::start(verbose, matches!(command, Command::Serve(_) | Command::Worker(_)), host.env())?;
    let (host, database) = match (database, command.use_of_database()) {
        (None, _) => (host, None),
        (Some(address), Some(purpose)) => {
            Database::open(&host, &address, purpose).map(|(host, open)| (host, Some(open)))?
        }
        (Some(_), None) => return Err(problem("this command uses no stored run", "leave out `--database`")),
    };
    let (host, database) = (&host, database.as_ref());
    match command {
        Command::Demo(args) => demo::run(host, args).await,
        Command::Run(args) => run::run(host, *args).await,
        Command::Review(args) => review::run(host, *args).await,
        Command::Serve(args) => serve::run(host, database, *args).await,
        Command::Worker(args) => worker::run(host, database, args).await,
        Command::Token(command) => {
            token::run(&remit_server::Database::open(host.home(), database.map(Database::fleet))?, command)
        }
        Command::Init(args) => init::run(host, args).await,
        Command::Trust(args) => trust::run(host, args),
        Command::Audit(args) => audit::run(host, args).await,
        Command::Doctor(args) => doctor::run(host, args).await,
        Command::Inspect(args) => inspect::run(host, args).await,
        Command::Report(args) => report::run(host, args),
        Command::Replay(args) => replay::run(host, args).await,
        Command::Verify(args) => verify::run(host, &args),
        Command::Export(args) => export::run(host, args),
        Command::Import(args) => import::run(host, &args),
        Command::Swap(args) => swap::run(host, args).await,
        Command::Rejudge(args) => rejudge::run(host, args).await,
        Command::Prune(args) => prune::run(host, &args),
        Command::Completions(args) => Ok(manual::completions(&args)),
        Command::Role(command) => role::run(host, command).await,
        Command::Schema => Ok(manual::schema()),
        Command::Reference => Ok(manual::reference()),
        Command::Runs(args) => runs::run(host, &args),
        Command::Log(args) => log::run(host, &args),
        Command::Diff(args) => diff::run(host, &args),
        Command::Evidence(args) => evidence::run(host, &args),
        Command::Resume(args) => resume::run(host, args).await,
        Command::Answer(args) => answer::run(host, args).await,
        Command::Tell(args) => tell::run(host, args).await,
        Command::Cancel(args) => cancel::run(host, args).await,
    }
}
