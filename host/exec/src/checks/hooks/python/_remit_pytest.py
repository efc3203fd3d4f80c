"""A pytest plugin that reports each test as it starts and ends, and keeps going after a failure."""

from __future__ import annotations

from typing import Any

import pytest
from _remit_report import Report


class Listener:
    def __init__(self, report: Report) -> None:
        self.report = report
        self.states: dict[str, str] = {}

    def pytest_collectstart(self, collector: Any) -> None:
        if isinstance(collector, pytest.File):
            self.report.say(collector.nodeid, "loading")

    def pytest_collectreport(self, report: Any) -> None:
        self.report.say(report.nodeid, "broken" if report.failed else "skipped" if report.skipped else "over")

    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        if self.report.only is not None:
            items[:] = [item for item in items if self.report.should_run(item.nodeid)]

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self.report.say(nodeid, "running")

    def pytest_runtest_logreport(self, report: Any) -> None:
        is_subtest = hasattr(report, "context")
        if report.failed:
            self.states[report.nodeid] = "failed"
        elif report.skipped and not is_subtest:
            self.states.setdefault(report.nodeid, "skipped")
        elif report.passed and report.when == "call" and not is_subtest:
            self.states.setdefault(report.nodeid, "passed")

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        self.report.say(nodeid, self.states.pop(nodeid, "over"))

    def pytest_unconfigure(self) -> None:
        # A worker that crashes reports a failure, and never finishes its test.
        for name, state in self.states.items():
            self.report.say(name, state)
        self.report.close()


def pytest_configure(config: Any) -> None:
    # The host asks for this file in case the plugin isn't loaded.
    if (getattr(config.option, "xmlpath", None) or "").endswith("/pytest-unhooked.xml"):
        config.option.xmlpath = None
    report = Report.claim("pytest")
    if report:
        config.option.maxfail = 0
        config.option.continue_on_collection_errors = True
        config.pluginmanager.register(Listener(report))


pytest.hookimpl(tryfirst=True)(pytest_configure)
