//! Settings and helpers that all of the HTTP clients share.

use std::time::Duration;

use remit_core::env::HostEnv;
use reqwest::header::{HeaderValue, InvalidHeaderValue};

/// Starts building a client for `url`. It follows no redirects, so no key or request goes to an unchecked address.
pub fn client(url: &url::Url, env: &HostEnv) -> reqwest::ClientBuilder {
    let builder = reqwest::Client::builder()
        .no_proxy()
        .user_agent(concat!("remit/", env!("CARGO_PKG_VERSION")))
        .redirect(reqwest::redirect::Policy::none())
        .connect_timeout(Duration::from_secs(10));
    // Plain HTTP needs no certificates, and a machine may have none.
    let builder = if url.scheme() == "http" { builder.tls_certs_only([]) } else { builder };
    let proxy = proxy_address(url.scheme(), env)
        .filter(|_| !is_local(url))
        .and_then(|address| reqwest::Proxy::all(address).ok());
    match proxy {
        Some(proxy) => builder.proxy(proxy.no_proxy(hosts_without_proxy(env).and_then(reqwest::NoProxy::from_string))),
        None => builder,
    }
}

/// The proxy that the standard environment variables name for this scheme.
pub fn proxy_address<'a>(scheme: &str, env: &'a HostEnv) -> Option<&'a str> {
    let for_scheme = if scheme == "https" { ["HTTPS_PROXY", "https_proxy"] } else { ["HTTP_PROXY", "http_proxy"] };
    for_scheme.into_iter().chain(["ALL_PROXY", "all_proxy"]).find_map(|name| env.text(name))
}

/// The value of `NO_PROXY`.
pub fn hosts_without_proxy(env: &HostEnv) -> Option<&str> {
    env.text("NO_PROXY").or_else(|| env.text("no_proxy"))
}

/// Builds a client on a blocking thread, because building reads the system's certificates from disk.
pub async fn build(builder: reqwest::ClientBuilder) -> anyhow::Result<reqwest::Client> {
    Ok(tokio::task::spawn_blocking(|| builder.build()).await??)
}

/// A header's value that debug output leaves out.
pub fn secret_header(text: &str) -> Result<HeaderValue, InvalidHeaderValue> {
    let mut value = HeaderValue::try_from(text)?;
    value.set_sensitive(true);
    Ok(value)
}

/// Whether the URL's host is `localhost` or a loopback address.
pub fn is_local(url: &url::Url) -> bool {
    match url.host() {
        Some(url::Host::Domain(name)) => name == "localhost",
        Some(url::Host::Ipv4(address)) => address.is_loopback(),
        Some(url::Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

/// Reads a response's body. Returns `None` if it is over `limit` bytes.
pub async fn body(mut response: reqwest::Response, limit: usize) -> reqwest::Result<Option<Vec<u8>>> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        if body.len() + chunk.len() > limit {
            return Ok(None);
        }
        body.extend(chunk);
    }
    Ok(Some(body))
}

/// The message of the innermost cause, which is the most specific one.
pub fn cause(error: impl Into<anyhow::Error>) -> String {
    error.into().root_cause().to_string()
}

/// Parses the value of a `Retry-After` header, which is a number of seconds or a date.
pub fn retry_after(value: &str) -> Option<Duration> {
    if let Ok(seconds) = value.parse() {
        return Duration::try_from_secs_f64(seconds).ok();
    }
    let date = jiff::fmt::rfc2822::parse(value).ok()?;
    Duration::try_from(date.timestamp().duration_since(jiff::Timestamp::now())).ok()
}

/// How long to wait after this many failures, if the server doesn't say.
pub fn backoff(failures: u32) -> Duration {
    Duration::from_millis(250 << failures.min(7)).mul_f64(1.0 - fastrand::f64() / 4.0)
}
