//! The HTTP server that an outside agent takes for its model's.

use std::convert::Infallible;

use anyhow::Result;
use http_body_util::{BodyExt, LengthLimitError, Limited, StreamBody};
use hyper::body::{Frame, Incoming};
use hyper::header::CONTENT_TYPE;
use hyper::{Method, Request, Response};
use hyper_util::rt::TokioIo;
use remit_core::types::{Provider, Refusal, text};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;

use super::{AgentCall, AgentRequest, Caller, Reply, filter};
use crate::model::wire_format;

/// The server's port on the sandbox's loopback. It is an unusual one, so that a project's tests can have theirs.
pub const PORT: u16 = 19_463;
/// This is the most that Anthropic's API takes.
const MAX_REQUEST_BYTES: usize = 32 << 20;
/// Any more connections wait until one of these closes.
const MAX_CONNECTIONS: usize = 32;

/// Serves until the future is dropped, which also closes all of its connections. Each request goes to `calls`.
pub async fn serve(
    listener: std::net::TcpListener,
    provider: Provider,
    calls: mpsc::Sender<AgentCall>,
) -> Result<Infallible> {
    listener.set_nonblocking(true)?;
    let listener = TcpListener::from_std(listener)?;
    let mut connections = JoinSet::new();
    loop {
        let (stream, _) = listener.accept().await?;
        connections.spawn(serve_connection(stream, provider, calls.clone()));
        while connections.try_join_next().is_some() {}
        if connections.len() >= MAX_CONNECTIONS {
            connections.join_next().await;
        }
    }
}

async fn serve_connection(stream: TcpStream, provider: Provider, calls: mpsc::Sender<AgentCall>) {
    // A stream's events are small, and must not wait for one another.
    stream.set_nodelay(true).ok();
    let service = hyper::service::service_fn(|request| async {
        // The channel's room is taken before the body is read, so that few requests are ever held in memory.
        let room = calls.reserve().await?;
        let (caller, reply) = oneshot::channel();
        room.send(AgentCall { request: read_request(request, provider).await, caller: Caller(caller) });
        let Reply { status, content_type, mut body } = reply.await?;
        let frames = futures_util::stream::poll_fn(move |context| {
            body.poll_recv(context).map(|next| next.map(|lines| lines.map(Frame::data)))
        });
        anyhow::Ok(Response::builder().status(status).header(CONTENT_TYPE, content_type).body(StreamBody::new(frames))?)
    });
    hyper::server::conn::http1::Builder::new().serve_connection(TokioIo::new(stream), service).await.ok();
}

async fn read_request(request: Request<Incoming>, provider: Provider) -> Result<AgentRequest, Refusal> {
    let (head, body) = request.into_parts();
    let route = format!("/v1/{}", wire_format(provider).path());
    if head.method != Method::POST || head.uri.path() != route || head.uri.host().is_some() {
        let asked = format!("{} {}", head.method, head.uri);
        return Err(Refusal::AgentRouteNotAllowed { asked: text::one_line(&asked, 200), route });
    }
    let body = Limited::new(body, MAX_REQUEST_BYTES).collect().await;
    let body = body.map_err(|error| match error.is::<LengthLimitError>() {
        true => Refusal::AgentRequestTooLarge { limit: MAX_REQUEST_BYTES },
        false => Refusal::NotJson { what: "the request".into(), error: error.to_string() },
    })?;
    filter::read(provider, &head.headers, &body.to_bytes())
}
