//! Tests of reading results from reports and from what runners print.

use super::TestState::*;
use super::*;

fn printed(output: &str, exit_code: i32) -> Vec<(String, TestState)> {
    read(Artifacts { output, exit_code: Some(exit_code), ..Artifacts::default() }, str::to_owned)
        .unwrap()
        .tests
        .into_iter()
        .collect()
}

fn in_a_file(text: &str) -> Result<Vec<(String, TestState)>> {
    let files = [File { name: "out.xml".into(), text: text.into() }];
    let artifacts = Artifacts { check_reports: &files, exit_code: Some(1), ..Artifacts::default() };
    Ok(read(artifacts, str::to_owned)?.tests.into_iter().collect())
}

fn named(tests: &[(&str, TestState)]) -> Vec<(String, TestState)> {
    tests.iter().map(|(name, state)| (name.to_string(), *state)).collect()
}

#[test]
fn a_command_with_no_report_is_judged_by_its_exit_status() {
    assert_eq!(printed("ok, all done\n", 0), named(&[(EXIT, Passed)]));
    assert_eq!(printed("", 2), named(&[(EXIT, Broken)]));
    assert_eq!(
        read(Artifacts { exit_code: Some(0), must_report: true, ..Artifacts::default() }, str::to_owned).unwrap().tests
            [EXIT],
        Broken
    );
}

#[test]
fn junit_names_tests_as_pytest_does() {
    let xml = "<?xml version='1.0'?><testsuites><testsuite>
            <testcase classname='tests.test_a.TestX' file='tests/test_a.py' name='test_b[1]'><failure/></testcase>
            <testcase classname='tests.test_a' file='tests/test_a.py' name='test_c'><skipped/></testcase>
            <testcase classname='' name='tests.test_z'><error message='collection failure'/></testcase>
            <testcase classname='com.Shop' name='adds'/></testsuite></testsuites>";
    let tests: Vec<_> = in_a_file(xml).unwrap();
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
    let expected =
        [("cart", Failed), ("cart > adds", Failed), ("cart > later", Skipped), ("twin", Passed), ("twin (#2)", Passed)];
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

#[test]
fn what_a_program_prints_between_cargos_dots_and_its_result_decides_nothing() {
    let output = "running 4 tests\ntest a ... printing\nok\nno newlinetest b ... FAILED to connect\nok\ntest c ... ok\nFAILED\ntest d - should panic ... FAILED\n\nfailures:\n\n---- c stdout ----\n    a\n\nfailures:\n    c\n    d\n\ntest result: FAILED. 2 passed\n";
    assert_eq!(printed(output, 101), named(&[("a", Passed), ("b", Passed), ("c", Failed), ("d", Failed)]));
}

#[test]
fn an_ignored_test_is_skipped_whatever_a_program_prints_beside_it() {
    let output = "running 2 tests\ntest a ... noiseignored\ntest b ... noise\nignored\n\ntest result: ok. 0 passed\n";
    assert_eq!(printed(output, 0), named(&[("a", Skipped), ("b", Skipped)]));
}

#[test]
fn totals_that_a_failed_test_printed_pass_nothing() {
    for printed_totals in ["ok. 1 passed", "FAILED. 0 passed"] {
        let output = format!(
            "running 2 tests\ntest a ... ok\ntest b ... FAILED\n\nfailures:\n\n---- b stdout ----\ntest result: {printed_totals}\n\nfailures:\n    b\n\ntest result: FAILED. 1 passed\n"
        );
        assert_eq!(printed(&output, 101), named(&[("a", Passed), ("b", Failed)]));
    }
}

#[test]
fn a_runner_that_names_only_its_failures_has_not_reported() {
    for output in [
        "F.\n======\nFAIL: test_b (t.T.test_b)\n------\nRan 2 tests in 0.1s\n",
        "--- FAIL: TestA (0.00s)\nFAIL\nFAIL\tshop\t0.1s\n",
        "running 2 tests\n.F\nfailures:\n    a\n\ntest result: FAILED. 1 passed\n",
    ] {
        assert_eq!(printed(output, 1), named(&[(EXIT, Broken)]), "{output}");
    }
}

#[test]
fn a_file_that_fails_to_load_and_a_suite_are_not_tests() {
    let vitest = "<testsuites><testsuite><testcase classname='a.test.ts' name='a.test.ts'><failure/></testcase></testsuite></testsuites>";
    assert_eq!(in_a_file(vitest).unwrap(), named(&[("a.test.ts", Broken)]));
    let node = "<testsuites><testcase classname='test' name='/r/a.test.js'><failure/></testcase><testcase classname='test' name='reads a.js'><failure/></testcase></testsuites>";
    assert_eq!(in_a_file(node).unwrap(), named(&[("/r/a.test.js", Broken), ("test::reads a.js", Failed)]));
    let node = "TAP version 13\n# Subtest: empty\nok 1 - empty\n  ---\n  type: 'suite'\n  ...\n# Subtest: none\n    1..0\nok 2 - none\nok 3 - real\n1..3\n";
    assert_eq!(printed(node, 0), named(&[("real", Passed)]));
    let vitest = "TAP version 13\n1..2\nnot ok 1 - a.test.js # time=1ms {\n    1..2\n    not ok 1 - cart # time=1ms {\n        1..1\n        not ok 1 - adds # time=1ms\n    }\n    ok 2 - adds # time=1ms\n}\nnot ok 2 - b.test.js\n";
    assert_eq!(
        printed(vitest, 1),
        named(&[("a.test.js > adds", Passed), ("a.test.js > cart > adds", Failed), ("b.test.js", Broken)])
    );
}

#[test]
fn tests_of_one_name_keep_their_numbers_in_any_order() {
    assert_eq!(printed("1..2\nok 1 - twin\nnot ok 2 - twin\n", 1), printed("1..2\nnot ok 1 - twin\nok 2 - twin\n", 1));
}

#[test]
fn a_report_past_its_limits_or_in_no_known_format_is_an_error() {
    let many = format!("1..500001\n{}", "ok - a\n".repeat(MAX_TESTS + 1));
    for (report, cause) in [
        (many.as_str(), "the limit of 500,000"),
        ("<testsuite><testcase", "`out.xml` can't be read: it is not XML"),
        ("all good", "neither JUnit XML nor TAP"),
        (&"<testsuite>".repeat(101), "nested more than 100 deep"),
    ] {
        assert!(in_a_file(report).unwrap_err().to_string().contains(cause), "{cause}");
    }
}

#[test]
fn a_name_that_looks_numbered_hides_no_other_test() {
    let given = [("a", TestState::Passed), ("a", TestState::Failed), ("a (#2)", TestState::Passed)];
    let tests = super::numbered(given.map(|(name, state)| (name.to_owned(), state)).into());
    assert_eq!(Vec::from_iter(tests.keys()), ["a", "a (#2)", "a (#3)"]);
    assert_eq!(tests["a (#2)"], TestState::Passed);
    assert_eq!(tests.values().filter(|state| state.is_red()).count(), 1);
}
