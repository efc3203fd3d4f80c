//! Test reports, in the formats that runners write.

mod junit;
mod plain;
mod tap;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::types::text;

/// Stands in for the tests of a command that names none, or that failed with none of them failing.
pub const EXIT: &str = "(exit status)";
const MAX_TESTS: usize = 500_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum State {
    Passed,
    Skipped,
    Failed,
    /// Not a test but what kept some from running, such as a file that fails to load.
    Broken,
}

impl State {
    pub fn is_red(self) -> bool {
        matches!(self, Self::Failed | Self::Broken)
    }
}

pub type Tests = BTreeMap<String, State>;
/// Tests in the order of their report; `None` is no report.
type Found = Option<Vec<(String, State)>>;

/// The tests, and whether they come from a report. With `expected`, no report is a failure.
pub fn read(file: Option<&[u8]>, output: &str, exit_code: Option<i32>, expected: bool) -> (Tests, bool) {
    let file = file.map(|bytes| encoding_rs::UTF_8.decode(bytes).0);
    let written = file.and_then(|text| junit::parse(&text).or_else(|| tap::parse(&text)));
    let printed = [plain::cargo, plain::unittest, plain::go, plain::node, tap::parse, junit::parse_printed]
        .map(|parse| parse(output));
    let reports: Vec<_> =
        if written.is_some() { vec![written] } else { printed.into() }.into_iter().flatten().collect();
    let reported = !reports.is_empty();

    let (mut tests, mut seen) = (Tests::new(), BTreeMap::new());
    for (name, state) in reports.into_iter().flatten().take(MAX_TESTS) {
        let name = text::clip(name.trim(), 500);
        let count = seen.entry(name.clone()).and_modify(|count| *count += 1).or_insert(1);
        tests.insert(if *count == 1 { name } else { format!("{name} (#{count})") }, state);
    }
    let unexplained = exit_code != Some(0) && !tests.values().any(|state| state.is_red());
    if unexplained || exit_code.is_none() || (expected && !reported) {
        tests.insert(EXIT.into(), State::Broken);
    } else if !reported {
        tests.insert(EXIT.into(), State::Passed);
    }
    (tests, reported)
}

/// Node names a file that fails to load, or that holds no test, as if it were one.
fn node_state(name: &str, passed: bool) -> State {
    let is_file = [".js", ".mjs", ".cjs", ".ts", ".mts"].iter().any(|end| name.ends_with(end));
    match (passed, is_file) {
        (true, _) => State::Passed,
        (false, true) => State::Broken,
        (false, false) => State::Failed,
    }
}

#[cfg(test)]
mod tests {
    use super::State::*;
    use super::*;

    fn printed(output: &str, exit_code: i32) -> Vec<(String, State)> {
        read(None, output, Some(exit_code), false).0.into_iter().collect()
    }

    fn named(tests: &[(&str, State)]) -> Vec<(String, State)> {
        tests.iter().map(|(name, state)| (name.to_string(), *state)).collect()
    }

    #[test]
    fn a_command_with_no_report_is_judged_by_its_exit_status() {
        assert_eq!(printed("ok, all done\n", 0), named(&[(EXIT, Passed)]));
        assert_eq!(printed("", 2), named(&[(EXIT, Broken)]));
        assert_eq!(read(None, "", Some(0), true).0[EXIT], Broken);
    }

    #[test]
    fn junit_names_tests_as_pytest_does() {
        let xml = "\u{feff}<?xml version='1.0'?><testsuites><testsuite>
            <testcase classname='tests.test_a.TestX' file='tests/test_a.py' name='test_b[1]'><failure/></testcase>
            <testcase classname='tests.test_a' file='tests/test_a.py' name='test_c'><skipped/></testcase>
            <testcase classname='' name='tests.test_z'><error message='collection failure'/></testcase>
            <testcase classname='com.Shop' name='adds'/></testsuite></testsuites>";
        let tests: Vec<_> = read(Some(xml.as_bytes()), "", Some(1), true).0.into_iter().collect();
        let expected = [
            ("com.Shop::adds", Passed),
            ("tests.test_z", Broken),
            ("tests/test_a.py::TestX::test_b[1]", Failed),
            ("tests/test_a.py::test_c", Skipped),
        ];
        assert_eq!(tests, named(&expected));
    }

    #[test]
    fn tap_nests_and_must_meet_its_plan() {
        let tap = "TAP version 13\r\n# Subtest: cart\r\n    not ok 1 - adds\r\n      ---\r\n      error: |-\r\n        ok 9 - no\r\n      ...\r\n    ok 2 - later # SKIP\r\n    1..2\r\nnot ok 1 - cart\r\nok 2 - twin\r\nok 3 - twin\r\n1..3\r\n";
        let expected = [
            ("cart", Failed),
            ("cart > adds", Failed),
            ("cart > later", Skipped),
            ("twin", Passed),
            ("twin (#2)", Passed),
        ];
        assert_eq!(printed(tap, 1), named(&expected));
        assert_eq!(printed("1..2\nok 1 - a\n", 0), named(&[("(unfinished report)", Broken), ("a", Passed)]));
    }

    #[test]
    fn cargo_names_hold_their_target_and_no_line_number() {
        let output = "     Running unittests src/lib.rs (/c/debug/deps/shop-0a1b)\nrunning 2 tests\ntest a::b ... FAILED\ntest c ... ignored, slow\n\nfailures:\n---- a::b stdout ----\ntest fake ... ok\ntest result: FAILED. 0 passed\n   Doc-tests shop\nrunning 1 test\ntest src/lib.rs - pages (line 12) ... ok\ntest result: ok. 1 passed\n     Running tests/x.rs (/c/debug/deps/x-0a1b)\nrunning 1 test\n";
        let expected =
            [("shop::a::b", Failed), ("shop::c", Skipped), ("src/lib.rs - pages", Passed), ("x (unfinished)", Broken)];
        assert_eq!(printed(output, 101), named(&expected));
    }

    #[test]
    fn unittest_survives_docstrings_and_prints() {
        let output = "test_a (t.T.test_a)\nAdds up. ... noise\nok\ntest_b (t.T) ... \n  test_b (t.T) (n=1) ... FAIL\ntest_c (t.T.test_c) ... skipped 'no'\nbad (unittest.loader._FailedTest.bad) ... ERROR\n\n======\nFAIL: test_b (t.T) (n=1)\n------\nRan 4 tests in 0.1s\napples (3)\nskipped 3 rows\nstatus: ok\n";
        assert_eq!(
            printed(output, 1),
            named(&[("bad", Broken), ("t.T.test_a", Passed), ("t.T.test_b", Failed), ("t.T.test_c", Skipped)])
        );
    }

    #[test]
    fn go_and_node_print_their_own_formats() {
        let go = "=== RUN   TestA\n--- FAIL: TestA (0.00s)\n    --- PASS: TestA/x (0.00s)\nFAIL\nFAIL\tshop\t0.1s\nFAIL\tshop/b [build failed]\n";
        assert_eq!(printed(go, 1), named(&[("shop.TestA", Failed), ("shop.TestA/x", Passed), ("shop/b", Broken)]));
        let node = "▶ cart\n  ✔ adds (0.5ms)\n  ﹣ later (0.1ms) # SKIP\n✖ cart (1ms)\nℹ tests 2\n\n✖ failing tests:\n✖ cart (1ms)\n";
        assert_eq!(printed(node, 1), named(&[("cart", Failed), ("cart > adds", Passed), ("cart > later", Skipped)]));
    }
}
