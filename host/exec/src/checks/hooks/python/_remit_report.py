"""The report that a Python test runner writes for the host: a line of JSON for each event."""

from __future__ import annotations

import json
import os
import sys
import tempfile

HOOKS = os.path.dirname(os.path.dirname(__file__))


def _read(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read()


class Report:
    """One runner's report. While it is open, a nested runner started by a test can't add to it."""

    def __init__(self, runner: str, folder: str) -> None:
        self._folder = folder
        self._file, path = tempfile.mkstemp(".jsonl", f"{runner}-", folder)
        # Tests may replace these.
        self._write, self._dumps = os.write, json.JSONEncoder().encode
        self.only: set[str] | None = None
        self._starts: tuple[str, ...] = ()
        if os.path.exists(f"{HOOKS}/only"):
            self.only = set(_read(f"{HOOKS}/only").decode().split("\n"))
            # The host ends a name that it has shortened with an ellipsis.
            self._starts = tuple(name[:-1] for name in self.only if name.endswith("…"))
            arguments = _read("/proc/self/cmdline").split(b"\0", 1)[1]
            start = os.fsencode(os.readlink("/proc/self/cwd") + "\0") + _read("/proc/self/environ")
            with open(f"{path}.again", "wb") as again:
                again.write(start + os.fsencode(sys.executable + "\0") + arguments)

    def should_run(self, test: str) -> bool:
        """Whether the host asked for this test."""
        return self.only is None or test in self.only or test.startswith(self._starts)

    @classmethod
    def claim(cls, runner: str) -> Report | None:
        folder = os.environ.pop("REMIT_REPORTS", None)
        return cls(runner, folder) if folder else None

    def say(self, name: str, state: str) -> None:
        text = name.encode(errors="replace").decode()
        self._write(self._file, self._dumps({"name": text, "state": state}).encode() + b"\n")

    def close(self) -> None:
        self.say("", "end")
        os.close(self._file)
        os.environ["REMIT_REPORTS"] = self._folder
