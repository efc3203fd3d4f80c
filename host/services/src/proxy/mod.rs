//! `[setup]`'s one way out: GET and HEAD, to the origins that the team names.
//!
//! Programs use it as they would any HTTP proxy, so a lock file keeps its real addresses. But it is no tunnel. It
//! ends each TLS connection itself, with a certificate that only that sandbox trusts, and makes its own request.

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
const SILENCE: Duration = Duration::from_secs(120);
/// All that goes on from a request, and all that comes back from a response, besides its body.
const ASKED: [HeaderName; 2] = [header::ACCEPT, header::USER_AGENT];
const ANSWERED: [HeaderName; 5] =
    [header::CONTENT_TYPE, header::CONTENT_LENGTH, header::CONTENT_ENCODING, header::ETAG, header::LAST_MODIFIED];

type Body = UnsyncBoxBody<Bytes, reqwest::Error>;

pub struct Proxy {
    /// Each origin with its client. The credential is the first one's.
    origins: Vec<(Url, reqwest::Client)>,
    credential: Option<Credential>,
    tls: tokio_rustls::TlsAcceptor,
    /// In PEM, for the sandbox to trust.
    pub certificate: String,
    /// On the sandbox's own loopback.
    pub port: u16,
    asked: Mutex<Vec<ProxyRequest>>,
}

enum Refused {
    Origin(String),
    Request(StatusCode, String),
}

impl Proxy {
    pub fn new(env: &HostEnv, origins: &[String], key_variable: Option<&str>) -> Result<Self> {
        let origins: Vec<Url> = origins.iter().map(|origin| origin.parse()).collect::<Result<_, _>>()?;
        let (tls, certificate) = tls::acceptor(origins.iter().filter_map(Url::host_str))?;
        let port = (3128..).find(|port| origins.iter().all(|origin| origin.port() != Some(*port))).unwrap_or_default();
        let with_client = |origin: Url| {
            anyhow::Ok((origin.clone(), crate::http::client(&origin, env).read_timeout(SILENCE).build()?))
        };
        Ok(Self {
            origins: origins.into_iter().map(with_client).collect::<Result<_>>()?,
            credential: key_variable.map(|name| Credential::from_variable(env, name)).transpose()?,
            asked: Mutex::default(),
            tls,
            certificate,
            port,
        })
    }

    /// Its own, and those of origins on loopback, which some programs never send to a proxy.
    pub fn ports(&self) -> Vec<u16> {
        let local = self
            .origins
            .iter()
            .map(|(origin, _)| origin)
            .filter(|origin| crate::http::is_local(origin) && origin.scheme() == "http");
        let ports: std::collections::BTreeSet<_> = local.filter_map(Url::port).chain([self.port]).collect();
        ports.into_iter().collect()
    }

    pub fn asked(&self) -> Vec<ProxyRequest> {
        lock(&self.asked).clone()
    }

    /// Serves until it is dropped, and its connections end with it.
    pub async fn serve(self: Arc<Self>, listeners: Vec<std::net::TcpListener>) -> Result<Infallible> {
        let mut streams = futures_util::stream::SelectAll::new();
        for listener in listeners {
            listener.set_nonblocking(true)?;
            let accept = |listener: tokio::net::TcpListener| async { Some((listener.accept().await, listener)) };
            streams.push(futures_util::stream::unfold(tokio::net::TcpListener::from_std(listener)?, accept).boxed());
        }
        let mut connections = JoinSet::new();
        while let Some(accepted) = streams.next().await {
            connections.spawn(self.clone().converse(accepted?.0, None));
            while connections.try_join_next().is_some() {}
            if connections.len() >= MAX_CONNECTIONS {
                connections.join_next().await;
            }
        }
        std::future::pending().await
    }

    /// Serves one connection. `secured` is the origin for which the proxy has taken up TLS on it.
    fn converse(
        self: Arc<Self>,
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
        secured: Option<Url>,
    ) -> BoxFuture<'static, ()> {
        async move {
            let upgrade = Mutex::new(None);
            let service = hyper::service::service_fn(|mut request: Request<Incoming>| {
                let (proxy, secured, upgrade) = (&self, &secured, &upgrade);
                async move {
                    let url = target(&request, secured.as_ref());
                    let wants_tls = request.method() == Method::CONNECT && secured.is_none();
                    if let Some(origin) = url.as_ref().filter(|url| wants_tls && proxy.client_for(url).is_ok()) {
                        *lock(upgrade) = Some((hyper::upgrade::on(&mut request), origin.clone()));
                        return Ok(plain(StatusCode::OK, String::new()));
                    }
                    Ok::<_, Infallible>(proxy.answer(request, url).await)
                }
            });
            // A connection that breaks is the client's to retry.
            hyper::server::conn::http1::Builder::new()
                .serve_connection(TokioIo::new(stream), service)
                .with_upgrades()
                .await
                .ok();
            let Some((upgraded, origin)) = lock(&upgrade).take() else { return };
            let Ok(upgraded) = upgraded.await else { return };
            if let Ok(stream) = self.tls.accept(TokioIo::new(upgraded)).await {
                self.converse(stream, Some(origin)).await;
            }
        }
        .boxed()
    }

    fn client_for(&self, url: &Url) -> Result<&reqwest::Client, Refused> {
        let named = self.origins.iter().find(|(origin, _)| origin.origin() == url.origin());
        named
            .map(|(_, client)| client)
            .ok_or_else(|| Refused::Origin(text::clip(&url.origin().ascii_serialization(), 300)))
    }

    async fn answer(&self, request: Request<Incoming>, url: Option<Url>) -> Response<Body> {
        if lock(&self.asked).len() >= MAX_REQUESTS {
            return plain(
                StatusCode::TOO_MANY_REQUESTS,
                format!("Remit's proxy takes {MAX_REQUESTS} requests for one setup"),
            );
        }
        let (method, shown) = (request.method().to_string(), url.as_ref().map(Url::to_string).unwrap_or_default());
        let mut refused_origin = None;
        let response = match self.forward(request, url).await {
            Ok(response) => response,
            Err(Refused::Request(status, why)) => plain(status, format!("Remit's proxy: {why}")),
            Err(Refused::Origin(origin)) => {
                let why = format!("Remit's proxy: `origins` under [setup] doesn't name {origin}");
                refused_origin = Some(origin);
                plain(StatusCode::FORBIDDEN, why)
            }
        };
        let (method, url) = (text::clip(&method, 20), text::clip(&shown, 500));
        lock(&self.asked).push(ProxyRequest { method, url, status: response.status().as_u16(), refused_origin });
        response
    }

    async fn forward(&self, request: Request<Incoming>, url: Option<Url>) -> Result<Response<Body>, Refused> {
        let refuse = |status, why: &str| Refused::Request(status, why.to_owned());
        let mut url =
            url.ok_or_else(|| refuse(StatusCode::BAD_REQUEST, "that is no address of at most 4,096 bytes"))?;
        self.client_for(&url)?;
        let (request, body) = request.into_parts();
        if ![Method::GET, Method::HEAD].contains(&request.method) || !body.is_end_stream() {
            return Err(refuse(StatusCode::METHOD_NOT_ALLOWED, "only GET and HEAD are allowed, with no body"));
        }
        let is_first = |url: &Url| self.origins.first().is_some_and(|(origin, _)| origin.origin() == url.origin());
        let mut credential = self.credential.as_ref().filter(|_| is_first(&url));
        // A compressed answer could hide the credential from the search for it.
        let passed = ASKED.into_iter().chain(self.credential.is_none().then_some(header::ACCEPT_ENCODING));
        let headers: header::HeaderMap =
            passed.filter_map(|name| Some((name.clone(), request.headers.get(name)?.clone()))).collect();
        for _ in 0..=MAX_REDIRECTS {
            // The client would make a header of these.
            url.set_username("").and_then(|()| url.set_password(None)).ok();
            let mut own = self.client_for(&url)?.request(request.method.clone(), url.clone()).headers(headers.clone());
            if let Some(credential) = credential.take() {
                own = own.header(header::AUTHORIZATION, credential.header.clone());
            }
            let response =
                own.send().await.map_err(|error| refuse(StatusCode::BAD_GATEWAY, &crate::http::cause(error)))?;
            let next = response.headers().get(header::LOCATION).and_then(|to| url.join(to.to_str().ok()?).ok());
            match next.filter(|_| response.status().is_redirection()) {
                Some(next)
                    if self
                        .credential
                        .as_ref()
                        .is_some_and(|credential| credential.is_in(next.origin().ascii_serialization().as_bytes())) =>
                {
                    break;
                }
                Some(next) => url = next,
                None => return Ok(self.pass_back(response)),
            }
        }
        Err(refuse(StatusCode::BAD_GATEWAY, "its redirects can't be followed"))
    }

    fn pass_back(&self, response: reqwest::Response) -> Response<Body> {
        let (status, credential) = (response.status(), self.credential.as_ref());
        // An error page is where a server is likeliest to quote what it was sent.
        if credential.is_some() && !status.is_success() {
            return plain(status, String::new());
        }
        let headers =
            ANSWERED.into_iter().filter_map(|name| Some((name.clone(), response.headers().get(name)?.clone())));
        let headers = headers
            .filter(|(_, value)| credential.is_none_or(|credential| !credential.is_in(value.as_bytes())))
            .collect();
        let next = |(mut response, mut blanker): (reqwest::Response, credential::Blanker)| async {
            let bytes = match response.chunk().await? {
                Some(chunk) => Some(blanker.pass(&chunk)),
                None => blanker.rest(),
            };
            Ok(bytes.map(|bytes| (Frame::data(bytes.into()), (response, blanker))))
        };
        let blanker = credential.map(Credential::blanker).unwrap_or_default();
        let mut own = Response::new(BodyExt::boxed_unsync(StreamBody::new(futures_util::stream::try_unfold(
            (response, blanker),
            next,
        ))));
        (*own.status_mut(), *own.headers_mut()) = (status, headers);
        own
    }
}

/// The address that a request is for.
fn target(request: &Request<Incoming>, secured: Option<&Url>) -> Option<Url> {
    let (uri, host) = (request.uri(), request.headers().get(header::HOST).and_then(|host| host.to_str().ok()));
    let path = uri.path_and_query().map_or("/", |path| path.as_str());
    let address = match (uri.scheme(), secured) {
        _ if request.method() == Method::CONNECT => format!("https://{}", uri.authority()?),
        (Some(_), _) => uri.to_string(),
        (None, Some(origin)) => format!("{}{path}", origin.origin().ascii_serialization()),
        (None, None) => format!("http://{}{path}", host?),
    };
    Url::parse(&address).ok().filter(|_| address.len() <= MAX_URL_BYTES)
}

fn plain(status: StatusCode, text: String) -> Response<Body> {
    let mut response = Response::new(Full::new(Bytes::from(text)).map_err(|never| match never {}).boxed_unsync());
    *response.status_mut() = status;
    response
}
