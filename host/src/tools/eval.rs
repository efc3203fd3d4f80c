//! `eval`: the subject's change, and the host's own checks on it.

use anyhow::Result;
use serde_json::json;

use super::bindings::wit::eval::{self, Check};
use super::duty::Duty;
use super::{Agent, Reply};
use crate::gate::touch_points;
use crate::ledger::Subject;
use crate::types::{Refusal, text};

const MAX_DIFF_BYTES: usize = 4 << 20;

impl eval::Host for Agent {
    async fn diff(&mut self) -> Reply<String> {
        let duty = &*self.duty()?;
        let act = async {
            let (before, after) = duty.workspace().sides(duty.subject()?.change.commit)?;
            let patch = duty.workspace().patch(before, after)?;
            if patch.len() > MAX_DIFF_BYTES {
                return Err(
                    Refusal::too_large("the diff is over 4 MiB; open its `diff_uri` by lines, or reject it").into()
                );
            }
            Ok(String::from_utf8_lossy(&patch).into_owned())
        };
        Ok(duty.call("eval.diff", "", (), act).await?.map_err(Into::into))
    }

    async fn touch_points(&mut self) -> Reply<String> {
        let duty = &*self.duty()?;
        let act = async {
            let Subject { change, closing, .. } = duty.subject()?.clone();
            let mut points = duty
                .workspace()
                .off_thread(move |workspace| touch_points(workspace, &change, closing.head, &closing.landed))
                .await?;
            points.retain(|point| point.paths.iter().all(|path| duty.grant.sight.covers(path)));
            Ok(json!(points).to_string())
        };
        Ok(duty.call("eval.touch-points", "", (), act).await?.map_err(Into::into))
    }

    async fn run_checks(&mut self) -> Reply<Vec<Check>> {
        let duty = &*self.duty()?;
        Ok(duty.call("eval.run-checks", "", (), duty.run_checks()).await?.map_err(Into::into))
    }
}

impl Duty {
    fn subject(&self) -> Result<&Subject, Refusal> {
        self.assignment.subject.as_ref().ok_or_else(|| Refusal::not_found("this task has no change to judge"))
    }

    /// On the tree that the gate would check, so the gate need not run them again.
    async fn run_checks(&self) -> Result<Vec<Check>> {
        let Subject { change, author, reproduction, assumptions, closing } = self.subject()?;
        let merged = self.workspace().merge(change.base, change.commit, closing.head)?;
        if !merged.conflicts.is_empty() {
            let message = format!("the change conflicts with what has landed, in {}", text::list(&merged.conflicts));
            return Err(Refusal::conflict(message).with(json!({ "paths": merged.conflicts })).into());
        }
        let head = self.workspace().tree_of(closing.head)?;
        let gate = &self.shared.gate;
        let (author, paths, reproduction) = (author.clone(), change.paths.clone(), *reproduction);
        let judged = self
            .shared
            .at_the_gate(move |gate| {
                Box::pin(async move { gate.judge(&author, head, merged.tree, &paths, reproduction).await })
            })
            .await;
        let mut changed = gate.changed_files(merged.tree)?;
        changed.retain(|path| change.paths.contains(path));
        let tested = gate.tested(&judged, &changed, assumptions.clone())?;
        let check = |judged: &crate::gate::Judged| {
            let output = self.output(&judged.name, judged.tree, &judged.outcome)?;
            let mut detail = judged.detail();
            (detail["unopened"], detail["assumptions"]) = (json!(tested.unopened), json!(tested.assumptions));
            Ok(Check {
                name: judged.name.clone(),
                passed: judged.faults.is_empty(),
                detail: detail.to_string(),
                output,
            })
        };
        judged.iter().map(check).collect()
    }
}
