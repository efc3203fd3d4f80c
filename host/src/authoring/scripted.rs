//! A case's scripted replies, served on loopback as Chat Completions. Only `role test` has this.

use anyhow::Result;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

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

/// The server's address, and its task, which stops when it is dropped.
pub async fn serve(replies: Vec<Reply>) -> Result<(String, JoinSet<()>)> {
    let (listener, mut task) = (TcpListener::bind("127.0.0.1:0").await?, JoinSet::new());
    let address = format!("http://{}", listener.local_addr()?);
    task.spawn(async move {
        let mut replies = replies.into_iter();
        while let Ok((stream, _)) = listener.accept().await {
            answer(stream, replies.next()).await.ok();
        }
    });
    Ok((address, task))
}

async fn answer(stream: TcpStream, reply: Option<Reply>) -> Result<()> {
    let (mut stream, mut line, mut length) = (BufReader::new(stream), String::new(), 0);
    while stream.read_line(&mut line).await? > 2 {
        length = line
            .to_lowercase()
            .strip_prefix("content-length:")
            .and_then(|given| given.trim().parse().ok())
            .unwrap_or(length);
        line.clear();
    }
    tokio::io::copy(&mut (&mut stream).take(length), &mut tokio::io::sink()).await?;
    let (status, body) = match reply {
        Some(Reply { text, calls }) => (
            200,
            json!({ "choices": [{ "message": {
            "content": text,
            "tool_calls": calls.into_iter().map(|call| json!({ "function": { "name": call.name, "arguments": call.arguments } })).collect::<Value>(),
        } }] }),
        ),
        None => (400, json!({ "error": "the case has no more [[replies]]" })),
    };
    stream.write_all(format!("HTTP/1.1 {status} Scripted\r\nconnection: close\r\n\r\n{body}").as_bytes()).await?;
    Ok(stream.shutdown().await?)
}
