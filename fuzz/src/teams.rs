//! The files that an author writes: team files, `role.toml` and cases.

use anyhow::{Context, Result};
use remit_builtins::{PREFIX, SCHEMAS, TEAMS, find};
use remit_core::policy::{Policies, PolicyText};
use remit_core::team::{IncludedSchema, Includes, Rules, Team, TeamFile};
use remit_core::types::text;
use serde_json::{Value, json};

use crate::authoring::Project;
use crate::authoring::cases::read_cases;
use crate::{Target, folder_with, lossy, parts};

pub const TARGET: Target = Target { name: "teams", parsers: &[("team", team), ("role", role), ("case", case)] };

/// Lets a team file name what is built in, and no file.
struct BuiltIn;

impl Includes for BuiltIn {
    fn base_team(&self, name: &str) -> Option<Result<TeamFile>> {
        Some(TeamFile::parse(name.into(), find(TEAMS, name)?.into(), self))
    }

    fn base_teams(&self) -> Vec<&str> {
        Vec::new()
    }

    fn schema(&self, name: &str) -> Result<IncludedSchema> {
        let text = find(SCHEMAS, name.trim_start_matches(PREFIX)).context("it is not built in")?;
        Ok(IncludedSchema { text: text.into(), is_outside: false })
    }

    fn locate_component(&self, name: &str) -> String {
        name.into()
    }
}

/// The parts are a team file, and a policy if there is one. A valid team must come back the same from a run's header.
fn team(bytes: &[u8]) -> Option<()> {
    let [team, policy] = parts(bytes);
    let file = TeamFile::parse("remit.toml".into(), text::decode(team, "it").ok()?, &BuiltIn).ok()?;
    file.trust_reasons();
    let team = file.build().ok()?;
    let stored = json!(team.spec_with_defaults);
    let restored = Team::restore(serde_json::from_str(&stored.to_string()).unwrap(), Rules::CURRENT).unwrap();
    assert_eq!(json!(restored.spec_with_defaults), stored);

    if !policy.is_empty() {
        let policy = PolicyText { name: "policy.toml".into(), text: lossy(policy).into(), was_named: true };
        Policies::parse([policy]).ok()?.tighten(team).ok()?;
    }
    Some(())
}

fn role(bytes: &[u8]) -> Option<()> {
    Project::read(folder_with(&[("role.toml", bytes)]).path()).ok().map(drop)
}

/// The parts are a case, and a file `base.toml` that it may extend or copy.
fn case(bytes: &[u8]) -> Option<()> {
    let [case, base] = parts(bytes);
    for file in [case, base] {
        let keys = text::decode(file, "it").ok().and_then(|text| toml::from_str::<toml::Table>(&text).ok());
        if names_another_folder(&json!(keys)) {
            return None;
        }
    }
    let folder = folder_with(&[("case.toml", case), ("base.toml", base)]);
    read_cases(&folder.path().join("case.toml"), |_| true).ok().map(drop)
}

/// Whether reading a case with these keys might open a file outside the case's own folder.
fn names_another_folder(keys: &Value) -> bool {
    match keys {
        Value::Object(fields) => fields.iter().any(|(key, value)| {
            let is_path = ["extends", "from"].contains(&key.as_str());
            (is_path && value.as_str().is_some_and(|path| path.contains('/'))) || names_another_folder(value)
        }),
        Value::Array(values) => values.iter().any(names_another_folder),
        _ => false,
    }
}
