"""Time a ticket and a page of the list on `remit serve`, and watch its memory.

Usage: server.py REMIT PUPPETS OUT.json     `make bench-server` builds these; docs/speed.md has the method.
"""

import http.client
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from puppets import team_that_writes

REMIT, PUPPETS, OUT = (Path(argument).resolve() for argument in sys.argv[1:])
GOAL = "pages() drops the last page"
CHECK = "sh tests/run.sh"
TICKET_ROUNDS = 11
PAGE_ROUNDS = 300
FEW_RUNS, MANY_RUNS, STORED_RUNS = 100, 1000, 10_000
# One role that does nothing, to fill the list with real runs quickly.
IDLE_TEAM = f'format = 1\nstart = "idle"\n[jobs.idle]\n[roles.idle]\ncomponent = "{PUPPETS}/bare.wasm"\njob = "idle"\n'


def remit(*arguments: str | Path) -> str:
    return subprocess.run([REMIT, *arguments], check=True, capture_output=True, text=True).stdout.strip()


def seconds_of(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


class Server:
    def __init__(self, url: str, process_id: int) -> None:
        self.url = url
        self.process_id = process_id

    def connect(self) -> http.client.HTTPConnection:
        return http.client.HTTPConnection(self.url.removeprefix("http://"))

    def call(self, connection: http.client.HTTPConnection, path: str, body: object = None) -> Any:
        headers = {"authorization": f"Bearer {os.environ['REMIT_TOKEN']}", "content-type": "application/json"}
        connection.request("POST" if body else "GET", path, json.dumps(body) if body else None, headers)
        response = connection.getresponse()
        if response.status >= 300:
            sys.exit(f"{path}: {response.status} {response.read()!r}")
        return json.load(response)

    def run_tickets(self, repo: str, count: int) -> None:
        """Submit them all, and wait until each is achieved."""
        connection = self.connect()
        for _ in range(count):
            self.call(connection, "/v1/runs", {"repo": repo, "goal": GOAL})
        while any(
            self.call(connection, f"/v1/runs?status={status}&limit=1")["runs"] for status in ("queued", "running")
        ):
            time.sleep(0.5)
        for status in ("waiting", "failed", "refused"):
            if self.call(connection, f"/v1/runs?status={status}")["runs"]:
                sys.exit(f"a run is {status}")

    def resident_mib(self) -> float:
        """Its memory, once the threads that it no longer needs have ended."""
        time.sleep(15)
        pages = int(Path(f"/proc/{self.process_id}/statm").read_text().split()[1])
        return pages * os.sysconf("SC_PAGE_SIZE") / 2**20

    def page_millis(self) -> dict[str, float]:
        connection = self.connect()
        queries = {"The first page": "", "The oldest page": "cursor=51", "Filtered by status": "status=achieved"}

        def median(query: str) -> float:
            if len(self.call(connection, f"/v1/runs?{query}")["runs"]) != 50:
                sys.exit(f"the page `{query}` is not full")
            rounds = [seconds_of(lambda: self.call(connection, f"/v1/runs?{query}")) for _ in range(PAGE_ROUNDS)]
            return 1000 * statistics.median(rounds)

        return {name: median(query) for name, query in queries.items()}


@contextmanager
def serving(folder: Path, home: str) -> Iterator[Server]:
    os.environ["REMIT_HOME"] = str(folder / home)
    os.environ["REMIT_TOKEN"] = remit("token", "new", "bench")
    repos = [f"--repo={name}={folder / 'shop'}" for name in ("shop", "quick", "idle")]
    teams = [f"--team={name}={folder / name}.toml" for name in ("quick", "idle")]
    flags = [*teams, f"--check=shop={CHECK}", "--listen=0", "--rate=1000000"]
    with subprocess.Popen([REMIT, "serve", *repos, *flags], stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout is not None
            yield Server(process.stdout.readline().split()[-1], process.pid)
        finally:
            process.terminate()


def time_tickets(folder: Path) -> dict[str, float]:
    with serving(folder, "home-for-times") as server:
        flags: dict[str, list[str | Path]] = {
            "local": ["--repo", folder / "shop", "--check", CHECK],
            "server": ["--repo", "shop", "--server", server.url],
        }

        def run_each() -> dict[str, float]:
            return {way: seconds_of(partial(remit, "run", GOAL, *own)) for way, own in flags.items()}

        run_each()
        rounds = [run_each() for _ in range(TICKET_ROUNDS)]
    return {way: statistics.median(one[way] for one in rounds) for way in flags}


def grow(folder: Path) -> tuple[list[float], list[dict[str, float]]]:
    with serving(folder, "home-for-growth") as server:
        server.run_tickets("quick", FEW_RUNS)
        pages, memory = [server.page_millis()], [server.resident_mib()]
        server.run_tickets("quick", MANY_RUNS - FEW_RUNS)
        memory.append(server.resident_mib())
        server.run_tickets("idle", STORED_RUNS - MANY_RUNS)
        pages.append(server.page_millis())
    return memory, pages


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["REMIT_HOME"] = str(folder / "home-for-times")
        remit("demo", folder / "shop")
        (folder / "quick.toml").write_text(team_that_writes(PUPPETS, {"NOTES": "A line\n"}))
        (folder / "idle.toml").write_text(IDLE_TEAM)
        tickets = time_tickets(folder)
        memory, pages = grow(folder)
    OUT.write_text(json.dumps({"tickets": tickets, "memory": memory, "pages": pages}, indent=2))
    rows = [("A ticket, locally and through the server", tickets["local"], tickets["server"], "s", 1.1)]
    rows += [(f"{page}, with 100 runs and 10,000", pages[0][page], pages[1][page], "ms", 2) for page in pages[0]]
    rows.append(("Memory, after 100 runs and 1,000", memory[0], memory[1], "MiB", 1.2))
    print("| Measure | First | Second | Ratio | Goal | Met |\n|---|---|---|---|---|---|")
    for measure, first, second, unit, goal in rows:
        met = "yes" if second / first <= goal else "NO"
        print(f"| {measure} | {first:.2f} {unit} | {second:.2f} {unit} | {second / first:.2f} | {goal} | {met} |")


if __name__ == "__main__":
    main()
