"""The model loop. It runs inside the guest, so a model can use only the tools that its role imports."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence

from .brief import Brief, Failed, Json
from .briefing import opening_message, section
from .host import Refusal, call, held, tools
from .standard import tools_for
from .team import mail, task
from .toolkit import TEXTS, Finished, Tool, ask_for_names, expand, head_and_tail

MAX_RESULT = 40_000
MAX_TURNS = 200
MAX_IDLE = 3
WARN_REPEATS = 2
MAX_REPEATS = 5
MAX_MAIL = 20
TYPES = {"string": str, "integer": int, "array": list, "boolean": bool}


def _read_mail() -> str:
    text = ""
    for _ in range(MAX_MAIL if "mail" in held else 0):
        if (envelope := mail.receive(0)) is None:
            break
        text += "\n\n" + head_and_tail(section("mail", vars(envelope)), 4000)
    return text


class Conversation:
    """The model loop. It offers a model the role's tools and `extra`, and runs until it delivers or gives up."""

    def __init__(self, brief: Brief, prompt: str, extra: Sequence[Tool] = ()) -> None:
        self._brief = brief
        self._prompt = f"{prompt.strip()}\n\n{TEXTS['rules']}\n{brief.config.get('instructions', '')}"
        self._opening = opening_message(brief)
        self._tools = {tool.name: tool for tool in [*tools_for(brief), *extra]}
        self._evidence: dict[str, set[str]] = {name: set() for name in self._tools}

    def knowing(self, tag: str, what: Json) -> Conversation:
        """Adds a section to the first message, which is kept in full even when the history has to be shortened."""
        self._opening += section(tag, what)
        return self

    def run(self) -> Json:
        model = tools.model
        described = [
            model.Tool(name, tool.about, json.dumps(ask_for_names(tool.parameters, self._evidence[name])))
            for name, tool in self._tools.items()
        ]
        chat = call(model.Chat.start, self._prompt, described, "{}")
        turn: tools.model.Turn = model.Turn_Say(self._opening + _read_mail())
        seen: set[tuple[str, str, str]] = set()
        repeats = idle = 0
        turns = self._brief.config.get("max-turns", MAX_TURNS)
        for _ in range(turns):
            reply = call(chat.send, turn)
            idle = 0 if reply.calls else idle + 1
            if idle >= MAX_IDLE:
                raise Failed(
                    f"the model called no tool {idle} times in a row; it last said: {head_and_tail(reply.text, 300)}"
                )
            results: list[tools.model.ToolResult] = []
            for tool_call in reply.calls:
                try:
                    text, is_error = self._call(tool_call, any(result.is_error for result in results)), False
                except Refusal as refusal:
                    text, is_error = str(refusal), True
                except Finished as finished:
                    return finished.output
                # When looking for repeated calls, ignore digits in the result, because timings vary.
                fingerprint = (tool_call.name, tool_call.arguments, re.sub(r"\d", "", text))
                repeats = repeats + 1 if fingerprint in seen else 0
                seen.add(fingerprint)
                warning = TEXTS["repeated"] if repeats >= WARN_REPEATS else ""
                results.append(model.ToolResult(tool_call.id, head_and_tail(text, MAX_RESULT) + warning, is_error))
            if not results:
                turn = model.Turn_Say(TEXTS["cut_off" if reply.truncated else "no_call"] + _read_mail())
                continue
            if repeats >= MAX_REPEATS + len(results) - 1:
                raise Failed(
                    f"the model went in circles, calling `{reply.calls[-1].name}` again and again with the same result"
                )
            results[-1].text += _read_mail()
            turn = model.Turn_Results(results)
        raise Failed(f"the model had not finished after {turns} turns")

    def _call(self, tool_call: tools.model.Call, failed_before: bool) -> str:
        tool = self._tools.get(tool_call.name)
        if tool is None:
            raise Refusal(f"there is no tool `{tool_call.name}`; yours are {', '.join(self._tools)}")
        if failed_before and tool_call.name in ("deliver", "approve"):
            raise Refusal(TEXTS["after_failure"])
        try:
            arguments = json.loads(tool_call.arguments)
        except ValueError as error:
            raise Refusal(f"the arguments are not JSON ({error}); send the call again") from None
        if not isinstance(arguments, dict):
            raise Refusal("the arguments must be a JSON object")
        for key, schema in tool.parameters.get("properties", {}).items():
            wanted = schema.get("type") if isinstance(schema, dict) else None
            if arguments.get(key) is None and key in tool.parameters.get("required", []):
                raise Refusal(f"`{key}` is missing")
            if arguments.get(key) is not None and not isinstance(arguments[key], TYPES.get(str(wanted), object)):
                raise Refusal(f"`{key}` must be of type {wanted}")
        task.progress(f"{tool_call.name} {arguments.get('path', '')}".strip())
        result = tool.run(expand(arguments, self._evidence[tool_call.name]))
        return "done" if result is None else str(result)
