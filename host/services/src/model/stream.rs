//! From the bytes of a reply, streamed as server-sent events or not, to a response.

use serde_json::Value;

use super::{Chat, ModelError, Response, wire};

pub fn read(chat: &Chat, body: &[u8]) -> Result<Response, ModelError> {
    let body = String::from_utf8_lossy(body);
    let body = body.trim_start_matches('\u{feff}').trim_start();
    let wire = wire(chat.provider);
    let whole = if body.starts_with(['{', '[']) {
        // Some servers ignore `stream`.
        let whole = parse(body).ok_or_else(|| ModelError::Transient("the reply broke off".into()))?;
        ModelError::within(&whole).map_or(Ok(whole), Err)?
    } else {
        let (events, done) = events(body);
        events.iter().find_map(ModelError::within).map_or(Ok(()), Err)?;
        if events.is_empty() && body.starts_with('<') {
            return Err(ModelError::NotFound("the server answered with a web page".into()));
        }
        wire.assemble(events, done).ok_or_else(|| ModelError::Transient("the stream broke off".into()))?
    };
    Ok(wire.read(whole, &mut chat.ids.clone()))
}

/// Within the limit on depth, so that the journal can read it back.
fn parse(text: &str) -> Option<Value> {
    remit_core::types::json::parse("", text).ok().filter(|value| !value.is_null())
}

/// Each event's JSON, and whether `[DONE]` came.
fn events(body: &str) -> (Vec<Value>, bool) {
    let (mut events, mut data) = (Vec::new(), String::new());
    for line in body.lines().chain([""]) {
        if let Some(more) = line.strip_prefix("data:") {
            data += more;
            data.push('\n');
        } else if line.is_empty() && data.trim() == "[DONE]" {
            return (events, true);
        } else if line.is_empty() {
            events.extend(parse(&std::mem::take(&mut data)));
        }
    }
    (events, false)
}
