//! From the bytes of a reply, streamed as server-sent events or not, to a response.

use futures_util::{FutureExt, StreamExt};
use serde_json::Value;
use sse_stream::SseStream;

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
    // One line at a time, so that a line which the parser refuses, such as an unknown field, costs only itself.
    // The blank line ends a last event that lacks one.
    let lines = body
        .split_inclusive(['\n', '\r'])
        .chain(["\n\n"])
        .map(|line| Ok::<_, std::convert::Infallible>(line.as_bytes()));
    let mut stream = SseStream::from_bytes_stream(futures_util::stream::iter(lines));
    let mut events = Vec::new();
    // The whole body is here, so the stream is always ready.
    while let Some(event) = stream.next().now_or_never().flatten() {
        let Some(data) = event.ok().and_then(|event| event.data) else { continue };
        if data.trim() == "[DONE]" {
            return (events, true);
        }
        events.extend(parse(&data));
    }
    (events, false)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn events_survive_comments_unknown_fields_any_line_ending_and_a_missing_last_blank_line() {
        let body = ": ping\n\nevent: a\nevent: b\nretry: soon\nodd line\nx-id: 1\ndata: {\"a\":\ndata:1}\n\ndata: 2";
        for ending in ["\n", "\r\n", "\r"] {
            let body = body.replace('\n', ending);
            let expected = (vec![json!({ "a": 1 }), json!(2)], false);
            assert_eq!(super::events(&body), expected, "{ending:?}");
            assert_eq!(super::events(&format!("{body}{ending}{ending}data: [DONE]")), (expected.0, true));
        }
    }
}
