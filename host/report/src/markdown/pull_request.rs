//! The title and the description of a run's pull request.

use remit_core::env::HostEnv;
use remit_core::journal::Header;
use remit_core::ledger::{CheckResult, Published};
use remit_core::types::{ObjectId, text};
use remit_runtime::gate::Redactor;

use super::{Facts, block, code, fit, mark};
use crate::{History, Place, summary, tested, title_of};

const MAX_TITLE_CHARS: usize = 120;
const MAX_GOAL_BYTES: usize = 6000;

/// A run whose branch is to be proposed.
pub struct Proposal<'a> {
    pub header: &'a Header,
    pub history: &'a History,
    pub published: &'a Published,
    pub place: Place<'a>,
    /// The last commit on the branch that is someone else's.
    pub others: Option<ObjectId>,
    /// The host's, so that none of its secrets is posted.
    pub env: &'a HostEnv,
}

impl Proposal<'_> {
    pub fn title(&self) -> String {
        text::without_references(&title_of(&self.header.info.goal, MAX_TITLE_CHARS))
    }

    /// Says what was verified, and what wasn't. `earlier` is the description so far, which is kept below.
    pub fn body(&self, earlier: Option<&str>) -> String {
        let Self { header, history, published, .. } = self;
        let run = &header.info.run;
        let link = self.place.page(run).map_or_else(|| format!("`{run}`"), |page| format!("[{run}]({page})"));
        let issue = header.forge.as_ref().and_then(|plan| plan.issue.as_ref());
        let mut parts = vec![
            format!(
                "{}Remit made {} in the run {link}{}. That took {}.",
                mark(run),
                published.commit,
                issue.map(|url| format!(", for <{url}>")).unwrap_or_default(),
                summary::took(history, history.now),
            ),
            block(&header.info.goal, MAX_GOAL_BYTES),
            results(header, history, published, self.others, self.env),
        ];
        parts.extend(earlier.map(|earlier| format!("---\n\n**Before that run**\n\n{earlier}")));
        fit(&parts.join("\n\n"))
    }
}

/// What was verified, and what wasn't, each under a heading.
pub(super) fn results(
    header: &Header,
    history: &History,
    published: &Published,
    others: Option<ObjectId>,
    env: &HostEnv,
) -> String {
    let results = &published.results;
    let verification = history.tested(header).unwrap_or_default();
    let mut verified = Facts::default();
    let redactor = Redactor::new(&header.team, env).ok();
    let describe = |check: &CheckResult| {
        let command = header.team.checks.get(&check.name).and_then(|spec| spec.command.as_ref()).zip(redactor.as_ref());
        let command = command.map(|(command, redactor)| format!(", from {}", code(&redactor.redact(command), 400)));
        code(&tested::counts(check), 300) + &command.unwrap_or_default()
    };
    verified.add("Checks", verification.checks.iter().map(describe));
    verified.add_names("Turned green", &results.turned_green);
    verified.add_names("New tests", &results.added);
    let by_roles = summary::approvals(history).map(|(review, reason)| code(&format!("{}: {reason}", review.role), 300));
    verified.add("Approved by", by_roles.chain(history.people_who_approved().iter().map(|name| person(name))));
    verified
        .add("Signed by", published.signed_by.iter().map(|key| format!("`{key}`; `remit verify` checks the proof")));

    let mut unverified = Facts::default();
    unverified
        .add("Not made by Remit", others.map(|commit| format!("what people added to this branch, up to {commit}")));
    unverified.add("Untested", verification.untested.iter().map(|untested| code(&tested::warning(untested), 3000)));
    match &verification.unopened {
        Some(paths) => unverified.add_names("No check opened", paths),
        None => unverified.add("Which files the checks opened", [tested::UNOPENED_UNKNOWN.to_owned()]),
    }
    let skipping = verification.checks.iter().filter(|check| check.skipped > 0);
    unverified
        .add("Skipped", skipping.map(|check| format!("{} of `{}`", text::count(check.skipped, "test"), check.name)));
    unverified.add_names("Still red", &results.excused);
    unverified.add_names("Flaky", &results.flaky);
    unverified.add_names("Removed tests", &results.removed);
    let consents = history.consents_used().into_iter();
    unverified.add("Allowed by", consents.map(|(matter, by)| format!("{}, for {matter}", person(&by))));
    unverified.add("Assumed", verification.assumptions.iter().map(|assumption| code(assumption, 400)));
    unverified.add("Always", ["whatever the tests don't exercise".to_owned()]);
    format!("### Verified\n\n{}\n\n### Not verified\n\n{}", verified.text(), unverified.text())
}

/// A name here may be someone else's on the forge, so it goes without its `@`.
pub(super) fn person(name: &str) -> String {
    code(name.trim_start_matches('@'), 80)
}
