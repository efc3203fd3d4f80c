"""Time `remit role test` on a new role in each language, and then again with nothing changed.

Usage: roles.py REMIT OUT.json     `make bench-roles` builds Remit; docs/speed.md has the method.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

REMIT, OUT = (Path(argument).resolve() for argument in sys.argv[1:])
LANGUAGES = ["rust", "python", "typescript", "go", "c", "zig"]
ROUNDS = 5
GOAL = 0.1


def seconds_for(folder: Path, toolchains: Path, *arguments: str) -> float:
    """Run Remit with a home of its own in `folder`, and return how long that took."""
    variables = os.environ | {"REMIT_HOME": str(folder / "home"), "REMIT_TOOLCHAINS": str(toolchains)}
    for shared_cache in ["REMIT_CACHE", "CARGO_TARGET_DIR"]:
        variables.pop(shared_cache, None)
    started = time.perf_counter()
    done = subprocess.run([REMIT, *arguments], cwd=folder, env=variables, capture_output=True, text=True)
    if done.returncode != 0:
        sys.exit(f"`remit {' '.join(arguments)}` failed:\n{done.stdout}{done.stderr}")
    return time.perf_counter() - started


def first_and_later(language: str, toolchains: Path) -> tuple[float, float]:
    """The seconds that a new role's first test takes, and the median of the tests after it."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        seconds_for(folder, toolchains, "role", "new", "role", "--lang", language, "--like", "verifier")
        first, *later = (seconds_for(folder, toolchains, "role", "test", "role") for _ in range(1 + ROUNDS))
        return first, statistics.median(later)


def main() -> None:
    results = []
    print("| Language | First run | With its toolchain installed | Nothing changed | Ratio | Met |")
    print("|---|---|---|---|---|---|")
    for language in LANGUAGES:
        with tempfile.TemporaryDirectory() as toolchains:
            first, unchanged = first_and_later(language, Path(toolchains))
            installed, _ = first_and_later(language, Path(toolchains))
        ratio = unchanged / first
        met = "yes" if ratio <= GOAL else "no"
        row = f"| {language} | {first:.1f} s | {installed:.1f} s | {unchanged:.2f} s | {ratio:.3f} | {met} |"
        print(row, flush=True)
        results.append({"language": language, "first": first, "installed": installed, "unchanged": unchanged})
    OUT.write_text(json.dumps(results, indent=2))


main()
