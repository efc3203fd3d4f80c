"""A team of the tests' scripted roles, for the benchmarks."""

import json
from pathlib import Path

ROLES = [
    ("lead", "boss", "lead", "delegate merge mail board escalate"),
    ("coder", "writer", "code", "read write exec mail board escalate"),
    ("verifier", "judge", "review", "read eval verdict mail board escalate"),
]


def team_that_writes(puppets: Path, files: dict[str, str]) -> str:
    """A team file whose roles land one commit for each of these files, under a check that always passes."""
    scripts = {
        "lead": [["shepherd", [{"job": "code", "script": [["write", path, text]]}]] for path, text in files.items()],
        "coder": [],
        "verifier": [["approve"]],
    }
    text = 'format = 1\nstart = "lead"\n[checks.tests]\ncommand = "true"\n'
    for name, puppet, job, tools in ROLES:
        text += f'[jobs.{job}]\n[roles.{name}]\ncomponent = "{puppets / puppet}.wasm"\njob = "{job}"\n'
        text += f"config.script = {json.dumps(json.dumps(scripts[name]))}\n"
        text += "".join(f"tools.{tool} = true\n" for tool in tools.split())
    return text
