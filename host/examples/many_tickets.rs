//! Runs 20 tickets at once on one host: `cargo run --example many_tickets`
//!
//! Each is on a small repository of its own. One has a bug that the team can't fix, and two need a person's consent:
//! this program allows the first, and cancels the second.
#![allow(clippy::disallowed_methods, clippy::print_stdout)]

use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use remit::{Host, Outcome, Ticket};

const TICKETS: usize = 20;
const UNFIXABLE: usize = 0;
const TO_ALLOW: usize = 1;
const TO_CANCEL: usize = 2;

#[tokio::main]
async fn main() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let host = Host::with_home(folder.path().join("home"), std::env::vars_os())?;
    for (outcome, events) in run_all(&host, folder.path()).await? {
        let detail = outcome.branch.or(outcome.reason).unwrap_or_default();
        println!("{}  {:<9}  {events} events  {detail:.60}", outcome.run, outcome.status);
    }
    Ok(())
}

/// How each run ended, and how many events it had.
pub async fn run_all(host: &Host, folder: &Path) -> Result<Vec<(Outcome, usize)>> {
    let mut runs = Vec::new();
    for number in 0..TICKETS {
        let repo = folder.join(format!("shop-{number}"));
        make_repository(&repo, number)?;
        runs.push(tokio::spawn(run_one(host.clone(), Ticket::new("total() is wrong").repo(repo), number)));
    }
    let mut outcomes = Vec::new();
    for run in runs {
        outcomes.push(run.await??);
    }
    Ok(outcomes)
}

async fn run_one(host: Host, ticket: Ticket, number: usize) -> Result<(Outcome, usize)> {
    let run = host.start(ticket).await?;
    let mut events = run.events(0);
    let mut count = 0;
    while let Some(event) = events.next().await? {
        count += 1;
        match event.question() {
            Some(_) if number == TO_CANCEL => run.cancel("it is no longer needed").await?,
            Some(question) => run.answer(&question.id, "allow", "the change is right").await?,
            None => {}
        }
    }
    Ok((run.outcome().await?, count))
}

/// A shell function that subtracts where it should add, with one test.
fn make_repository(repo: &Path, number: usize) -> Result<()> {
    let expected = if number == UNFIXABLE { "five" } else { "5" };
    // A change to a frozen file needs a person's consent.
    let freeze = if [TO_ALLOW, TO_CANCEL].contains(&number) { "also-freeze = ['shop.sh']" } else { "" };
    let test = format!(
        ". ./shop.sh\necho 1..1\n[ $(total 2 3) = {expected} ] && echo ok 1 - total || {{ echo not ok 1 - total; exit 1; }}\n"
    );
    let team = format!(
        "format = 1\nextends = 'offline'\n{freeze}\n[checks.tests]\ncommand = 'sh tests/run.sh'\nretries = 1\n"
    );

    std::fs::create_dir_all(repo.join("tests"))?;
    std::fs::write(repo.join("shop.sh"), "total() {\n    echo $(($1 - $2))\n}\n")?;
    std::fs::write(repo.join("tests/run.sh"), test)?;
    std::fs::write(repo.join("remit.toml"), team)?;
    for args in [&["init", "-q"][..], &["add", "."], &["commit", "-q", "-m", "Add the shop"]] {
        let mut git = Command::new("git");
        git.current_dir(repo).args(["-c", "user.name=Example", "-c", "user.email=example@localhost"]).args(args);
        ensure!(git.status()?.success(), "`git {}` failed", args[0]);
    }
    Ok(())
}
