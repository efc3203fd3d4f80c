"""Count the input tokens of three scripted tickets, done by the coder alone and by the whole team.

Usage: tokens.py REMIT OUT.json     `make bench-models` builds Remit; docs/speed.md has the method.
"""

import json
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from loopback import serving
from tickets import TICKETS, Ticket, plant, reply, scripts

REMIT, OUT = (Path(argument).resolve() for argument in sys.argv[1:])
BYTES_PER_TOKEN = 4
GOAL = 1.5
# With no researcher, and a verifier that has no model.
CODER_ALONE = """format = 1
extends = "develop"
jobs.code.takes = {}
[roles.lead]
component = "builtin:lead"
tools = { delegate = ["code", "review"], merge = true }
[roles.verifier]
component = "builtin:checker"
"""
WHOLE_TEAM = 'format = 1\nextends = "develop"\n'


def input_tokens(ticket: Ticket, has_team: bool) -> Counter[str]:
    """Land the ticket, and count what each role sent."""
    left, tokens = scripts(ticket, has_team), Counter[str]()

    def answer(body: bytes) -> list[bytes]:
        role, made = reply(body, left)
        tokens[role] += len(body) // BYTES_PER_TOKEN
        return [made]

    with tempfile.TemporaryDirectory() as folder, serving(answer) as port:
        repo, team = Path(folder, "repo"), Path(folder, "team.toml")
        plant(ticket, repo)
        team.write_text(WHOLE_TEAM if has_team else CODER_ALONE)
        model = ["--model", "compatible:scripted", "--base-url", f"http://127.0.0.1:{port}"]
        flags = ["--repo", str(repo), "--team", str(team), "--check", ticket.check, *model]
        done = subprocess.run(
            ["env", f"REMIT_HOME={folder}/home", REMIT, "run", ticket.goal, *flags], capture_output=True, text=True
        )
    if done.returncode != 0 or any(left.values()):
        sys.exit(f"the {ticket.sample} ticket did not go as scripted:\n{done.stderr}")
    return tokens


def main() -> None:
    print("| Ticket | Coder alone | Researcher | Coder | Reviewer | Team | Ratio | Met |\n" + "|---" * 8 + "|")
    results = []
    for ticket in TICKETS:
        alone, team = input_tokens(ticket, False).total(), input_tokens(ticket, True)
        ratio = team.total() / alone
        figures = [alone, team["researcher"], team["coder"], team["reviewer"], team.total()]
        cells = [ticket.sample, *(f"{one:,}" for one in figures), f"{ratio:.2f}", "yes" if ratio <= GOAL else "no"]
        print(f"| {' | '.join(cells)} |")
        results.append({"ticket": ticket.sample, "alone": alone, "team": team, "ratio": ratio})
    OUT.write_text(json.dumps(results, indent=2))


if __name__ == "__main__":
    main()
