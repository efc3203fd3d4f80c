"""A verifier that rejects a change which adds a secret. It names the place, and never repeats the secret."""

import math
import re
from collections import Counter

from remit import Brief, Json, evaluate, fault_in, verdict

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


def secret_in(line: str) -> str | None:
    if any(entropy(value) > RANDOM_BITS for value in ASSIGNMENT.findall(line)):
        return "what looks like a credential"
    return next((kind for kind, shape in SHAPES.items() if re.search(shape, line)), None)


def work(brief: Brief) -> Json:
    found = []
    for file in evaluate.hunks():
        for number, text in file.added:
            if kind := secret_in(text):
                verdict.comment(file.path, number, f"This has {kind}. Read it from the environment instead.")
                found.append(f"{file.path}:{number} has {kind}")
    if found:
        return verdict.reject("; ".join(found), "each is read from the environment instead")
    for check in evaluate.run_checks():
        if problem := fault_in(brief, check):
            return verdict.reject(problem, "the check passes")
    return verdict.approve("it adds no secret, and the checks hold")
