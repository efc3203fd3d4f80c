"""What the benchmarks that compare two figures share."""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Figure:
    measure: str
    unit: str
    remit: float
    beside: str
    other: float
    most: float
    """The highest ratio of the two figures that still meets the goal."""
    digits: int = 1

    def row(self) -> str:
        ratio = self.remit / self.other
        cells = [self.measure, f"{self.remit:,.{self.digits}f} {self.unit}", self.beside]
        cells += [f"{self.other:,.{self.digits}f} {self.unit}", f"{ratio:.3g}", f"{self.most:.3g}"]
        return f"| {' | '.join(cells)} | {'yes' if ratio <= self.most else 'no'} |"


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
