//! Decides whether a request's token lets it in.

use std::net::IpAddr;

use remit_core::types::text;

use super::rate::Counted;
use super::{HttpError, StatusCode};
use crate::app::Shared;
use crate::limits;
use crate::tokens::{Scope, Token};

/// The address that a request came from. Behind a proxy, that is the proxy's.
#[derive(Clone, Copy)]
pub struct Peer(pub IpAddr);

impl Peer {
    /// Counts a wrong token or signature, and returns the error for it. A right one is never held up by these.
    pub fn refuse(self, app: &Shared, error: HttpError) -> HttpError {
        app.rate_limiter.count(Counted::Failures(self.0), limits::FAILURES_A_MINUTE).err().unwrap_or(error)
    }
}

/// `token` is what the request's secret was found to be, if anything.
pub fn admit(app: &Shared, peer: Peer, token: Option<Token>) -> Result<Token, HttpError> {
    let Some(token) = token else {
        let hint = "whoever runs the server can make one with `remit token new NAME`";
        return Err(
            peer.refuse(app, HttpError::new(StatusCode::UNAUTHORIZED, "the token is missing, wrong or revoked", hint))
        );
    };
    app.rate_limiter.count(Counted::Requests(token.id.clone()), app.settings.rate)?;
    Ok(token)
}

pub fn require_scope(token: &Token, scope: Scope) -> Result<(), HttpError> {
    if token.may(scope) {
        return Ok(());
    }
    let message = format!("{}'s token doesn't have the scope `{scope}`", token.name);
    let scopes = text::strings(token.scopes.iter().chain([&scope])).join(",");
    let hint =
        format!("whoever runs the server can make another with `remit token new {} --scope {scopes}`", token.name);
    Err(HttpError::new(StatusCode::FORBIDDEN, message, hint))
}
