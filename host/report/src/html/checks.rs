//! The section that lists each run of a check, with its failing tests and its output.

use maud::{Markup, html};
use remit_core::checks::TestState;
use remit_core::history::CheckRun;
use remit_core::types::{ObjectId, text};

use super::widgets::{Tone, badge, code, excerpt, names, plain, table};
use super::{EXCERPT_BYTES, Page};
use crate::elapsed;

impl Page<'_> {
    /// The last `limit` runs of the checks, oldest first.
    pub(super) fn checks(&self, limit: usize) -> Option<Markup> {
        let runs = &self.history.check_runs;
        let skipped = runs.len().saturating_sub(limit);
        let table =
            table(["Check", "On", "Result", "Tests"], runs.iter().skip(skipped).map(|run| self.check_row(run)))?;
        let earlier = skipped + self.history.earlier_check_runs;
        Some(html! {
            div class="checks" { (table) }
            @for (name, check) in &self.header.team.checks {
                p class="dim" { (code(name)) " runs " (code(check.command.as_deref().unwrap_or_default())) }
            }
            @if earlier > 0 { p class="dim" { "Before these, the checks ran " (text::count(earlier, "time")) "." } }
        })
    }

    fn check_row(&self, CheckRun { name, tree, without_fix, result }: &CheckRun) -> [Markup; 4] {
        let red: Vec<_> = result.with_state(TestState::is_red).cloned().collect();
        let verdict = if red.is_empty() { badge(Tone::Good, "passed") } else { badge(Tone::Bad, "failed") };
        let count = |wanted| result.count(|state| state == wanted);
        let tests = html! {
            @if result.reported {
                (count(TestState::Passed)) " passed, " (result.count(TestState::is_red)) " failed, "
                (count(TestState::Skipped)) " skipped"
            } @else { "By its exit status alone" }
            span class="dim" { ", in " (elapsed(result.millis)) }
            @if result.reported && !red.is_empty() { div { (names(&red)) } }
            (excerpt("output", &text::head_and_tail(&result.text, EXCERPT_BYTES)))
        };
        let subject = match tree {
            _ if *without_fix => "a change's tests, without its fix".to_owned(),
            Some(tree) => self.name_of_tree(*tree),
            None => String::new(),
        };
        [code(name), plain(&subject), verdict, tests]
    }

    fn name_of_tree(&self, tree: ObjectId) -> String {
        let is_tree_of = |commit| self.workspace.tree_of(commit).is_ok_and(|own| own == tree);
        let has_it = |task: &&remit_core::history::Task| task.change.iter().any(|change| is_tree_of(change.commit));
        if is_tree_of(self.header.info.base) {
            "the base".to_owned()
        } else if let Some(task) = self.history.tasks.iter().rfind(has_it) {
            format!("the change of {}", task.id)
        } else if self.history.landed.iter().any(|landed| is_tree_of(landed.commit)) {
            "the merged work".to_owned()
        } else {
            "a mix, such as new code with old tests".to_owned()
        }
    }
}
