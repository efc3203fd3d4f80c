"""Measure how a survey grows with its items and files, and what the cache of documents' text saves.

Usage: surveys.py REMIT OUT.json     `make bench-surveys` builds Remit; docs/speed.md has the method. It needs Chromium.
"""

import os
import random
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from figures import Figure, report, timed

REMIT, OUT = (Path(argument).resolve() for argument in sys.argv[1:])
ROUNDS = 5
PDFS = 40
PARAGRAPHS_IN_A_PDF = 400
CHANCE = random.Random(1)
WORDS = ["".join(CHANCE.choices("bdfgklmnpstvaeiou", k=CHANCE.randint(2, 9))) for _ in range(5000)]


def name(number: int) -> str:
    """Three words, each of which many other names have too."""
    return " ".join(f"{part}{number // 22**place % 22}" for place, part in enumerate(["North", "Oak", "Works"]))


def paragraph() -> str:
    return " ".join(CHANCE.choices(WORDS, k=60)).capitalize() + "."


def fact(number: int) -> str:
    return f"At {name(number)}, retention is {number} days."


def survey(folder: Path, items: int) -> tuple[float, float]:
    """Run a survey, check that it found every item, and return its seconds and MiB."""
    Path("items.txt").write_text("".join(f"{name(number)}\n" for number in range(items)))
    measured = timed(REMIT, "run", "Retention?", "--team", "survey", "--repo", folder, "--items", "items.txt")
    # This process's own size is the least that a child's peak can be, so it doesn't read the large result.
    head = subprocess.run(f"'{REMIT}' resume last 2>&1 | head -3", shell=True, capture_output=True, text=True).stdout
    if f"{items} items, no gaps" not in head:
        sys.exit(f"the survey missed something:\n{head}")
    return measured


def growth() -> Iterator[Figure]:
    measured = {}
    for count in (100, 1000, 10_000):
        folder = Path(f"filings{count}")
        folder.mkdir()
        for number in range(count):
            (folder / f"{CHANCE.getrandbits(64):x}.txt").write_text(
                f"{paragraph()}\n\n{fact(number)}\n\n{paragraph()}\n"
            )
        # The first round compiles the roles.
        _, *rounds = (survey(folder, count) for _ in range(1 + ROUNDS))
        measured[count] = list(zip(*rounds, strict=True))
    for count in (1000, 10_000):
        for index, (unit, digits) in enumerate([("s", 2), ("MiB", 0)]):
            larger, smaller = measured[count][index], measured[count // 10][index]
            yield Figure(f"{count:,} items and files", unit, larger, f"{count // 10:,} of each", smaller, 12, digits)


def cached_text() -> Iterator[Figure]:
    folder = Path("pdfs")
    folder.mkdir()
    flags = ["--headless", "--disable-background-networking", "--user-data-dir=chromium"]
    flags += ["--no-sandbox"] * (os.geteuid() == 0)
    for number in range(PDFS):
        texts = [paragraph() for _ in range(PARAGRAPHS_IN_A_PDF)]
        texts.insert(CHANCE.randrange(len(texts)), fact(number))
        Path("page.html").write_text(
            '<!doctype html><div style="columns: 2">' + "".join(f"<p>{text}</p>" for text in texts)
        )
        timed("chromium", *flags, f"--print-to-pdf={folder}/{CHANCE.getrandbits(64):x}.pdf", "page.html")

    def first_and_second() -> tuple[float, float]:
        shutil.rmtree(os.environ["REMIT_HOME"])
        return survey(folder, PDFS)[0], survey(folder, PDFS)[0]

    # The first round compiles the extractor, which would flatter the ratio.
    _, *rounds = (first_and_second() for _ in range(1 + ROUNDS))
    first, second = zip(*rounds, strict=True)
    yield Figure(f"A second survey of {PDFS} PDFs", "s", second, "the first", first, 1 / 5, 2)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ |= {"REMIT_HOME": f"{folder}/home", "REMIT_CACHE": f"{folder}/compiled"}
        report(chain(growth(), cached_text()), OUT)


main()
