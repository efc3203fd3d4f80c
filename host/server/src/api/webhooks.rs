//! Takes a forge's webhooks. Each is checked and stored here, and acted on in the background.

use std::time::Duration;

use axum::Extension;
use axum::body::Bytes;
use axum::extract::State;
use axum::http::HeaderMap;
use remit_core::types::{Digest, text};
use remit_services::forge::WebhookError;
use schemars::JsonSchema;
use serde::Serialize;

use super::PathOf;
use crate::app::App;
use crate::http::{HttpError, Json, Peer, StatusCode};
use crate::limits;
use crate::origin::WEBHOOK_SECRET;

/// How often, and how far apart, the outcome is looked for. Gitea gives up on a webhook after 5 seconds.
const OUTCOME_POLLS: usize = 60;
const POLL_INTERVAL: Duration = Duration::from_millis(50);

#[derive(Serialize, JsonSchema)]
pub struct Receipt {
    /// In a few words, for the forge's log of deliveries.
    outcome: String,
}

pub async fn receive(
    State(app): State<App>,
    Extension(peer): Extension<Peer>,
    repo: PathOf<String>,
    headers: HeaderMap,
    body: Bytes,
) -> Result<(StatusCode, Json<Receipt>), HttpError> {
    let name = repo?.0;
    let receipt = |outcome: &str| Ok((StatusCode::ACCEPTED, Json(Receipt { outcome: outcome.to_owned() })));
    // A stranger can't tell from the answer which repositories there are.
    let forge = app.repos.get(&name).and_then(|repo| repo.forge()).zip(app.webhook_secret.as_ref());
    let read = forge
        .map_or(Err(WebhookError::BadSignature), |(forge, secret)| forge.api.read_webhook(secret, &headers, &body));
    let event = match read {
        Ok(Some(event)) => event,
        Ok(None) => return receipt("ignored: Remit doesn't act on this event"),
        Err(error @ WebhookError::BadSignature) => {
            let hint = format!(
                "give the forge the server's {WEBHOOK_SECRET}, and end the URL with the name of a repository that it serves from a forge; its log has more"
            );
            let refusal = peer.refuse(&app, HttpError::new(StatusCode::UNAUTHORIZED, error.to_string(), hint));
            // The limit on failures keeps a stranger from filling the log.
            if refusal.status == StatusCode::UNAUTHORIZED {
                let why = if forge.is_some() { "its signature is wrong" } else { "that repository takes no webhooks" };
                tracing::warn!(repo = text::one_line(&name, 80), "a webhook is refused, as {why}");
            }
            return Err(refusal);
        }
        Err(error) => {
            return Err(HttpError::new(
                StatusCode::BAD_REQUEST,
                error.to_string(),
                "check the webhook's URL and content type",
            ));
        }
    };
    if app.database.count_pending_webhooks()? >= limits::PENDING_WEBHOOKS {
        let error =
            HttpError::new(StatusCode::TOO_MANY_REQUESTS, "too many webhooks are waiting", "send it again later");
        return Err(error.retry_after(60));
    }
    // A delivery's id is not signed, so only the body shows that one has come before.
    let digest = Digest::of_parts(&[name.as_bytes(), &body]);
    if !app.database.add_webhook(digest, &name, &event)? {
        return receipt("ignored: it has come before");
    }
    app.webhook_received.notify_one();
    for _ in 0..OUTCOME_POLLS {
        tokio::time::sleep(POLL_INTERVAL).await;
        if let Some(outcome) = app.database.webhook_outcome(digest)? {
            return receipt(&outcome);
        }
    }
    receipt("stored, to be acted on shortly")
}
