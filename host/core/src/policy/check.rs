//! Decides whether a run's safeguards are at least as strict as a policy. A violation names the policy's key.

use super::file::{OTHER_JOBS, RolePolicy};
use super::safeguards::{check_digest, digest_of};
use super::{ComponentFacts, ModelFacts, Policy, RoleFacts, Safeguards};
use crate::consent::Matter;
use crate::ledger::Budget;
use crate::team::{
    Approver, Grant, HUMAN, NEVER, Names, Rules, SandboxKind, TeamError, check_required_roles, default_protect,
    is_added_for_review, origin_of,
};
use crate::types::{Digest, Money, Tool, json, text};

type Checked = Result<(), TeamError>;

/// The next step for a rule that a new run under the policy would keep by itself.
const START_AGAIN: &str = "start a new run under this policy";

fn ensure(holds: bool, key: &[&str], message: impl Into<String>, hint: impl Into<String>) -> Checked {
    if holds { Ok(()) } else { Err(TeamError::new(key, message, hint)) }
}

/// Whether there is no limit, or the run has one that is no higher.
fn is_within<T: Ord>(own: Option<T>, limit: Option<T>) -> bool {
    limit.is_none_or(|limit| own.is_some_and(|own| own <= limit))
}

impl Policy {
    pub fn check(&self, run: &Safeguards) -> Checked {
        self.check_requirements(run)?;
        self.check_consent(run)?;
        self.check_people(run)?;
        self.check_patterns(run)?;
        self.check_checks(run)?;
        for (name, role) in &run.roles {
            role.components.iter().try_for_each(|component| self.check_component(name, component))?;
            if let Some(pinned) = self.spec.roles.get(name) {
                check_pinned_settings(name, role, pinned)?;
            }
        }
        self.check_reach(run)
    }

    pub(super) fn check_reach(&self, run: &Safeguards) -> Checked {
        self.check_sandbox(run)?;
        self.check_listed_values(&run.surroundings)?;
        self.check_budget(run.budget)?;
        for (name, role) in run.roles.iter().filter(|(name, _)| !is_added_for_review(name)) {
            self.check_grant(name, role)?;
            let money = self.spec.roles.get(name).and_then(|pinned| pinned.budget.money);
            let message = format!("`{name}` may spend more than the policy allows");
            ensure(is_within(role.money, money), &["roles", name, "budget"], message, START_AGAIN)?;
            if let Some(model) = &role.model {
                self.check_model(name, model, money)?;
            }
        }
        Ok(())
    }

    pub(super) fn check_models(&self, run: &Safeguards) -> Checked {
        let mut models = run.roles.iter().filter_map(|(name, role)| Some((name, role.model.as_ref()?)));
        models.try_for_each(|(name, model)| self.check_model(name, model, None))
    }

    fn check_requirements(&self, run: &Safeguards) -> Checked {
        if !run.can_land() {
            return Ok(());
        }
        let verifiers = run.roles.iter().filter(|(_, role)| role.grant.tools.contains(&Tool::Verdict));
        let verifiers: Vec<_> = verifiers.map(|(name, _)| name.as_str()).collect();
        for (index, wanted) in self.spec.require.iter().enumerate() {
            check_required_roles(index, &wanted.approvals, &verifiers)?;
            if let Some((approver, paths)) = wanted.gaps_in(&run.require).first() {
                let message = format!("the run doesn't require the approval of `{approver}` for {paths}");
                return Err(TeamError::new(&["require", &index.to_string(), "approvals"], message, START_AGAIN));
            }
        }
        Ok(())
    }

    fn check_consent(&self, run: &Safeguards) -> Checked {
        for matter in Matter::ALL {
            let Some((limit, key)) = self.consent_limit(matter) else { continue };
            let owner = run.consent.get(&matter).map_or(HUMAN, String::as_str);
            let is_strict_enough = owner == NEVER || owner == limit || (owner == HUMAN && limit != NEVER);
            let message = format!("the run lets `{owner}` consent to `{matter}`");
            ensure(is_strict_enough, &key, message, START_AGAIN)?;
        }
        let message = "the run lets `--must-pass` excuse the red tests that it doesn't name";
        ensure(!(self.forbids_red_tests() && run.must_pass_excuses_others), &["consent", "red"], message, START_AGAIN)
    }

    pub(super) fn check_allowed(&self, allowed: &[Matter]) -> Checked {
        allowed.iter().try_for_each(|matter| {
            let message = format!("`--allow {matter}` can't override the policy's `{matter} = \"never\"`");
            let is_allowed = self.spec.consent.owner(*matter) != Some(NEVER);
            ensure(is_allowed, &["consent", matter.name()], message, "leave out the flag")
        })
    }

    fn check_people(&self, run: &Safeguards) -> Checked {
        let Some(allowed) = &self.spec.people else { return Ok(()) };
        let Some(people) = &run.people else {
            return Err(TeamError::new(&["people"], "the run takes answers that nobody has signed", START_AGAIN));
        };
        for (name, fingerprint) in people {
            let is_allowed = allowed.0.get(name).is_some_and(|key| key.fingerprint() == *fingerprint);
            let message = format!("the run takes answers from `{name}`, with a key that the policy doesn't give them");
            ensure(is_allowed, &["people"], message, START_AGAIN)?;
        }
        for approver in run.require.iter().flat_map(|requirement| &requirement.approvals) {
            let can_answer = match approver {
                Approver::Role(_) => true,
                Approver::Person(person) => people.contains_key(&person[1..]),
                Approver::AnyPerson => !people.is_empty(),
            };
            let message = format!("`{approver}` must approve, and no such person is in every [people] table");
            ensure(can_answer, &["people"], message, "give them the same name and key in each file that has [people]")?;
        }
        Ok(())
    }

    fn check_patterns(&self, run: &Safeguards) -> Checked {
        let defaults = default_protect(Rules::V4);
        for (key, added) in self.protected_sets() {
            let message = "the run doesn't protect exactly the tests that the policy does";
            let beyond_defaults = added.iter().filter(|pattern| !defaults.contains(pattern)).cloned().collect();
            ensure(run.protect.contains(&beyond_defaults), &[key], message, START_AGAIN)?;
        }
        for pattern in &self.spec.freeze {
            ensure(
                run.freeze.contains(pattern),
                &["freeze"],
                format!("the run doesn't freeze `{pattern}`"),
                START_AGAIN,
            )?;
        }
        Ok(())
    }

    fn check_checks(&self, run: &Safeguards) -> Checked {
        if self.checks.is_empty() || !run.can_land() {
            return Ok(());
        }
        for (name, check) in &self.checks {
            let message = format!("the run doesn't have the check `{name}` as the policy has it");
            let index = run.checks.iter().position(|own| *own == check_digest(check));
            ensure(index.is_some(), &["checks", name], message, START_AGAIN)?;
            let timeout = index.and_then(|index| run.timeouts.get(index));
            let message = format!("the run doesn't hold the check `{name}` to this timeout");
            ensure(is_within(timeout, self.timeouts.get(name)), &["checks", name, "timeout"], message, START_AGAIN)?;
        }
        let message = "the run drops default patterns of `freeze`, which the policy's checks rely on";
        ensure(run.has_default_freeze, &["checks"], message, START_AGAIN)?;
        self.check_beside_checks(&run.surroundings)
    }

    fn check_sandbox(&self, run: &Safeguards) -> Checked {
        let Some(allowed) = &self.spec.sandbox.kinds else {
            let message = "the team turns the sandbox off, so its commands could change what the policy's checks do";
            let hint = "remove the team's `kind = \"none\"`, or have it listed in the policy's `kinds` under [sandbox]";
            return ensure(
                self.checks.is_empty() || !run.sandboxes.contains(&SandboxKind::None),
                &["checks"],
                message,
                hint,
            );
        };
        run.sandboxes.iter().try_for_each(|kind| {
            let message = format!("the policy doesn't allow commands to run under {kind}");
            let hint = "set the team's `kind` under [sandbox] to one of these, or leave it out";
            ensure(allowed.contains(kind), &["sandbox", "kinds"], message, hint)
        })
    }

    fn check_budget(&self, own: Budget) -> Checked {
        let limit = Budget::from(&self.spec.budget);
        let parts = [
            ("time", is_within(own.millis, limit.millis)),
            ("tokens", is_within(own.tokens, limit.tokens)),
            ("money", is_within(own.money, limit.money)),
        ];
        parts.into_iter().try_for_each(|(key, is_within)| {
            ensure(is_within, &["budget", key], format!("the run may use more {key} than this"), START_AGAIN)
        })
    }

    /// `role_money` is the policy's budget for this role.
    fn check_model(&self, role: &str, model: &ModelFacts, role_money: Option<Money>) -> Checked {
        let name = text::clip(&model.name, 200);
        if let Some(servers) = &self.spec.model_servers {
            let is_allowed = servers.iter().any(|server| origin_of(server) == model.server);
            let message = format!("the model of `{role}` is at {}, which the policy doesn't allow", model.server);
            ensure(is_allowed, &["model-servers"], message, "use a model at one of these servers")?;
        }
        let listed = self.spec.prices.iter().find(|(listed, _)| Digest::of(listed) == model.name_digest);
        let budget_key: &[&str] = if role_money.is_some() { &["roles", role, "budget"] } else { &["budget"] };
        let limits_money = role_money.or(self.spec.budget.money).is_some();
        match listed {
            Some((listed, prices)) => {
                let is_priced = model.prices.is_some_and(|own| own.are_at_least(*prices));
                ensure(
                    is_priced,
                    &["prices", listed],
                    format!("the run counts lower prices for `{name}`"),
                    START_AGAIN,
                )?
            }
            // The team's own prices won't do, because it could say that its model is free.
            None => ensure(
                !limits_money,
                budget_key,
                format!("the policy has a budget in money, and no price for `{name}`, the model of `{role}`"),
                format!("use a model that it has a price for, or have [prices.{name:?}] added to it"),
            )?,
        }
        let limits_spending = limits_money || self.spec.budget.tokens.is_some();
        ensure(
            !limits_spending || model.costly_options.is_empty(),
            budget_key,
            format!(
                "the `options` of `{name}` set {}, and so could get around this",
                text::list(&model.costly_options)
            ),
            "remove that from `options`; `max-output` limits a reply",
        )
    }

    pub(super) fn check_component(&self, role: &str, component: &ComponentFacts) -> Checked {
        let found = component.builtin.clone().unwrap_or_else(|| component.digest.to_string());
        if let Some(pinned) = self.spec.roles.get(role) {
            let message = format!("the policy pins `{role}`, and doesn't allow {found} for it");
            let hint = "use the pinned component, or have this line corrected";
            let has_digest = pinned.digest.is_none_or(|digest| digest == component.digest);
            ensure(has_digest, &["roles", role, "digest"], &message, hint)?;
            let has_name = pinned.component.is_none() || pinned.component == component.builtin;
            ensure(has_name, &["roles", role, "component"], message, hint)?;
        }
        self.check_signer(role, component)
    }

    pub(super) fn check_signer(&self, role: &str, component: &ComponentFacts) -> Checked {
        let Some(signers) = self.spec.signers.as_ref().filter(|_| component.builtin.is_none()) else { return Ok(()) };
        ensure(
            signers.iter().any(|key| Some(key.fingerprint()) == component.signer),
            &["signers"],
            format!("the component of `{role}` is not signed by any of the policy's `signers`"),
            "get it from someone who is among them, and who signs it with `remit role sign`",
        )
    }

    fn check_grant(&self, name: &str, role: &RoleFacts) -> Checked {
        let Some((job, cap)) = self.cap_for(&role.job) else {
            // Otherwise a team could escape every limit by renaming its jobs.
            let message = format!("`{name}` does the job `{}`, for which the policy has no entry", role.job);
            let hint = format!("have it added to the policy, or [jobs.\"{OTHER_JOBS}\"] for all other jobs");
            return ensure(self.caps.is_empty(), &["jobs"], message, hint);
        };
        let Some(cap) = cap else { return Ok(()) };
        for &tool in &role.grant.tools {
            let message = format!("`{name}` holds `{tool}`, which the policy doesn't allow for the job `{}`", role.job);
            let hint = format!("remove it from [roles.{name}.tools], and use a component that doesn't import it");
            ensure(cap.holds(tool), &["jobs", job, "tools"], message, hint)?;
            let message = format!("the `{tool}` of `{name}` reaches further than this");
            let key = ["jobs", job, "tools", tool.name()];
            ensure(self.is_within_cap(role, tool, job, cap), &key, message, START_AGAIN)?;
        }
        Ok(())
    }

    fn is_within_cap(&self, role: &RoleFacts, tool: Tool, job: &str, cap: &Grant) -> bool {
        let grant = &role.grant;
        let (history, dependencies) = self.allowed_extras(job, cap);
        match tool {
            Tool::Read => {
                cap.readable.covers(&grant.read) && (history || !grant.history) && (dependencies || !grant.dependencies)
            }
            Tool::Write => cap.write.covers(&grant.write) && cap.readable.covers(&grant.read),
            _ => match cap.named_limits().into_iter().find(|(limited, _)| *limited == tool) {
                Some((_, limit @ Names::Only(_))) => {
                    grant.names.get(&tool).is_some_and(|names| names.iter().all(|name| limit.allows(name)))
                }
                _ => true,
            },
        }
    }
}

impl Safeguards {
    /// A team that can't land anything, such as a survey's, needs no approvals and no checks.
    fn can_land(&self) -> bool {
        self.roles.values().any(|role| role.grant.tools.iter().any(|tool| [Tool::Write, Tool::Merge].contains(tool)))
    }
}

fn check_pinned_settings(name: &str, role: &RoleFacts, pinned: &RolePolicy) -> Checked {
    if let Some(config) = &pinned.config {
        let message = format!("the `config` of `{name}` is not the one that the policy pins");
        let hint = format!("give [roles.{name}] exactly this `config`");
        ensure(role.config == digest_of(&json::value(config)), &["roles", name, "config"], message, hint)?;
    }
    if let Some(model) = &pinned.model {
        let is_pinned = role.model.as_ref().is_some_and(|own| own.settings == model.digest());
        let message = format!("the model of `{name}` is not the one that the policy pins");
        let hint =
            format!("give [models.{name}] exactly this `provider`, `name`, `base-url`, `options`, `query` and headers");
        ensure(is_pinned, &["roles", name, "model"], message, hint)?;
    }
    Ok(())
}
