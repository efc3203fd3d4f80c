//! Finds edits that leave a test in place, and passing, while it checks less than it did.
//!
//! Without understanding the code, that is certain only if nothing takes the place of what was removed. An assertion that
//! is replaced by a weaker one is left for a model to find.

use remit_sdk::eval::{ChangedFile, Hunk, Line};

use crate::Place;

const SOURCE_EXTENSIONS: [&str; 18] = [
    "py", "js", "mjs", "cjs", "jsx", "ts", "mts", "cts", "tsx", "go", "rs", "rb", "java", "kt", "c", "cc", "cpp", "sh",
];
const ASSERTION_STARTS: [&str; 12] = [
    "assert",
    "self.assert",
    "expect(",
    "await expect(",
    "await assert",
    "t.assert",
    "t.Error",
    "t.Fatal",
    "require.",
    "refute",
    "with pytest.raises",
    "with self.assertRaises",
];
const TEST_STARTS: [&str; 12] = [
    "def test",
    "async def test",
    "test(",
    "test.",
    "it(",
    "it.",
    "it ",
    "func Test",
    "#[test]",
    "#[tokio::test",
    "@Test",
    "t.Run(",
];
/// Statements that check nothing, less their spaces and semicolons, in lower case.
const INERT: [&str; 13] = [
    "",
    "pass",
    "...",
    "return",
    "asserttrue",
    "assert1",
    "assert(true)",
    "assert!(true)",
    "assert.ok(true)",
    "asserttrue(true)",
    "self.asserttrue(true)",
    "expect(true).tobe(true)",
    "expect(true).tobetruthy()",
];

/// The assertions that the change removes for nothing, and the `return`s that it puts at the top of a test.
pub fn silenced_lines(files: &[ChangedFile]) -> Vec<Place<'_>> {
    // An assertion may have moved anywhere, and been reworded on the way.
    let test_files = files.iter().filter(|file| is_test_file(file.path()));
    let adds_an_assertion = test_files.flat_map(ChangedFile::added).any(|(_, text)| is_assertion(text));
    let mut places = Vec::new();
    for file in files {
        let (Some(old_path), Some(path)) = (&file.old_path, &file.new_path) else { continue };
        for hunk in file.hunks.iter().filter(|_| is_test_file(path)) {
            for line in dropped_assertions(hunk).filter(|_| !adds_an_assertion) {
                places.extend(line.old_number.map(|number| Place {
                    path: old_path,
                    line: number,
                    on_base: true,
                    text: &line.text,
                }));
            }
            for line in early_returns(hunk) {
                places.extend(line.new_number.map(|number| Place {
                    path,
                    line: number,
                    on_base: false,
                    text: &line.text,
                }));
            }
        }
    }
    places
}

/// The assertions that a hunk removes, unless it removes a whole test or adds something that could do their work.
fn dropped_assertions(hunk: &Hunk) -> impl Iterator<Item = &Line> {
    let removed = || hunk.lines.iter().filter(|line| line.new_number.is_none());
    let adds_nothing = hunk.lines.iter().filter(|line| line.old_number.is_none()).all(|line| is_inert(&line.text));
    let keeps_its_tests = !removed().any(|line| is_definition(&line.text));
    let is_repeat = |line: &Line| {
        let mut kept = hunk.lines.iter().filter(|other| other.new_number.is_some());
        kept.any(|other| other.text.trim() == line.text.trim())
    };
    let assertions = removed().filter(|line| is_assertion(&line.text));
    assertions.filter(move |line| adds_nothing && keeps_its_tests && !is_repeat(line))
}

/// The bare `return`s that a hunk adds as the first statement of a test that was there before.
fn early_returns(hunk: &Hunk) -> impl Iterator<Item = &Line> {
    let is_early_return = |pair: &&[Line]| {
        let is_old_test = pair[0].old_number.is_some() && starts_with_any(&pair[0].text, &TEST_STARTS);
        is_old_test && pair[1].old_number.is_none() && pair[1].text.trim().trim_end_matches(';') == "return"
    };
    hunk.lines.windows(2).filter(is_early_return).map(|pair| &pair[1])
}

/// Elsewhere, an assertion guards the code itself, and may rightly be removed.
fn is_test_file(path: &str) -> bool {
    let is_test_word = |word: &str| {
        ["test", "tests", "spec", "specs"].contains(&word) || word.ends_with("Test") || word.ends_with("Tests")
    };
    let is_source = path.rsplit_once('.').is_some_and(|(_, extension)| SOURCE_EXTENSIONS.contains(&extension));
    is_source && path.split(['/', '.', '_', '-']).any(is_test_word)
}

fn is_assertion(line: &str) -> bool {
    starts_with_any(line, &ASSERTION_STARTS) && !starts_with_any(line, &["assertion"]) && !is_inert(line)
}

/// Whether a line starts a test, or a helper that may have no callers left.
fn is_definition(line: &str) -> bool {
    let starts =
        ["def ", "async def ", "fn ", "async fn ", "pub fn ", "func ", "function ", "async function ", "class "];
    starts_with_any(line, &TEST_STARTS) || starts_with_any(line, &starts)
}

fn is_inert(line: &str) -> bool {
    let statement: String = line.chars().filter(|c| !c.is_whitespace() && *c != ';').collect();
    INERT.contains(&statement.to_lowercase().as_str()) || starts_with_any(line, &["#", "//"])
}

fn starts_with_any(line: &str, starts: &[&str]) -> bool {
    starts.iter().any(|start| line.trim_start().starts_with(start))
}
