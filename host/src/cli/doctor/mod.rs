//! `remit doctor`: tests everything that a run needs on this machine.

mod model;
mod tools;

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use remit_core::ledger::Budget;
use remit_core::policy::{Limit, Policies, Policy};
use remit_core::team::{Team, TeamSpec};
use remit_core::types::{self, Problem, text};
use remit_exec::sandbox::{Environment, Sandbox};
use remit_runtime::Host;
use remit_runtime::scheduler::{self, Observer, StartupStep};
use remit_runtime::setup::{self, TeamOptions, trust};
use remit_store::workspace::{Checkout, Start};

use super::flags::TeamArgs;
use super::{Exit, ui};

/// For each toolchain, a command that shows whether it runs in the sandbox.
const TOOLCHAINS: [&str; 8] = [
    "python3 --version",
    "node --version",
    "cargo --version",
    "go version",
    "ruby --version",
    "javac --version",
    "cmake --version",
    "make --version",
];

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    team: TeamArgs,
}

/// The mark at the start of each finding.
#[derive(Clone, Copy)]
enum Mark {
    Ok,
    /// There was nothing to test.
    Skipped,
    Warning,
    Failed,
}

/// Prints one finding. Any later lines of `details` are indented under its first.
fn print_finding(mark: Mark, subject: &str, details: &str) {
    let mark = match mark {
        Mark::Ok => "ok",
        Mark::Skipped => "-",
        Mark::Warning => "warn",
        Mark::Failed => "FAIL",
    };
    ui::out(format!("{mark:<6}{subject:<11}{}", details.replace('\n', &format!("\n{:17}", ""))));
}

/// Counts the steps that failed, which decides the exit code.
#[derive(Default)]
struct Findings {
    failures: usize,
}

impl Findings {
    /// Prints the result of one step, and returns its value if it succeeded.
    fn record<T>(&mut self, subject: &str, result: Result<T>, describe: impl FnOnce(&T) -> String) -> Option<T> {
        match &result {
            Ok(value) => print_finding(Mark::Ok, subject, &describe(value)),
            Err(error) => {
                let hint = error.downcast_ref::<Problem>().map(|problem| format!("\nHint: {}", problem.hint));
                print_finding(Mark::Failed, subject, &format!("{error:#}{}", hint.unwrap_or_default()));
                self.failures += 1;
            }
        }
        result.ok()
    }
}

/// A repository, and the commit that a run in it would start from.
struct Repository {
    checkout: Checkout,
    start: Start,
}

struct LoadedTeam {
    name: String,
    team: Arc<Team>,
    limits: Vec<Limit>,
    /// The repository, or why there is none. Everything but the checks can be tested without one.
    repository: Result<Repository>,
}

pub async fn run(host: &Host, args: Args) -> Result<Exit> {
    let mut findings = Findings::default();
    let runs = host.home().create_folder("runs").and_then(|_| host.storage().runs());
    findings.record("home", runs, |runs| {
        format!("{}, with {}", host.home().path.display(), text::count(runs.len(), "run"))
    });

    let policies = match args.team.policy.load(host) {
        Ok(policies) if policies.is_empty() => policies,
        loaded => {
            let names = |policies: &Policies| text::list(policies.iter().map(Policy::name));
            let Some(policies) = findings.record("policy", loaded, names) else { return Ok(Exit::NotDone) };
            policies
        }
    };
    let loaded = findings.record("team", load_team(host, &args.team.into(), &policies).await, |loaded| {
        format!("{}, with {}", loaded.name, text::count(loaded.team.roles.len(), "role"))
    });
    let Some(LoadedTeam { team, limits, repository, .. }) = loaded else { return Ok(Exit::NotDone) };
    print_finding(Mark::Ok, "limits", &remit_report::limits::text(&limits));
    let files = match &repository {
        Ok(Repository { checkout, start }) => setup::policies::files_to_guard(&team, checkout, start.commit)?,
        Err(_) => Vec::new(),
    };
    for warning in team.warnings(&files) {
        print_finding(Mark::Warning, "team", &warning);
    }

    // The sandbox hides the repository's folder. With no repository, use an empty folder so that nothing is hidden.
    let empty = tempfile::tempdir()?;
    let root = repository.as_ref().map_or(empty.path(), |repository| &repository.checkout.root).to_owned();
    let sandbox = scheduler::try_sandbox(host.env(), &team, &root).await;
    if let Some((sandbox, environment)) = findings.record("sandbox", sandbox, |(sandbox, _)| describe_sandbox(sandbox))
    {
        test_toolchains(host, &sandbox, &environment).await?;
        test_agents(&team, &sandbox, &environment, &root, &mut findings).await;
        match repository {
            Err(error) => print_finding(Mark::Skipped, "checks", &error.to_string()),
            Ok(_) if team.spec.checks.is_empty() => {
                print_finding(Mark::Skipped, "checks", "none were found; name one with `--check`");
            }
            Ok(repository) => {
                test_checks(host, &team, &repository, &mut findings).await;
                suggest_setup(host, &team, &repository)?;
                suggest_commands(host, &team, &repository)?;
            }
        }
    }
    test_services(host, &team, &root, &mut findings).await;
    Ok(if findings.failures == 0 { Exit::Done } else { Exit::NotDone })
}

async fn load_team(host: &Host, options: &TeamOptions, policies: &Policies) -> Result<LoadedTeam> {
    let mut chosen = options.choose(host.env(), |path, file| trust::check(host.home(), path, file))?;
    let file = &mut chosen.file;
    let repository = Checkout::repository(options.folder()).and_then(|checkout| {
        let start = Start { commit: checkout.commit("HEAD")?, ..Start::default() };
        Ok(Repository { checkout, start })
    });
    if file.spec.checks.is_empty()
        && let Ok(Repository { checkout, start }) = &repository
    {
        // If no check can be guessed, that is reported later as a finding of its own.
        setup::guess_check(host.env(), file, checkout, start).ok();
    }
    let found = repository.as_ref().ok().map(|Repository { checkout, start }| (checkout, start));
    chosen.complete(host.env(), found)?;
    let team = Arc::new(policies.tighten(chosen.file.build()?)?);
    let components = setup::load_components(host, &chosen, &team).await?;
    setup::policies::check(&team, &setup::policies::safeguards_of_team(&team, Budget::default(), &components))?;
    Ok(LoadedTeam { name: chosen.file.name().to_owned(), limits: team.all_limits(&chosen.file), team, repository })
}

fn describe_sandbox(sandbox: &Sandbox) -> String {
    let gaps: String = sandbox.gaps().iter().map(|gap| format!("\nbut {gap}")).collect();
    format!("{}{gaps}", sandbox.kind())
}

async fn test_toolchains(host: &Host, sandbox: &Sandbox, environment: &Environment) -> Result<()> {
    for command in TOOLCHAINS {
        let program = command.split(' ').next().unwrap_or(command);
        let result = sandbox.try_line(environment, command).await?;
        // Java prints "Picked up JAVA_TOOL_OPTIONS: …" before its version.
        let first_line = result.text.lines().find(|line| !line.starts_with("Picked up ")).unwrap_or_default();
        let output = text::one_line(first_line, 100);
        if result.exit_code == Some(0) {
            print_finding(Mark::Ok, program, &output);
        } else if remit_exec::sandbox::which(host.env(), program).is_none() {
            print_finding(Mark::Skipped, program, "not installed");
        } else {
            let hint = "Hint: name its folder under `read` in [sandbox]";
            print_finding(Mark::Warning, program, &format!("is installed, but not in the sandbox: {output}\n{hint}"));
        }
    }
    Ok(())
}

async fn test_checks(host: &Host, team: &Arc<Team>, repository: &Repository, findings: &mut Findings) {
    let observer = Observer::new(|step| {
        if let StartupStep::SettingUp(_) | StartupStep::StillRunning(..) | StartupStep::Checked(_) = step {
            super::startup::print_step(step)
        }
    });
    let trial = scheduler::try_checks(host, team.clone(), &repository.checkout, &repository.start, &observer).await;
    if trial.as_ref().is_ok_and(|trial| trial.may_lack_dependencies) {
        let details = "they start, but no test passes or some can't load\n\
                       Hint: unless the ticket is meant to fix that, fix the check or its dependencies first";
        print_finding(Mark::Warning, "checks", details);
    } else {
        findings.record("checks", trial, |_| "they run in the sandbox".into());
    }
}

/// Shows the `[setup]` table that the project would need in a fresh clone, if the team has none.
fn suggest_setup(host: &Host, team: &Team, repository: &Repository) -> Result<()> {
    if let Some(proposal) = setup::propose_setup(host.env(), &team.spec, &repository.checkout, &repository.start)?
        && team.spec.setup == Default::default()
    {
        let advice = "none is set; for a fresh clone, add this to remit.toml and run `remit trust`:";
        print_finding(Mark::Skipped, "setup", &format!("{advice}\n{}", proposal.as_toml().trim_end()));
    }
    Ok(())
}

/// Shows what the team file could add for its coder. An upgrade never adds it.
fn suggest_commands(host: &Host, team: &Team, repository: &Repository) -> Result<()> {
    let Some((name, coder)) = team.holders(types::Tool::Write).find(|(_, role)| role.grant.holds(types::Tool::Exec))
    else {
        return Ok(());
    };
    let commands = setup::propose_commands(host.env(), &team.spec, &repository.checkout, &repository.start)?;
    if !commands.is_empty() {
        let mut advice = format!("to give `{name}` more commands, add these to the team file");
        if team.spec.dev_commands.is_none() && team.commands.keys().any(|name| name.starts_with("dev-")) {
            advice += ", and `dev-commands = true` at its top";
        }
        let tables = toml::to_string(&TeamSpec { commands, ..TeamSpec::default() })?;
        print_finding(Mark::Skipped, "commands", &format!("{advice}:\n{}", tables.trim_end()));
    }
    if coder.grant.holds(types::Tool::Model) && !coder.grant.reads_history && !coder.grant.reads_dependencies {
        let advice = format!("to let `{name}` read the history and the dependencies' source, add this to its `read`:");
        print_finding(Mark::Skipped, "read", &format!("{advice}\nhistory = true, dependencies = true"));
    }
    Ok(())
}

/// Connects to the team's models and MCP servers, and holds a short conversation with each model.
async fn test_services(host: &Host, team: &Arc<Team>, root: &Path, findings: &mut Findings) {
    if team.spec.models.is_empty() {
        print_finding(Mark::Skipped, "model", "none is named; try one with `--model PROVIDER:NAME`");
        if team.spec.mcp.is_empty() {
            return;
        }
    }
    let services = host.connect(team, root, |_| true).await;
    let describe = |_: &_| "each key is set, and each MCP server answers".to_owned();
    let Some(services) = findings.record("services", services, describe) else { return };
    for model in team.models.values().filter(|model| services.model(&model.key).is_ok()) {
        let mut warnings = Vec::new();
        findings.record("model", model::try_conversation(team, &services, model, &mut warnings).await, String::clone);
        for warning in warnings {
            print_finding(Mark::Warning, "model", &warning);
        }
    }
}

/// Checks that each outside agent is installed, and that a preset's program starts in the sandbox.
async fn test_agents(team: &Team, sandbox: &Sandbox, environment: &Environment, root: &Path, findings: &mut Findings) {
    for (name, program) in team.roles.values().filter_map(|role| team.agent_of(&role.grant)) {
        let tried = remit_exec::checks::try_agent(sandbox, environment, root, name, program).await;
        findings.record("agent", tried, |version| format!("`{name}` {version}"));
    }
}
