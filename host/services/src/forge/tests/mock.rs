//! A forge that expects certain requests in order, and gives a set reply to each.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::service::service_fn;
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use remit_core::env::HostEnv;
use remit_core::types::lock;
use serde_json::Value;
use tokio::net::TcpListener;

use super::TOKEN;
use super::description::Description;
use crate::forge::{Forge, ForgeKind, Project};

pub enum Reply {
    Json {
        status: u16,
        headers: Vec<(&'static str, String)>,
        body: Value,
    },
    /// Closes the connection once the request is read.
    HangUp,
    Never,
}

impl Reply {
    pub fn new(status: u16, body: Value) -> Self {
        Self::Json { status, headers: Vec::new(), body }
    }

    pub fn header(mut self, name: &'static str, value: impl ToString) -> Self {
        if let Self::Json { headers, .. } = &mut self {
            headers.push((name, value.to_string()));
        }
        self
    }
}

#[derive(Debug, PartialEq)]
struct Call {
    /// Such as `GET /api/v3/user`.
    line: String,
    authorization: Option<String>,
    body: Value,
}

#[derive(Default)]
struct Script {
    expected: Vec<Call>,
    received: Vec<Call>,
    replies: VecDeque<Reply>,
}

/// When dropped, it checks that it got exactly the requests that it expected.
pub struct Mock {
    pub project: Project,
    /// If there is one, every expected request and its reply are held to it.
    description: Option<Description>,
    script: Arc<Mutex<Script>>,
}

impl Mock {
    pub async fn start(kind: ForgeKind, description: Option<Description>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let site = format!("http://{}/", listener.local_addr().unwrap()).parse().unwrap();
        let script = Arc::default();
        tokio::spawn(serve(listener, Arc::clone(&script)));
        Self { project: Project { kind, site, path: "acme/app".into() }, description, script }
    }

    pub async fn client(&self) -> Arc<dyn Forge> {
        self.project.connect(Some(TOKEN), &HostEnv::default()).await.unwrap()
    }

    /// `path` is relative to the API's root. A request without a body has `Value::Null`.
    pub fn expect(&self, method: &str, path: &str, body: Value, mut reply: Reply) {
        if let (Some(description), Reply::Json { status, body: reply_body, .. }) = (&self.description, &mut reply) {
            description.check_exchange(method, path, &body, *status, reply_body);
        }
        let line = format!("{method} {}{path}", self.project.api_root().unwrap().path());
        let mut script = lock(&self.script);
        script.expected.push(Call { line, authorization: Some(format!("Bearer {TOKEN}")), body });
        script.replies.push_back(reply);
    }

    pub fn get(&self, path: &str, reply: Value) {
        self.get_with(path, Reply::new(200, reply));
    }

    pub fn get_with(&self, path: &str, reply: Reply) {
        self.expect("GET", path, Value::Null, reply);
    }

    /// A `Link` header that leads on to `path`.
    pub fn link_to(&self, path: &str) -> String {
        let root = self.project.api_root().unwrap();
        format!("<{root}first>; rel=\"prev\", <{root}{path}>; rel=\"next\", <{root}last>; rel=\"last\"")
    }

    /// The body of a webhook, with all that the description requires of it.
    pub fn webhook(&self, event: &str, mut payload: Value) -> Vec<u8> {
        if let Some(description) = &self.description {
            description.check_webhook(event, &mut payload);
        }
        payload.to_string().into_bytes()
    }
}

impl Drop for Mock {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            let script = lock(&self.script);
            assert_eq!(script.received, script.expected);
        }
    }
}

async fn serve(listener: TcpListener, script: Arc<Mutex<Script>>) {
    while let Ok((stream, _)) = listener.accept().await {
        let script = Arc::clone(&script);
        let service = service_fn(move |request| answer(Arc::clone(&script), request));
        tokio::spawn(hyper::server::conn::http1::Builder::new().serve_connection(TokioIo::new(stream), service));
    }
}

async fn answer(script: Arc<Mutex<Script>>, request: Request<Incoming>) -> Result<Response<Full<Bytes>>, &'static str> {
    let line = format!("{} {}", request.method(), request.uri());
    let authorization = request.headers().get("authorization").map(|value| value.to_str().unwrap().to_owned());
    let body = serde_json::from_slice(&request.collect().await.unwrap().to_bytes()).unwrap_or_default();
    let reply = {
        let mut script = lock(&script);
        script.received.push(Call { line, authorization, body });
        script.replies.pop_front()
    };
    match reply.unwrap_or_else(|| Reply::new(418, Value::Null)) {
        Reply::Json { status, headers, body } => {
            let response = Response::builder().status(status);
            let response = headers.into_iter().fold(response, |response, (name, value)| response.header(name, value));
            Ok(response.body(body.to_string().into()).unwrap())
        }
        Reply::HangUp => Err("hung up"),
        Reply::Never => std::future::pending().await,
    }
}
