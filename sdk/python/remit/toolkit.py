"""What a role needs to give a model tools of its own."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from .brief import Json
from .host import call, tools


class Finished(Exception):
    """Raise this from a tool, or between turns, to end the task with an output."""

    def __init__(self, output: Json) -> None:
        super().__init__()
        self.output = output


@dataclass
class Tool:
    """A tool for a model. `run` takes its arguments and returns what it is shown. A `Refusal` is shown as an error."""

    name: str
    about: str
    parameters: Json
    run: Callable[[Json], object]


def tool_for_host(tool: Tool) -> tools.model.Tool:
    return tools.model.Tool(tool.name, tool.about, json.dumps(tool.parameters))


def fields(*given: Sequence[str]) -> Json:
    """Builds a schema from names, types and descriptions. `name?` is optional, `type[]` a list, `evidence` a type."""

    def schema(kind: str) -> Json:
        if kind.endswith("[]"):
            return {"type": "array", "items": schema(kind[:-2])}
        return {"type": "string", "format": "evidence-uri"} if kind == "evidence" else {"type": kind}

    properties = {name.rstrip("?"): {**schema(kind), "description": about} for name, kind, about in given}
    return {
        "type": "object",
        "properties": properties,
        "required": [name for name, _, _ in given if name in properties],
    }


def cite(uri: str) -> str:
    """Returns the short name, such as `E7`, by which a model sees and cites a piece of evidence."""
    return call(tools.task.cite, uri)
