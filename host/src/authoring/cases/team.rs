//! Makes the team for a case: the one that it names, or `offline`, with the component under test in one of its roles.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use remit_core::team::{RoleSpec, Setting, TeamFile, TeamSpec};
use remit_core::types::{Tool, json, text};
use remit_runtime::setup::{ChosenTeam, ModelOptions, team_files};
use serde_json::{Value, json};

use super::{Candidate, Case};
use crate::authoring::{Job, Like};

/// The names of what a case adds to a team. Each is both a role and its job.
const DIRECTOR: &str = "case-director";
const AUTHOR: &str = "case-author";

/// Which model a case's roles talk to.
pub enum CaseModel<'a> {
    /// The mock at this address.
    Scripted(&'a str),
    /// The team's own, with these changes.
    Real(&'a ModelOptions),
}

pub struct CaseTeam {
    pub chosen: ChosenTeam,
    /// The role that the component holds.
    pub role: String,
    pub job: String,
    /// Whether that job is the run's first, so that the role is judged by how the whole run ends.
    pub is_lead: bool,
}

impl Case {
    pub(super) fn team(&self, candidate: &Candidate, model: &CaseModel) -> Result<CaseTeam> {
        let own_team = match &candidate.job {
            Job::Own { team, .. } => Some(team),
            Job::Like(_) => None,
        };
        let named_team = self.keys.team.as_ref().or(own_team);
        let mut file = team_files::named(named_team.map_or("offline", String::as_str)).with_context(|| {
            format!("can't read the team of {}", self.source.place_of(&["team"]).unwrap_or_else(|| self.name.clone()))
        })?;
        let (role, job) = self.find_seat(&file, &candidate.job)?;
        if let CaseModel::Real(options) = model {
            options.apply(&mut file)?;
        }
        self.fit_to_repository(&mut file.spec)?;
        if let CaseModel::Scripted(url) = model {
            use_mock_model(&mut file.spec, url)?;
        }

        let seat = file.spec.roles.entry(role.clone()).or_default();
        let grant = if named_team.is_some() { json::value(&seat.tools) } else { grant_of_imports(candidate) };
        self.fill_seat(seat, candidate, grant)?;
        let holds = |tool| seat.tools.as_ref().is_some_and(|tools| tools.grants(tool));
        let (orders_others, is_verifier) = (holds(Tool::Delegate), holds(Tool::Verdict) || holds(Tool::Eval));
        let is_verifier = is_verifier || !self.change.is_empty() || matches!(candidate.job, Job::Like(Like::Verifier));
        if named_team.is_none() {
            file.spec.agents.insert("idle".into(), serde_json::from_value(json!({ "command": "true" }))?);
            if self.keys.items.as_ref().is_some_and(|items| !items.is_empty()) {
                file.spec.jobs.entry("research".into()).or_default().returns = Some(builtin_schema("answers"));
            }
        }
        // The other roles may not be built yet, so they are loaded only for a role that gives them work.
        let is_alone = named_team.is_some() && !orders_others;
        if is_alone {
            // Nothing lands, so nobody is needed to approve it or to give consent.
            file.spec.require = Default::default();
            file.spec.consent = Default::default();
        }
        for (_, other) in file.spec.roles.iter_mut().filter(|(name, _)| **name != role) {
            if other.job.as_ref() == Some(&job) || is_alone {
                *other = RoleSpec {
                    component: Some("builtin:standin".into()),
                    job: other.job.take(),
                    ..RoleSpec::default()
                };
            }
        }
        let is_lead = file.spec.start.as_ref() == Some(&job) && self.keys.mail.is_none() && !is_verifier;
        if !is_lead {
            self.add_director(&mut file.spec, &job, is_verifier)?;
        }
        self.add_own_tables(&mut file)?;
        Ok(CaseTeam { chosen: file.into(), role, job, is_lead })
    }

    /// The role that the component takes, and its job.
    fn find_seat(&self, file: &TeamFile, wanted: &Job) -> Result<(String, String)> {
        let roles = &file.spec.roles;
        let is_seat = |(name, role): &(&String, &RoleSpec)| match (&self.keys.role, wanted) {
            (Some(named), _) => named == *name,
            (None, Job::Own { name: job, .. }) => role.job.as_ref() == Some(job),
            (None, Job::Like(like)) if roles.contains_key(like.role()) => *name == like.role(),
            (None, Job::Like(like)) => role.job.as_deref() == Some(like.job()),
        };
        match roles.iter().find(is_seat) {
            Some((name, role)) => Ok((name.clone(), role.job.clone().unwrap_or_default())),
            None => {
                let key = if self.keys.role.is_some() { "role" } else { "team" };
                let hint = format!("set `role` in the case to one of {}", text::list(roles.keys()));
                Err(self.error_at(&[key], format!("{} has no such role for the component to take", file.name()), hint))
            }
        }
    }

    /// Replaces what the team says about its own repository, because the case brings another.
    fn fit_to_repository(&self, spec: &mut TeamSpec) -> Result<()> {
        // Ruling out flakiness takes dozens of runs, which would be most of a case's time.
        let check = json!({ "command": self.keys.check.as_deref().unwrap_or("true"), "retries": 0 });
        spec.checks = BTreeMap::from([("tests".to_owned(), serde_json::from_value(check)?)]);
        spec.setup = Default::default();
        spec.sandbox.carry = None;
        // A component that is being written is not signed yet.
        spec.signers = None;
        for command in spec.commands.values_mut() {
            command.online = None;
        }
        // A deploy runs outside the sandbox, and would ship the case's files for real.
        for deploy in spec.deploys.values_mut() {
            (deploy.command, deploy.cwd) = (Some("true".into()), None);
        }
        Ok(())
    }

    /// Puts the component in a role, with the case's settings, and with `grant` as the case changes it.
    fn fill_seat(&self, seat: &mut RoleSpec, candidate: &Candidate, grant: Value) -> Result<()> {
        let mut tools = if let Value::Object(tools) = grant { tools } else { serde_json::Map::new() };
        tools.extend(self.keys.tools.clone());
        let hint = "write it as under [roles.NAME.tools] in a team file";
        seat.tools =
            serde_json::from_value(tools.into()).map_err(|error| self.error_at(&["tools"], error.to_string(), hint))?;
        seat.component = Some(candidate.component.name.clone());
        seat.digest = None;
        seat.config.extend(self.keys.config.clone());
        Ok(())
    }

    /// Starts the run with a role that prepares the task, and orders it. For a verifier, another makes the change.
    fn add_director(&self, spec: &mut TeamSpec, job: &str, is_verifier: bool) -> Result<()> {
        let schema = spec.jobs.get(job).and_then(|job| job.takes.as_ref());
        let takes = ["finding", "patch"].into_iter().find(|name| schema == Some(&builtin_schema(name)));
        let config = json!({
            "job": job,
            "takes": takes.unwrap_or_default(),
            "input": self.keys.input.clone().unwrap_or(json!({})),
            "evidence": self.keys.evidence.as_ref().map_or(json!(false), json::value),
            "mail": self.keys.mail.as_deref().unwrap_or_default(),
            "author-job": if is_verifier { json!(AUTHOR) } else { json!(false) },
        });
        let director = json!({ "read": true, "delegate": true, "mail": true });
        let author = json!({ "read": true, "write": true });
        for (name, component, config, tools) in [
            (DIRECTOR, "builtin:director", config, director),
            (AUTHOR, "builtin:stagehand", json!({ "change": self.change }), author),
        ] {
            let role = json!({ "component": component, "job": name, "config": config, "tools": tools });
            spec.roles.insert(name.to_owned(), serde_json::from_value(role)?);
            spec.jobs.insert(name.to_owned(), Default::default());
        }
        spec.start = Some(DIRECTOR.to_owned());
        // The role may write to the director if it may write to anyone, since that stands in for its creditor.
        for tools in spec.roles.values_mut().filter_map(|role| role.tools.as_mut()) {
            if let Setting::Limited(recipients) = &mut tools.mail {
                recipients.push(DIRECTOR.to_owned());
            }
        }
        // The role then starts only when the director waits, by which time its mail has been sent.
        if self.keys.mail.is_some() {
            spec.limits.agents = Some(std::num::NonZeroUsize::MIN);
        }
        Ok(())
    }

    /// Adds the case's commands, MCP servers and topics.
    fn add_own_tables(&self, file: &mut TeamFile) -> Result<()> {
        let keys = &self.keys;
        let tables = TeamSpec {
            commands: keys.commands.clone(),
            mcp: keys.mcp.clone(),
            topics: keys.topics.clone(),
            ..TeamSpec::default()
        };
        // Otherwise the errors that are still to come can only be in the team file.
        if tables != TeamSpec::default() || !keys.tools.is_empty() {
            team_files::overlay(file, tables, self.source.clone(), &self.folder)?;
        }
        Ok(())
    }
}

/// Grants each tool that the component imports, but nothing outside the host.
fn grant_of_imports(candidate: &Candidate) -> Value {
    let imports = &candidate.component.manifest.tools;
    let grant = |tool: &Tool| match tool {
        Tool::Fetch | Tool::Mcp => (tool.name(), json!([])),
        _ => (tool.name(), json!(true)),
    };
    let mut tools: serde_json::Map<_, _> =
        imports.iter().map(grant).map(|(name, grant)| (name.to_owned(), grant)).collect();
    // A verifier must be allowed to read what it judges, whether or not it does.
    tools.insert("read".into(), true.into());
    // An outside agent uses its role's model. In a case, it is a program that does nothing.
    if imports.contains(&Tool::Agent) {
        tools.insert("model".into(), true.into());
    }
    tools.into()
}

/// Sends every model's requests to the mock.
fn use_mock_model(spec: &mut TeamSpec, url: &str) -> Result<()> {
    spec.models.entry("default".into()).or_default();
    let mock = json!({ "provider": "compatible", "name": "scripted", "base-url": url });
    for model in spec.models.values_mut() {
        // Its prices are kept, because a budget in money needs them.
        let prices = model.prices;
        *model = serde_json::from_value(mock.clone())?;
        model.prices = prices;
    }
    Ok(())
}

fn builtin_schema(name: &str) -> Value {
    let text = remit_builtins::find(remit_builtins::SCHEMAS, name);
    text.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default()
}
