//! `remit doctor`

use std::sync::Arc;

use anyhow::Result;
use remit_core::team::Model;
use remit_core::types::{Problem, problem, text};
use remit_exec::sandbox::Sandbox;
use remit_runtime::Host;
use remit_runtime::scheduler::{self, Observer, StartupStep};
use remit_runtime::setup::{self, TeamOptions, trust};
use remit_services::Services;
use remit_services::model::{Chat, Tool};
use remit_store::workspace::{Checkout, Start};

use super::flags::TeamArgs;
use super::{Exit, ui};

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

#[derive(Default)]
struct Findings {
    faults: usize,
}

impl Findings {
    fn line(mark: &str, what: &str, found: &str) {
        ui::out(format!("{mark:<6}{what:<11}{}", found.replace('\n', &format!("\n{:17}", ""))));
    }

    fn check<T>(&mut self, what: &str, result: Result<T>, describe: impl FnOnce(&T) -> String) -> Option<T> {
        match &result {
            Ok(found) => Self::line("ok", what, &describe(found)),
            Err(error) => {
                let hint = error.downcast_ref::<Problem>().map(|problem| format!("\nHint: {}", problem.hint));
                Self::line("FAULT", what, &format!("{error:#}{}", hint.unwrap_or_default()));
                self.faults += 1;
            }
        }
        result.ok()
    }
}

pub async fn run(host: &Host, Args { team: args }: Args) -> Result<Exit> {
    let (args, env) = (TeamOptions::from(args), host.env());
    let mut findings = Findings::default();
    let runs = host.home().folder("runs").and_then(|_| host.storage().runs());
    findings
        .check("home", runs, |runs| format!("{}, with {}", host.home().path.display(), text::count(runs.len(), "run")));
    let loaded = async {
        let mut chosen = args.choose(env, |path, file| trust::check(host.home(), path, file))?;
        let file = &mut chosen.file;
        let checkout = Checkout::repository(args.folder())
            .and_then(|checkout| Ok((Start { commit: checkout.commit("HEAD")?, ..Start::default() }, checkout)));
        if let Some((start, checkout)) = checkout.as_ref().ok().filter(|_| file.spec.checks.is_empty()) {
            setup::guess_check(env, file, checkout, start).ok();
        }
        setup::add_default_commands(file);
        let team = Arc::new(file.build()?);
        setup::load_components(host, &chosen, &team).await?;
        Ok((chosen.file.name().to_owned(), team, checkout))
    };
    let Some((_, team, checkout)) = findings.check("team", loaded.await, |(name, team, _)| {
        format!("{name}, with {}", text::count(team.roles.len(), "role"))
    }) else {
        return Ok(Exit::NotDone);
    };
    // With no repository, an empty folder stands in: any other would hide what lies below it.
    let empty = tempfile::tempdir()?;
    let root = checkout.as_ref().map_or(empty.path(), |(_, checkout)| &checkout.root).to_owned();
    let sandbox = scheduler::try_sandbox(env, &team, &root).await;
    let describe = |(sandbox, _): &(Sandbox, _)| {
        sandbox.gaps().iter().fold(sandbox.kind().to_string(), |told, gap| format!("{told}\nbut {gap}"))
    };
    if let Some((sandbox, tools)) = findings.check("sandbox", sandbox, describe) {
        for line in TOOLCHAINS {
            let (ran, program) = (sandbox.try_line(&tools, line).await?, line.split(' ').next().unwrap_or(line));
            let said =
                text::line(ran.text.lines().find(|line| !line.starts_with("Picked up ")).unwrap_or_default(), 100);
            match (ran.exit_code, remit_exec::sandbox::which(env, program)) {
                (Some(0), _) => Findings::line("ok", program, &said),
                (_, None) => Findings::line("-", program, "not installed"),
                (_, Some(_)) => Findings::line(
                    "warn",
                    program,
                    &format!(
                        "is installed, but not in the sandbox: {said}\nHint: name its folder under `read` in [sandbox]"
                    ),
                ),
            }
        }
        match checkout {
            Err(error) => Findings::line("-", "checks", &error.to_string()),
            Ok(_) if team.spec.checks.is_empty() => {
                Findings::line("-", "checks", "none were found; name one with `--check`")
            }
            Ok((start, checkout)) => {
                let observer = Observer::new(|step| {
                    if let StartupStep::SettingUp(_) | StartupStep::Waiting(..) | StartupStep::Checked(_) = step {
                        super::startup::tell(step)
                    }
                });
                let tried = scheduler::try_checks(host, team.clone(), &checkout, &start, &observer).await;
                if tried.as_ref().is_ok_and(|tried| tried.may_lack_dependencies) {
                    let found = "they start, but no test passes or some can't load\nHint: unless that is the ticket, mend the check or its dependencies first";
                    Findings::line("warn", "checks", found);
                } else {
                    findings.check("checks", tried, |_| "they run in the sandbox".into());
                }
                let proposal = setup::propose_setup(env, &team.spec, &checkout, &start)?;
                if let Some(proposal) = proposal.filter(|_| team.spec.setup == Default::default()) {
                    let lines = proposal.as_toml();
                    Findings::line(
                        "-",
                        "setup",
                        &format!(
                            "none is set; for a fresh clone, add this to remit.toml and run `remit trust`:\n{}",
                            lines.trim_end()
                        ),
                    );
                }
            }
        }
    }
    if team.spec.models.is_empty() {
        Findings::line("-", "model", "none is named; try one with `--model PROVIDER:NAME`");
    }
    if !(team.spec.models.is_empty() && team.spec.mcp.is_empty())
        && let Some(services) = findings.check("services", host.connect(&team, &root, |_| true).await, |_| {
            "each key is set, and each MCP server answers".into()
        })
    {
        for model in team.models.values().filter(|model| services.model(&model.key).is_ok()) {
            findings.check("model", try_model(&services, model).await, String::clone);
        }
    }
    Ok(if findings.faults == 0 { Exit::Done } else { Exit::NotDone })
}

/// One short request, to see that the model answers and can call a tool.
async fn try_model(services: &Services, model: &Model) -> Result<String> {
    let tool = Tool {
        name: "ready".into(),
        about: "Say that you are ready.".into(),
        parameters: serde_json::json!({ "type": "object", "properties": {} }),
    };
    let mut chat = Chat::new(model.provider, "You answer only by calling tools.".into(), vec![tool]);
    chat.say(&[], Some("Call the tool `ready`."));
    let name = &model.name;
    match services.model(&model.key)?.send(&chat, 1000, &services.secrets).await? {
        Some(response) if !response.calls.is_empty() => {
            Ok(format!("{name} answers and calls tools ({} tokens)", response.usage.tokens()))
        }
        _ => Err(problem(
            format!("{name} answers, but called no tool"),
            "use a model, and server flags, that support tool calls; docs/models.md lists them",
        )),
    }
}
