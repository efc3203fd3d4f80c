//! Pushes and pulls components as standard wasm OCI artifacts, logging in with Docker's credentials.

mod login;

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use futures_util::TryStreamExt;
use oci_client::client::{ClientConfig, ClientProtocol, Config, ImageLayer};
use oci_client::manifest::{OCI_IMAGE_MEDIA_TYPE, OciImageManifest};
use oci_client::secrets::RegistryAuth;
use oci_client::{Client, Reference};
use remit_core::env::HostEnv;
use remit_core::types::{Digest, Hint, problem, text};
use serde_json::json;

pub const SCHEME: &str = "oci://";
const CONFIG_MEDIA_TYPE: &str = "application/vnd.wasm.config.v0+json";
const LAYER_MEDIA_TYPE: &str = "application/wasm";

/// Makes a client for the registry in `name`, with a login that is good for `actions`, such as `pull,push`.
async fn connect(env: &HostEnv, name: &str, actions: &str) -> Result<(Client, Reference, RegistryAuth)> {
    let without_scheme = name.trim_start_matches(SCHEME);
    // Require an explicit registry. A name without one means Docker Hub, where nobody should publish by mistake.
    let reference =
        without_scheme.parse::<Reference>().ok().filter(|reference| without_scheme.starts_with(reference.registry()));
    let reference = reference.ok_or_else(|| {
        problem(
            format!("`{}` is not a registry reference", text::clip(name, 200)),
            "write it like oci://registry.example/team/strict:1.0",
        )
    })?;
    let is_local = format!("http://{}", reference.registry()).parse().is_ok_and(|url| crate::http::is_local(&url));
    let protocol = if is_local { ClientProtocol::Http } else { ClientProtocol::Https };
    let origin = format!("{}://{}", if is_local { "http" } else { "https" }, reference.resolve_registry());
    let auth = login::authenticate(env, &reference, &origin, actions).await;
    let auth = auth.or_problem(format!("can't log in to {}", reference.registry()), hint(&reference))?;
    let proxy = |scheme| crate::http::proxy_address(scheme, env).filter(|_| !is_local).map(str::to_owned);
    let config = ClientConfig {
        protocol,
        connect_timeout: Some(Duration::from_secs(10)),
        read_timeout: Some(Duration::from_secs(120)),
        http_proxy: proxy("http"),
        https_proxy: proxy("https"),
        no_proxy: crate::http::hosts_without_proxy(env).map(str::to_owned),
        ..ClientConfig::default()
    };
    // Making a client reads the system's certificates from disk.
    let client = tokio::task::spawn_blocking(|| Client::try_from(config)).await??;
    Ok((client, reference, auth))
}

fn hint(reference: &Reference) -> String {
    format!("check the name and that the registry is up; if it is private, run `docker login {}`", reference.registry())
}

/// Downloads a component of at most `limit` bytes. The imports that its manifest lists are not trusted.
pub async fn pull(env: &HostEnv, name: &str, limit: usize) -> Result<Vec<u8>> {
    let (client, reference, auth) = connect(env, name, "pull").await?;
    let pull = async {
        let (manifest, _) = client.pull_image_manifest(&reference, &auth).await?;
        let [layer] = &manifest.layers[..] else {
            bail!("it has {} layers, but a component must have exactly one", manifest.layers.len())
        };
        ensure!(
            layer.media_type == LAYER_MEDIA_TYPE && manifest.config.media_type == CONFIG_MEDIA_TYPE,
            "it is not a wasm artifact"
        );
        ensure!(layer.urls.as_ref().is_none_or(Vec::is_empty), "its layer is stored outside the registry");
        let mut stream = client.pull_blob_stream(&reference, layer).await?;
        let mut bytes = Vec::new();
        while let Some(chunk) = stream.try_next().await? {
            ensure!(bytes.len() + chunk.len() <= limit, "it is over {}", text::size(limit as u64));
            bytes.extend(chunk);
        }
        ensure!(Digest::of(&bytes).to_string() == layer.digest, "its content doesn't match the digest in its manifest");
        Ok(bytes)
    };
    pull.await.or_problem(format!("can't pull `{name}`"), hint(&reference))
}

/// Uploads a component. `imports` and `exports` are listed in the artifact's config.
pub async fn push(env: &HostEnv, name: &str, bytes: &[u8], imports: &[&str], exports: &[&str]) -> Result<()> {
    let (client, reference, auth) = connect(env, name, "pull,push").await?;
    let config = json!({
        "created": jiff::Timestamp::now().to_string(), "architecture": "wasm", "os": "wasip2",
        "layerDigests": [Digest::of(bytes)], "component": { "imports": imports, "exports": exports },
    });
    let layers = [ImageLayer::new(bytes.to_vec(), LAYER_MEDIA_TYPE.into(), None)];
    let config = Config::new(config.to_string(), CONFIG_MEDIA_TYPE.into(), None);
    let manifest = OciImageManifest {
        media_type: Some(OCI_IMAGE_MEDIA_TYPE.into()),
        ..OciImageManifest::build(&layers, &config, None)
    };
    client
        .push(&reference, &layers, config, &auth, Some(manifest))
        .await
        .map(drop)
        .or_problem(format!("can't push `{name}`"), hint(&reference))
}
