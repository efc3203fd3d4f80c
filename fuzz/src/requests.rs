//! Requests that the host serves: an outside agent's calls to its model, and a forge's webhooks.

use std::sync::{Arc, LazyLock};

use hmac::{Hmac, KeyInit, Mac};
use hyper::HeaderMap;
use hyper::header::HeaderValue;
use remit_core::env::HostEnv;
use remit_core::types::Provider;
use remit_services::forge::{Event, Forge, ForgeKind, Project, WebhookError};
use remit_services::model::ordered::Ordered;
use remit_services::model::proxy::filter;
use serde_json::{Value, json};
use sha2::Sha256;

use crate::{Target, parts};

pub const TARGET: Target = Target {
    name: "requests",
    parsers: &[
        ("json", ordered_json),
        ("messages", |bytes| agent_request(Provider::Anthropic, bytes)),
        ("responses", |bytes| agent_request(Provider::Openai, bytes)),
        ("completions", |bytes| agent_request(Provider::Compatible, bytes)),
        ("github", |bytes| webhook(ForgeKind::GitHub, bytes)),
        ("gitlab", |bytes| webhook(ForgeKind::GitLab, bytes)),
        ("gitea", |bytes| webhook(ForgeKind::Gitea, bytes)),
    ],
};

/// Some of the fields that would make a provider look something up, run a tool, or charge another price.
const NEVER_SENT: [&str; 8] = [
    "previous_response_id",
    "conversation",
    "prompt",
    "container",
    "mcp_servers",
    "web_search_options",
    "service_tier",
    "n",
];
const HOSTED_TOOLS: [&str; 5] = ["web_search", "web_fetch", "code_", "file_search", "mcp"];

/// Only the order of the keys may differ from what `serde_json` reads.
fn ordered_json(bytes: &[u8]) -> Option<()> {
    let expected = serde_json::from_slice::<Value>(bytes).ok();
    assert_eq!(Ordered::parse(bytes, usize::MAX).ok().map(|ordered| json!(ordered)), expected);
    let value = expected?;
    assert_eq!(json!(Ordered::from(value.clone())), value);
    Some(())
}

/// The parts are a body, and the value of `anthropic-beta`.
fn agent_request(provider: Provider, bytes: &[u8]) -> Option<()> {
    let [body, betas] = parts(bytes);
    let headers = headers([("anthropic-beta", betas), ("authorization", betas)])?;
    let mut request = filter::read(provider, &headers, body).ok()?;
    let kept = json!(request.body);
    assert!(is_part_of(&kept, &serde_json::from_slice(body).unwrap()), "{kept}");
    assert!(request.headers.keys().all(|name| name == "anthropic-beta"));

    let again = filter::read(provider, &request.headers, kept.to_string().as_bytes()).unwrap();
    assert_eq!((json!(again.body), &again.headers), (kept, &request.headers));

    filter::fix_fields(&mut request.body, provider, "chosen");
    let sent = json!(request.body);
    assert!(NEVER_SENT.iter().all(|field| sent.get(field).is_none()), "{sent}");
    for kind in sent["tools"].as_array().into_iter().flatten().filter_map(|tool| tool["type"].as_str()) {
        assert!(!HOSTED_TOOLS.iter().any(|start| kind.starts_with(start)), "{sent}");
    }
    let cap = sent.get("max_tokens").or(sent.get("max_output_tokens")).and_then(Value::as_u64);
    assert!(sent["model"] == "chosen" && sent["store"] != true && cap > Some(0), "{sent}");
    Some(())
}

/// Whether `part` is `whole` without some fields, at any depth.
fn is_part_of(part: &Value, whole: &Value) -> bool {
    match (part, whole) {
        (Value::Object(part), Value::Object(whole)) => {
            part.iter().all(|(key, value)| whole.get(key).is_some_and(|other| is_part_of(value, other)))
        }
        (Value::Array(part), Value::Array(whole)) => {
            part.len() == whole.len() && part.iter().zip(whole).all(|(value, other)| is_part_of(value, other))
        }
        _ => part == whole,
    }
}

fn headers<const N: usize>(given: [(&'static str, &[u8]); N]) -> Option<HeaderMap> {
    let mut headers = HeaderMap::new();
    for (name, value) in given {
        headers.insert(name, HeaderValue::from_bytes(value).ok()?);
    }
    Some(headers)
}

/// A client for the project `acme/shop`. It is never asked to send anything.
fn client(kind: ForgeKind) -> &'static dyn Forge {
    static CLIENTS: LazyLock<[(ForgeKind, Arc<dyn Forge>); 3]> = LazyLock::new(|| {
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        ForgeKind::ALL.map(|kind| {
            let project = Project::of_remote("http://forge.invalid/acme/shop", Some(kind)).unwrap().unwrap();
            (kind, runtime.block_on(project.connect(None, &HostEnv::default())).unwrap())
        })
    });
    &*CLIENTS.iter().find(|(own, _)| *own == kind).unwrap().1
}

/// The parts are an event's name and its body, which is then signed as the forge would sign it.
fn webhook(kind: ForgeKind, bytes: &[u8]) -> Option<()> {
    const SECRET: &str = "secret";
    let [name, body] = parts(bytes);
    let mac = Hmac::<Sha256>::new_from_slice(SECRET.as_bytes()).unwrap().chain_update(body);
    let mac = hex::encode(mac.finalize().into_bytes());
    let headers = match kind {
        ForgeKind::GitHub => {
            headers([("x-github-event", name), ("x-hub-signature-256", format!("sha256={mac}").as_bytes())])
        }
        ForgeKind::GitLab => headers([("x-gitlab-event", name), ("x-gitlab-token", SECRET.as_bytes())]),
        ForgeKind::Gitea => headers([("x-gitea-event", name), ("x-gitea-signature", mac.as_bytes())]),
    }?;
    assert_eq!(client(kind).read_webhook("another", &headers, body), Err(WebhookError::BadSignature));

    let event = client(kind).read_webhook(SECRET, &headers, body).ok()??;
    assert_eq!(serde_json::from_value::<Event>(json!(event)).unwrap(), event, "a server couldn't store it");
    Some(())
}
