//! Applies a policy to a team. Every step here adds to what the team must do, or takes from what it may do.

use std::sync::Arc;

use super::Policy;
use super::safeguards::{check_digest, possible_sandboxes};
use crate::consent::{ConsentOwner, Matter};
use crate::ledger::{Budget, least};
use crate::team::{
    Grant, HUMAN, NEVER, PathCap, PathFilter, Team, TeamError, build_globs, default_freeze, default_protect,
};
use crate::types::{Globs, Tool};

impl Policy {
    pub(super) fn tighten(&self, team: &mut Team) -> Result<(), TeamError> {
        team.requirements.extend(self.requirements.iter().cloned());
        self.tighten_consent(team);
        self.tighten_people(team);
        self.add_patterns(team)?;
        if team.makes_changes() {
            self.add_checks(team);
        }
        self.tighten_sandbox(team);
        self.tighten_spending(team);
        for role in team.roles.values_mut() {
            if let Some((job, Some(cap))) = self.cap_for(&role.job) {
                self.narrow_grant(Arc::make_mut(&mut role.grant), job, cap);
            }
        }
        Ok(())
    }

    /// The loosest owner that a matter may have, with the key that says so.
    ///
    /// A team chooses what does its jobs. So unless the policy names a job, none may set aside the policy's checks or
    /// patterns.
    pub(super) fn consent_limit(&self, matter: Matter) -> Option<(&str, Vec<&str>)> {
        if let Some(owner) = self.spec.consent.owner(matter) {
            return Some((owner, vec!["consent", matter.name()]));
        }
        let key = match matter {
            Matter::Red => return None,
            _ if !self.checks.is_empty() => "checks",
            Matter::Tests if !self.spec.protect.is_empty() => "protect",
            Matter::Config | Matter::Dependencies if !self.spec.freeze.is_empty() => "freeze",
            _ => return None,
        };
        Some((HUMAN, vec![key]))
    }

    pub(super) fn forbids_red_tests(&self) -> bool {
        self.spec.consent.owner(Matter::Red) == Some(NEVER)
    }

    fn tighten_consent(&self, team: &mut Team) {
        team.must_pass_excuses_others &= !self.forbids_red_tests();
        for matter in Matter::ALL {
            let (Some((limit, _)), Some(owner)) = (self.consent_limit(matter), team.consent.get_mut(&matter)) else {
                continue;
            };
            match owner {
                _ if limit == NEVER => *owner = ConsentOwner::Never,
                ConsentOwner::Job(job) if limit == HUMAN || limit != job => *owner = ConsentOwner::Human,
                _ => {}
            }
        }
    }

    fn tighten_people(&self, team: &mut Team) {
        if let Some(allowed) = &self.spec.people {
            let people = team.people.get_or_insert_with(|| allowed.clone());
            people.0.retain(|name, key| allowed.0.get(name) == Some(key));
        }
    }

    /// The sets of files that the policy has restored, each as what it adds to the default, with the key that asks for it.
    pub(super) fn protected_sets(&self) -> impl Iterator<Item = (&str, &[String])> {
        let for_checks = (!self.checks.is_empty()).then_some(("checks", &[][..]));
        for_checks.into_iter().chain((!self.spec.protect.is_empty()).then_some(("protect", &self.spec.protect[..])))
    }

    fn add_patterns(&self, team: &mut Team) -> Result<(), TeamError> {
        let add = |key: &str, globs: &mut Globs, more: &[String]| {
            let mut patterns = globs.patterns().to_vec();
            patterns.extend(more.iter().filter(|pattern| !globs.patterns().contains(pattern)).cloned());
            if patterns.len() > globs.patterns().len() {
                *globs = build_globs(&[key], &patterns)?;
            }
            Ok(())
        };
        for (_, added) in self.protected_sets() {
            let patterns = [&default_protect(team.rules), added].concat();
            if team.protected_sets().all(|set| set.patterns() != patterns) {
                team.added_protect.push(build_globs(&["protect"], &patterns)?);
                add("protect", &mut team.protect, &patterns)?;
            }
        }
        // A check proves little if a change may rewrite its configuration.
        if !self.checks.is_empty() {
            add("freeze", &mut team.freeze, &default_freeze(team.rules))?;
        }
        add("freeze", &mut team.freeze, &self.spec.freeze)?;
        add("freeze", &mut team.frozen_whole, &self.spec.freeze)
    }

    /// Adds each check that the team doesn't have already. The team keeps all of its own.
    fn add_checks(&self, team: &mut Team) {
        for ((name, check), spec) in self.checks.iter().zip(self.spec.checks.values()) {
            if team.checks.values().any(|own| check_digest(own) == check_digest(check)) {
                continue;
            }
            let mut name = name.clone();
            while team.checks.contains_key(&name) {
                name = format!("policy-{name}");
            }
            team.spec.checks.insert(name.clone(), spec.clone());
            team.checks.insert(name, check.clone());
        }
    }

    /// Checks with the same command share their results, so each of them gets the policy's `timeout`.
    pub(super) fn shorten_timeouts(&self, team: &mut Team) {
        for (name, pinned) in &self.checks {
            let Some(&limit) = self.timeouts.get(name) else { continue };
            for own in team.checks.values_mut().filter(|own| own.command == pinned.command && own.cwd == pinned.cwd) {
                own.timeout = own.timeout.min(limit);
            }
        }
    }

    /// If the team would take either sandbox, and the policy allows only one of them, chooses that one.
    fn tighten_sandbox(&self, team: &mut Team) {
        let Some(allowed) = &self.spec.sandbox.kinds else { return };
        let mut kinds = possible_sandboxes(team);
        kinds.retain(|kind| allowed.contains(kind));
        if let [only] = kinds[..] {
            team.spec.sandbox.kind = Some(only);
        }
    }

    fn tighten_spending(&self, team: &mut Team) {
        team.run_budget = team.run_budget.within(Budget::from(&self.spec.budget));
        for (name, role) in &mut team.roles {
            role.money = least(role.money, self.spec.roles.get(name).and_then(|pinned| pinned.budget.money));
        }
        for model in team.models.values_mut() {
            if let Some(&prices) = self.spec.prices.get(&model.name) {
                model.spec.prices = Some(model.spec.prices.map_or(prices, |own| own.max(prices)));
            }
        }
    }

    /// Narrows each tool that both hold. A tool that only the role holds is left for the check to refuse.
    fn narrow_grant(&self, grant: &mut Grant, job: &str, cap: &Grant) {
        let narrow = |filter: &mut PathFilter, tool: Tool, limit: &PathFilter| {
            if cap.holds(tool) && !limit.allows_all() {
                let place = self.place_of(&["jobs", job, "tools", tool.name()]);
                filter.caps.push(PathCap { filter: limit.clone(), place });
            }
        };
        narrow(&mut grant.write, Tool::Write, &cap.write);
        narrow(&mut grant.readable, if cap.holds(Tool::Read) { Tool::Read } else { Tool::Write }, &cap.readable);
        let (history, dependencies) = self.allowed_extras(job, cap);
        grant.reads_history &= history;
        grant.reads_dependencies &= dependencies;
        grant.exec.narrow_to(&cap.exec);
        grant.delegate.narrow_to(&cap.delegate);
        grant.mail.narrow_to(&cap.mail);
        grant.deploy.narrow_to(&cap.deploy);
        grant.fetch.narrow_to(&cap.fetch);
        grant.mcp.narrow_to(&cap.mcp);
    }

    /// Whether a job may read the history, and the dependencies' source. In a policy, `read = true` sets no limit.
    pub(super) fn allowed_extras(&self, job: &str, cap: &Grant) -> (bool, bool) {
        let tools = self.spec.jobs.get(job).and_then(|limits| limits.tools.as_ref());
        let is_unlimited = tools.is_some_and(|tools| tools.read == crate::tools::Setting::Switch(true));
        (is_unlimited || cap.reads_history, is_unlimited || cap.reads_dependencies)
    }
}
