//! `[agents.NAME]`: coding agents from outside, which a role runs with the `agent` tool.

use serde::{Deserialize, Serialize};

use super::file::{Overlay, is_default, table};
use super::source::TeamError;
use super::validate::is_runnable;
use super::{Grant, Names, SandboxKind, Setting, TeamSpec};
use crate::types::{Provider, Tool, text};

table!(AgentSpec {
    /// A coding agent that Remit knows how to start.
    preset: Option<Preset>,
    /// The shell command that starts any other agent. Its task is in the file that `$REMIT_BRIEF` names.
    command: Option<String>,
});

/// A coding agent that Remit knows how to start.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Preset {
    /// OpenAI's Codex.
    Codex,
    /// Claude Code.
    Claude,
    /// OpenCode.
    Opencode,
    /// mini-swe-agent.
    Mini,
}

impl Preset {
    pub const ALL: [Self; 4] = [Self::Codex, Self::Claude, Self::Opencode, Self::Mini];

    /// Its name in a team file, which is also that of its program.
    pub fn name(self) -> &'static str {
        match self {
            Self::Codex => "codex",
            Self::Claude => "claude",
            Self::Opencode => "opencode",
            Self::Mini => "mini",
        }
    }

    /// The kind of model whose API it is set up to speak.
    pub fn provider(self) -> Provider {
        match self {
            Self::Codex => Provider::Openai,
            Self::Claude => Provider::Anthropic,
            Self::Opencode | Self::Mini => Provider::Compatible,
        }
    }
}

/// How an outside agent is started.
#[derive(Clone, Debug)]
pub enum AgentProgram {
    Preset(Preset),
    Command(String),
}

impl AgentSpec {
    /// `name` is its key in `[agents]`.
    pub(super) fn build(name: &str, spec: &Self) -> Result<AgentProgram, TeamError> {
        match (spec.preset, &spec.command) {
            (Some(preset), None) => Ok(AgentProgram::Preset(preset)),
            (None, Some(line)) if is_runnable(line) => Ok(AgentProgram::Command(line.clone())),
            _ => Err(TeamError::new(
                &["agents", name],
                format!("[agents.{name}] needs one of `preset` and `command`"),
                format!("give exactly one; the presets are {}", text::list(Preset::ALL.map(Preset::name))),
            )),
        }
    }

    /// Its preset or its command, for a message.
    pub(super) fn program(&self) -> &str {
        self.preset.map(Preset::name).or(self.command.as_deref()).unwrap_or_default()
    }
}

impl TeamSpec {
    /// The name of the outside agent that a role holds, if it holds one.
    pub fn agent_name(&self, role: &str) -> Option<&String> {
        match &self.roles.get(role)?.tools.as_ref()?.agent {
            Setting::Limited(name) => Some(name),
            Setting::Switch(is_on) => self.agents.keys().next().filter(|_| *is_on),
        }
    }

    /// Sets the agent of a role that holds the `agent` tool, and checks that it can run there. Unless the grant names
    /// one, it is the team's only agent. The role's model must have been chosen.
    pub(super) fn choose_agent(&self, role: &str, grant: &mut Grant) -> Result<(), TeamError> {
        if !grant.holds(Tool::Agent) {
            return Ok(());
        }
        let error = |message: String, hint: String| TeamError::new(&["roles", role, "tools", "agent"], message, hint);
        if grant.agent.is_all() && self.agents.len() == 1 {
            grant.agent = Names::Only(self.agents.keys().cloned().collect());
        }
        let Some((name, agent)) = grant.agent.listed().first().and_then(|name| self.agents.get_key_value(name)) else {
            let name = grant.agent.listed().first().map_or("NAME", String::as_str);
            return Err(error(
                format!(
                    "the `agent` of `{role}` must name one of the team's [agents]: {}",
                    text::list(self.agents.keys())
                ),
                format!("add [agents.{}], with a `preset` or a `command`", text::one_line(name, 64)),
            ));
        };
        let Some(model) = grant.model.as_ref().and_then(|model| self.models.get(model)) else {
            let message = format!("the agent `{name}` uses its role's model, and `{role}` doesn't hold `model`");
            return Err(error(message, format!("add `model = true` under [roles.{role}.tools]")));
        };
        if grant.holds(Tool::Verdict) {
            let message =
                format!("`{role}` holds both `agent` and `verdict`, and no policy could pin an outside agent");
            return Err(error(message, "let a component that calls the model itself give the verdict".into()));
        }
        if let Some(kind) = self.sandbox.kind.filter(|kind| *kind != SandboxKind::Bubblewrap) {
            let message = format!("the agent `{name}` needs bubblewrap, and the team asks for {kind}");
            return Err(TeamError::new(&["sandbox", "kind"], message, "remove that line, and install bubblewrap"));
        }
        match agent.preset.zip(model.provider) {
            Some((preset, provider)) if preset.provider() != provider => {
                Err(wrong_kind_of_model(role, preset, provider))
            }
            _ => Ok(()),
        }
    }
}

fn wrong_kind_of_model(role: &str, preset: Preset, provider: Provider) -> TeamError {
    let wanted = preset.provider();
    let address =
        if wanted == Provider::Compatible || provider == Provider::Compatible { " --base-url URL" } else { "" };
    let others = Preset::ALL.into_iter().filter(|other| other.provider() == provider).map(Preset::name);
    TeamError::new(
        &[],
        format!("`{}` speaks {}, and the model of `{role}` speaks {}", preset.name(), wanted.api(), provider.api()),
        format!(
            "give it `--model {wanted}:NAME{address}`, or a [models.{role}] of that provider; this model would suit {}",
            text::list(others)
        ),
    )
}
