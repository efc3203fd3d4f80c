//! Cuts an outside agent's request down to what [`allowed`] lists.

use std::collections::BTreeSet;

use hyper::HeaderMap;
use hyper::header::HeaderValue;
use remit_core::types::{Provider, Refusal, text};
use serde_json::json;

use super::AgentRequest;
use super::allowed::{self, Kind};
use crate::model::chat::BYTES_PER_TOKEN;
use crate::model::ordered::{Fields, Ordered};
use crate::model::quirks::CAP_FIELDS;

/// The most JSON values that one request may hold.
const MAX_VALUES: usize = 500_000;
/// How many names of dropped fields are kept for one request, and how much of each.
const MAX_DROPPED_NAMES: usize = 20;
const MAX_NAME_LENGTH: usize = 60;

/// Parses a request, and keeps the part of it that may be sent on.
pub fn read(provider: Provider, headers: &HeaderMap, body: &[u8]) -> Result<AgentRequest, Refusal> {
    let not_json = |error: String| Refusal::NotJson { what: "the request".into(), error };
    let mut request = Ordered::parse(body, MAX_VALUES).map_err(|error| not_json(error.to_string()))?;
    let mut dropped = BTreeSet::new();
    keep_allowed(&mut request, "request", std::slice::from_ref(allowed::request(provider)), &mut dropped)?;
    let Ordered::Object(fields) = request else { return Err(not_json("it must be an object".into())) };
    Ok(AgentRequest {
        body: fields,
        headers: allowed_headers(headers),
        input_tokens: body.len() as u64 / BYTES_PER_TOKEN,
        dropped: dropped.into_iter().collect(),
    })
}

/// Drops the unknown fields of each object in `value`, which is the field `place`. Refuses an object of an unknown kind.
fn keep_allowed(
    value: &mut Ordered,
    place: &str,
    kinds: &[Kind],
    dropped: &mut BTreeSet<String>,
) -> Result<(), Refusal> {
    if let Ordered::List(items) = value {
        return items.iter_mut().try_for_each(|item| match item {
            Ordered::Object(_) => keep_allowed(item, place, kinds, dropped),
            // Some servers take a list of numbers or of lists as a prompt, or as several.
            _ => Err(Refusal::AgentContentNotAllowed { place: place.to_owned(), kind: "no object".into() }),
        });
    }
    let Ordered::Object(_) = value else { return Ok(()) };
    let name = match value.get("type") {
        Ordered::Text(name) => name.as_str(),
        none if none.is_null() => "",
        _ => "?",
    };
    let is_named = |known: &&str| known.strip_suffix('*').map_or(*known == name, |start| name.starts_with(start));
    let Some(kind) = kinds.iter().find(|kind| kind.types.iter().any(is_named) && (kind.is_safe)(value)) else {
        return Err(Refusal::AgentContentNotAllowed {
            place: place.to_owned(),
            kind: text::one_line(name, MAX_NAME_LENGTH),
        });
    };
    let Ordered::Object(fields) = value else { return Ok(()) };
    fields.retain(|field, value| {
        let is_nested = kind.nested.iter().any(|(nested, _)| nested == field);
        let is_known = field == "type" || is_nested || kind.fields.contains(&field.as_str());
        if !is_known && !value.is_null() && dropped.len() < MAX_DROPPED_NAMES {
            dropped.insert(text::one_line(field, MAX_NAME_LENGTH));
        }
        is_known
    });
    for (field, kinds) in kind.nested.iter().chain([&allowed::CACHE_CONTROL]) {
        if let Some(inner) = fields.get_mut(*field) {
            keep_allowed(inner, field, kinds, dropped)?;
        }
    }
    Ok(())
}

fn allowed_headers(given: &HeaderMap) -> HeaderMap {
    let mut headers = HeaderMap::new();
    for name in allowed::HEADERS {
        if let Some(value) = given.get(name) {
            headers.insert(name, value.clone());
        }
    }
    let betas = given.get_all("anthropic-beta").iter().filter_map(|list| list.to_str().ok());
    let is_allowed = |beta: &&str| allowed::ANTHROPIC_BETAS.iter().any(|start| beta.starts_with(start));
    let betas: Vec<_> = betas.flat_map(|list| list.split(',')).map(str::trim).filter(is_allowed).collect();
    if let Some(value) = HeaderValue::try_from(betas.join(",")).ok().filter(|value| !value.is_empty()) {
        headers.insert("anthropic-beta", value);
    }
    headers
}

/// Sets the fields that are not the agent's to choose: the model, that the reply has a cap and says what it cost, and
/// that nothing is stored.
pub fn fix_fields(request: &mut Fields, provider: Provider, model: &str) {
    let streams = request.get("stream").is_some_and(Ordered::is_true);
    // A cap of 0 means no cap to some servers.
    request.retain(|field, value| !CAP_FIELDS.contains(&field.as_str()) || value.as_u64() > Some(0));
    request.shift_remove("stream_options");
    if let Some(Ordered::List(items)) = request.get_mut("input") {
        items.iter_mut().for_each(forget_stored_item);
    }
    let mut set = |field: &str, value: serde_json::Value| _ = request.insert(field.to_owned(), value.into());
    set("model", model.into());
    set("stream", streams.into());
    match provider {
        Provider::Openai => set("store", false.into()),
        Provider::Compatible if streams => set("stream_options", json!({ "include_usage": true })),
        Provider::Compatible | Provider::Anthropic => {}
    }
    // Some servers read only `max_tokens`. One that refuses it gets `max_completion_tokens` instead.
    let cap_field = if provider == Provider::Openai { "max_output_tokens" } else { "max_tokens" };
    let own_cap = request.shift_remove("max_completion_tokens");
    request.entry(cap_field.to_owned()).or_insert(own_cap.unwrap_or(Ordered::Other(u64::MAX.into())));
}

/// OpenAI takes reasoning that has an id, and no `encrypted_content`, as a reference to what it has stored.
fn forget_stored_item(item: &mut Ordered) {
    let is_reference = matches!(item.get("type").as_str(), Some("reasoning" | "compaction"))
        && item.get("encrypted_content").as_str().is_none_or(str::is_empty);
    if let Ordered::Object(fields) = item
        && is_reference
    {
        fields.shift_remove("id");
    }
}
