"""Time an outside agent's calls to its model through Remit's proxy, beside the same calls made directly.

Usage: proxy.py REMIT OUT.json     `make bench-models` builds Remit; docs/speed.md has the method.
"""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from loopback import serving

REMIT, OUT = (Path(argument).resolve() for argument in sys.argv[1:])
CLIENT = Path(__file__).resolve().with_name("proxy_client.py")
GOAL_MS = 5
EVENTS = 50
# A proxy that held the reply back until its end would add this much to the first event.
PAUSE_SECONDS = 0.02
TEAM = """format = 1
start = "call"
jobs.call = {{}}
agents.client.command = "python3 {client}"
models.default = {{ provider = "compatible", name = "scripted", base-url = "http://127.0.0.1:{port}" }}
roles.caller = {{ component = "builtin:agent", job = "call", tools = {{ model = true, agent = "client" }} }}
"""


def answer(_: bytes) -> Iterator[bytes]:
    event = b'data: {"choices": [{"delta": {"content": "word "}}]}\n\n'
    yield event
    time.sleep(PAUSE_SECONDS)
    yield event * (EVENTS - 1) + b'data: {"usage": {"prompt_tokens": 1, "completion_tokens": 1}}\n\ndata: [DONE]\n\n'


def printed_by(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True).stdout


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, serving(answer) as port:
        direct = json.loads(printed_by("env", f"REMIT_BASE_URL=http://127.0.0.1:{port}/v1", "python3", CLIENT))
        team, repo = Path(folder, "team.toml"), Path(folder, "repo")
        team.write_text(TEAM.format(client=CLIENT, port=port))
        repo.mkdir()
        run = [REMIT, "run", "Call the model", "--repo", repo, "--team", team, "--json"]
        proxied = json.loads(printed_by("env", f"REMIT_HOME={folder}/home", *map(str, run)))["output"]
    OUT.write_text(json.dumps({"direct": direct, "proxied": proxied}, indent=2))
    print("| Request | Until | Direct | Through the proxy | Added | Met |\n" + "|---" * 6 + "|")
    for size, times in direct.items():
        for moment, plain in times.items():
            through = proxied[size][moment]
            met = "yes" if through - plain < GOAL_MS else "no"
            print(f"| {size} | {moment} | {plain:.1f} ms | {through:.1f} ms | {through - plain:.1f} ms | {met} |")


if __name__ == "__main__":
    main()
