//! Judges a change: runs the checks on it, and finds all that it needs consent to. A verifier is shown the same
//! judgement that the gate acts on.

use std::collections::BTreeSet;

use anyhow::Result;
use remit_core::checks::{CommandResult, EXIT, Regression, TestState};
use remit_core::consent::{Cause, Concern, ConsentOwner, ConsentRequest, Difference, Matter};
use remit_core::contract::CheckDetail;
use remit_core::ledger::{HeadState, Landed};
use remit_core::team::Rules;
use remit_core::types::{Digest, ObjectId};

use super::baseline::is_named;
use super::files::FileReview;
use super::protected::{OldTests, Standard};
use super::{CheckVerdict, Checker, Gate, Target};

/// A change that is to be judged.
#[derive(Clone)]
pub struct Candidate {
    pub author: String,
    pub digest: Digest,
    pub head_state: HeadState,
    /// The head's tree with the change merged in.
    pub merged: ObjectId,
    /// Whether the change must add a failing test.
    pub reproduction: bool,
}

/// The trees before and after a change, and how the checks see them.
pub(super) struct Sides<'a> {
    /// The change's author, or `None` for all the work of a run.
    author: Option<&'a str>,
    /// All that has landed since the branch point.
    pub landed: Vec<&'a Landed>,
    pub before: ObjectId,
    pub after: ObjectId,
    /// The `installed_from` of each side.
    environments: (Option<ObjectId>, Option<ObjectId>),
}

impl Sides<'_> {
    /// Two trees as the author may see them, the first in the head's environment and the second in the change's.
    pub fn targets(&self, checker: &Checker, before: ObjectId, after: ObjectId) -> Result<(Target, Target)> {
        let target = |tree, installed_from| {
            let seen = match self.author {
                Some(author) => checker.seen_by(tree, author)?,
                None => Target { tree: checker.shared_part(tree)?, ..checker.base },
            };
            anyhow::Ok(Target { installed_from, ..seen })
        };
        Ok((target(before, self.environments.0)?, target(after, self.environments.1)?))
    }
}

/// What the gate makes of a change.
pub struct Judgement {
    pub paths: Vec<String>,
    pub verdicts: Vec<CheckVerdict>,
    pub files: FileReview,
    /// Whether the checks ran in the head's environment although the change alters it, for lack of consent.
    pub awaits_install: bool,
    /// The concerns of the matter `tests`.
    pub test_concerns: Vec<Concern>,
    /// The first check whose old tests raised a concern, and its result with those tests.
    pub old_tests_run: Option<(String, CommandResult)>,
    /// What the judgement takes for granted, besides what each verdict does.
    pub assumptions: Vec<String>,
}

impl Judgement {
    /// Whether tests are red that may need only the change's own environment, so that it can't be judged yet.
    pub fn needs_install_first(&self) -> bool {
        let is_red = |verdict: &CheckVerdict| !verdict.regressions.is_empty() || !verdict.still_red.is_empty();
        self.awaits_install && self.files.stale_locks.is_empty() && self.verdicts.iter().any(is_red)
    }
}

impl Gate {
    /// All that has landed since the branch point, in this run or in those that it follows up.
    fn landings<'a>(&'a self, head_state: &'a HeadState) -> Vec<&'a Landed> {
        self.header.inherited_landings.iter().chain(&head_state.landed).collect()
    }

    /// The commit that the tests are compared with. Work that an earlier run landed but did not publish has not had
    /// its final check, so it is on the far side of this.
    pub(super) fn origin(&self) -> ObjectId {
        let info = &self.header.info;
        if self.checker.team.rules >= Rules::V3 { info.branch_point() } else { info.base }
    }

    /// All the work since [`Self::origin`], as one change.
    pub(super) fn sides_of_head<'a>(&'a self, head_state: &'a HeadState) -> Result<Sides<'a>> {
        let (before, after) = (self.workspace().tree_of(self.origin())?, self.workspace().tree_of(head_state.head)?);
        let environments = (self.checker.environment_of_head(before)?, self.checker.environment_of_head(after)?);
        Ok(Sides { author: None, landed: self.landings(head_state), before, after, environments })
    }

    pub(super) fn sides<'a>(&'a self, candidate: &'a Candidate, is_installed: bool) -> Result<Sides<'a>> {
        let before = self.workspace().tree_of(candidate.head_state.head)?;
        let of_head = self.checker.environment_of_head(before)?;
        let of_change = if is_installed { Some(self.checker.shared_part(candidate.merged)?) } else { of_head };
        Ok(Sides {
            author: Some(&candidate.author),
            landed: self.landings(&candidate.head_state),
            before,
            after: candidate.merged,
            environments: (of_head, of_change),
        })
    }

    /// What a change's files raise. Before version 3 of the rules, [`Self::land`] looks at them in its own way.
    pub fn review_files(&self, candidate: &Candidate) -> Result<FileReview> {
        if self.checker.team.rules < Rules::V3 {
            return Ok(FileReview::default());
        }
        self.checker.review_files(self.workspace().tree_of(candidate.head_state.head)?, candidate.merged)
    }

    /// Runs the checks that apply to a change, before and after it, with only the files that its author may read.
    ///
    /// `may_install` says that the change's version of `[setup]`'s inputs has consent.
    pub async fn judge(&self, candidate: &Candidate, mut files: FileReview, may_install: bool) -> Result<Judgement> {
        let checker = &self.checker;
        let is_installed = may_install && files.inputs.is_some();
        let sides = self.sides(candidate, is_installed)?;
        if is_installed && files.changes_dependencies {
            files.stale_locks = checker.confirm_stale_locks(files.stale_locks, sides.before, sides.after).await?;
        }
        let paths: Vec<_> =
            self.workspace().deltas(sides.before, sides.after)?.iter().map(|delta| delta.name()).collect();
        let (before, after) = sides.targets(checker, sides.before, sides.after)?;
        let mut verdicts = Vec::new();
        for name in checker.checks_for_paths(&paths) {
            let comparison = self.compare(name, before, after).await?;
            let mut verdict =
                CheckVerdict::new(name, after.tree, comparison, candidate.reproduction, checker.team.rules);
            verdict.must_turn_green = self.must_turn_green(name, &verdict.still_red).await?;
            verdicts.push(verdict);
        }

        let mut assumptions = Vec::new();
        if files.changes_dependencies && files.inputs.is_none() {
            assumptions.push(
                "The checks ran with the packages that were installed already, and not with the changed dependencies, \
                 because no [setup] has those files among its `inputs`."
                    .to_owned(),
            );
        }
        let awaits_install = files.inputs.is_some() && !is_installed;
        let mut judgement = Judgement {
            paths,
            verdicts,
            files,
            awaits_install,
            test_concerns: Vec::new(),
            old_tests_run: None,
            assumptions,
        };
        if checker.team.rules >= Rules::V3 && judgement.verdicts.iter().all(|verdict| verdict.regressions.is_empty()) {
            self.judge_tests(&sides, &mut judgement).await?;
        }
        Ok(judgement)
    }

    /// Those of a check's red tests that nobody can allow to stay red: any that the ticket names, and any that the base
    /// doesn't have, such as a reproduction.
    pub(super) async fn must_turn_green(&self, check: &str, red: &[String]) -> Result<Vec<String>> {
        let team = &self.checker.team;
        let may_ask = team.rules >= Rules::V3 && team.consent.get(&Matter::Red) == Some(&ConsentOwner::Human);
        let base = self.checker.run(self.checker.check_run(check, self.checker.head_target(self.origin())?)?).await?;
        let was_red = |test: &String| base.tests.get(test).is_some_and(|state| state.is_red());
        Ok(red
            .iter()
            .filter(|test| !may_ask || !was_red(test) || is_named(&self.header.must_pass, test))
            .cloned()
            .collect())
    }

    /// Finds the concerns of the matter `tests`.
    async fn judge_tests(&self, sides: &Sides<'_>, judgement: &mut Judgement) -> Result<()> {
        for verdict in &mut judgement.verdicts {
            let (concerns, old_tests_run) = self.hold_to_old_tests(sides, verdict).await?;
            judgement.test_concerns.extend(concerns);
            if let Some(result) = old_tests_run {
                judgement.old_tests_run.get_or_insert((verdict.name.clone(), result));
            }
        }
        let only_flaky = only_flaky_passes(&judgement.verdicts);
        judgement.test_concerns.extend(only_flaky.iter().map(|test| Concern::new(Cause::OnlyFlaky, test)));
        Ok(())
    }

    /// Runs one check with the tests as they were. Returns the concerns, and the first result that raised one.
    ///
    /// If a test that the ticket must turn green is gone, this adds that to the verdict's regressions.
    pub(super) async fn hold_to_old_tests(
        &self,
        sides: &Sides<'_>,
        verdict: &mut CheckVerdict,
    ) -> Result<(Vec<Concern>, Option<CommandResult>)> {
        let mut concerns = Vec::new();
        let mut first_result = None;
        let mut renamed_and_fixed = BTreeSet::new();
        let standards = Standard::all_for(&sides.landed, !verdict.removed.is_empty());
        let mut runs = Vec::new();
        // Edits in two sets can cover for each other, so they are also restored all together.
        let team = &self.checker.team;
        let all_together = (!team.added_protect.is_empty()).then_some(&team.protect);
        for (index, protected) in team.protected_sets().chain(all_together).enumerate() {
            runs.extend(standards.iter().map(|standard| (*standard, protected, index == 0)));
        }
        // Sets that restore the same files give the same tree, whose result is cached.
        for (standard, protected, is_own_set) in runs {
            let Some(old) = self.run_old_tests(sides, verdict, standard, protected).await? else { continue };
            let unsaid: Vec<_> = old.assumptions.iter().filter(|line| !verdict.assumptions.contains(line)).collect();
            verdict.assumptions.extend(unsaid.into_iter().cloned());
            let fewer = fewer_tests(verdict, &old);
            if fewer.is_empty() && standard != Standard::Head && is_own_set {
                let passes = |test: &&String| old.result.tests.get(*test) == Some(&TestState::Passed);
                renamed_and_fixed.extend(verdict.removed_red.iter().filter(passes).cloned());
            }
            let could_load = old.result.broken_count() <= verdict.outcome.broken_count();
            let found = [
                test_rows(Cause::OldTestFails, &verdict.name, &old.failing),
                test_rows(if could_load { Cause::OldTestGone } else { Cause::OldTestFails }, &verdict.name, &old.gone),
                fewer,
            ];
            let new: Vec<_> = found.concat().into_iter().filter(|concern| !concerns.contains(concern)).collect();
            if !new.is_empty() {
                concerns.extend(new);
                first_result.get_or_insert(old.result);
            }
        }
        let is_fixed = |test: &String| renamed_and_fixed.contains(test) && !is_named(&self.header.must_pass, test);
        let (fixed, vanished): (Vec<_>, Vec<_>) = verdict.removed_red.iter().cloned().partition(is_fixed);
        verdict.turned_green.extend(fixed);
        if !vanished.is_empty() {
            verdict.regressions.push(Regression::Vanished(vanished));
        }
        concerns.extend(test_rows(Cause::NeverRun, &verdict.name, &verdict.never_run));
        Ok((concerns, first_result))
    }

    /// All that a change needs consent to, apart from the matter `red`.
    pub fn request_for(&self, candidate: &Candidate, judgement: &Judgement) -> ConsentRequest {
        let concerns = judgement.files.concerns.iter().chain(&judgement.test_concerns).cloned();
        let test_files: Vec<_> =
            judgement.paths.iter().filter(|path| self.checker.team.protect.matches(path)).cloned().collect();
        ConsentRequest::new(judgement.files.scope(Some(candidate.digest)), concerns, &test_files)
    }
}

/// A test's name as people are shown it. A check that fails for no test of its own goes by the check's name.
pub(super) fn display_name(check: &str, test: &str) -> String {
    if test == EXIT { format!("the check `{check}`") } else { test.to_owned() }
}

/// A row for each test, up to a limit, and one that counts the rest.
pub(super) fn test_rows(cause: Cause, check: &str, tests: &[String]) -> Vec<Concern> {
    // A person allows a red test only by its name.
    let limit = if cause == Cause::StillRed { usize::MAX } else { CheckDetail::MAX_TESTS };
    let mut rows: Vec<_> =
        tests.iter().take(limit).map(|test| Concern::new(cause, display_name(check, test))).collect();
    if tests.len() > limit {
        rows.push(Concern::new(cause, format!("and {} more in `{check}`", tests.len() - limit)));
    }
    rows
}

/// If the change's own run has fewer passing tests than the run with the old ones, the counts and the missing tests.
fn fewer_tests(verdict: &CheckVerdict, old: &OldTests) -> Vec<Concern> {
    // Which tests show themselves to be flaky differs from one run to the next, so those count on both sides.
    let is_flaky = |test: &&String| verdict.outcome.flaky.contains(test) || old.result.flaky.contains(test);
    let passing = |result: &CommandResult| -> Vec<String> {
        result
            .with_state(|state| state == TestState::Passed)
            .filter(|test| *test != EXIT && !is_flaky(test))
            .cloned()
            .collect()
    };
    let (mut were_passing, now_passing) = (passing(&old.result), passing(&verdict.outcome));
    if now_passing.len() >= were_passing.len() {
        return Vec::new();
    }
    let [old_count, new_count] = [&were_passing, &now_passing].map(|tests| tests.len().to_string());
    let counts = Difference::new("passing", Some(&old_count), Some(&new_count));
    were_passing.retain(|test| now_passing.binary_search(test).is_err());
    let mut rows = vec![Concern::new(Cause::FewerTests, display_name(&verdict.name, EXIT)).with(counts)];
    rows.extend(test_rows(Cause::TestRemoved, &verdict.name, &were_passing));
    rows
}

/// The flaky tests that passed, if that is the change's only effect on the tests. The team was told that those tests
/// fail, and may believe that it fixed them.
pub(super) fn only_flaky_passes(verdicts: &[CheckVerdict]) -> Vec<String> {
    let has_no_other_effect = verdicts.iter().all(|check| check.turned_green.is_empty() && check.added.is_empty());
    verdicts.iter().filter(|_| has_no_other_effect).flat_map(|check| check.by_chance.clone()).collect()
}
