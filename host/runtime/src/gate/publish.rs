//! Ends a ticket: checks that the tests pass on the head, and publishes the branch.

use std::collections::BTreeMap;

use anyhow::Result;
use remit_core::checks::{EXIT, TestState};
use remit_core::consent::{Cause, Concern, ConsentOwner, ConsentRequest, ConsentScope, Matter};
use remit_core::journal::{BranchPlan, ReviewedBranch};
use remit_core::ledger::{FinalResults, HeadState, Landed, Published};
use remit_core::team::Rules;
use remit_core::types::{Hint, ObjectId, Reason, text};
use remit_store::workspace::{Authorship, Moved, Workspace};

use super::baseline::name_matches;
use super::judgement::{display_name, test_rows};
use super::{CheckVerdict, Gate, Signing};

/// Why the head doesn't meet the goal.
pub enum HeadObjection {
    Final(Reason),
    /// It would, with this consent. `reason` is the objection for a purpose that nobody is asked about, such as a deploy.
    NeedsConsent {
        request: ConsentRequest,
        reason: Reason,
    },
}

impl From<HeadObjection> for Reason {
    fn from(objection: HeadObjection) -> Self {
        let (HeadObjection::Final(reason) | HeadObjection::NeedsConsent { reason, .. }) = objection;
        reason
    }
}

impl Gate {
    /// Runs every check on the head. Returns the results, or why the head doesn't meet the goal.
    pub async fn check_head(&self, head_state: &HeadState) -> Result<Result<FinalResults, HeadObjection>> {
        let checker = &self.checker;
        let refuse = |reason| Ok(Err(HeadObjection::Final(reason)));
        if checker.team.spec.checks.is_empty() {
            return refuse(Reason::NoChecks);
        }
        let sides = self.sides_of_head(head_state)?;
        let (origin, head) = sides.targets(checker, sides.before, sides.after)?;
        let mut results = FinalResults::default();
        let mut unmet = Vec::from_iter(&self.header.must_pass);
        let mut verdicts = Vec::new();
        let mut concerns = Vec::new();
        let mut still_failing = None;
        for name in checker.team.checks.keys() {
            let comparison = self.compare(name, origin, head).await?;
            let red = comparison.after.with_state(TestState::is_red).filter(|test| !comparison.excused.contains(*test));
            let red: Vec<_> = red.cloned().collect();
            let must_turn_green = self.must_turn_green(name, &red).await?;
            if !must_turn_green.is_empty() {
                return refuse(Reason::StillFailing { check: name.clone(), tests: must_turn_green });
            }
            results.flaky.extend(comparison.before.flaky.iter().chain(&comparison.after.flaky).cloned());
            let mut verdict = CheckVerdict::new(name, head.tree, comparison, false, checker.team.rules);
            // A check that has `when` may not have been run with the old tests yet.
            let skipped_it = |landed: &&Landed| landed.checks.as_ref().is_some_and(|checks| !checks.contains_key(name));
            if checker.team.rules >= Rules::V3 && verdict.regressions.is_empty() && sides.landed.iter().any(skipped_it)
            {
                concerns.extend(self.hold_to_old_tests(&sides, &mut verdict).await?.0);
            }
            if !verdict.regressions.is_empty() {
                let reason = if red.is_empty() {
                    Reason::WorseThanBase { check: name.clone(), regressions: verdict.regressions }
                } else {
                    Reason::StillFailing { check: name.clone(), tests: red }
                };
                return refuse(reason);
            }
            let passing: Vec<_> = verdict.outcome.with_state(|state| state == TestState::Passed).collect();
            if passing.is_empty() || !self.excuses_red_tests() {
                concerns.extend(test_rows(Cause::StillRed, name, &red));
            }
            if !red.is_empty() {
                still_failing.get_or_insert(Reason::StillFailing { check: name.clone(), tests: red });
            }

            unmet.retain(|wanted| !passing.iter().any(|test| name_matches(wanted, test)));
            results.passing += passing.iter().filter(|test| **test != EXIT).count();
            // A red test that has landed under a new name was shown to pass under its old one.
            let renamed = verdict.removed_red.iter().filter(|test| !verdict.turned_green.contains(test));
            let turned_green = verdict.turned_green.iter().chain(renamed);
            results.turned_green.extend(turned_green.map(|test| display_name(name, test)));
            results.added.extend(verdict.added.iter().cloned());
            results.removed.extend(verdict.removed.iter().cloned());
            results.excused.extend(verdict.outcome.with_state(TestState::is_red).map(|test| display_name(name, test)));
            verdicts.push(verdict);
        }
        if !unmet.is_empty() {
            return refuse(Reason::MustPassFails { tests: text::strings(unmet) });
        }
        let missing = missing_consent(concerns, head_state);
        if !missing.is_empty() {
            let reason = still_failing.unwrap_or_else(|| Reason::NeedsConsent(missing.matters.clone()));
            return Ok(Err(HeadObjection::NeedsConsent { request: missing, reason }));
        }
        let assumptions = head_state.assumptions().into_iter().chain(self.draft_left_behind(head_state)).collect();
        results.tested = Some(self.tested(&verdicts, &self.changed_files(head.tree)?, assumptions)?);
        let earlier = head_state.landed.iter().flat_map(|landed| &landed.checks).flat_map(BTreeMap::values);
        results.flaky.extend(earlier.flat_map(|check| check.flaky.clone()));
        results.flaky.sort();
        results.flaky.dedup();
        Ok(Ok(results))
    }

    /// Whether tests that were red on the base may stay so with nobody asked, as long as others pass. A reviewed branch has
    /// no ticket that they could belong to.
    fn excuses_red_tests(&self) -> bool {
        let is_forbidden = self.checker.team.consent.get(&Matter::Red) == Some(&ConsentOwner::Never);
        self.header.reviewed.is_some() && !is_forbidden
    }

    /// Says which files of an earlier run's draft no change has touched, since nobody may have taken the draft over.
    fn draft_left_behind(&self, head_state: &HeadState) -> Option<String> {
        let has_landed = |path: &String| head_state.landed.iter().any(|landed| landed.paths.contains(path));
        let left: Vec<_> = self.header.info.draft.as_ref()?.paths.iter().filter(|path| !has_landed(path)).collect();
        (!left.is_empty())
            .then(|| format!("The earlier run's edits to {} are not needed: this branch lacks them.", text::list(left)))
    }

    /// Publishes the head as a branch if it meets the goal. A review only reports the branch that it was given.
    ///
    /// An error leaves the run open, so that `remit resume` can publish it once the cause is fixed.
    pub async fn publish(
        &self,
        head_state: &HeadState,
        signing: Option<Signing>,
    ) -> Result<Result<Published, HeadObjection>> {
        let checked = self.check_head(head_state).await?;
        let run = &self.header.info.run;
        let workspace = self.workspace();
        let changes_nothing =
            workspace.tree_of(head_state.head)? == workspace.tree_of(self.header.info.branch_point())?;
        let results = match checked {
            Err(objection @ HeadObjection::Final(_)) => return Ok(Err(objection)),
            _ if changes_nothing => return Ok(Err(HeadObjection::Final(Reason::ChangesCancelOut))),
            Err(objection) => return Ok(Err(objection)),
            Ok(results) => results,
        };
        if let Some(ReviewedBranch { name, commit, .. }) = self.header.reviewed.clone() {
            return Ok(Ok(Published {
                branch: name,
                commit,
                new_branch_because: None,
                signed_by: None,
                statement: None,
                results,
            }));
        }
        let anchor = self.journal.sync().await?;
        let run_trailer = format!("Remit-Run: {run}");
        let mut trailers = Vec::new();
        // If nothing has landed, the head is an earlier run's commit, which doesn't name this run yet.
        if head_state.landed.is_empty() {
            trailers.push(run_trailer.clone());
        }
        trailers.extend(head_state.consents_to_publish().map(super::message::consent_trailer));
        trailers.push(format!("Remit-Journal: {} {}", anchor.seq, anchor.hash));
        let mut commit =
            workspace.with_trailer(head_state.head, &super::message::inert(&self.header, &trailers.join("\n")))?;
        let signed_by = signing.as_ref().map(|signing| signing.key.public().fingerprint());
        let mut note = None;
        if let Some(signing) = signing {
            let signed = self.sign(signing, commit, head_state, &results, anchor).await?;
            (commit, note) = (signed.commit, Some(signed.envelope));
        }
        let author = Authorship::in_run(&self.header, self.journal.now());

        let header = self.header.clone();
        let publish = move |workspace: &Workspace| {
            if let Some(note) = &note {
                workspace.publish_note(&header.root, commit, note, &author)?;
            }
            let planned =
                header.branch.as_ref().map(|plan| follow_plan(workspace, &header.root, plan, commit, &run_trailer));
            let ((branch, commit), new_branch_because) = match planned.transpose()? {
                Some(Ok(made)) => (made, None),
                planned => {
                    let branch = format!("remit/{}{}", slug(&header.info.goal), header.info.run.random_suffix());
                    (workspace.publish(&header.root, commit, &branch, &run_trailer)?, planned.and_then(Result::err))
                }
            };
            // A resumed run may have found its branch made already, at another commit than the one that it has just signed.
            let statement = if note.is_some() { workspace.store_note_of(&header.root, commit)? } else { None };
            Ok(Published { branch, commit, new_branch_because, signed_by, statement, results })
        };
        let published = workspace.off_thread(publish).await.or_problem(
            "the work is done, but its branch can't be made",
            format!("fix the cause, then run `remit resume {run}`"),
        )?;
        Ok(Ok(published))
    }
}

/// The request for those of the head's concerns that have no consent. They may have got it with a landing.
fn missing_consent(mut concerns: Vec<Concern>, head_state: &HeadState) -> ConsentRequest {
    for given in head_state.landed.iter().flat_map(|landed| &landed.consents) {
        concerns.retain(|concern| !given.shown.concerns.contains(concern));
    }
    ConsentRequest::new(ConsentScope::of_head(head_state.head), concerns, &[]).without(&head_state.consents)
}

/// Publishes to the planned branch. Returns its name and commit, or why another branch is needed (guarantee 9).
fn follow_plan(
    workspace: &Workspace,
    root: &std::path::Path,
    plan: &BranchPlan,
    commit: ObjectId,
    run_trailer: &str,
) -> Result<Result<(String, ObjectId), Reason>> {
    let (branch, from) = match plan.clone() {
        BranchPlan::Create(name) => (name, None),
        BranchPlan::MoveForward { name, commit } => (name, Some(commit)),
        BranchPlan::Leave(branch) => return Ok(Err(Reason::BranchOnOtherBase { branch })),
    };
    Ok(match workspace.set_branch(root, &branch, from, commit, run_trailer)? {
        Moved::To(commit) => Ok((branch, commit)),
        Moved::Taken => Err(Reason::BranchTaken { branch }),
        Moved::Deleted => Err(Reason::BranchDeleted { branch }),
        Moved::Elsewhere => Err(Reason::BranchMoved { branch }),
        Moved::CheckedOut => Err(Reason::BranchCheckedOut { branch }),
    })
}

/// The goal's first words, each followed by a dash.
fn slug(goal: &str) -> String {
    use unicode_normalization::UnicodeNormalization;
    let plain: String =
        goal.lines().next().unwrap_or_default().nfkd().filter(|c| c.is_ascii() && *c != '\'').take(200).collect();
    let mut slug = String::new();
    for word in plain.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()) {
        if slug.len() + word.len() > 40 {
            break;
        }
        slug += &format!("{}-", word.to_ascii_lowercase());
    }
    slug
}
