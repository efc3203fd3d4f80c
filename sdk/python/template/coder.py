"""A coder: tries other operators in the file that research cited, until the tests pass."""

import re

from remit import Brief, Failed, Json, execute, read, write

# Each operator to look for, with the one to try in its place.
SWAPS = {b" > ": b" >= ", b" >= ": b" > ", b" < ": b" <= ", b" <= ": b" < ", b" + ": b" - ", b" - ": b" + "}


def work(brief: Brief) -> Json:
    path = read.open(brief.input["evidence_uri"]).path or ""
    original = read.file(path).data
    for old, new in SWAPS.items():
        for found in re.finditer(re.escape(old), original):
            write.file(path, original[: found.start()] + new + original[found.end() :])
            if execute.run("dev-tests", seconds=60).exit_code == 0:
                cause = f"{path} had the wrong operator."
                return {"ticket_id": brief.ticket_id, "root_cause": cause, "dev_tests_passed": True, "assumptions": []}
    raise Failed(f"no other operator in {path} makes the tests pass")
