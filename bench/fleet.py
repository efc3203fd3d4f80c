"""Time a ticket on a fleet and on one process, see how workers add up, and count what a ticket costs the database.

Usage: fleet.py REMIT TOOLS PUPPETS OUT.json     `make bench-fleet` builds these; docs/speed.md has the method.
"""

import json
import re
import statistics
import subprocess
import sys
import time
import urllib.request
from pathlib import Path
from typing import Any

from local_fleet import CHECK, TICKET, Fleet, local_fleet, make_demo_repository
from puppets import team_that_writes

REMIT, TOOLS, PUPPETS, OUT = (Path(argument).resolve() for argument in sys.argv[1:])
TICKET_ROUNDS = 11
SLEEPING_CHECK = "sleep 2"
TICKETS_A_WORKER = 10
MANY_WORKERS = 4
COMMIT_SECONDS = 10

# What has been written so far. Each transaction that writes takes an id, which all the records of one append have.
COUNTERS = """SELECT json_build_object(
    'records', (SELECT count(*) FROM remit.records),
    'appends', (SELECT count(DISTINCT xmin::text) FROM remit.records),
    'commits', pg_snapshot_xmax(pg_current_snapshot())::text::bigint,
    'log_bytes', pg_current_wal_lsn() - '0/0',
    'table_bytes', (SELECT sum(pg_total_relation_size(relid)) FROM pg_stat_user_tables))"""


def sql(fleet: Fleet, query: str) -> str:
    command: list[str | Path] = [TOOLS / "psql", "-XAtq", "--dbname", fleet.database, "-c", query]
    return subprocess.run(command, env=fleet.env, check=True, capture_output=True, text=True).stdout.strip()


def call(fleet: Fleet, url: str, body: object = None) -> Any:
    headers = {"authorization": f"Bearer {fleet.env['REMIT_TOKEN']}", "content-type": "application/json"}
    request = urllib.request.Request(url, json.dumps(body).encode() if body else None, headers)
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
        return json.load(response)


def time_tickets(fleet: Fleet, url: str, flags: list[str]) -> tuple[dict[str, list[float]], dict[str, float]]:
    """The seconds that each ticket takes either way, and what one adds to the database."""
    fleet.start("alone", [REMIT, "serve", "--listen=0", *flags], lambda: "Serving at " in fleet.log("alone"))
    token = subprocess.check_output([REMIT, "token", "new", "bench"], env=fleet.env_of("alone"), text=True).strip()
    servers = {
        "one process": (fleet.log("alone").split("Serving at ")[1].split()[0], token),
        "fleet": (url, fleet.env["REMIT_TOKEN"]),
    }

    def seconds_on(server: str, token: str) -> float:
        started = time.perf_counter()
        command: list[str | Path] = [REMIT, "run", TICKET, "--repo=shop", "--server", server]
        subprocess.run(command, env=fleet.env_of("client") | {"REMIT_TOKEN": token}, check=True, capture_output=True)
        return time.perf_counter() - started

    for server in servers.values():
        seconds_on(*server)
    before = json.loads(sql(fleet, COUNTERS))
    rounds = [{way: seconds_on(*server) for way, server in servers.items()} for _ in range(TICKET_ROUNDS)]
    after = json.loads(sql(fleet, COUNTERS))
    costs = {name: (after[name] - before[name]) / TICKET_ROUNDS for name in after}
    return {way: [one[way] for one in rounds] for way in servers}, costs


def tickets_a_minute(fleet: Fleet, url: str, count: int) -> float:
    started = time.perf_counter()
    runs = [call(fleet, f"{url}/v1/runs", {"repo": "sleepy", "goal": "Add notes"})["run"] for _ in range(count)]
    while any(call(fleet, f"{url}/v1/runs?status={status}&limit=1")["runs"] for status in ("queued", "running")):
        time.sleep(0.1)
    seconds = time.perf_counter() - started
    if any(call(fleet, f"{url}/v1/runs/{run}")["status"] != "achieved" for run in runs):
        sys.exit("a ticket was not achieved")
    return 60 * count / seconds


def scale(fleet: Fleet, url: str) -> dict[int, float]:
    """Tickets a minute, by the number of workers. There is one to begin with."""
    tickets_a_minute(fleet, url, 1)
    rates = {1: tickets_a_minute(fleet, url, TICKETS_A_WORKER)}
    for number in range(2, MANY_WORKERS + 1):
        fleet.add_worker(f"worker-{number}", "--workers=1")
    # So that each has compiled the roles, and cloned the repository.
    tickets_a_minute(fleet, url, 2 * MANY_WORKERS)
    rates[MANY_WORKERS] = tickets_a_minute(fleet, url, MANY_WORKERS * TICKETS_A_WORKER)
    return rates


def commits_a_second(fleet: Fleet, row_bytes: int) -> float:
    """How many rows of this size the database commits, each by itself, from eight clients."""
    sql(fleet, "CREATE TABLE probe (number bigserial PRIMARY KEY, body bytea)")
    sql(fleet, "ALTER TABLE probe ALTER body SET STORAGE EXTERNAL")
    script = fleet.folder / "probe.sql"
    script.write_text(f"INSERT INTO probe (body) VALUES (repeat('x', {row_bytes})::bytea)")
    command: list[str | Path] = [TOOLS / "pgbench", "-n", "-c8", f"-T{COMMIT_SECONDS}", "-f", script, fleet.database]
    printed = subprocess.run(command, env=fleet.env, check=True, capture_output=True, text=True).stdout
    return float(re.findall(r"tps = ([\d.]+)", printed)[0])


def main() -> None:
    with local_fleet(REMIT, TOOLS) as fleet:
        make_demo_repository(fleet.folder / "shop")
        (fleet.folder / "sleepy.toml").write_text(team_that_writes(PUPPETS, {"NOTES": "A line\n"}))
        flags = [f"--repo={name}={fleet.folder / 'shop'}" for name in ("shop", "sleepy")]
        flags += [
            f"--team=sleepy={fleet.folder}/sleepy.toml",
            f"--check=shop={CHECK}",
            f"--check=sleepy={SLEEPING_CHECK}",
        ]
        url = fleet.serve(*flags)
        fleet.add_worker("worker-1", "--workers=1")
        seconds, costs = time_tickets(fleet, url, flags)
        rates = scale(fleet, url)
        commits = commits_a_second(fleet, round(costs["log_bytes"] / costs["commits"]))
    OUT.write_text(json.dumps({"seconds": seconds, "costs": costs, "rates": rates, "commits": commits}, indent=2))

    def met(is_met: bool) -> str:
        return "met" if is_met else "MISSED"

    for way, rounds in seconds.items():
        print(f"A ticket, {way}: {statistics.median(rounds):.2f} s ({min(rounds):.2f} to {max(rounds):.2f})")
    limit = 1.15 * statistics.median(seconds["one process"]) + 1
    print(f"The goal is {limit:.2f} s: {met(statistics.median(seconds['fleet']) <= limit)}")
    ratio = rates[MANY_WORKERS] / rates[1]
    print(f"Tickets a minute: {rates[1]:.1f} with one worker, and {rates[MANY_WORKERS]:.1f} with {MANY_WORKERS}")
    print(f"That is {ratio:.2f} times, and the goal is 3.5: {met(ratio >= 3.5)}")
    print("A ticket adds", ", ".join(f"{count:,.0f} {name.replace('_', ' ')}" for name, count in costs.items()))
    print(f"The database commits {commits:,.0f} rows of that average size a second")


if __name__ == "__main__":
    main()
