//! Validates a team's spec and builds a [`Team`] from it, before any of the team's code runs.

use std::collections::BTreeMap;

use super::defaults::default_freeze;
use super::file::{CheckSpec, JobSpec, RoleSpec, TeamSpec};
use super::outside::SetupSpec;
use super::source::{TeamError, nearest};
use super::validate_outside::validate_origin;
use super::{
    Approver, Check, CommandSpec, DECISIONS, ExecCommand, Grant, HUMAN, Job, Model, ModelSpec, NEVER, Requirement,
    Role, Rules, Schema, Team, Topic,
};
use crate::consent::{ConsentOwner, Matter};
use crate::ledger::Budget;
use crate::policy::Policies;
use crate::types::{Globs, RepoPath, TaskId, Tool, text};

/// The most entries in one table, such as `[roles]`.
pub(super) const MAX_ENTRIES: usize = 256;
const MAX_NAME_BYTES: usize = 64;
/// These already have a meaning as a decision's owner or as a mail address, as does a task's id.
const RESERVED_NAMES: [&str; 3] = [HUMAN, "host", "creditor"];
const PATTERN_HINT: &str = "fix the pattern";

impl Team {
    pub(super) fn validate(written: TeamSpec, rules: Rules) -> Result<Self, TeamError> {
        let spec = written.clone().with_defaults(rules);
        let jobs = build_table("jobs", &spec.jobs, build_job)?;
        let roles = build_table("roles", &spec.roles, |name, role| build_role(&spec, name, role))?;
        let topics = build_table("topics", &spec.topics, build_topic)?;
        let checks = build_table("checks", &spec.checks, build_check)?;
        let commands =
            build_table("commands", &spec.commands, |name, command| build_exec_command(&spec, name, command))?;
        for path in spec.sandbox.carry.iter().flatten() {
            validate_repo_path(&["sandbox", "carry"], path)?;
        }
        validate_setup(&spec.setup)?;
        let setup_inputs =
            build_allowing_globs(&["setup", "inputs"], spec.setup.inputs.as_deref().unwrap_or_default())?;

        let start = start_job(&spec, &roles)?;
        for (name, role) in &roles {
            for job in role.grant.delegate.listed() {
                require_role_for_job(&["roles", name, "tools", "delegate"], job, &roles)?;
            }
        }
        let decides = decision_owners(&spec, &roles)?;

        validate_table("models", &spec.models, |_, _| Ok(()))?;
        validate_table("mcp", &spec.mcp, |_, _| Ok(()))?;
        validate_table("deploys", &spec.deploys, |name, deploy| {
            validate_command("deploys", name, deploy.command.as_deref(), deploy.cwd.as_deref(), None)
        })?;
        spec.validate_outside_tables(|decision| decides.contains_key(decision))?;
        let models = build_table("models", &spec.models, |key, model| build_model(key, model, rules))?;
        let agents = build_table("agents", &spec.agents, super::AgentSpec::build)?;

        let joined = |key: &str, own: &[String], also: &Option<Vec<String>>| {
            let also = also.as_deref().unwrap_or_default();
            build_globs(&[&format!("also-{key}")], also)?;
            build_globs(&[key], &[own, also].concat())
        };
        let own_protect = build_globs(&["protect"], required(spec.protect.as_deref())?)?;
        let mut added_protect = Vec::new();
        if spec.also_protect.as_ref().is_some_and(|also| !also.is_empty()) {
            added_protect.push(joined("protect", own_protect.patterns(), &spec.also_protect)?);
        }
        let freeze = required(spec.freeze.as_deref())?;
        let own_freeze = if *freeze == default_freeze(rules) { &[] } else { freeze };

        Ok(Self {
            protect: added_protect.last().unwrap_or(&own_protect).clone(),
            own_protect,
            added_protect,
            freeze: joined("freeze", freeze, &spec.also_freeze)?,
            frozen_whole: joined("freeze", own_freeze, &spec.also_freeze)?,
            requirements: build_requirements(&spec, &roles)?,
            people: spec.people.clone(),
            run_budget: Budget::default(),
            policies: Policies::default(),
            consent: consent_owners(&spec, &roles)?,
            must_pass_excuses_others: true,
            replaced_writers: BTreeMap::new(),
            setup_inputs,
            limits: required(spec.limits.to_limits())?,
            spec: written,
            spec_with_defaults: spec,
            rules,
            start,
            jobs,
            checks,
            commands,
            models,
            agents,
            roles,
            topics,
            decides,
        })
    }
}

fn start_job(spec: &TeamSpec, roles: &BTreeMap<String, Role>) -> Result<String, TeamError> {
    let Some(start) = &spec.start else {
        let hint = "add `start = \"JOB\"`, or `extends = \"offline\"`, above the first table";
        return Err(TeamError::new(&[], "the team has no `start`", hint));
    };
    require_role_for_job(&["start"], start, roles)?;
    Ok(start.clone())
}

fn build_requirements(spec: &TeamSpec, roles: &BTreeMap<String, Role>) -> Result<Vec<Requirement>, TeamError> {
    let requirements = Requirement::build_all(spec.require.as_deref().unwrap_or_default(), spec.people.as_ref())?;
    let verifiers = roles.iter().filter(|(_, role)| role.grant.holds(Tool::Verdict));
    let verifiers: Vec<_> = verifiers.map(|(name, _)| name.as_str()).collect();
    for (index, requirement) in requirements.iter().enumerate() {
        check_required_roles(index, &requirement.spec.approvals, &verifiers)?;
    }
    Ok(requirements)
}

/// Fails unless each role that an entry of `[[require]]` names is one of `verifiers`.
pub(crate) fn check_required_roles(index: usize, approvals: &[Approver], verifiers: &[&str]) -> Result<(), TeamError> {
    for approver in approvals {
        if let Approver::Role(role) = approver
            && !verifiers.contains(&role.as_str())
        {
            let hint = match super::nearest(role, verifiers.iter().copied()) {
                Some(meant) => format!("did you mean `{meant}`? If not, add that role to the team"),
                None => format!(
                    "add that role to the team, whose verifiers are {}; a person is written \"@NAME\"",
                    text::list(verifiers)
                ),
            };
            return Err(TeamError::new(
                &["require", &index.to_string(), "approvals"],
                format!("`{}` must approve, and the team has no such role that holds `verdict`", text::clip(role, 80)),
                hint,
            ));
        }
    }
    Ok(())
}

/// Builds [`Team::decides`]. If the team has no `[decides]`, a person owns every decision.
fn decision_owners(
    spec: &TeamSpec,
    roles: &BTreeMap<String, Role>,
) -> Result<BTreeMap<String, Option<String>>, TeamError> {
    if spec.decides.is_empty() {
        return Ok(DECISIONS.iter().map(|decision| ((*decision).to_owned(), None)).collect());
    }
    let owners = build_table("decides", &spec.decides, |decision, owner| {
        if owner == HUMAN {
            return Ok(None);
        }
        require_role_for_job(&["decides", decision], owner, roles)?;
        Ok(Some(owner.clone()))
    })?;
    if let Some(decision) = DECISIONS.iter().find(|decision| !owners.contains_key(**decision)) {
        let hint = format!("add `{decision} = \"human\"`, or name a job, under [decides]");
        return Err(TeamError::new(&["decides"], format!("the decision `{decision}` has no owner"), hint));
    }
    Ok(owners)
}

/// Builds [`Team::consent`].
fn consent_owners(
    spec: &TeamSpec,
    roles: &BTreeMap<String, Role>,
) -> Result<BTreeMap<Matter, ConsentOwner>, TeamError> {
    let mut owners = BTreeMap::new();
    for matter in Matter::ALL {
        let key = ["consent", matter.name()];
        let owner = match spec.consent.owner(matter) {
            None | Some(HUMAN) => ConsentOwner::Human,
            Some(NEVER) => ConsentOwner::Never,
            Some(_) if matter == Matter::Red => {
                let message = "only a person can allow a ticket to end with red tests";
                return Err(TeamError::new(&key, message, "write \"human\" or \"never\""));
            }
            Some(job) => {
                require_role_for_job(&key, job, roles).map_err(|error| TeamError {
                    hint: format!("write \"human\" or \"never\", or {}", error.hint),
                    ..error
                })?;
                ConsentOwner::Job(job.to_owned())
            }
        };
        owners.insert(matter, owner);
    }
    Ok(owners)
}

/// Fails unless some role does the job that `key` names.
fn require_role_for_job(key: &[&str], job: &str, roles: &BTreeMap<String, Role>) -> Result<(), TeamError> {
    if roles.values().any(|role| role.job == job) {
        return Ok(());
    }
    Err(TeamError::new(
        key,
        format!("no role does the job `{job}`, which `{}` names", key.join(".")),
        format!("name one of {}, or give a role that job", text::list(roles.values().map(|role| &role.job))),
    ))
}

/// Validates a table's size and names, and builds each of its entries.
pub(crate) fn build_table<S, T>(
    table: &str,
    specs: &BTreeMap<String, S>,
    build: impl Fn(&str, &S) -> Result<T, TeamError>,
) -> Result<BTreeMap<String, T>, TeamError> {
    if specs.len() > MAX_ENTRIES {
        return Err(TeamError::new(&[table], format!("[{table}] has more than {MAX_ENTRIES} entries"), "remove some"));
    }
    let mut entries = BTreeMap::new();
    for (name, spec) in specs {
        validate_name(table, name)?;
        entries.insert(name.clone(), build(name, spec)?);
    }
    Ok(entries)
}

/// Like [`build_table`], for a table whose entries are used as they are written.
fn validate_table<S>(
    table: &str,
    specs: &BTreeMap<String, S>,
    validate: impl Fn(&str, &S) -> Result<(), TeamError>,
) -> Result<(), TeamError> {
    build_table(table, specs, validate)?;
    Ok(())
}

/// Checks the name of an entry in a table, such as a role's or a person's.
pub fn validate_name(table: &str, name: &str) -> Result<(), TeamError> {
    let is_well_formed = (1..=MAX_NAME_BYTES).contains(&name.len())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
    if !is_well_formed {
        let message = format!("`{}` can't be a name", text::clip(name, 80));
        let hint = format!("use 1 to {MAX_NAME_BYTES} letters, digits, `-` and `_`");
        return Err(TeamError::new(&[table, name], message, hint));
    }
    if RESERVED_NAMES.contains(&name) || name.parse::<TaskId>().is_ok() {
        return Err(TeamError::new(
            &[table, name],
            format!("the host keeps the name `{name}` for itself"),
            "choose another",
        ));
    }
    Ok(())
}

fn build_schema(key: &[&str], source: Option<&serde_json::Value>) -> Result<Schema, TeamError> {
    Schema::new(source).map_err(|error| {
        TeamError::new(
            key,
            format!("not a usable JSON Schema: {error}"),
            "fix the schema; it may refer only to its own parts",
        )
    })
}

pub(crate) fn build_globs(key: &[&str], patterns: &[String]) -> Result<Globs, TeamError> {
    Globs::forbidding(patterns).map_err(|error| TeamError::new(key, error, PATTERN_HINT))
}

fn build_allowing_globs(key: &[&str], patterns: &[String]) -> Result<Globs, TeamError> {
    Globs::allowing(patterns).map_err(|error| TeamError::new(key, error, PATTERN_HINT))
}

fn validate_repo_path(key: &[&str], path: &str) -> Result<(), TeamError> {
    match path.parse::<RepoPath>() {
        Ok(_) => Ok(()),
        Err(refusal) => Err(TeamError::new(key, refusal.to_string(), "name a path inside the repository")),
    }
}

fn build_job(name: &str, spec: &JobSpec) -> Result<Job, TeamError> {
    Ok(Job {
        takes: build_schema(&["jobs", name, "takes"], spec.takes.as_ref())?,
        returns: build_schema(&["jobs", name, "returns"], spec.returns.as_ref())?,
        attempts: required(spec.attempts)?.get(),
        quiet: required(spec.quiet)?.0,
        time: required(spec.budget.time)?.0,
        tokens: spec.budget.tokens,
        money: spec.budget.money,
    })
}

/// Unwraps a value that has a default, or that an earlier step has checked is there.
fn required<T>(value: Option<T>) -> Result<T, TeamError> {
    value.ok_or_else(|| TeamError::new(&[], "a default is missing", "this is a bug in Remit; please report it"))
}

pub(crate) fn build_check(name: &str, spec: &CheckSpec) -> Result<Check, TeamError> {
    validate_command("checks", name, spec.command.as_deref(), spec.cwd.as_deref(), spec.report.as_deref())?;
    Ok(Check {
        command: required(spec.command.clone())?,
        cwd: spec.cwd.clone(),
        report: spec.report.clone(),
        known_failing: spec.known_failing.clone().unwrap_or_default(),
        when: spec.when.as_deref().map(|when| build_globs(&["checks", name, "when"], when)).transpose()?,
        timeout: required(spec.timeout)?.0,
        retries: required(spec.retries)?.into(),
    })
}

fn build_exec_command(team: &TeamSpec, name: &str, spec: &CommandSpec) -> Result<ExecCommand, TeamError> {
    validate_command("commands", name, spec.command.as_deref(), spec.cwd.as_deref(), spec.report.as_deref())?;
    let line = required(spec.command.clone())?;
    let is_online = spec.online == Some(true);
    if is_online {
        validate_online_command(team, name, spec)?;
    }
    let keeps = spec.keeps.as_deref().map(|keeps| build_allowing_globs(&["commands", name, "keeps"], keeps));
    Ok(ExecCommand {
        keeps: keeps.transpose()?,
        is_online,
        about: spec.about.clone().unwrap_or_else(|| line.clone()),
        takes_args: spec.args == Some(true),
        cwd: spec.cwd.clone(),
        report: spec.report.clone(),
        timeout: required(spec.timeout)?.0,
        line,
    })
}

fn validate_online_command(team: &TeamSpec, name: &str, spec: &CommandSpec) -> Result<(), TeamError> {
    if spec.args == Some(true) {
        return Err(TeamError::new(
            &["commands", name, "args"],
            format!("`{name}` is online, so it can't take arguments, with which a role could send data out"),
            "remove `args`; a role edits the manifest first, and then runs the command",
        ));
    }
    if team.setup.origins.as_deref().unwrap_or_default().is_empty() {
        return Err(TeamError::new(
            &["commands", name, "online"],
            format!("`{name}` is online, and [setup] has no `origins` for it to reach"),
            "add a [setup] with `command`, `inputs` and `origins`; `remit doctor` suggests one",
        ));
    }
    Ok(())
}

fn build_model(key: &str, spec: &ModelSpec, rules: Rules) -> Result<Model, TeamError> {
    Ok(Model {
        key: key.to_owned(),
        provider: required(spec.provider)?,
        name: required(spec.name.clone())?,
        max_output: spec.max_output.map_or(super::defaults::max_output(rules), u64::from),
        spec: spec.clone(),
    })
}

fn validate_setup(spec: &SetupSpec) -> Result<(), TeamError> {
    for (key, line) in [("command", &spec.command), ("build", &spec.build)] {
        if line.as_deref().is_some_and(|line| !is_runnable(line)) {
            return Err(TeamError::new(
                &["setup", key],
                format!("`setup.{key}` is empty"),
                "name a command, or remove the line",
            ));
        }
    }
    // `build` is the only key that makes sense without `command`.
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
    for output in spec.outputs.iter().flatten() {
        validate_repo_path(&["setup", "outputs"], output)?;
    }
    for origin in spec.origins.iter().flatten() {
        validate_origin(&["setup", "origins"], origin)?;
    }
    Ok(())
}

fn build_topic(name: &str, spec: &serde_json::Value) -> Result<Topic, TeamError> {
    let mut keys = spec.as_object().into_iter().flat_map(|table| table.keys());
    if let Some(key) = keys.find(|key| !["payload", "reply"].contains(&key.as_str())) {
        return Err(TeamError::new(
            &["topics", name, key],
            format!("unknown field `{key}`"),
            "a topic has `payload` and `reply`",
        ));
    }
    let payload = build_schema(&["topics", name], spec.get("payload"))?;
    let reply = spec.get("reply").map(|reply| build_schema(&["topics", name, "reply"], Some(reply))).transpose()?;
    Ok(Topic { reply: reply.unwrap_or_else(|| payload.clone()), payload })
}

/// Validates the keys that checks, commands and deploys have in common.
fn validate_command(
    table: &str,
    name: &str,
    line: Option<&str>,
    cwd: Option<&str>,
    report: Option<&str>,
) -> Result<(), TeamError> {
    if !line.is_some_and(is_runnable) {
        let message = format!("[{table}.{name}] has no command");
        return Err(TeamError::new(&[table, name], message, "add a line like `command = \"python3 -m pytest\"`"));
    }
    if let Some(cwd) = cwd {
        validate_repo_path(&[table, name, "cwd"], cwd)?;
    }
    if let Some(report) = report {
        validate_repo_path(&[table, name, "report"], report)?;
    }
    Ok(())
}

/// Whether a command line can be given to a shell.
pub(super) fn is_runnable(line: &str) -> bool {
    !line.trim().is_empty() && !line.contains('\0')
}

fn build_role(team: &TeamSpec, name: &str, spec: &RoleSpec) -> Result<Role, TeamError> {
    let missing = |key: &str, example: &str| {
        TeamError::new(
            &["roles", name],
            format!("the role `{name}` has no `{key}`"),
            format!("add `{key} = \"{example}\"` under [roles.{name}]"),
        )
    };
    let Some(component) = spec.component.clone() else {
        // The file may have misspelled the name of a role that it meant to adjust in the team that it extends.
        let mut error = missing("component", "./role.wasm");
        let other_roles = team.roles.keys().map(String::as_str).filter(|other| *other != name);
        if let Some(near) = nearest(name, other_roles) {
            error.hint = format!("did you mean `{near}`?");
        }
        return Err(error);
    };
    let job = spec.job.clone().ok_or_else(|| missing("job", "code"))?;
    let key_of = |tool: Tool| ["roles", name, "tools", tool.name()];
    let mut grant = Grant::new(&spec.tools.clone().unwrap_or_default())
        .map_err(|(tool, error)| TeamError::new(&key_of(tool), error, PATTERN_HINT))?;

    // No role may both edit files and judge or deploy them.
    let judging_tool = [Tool::Eval, Tool::Verdict, Tool::Deploy].into_iter().find(|tool| grant.holds(*tool));
    if let Some(tool) = judging_tool
        && grant.holds(Tool::Write)
    {
        let message =
            format!("the role `{name}` holds both `write` and `{tool}`, and nobody may approve their own work");
        return Err(TeamError::new(&key_of(tool), message, format!("move `{tool}` to a role that can't write")));
    }
    require_entries(&["roles", name, "job"], "jobs", &team.jobs, [&job])?;
    require_entries(&key_of(Tool::Exec), "commands", &team.commands, grant.exec.listed())?;
    require_entries(&key_of(Tool::Mail), "roles", &team.roles, grant.mail.listed())?;
    require_entries(&key_of(Tool::Deploy), "deploys", &team.deploys, grant.deploy.listed())?;
    team.choose_model(name, &mut grant)?;
    team.choose_agent(name, &mut grant)?;
    team.validate_network_grants(name, &grant)?;
    let config = crate::types::json::value(&spec.config);
    Ok(Role { job, component, config, grant: grant.into(), money: spec.budget.money })
}

/// Fails unless each of the `names` that `key` gives is an entry of `table`.
fn require_entries<'a, T>(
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
