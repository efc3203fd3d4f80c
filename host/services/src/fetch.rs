//! Fetches web pages from allowed origins. Each redirect is a new request, and is checked like the first.

use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use anyhow::Result;
use remit_core::env::HostEnv;
use remit_core::types::{Refusal, text};
use reqwest::header::{CONTENT_TYPE, LOCATION};
use url::{Host, Url};

const MAX_BODY_BYTES: usize = 8 << 20;
const MAX_URL_BYTES: usize = 2048;
const MAX_REDIRECTS: usize = 10;
const TIMEOUT: Duration = Duration::from_secs(60);

/// A fetched page. `url` is its address after any redirects.
#[derive(Debug)]
pub struct Page {
    pub url: Url,
    pub status: u16,
    pub media_type: String,
    pub body: Vec<u8>,
}

/// Whether the URL's scheme, host and port match one of the origins.
pub fn is_allowed(origins: &[String], url: &Url) -> bool {
    origins.iter().any(|origin| Url::parse(origin).is_ok_and(|origin| origin.origin() == url.origin()))
}

/// Looks up a host name's addresses with the system's resolver.
pub async fn system_resolver(host: String) -> std::io::Result<Vec<IpAddr>> {
    Ok(tokio::net::lookup_host((host, 0)).await?.map(|address| address.ip()).collect())
}

/// Gets a page, following redirects as long as they stay within `origins`. `resolve` looks up host names.
pub async fn get<F: Future<Output = std::io::Result<Vec<IpAddr>>>>(
    origins: &[String],
    url: &str,
    resolve: impl Fn(String) -> F,
) -> Result<Page> {
    let parsed = Url::parse(url).ok().filter(|_| url.len() <= MAX_URL_BYTES);
    let mut url = parsed.ok_or_else(|| Refusal::BadUrl { url: url.to_owned(), limit: MAX_URL_BYTES })?;
    for _ in 0..=MAX_REDIRECTS {
        if !is_allowed(origins, &url) || !url.username().is_empty() || url.password().is_some() {
            let origin = url.origin().ascii_serialization();
            return Err(Refusal::OriginNotGranted { origin, granted: origins.to_vec() }.into());
        }
        // Use no proxy, and connect only to the addresses that were checked: a second lookup could give others.
        let mut client = crate::http::client(&url, &HostEnv::default()).timeout(TIMEOUT);
        if let Some(Host::Domain(name)) = url.host() {
            let addresses = resolve(name.to_owned())
                .await
                .map_err(|error| Refusal::UnknownHost { host: name.to_owned(), error: error.to_string() })?;
            let is_permitted = |address: IpAddr| is_public(address) || (name == "localhost" && address.is_loopback());
            if let Some(private) = addresses.iter().find(|address| !is_permitted(**address)) {
                return Err(Refusal::PrivateAddress { host: name.to_owned(), address: *private }.into());
            }
            let sockets: Vec<_> = addresses.into_iter().map(|address| SocketAddr::new(address, 0)).collect();
            client = client.resolve_to_addrs(name, &sockets);
        }
        let fetch_failed = |error| Refusal::FetchFailed { error: crate::http::cause(error) };
        let response = crate::http::build(client).await?.get(url.clone()).send().await.map_err(fetch_failed)?;
        let header =
            |name| response.headers().get(name).and_then(|value: &reqwest::header::HeaderValue| value.to_str().ok());
        if response.status().is_redirection()
            && let Some(next) = header(LOCATION).and_then(|location| url.join(location).ok())
        {
            url = next;
            continue;
        }
        let status = response.status().as_u16();
        let media_type = text::clip(header(CONTENT_TYPE).unwrap_or_default(), 200);
        let body =
            crate::http::body(response, MAX_BODY_BYTES).await.map_err(fetch_failed)?.ok_or(Refusal::PageTooLarge)?;
        return Ok(Page { url, status, media_type, body });
    }
    Err(Refusal::TooManyRedirects { limit: MAX_REDIRECTS }.into())
}

/// Whether an address is on the public internet, and not in a private, local or reserved range.
fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(v4) => {
            let reserved =
                matches!(v4.octets(), [0 | 224.., ..] | [100, 64..128, ..] | [192, 0, 0, _] | [198, 18 | 19, ..]);
            !(reserved || v4.is_private() || v4.is_loopback() || v4.is_link_local() || v4.is_documentation())
        }
        // Global unicast, except for the ranges that wrap an IPv4 address or are reserved for documentation.
        IpAddr::V6(v6) => {
            matches!(v6.segments(), [0x2000..0x4000, ..])
                && !matches!(v6.segments(), [0x2002, ..] | [0x2001, 0 | 0xdb8, ..])
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_name_that_leads_to_a_private_address_is_refused_before_any_connection() {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let origin = format!("http://docs.example:{}", listener.local_addr().unwrap().port());
        for address in ["127.0.0.1", "::ffff:127.0.0.1"] {
            let resolver = |_| async { Ok(vec![address.parse().unwrap()]) };
            let refusal = get(std::slice::from_ref(&origin), &origin, resolver).await.unwrap_err();
            assert!(refusal.to_string().contains("leads to the private address"), "{refusal}");
        }
        assert!(listener.accept().is_err());
    }

    #[test]
    fn only_addresses_of_the_open_internet_are_public() {
        let private = [
            "10.0.0.1",
            "172.16.0.1",
            "192.168.0.1",
            "169.254.0.1",
            "100.64.0.1",
            "0.0.0.0",
            "::1",
            "fd00::1",
            "fe80::1",
            "64:ff9b::a00:1",
            "2002:a00:1::",
        ];
        assert!(private.iter().all(|address| !is_public(address.parse().unwrap())));
        assert!(["93.184.215.14", "2606:2800::1"].iter().all(|address| is_public(address.parse().unwrap())));
    }

    #[test]
    fn an_origin_is_its_scheme_host_and_port() {
        let allowed = |url: &str| is_allowed(&["https://docs.example".into()], &url.parse().unwrap());
        assert!(allowed("https://DOCS.example:443/a?b"));
        assert!(
            ![
                "http://docs.example",
                "https://docs.example:8443",
                "https://docs.example.evil.example",
                "https://docs.example@evil.example",
                "file:///a"
            ]
            .into_iter()
            .any(allowed)
        );
    }
}
