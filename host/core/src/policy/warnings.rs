//! Finds the parts of a policy that are valid, but are probably a mistake.
//!
//! A policy serves many teams, so it may name a job or a role that this one lacks. A misspelt name looks just the same, and
//! limits nothing.

use std::collections::BTreeSet;

use super::Policy;
use super::file::OTHER_JOBS;
use crate::team::{Approver, Team, nearest};

impl Policy {
    /// Describes each entry that applies to nothing, and whose name is close to one that has no entry.
    pub(crate) fn warnings_about_names(&self, team: &Team) -> Vec<String> {
        let mut warnings = Vec::new();
        let mut warn = |table: &str, name: &str, meant: &str| {
            let place = self.place_of(&[table, name]);
            warnings
                .push(format!("{place}: [{table}.{name}] applies to nothing in this team; did you mean `{meant}`?"));
        };
        let jobs: BTreeSet<_> = team.roles.values().map(|role| role.job.as_str()).collect();
        let is_unlisted = |job: &&str| !self.spec.jobs.contains_key(*job);
        for name in self.spec.jobs.keys().filter(|name| *name != OTHER_JOBS && !jobs.contains(name.as_str())) {
            let job_of_role = team.roles.get(name).map(|role| role.job.as_str()).filter(is_unlisted);
            if let Some(meant) = job_of_role.or_else(|| nearest(name, jobs.iter().copied().filter(is_unlisted))) {
                warn("jobs", name, meant);
            }
        }
        let unlisted_roles = || team.roles.iter().filter(|(name, _)| !self.spec.roles.contains_key(*name));
        for name in self.spec.roles.keys().filter(|name| !team.roles.contains_key(*name)) {
            let role_of_job = unlisted_roles().find(|(_, role)| role.job == *name).map(|(name, _)| name.as_str());
            if let Some(meant) = role_of_job.or_else(|| nearest(name, unlisted_roles().map(|(name, _)| name.as_str())))
            {
                warn("roles", name, meant);
            }
        }
        warnings
    }

    /// The roles whose approval it requires.
    pub fn required_roles(&self) -> BTreeSet<&str> {
        let approvers = self.spec.require.iter().flat_map(|entry| &entry.approvals);
        approvers.filter_map(|one| if let Approver::Role(name) = one { Some(name.as_str()) } else { None }).collect()
    }

    /// Whether it says which component a role must run.
    pub fn pins_component_of(&self, role: &str) -> bool {
        self.spec.roles.get(role).is_some_and(|pinned| pinned.component.is_some() || pinned.digest.is_some())
    }
}
