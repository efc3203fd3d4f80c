//! How each known agent is started, and pointed at the proxy.

use remit_core::team::{AgentProgram, Model, Preset};
use remit_core::types::Provider;
use remit_services::model::proxy;
use serde_json::json;

use crate::sandbox::Variables;

/// What an agent sends in place of a key, because clients won't start without one. The proxy ignores it.
const PLACEHOLDER_KEY: &str = "remit-adds-the-key";

fn origin() -> String {
    format!("http://127.0.0.1:{}", proxy::PORT)
}

pub fn install_command(preset: Preset) -> &'static str {
    match preset {
        Preset::Codex => "npm install -g @openai/codex",
        Preset::Claude => "npm install -g @anthropic-ai/claude-code",
        Preset::Opencode => "npm install -g opencode-ai",
        Preset::Mini => "pipx install mini-swe-agent",
    }
}

/// The rest of the agent's shell command. The model's name and the task reach it only through variables and files.
///
/// Each agent's own sandbox and prompts for permission are off. Remit's sandbox is the boundary, and theirs can't start
/// inside it.
pub fn arguments(preset: Preset) -> &'static str {
    match preset {
        Preset::Codex => concat!(
            r#"exec --skip-git-repo-check --ephemeral --dangerously-bypass-approvals-and-sandbox --model="$REMIT_MODEL" "#,
            r#"-c model_provider=remit -c model_providers.remit.name=Remit -c model_providers.remit.wire_api=responses "#,
            r#"-c model_providers.remit.base_url="$OPENAI_BASE_URL" -c model_providers.remit.env_key=OPENAI_API_KEY "#,
            r#"-c check_for_update_on_startup=false -c analytics.enabled=false -c web_search=disabled "#,
            r#"-c features.multi_agent=false -c features.unbounded_connection_retries=false - < "$REMIT_BRIEF""#,
        ),
        Preset::Claude => concat!(
            r#"--print --bare --model="$REMIT_MODEL" --permission-mode dontAsk --allowedTools Bash,Edit,Read "#,
            r#"--strict-mcp-config --no-session-persistence < "$REMIT_BRIEF""#,
        ),
        // With a title, it makes no call to get one.
        Preset::Opencode => r#"run --title Remit --model="remit/$REMIT_MODEL" < "$REMIT_BRIEF""#,
        Preset::Mini => r#"--yolo --exit-immediately --cost-limit 0 -c mini.yaml -c "${REMIT_BRIEF%/*}/task.yaml""#,
    }
}

/// The files that the agent needs beside its brief, each with its text.
pub fn files(program: &AgentProgram, model: &Model, brief: &str) -> Vec<(&'static str, String)> {
    match program {
        // A task may be too long for an argument. JSON is YAML too.
        AgentProgram::Preset(Preset::Mini) => {
            let settings =
                json!({ "run": { "task": brief }, "model": { "model_name": format!("openai/{}", model.name) } });
            vec![("task.yaml", settings.to_string())]
        }
        _ => Vec::new(),
    }
}

/// The variables that lead the agent to its model. Every agent gets those that the vendors' own clients read.
pub fn variables(program: &AgentProgram, model: &Model, has_ripgrep: bool) -> Variables {
    let with_version = format!("{}/v1", origin());
    let provider = model.provider.to_string();
    let mut variables = vec![
        ("REMIT_MODEL", model.name.clone()),
        ("REMIT_PROVIDER", provider),
        ("REMIT_BASE_URL", with_version.clone()),
    ];
    variables.extend(match model.provider {
        Provider::Anthropic => [("ANTHROPIC_BASE_URL", origin()), ("ANTHROPIC_API_KEY", PLACEHOLDER_KEY.into())],
        _ => [("OPENAI_BASE_URL", with_version.clone()), ("OPENAI_API_KEY", PLACEHOLDER_KEY.into())],
    });
    let switches: &[&str] = match program {
        AgentProgram::Command(_) | AgentProgram::Preset(Preset::Codex) => &[],
        AgentProgram::Preset(Preset::Claude) => &[
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
            "DISABLE_TELEMETRY",
            "DISABLE_ERROR_REPORTING",
            "DISABLE_AUTOUPDATER",
        ],
        AgentProgram::Preset(Preset::Opencode) => {
            let options = json!({ "baseURL": with_version, "apiKey": PLACEHOLDER_KEY });
            let server =
                json!({ "npm": "@ai-sdk/openai-compatible", "options": options, "models": { &model.name: {} } });
            // It is offered no tool that would only fail here.
            let search = if has_ripgrep { "allow" } else { "deny" };
            let permission = json!({
                "*": "allow", "webfetch": "deny", "websearch": "deny", "question": "deny", "grep": search, "glob": search,
            });
            let settings = json!({ "provider": { "remit": server }, "permission": permission, "snapshot": false });
            variables.push(("OPENCODE_CONFIG_CONTENT", settings.to_string()));
            &[
                "OPENCODE_DISABLE_AUTOUPDATE",
                "OPENCODE_DISABLE_MODELS_FETCH",
                "OPENCODE_DISABLE_DEFAULT_PLUGINS",
                "OPENCODE_DISABLE_LSP_DOWNLOAD",
            ]
        }
        AgentProgram::Preset(Preset::Mini) => {
            variables.extend([
                ("MSWEA_COST_TRACKING", "ignore_errors".into()),
                ("LITELLM_LOCAL_MODEL_COST_MAP", "True".into()),
            ]);
            &["MSWEA_CONFIGURED", "MSWEA_SILENT_STARTUP"]
        }
    };
    variables.extend(switches.iter().map(|name| (*name, "1".to_owned())));
    variables.into_iter().map(|(name, value)| (name.to_owned(), value.into())).collect()
}
