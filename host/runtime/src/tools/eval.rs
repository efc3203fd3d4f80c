//! `eval`: shows a verifier its subject's change, and runs the host's checks on that change.

use anyhow::Result;
use remit_core::contract::VerifierCheckDetail;
use remit_core::ledger::Subject;
use remit_core::types::{Refusal, json};

use super::bindings::wit::eval::{self, Check};
use super::context::AgentContext;
use super::{Agent, Reply};
use crate::gate::touch_points;

const MAX_DIFF_BYTES: usize = 4 << 20;

impl eval::Host for Agent {
    async fn diff(&mut self) -> Reply<String> {
        let context = &*self.context()?;
        let work = async {
            let (before, after) = context.workspace().trees_before_and_after(context.subject()?.change.commit)?;
            let patch = context.workspace().patch(before, after)?;
            if patch.len() > MAX_DIFF_BYTES {
                return Err(Refusal::DiffTooLarge.into());
            }
            Ok(String::from_utf8_lossy(&patch).into_owned())
        };
        Ok(context.call("eval.diff", "", (), work).await?.map_err(Into::into))
    }

    async fn touch_points(&mut self) -> Reply<String> {
        let context = &*self.context()?;
        let work = async {
            let Subject { change, head_state, .. } = context.subject()?.clone();
            let mut points = context
                .workspace()
                .off_thread(move |workspace| touch_points(workspace, &change, head_state.head, &head_state.landed))
                .await?;
            points.retain(|point| point.paths.iter().all(|path| context.grant.readable.allows(path)));
            Ok(json::value(points).to_string())
        };
        Ok(context.call("eval.touch-points", "", (), work).await?.map_err(Into::into))
    }

    async fn run_checks(&mut self) -> Reply<Vec<Check>> {
        let context = &*self.context()?;
        Ok(context.call("eval.run-checks", "", (), context.run_checks()).await?.map_err(Into::into))
    }
}

impl AgentContext {
    fn subject(&self) -> Result<&Subject, Refusal> {
        self.assignment.subject.as_ref().ok_or(Refusal::NoChangeToJudge)
    }

    /// Runs the checks on the same tree that the gate would check, so that the gate can reuse the results.
    async fn run_checks(&self) -> Result<Vec<Check>> {
        let Subject { change, author, reproduction, assumptions, head_state } = self.subject()?;
        let merged = self.workspace().merge(change.base, change.commit, head_state.head)?;
        if !merged.conflicts.is_empty() {
            return Err(Refusal::MergeConflict { paths: merged.conflicts }.into());
        }
        let head = self.workspace().tree_of(head_state.head)?;
        let author = author.clone();
        let paths = change.paths.clone();
        let reproduction = *reproduction;
        let verdicts = self
            .run
            .spawn_and_wait(move |run| {
                Box::pin(async move { run.gate.judge(&author, head, merged.tree, &paths, reproduction).await })
            })
            .await;

        let gate = &self.run.gate;
        let mut changed = gate.changed_files(merged.tree)?;
        changed.retain(|path| change.paths.contains(path));
        let tested = gate.tested(&verdicts, &changed, assumptions.clone())?;

        let mut checks = Vec::new();
        for verdict in &verdicts {
            let output = self.command_output(&verdict.name, verdict.tree, &verdict.outcome)?;
            let detail = VerifierCheckDetail {
                check: verdict.detail(),
                unopened: tested.unopened.clone(),
                assumptions: tested.assumptions.clone(),
            };
            checks.push(Check {
                name: verdict.name.clone(),
                passed: verdict.regressions.is_empty(),
                detail: json::value(detail).to_string(),
                output,
            });
        }
        Ok(checks)
    }
}
