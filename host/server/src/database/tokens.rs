//! Tokens, and the sessions that browsers have signed in with them.

use anyhow::Result;
use remit_core::types::Digest;

use super::sql::Value;
use super::{Database, now};
use crate::limits;
use crate::tokens::Token;

/// A secret is 256 random bits, so a fast hash is enough.
fn digest(secret: &str) -> Value {
    Digest::of(secret).hex().into()
}

impl Database {
    pub(crate) fn add_token(&self, token: &Token, secret: &str) -> Result<()> {
        let values = [token.id.as_str().into(), digest(secret), serde_json::to_string(token)?.into()];
        self.query("INSERT INTO tokens (id, digest, token) VALUES ($1, $2, $3)", &values).map(drop)
    }

    /// All the tokens, oldest first.
    pub fn tokens(&self) -> Result<Vec<Token>> {
        self.select("SELECT token FROM tokens ORDER BY rowid", &[])
    }

    /// Its sessions go with it.
    pub(crate) fn remove_token(&self, id: &str) -> Result<()> {
        self.query("DELETE FROM tokens WHERE id = $1", &[id.into()]).map(drop)
    }

    pub(crate) fn token_with_secret(&self, secret: &str) -> Result<Option<Token>> {
        Ok(self.select("SELECT token FROM tokens WHERE digest = $1", &[digest(secret)])?.pop())
    }

    pub(crate) fn add_session(&self, token: &Token, secret: &str) -> Result<()> {
        let expires = now() + limits::SESSION_LIFETIME.as_millis() as i64;
        self.query("DELETE FROM sessions WHERE expires < $1", &[now().into()])?;
        let values = [digest(secret), token.id.as_str().into(), expires.into()];
        self.query("INSERT INTO sessions VALUES ($1, $2, $3)", &values).map(drop)
    }

    pub(crate) fn remove_session(&self, secret: &str) -> Result<()> {
        self.query("DELETE FROM sessions WHERE digest = $1", &[digest(secret)]).map(drop)
    }

    pub(crate) fn token_of_session(&self, secret: &str) -> Result<Option<Token>> {
        let query = "SELECT tokens.token FROM sessions JOIN tokens ON tokens.id = sessions.token
            WHERE sessions.digest = $1 AND expires > $2";
        Ok(self.select(query, &[digest(secret), now().into()])?.pop())
    }
}
