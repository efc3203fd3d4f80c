"""An MCP server of the generation that starts with `initialize`, and that exits on any other first request.

Its tool `echo` returns its arguments as its result, or only their `text`, and `crash` ends the process.
"""

import json
import sys

SCHEMA = {"type": "object", "anyOf": [{"properties": {"content": {"type": "array"}}}]}
GREETING = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "a", "version": "1"}}

for number, line in enumerate(sys.stdin):
    message = json.loads(line)
    method = message["method"]
    if number == 0 and method != "initialize":
        sys.exit("expected `initialize`")
    if method == "initialize":
        result = GREETING
    elif method == "tools/list":
        result = {"tools": [{"name": name, "inputSchema": SCHEMA} for name in ("echo", "crash")]}
    elif method == "tools/call" and message["params"]["name"] == "crash":
        sys.exit("out of jars")
    elif method == "tools/call":
        result = message["params"]["arguments"]
        if "text" in result:
            result = {"content": [{"type": "text", "text": result["text"]}]}
    else:
        continue
    print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}), flush=True)
