//! The HTTP proxy that is `[setup]`'s only access to the network. It allows GET and HEAD, to the team's origins.
//!
//! Programs use it like any HTTP proxy, so a lock file keeps its real addresses. But it doesn't tunnel. It terminates
//! each TLS connection, with a certificate that only that sandbox trusts, and makes its own request.

mod credential;
mod tls;

use std::convert::Infallible;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use bytes::Bytes;
use credential::Credential;
use futures_util::future::BoxFuture;
use futures_util::{FutureExt, StreamExt};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::{Body as _, Frame, Incoming};
use hyper::header::{self, HeaderName};
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use remit_core::checks::ProxyRequest;
use remit_core::env::HostEnv;
use remit_core::types::{lock, text};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::task::JoinSet;
use url::Url;

const MAX_CONNECTIONS: usize = 512;
const MAX_REQUESTS: usize = 200_000;
const MAX_URL_BYTES: usize = 4096;
const MAX_REDIRECTS: usize = 10;
const READ_TIMEOUT: Duration = Duration::from_secs(120);
/// The request headers that are forwarded. `Accept-Encoding` is too, if there is no credential.
const REQUEST_HEADERS: [HeaderName; 2] = [header::ACCEPT, header::USER_AGENT];
/// The only response headers that are passed back.
const RESPONSE_HEADERS: [HeaderName; 5] =
    [header::CONTENT_TYPE, header::CONTENT_LENGTH, header::CONTENT_ENCODING, header::ETAG, header::LAST_MODIFIED];

type Body = UnsyncBoxBody<Bytes, reqwest::Error>;

/// The proxy for one run of a setup command.
pub struct Proxy {
    /// Each allowed origin, with its client.
    origins: Vec<(Url, reqwest::Client)>,
    /// Sent only to the first origin.
    credential: Option<Credential>,
    tls: tokio_rustls::TlsAcceptor,
    /// The PEM certificate of the proxy's authority, for the sandbox to trust.
    pub certificate: String,
    /// The proxy's port on the sandbox's own loopback interface.
    pub port: u16,
    requests: Mutex<Vec<ProxyRequest>>,
}

/// Why a request was not forwarded.
enum Refused {
    /// This origin is not allowed.
    Origin(String),
    /// Any other reason, with the status to respond with.
    Request(StatusCode, String),
}

impl Proxy {
    pub fn new(env: &HostEnv, origins: &[String], key_variable: Option<&str>) -> Result<Self> {
        let origins: Vec<Url> = origins.iter().map(|origin| origin.parse()).collect::<Result<_, _>>()?;
        let (tls, certificate) = tls::acceptor(origins.iter().filter_map(Url::host_str))?;
        let mut port = 3128;
        while origins.iter().any(|origin| origin.port() == Some(port)) {
            port += 1;
        }
        let with_client = |origin: Url| {
            anyhow::Ok((origin.clone(), crate::http::client(&origin, env).read_timeout(READ_TIMEOUT).build()?))
        };
        Ok(Self {
            origins: origins.into_iter().map(with_client).collect::<Result<_>>()?,
            credential: key_variable.map(|name| Credential::from_variable(env, name)).transpose()?,
            requests: Mutex::default(),
            tls,
            certificate,
            port,
        })
    }

    /// The ports to listen on: the proxy's own, and those of loopback origins, because some programs never use a proxy
    /// for loopback.
    pub fn ports(&self) -> Vec<u16> {
        let local = self
            .origins
            .iter()
            .map(|(origin, _)| origin)
            .filter(|origin| crate::http::is_local(origin) && origin.scheme() == "http");
        let ports: std::collections::BTreeSet<_> = local.filter_map(Url::port).chain([self.port]).collect();
        ports.into_iter().collect()
    }

    /// The requests that the proxy has handled so far.
    pub fn requests(&self) -> Vec<ProxyRequest> {
        lock(&self.requests).clone()
    }

    /// Serves until the future is dropped, which also closes all of its connections.
    pub async fn serve(self: Arc<Self>, listeners: Vec<std::net::TcpListener>) -> Result<Infallible> {
        let mut streams = futures_util::stream::SelectAll::new();
        for listener in listeners {
            listener.set_nonblocking(true)?;
            let accept = |listener: tokio::net::TcpListener| async { Some((listener.accept().await, listener)) };
            streams.push(futures_util::stream::unfold(tokio::net::TcpListener::from_std(listener)?, accept).boxed());
        }
        let mut connections = JoinSet::new();
        while let Some(accepted) = streams.next().await {
            connections.spawn(self.clone().serve_connection(accepted?.0, None));
            while connections.try_join_next().is_some() {}
            if connections.len() >= MAX_CONNECTIONS {
                connections.join_next().await;
            }
        }
        std::future::pending().await
    }

    /// Serves one connection. `tls_origin` is set once the proxy has accepted a CONNECT and is terminating its TLS.
    fn serve_connection(
        self: Arc<Self>,
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
        tls_origin: Option<Url>,
    ) -> BoxFuture<'static, ()> {
        async move {
            let upgrade = Mutex::new(None);
            let service = hyper::service::service_fn(|mut request: Request<Incoming>| {
                let (proxy, tls_origin, upgrade) = (&self, &tls_origin, &upgrade);
                async move {
                    let url = target_url(&request, tls_origin.as_ref());
                    let wants_tls = request.method() == Method::CONNECT && tls_origin.is_none();
                    if let Some(origin) = url.as_ref().filter(|url| wants_tls && proxy.client_for(url).is_ok()) {
                        *lock(upgrade) = Some((hyper::upgrade::on(&mut request), origin.clone()));
                        return Ok(text_response(StatusCode::OK, String::new()));
                    }
                    Ok::<_, Infallible>(proxy.handle(request, url).await)
                }
            });
            // Errors are ignored: if the connection breaks, it is up to the client to retry.
            hyper::server::conn::http1::Builder::new()
                .serve_connection(TokioIo::new(stream), service)
                .with_upgrades()
                .await
                .ok();
            let Some((upgraded, origin)) = lock(&upgrade).take() else { return };
            let Ok(upgraded) = upgraded.await else { return };
            if let Ok(stream) = self.tls.accept(TokioIo::new(upgraded)).await {
                self.serve_connection(stream, Some(origin)).await;
            }
        }
        .boxed()
    }

    fn client_for(&self, url: &Url) -> Result<&reqwest::Client, Refused> {
        match self.origins.iter().find(|(origin, _)| origin.origin() == url.origin()) {
            Some((_, client)) => Ok(client),
            None => Err(Refused::Origin(text::clip(&url.origin().ascii_serialization(), 300))),
        }
    }

    /// Whether `bytes` contain the credential, if there is one.
    fn reveals_credential(&self, bytes: &[u8]) -> bool {
        self.credential.as_ref().is_some_and(|credential| credential.appears_in(bytes))
    }

    /// Forwards or refuses one request, and records it.
    async fn handle(&self, request: Request<Incoming>, url: Option<Url>) -> Response<Body> {
        if lock(&self.requests).len() >= MAX_REQUESTS {
            return text_response(
                StatusCode::TOO_MANY_REQUESTS,
                format!("Remit's proxy allows at most {MAX_REQUESTS} requests for one setup"),
            );
        }
        let method = text::clip(request.method().as_str(), 20);
        let url_text = text::clip(url.as_ref().map_or("", Url::as_str), 500);
        let mut refused_origin = None;
        let response = match self.forward(request, url).await {
            Ok(response) => response,
            Err(Refused::Request(status, reason)) => text_response(status, format!("Remit's proxy: {reason}")),
            Err(Refused::Origin(origin)) => {
                let reason = format!("Remit's proxy: `origins` under [setup] doesn't name {origin}");
                refused_origin = Some(origin);
                text_response(StatusCode::FORBIDDEN, reason)
            }
        };
        let status = response.status().as_u16();
        lock(&self.requests).push(ProxyRequest { method, url: url_text, status, refused_origin });
        response
    }

    /// Makes the upstream request, following redirects within the allowed origins.
    async fn forward(&self, request: Request<Incoming>, url: Option<Url>) -> Result<Response<Body>, Refused> {
        let refuse = |status, reason: &str| Refused::Request(status, reason.to_owned());
        let mut url =
            url.ok_or_else(|| refuse(StatusCode::BAD_REQUEST, "the URL is invalid or longer than 4,096 bytes"))?;
        self.client_for(&url)?;
        let (request, body) = request.into_parts();
        if ![Method::GET, Method::HEAD].contains(&request.method) || !body.is_end_stream() {
            return Err(refuse(StatusCode::METHOD_NOT_ALLOWED, "only GET and HEAD are allowed, with no body"));
        }
        let is_first = |url: &Url| self.origins.first().is_some_and(|(origin, _)| origin.origin() == url.origin());
        let mut credential = self.credential.as_ref().filter(|_| is_first(&url));
        let mut forwarded = Vec::from(REQUEST_HEADERS);
        // The credential couldn't be found and redacted in a compressed response.
        if self.credential.is_none() {
            forwarded.push(header::ACCEPT_ENCODING);
        }
        let headers: header::HeaderMap =
            forwarded.into_iter().filter_map(|name| Some((name.clone(), request.headers.get(name)?.clone()))).collect();
        for _ in 0..=MAX_REDIRECTS {
            // The client would turn a user name and password into an `Authorization` header.
            url.set_username("").and_then(|()| url.set_password(None)).ok();
            let mut upstream =
                self.client_for(&url)?.request(request.method.clone(), url.clone()).headers(headers.clone());
            // The credential goes only with the first request, never after a redirect.
            if let Some(credential) = credential.take() {
                upstream = upstream.header(header::AUTHORIZATION, credential.header.clone());
            }
            let response =
                upstream.send().await.map_err(|error| refuse(StatusCode::BAD_GATEWAY, &crate::http::cause(error)))?;
            let next = response.headers().get(header::LOCATION).and_then(|to| url.join(to.to_str().ok()?).ok());
            let Some(next) = next.filter(|_| response.status().is_redirection()) else {
                return Ok(self.relay_response(response));
            };
            // A refusal names the origin, so one that contains the credential would leak it to the sandbox.
            if self.reveals_credential(next.origin().ascii_serialization().as_bytes()) {
                return Err(refuse(StatusCode::BAD_GATEWAY, "the server's redirect can't be followed"));
            }
            url = next;
        }
        Err(refuse(StatusCode::BAD_GATEWAY, &format!("the server redirects more than {MAX_REDIRECTS} times")))
    }

    /// Streams an upstream response back to the sandbox, with the credential redacted.
    fn relay_response(&self, response: reqwest::Response) -> Response<Body> {
        let status = response.status();
        let credential = self.credential.as_ref();
        // Drop the body of an error, which is where a server is most likely to quote the credential.
        if credential.is_some() && !status.is_success() {
            return text_response(status, String::new());
        }
        let headers =
            RESPONSE_HEADERS.into_iter().filter_map(|name| Some((name.clone(), response.headers().get(name)?.clone())));
        let headers = headers.filter(|(_, value)| !self.reveals_credential(value.as_bytes())).collect();
        let next = |(mut response, mut redactor): (reqwest::Response, credential::Redactor)| async {
            let bytes = match response.chunk().await? {
                Some(chunk) => Some(redactor.push(&chunk)),
                None => redactor.finish(),
            };
            Ok(bytes.map(|bytes| (Frame::data(bytes.into()), (response, redactor))))
        };
        let redactor = credential.map(Credential::redactor).unwrap_or_default();
        let frames = futures_util::stream::try_unfold((response, redactor), next);
        let mut relayed = Response::new(BodyExt::boxed_unsync(StreamBody::new(frames)));
        *relayed.status_mut() = status;
        *relayed.headers_mut() = headers;
        relayed
    }
}

/// The URL that a request is for, or `None` if it is invalid or too long.
fn target_url(request: &Request<Incoming>, tls_origin: Option<&Url>) -> Option<Url> {
    let uri = request.uri();
    let host = request.headers().get(header::HOST).and_then(|host| host.to_str().ok());
    let path = uri.path_and_query().map_or("/", |path| path.as_str());
    let address = match (uri.scheme(), tls_origin) {
        _ if request.method() == Method::CONNECT => format!("https://{}", uri.authority()?),
        (Some(_), _) => uri.to_string(),
        (None, Some(origin)) => format!("{}{path}", origin.origin().ascii_serialization()),
        (None, None) => format!("http://{}{path}", host?),
    };
    Url::parse(&address).ok().filter(|_| address.len() <= MAX_URL_BYTES)
}

fn text_response(status: StatusCode, text: String) -> Response<Body> {
    let mut response = Response::new(Full::new(Bytes::from(text)).map_err(|never| match never {}).boxed_unsync());
    *response.status_mut() = status;
    response
}
