//! Reads the body of a model's reply as it arrives, within the limits on its size and on silence.

use std::time::Duration;

use remit_core::types::text;
use serde_json::Value;
use tokio::time::Instant;

use super::{ErrorClass, ModelError};
use crate::Secrets;

const MAX_BYTES: usize = 64 << 20;
/// An event that is only a keep-alive is no longer than this.
const MAX_KEEP_ALIVE_BYTES: usize = 1000;

pub struct ReplyBody {
    response: reqwest::Response,
    secrets: Secrets,
    timeout: Duration,
    deadline: Instant,
    /// The start of a line that has not ended yet.
    partial_line: Vec<u8>,
    /// The lines so far, with keys redacted.
    pub text: String,
}

impl ReplyBody {
    pub fn new(response: reqwest::Response, timeout: Duration, secrets: &Secrets) -> Self {
        Self {
            response,
            secrets: secrets.clone(),
            timeout,
            deadline: Instant::now() + timeout,
            partial_line: Vec::new(),
            text: String::new(),
        }
    }

    /// The value of a header of the reply.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.response.headers().get(name)?.to_str().ok().map(str::trim)
    }

    /// Waits for more whole lines, and returns them, or `None` at the end. No key has a line break in it, so each can be
    /// found and redacted without holding back a finished line.
    pub async fn next_lines(&mut self) -> Result<Option<&str>, ModelError> {
        let ready = loop {
            let Some(chunk) = self.next_chunk().await? else { break std::mem::take(&mut self.partial_line) };
            self.partial_line.extend_from_slice(&chunk);
            if self.text.len() + self.partial_line.len() > MAX_BYTES {
                let limit = text::size(MAX_BYTES as u64);
                return Err(ModelError::new(ErrorClass::Refused, format!("the reply is over {limit}")));
            }
            if let Some(end) = memchr::memrchr2(b'\n', b'\r', &chunk) {
                let rest = self.partial_line.split_off(self.partial_line.len() - chunk.len() + end + 1);
                break std::mem::replace(&mut self.partial_line, rest);
            }
        };
        let lines = self.secrets.redact(&String::from_utf8_lossy(&ready));
        if !lines.split(['\n', '\r']).all(is_filler) {
            self.deadline = Instant::now() + self.timeout;
        }
        let start = self.text.len();
        self.text += &lines;
        Ok((!lines.is_empty()).then(|| &self.text[start..]))
    }

    pub async fn read_to_end(&mut self) -> Result<&str, ModelError> {
        while self.next_lines().await?.is_some() {}
        Ok(&self.text)
    }

    async fn next_chunk(&mut self) -> Result<Option<bytes::Bytes>, ModelError> {
        match tokio::time::timeout_at(self.deadline, self.response.chunk()).await {
            Ok(chunk) => chunk.map_err(|error| ModelError::new(ErrorClass::Transient, crate::http::cause(error))),
            Err(_) => Err(silence(self.timeout)),
        }
    }
}

/// The error for a server that has sent none of its reply for this long.
pub fn silence(timeout: Duration) -> ModelError {
    let seconds = timeout.as_secs_f64();
    ModelError::new(ErrorClass::Transient, format!("it sent none of its reply for {seconds} s, the model's `timeout`"))
}

/// Whether a line brings nothing of the reply itself.
fn is_filler(line: &str) -> bool {
    match line.strip_prefix("data:") {
        Some(data) if data.len() > MAX_KEEP_ALIVE_BYTES => false,
        Some(data) => data.trim().is_empty() || serde_json::from_str(data).is_ok_and(|event| is_keep_alive(&event)),
        None => line.trim().is_empty() || [":", "event:", "id:", "retry:"].iter().any(|start| line.starts_with(start)),
    }
}

/// Whether an event is a ping, or a piece of a Chat Completions stream with nothing in it.
fn is_keep_alive(event: &Value) -> bool {
    let is_empty = |choice: &Value| {
        let mut fields = choice["delta"].as_object().into_iter().flatten();
        choice["finish_reason"].is_null() && fields.all(|(key, value)| key == "role" || value.is_null() || value == "")
    };
    let is_empty_piece =
        event["usage"].is_null() && event["choices"].as_array().is_some_and(|all| all.iter().all(is_empty));
    is_empty_piece || event["type"] == "ping" || event["type"] == "keepalive"
}
