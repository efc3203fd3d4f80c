"""What the benchmarks that compare two figures share."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

HEADER = "| Measure | Remit | Beside | Theirs | Ratio | Its rounds | Goal | Met |\n" + "|---" * 8 + "|"


@dataclass
class Figure:
    """Two measures, each with one value for each round."""

    measure: str
    unit: str
    remit: Sequence[float]
    beside: str
    other: Sequence[float]
    most: float
    """The highest ratio of the two medians that still meets the goal."""
    digits: int = 1

    def row(self) -> str:
        ours, theirs = statistics.median(self.remit), statistics.median(self.other)
        ratios = [one / other for one, other in zip(self.remit, self.other, strict=True)]
        cells = [self.measure, f"{ours:,.{self.digits}f} {self.unit}", self.beside]
        cells += [f"{theirs:,.{self.digits}f} {self.unit}", f"{ours / theirs:.3g}"]
        cells += [f"{min(ratios):.3g} to {max(ratios):.3g}", f"{self.most:.3g}"]
        return f"| {' | '.join(cells)} | {'yes' if ours / theirs <= self.most else 'no'} |"


def report(figures: Iterable[Figure], out: Path) -> None:
    """Print each figure as it is measured, and then write them all as JSON."""
    print(HEADER)
    measured = []
    for figure in figures:
        print(figure.row(), flush=True)
        measured.append(asdict(figure))
    out.write_text(json.dumps(measured, indent=2) + "\n")


def in_turns(rounds: int, *measures: Callable[[], float]) -> list[Sequence[float]]:
    """Take each measure once in each round, so that a slow spell of the machine falls on all of them."""
    return list(zip(*([measure() for measure in measures] for _ in range(rounds)), strict=True))


def timed(*command: str | Path, codes: tuple[int, ...] = (0,)) -> tuple[float, float]:
    """Run a command, and return its time in seconds and its peak resident memory in MiB."""
    with tempfile.TemporaryFile() as errors:
        started = time.perf_counter()
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        errors.seek(0)
        if os.waitstatus_to_exitcode(status) not in codes:
            sys.exit(f"{command} failed:\n{errors.read().decode()[-2000:]}")
    return seconds, usage.ru_maxrss / 1024
