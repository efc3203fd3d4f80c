//! Parses a model's reply, which is either a stream of server-sent events or one JSON document.

use futures_util::{FutureExt, StreamExt};
use serde_json::Value;
use sse_stream::SseStream;

use super::{Chat, ErrorClass, ModelError, Response, schema, wire_format};

/// Parses the complete body of a reply whose HTTP status was a success.
pub fn read(chat: &Chat, body: &[u8]) -> Result<Response, ModelError> {
    let body = String::from_utf8_lossy(body);
    let body = body.trim_start_matches('\u{feff}').trim_start();
    let format = wire_format(chat.provider);
    let is_one_value = body.starts_with(['{', '[']);
    // What is too long to parse would otherwise be taken for a broken reply, or be left out of a stream.
    let longest = if is_one_value { body.len() } else { body.split(['\n', '\r']).map(str::len).max().unwrap_or(0) };
    if longest > remit_core::types::json::MAX_BYTES {
        return Err(ModelError::new(ErrorClass::Refused, "the reply has over 8 MiB of JSON in one piece"));
    }
    let reply = if is_one_value {
        // Some servers ignore `stream`.
        let reply = parse(body).ok_or_else(|| broke_off("reply"))?;
        if let Some(error) = ModelError::from_event(&reply) {
            return Err(error);
        }
        reply
    } else {
        let (events, done) = events(body);
        if let Some(error) = events.iter().find_map(ModelError::from_event) {
            return Err(error);
        }
        if events.is_empty() && body.starts_with('<') {
            return Err(ModelError::new(ErrorClass::NotFound, "the server answered with a web page"));
        }
        format.assemble(events, done).ok_or_else(|| broke_off("stream"))?
    };
    let mut response = format.parse_reply(reply, &mut chat.call_ids.clone());
    if ["error", "failed", "cancelled"].contains(&response.stop.as_str()) {
        return Err(broke_off("reply"));
    }
    for call in &mut response.calls {
        if let Some(tool) = chat.tools.iter().find(|tool| tool.name == call.name)
            && let Some(mut arguments) = parse(&call.arguments)
            && schema::parse_stringified(&mut arguments, &tool.parameters)
        {
            call.arguments = arguments.to_string();
        }
    }
    Ok(response)
}

fn broke_off(what: &str) -> ModelError {
    ModelError::new(ErrorClass::Transient, format!("the {what} broke off"))
}

/// Stands for a reply that the server threw away, because it couldn't parse the tool call in it. The role sees a reply
/// with no call, and the model sees why.
pub(super) fn unparsed_call(error: &ModelError) -> Response {
    let text = format!("[The server could not parse the tool call in this reply: {}]", error.message);
    let raw = vec![serde_json::json!({ "role": "assistant", "content": text })];
    Response { raw, text, stop: "unparsed_tool_call".into(), ..Response::default() }
}

/// Parses JSON within the host's limit on depth, so that it can be read back from the journal.
fn parse(text: &str) -> Option<Value> {
    remit_core::types::json::parse("", text).ok().filter(|value| !value.is_null())
}

/// Returns each event's JSON, and whether the stream ended with `[DONE]`.
fn events(body: &str) -> (Vec<Value>, bool) {
    // Feed the parser one line at a time, so that a line it rejects, such as an unknown field, is all that is lost.
    // The extra blank line ends the last event, if the server didn't.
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
        if let Some(event) = parse(&data) {
            events.push(event);
        }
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
