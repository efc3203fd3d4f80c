//! Runs a ticket from your own program: `cargo run --example embed -- REPO CHECK GOAL`
#![allow(clippy::print_stdout)]

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let [repo, check, goal] = &std::env::args().skip(1).collect::<Vec<_>>()[..] else {
        anyhow::bail!("give REPO, CHECK and GOAL")
    };
    // It is spawned only to show that it can be: a service would run several side by side.
    let outcome = tokio::spawn(remit::Ticket::new(goal).repo(repo).check(check).run()).await??;
    match outcome.branch {
        Some(branch) => println!("{branch} is ready"),
        None => println!("{} ended {}: {}", outcome.run, outcome.status, outcome.json["reason"]),
    }
    Ok(())
}
