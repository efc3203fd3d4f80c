"""Measure Remit against its peers and lower bounds. Prints a table, and writes JSON to the file named.

Usage: speed.py REMIT BARE RUNNER.wasm OUT.json     `make bench` builds these; docs/speed.md has the method.
"""

import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import asdict
from pathlib import Path

from figures import Figure, timed

REMIT, BARE, RUNNER, OUT = (str(Path(argument).resolve()) for argument in sys.argv[1:])
ROUNDS = 5
TEAM = """format = 1
start = "work"
jobs.work = {{}}
topics.note = {{ type = "object", required = ["text"], properties.text.type = "string" }}
limits = {{ agents = 64, envelopes = 100000 }}
commands.nothing.command = "true"
commands.loses.command = "date +%N > generated"
commands.keeps = {{ command = "date +%N > generated", keeps = ["**"] }}
checks.nothing.command = "true"
[roles.runner]
component = "{runner}"
job = "work"
tools = {{ read = true, write = true, exec = true, delegate = true, mail = true, escalate = true }}
"""


def median(measure: Callable[[], float], rounds: int = ROUNDS) -> float:
    return statistics.median(measure() for _ in range(rounds))


def repository(path: Path, files: int) -> Path:
    chance = random.Random(1)
    words = [f"name_{number}" for number in range(5000)]
    path.mkdir()
    for number in range(files):
        file = path / f"part{number // 1000}" / f"module{number // 50}" / f"file{number}.py"
        file.parent.mkdir(parents=True, exist_ok=True)
        lines = [" ".join(chance.choices(words, k=4)) for _ in range(30)]
        file.write_text("\n".join(lines + [f"needle_{number}"] * (number % 500 == 0)) + "\n")
    for step in ["init -q", "add -A", "commit -q --allow-empty -m files", "repack -adq"]:
        timed("git", "-C", path, "-c", "user.name=b", "-c", "user.email=b@localhost", "-c", "gc.auto=0", *step.split())
    return path


def run(repo: Path, goal: str, status: str = "irrelevant") -> tuple[float, float]:
    measured = timed(
        REMIT, "run", goal, "--team", "team.toml", "--repo", repo, "--base", "HEAD", "--json", codes=(1, 3)
    )
    found = json.loads(subprocess.check_output([REMIT, "runs", "--json"]))[0]
    if found["status"] != status:
        sys.exit(f"`{goal}` ended {found['status']}")
    return measured


def each(repo: Path, word: str, count: int, fewer: int = 0) -> float:
    """Return the seconds that one more operation adds to a whole run, including the final sync to disk."""
    more = median(lambda: run(repo, f"{word} {count + fewer}")[0])
    return (more - median(lambda: run(repo, f"{word} {fewer}")[0])) / count


def bare(*arguments: str | Path) -> list[float]:
    return [float(line) for line in subprocess.check_output([BARE, RUNNER, *arguments]).split()]


def protocol(empty: Path) -> Iterator[Figure]:
    peers = json.loads(subprocess.check_output([sys.executable, Path(__file__).with_name("peers.py")]))
    envelope = each(empty, "envelopes", 20_000) * 1e6
    yield Figure("An envelope", "µs", envelope, "LangGraph with SQLite", peers["langgraph_durable"], 1 / 20)
    yield Figure("An envelope", "µs", envelope, "AutoGen in memory", peers["autogen_in_memory"], 1 / 5)
    floor = median(lambda: bare("", "2000")[0]) * 1e6
    yield Figure("An empty task", "µs", each(empty, "tasks", 3000) * 1e6, "a bare instance and call", floor, 5)
    audit = median(lambda: timed(REMIT, "audit", "--team", "code", "--repo", empty)[0], 11) * 1e3
    imported = median(lambda: timed(sys.executable, "-c", "import langgraph.graph")[0]) * 1e3
    yield Figure("A warm `audit`", "ms", audit, "importing `langgraph.graph`", imported, 1 / 25)
    yield Figure("2,000 live agents", "MiB", run(empty, "crowd 2000")[1], "the cap", 400, 1)


def resuming(empty: Path) -> Iterator[Figure]:
    """Measure the journal. Each call writes three records."""
    seconds, floors = [], []
    for _ in range(3):
        run(empty, "pause 33333", "waiting")
        timed(REMIT, "answer", "last", "yes")
        journal = max(Path("home/runs").glob("*/journal.db"), key=lambda path: path.stat().st_mtime)
        floors.append(sum(bare("calls 33333", "1", journal)))
        seconds.append(timed(REMIT, "resume", "last", "--json", codes=(1,))[0])
    ours, floor = statistics.median(seconds) * 1e3, statistics.median(floors) * 1e3
    yield Figure("Resuming 100,000 records", "ms", ours, "reading them and running the guest", floor, 5)


def large_repository() -> Iterator[Figure]:
    repo = repository(Path("large"), 50_000)
    grep = median(lambda: timed("git", "-C", repo, "grep", "-nE", "needle_[0-9]+", "HEAD")[0]) * 1e3

    def calls(goal: str, name: str) -> list[float]:
        run(repo, goal)
        records = map(json.loads, subprocess.check_output([REMIT, "log", "last", "--json"]).splitlines())
        return [record["millis"] for record in records if record.get("name") == name]

    def checkout() -> float:
        timed("git", "clone", "-q", "--no-checkout", repo, "fresh")
        seconds = timed("git", "-C", "fresh", "checkout", "-q", "HEAD")[0]
        shutil.rmtree("fresh")
        return seconds

    yield Figure(
        "`search` over 50,000 files", "ms", statistics.median(calls("search 5", "read.search")), "`git grep`", grep, 2
    )
    edits = statistics.median(calls("edits 12", "exec.exec")[1:])
    yield Figure("`exec` after an edit there", "ms", edits, "a fresh checkout", median(checkout, 3) * 1e3, 1 / 20)
    # The two commands take turns, and the first pair makes the copy.
    turns = calls("keeps 21", "exec.exec")[2:]
    keeping, losing = statistics.median(turns[0::2]), statistics.median(turns[1::2])
    yield Figure("A command with `keeps` there", "ms", keeping, "the same without", losing, 1.5)


def main() -> None:
    figures = []
    print("| Measure | Remit | Beside | Theirs | Ratio | Goal | Met |\n|---|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ["REMIT_HOME"] = f"{folder}/home"
        Path("team.toml").write_text(TEAM.format(runner=RUNNER))
        empty = repository(Path("empty"), 0)
        run(empty, "warm 0")
        for group in (protocol(empty), resuming(empty), large_repository()):
            for one in group:
                print(one.row(), flush=True)
                figures.append(asdict(one))
    Path(OUT).write_text(json.dumps(figures, indent=2) + "\n")


if __name__ == "__main__":
    main()
