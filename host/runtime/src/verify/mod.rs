//! Verifies that a branch is an unbroken chain of signed runs, from nothing but a clone and public keys.

mod diagnose;
mod fault;

use anyhow::{Context, Result};
pub use fault::Fault;
use remit_core::keys::{PublicKey, Purpose};
use remit_core::policy::{Policies, Policy};
use remit_core::proof::{AllowedSigners, Envelope, EnvelopeError, RunRecord, Statement, Subject};
use remit_core::team::Approver;
use remit_core::types::ObjectId;
use remit_store::workspace::{BranchReader, Checkout, CommitInfo, Delta};

/// What was found out about a branch.
pub struct Verification {
    pub head: ObjectId,
    pub base: ObjectId,
    /// Where the branch leaves the base. It is not `base` if that has moved on since.
    pub fork_point: Option<ObjectId>,
    /// The runs that were verified, oldest first. If there is a refusal, these are the ones before it.
    pub runs: Vec<VerifiedRun>,
    pub refusal: Option<Refusal>,
}

pub struct VerifiedRun {
    pub record: RunRecord,
    /// The fingerprint of the key that signed its statement.
    pub signer: String,
    /// The title of each of its commits.
    pub titles: Vec<String>,
}

/// The first commit that is not verified.
pub struct Refusal {
    pub commit: ObjectId,
    pub title: String,
    /// At least one. A commit that was rewritten and given a copy of its old note has two.
    pub faults: Vec<Fault>,
}

impl Refusal {
    fn of(commit: &CommitInfo, fault: Fault) -> Self {
        Self { commit: commit.id, title: commit.title().to_owned(), faults: vec![fault] }
    }
}

struct Verifier<'a> {
    branch: BranchReader<'a>,
    keys: &'a AllowedSigners,
    policies: &'a Policies,
}

/// Verifies the commits that `head` has and `base` lacks. An error means that the repository couldn't be read.
pub fn verify(
    checkout: &Checkout,
    head: ObjectId,
    base: ObjectId,
    keys: &AllowedSigners,
    policies: &Policies,
) -> Result<Verification> {
    let verifier = Verifier { branch: BranchReader::new(checkout)?, keys, policies };
    let commits = verifier.branch.commits_since(base, head)?;
    let fork_point = commits.first().and_then(|first| first.parents.first().copied());
    let mut verification = Verification { head, base, fork_point, runs: Vec::new(), refusal: None };
    let Some(first) = commits.first() else {
        verification.refusal = Some(Refusal { commit: head, title: String::new(), faults: vec![Fault::NoCommits] });
        return Ok(verification);
    };
    if fork_point.is_none() {
        let fault = if verifier.branch.is_shallow() { Fault::Shallow } else { Fault::Unrelated };
        verification.refusal = Some(Refusal::of(first, fault));
        return Ok(verification);
    }
    let mut rest = &commits[..];
    while !rest.is_empty() && verification.refusal.is_none() {
        match verifier.verify_next_run(rest)? {
            Ok(run) => {
                rest = &rest[run.titles.len()..];
                verification.runs.push(run);
            }
            Err(refusal) => verification.refusal = Some(refusal),
        }
    }
    Ok(verification)
}

impl Verifier<'_> {
    /// Verifies the run that `commits` start with. It ends at the first commit that has a note.
    fn verify_next_run(&self, commits: &[CommitInfo]) -> Result<Result<VerifiedRun, Refusal>> {
        let Some(last) = commits.iter().position(|commit| self.branch.has_note(commit.id)) else {
            return self.diagnose(commits).map(Err);
        };
        let own = &commits[..=last];
        let (record, signer) = match self.own_statement(&own[last])? {
            Ok((statement, signer)) if is_exactly(&statement.predicate, own) => (statement.predicate, signer),
            _ => return self.diagnose(commits).map(Err),
        };
        for commit in own {
            if let Err(fault) = self.check_signature(commit) {
                return Ok(Err(Refusal::of(commit, fault)));
            }
        }
        for policy in self.policies.iter() {
            if let Some(refusal) = self.check_policy(policy, &record, own)? {
                return Ok(Err(refusal));
            }
        }
        Ok(Ok(VerifiedRun { record, signer, titles: own.iter().map(|commit| commit.title().to_owned()).collect() }))
    }

    /// Opens the note on `commit` with the keys that were valid at `time`. Also returns its signer's fingerprint.
    fn open_note(&self, commit: ObjectId, time: i64) -> Result<Result<(Statement, String), EnvelopeError>> {
        let Some(note) = self.branch.note(commit)? else {
            return Ok(Err(EnvelopeError::Damaged("it is over the limit of 64 MiB".into())));
        };
        let keys = self.keys.keys(Purpose::Commit.namespace(), time);
        Ok(Envelope::open(&note, &keys).map(|(statement, key)| (statement, key.fingerprint())))
    }

    /// Opens a commit's note, which must be about that very commit.
    fn own_statement(&self, commit: &CommitInfo) -> Result<Result<(Statement, String), Fault>> {
        let subject = Subject::new(commit.id, commit.tree, &self.branch.content(commit.id)?);
        Ok(match self.open_note(commit.id, commit.time)? {
            Ok((statement, _)) if statement.subject[0] != subject => {
                Err(Fault::CopiedNote { subject: statement.subject[0].digest.git_commit })
            }
            opened => opened.map_err(Fault::BadNote),
        })
    }

    fn check_signature(&self, commit: &CommitInfo) -> Result<(), Fault> {
        let (signature, content) = self.branch.signature(commit.id).ok_or(Fault::Unsigned)?;
        let key = PublicKey::that_signed(Purpose::Commit, &content, &signature).ok_or(Fault::Unsigned)?;
        if !self.keys.keys(Purpose::Commit.namespace(), commit.time).contains(&&key) {
            return Err(Fault::OtherKey { fingerprint: key.fingerprint() });
        }
        Ok(())
    }

    /// The run must have been held to at least this policy. Its approvals are then checked against the commits' own
    /// paths too, so that a fault in the signing host can't hide a missing one.
    fn check_policy(&self, policy: &Policy, record: &RunRecord, commits: &[CommitInfo]) -> Result<Option<Refusal>> {
        if let Err(violation) = policy.check(&record.safeguards) {
            let place = policy.place_of(&violation.key);
            let fault = Fault::WeakerPolicy { run: record.run.clone(), place, how: violation.message };
            return Ok(Some(Refusal::of(commits.first().context("a run has no commits")?, fault)));
        }
        if policy.requirements().is_empty() {
            return Ok(None);
        }
        for (commit, recorded) in commits.iter().zip(&record.commits) {
            let paths: Vec<_> = self.branch.deltas_of(commit.id)?.iter().map(Delta::name).collect();
            let given: Vec<Approver> =
                recorded.approvals.iter().map(|approval| approval.name.as_str().into()).collect();
            for (index, entry) in policy.requirements().iter().enumerate().filter(|(_, entry)| entry.applies_to(&paths))
            {
                let is_missing = |wanted: &&Approver| !given.iter().any(|one| wanted.is_met_by(one));
                if let Some(approver) = entry.spec.approvals.iter().find(is_missing) {
                    let place = policy.place_of(&["require", &index.to_string(), "approvals"]);
                    return Ok(Some(Refusal::of(commit, Fault::NotApproved { approver: approver.to_string(), place })));
                }
            }
        }
        Ok(None)
    }
}

/// Whether these commits are all of the run's, in its order, and on its base.
fn is_exactly(record: &RunRecord, commits: &[CommitInfo]) -> bool {
    let parents = std::iter::once(record.base).chain(record.commits.iter().map(|recorded| recorded.commit));
    record.commits.len() == commits.len()
        && commits.iter().zip(&record.commits).zip(parents).all(|((commit, recorded), parent)| {
            commit.id == recorded.commit && commit.tree == recorded.tree && commit.parents == [parent]
        })
}
