"""A bare exchange of messages with the role's model, for a role that runs a loop of its own."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass

from .brief import Json
from .host import call, tools
from .toolkit import Tool, tool_for_host


@dataclass(frozen=True)
class Reply:
    text: str
    calls: list[tools.model.Call]
    truncated: bool
    detail: Json


@dataclass(frozen=True)
class ToolResult:
    """The result of one of a reply's calls. `call` is that call's id."""

    call: str
    text: str
    is_error: bool = False


class Chat:
    """The model is told of the `offered` tools, but running its calls is left to the role."""

    def __init__(self, system: str, offered: Sequence[Tool] = ()) -> None:
        self._chat = call(tools.model.Chat.start, system, [tool_for_host(tool) for tool in offered], "{}")

    def send(self, message: str | Sequence[ToolResult]) -> Reply:
        """Sends a text, or the results of the last reply's calls, and waits for the model's reply."""
        turn: tools.model.Turn
        if isinstance(message, str):
            turn = tools.model.Turn_Say(message)
        else:
            results = [tools.model.ToolResult(result.call, result.text, result.is_error) for result in message]
            turn = tools.model.Turn_Results(results)
        reply = call(self._chat.send, turn)
        return Reply(reply.text, reply.calls, reply.truncated, json.loads(reply.detail))
