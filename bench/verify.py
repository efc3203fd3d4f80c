"""Time `remit verify` on branches of 100 and 1,000 signed commits, beside `git verify-commit` of the same commits.

Usage: verify.py REMIT PUPPETS OUT.json     `make bench-verify` builds these; docs/speed.md has the method.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from puppets import team_that_writes

REMIT, PUPPETS, OUT = (Path(argument).resolve() for argument in sys.argv[1:])
SIZES = (100, 1000)
COMMITS_PER_RUN = 10
ROUNDS = 5
POLICY = 'format = 1\n[[require]]\npaths = ["auth"]\napprovals = ["verifier"]\n'


def run(repo: Path, *command: str | Path) -> str:
    return subprocess.run(command, cwd=repo, check=True, capture_output=True, text=True).stdout


def team(run_number: int) -> str:
    """A team of puppets that lands one commit for each of ten files."""
    return team_that_writes(PUPPETS, {f"auth/{file}": f"Run {run_number}\n" for file in range(COMMITS_PER_RUN)})


def make_branches(repo: Path) -> None:
    """Make `run-N` for each run, each on top of the one before."""
    repo.mkdir()
    (repo / "README").write_text("A repository for the benchmark\n")
    run(repo, "git", "init", "-q", "-b", "run-0")
    run(repo, "git", "add", "-A")
    run(repo, "git", "-c", "user.name=b", "-c", "user.email=b@localhost", "commit", "-qm", "Start")
    run(repo, "ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", "../host")
    (repo / "../signers").write_text(f"host {(repo / '../host.pub').read_text()}")
    (repo / "../policy.toml").write_text(POLICY)
    for number in range(1, max(SIZES) // COMMITS_PER_RUN + 1):
        (repo / "../team.toml").write_text(team(number))
        files = ["--team", "../team.toml", "--policy", "../policy.toml", "--sign-key", "../host"]
        run(repo, REMIT, "run", "Edit", *files, "--base", f"run-{number - 1}", "--branch", f"run-{number}")


def median_seconds(repo: Path, *command: str | Path) -> float:
    seconds = []
    for _ in range(ROUNDS):
        started = time.perf_counter()
        run(repo, *command)
        seconds.append(time.perf_counter() - started)
    return statistics.median(seconds)


def measure(repo: Path, size: int) -> dict[str, float]:
    branch = f"run-{size // COMMITS_PER_RUN}"
    commits = run(repo, "git", "rev-list", f"run-0..{branch}").split()
    if len(commits) != size:
        sys.exit(f"{branch} has {len(commits)} commits, not {size}")
    flags = ["--base", "run-0", "--key", "../signers", "--policy", "../policy.toml"]
    signers = f"gpg.ssh.allowedSignersFile={repo.parent / 'signers'}"
    return {
        "commits": size,
        "remit": median_seconds(repo, REMIT, "verify", branch, *flags),
        "git": median_seconds(repo, "git", "-c", signers, "verify-commit", *commits),
    }


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["REMIT_HOME"] = f"{folder}/home"
        repo = Path(folder, "repo")
        make_branches(repo)
        small, large = (measure(repo, size) for size in SIZES)
    OUT.write_text(json.dumps([small, large], indent=2))
    print("| Commits | `remit verify` | `git verify-commit` |\n|---|---|---|")
    for one in (small, large):
        print(f"| {one['commits']:,} | {one['remit']:.3f} s | {one['git']:.2f} s |")
    for what, ratio, goal in [
        ("Beside git", large["remit"] / large["git"], 2),
        ("Ten times the commits", large["remit"] / small["remit"], 12),
    ]:
        print(f"{what}: {ratio:.2f} times, for a goal of {goal}: {'met' if ratio <= goal else 'NOT met'}")


if __name__ == "__main__":
    main()
