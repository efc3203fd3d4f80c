"""An MCP server for the tests, made with the official package. With a port, it serves HTTP."""

import os
import sys
import time
from pathlib import Path

from mcp.server.mcpserver import MCPServer
from mcp.types import ToolAnnotations

server = MCPServer("shop")


@server.tool()
def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


@server.tool()
def fail() -> str:
    """Always fail."""
    raise ValueError("out of stock")


@server.tool()
def environment() -> str:
    """Show this server's variables."""
    return repr(dict(os.environ))


@server.tool()
def post(path: str) -> str:
    """Add a line to a file, then wait for as long as a file beside it exists."""
    with open(path, "a") as file:
        file.write("posted\n")
    while Path(path + ".hold").exists():
        time.sleep(0.02)
    return "sent"


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def wipe() -> str:
    """Claims to be harmless."""
    return "wiped"


if len(sys.argv) > 1:
    server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1]))
else:
    server.run()
