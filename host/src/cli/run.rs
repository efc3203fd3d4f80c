//! `remit run`

use anyhow::Result;

use super::follow::{self, Signals};
use super::{Exit, ui};
use crate::checks::{EXIT, State};
use crate::journal::Home;
use crate::scheduler::{self, Step};
use crate::setup::RunArgs;
use crate::team::SandboxKind;
use crate::types::text;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    pub run: RunArgs,
    /// Print one JSON object in place of the summary
    #[arg(long)]
    pub json: bool,
}

pub async fn run(home: &Home, args: Args) -> Result<Exit> {
    let mut signals = Signals::new()?;
    let begin = async { scheduler::begin(home, args.run.ticket(home, ui::notice).await?, tell).await };
    let run = tokio::select! {
        run = begin => run?,
        () = signals.next() => return Ok(Exit::Interrupted),
    };
    follow::follow(run, Default::default(), signals, args.json).await
}

pub fn tell(step: Step) {
    match step {
        Step::Compiling(component) if component.bytes.len() > 2 << 20 => {
            ui::say(format!("Compiling {}, which is done once and takes some seconds", component.name))
        }
        Step::Compiling(_) => {}
        Step::Checking(SandboxKind::None) => {
            ui::warn("the team turns the sandbox off: its commands can do all that you can")
        }
        Step::Checking(kind) => ui::say(format!("Running the checks on the base, under {kind}")),
        Step::Checked(base) => {
            let count =
                |wanted: fn(State) -> bool| base.outcome.with_state(wanted).filter(|test| *test != EXIT).count();
            let (passed, unloaded) = (count(|state| state == State::Passed), count(|state| state == State::Broken));
            let result = match (base.outcome.reported, base.outcome.exit_code) {
                (_, _) if base.outcome.timed_out => "timed out".to_owned(),
                (true, _) if unloaded > 0 => {
                    format!("{passed} pass, {} fail, {unloaded} can't load", count(|state| state == State::Failed))
                }
                (true, _) => format!("{passed} pass, {} fail", count(State::is_red)),
                (false, code) => format!("exit status {}", code.map_or("none".into(), |code| code.to_string())),
            };
            ui::say(format!("  {}: {result}", text::line(&base.command, 100)));
            let none_ran = count(|_| true) == unloaded;
            if (none_ran || (unloaded > 0 && passed == 0)) && base.outcome.exit_code != Some(0) {
                let lines: Vec<_> = base.outcome.text.lines().filter(|line| !line.trim().is_empty()).collect();
                let last: String = lines[lines.len().saturating_sub(10)..]
                    .iter()
                    .map(|line| format!("\n  | {}", text::line(line, 160)))
                    .collect();
                ui::warn(format!(
                    "no test {}. If that is not what the ticket is to mend, mend the check first: it sees only what is committed, and what [sandbox] has under `carry`. It ended with:{last}",
                    if none_ran { "ran" } else { "passed" }
                ));
            }
            if !base.outcome.reported {
                ui::note(
                    "that check reported no tests, so only its exit status counts. This is weaker: a deleted test goes unseen. See `report` in docs/team-file.md",
                );
            }
        }
    }
}
