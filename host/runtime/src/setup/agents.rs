//! Puts an outside agent in a role's seat, for `--agent`.

use anyhow::Result;
use remit_core::team::{AgentSpec, Preset, Setting, TeamSpec, ToolsSpec};
use remit_core::types::{Tool, problem, text};

const COMPONENT: &str = "builtin:agent";
const CODER: &str = "coder";

/// Gives a role the agent that `argument` names, which is `NAME` or `ROLE=NAME`. Returns that role's name.
///
/// The role keeps its limits on reading and writing, and its model. It loses the tools that the agent can't call.
pub(super) fn seat(team: &mut TeamSpec, argument: &str) -> Result<String> {
    let (role, name) = match argument.split_once('=') {
        Some((role, name)) => (role.trim().to_owned(), name.trim()),
        None => (coder_of(team), argument.trim()),
    };
    if !team.agents.contains_key(name) {
        let preset = Preset::ALL.into_iter().find(|preset| preset.name() == name).ok_or_else(|| {
            let known = team.agents.keys().map(String::as_str).chain(Preset::ALL.map(Preset::name));
            problem(
                format!("there is no agent `{}`", text::one_line(name, 100)),
                format!("use one of {}, or describe it under [agents.NAME] in the team file", text::list(known)),
            )
        })?;
        team.agents.insert(name.to_owned(), AgentSpec { preset: Some(preset), command: None });
    }
    let hint = format!("write `--agent ROLE={name}`, with one of {}", text::list(team.roles.keys()));
    let Some(spec) = team.roles.get_mut(&role) else {
        return Err(problem(format!("the team has no role `{}`", text::one_line(&role, 100)), hint));
    };
    let old = spec.tools.take().unwrap_or_default();
    if let Some(tool) = [Tool::Verdict, Tool::Delegate, Tool::Merge].into_iter().find(|tool| old.grants(*tool)) {
        let message = format!("`{role}` holds `{tool}`, which an outside agent can't use");
        return Err(problem(message, "put the agent in the seat of the coder or of the researcher"));
    }
    let model = if old.grants(Tool::Model) { old.model } else { Setting::Switch(true) };
    let mut read = old.read;
    // Its copy has no history.
    if let Setting::Limited(limits) = &mut read {
        limits.history = false;
    }
    let agent = Setting::Limited(name.to_owned());
    spec.tools = Some(ToolsSpec { read, write: old.write, model, agent, ..ToolsSpec::default() });
    spec.component = Some(COMPONENT.to_owned());
    Ok(role)
}

/// The team's only role that can write, or else the one called `coder`.
fn coder_of(team: &TeamSpec) -> String {
    let mut writers =
        team.roles.iter().filter(|(_, role)| role.tools.as_ref().is_some_and(|tools| tools.grants(Tool::Write)));
    match (writers.next(), writers.next()) {
        (Some((only, _)), None) => only.clone(),
        _ => CODER.to_owned(),
    }
}
