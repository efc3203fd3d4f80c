//! Works out, from a request, what is set about a survey before it begins.

use std::path::PathBuf;

use anyhow::Result;
use remit_core::ledger::Order;
use remit_core::survey::{Cause, Flaw, SurveyPlan, Unread, parse_fields};
use remit_core::team::Team;
use remit_core::types::{Hint, problem};
use remit_store::workspace::Checkout;

use super::{FILE_NAME, RunRequest};

impl RunRequest {
    pub(super) fn survey_plan(&self, team: &Team, order: &Order, checkout: &Checkout) -> Result<SurveyPlan> {
        if !team.is_survey_of(&order.items) {
            if !self.fields.is_empty() {
                return Err(problem(
                    "only a survey has fields",
                    "add `--team survey` and some items, or leave out `--fields`",
                ));
            }
            return Ok(SurveyPlan::default());
        }
        let fields = parse_fields(&self.fields)
            .or_problem("`--fields` can't be used", "write it like `--fields revenue,staff`")?;
        // The file for the table may not exist yet, but its folder does.
        let in_root = |file: &PathBuf| {
            let folder = std::path::absolute(file).ok()?.parent()?.canonicalize().ok()?;
            Some(folder.join(file.file_name()?).strip_prefix(&checkout.root).ok()?.to_str()?.to_owned())
        };
        let own_files = self.items_file.iter().chain(&self.own_files).filter_map(in_root).collect();
        Ok(SurveyPlan { fields, own_files, not_taken: self.not_in_git(team, checkout)? })
    }

    /// What a person sees in a repository's folder, and a run from its `HEAD` doesn't have.
    fn not_in_git(&self, team: &Team, checkout: &Checkout) -> Result<Vec<Unread>> {
        if self.base.is_some() {
            return Ok(Vec::new());
        }
        let mut uncommitted = if self.dirty { Vec::new() } else { checkout.uncommitted()? };
        uncommitted.retain(|path| path != FILE_NAME && checkout.root.join(path).exists());
        let mut ignored = checkout.ignored()?;
        ignored.retain(|path| {
            !path.ends_with('/') || team.roles.values().any(|role| role.grant.readable.may_allow_in(path))
        });
        let flaw = |detail| move |path| Flaw::new(Cause::Inaccessible, detail).at(path);
        let uncommitted =
            uncommitted.into_iter().map(flaw("it has edits that are not committed, which `--dirty` takes along"));
        Ok(uncommitted.chain(ignored.into_iter().map(flaw("git ignores it"))).collect())
    }
}
