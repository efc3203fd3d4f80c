//! Finds the settings of a team that are valid, but are probably a mistake.

use super::{Approver, ExecCommand, Team};
use crate::consent::ConsentOwner;
use crate::ledger::CommandRejected;
use crate::types::{Tool, text};

impl Team {
    /// Describes the settings that are valid, but are probably a mistake. `files` are the repository's.
    pub fn warnings(&self, files: &[String]) -> Vec<String> {
        let mut warnings = Vec::new();
        // A review drops some of the file's roles, and adds others that the file doesn't have.
        let written: Vec<_> = self.spec.roles.iter().filter(|(name, _)| self.roles.contains_key(*name)).collect();
        for (index, (name, role)) in written.iter().enumerate() {
            for (other_name, other) in &written[index + 1..] {
                if role.job != other.job && role.tools == other.tools {
                    warnings.push(format!(
                        "`{name}` and `{other_name}` do different jobs with the same tools: neither can see what the other can't"
                    ));
                }
            }
        }
        for (matter, owner) in &self.consent {
            if let ConsentOwner::Job(job) = owner
                && self.roles_for(job).all(|(_, role)| role.grant.holds(Tool::Write) || !role.grant.holds(Tool::Read))
            {
                warnings.push(format!(
                    "a person will be asked about `{matter}`, because the job `{job}` has no role that can read and can't write"
                ));
            }
        }
        if self.people.as_ref().is_some_and(|people| people.0.is_empty()) {
            warnings.push(CommandRejected::NobodyMayAnswer.to_string());
        }
        warnings.extend(self.warning_about_dev_commands());
        warnings.extend(self.warning_about_optional_verifiers());
        warnings.extend(self.warnings_about_dropped_defaults());
        warnings.extend(self.policies.iter().flat_map(|policy| policy.warnings_about_names(self)));
        let unmatched = self.requirements.iter().flat_map(|entry| entry.unmatched_patterns(files));
        warnings.extend(unmatched.filter(|pattern| pattern.looks_misspelt()).map(|pattern| pattern.to_string()));
        warnings
    }

    /// Someone who adds a second verifier expects it to see changes, but the lead chooses which reviews to order.
    fn warning_about_optional_verifiers(&self) -> Option<String> {
        let verifiers: Vec<_> = self.holders(Tool::Verdict).collect();
        if verifiers.len() < 2 || self.holders(Tool::Merge).next().is_none() {
            return None;
        }
        let approvers: Vec<_> = self.requirements.iter().flat_map(|entry| &entry.spec.approvals).collect();
        let is_required = |name: &String| approvers.contains(&&Approver::Role(name.clone()));
        // Once the team requires someone, its usual reviewer is still what the lead orders for other changes.
        let is_usual = |job: &str| !approvers.is_empty() && self.roles_for(job).count() == 1 && self.is_ordered(job);
        let optional: Vec<_> =
            verifiers.iter().filter(|(name, role)| !is_required(name) && !is_usual(&role.job)).collect();
        (!optional.is_empty()).then(|| {
            format!(
                "any one approval lands a change, so {} may never see it; name a verifier under [[require]] to be sure",
                text::list(optional.iter().map(|(name, _)| name))
            )
        })
    }

    /// Whether any role may order this job.
    fn is_ordered(&self, job: &str) -> bool {
        self.roles.values().any(|role| role.grant.delegate.allows(job))
    }

    /// A file that also has `also-freeze` or `also-protect` shows that it knows the difference.
    fn warnings_about_dropped_defaults(&self) -> Vec<String> {
        let mut lists = self.spec.dropped_defaults(self.rules);
        lists.retain(|list| !list.has_additions);
        let describe = |list: &super::loosening::DroppedDefaults| {
            format!(
                "`{key}` replaces the default list, and so drops {}: {}. To add to that list, rename it `also-{key}`; \
                 if you mean to replace it, add `also-{key} = []`",
                text::count(list.patterns.len(), "pattern"),
                text::list(&list.patterns),
                key = list.key,
            )
        };
        lists.iter().map(describe).collect()
    }

    /// Naming any command takes away the `dev-NAME` commands, which is easy to miss.
    fn warning_about_dev_commands(&self) -> Option<String> {
        if self.spec.dev_commands.is_some() || self.checks.is_empty() {
            return None;
        }
        let runs_tests = |(name, command): (&String, &ExecCommand)| {
            name.contains("test") || self.checks.values().any(|check| check.command == command.line)
        };
        let (role, _) = self.holders(Tool::Write).find(|(_, role)| role.grant.exec.is_all())?;
        (!self.commands.is_empty() && !self.commands.iter().any(runs_tests)).then(|| {
            format!(
                "`{role}` has no command that runs the checks, because the team names commands of its own; \
                 put `dev-commands = true` at the top of the team file to have both, or `false` to leave it so"
            )
        })
    }
}
