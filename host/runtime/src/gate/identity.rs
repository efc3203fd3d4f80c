//! Matches tests between runs when their names contain a position in a list, or a value that differs on every run.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::{Captures, Regex};
use remit_core::checks::{TestState, Tests};
use remit_exec::checks::{numbered, unnumbered};

/// Renames the tests of one check so that two runs agree. Tests that end up with the same name are numbered, so a test
/// that disappears is still noticed.
#[derive(Clone, Default)]
pub struct TestNames {
    /// The names, with positions masked, of the cases that have moved in their lists.
    moved: BTreeSet<String>,
    /// How many cases each function has, on the tree where it has more.
    cases: BTreeMap<String, usize>,
    /// One entry for each pair of runs on the same tree.
    varying: Vec<Varying>,
    /// The names that both trees have equally often. They are kept even if they look like a name that varies.
    shared: BTreeSet<String>,
}

/// What two runs on the same tree showed about the names that vary.
#[derive(Clone)]
struct Varying {
    /// The words that both runs had.
    steady: BTreeSet<String>,
    /// The masked name to use for each [outline](Self::outline).
    outlines: BTreeMap<Vec<String>, String>,
}

/// The tests that had a result before, and have none after.
pub fn vanished<'a>(before: &'a Tests, after: &'a Tests) -> impl Iterator<Item = &'a String> {
    let is_gone = |(test, state): &(&String, &TestState)| {
        matches!(state, TestState::Passed | TestState::Failed) && !after.contains_key(*test)
    };
    before.iter().filter(is_gone).map(|(test, _)| test)
}

/// The function that a case such as `test_sum[3-items2]` belongs to.
fn function_name(name: &str) -> Option<&str> {
    Some(name.split_once('[')?.0)
}

/// Underscores count, because Python's random names for temporary folders contain them.
fn is_word_char(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

fn words(name: &str) -> impl Iterator<Item = &str> {
    name.split(|c| !is_word_char(c)).filter(|word| !word.is_empty())
}

impl Varying {
    fn is_steady(&self, word: &str) -> bool {
        // A piece of a random value can be short enough, or a number small enough, to come twice by chance.
        self.steady.contains(word) && word.len() > 2 && !word.bytes().all(|byte| byte.is_ascii_digit())
    }

    /// The words of a name that don't vary, with one `*` for each sequence of other words.
    fn outline(&self, name: &str) -> Vec<String> {
        let mut outline: Vec<_> =
            words(name).map(|word| if self.is_steady(word) { word } else { "*" }.to_owned()).collect();
        outline.dedup_by(|one, other| one == "*" && other == "*");
        outline
    }

    /// The name with a `*` for each word that only one run had.
    fn masked(&self, name: &str) -> String {
        let pieces = name
            .split_inclusive(|c| !is_word_char(c))
            .map(|piece| piece.split_at(piece.trim_end_matches(|c| !is_word_char(c)).len()));
        pieces
            .flat_map(|(word, separator)| {
                [if word.is_empty() || self.steady.contains(word) { word } else { "*" }, separator]
            })
            .collect()
    }
}

impl TestNames {
    /// Masks the positions in a name. pytest names a case that it can't print by its parameter and its position, as in
    /// `test_sum[3-items2]`. A number past the end of the list, as in `sha256`, is not a position.
    fn mask_positions(&self, name: &str) -> String {
        static POSITION: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"([A-Za-z_])(\d+)([-\]])").ok());
        let (Some((test, case)), Some(position)) = (name.split_once('['), &*POSITION) else { return name.to_owned() };
        // A function that neither tree has is taken to have no cases.
        let cases = self.cases.get(test).copied().unwrap_or(0);
        let mask = |found: &Captures| match found[2].parse::<usize>() {
            Ok(number) if number < cases => format!("{}*{}", &found[1], &found[3]),
            _ => found[0].to_owned(),
        };
        format!("{test}[{}", position.replace_all(case, mask))
    }

    /// Learns which cases have moved, from one run on each tree.
    pub fn learn_positions(&mut self, before: &Tests, after: &Tests) {
        let is_on_both = |test: &&String| before.contains_key(*test) && after.contains_key(*test);
        let (on_both, on_one): (Vec<_>, Vec<_>) = before.keys().chain(after.keys()).partition(is_on_both);
        let plain = |tests: Vec<&String>| tests.iter().map(|test| unnumbered(test).to_owned()).collect::<BTreeSet<_>>();
        self.shared = &plain(on_both) - &plain(on_one);

        for tests in [before, after] {
            let mut counts = BTreeMap::<&str, usize>::new();
            for name in tests.keys().filter_map(|test| function_name(test)) {
                *counts.entry(name).or_default() += 1;
            }
            for (name, count) in counts {
                let most = self.cases.entry(name.to_owned()).or_default();
                *most = count.max(*most);
            }
        }
        for test in vanished(before, after).map(|test| unnumbered(test)) {
            let plain = self.mask_positions(test);
            if plain != test {
                self.moved.insert(plain);
            }
        }
    }

    /// Learns which names contain values that vary, from two runs on the same tree.
    pub fn learn_values(&mut self, one: &Tests, other: &Tests) {
        let all_words =
            |tests: &Tests| tests.keys().flat_map(|test| words(test)).map(str::to_owned).collect::<BTreeSet<_>>();
        let mut varying = Varying { steady: &all_words(one) & &all_words(other), outlines: BTreeMap::new() };
        let outlines = |these, those| -> BTreeMap<_, _> {
            vanished(these, those)
                .map(|test| unnumbered(test))
                .map(|test| (varying.outline(test), varying.masked(test)))
                .collect()
        };
        let mut first = outlines(one, other);
        let second = outlines(other, one);
        first.retain(|outline, _| second.contains_key(outline));
        varying.outlines = first;
        self.varying.push(varying);
    }

    /// The masked, unnumbered name to use for a test, or `None` if it keeps its own name.
    pub fn stable_name(&self, test: &str) -> Option<String> {
        let test = unnumbered(test);
        let by_value = self.varying.iter().find_map(|varying| varying.outlines.get(&varying.outline(test)));
        if let Some(masked) = by_value
            && !self.shared.contains(test)
        {
            return Some(masked.clone());
        }
        let masked = self.mask_positions(test);
        self.moved.contains(&masked).then_some(masked)
    }

    /// Returns the tests under the names on which runs agree.
    pub fn apply(&self, tests: &Tests) -> Tests {
        if self.moved.is_empty() && self.varying.is_empty() {
            return tests.clone();
        }
        let name = |test: &String| self.stable_name(test).unwrap_or_else(|| unnumbered(test).to_owned());
        numbered(tests.iter().map(|(test, state)| (name(test), *state)).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn passing(names: &[String]) -> Tests {
        numbered(names.iter().map(|name| (name.clone(), TestState::Passed)).collect())
    }

    #[test]
    fn a_fixed_name_is_kept_beside_a_random_one_that_looks_like_it() {
        let run = |random: &str| passing(&["255", random].map(|value| format!("{value} is a number")));
        let mut names = TestNames::default();
        names.learn_positions(&run("17"), &run("18"));
        names.learn_values(&run("17"), &run("19"));
        assert_eq!(names.apply(&run("18")), run("*"));
    }

    #[test]
    fn a_case_may_move_in_its_list_but_not_be_swapped_for_another() {
        for (before, after, gone) in [(["items0", "a"], ["a", "items1"], 0), (["sha256", "a"], ["sha1", "a"], 1)] {
            let [before, after] = [before, after].map(|cases| passing(&cases.map(|case| format!("test_sum[{case}]"))));
            let mut names = TestNames::default();
            names.learn_positions(&before, &after);
            assert_eq!(vanished(&names.apply(&before), &names.apply(&after)).count(), gone);
        }
    }

    #[test]
    fn names_with_random_values_addresses_and_temporary_paths_agree_and_are_still_counted() {
        let mut random = fastrand::Rng::with_seed(12);
        let mut run = || {
            let folder: String = (0..8).map(|_| if random.u8(..37) == 0 { '_' } else { random.digit(36) }).collect();
            vec![
                format!("t.py::test_label[{:032x}]", random.u128(..)),
                format!("t.py::test_label[{:032x}]", random.u128(..)),
                format!("t.py::test_call[<function <lambda> at 0x7f{:010x}>]", random.u64(..1 << 40)),
                format!("reads /tmp/tmp{folder}/data.txt"),
                "t.py::test_plain[1]".to_owned(),
            ]
        };
        for _ in 0..200 {
            let (before, mut names) = (passing(&run()), TestNames::default());
            names.learn_values(&before, &passing(&run()));
            assert_eq!(names.apply(&before), names.apply(&passing(&run())));
            assert!(names.apply(&before).contains_key("t.py::test_plain[1]"));
            assert_eq!(vanished(&names.apply(&before), &names.apply(&passing(&run()[1..]))).count(), 1);
        }
    }
}
