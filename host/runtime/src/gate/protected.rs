//! Runs the checks again with the protected files as they were on the run's base, to catch a change that passes only
//! because tests were edited, added or removed.

use anyhow::Result;
use remit_core::checks::{CommandResult, EXIT, TestState};
use remit_core::consent::Matter;
use remit_core::ledger::Landed;
use remit_core::team::Rules;
use remit_core::types::{Globs, ObjectId};
use remit_store::workspace::{File, Mode};

use super::compare::{Comparison, Expectations};
use super::judgement::Sides;
use super::{CheckVerdict, Gate};

/// Which version of the protected files counts as the tests "as they were".
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Standard {
    /// The base's, except for the edits that have consent.
    Allowed,
    /// Those, and the tests that reproductions added. A change must pass them too, but in a separate run, because
    /// nobody has allowed what else their files do.
    WithReproductions,
    /// The head's. A change that removes a test must pass them too, or it could undo a test that has just landed.
    Head,
}

/// One check's run on a change, with the tests as they were.
pub(super) struct OldTests {
    pub result: CommandResult,
    /// These are red here, and not in the change's own run.
    pub failing: Vec<String>,
    /// These passed before the change, and are skipped or absent here.
    pub gone: Vec<String>,
    pub assumptions: Vec<String>,
}

impl Standard {
    /// The standards that a change must meet, after these landings.
    pub fn all_for(landed: &[&Landed], removes_tests: bool) -> Vec<Self> {
        let mut standards = vec![Self::Allowed];
        if landed.iter().any(|landed| is_reproduction(landed)) {
            standards.push(Self::WithReproductions);
        }
        if removes_tests && !landed.is_empty() {
            standards.push(Self::Head);
        }
        standards
    }

    /// Whether a landed change's version of a file is part of this standard.
    fn takes(self, landed: &Landed, path: &String, rules: Rules) -> bool {
        let is_allowed = if rules < Rules::V3 {
            landed.consent.is_some()
        } else {
            landed.consents.iter().any(|given| given.shown.matter == Matter::Tests && given.shown.files.contains(path))
        };
        landed.paths.contains(path)
            && match self {
                Self::Allowed => is_allowed,
                Self::WithReproductions => is_allowed || is_reproduction(landed),
                Self::Head => true,
            }
    }
}

fn is_reproduction(landed: &Landed) -> bool {
    landed.reproductions.values().any(|tests| !tests.is_empty())
}

impl Gate {
    /// Returns the tree with its protected files restored to a standard.
    ///
    /// This restores every protected file, not only those in this change, as an earlier change may have weakened a test.
    fn with_old_tests(
        &self,
        tree: ObjectId,
        landed: &[&Landed],
        standard: Standard,
        protected: &Globs,
    ) -> Result<ObjectId> {
        let workspace = self.workspace();
        let team = &self.checker.team;
        let base = workspace.tree_of(self.origin())?;
        let mut paths: Vec<_> = workspace.deltas(base, tree)?.iter().map(|delta| delta.name()).collect();
        if team.rules >= Rules::V3 {
            // A change can also put a file back as it was on the base, although a later version is the standard.
            paths.extend(landed.iter().flat_map(|landed| landed.paths.clone()));
            paths.sort();
            paths.dedup();
        }
        let mut removed = Vec::new();
        let mut files = Vec::new();
        for path in paths.into_iter().filter(|path| protected.matches(path)) {
            let source = match landed.iter().rfind(|landed| standard.takes(landed, &path, team.rules)) {
                Some(landed) => workspace.tree_of(landed.commit)?,
                None => base,
            };
            match workspace.entry(source, &path)? {
                Some(file) if file.mode != Mode::Folder => files.push(file),
                _ if workspace.entry(tree, &path)?.is_none() => {}
                // A crate that declares a module doesn't compile without its file.
                None if path.ends_with(".rs") && format!("/{path}").contains("/src/") => {
                    files.push(File { path, object: workspace.store_blob(b"")?, mode: Mode::Plain });
                }
                _ => removed.push(path),
            }
        }
        workspace.edit(tree, &removed, &files)
    }

    /// Runs the check of `verdict` with the tests as they were. Returns `None` if that could show nothing new.
    pub(super) async fn run_old_tests(
        &self,
        sides: &Sides<'_>,
        verdict: &CheckVerdict,
        standard: Standard,
        protected: &Globs,
    ) -> Result<Option<OldTests>> {
        let restored = self.with_old_tests(sides.after, &sides.landed, standard, protected)?;
        if restored == sides.after && verdict.removed.is_empty() {
            return Ok(None);
        }
        let head = self.with_old_tests(sides.before, &sides.landed, standard, protected)?;
        let (head, restored) = sides.targets(&self.checker, head, restored)?;
        let expectations = Expectations {
            excused: &self.excused(&verdict.name).await?,
            must_pass: &self.header.must_pass,
            has_same_tests: self.checker.team.rules >= Rules::V3,
        };
        let Comparison { before, after: result, assumptions, .. } =
            Box::pin(self.checker.compare(&verdict.name, head, restored, &expectations)).await?;

        let is_already_red = |test: &String| verdict.outcome.tests.get(test).is_some_and(|state| state.is_red());
        // A base with no tests is red for that reason alone.
        let had_tests = |test: &&String| *test != EXIT || !result.reported || result.tests.len() > 1;
        let failing = result.with_state(TestState::is_red).filter(|test| !is_already_red(test)).filter(had_tests);
        let is_gone = |test: &&String| result.tests.get(*test).is_none_or(|state| *state == TestState::Skipped);
        let gone =
            before.with_state(|state| state == TestState::Passed).filter(is_gone).filter(|test| !is_already_red(test));
        Ok(Some(OldTests { failing: failing.cloned().collect(), gone: gone.cloned().collect(), result, assumptions }))
    }
}
