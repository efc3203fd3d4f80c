//! Validates the tables that reach outside the host, and the grants that refer to them.

use url::Url;

use super::source::TeamError;
use super::{Grant, McpSpec, TeamSpec};
use crate::types::{Prices, Tool, text};

impl TeamSpec {
    /// Validates `[models]` and `[mcp]`, and every `key-env` and `ask`.
    pub(super) fn validate_outside_tables(&self, is_decision: impl Fn(&str) -> bool) -> Result<(), TeamError> {
        for (name, model) in &self.models {
            model.validate(name)?;
        }
        for (name, server) in &self.mcp {
            validate_variable(&format!("mcp.{name}"), "key-env", server.key_env.as_deref())?;
        }
        validate_variable("setup", "key-env", self.setup.key_env.as_deref())?;

        for (name, server) in &self.mcp {
            validate_mcp_server(name, server)?;
        }

        let validate_ask = |table: &str, name: &str, ask: Option<&str>| match ask {
            Some(decision) if !is_decision(decision) => Err(TeamError::new(
                &[table, name, "ask"],
                format!("the team has no decision `{decision}`"),
                "name a key of [decides], such as `escalation`",
            )),
            _ => Ok(()),
        };
        for (name, server) in &self.mcp {
            validate_ask("mcp", name, server.ask.as_deref())?;
        }
        for (name, deploy) in &self.deploys {
            validate_ask("deploys", name, deploy.ask.as_deref())?;
        }
        Ok(())
    }

    /// Sets the model of a role that holds the `model` tool. Unless the grant names one, it is the model with the
    /// role's own name, or else `default`.
    pub(super) fn choose_model(&self, role: &str, grant: &mut Grant) -> Result<(), TeamError> {
        if !grant.holds(Tool::Model) {
            return Ok(());
        }
        let fallback = if self.models.contains_key(role) { role } else { "default" };
        let name = grant.model.get_or_insert_with(|| fallback.to_owned());
        if !self.models.contains_key(name) {
            let message = format!("the role `{role}` needs a model, and the team has no [models.{name}]");
            let hint = format!("give `--model PROVIDER:NAME`, or add [models.{name}] to the team file");
            return Err(TeamError::new(&[], message, hint));
        }
        Ok(())
    }

    /// Validates a role's `fetch` and `mcp` grants. Each must be a list, and can't be just `true`.
    pub(super) fn validate_network_grants(&self, role: &str, grant: &Grant) -> Result<(), TeamError> {
        let key_of = |tool: Tool| ["roles", role, "tools", tool.name()];
        for (tool, names) in [(Tool::Fetch, &grant.fetch), (Tool::Mcp, &grant.mcp)] {
            if names.is_all() {
                let hint = format!("write it like `{}`", tool.example_grant());
                return Err(TeamError::new(&key_of(tool), format!("`{tool}` must name all that it reaches"), hint));
            }
        }
        for origin in grant.fetch.listed() {
            validate_origin(&key_of(Tool::Fetch), origin)?;
        }
        for name in grant.mcp.listed() {
            let has_known_server = name.split_once('.').is_some_and(|(server, _)| self.mcp.contains_key(server));
            if !has_known_server {
                let hint = format!("the team's [mcp] servers are {}", text::list(self.mcp.keys()));
                return Err(TeamError::new(&key_of(Tool::Mcp), format!("`{name}` is not SERVER.TOOL"), hint));
            }
        }
        Ok(())
    }
}

pub(crate) fn validate_prices(key: &[&str], prices: Prices) -> Result<(), TeamError> {
    if !prices.are_valid() {
        return Err(TeamError::new(key, "a price must be a number of 0 or more", "give it for a million tokens"));
    }
    Ok(())
}

pub(super) fn validate_variable(table: &str, key: &str, variable: Option<&str>) -> Result<(), TeamError> {
    let Some(variable) = variable else { return Ok(()) };
    if variable.is_empty() || !variable.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') {
        // The error doesn't quote the line, because the user may have put the key itself there.
        let message = format!("`{key}` of [{table}] is not a variable's name");
        return Err(TeamError::new(&[], message, "name the variable that holds the key, never the key"));
    }
    Ok(())
}

fn validate_mcp_server(name: &str, server: &McpSpec) -> Result<(), TeamError> {
    if server.command.is_some() == server.url.is_some() {
        let message = format!("[mcp.{name}] needs one of `command` and `url`");
        return Err(TeamError::new(&["mcp", name], message, "give exactly one"));
    }
    if let Some(url) = &server.url {
        parse_url(&["mcp", name, "url"], url)?;
    }
    Ok(())
}

pub(crate) fn validate_origin(key: &[&str], given: &str) -> Result<(), TeamError> {
    let url = parse_url(key, given)?;
    if url.path() != "/" || url.host_str().is_some_and(|host| host.contains('*')) {
        let hint = "give a scheme, one host, and a port if need be; no path";
        return Err(TeamError::new(key, format!("`{given}` is not an origin"), hint));
    }
    Ok(())
}

/// Parses an HTTP or HTTPS URL that has no user, password or query.
pub(super) fn parse_url(key: &[&str], given: &str) -> Result<Url, TeamError> {
    let url = Url::parse(given).ok().filter(|url| ["http", "https"].contains(&url.scheme()) && url.has_host());
    let Some(url) = url else {
        let message = format!("`{}` is not an http or https address", text::clip(given, 200));
        return Err(TeamError::new(key, message, "write it like \"https://example.com\""));
    };
    // The team is stored in the journal, so it must hold nothing that could be a secret. For the same reason, the
    // error doesn't quote the line.
    if url.password().is_some() || !url.username().is_empty() || url.query().is_some() {
        let message = format!("`{}` holds a user, a password or a query", key.join("."));
        let hint = "put a key in a variable, and name that with `key-env`; a model's other parameters go in `query`";
        return Err(TeamError::new(&[], message, hint));
    }
    Ok(url)
}
