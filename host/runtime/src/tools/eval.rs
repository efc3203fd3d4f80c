//! `eval`: shows a verifier its subject's change, and runs the host's checks on that change.

use std::sync::Arc;

use anyhow::Result;
use remit_core::contract::VerifierCheckDetail;
use remit_core::ledger::{ConsentAnswer, Subject};
use remit_core::types::{Reason, Refusal, json};
use remit_store::workspace::{DiffLine, FileDiff};

use super::bindings::wit::eval::{self, ChangedFile, Check, Hunk, Line};
use super::context::AgentContext;
use super::{Agent, Reply};
use crate::gate::{Candidate, Judgement, touch_points};

const MAX_DIFF_BYTES: usize = 4 << 20;

impl eval::Host for Agent {
    async fn diff(&mut self) -> Reply<String> {
        let context = &*self.context()?;
        let work = async {
            let (before, after) = context.workspace().trees_before_and_after(context.subject()?.change.commit)?;
            let patch = context.workspace().readable_patch(before, after)?;
            if patch.len() > MAX_DIFF_BYTES {
                return Err(Refusal::DiffTooLarge.into());
            }
            Ok(String::from_utf8_lossy(&patch).into_owned())
        };
        Ok(context.call("eval.diff", "", (), work).await?.map_err(Into::into))
    }

    async fn hunks(&mut self) -> Reply<Vec<ChangedFile>> {
        let context = &*self.context()?;
        let work = async {
            let (before, after) = context.workspace().trees_before_and_after(context.subject()?.change.commit)?;
            let files = context.workspace().readable_hunks(before, after)?;
            let lines = files.iter().flat_map(|file| file.hunks.iter().flatten());
            if lines.map(|line| line.text.len() + 2).sum::<usize>() > MAX_DIFF_BYTES {
                return Err(Refusal::DiffTooLarge.into());
            }
            Ok(files.into_iter().map(to_wit_file).collect())
        };
        Ok(context.call("eval.hunks", "", (), work).await?.map_err(Into::into))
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
        let consent = context.consent_to_install().await?;
        Ok(context.call("eval.run-checks", "", (), context.run_checks(consent)).await?.map_err(Into::into))
    }
}

fn to_wit_file(FileDiff { old_path, new_path, hunks }: FileDiff) -> ChangedFile {
    let to_wit_line = |DiffLine { old_number, new_number, text }| Line { old_number, new_number, text };
    let hunks = hunks.into_iter().map(|lines| Hunk { lines: lines.into_iter().map(to_wit_line).collect() }).collect();
    ChangedFile { old_path, new_path, hunks }
}

impl AgentContext {
    fn subject(&self) -> Result<&Subject, Refusal> {
        self.assignment.subject.as_deref().ok_or(Refusal::NoChangeToJudge)
    }

    /// The subject's change merged with the head: the same tree that the gate would check, so that the gate can reuse
    /// the results.
    fn candidate(&self) -> Result<Candidate> {
        let Subject { change, author, reproduction, head_state, .. } = self.subject()?;
        let merged = self.workspace().merge(change.base, change.commit, head_state.head)?;
        if !merged.conflicts.is_empty() {
            return Err(Refusal::MergeConflict { paths: merged.conflicts }.into());
        }
        Ok(Candidate {
            author: author.clone(),
            digest: change.digest,
            head_state: head_state.clone(),
            merged: merged.tree,
            reproduction: *reproduction,
        })
    }

    async fn judge(&self, candidate: Candidate, may_install: bool) -> Judgement {
        self.run
            .spawn_and_wait(move |run| {
                Box::pin(
                    async move { run.gate.judge(&candidate, run.gate.review_files(&candidate)?, may_install).await },
                )
            })
            .await
    }

    /// Finds out whether the change may be checked in an environment of its own. Its owner is asked now only if the
    /// checks can't pass without that. Otherwise the gate asks later, about everything at once.
    async fn consent_to_install(&self) -> wasmtime::Result<ConsentAnswer> {
        if !self.run.checker.can_install_changes() {
            return Ok(ConsentAnswer::Missing);
        }
        let inputs = async { Ok(self.run.gate.review_files(&self.candidate()?)?.request_for_inputs()) };
        let Some(request) = self.call("eval.inputs", "", (), inputs).await?.ok().filter(|request| !request.is_empty())
        else {
            return Ok(ConsentAnswer::Missing);
        };
        if let given @ ConsentAnswer::Given = self.consent_to(request, None, false).await? {
            return Ok(given);
        }
        let needed = async {
            let candidate = self.candidate()?;
            let digest = candidate.digest;
            let judgement = self.judge(candidate, false).await;
            Ok(judgement.needs_install_first().then(|| judgement.files.request_for_files(digest)))
        };
        let diff = self.assignment.brief.context.task.subject.as_ref().and_then(|subject| subject.diff_uri.clone());
        match self.call("eval.needs-install", "", (), needed).await? {
            Ok(Some(request)) => self.consent_to(request, diff, true).await,
            _ => Ok(ConsentAnswer::Missing),
        }
    }

    async fn run_checks(&self, consent: ConsentAnswer) -> Result<Vec<Check>> {
        let Subject { change, assumptions, head_state, .. } = self.subject()?;
        let candidate = self.candidate()?;
        let judgement = Arc::new(self.judge(candidate.clone(), matches!(consent, ConsentAnswer::Given)).await);

        let gate = &self.run.gate;
        let mut changed = gate.changed_files(candidate.merged)?;
        changed.retain(|path| change.paths.contains(path));
        let mut assumptions = [assumptions.clone(), judgement.assumptions.clone()].concat();
        if judgement.awaits_install {
            assumptions.push("The checks ran with the dependencies as they were. The gate runs them again once the change's own have consent.".to_owned());
        }
        let tested = gate.tested(&judgement.verdicts, &changed, assumptions)?;
        let needs_consent = gate.request_for(&candidate, &judgement).without(&head_state.consents).matters;

        // These keep the change from landing whatever its checks say, so each check reports them.
        let mut objections = Vec::new();
        if !judgement.files.stale_locks.is_empty() {
            objections.push(Reason::StaleLock { paths: judgement.files.stale_locks.clone() }.to_string());
        }
        if let ConsentAnswer::Refused(reason) = consent {
            objections.push(reason.to_string());
        }

        let mut checks = Vec::new();
        for (index, verdict) in judgement.verdicts.iter().enumerate() {
            let (candidate, judgement) = (candidate.clone(), judgement.clone());
            let new_tests = self
                .run
                .spawn_and_wait(move |run| {
                    Box::pin(
                        async move { run.gate.new_tests(&candidate, &judgement, &judgement.verdicts[index]).await },
                    )
                })
                .await;
            let mut check = verdict.detail();
            check.faults.splice(..0, objections.clone());
            let passed = check.faults.is_empty();
            let detail = VerifierCheckDetail {
                check,
                unopened: tested.unopened.clone(),
                assumptions: tested.assumptions.clone(),
                new_tests,
                needs_consent: needs_consent.clone(),
                allowed: self.run.header.info.allowed.clone(),
            };
            let output = self.command_output(&verdict.name, verdict.tree, &verdict.outcome)?;
            checks.push(Check { name: verdict.name.clone(), passed, detail: json::value(detail).to_string(), output });
        }
        Ok(checks)
    }
}
