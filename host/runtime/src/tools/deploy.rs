//! `deploy`: one of the team's deploy commands, on a head that is approved, landed and green.

use remit_core::ledger::{HeadState, Request};
use remit_core::types::Refusal;

use super::bindings::wit::deploy;
use super::bindings::wit::types::CommandOutput;
use super::{Agent, Reply};

const CALL: &str = "deploy.deploy";

impl deploy::Host for Agent {
    async fn deploy(&mut self, name: String) -> Reply<CommandOutput> {
        let context = &*self.context()?;
        let team = &context.run.team;
        let Some(spec) = team.complete.deploys.get(&name).filter(|_| context.grant.deploy.allows(&name)) else {
            return context.refuse(CALL, Refusal::DeployNotGranted { name, role: context.role().to_owned() }).await;
        };
        let head_state: HeadState = context.ask(Request::Head).await??;
        let examine = async {
            if head_state.landed.is_empty() {
                return Err(Refusal::NothingToDeploy.into());
            }
            let head_state = head_state.clone();
            let found =
                context.run.in_own_task(|run| Box::pin(async move { run.gate.examine(&head_state).await })).await;
            Ok(found.map(drop).map_err(|reason| Refusal::HeadNotGreen { reason: Box::new(reason) })?)
        };
        if let Err(refusal) = context.call("deploy.examine", &name, head_state.head, examine).await? {
            return Ok(Err(refusal.into()));
        }
        let what = format!("deploy {} with `{name}`", head_state.head.short());
        if let Err(error) = context.permission(CALL, spec.ask.as_ref(), &what).await? {
            return Ok(Err(error.into()));
        }
        let act = async {
            let tree = context.workspace().tree_of(head_state.head)?;
            let keys: Vec<_> = team.spec.key_variables().collect();
            let mut outcome = context.run.checker.runner()?.deploy(tree, spec, &keys).await?;
            outcome.text = context.run.services.secrets.redact(&outcome.text);
            context.output(&name, tree, &outcome)
        };
        Ok(context.once(CALL, &name, &what, (&name, head_state.head), act).await?.map_err(Into::into))
    }
}
