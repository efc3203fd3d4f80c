//! `deploy`: runs one of the team's deploy commands on the head, once a change has landed and the checks pass.

use remit_core::ledger::{HeadState, Request};
use remit_core::types::Refusal;

use super::bindings::wit::deploy;
use super::bindings::wit::types::CommandOutput;
use super::context::AgentContext;
use super::{Agent, Reply};

const CALL: &str = "deploy.deploy";

impl deploy::Host for Agent {
    async fn deploy(&mut self, name: String) -> Reply<CommandOutput> {
        let context = &*self.context()?;
        let team = &context.run.team;
        let Some(spec) = team.spec_with_defaults.deploys.get(&name).filter(|_| context.grant.deploy.allows(&name))
        else {
            return context.refuse(CALL, Refusal::DeployNotGranted { name, role: context.role().to_owned() }).await;
        };
        let head_state: HeadState = context.ask_ledger(Request::Head).await??;
        let head = head_state.head;
        if let Err(refusal) = context.call("deploy.examine", &name, head, context.check_deployable(head_state)).await? {
            return Ok(Err(refusal.into()));
        }

        let action = format!("deploy {} with `{name}`", head.short());
        if let Err(refusal) = context.ask_permission(CALL, spec.ask.as_ref(), &action).await? {
            return Ok(Err(refusal.into()));
        }

        let work = async {
            let tree = context.workspace().tree_of(head)?;
            let key_variables: Vec<_> = team.spec.key_variables().collect();
            let mut result = context.run.checker.runner()?.deploy(tree, spec, &key_variables).await?;
            result.text = context.run.services.secrets.redact(&result.text);
            context.command_output(&name, tree, &result)
        };
        let output = context.call_at_most_once(CALL, &name, &action, (&name, head), work).await?;
        Ok(output.map_err(Into::into))
    }
}

impl AgentContext {
    /// Refuses a head on which nothing has landed, or on which the checks don't pass.
    async fn check_deployable(&self, head_state: HeadState) -> anyhow::Result<()> {
        if head_state.landed.is_empty() {
            return Err(Refusal::NothingToDeploy.into());
        }
        let checked =
            self.run.spawn_and_wait(|run| Box::pin(async move { run.gate.check_head(&head_state).await })).await;
        match checked {
            Ok(_) => Ok(()),
            Err(reason) => Err(Refusal::HeadNotGreen { reason: Box::new(reason.into()) }.into()),
        }
    }
}
