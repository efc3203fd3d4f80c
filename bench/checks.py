"""Measure a second ticket's full test runs beside warm runs by hand, and count the runs that a one-line fix takes.

Usage: checks.py REMIT NODE_MODULES OUT.json     `make bench` installs these; docs/speed.md has the method.
"""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

REMIT, NODE_MODULES, OUT = (Path(argument).resolve() for argument in sys.argv[1:])
REPOS = Path(__file__).resolve().parent.parent / "tests/repos"
ROUNDS = 5


@dataclass
class Sample:
    runner: str
    folder: str
    command: str
    path: str
    right: str
    wrong: str
    goal: str


SAMPLES = [
    Sample("Go", "go", "go test -count=1 ./...", "meter/meter.go", "kilometres-2", "kilometres+2", "Fare() is high"),
    Sample("Cargo", "rust", "cargo test --no-fail-fast", "src/lib.rs", "high - low", "high + low", "range() is wrong"),
    Sample("pytest", "python", "python3 -m pytest", "library/loans.py", "DAYS = 2", "DAYS = 1", "GRACE_DAYS is wrong"),
    Sample("Vitest", "node", "npm test", "src/rota.js", "sum + shift.end", "sum - shift.end", "hours() is wrong"),
]


def run(repo: Path, *command: str | Path) -> str:
    return subprocess.run(command, cwd=repo, check=True, capture_output=True, text=True).stdout


def commit(repo: Path) -> None:
    run(repo, "git", "add", "-A")
    run(repo, "git", "-c", "user.name=b", "-c", "user.email=b@localhost", "commit", "-qm", "Change")


def make(sample: Sample, repo: Path) -> None:
    shutil.copytree(REPOS / sample.folder, repo)
    (repo / ".gitignore").write_text("node_modules\ntarget\n__pycache__\n.pytest_cache\n")
    if sample.runner == "Vitest":
        shutil.copytree(NODE_MODULES, repo / "node_modules", symlinks=True)
        for path, old, new in [
            ("package.json", "node --test", "vitest run"),
            ("test/rota.test.js", "node:test", "vitest"),
        ]:
            (repo / path).write_text((repo / path).read_text().replace(old, new))
    run(repo, "git", "init", "-q")


def by_hand(sample: Sample, repo: Path) -> float:
    started = time.perf_counter()
    subprocess.run(sample.command, shell=True, cwd=repo, capture_output=True, check=False)
    return time.perf_counter() - started


def one_round(sample: Sample, repo: Path, number: int) -> tuple[list[float], list[dict[str, Any]]]:
    """Time the tests by hand on a new base and on its fix. Also return the journal of a ticket that does the same."""
    source = repo / sample.path
    comment = "#" if sample.path.endswith(".py") else "//"
    right = f"{(REPOS / sample.folder / sample.path).read_text()}\n{comment} Round {number}\n"
    source.write_text(right.replace(sample.right, sample.wrong))
    seconds = [by_hand(sample, repo)]
    commit(repo)
    run(repo, REMIT, "run", sample.goal, "--check", sample.command)
    source.write_text(right)
    seconds.append(by_hand(sample, repo))
    return seconds, [json.loads(line) for line in run(repo, REMIT, "log", "last", "--json").splitlines()]


def measure(sample: Sample, repo: Path) -> dict[str, Any]:
    make(sample, repo)
    rounds = [one_round(sample, repo, number) for number in range(ROUNDS + 1)][1:]
    checks = [[record["millis"] / 1000 for record in log if record["type"] == "check"] for _, log in rounds]
    log = rounds[-1][1]
    tallies = [record["tests"].values() for record in log if record["type"] == "repeated"]
    return {
        "runner": sample.runner,
        "remit": [statistics.median(column) for column in zip(*checks, strict=True)],
        "by_hand": [statistics.median(column) for column in zip(*(hand for hand, _ in rounds), strict=True)],
        "whole_runs": len(checks[-1]),
        "narrowed_runs": sum(max(test["passed"] + test["failed"] for test in tests) - 1 for tests in tallies),
        "coders_runs": sum(record.get("name") == "exec.exec" for record in log),
    }


def main() -> None:
    figures = []
    print("| Runner | Base | By hand | Fix | By hand | Met | Whole runs | Narrowed | The coder's |")
    print("|---" * 9 + "|")
    with tempfile.TemporaryDirectory() as folder:
        os.environ["REMIT_HOME"] = f"{folder}/home"
        os.environ["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
        for sample in SAMPLES:
            one = measure(sample, Path(folder, sample.folder))
            pairs = list(zip(one["remit"], one["by_hand"], strict=True))
            met = "yes" if all(ours <= 1.2 * hand + 0.2 for ours, hand in pairs) else "no"
            times = [f"{seconds:.2f} s" for pair in pairs for seconds in pair]
            counts = [str(one[key]) for key in ("whole_runs", "narrowed_runs", "coders_runs")]
            print("|", " | ".join([sample.runner, *times, met, *counts]), "|", flush=True)
            figures.append(one)
    OUT.write_text(json.dumps(figures, indent=2) + "\n")


if __name__ == "__main__":
    main()
