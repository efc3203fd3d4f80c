//! Tokens, each of which belongs to a named person. They can be made and revoked while a server runs.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use anyhow::{Result, anyhow};
use remit_core::team::validate_name;
use remit_core::types::{problem, text};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::database::Database;

/// Starts every token, so that a scanner can find one that has leaked.
const PREFIX: &str = "remit_";

/// What a token may do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Scope {
    /// See runs, diffs, teams and metrics.
    Read,
    /// Start, steer, resume and cancel runs.
    Submit,
    /// Answer questions, and give consent.
    Answer,
    /// All of those, and swap a verifier.
    Admin,
}

impl Scope {
    const ALL: [Self; 4] = [Self::Read, Self::Submit, Self::Answer, Self::Admin];
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Read => "read",
            Self::Submit => "submit",
            Self::Answer => "answer",
            Self::Admin => "admin",
        })
    }
}

impl FromStr for Scope {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let found = Self::ALL.into_iter().find(|scope| scope.to_string().eq_ignore_ascii_case(name.trim()));
        found.ok_or_else(|| format!("the scopes are {}", text::list(Self::ALL)))
    }
}

/// All that is known of a token but its secret.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Token {
    pub id: String,
    /// The person, as `[people]` would name them.
    pub name: String,
    pub scopes: BTreeSet<Scope>,
    /// In RFC 3339.
    pub created: String,
}

impl Token {
    pub fn may(&self, scope: Scope) -> bool {
        self.scopes.contains(&scope) || self.scopes.contains(&Scope::Admin)
    }
}

/// Makes a token, and returns its secret, which can't be had again.
pub fn create(database: &Database, name: &str, scopes: BTreeSet<Scope>) -> Result<String> {
    let name = name.trim().trim_start_matches('@');
    validate_name("people", name).map_err(|error| problem(error.message, error.hint))?;
    let created = jiff::Timestamp::now().strftime("%Y-%m-%dT%H:%M:%SZ").to_string();
    let token = Token { id: format!("{:08x}", fastrand::u32(..)), name: name.to_owned(), scopes, created };
    let secret = format!("{PREFIX}{}", new_secret()?);
    database.add_token(&token, &secret)?;
    Ok(secret)
}

/// Revokes the token that has this id, or all of a person's. Returns those.
pub fn revoke(database: &Database, id_or_name: &str) -> Result<Vec<Token>> {
    let wanted = id_or_name.trim().trim_start_matches('@');
    let by_secret = database.token_with_secret(wanted)?.map(|token| token.id);
    let mut tokens = database.tokens()?;
    tokens.retain(|token| token.id == wanted || token.name == wanted || Some(&token.id) == by_secret.as_ref());
    if tokens.is_empty() {
        return Err(problem("no token has that id, and no person has that name", "`remit token list` shows them"));
    }
    for token in &tokens {
        database.remove_token(&token.id)?;
    }
    Ok(tokens)
}

pub(crate) fn new_secret() -> Result<String> {
    let mut random = [0; 32];
    getrandom::fill(&mut random).map_err(|error| anyhow!("can't get random numbers from the system: {error}"))?;
    Ok(hex::encode(random))
}
