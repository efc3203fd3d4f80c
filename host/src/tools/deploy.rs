//! `deploy`: one of the team's deploy commands, on a head that is approved, landed and green.

use super::bindings::wit::deploy;
use super::bindings::wit::types::CommandOutput;
use super::{Agent, Reply};
use crate::ledger::{Closing, Request};
use crate::types::{Refusal, text};

const CALL: &str = "deploy.deploy";

impl deploy::Host for Agent {
    async fn deploy(&mut self, name: String) -> Reply<CommandOutput> {
        let duty = &*self.duty()?;
        let (gate, team) = (&duty.shared.gate, duty.shared.team());
        let Some(spec) = team.complete.deploys.get(&name).filter(|_| duty.grant.deploy.allows(&name)) else {
            let message =
                format!("`{}` is not in the `deploy` grant under [roles.{}.tools]", text::clip(&name, 80), duty.role());
            return duty.refuse(CALL, Refusal::denied(message)).await;
        };
        let closing: Closing = duty.ask(Request::Head).await??;
        let examine = async {
            if closing.landed.is_empty() {
                return Err(Refusal::denied("nothing has landed, so there is nothing to deploy").into());
            }
            let closing = closing.clone();
            let found = duty.shared.at_the_gate(|gate| Box::pin(async move { gate.examine(&closing).await })).await;
            Ok(found.map(drop).map_err(|fault| Refusal::denied(format!("the head is not green: {fault}")))?)
        };
        if let Err(refusal) = duty.call("deploy.examine", &name, closing.head, examine).await? {
            return Ok(Err(refusal.into()));
        }
        let what = format!("deploy {} with `{name}`", closing.head.short());
        if let Err(refusal) = duty.permission(spec.ask.as_ref(), &what).await? {
            return duty.refuse(CALL, refusal).await;
        }
        let act = async {
            let tree = duty.workspace().tree_of(closing.head)?;
            let keys: Vec<_> = team.spec.key_variables().collect();
            let mut outcome = gate.acceptance.runner()?.deploy(tree, spec, &keys).await?;
            outcome.text = duty.shared.services.secrets.blank(&outcome.text);
            duty.output(&name, tree, &outcome)
        };
        Ok(duty.once(CALL, &name, &what, (&name, closing.head), act).await?.map_err(Into::into))
    }
}
