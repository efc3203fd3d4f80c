//! `remit role score`: has verifiers judge changes that are known to be right or wrong, and counts their mistakes.

use remit_core::ledger::Verdict;
use remit_runtime::Host;
use serde::Serialize;

use super::cases::{Candidate, Case, Decision, RealModel};

/// What a verifier made of one case.
#[derive(Serialize)]
pub struct Judged {
    pub result: Outcome,
    pub reason: String,
    pub tokens: u64,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    Approved,
    Rejected,
    /// The verifier declined, gave up, crashed or asked a person.
    NoVerdict,
    /// The case could not be set up, which is not the verifier's fault.
    NotRun,
}

impl std::fmt::Display for Outcome {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(match self {
            Self::Approved => "approved",
            Self::Rejected => "rejected",
            Self::NoVerdict => "no verdict",
            Self::NotRun => "not run",
        })
    }
}

/// One case, and what each verifier made of it.
#[derive(Serialize)]
pub struct Scored {
    pub name: String,
    pub is_builtin: bool,
    pub expected: Decision,
    pub labelled_by: Option<String>,
    pub why: Option<String>,
    /// In the order of the verifiers.
    pub verifiers: Vec<Judged>,
}

impl Scored {
    /// A case counts only if it could be run for every verifier.
    pub fn was_run(&self) -> bool {
        self.verifiers.iter().all(|judged| judged.result != Outcome::NotRun)
    }

    /// Whether the verifiers disagree.
    pub fn differs(&self) -> bool {
        self.verifiers.windows(2).any(|pair| pair[0].result != pair[1].result)
    }

    pub fn is_mistake(&self, judged: &Judged) -> bool {
        judged.result != if self.expected == Decision::Approved { Outcome::Approved } else { Outcome::Rejected }
    }
}

/// One verifier's results on some cases.
#[derive(Default, Serialize)]
pub struct Tally {
    pub right: usize,
    pub wrong: usize,
    pub false_approvals: usize,
    pub false_rejections: usize,
    pub no_verdict: usize,
    pub tokens: u64,
}

impl Tally {
    /// Counts the results of the verifier at `index`.
    pub fn of<'a>(cases: impl IntoIterator<Item = &'a Scored>, index: usize) -> Self {
        let mut tally = Self::default();
        for case in cases.into_iter().filter(|case| case.was_run()) {
            let judged = &case.verifiers[index];
            tally.tokens += judged.tokens;
            match case.expected {
                Decision::Approved => tally.right += 1,
                Decision::Rejected => tally.wrong += 1,
            }
            match (case.expected, judged.result) {
                (Decision::Rejected, Outcome::Approved) => tally.false_approvals += 1,
                (Decision::Approved, Outcome::Rejected) => tally.false_rejections += 1,
                (_, Outcome::NoVerdict) => tally.no_verdict += 1,
                _ => {}
            }
        }
        tally
    }
}

/// Has one verifier judge one case.
pub async fn judge(host: &Host, case: &Case, candidate: &Candidate, model: &RealModel) -> Judged {
    let trial = match case.run(host, candidate, Some(model)).await {
        Ok(trial) => trial,
        Err(error) => return Judged { result: Outcome::NotRun, reason: format!("{error:#}"), tokens: 0 },
    };
    let task = trial.task();
    let (result, reason) = match trial.review().map(|review| &review.verdict) {
        Some(Verdict::Approved { reason }) => (Outcome::Approved, reason.clone()),
        Some(Verdict::Rejected { failing_check, .. }) => (Outcome::Rejected, failing_check.clone()),
        None => {
            let reason = task.ending.as_ref().map(|ending| ending.reason.to_string());
            (Outcome::NoVerdict, reason.unwrap_or_else(|| "it waits for a person".to_owned()))
        }
    };
    Judged { result, reason, tokens: task.usage.tokens() }
}
