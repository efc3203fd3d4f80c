//! Signs a run's commits, and the statement that says how they came about (guarantee 12).

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use remit_core::consent::Consent;
use remit_core::journal::Anchor;
use remit_core::keys::SigningKey;
use remit_core::ledger::{CheckResult, FinalResults, HeadState, Landed};
use remit_core::policy::{Policy, Safeguards};
use remit_core::proof::{
    CheckRecord, CommitRecord, ConsentRecord, Envelope, PolicyRecord, RunRecord, Statement, Subject,
};
use remit_core::types::{Digest, ObjectId, json};
use remit_store::workspace::{CommitInfo, Delta};

use super::Gate;
use super::redact::Redactor;

/// What the gate needs to sign a run.
pub struct Signing {
    pub key: SigningKey,
    pub safeguards: Safeguards,
}

pub(super) struct Signed {
    /// The signed copy of the run's last commit.
    pub commit: ObjectId,
    pub envelope: String,
}

impl Gate {
    /// Signs the commits up to `last`, which is the head with its closing trailers.
    pub(super) async fn sign(
        &self,
        signing: Signing,
        last: ObjectId,
        head_state: &HeadState,
        results: &FinalResults,
        journal: Anchor,
    ) -> Result<Signed> {
        let Signing { key, mut safeguards } = signing;
        let (header, team) = (&self.header, &self.checker.team);
        let base = header.info.base;
        let commits = self.workspace().sign_commits(base, last, &key)?;
        // A change whose edit had landed already has no commit.
        let landings: Vec<_> = head_state.landed.iter().filter(|landed| !landed.paths.is_empty()).collect();
        ensure!(commits.len() == landings.len(), "the run has commits that its gate didn't make");
        let tip = commits.last().context("the run has no commit to sign")?;

        let redactor = Redactor::new(&team.spec, &self.checker.env)?;
        for model in safeguards.roles.values_mut().filter_map(|role| role.model.as_mut()) {
            model.name = redactor.redact(&model.name);
        }
        let tested = results.tested.clone().unwrap_or_default();
        let records = commits.iter().zip(landings).map(|(commit, landed)| self.commit_record(commit, landed));
        let record = RunRecord {
            run: header.info.run.clone(),
            remit: env!("CARGO_PKG_VERSION").to_owned(),
            rules: header.rules.into(),
            base,
            commits: records.collect::<Result<_>>()?,
            consents: consent_records(head_state.consents_to_publish()),
            checks: tested.checks.iter().map(|result| self.check_record(result, &redactor)).collect(),
            unopened: tested.unopened,
            team: Digest::of(json::value(&header.team).to_string()),
            policies: team.policies.iter().map(policy_record).collect(),
            safeguards,
            sandbox: self.checker.runner()?.sandbox.kind(),
            environment: self.checker.environment().await?,
            journal,
        };
        let subject = Subject::new(tip.id, tip.tree, &self.workspace().commit_content(tip.id)?);
        let envelope = Envelope::sign(&Statement::new(subject, record), &key)?;
        Ok(Signed { commit: tip.id, envelope: serde_json::to_string(&envelope)? })
    }

    fn commit_record(&self, commit: &CommitInfo, landed: &Landed) -> Result<CommitRecord> {
        let (author, approvals) = landed.participants.split_first().context("a landing names no author")?;
        Ok(CommitRecord {
            commit: commit.id,
            tree: commit.tree,
            edit: Delta::digest(&self.workspace().deltas_of(commit.id)?),
            message: Digest::of(&commit.message),
            author: author.clone(),
            approvals: approvals.to_vec(),
            consents: consent_records(&landed.consents),
        })
    }

    fn check_record(&self, result: &CheckResult, redactor: &Redactor) -> CheckRecord {
        let command = self.checker.team.checks.get(&result.name).map_or("", |check| &check.command);
        CheckRecord {
            name: result.name.clone(),
            command: redactor.redact(command),
            by_test: result.by_test,
            passed: result.passed,
            failed: result.failed,
            skipped: result.skipped,
            flaky: result.flaky.len(),
        }
    }
}

fn consent_records<'a>(consents: impl IntoIterator<Item = &'a Consent>) -> Vec<ConsentRecord> {
    let record = |given: &Consent| ConsentRecord { matter: given.shown.matter, by: given.by.clone() };
    BTreeSet::from_iter(consents.into_iter().map(record)).into_iter().collect()
}

fn policy_record(policy: &Policy) -> PolicyRecord {
    let name = Path::new(policy.name()).file_name().unwrap_or_default().to_string_lossy().into_owned();
    PolicyRecord { name, digest: policy.digest() }
}
