//! The settings of a team that can change what any command does or sees, such as a variable or a build step.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Policy;
use crate::team::{HIDDEN_BY_DEFAULT, Team, TeamError};
use crate::tools::Setting;
use crate::types::{Digest, Globs, Tool};

const SANDBOX_READ: &str = "sandbox.read";
/// An output can come from the checkout, so a policy allows one as it allows an entry of `sandbox.carry`.
const SETUP_OUTPUTS: &str = "setup.outputs";
/// A check runs without the files that no writer may read, so a writer's `read` could hide a failing test.
const WRITER_READ: &str = "tools.read";

/// Such a command runs outside the sandbox, where it could get around any rule. So every policy must list it.
const KEY_COMMANDS: &str = "key-commands";

/// One value of such a setting.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Surrounding {
    key: String,
    value: Digest,
}

fn each<'a>(key: &str, values: impl IntoIterator<Item = &'a String>) -> Vec<Surrounding> {
    values.into_iter().map(|value| Surrounding { key: key.to_owned(), value: Digest::of(value) }).collect()
}

fn variables(env: &BTreeMap<String, String>) -> Vec<Surrounding> {
    each("sandbox.env", &env.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>())
}

fn limits_on_reading(paths: Option<&[String]>, deny: &[String]) -> Vec<Surrounding> {
    let denied = deny.iter().filter(|pattern| !HIDDEN_BY_DEFAULT.contains(&pattern.as_str()));
    let limits = denied.map(|pattern| format!("deny {pattern}")).chain(paths.map(|paths| format!("only {paths:?}")));
    each(WRITER_READ, &limits.collect::<Vec<_>>())
}

impl Surrounding {
    pub(super) fn all_of(team: &Team) -> Vec<Self> {
        let (sandbox, setup) = (&team.spec.sandbox, &team.spec.setup);
        let mut found = [
            each(SANDBOX_READ, sandbox.read.iter().flatten()),
            each("sandbox.carry", sandbox.carry.iter().flatten()),
            variables(&sandbox.env),
            each("setup.command", &setup.command),
            each("setup.build", &setup.build),
            each(SETUP_OUTPUTS, setup.unusual_outputs()),
            each("setup.origins", setup.origins.iter().flatten()),
            each(KEY_COMMANDS, team.spec.models.values().filter_map(|model| model.key_command.as_ref())),
        ]
        .concat();
        for (_, writer) in team.holders(Tool::Write) {
            let own = &writer.grant.readable;
            found.extend(limits_on_reading(own.paths.as_ref().map(Globs::patterns), own.deny.patterns()));
        }
        found
    }
}

impl Policy {
    /// The values that the policy allows for a key, or `None` if it doesn't set that key.
    fn allowed_values(&self, key: &str) -> Option<Vec<Surrounding>> {
        let (sandbox, setup) = (&self.spec.sandbox, &self.spec.setup);
        Some(match key {
            SANDBOX_READ => each(key, sandbox.read.as_ref()?),
            "sandbox.carry" | SETUP_OUTPUTS => each(key, sandbox.carry.as_ref()?),
            "sandbox.env" => variables(sandbox.env.as_ref()?),
            "setup.command" => each(key, [setup.command.as_ref()?]),
            "setup.build" => each(key, [setup.build.as_ref()?]),
            "setup.origins" => each(key, setup.origins.as_ref()?),
            KEY_COMMANDS => each(key, &self.spec.key_commands),
            _ => return None,
        })
    }

    /// Whether the policy sets this very limit on reading for some job.
    fn sets_limit(&self, limit: &Surrounding) -> bool {
        self.spec.jobs.values().filter_map(|job| job.tools.as_ref()).any(|tools| match &tools.read {
            Setting::Limited(read) => limits_on_reading(read.paths.as_deref(), &read.deny).contains(limit),
            Setting::Switch(_) => false,
        })
    }

    /// Refuses a value that the policy doesn't list, of a key that it sets.
    pub(super) fn check_listed_values(&self, settings: &[Surrounding]) -> Result<(), TeamError> {
        let is_unlisted = |one: &&Surrounding| self.allowed_values(&one.key).is_some_and(|all| !all.contains(one));
        let Some(Surrounding { key, .. }) = settings.iter().find(is_unlisted) else { return Ok(()) };
        let policy_key = if key == SETUP_OUTPUTS { "sandbox.carry" } else { key };
        if key == KEY_COMMANDS {
            let message = "a model's `key-command` runs outside the sandbox, and the policy doesn't list it";
            return Err(TeamError::new(
                &[key],
                message,
                "use `key-env`, or have it added to the policy's `key-commands`",
            ));
        }
        Err(TeamError::new(
            &policy_key.split('.').collect::<Vec<_>>(),
            format!("the team's `{key}` has a value that the policy doesn't list"),
            "remove it from the team, or have it added to the policy",
        ))
    }

    /// Refuses a setting that could change what the policy's checks do, and that the policy says nothing about.
    pub(super) fn check_beside_checks(&self, settings: &[Surrounding]) -> Result<(), TeamError> {
        let is_unforeseen = |one: &&Surrounding| {
            one.key != SANDBOX_READ && self.allowed_values(&one.key).is_none() && !self.sets_limit(one)
        };
        let (what, place) = match settings.iter().find(is_unforeseen) {
            None => return Ok(()),
            Some(one) if one.key == WRITER_READ => {
                ("limit on what a writer may `read`".into(), "a job's `tools` in the policy")
            }
            Some(one) if one.key == SETUP_OUTPUTS => (format!("`{SETUP_OUTPUTS}`"), "the policy's `sandbox.carry`"),
            Some(one) => (format!("`{}`", one.key), "the policy"),
        };
        Err(TeamError::new(
            &["checks"],
            format!("the team's {what} could change what the policy's checks do"),
            format!("remove it from the team, or have the same value added to {place}"),
        ))
    }
}
