//! What all of the HTTP clients share.

use remit_core::env::HostEnv;

/// A client that follows no redirect by itself, so that no key or request goes anywhere unchecked.
pub fn client(url: &url::Url, env: &HostEnv) -> reqwest::ClientBuilder {
    let builder = reqwest::Client::builder()
        .no_proxy()
        .user_agent(concat!("remit/", env!("CARGO_PKG_VERSION")))
        .redirect(reqwest::redirect::Policy::none())
        .connect_timeout(std::time::Duration::from_secs(10));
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

/// The proxy that the usual variables name for this scheme.
pub fn proxy_address<'a>(scheme: &str, env: &'a HostEnv) -> Option<&'a str> {
    let own = if scheme == "https" { ["HTTPS_PROXY", "https_proxy"] } else { ["HTTP_PROXY", "http_proxy"] };
    own.into_iter().chain(["ALL_PROXY", "all_proxy"]).find_map(|name| env.text(name))
}

pub fn hosts_without_proxy(env: &HostEnv) -> Option<&str> {
    env.text("NO_PROXY").or_else(|| env.text("no_proxy"))
}

/// Builds a client on another thread, as that reads the system's certificates from the disk.
pub async fn build(builder: reqwest::ClientBuilder) -> anyhow::Result<reqwest::Client> {
    Ok(tokio::task::spawn_blocking(|| builder.build()).await??)
}

pub fn is_local(url: &url::Url) -> bool {
    match url.host() {
        Some(url::Host::Domain(name)) => name == "localhost",
        Some(url::Host::Ipv4(address)) => address.is_loopback(),
        Some(url::Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

/// A response's body; `None` if it is over `limit` bytes.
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

/// The innermost cause, which is the one that says what happened.
pub fn cause(error: impl Into<anyhow::Error>) -> String {
    error.into().root_cause().to_string()
}
