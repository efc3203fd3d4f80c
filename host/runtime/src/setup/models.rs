//! Applies the caller's flags and environment to a team's models.

use anyhow::Result;
use remit_core::env::HostEnv;
use remit_core::team::{ModelSpec, TeamFile, TeamSpec};
use remit_core::types::{Provider, problem, text};
use serde::{Deserialize, Serialize};
use url::Url;

/// Where Anthropic's clients look for a gateway's token.
const ANTHROPIC_TOKEN: &str = "ANTHROPIC_AUTH_TOKEN";

/// Changes to the team's default model.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ModelOptions {
    /// `PROVIDER:NAME`
    pub model: Option<String>,
    pub base_url: Option<String>,
}

impl ModelOptions {
    pub fn apply(&self, file: &mut TeamFile) -> Result<()> {
        if let Some(given) = &self.model {
            let parsed = given.split_once(':').and_then(|(provider, name)| {
                Some((serde_json::from_value::<Provider>(provider.into()).ok()?, name.trim()))
            });
            let (provider, name) = parsed.filter(|(_, name)| !name.is_empty()).ok_or_else(|| {
                let hint = "write anthropic:NAME or openai:NAME; for Ollama, llama.cpp, vLLM or OpenRouter, compatible:NAME with `--base-url URL`";
                problem(format!("`{}` is not PROVIDER:NAME", text::clip(given, 100)), hint)
            })?;
            // The file's address, key and options only apply to the provider that it names, and its prices to the model.
            let model = file.spec.models.entry("default".into()).or_default();
            if model.provider.is_some_and(|own| own != provider) {
                *model = ModelSpec { max_output: model.max_output, timeout: model.timeout, ..ModelSpec::default() };
            }
            model.prices = model.prices.filter(|_| model.name.as_ref().is_none_or(|own| own == name));
            model.provider = Some(provider);
            model.name = Some(name.to_owned());
        }
        if let Some(url) = &self.base_url {
            let model = file.spec.models.get_mut("default").ok_or_else(|| {
                problem("`--base-url` is for a model, and none is named", "add `--model compatible:NAME`")
            })?;
            model.base_url = Some(url.trim().to_owned());
        }
        Ok(())
    }
}

/// Gives each model that names no server the one in `ANTHROPIC_BASE_URL` or `OPENAI_BASE_URL`, as the vendors' own clients
/// do. The address becomes part of the team, so policies apply to it and the run keeps it.
pub fn use_gateways(team: &mut TeamSpec, env: &HostEnv) -> Result<()> {
    for model in team.models.values_mut().filter(|model| model.base_url.is_none()) {
        let Some(variable) = model.provider.and_then(Provider::base_url_variable) else { continue };
        let Some(address) = env.text(variable) else { continue };
        let is_plain = |url: Url| {
            url.scheme().starts_with("http")
                && url.username().is_empty()
                && url.password().is_none()
                && url.query().is_none()
        };
        if !Url::parse(address).is_ok_and(is_plain) {
            return Err(problem(
                format!("{variable} is not an http or https address with no user, password or query"),
                format!("write it like `export {variable}=https://gateway.example/v1`, or unset it"),
            ));
        }
        model.base_url = Some(address.to_owned());
        let names_no_key = model.key_env.is_none() && model.key_command.is_none();
        if model.provider == Some(Provider::Anthropic) && names_no_key && env.text(ANTHROPIC_TOKEN).is_some() {
            model.key_env = Some(ANTHROPIC_TOKEN.to_owned());
        }
    }
    Ok(())
}
