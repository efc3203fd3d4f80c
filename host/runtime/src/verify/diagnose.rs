//! Works out what was done to commits that are not verified. Nothing here decides whether they are.

use anyhow::{Context, Result};
use remit_core::proof::{CommitRecord, RunRecord};
use remit_core::types::Digest;
use remit_store::workspace::{CommitInfo, DIRTY_TITLE, Delta};

use super::{Fault, Refusal, Verifier};

const RUN_TRAILER: &str = "Remit-Run";

impl Verifier<'_> {
    /// Names the first of `commits` that is wrong, given that they don't start with a whole signed run.
    pub(super) fn diagnose(&self, commits: &[CommitInfo]) -> Result<Refusal> {
        let first = commits.first().context("there is no commit to look at")?;
        let run = first.trailer(RUN_TRAILER);
        let of_run: Vec<_> = commits.iter().take_while(|commit| commit.trailer(RUN_TRAILER) == run).collect();
        let (commit, fault) = match run {
            _ if first.parents.len() > 1 => (first, Some(Fault::Merge)),
            None if first.title() == DIRTY_TITLE => (first, Some(Fault::Dirty)),
            None => (first, Some(Fault::Added)),
            Some(run) => match self.find_record(run, first)? {
                Some(record) => self.compare(&record, commits)?,
                None => match of_run.iter().find(|commit| self.branch.has_note(commit.id)) {
                    Some(noted) => (*noted, None),
                    None => (first, Some(Fault::NoNote)),
                },
            },
        };
        let of_note = if self.branch.has_note(commit.id) { self.own_statement(commit)?.err() } else { None };
        let mut faults: Vec<_> = of_note.into_iter().chain(fault).collect();
        if faults.is_empty() {
            faults.push(Fault::NoNote);
        }
        Ok(Refusal { commit: commit.id, title: commit.title().to_owned(), faults })
    }

    /// Finds a run's statement among all the notes. A rewritten commit leaves its note behind on the old one.
    fn find_record(&self, run: &str, first: &CommitInfo) -> Result<Option<RunRecord>> {
        let mut noted: Vec<_> = self.branch.noted_commits().collect();
        noted.sort();
        for commit in noted {
            if let Ok((statement, _)) = self.open_note(commit, first.time)?
                && statement.predicate.run.as_str() == run
            {
                return Ok(Some(statement.predicate));
            }
        }
        Ok(None)
    }

    /// Finds the first commit that differs from the run's record, and says how. If none does, the fault is in a note.
    fn compare<'a>(&self, record: &RunRecord, commits: &'a [CommitInfo]) -> Result<(&'a CommitInfo, Option<Fault>)> {
        let run = record.run.clone();
        let same = commits.iter().zip(&record.commits).take_while(|(commit, own)| commit.id == own.commit).count();
        let last_same = &commits[same.saturating_sub(1)];
        let Some(expected) = record.commits.get(same) else {
            let noted = commits[..same].iter().find(|commit| self.branch.has_note(commit.id));
            return Ok((noted.unwrap_or(last_same), None));
        };
        let dropped = Fault::Dropped { run: run.clone(), dropped: expected.commit };
        let Some(commit) = commits.get(same) else { return Ok((last_same, Some(dropped))) };

        let mut comes_later = false;
        for later in &commits[same + 1..] {
            comes_later = comes_later || self.position_in(&record.commits, later)? == Some(same);
        }
        let parent = commit.parents.first().copied().unwrap_or(record.base);
        let has_other_base = same == 0 && parent != record.base;
        let fault = match self.position_in(&record.commits, commit)? {
            _ if commit.parents.len() > 1 => Fault::Merge,
            _ if has_other_base && record.commits.iter().any(|own| own.commit == commit.id) => {
                Fault::PartOfRun { run, signed: record.base }
            }
            // It follows a commit of the run that it names, so that run's trailers have been pasted on it.
            _ if has_other_base && record.commits.iter().any(|own| own.commit == parent) => Fault::Added,
            Some(position) if position > same && comes_later => Fault::Reordered { run, expected: expected.commit },
            Some(position) if position > same => dropped,
            _ if has_other_base => Fault::OtherBase { run, signed: record.base, found: parent },
            Some(position) if position == same => Fault::Amended { run, original: expected.commit },
            _ if comes_later || commit.trailer(RUN_TRAILER).is_none() => Fault::Added,
            _ if commit.trailer(RUN_TRAILER) != Some(run.as_str()) => dropped,
            _ => Fault::Amended { run, original: expected.commit },
        };
        Ok((commit, Some(fault)))
    }

    /// Which of a run's commits this one is a copy of: the one with the same edit, or else the only one with its message.
    fn position_in(&self, records: &[CommitRecord], commit: &CommitInfo) -> Result<Option<usize>> {
        let edit = Delta::digest(&self.branch.deltas_of(commit.id)?);
        let message = Digest::of(&commit.message);
        let mut with_message = (0..records.len()).filter(|index| records[*index].message == message);
        let only_with_message = with_message.next().filter(|_| with_message.next().is_none());
        Ok(records.iter().position(|record| record.edit == edit).or(only_with_message))
    }
}
