"""Stand in an outside agent's seat, take the steps in a JSON list, and print what came of each as a line of JSON.

Steps: ["sh", LINE], ["post", ROUTE, BODY, HEADERS?], ["hang-up", ROUTE, BODY], ["connect", PORT], ["forever", STEP]
"""

import http.client
import json
import os
import socket
import subprocess
import sys
from urllib.parse import urlsplit

PROXY = urlsplit(os.environ["REMIT_BASE_URL"])


def send(route, body, headers=None):
    connection = http.client.HTTPConnection(PROXY.hostname, PROXY.port)
    connection.request("POST", route, body if isinstance(body, str) else json.dumps(body), headers or {})
    return connection.getresponse()


def take(kind, *details):
    if kind == "sh":
        return subprocess.run(details[0], shell=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT).stdout.decode()
    if kind == "post":
        reply = send(*details)
        return f"{reply.status} {reply.getheaders()} {reply.read().decode()}"
    if kind == "hang-up":
        reply = send(*details)
        first_line = reply.readline().decode()
        reply.close()
        return first_line
    if kind == "connect":
        return str(socket.create_connection(("127.0.0.1", details[0]), timeout=5))
    while True:
        take(*details[0])


for step in json.loads(sys.argv[1]):
    try:
        print(json.dumps(take(*step)), flush=True)
    except (OSError, http.client.HTTPException) as error:
        print(json.dumps(f"failed: {error!r}"), flush=True)
