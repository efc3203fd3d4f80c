//! Which paths a change may touch: its task's, its author's, and none that is frozen.

use serde_json::json;

use super::Gate;
use crate::ledger::{Approval, Refused};
use crate::types::text;

impl Gate {
    /// Each write was checked too, but a revision can carry another role's draft.
    pub(super) fn outside_its_paths(&self, approval: &Approval) -> Option<Refused> {
        let grant = self.acceptance.team.roles.get(&approval.author).map(|role| &role.grant);
        let allowed = |path: &str| {
            grant.is_some_and(|grant| grant.write.covers(path) && grant.sight.covers(path))
                && approval.scopes.iter().all(|scope| scope.matches(path))
        };
        let outside: Vec<_> = approval.change.paths.iter().filter(|path| !allowed(path)).collect();
        let reason = format!("it changes {}, outside the paths of its task or its author", text::list(&outside));
        (!outside.is_empty()).then(|| Refused::new("paths", reason).with(json!({ "paths": outside })))
    }

    pub(super) fn frozen(&self, paths: &[String]) -> Option<Refused> {
        let team = &self.acceptance.team;
        let scripts: Vec<_> = team
            .spec
            .checks
            .values()
            .flat_map(|check| scripts(check.command.as_deref().unwrap_or_default(), check.cwd.as_deref()))
            .collect();
        let is_frozen =
            |path: &&String| team.freeze.matches(path) || (scripts.contains(path) && !team.protect.matches(path));
        let frozen: Vec<_> = paths.iter().filter(is_frozen).collect();
        let reason = format!("it changes {}, which is frozen because it decides how tests run", text::list(&frozen));
        (!frozen.is_empty()).then(|| Refused::new("frozen", reason).with(json!({ "paths": frozen })))
    }
}

/// The files that a command line may run as its programs: `./check.sh`, or `run.py` in `python3 run.py`.
fn scripts(line: &str, cwd: Option<&str>) -> Vec<String> {
    let script = |command: &str| {
        let mut words = command.split_whitespace().skip_while(|word| word.contains('='));
        let first = words.next()?;
        let interpreters = ["sh", "bash", "dash", "python", "node", "ruby", "perl"];
        let is_interpreter = interpreters
            .contains(&first.rsplit('/').next()?.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.'));
        let word = if is_interpreter {
            words.take_while(|word| !["-m", "-c", "--test"].contains(word)).find(|word| !word.starts_with('-'))?
        } else {
            first
        };
        let path = word.trim_matches(['"', '\'']).trim_start_matches("./");
        Some(cwd.map_or_else(|| path.to_owned(), |cwd| format!("{cwd}/{path}")))
    };
    line.split(['&', ';', '|', '\n']).filter_map(script).collect()
}
