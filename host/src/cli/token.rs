//! `remit token`: makes, lists and revokes the tokens of the server that uses this home or this database.

use anyhow::Result;
use remit_core::types::{json, text};
use remit_report::table;
use remit_server::Database;
use remit_server::tokens::{self, Scope};

use super::{Exit, ui};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Make a token for a person, and print it; it can't be shown again
    New {
        /// Whose it is; their answers are recorded under this name, which [people] can list
        name: String,
        /// What it may do: read, submit, answer, or admin for all of those and swapping verifiers
        #[arg(
            long,
            alias = "scopes",
            value_name = "SCOPE",
            value_delimiter = ',',
            default_value = "read,submit,answer"
        )]
        scope: Vec<Scope>,
    },
    /// List the tokens, without their secrets
    List {
        /// Print a JSON array
        #[arg(long)]
        json: bool,
    },
    /// Revoke a token, or all of a person's; whoever signed in with it is signed out
    Revoke {
        /// A token's id, a person's name, or the token itself
        #[arg(value_name = "ID-or-NAME")]
        which: String,
    },
}

pub fn run(database: &Database, command: Command) -> Result<Exit> {
    match command {
        Command::New { name, scope } => ui::out(tokens::create(database, &name, scope.into_iter().collect())?),
        Command::List { json } => list(database, json)?,
        Command::Revoke { which } => {
            for token in tokens::revoke(database, &which)? {
                ui::out(format!("Revoked {}, of {}.", token.id, token.name));
            }
        }
    }
    Ok(Exit::Done)
}

fn list(database: &Database, as_json: bool) -> Result<()> {
    let tokens = database.tokens()?;
    if as_json {
        ui::json(&json::value(tokens));
    } else if tokens.is_empty() {
        ui::out("No tokens yet. Make one with `remit token new NAME`.");
    } else {
        let mut rows = vec![["ID", "NAME", "SCOPES", "CREATED"].map(String::from).to_vec()];
        rows.extend(
            tokens
                .into_iter()
                .map(|token| vec![token.id, token.name, text::strings(token.scopes).join(","), token.created]),
        );
        ui::out(table(&rows));
    }
    Ok(())
}
