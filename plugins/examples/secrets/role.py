"""A verifier that rejects a change which adds a secret. It names the place, and never repeats the secret."""

import math
import re
from collections import Counter
from collections.abc import Iterator

from remit import Brief, Json, evaluate, verdict

SHAPES = {
    "a private key": r"-----BEGIN [A-Z ]*PRIVATE KEY-----",
    "an AWS access key": r"\bA[KS]IA[0-9A-Z]{16}\b",
    "a GitHub token": r"\bgh[oprsu]_[0-9A-Za-z]{36}\b",
    "an API key": r"\bsk-[0-9A-Za-z_-]{24,}",
    "a password in a URL": r"://[^\s/:@]+:[^\s/@${]{8,}@",
}
ASSIGNMENT = re.compile(r"""(?i)(?:secret|token|password|api_?key)\w*["']?\s*[:=]\s*["']([^"'\s]{16,})["']""")
# Ordinary words and placeholders have less entropy than this, in bits per character.
RANDOM_BITS = 3.8


def entropy(text: str) -> float:
    return -sum(count / len(text) * math.log2(count / len(text)) for count in Counter(text).values())


def added_lines(diff: str) -> Iterator[tuple[str, str]]:
    """Each added line, with its file and number."""
    path, number = "", 0
    for line in diff.split("\n"):
        if line.startswith("diff --git "):
            path, number = line.rpartition(" b/")[2], 0
        elif hunk := re.match(r"@@ \S+ \+(\d+)", line):
            number = int(hunk[1])
        elif number and line.startswith(("+", " ")):
            if line[0] == "+":
                yield f"{path}:{number}", line[1:]
            number += 1


def secret_in(line: str) -> str | None:
    if any(entropy(value) > RANDOM_BITS for value in ASSIGNMENT.findall(line)):
        return "what looks like a credential"
    return next((kind for kind, shape in SHAPES.items() if re.search(shape, line)), None)


def work(brief: Brief) -> Json:
    found = [f"{place} has {kind}" for place, line in added_lines(evaluate.diff()) if (kind := secret_in(line))]
    if found:
        return verdict.reject("; ".join(found), "each is read from the environment instead")
    if red := [check.name for check in evaluate.run_checks() if not check.passed]:
        return verdict.reject(f"these checks are red: {', '.join(red)}", "they pass")
    return verdict.approve("it adds no secret, and the checks hold")
