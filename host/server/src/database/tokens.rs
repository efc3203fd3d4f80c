//! Tokens, and the sessions that browsers have signed in with them.

use anyhow::Result;
use remit_core::types::Digest;
use rusqlite::params;

use super::{Database, now, select};
use crate::limits;
use crate::tokens::Token;

/// A secret is 256 random bits, so a fast hash is enough.
fn digest(secret: &str) -> String {
    Digest::of(secret).hex()
}

impl Database {
    pub fn add_token(&self, token: &Token, secret: &str) -> Result<()> {
        let values = [token.id.clone(), digest(secret), serde_json::to_string(token)?];
        self.write(|transaction| Ok(transaction.execute("INSERT INTO tokens VALUES (?, ?, ?)", values).map(drop)?))
    }

    /// All the tokens, oldest first.
    pub fn tokens(&self) -> Result<Vec<Token>> {
        self.read(|connection| select(connection, "SELECT token FROM tokens ORDER BY rowid", []))
    }

    /// Its sessions go with it.
    pub fn remove_token(&self, id: &str) -> Result<()> {
        self.write(|transaction| Ok(transaction.execute("DELETE FROM tokens WHERE id = ?", [id]).map(drop)?))
    }

    pub fn token_with_secret(&self, secret: &str) -> Result<Option<Token>> {
        self.read(|connection| {
            Ok(select(connection, "SELECT token FROM tokens WHERE digest = ?", [digest(secret)])?.pop())
        })
    }

    pub fn add_session(&self, token: &Token, secret: &str) -> Result<()> {
        let expires = now() + limits::SESSION_LIFETIME.as_millis() as i64;
        self.write(|transaction| {
            transaction.execute("DELETE FROM sessions WHERE expires < ?", [now()])?;
            transaction.execute("INSERT INTO sessions VALUES (?, ?, ?)", params![digest(secret), token.id, expires])?;
            Ok(())
        })
    }

    pub fn remove_session(&self, secret: &str) -> Result<()> {
        self.write(|transaction| {
            Ok(transaction.execute("DELETE FROM sessions WHERE digest = ?", [digest(secret)]).map(drop)?)
        })
    }

    pub fn token_of_session(&self, secret: &str) -> Result<Option<Token>> {
        let query = "SELECT tokens.token FROM sessions JOIN tokens ON tokens.id = sessions.token
            WHERE sessions.digest = ? AND expires > ?";
        self.read(|connection| Ok(select(connection, query, params![digest(secret), now()])?.pop()))
    }
}
