//! The rules that a team must meet before any of its code runs.

use std::collections::BTreeMap;

use super::file::{CheckSpec, JobSpec, RoleSpec, TeamSpec};
use super::outside::{SetupSpec, origin};
use super::source::{TeamError, nearest};
use super::{
    Check, CommandSpec, DECISIONS, ExecCommand, Grant, HUMAN, Job, Model, ModelSpec, Role, Rules, Schema, Team, Topic,
};
use crate::types::{Globs, RepoPath, TaskId, Tool, text};

const MAX_ENTRIES: usize = 256;
const MAX_OUTPUT_TOKENS: u64 = 16_000;

impl Team {
    pub(super) fn validate(written: TeamSpec, rules: Rules) -> Result<Self, TeamError> {
        let spec = written.clone().with_defaults(rules);
        let jobs = table("jobs", &spec.jobs, job)?;
        let roles = table("roles", &spec.roles, |name, role_spec| role(&spec, name, role_spec))?;
        let topics = table("topics", &spec.topics, topic)?;
        let checks = table("checks", &spec.checks, check)?;
        let commands = table("commands", &spec.commands, role_command)?;
        spec.sandbox.carry.iter().flatten().try_for_each(|folder| inside(&["sandbox", "carry"], folder))?;
        setup(&spec.setup)?;

        let staffed = |key: &[&str], job: &str| match roles.values().any(|role| role.job == job) {
            true => Ok(job.to_owned()),
            false => Err(TeamError::new(
                key,
                format!("no role does the job `{job}`, which `{}` names", key.join(".")),
                format!("name one of {}, or give a role that job", text::list(roles.values().map(|role| &role.job))),
            )),
        };
        let start = spec.start.as_deref().ok_or_else(|| {
            TeamError::new(
                &[],
                "the team has no `start`",
                "add `start = \"JOB\"`, or `extends = \"offline\"`, above the first table",
            )
        })?;
        let start = staffed(&["start"], start)?;
        for (name, role) in &roles {
            for job in role.grant.delegate.listed() {
                staffed(&["roles", name, "tools", "delegate"], job)?;
            }
        }
        let mut decides = table("decides", &spec.decides, |decision, owner| {
            (owner != HUMAN).then(|| staffed(&["decides", decision], owner)).transpose()
        })?;
        if decides.is_empty() {
            decides = DECISIONS.iter().map(|decision| ((*decision).to_owned(), None)).collect();
        }
        if let Some(decision) = DECISIONS.iter().find(|decision| !decides.contains_key(**decision)) {
            let hint = format!("add `{decision} = \"human\"`, or name a job, under [decides]");
            return Err(TeamError::new(&["decides"], format!("the decision `{decision}` has no owner"), hint));
        }

        table("models", &spec.models, |_, _| Ok(()))?;
        table("mcp", &spec.mcp, |_, _| Ok(()))?;
        table("deploys", &spec.deploys, |name, deploy| {
            command("deploys", name, &deploy.command, [("cwd", &deploy.cwd), ("report", &None)])
        })?;
        spec.check_outside(|decision| decides.contains_key(decision))?;

        let models = table("models", &spec.models, model)?;

        Ok(Self {
            protect: globs(&["protect"], filled(spec.protect.as_deref())?)?,
            freeze: globs(&["freeze"], filled(spec.freeze.as_deref())?)?,
            limits: filled(spec.limits.complete())?,
            spec: written,
            complete: spec,
            rules,
            start,
            jobs,
            checks,
            commands,
            models,
            roles,
            topics,
            decides,
        })
    }
}

/// Checks the names in a table, and builds each of its entries.
fn table<S, T>(
    key: &str,
    specs: &BTreeMap<String, S>,
    build: impl Fn(&str, &S) -> Result<T, TeamError>,
) -> Result<BTreeMap<String, T>, TeamError> {
    if specs.len() > MAX_ENTRIES {
        return Err(TeamError::new(&[key], format!("[{key}] has more than {MAX_ENTRIES} entries"), "remove some"));
    }
    let entry = |(name, spec): (&String, &S)| {
        let plain =
            (1..=64).contains(&name.len()) && name.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_".contains(&b));
        if !plain {
            let message = format!("`{}` can't be a name", text::clip(name, 80));
            return Err(TeamError::new(&[key, name], message, "use 1 to 64 letters, digits, `-` and `_`"));
        }
        if [HUMAN, "host", "creditor"].contains(&name.as_str()) || name.parse::<TaskId>().is_ok() {
            return Err(TeamError::new(
                &[key, name],
                format!("the host keeps the name `{name}` for itself"),
                "choose another",
            ));
        }
        Ok((name.clone(), build(name, spec)?))
    };
    specs.iter().map(entry).collect()
}

fn schema(key: &[&str], source: Option<&serde_json::Value>) -> Result<Schema, TeamError> {
    Schema::new(source).map_err(|fault| {
        TeamError::new(
            key,
            format!("not a usable JSON Schema: {fault}"),
            "mend the schema; it may refer only to its own parts",
        )
    })
}

fn globs(key: &[&str], patterns: &[String]) -> Result<Globs, TeamError> {
    Globs::forbidding(patterns).map_err(|fault| TeamError::new(key, fault, "mend the pattern"))
}

fn inside(key: &[&str], path: &str) -> Result<(), TeamError> {
    let checked = path.parse::<RepoPath>().map(drop);
    checked.map_err(|refusal| TeamError::new(key, refusal.to_string(), "name a path inside the repository"))
}

fn job(name: &str, spec: &JobSpec) -> Result<Job, TeamError> {
    Ok(Job {
        takes: schema(&["jobs", name, "takes"], spec.takes.as_ref())?,
        returns: schema(&["jobs", name, "returns"], spec.returns.as_ref())?,
        attempts: filled(spec.attempts)?.get(),
        quiet: filled(spec.quiet)?.0,
        time: filled(spec.budget.time)?.0,
        tokens: spec.budget.tokens,
    })
}

/// A value that has a default.
fn filled<T>(value: Option<T>) -> Result<T, TeamError> {
    value.ok_or_else(|| TeamError::new(&[], "a default is missing", "this is a bug in Remit; please report it"))
}

fn check(name: &str, spec: &CheckSpec) -> Result<Check, TeamError> {
    command("checks", name, &spec.command, [("cwd", &spec.cwd), ("report", &spec.report)])?;
    Ok(Check {
        command: filled(spec.command.clone())?,
        cwd: spec.cwd.clone(),
        report: spec.report.clone(),
        known_failing: spec.known_failing.clone().unwrap_or_default(),
        when: spec.when.as_deref().map(|when| globs(&["checks", name, "when"], when)).transpose()?,
        timeout: filled(spec.timeout)?.0,
        retries: filled(spec.retries)?.into(),
    })
}

fn role_command(name: &str, spec: &CommandSpec) -> Result<ExecCommand, TeamError> {
    command("commands", name, &spec.command, [("cwd", &spec.cwd), ("report", &spec.report)])?;
    let line = filled(spec.command.clone())?;
    Ok(ExecCommand {
        about: spec.about.clone().unwrap_or_else(|| line.clone()),
        takes_args: spec.args == Some(true),
        cwd: spec.cwd.clone(),
        report: spec.report.clone(),
        timeout: filled(spec.timeout)?.0,
        line,
    })
}

fn model(key: &str, spec: &ModelSpec) -> Result<Model, TeamError> {
    Ok(Model {
        key: key.to_owned(),
        provider: filled(spec.provider)?,
        name: filled(spec.name.clone())?,
        max_output: spec.max_output.map_or(MAX_OUTPUT_TOKENS, u64::from),
        spec: spec.clone(),
    })
}

fn setup(spec: &SetupSpec) -> Result<(), TeamError> {
    for (key, line) in [("command", &spec.command), ("build", &spec.build)] {
        if line.as_deref().is_some_and(|line| line.trim().is_empty() || line.contains('\0')) {
            return Err(TeamError::new(
                &["setup", key],
                format!("`setup.{key}` is empty"),
                "name a command, or remove the line",
            ));
        }
    }
    let only_build = SetupSpec { build: spec.build.clone(), ..SetupSpec::default() };
    if spec.command.is_none() && *spec != only_build {
        return Err(TeamError::new(&["setup"], "[setup] has no `command`", "add a line like `command = \"npm ci\"`"));
    }
    if spec.key_env.is_some() && spec.origins.as_deref().unwrap_or_default().is_empty() {
        return Err(TeamError::new(
            &["setup"],
            "[setup] has a `key-env` and no `origins`",
            "name the registry that the key is for",
        ));
    }
    Globs::allowing(spec.inputs.as_deref().unwrap_or_default())
        .map_err(|fault| TeamError::new(&["setup", "inputs"], fault, "mend the pattern"))?;
    spec.outputs.iter().flatten().try_for_each(|output| inside(&["setup", "outputs"], output))?;
    spec.origins.iter().flatten().try_for_each(|given| origin(&["setup", "origins"], given))
}

fn topic(name: &str, spec: &serde_json::Value) -> Result<Topic, TeamError> {
    let mut keys = spec.as_object().into_iter().flat_map(|table| table.keys());
    if let Some(key) = keys.find(|key| !["payload", "reply"].contains(&key.as_str())) {
        return Err(TeamError::new(
            &["topics", name, key],
            format!("unknown field `{key}`"),
            "a topic has `payload` and `reply`",
        ));
    }
    let payload = schema(&["topics", name], spec.get("payload"))?;
    let reply = spec.get("reply").map(|reply| schema(&["topics", name, "reply"], Some(reply))).transpose()?;
    Ok(Topic { reply: reply.unwrap_or_else(|| payload.clone()), payload })
}

fn command(
    table: &str,
    name: &str,
    line: &Option<String>,
    paths: [(&str, &Option<String>); 2],
) -> Result<(), TeamError> {
    if line.as_deref().is_none_or(|line| line.trim().is_empty() || line.contains('\0')) {
        let message = format!("[{table}.{name}] has no command");
        return Err(TeamError::new(&[table, name], message, "add a line like `command = \"python3 -m pytest\"`"));
    }
    paths.iter().try_for_each(|(key, path)| path.iter().try_for_each(|path| inside(&[table, name, key], path)))
}

fn role(team: &TeamSpec, name: &str, spec: &RoleSpec) -> Result<Role, TeamError> {
    let missing = |key: &str, example: &str| {
        TeamError::new(
            &["roles", name],
            format!("the role `{name}` has no `{key}`"),
            format!("add `{key} = \"{example}\"` under [roles.{name}]"),
        )
    };
    let component = spec.component.clone().ok_or_else(|| {
        let fault = missing("component", "./role.wasm");
        let near = nearest(name, team.roles.keys().map(String::as_str).filter(|other| *other != name));
        TeamError { hint: near.map_or(fault.hint, |near| format!("did you mean `{near}`?")), ..fault }
    })?;
    let job = spec.job.clone().ok_or_else(|| missing("job", "code"))?;
    let at = |tool: Tool| ["roles", name, "tools", tool.name()];
    let mut grant = Grant::new(&spec.tools.clone().unwrap_or_default())
        .map_err(|(tool, fault)| TeamError::new(&at(tool), fault, "mend the pattern"))?;

    // Guarantee 3.
    let judging = [Tool::Eval, Tool::Verdict, Tool::Deploy].into_iter().find(|tool| grant.holds(*tool));
    if let Some(tool) = judging.filter(|_| grant.holds(Tool::Write)) {
        let message =
            format!("the role `{name}` holds both `write` and `{tool}`, and nobody may approve their own work");
        return Err(TeamError::new(&at(tool), message, format!("move `{tool}` to a role that can't write")));
    }
    known(&["roles", name, "job"], "jobs", &team.jobs, [&job])?;
    known(&at(Tool::Exec), "commands", &team.commands, grant.exec.listed())?;
    known(&at(Tool::Mail), "roles", &team.roles, grant.mail.listed())?;
    known(&at(Tool::Deploy), "deploys", &team.deploys, grant.deploy.listed())?;
    team.check_grant(name, &mut grant)?;
    Ok(Role { job, component, config: crate::types::json::value(&spec.config), grant: grant.into() })
}

fn known<'a, T>(
    key: &[&str],
    table: &str,
    entries: &BTreeMap<String, T>,
    names: impl IntoIterator<Item = &'a String>,
) -> Result<(), TeamError> {
    match names.into_iter().find(|name| !entries.contains_key(*name)) {
        None => Ok(()),
        Some(name) => Err(TeamError::new(
            key,
            format!("the team has no [{table}.{name}]"),
            format!("add that table, or name one that it has: {}", text::list(entries.keys())),
        )),
    }
}
