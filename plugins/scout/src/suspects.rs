//! Ranks the places where a bug may be: code that the ticket names, code that the failing tests use, and code that
//! those use in turn.

use std::collections::{BTreeMap, BTreeSet};

use remit_sdk::read::{self, Span};
use remit_sdk::{Brief, Failure, Fields, Value, all_files, json};

use crate::source::{Files, defined_name, is_code, is_test, words};

const MAX_SUSPECTS: usize = 40;
const MAX_NAMES: usize = 150;
const MAX_TESTS: usize = 10;
/// How many levels of calls are followed.
const MAX_DEPTH: usize = 4;
/// The share of a definition's weight that passes to the names that it uses.
const DECAY: f64 = 0.7;

/// How strongly something is suspected, and why.
#[derive(Clone, Default)]
struct Suspicion {
    weight: f64,
    reasons: BTreeSet<String>,
}

impl Suspicion {
    /// Adds weight. Each reason counts only once.
    fn add(&mut self, weight: f64, why: &str) {
        if self.reasons.insert(why.to_owned()) {
            self.weight += weight;
        }
    }
}

#[derive(Default)]
struct Search {
    files: Files,
    /// Suspect names whose definitions have not been looked up yet.
    names: BTreeMap<String, Suspicion>,
    /// Suspect lines, by path, first line and last line.
    spans: BTreeMap<(String, usize, usize), Suspicion>,
}

/// Returns a finding that lists the suspects, the likeliest first.
pub fn find(brief: &Brief) -> Result<Value, Failure> {
    let paths: Vec<_> = all_files("")?.into_iter().filter(|path| is_code(path)).collect();
    let checks = brief.context.list("checks");
    let failing: Vec<_> = checks.iter().flat_map(|check| check.texts("failing")).collect();

    let mut search = Search::default();
    search.follow_ticket(&brief.goal);
    for test in failing.iter().take(MAX_TESTS) {
        search.follow_test(test);
    }
    for check in checks {
        search.follow_output(check.text("output"), &paths);
    }
    search.follow_names();
    search.suspect_nearby_files(&paths, &format!("{} {}", brief.goal, failing.join(" ")));

    let mut ranked: Vec<_> = search.spans.into_iter().collect();
    ranked.sort_by(|(_, one), (_, other)| other.weight.total_cmp(&one.weight));
    let mut suspects = Vec::new();
    for ((path, first, last), Suspicion { weight, reasons }) in ranked.into_iter().take(MAX_SUSPECTS) {
        let evidence = read::read_file(&path, Some(Span { first_line: first as u32, last_line: last as u32 }))?.uri;
        let why = Vec::from_iter(reasons).join(", and ");
        suspects.push(json!({
            "path": path,
            "first_line": first,
            "last_line": last,
            "score": weight,
            "why": why,
            "evidence": evidence,
        }));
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
    /// Suspects the lines with indexes `start..end`, except for any that are tests.
    fn suspect(&mut self, path: &str, start: usize, end: usize, weight: f64, why: &str) {
        let end = end.min(self.files.get(path).tests_from);
        if start < end && !is_test(path) {
            self.spans.entry((path.to_owned(), start + 1, end)).or_default().add(weight, why);
        }
    }

    /// Suspects every name that these lines use.
    fn suspect_names_in(&mut self, lines: &[String], weight: f64, why: &str) {
        for word in lines.iter().flat_map(|line| words(line)) {
            self.names.entry(word.to_owned()).or_default().add(weight, why);
        }
    }

    /// Suspects the ticket's words, and more so those that are written as code.
    fn follow_ticket(&mut self, goal: &str) {
        for word in words(goal).filter(|word| word.len() > 1) {
            let looks_like_code =
                goal.contains(&format!("{word}(")) || goal.contains(&format!("`{word}")) || word.contains('_');
            let weight = if looks_like_code { 4.0 } else { 2.0 };
            self.names.entry(word.to_owned()).or_default().add(weight, "the ticket names it");
        }
    }

    /// Gives a little weight to the files that `clues` name, or to all files if there are few. Tests can reach code in
    /// ways that its words don't show, so these files are ranked last instead of being left out.
    fn suspect_nearby_files(&mut self, paths: &[String], clues: &str) {
        let clues = clues.to_lowercase();
        let sources: Vec<_> = paths.iter().filter(|path| !is_test(path)).collect();
        for path in &sources {
            let stem =
                path.rsplit('/').next().and_then(|name| name.split('.').next()).unwrap_or_default().to_lowercase();
            if (stem.len() > 2 && clues.contains(&stem)) || sources.len() <= 5 {
                let end = self.files.get(path).tests_from;
                self.suspect(path, 0, end, 0.3, "its file is near the ticket or the failing tests");
            }
        }
    }

    /// Suspects what a failing test's body uses.
    fn follow_test(&mut self, test: &str) {
        // Reduce the runner's id for the test to its bare name, without modules, suites or parameters.
        let last = test.rsplit("::").next().and_then(|name| name.rsplit(" > ").next()).unwrap_or(test);
        let last = last.split('[').next().unwrap_or(last);
        let name = if last.contains(' ') { last } else { last.rsplit('.').next().unwrap_or(last) };
        let pattern: String = name.chars().map(|c| if c.is_alphanumeric() { c } else { '.' }).collect();
        let hits = read::search(&format!(r"(^|\W){pattern}(\W|$)"), None).map(|found| found.hits).unwrap_or_default();
        for hit in hits.iter().filter(|hit| is_code(&hit.path)).take(20) {
            let file = self.files.get(&hit.path);
            let start = hit.line as usize - 1;
            if is_test(&hit.path) || start >= file.tests_from {
                self.suspect_names_in(
                    file.lines.get(start..file.block_end(start)).unwrap_or_default(),
                    3.0,
                    "a failing test uses it",
                );
            }
        }
    }

    /// Suspects the places that a traceback or a compiler names: `path:12`, or `"path", line 12`.
    fn follow_output(&mut self, output: &str, paths: &[String]) {
        let mentions =
            paths.iter().flat_map(|path| output.match_indices(path.as_str()).take(20).map(move |(at, _)| (path, at)));
        for (path, at) in mentions {
            let rest = output[at + path.len()..].trim_start_matches("\", line ").trim_start_matches(':');
            let digits = rest.split(|c: char| !c.is_ascii_digit()).next().unwrap_or_default();
            let Some(index) = digits.parse::<usize>().ok().and_then(|line| line.checked_sub(1)) else { continue };
            let file = self.files.get(path);
            if is_test(path) || index >= file.tests_from {
                self.suspect_names_in(
                    file.lines.get(index..=index).unwrap_or_default(),
                    1.0,
                    "the failing line uses it",
                );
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
        for _ in 0..MAX_DEPTH {
            let mut names: Vec<_> = std::mem::take(&mut self.names)
                .into_iter()
                .filter(|(name, _)| name.len() < 50 && seen.insert(name.clone()))
                .collect();
            names.sort_by(|(_, one), (_, other)| other.weight.total_cmp(&one.weight));
            let names: BTreeMap<_, _> = names.into_iter().take(MAX_NAMES).collect();
            let any = names.keys().map(String::as_str).collect::<Vec<_>>().join("|");
            let regex = format!(
                r"(?-u:\b)(def|fn|func|function|class|struct|impl|const|static|let)\s.*(?-u:\b)({any})(?-u:\b)|^\s*(async |get |static )?({any})\s*(\(.*\{{\s*$|[:=] )"
            );
            for hit in read::search(&regex, None).map(|found| found.hits).unwrap_or_default() {
                let found =
                    defined_name(&hit.text).and_then(|name| names.get_key_value(name)).filter(|_| is_code(&hit.path));
                let Some((name, Suspicion { weight, reasons })) = found else { continue };
                let file = self.files.get(&hit.path);
                let start = hit.line as usize - 1;
                let end = file.block_end(start);
                // A large type gets less weight, so that its methods rank above it when they are named too.
                let share = if name.starts_with(char::is_uppercase) && end - start > 12 { 0.4 } else { 1.0 };
                for reason in reasons {
                    self.suspect(&hit.path, start, end, weight * share / reasons.len() as f64, reason);
                }
                let inherited = weight * share * DECAY;
                let used = file.lines.get(start..end).unwrap_or_default();
                for word in used.iter().flat_map(|line| words(line)) {
                    let known = self.names.entry(word.to_owned()).or_default();
                    if known.weight < inherited {
                        *known =
                            Suspicion { weight: inherited, reasons: BTreeSet::from([format!("`{name}` uses it")]) };
                    }
                }
            }
        }
    }
}
