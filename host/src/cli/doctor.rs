//! `remit doctor`

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;
use remit_core::team::Team;
use remit_core::types::{Problem, Provider, problem, text};
use remit_exec::sandbox::Sandbox;
use remit_runtime::scheduler::{self, Step};
use remit_runtime::setup::{self, TeamArgs, trust};
use remit_services::Services;
use remit_services::model::{Chat, Tool};
use remit_store::journal::Home;
use remit_store::workspace::{Checkout, Start};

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

pub async fn run(home: &Home, Args { team: args }: Args) -> Result<Exit> {
    let mut findings = Findings::default();
    findings.check("home", home.folder("runs"), |_| {
        format!("{}, with {}", home.path.display(), text::count(home.runs().len(), "run"))
    });
    let loaded = async {
        let mut chosen = args.file(|path, file| trust::check(home, path, file))?;
        let file = &mut chosen.file;
        let checkout = Checkout::repository(args.folder())
            .and_then(|checkout| Ok((Start { commit: checkout.commit("HEAD")?, ..Start::default() }, checkout)));
        if let Some((start, checkout)) = checkout.as_ref().ok().filter(|_| file.spec.checks.is_empty()) {
            setup::guess_check(file, checkout, start).ok();
        }
        setup::add_default_commands(file);
        let team = Arc::new(file.build()?);
        setup::load_components(home, file, &team).await?;
        Ok((file.name().to_owned(), team, checkout))
    };
    let Some((_, team, checkout)) = findings.check("team", loaded.await, |(name, team, _)| {
        format!("{name}, with {}", text::count(team.roles.len(), "role"))
    }) else {
        return Ok(Exit::NotDone);
    };
    // With no repository, an empty folder stands in: any other would hide what lies below it.
    let empty = tempfile::tempdir()?;
    let root = checkout.as_ref().map_or(empty.path(), |(_, checkout)| &checkout.root).to_owned();
    let sandbox = scheduler::try_sandbox(&team, &root).await;
    let describe = |(sandbox, _): &(Sandbox, _)| {
        sandbox.gaps().iter().fold(sandbox.kind().to_string(), |told, gap| format!("{told}\nbut {gap}"))
    };
    if let Some((sandbox, tools)) = findings.check("sandbox", sandbox, describe) {
        for line in TOOLCHAINS {
            let (ran, program) = (sandbox.try_line(&tools, line).await?, line.split(' ').next().unwrap_or(line));
            let said =
                text::line(ran.text.lines().find(|line| !line.starts_with("Picked up ")).unwrap_or_default(), 100);
            match (ran.exit_code, remit_exec::sandbox::which(program)) {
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
                let may_be_broken = AtomicBool::new(false);
                let tell = |step: Step| {
                    if let Step::Checked(base) = &step {
                        may_be_broken.fetch_or(base.may_lack_dependencies(), Ordering::Relaxed);
                    }
                    if let Step::SettingUp(_) | Step::Waiting(..) | Step::Checked(_) = step {
                        super::run::tell(step)
                    }
                };
                let tried = scheduler::try_checks(home, team.clone(), &checkout, &start, tell).await;
                if tried.is_ok() && may_be_broken.into_inner() {
                    let found = "they start, but no test passes or some can't load\nHint: unless that is the ticket, mend the check or its dependencies first";
                    Findings::line("warn", "checks", found);
                } else {
                    findings.check("checks", tried, |_| "they run in the sandbox".into());
                }
                let proposal = setup::propose_setup(&team.spec, &checkout, &start)?;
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
        && let Some(services) = findings.check("services", Services::connect(&team, &root, |_| true).await, |_| {
            "each key is set, and each MCP server answers".into()
        })
    {
        for name in team.spec.models.keys().filter(|name| services.model(name).is_ok()) {
            findings.check("model", try_model(&team, &services, name).await, String::clone);
        }
    }
    Ok(if findings.faults == 0 { Exit::Done } else { Exit::NotDone })
}

/// One short request, to see that the model answers and can call a tool.
async fn try_model(team: &Team, services: &Services, name: &str) -> Result<String> {
    let spec = team.spec.models.get(name).cloned().unwrap_or_default();
    let tool = Tool {
        name: "ready".into(),
        about: "Say that you are ready.".into(),
        parameters: serde_json::json!({ "type": "object", "properties": {} }),
    };
    let mut chat = Chat::new(
        spec.provider.unwrap_or(Provider::Compatible),
        "You answer only by calling tools.".into(),
        vec![tool],
    );
    chat.say(&[], Some("Call the tool `ready`."));
    let model = spec.name.unwrap_or_default();
    match services.model(name)?.send(&chat, 1000, &services.secrets).await? {
        Some(response) if !response.calls.is_empty() => {
            Ok(format!("{model} answers and calls tools ({} tokens)", response.usage.tokens()))
        }
        _ => Err(problem(
            format!("{model} answers, but called no tool"),
            "use a model, and server flags, that support tool calls; docs/models.md lists them",
        )),
    }
}
