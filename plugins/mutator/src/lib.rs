//! `mutator`: a coder that uses no model. It tries small edits to the suspect lines until the tests pass, so it can fix
//! only bugs that one operator, number or variable fixes.
//!
//! `max-edits` in its `config` limits how many edits it tries. The default is 500.

mod edits;
mod tokens;
mod trial;

use std::collections::BTreeMap;

use remit_sdk::{Brief, Failure, Fields, Offer, Role, Value, json, read, task, write};

use edits::Edit;
use trial::Trial;

/// Time that is kept back from the budget, to report what was tried.
const SPARE_SECONDS: u64 = 10;

struct Mutator;
remit_sdk::export!(Mutator);

impl Role for Mutator {
    fn bid(brief: &Brief) -> Result<Offer, String> {
        if brief.is_ruling() || brief.context["reproduction"] == true {
            return Err("it can only try small edits".into());
        }
        Ok(brief.offer(0.0, 0.3))
    }

    fn work(brief: &Brief) -> Result<Value, Failure> {
        // A revision starts from the draft that was sent back. Undo its edit, and don't try any earlier edit again.
        let mut delivered_edits = brief.context["revision"]["output"].list("edits").to_vec();
        if let Some(last) = delivered_edits.last() {
            undo(last)?;
        }
        let Some(mut trial) = Trial::begin(brief)? else {
            if is_fixed_by_inherited_draft(brief) {
                return Ok(json!({
                    "ticket_id": brief.ticket_id(),
                    "root_cause": "An earlier run's edits make the tests pass.",
                    "dev_tests_passed": true,
                    "assumptions": ["The tests fully describe the fix."],
                }));
            }
            let reason = "no test fails, and `mutator` can only make failing tests pass; add a test that shows the bug, or use a model";
            return Err(Failure::Failed(reason.into()));
        };
        let (files, mut candidates) = candidates(brief)?;
        candidates
            .retain(|Candidate { path, edit, .. }| !delivered_edits.contains(&describe(path, &files[path], edit)));

        let limit = brief.config["max-edits"].as_u64().map_or(500, |limit| limit as usize).min(candidates.len());
        let mut tried = 0;
        let mut obstacle =
            (limit < candidates.len()).then(|| "raise `max-edits` in its `config` to try more".to_owned());
        for Candidate { path, edit, .. } in candidates.iter().take(limit) {
            if task::remaining().seconds.is_some_and(|left| left < SPARE_SECONDS + trial.timeout().as_secs()) {
                obstacle = Some("it ran out of time, so give it a larger budget".to_owned());
                break;
            }
            let original = &files[path];
            if let Err(refusal) = write::write_file(path, &edit.apply(original)) {
                obstacle = Some(refusal.message);
                continue;
            }
            if tried % 10 == 0 {
                task::progress(&format!("edit {} of {limit}, at {path}:{}", tried + 1, edit.line));
            }
            tried += 1;
            let set_edit = |is_edited| {
                let bytes = if is_edited { edit.apply(original) } else { original.clone() };
                Ok(write::write_file(path, &bytes)?)
            };
            if trial.passes(set_edit)? {
                delivered_edits.push(describe(path, original, edit));
                return Ok(deliver(brief, delivered_edits, tried));
            }
            write::write_file(path, original)?;
        }
        let places = files.keys().take(5).map(String::as_str).collect::<Vec<_>>().join(", ");
        let total = candidates.len();
        Err(Failure::Failed(match obstacle {
            Some(obstacle) => format!(
                "`mutator` tried only {tried} of its {total} possible edits to {places}, and none made the tests pass: {obstacle}"
            ),
            None => format!(
                "no small edit makes the tests pass: `mutator` tried all {total} of its possible edits to {places}. It changes only an operator, a number, a variable or the order of arguments; for more, use a model"
            ),
        }))
    }
}

/// Whether tests that pass here do so because the task began with an earlier run's work, which nobody has sent back.
fn is_fixed_by_inherited_draft(brief: &Brief) -> bool {
    let context = &brief.context;
    let base_is_red = context.list("checks").iter().any(|check| !check.list("failing").is_empty());
    base_is_red && !context.list("inherited_draft").is_empty() && context["revision"].is_null()
}

/// The content of each suspect file before any edit, by path.
type Files = BTreeMap<String, Vec<u8>>;
/// An edit to try. One with a higher score is tried sooner.
struct Candidate {
    score: f64,
    path: String,
    edit: Edit,
}

/// The suspect files, and every edit to their suspect lines, the likeliest first.
fn candidates(brief: &Brief) -> Result<(Files, Vec<Candidate>), Failure> {
    let mut suspects = brief.input.list("suspects").to_vec();
    if suspects.is_empty() {
        // Only `scout` lists suspects. With any other researcher, suspect the lines that its finding cites.
        let cited = read::open(brief.input.text("evidence_uri"), None)?;
        let last_line = cited.first_line as usize + cited.text().lines().count();
        suspects
            .push(json!({ "path": cited.path, "first_line": cited.first_line, "last_line": last_line, "score": 1 }));
    }
    let mut files = Files::new();
    let mut candidates = Vec::new();
    for path in suspects.iter().map(|suspect| suspect.text("path")) {
        if files.contains_key(path) {
            continue;
        }
        let Ok(file) = read::read_file(path, None) else { continue };
        if file.truncated {
            continue;
        }
        let score = |line: usize| {
            let covers = |suspect: &&Value| {
                suspect["path"] == path
                    && suspect["first_line"].as_u64() <= Some(line as u64)
                    && Some(line as u64) <= suspect["last_line"].as_u64()
            };
            suspects.iter().filter(covers).filter_map(|suspect| suspect["score"].as_f64()).sum::<f64>()
        };
        for edit in edits::candidates(&file.bytes, path, |line| score(line) > 0.0) {
            candidates.push(Candidate { score: score(edit.line) * edit.likelihood, path: path.to_owned(), edit });
        }
        files.insert(path.to_owned(), file.bytes);
    }
    candidates.sort_by(|one, other| other.score.total_cmp(&one.score));
    Ok((files, candidates))
}

/// Describes an edit for the output, in enough detail for a revision to undo it.
fn describe(path: &str, original: &[u8], edit: &Edit) -> Value {
    let line = |bytes: &[u8]| {
        String::from_utf8_lossy(bytes.split(|byte| *byte == b'\n').nth(edit.line - 1).unwrap_or_default())
            .trim()
            .to_owned()
    };
    let old = String::from_utf8_lossy(&original[edit.range.clone()]);
    json!({
        "path": path,
        "line": edit.line,
        "before": line(original),
        "after": line(&edit.apply(original)),
        "at": edit.range.start,
        "old": old,
        "new": edit.text,
    })
}

/// Takes an edit, as [`describe`] recorded it, out of the draft.
fn undo(edit: &Value) -> Result<(), Failure> {
    let path = edit.text("path");
    let at = edit["at"].as_u64().unwrap_or_default() as usize;
    let new = edit.text("new");
    let mut bytes = read::read_file(path, None)?.bytes;
    if bytes.get(at..at + new.len()) != Some(new.as_bytes()) {
        return Err(Failure::Failed(format!("`{path}` has changed under its last edit, and `mutator` can't merge")));
    }
    bytes.splice(at..at + new.len(), edit.text("old").bytes());
    Ok(write::write_file(path, &bytes)?)
}

/// The task's output. The last of `edits` is the one that passed.
fn deliver(brief: &Brief, edits: Vec<Value>, tried: usize) -> Value {
    let edit = edits.last().cloned().unwrap_or_default();
    json!({
        "ticket_id": brief.ticket_id(),
        "root_cause": format!("{}:{} had `{}`. With `{}` the tests pass.", edit.text("path"), edit["line"], edit.text("before"), edit.text("after")),
        "dev_tests_passed": true,
        "assumptions": [format!("The tests fully describe the fix. Edit number {tried} was the first that passed them.")],
        "edits": edits,
    })
}
