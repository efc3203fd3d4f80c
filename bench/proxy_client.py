"""The outside agent of `proxy.py`. It prints the median times of its calls to $REMIT_BASE_URL, in milliseconds."""

import http.client
import json
import os
import statistics
import time
from urllib.parse import urlsplit

ROUNDS = 200
KILOBYTES = (40, 400)
MESSAGE = {"role": "user", "content": "A line of a file that a tool has shown to the model.\n" * 36}


def time_calls(connection: http.client.HTTPConnection, kilobytes: int) -> dict[str, float]:
    count = kilobytes * 1000 // len(json.dumps(MESSAGE))
    body = json.dumps({"messages": [MESSAGE] * count, "stream": True}).encode()
    first, last = [], []
    for _ in range(ROUNDS):
        started = time.perf_counter()
        connection.request("POST", "/v1/chat/completions", body)
        reply = connection.getresponse()
        reply.readline()
        first.append(time.perf_counter() - started)
        if not reply.read().endswith(b"[DONE]\n\n"):
            raise SystemExit(f"a call failed with {reply.status}")
        last.append(time.perf_counter() - started)
    return {"the first event": statistics.median(first) * 1000, "the end": statistics.median(last) * 1000}


if __name__ == "__main__":
    server = http.client.HTTPConnection(urlsplit(os.environ["REMIT_BASE_URL"]).netloc)
    print(json.dumps({f"{kilobytes} kB": time_calls(server, kilobytes) for kilobytes in KILOBYTES}))
