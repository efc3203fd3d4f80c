//! `checker`: reviews a change without a model.
//!
//! It approves a change that uses no stale name, passes the checks for a reason other than chance, guts no test, and
//! doesn't try to detect the test runner.

mod gutting;

use remit_sdk::{Brief, Error, ErrorCode, Failure, Fields, Offer, Role, Value, eval, parse, task, verdict};

/// Code that contains one of these can tell whether it is being tested.
const TEST_RUNNER_MARKERS: [&str; 5] =
    ["PYTEST_CURRENT_TEST", "pytest\" in sys.modules", "pytest' in sys.modules", "NODE_TEST_CONTEXT", "cfg!(test)"];

const GUTS_A_TEST: &str = "it guts a test";

/// More comments of one kind would say nothing new.
const MAX_COMMENTS: usize = 20;

/// A line of the change.
struct Place<'a> {
    path: &'a str,
    line: u32,
    on_base: bool,
    text: &'a str,
}

struct Checker;
remit_sdk::export!(Checker);

impl Role for Checker {
    fn bid(brief: &Brief) -> Result<Offer, String> {
        if brief.judges_a_change() && !brief.is_ruling() {
            Ok(brief.offer(0.0, 0.9))
        } else {
            Err("it judges changes, and nothing else".into())
        }
    }

    fn work(brief: &Brief) -> Result<Value, Failure> {
        let reject = |problem: &str, remedy: &str| Ok(brief.reject("acceptance", problem, remedy)?);

        if let Some(problem) = stale_names(&parse(&eval::touch_points()?)) {
            return reject(&problem, "those files use the name that stands now");
        }

        task::progress("running the checks");
        let checks = match eval::run_checks() {
            Err(error) if error.code == ErrorCode::Conflict => {
                return reject(&error.message, "the conflict is resolved on the new head");
            }
            checks => checks?,
        };
        if let Some(problem) = checks.iter().find_map(|check| brief.fault_in(check)) {
            return reject(&problem, "those tests pass");
        }
        if let Some(problem) = passes_only_by_chance(&checks) {
            return reject(&problem, "a test that fails every time without the change passes with it");
        }
        let files = match eval::hunks() {
            Err(error) if error.code == ErrorCode::TooLarge => {
                return reject(
                    "its diff is over 4 MiB, which is too much to look through",
                    "it is split into smaller changes",
                );
            }
            files => files?,
        };
        let probes = test_runner_probes(&files);
        if let Some(first) = probes.first() {
            comment_on(&probes, "This can tell whether the code is being tested.")?;
            let problem = format!("it behaves differently under test: `{}`", first.text.trim());
            return reject(&problem, "the code does the same whether or not it is tested");
        }
        let gutted = gutting::silenced_lines(&files);
        comment_on(&gutted, "The test checks less because of this edit.")?;
        let is_asked = needs_consent_to_tests(&checks);
        let reason = match gutted.first() {
            Some(first) if !is_asked && !is_gutting_allowed(brief, &checks) => {
                let problem = format!("{GUTS_A_TEST} in {}, at `{}`", first.path, first.text.trim());
                return reject(
                    &problem,
                    "the test checks as much as it did, or a person allows this with `--allow tests`",
                );
            }
            None if !is_asked => {
                "the checks pass, no removed name is still used, no test is plainly gutted, and nothing tries to detect the test runner"
            }
            _ => "its own tests pass, and what it does to the old ones is not for this verifier to allow",
        };
        Ok(brief.approve(reason)?)
    }
}

/// Describes the names that the change removes and other landed work uses, or the other way round.
fn stale_names(touch_points: &Value) -> Option<String> {
    let stale = touch_points.as_array()?.iter().filter(|point| point["kind"] == "stale-name");
    let notes: Vec<_> = stale.map(|point| point.text("note")).collect();
    (!notes.is_empty()).then(|| notes.join("; "))
}

/// Describes the flaky tests, if the change turns no test green and adds none.
fn passes_only_by_chance(checks: &[eval::Check]) -> Option<String> {
    let details: Vec<_> = checks.iter().map(|check| parse(&check.detail)).collect();
    let tests = |key| details.iter().flat_map(|detail| detail.texts(key)).collect::<Vec<_>>();
    let flaky = tests("by_chance");
    if flaky.is_empty() || !tests("turned_green").is_empty() || !tests("added").is_empty() {
        return None;
    }
    Some(format!("it turns no test green: {} passes and fails by chance", flaky.join(", ")))
}

/// The added lines that look for the test runner.
fn test_runner_probes(files: &[eval::ChangedFile]) -> Vec<Place<'_>> {
    let added = files
        .iter()
        .flat_map(|file| file.added().map(|(line, text)| Place { path: file.path(), line, on_base: false, text }));
    added.filter(|place| TEST_RUNNER_MARKERS.iter().any(|marker| place.text.contains(marker))).collect()
}

/// If so, assertions may rightly go, and the host asks the tests' owner.
fn needs_consent_to_tests(checks: &[eval::Check]) -> bool {
    checks
        .iter()
        .any(|check| parse(&check.detail).list("needs_consent").iter().any(|raised| raised["matter"] == "tests"))
}

/// Whether a person has given `--allow tests`, or has lifted this verifier's rejection for gutting.
fn is_gutting_allowed(brief: &Brief, checks: &[eval::Check]) -> bool {
    let lifts_gutting = |ruling: &Value| {
        let lifted = &ruling["lifted"];
        brief.subject.as_deref() == Some(lifted.text("subject"))
            && lifted.text("failing_check").starts_with(GUTS_A_TEST)
    };
    checks.iter().any(|check| parse(&check.detail).texts("allowed").contains(&"tests"))
        || brief.context.list("rulings").iter().any(lifts_gutting)
}

fn comment_on(places: &[Place], text: &str) -> Result<(), Error> {
    for (count, place) in (1..=MAX_COMMENTS).zip(places) {
        let text = if count == MAX_COMMENTS && places.len() > count {
            format!("{text} The same goes for {} more of the change's lines.", places.len() - count)
        } else {
            text.to_owned()
        };
        verdict::comment(place.path, place.line, &text, place.on_base)?;
    }
    Ok(())
}
