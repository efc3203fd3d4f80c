//! Knowing a test again when its name holds its place in a list, or a value that differs on every run.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::{Captures, Regex};
use remit_core::checks::{TestState, Tests};
use remit_exec::checks::{numbered, unnumbered};

/// How to name the tests of one check so that two runs agree. Tests that get one name are numbered, so there
/// must still be as many of them.
#[derive(Clone, Default)]
pub struct Names {
    /// Names without their places, of the lists in which cases have moved.
    moved: BTreeSet<String>,
    /// How many cases each function has, on the tree where it has more.
    cases: BTreeMap<String, usize>,
    /// For each pair of runs that disagreed on one tree.
    varying: Vec<Varying>,
    /// Both trees have these as often, so they keep their names even if they look like one that varies.
    shared: BTreeSet<String>,
}

#[derive(Clone)]
struct Varying {
    /// The words that both runs had.
    steady: BTreeSet<String>,
    /// The name that stands for each outline.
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
fn function(name: &str) -> Option<&str> {
    Some(name.split_once('[')?.0)
}

/// Python draws a temporary folder's name from these.
fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

fn words(name: &str) -> impl Iterator<Item = &str> {
    name.split(|c| !is_word(c)).filter(|word| !word.is_empty())
}

impl Varying {
    fn is_steady(&self, word: &str) -> bool {
        // A piece of a random value can be short enough, or a number small enough, to come twice by chance.
        self.steady.contains(word) && word.len() > 2 && !word.bytes().all(|byte| byte.is_ascii_digit())
    }

    /// A name's steady words, with one `*` for each stretch of others.
    fn outline(&self, name: &str) -> Vec<String> {
        let mut outline: Vec<_> =
            words(name).map(|word| if self.is_steady(word) { word } else { "*" }.to_owned()).collect();
        outline.dedup_by(|one, other| one == "*" && other == "*");
        outline
    }

    /// The name with a `*` for each word that only one run had.
    fn masked(&self, name: &str) -> String {
        let pieces = name
            .split_inclusive(|c| !is_word(c))
            .map(|piece| piece.split_at(piece.trim_end_matches(|c| !is_word(c)).len()));
        pieces
            .flat_map(|(word, mark)| [if word.is_empty() || self.steady.contains(word) { word } else { "*" }, mark])
            .collect()
    }
}

impl Names {
    /// pytest names a case that it can't print by its parameter and its place, as in `test_sum[3-items2]`. A
    /// number past the end of the list, as in `sha256`, is no place.
    fn without_places(&self, name: &str) -> String {
        static PLACE: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"([A-Za-z_])(\d+)([-\]])").ok());
        let (Some((test, case)), Some(place)) = (name.split_once('['), &*PLACE) else { return name.to_owned() };
        let cases = self.cases.get(test).copied().unwrap_or_default();
        let mask = |found: &Captures| match found[2].parse::<usize>() {
            Ok(number) if number < cases => format!("{}*{}", &found[1], &found[3]),
            _ => found[0].to_owned(),
        };
        format!("{test}[{}", place.replace_all(case, mask))
    }

    /// From one run on each tree.
    pub fn learn_places(&mut self, before: &Tests, after: &Tests) {
        let is_on_both = |test: &&String| before.contains_key(*test) && after.contains_key(*test);
        let (on_both, on_one): (Vec<_>, Vec<_>) = before.keys().chain(after.keys()).partition(is_on_both);
        let plain = |tests: Vec<&String>| tests.iter().map(|test| unnumbered(test).to_owned()).collect::<BTreeSet<_>>();
        self.shared = &plain(on_both) - &plain(on_one);

        for tests in [before, after] {
            let mut counts = BTreeMap::<&str, usize>::new();
            tests.keys().filter_map(|test| function(test)).for_each(|name| *counts.entry(name).or_default() += 1);
            for (name, count) in counts {
                let most = self.cases.entry(name.to_owned()).or_default();
                *most = count.max(*most);
            }
        }
        for test in vanished(before, after).map(|test| unnumbered(test)) {
            let plain = self.without_places(test);
            if plain != test {
                self.moved.insert(plain);
            }
        }
    }

    /// From two runs on one tree.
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
        let (mut first, second) = (outlines(one, other), outlines(other, one));
        first.retain(|outline, _| second.contains_key(outline));
        varying.outlines = first;
        self.varying.push(varying);
    }

    /// The name that stands for this one, without a number, if that is another.
    pub fn standing_for(&self, test: &str) -> Option<String> {
        let test = unnumbered(test);
        let by_value = self.varying.iter().find_map(|varying| varying.outlines.get(&varying.outline(test)).cloned());
        by_value
            .filter(|_| !self.shared.contains(test))
            .or_else(|| Some(self.without_places(test)).filter(|plain| self.moved.contains(plain)))
    }

    pub fn apply(&self, tests: &Tests) -> Tests {
        if self.moved.is_empty() && self.varying.is_empty() {
            return tests.clone();
        }
        let name = |test: &String| self.standing_for(test).unwrap_or_else(|| unnumbered(test).to_owned());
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
        let mut names = Names::default();
        names.learn_places(&run("17"), &run("18"));
        names.learn_values(&run("17"), &run("19"));
        assert_eq!(names.apply(&run("18")), run("*"));
    }

    #[test]
    fn a_case_may_move_in_its_list_but_not_be_swapped_for_another() {
        for (before, after, gone) in [(["items0", "a"], ["a", "items1"], 0), (["sha256", "a"], ["sha1", "a"], 1)] {
            let [before, after] = [before, after].map(|cases| passing(&cases.map(|case| format!("test_sum[{case}]"))));
            let mut names = Names::default();
            names.learn_places(&before, &after);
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
            let (before, mut names) = (passing(&run()), Names::default());
            names.learn_values(&before, &passing(&run()));
            assert_eq!(names.apply(&before), names.apply(&passing(&run())));
            assert!(names.apply(&before).contains_key("t.py::test_plain[1]"));
            assert_eq!(vanished(&names.apply(&before), &names.apply(&passing(&run()[1..]))).count(), 1);
        }
    }
}
