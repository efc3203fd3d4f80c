//! Turns a team into the one that reviews a branch which was made elsewhere.

use serde_json::{Value, json};

use super::{ACCEPTANCE, Role, Team, TeamSpec};
use crate::types::{Tool, problem};

/// The roles that a review adds, each of which is also a job. No team file can have a name with a colon.
const BRANCH_AUTHOR: &str = "branch:author";
const BRANCH_PRESENTER: &str = "branch:presenter";

/// Whether the host added this role for a review. Such a role has no model, and runs a fixed component.
pub fn is_added_for_review(role: &str) -> bool {
    [BRANCH_AUTHOR, BRANCH_PRESENTER].contains(&role)
}

impl TeamSpec {
    /// The jobs that review any change: the owner of `acceptance` if a verifier does it, or else every verifier's job.
    pub fn review_jobs(&self) -> Vec<String> {
        let verifiers =
            self.roles.values().filter(|role| role.tools.as_ref().is_some_and(|tools| tools.grants(Tool::Verdict)));
        let mut jobs: Vec<_> = verifiers.filter_map(|role| role.job.clone()).collect();
        jobs.sort();
        jobs.dedup();
        match self.decides.get(ACCEPTANCE).filter(|owner| jobs.contains(owner)) {
            Some(owner) => vec![owner.clone()],
            None => jobs,
        }
    }
}

impl Team {
    /// The roles whose code the checks run. The checks see only the files that one of them may read.
    ///
    /// A reviewed branch's code is held to the limits of the team's own writers, or to its verifiers' if it has none.
    pub fn writers(&self) -> Vec<(&String, &Role)> {
        if self.replaced_writers.is_empty() {
            self.holders(Tool::Write).collect()
        } else {
            self.replaced_writers.iter().collect()
        }
    }

    /// Replaces the roles that lead or make changes with two that deliver the branch and ask for it to be judged.
    /// `account` is what the branch's commit messages say.
    ///
    /// A recorded review is restored through this too, so what it returns for a given team must not change.
    pub fn for_review(mut self, account: &str) -> anyhow::Result<Self> {
        let review_jobs = self.spec.review_jobs();
        if review_jobs.is_empty() {
            let hint = "add a role that holds `verdict`, or use `--team offline`";
            return Err(problem("the team has no verifier to review a branch", hint));
        }
        // A policy adds its checks only to a team that makes changes, and they must hold for a review too.
        if !self.makes_changes() && !self.policies.is_empty() {
            let hint = "use a team that can land changes, such as one with `extends = \"offline\"`";
            return Err(problem("under a policy, a branch can't be reviewed by a team that only reads", hint));
        }
        let kind = if self.holders(Tool::Write).next().is_some() { Tool::Write } else { Tool::Verdict };
        self.replaced_writers = self.holders(kind).map(|(name, role)| (name.clone(), role.clone())).collect();
        let acts = [Tool::Write, Tool::Merge, Tool::Deploy];
        self.roles
            .retain(|_, role| role.grant.holds(Tool::Verdict) || !acts.iter().any(|tool| role.grant.holds(*tool)));
        // A decision whose owner has gone falls to a person.
        for owner in self.decides.values_mut() {
            owner.take_if(|job| !self.roles.values().any(|role| role.job == *job));
        }

        let output = json!({ "root_cause": account, "dev_tests_passed": false, "assumptions": [] });
        let author = role("builtin:standin", json!({ "output": output }), json!({ "read": true, "write": true }));
        let config = json!({ "author-job": BRANCH_AUTHOR, "review-jobs": review_jobs });
        let presenter = role("builtin:presenter", config, json!({ "delegate": true, "merge": true }));
        // The review as a whole has the budget of the team's first job.
        let budget = self.spec_with_defaults.jobs.get(&self.start).map(|job| job.budget.clone()).unwrap_or_default();
        for (name, role) in [(BRANCH_AUTHOR, author), (BRANCH_PRESENTER, presenter)] {
            let spec =
                json!({ "start": "added", "jobs": { "added": { "budget": budget } }, "roles": { "added": role } });
            let added = Self::restore(serde_json::from_value(spec)?, self.rules)?;
            self.jobs.extend(added.jobs.into_values().map(|job| (name.to_owned(), job)));
            let rename = |role| (name.to_owned(), Role { job: name.to_owned(), ..role });
            self.roles.extend(added.roles.into_values().map(rename));
        }
        self.start = BRANCH_PRESENTER.to_owned();
        Ok(self)
    }
}

fn role(component: &str, config: Value, tools: Value) -> Value {
    json!({ "component": component, "job": "added", "config": config, "tools": tools })
}
