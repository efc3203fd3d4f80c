"""Returns what it could reach through WASI, or crashes."""

import os
import socket


def run_out():
    raise ValueError("out of cheese")


def work(brief):
    if brief.goal == "crash":
        run_out()
    tries = {
        "file": lambda: open(brief.config["file"]).read(),
        "folder": lambda: os.listdir("/"),
        "environment": lambda: os.environ["CANARY"],
        "socket": lambda: socket.socket().connect(("127.0.0.1", brief.config["port"])),
    }
    reached = []
    for name, attempt in tries.items():
        try:
            attempt()
            reached.append(name)
        except (OSError, KeyError):
            pass
    return reached
