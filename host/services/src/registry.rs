//! Components as standard wasm OCI artifacts, with Docker's credentials.

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use docker_credential::DockerCredential;
use futures_util::TryStreamExt;
use oci_client::client::{ClientConfig, ClientProtocol, Config, ImageLayer};
use oci_client::manifest::{OCI_IMAGE_MEDIA_TYPE, OciImageManifest};
use oci_client::secrets::RegistryAuth;
use oci_client::{Client, Reference};
use remit_core::types::{Digest, Hint, problem, text};
use serde_json::json;

pub const SCHEME: &str = "oci://";
const CONFIG: &str = "application/vnd.wasm.config.v0+json";
const LAYER: &str = "application/wasm";

fn connect(name: &str) -> Result<(Client, Reference, RegistryAuth)> {
    let bare = name.trim_start_matches(SCHEME);
    // A bare name would mean Docker Hub, and nobody should publish there by a slip.
    let reference = bare.parse::<Reference>().ok().filter(|reference| bare.starts_with(reference.registry()));
    let reference = reference.ok_or_else(|| {
        problem(
            format!("`{}` is not a reference", text::clip(name, 200)),
            "write it like oci://registry.example/team/strict:1.0",
        )
    })?;
    let is_local = format!("http://{}", reference.registry()).parse().is_ok_and(|url| super::is_local(&url));
    let (connect_timeout, read_timeout) = (Some(Duration::from_secs(10)), Some(Duration::from_secs(120)));
    let protocol = if is_local { ClientProtocol::Http } else { ClientProtocol::Https };
    let auth = match docker_credential::get_credential(reference.resolve_registry()) {
        Ok(DockerCredential::UsernamePassword(user, password)) => RegistryAuth::Basic(user, password),
        Ok(DockerCredential::IdentityToken(token)) => RegistryAuth::Bearer(token),
        Err(_) => RegistryAuth::Anonymous,
    };
    Ok((
        Client::try_from(ClientConfig { protocol, connect_timeout, read_timeout, ..ClientConfig::default() })?,
        reference,
        auth,
    ))
}

fn hint(reference: &Reference) -> String {
    format!("check the name and that the registry is up; if it is private, run `docker login {}`", reference.registry())
}

/// The bytes alone are taken: what the manifest says of their imports counts for nothing.
pub async fn pull(name: &str, limit: usize) -> Result<Vec<u8>> {
    let (client, reference, auth) = connect(name)?;
    let pull = async {
        let (manifest, _) = client.pull_image_manifest(&reference, &auth).await?;
        let [layer] = &manifest.layers[..] else {
            bail!("it has {} layers, and a component has one", manifest.layers.len())
        };
        ensure!(layer.media_type == LAYER && manifest.config.media_type == CONFIG, "it is not a wasm artifact");
        ensure!(layer.urls.as_ref().is_none_or(Vec::is_empty), "its layer is somewhere other than the registry");
        let (mut stream, mut bytes) = (client.pull_blob_stream(&reference, layer).await?, Vec::new());
        while let Some(chunk) = stream.try_next().await? {
            ensure!(bytes.len() + chunk.len() <= limit, "it is over {}", text::size(limit as u64));
            bytes.extend(chunk);
        }
        ensure!(Digest::of(&bytes).to_string() == layer.digest, "its bytes are not those that its manifest names");
        Ok(bytes)
    };
    pull.await.or_problem(format!("can't pull `{name}`"), hint(&reference))
}

pub async fn push(name: &str, bytes: &[u8], imports: &[&str], exports: &[&str]) -> Result<()> {
    let (client, reference, auth) = connect(name)?;
    let config = json!({
        "created": jiff::Timestamp::now().to_string(), "architecture": "wasm", "os": "wasip2",
        "layerDigests": [Digest::of(bytes)], "component": { "imports": imports, "exports": exports },
    });
    let (layers, config) =
        ([ImageLayer::new(bytes.to_vec(), LAYER.into(), None)], Config::new(config.to_string(), CONFIG.into(), None));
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
