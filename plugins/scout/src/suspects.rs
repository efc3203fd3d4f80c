//! Ranking where a fault may lie: what the ticket names, what the failing tests call, and what that calls.

use std::collections::{BTreeMap, BTreeSet};

use remit_sdk::read::{self, Span};
use remit_sdk::{Brief, Failure, Fields, Value, all_files, json};

use crate::source::{Files, defined, is_code, is_test, words};

const MAX_SUSPECTS: usize = 40;
const MAX_NAMES: usize = 150;
const MAX_TESTS: usize = 10;
/// How far calls are followed, and how much suspicion each step passes on.
const STEPS: usize = 4;
const DECAY: f64 = 0.7;

/// A weight, and the reasons for it.
#[derive(Clone, Default)]
struct Suspicion(f64, BTreeSet<String>);

impl Suspicion {
    fn add(&mut self, weight: f64, why: &str) {
        if self.1.insert(why.to_owned()) {
            self.0 += weight;
        }
    }
}

#[derive(Default)]
struct Search {
    files: Files,
    names: BTreeMap<String, Suspicion>,
    /// By path, first line and last line.
    spans: BTreeMap<(String, usize, usize), Suspicion>,
}

pub fn find(brief: &Brief) -> Result<Value, Failure> {
    let paths: Vec<_> = all_files("")?.into_iter().filter(|path| is_code(path)).collect();
    let sources: Vec<_> = paths.iter().filter(|path| !is_test(path)).collect();
    let mut search = Search::default();
    for word in words(&brief.goal).filter(|word| word.len() > 1) {
        let is_marked = [format!("{word}("), format!("`{word}")].iter().any(|marked| brief.goal.contains(marked))
            || word.contains('_');
        search.names.entry(word.to_owned()).or_default().add(if is_marked { 4.0 } else { 2.0 }, "the ticket names it");
    }
    let checks = brief.context.list("checks");
    let failing: Vec<_> = checks.iter().flat_map(|check| check.texts("failing")).collect();
    failing.iter().take(MAX_TESTS).for_each(|test| search.follow_test(test));
    checks.iter().for_each(|check| search.follow_output(check.text("output"), &paths));
    search.follow_names();
    // Tests can reach code by ways that words don't show, so nearby files come last rather than never.
    let clues = format!("{} {}", brief.goal, failing.join(" ")).to_lowercase();
    for path in &sources {
        let stem = path.rsplit('/').next().and_then(|name| name.split('.').next()).unwrap_or_default().to_lowercase();
        if (stem.len() > 2 && clues.contains(&stem)) || sources.len() <= 5 {
            let end = search.files.get(path).tests_from;
            search.suspect(path, 0, end, 0.3, "its file is near the ticket or the failing tests");
        }
    }

    let mut ranked: Vec<_> = search.spans.into_iter().collect();
    ranked.sort_by(|one, other| other.1.0.total_cmp(&one.1.0));
    let mut suspects = Vec::new();
    for ((path, first, last), Suspicion(score, why)) in ranked.into_iter().take(MAX_SUSPECTS) {
        let evidence = read::read_file(&path, Some(Span { first_line: first as u32, last_line: last as u32 }))?.uri;
        let why = Vec::from_iter(why).join(", and ");
        suspects.push(json!({ "path": path, "first_line": first, "last_line": last, "score": score, "why": why, "evidence": evidence }));
    }
    let top = suspects.first().ok_or_else(|| {
        Failure::Failed("neither the ticket nor a failing test names any code; name the function at fault".into())
    })?;
    let total: f64 = suspects.iter().filter_map(|suspect| suspect["score"].as_f64()).sum();
    Ok(json!({
        "ticket_id": brief.ticket_id(),
        "root_cause": format!("The likeliest place is {}:{}, as {}.", top.text("path"), top["first_line"], top.text("why")),
        "evidence_uri": top["evidence"],
        "confidence": top["score"].as_f64().unwrap_or_default() / total,
        "severity": if failing.is_empty() { "low" } else { "medium" },
        "suspects": suspects,
    }))
}

impl Search {
    /// Takes indexes, and leaves out a file's own tests.
    fn suspect(&mut self, path: &str, start: usize, end: usize, weight: f64, why: &str) {
        let end = end.min(self.files.get(path).tests_from);
        if start < end && !is_test(path) {
            self.spans.entry((path.to_owned(), start + 1, end)).or_default().add(weight, why);
        }
    }

    fn name_all_in(&mut self, lines: &[String], weight: f64, why: &str) {
        for word in lines.iter().flat_map(|line| words(line)) {
            self.names.entry(word.to_owned()).or_default().add(weight, why);
        }
    }

    /// Suspects what a failing test's body uses.
    fn follow_test(&mut self, test: &str) {
        let last = test.rsplit("::").next().and_then(|name| name.rsplit(" > ").next()).unwrap_or(test);
        let last = last.split('[').next().unwrap_or(last);
        let name = if last.contains(' ') { last } else { last.rsplit('.').next().unwrap_or(last) };
        let pattern: String = name.chars().map(|c| if c.is_alphanumeric() { c } else { '.' }).collect();
        let hits = read::search(&format!(r"(^|\W){pattern}(\W|$)"), None).map(|found| found.hits).unwrap_or_default();
        for hit in hits.iter().filter(|hit| is_code(&hit.path)).take(20) {
            let (file, start) = (self.files.get(&hit.path), hit.line as usize - 1);
            if is_test(&hit.path) || start >= file.tests_from {
                self.name_all_in(
                    file.lines.get(start..file.block_end(start)).unwrap_or_default(),
                    3.0,
                    "a failing test uses it",
                );
            }
        }
    }

    /// Suspects the places that a traceback or a compiler names: `path:12`, or `"path", line 12`.
    fn follow_output(&mut self, output: &str, paths: &[String]) {
        for (path, (at, _)) in
            paths.iter().flat_map(|path| output.match_indices(path.as_str()).take(20).map(move |found| (path, found)))
        {
            let rest = output[at + path.len()..].trim_start_matches("\", line ").trim_start_matches(':');
            let digits = rest.split(|c: char| !c.is_ascii_digit()).next().unwrap_or_default();
            let Some(index) = digits.parse::<usize>().ok().and_then(|line| line.checked_sub(1)) else { continue };
            let file = self.files.get(path);
            if is_test(path) || index >= file.tests_from {
                self.name_all_in(file.lines.get(index..=index).unwrap_or_default(), 1.0, "the failing line uses it");
                continue;
            }
            self.suspect(path, index, index + 1, 8.0, "the failure points at it");
            if let Some(start) = file.definition_around(index) {
                self.suspect(path, start, file.block_end(start), 3.0, "the failure passes through it");
            }
        }
    }

    /// Suspects the definition of each name, then of what those definitions use.
    fn follow_names(&mut self) {
        let mut seen = BTreeSet::new();
        for _ in 0..STEPS {
            let mut names: Vec<_> = std::mem::take(&mut self.names)
                .into_iter()
                .filter(|(name, _)| name.len() < 50 && seen.insert(name.clone()))
                .collect();
            names.sort_by(|one, other| other.1.0.total_cmp(&one.1.0));
            let names: BTreeMap<_, _> = names.into_iter().take(MAX_NAMES).collect();
            let any = names.keys().map(String::as_str).collect::<Vec<_>>().join("|");
            let regex = format!(
                r"(?-u:\b)(def|fn|func|function|class|struct|impl|const|static|let)\s.*(?-u:\b)({any})(?-u:\b)|^\s*(async |get |static )?({any})\s*(\(.*\{{\s*$|[:=] )"
            );
            for hit in read::search(&regex, None).map(|found| found.hits).unwrap_or_default() {
                let found =
                    defined(&hit.text).and_then(|name| names.get_key_value(name)).filter(|_| is_code(&hit.path));
                let Some((name, Suspicion(weight, why))) = found else { continue };
                let (file, start) = (self.files.get(&hit.path), hit.line as usize - 1);
                let end = file.block_end(start);
                // A type's methods come first where they are named themselves.
                let share = if name.starts_with(char::is_uppercase) && end - start > 12 { 0.4 } else { 1.0 };
                why.iter()
                    .for_each(|reason| self.suspect(&hit.path, start, end, weight * share / why.len() as f64, reason));
                let used = file.lines.get(start..end).unwrap_or_default();
                for word in used.iter().flat_map(|line| words(line)) {
                    let known = self.names.entry(word.to_owned()).or_default();
                    if known.0 < weight * share * DECAY {
                        *known = Suspicion(weight * share * DECAY, BTreeSet::from([format!("`{name}` uses it")]));
                    }
                }
            }
        }
    }
}
