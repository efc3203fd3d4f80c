//! `merge`: asks the gate to land a change.

use remit_core::contract::RefusalForAsker;
use remit_core::ledger::{Landing, Request};
use remit_core::types::json;

use super::bindings::wit::merge;
use super::{Agent, Reply};

impl merge::Host for Agent {
    async fn land(&mut self, task: String) -> Reply<merge::Landing> {
        let landing = self.context()?.ask_ledger(Request::Land { task }).await?;
        Ok(landing.map(to_wit_landing).map_err(Into::into))
    }
}

fn to_wit_landing(landing: Landing) -> merge::Landing {
    match landing {
        Landing::Landed(commit) => merge::Landing::Landed(commit.to_string()),
        Landing::Refused(refused) => {
            let detail = json::value(RefusalForAsker { reason: refused.reason, detail: refused.detail }).to_string();
            merge::Landing::Refused(merge::Refusal { check: refused.check.name().to_owned(), detail })
        }
    }
}
