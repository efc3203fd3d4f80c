//! Accepts connections, with TLS if the operator has given a certificate.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use axum::Router;
use hyper::Request;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use remit_core::types::{Hint, lock, problem};
use remit_store::files;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::{AbortHandle, JoinSet};
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::{TlsAcceptor, rustls};

use super::Peer;
use crate::app::App;
use crate::backend::Phase;
use crate::limits;
use crate::settings::{Settings, TlsFiles};

const MAX_PEM_BYTES: usize = 1 << 20;
/// How long requests under way have to finish when the server stops.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(2);
/// How long to wait when a connection can't be accepted, as when there are too many open files.
const ACCEPT_RETRY_DELAY: Duration = Duration::from_millis(100);

pub struct Listener {
    socket: TcpListener,
    tls: Option<TlsAcceptor>,
}

impl Listener {
    pub async fn bind(settings: &Settings) -> Result<Self> {
        let address = settings.listen;
        if !address.ip().is_loopback() && settings.tls.is_none() && !settings.is_behind_proxy {
            return Err(problem(
                format!("{address} is not a loopback address, so tokens would cross a network unencrypted"),
                "add `--tls-cert FILE --tls-key FILE`, or `--behind-proxy --url URL` if a proxy does TLS",
            ));
        }
        if address.ip().is_unspecified() && settings.url.is_none() {
            let message = format!("{} is no address that a link can have", address.ip());
            return Err(problem(message, "say how people reach the server, with `--url https://HOST:PORT`"));
        }
        if settings.tls.is_some() && settings.url.as_ref().is_some_and(|url| url.scheme() != "https") {
            return Err(problem(
                "the server has a certificate, and `--url` is not https",
                "start `--url` with https://",
            ));
        }
        let tls = settings.tls.as_ref().map(load_tls).transpose()?;
        let socket = TcpListener::bind(address).await;
        let socket =
            socket.or_problem(format!("can't listen on {address}"), "choose another address with `--listen`")?;
        Ok(Self { socket, tls })
    }

    pub fn address(&self) -> Result<std::net::SocketAddr> {
        Ok(self.socket.local_addr()?)
    }

    pub fn url(&self, settings: &Settings) -> Result<String> {
        Ok(match &settings.url {
            Some(url) => url.origin().ascii_serialization(),
            None => format!("{}://{}", if self.tls.is_some() { "https" } else { "http" }, self.socket.local_addr()?),
        })
    }

    /// Serves until the server stops.
    pub async fn serve(self, router: Router, app: App) {
        let mut connections = JoinSet::new();
        let mut open: Vec<(AbortHandle, LastUse)> = Vec::new();
        loop {
            tokio::select! {
                accepted = self.socket.accept() => match accepted {
                    Ok((stream, peer)) => {
                        make_room(&mut open);
                        let last_use = LastUse::default();
                        let client = Client { peer: Peer(peer.ip()), router: router.clone(), app: app.clone(), last_use: last_use.clone() };
                        open.push((connections.spawn(client.serve(stream, self.tls.clone())), last_use));
                    }
                    Err(error) => {
                        tracing::warn!(%error, "can't accept a connection");
                        tokio::time::sleep(ACCEPT_RETRY_DELAY).await;
                    }
                },
                Some(_) = connections.join_next() => {}
                () = app.reach(Phase::Stopping) => break,
            }
        }
        drop(self.socket);
        tokio::time::timeout(CLOSE_TIMEOUT, async { while connections.join_next().await.is_some() {} }).await.ok();
    }
}

/// When a connection's last request came, if any has.
type LastUse = Arc<Mutex<Option<Instant>>>;

/// At the limit, closes the connection that has gone longest without a request. Idle ones then can't keep others out.
fn make_room(open: &mut Vec<(AbortHandle, LastUse)>) {
    open.retain(|(task, _)| !task.is_finished());
    if open.len() >= limits::CONNECTIONS
        && let Some(idlest) = (0..open.len()).min_by_key(|index| *lock(&open[*index].1))
    {
        open.remove(idlest).0.abort();
    }
}

/// One connection.
struct Client {
    last_use: LastUse,
    peer: Peer,
    router: Router,
    app: App,
}

impl Client {
    async fn serve(self, stream: TcpStream, tls: Option<TlsAcceptor>) {
        stream.set_nodelay(true).ok();
        let Some(tls) = tls else { return self.serve_http(stream).await };
        if let Ok(Ok(stream)) = tokio::time::timeout(limits::READ_TIMEOUT, tls.accept(stream)).await {
            self.serve_http(stream).await;
        }
    }

    async fn serve_http(self, stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static) {
        let Self { peer, router, app, last_use } = self;
        let router = TowerToHyperService::new(router);
        let service = service_fn(move |mut request: Request<Incoming>| {
            *lock(&last_use) = Some(Instant::now());
            request.extensions_mut().insert(peer);
            router.call(request)
        });
        let connection = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(limits::READ_TIMEOUT)
            .serve_connection(TokioIo::new(stream), service);
        let mut connection = std::pin::pin!(connection);
        tokio::select! {
            _ = connection.as_mut() => return,
            () = app.reach(Phase::Stopping) => connection.as_mut().graceful_shutdown(),
        }
        connection.await.ok();
    }
}

fn load_tls(TlsFiles { certificates, key }: &TlsFiles) -> Result<TlsAcceptor> {
    let chain = files::read_text(certificates, "certificate", MAX_PEM_BYTES)?;
    let private = files::read_text(key, "TLS key", MAX_PEM_BYTES)?;
    let configure = || {
        let chain = CertificateDer::pem_slice_iter(chain.as_bytes()).collect::<Result<Vec<_>, _>>()?;
        ensure!(!chain.is_empty(), "the first has no certificate");
        let private = PrivateKeyDer::from_pem_slice(private.as_bytes())?;
        let builder =
            rustls::ServerConfig::builder_with_provider(Arc::new(rustls::crypto::aws_lc_rs::default_provider()));
        Ok(builder.with_safe_default_protocol_versions()?.with_no_client_auth().with_single_cert(chain, private)?)
    };
    let config = configure().or_problem(
        format!("`{}` and `{}` are not a certificate and its key", certificates.display(), key.display()),
        "give both in PEM, the certificate with its chain, and the key with no passphrase",
    )?;
    Ok(TlsAcceptor::from(Arc::new(config)))
}
