"""Makes unittest's runner report each test as it starts and ends, and keep going after a failure."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from _remit_report import Report

# How the loader names a module that it can't import, or that skips itself.
UNLOADED, SKIPPED = "unittest.loader._FailedTest.", "unittest.loader.ModuleSkipped."


def name_of(test: Any) -> str:
    name: str = getattr(test, "test_case", test).id()
    if type(test).__name__ == "_ErrorHolder":
        step, _, place = name.partition(" (")
        return f"{place.rstrip(')')}.{step}"
    return name.replace(UNLOADED, "").replace(SKIPPED, "")


def listen(result: Any, report: Report) -> Any:
    # The state so far of each test that has started.
    states: dict[str, str] = {}

    def mark(test: Any, state: str) -> None:
        name = name_of(test)
        if name not in states:
            report.say(name, "broken" if state == "failed" else state)
        elif states[name] != "failed":
            states[name] = "broken" if test.id().startswith(UNLOADED) else state

    def start(test: Any) -> None:
        states[name_of(test)] = "passed"
        report.say(name_of(test), "running")

    def stop(test: Any) -> None:
        report.say(name_of(test), states.pop(name_of(test), "over"))

    def skip(test: Any, *_: Any) -> None:
        if type(test).__name__ != "_SubTest":
            mark(test, "skipped")

    def fail(test: Any, *_: Any) -> None:
        mark(test, "failed")

    def subtest(test: Any, _: Any, error: Any) -> None:
        if error is not None:
            mark(test, "failed")

    def before(method: str, listener: Callable[..., None]) -> None:
        original = getattr(result, method)

        def both(*arguments: Any, **named: Any) -> Any:
            listener(*arguments, *named.values())
            return original(*arguments, **named)

        setattr(result, method, both)

    before("startTest", start)
    before("stopTest", stop)
    before("addSubTest", subtest)
    for method in ("addSkip", "addExpectedFailure"):
        before(method, skip)
    for method in ("addError", "addFailure", "addUnexpectedSuccess"):
        before(method, fail)
    return result


def narrow(suite: Any, report: Report) -> bool:
    """Leaves only the tests that should run in a suite, and returns whether any remain."""
    if not hasattr(suite, "_tests"):
        return not hasattr(suite, "id") or report.should_run(name_of(suite))
    suite._tests = [test for test in suite._tests if narrow(test, report)]
    return bool(suite._tests)


def hook(runner_class: Any) -> None:
    original = runner_class.run

    def run(self: Any, test: Any) -> Any:
        report = Report.claim("unittest")
        if report is None:
            return original(self, test)
        if report.only is not None:
            narrow(test, report)
        make_result = self._makeResult
        self.failfast, self._makeResult = False, lambda: listen(make_result(), report)
        result = original(self, test)
        del self._makeResult
        report.close()
        return result

    runner_class.run = run
