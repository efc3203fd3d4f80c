//! A mock model for `remit role test`: serves a case's scripted replies on loopback, as the Chat Completions API.

use anyhow::Result;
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
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
struct Call {
    name: String,
    #[serde(default)]
    arguments: Value,
}

/// Starts the server, and returns its URL and its task. Dropping the task stops the server.
pub async fn serve(replies: Vec<Reply>) -> Result<(String, JoinSet<()>)> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let address = format!("http://{}", listener.local_addr()?);
    let mut task = JoinSet::new();
    task.spawn(async move {
        let mut replies = replies.into_iter();
        while let Ok((stream, _)) = listener.accept().await {
            answer(stream, replies.next()).await.ok();
        }
    });
    Ok((address, task))
}

async fn answer(stream: TcpStream, reply: Option<Reply>) -> Result<()> {
    let mut stream = BufReader::new(stream);
    skip_request(&mut stream).await?;
    let (status, body) = match reply {
        Some(Reply { text, calls }) => {
            let to_json = |Call { name, arguments }| json!({ "function": { "name": name, "arguments": arguments } });
            let tool_calls: Value = calls.into_iter().map(to_json).collect();
            (200, json!({ "choices": [{ "message": { "content": text, "tool_calls": tool_calls } }] }))
        }
        None => (400, json!({ "error": "the case has no more [[replies]]" })),
    };
    stream.write_all(format!("HTTP/1.1 {status} Scripted\r\nconnection: close\r\n\r\n{body}").as_bytes()).await?;
    Ok(stream.shutdown().await?)
}

/// Reads and discards one HTTP request, as the replies don't depend on it.
async fn skip_request(stream: &mut BufReader<TcpStream>) -> Result<()> {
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
    tokio::io::copy(&mut stream.take(body_length), &mut tokio::io::sink()).await?;
    Ok(())
}
