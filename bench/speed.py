"""Measure Remit against its peers and lower bounds. Prints a table, and writes JSON to the file named.

Usage: speed.py REMIT BARE RUNNER.wasm OUT.json     `make bench` builds these; docs/speed.md has the method.
"""

import json
import os
import random
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from datetime import datetime
from functools import partial
from itertools import chain
from pathlib import Path

from figures import Figure, in_turns, report, timed
from loopback import serving
from tickets import TICKETS, plant, reply, scripts

REMIT, BARE, RUNNER, OUT = (str(Path(argument).resolve()) for argument in sys.argv[1:])
ROUNDS = 7
AGENTS = 10_000
SANDBOXES = {"bubblewrap": "bubblewrap", "landlock": "Landlock"}
TEAM = """format = 1
start = "work"
jobs.work = {{}}
topics.note = {{ type = "object", required = ["text"], properties.text.type = "string" }}
limits = {{ agents = 64, envelopes = 100000, tasks = 20000 }}
sandbox.kind = "{sandbox}"
commands.nothing.command = "true"
commands.loses.command = "date +%N > generated"
commands.keeps = {{ command = "date +%N > generated", keeps = ["**"] }}
checks.nothing.command = "true"
[roles.runner]
component = "{runner}"
job = "work"
tools = {{ read = true, write = true, exec = true, delegate = true, mail = true, escalate = true }}
"""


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


def run(repo: Path, goal: str, status: str = "irrelevant", sandbox: str = "bubblewrap") -> tuple[float, float]:
    flags = ["--team", f"{sandbox}.toml", "--repo", str(repo), "--base", "HEAD", "--json"]
    measured = timed(REMIT, "run", goal, *flags, codes=(1, 3))
    found = json.loads(subprocess.check_output([REMIT, "runs", "--json"]))[0]
    if found["status"] != status:
        sys.exit(f"`{goal}` ended {found['status']}")
    return measured


def microseconds_each(repo: Path, word: str, count: int) -> float:
    """Return the time that one more operation adds to a whole run, including the final sync to disk."""
    return (run(repo, f"{word} {count}")[0] - run(repo, f"{word} 0")[0]) / count * 1e6


def bare(*arguments: str | Path) -> list[float]:
    return [float(line) for line in subprocess.check_output([BARE, RUNNER, *arguments]).split()]


def import_millis() -> float:
    return timed(sys.executable, "-c", "import langgraph.graph")[0] * 1e3


def memory_held(repo: Path) -> float:
    """Return the peak MiB of a crowd of agents: its page tables, and its resident pages but for the shared image."""
    command = [REMIT, "run", f"crowd {AGENTS}", "--team", "bubblewrap.toml", "--repo", str(repo), "--base", "HEAD"]
    peak = 0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            status = Path(f"/proc/{process.pid}/status").read_text()
            peak = max(peak, sum(map(int, re.findall(r"(?:RssAnon|RssFile|VmPTE):\s*(\d+)", status))))
            time.sleep(0.005)
    if process.returncode != 1:
        sys.exit(f"the crowd's run exited with {process.returncode}")
    return peak / 1024


def protocol(empty: Path) -> Iterator[Figure]:
    envelopes, peers = [], []
    for _ in range(ROUNDS):
        envelopes.append(microseconds_each(empty, "envelopes", 20_000))
        peers.append(json.loads(subprocess.check_output([sys.executable, Path(__file__).with_name("peers.py")])))
    for key, name, times_faster in [
        ("langgraph_durable", "LangGraph with SQLite", 60),
        ("autogen_in_memory", "AutoGen in memory", 10),
    ]:
        yield Figure("An envelope", "µs", envelopes, name, [peer[key] for peer in peers], 1 / times_faster)
    tasks, floor = in_turns(ROUNDS, lambda: microseconds_each(empty, "tasks", 3000), lambda: bare("", "2000")[0] * 1e6)
    yield Figure("An empty task", "µs", tasks, "a bare instance and call", floor, 4)
    resident, held, cap = in_turns(3, lambda: run(empty, f"crowd {AGENTS}")[1], lambda: memory_held(empty), lambda: 800)
    yield Figure(f"{AGENTS:,} live agents, resident", "MiB", resident, "the cap", cap, 1)
    yield Figure("The same, by the memory that they hold", "MiB", held, "the cap", cap, 1)


def seconds_in_commands(log: str) -> float:
    """Return for how long at least one command was running, by the times in Remit's log."""
    seconds, running, last = 0.0, 0, datetime.min
    for line in log.splitlines():
        step = ("running a command" in line) - ("the command ended" in line)
        if step:
            now = datetime.fromisoformat(line.split()[0].removesuffix("Z"))
            seconds += (now - last).total_seconds() if running else 0
            running, last = running + step, now
    if not seconds:
        sys.exit(f"the log shows no test run:\n{log}")
    return seconds


def ticket_millis(repo: Path) -> float:
    """Return the time of a one-line ticket by the `develop` team, less its test runs."""
    ticket = TICKETS[0]
    left = scripts(ticket, has_team=True, adds_test=False)
    with serving(lambda body: [reply(body, left)[1]]) as port:
        model = ["--model", "compatible:scripted", "--base-url", f"http://127.0.0.1:{port}"]
        command = [REMIT, "run", ticket.goal, "--repo", str(repo), "--check", ticket.check, *model]
        started = time.perf_counter()
        done = subprocess.run(
            command, capture_output=True, text=True, env=os.environ | {"REMIT_LOG": "remit_exec=debug"}
        )
        seconds = time.perf_counter() - started
    if done.returncode != 0 or any(left.values()):
        sys.exit(f"the ticket did not go as scripted:\n{done.stderr}")
    return (seconds - seconds_in_commands(done.stderr)) * 1e3


def starting(empty: Path) -> Iterator[Figure]:
    repo = Path("sample").resolve()
    plant(TICKETS[0], repo)
    ticket_millis(repo)
    tickets, audits, imports = in_turns(
        ROUNDS,
        lambda: ticket_millis(repo),
        lambda: timed(REMIT, "audit", "--team", "code", "--repo", empty)[0] * 1e3,
        import_millis,
    )
    yield Figure("A warm ticket, less its test runs", "ms", tickets, "importing `langgraph.graph`", imports, 1 / 4)
    yield Figure("A warm `audit`", "ms", audits, "importing `langgraph.graph`", imports, 1 / 25)


def resuming(empty: Path) -> Iterator[Figure]:
    """Measure the journal. Each call writes three records."""
    resumes, floors = [], []
    for _ in range(3):
        run(empty, "pause 33333", "waiting")
        timed(REMIT, "answer", "last", "yes")
        journal = max(Path("home/runs").glob("*/journal.db"), key=lambda path: path.stat().st_mtime)
        floors.append(sum(bare("calls 33333", "1", journal)) * 1e3)
        resumes.append(timed(REMIT, "resume", "last", "--json", codes=(1,))[0] * 1e3)
    yield Figure("Resuming 100,000 records", "ms", resumes, "reading them and running the guest", floors, 5)


def large_repository() -> Iterator[Figure]:
    repo = repository(Path("large"), 50_000)

    def calls(goal: str, name: str, sandbox: str = "bubblewrap") -> list[float]:
        run(repo, goal, sandbox=sandbox)
        records = map(json.loads, subprocess.check_output([REMIT, "log", "last", "--json"]).splitlines())
        return [record["millis"] for record in records if record.get("name") == name]

    def checkout_millis() -> float:
        timed("git", "clone", "-q", "--no-checkout", repo, "fresh")
        seconds = timed("git", "-C", "fresh", "checkout", "-q", "HEAD")[0]
        shutil.rmtree("fresh")
        return seconds * 1e3

    def exec_millis(sandbox: str) -> float:
        return statistics.median(calls("edits 12", "exec.exec", sandbox)[1:])

    greps = [timed("git", "-C", repo, "grep", "-nE", "needle_[0-9]+", "HEAD")[0] * 1e3 for _ in range(5)]
    yield Figure("`search` over 50,000 files", "ms", calls("search 5", "read.search"), "`git grep`", greps, 2)
    *execs, checkouts = in_turns(5, *(partial(exec_millis, sandbox) for sandbox in SANDBOXES), checkout_millis)
    for name, millis in zip(SANDBOXES.values(), execs, strict=True):
        yield Figure(f"`exec` after an edit there, under {name}", "ms", millis, "a fresh checkout", checkouts, 1 / 20)
    # The two commands take turns, and the first pair makes the copy.
    turns = calls("keeps 21", "exec.exec")[2:]
    yield Figure("A command with `keeps` there", "ms", turns[0::2], "the same without", turns[1::2], 1.5)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ["REMIT_HOME"] = f"{folder}/home"
        for sandbox in SANDBOXES:
            Path(f"{sandbox}.toml").write_text(TEAM.format(runner=RUNNER, sandbox=sandbox))
        empty = repository(Path("empty"), 0)
        run(empty, "warm 0")
        report(chain(protocol(empty), starting(empty), resuming(empty), large_repository()), Path(OUT))


if __name__ == "__main__":
    main()
