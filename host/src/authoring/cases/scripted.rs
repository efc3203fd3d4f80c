//! A mock model for `remit role test`: serves a case's scripted replies on loopback, as the Chat Completions API.

use std::sync::{Arc, Mutex};

use anyhow::Result;
use remit_core::types::lock;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

/// One reply of the model: text, tool calls, or both.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Reply {
    text: String,
    calls: Vec<Call>,
    /// Text that must be in the request that this answers.
    pub saw: Option<String>,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
struct Call {
    name: String,
    #[serde(default)]
    arguments: Value,
}

/// A running mock. Dropping it stops the server.
pub struct ScriptedModel {
    pub url: String,
    requests: Arc<Mutex<Vec<Value>>>,
    _task: JoinSet<()>,
}

impl ScriptedModel {
    pub async fn start(replies: Vec<Reply>) -> Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let url = format!("http://{}", listener.local_addr()?);
        let requests = Arc::new(Mutex::new(Vec::new()));
        let received = requests.clone();
        let mut task = JoinSet::new();
        task.spawn(async move {
            let mut replies = replies.into_iter();
            while let Ok((stream, _)) = listener.accept().await {
                let mut stream = BufReader::new(stream);
                if let Ok(request) = read_request(&mut stream).await {
                    lock(&received).push(request);
                    answer(stream, replies.next()).await.ok();
                }
            }
        });
        Ok(Self { url, requests, _task: task })
    }

    /// The body of each request so far.
    pub fn requests(&self) -> Vec<Value> {
        lock(&self.requests).clone()
    }
}

async fn answer(mut stream: BufReader<TcpStream>, reply: Option<Reply>) -> Result<()> {
    let (status, body) = match reply {
        Some(Reply { text, calls, .. }) => {
            let to_json = |Call { name, arguments }| json!({ "function": { "name": name, "arguments": arguments } });
            let tool_calls: Value = calls.into_iter().map(to_json).collect();
            (200, json!({ "choices": [{ "message": { "content": text, "tool_calls": tool_calls } }] }))
        }
        None => (400, json!({ "error": "the case has no more [[replies]]" })),
    };
    stream.write_all(format!("HTTP/1.1 {status} Scripted\r\nconnection: close\r\n\r\n{body}").as_bytes()).await?;
    Ok(stream.shutdown().await?)
}

/// Reads one HTTP request, and returns its body.
async fn read_request(stream: &mut BufReader<TcpStream>) -> Result<Value> {
    let mut line = String::new();
    let mut body_length = 0;
    // The headers end at a line that holds only CRLF.
    while stream.read_line(&mut line).await? > 2 {
        if let Some(value) = line.to_lowercase().strip_prefix("content-length:")
            && let Ok(length) = value.trim().parse()
        {
            body_length = length;
        }
        line.clear();
    }
    let mut body = Vec::new();
    stream.take(body_length).read_to_end(&mut body).await?;
    Ok(serde_json::from_slice(&body)?)
}
