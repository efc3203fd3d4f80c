//! `remit tell`: gives an instruction to a run that has not ended.

use anyhow::Result;
use remit_core::ledger::CommandRejected;
use remit_core::types::problem;
use remit_runtime::Host;

use super::flags::ServerArgs;
use super::{Exit, remote, ui};

#[derive(clap::Args)]
pub struct Args {
    /// The run's id, its last digits, or `last`
    run: String,
    /// What the team is to know or do
    text: String,
    #[command(flatten)]
    server: ServerArgs,
}

pub async fn run(host: &Host, args: Args) -> Result<Exit> {
    if let Some(url) = &args.server.url {
        let (client, run) = remote::open(host, url, &args.run).await?;
        client.tell(&run, &args.text).await?;
        ui::out(format!("Told {run}."));
        return Ok(Exit::Done);
    }
    let run = host.open(&args.run).await?;
    let id = run.id();
    if let Err(error) = run.tell(&args.text).await {
        let Some(rejected) = error.downcast_ref::<CommandRejected>() else { return Err(error) };
        let hint = match rejected {
            CommandRejected::EmptyInstruction => {
                format!("give it in words, like `remit tell {id} \"keep the old name too\"`")
            }
            CommandRejected::RunHasEnded => format!("follow it up with `remit run --from {id} TEXT`"),
            _ => format!("once it has ended, follow it up with `remit run --from {id} TEXT`"),
        };
        return Err(problem(format!("{id} was not told: {rejected}"), hint));
    }
    let open_question =
        run.with_history(|_, history| history.questions().next().map(|question| question.id.clone()))?;
    let next = match open_question {
        Some(question) => format!("{question} still waits for an answer. Next: remit answer {id}"),
        None if run.stored().is_live() || run.stored().is_for_workers() => "The run goes on.".to_owned(),
        None => format!("Next: remit resume {id}"),
    };
    ui::out(format!("Told {id}. {next}"));
    Ok(Exit::Done)
}
