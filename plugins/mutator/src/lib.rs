//! `mutator`: mends a one-token fault with no model, by trying small edits near the suspects until the tests pass.
//!
//! Its `config` may set `max-edits` (500).

mod edits;
mod tokens;
mod trial;

use std::collections::BTreeMap;

use remit_sdk::{Brief, Failure, Fields, Offer, Role, Value, json, read, task, write};

use edits::Edit;
use trial::Trial;

/// Kept back from the budget, so that there is time to say what was tried.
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
        let mut sent_back = brief.context["revision"]["output"].list("edits").to_vec();
        if let Some(last) = sent_back.last() {
            undo(last)?;
        }
        let Some(mut trial) = Trial::begin(brief)? else {
            let reason = "no test fails, and `mutator` can only make failing tests pass; add a test that shows the fault, or use a model";
            return Err(Failure::Failed(reason.into()));
        };
        let (files, mut candidates) = candidates(brief)?;
        candidates.retain(|(_, path, edit)| !sent_back.contains(&describe(path, &files[path], edit)));

        let limit = brief.config["max-edits"].as_u64().map_or(500, |limit| limit as usize).min(candidates.len());
        let mut tried = 0;
        for (_, path, edit) in candidates.iter().take(limit) {
            if task::remaining().seconds.is_some_and(|left| left < SPARE_SECONDS + trial.patience().as_secs()) {
                break;
            }
            let original = &files[path];
            if write::write_file(path, &edit.apply(original)).is_err() {
                continue;
            }
            if tried % 10 == 0 {
                task::progress(&format!("edit {} of {limit}, at {path}:{}", tried + 1, edit.line));
            }
            tried += 1;
            let set =
                |edited| Ok(write::write_file(path, &if edited { edit.apply(original) } else { original.clone() })?);
            if trial.passes(set)? {
                sent_back.push(describe(path, original, edit));
                return Ok(deliver(brief, sent_back, tried));
            }
            write::write_file(path, original)?;
        }
        let places = files.keys().take(5).map(String::as_str).collect::<Vec<_>>().join(", ");
        Err(Failure::Failed(format!(
            "no small edit makes the tests pass: `mutator` tried {tried} of the {} that it knows for {places}, within its time and `max-edits`. It changes only an operator, a number, a variable or the order of arguments; for more, use a model",
            candidates.len()
        )))
    }
}

type Files = BTreeMap<String, Vec<u8>>;
/// A score, a path and an edit.
type Candidate = (f64, String, Edit);

/// The suspect files, and every edit to their suspect lines, the likeliest first.
fn candidates(brief: &Brief) -> Result<(Files, Vec<Candidate>), Failure> {
    let mut suspects = brief.input.list("suspects").to_vec();
    if suspects.is_empty() {
        // Another researcher's finding has only its evidence.
        let cited = read::open(brief.input.text("evidence_uri"), None)?;
        suspects.push(json!({ "path": cited.path, "first_line": cited.first_line, "last_line": cited.first_line as usize + cited.text().lines().count(), "score": 1 }));
    }
    let (mut files, mut candidates) = (BTreeMap::new(), Vec::new());
    for path in suspects.iter().map(|suspect| suspect.text("path")) {
        let Some(file) = (!files.contains_key(path))
            .then(|| read::read_file(path, None).ok())
            .flatten()
            .filter(|file| !file.truncated)
        else {
            continue;
        };
        let score = |line: usize| {
            let covers = |suspect: &&Value| {
                suspect["path"] == path
                    && suspect["first_line"].as_u64() <= Some(line as u64)
                    && Some(line as u64) <= suspect["last_line"].as_u64()
            };
            suspects.iter().filter(covers).filter_map(|suspect| suspect["score"].as_f64()).sum::<f64>()
        };
        let edits = edits::all(&file.bytes, path, |line| score(line) > 0.0);
        candidates.extend(edits.into_iter().map(|edit| (score(edit.line) * edit.likelihood, path.to_owned(), edit)));
        files.insert(path.to_owned(), file.bytes);
    }
    candidates.sort_by(|one, other| other.0.total_cmp(&one.0));
    Ok((files, candidates))
}

fn describe(path: &str, original: &[u8], edit: &Edit) -> Value {
    let line = |bytes: &[u8]| {
        String::from_utf8_lossy(bytes.split(|byte| *byte == b'\n').nth(edit.line - 1).unwrap_or_default())
            .trim()
            .to_owned()
    };
    let old = String::from_utf8_lossy(&original[edit.range.clone()]);
    json!({ "path": path, "line": edit.line, "before": line(original), "after": line(&edit.apply(original)), "at": edit.range.start, "old": old, "new": edit.text })
}

/// A revision starts from the draft that was sent back.
fn undo(edit: &Value) -> Result<(), Failure> {
    let (path, at, new) = (edit.text("path"), edit["at"].as_u64().unwrap_or_default() as usize, edit.text("new"));
    let mut bytes = read::read_file(path, None)?.bytes;
    if bytes.get(at..at + new.len()) != Some(new.as_bytes()) {
        return Err(Failure::Failed(format!("`{path}` has changed under its last edit, and `mutator` can't merge")));
    }
    bytes.splice(at..at + new.len(), edit.text("old").bytes());
    Ok(write::write_file(path, &bytes)?)
}

fn deliver(brief: &Brief, edits: Vec<Value>, tried: usize) -> Value {
    let edit = edits.last().cloned().unwrap_or_default();
    json!({
        "ticket_id": brief.ticket_id(),
        "root_cause": format!("{}:{} had `{}`. With `{}` the tests pass.", edit.text("path"), edit["line"], edit.text("before"), edit.text("after")),
        "dev_tests_passed": true,
        "assumptions": [format!("The tests say all that is wanted: this is the first of {tried} edits tried that passes them.")],
        "edits": edits,
    })
}
