//! Logs in to a registry with what `docker login` has stored.

use anyhow::{Context, Result, ensure};
use docker_credential::{CredentialRetrievalError, DockerCredential};
use oci_client::Reference;
use oci_client::secrets::RegistryAuth;
use remit_core::env::HostEnv;
use serde_json::Value;
use url::Url;

use crate::http;

/// The name under which Docker keeps its login for Docker Hub, whatever a reference calls that.
const DOCKER_HUB: &str = "https://index.docker.io/v1/";
const DOCKER_HUB_HOSTS: [&str; 3] = ["docker.io", "index.docker.io", "registry-1.docker.io"];
const MAX_REPLY_BYTES: usize = 1 << 20;
const TIMEOUT: std::time::Duration = std::time::Duration::from_secs(60);

/// Finds the login for the registry at `origin`, which is to allow `actions` on the reference's repository.
pub async fn authenticate(env: &HostEnv, reference: &Reference, origin: &str, actions: &str) -> Result<RegistryAuth> {
    let (own_env, registry) = (env.clone(), reference.registry().to_owned());
    Ok(match tokio::task::spawn_blocking(move || stored_login(&own_env, &registry)).await? {
        Some(DockerCredential::UsernamePassword(user, password)) => RegistryAuth::Basic(user, password),
        Some(DockerCredential::IdentityToken(token)) => {
            let scope = format!("repository:{}:{actions}", reference.repository());
            match exchange(env, origin.parse()?, &token, &scope).await {
                Ok(token) => token.map_or(RegistryAuth::Anonymous, RegistryAuth::Bearer),
                // A public component needs no login.
                Err(error) if actions == "pull" => {
                    tracing::warn!(origin, "Docker's login was not accepted, as {error}; going on without one");
                    RegistryAuth::Anonymous
                }
                Err(error) => return Err(error),
            }
        }
        None => RegistryAuth::Anonymous,
    })
}

fn name_in_docker(registry: &str) -> &str {
    if DOCKER_HUB_HOSTS.contains(&registry) { DOCKER_HUB } else { registry }
}

/// This blocks: it reads Docker's settings, and may run a credential helper.
fn stored_login(env: &HostEnv, registry: &str) -> Option<DockerCredential> {
    let folder = env.path("DOCKER_CONFIG").or_else(|| Some(env.user_home()?.join(".docker")))?;
    let settings = std::fs::read(folder.join("config.json")).ok()?;
    let look_up = |name| docker_credential::get_credential_from_reader(&settings[..], name);
    // Other tools keep Docker Hub's login under its host's name.
    let found = match look_up(name_in_docker(registry)) {
        Err(CredentialRetrievalError::NoCredentialConfigured) => look_up(registry),
        found => found,
    };
    match found {
        Ok(credential) => Some(credential),
        Err(CredentialRetrievalError::NoCredentialConfigured) => None,
        // A public component needs no login, so this isn't an error. A helper's own output may hold a secret.
        Err(_) => {
            tracing::warn!(registry, "Docker's settings or credential helper gave no login; going on without one");
            None
        }
    }
}

/// Docker's identity token is an OAuth refresh token. This trades it for an access token, at the server that the registry
/// names. Returns `None` if the registry asks for no token.
async fn exchange(env: &HostEnv, registry: Url, refresh_token: &str, scope: &str) -> Result<Option<String>> {
    let client_for = |url: &Url| http::build(http::client(url, env).timeout(TIMEOUT));
    let response = client_for(&registry).await?.get(registry.join("/v2/")?).send().await?;
    let Some(header) = response.headers().get("www-authenticate") else { return Ok(None) };
    let challenges = http_auth::parse_challenges(header.to_str()?).ok().context("its challenge can't be read")?;
    let Some(bearer) = challenges.iter().find(|one| one.scheme.eq_ignore_ascii_case("bearer")) else { return Ok(None) };
    let parameter = |name: &str| {
        bearer.params.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value.to_unescaped())
    };
    let realm: Url = parameter("realm").context("it names no server for tokens")?.parse()?;
    ensure!(realm.scheme() == "https" || http::is_local(&realm), "its server for tokens doesn't use HTTPS");

    let form = url::form_urlencoded::Serializer::new(String::new())
        .extend_pairs([("grant_type", "refresh_token"), ("client_id", "remit")])
        .extend_pairs([("refresh_token", refresh_token), ("scope", scope)])
        .append_pair("service", &parameter("service").unwrap_or_default())
        .finish();
    let request = client_for(&realm).await?.post(realm).header("content-type", "application/x-www-form-urlencoded");
    let response = request.body(form).send().await?;
    // The body of an error may quote the token.
    ensure!(response.status().is_success(), "its server for tokens answered {}", response.status());
    let reply: Value = serde_json::from_slice(&http::body(response, MAX_REPLY_BYTES).await?.unwrap_or_default())?;
    let token = reply["access_token"].as_str().or(reply["token"].as_str()).context("it gave no access token")?;
    Ok(Some(token.to_owned()))
}

#[cfg(test)]
mod tests {
    #[test]
    fn docker_hub_is_looked_up_under_the_name_that_docker_gives_it() {
        assert_eq!(super::name_in_docker("docker.io"), "https://index.docker.io/v1/");
        assert_eq!(super::name_in_docker("registry.example"), "registry.example");
    }
}
